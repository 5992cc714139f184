// Each cause, on evidence that it must be chosen for and on a near twin that it must not. The
// figures are well clear of the rules' thresholds.
#include "analysis/diagnosis/explain.h"
#include "fake.h"

#define NODE BH_GIB
#define SLIGHT (20 * BH_MIB) // of the node
#define MUCH (320 * BH_MIB)
#define MOST (800 * BH_MIB)
#define SOME_PID 0x1233

static const struct bh_growth rising = {.trend = {.course = BH_RISES}, .age_seconds = 7200};
static const struct bh_growth level = {.trend = {.course = BH_LEVEL}};
static const struct bh_growth cycling = {
	.trend = {.course = BH_CYCLES, .lowest = 100, .highest = 900}};
static const struct bh_look idle_look = {.is_taken = true, .idle_share = 1, .lasting_share = 1};
static const struct bh_look passing_look = {.is_taken = true, .gone_share = 1};

// These take a test's state, which is its cause.
#define assert_chosen(evidence, fit)                                                               \
	do {                                                                                       \
		assert_string_equal(name_chosen(&(evidence)), name_tested(state));                 \
		assert_int_equal(fit_chosen(&(evidence)), fit);                                    \
	} while (0)
#define assert_not_chosen(evidence)                                                                \
	assert_string_not_equal(name_chosen(&(evidence)), name_tested(state))

static const char *name_tested(void **state)
{
	return ((const struct bh_cause *)*state)->name;
}

static const char *name_chosen(const struct bh_evidence *evidence)
{
	enum bh_fit fit = BH_NO_FIT;
	const struct bh_cause *cause = bh_choose_cause(evidence, &fit);
	return cause ? cause->name : "none";
}

static enum bh_fit fit_chosen(const struct bh_evidence *evidence)
{
	enum bh_fit fit = BH_NO_FIT;
	bh_choose_cause(evidence, &fit);
	return fit;
}

static enum bh_grade grade(const struct bh_evidence *evidence)
{
	return bh_grade_of(evidence, fit_chosen(evidence), false);
}

static struct bh_evidence holder(const struct bh_finding_kind *kind, uint64_t bytes)
{
	return (struct bh_evidence){.kind = kind, .bytes = bytes, .node_bytes = NODE};
}

static struct bh_evidence processes(const struct bh_finding_kind *kind, uint64_t bytes,
				    uint64_t count, enum bh_doing doing)
{
	struct bh_evidence evidence = holder(kind, bytes);
	evidence.processes = (struct bh_process_evidence){.count = count,
							  .doing = doing,
							  .idle_share = doing != BH_AT_WORK,
							  .bytes = bytes / count,
							  .data_bytes = bytes / count};
	return evidence;
}

// Its queue stays as long while it is looked at.
static struct bh_evidence mailbox(enum bh_doing doing)
{
	struct bh_evidence evidence = processes(&bh_mailbox_kind, MUCH, 1, doing);
	evidence.processes.message_count = 500000;
	evidence.look = (struct bh_look){
		.is_taken = true, .most_messages = 500000, .last_messages = 500000};
	return evidence;
}

static struct bh_evidence table(void)
{
	struct bh_evidence evidence = holder(&bh_ets_table_kind, MUCH);
	evidence.entries = (struct bh_entry_evidence){.form = BH_TABLE_FORM,
						      .count = 500000,
						      .sample_count = 1000,
						      .key_count = 1000,
						      .part_count = 1000};
	return evidence;
}

static struct bh_evidence like_blocks(bool has_library)
{
	struct bh_evidence evidence = holder(&bh_native_kind, MUCH);
	evidence.blocks = (struct bh_block_evidence){
		.like_count = 100000, .like_bytes = MUCH, .has_library = has_library};
	return evidence;
}

static void formatting_a_report(void **state)
{
	struct bh_evidence evidence = processes(&bh_process_heap_kind, MUCH, 1, BH_AT_WORK);
	assert_not_chosen(evidence);
	evidence.processes.is_formatting = true;
	assert_chosen(evidence, BH_PROVES);
	evidence.bytes = SLIGHT;
	assert_chosen(evidence, BH_EXPLAINS);
}

static void fixed_table(void **state)
{
	struct bh_evidence evidence = table();
	evidence.deleted_bytes = MUCH / 10 * 9;
	assert_chosen(evidence, BH_PROVES);
	evidence.deleted_bytes = BH_UNKNOWN;
	assert_chosen(evidence, BH_FITS);
	evidence.deleted_bytes = MUCH / 100; // a traversal is under way
	assert_not_chosen(evidence);
}

static void suspended_process(void **state)
{
	struct bh_evidence evidence = mailbox(BH_PAUSED);
	evidence.processes.is_server = true;
	assert_chosen(evidence, BH_PROVES);
	evidence.processes.doing = BH_ASLEEP;
	assert_not_chosen(evidence);
}

static void slow_peer(void **state)
{
	struct bh_evidence sender = mailbox(BH_SENDING);
	assert_chosen(sender, BH_PROVES);

	struct bh_evidence over_tls = mailbox(BH_CALLING);
	over_tls.processes.root = SOME_PID;
	over_tls.processes.root_doing = BH_SENDING;
	assert_not_chosen(over_tls); // the process that it calls is the user's
	over_tls.processes.is_relayed = true;
	assert_chosen(over_tls, BH_PROVES);

	struct bh_evidence ports = holder(&bh_ports_kind, MUCH);
	ports.queued_bytes = MUCH;
	assert_chosen(ports, BH_PROVES);
	ports.queued_bytes = MUCH / 100;
	assert_not_chosen(ports);
}

static void blocked_in_call(void **state)
{
	struct bh_evidence server = mailbox(BH_CALLING);
	server.processes.is_server = true;
	assert_chosen(server, BH_PROVES);

	struct bh_evidence callers = processes(&bh_process_count_kind, MUCH, 5000, BH_CALLING);
	callers.processes.root = SOME_PID;
	callers.processes.root_messages = 5000;
	callers.look = idle_look;
	assert_chosen(callers, BH_PROVES);
	callers.processes.root_messages = 0; // it has taken the calls, as of long polls
	callers.processes.root_doing = BH_IDLE;
	assert_chosen(callers, BH_FITS);
	callers.look = passing_look;
	assert_int_equal(grade(&callers), BH_INFO);
	callers.processes.doing = BH_RECEIVING;
	assert_not_chosen(callers);
}

static void unmatched_messages(void **state)
{
	struct bh_evidence evidence = mailbox(BH_RECEIVING);
	evidence.processes.has_passed_over = true;
	assert_chosen(evidence, BH_PROVES);
	evidence.look.has_taken_oldest = true;
	assert_not_chosen(evidence);

	// timer:sleep/1 passes over every message too.
	struct bh_evidence server = mailbox(BH_ASLEEP);
	server.processes.is_server = server.processes.has_passed_over = true;
	assert_not_chosen(server);
}

static void slow_receiver(void **state)
{
	struct bh_evidence evidence = mailbox(BH_ASLEEP);
	evidence.processes.is_server = true;
	evidence.look.has_worked = evidence.look.has_taken_oldest = true;
	assert_chosen(evidence, BH_PROVES);
	evidence.growth = cycling;
	assert_chosen(evidence, BH_EXPLAINS);

	struct bh_evidence waiter = mailbox(BH_RECEIVING);
	waiter.processes.has_passed_over = true;
	assert_not_chosen(waiter);
}

static void socket_buffers(void **state)
{
	struct bh_evidence evidence = holder(&bh_ports_kind, MUCH);
	evidence.buffer_bytes = MUCH;
	evidence.socket_count = MUCH / (256 * BH_KIB);
	assert_chosen(evidence, BH_PROVES);
	evidence.socket_count = MUCH / 1460; // the default size
	assert_not_chosen(evidence);
}

static void endless_recursion(void **state)
{
	struct bh_evidence evidence = processes(&bh_process_heap_kind, MUCH, 1, BH_RECEIVING);
	evidence.processes.repeat = 5000000;
	evidence.processes.stack_bytes = MUCH;
	assert_chosen(evidence, BH_FITS);
	evidence.processes.is_looping = true;
	assert_chosen(evidence, BH_PROVES);
	evidence.processes.walks_list = true;
	assert_not_chosen(evidence);
}

static void ended_processes(void **state)
{
	struct bh_evidence evidence = table();
	evidence.entries.is_pid_in_key = evidence.entries.is_pid_first = true;
	evidence.entries.ended_count = 950;
	evidence.entries.living_count = 50;
	assert_chosen(evidence, BH_PROVES);
	evidence.entries.ended_count = 50;
	evidence.entries.living_count = 950;
	assert_not_chosen(evidence);

	struct bh_evidence log = table();
	log.entries.ended_count = 1000;
	log.entries.is_timed = true;
	assert_not_chosen(log);

	struct bh_evidence supervisor = processes(&bh_process_heap_kind, MUCH, 1, BH_IDLE);
	supervisor.entries = table().entries;
	supervisor.entries.form = BH_MAP_FORM;
	assert_not_chosen(supervisor);
	supervisor.entries.stopped_count = 990;
	assert_chosen(supervisor, BH_PROVES);
}

static void orphans(void **state)
{
	struct bh_evidence evidence = processes(&bh_process_count_kind, MUCH, 20000, BH_RECEIVING);
	evidence.look = idle_look;
	evidence.processes.orphan_count = 19000;
	assert_chosen(evidence, BH_FITS);
	evidence.growth = rising;
	evidence.growth.unit = "processes";
	assert_chosen(evidence, BH_PROVES);
	evidence.processes.orphan_count = 1; // daemons, which outlive their one starter
	assert_not_chosen(evidence);
}

static void captured_by_closure(void **state)
{
	struct bh_evidence evidence = processes(&bh_process_count_kind, MUCH, 700, BH_ASLEEP);
	evidence.look = idle_look;
	evidence.processes.captured_bytes = evidence.processes.data_bytes;
	assert_chosen(evidence, BH_PROVES);
	evidence.look = passing_look;
	assert_not_chosen(evidence);
	evidence.look = idle_look;
	evidence.processes.captured_bytes = 100;
	assert_not_chosen(evidence);
}

static void large_timer_messages(void **state)
{
	struct bh_evidence evidence = holder(&bh_timers_kind, MUCH);
	evidence.message_bytes = BH_MIB;
	assert_chosen(evidence, BH_PROVES);
	evidence.message_bytes = 100;
	assert_not_chosen(evidence);
}

static void never_released(void **state)
{
	struct bh_evidence tables = holder(&bh_ets_table_kind, MUCH);
	tables.hoard = (struct bh_hoard_evidence){.what = BH_TABLE_HOARD, .count = 30000};
	assert_not_chosen(tables); // they may be shards
	tables.hoard.useless_count = 29000;
	assert_chosen(tables, BH_PROVES);
	tables.hoard.useless_count = 0;
	tables.growth = rising;
	assert_chosen(tables, BH_PROVES);

	struct bh_evidence children = processes(&bh_process_count_kind, MUCH, 50000, BH_IDLE);
	children.processes.opener = SOME_PID;
	assert_chosen(children, BH_FITS);
	children.processes.is_supervised = true;
	assert_not_chosen(children);
}

static void unbounded_keys(void **state)
{
	struct bh_evidence evidence = table();
	assert_not_chosen(evidence); // any set has unique keys
	evidence.growth = rising;
	assert_chosen(evidence, BH_PROVES);

	struct bh_evidence cache = table();
	cache.entries.key_sort = BH_REFERENCE_SORT;
	cache.entries.other_part_count = cache.entries.value_count = 20;
	assert_chosen(cache, BH_PROVES);
	cache.growth = level;
	assert_not_chosen(cache);
}

static void never_drained(void **state)
{
	struct bh_evidence evidence = table();
	evidence.entries.form = BH_BAG_FORM;
	assert_not_chosen(evidence);
	evidence.entries.key_count = evidence.entries.part_count = 5;
	assert_chosen(evidence, BH_FITS);
	evidence.growth = rising;
	assert_chosen(evidence, BH_PROVES);
	evidence.growth = cycling; // a buffer that is flushed
	assert_not_chosen(evidence);

	struct bh_evidence list = processes(&bh_process_heap_kind, MUCH, 1, BH_IDLE);
	list.entries = (struct bh_entry_evidence){
		.form = BH_LIST_FORM, .count = 500000, .sample_count = 1000};
	list.growth = rising;
	assert_chosen(list, BH_PROVES);
	list.growth = level;
	assert_not_chosen(list);
}

static void generated_names(void **state)
{
	struct bh_evidence atoms = holder(&bh_atoms_kind, SLIGHT);
	assert_not_chosen(atoms);
	atoms.generated_count = 800000;
	assert_chosen(atoms, BH_PROVES);

	struct bh_evidence modules = holder(&bh_code_kind, MUCH);
	modules.generated_count = 20000;
	assert_chosen(modules, BH_FITS);
	modules.growth = level;
	assert_not_chosen(modules);
}

static void copies(void **state)
{
	struct bh_evidence evidence = processes(&bh_duplicates_kind, MUCH, 320, BH_IDLE);
	evidence.look = idle_look;
	evidence.copy_bytes = MUCH;
	evidence.bytes_per_copy = BH_MIB;
	assert_chosen(evidence, BH_PROVES);
	evidence.look = passing_look;
	assert_chosen(evidence, BH_EXPLAINS);

	struct bh_evidence rows = table();
	rows.copy_bytes = MUCH / 10 * 9;
	rows.bytes_per_copy = 8 * BH_KIB;
	assert_chosen(rows, BH_PROVES);
	rows.bytes_per_copy = 32;
	assert_not_chosen(rows);
}

static void slices(void **state)
{
	struct bh_evidence evidence = processes(&bh_pinned_binary_kind, MUCH, 1, BH_IDLE);
	evidence.processes.is_kept = true;
	evidence.binary_count = 3000;
	evidence.look = idle_look;
	assert_chosen(evidence, BH_PROVES);
	evidence.look.lasting_share = 0;
	assert_not_chosen(evidence);

	struct bh_evidence parser = processes(&bh_pinned_binary_kind, MUCH, 1, BH_AT_WORK);
	parser.binary_count = 1;
	assert_not_chosen(parser);
}

static void uncollected(void **state)
{
	struct bh_evidence garbage = processes(&bh_garbage_kind, MOST, 1, BH_IDLE);
	garbage.dead_bytes = MOST;
	garbage.look = idle_look;
	assert_chosen(garbage, BH_PROVES);
	garbage.look.idle_share = 0;
	assert_not_chosen(garbage);

	struct bh_evidence booted = processes(&bh_garbage_kind, SLIGHT, 1, BH_IDLE);
	booted.node_bytes = 3 * SLIGHT;
	booted.dead_bytes = SLIGHT;
	booted.look = idle_look;
	booted.processes.is_runtime = true;
	assert_not_chosen(booted);

	struct bh_evidence binaries = processes(&bh_dead_binaries_kind, MUCH, 1, BH_IDLE);
	binaries.look = idle_look;
	assert_chosen(binaries, BH_PROVES);
	binaries.look.lasting_share = 0;
	assert_not_chosen(binaries);
}

static void oversized_job(void **state)
{
	struct bh_evidence evidence = processes(&bh_process_heap_kind, MOST, 1, BH_AT_WORK);
	evidence.processes.is_job = true;
	assert_chosen(evidence, BH_PROVES);
	evidence.bytes = evidence.processes.bytes = evidence.processes.data_bytes = MUCH;
	assert_chosen(evidence, BH_FITS);

	// A small one that is caught filling a map.
	evidence.bytes = evidence.processes.bytes = evidence.processes.data_bytes = BH_LEAST_LARGE;
	evidence.node_bytes = 20 * BH_LEAST_LARGE;
	evidence.growth = (struct bh_growth){.trend = {.course = BH_RISES}};
	evidence.entries = (struct bh_entry_evidence){
		.form = BH_MAP_FORM, .count = 100, .sample_count = 100, .key_count = 100};
	assert_chosen(evidence, BH_FITS);

	struct bh_evidence server = processes(&bh_process_heap_kind, MOST, 1, BH_IDLE);
	server.processes.is_server = server.processes.is_kept = true;
	assert_not_chosen(server);
}

static void sparse_carriers(void **state)
{
	struct bh_evidence evidence = holder(&bh_fragmentation_kind, MOST);
	evidence.are_heaps_pinning = true;
	assert_chosen(evidence, BH_PROVES);
	evidence.bytes = evidence.node_bytes * 3 / 10;
	assert_chosen(evidence, BH_FITS);
	evidence.are_heaps_pinning = false;
	assert_chosen(evidence, BH_PROVES);
	evidence.bytes = SLIGHT;
	assert_chosen(evidence, BH_EXPLAINS);
	evidence.is_remainder = true;
	assert_not_chosen(evidence);
}

static void check_lead(void **state, enum bh_lead its)
{
	struct bh_evidence evidence = holder(&bh_ownerless_heap_kind, MUCH);
	for (evidence.lead = BH_NO_LEAD; evidence.lead <= BH_COPY_LEAD; evidence.lead++) {
		if (evidence.lead == its)
			assert_chosen(evidence, BH_EXPLAINS);
		else
			assert_not_chosen(evidence);
	}
}

static void stuck_in_nif(void **state)
{
	check_lead(state, BH_ZOMBIE_LEAD);
}

static void busy_scheduler(void **state)
{
	check_lead(state, BH_BUSY_SCHEDULER_LEAD);
}

static void lost_sharing(void **state)
{
	check_lead(state, BH_COPY_LEAD);
}

static void check_blocks(void **state, bool has_library)
{
	struct bh_evidence evidence = like_blocks(has_library);
	assert_chosen(evidence, BH_FITS);
	evidence.growth = rising;
	assert_chosen(evidence, BH_PROVES);
	evidence.blocks.like_bytes = MUCH / 20; // they are of all sizes
	assert_not_chosen(evidence);

	struct bh_evidence twin = like_blocks(!has_library);
	assert_not_chosen(twin);
}

static void native_leak(void **state)
{
	check_blocks(state, true);
}

static void vm_leak(void **state)
{
	check_blocks(state, false);
}

static void oversized_limit(void **state)
{
	struct bh_evidence evidence = holder(&bh_preallocated_kind, MOST);
	assert_chosen(evidence, BH_PROVES);
	evidence.bytes = SLIGHT;
	assert_chosen(evidence, BH_EXPLAINS);
	evidence.kind = &bh_ports_kind;
	assert_not_chosen(evidence);
}

static void near_limit(void **state)
{
	struct bh_evidence evidence = holder(&bh_ports_kind, SLIGHT);
	assert_not_chosen(evidence);
	evidence.is_near_limit = true;
	assert_chosen(evidence, BH_PROVES);
	// A cause that says why there are so many comes first.
	evidence.hoard = (struct bh_hoard_evidence){
		.what = BH_PORT_HOARD, .count = 60000, .useless_count = 59000};
	assert_not_chosen(evidence);
}

#define CAUSE(name)                                                                                \
	{                                                                                          \
#name, name, .initial_state = (void *)&bh_##name##_cause                           \
	}
static const struct CMUnitTest cause_tests[] = {
	CAUSE(formatting_a_report),
	CAUSE(fixed_table),
	CAUSE(suspended_process),
	CAUSE(slow_peer),
	CAUSE(blocked_in_call),
	CAUSE(unmatched_messages),
	CAUSE(slow_receiver),
	CAUSE(socket_buffers),
	CAUSE(endless_recursion),
	CAUSE(ended_processes),
	CAUSE(orphans),
	CAUSE(captured_by_closure),
	CAUSE(large_timer_messages),
	CAUSE(never_released),
	CAUSE(unbounded_keys),
	CAUSE(never_drained),
	CAUSE(generated_names),
	CAUSE(copies),
	CAUSE(slices),
	CAUSE(uncollected),
	CAUSE(oversized_job),
	CAUSE(sparse_carriers),
	CAUSE(stuck_in_nif),
	CAUSE(busy_scheduler),
	CAUSE(lost_sharing),
	CAUSE(native_leak),
	CAUSE(vm_leak),
	CAUSE(oversized_limit),
	CAUSE(near_limit),
};

static void every_cause_has_a_test(void **state)
{
	(void)state;
	for (size_t i = 0; bh_causes[i]; i++) {
		bool is_tested = false;
		for (size_t k = 0; k < BH_COUNT(cause_tests); k++)
			is_tested |= cause_tests[k].initial_state == bh_causes[i];
		if (!is_tested)
			fail_msg("%s has no test", bh_causes[i]->name);
	}
}

static void a_fit_gives_the_grade(void **state)
{
	(void)state;
	struct bh_evidence evidence = holder(&bh_ets_table_kind, MUCH);
	assert_int_equal(bh_grade_of(&evidence, BH_PROVES, false), BH_PROBLEM);
	assert_int_equal(bh_grade_of(&evidence, BH_FITS, false), BH_SUSPECT);
	assert_int_equal(bh_grade_of(&evidence, BH_EXPLAINS, false), BH_INFO);
}

static void with_no_cause_size_and_growth_give_the_grade(void **state)
{
	(void)state;
	struct bh_evidence evidence = processes(&bh_process_heap_kind, SLIGHT, 1, BH_IDLE);
	assert_int_equal(grade(&evidence), BH_INFO);
	evidence.bytes = MUCH;
	assert_string_equal(name_chosen(&evidence), "none");
	assert_int_equal(grade(&evidence), BH_SUSPECT);
	assert_int_equal(bh_grade_of(&evidence, BH_NO_FIT, true), BH_INFO);
	evidence.growth = level;
	assert_int_equal(grade(&evidence), BH_INFO);
	evidence.growth = cycling;
	assert_int_equal(grade(&evidence), BH_INFO);
	evidence.growth = rising;
	assert_int_equal(grade(&evidence), BH_PROBLEM);
	evidence.growth.age_seconds = 5; // it may be a buffer between two flushes
	assert_int_equal(grade(&evidence), BH_SUSPECT);
	evidence.look = passing_look;
	assert_int_equal(grade(&evidence), BH_INFO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_cause_has_a_test),
		cmocka_unit_test(a_fit_gives_the_grade),
		cmocka_unit_test(with_no_cause_size_and_growth_give_the_grade),
	};
	int failures = cmocka_run_group_tests(cause_tests, NULL, NULL);
	return failures + cmocka_run_group_tests(tests, NULL, NULL);
}

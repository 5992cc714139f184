#include "erts/verify.h"

#include "erts/code.h"
#include "erts/code_tables.h"
#include "erts/reader.h"
#include "os/cache.h"

#define SAMPLE_SIZE 200
#define MOST_SLOTS 2000
#define MOST_FETCHES 256 // for one process: a long mailbox proves no more than a short one
#define BLOCK_FLAGS 7
#define SYSTEM_PROCESSES 32 // the first of the sample: OTP starts at least as many
#define ODD_SYSTEM_SHARE 8  // of those. A wrong offset that fails any of them fails more

// Fields whose neighbours are mostly 0. With a wrong offset only a few processes fail, but none
// of the others shows the field in use.
enum {
	DICTIONARY = 1,
	OWN_ARGUMENTS = 2,
	OFF_HEAP = 4,
	MARKERS = 8,
	USED_ON_EVERY_NODE = DICTIONARY | OWN_ARGUMENTS | OFF_HEAP
};

struct audit {
	struct bh_vm *vm;
	struct bh_cache cache;
	bool has_code; // a core may have been written without it
	unsigned fetches;
	unsigned checked, failed, failed_system, placed, with_names;
	unsigned seen, expected; // fields in use, by processes that passed
	struct bh_error *first_failure;
	uint64_t dictionary_slack, specific_data_block; // the least seen of each
};

static bool may_fetch(void *context)
{
	struct audit *audit = context;
	return audit->fetches++ < MOST_FETCHES;
}

static bool is_pid(bh_term term)
{
	return bh_is_local_pid(term) || (bh_is_pointer(term) && !bh_is_cons(term));
}

static bool is_term_of(const struct bh_reader *reader, bh_term term)
{
	return bh_is_immediate(term) || !term ||
	       (bh_is_pointer(term) && term >> BH_ADDRESS_BITS == 0 &&
		bh_peek(reader->vm->node.memory, bh_address_of(term)) != term);
}

// What the reader does not need to be true, but a wrong offset would make false.
static const char *find_oddity(struct bh_reader *reader, bool has_code)
{
	const struct bh_header *header = &reader->header;
	const struct bh_vitals *vitals = &reader->process->vitals;
	bh_term parent = BH_FIELD(header, parent);
	bh_term token = BH_FIELD(header, trace_token);
	bh_term trace = BH_FIELD(header, exception_trace);
	bh_addr call = BH_FIELD(header, current_call);
	uint64_t mfa[3];
	if (!vitals->initial_call)
		return "the initial call is no function";
	if (!is_pid(BH_FIELD(header, group_leader)))
		return "the group leader is no pid";
	if (!is_pid(parent) && !bh_is_atom(parent) && parent != BH_NIL_TERM)
		return "the parent is no pid";
	if (!token || bh_is_small(token) || !is_term_of(reader, token))
		return "the trace token is malformed";
	if (!trace || bh_is_local_pid(trace) || !is_term_of(reader, trace) ||
	    !is_term_of(reader, BH_FIELD(header, exception)))
		return "the last exception is malformed";
	if (call && has_code &&
	    (!bh_read(reader->memory, call, sizeof(mfa), mfa) || !bh_code_call(reader->vm, mfa)))
		return "the current call is no function";
	if (reader->heaps.old.size && !reader->heaps.minor_collections &&
	    vitals->status == BH_WAITING)
		return "an old heap has seen no collection";
	if (BH_FIELD(header, reductions) >> 46 ||
	    (vitals->status == BH_WAITING && !BH_FIELD(header, reductions)))
		return "the count of reductions is impossible";
	return NULL;
}

// The word before an allocated block holds its size, which is the request plus a fixed overhead,
// or now and then a little more.
static void note_blocks(struct audit *audit, const struct bh_header *header)
{
	struct bh_memory *memory = &audit->cache.memory;
	bh_addr dictionary = BH_FIELD(header, dictionary);
	bh_addr data = BH_FIELD(header, specific_data);
	if (dictionary) {
		uint64_t block = (uint32_t)bh_peek(memory, dictionary - BH_WORD) & ~BLOCK_FLAGS;
		uint64_t request = (3 + (uint32_t)bh_peek(memory, dictionary + BH_WORD)) * BH_WORD;
		audit->dictionary_slack = bh_min(audit->dictionary_slack, block - request);
	}
	if (data)
		audit->specific_data_block =
			bh_min(audit->specific_data_block,
			       (uint32_t)bh_peek(memory, data - BH_WORD) & ~BLOCK_FLAGS);
}

static unsigned fields_in_use(const struct bh_header *header)
{
	bh_addr own_arguments = header->address + header->vm->profile.own_arguments;
	return (BH_FIELD(header, dictionary) ? DICTIONARY : 0) |
	       (BH_FIELD(header, arguments) == own_arguments ? OWN_ARGUMENTS : 0) |
	       (BH_FIELD(header, receive_markers) ? MARKERS : 0) |
	       (BH_FIELD(header, off_heap) ? OFF_HEAP : 0);
}

static struct bh_error *examine(struct audit *audit, struct bh_reader *reader)
{
	BH_TRY(bh_read_process(reader));
	const char *oddity = find_oddity(reader, audit->has_code);
	if (oddity)
		return bh_reader_fault(oddity);
	const struct bh_site *site = bh_code_site(audit->vm, BH_FIELD(&reader->header, counter));
	audit->placed += site != NULL;
	audit->with_names += reader->process->vitals.name != BH_NONE;
	audit->seen |= fields_in_use(&reader->header);
	note_blocks(audit, &reader->header);
	return NULL;
}

static void audit_process(struct audit *audit, bh_addr address)
{
	struct bh_vm *vm = audit->vm;
	char before[BH_LARGEST_PROCESS];
	char after[BH_LARGEST_PROCESS];
	struct bh_process process;
	struct bh_reader reader = {.vm = vm,
				   .header = {.vm = vm, .address = address, .bytes = before},
				   .memory = &audit->cache.memory,
				   .depth = BH_READ_SIZES,
				   .process = &process};
	if (!bh_read(vm->node.memory, address, vm->profile.process_size, before) ||
	    !bh_header_pid(&reader.header) || bh_header_status(&reader.header) == BH_EXITING)
		return;
	bh_cache_forget(&audit->cache);
	audit->fetches = 0;
	bh_process_init(&process, &vm->node);
	struct bh_error *error = examine(audit, &reader);
	bh_process_deinit(&process);
	bool counts = audit->fetches <= MOST_FETCHES && bh_header_is_still(&reader.header) &&
		      bh_read(vm->node.memory, address, vm->profile.process_size, after) &&
		      !memcmp(before, after, vm->profile.process_size);
	audit->checked += counts;
	audit->failed += counts && error;
	audit->failed_system += counts && error && audit->checked <= SYSTEM_PROCESSES;
	bh_addr markers = BH_FIELD(&reader.header, receive_markers);
	if (counts && markers && !bh_read(vm->node.memory, markers, 1, &(char){0}))
		audit->expected |= MARKERS;
	if (counts && !audit->first_failure)
		audit->first_failure = error;
	else
		bh_error_destroy(error);
}

// Odd processes are reported as such later, and do not make the whole node unreadable. An
// application may have any number of them, so it is the system's own that speak for the layout.
static bool is_layout_to_blame(const struct audit *audit)
{
	if (audit->failed <= 1)
		return false;
	return (audit->expected & ~audit->seen) ||
	       audit->failed_system > bh_min(audit->checked, SYSTEM_PROCESSES) / ODD_SYSTEM_SHARE;
}

static struct bh_error *judge(struct audit *audit)
{
	if (is_layout_to_blame(audit))
		return bh_error_create(BH_CORRUPT, "in %u of %u processes, %s", audit->failed,
				       audit->checked, audit->first_failure->message);
	if (audit->checked < 4)
		return bh_reader_fault("too few processes held still to be checked");
	if (!audit->placed && audit->has_code)
		return bh_reader_fault("no process stands in any function");
	if (!audit->with_names)
		return bh_reader_fault("no process has a name");
	return NULL;
}

static bool has_code(struct bh_vm *vm)
{
	bh_spans ranges = {0};
	uint64_t word = 0;
	for (size_t i = 0; i < BH_CODE_INDEXES && !ranges.count; i++)
		bh_code_ranges(vm, i, &ranges);
	bool is_left_out =
		ranges.count && !bh_read(vm->node.memory, ranges.at->start, sizeof(word), &word);
	free(ranges.at);
	return !is_left_out;
}

struct bh_error *bh_verify(struct bh_vm *vm, bool *has_exact_sizes)
{
	if (vm->roots.process_size != vm->profile.process_size)
		return bh_error_create(BH_CORRUPT, "a process takes %d bytes, not %u",
				       (int)vm->roots.process_size, vm->profile.process_size);
	struct audit audit = {.vm = vm,
			      .has_code = has_code(vm),
			      .expected = USED_ON_EVERY_NODE,
			      .dictionary_slack = BH_UNKNOWN,
			      .specific_data_block = BH_UNKNOWN};
	bh_cache_init(&audit.cache, vm->node.memory, false);
	audit.cache.may_read = may_fetch;
	audit.cache.context = &audit;
	// The earliest processes are the system's own: varied, mostly idle, and never gone.
	for (uint64_t nth = 0; nth < MOST_SLOTS && audit.checked < SAMPLE_SIZE; nth++) {
		bh_addr address = bh_roots_early_process(&vm->roots, vm->node.memory, nth);
		if (address)
			audit_process(&audit, address);
	}
	bh_cache_deinit(&audit.cache);
	struct bh_error *error = judge(&audit);
	bh_error_destroy(audit.first_failure);
	*has_exact_sizes = audit.specific_data_block ==
			   vm->profile.specific_data_size + audit.dictionary_slack;
	return error;
}

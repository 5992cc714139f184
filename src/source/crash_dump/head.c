// The sections that speak of the VM as a whole.
#include "source/crash_dump/steps.h"

#define NEWEST_ATOMS 2000
#define MOST_ROWS 4096 // of schedulers, allocators and their instances
#define MOST_CALLERS 32

struct field {
	const char *key;
	uint64_t *value;
};

static void read_fields(struct bh_text_cursor body, const struct field *fields, size_t count)
{
	while (body.at < body.end) {
		struct bh_text_cursor line = bh_take_line(&body);
		for (size_t i = 0; i < count; i++) {
			if (bh_eat(&line, fields[i].key))
				*fields[i].value = bh_take_quantity(&line);
		}
	}
}

// "Erlang/OTP 27 [erts-15.2]", "Erlang R14B04 (erts-5.8.5)", or up to R12 just the emulator's
// version, 5.4 being R10.
static void read_version(struct bh_dump *dump, struct bh_text_cursor line)
{
	struct bh_text_cursor erts = line;
	struct bh_text_cursor release = line;
	if (bh_skip_past(&erts, "erts-") || bh_skip_past(&erts, "version ")) {
		for (size_t i = 0; i + 1 < sizeof(dump->erts) && i < bh_left(erts) &&
				   strchr("0123456789.", erts.at[i]);
		     i++)
			dump->erts[i] = erts.at[i];
	}
	if (bh_eat(&release, "Erlang/OTP ") || bh_eat(&release, "Erlang R"))
		dump->node.release = (uint8_t)bh_take_digits(&release);
	else if (bh_eat(&erts, "5."))
		dump->node.release = (uint8_t)(bh_take_digits(&erts) + 6);
	dump->node.is_32_bit = !bh_contains(line, "[64-bit]");
}

// The slogan may have newlines in it, or lack the one at its end.
static struct bh_error *read_opening(struct bh_dump *dump, struct bh_text_cursor body)
{
	static const char version[] = "System version: ";
	struct bh_crash *crash = &dump->crash;
	struct bh_text_cursor slogan = body;
	if (!bh_skip_past(&slogan, "Slogan: ") || !bh_contains(slogan, version))
		return bh_error_create(BH_CORRUPT,
				       "it is a crash dump that ends before it names its VM");
	crash->date = bh_copy_of(bh_take_line(&body));
	body = slogan;
	bh_skip_past(&body, version);
	slogan.end = body.at - strlen(version);
	while (slogan.end > slogan.at && strchr("\r\n", slogan.end[-1]))
		slogan.end--;
	crash->slogan = bh_copy_of(slogan);
	read_version(dump, bh_take_line(&body));
	read_fields(body,
		    (struct field[]){{"Atoms: ", &crash->atom_count},
				     {"Calling Thread: scheduler:", &crash->caller}},
		    2);
	struct bh_text_cursor taints =
		bh_skip_past(&body, "Taints: ") ? bh_take_line(&body) : (struct bh_text_cursor){0};
	while (taints.at < taints.end && crash->libraries.count < MOST_ROWS)
		BH_PUSH(crash->libraries, bh_copy_of(bh_take_until(&taints, ',')));
	return NULL;
}

static void read_scheduler(struct bh_dump *dump, const struct bh_named_section *section)
{
	struct bh_text_cursor name = bh_section_name(dump, section);
	const char *tag_end = name.at - strlen("scheduler:");
	struct bh_scheduler_state scheduler = {.number = bh_take_digits(&name),
					       .is_dirty = tag_end[-1] == '_',
					       .is_for_io =
						       tag_end[-1] == '_' && tag_end[-2] == 'o'};
	for (struct bh_text_cursor body = bh_dump_text(dump, section->body); body.at < body.end;) {
		struct bh_text_cursor line = bh_take_line(&body);
		const struct bh_site *site = NULL;
		if (bh_eat(&line, "Scheduler Sleep Info Aux Work: "))
			scheduler.has_blocks_to_free = bh_contains(line, "DD");
		else if (bh_eat(&line, "Current Process: "))
			scheduler.pid = bh_take_local_pid(&line);
		else if (bh_eat(&line, "Current Process State: "))
			scheduler.is_zombie = bh_eat(&line, "Non Existing");
		else if (bh_eat(&line, "Current Process Program counter: "))
			scheduler.current = bh_intern_location(&dump->symbols, NULL, line);
		else if (bh_skip_past(&line, ":SReturn addr ") &&
			 scheduler.callers.count < MOST_CALLERS &&
			 (site = bh_intern_location(&dump->symbols, NULL, line)))
			BH_PUSH(scheduler.callers, site);
	}
	BH_PUSH(dump->crash.schedulers, scheduler);
}

static struct bh_allocator *allocator_named(struct bh_dump *dump, struct bh_text_cursor name)
{
	const char *kept =
		bh_symbol_text(&dump->symbols, bh_intern_atom(&dump->symbols, NULL, bh_rest(name)))
			.at;
	BH_EACH(row, dump->crash.allocators) {
		if (row->name == kept)
			return row;
	}
	if (!kept || dump->crash.allocators.count >= 64)
		return NULL;
	BH_PUSH(dump->crash.allocators, (struct bh_allocator){.name = kept,
							      .abandoned_count = BH_UNKNOWN,
							      .resident_bytes = BH_UNKNOWN,
							      .free_bytes = BH_UNKNOWN,
							      .sparse_count = BH_UNKNOWN,
							      .sparse_free_bytes = BH_UNKNOWN});
	return &BH_LAST(dump->crash.allocators);
}

// From OTP 23 a carrier may hold the blocks of another allocator, which a line then names.
static void read_blocks(struct bh_dump *dump, struct bh_text_cursor type,
			struct bh_text_cursor line, bool is_single, struct bh_heap_instance *heaps)
{
	if (bh_eat(&line, "["))
		type = bh_take_until(&line, ']');
	bool is_size = bh_eat(&line, " size");
	bh_take_until(&line, ':');
	bh_eat(&line, " ");
	uint64_t value = bh_known(bh_take_quantity(&line));
	struct bh_allocator *row = value ? allocator_named(dump, type) : NULL;
	if (!row)
		return;
	*(is_size ? &row->block_bytes : &row->block_count) += value;
	if (!bh_bytes_are(bh_rest(type), "eheap_alloc"))
		return;
	*(is_size ? &heaps->block_bytes : &heaps->block_count) += value;
	*(is_size ? &heaps->single_bytes : &heaps->single_count) += is_single ? value : 0;
}

static void read_allocator(struct bh_dump *dump, const struct bh_named_section *section)
{
	struct bh_text_cursor name = bh_section_name(dump, section);
	struct bh_text_cursor type = bh_take_until(&name, '[');
	struct bh_heap_instance heaps = {.number = bh_take_digits(&name)};
	for (struct bh_text_cursor body = bh_dump_text(dump, section->body); body.at < body.end;) {
		struct bh_text_cursor line = bh_take_line(&body);
		bool is_single = bh_eat(&line, "sbcs ");
		bool is_pool = bh_eat(&line, "mbcs_pool ");
		struct bh_allocator *row = NULL;
		if (!is_single && !is_pool && !bh_eat(&line, "mbcs "))
			continue;
		if (bh_eat(&line, "blocks")) {
			read_blocks(dump, type, line, is_single, &heaps);
		} else if (bh_eat(&line, "carriers") && (row = allocator_named(dump, type))) {
			bool is_size = bh_eat(&line, " size");
			uint64_t value =
				bh_eat(&line, ": ") ? bh_known(bh_take_quantity(&line)) : 0;
			*(is_size ? &row->carrier_bytes : &row->carrier_count) += value;
			row->single_block_count += is_single && !is_size ? value : 0;
			row->instance_count += is_single && !is_size;
		}
	}
	if (heaps.block_bytes && dump->crash.heap_instances.count < MOST_ROWS)
		BH_PUSH(dump->crash.heap_instances, heaps);
}

static void read_figures(struct bh_dump *dump, const struct bh_named_section *section)
{
	struct bh_crash *crash = &dump->crash;
	struct bh_vm_figures *vm = &crash->vm;
	struct bh_text_cursor body = bh_dump_text(dump, section->body);
	const struct field memory[] = {
		{"total: ", &vm->total},   {"processes: ", &vm->processes},
		{"system: ", &vm->system}, {"processes_used: ", &vm->processes_used},
		{"atom: ", &vm->atom},     {"atom_used: ", &vm->atom_used},
		{"binary: ", &vm->binary}, {"code: ", &vm->code},
		{"ets: ", &vm->ets}};
	const struct field areas[] = {{"process_table: ", &crash->process_table_bytes},
				      {"port_table: ", &crash->port_table_bytes},
				      {"external_alloc: ", &crash->outside_code_bytes}};
	const struct field atoms[] = {{"limit: ", &crash->atom_limit},
				      {"entries: ", &crash->atom_count}};
	if (section->kind == BH_SECTION_MEMORY)
		read_fields(body, memory, BH_COUNT(memory));
	else if (section->kind == BH_SECTION_AREAS)
		read_fields(body, areas, BH_COUNT(areas));
	else if (section->kind == BH_SECTION_ATOM_TABLE)
		read_fields(body, atoms, BH_COUNT(atoms));
}

static void place(struct bh_dump *dump, uint64_t index, struct bh_text_cursor printed)
{
	BH_AUTO_TEXT bh_text name = {0};
	bh_take_printed_name(&printed, &name);
	bh_place_atom(&dump->symbols, index, (struct bh_bytes){bh_text_string(&name), name.count});
}

// The atoms are listed newest first, and a remote pid begins with the index of its node's name.
static void place_atoms(struct bh_dump *dump, const struct bh_named_section *section)
{
	struct bh_text_cursor body = bh_dump_text(dump, section->body);
	struct bh_text_cursor name = bh_section_name(dump, section);
	uint64_t count = bh_known(dump->crash.atom_count);
	uint64_t index = bh_take_digits(&name);
	if (section->kind == BH_SECTION_OTHER_NODE && index < count &&
	    bh_skip_past(&body, "Name: "))
		place(dump, index, bh_take_line(&body));
	for (uint64_t i = 1; section->kind == BH_SECTION_ATOMS && body.at < body.end &&
			     i <= bh_min(count, NEWEST_ATOMS);) {
		struct bh_text_cursor line = bh_take_line(&body);
		if (bh_left(line))
			place(dump, count - i++, line);
	}
}

struct bh_error *bh_dump_read_head(struct bh_dump *dump)
{
	struct bh_crash *crash = &dump->crash;
	memset(&crash->vm, 0xff, sizeof(crash->vm));
	crash->caller = crash->atom_count = crash->atom_limit = BH_UNKNOWN;
	crash->process_table_bytes = crash->port_table_bytes = BH_UNKNOWN;
	BH_TRY(read_opening(dump,
			    bh_dump_text(dump, dump->sections.count ? dump->sections.at->body
								    : (struct bh_section){0})));
	BH_EACH(section, dump->sections)
		read_figures(dump, section);
	BH_EACH(section, dump->sections) {
		if (section->kind == BH_SECTION_OTHER_NODE || section->kind == BH_SECTION_ATOMS)
			place_atoms(dump, section);
	}
	dump->node.name = bh_intern_atom(&dump->symbols, NULL, bh_bytes_of("nonode@nohost"));
	BH_EACH(section, dump->sections) {
		crash->timer_count += section->kind == BH_SECTION_TIMER;
		if (section->kind == BH_SECTION_TIMER)
			continue;
		struct bh_text_cursor name = bh_section_name(dump, section);
		if (section->kind == BH_SECTION_SCHEDULER && crash->schedulers.count < MOST_ROWS)
			read_scheduler(dump, section);
		else if (section->kind == BH_SECTION_ALLOCATOR)
			read_allocator(dump, section);
		else if (section->kind == BH_SECTION_OWN_NODE)
			dump->node.name = bh_take_printed_atom(&dump->symbols, NULL, &name);
		else if (section->kind == BH_SECTION_MODULE)
			dump->is_elixir |= bh_eat(&name, "'Elixir.");
	}
	return NULL;
}

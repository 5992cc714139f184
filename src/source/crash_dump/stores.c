#include "source/crash_dump/stores.h"

#include "base/parallel.h"
#include "source/crash_dump/heap.h"
#include "term/object.h"

#define FIRST_WITH_LARGE_TABLE 27 // the release
#define TIMERS_TOGETHER 4096

struct dumped_stores {
	struct bh_stores stores;
	struct bh_dump *dump;
	bh_words entries; // of the persistent terms: key, value, key...
};

static struct dumped_stores *dumped_of(struct bh_stores *stores)
{
	return BH_CONTAINER(stores, struct dumped_stores, stores);
}

static const char *word_of(struct bh_dump *dump, struct bh_text_cursor line)
{
	return bh_symbol_text(&dump->symbols, bh_take_printed_atom(&dump->symbols, NULL, &line)).at;
}

static void read_table(struct dumped_stores *dumped, const struct bh_named_section *section)
{
	struct bh_dump *dump = dumped->dump;
	struct bh_text_cursor owner = bh_section_name(dump, section);
	struct bh_ets table = {.name = dump->unreadable,
			       .owner = bh_take_local_pid(&owner),
			       .key_position = BH_UNKNOWN,
			       .deleted_count = BH_UNKNOWN,
			       .memory_bytes = BH_UNKNOWN};
	for (struct bh_text_cursor body = bh_dump_text(dump, section->body); body.at < body.end;) {
		struct bh_text_cursor line = bh_take_line(&body);
		if (bh_eat(&line, "Table: ")) {
			table.is_named = !bh_at_digit(line) && !bh_contains(line, "#Ref<");
			for (size_t i = 0;
			     !table.is_named && i < bh_min(bh_left(line), sizeof(table.id) - 1);
			     i++)
				table.id[i] = line.at[i];
		} else if (bh_eat(&line, "Name: ")) {
			table.name = bh_take_printed_atom(&dump->symbols, NULL, &line);
		} else if (bh_eat(&line, "Objects: ")) {
			table.row_count = bh_known(bh_take_quantity(&line));
		} else if (bh_eat(&line, "Words: ")) {
			table.memory_bytes =
				bh_known(bh_take_quantity(&line)) * bh_word_bytes(&dump->node);
		} else if (bh_eat(&line, "Type: ")) {
			table.type = word_of(dump, line);
		} else if (bh_eat(&line, "Protection: ")) {
			table.protection = word_of(dump, line);
		}
		table.is_compressed |= bh_eat(&line, "Compressed: true");
		table.is_fixed |= bh_eat(&line, "Fixed: true");
		table.has_read_concurrency |= bh_eat(&line, "Read Concurrency: true");
		table.has_write_concurrency |= bh_eat(&line, "Write Concurrency: true");
	}
	if (table.memory_bytes != BH_UNKNOWN && table.owner)
		BH_PUSH(dumped->stores.tables, table);
}

static void read_port(struct dumped_stores *dumped, const struct bh_named_section *section)
{
	struct bh_dump *dump = dumped->dump;
	struct bh_text_cursor name = bh_section_name(dump, section);
	bh_take_until(&name, '.');
	struct bh_port port = {.address = 0,
			       .id = bh_dumped_port(bh_take_digits(&name)),
			       .owner = BH_NONE,
			       .driver = dump->unreadable,
			       .memory_bytes = BH_UNKNOWN,
			       .queue_bytes = BH_UNKNOWN};
	for (struct bh_text_cursor body = bh_dump_text(dump, section->body); body.at < body.end;) {
		struct bh_text_cursor line = bh_take_line(&body);
		const char *driver = bh_eat(&line, "Port is UNIX fd")          ? "fd"
				     : bh_eat(&line, "Port controls external") ? "spawn"
				     : bh_eat(&line, "Port controls forker")   ? "forker"
									       : NULL;
		if (driver)
			port.driver = bh_intern_atom(&dump->symbols, NULL, bh_bytes_of(driver));
		else if (bh_eat(&line, "Port controls linked-in driver: "))
			port.driver = bh_take_printed_atom(&dump->symbols, NULL, &line);
		else if (bh_eat(&line, "Connected: "))
			port.owner = bh_take_local_pid(&line);
		else if (bh_eat(&line, "Queue: "))
			port.queue_bytes = bh_take_quantity(&line);
	}
	BH_PUSH(dumped->stores.ports, port);
}

static void read_module(struct dumped_stores *dumped, const struct bh_named_section *section)
{
	struct bh_dump *dump = dumped->dump;
	struct bh_text_cursor name = bh_section_name(dump, section);
	bh_term module = bh_take_printed_atom(&dump->symbols, NULL, &name);
	for (struct bh_text_cursor body = bh_dump_text(dump, section->body); body.at < body.end;) {
		struct bh_text_cursor line = bh_take_line(&body);
		if (bh_eat(&line, "Current size: ") || bh_eat(&line, "Old size: "))
			BH_PUSH(dumped->stores.modules,
				(struct bh_module){.literal_area = 0,
						   .name = module,
						   .code_bytes = bh_known(bh_take_quantity(&line)),
						   .literal_bytes = BH_UNKNOWN});
	}
}

// An entry with a pid of another node as its key or value is left out.
static void read_terms(struct dumped_stores *dumped, struct bh_text_cursor body)
{
	struct bh_dump_builder *builder = bh_dump_builder_create(dumped->dump);
	while (body.at < body.end) {
		size_t words = builder->terms.words.count;
		bh_term key = bh_take_root(builder, &body);
		bh_term value = key && bh_eat(&body, "|") ? bh_take_root(builder, &body) : BH_NONE;
		bh_take_until(&body, '\n');
		if (!value || builder->terms.words.count != words)
			continue;
		BH_PUSH(dumped->entries, key);
		BH_PUSH(dumped->entries, value);
		BH_PUSH(dumped->stores.terms, (struct bh_persistent_term){0});
	}
	bh_dump_builder_destroy(builder);
}

// Returns the words that no earlier term had, and gives the part their binaries.
static uint64_t measure_literal(struct bh_dump_builder *builder, const bh_term *roots,
				bool *is_seen)
{
	const struct bh_dump *dump = builder->dump;
	struct bh_process *part = &builder->process;
	bh_words *waiting = &builder->terms.values;
	uint64_t total = 0;
	BH_PUSH(*waiting, roots[0]);
	BH_PUSH(*waiting, roots[1]);
	while (waiting->count) {
		bh_term term = waiting->at[--waiting->count];
		size_t index = (bh_address_of(term) - BH_BUILT_LITERALS) / BH_WORD;
		if (!bh_is_pointer(term) || index >= dump->literal_words.count || is_seen[index])
			continue;
		is_seen[index] = true;
		const uint64_t *words = dump->literal_words.at + index;
		struct bh_box box = bh_measure(&dump->node.encoding, term, words,
					       dump->literal_words.count - index);
		total += box.words;
		for (size_t i = 0; i < box.count; i++)
			BH_PUSH(*waiting, words[box.first + i]);
		bh_addr place = box.kind == BH_HANDLE ? words[BH_HANDLE_BINARY] : 0;
		if (!place || place >= BH_ABSENT_BINARIES)
			continue;
		const struct bh_dumped_binary *written =
			&dump->binaries
				 .at[BH_COUNT_UP_TO(dump->binaries, place - BH_WRITTEN_BINARIES) -
				     1];
		BH_INDEXED(part->binaries, &part->binary_index, place,
			   (struct bh_binary){.address = place,
					      .contents = place,
					      .size_bytes = written->size_bytes,
					      .stamp = place,
					      .references = written->mentions})
			->handles++;
	}
	return total;
}

static void build_term(struct dumped_stores *dumped, struct bh_dump_builder *builder, size_t index,
		       bool *is_seen)
{
	const bh_term *entry = dumped->entries.at + 2 * index;
	uint64_t words = measure_literal(builder, entry, is_seen) + 3;
	BH_PUSH(builder->terms.values, entry[0]);
	BH_PUSH(builder->terms.values, entry[1]);
	struct bh_row row = {bh_build_container(&builder->terms, BH_TUPLE, 0),
			     words * bh_word_bytes(&builder->dump->node)};
	dumped->stores.terms.at[index].size_bytes = row.stored_bytes;
	BH_PUSH(builder->process.rows, row);
}

static void build_timer(struct bh_dump_builder *builder, const struct bh_named_section *section)
{
	struct bh_dump *dump = builder->dump;
	struct bh_text_cursor name = bh_section_name(dump, section);
	struct bh_text_cursor body = bh_dump_text(dump, section->body);
	bh_term receiver = bh_take_local_pid(&name);
	receiver =
		receiver ? receiver : bh_take_printed_atom(&dump->symbols, &builder->cache, &name);
	size_t before = builder->terms.words.count;
	bh_term message = bh_skip_past(&body, "Message: ") ? bh_build_printed(builder, body)
							   : dump->unreadable;
	uint64_t words = builder->terms.words.count - before + BH_TIMER_RECORD_BYTES / BH_WORD;
	BH_PUSH(builder->process.messages,
		(struct bh_message){.term = message, .sender = receiver});
	BH_PUSH(builder->process.rows,
		(struct bh_row){message, words * bh_word_bytes(&dump->node)});
}

static struct bh_error *hand_over(struct bh_dump_builder *builder, struct bh_owner owner,
				  bh_visit *visit, void *context, unsigned worker)
{
	builder->process.owner = owner;
	// The text does not say which binaries the messages have.
	if (owner.kind == BH_OF_TIMERS) {
		builder->process.binaries.count = 0;
		bh_map_deinit(&builder->process.binary_index);
	}
	bh_dump_builder_finish(builder);
	struct bh_error *error = visit(context, &builder->process, worker);
	bh_dump_builder_begin(builder);
	return error;
}

struct timer_sweep {
	struct bh_dump *dump;
	bh_visit *visit;
	void *context;
};

static struct bh_error *sweep_timers(void *context, size_t index, unsigned worker)
{
	const struct timer_sweep *sweep = context;
	struct bh_dump *dump = sweep->dump;
	struct bh_dump_builder *builder = bh_dump_builder_create(dump);
	struct bh_error *error = NULL;
	size_t end = bh_min((index + 1) * TIMERS_TOGETHER, dump->sections.count);
	for (size_t i = index * TIMERS_TOGETHER; i < end && !error; i++) {
		if (dump->sections.at[i].kind == BH_SECTION_TIMER)
			build_timer(builder, &dump->sections.at[i]);
		if (builder->process.rows.count &&
		    (i + 1 == end || builder->terms.words.count > BH_MIB))
			error = hand_over(builder, (struct bh_owner){BH_OF_TIMERS}, sweep->visit,
					  sweep->context, worker);
	}
	bh_dump_builder_destroy(builder);
	return error;
}

static struct bh_error *sweep(struct bh_stores *stores, const bh_owners *owners, bh_visit *visit,
			      void *context)
{
	struct dumped_stores *dumped = dumped_of(stores);
	struct bh_dump_builder *builder = bh_dump_builder_create(dumped->dump);
	BH_AUTO_FREE bool *is_seen = bh_alloc(dumped->dump->literal_words.count, sizeof(bool));
	struct bh_error *error = NULL;
	for (size_t i = 0; i < owners->count && !error; i++) {
		struct bh_owner owner = owners->at[i];
		if (owner.kind == BH_OF_TIMERS) {
			error = bh_parallel(
				dumped->dump->jobs,
				dumped->dump->sections.count / TIMERS_TOGETHER + 1, sweep_timers,
				&(struct timer_sweep){
					.dump = dumped->dump, .visit = visit, .context = context});
		} else if (owner.kind == BH_OF_PERSISTENT_TERM) {
			build_term(dumped, builder, owner.id, is_seen);
			error = hand_over(builder, owner, visit, context, 0);
		}
	}
	bh_dump_builder_destroy(builder);
	return error;
}

static uint64_t no_resident_bytes(struct bh_stores *stores, struct bh_span span)
{
	(void)stores, (void)span;
	return 0;
}

static struct bh_error *give_usage(struct bh_stores *stores, struct bh_usage *usage)
{
	const struct bh_crash *crash = &dumped_of(stores)->dump->crash;
	usage->vm = crash->vm;
	BH_EACH(allocator, crash->allocators) {
		if (allocator->carrier_bytes || allocator->block_bytes)
			BH_PUSH(usage->allocators, *allocator);
	}
	BH_EACH(library, crash->libraries)
		bh_strings_add(&usage->libraries, "%s", *library);
	return NULL;
}

static void destroy(struct bh_stores *stores)
{
	bh_stores_deinit(stores);
	free(dumped_of(stores)->entries.at);
	free(dumped_of(stores));
}

struct bh_stores *bh_dump_open_stores(struct bh_dump *dump)
{
	static const struct bh_stores_operations operations = {.sweep = sweep,
							       .resident_bytes = no_resident_bytes,
							       .usage = give_usage,
							       .destroy = destroy};
	struct dumped_stores *dumped = bh_alloc(1, sizeof(*dumped));
	const struct bh_crash *crash = &dump->crash;
	dumped->dump = dump;
	dumped->stores = (struct bh_stores){
		.operations = &operations,
		.atom_count = bh_known(crash->atom_count),
		.atom_limit = crash->atom_limit,
		.port_limit = BH_UNKNOWN,
		.process_table_bytes = bh_known(crash->process_table_bytes),
		.default_process_limit =
			dump->node.release >= FIRST_WITH_LARGE_TABLE ? 1 << 20 : 1 << 18,
		.are_timers_estimate = true};
	BH_EACH(section, dump->sections) {
		if (section->kind == BH_SECTION_TABLE)
			read_table(dumped, section);
		else if (section->kind == BH_SECTION_PORT)
			read_port(dumped, section);
		else if (section->kind == BH_SECTION_MODULE)
			read_module(dumped, section);
		else if (section->kind == BH_SECTION_TERMS)
			read_terms(dumped, bh_dump_text(dump, section->body));
	}
	return &dumped->stores;
}

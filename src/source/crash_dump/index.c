// Finds the sections: one pass over the text, on all cores.
#include "base/budget.h"
#include "base/pages.h"
#include "base/parallel.h"
#include "source/crash_dump/steps.h"

#define CHUNK_BYTES (4 * BH_MIB)

struct header {
	uint64_t at;         // of its `=`
	uint64_t id;         // a pid, or a binary's address
	uint64_t size;       // of a binary
	uint16_t name, body; // from `at`
	uint8_t data;        // of a binary, from its body
	uint8_t kind;
};
typedef BH_VEC(struct header) headers;

struct scan {
	struct bh_dump *dump;
	headers *chunks;
};

static const struct tag {
	const char *text;
	size_t size;
	int kind;
} tags[] = {
#define TAG(text, kind)                                                                            \
	{                                                                                          \
		text, sizeof(text) - 1, kind                                                       \
	}
	TAG("=binary:", BH_SECTION_BINARY),
	TAG("=proc:", BH_DUMPED_SUMMARY),
	TAG("=proc_stack:", BH_DUMPED_STACK),
	TAG("=proc_heap:", BH_DUMPED_HEAP),
	TAG("=proc_dictionary:", BH_DUMPED_DICTIONARY),
	TAG("=proc_messages:", BH_DUMPED_MESSAGES),
	TAG("=timer:", BH_SECTION_TIMER),
	TAG("=ets:", BH_SECTION_TABLE),
	TAG("=port:", BH_SECTION_PORT),
	TAG("=mod:", BH_SECTION_MODULE),
	TAG("=fun", BH_SECTION_IGNORED),
	TAG("=allocator:", BH_SECTION_ALLOCATOR),
	TAG("=erl_crash_dump:", BH_SECTION_HEAD),
	TAG("=scheduler:", BH_SECTION_SCHEDULER),
	TAG("=dirty_cpu_scheduler:", BH_SECTION_SCHEDULER),
	TAG("=dirty_io_scheduler:", BH_SECTION_SCHEDULER),
	TAG("=dirty_cpu_run_queue", BH_SECTION_IGNORED),
	TAG("=dirty_io_run_queue", BH_SECTION_IGNORED),
	TAG("=memory", BH_SECTION_MEMORY),
	TAG("=index_table:atom_tab", BH_SECTION_ATOM_TABLE),
	TAG("=index_table:", BH_SECTION_IGNORED),
	TAG("=hash_table:", BH_SECTION_IGNORED),
	TAG("=allocated_areas", BH_SECTION_AREAS),
	TAG("=node:", BH_SECTION_OWN_NODE),
	TAG("=no_distribution", BH_SECTION_IGNORED),
	TAG("=visible_node:", BH_SECTION_OTHER_NODE),
	TAG("=hidden_node:", BH_SECTION_OTHER_NODE),
	TAG("=not_connected:", BH_SECTION_OTHER_NODE),
	TAG("=loaded_modules", BH_SECTION_IGNORED),
	TAG("=persistent_terms", BH_SECTION_TERMS),
	TAG("=literals", BH_SECTION_LITERALS),
	TAG("=atoms", BH_SECTION_ATOMS),
	TAG("=abort:", BH_SECTION_ABORT),
	TAG("=end", BH_SECTION_END),
#undef TAG
};

static struct header read_header(const struct bh_dump *dump, const char *at)
{
	struct bh_text_cursor rest = {at, at + bh_min((size_t)(dump->text.end - at), UINT16_MAX)};
	struct bh_text_cursor line = bh_take_line(&rest);
	struct header header = {.at = (uint64_t)(at - dump->text.at),
				.body = (uint16_t)(rest.at - at),
				.kind = BH_SECTION_UNKNOWN};
	for (const struct tag *tag = tags; tag < tags + BH_COUNT(tags); tag++) {
		if (tag->size <= bh_left(line) && at[1] == tag->text[1] &&
		    !memcmp(at, tag->text, tag->size) &&
		    (tag->text[tag->size - 1] == ':' || tag->size == bh_left(line))) {
			header.kind = (uint8_t)tag->kind;
			header.name = (uint16_t)tag->size;
			break;
		}
	}
	line.at += header.name;
	if (header.kind < BH_DUMPED_PARTS) {
		header.id = bh_take_local_pid(&line);
	} else if (header.kind == BH_SECTION_BINARY) {
		struct bh_text_cursor length = {rest.at, rest.at + bh_min(bh_left(rest), 12)};
		header.id = bh_take_hex(&line);
		header.size = bh_take_hex(&length);
		header.data = bh_eat(&length, ":") ? (uint8_t)(length.at - rest.at) : 0;
	}
	return header;
}

static struct bh_error *scan_chunk(void *context, size_t index, unsigned worker)
{
	(void)worker;
	struct scan *scan = context;
	const struct bh_dump *dump = scan->dump;
	headers found = {0};
	struct bh_section range = {
		index * bh_budget_scale(CHUNK_BYTES),
		bh_min((index + 1) * bh_budget_scale(CHUNK_BYTES), bh_left(dump->text) - 1)};
	struct bh_text_cursor text = bh_dump_text(dump, range);
	text.end++; // a pair may straddle two chunks
	while (bh_seek_pair(&text, '\n', '='))
		BH_PUSH(found, read_header(dump, ++text.at));
	scan->chunks[index] = found;
	bh_dump_release(dump, range);
	return NULL;
}

// An atom is written as A<length>:<raw bytes>, and so can hold what looks like a header.
static bool is_inside_atom(const struct bh_dump *dump, uint64_t body, uint64_t at)
{
	const char *text = dump->text.at;
	for (uint64_t i = bh_max(body, bh_less(at, BH_LONGEST_ATOM + 5)); i < at; i++) {
		if (text[i] != 'A' || !strchr(":,|l\n", text[i - 1]))
			continue;
		struct bh_text_cursor atom = {text + i + 1, text + at};
		uint64_t size = bh_take_hex(&atom);
		// The start of a line may be an object's address.
		if (bh_eat(&atom, ":") && size <= BH_LONGEST_ATOM && size > bh_left(atom))
			return true;
	}
	return false;
}

struct filing {
	struct bh_dump *dump;
	struct header open; // the section whose end is not known yet
	size_t process;     // whose terms come next
	bool has_begun_terms;
	struct bh_map numbers; // pid to 1 + index; made only if terms are out of order
};

static struct bh_dumped_process *find_process(struct filing *filing, bh_term pid)
{
	struct bh_dump *dump = filing->dump;
	for (size_t i = filing->process; i < bh_min(filing->process + 2, dump->processes.count);
	     i++) {
		if (dump->processes.at[i].vitals.pid == pid)
			return &dump->processes.at[filing->process = i];
	}
	bool is_listed = filing->numbers.count;
	for (size_t i = 0; !is_listed && i < dump->processes.count; i++)
		*bh_map_at(&filing->numbers, dump->processes.at[i].vitals.pid) = i + 1;
	uint64_t number = bh_map_get(&filing->numbers, pid);
	return number ? &dump->processes.at[filing->process = number - 1] : NULL;
}

static void file_binary(struct bh_dump *dump, const struct header *header, struct bh_section body)
{
	if (!header->data || body.start + header->data > body.end)
		return;
	uint64_t written = dump->is_base64 ? (header->size + 2) / 3 * 4 : header->size * 2;
	uint64_t start = body.start + header->data;
	BH_PUSH(dump->binaries, (struct bh_dumped_binary){.address = header->id,
							  .start = start,
							  .size_bytes = header->size,
							  .mentions = 0,
							  .is_whole = written <= body.end - start});
	dump->crash.binary_bytes += header->size;
}

static void close_section(struct filing *filing, uint64_t end)
{
	struct bh_dump *dump = filing->dump;
	const struct header *header = &filing->open;
	struct bh_section body = {bh_min(header->at + header->body, end), end};
	if (header->kind == BH_DUMPED_SUMMARY && header->id && !filing->has_begun_terms) {
		BH_PUSH(dump->processes,
			(struct bh_dumped_process){.vitals = {.pid = header->id}, .parts = {body}});
	} else if (header->kind > BH_DUMPED_SUMMARY && header->kind < BH_DUMPED_PARTS) {
		filing->has_begun_terms = true;
		struct bh_dumped_process *process = find_process(filing, header->id);
		if (process)
			process->parts[header->kind] = body;
		dump->has_stray_terms |= !process && header->id;
		dump->unknown_count += !header->id;
	} else if (header->kind == BH_SECTION_BINARY) {
		file_binary(dump, header, body);
	} else if (header->kind == BH_SECTION_LITERALS) {
		dump->literals = body;
	} else if (header->kind > BH_SECTION_IGNORED) {
		BH_PUSH(dump->sections, (struct bh_named_section){.kind = header->kind,
								  .name = header->at + header->name,
								  .body = body});
	} else {
		dump->unknown_count += header->kind != BH_SECTION_IGNORED;
	}
}

// Looking for an atom around every header would cost more than finding them all.
static bool is_false(const struct filing *filing, const struct header *next)
{
	const struct header *open = &filing->open;
	const struct bh_dump *dump = filing->dump;
	bool is_of_process = open->kind > BH_DUMPED_SUMMARY && open->kind < BH_DUMPED_PARTS;
	if (!is_of_process && open->kind != BH_SECTION_LITERALS && open->kind != BH_SECTION_TERMS)
		return false;
	if (is_of_process && next->kind > open->kind && next->kind < BH_DUMPED_PARTS &&
	    next->id == open->id)
		return false;
	if (open->kind == BH_DUMPED_HEAP && next->kind > BH_DUMPED_SUMMARY &&
	    next->kind < BH_DUMPED_HEAP && filing->process + 1 < dump->processes.count &&
	    dump->processes.at[filing->process + 1].vitals.pid == next->id)
		return false;
	return is_inside_atom(dump, open->at + open->body, next->at);
}

// The last line of a file that is cut off may look whole, and is left out.
static void close_last(struct filing *filing, uint64_t end)
{
	struct bh_dump *dump = filing->dump;
	uint64_t body = bh_min(filing->open.at + filing->open.body, end);
	const char *last =
		memrchr(dump->text.at + body, '\n', bh_less(end - dump->has_hit_limit, body));
	dump->is_cut_off = true;
	dump->cut_at = body;
	if (dump->text.at[body - 1] != '\n')
		return;
	close_section(filing, filing->open.kind == BH_SECTION_BINARY ? end
			      : last ? (uint64_t)(last + 1 - dump->text.at)
				     : body);
}

static void make_room(struct bh_dump *dump, const headers *chunks, size_t count)
{
	size_t counts[UINT8_MAX + 1] = {0};
	for (size_t i = 0; i < count; i++) {
		BH_EACH(header, chunks[i])
			counts[header->kind] += header->id != 0;
	}
	BH_RESERVE(dump->processes, counts[BH_DUMPED_SUMMARY]);
	BH_RESERVE(dump->binaries, counts[BH_SECTION_BINARY]);
	bh_touch_pages((char *)dump->processes.at,
		       dump->processes.capacity * sizeof(*dump->processes.at));
}

static void file_sections(struct bh_dump *dump, const headers *chunks, size_t count)
{
	struct filing filing = {.dump = dump, .open = read_header(dump, dump->text.at)};
	uint64_t end = bh_left(dump->text);
	bool has_ended = false;
	make_room(dump, chunks, count);
	for (size_t i = 0; i < count && !has_ended; i++) {
		BH_EACH(header, chunks[i]) {
			dump->has_hit_limit =
				header->kind == BH_SECTION_ABORT && end - header->at < BH_KIB;
			if (!dump->has_hit_limit && is_false(&filing, header))
				continue;
			// Another dump may have been appended to this one.
			has_ended = dump->has_hit_limit || header->kind == BH_SECTION_HEAD;
			if (has_ended) {
				end = header->at;
				break;
			}
			close_section(&filing, header->at);
			filing.open = *header;
			if ((has_ended = header->kind == BH_SECTION_END))
				break;
		}
	}
	if (filing.open.kind != BH_SECTION_END)
		close_last(&filing, end);
	bh_map_deinit(&filing.numbers);
}

// Of two at one address, which only a damaged dump has, the later counts.
static void index_binaries(struct bh_dump *dump)
{
	struct bh_map *index = &dump->binary_index;
	struct bh_dumped_binary *binaries = dump->binaries.at;
	bh_map_reserve(index, dump->binaries.count);
	for (size_t i = 0; i < dump->binaries.count; i++) {
		if (i + BH_MAP_AHEAD < dump->binaries.count)
			bh_map_prefetch(index, binaries[i + BH_MAP_AHEAD].address);
		uint64_t *number = bh_map_at(index, binaries[i].address);
		if (*number)
			binaries[*number - 1].address = UINT64_MAX - i;
		*number = i + 1;
	}
}

struct bh_error *bh_dump_index(struct bh_dump *dump)
{
	size_t count = (bh_left(dump->text) - 2) / bh_budget_scale(CHUNK_BYTES) + 1;
	BH_AUTO_FREE headers *chunks = bh_alloc(count, sizeof(*chunks));
	struct bh_error *error =
		bh_parallel(dump->jobs, count, scan_chunk, &(struct scan){dump, chunks});
	if (!error)
		file_sections(dump, chunks, count);
	for (size_t i = 0; i < count; i++)
		free(chunks[i].at);
	index_binaries(dump);
	return error;
}

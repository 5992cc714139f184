#include "watch/recording/lines.h"

#include "base/utf8.h"
#include "watch/recording/folder.h"

void bh_lines_add(bh_text *lines, const json_t *object)
{
	BH_AUTO_FREE char *text = json_dumps(object, JSON_COMPACT);
	if (!text)
		bh_out_of_memory(0);
	bh_line_seal(lines, text);
}

struct speller {
	struct bh_map *stacks;
	struct bh_node *node;
	bh_text *lines;
};

// What is unknown is left out.
static void set_number(json_t *object, const char *key, uint64_t number)
{
	if (number != BH_UNKNOWN)
		json_object_set_new(object, key, json_integer((json_int_t)number));
}

static json_t *atom_value(const struct speller *speller, bh_term atom)
{
	return bh_name_to_json(speller->node, (struct bh_style){0}, atom);
}

// Defines it first, unless this segment has done so.
static uint64_t stack_number(const struct speller *speller, const struct bh_site *const *sites,
			     size_t count)
{
	json_auto_t *frames = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append_new(
			frames, bh_site_to_json(speller->node, (struct bh_style){0}, sites[i]));
	BH_AUTO_FREE char *text = json_dumps(frames, JSON_COMPACT);
	if (!text)
		bh_out_of_memory(0);
	uint64_t *number = bh_map_at(speller->stacks, bh_text_key(text));
	if (!*number) {
		*number = speller->stacks->count;
		json_auto_t *line = json_pack("{s:s, s:I, s:O}", "event", "stack", "id",
					      (json_int_t)*number, "frames", frames);
		bh_lines_add(speller->lines, line);
	}
	return *number;
}

static json_t *process_value(const struct speller *speller,
			     const struct bh_sampled_process *process)
{
	json_t *row = json_pack("{s:s}", "pid", bh_show_pid(speller->node, process->pid).text);
	if (process->name)
		json_object_set_new(row, "name", atom_value(speller, process->name));
	set_number(row, "heap_bytes", process->heap_bytes);
	set_number(row, "binary_bytes", process->binary_bytes);
	set_number(row, "message_count", process->message_count);
	if (process->initial_call)
		set_number(row, "initial_call", stack_number(speller, &process->initial_call, 1));
	if (process->stack)
		set_number(row, "stack",
			   stack_number(speller, process->stack->frames, process->stack->count));
	return row;
}

static json_t *allocator_value(const struct bh_sampled_allocator *allocator)
{
	json_t *row = json_pack("{s:o}", "name", bh_json_text(bh_bytes_of(allocator->name)));
	set_number(row, "carrier_bytes", allocator->carrier_bytes);
	set_number(row, "block_bytes", allocator->block_bytes);
	return row;
}

static json_t *table_value(const struct speller *speller, const struct bh_sampled_table *table)
{
	json_t *row = json_pack("{s:o, s:o}", "id", bh_json_text(bh_bytes_of(table->id)), "name",
				atom_value(speller, table->name));
	if (table->owner)
		json_object_set_new(row, "owner",
				    json_string(bh_show_pid(speller->node, table->owner).text));
	set_number(row, "row_count", table->row_count);
	set_number(row, "memory_bytes", table->memory_bytes);
	return row;
}

static void add_lists(const struct speller *speller, const struct bh_sample *sample, json_t *line)
{
	json_t *allocators = json_array();
	json_t *processes = json_array();
	json_t *tables = json_array();
	BH_EACH(allocator, sample->allocators)
		json_array_append_new(allocators, allocator_value(allocator));
	BH_EACH(process, sample->processes)
		json_array_append_new(processes, process_value(speller, process));
	BH_EACH(table, sample->tables)
		json_array_append_new(tables, table_value(speller, table));
	json_object_set_new(line, "allocators", allocators);
	json_object_set_new(line, "processes", processes);
	json_object_set_new(line, "tables", tables);
}

// A reader that wants only the first two numbers finds them at the start of the line.
void bh_lines_add_sample(bh_text *lines, struct bh_map *stacks, struct bh_node *node,
			 const struct bh_sample *sample)
{
	json_auto_t *line = json_pack("{s:s}", "event", "sample");
	set_number(line, "time_ms", sample->time_ms);
	set_number(line, "rss_bytes", sample->rss_bytes);
	set_number(line, "limit_bytes", sample->limit_bytes);
	set_number(line, "room_bytes", sample->room_bytes);
	set_number(line, "process_count", sample->process_count);
	set_number(line, "heap_bytes", sample->heap_bytes);
	set_number(line, "cached_bytes", sample->cached_bytes);
	set_number(line, "unlisted_heap_bytes", sample->unlisted_heap_bytes);
	set_number(line, "unlisted_message_count", sample->unlisted_message_count);
	set_number(line, "unlisted_table_bytes", sample->unlisted_table_bytes);
	if (bh_sample_is_full(sample))
		add_lists(&(struct speller){.stacks = stacks, .node = node, .lines = lines}, sample,
			  line);
	bh_lines_add(lines, line);
}

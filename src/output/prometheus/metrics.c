#include "output/prometheus/metrics.h"

#include "base/file.h"
#include "base/utf8.h"

#include <inttypes.h>

struct sheet {
	bh_text text, labels;
	const char *name; // of the open family
};

static void put_label(bh_text *out, const char *name, const char *value)
{
	BH_AUTO_TEXT bh_text safe = {0};
	bh_text_escape(&safe, bh_bytes_of(value), 0);
	bh_text_printf(out, "%s=\"", name);
	BH_EACH(byte, safe) {
		if (*byte == '"' || *byte == '\\')
			BH_PUSH(*out, '\\');
		BH_PUSH(*out, *byte);
	}
	BH_PUSH(*out, '"');
}

static void begin(struct sheet *sheet, const char *name, const char *type, const char *help)
{
	sheet->name = name;
	bh_text_printf(&sheet->text, "# HELP beamheap_%s %s\n# TYPE beamheap_%s %s\n", name, help,
		       name, type);
}

// `label` may be NULL.
static void put(struct sheet *sheet, const char *label, const char *value, uint64_t number)
{
	bh_text_printf(&sheet->text, "beamheap_%s{%s%s", sheet->name,
		       bh_text_string(&sheet->labels), label ? "," : "");
	if (label)
		put_label(&sheet->text, label, value);
	bh_text_printf(&sheet->text, "} %" PRIu64 "\n", number);
}

static void put_gauge(struct sheet *sheet, const char *name, uint64_t number, const char *help)
{
	if (number == BH_UNKNOWN)
		return;
	begin(sheet, name, "gauge", help);
	put(sheet, NULL, NULL, number);
}

// The leaders are listed, so the largest is; unless its figure could not be read.
static uint64_t larger(uint64_t most, uint64_t figure)
{
	return most == BH_UNKNOWN ? figure : bh_max(most, bh_known(figure));
}

static void put_largest(struct sheet *sheet, const struct bh_sample *sample)
{
	uint64_t heap = BH_UNKNOWN;
	uint64_t binaries = BH_UNKNOWN;
	uint64_t messages = BH_UNKNOWN;
	uint64_t table = BH_UNKNOWN;
	BH_EACH(process, sample->processes) {
		heap = larger(heap, process->heap_bytes);
		binaries = larger(binaries, process->binary_bytes);
		messages = larger(messages, process->message_count);
	}
	BH_EACH(row, sample->tables)
		table = larger(table, row->memory_bytes);
	put_gauge(sheet, "largest_heap_bytes", heap, "Heap of the largest process.");
	put_gauge(sheet, "largest_binary_heap_bytes", binaries,
		  "Off-heap binaries of the process that refers to most.");
	put_gauge(sheet, "longest_queue_messages", messages, "Length of the longest mailbox.");
	put_gauge(sheet, "largest_table_bytes", table, "Memory of the largest ETS table.");
}

static void put_sample(struct sheet *sheet, const struct bh_sample *sample)
{
	put_gauge(sheet, "sample_timestamp_seconds", sample->time_ms / 1000,
		  "When the node was last sampled.");
	put_gauge(sheet, "resident_bytes", sample->rss_bytes, "Resident size of the node.");
	put_gauge(sheet, "limit_bytes", sample->limit_bytes,
		  "Memory of the cgroup or machine that has least left.");
	put_gauge(sheet, "room_bytes", sample->room_bytes, "What is left of that.");
	put_gauge(sheet, "processes", sample->process_count, "Number of Erlang processes.");
	put_gauge(sheet, "heap_bytes", sample->heap_bytes, "Heaps of all processes.");
	put_largest(sheet, sample);
	if (!sample->allocators.count)
		return;
	begin(sheet, "allocator_carrier_bytes", "gauge", "What an allocator has taken.");
	BH_EACH(allocator, sample->allocators)
		put(sheet, "allocator", allocator->name, allocator->carrier_bytes);
	begin(sheet, "allocator_block_bytes", "gauge", "What an allocator has handed out.");
	BH_EACH(allocator, sample->allocators)
		put(sheet, "allocator", allocator->name, allocator->block_bytes);
}

static void put_all(struct sheet *sheet, const struct bh_metrics *metrics)
{
	put_label(&sheet->labels, "node", metrics->node);
	BH_PUSH(sheet->labels, ',');
	put_label(&sheet->labels, "folder", metrics->folder);
	put_gauge(sheet, "up", metrics->sample != NULL, "Whether a node is being recorded.");
	if (metrics->sample)
		put_sample(sheet, metrics->sample);
	begin(sheet, "triggers_total", "counter", "Triggers since the recorder started.");
	for (enum bh_cause cause = 0; cause < BH_CAUSES; cause++)
		put(sheet, "cause", bh_cause_name(cause), metrics->counts->triggers[cause]);
	begin(sheet, "saves_total", "counter", "Attempts to save a process or the node.");
	put(sheet, "outcome", "saved", metrics->counts->saved_count);
	put(sheet, "outcome", "unsaved", metrics->counts->unsaved_count);
}

struct bh_error *bh_metrics_write(const struct bh_metrics *metrics, const char *path)
{
	struct sheet sheet = {0};
	put_all(&sheet, metrics);
	// The exporter runs as another user, and there is no data here.
	struct bh_error *error =
		bh_file_replace(path, (struct bh_bytes){sheet.text.at, sheet.text.count},
				BH_FILE_PUBLIC | BH_FILE_FLEETING);
	bh_text_deinit(&sheet.text);
	bh_text_deinit(&sheet.labels);
	return error;
}

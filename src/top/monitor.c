#include "top/monitor.h"

#include "analysis/diagnosis/growth/changes.h"
#include "analysis/node/reading.h"
#include "base/clock.h"
#include "os/procfs.h"
#include "watch/recording/sample.h"

#include <time.h>

#define GLANCED_STACK (2 * BH_KIB) // if that is all of it, its base says where the process began
#define GLANCES_IN_STEP 256
#define RENAMED_IN_READING 128 // a process may register or label itself at any time
#define UNNAMED_GROUP 1        // of the processes that have had no glance

void bh_monitor_init(struct bh_monitor *monitor, struct bh_source *source, struct bh_style style)
{
	*monitor = (struct bh_monitor){
		.source = source,
		.style = style,
		.views = {[BH_VIEW_LEDGER] = {sizeof(struct bh_monitored_total)},
			  [BH_VIEW_PROCESSES] = {sizeof(struct bh_monitored_process)},
			  [BH_VIEW_GROUPS] = {sizeof(struct bh_monitored_group)},
			  [BH_VIEW_TABLES] = {sizeof(struct bh_monitored_table)}},
		.allocators = {.stride = sizeof(struct bh_monitored_total)},
		.resident = {.stride = sizeof(struct bh_monitored_total)},
		.scan = {.capture = bh_live_capture(source)},
		.glancer = {.capture = bh_live_capture(source)},
	};
}

static void end_process(void *context, void *row)
{
	(void)context;
	struct bh_monitored_process *process = row;
	free(process->label);
	free(process->current);
}

void bh_monitor_deinit(struct bh_monitor *monitor)
{
	struct bh_meter *views = monitor->views;
	for (size_t i = 0; i < views[BH_VIEW_PROCESSES].rows.count; i++)
		end_process(NULL, bh_meter_at(&views[BH_VIEW_PROCESSES], i));
	for (size_t i = 0; i < views[BH_VIEW_GROUPS].rows.count; i++)
		free(((struct bh_monitored_group *)bh_meter_at(&views[BH_VIEW_GROUPS], i))->name);
	for (enum bh_monitor_view view = 0; view < BH_VIEWS; view++)
		bh_meter_deinit(&views[view]);
	bh_meter_deinit(&monitor->allocators);
	bh_meter_deinit(&monitor->resident);
	bh_scan_deinit(&monitor->scan);
	bh_glancer_deinit(&monitor->glancer);
	free(monitor->gauges.at);
}

static struct bh_monitored_group *group_of(struct bh_monitor *monitor, uint64_t key)
{
	struct bh_meter *groups = &monitor->views[BH_VIEW_GROUPS];
	struct bh_monitored_group *group = bh_meter_find(groups, key);
	return group ? group : bh_meter_set(groups, key, (struct bh_amount){0});
}

static void count_member(struct bh_monitored_group *group,
			 const struct bh_monitored_process *process)
{
	struct bh_amount *sum = &group->meter.now;
	// One header that made no sense for a moment does not hide a whole group.
	*sum = (struct bh_amount){sum->bytes + bh_known(process->meter.now.bytes),
				  sum->count + bh_known(process->meter.now.count)};
	group->count++;
	group->heap_bytes += bh_known(process->heap_bytes);
	group->binary_bytes += bh_known(process->binary_bytes);
	if (bh_known(process->meter.now.bytes) >= group->largest_bytes) {
		group->largest = process->meter.key;
		group->largest_bytes = bh_known(process->meter.now.bytes);
	}
}

// A group stays when it is empty, and there are no more of them than the node has functions.
static void sum_groups(struct bh_monitor *monitor)
{
	struct bh_meter *groups = &monitor->views[BH_VIEW_GROUPS];
	const struct bh_meter *processes = &monitor->views[BH_VIEW_PROCESSES];
	for (size_t i = 0; i < groups->rows.count; i++) {
		struct bh_monitored_group *group = bh_meter_at(groups, i);
		*group = (struct bh_monitored_group){.meter = group->meter, .name = group->name};
		bh_meter_set(groups, group->meter.key, (struct bh_amount){0});
	}
	for (size_t i = 0; i < processes->rows.count; i++) {
		const struct bh_monitored_process *process = bh_meter_at(processes, i);
		count_member(group_of(monitor, process->group_key), process);
	}
}

static void regroup(struct bh_monitor *monitor, struct bh_monitored_process *process,
		    const struct bh_site *origin)
{
	uint64_t key = bh_origin_key(origin);
	struct bh_monitored_group *group = group_of(monitor, key);
	if (!group->name) {
		bh_text name = {0};
		bh_put_function(&name, bh_source_node(monitor->source), monitor->style, origin);
		group->name = bh_text_take(&name);
	}
	struct bh_monitored_group *former =
		bh_meter_find(&monitor->views[BH_VIEW_GROUPS], process->group_key);
	if (former != group)
		bh_meter_move(&process->meter, &former->meter, &group->meter);
	process->group_key = key;
}

static void glance(struct bh_monitor *monitor, struct bh_monitored_process *process, bool is_shown)
{
	struct bh_taken taken;
	bool is_sound = false;
	bool is_first = process->group_key == UNNAMED_GROUP;
	process->glanced_at = monitor->views[BH_VIEW_PROCESSES].reading_count;
	if (!bh_glance_at(&monitor->glancer, process->address, process->meter.key, GLANCED_STACK,
			  &taken, &is_sound))
		return;
	// The last of the frames must be the base of the stack.
	if (taken.reader.heaps.stack.size < taken.reader.heaps.stack_block.size)
		taken.process.frames.count = 0;
	struct bh_process_row row;
	bh_process_row_init(&row, &taken.process, NULL, monitor->style);
	bool has_begun_in_fun = bh_site_is(taken.process.node, row.origin, "erlang", "apply");
	if (is_first || (is_sound && !has_begun_in_fun))
		regroup(monitor, process, row.origin);
	end_process(NULL, process);
	process->name = row.vitals.name;
	process->label = row.label;
	process->current =
		is_shown && row.vitals.current ? bh_alloc(1, sizeof(struct bh_site)) : NULL;
	if (process->current)
		*process->current = (struct bh_site){.module = row.vitals.current->module,
						     .function = row.vitals.current->function,
						     .arity = row.vitals.current->arity};
	bh_taken_end(&taken);
}

void bh_monitor_glance(struct bh_monitor *monitor, struct bh_monitored_process *process)
{
	if (!process->current ||
	    process->glanced_at != monitor->views[BH_VIEW_PROCESSES].reading_count)
		glance(monitor, process, true);
	process->group = bh_monitor_group_name(monitor, process->group_key);
}

static void note_processes(struct bh_monitor *monitor)
{
	struct bh_meter *processes = &monitor->views[BH_VIEW_PROCESSES];
	BH_EACH(gauge, monitor->gauges) {
		uint64_t bytes = bh_sum(gauge->heap_bytes, gauge->binary_bytes);
		struct bh_monitored_process *process = bh_meter_set(
			processes, gauge->pid,
			(struct bh_amount){bytes == BH_UNKNOWN
						   ? bytes
						   : bh_own_bytes(bytes, gauge->message_count),
					   gauge->message_count});
		process->group_key = process->address ? process->group_key : UNNAMED_GROUP;
		process->address = gauge->address;
		process->heap_bytes = gauge->heap_bytes;
		process->binary_bytes = gauge->binary_bytes;
		process->status = bh_status_name(gauge->status);
	}
	monitor->gauges.count = 0;
	bh_meter_close(processes, monitor->began_ns, true, end_process, NULL);
	sum_groups(monitor);
	bh_meter_close(&monitor->views[BH_VIEW_GROUPS], monitor->began_ns, true, NULL, NULL);
}

static void note_total(struct bh_meter *meter, uint64_t key, const char *name, uint64_t bytes)
{
	((struct bh_monitored_total *)bh_meter_set(meter, key, (struct bh_amount){bytes}))->name =
		name;
}

static void note_stores(struct bh_monitor *monitor)
{
	struct bh_source *source = monitor->source;
	struct bh_meter *tables = &monitor->views[BH_VIEW_TABLES];
	bh_allocator_gauges allocators = {0};
	uint64_t now_ns = bh_now_ns();
	monitor->has_all_tables = bh_live_gauge(monitor->source, &allocators);
	for (size_t i = 0; bh_source_stores(source) && i < bh_source_stores(source)->tables.count;
	     i++) {
		const struct bh_ets *ets = &bh_source_stores(source)->tables.at[i];
		struct bh_monitored_table *table =
			bh_meter_set(tables, bh_text_key(ets->id),
				     (struct bh_amount){ets->memory_bytes, ets->row_count});
		table->ets = *ets;
	}
	bh_meter_close(tables, now_ns, monitor->has_all_tables, NULL, NULL);
	BH_EACH(gauge, allocators)
		note_total(&monitor->allocators, bh_text_key(gauge->name), gauge->name,
			   gauge->block_bytes);
	bh_meter_close(&monitor->allocators, now_ns, allocators.count, NULL, NULL);
	free(allocators.at);
	note_total(&monitor->resident, 0, "resident", bh_source_facts(source)->rss_bytes);
	bh_meter_close(&monitor->resident, now_ns, true, NULL, NULL);
}

// Returns whether all have had a glance.
static bool name_some(struct bh_monitor *monitor)
{
	const struct bh_meter *processes = &monitor->views[BH_VIEW_PROCESSES];
	size_t count = processes->rows.count;
	for (size_t done = 0; monitor->naming_at < count; monitor->naming_at++) {
		struct bh_monitored_process *process = bh_meter_at(processes, monitor->naming_at);
		if (!process->glanced_at && done++ == GLANCES_IN_STEP)
			return false;
		if (!process->glanced_at)
			glance(monitor, process, false);
	}
	for (size_t i = 0; i < bh_min(count, RENAMED_IN_READING); i++) {
		struct bh_monitored_process *process =
			bh_meter_at(processes, monitor->renaming_at++ % count);
		if (process->glanced_at != processes->reading_count)
			glance(monitor, process, false);
	}
	return true;
}

struct bh_error *bh_monitor_step(struct bh_monitor *monitor, bool *has_changed)
{
	struct bh_capture *capture = bh_live_capture(monitor->source);
	if (monitor->phase == BH_NAMING) {
		if (!name_some(monitor))
			return NULL;
		sum_groups(monitor);
		bh_meter_rate(&monitor->views[BH_VIEW_GROUPS]);
		monitor->phase = BH_AT_REST;
		*has_changed = true;
		return NULL;
	}
	if (monitor->phase == BH_AT_REST)
		monitor->began_ns = bh_now_ns();
	monitor->phase = BH_SCANNING;
	// Once the node has gone every process seems to have ended, and the rows are better kept.
	BH_TRY(bh_capture_explain(capture, bh_scan_step(&monitor->scan)));
	BH_EACH(gauge, monitor->scan.batch)
		BH_PUSH(monitor->gauges, *gauge);
	if (!bh_scan_is_done(&monitor->scan))
		return NULL;
	note_processes(monitor);
	note_stores(monitor);
	bh_glancer_renew(&monitor->glancer);
	monitor->naming_at = 0;
	monitor->phase = BH_NAMING;
	*has_changed = true;
	return bh_capture_explain(capture, NULL);
}

struct bh_error *bh_sample_ledger(struct bh_source *source, struct bh_ledger_sample *sample)
{
	struct bh_reading reading;
	struct bh_error *error =
		bh_reading_init(&reading, source,
				&(struct bh_reading_plan){.processes = {.detail_bytes = BH_UNKNOWN,
									.may_add_up = true}},
				false);
	*sample = (struct bh_ledger_sample){.taken_ns = reading.taken_ns,
					    .total_bytes = reading.ledger.total_bytes,
					    .unexplained_bytes = reading.ledger.unexplained_bytes};
	for (enum bh_line line = 0; line < BH_LINES; line++)
		sample->lines[line] = reading.ledger.rows[line].bytes;
	bh_reading_deinit(&reading);
	return error;
}

void bh_monitor_add_ledger(struct bh_monitor *monitor, const struct bh_ledger_sample *sample)
{
	struct bh_meter *ledger = &monitor->views[BH_VIEW_LEDGER];
	monitor->ledger = *sample;
	for (enum bh_line line = 0; line < BH_LINES; line++)
		note_total(ledger, line, bh_line_name(line), sample->lines[line]);
	bh_meter_close(ledger, sample->taken_ns, true, NULL, NULL);
	const struct bh_meter_row *torn = bh_meter_at(ledger, BH_TORN);
	for (enum bh_line line = 0; line <= BH_MAILBOXES; line++) {
		struct bh_meter_row *row = bh_meter_at(ledger, line);
		if (bh_is_torn_growth(row->bytes_per_second, torn->bytes_per_second))
			row->bytes_per_second = BH_NO_CHANGE;
	}
}

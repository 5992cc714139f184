// Sorting and filtering the rows of a monitor.
#include "top/monitor.h"

const char *bh_order_key_name(enum bh_order_key key)
{
	static const char *const names[BH_ORDER_KEYS] = {"memory", "growth", "messages", "binary",
							 "count"};
	return names[key];
}

bool bh_view_has_key(enum bh_monitor_view view, enum bh_order_key key)
{
	if (key == BH_BY_COUNT)
		return view == BH_VIEW_GROUPS || view == BH_VIEW_TABLES;
	return key <= BH_BY_RATE || view == BH_VIEW_PROCESSES || view == BH_VIEW_GROUPS;
}

const char *bh_monitor_group_name(const struct bh_monitor *monitor, uint64_t key)
{
	const struct bh_monitored_group *group =
		bh_meter_find(&monitor->views[BH_VIEW_GROUPS], key);
	return group && group->name ? group->name : "not yet known";
}

// Its name or label if it has one, and else NULL.
static const char *process_name(const struct bh_monitor *monitor, bh_term pid)
{
	const struct bh_monitored_process *process =
		bh_meter_find(&monitor->views[BH_VIEW_PROCESSES], pid);
	if (process && process->name)
		return bh_plain_name(monitor->live->source.node, monitor->style, process->name).at;
	return process ? process->label : NULL;
}

static bool has(const char *text, const char *filter)
{
	return text && strcasestr(text, filter);
}

static bool is_process(const struct bh_monitor *monitor, bh_term pid, const char *filter)
{
	return has(process_name(monitor, pid), filter) ||
	       (!filter[strspn(filter, "<0123456789.>")] &&
		has(bh_show_pid(monitor->live->source.node, pid).text, filter));
}

static bool matches(const struct bh_monitor *monitor, const struct bh_selection *selection,
		    const void *row)
{
	const char *filter = selection->filter && *selection->filter ? selection->filter : NULL;
	const struct bh_monitored_process *process = row;
	const struct bh_monitored_group *group = row;
	const struct bh_monitored_table *table = row;
	switch (selection->view) {
	case BH_VIEW_PROCESSES:
		return (!selection->is_of_group || process->group_key == selection->group_key) &&
		       (!filter || is_process(monitor, process->meter.key, filter) ||
			has(bh_monitor_group_name(monitor, process->group_key), filter));
	case BH_VIEW_GROUPS:
		return group->count && (!filter || has(group->name, filter));
	case BH_VIEW_TABLES:
		return !filter || is_process(monitor, table->ets.owner, filter) ||
		       has(bh_plain_name(monitor->live->source.node, monitor->style,
					 table->ets.name)
				   .at,
			   filter);
	default:
		return !filter || has(((const struct bh_monitored_total *)row)->name, filter);
	}
}

static int64_t weight_of(const struct bh_selection *selection, const struct bh_meter_row *row)
{
	const struct bh_monitored_process *process = (const void *)row;
	const struct bh_monitored_group *group = (const void *)row;
	bool is_group = selection->view == BH_VIEW_GROUPS;
	switch (bh_view_has_key(selection->view, selection->key) ? selection->key : BH_BY_MEMORY) {
	case BH_BY_RATE:
		return row->bytes_per_second;
	case BH_BY_MESSAGES:
		return (int64_t)bh_known(row->now.count);
	case BH_BY_BINARY:
		return (int64_t)bh_known(is_group ? group->binary_bytes : process->binary_bytes);
	case BH_BY_COUNT:
		return (int64_t)bh_known(is_group ? group->count : row->now.count);
	default:
		return (int64_t)bh_known(row->now.bytes);
	}
}

struct entry {
	int64_t weight;
	uint64_t bytes;
	uint32_t index;
};

static int compare_entries(const void *a, const void *b)
{
	const struct entry *left = a;
	const struct entry *right = b;
	if (left->weight != right->weight)
		return left->weight > right->weight ? -1 : 1;
	return left->bytes != right->bytes ? bh_order(right->bytes, left->bytes)
					   : bh_order(left->index, right->index);
}

void bh_monitor_select(const struct bh_monitor *monitor, const struct bh_selection *selection,
		       bh_ids *indexes)
{
	const struct bh_meter *meter = &monitor->views[selection->view];
	BH_VEC(struct entry) entries = {0};
	for (uint32_t i = 0; i < meter->rows.count; i++) {
		const struct bh_meter_row *row = bh_meter_at(meter, i);
		if (matches(monitor, selection, row))
			BH_PUSH(entries, (struct entry){weight_of(selection, row),
							bh_known(row->now.bytes), i});
	}
	BH_SORT(entries, compare_entries);
	indexes->count = 0;
	BH_EACH(entry, entries)
		BH_PUSH(*indexes, entry->index);
	free(entries.at);
}

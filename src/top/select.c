// Sorting and filtering the rows of a monitor.
#include "tables/cell.h"
#include "top/tables.h"

const char *bh_order_key_name(enum bh_order_key key)
{
	static const char *const names[BH_ORDER_KEYS] = {"memory", "growth", "messages", "binary",
							 "count"};
	return names[key];
}

bool bh_view_has_key(enum bh_monitor_view view, enum bh_order_key key)
{
	return bh_sort_column(bh_view_table(view), bh_order_key_name(key));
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
		return bh_plain_name(bh_source_node(monitor->source), monitor->style, process->name)
			.at;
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
		has(bh_show_pid(bh_source_node(monitor->source), pid).text, filter));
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
		       has(bh_plain_name(bh_source_node(monitor->source), monitor->style,
					 table->ets.name)
				   .at,
			   filter);
	default:
		return !filter || has(((const struct bh_monitored_total *)row)->name, filter);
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
	enum bh_order_key key =
		bh_view_has_key(selection->view, selection->key) ? selection->key : BH_BY_MEMORY;
	const struct bh_column *column =
		bh_sort_column(bh_view_table(selection->view), bh_order_key_name(key));
	BH_VEC(struct entry) entries = {0};
	for (uint32_t i = 0; i < meter->rows.count; i++) {
		const struct bh_meter_row *row = bh_meter_at(meter, i);
		if (matches(monitor, selection, row))
			BH_PUSH(entries, (struct entry){.weight = bh_sort_weight(column, row),
							.bytes = bh_known(row->now.bytes),
							.index = i});
	}
	BH_SORT(entries, compare_entries);
	indexes->count = 0;
	BH_EACH(entry, entries)
		BH_PUSH(*indexes, entry->index);
	free(entries.at);
}

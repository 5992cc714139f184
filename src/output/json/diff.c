#include "output/json/diff.h"

#define ROW struct bh_change
#define SIZES                                                                                      \
	BH_NAMED("growth_bytes", BH_SIGNED, growth_bytes),                                         \
		BH_NAMED("old_bytes", BH_NUMBER, bytes[BH_OLD]),                                   \
		BH_NAMED("new_bytes", BH_NUMBER, bytes[BH_NEW]),                                   \
		BH_NAMED("presence", BH_TEXT, presence), BH_NAMED("certainty", BH_TEXT, certainty)
#define COUNTS(what)                                                                               \
	BH_NAMED("old_" what, BH_NUMBER, counts[BH_OLD]),                                          \
		BH_NAMED("new_" what, BH_NUMBER, counts[BH_NEW])
#define NAME(key) BH_NAMED(key, BH_TEXT, name)
#define PID(key) BH_NAMED(key, BH_CHARS, pids[BH_NEW])
#define HOLDER BH_NAMED("owner", BH_TEXT, owner), PID("pid"), BH_NAMED("table", BH_TEXT, table)
#define MOST_COLUMNS 12

static const struct list {
	const char *key;
	size_t offset;
	struct bh_column columns[MOST_COLUMNS];
} lists[] = {
	{"ledger", offsetof(struct bh_diff, ledger), {NAME("name"), SIZES}},
	{"groups",
	 offsetof(struct bh_diff, groups),
	 {NAME("name"), PID("pid"), SIZES, COUNTS("count")}},
	{"processes",
	 offsetof(struct bh_diff, processes),
	 {NAME("name"), PID("pid"), BH_NAMED("old_pid", BH_CHARS, pids[BH_OLD]),
	  BH_NAMED("group", BH_TEXT, owner), SIZES, COUNTS("message_count")}},
	{"tables",
	 offsetof(struct bh_diff, tables),
	 {NAME("name"), PID("owner"), SIZES, COUNTS("row_count")}},
	{"stores",
	 offsetof(struct bh_diff, stores),
	 {BH_NAMED("kind", BH_TEXT, owner), NAME("name"), SIZES, COUNTS("count")}},
	{"paths", offsetof(struct bh_diff, paths), {NAME("path"), HOLDER, SIZES, COUNTS("count")}},
	{"shapes",
	 offsetof(struct bh_diff, shapes),
	 {NAME("shape"), HOLDER, SIZES, COUNTS("count")}},
	{"allocations",
	 offsetof(struct bh_diff, allocations),
	 {NAME("name"), SIZES, COUNTS("block_count")}},
};

static const struct bh_column total_columns[] = {SIZES, COUNTS("process_count"), {0}};

void bh_json_diff(struct bh_json *json, const struct bh_diff *diff, size_t limit)
{
	json_auto_t *total = bh_json_row(json, total_columns, &diff->total);
	json_object_del(total, "presence");
	json_object_del(total, "certainty");
	const struct bh_source *old = diff->sides[BH_OLD]->source;
	struct bh_json of_old = {.node = old->node, .style = json->style};
	bh_json_value(json, "old_source", bh_json_source(&of_old, old));
	bh_json_value(json, "same_run",
		      diff->is_same_run == BH_MAYBE ? json_null()
						    : json_boolean(diff->is_same_run));
	bh_json_value(json, "over_ms",
		      bh_json_number(diff->elapsed_ns == BH_UNKNOWN ? BH_UNKNOWN
								    : diff->elapsed_ns / BH_MS));
	bh_json_value(json, "basis", diff->basis ? json_string(diff->basis) : json_null());
	const char *key = NULL;
	json_t *value = NULL;
	json_object_foreach(total, key, value)
		bh_json_value(json, key, json_incref(value));
	BH_JSON_ROWS(json, "findings", bh_finding_columns, diff->findings, limit);
	for (const struct list *list = lists; list < lists + BH_COUNT(lists); list++) {
		const bh_changes *changes = (const void *)((const char *)diff + list->offset);
		BH_JSON_ROWS(json, list->key, list->columns, *changes,
			     changes == &diff->ledger ? 0 : limit);
	}
}

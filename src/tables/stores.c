// Rows of binaries, ETS tables and the smaller stores.
#include "analysis/node/owners.h"
#include "tables/tables.h"

#define ROW struct bh_binary_holder
static const struct bh_column binary_holder_columns[] = {
	BH_OWNER_COLUMNS(owner),
	BH_COLUMN(path, BH_TEXT, "", BH_OR_NULL),
	BH_NAMED("live", is_live, BH_TRUTH, "", BH_OR_NULL),
	BH_COLUMN(used_bytes, BH_SIZE, "what it can reach of the binary", BH_OR_NULL),
};
BH_ROW_KIND(binary_holder, "A path at which an owner holds a binary.");
#undef ROW

#define ROW struct bh_binary_row
static const struct bh_column binary_columns[] = {
	BH_COLUMN(size_bytes, BH_SIZE, ""),
	BH_COLUMN(used_bytes, BH_SIZE, "what its holders can reach", BH_OR_NULL),
	BH_COLUMN(spare_bytes, BH_SIZE, "room for appending"),
	BH_NAMED("live", is_live, BH_TRUTH, "", BH_OR_NULL),
	BH_COLUMN(reference_count, BH_NUMBER, ""),
	BH_COLUMN(unseen_count, BH_NUMBER, "references whose holders were not found"),
	BH_COLUMN(holders, BH_ROWS, "", .inner = &bh_binary_holder_table),
};
BH_ROW_KIND(binary, "An off-heap [binary](stores.md#binaries).");
#undef ROW

#define SUMS                                                                                       \
	BH_COLUMN(count, BH_NUMBER, "the number of binaries that it refers to",                    \
		  BH_SHOWN(2, "COUNT")),                                                           \
		BH_NAMED("binary_bytes", referred_bytes, BH_SIZE, "the size of those binaries",    \
			 BH_SHOWN(1, "REFERS TO")),                                                \
		BH_COLUMN(live_bytes, BH_SIZE,                                                     \
			  "the live ones. This key and those after it cover only the binaries "    \
			  "that are [counted for it](stores.md#binaries)"),                        \
		BH_COLUMN(queued_bytes, BH_SIZE, "those in its mailbox"),                          \
		BH_COLUMN(dead_bytes, BH_SIZE, "", BH_SHOWN(4, "DEAD")),                           \
		BH_COLUMN(doubtful_bytes, BH_SIZE,                                                 \
			  "those that are dead here, but are also held elsewhere"),                \
		BH_COLUMN(pinned_bytes, BH_SIZE, "the part of `live_bytes` that is not used",      \
			  BH_SHOWN(3, "PINNED")),                                                  \
		BH_COLUMN(spare_bytes, BH_SIZE,                                                    \
			  "the part of `live_bytes` that is room for appending")

#define ROW struct bh_binary_sum
static const struct bh_column binary_owner_columns[] = {
	BH_OWNER_COLUMNS(owner, BH_SHOWN(5, "HOLDER")),
	SUMS,
};
BH_ROW_KIND(binary_owner, "The binaries of one owner.");
static const struct bh_column binary_total_columns[] = {SUMS};
BH_ROW_KIND(binary_total, "The binaries of the node.");
#undef ROW

static void say_binaries(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_table_row *row = data;
	bh_text_printf(out, "%s%s", row->ets.is_estimate ? "~" : "",
		       bh_show_size(row->binary_bytes).text);
}

void bh_say_table_owner(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_table_row *row = data;
	if (row->owner_name) {
		bh_put_name(out, spelling->node, spelling->style, row->owner_name);
		BH_PUSH(*out, ' ');
	}
	bh_text_add(out, bh_show_pid(spelling->node, row->ets.owner).text);
}

void bh_say_table_kind(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_ets *row = &((const struct bh_table_row *)data)->ets;
	bh_text_printf(out, "%s%s%s%s%s%s%s", row->protection ? row->protection : "",
		       row->protection ? " " : "", row->type ? row->type : "table",
		       row->is_compressed ? ", compressed" : "",
		       row->has_read_concurrency ? ", read_concurrency" : "",
		       row->has_write_concurrency ? ", write_concurrency" : "",
		       row->is_fixed ? ", fixed" : "");
}

#define ROW struct bh_table_row
static const struct bh_column ets_columns[] = {
	BH_NAMED("name", ets.name, BH_ATOM_TEXT, "", BH_OR_NULL, BH_SHOWN(4, "NAME")),
	BH_NAMED("id", ets.id, BH_CHARS, "", BH_OR_NULL),
	BH_NAMED("owner", ets.owner, BH_PID_TEXT, "", BH_OR_NULL, BH_SHOWN(5, "OWNER"),
		 .say = bh_say_table_owner),
	BH_COLUMN(owner_name, BH_ATOM_TEXT, "", BH_OR_NULL),
	BH_NAMED("type", ets.type, BH_TEXT, "", BH_OR_NULL, BH_SHOWN(6, "KIND"),
		 .say = bh_say_table_kind),
	BH_NAMED("protection", ets.protection, BH_TEXT, "", BH_OR_NULL),
	BH_NAMED("row_count", ets.row_count, BH_NUMBER, "as `ets:info` says", BH_OR_NULL,
		 BH_SHOWN(3, "ROWS")),
	BH_NAMED("memory_bytes", ets.memory_bytes, BH_SIZE, "as `ets:info` says, in bytes",
		 BH_SHOWN(1, "MEMORY")),
	BH_COLUMN(binary_bytes, BH_SIZE, "the off-heap binaries in its rows", BH_OR_NULL,
		  BH_SHOWN(2, "BINARIES"), .say = say_binaries),
	BH_NAMED("certainty", ets.is_estimate, BH_CERTAINTY,
		 "`inferred` if it changed while it was read"),
	BH_NAMED("named", ets.is_named, BH_FLAG, ""),
	BH_NAMED("compressed", ets.is_compressed, BH_FLAG, ""),
	BH_NAMED("read_concurrency", ets.has_read_concurrency, BH_FLAG, ""),
	BH_NAMED("write_concurrency", ets.has_write_concurrency, BH_FLAG, ""),
	BH_NAMED("key_position", ets.key_position, BH_NUMBER, "", BH_OR_NULL),
	BH_NAMED("fixed", ets.is_fixed, BH_FLAG, "true if `safe_fixtable` has fixed it"),
	BH_NAMED("deleted_count", ets.deleted_count, BH_NUMBER,
		 "the deleted rows that stay because it is fixed", BH_OR_NULL),
};
BH_ROW_KIND(ets, "An ETS table.");
#undef ROW

static void say_each(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_row_shape *row = data;
	bh_text_add(out, bh_show_size(row->memory_bytes / row->count).text);
}

#define ROW struct bh_row_shape
static const struct bh_column row_shape_columns[] = {
	BH_COLUMN(shape, BH_TEXT, "", BH_SHOWN(4, "SHAPE")),
	BH_COLUMN(count, BH_NUMBER, "", BH_SHOWN(2, "ROWS")),
	BH_COLUMN(memory_bytes, BH_SIZE, "", BH_SHOWN(1, "MEMORY")),
	BH_ONLY_TEXT(BH_SIZE, say_each, BH_SHOWN(3, "EACH")),
};
BH_ROW_KIND(row_shape, "The rows of one shape in an ETS table.");
#undef ROW

#define ROW struct bh_large_row
static const struct bh_column large_row_columns[] = {
	BH_COLUMN(key, BH_TEXT, "its data needs `--show-data`", BH_SHOWN(2, "KEY")),
	BH_COLUMN(shape, BH_TEXT, "", BH_SHOWN(3, "SHAPE")),
	BH_COLUMN(memory_bytes, BH_SIZE, "its size without its binaries", BH_SHOWN(1, "MEMORY")),
};
BH_ROW_KIND(large_row, "One of the ten largest rows of an ETS table.");
#undef ROW

#define ROW struct bh_repeat
static const struct bh_column repeat_columns[] = {
	BH_COLUMN(path, BH_TEXT, "", BH_SHOWN(4, "PATH")),
	BH_COLUMN(shape, BH_TEXT, "", BH_SHOWN(5, "SHAPE")),
	BH_COLUMN(count, BH_NUMBER, "", BH_SHOWN(2, "COUNT")),
	BH_COLUMN(distinct_count, BH_NUMBER, "", BH_SHOWN(3, "DISTINCT")),
	BH_COLUMN(repeated_bytes, BH_SIZE, "the size of all copies except the first of each value",
		  BH_SHOWN(1, "IN COPIES")),
};
BH_ROW_KIND(repeat, "A path whose values repeat in an ETS table, estimated from a sample.");
#undef ROW

#define ROW struct bh_term_row
static const struct bh_column persistent_term_columns[] = {
	BH_COLUMN(key, BH_TEXT, "", BH_SHOWN(4, "KEY")),
	BH_COLUMN(shape, BH_TEXT, "the shape of the largest value", BH_SHOWN(5, "LARGEST VALUE")),
	BH_COLUMN(count, BH_NUMBER, "", BH_SHOWN(3, "COUNT")),
	BH_COLUMN(memory_bytes, BH_SIZE, "", BH_SHOWN(1, "MEMORY")),
	BH_COLUMN(binary_bytes, BH_SIZE, "", BH_SHOWN(2, "BINARIES")),
};
BH_ROW_KIND(persistent_term, "The persistent terms with one key, or one shape of key.");
#undef ROW

static void say_process(bh_text *out, const struct bh_spelling *spelling, bh_term pid)
{
	if (pid)
		bh_say_owner(out, spelling->reading, (struct bh_owner){BH_OF_PROCESS, pid});
}

static void say_receiver(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_timer_row *row = data;
	if (row->name)
		bh_put_name(out, spelling->node, spelling->style, row->name);
	say_process(out, spelling, row->pid);
}

#define ROW struct bh_timer_row
static const struct bh_column timer_columns[] = {
	BH_COLUMN(shape, BH_TEXT, "", BH_SHOWN(3, "MESSAGE")),
	BH_COLUMN(count, BH_NUMBER, "", BH_SHOWN(2, "COUNT")),
	BH_COLUMN(memory_bytes, BH_SIZE, "", BH_SHOWN(1, "MEMORY")),
	BH_COLUMN(receiver_count, BH_NUMBER,
		  "`null` if the receivers did not fit in `--max-memory`", BH_OR_NULL,
		  BH_SHOWN(4, "RECEIVERS")),
	BH_COLUMN(pid, BH_PID_TEXT, "the receiver that has most timers", BH_OR_NULL,
		  BH_SHOWN(5, "MOSTLY FOR"), .say = say_receiver),
	BH_COLUMN(name, BH_ATOM_TEXT, "the name of that receiver, if the timers use the name",
		  BH_OR_NULL),
};
BH_ROW_KIND(timer, "The timers with one shape of message.");
#undef ROW

static void say_port_owner(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_port_row *row = data;
	say_process(out, spelling, row->owner);
}

#define ROW struct bh_port_row
static const struct bh_column port_columns[] = {
	BH_COLUMN(driver, BH_ATOM_TEXT, "", BH_OR_NULL, BH_SHOWN(4, "DRIVER")),
	BH_COLUMN(count, BH_NUMBER, "", BH_SHOWN(3, "COUNT")),
	BH_COLUMN(memory_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(1, "MEMORY")),
	BH_COLUMN(queue_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(2, "QUEUED")),
	BH_COLUMN(port, BH_TEXT, "the port with the longest queue", BH_SHOWN(5, "LONGEST QUEUE")),
	BH_COLUMN(owner, BH_PID_TEXT, "the owner of that port", BH_OR_NULL,
		  BH_SHOWN(6, "ITS OWNER"), .say = say_port_owner),
};
BH_ROW_KIND(port, "The ports of one driver.");
#undef ROW

#define ROW struct bh_connection
static const struct bh_column connection_columns[] = {
	BH_COLUMN(node, BH_ATOM_TEXT, "`peer` in SQL, since an export has a `node` of its own",
		  BH_SHOWN(2, "NODE"), .sql_key = "peer"),
	BH_COLUMN(queue_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(1, "QUEUED")),
};
BH_ROW_KIND(connection, "A connection to another node.");
#undef ROW

#define ROW struct bh_resource_holder
static const struct bh_column resource_holder_columns[] = {
	BH_OWNER_COLUMNS(owner),
	BH_COLUMN(count, BH_NUMBER, ""),
};
BH_ROW_KIND(resource_holder, "One of the five owners that have most of a type of resource.");
#undef ROW

static void say_nif(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_resource_row *row = data;
	if (row->module)
		bh_put_name(out, spelling->node, spelling->style, row->module);
	else
		bh_text_add(out, "the VM");
}

static void say_holders(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_resource_row *row = data;
	if (row->holders.count)
		bh_say_owner(out, spelling->reading, row->holders.at->owner);
	if (row->holder_count > 1)
		bh_text_printf(out, " and %s more", bh_show_count(row->holder_count - 1).text);
}

#define ROW struct bh_resource_row
static const struct bh_column resource_columns[] = {
	BH_COLUMN(module, BH_ATOM_TEXT, "`null` for the VM's own resources, such as atomics",
		  BH_OR_NULL, BH_SHOWN(4, "NIF"), .say = say_nif),
	BH_COLUMN(name, BH_TEXT, "", BH_SHOWN(5, "TYPE")),
	BH_COLUMN(count, BH_NUMBER, "", BH_SHOWN(2, "COUNT")),
	BH_COLUMN(memory_bytes, BH_SIZE, "", BH_SHOWN(1, "MEMORY")),
	BH_COLUMN(unheld_count, BH_NUMBER, "the number that no process or store refers to",
		  BH_SHOWN(3, "UNHELD")),
	BH_COLUMN(holder_count, BH_NUMBER, ""),
	BH_COLUMN(holders, BH_ROWS, "", BH_SHOWN(6, "HELD BY"), .say = say_holders,
		  .inner = &bh_resource_holder_table),
};
BH_ROW_KIND(resource, "The resources of one type.");
#undef ROW

static void say_old_code(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_module_row *row = data;
	bh_text_add(out, row->has_old_code ? "with its old code" : "");
}

#define ROW struct bh_module_row
static const struct bh_column module_columns[] = {
	BH_COLUMN(name, BH_ATOM_TEXT, "", BH_SHOWN(3, "MODULE")),
	BH_COLUMN(code_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(1, "CODE")),
	BH_COLUMN(literal_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(2, "LITERALS")),
	BH_NAMED("old_code", has_old_code, BH_FLAG,
		 "true if old code is loaded too; the sizes then include both", BH_SHOWN(4, ""),
		 .say = say_old_code),
};
BH_ROW_KIND(module, "A loaded module.");
#undef ROW

#define ROW struct bh_atom_row
static const struct bh_column atoms_columns[] = {
	BH_COLUMN(count, BH_NUMBER, "", BH_OR_NULL),
	BH_COLUMN(limit, BH_NUMBER, "", BH_OR_NULL),
	BH_COLUMN(pattern, BH_TEXT,
		  "the pattern that most of the newest atoms have, with `*` for what varies",
		  BH_OR_NULL),
	BH_COLUMN(pattern_count, BH_NUMBER, "how many of the sample have it"),
	BH_COLUMN(sample_count, BH_NUMBER, ""),
	BH_COLUMN(newest, BH_TEXTS, ""),
};
BH_ROW_KIND(atoms, "The atom table.");
#undef ROW

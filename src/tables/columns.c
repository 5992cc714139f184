#include "tables/columns.h"

#include "analysis/diagnosis/verdict.h"
#include "source/description.h"
#include "source/live/nodes.h"

#define ROW struct bh_node_row
const struct bh_column bh_node_columns[] = {
	BH_COLUMN(os_pid, BH_NUMBER),
	BH_COLUMN(name, BH_TEXT),
	BH_COLUMN(otp_release, BH_NUMBER),
	BH_COLUMN(rss_bytes, BH_NUMBER),
	BH_COLUMN(process_count, BH_NUMBER),
	BH_COLUMN(user, BH_TEXT),
	BH_COLUMN(inner_pid, BH_NUMBER),
	BH_COLUMN(problem, BH_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_process_row
const struct bh_column bh_process_columns[] = {
	BH_NAMED("pid", BH_PID_TEXT, vitals.pid),
	BH_NAMED("name", BH_ATOM_TEXT, vitals.name),
	BH_COLUMN(label, BH_TEXT),
	BH_COLUMN(behaviour, BH_TEXT),
	BH_COLUMN(status, BH_TEXT),
	BH_NAMED("initial_call", BH_FRAME, vitals.initial_call),
	BH_NAMED("current", BH_FRAME, vitals.current),
	BH_NAMED("memory_bytes", BH_NUMBER, vitals.memory_bytes),
	BH_NAMED("heap_bytes", BH_NUMBER, vitals.heap_bytes),
	BH_COLUMN(live_bytes, BH_NUMBER),
	BH_NAMED("stack_bytes", BH_NUMBER, vitals.stack_bytes),
	BH_COLUMN(mailbox_bytes, BH_NUMBER),
	BH_COLUMN(binary_bytes, BH_NUMBER),
	BH_COLUMN(message_count, BH_NUMBER),
	BH_COLUMN(link_count, BH_NUMBER),
	BH_COLUMN(monitor_count, BH_NUMBER),
	BH_COLUMN(monitored_by_count, BH_NUMBER),
	BH_COLUMN(unread, BH_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_group_row
const struct bh_column bh_group_columns[] = {
	BH_NAMED("initial_call", BH_FRAME, origin),
	BH_COLUMN(behaviour, BH_TEXT),
	BH_COLUMN(count, BH_NUMBER),
	BH_NAMED("pid", BH_PID_TEXT, largest),
	BH_COLUMN(memory_bytes, BH_NUMBER),
	BH_COLUMN(live_bytes, BH_NUMBER),
	BH_COLUMN(mailbox_bytes, BH_NUMBER),
	BH_COLUMN(message_count, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_stack_row
const struct bh_column bh_stack_columns[] = {
	BH_NAMED("module", BH_FRAME_MODULE, site), BH_NAMED("function", BH_FRAME_FUNCTION, site),
	BH_NAMED("arity", BH_FRAME_ARITY, site),   BH_NAMED("file", BH_FRAME_FILE, site),
	BH_NAMED("line", BH_FRAME_LINE, site),     BH_COLUMN(repeat, BH_NUMBER),
	BH_COLUMN(retained_bytes, BH_NUMBER),      {0},
};
#undef ROW

#define ROW struct bh_holder_row
const struct bh_column bh_holder_columns[] = {
	BH_COLUMN(path, BH_TEXT),
	BH_COLUMN(shape, BH_TEXT),
	BH_COLUMN(retained_bytes, BH_NUMBER),
	BH_COLUMN(count, BH_NUMBER),
	BH_COLUMN(depth, BH_NUMBER),
	BH_COLUMN(sample, BH_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_shape_row
const struct bh_column bh_shape_columns[] = {
	BH_COLUMN(shape, BH_TEXT),
	BH_COLUMN(count, BH_NUMBER),
	BH_COLUMN(shallow_bytes, BH_NUMBER),
	BH_COLUMN(retained_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_mailbox_row
const struct bh_column bh_mailbox_columns[] = {
	BH_COLUMN(shape, BH_TEXT),
	BH_COLUMN(count, BH_NUMBER),
	BH_COLUMN(retained_bytes, BH_NUMBER),
	BH_COLUMN(senders, BH_SENDERS),
	BH_COLUMN(sample, BH_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_finding
const struct bh_column bh_finding_columns[] = {
	BH_COLUMN(kind, BH_TEXT),        BH_COLUMN(severity, BH_TEXT),
	BH_COLUMN(certainty, BH_TEXT),   BH_COLUMN(bytes, BH_NUMBER),
	BH_COLUMN(bytes_max, BH_NUMBER), BH_COLUMN(growth_bytes_per_second, BH_NUMBER),
	BH_COLUMN(summary, BH_TEXT),     BH_COLUMN(evidence, BH_TEXTS),
	BH_COLUMN(remedy, BH_TEXT),      BH_COLUMN(command, BH_TEXT),
	BH_COLUMN(pid, BH_PID_TEXT),     BH_COLUMN(process_count, BH_NUMBER),
	BH_COLUMN(table, BH_TEXT),       BH_COLUMN(frame, BH_FRAME),
	BH_COLUMN(path, BH_TEXT),        {0},
};
#undef ROW

#define ROW struct bh_ledger_row
const struct bh_column bh_ledger_columns[] = {
	BH_COLUMN(name, BH_TEXT),
	BH_COLUMN(bytes, BH_NUMBER),
	BH_COLUMN(growth_bytes, BH_SIGNED),
	BH_COLUMN(places, BH_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_process_gap
const struct bh_column bh_gap_columns[] = {
	BH_COLUMN(used_bytes, BH_NUMBER),
	BH_COLUMN(listed_bytes, BH_NUMBER),
	BH_COLUMN(table_bytes, BH_NUMBER),
	BH_COLUMN(timer_bytes, BH_NUMBER),
	BH_COLUMN(record_bytes, BH_NUMBER),
	BH_COLUMN(ownerless_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_death
const struct bh_column bh_death_columns[] = {
	BH_COLUMN(slogan, BH_TEXT),
	BH_COLUMN(cause, BH_TEXT),
	BH_NAMED("about_memory", BH_FLAG, is_about_memory),
	BH_COLUMN(explanation, BH_TEXT),
	BH_COLUMN(reason, BH_TEXTS),
	{0},
};
#undef ROW

#define ROW struct bh_vm_figures
const struct bh_column bh_vm_columns[] = {
	BH_COLUMN(total, BH_NUMBER),
	BH_COLUMN(processes, BH_NUMBER),
	BH_COLUMN(processes_used, BH_NUMBER),
	BH_COLUMN(system, BH_NUMBER),
	BH_COLUMN(atom, BH_NUMBER),
	BH_COLUMN(atom_used, BH_NUMBER),
	BH_COLUMN(binary, BH_NUMBER),
	BH_COLUMN(code, BH_NUMBER),
	BH_COLUMN(ets, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_allocator
const struct bh_column bh_allocator_columns[] = {
	BH_COLUMN(name, BH_TEXT),
	BH_COLUMN(carrier_bytes, BH_NUMBER),
	BH_COLUMN(block_bytes, BH_NUMBER),
	BH_COLUMN(resident_bytes, BH_NUMBER),
	BH_COLUMN(free_bytes, BH_NUMBER),
	BH_COLUMN(instance_count, BH_NUMBER),
	BH_COLUMN(carrier_count, BH_NUMBER),
	BH_COLUMN(single_block_count, BH_NUMBER),
	BH_COLUMN(abandoned_count, BH_NUMBER),
	BH_COLUMN(block_count, BH_NUMBER),
	BH_COLUMN(sparse_count, BH_NUMBER),
	BH_COLUMN(sparse_free_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_carrier_row
const struct bh_column bh_carrier_columns[] = {
	BH_COLUMN(allocator, BH_TEXT),
	BH_COLUMN(instance, BH_NUMBER),
	BH_COLUMN(kind, BH_TEXT),
	BH_COLUMN(size_bytes, BH_NUMBER),
	BH_COLUMN(resident_bytes, BH_NUMBER),
	BH_COLUMN(block_bytes, BH_NUMBER),
	BH_COLUMN(block_count, BH_NUMBER),
	BH_COLUMN(free_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_pin
const struct bh_column bh_pin_columns[] = {
	BH_COLUMN(allocator, BH_TEXT),
	BH_COLUMN(block_count, BH_NUMBER),
	BH_COLUMN(carrier_count, BH_NUMBER),
	BH_COLUMN(free_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_block_group
const struct bh_column bh_block_columns[] = {
	BH_COLUMN(allocator, BH_TEXT),
	BH_COLUMN(origin, BH_ATOM_TEXT),
	BH_COLUMN(type, BH_TEXT),
	BH_NAMED("block_count", BH_NUMBER, count),
	BH_COLUMN(bytes, BH_NUMBER),
	BH_COLUMN(smallest_bytes, BH_NUMBER),
	BH_COLUMN(largest_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_binary_row
const struct bh_column bh_binary_columns[] = {
	BH_COLUMN(size_bytes, BH_NUMBER),
	BH_COLUMN(used_bytes, BH_NUMBER),
	BH_COLUMN(spare_bytes, BH_NUMBER),
	BH_NAMED("live", BH_TRUTH, is_live),
	BH_COLUMN(reference_count, BH_NUMBER),
	BH_COLUMN(unseen_count, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_binary_holder
const struct bh_column bh_binary_holder_columns[] = {
	BH_COLUMN(path, BH_TEXT),
	BH_NAMED("live", BH_TRUTH, is_live),
	BH_COLUMN(used_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_table_row
const struct bh_column bh_table_columns[] = {
	BH_NAMED("name", BH_ATOM_TEXT, ets.name),
	BH_NAMED("id", BH_CHARS, ets.id),
	BH_NAMED("owner", BH_PID_TEXT, ets.owner),
	BH_COLUMN(owner_name, BH_ATOM_TEXT),
	BH_NAMED("type", BH_TEXT, ets.type),
	BH_NAMED("protection", BH_TEXT, ets.protection),
	BH_NAMED("row_count", BH_NUMBER, ets.row_count),
	BH_NAMED("memory_bytes", BH_NUMBER, ets.memory_bytes),
	BH_COLUMN(binary_bytes, BH_NUMBER),
	BH_COLUMN(certainty, BH_TEXT),
	BH_NAMED("named", BH_FLAG, ets.is_named),
	BH_NAMED("compressed", BH_FLAG, ets.is_compressed),
	BH_NAMED("read_concurrency", BH_FLAG, ets.has_read_concurrency),
	BH_NAMED("write_concurrency", BH_FLAG, ets.has_write_concurrency),
	BH_NAMED("key_position", BH_NUMBER, ets.key_position),
	BH_NAMED("fixed", BH_FLAG, ets.is_fixed),
	BH_NAMED("deleted_count", BH_NUMBER, ets.deleted_count),
	{0},
};
#undef ROW

#define ROW struct bh_row_shape
const struct bh_column bh_row_shape_columns[] = {
	BH_COLUMN(shape, BH_TEXT),
	BH_COLUMN(count, BH_NUMBER),
	BH_COLUMN(memory_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_large_row
const struct bh_column bh_large_row_columns[] = {
	BH_COLUMN(key, BH_TEXT),
	BH_COLUMN(shape, BH_TEXT),
	BH_COLUMN(memory_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_repeat
const struct bh_column bh_repeat_columns[] = {
	BH_COLUMN(path, BH_TEXT),
	BH_COLUMN(shape, BH_TEXT),
	BH_COLUMN(count, BH_NUMBER),
	BH_COLUMN(distinct_count, BH_NUMBER),
	BH_COLUMN(repeated_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_term_row
const struct bh_column bh_term_columns[] = {
	BH_COLUMN(key, BH_TEXT),
	BH_COLUMN(shape, BH_TEXT),
	BH_COLUMN(count, BH_NUMBER),
	BH_COLUMN(memory_bytes, BH_NUMBER),
	BH_COLUMN(binary_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_timer_row
const struct bh_column bh_timer_columns[] = {
	BH_COLUMN(shape, BH_TEXT),
	BH_COLUMN(count, BH_NUMBER),
	BH_COLUMN(memory_bytes, BH_NUMBER),
	BH_COLUMN(receiver_count, BH_NUMBER),
	BH_COLUMN(pid, BH_PID_TEXT),
	BH_COLUMN(name, BH_ATOM_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_port_row
const struct bh_column bh_port_columns[] = {
	BH_COLUMN(driver, BH_ATOM_TEXT),
	BH_COLUMN(count, BH_NUMBER),
	BH_COLUMN(memory_bytes, BH_NUMBER),
	BH_COLUMN(queue_bytes, BH_NUMBER),
	BH_COLUMN(port, BH_TEXT),
	BH_COLUMN(owner, BH_PID_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_connection
const struct bh_column bh_connection_columns[] = {
	BH_COLUMN(node, BH_ATOM_TEXT),
	BH_COLUMN(queue_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_resource_row
const struct bh_column bh_resource_columns[] = {
	BH_COLUMN(module, BH_ATOM_TEXT),
	BH_COLUMN(name, BH_TEXT),
	BH_COLUMN(count, BH_NUMBER),
	BH_COLUMN(memory_bytes, BH_NUMBER),
	BH_COLUMN(unheld_count, BH_NUMBER),
	BH_COLUMN(holder_count, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_module_row
const struct bh_column bh_module_columns[] = {
	BH_COLUMN(name, BH_ATOM_TEXT),
	BH_COLUMN(code_bytes, BH_NUMBER),
	BH_COLUMN(literal_bytes, BH_NUMBER),
	BH_NAMED("old_code", BH_FLAG, has_old_code),
	{0},
};
#undef ROW

#define ROW struct bh_atom_row
const struct bh_column bh_atom_columns[] = {
	BH_COLUMN(count, BH_NUMBER),
	BH_COLUMN(limit, BH_NUMBER),
	BH_COLUMN(pattern, BH_TEXT),
	BH_COLUMN(pattern_count, BH_NUMBER),
	BH_COLUMN(sample_count, BH_NUMBER),
	BH_COLUMN(newest, BH_TEXTS),
	{0},
};
#undef ROW

#define ROW struct bh_binary_sum
const struct bh_column bh_binary_sum_columns[] = {
	BH_COLUMN(count, BH_NUMBER),
	BH_NAMED("binary_bytes", BH_NUMBER, referred_bytes),
	BH_COLUMN(live_bytes, BH_NUMBER),
	BH_COLUMN(queued_bytes, BH_NUMBER),
	BH_COLUMN(dead_bytes, BH_NUMBER),
	BH_COLUMN(doubtful_bytes, BH_NUMBER),
	BH_COLUMN(pinned_bytes, BH_NUMBER),
	BH_COLUMN(spare_bytes, BH_NUMBER),
	{0},
};
#undef ROW

const struct bh_column bh_owner_columns[] = {
	{"kind", BH_OWNER_KIND},   {"holder", BH_OWNER_WORDS},      {"pid", BH_OWNER_PID},
	{"table", BH_OWNER_TABLE}, {"table_id", BH_OWNER_TABLE_ID}, {0},
};

#define ROW struct bh_description
const struct bh_column bh_source_columns[] = {
	BH_COLUMN(kind, BH_TEXT),
	BH_COLUMN(otp_release, BH_NUMBER),
	BH_COLUMN(erts, BH_TEXT),
	BH_COLUMN(node, BH_TEXT),
	BH_NAMED("os_pid", BH_NUMBER, facts.os_pid),
	BH_NAMED("taken_at", BH_NUMBER, facts.taken_at),
	BH_NAMED("complete", BH_FLAG, is_complete),
	BH_NAMED("consistent", BH_FLAG, facts.is_consistent),
	BH_NAMED("redacted", BH_FLAG, facts.is_redacted),
	BH_NAMED("pause_ms", BH_MILLISECONDS, facts.pause_ns),
	BH_NAMED("paused_total_ms", BH_MILLISECONDS, facts.paused_total_ns),
	BH_NAMED("parked_ms", BH_MILLISECONDS, facts.parked_ns),
	BH_NAMED("parked_total_ms", BH_MILLISECONDS, facts.parked_total_ns),
	{0},
};

#include "output/columns.h"

#include "analysis/verdict.h"
#include "source/nodes.h"

#define NAMED(name, type, member)                                                                  \
	{                                                                                          \
		name, type, offsetof(ROW, member)                                                  \
	}
#define COLUMN(member, type) NAMED(#member, type, member)

#define ROW struct bh_node_row
const struct bh_column bh_node_columns[] = {
	COLUMN(os_pid, BH_NUMBER),
	COLUMN(name, BH_TEXT),
	COLUMN(otp_release, BH_NUMBER),
	COLUMN(rss_bytes, BH_NUMBER),
	COLUMN(process_count, BH_NUMBER),
	COLUMN(user, BH_TEXT),
	COLUMN(inner_pid, BH_NUMBER),
	COLUMN(problem, BH_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_process_row
const struct bh_column bh_process_columns[] = {
	NAMED("pid", BH_PID_TEXT, vitals.pid),
	NAMED("name", BH_ATOM_TEXT, vitals.name),
	COLUMN(label, BH_TEXT),
	COLUMN(behaviour, BH_TEXT),
	COLUMN(status, BH_TEXT),
	NAMED("initial_call", BH_FRAME, vitals.initial_call),
	NAMED("current", BH_FRAME, vitals.current),
	NAMED("memory_bytes", BH_NUMBER, vitals.memory_bytes),
	NAMED("heap_bytes", BH_NUMBER, vitals.heap_bytes),
	COLUMN(live_bytes, BH_NUMBER),
	NAMED("stack_bytes", BH_NUMBER, vitals.stack_bytes),
	COLUMN(mailbox_bytes, BH_NUMBER),
	COLUMN(binary_bytes, BH_NUMBER),
	COLUMN(message_count, BH_NUMBER),
	COLUMN(link_count, BH_NUMBER),
	COLUMN(monitor_count, BH_NUMBER),
	COLUMN(monitored_by_count, BH_NUMBER),
	COLUMN(unread, BH_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_group_row
const struct bh_column bh_group_columns[] = {
	NAMED("initial_call", BH_FRAME, origin),
	COLUMN(behaviour, BH_TEXT),
	COLUMN(count, BH_NUMBER),
	NAMED("pid", BH_PID_TEXT, largest),
	COLUMN(memory_bytes, BH_NUMBER),
	COLUMN(live_bytes, BH_NUMBER),
	COLUMN(mailbox_bytes, BH_NUMBER),
	COLUMN(message_count, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_stack_row
const struct bh_column bh_stack_columns[] = {
	COLUMN(site, BH_FRAME_INLINE),
	COLUMN(repeat, BH_NUMBER),
	COLUMN(retained_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_holder_row
const struct bh_column bh_holder_columns[] = {
	COLUMN(path, BH_TEXT),
	COLUMN(shape, BH_TEXT),
	COLUMN(retained_bytes, BH_NUMBER),
	COLUMN(count, BH_NUMBER),
	COLUMN(depth, BH_NUMBER),
	COLUMN(sample, BH_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_shape_row
const struct bh_column bh_shape_columns[] = {
	COLUMN(shape, BH_TEXT),
	COLUMN(count, BH_NUMBER),
	COLUMN(shallow_bytes, BH_NUMBER),
	COLUMN(retained_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_mailbox_row
const struct bh_column bh_mailbox_columns[] = {
	COLUMN(shape, BH_TEXT),      COLUMN(count, BH_NUMBER), COLUMN(retained_bytes, BH_NUMBER),
	COLUMN(senders, BH_SENDERS), COLUMN(sample, BH_TEXT),  {0},
};
#undef ROW

#define ROW struct bh_finding
const struct bh_column bh_finding_columns[] = {
	COLUMN(kind, BH_TEXT),        COLUMN(severity, BH_TEXT),
	COLUMN(certainty, BH_TEXT),   COLUMN(bytes, BH_NUMBER),
	COLUMN(bytes_max, BH_NUMBER), COLUMN(growth_bytes_per_second, BH_NUMBER),
	COLUMN(summary, BH_TEXT),     COLUMN(evidence, BH_TEXTS),
	COLUMN(remedy, BH_TEXT),      COLUMN(command, BH_TEXT),
	COLUMN(pid, BH_PID_TEXT),     COLUMN(process_count, BH_NUMBER),
	COLUMN(table, BH_TEXT),       COLUMN(frame, BH_FRAME),
	COLUMN(path, BH_TEXT),        {0},
};
#undef ROW

#define ROW struct bh_ledger_row
const struct bh_column bh_ledger_columns[] = {
	COLUMN(name, BH_TEXT),
	COLUMN(bytes, BH_NUMBER),
	COLUMN(growth_bytes, BH_SIGNED),
	COLUMN(places, BH_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_process_gap
const struct bh_column bh_gap_columns[] = {
	COLUMN(used_bytes, BH_NUMBER),
	COLUMN(listed_bytes, BH_NUMBER),
	COLUMN(table_bytes, BH_NUMBER),
	COLUMN(timer_bytes, BH_NUMBER),
	COLUMN(record_bytes, BH_NUMBER),
	COLUMN(ownerless_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_death
const struct bh_column bh_death_columns[] = {
	COLUMN(slogan, BH_TEXT),
	COLUMN(cause, BH_TEXT),
	NAMED("about_memory", BH_FLAG, is_about_memory),
	COLUMN(explanation, BH_TEXT),
	COLUMN(reason, BH_TEXTS),
	{0},
};
#undef ROW

#define ROW struct bh_vm_figures
const struct bh_column bh_vm_columns[] = {
	COLUMN(total, BH_NUMBER),
	COLUMN(processes, BH_NUMBER),
	COLUMN(processes_used, BH_NUMBER),
	COLUMN(system, BH_NUMBER),
	COLUMN(atom, BH_NUMBER),
	COLUMN(atom_used, BH_NUMBER),
	COLUMN(binary, BH_NUMBER),
	COLUMN(code, BH_NUMBER),
	COLUMN(ets, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_allocator
const struct bh_column bh_allocator_columns[] = {
	COLUMN(name, BH_TEXT),
	COLUMN(carrier_bytes, BH_NUMBER),
	COLUMN(block_bytes, BH_NUMBER),
	COLUMN(resident_bytes, BH_NUMBER),
	COLUMN(free_bytes, BH_NUMBER),
	COLUMN(instance_count, BH_NUMBER),
	COLUMN(carrier_count, BH_NUMBER),
	COLUMN(single_block_count, BH_NUMBER),
	COLUMN(abandoned_count, BH_NUMBER),
	COLUMN(block_count, BH_NUMBER),
	COLUMN(sparse_count, BH_NUMBER),
	COLUMN(sparse_free_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_carrier_row
const struct bh_column bh_carrier_columns[] = {
	COLUMN(allocator, BH_TEXT),
	COLUMN(instance, BH_NUMBER),
	COLUMN(kind, BH_TEXT),
	COLUMN(size_bytes, BH_NUMBER),
	COLUMN(resident_bytes, BH_NUMBER),
	COLUMN(block_bytes, BH_NUMBER),
	COLUMN(block_count, BH_NUMBER),
	COLUMN(free_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_pin
const struct bh_column bh_pin_columns[] = {
	COLUMN(allocator, BH_TEXT),
	COLUMN(block_count, BH_NUMBER),
	COLUMN(carrier_count, BH_NUMBER),
	COLUMN(free_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_block_group
const struct bh_column bh_block_columns[] = {
	COLUMN(allocator, BH_TEXT),
	COLUMN(origin, BH_ATOM_TEXT),
	COLUMN(type, BH_TEXT),
	NAMED("block_count", BH_NUMBER, count),
	COLUMN(bytes, BH_NUMBER),
	COLUMN(smallest_bytes, BH_NUMBER),
	COLUMN(largest_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_binary_row
const struct bh_column bh_binary_columns[] = {
	COLUMN(size_bytes, BH_NUMBER),
	COLUMN(used_bytes, BH_NUMBER),
	COLUMN(spare_bytes, BH_NUMBER),
	NAMED("live", BH_TRUTH, is_live),
	COLUMN(reference_count, BH_NUMBER),
	COLUMN(unseen_count, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_binary_holder
const struct bh_column bh_binary_holder_columns[] = {
	COLUMN(path, BH_TEXT),
	NAMED("live", BH_TRUTH, is_live),
	COLUMN(used_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_table_row
const struct bh_column bh_table_columns[] = {
	NAMED("name", BH_ATOM_TEXT, ets.name),
	NAMED("id", BH_CHARS, ets.id),
	NAMED("owner", BH_PID_TEXT, ets.owner),
	COLUMN(owner_name, BH_ATOM_TEXT),
	NAMED("type", BH_TEXT, ets.type),
	NAMED("protection", BH_TEXT, ets.protection),
	NAMED("row_count", BH_NUMBER, ets.row_count),
	NAMED("memory_bytes", BH_NUMBER, ets.memory_bytes),
	COLUMN(binary_bytes, BH_NUMBER),
	COLUMN(certainty, BH_TEXT),
	NAMED("named", BH_FLAG, ets.is_named),
	NAMED("compressed", BH_FLAG, ets.is_compressed),
	NAMED("read_concurrency", BH_FLAG, ets.has_read_concurrency),
	NAMED("write_concurrency", BH_FLAG, ets.has_write_concurrency),
	NAMED("key_position", BH_NUMBER, ets.key_position),
	NAMED("fixed", BH_FLAG, ets.is_fixed),
	NAMED("deleted_count", BH_NUMBER, ets.deleted_count),
	{0},
};
#undef ROW

#define ROW struct bh_row_shape
const struct bh_column bh_row_shape_columns[] = {
	COLUMN(shape, BH_TEXT),
	COLUMN(count, BH_NUMBER),
	COLUMN(memory_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_large_row
const struct bh_column bh_large_row_columns[] = {
	COLUMN(key, BH_TEXT),
	COLUMN(shape, BH_TEXT),
	COLUMN(memory_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_repeat
const struct bh_column bh_repeat_columns[] = {
	COLUMN(path, BH_TEXT),
	COLUMN(shape, BH_TEXT),
	COLUMN(count, BH_NUMBER),
	COLUMN(distinct_count, BH_NUMBER),
	COLUMN(repeated_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_term_row
const struct bh_column bh_term_columns[] = {
	COLUMN(key, BH_TEXT),
	COLUMN(shape, BH_TEXT),
	COLUMN(count, BH_NUMBER),
	COLUMN(memory_bytes, BH_NUMBER),
	COLUMN(binary_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_timer_row
const struct bh_column bh_timer_columns[] = {
	COLUMN(shape, BH_TEXT),
	COLUMN(count, BH_NUMBER),
	COLUMN(memory_bytes, BH_NUMBER),
	COLUMN(receiver_count, BH_NUMBER),
	COLUMN(pid, BH_PID_TEXT),
	COLUMN(name, BH_ATOM_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_port_row
const struct bh_column bh_port_columns[] = {
	COLUMN(driver, BH_ATOM_TEXT),
	COLUMN(count, BH_NUMBER),
	COLUMN(memory_bytes, BH_NUMBER),
	COLUMN(queue_bytes, BH_NUMBER),
	COLUMN(port, BH_TEXT),
	COLUMN(owner, BH_PID_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_connection
const struct bh_column bh_connection_columns[] = {
	COLUMN(node, BH_ATOM_TEXT),
	COLUMN(queue_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_resource_row
const struct bh_column bh_resource_columns[] = {
	COLUMN(module, BH_ATOM_TEXT),
	COLUMN(name, BH_TEXT),
	COLUMN(count, BH_NUMBER),
	COLUMN(memory_bytes, BH_NUMBER),
	COLUMN(unheld_count, BH_NUMBER),
	COLUMN(holder_count, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_module_row
const struct bh_column bh_module_columns[] = {
	COLUMN(name, BH_ATOM_TEXT),
	COLUMN(code_bytes, BH_NUMBER),
	COLUMN(literal_bytes, BH_NUMBER),
	NAMED("old_code", BH_FLAG, has_old_code),
	{0},
};
#undef ROW

#define ROW struct bh_atom_row
const struct bh_column bh_atom_columns[] = {
	COLUMN(count, BH_NUMBER),
	COLUMN(limit, BH_NUMBER),
	COLUMN(pattern, BH_TEXT),
	COLUMN(pattern_count, BH_NUMBER),
	COLUMN(sample_count, BH_NUMBER),
	COLUMN(newest, BH_TEXTS),
	{0},
};
#undef ROW

#define ROW struct bh_binary_sum
const struct bh_column bh_binary_sum_columns[] = {
	COLUMN(count, BH_NUMBER),
	NAMED("binary_bytes", BH_NUMBER, referred_bytes),
	COLUMN(live_bytes, BH_NUMBER),
	COLUMN(queued_bytes, BH_NUMBER),
	COLUMN(dead_bytes, BH_NUMBER),
	COLUMN(doubtful_bytes, BH_NUMBER),
	COLUMN(pinned_bytes, BH_NUMBER),
	COLUMN(spare_bytes, BH_NUMBER),
	{0},
};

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
	COLUMN(shape, BH_TEXT),    COLUMN(count, BH_NUMBER), COLUMN(retained_bytes, BH_NUMBER),
	COLUMN(senders, BH_TEXTS), COLUMN(sample, BH_TEXT),  {0},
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

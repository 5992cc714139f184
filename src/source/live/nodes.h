// The VMs on this machine, in containers too.
#pragma once

#include "os/procfs.h"
#include "source/capture/capture.h"

struct bh_node_row {
	uint64_t os_pid;
	uint64_t inner_pid; // in its own pid namespace, or BH_UNKNOWN outside one
	char *name;         // NULL if it is not distributed
	char *user;
	char *problem; // why it cannot be read, or NULL
	uint64_t otp_release, process_count, rss_bytes;
};
typedef BH_VEC(struct bh_node_row) bh_node_rows;

void bh_nodes_list(const struct bh_options *options, bh_node_rows *rows); // largest first
void bh_node_rows_deinit(bh_node_rows *rows);
// A pid, a node's name, or the part of that before the @.
struct bh_error *bh_nodes_resolve(const char *argument, const struct bh_options *options,
				  pid_t *pid);

// What a node that is to come is known by.
struct bh_awaited {
	char *name;           // or its part before the @; or NULL, and then
	bh_text command_line; // as /proc has it
	uint64_t since_ticks; // it started no earlier; see bh_procfs_now_ticks
};
pid_t bh_nodes_await(const struct bh_awaited *awaited, const struct bh_options *options); // or 0

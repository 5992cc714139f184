#include "source/live/nodes.h"

#include "erts/atom.h"

#include <limits.h>

// The program can be renamed, but its threads keep their names.
static bool is_vm(pid_t pid)
{
	bh_threads threads = {0};
	uint64_t count = bh_known(bh_procfs_status(pid, "Threads:", 0, 10));
	if (count >= 4 && count <= 4096)
		bh_procfs_threads(pid, &threads);
	bool has_scheduler = false;
	BH_EACH(thread, threads)
		has_scheduler |= bh_thread_role(thread->name) == BH_SCHEDULER;
	free(threads.at);
	return has_scheduler;
}

static char *name_from_command(pid_t pid)
{
	bh_strings arguments = {0};
	bh_procfs_strings(pid, "cmdline", &arguments);
	char *name = NULL;
	for (size_t i = 0; i + 1 < arguments.count && !name; i++) {
		if (!strcmp(arguments.at[i], "-name") || !strcmp(arguments.at[i], "-sname"))
			name = bh_format("%s", arguments.at[i + 1]);
	}
	bh_strings_deinit(&arguments);
	return name;
}

static void look_inside(struct bh_node_row *row, const struct bh_options *options)
{
	struct bh_capture capture;
	bh_words addresses = {0};
	BH_AUTO_TEXT bh_text name = {0};
	struct bh_error *error = bh_capture_init(&capture, (pid_t)row->os_pid, options);
	if (!error)
		error = bh_roots_list_processes(&capture.roots, capture.memory, &addresses);
	if (capture.version.release)
		row->otp_release = capture.version.release;
	if (error)
		row->problem = bh_format("%s", error->message);
	else
		row->process_count = addresses.count;
	// A node that is writing its crash dump still has its name.
	if (capture.roots.node_name)
		bh_read_atom(bh_release_find(capture.version.release), capture.memory,
			     capture.roots.atom_segments, bh_atom_index(capture.roots.node_name),
			     &name);
	if (!name.count)
		row->name = name_from_command((pid_t)row->os_pid);
	else if (strcmp(bh_text_string(&name), "nonode@nohost") != 0)
		row->name = bh_text_take(&name);
	bh_error_destroy(error);
	free(addresses.at);
	bh_capture_deinit(&capture);
}

static int compare_rows(const void *a, const void *b)
{
	return bh_order(bh_known(((const struct bh_node_row *)b)->rss_bytes),
			bh_known(((const struct bh_node_row *)a)->rss_bytes));
}

void bh_nodes_list(const struct bh_options *options, bh_node_rows *rows)
{
	bh_ids pids = {0};
	bh_procfs_pids(&pids);
	BH_EACH(id, pids) {
		pid_t pid = (pid_t)*id;
		if (!is_vm(pid))
			continue;
		struct bh_node_row row = {
			.os_pid = *id,
			.inner_pid = bh_procfs_inner_pid(pid),
			.user = bh_procfs_user(pid),
			.otp_release = BH_UNKNOWN,
			.process_count = BH_UNKNOWN,
			.rss_bytes = bh_procfs_bytes(pid, "VmRSS:"),
		};
		look_inside(&row, options);
		BH_PUSH(*rows, row);
	}
	free(pids.at);
	BH_SORT(*rows, compare_rows);
}

void bh_node_rows_deinit(bh_node_rows *rows)
{
	BH_EACH(row, *rows) {
		free(row->name);
		free(row->user);
		free(row->problem);
	}
	free(rows->at);
}

static bool is_called(const char *name, const char *wanted)
{
	size_t length = strlen(wanted);
	return name && !strncmp(name, wanted, length) && (!name[length] || name[length] == '@');
}

struct bh_error *bh_nodes_resolve(const char *argument, const struct bh_options *options,
				  pid_t *pid)
{
	uint64_t number = 0;
	if (bh_parse_count(argument, &number) && number <= INT_MAX) {
		*pid = (pid_t)number;
		return NULL;
	}
	bh_node_rows rows = {0};
	bh_nodes_list(options, &rows);
	size_t count = 0;
	BH_EACH(row, rows) {
		if (is_called(row->name, argument) && !count++)
			*pid = (pid_t)row->os_pid;
	}
	bh_node_rows_deinit(&rows);
	if (count == 1)
		return NULL;
	return bh_error_hint(
		count ? bh_error_create(BH_FAILED, "%zu nodes are called %s; give a pid", count,
					argument)
		      : bh_error_create(BH_FAILED, "%s is no command, file, pid or local node",
					argument),
		"`beamheap nodes` lists the VMs on this machine, and `beamheap --help` the "
		"commands.");
}

static bool is_awaited(pid_t pid, const struct bh_awaited *awaited,
		       const struct bh_options *options)
{
	if (!awaited->name) {
		BH_AUTO_TEXT bh_text line = {0};
		return bh_procfs_load(pid, "cmdline", &line) &&
		       line.count == awaited->command_line.count &&
		       !memcmp(line.at, awaited->command_line.at, line.count);
	}
	struct bh_node_row row = {.os_pid = (uint64_t)pid};
	look_inside(&row, options);
	bool is_it = is_called(row.name, awaited->name);
	free(row.name);
	free(row.problem);
	return is_it;
}

pid_t bh_nodes_await(const struct bh_awaited *awaited, const struct bh_options *options)
{
	bh_ids pids = {0};
	pid_t found = 0;
	bh_procfs_pids(&pids);
	for (size_t i = 0; i < pids.count && !found; i++) {
		pid_t pid = (pid_t)pids.at[i];
		if (bh_known(bh_procfs_started_ticks(pid)) >= awaited->since_ticks && is_vm(pid) &&
		    is_awaited(pid, awaited, options))
			found = pid;
	}
	free(pids.at);
	return found;
}

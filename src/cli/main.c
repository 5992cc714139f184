#include "cli/cli.h"
#include "cli/max_memory.h"
#include "pace/pace.h"

#include <errno.h>
#include <jansson.h>
#include <signal.h>

#define DEFAULT_JOBS 8
#define MOST_JOBS 256

static const struct bh_command *const commands[] = {
	&bh_why_command,       &bh_nodes_command,  &bh_procs_command,  &bh_proc_command,
	&bh_bins_command,      &bh_ets_command,    &bh_memory_command, &bh_snap_command,
	&bh_export_command,    &bh_redact_command, &bh_diff_command,   &bh_report_command,
	&bh_sql_command,       &bh_top_command,    &bh_watch_command,  &bh_trace_command,
	&bh_calibrate_command,
};

static void print_overview(void)
{
	fputs("beamheap says what is in the memory of an Erlang or Elixir node, and what holds "
	      "it.\n"
	      "It reads a stock VM from outside: no cookie, no restart, no change to the node.\n"
	      "Only `trace` loads code into it.\n\n"
	      "Usage: beamheap [COMMAND] [SOURCE] [FLAGS]\n\nCommands:\n",
	      stdout);
	for (size_t i = 0; i < BH_COUNT(commands); i++)
		printf("  %-11s%s\n", commands[i]->name, commands[i]->summary);
	fputs("\nA SOURCE is an OS pid, the name of a local node, a snapshot, a folder from "
	      "`watch`,\n"
	      "a crash dump, a core, or pasted instrument output.\n\n"
	      "Examples:\n"
	      "  beamheap                           which VMs run here?\n"
	      "  beamheap 4121                      why is this one so large?\n"
	      "  beamheap proc 4121 '<0.105.0>'     what is in that process?\n"
	      "  beamheap snap 4121 -o node.snap    save it, to read elsewhere\n"
	      "  beamheap report 4121 -o node.html  a page to explore and send\n"
	      "  beamheap watch 4121 --out rec      catch the next spike\n\n"
	      "`beamheap COMMAND --help` gives the flags of a command.\n"
	      "Exit status: 0 done, 1 failed, 2 wrong usage, 3 --check found a problem.\n",
	      stdout);
}

static void print_help(const struct bh_command *command)
{
	printf("Usage: beamheap %s %s\n\n%s\nFlags:\n", command->name, command->usage,
	       command->details);
	bh_print_flags(stdout, command->flag_sets);
}

static const struct bh_command *find_command(const char *name)
{
	for (size_t i = 0; i < BH_COUNT(commands); i++) {
		if (!strcmp(name, commands[i]->name))
			return commands[i];
	}
	return NULL;
}

// The command is the first word, or the first after flags that take no value. Without one, a
// source means `why`, and nothing means `nodes`.
static const struct bh_command *take_command(int *argc, char **argv)
{
	int at = 1;
	while (at < *argc && argv[at][0] == '-' && argv[at][1])
		at++;
	const struct bh_command *named = at < *argc ? find_command(argv[at]) : NULL;
	if (!named)
		return at < *argc ? &bh_why_command : &bh_nodes_command;
	memmove(argv + at, argv + at + 1, (size_t)(*argc - at) * sizeof(*argv));
	--*argc;
	return named;
}

static struct bh_error *run(struct bh_invocation *call, int argc, char **argv)
{
	const char *first = argc > 1 ? argv[1] : "";
	bool asks_help = !strcmp(first, "help") || !strcmp(first, "--help") || !strcmp(first, "-h");
	if (!strcmp(first, "--version")) {
		puts("beamheap " BH_VERSION);
	} else if (asks_help && argc > 2 && find_command(argv[2])) {
		print_help(find_command(argv[2]));
	} else if (asks_help) {
		print_overview();
	} else {
		call->command = take_command(&argc, argv);
		BH_TRY(bh_parse_flags(call, argc, argv));
		if (!call->jobs || call->jobs > MOST_JOBS)
			return bh_error_create(BH_USAGE, "--jobs takes a number from 1 to %d",
					       MOST_JOBS);
		call->options.jobs = (unsigned)call->jobs;
		call->options.shows_data = call->show_data;
		if (call->hurries)
			bh_pace_set(BH_PACE_HURRIED);
		if (!call->wants_help) {
			bh_impose_budget(&call->options);
			// The recorder is small and has to outlive the node, and `trace` may start
			// it.
			if (!(call->command->flag_sets & (BH_FOR_WATCH | BH_FOR_TRACE)))
				bh_volunteer_for_oom();
			return call->command->run(call);
		}
		print_help(call->command);
	}
	return NULL;
}

// Jansson takes a failed allocation for a missing value, and would go on without it.
static void *allocate_json(size_t size)
{
	return bh_resize(NULL, size, 1);
}

int main(int argc, char **argv)
{
	signal(SIGXFSZ, SIG_IGN); // a limit on file size is then an error like a full disk
	bh_catch_lost_pages();
	json_set_alloc_funcs(allocate_json, free);
	bh_pace_start();
	struct bh_invocation call = {
		.options = {.max_pause_ns = 100 * BH_MS,
			    .max_park_ns = BH_SECOND,
			    .max_memory_bytes = bh_default_max_memory(),
			    .observer = &call.console.observer},
		.limit = 20,
		.depth = 16,
		.jobs = bh_min(bh_pace_cores(), DEFAULT_JOBS),
		.max_size_bytes = BH_UNKNOWN,
		.trace = {BH_UNKNOWN},
	};
	bh_console_init(&call.console);
	struct bh_error *error = run(&call, argc, argv);
	if (!error && (fflush(stdout) || ferror(stdout)))
		error = bh_error_system("cannot write standard output");
	if (error) {
		if (error->kind == BH_USAGE && !error->hint)
			bh_error_hint(error, "See `beamheap %s --help`.", call.command->name);
		bh_console_error(&call.console, error);
		call.status = error->kind == BH_USAGE ? BH_EXIT_USAGE : BH_EXIT_FAILED;
	}
	bh_error_destroy(error);
	bh_source_destroy(call.source);
	bh_paste_destroy(call.paste);
	bh_pace_stop();
	return (int)call.status;
}

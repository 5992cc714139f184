#include "cli/cli.h"
#include "cli/help.h"
#include "cli/max_memory.h"
#include "cli/serve/serve.h"
#include "pace/pace.h"

#include <errno.h>
#include <jansson.h>
#include <signal.h>

#define DEFAULT_JOBS 8
#define MOST_JOBS 256

// The command is the first word, or the first after flags that take no value. Without one, a
// source means `why`, and nothing means `nodes`.
static const struct bh_command *take_command(int *argc, char **argv)
{
	int at = 1;
	while (at < *argc && argv[at][0] == '-' && argv[at][1])
		at++;
	const struct bh_command *named = at < *argc ? bh_find_command(argv[at]) : NULL;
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
	} else if (asks_help && argc > 2 && bh_find_command(argv[2])) {
		bh_print_help(bh_find_command(argv[2]));
	} else if (asks_help && argc > 2 && !strcmp(argv[2], "--json")) {
		bh_print_names();
	} else if (asks_help) {
		bh_print_overview();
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
		bh_print_help(call->command);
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
	if (argc == 2 && !strcmp(argv[1], "--serve"))
		return bh_serve(argv[0]);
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
		.trace = {.min_bytes = BH_UNKNOWN},
	};
	bh_console_init(&call.console);
	struct bh_error *error = run(&call, argc, argv);
	if (!error && (fflush(stdout) || ferror(stdout)))
		error = bh_error_system("cannot write standard output");
	if (error) {
		if (error->kind == BH_USAGE && !error->hint)
			bh_error_hint(error, "See `beamheap %s --help`.", call.command->name);
		bh_console_error(&call.console, error);
		// The failure of a command that we ran comes first: it may be why there is no
		// trace.
		if (!call.command_line || !call.status)
			call.status = error->kind == BH_USAGE ? BH_EXIT_USAGE : BH_EXIT_FAILED;
	}
	bh_error_destroy(error);
	bh_source_destroy(call.source);
	bh_paste_destroy(call.paste);
	free((void *)call.selection.only.at);
	free((void *)call.selection.ignored.at);
	bh_pace_stop();
	return call.status;
}

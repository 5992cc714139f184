// What the commands share. This folder is the only one that prints or exits.
#pragma once

#include "analysis/diagnosis/selection.h"
#include "cli/operand.h"
#include "output/json/json.h"
#include "output/text/reports.h"
#include "watch/alarm.h"
#include "watch/summary/summary.h"

enum bh_exit {
	BH_EXIT_DONE,
	BH_EXIT_FAILED,
	BH_EXIT_USAGE,
	BH_EXIT_PROBLEM
};

// Sets of flags, which a command accepts or does not.
enum bh_flag_set {
	BH_FOR_ALL = 1 << 0,
	BH_FOR_READING = 1 << 1,
	BH_FOR_SHOWING = 1 << 2,
	BH_FOR_WHY = 1 << 3,
	BH_FOR_PROCS = 1 << 4,
	BH_FOR_PROC = 1 << 5,
	BH_FOR_WRITING = 1 << 6,
	BH_FOR_EXPORT = 1 << 7,
	BH_FOR_TRACE = 1 << 8,
	BH_FOR_SNAP = 1 << 9,
	BH_FOR_WATCH = 1 << 10,
	BH_FOR_TOP = 1 << 11,
	BH_FOR_SQL = 1 << 12,
	BH_FOR_REPORT = 1 << 13,
	BH_FOR_DIFF = 1 << 14,
	BH_FOR_FIND = 1 << 15,
	BH_FOR_GET = 1 << 16,
	BH_FOR_ROUNDS = 1 << 24,
};

struct bh_console {
	struct bh_observer observer;
	struct bh_page page; // standard error
	bool is_terminal, has_bar, has_told_pace;
	pthread_mutex_t lock;
	atomic_uint_fast64_t next_ns;
};

struct bh_trace_flags {
	uint64_t min_bytes, hold_ns;
	bool leaks, ignores_seccomp;
	const char *types, *snapshot, *nif_folder;
};

// A number that is not given is BH_UNKNOWN.
struct bh_watch_flags {
	struct bh_thresholds thresholds;
	uint64_t quota_bytes;
	bool follows;
	const char *command, *metrics;
};

struct bh_invocation {
	const struct bh_command *command;
	const char *operands[8];
	struct bh_options options;
	bool is_json, wants_help, show_data, group, check, redact, is_csv, hurries;
	uint64_t limit, depth, jobs, max_size_bytes, over_ns, duration_ns, every_ns;
	const char *syntax, *sort, *path, *process, *output, *format, *node_name, *tables;
	struct bh_incident_choice incident;
	const char *shape, *table;
	char *const *command_line; // what follows --, for a command that runs one
	struct bh_finding_selection selection;
	const char *fail_on;
	struct bh_trace_flags trace;
	struct bh_watch_flags watch;
	bool wants_kept;
	uint64_t call_count; // in each round

	struct bh_console console;
	struct bh_source *source; // once opened
	struct bh_paste *paste;   // in its place, for a command that can read one
	uint64_t left_out_count;  // findings, by the selection
	int status;               // a bh_exit, or that of a command that we ran
};

struct bh_command {
	const char *name;
	const char *usage; // after the name
	const char *summary;
	const char *details; // with examples
	unsigned operand_count;
	unsigned flag_sets;
	struct bh_error *(*run)(struct bh_invocation *call);
	unsigned optional_count; // of the operands, the last
};

extern const struct bh_command bh_why_command, bh_nodes_command, bh_procs_command, bh_proc_command,
	bh_snap_command, bh_export_command, bh_calibrate_command, bh_bins_command, bh_ets_command,
	bh_memory_command, bh_trace_command, bh_watch_command, bh_top_command, bh_diff_command,
	bh_redact_command, bh_sql_command, bh_report_command, bh_find_value_command, bh_get_command,
	bh_tree_command, bh_rounds_command;

// `argv[0]` is not looked at.
struct bh_error *bh_parse_flags(struct bh_invocation *call, int argc, char **argv);
void bh_print_flags(FILE *out, unsigned flag_sets);

void bh_console_init(struct bh_console *console);
void bh_console_clear(struct bh_console *console); // removes the progress bar
void bh_console_warning(struct bh_console *console, const char *text);
void bh_console_error(struct bh_console *console, const struct bh_error *error);
struct bh_page bh_console_page(FILE *stream);

void bh_catch_lost_pages(void); // of a mapped file; ends the run with a message
// For commands that run until they are told to stop, and then have something to finish.
void bh_catch_signals(void);
int bh_caught_signal(void); // the last one, or 0

struct bh_error *bh_open_source(struct bh_invocation *call);
struct bh_error *bh_open_source_or_paste(struct bh_invocation *call);
struct bh_error *bh_check_output(const struct bh_invocation *call, bool is_binary);
struct bh_style bh_chosen_style(const struct bh_invocation *call); // by the flags alone
struct bh_style bh_style_of(const struct bh_invocation *call);     // and by the open source
// In a comparison, the warnings of the older source join those of the open one.
void bh_conclude_old_source(struct bh_invocation *call, struct bh_source *old);
// Call when the reading is done: prints the warnings, and says how to print the rest.
struct bh_report bh_begin_report(struct bh_invocation *call);
// The same for what is not the open source or paste.
struct bh_report bh_begin_report_about(struct bh_invocation *call, struct bh_description about,
				       struct bh_style style);
struct bh_json bh_begin_json(const struct bh_report *report); // on standard output
// Reads the open source as planned, and if that succeeds, prints.
struct bh_error *bh_with_reading(struct bh_invocation *call, const struct bh_reading_plan *plan,
				 void (*print)(struct bh_invocation *call,
					       struct bh_reading *reading));

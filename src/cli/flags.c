#include "cli/cli.h"

#include <getopt.h>

#define FIRST_FLAG 256
#define LEAST_THRESHOLD (64 * BH_KIB) // below it, most of an empty node would be findings

enum type {
	SWITCH,
	TEXT,
	TEXTS, // may be repeated
	CHOICE,
	COUNT,
	SIZE,
	RATE,
	TIME
};

struct flag {
	const char *name;
	char letter;
	unsigned set;
	enum type type;
	size_t offset;
	const char *value; // its name in the help; for a CHOICE, the choices
	const char *help;
};

#define AT(member) offsetof(struct bh_invocation, member)

static const struct flag flags[] = {
	{"check", 0, BH_FOR_WHY | BH_FOR_DIFF | BH_FOR_ROUNDS, SWITCH, AT(check), NULL,
	 "exit with 3 if a problem is found"},
	{"fail-on", 0, BH_FOR_WHY | BH_FOR_DIFF, CHOICE, AT(fail_on), "problem|suspect",
	 "the least grade that fails --check, which it implies"},
	{"threshold", 0, BH_FOR_WHY | BH_FOR_DIFF, SIZE, AT(selection.threshold_bytes), "SIZE",
	 "the least size of a finding (2% of the node, and 5M)"},
	{"only", 0, BH_FOR_WHY | BH_FOR_DIFF | BH_FOR_ROUNDS, TEXTS, AT(selection.only), "WHAT",
	 "a kind, cause, process, table or application; may be repeated"},
	{"ignore", 0, BH_FOR_WHY | BH_FOR_DIFF | BH_FOR_ROUNDS, TEXTS, AT(selection.ignored),
	 "WHAT", "leave out the findings about such a thing"},
	{"over", 0, BH_FOR_WHY, TIME, AT(over_ns), "TIME",
	 "watch the node for this long, and report growth"},
	{"incident", 0, BH_FOR_WHY | BH_FOR_REPORT, TEXT, AT(incident.id), "N",
	 "of a recording, the one to tell of (1, the worst)"},
	{"since", 0, BH_FOR_WHY | BH_FOR_REPORT, TIME, AT(incident.since_ns), "TIME",
	 "of a recording, only the incidents of its last TIME"},
	{"group", 0, BH_FOR_PROCS | BH_FOR_TOP, SWITCH, AT(group), NULL,
	 "one row for each kind of process"},
	{"sort", 0, BH_FOR_PROCS, TEXT, AT(sort), "KEY",
	 "memory, live, mailbox, messages, binary or count"},
	{"sort", 0, BH_FOR_TOP, TEXT, AT(sort), "KEY", "the column to sort by; see above"},
	{"path", 0, BH_FOR_PROC, TEXT, AT(path), "PATH", "look only at what is held there"},
	{"depth", 0, BH_FOR_PROC, COUNT, AT(depth), "N",
	 "how many steps of each path to follow (16)"},
	{"shape", 0, BH_FOR_FIND, TEXT, AT(shape), "SHAPE", "look for terms of this shape"},
	{"table", 0, BH_FOR_GET, TEXT, AT(table), "TABLE",
	 "print rows of this table, by name or id"},
	{"max-size", 0, BH_FOR_GET, SIZE, AT(max_size_bytes), "SIZE",
	 "of the text of each value (1M)"},
	{"path", 0, BH_FOR_EXPORT, TEXT, AT(path), "PATH", "write only the terms there"},
	{"kept", 0, BH_FOR_PROC, SWITCH, AT(wants_kept), NULL,
	 "with --json, add all that it keeps, shared binaries too"},
	{"format", 0, BH_FOR_EXPORT, CHOICE, AT(format), "terms|etf|pprof|sqlite|ndjson",
	 "what to write"},
	{"node-name", 0, BH_FOR_EXPORT, TEXT, AT(node_name), "NAME",
	 "for the node column (the node's own name)"},
	{"tables", 0, BH_FOR_EXPORT, TEXT, AT(tables), "NAMES",
	 "write only these tables, with commas (all)"},
	{"calls", 0, BH_FOR_ROUNDS, COUNT, AT(call_count), "N", "how many calls each round had"},
	{"csv", 0, BH_FOR_SQL, SWITCH, AT(is_csv), NULL, "print comma-separated values"},
	{"out", 'o', BH_FOR_WATCH, TEXT, AT(output), "DIR", "the folder to record in"},
	{"follow", 0, BH_FOR_WATCH, SWITCH, AT(watch.follows), NULL,
	 "when the node ends, wait for its successor"},
	{"growth", 0, BH_FOR_WATCH, RATE, AT(watch.thresholds.growth_bytes_per_second), "SIZE/s",
	 "trigger on this rate (a new high by 3%, and 16M, in 5s)"},
	{"process-size", 0, BH_FOR_WATCH, SIZE, AT(watch.thresholds.process_bytes), "SIZE",
	 "on a heap this large (a quarter of the node, and 128M)"},
	{"queue", 0, BH_FOR_WATCH, COUNT, AT(watch.thresholds.message_count), "N",
	 "on a mailbox this long (100000)"},
	{"total-size", 0, BH_FOR_WATCH, SIZE, AT(watch.thresholds.total_bytes), "SIZE",
	 "on this resident size (twice the first, and 256M more)"},
	{"near-limit", 0, BH_FOR_WATCH, COUNT, AT(watch.thresholds.limit_percent), "PERCENT",
	 "when the node has this much of what it can get (80)"},
	{"creep", 0, BH_FOR_WATCH, SIZE, AT(watch.thresholds.creep_bytes), "SIZE",
	 "when its floor has risen by this (an eighth, and 32M)"},
	{"cool-down", 0, BH_FOR_WATCH, TIME, AT(watch.thresholds.cool_down_ns), "TIME",
	 "after a trigger, only a graver one fires (5m)"},
	{"quota", 0, BH_FOR_WATCH, SIZE, AT(watch.quota_bytes), "SIZE",
	 "for the folder; the worst incident is kept longest (2G)"},
	{"run", 0, BH_FOR_WATCH, TEXT, AT(watch.command), "COMMAND",
	 "run on a trigger, with its facts in BEAMHEAP_* variables"},
	{"metrics", 0, BH_FOR_WATCH, TEXT, AT(watch.metrics), "FILE",
	 "keep Prometheus metrics there, for the node exporter"},
	{"redact", 0, BH_FOR_SNAP | BH_FOR_WATCH, SWITCH, AT(redact), NULL,
	 "save sizes and shapes, and none of the data"},
	{"every", 0, BH_FOR_TOP | BH_FOR_WATCH, TIME, AT(every_ns), "TIME",
	 "time between readings"},
	{"min-size", 0, BH_FOR_TRACE, SIZE, AT(trace.min_bytes), "SIZE",
	 "print allocations from this size (10M; none with --leaks)"},
	{"type", 0, BH_FOR_TRACE, TEXT, AT(trace.types), "TYPES",
	 "binary, heap, ets, native or other; with commas (all)"},
	{"leaks", 0, BH_FOR_TRACE, SWITCH, AT(trace.leaks), NULL,
	 "sample what is allocated and not freed"},
	{"for", 0, BH_FOR_TRACE | BH_FOR_TOP | BH_FOR_WATCH, TIME, AT(duration_ns), "TIME",
	 "end after this long"},
	{"snap-on-failure", 0, BH_FOR_TRACE, TEXT, AT(trace.snapshot), "FILE",
	 "hold the thread whose allocation fails, and save the node"},
	{"hold", 0, BH_FOR_TRACE, TIME, AT(trace.hold_ns), "TIME",
	 "the longest that thread is held (30s; at most 60s)"},
	{"via-nif", 0, BH_FOR_TRACE, TEXT, AT(trace.nif_folder), "DIR",
	 "no ptrace: write the probe there, for a remote shell to load"},
	{"ignore-seccomp", 0, BH_FOR_TRACE, SWITCH, AT(trace.ignores_seccomp), NULL,
	 "attach although a filter might forbid memfd_create"},
	{"process", 0, BH_FOR_WRITING, TEXT, AT(process), "PROCESS",
	 "a pid, a registered name, a label or a module"},
	{"output", 'o', BH_FOR_WRITING | BH_FOR_TRACE | BH_FOR_REPORT, TEXT, AT(output), "FILE",
	 "where to write; - is standard output"},
	{"max-size", 0, BH_FOR_EXPORT, SIZE, AT(max_size_bytes), "SIZE",
	 "refuse terms that are larger once sharing is lost"},
	{"limit", 0, BH_FOR_SHOWING, COUNT, AT(limit), "N", "rows in each list (20); 0 for all"},
	{"show-data", 0, BH_FOR_SHOWING, SWITCH, AT(show_data), NULL,
	 "show binaries, strings, numbers and the cookie"},
	{"syntax", 0, BH_FOR_SHOWING, CHOICE, AT(syntax), "erlang|elixir",
	 "default: as the node's code suggests"},
	{"max-pause", 0, BH_FOR_READING, TIME, AT(options.max_pause_ns), "TIME",
	 "longest stop of the schedulers (100ms); 0 forbids it"},
	{"max-park", 0, BH_FOR_READING, TIME, AT(options.max_park_ns), "TIME",
	 "time in all to hold idle dirty schedulers (1s); 0 forbids it"},
	{"freeze", 0, BH_FOR_READING, SWITCH, AT(options.freeze), NULL,
	 "stop the whole node, for one consistent picture"},
	{"max-memory", 0, BH_FOR_READING | BH_FOR_TRACE, SIZE, AT(options.max_memory_bytes), "SIZE",
	 "for all that beamheap keeps (half of what is free)"},
	{"read-swapped", 0, BH_FOR_READING, SWITCH, AT(options.read_swapped), NULL,
	 "also read what is in swap, which brings it back"},
	{"profile", 0, BH_FOR_READING, TEXT, AT(options.profile_path), "FILE",
	 "use this layout, from `calibrate --json`"},
	{"exe", 0, BH_FOR_READING, TEXT, AT(options.exe_path), "FILE",
	 "the beam.smp that a core is of, if it has moved"},
	{"debug-info", 0, BH_FOR_READING, TEXT, AT(options.debug_folder), "DIR",
	 "unstripped .beam files, to name variables and fields"},
	{"jobs", 0, BH_FOR_READING, COUNT, AT(jobs), "N",
	 "threads to use (one for each core that we may use, up to 8)"},
	{"hurry", 0, BH_FOR_READING, SWITCH, AT(hurries), NULL,
	 "do not slow down to leave a busy node its processors"},
	{"json", 0, BH_FOR_ALL, SWITCH, AT(is_json), NULL, "print one JSON object"},
	{"help", 'h', BH_FOR_ALL, SWITCH, AT(wants_help), NULL, "print this"},
};

void bh_print_flags(FILE *out, unsigned flag_sets)
{
	for (const struct flag *flag = flags; flag < flags + BH_COUNT(flags); flag++) {
		if (!(flag->set & flag_sets))
			continue;
		const char letter[] = {'-', flag->letter, ',', ' ', '\0'};
		BH_AUTO_FREE char *form = bh_format("%s--%s %s", flag->letter ? letter : "",
						    flag->name, flag->value ? flag->value : "");
		fprintf(out, "  %-22s  %s\n", form, flag->help);
	}
}

static bool is_choice(const char *choices, const char *text)
{
	BH_AUTO_FREE char *all = bh_format("|%s|", choices);
	BH_AUTO_FREE char *one = bh_format("|%s|", text);
	return !strchr(text, '|') && strstr(all, one);
}

static bool parse_rate(const char *text, uint64_t *bytes_per_second)
{
	size_t length = strcspn(text, "/");
	BH_AUTO_FREE char *size = bh_format("%.*s", (int)length, text);
	return (!text[length] || !strcmp(text + length, "/s")) &&
	       bh_parse_size(size, bytes_per_second);
}

static struct bh_error *set_flag(struct bh_invocation *call, const struct flag *flag,
				 const char *text)
{
	static const char *const examples[] = {[COUNT] = "a whole number",
					       [SIZE] = "a size, such as 512M or 2G",
					       [RATE] = "a size a second, such as 20M/s",
					       [TIME] = "a time, such as 100ms or 2s"};
	void *field = (char *)call + flag->offset;
	bool is_valid = true;
	if (flag->type == SWITCH)
		*(bool *)field = true;
	else if (flag->type == TEXTS)
		BH_PUSH(*(bh_choices *)field, text);
	else if (flag->type == TEXT || flag->type == CHOICE)
		*(const char **)field = text;
	else
		is_valid = (flag->type == COUNT  ? bh_parse_count
			    : flag->type == SIZE ? bh_parse_size
			    : flag->type == RATE ? parse_rate
						 : bh_parse_time)(text, field);
	if (is_valid && (flag->type != CHOICE || is_choice(flag->value, text)))
		return NULL;
	return bh_error_create(BH_USAGE, "--%s takes %s, not '%s'", flag->name,
			       flag->type == CHOICE ? flag->value : examples[flag->type], text);
}

// The common flags are accepted everywhere, so that a script can pass them to any command.
static bool is_accepted(const struct bh_command *command, const struct flag *flag)
{
	return flag->set & (command->flag_sets | BH_FOR_SHOWING | BH_FOR_READING);
}

static const struct flag *find_flag(const struct bh_command *command, int code)
{
	for (size_t i = 0; i < BH_COUNT(flags); i++) {
		if ((code == FIRST_FLAG + (int)i || code == flags[i].letter) &&
		    is_accepted(command, &flags[i]))
			return &flags[i];
	}
	return NULL;
}

static struct bh_error *refuse_flag(const struct bh_command *command, int code, const char *word)
{
	if (code == ':')
		return bh_error_create(BH_USAGE, "%s needs a value", word);
	struct bh_bytes name = {word + strspn(word, "-"), strcspn(word + strspn(word, "-"), "=")};
	for (size_t i = BH_COUNT(flags); i--;) {
		if (code == flags[i].letter || bh_bytes_are(name, flags[i].name))
			return bh_error_create(BH_USAGE, "--%s is not a flag of %s", flags[i].name,
					       command->name);
	}
	return bh_error_create(BH_USAGE, "unknown flag %s", word);
}

struct bh_error *bh_parse_flags(struct bh_invocation *call, int argc, char **argv)
{
	// Only its own, so that a flag of another command makes no abbreviation ambiguous.
	struct option options[BH_COUNT(flags) + 1] = {0};
	for (size_t i = 0, count = 0; i < BH_COUNT(flags); i++) {
		if (is_accepted(call->command, &flags[i]))
			options[count++] = (struct option){flags[i].name, flags[i].type != SWITCH,
							   NULL, FIRST_FLAG + (int)i};
	}
	call->watch = (struct bh_watch_flags){.thresholds = {.growth_bytes_per_second = BH_UNKNOWN,
							     .process_bytes = BH_UNKNOWN,
							     .message_count = BH_UNKNOWN,
							     .total_bytes = BH_UNKNOWN,
							     .limit_percent = BH_UNKNOWN,
							     .cool_down_ns = BH_UNKNOWN,
							     .creep_bytes = BH_UNKNOWN},
					      .quota_bytes = BH_UNKNOWN};
	for (int i = 1; i < argc && call->command->flag_sets & BH_FOR_TRACE; i++) {
		if (!strcmp(argv[i], "--")) {
			call->command_line = i + 1 < argc ? argv + i + 1 : NULL;
			argc = i;
		}
	}
	call->selection.threshold_bytes = BH_UNKNOWN;
	opterr = 0;
	for (int code = 0; (code = getopt_long(argc, argv, ":ho:", options, NULL)) != -1;) {
		const struct flag *flag = find_flag(call->command, code);
		if (!flag)
			return refuse_flag(call->command, code, argv[optind - 1]);
		BH_TRY(set_flag(call, flag, optarg));
	}
	if (call->selection.threshold_bytes < LEAST_THRESHOLD)
		return bh_error_create(BH_USAGE, "--threshold takes 64K or more");
	call->selection.threshold_bytes = bh_known(call->selection.threshold_bytes);
	unsigned given = (unsigned)(argc - optind);
	if (given > call->command->operand_count && !call->wants_help)
		return bh_error_create(BH_USAGE, "unexpected argument '%s'",
				       argv[optind + (int)call->command->operand_count]);
	if (given < call->command->operand_count - call->command->optional_count &&
	    !call->wants_help)
		return bh_error_create(BH_USAGE, "usage: beamheap %s %s", call->command->name,
				       call->command->usage);
	for (unsigned i = 0; i < bh_min(given, BH_COUNT(call->operands)); i++)
		call->operands[i] = argv[optind + (int)i];
	return NULL;
}

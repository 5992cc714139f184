#include "analysis/diagnosis/death.h"

#include "base/text_cursor.h"
#include "model/allocation_types.h"

#define LINE_WIDTH 88
#define DEEPEST_INDENT 12
#define MOST_LINES 40

static const struct kind {
	const char *phrase, *cause, *explanation;
	bool is_about_memory, has_reason;
} kinds[] = {
	{"no more index entries in atom_tab", "atom_table", "The atom table was full.", true},
	{"no more index entries in", "full_table",
	 "One of the VM's tables of modules, exports or funs was full, as happens when code is "
	 "generated without end.",
	 true},
	{"Failed to create", "thread",
	 "The system refused it a thread, for a limit on processes (ulimit -u, pids.max) or on "
	 "address space. Its own data was not the cause."},
	{"Crash dump requested by user", "requested",
	 "Someone asked for a dump, at the break menu."},
	{"Received SIGUSR1", "requested", "Someone asked for a dump, with SIGUSR1."},
	{"init terminating in do_boot", "boot", "Code that ran at boot failed.", false, true},
	{"terminating during boot", "boot", "Code that ran at boot failed.", false, true},
	{"ould not start kernel pid", "boot",
	 "A process of the kernel could not start, often for its configuration.", false, true},
	{"application_start_failure", "application", "A permanent application could not start.",
	 false, true},
	{"application_terminated", "application",
	 "A permanent application stopped, usually because its top supervisor gave up restarting.",
	 false, true},
	{"Kernel pid terminated", "kernel_process", "A process that the kernel needs ended.", false,
	 true},
};

// How far the term at the front reaches: to a comma or a closing bracket that is not its own.
static size_t term_length(struct bh_text_cursor text, size_t limit)
{
	size_t depth = 0;
	size_t at = 0;
	for (char quote = 0; at < bh_min(bh_left(text), limit); at++) {
		char next = text.at[at];
		if (quote)
			quote = next == quote ? '\0' : quote;
		else if (next == '"' || next == '\'')
			quote = next;
		else if (next == '{' || next == '[')
			depth++;
		else if ((next == ',' || next == '}' || next == ']') && !depth)
			break;
		else if (next == '}' || next == ']')
			depth--;
	}
	return at;
}

// What fits on a line stays whole. The parts of anything longer go under its opening bracket.
static void lay_out(bh_strings *lines, struct bh_text_cursor text)
{
	for (size_t depth = 0; text.at < text.end && lines->count < MOST_LINES;) {
		if (strchr(",]} \n", *text.at)) {
			depth -= depth && strchr("]}", *text.at);
			text.at++;
			continue;
		}
		int indent = (int)bh_min(depth, DEEPEST_INDENT) * 2;
		size_t length = term_length(text, LINE_WIDTH + 1 - (size_t)indent);
		if (length + (size_t)indent <= LINE_WIDTH || !strchr("{[", *text.at)) {
			length = term_length(text, SIZE_MAX);
			bh_strings_add(lines, "%*s%.*s", indent, "", (int)length, text.at);
			text.at += length;
			continue;
		}
		text.at++;
		// A tuple's tag is the heading of the rest.
		bool has_tag = text.at[-1] == '{' && text.at < text.end && !strchr("{[", *text.at);
		length = has_tag ? term_length(text, SIZE_MAX) : 0;
		if (length)
			bh_strings_add(lines, "%*s%.*s:", indent, "", (int)length, text.at);
		else
			bh_strings_add(lines, "%*s%s", indent, "",
				       text.at[-1] == '[' ? "[...]:" : "{...}:");
		text.at += length;
		depth++;
	}
}

static void read_reason(struct bh_death *death, struct bh_text_cursor slogan)
{
	bh_skip_past(&slogan, "(application_controller) ");
	bh_take_until(&slogan, '(');
	slogan.end -= bh_left(slogan) && slogan.end[-1] == ')';
	// Recent releases print the term into a string, and then print that.
	BH_AUTO_TEXT bh_text plain = {0};
	bool is_quoted = bh_eat(&slogan, "\"");
	while (slogan.at < slogan.end) {
		char next = bh_next_char(&slogan);
		if (is_quoted && next == '"')
			break;
		BH_PUSH(plain, is_quoted && next == '\\' && bh_eat(&slogan, "\"") ? '"' : next);
	}
	const char *text = bh_text_string(&plain);
	if (*text == '{' || *text == '[')
		lay_out(&death->reason, (struct bh_text_cursor){text, text + plain.count});
	else if (*text)
		bh_strings_add(&death->reason, "%s", text);
}

// eheap_alloc: Cannot allocate 1824525600 bytes of memory (of type "heap").
static bool read_request(struct bh_death *death, struct bh_text_cursor slogan)
{
	struct bh_text_cursor allocator = bh_take_until(&slogan, ':');
	if (!bh_eat(&slogan, " Cannot allocate ") && !bh_eat(&slogan, " Cannot reallocate "))
		return false;
	death->request_bytes = bh_min(bh_take_digits(&slogan), INT64_MAX);
	bh_take_until(&slogan, '"');
	death->allocator = bh_copy_of(allocator);
	death->type = bh_copy_of(bh_take_until(&slogan, '"'));
	const char *meaning = bh_explain_allocation(death->type);
	death->cause = "allocation";
	death->is_about_memory = true;
	death->explanation = bh_format(
		"It ran out of memory: the system refused it %s%s for a block of type %s%s%s%s.",
		death->request_bytes == INT64_MAX ? "at least " : "",
		bh_show_size(death->request_bytes).text, death->type, meaning ? " (" : "",
		meaning ? meaning : "", meaning ? ")" : "");
	return true;
}

void bh_death_init(struct bh_death *death, const struct bh_crash *crash)
{
	struct bh_text_cursor slogan = {crash->slogan, crash->slogan + strlen(crash->slogan)};
	*death = (struct bh_death){.slogan = crash->slogan, .request_bytes = BH_UNKNOWN};
	if (read_request(death, slogan))
		return;
	static const struct kind other = {.phrase = NULL,
					  .cause = "other",
					  .explanation = "Its code called erlang:halt/1 with a "
							 "text, which --show-data shows, or the VM "
							 "stopped on an error of its own."};
	const struct kind *kind = kinds;
	while (kind < kinds + BH_COUNT(kinds) && !bh_contains(slogan, kind->phrase))
		kind++;
	kind = kind < kinds + BH_COUNT(kinds) ? kind : &other;
	death->cause = kind->cause;
	death->phrase = kind->phrase;
	death->is_about_memory = kind->is_about_memory;
	death->explanation =
		bh_format("%s%s", kind->explanation,
			  kind->is_about_memory ? "" : " It was not for want of memory in the VM.");
	if (kind->has_reason)
		read_reason(death, slogan);
}

void bh_death_deinit(struct bh_death *death)
{
	free(death->explanation);
	free(death->allocator);
	free(death->type);
	bh_strings_deinit(&death->reason);
}

#include "source/crash_dump/slogan.h"

#include "term/syntax.h"

#include <ctype.h>

#define HIDDEN "[hidden]"
#define PUNCTUATION "{}[]|,() \n"

// How the slogans begin that are all the VM's own.
static const char *const own_openings[] = {
	"no more index entries in ",
	"Failed to create ",
	"Crash dump requested by user",
	"Received SIGUSR1",
	"Out of memory",
	"Absurdly large distribution ",
	"erl_child_setup ",
	"Too many processes",
	"Unexpected error ",
	"Internal error",
	"Could not allocate ",
};

// How those begin that go on with a reason. All but the first two name a process before it.
static const char *const reason_openings[] = {
	"init terminating in do_boot", "Runtime terminating during boot", "Kernel pid terminated",
	"Could not start kernel pid",  "could not start kernel pid",
};

struct hider {
	struct bh_dump *dump;
	bh_text out;
	// Some releases print a string without its quotes, and then it looks like an atom.
	bool quotes_strings;
};

static bool lists_atom(const struct bh_dump *dump, struct bh_bytes name)
{
	BH_AUTO_FREE char *line = bh_format("\n%.*s", (int)name.size, name.at);
	BH_EACH(section, dump->sections) {
		struct bh_text_cursor atoms = bh_dump_text(dump, section->body);
		for (atoms.at--; section->kind == BH_SECTION_ATOMS && bh_skip_past(&atoms, line);) {
			if (bh_left(atoms) && strchr("\r\n", *atoms.at))
				return true;
		}
	}
	return false;
}

// To its closing quote, or to the end. False in that case.
static bool skip_quoted(struct bh_text_cursor *text)
{
	for (char quote = bh_next_char(text), next = 0; bh_left(*text);) {
		if ((next = bh_next_char(text)) == quote)
			return true;
		text->at += next == '\\' && bh_left(*text);
	}
	return false;
}

static void skip_binary(struct bh_text_cursor *text)
{
	while (bh_left(*text) && !bh_eat(text, ">>")) {
		if (*text->at == '"')
			skip_quoted(text);
		else
			text->at++;
	}
}

static bool is_identity(struct bh_text_cursor word)
{
	if (!bh_eat(&word, "<") && !bh_eat(&word, "#Port<") && !bh_eat(&word, "#Ref<"))
		return false;
	while (bh_at_digit(word) || bh_eat(&word, "."))
		bh_take_digits(&word);
	return bh_eat(&word, ">") && !bh_left(word);
}

// A word is whatever stands between punctuation. One that the end cuts may be part of anything.
static void put_word(struct hider *hider, struct bh_text_cursor word, bool is_cut)
{
	BH_AUTO_TEXT bh_text name = {0};
	struct bh_text_cursor rest = word;
	bh_take_printed_name(&rest, &name);
	struct bh_bytes text = {.at = bh_text_string(&name), .size = name.count};
	struct bh_bytes plain = bh_plain_atom_text(&hider->dump->node, (struct bh_style){0}, text);
	bool is_atom = !is_cut && !bh_left(rest) &&
		       (hider->quotes_strings ? islower((unsigned char)*word.at) || *word.at == '\''
					      : isalpha((unsigned char)*text.at) &&
							lists_atom(hider->dump, bh_rest(word)));
	if (is_atom && plain.at != text.at)
		bh_put_atom_text(&hider->out, plain, false);
	else if (is_atom || is_identity(word))
		bh_text_append(&hider->out, word.at, bh_left(word));
	else
		BH_PUSH(hider->out, '_');
}

static void put_reason(struct hider *hider, struct bh_text_cursor text)
{
	while (bh_left(text)) {
		struct bh_text_cursor word = text;
		if (strchr(PUNCTUATION, *text.at)) {
			BH_PUSH(hider->out, bh_next_char(&text));
		} else if (bh_eat(&text, "#{") || bh_eat(&text, "=>") || bh_eat(&text, "...")) {
			bh_text_append(&hider->out, word.at, (size_t)(text.at - word.at));
		} else if (bh_eat(&text, "<<")) {
			skip_binary(&text);
			bh_text_add(&hider->out, "<<_>>");
		} else if (*text.at == '"') {
			skip_quoted(&text);
			bh_text_add(&hider->out, "\"_\"");
		} else {
			if (*text.at == '\'')
				skip_quoted(&text);
			while (bh_left(text) && !strchr(PUNCTUATION "\"", *text.at))
				text.at++;
			word.end = text.at;
			put_word(hider, word, !bh_left(text));
		}
	}
}

// Recent releases print the term into a string, and then print that.
static void unquote(struct bh_text_cursor text, bh_text *term)
{
	while (bh_left(text)) {
		char next = bh_next_char(&text);
		bool is_escape = next == '\\' && bh_left(text) && strchr("\"\\", *text.at);
		if (next != '"')
			BH_PUSH(*term, is_escape ? bh_next_char(&text) : next);
	}
}

// "eheap_alloc: Cannot allocate 1824525600 bytes of memory (of type "heap")."
static bool is_failed_allocation(struct bh_text_cursor text)
{
	struct bh_text_cursor allocator = bh_take_until(&text, ':');
	return bh_contains(allocator, "_alloc") && !bh_contains(allocator, " ") &&
	       (bh_eat(&text, " Cannot allocate ") || bh_eat(&text, " Cannot reallocate "));
}

char *bh_hide_slogan(struct bh_dump *dump, const char *slogan)
{
	struct bh_text_cursor text = {.at = slogan, .end = slogan + strlen(slogan)};
	bool is_own = is_failed_allocation(text);
	bool has_reason = false;
	for (size_t i = 0; i < BH_COUNT(own_openings); i++)
		is_own |= bh_starts_with(slogan, own_openings[i]);
	for (size_t i = 0; i < BH_COUNT(reason_openings) && !has_reason; i++)
		has_reason = bh_eat(&text, reason_openings[i]);
	if (!has_reason)
		return bh_format("%s", is_own ? slogan : HIDDEN);

	// The application controller formats its reason itself, and quotes its strings.
	struct hider hider = {.dump = dump};
	hider.quotes_strings = bh_eat(&text, " (application_controller) (");
	bh_text_append(&hider.out, slogan, (size_t)(text.at - slogan));
	BH_AUTO_TEXT bh_text term = {0};
	if (hider.quotes_strings && bh_eat(&text, "\"")) {
		unquote(text, &term);
		text = (struct bh_text_cursor){.at = bh_text_string(&term),
					       .end = term.at + term.count};
	}
	hider.quotes_strings &= bh_left(text) && *text.at == '{';
	put_reason(&hider, text);
	return bh_text_take(&hider.out);
}

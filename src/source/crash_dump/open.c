#include "source/crash_dump/open.h"

#include "source/crash_dump/heap.h"
#include "source/crash_dump/steps.h"

#define FIRST_LINE "=erl_crash_dump:"
#define FIRST_LINE_TO_R8 "<Erlang crash dump>"
#define FIRST_WITH_LITERALS 21 // the release
#define LONGEST_PREAMBLE (16 * BH_KIB)

// A byte order mark, a prompt or empty lines may come first. NULL if the line is not there.
static const char *find_line(struct bh_bytes text, const char *prefix)
{
	struct bh_text_cursor rest = {text.at, text.at + bh_min(text.size, LONGEST_PREAMBLE)};
	bh_eat(&rest, "\xef\xbb\xbf");
	for (const char *first = rest.at; bh_skip_past(&rest, prefix);) {
		const char *line = rest.at - strlen(prefix);
		if (line == first || line[-1] == '\n' || line[-1] == '\r')
			return line;
	}
	return NULL;
}

static struct bh_error *check_line_ends(struct bh_text_cursor text)
{
	text.end = text.at + bh_min(bh_left(text), LONGEST_PREAMBLE);
	if (!bh_contains(bh_take_line(&text), "\r"))
		return NULL;
	return bh_error_hint(
		bh_error_create(BH_FAILED,
				"it is a crash dump whose lines end in a carriage return alone"),
		"Convert it: tr '\\r' '\\n' <OLD >NEW");
}

bool bh_dump_recognise(struct bh_bytes start)
{
	return find_line(start, FIRST_LINE) || find_line(start, FIRST_LINE_TO_R8);
}

bool bh_mentions_dump(struct bh_bytes bytes)
{
	return memmem(bytes.at, bytes.size, BH_DUMP_MARK, sizeof(BH_DUMP_MARK) - 1) ||
	       memmem(bytes.at, bytes.size, BH_WIDE_DUMP_MARK, sizeof(BH_WIDE_DUMP_MARK) - 1);
}

// A VM that has written its allocators goes on to its modules, and from OTP 21 to its literals.
static void look_for_hole(struct bh_dump *dump)
{
	bool has_modules = bh_dump_has_section(dump, BH_SECTION_MODULE);
	bool lacks_summaries = dump->has_stray_terms;
	if (!dump->is_cut_off && bh_dump_has_section(dump, BH_SECTION_ALLOCATOR)) {
		lacks_summaries |= !has_modules;
		dump->has_hole = dump->node.release >= FIRST_WITH_LITERALS && !dump->literals.start;
	}
	dump->has_hole |= lacks_summaries;
	dump->crash.has_all_summaries =
		!lacks_summaries && (!dump->is_cut_off || has_modules ||
				     bh_dump_has_section(dump, BH_SECTION_OWN_NODE));
}

struct bh_error *bh_dump_init(struct bh_dump *dump, struct bh_bytes text, bool is_mapped,
			      unsigned jobs)
{
	const char *start = find_line(text, FIRST_LINE);
	*dump = (struct bh_dump){
		.text = {start, text.at + text.size}, .is_mapped = is_mapped, .jobs = jobs};
	if (!start && !find_line(text, FIRST_LINE_TO_R8))
		return bh_error_create(BH_FAILED, "it changed while it was read");
	if (!start)
		return bh_error_create(BH_FAILED,
				       "it is a crash dump in the format of OTP R8 or older, which "
				       "has no sections; beamheap reads those of R10 and later");
	BH_TRY(check_line_ends(dump->text));
	struct bh_text_cursor version = {start + strlen(FIRST_LINE), dump->text.end};
	uint64_t major = bh_take_digits(&version);
	dump->is_base64 = major || (bh_eat(&version, ".") && bh_take_digits(&version) >= 5);
	bh_symbols_init(&dump->symbols);
	BH_TRY(bh_dump_index(dump));
	BH_TRY(bh_dump_read_head(dump));
	look_for_hole(dump);
	bh_dump_init_node(dump);
	bh_dump_read_summaries(dump);
	bh_dump_load_literals(dump);
	return NULL;
}

void bh_dump_deinit(struct bh_dump *dump)
{
	bh_crash_deinit(&dump->crash);
	bh_symbols_deinit(&dump->symbols);
	bh_map_deinit(&dump->binary_index);
	bh_map_deinit(&dump->literal_index);
	free(dump->node.cookies.at);
	free(dump->processes.at);
	free(dump->binaries.at);
	free(dump->sections.at);
	free(dump->literal_words.at);
}

#include "text/dump/open.h"

#include "model/servers.h"
#include "text/dump/heap.h"
#include "text/dump/steps.h"

#define FIRST_LINE "=erl_crash_dump:"
#define FIRST_LINE_TO_R8 "<Erlang crash dump>"
#define LONGEST_PREAMBLE (16 * BH_KIB)

// A byte order mark, a prompt or empty lines may come first. NULL if the line is not there.
static const char *find_line(struct bh_bytes text, const char *prefix)
{
	struct bh_reel rest = {text.at, text.at + bh_min(text.size, LONGEST_PREAMBLE)};
	bh_eat(&rest, "\xef\xbb\xbf");
	for (const char *first = rest.at; bh_skip_past(&rest, prefix);) {
		const char *line = rest.at - strlen(prefix);
		if (line == first || line[-1] == '\n' || line[-1] == '\r')
			return line;
	}
	return NULL;
}

static struct bh_error *check_line_ends(struct bh_reel text)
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

static void find_cookie(struct bh_dump *dump)
{
	bh_term auth = bh_intern_atom(&dump->symbols, NULL, bh_bytes_of("auth"));
	BH_EACH(dumped, dump->processes) {
		if (dumped->vitals.name != auth)
			continue;
		struct bh_builder *builder = bh_builder_create(dump);
		bh_note_cookie(bh_dump_load(builder, dumped, 1));
		bh_builder_destroy(builder);
		return;
	}
}

struct bh_error *bh_dump_init(struct bh_dump *dump, struct bh_bytes text, bool is_mapped,
			      unsigned jobs)
{
	const char *start = find_line(text, FIRST_LINE);
	*dump = (struct bh_dump){
		.text = {start, text.at + text.size}, .is_mapped = is_mapped, .jobs = jobs};
	if (!start)
		return bh_error_create(BH_FAILED,
				       "it is a crash dump in the format of OTP R8 or older, which "
				       "has no sections; beamheap reads those of R10 and later");
	BH_TRY(check_line_ends(dump->text));
	struct bh_reel version = {start + strlen(FIRST_LINE), dump->text.end};
	uint64_t major = bh_take_digits(&version);
	dump->is_base64 = major || (bh_eat(&version, ".") && bh_take_digits(&version) >= 5);
	bh_symbols_init(&dump->symbols);
	BH_TRY(bh_dump_index(dump));
	BH_TRY(bh_dump_read_head(dump));
	dump->crash.has_all_summaries = !dump->is_cut_off ||
					bh_dump_has_section(dump, BH_SECTION_OWN_NODE) ||
					bh_dump_has_section(dump, BH_SECTION_MODULE);
	bh_dump_init_node(dump);
	bh_dump_read_summaries(dump);
	bh_dump_load_literals(dump);
	find_cookie(dump);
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

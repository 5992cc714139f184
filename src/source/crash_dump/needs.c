#include "source/crash_dump/needs.h"

#include "base/budget.h"

#define MOST_PER_CHARACTER 32
#define STEP_BYTES (4 * BH_MIB)
#define BYTES_PER_LINE 32 // its address and term, its link, and its place in the table of addresses
#define BOX_BYTES 24      // besides the elements or the data
#define SPARE_SHARE 8     // of an array that has grown
#define GRAPH_SHARE 3

uint64_t bh_dump_most_needed(struct bh_section text)
{
	return (text.end - text.start) * MOST_PER_CHARACTER;
}

// A tuple and a map say how many elements they have, each of which takes two characters or more.
static uint64_t built_bytes(struct bh_text_cursor line)
{
	uint64_t size = bh_left(line);
	bh_take_until(&line, ':');
	if (bh_eat(&line, "l"))
		return 2 * BH_WORD;
	if (bh_eat(&line, "t"))
		return (1 + bh_min(bh_take_hex(&line), size / 2)) * BH_WORD;
	if (bh_eat(&line, "Mf") || bh_eat(&line, "Mn"))
		return BOX_BYTES + bh_min(bh_take_hex(&line), size / 2) * BH_WORD;
	return BOX_BYTES + bh_left(line);
}

// A line may be most of the file, so its end is sought in steps, which are released.
static const char *end_of_line(const struct bh_dump *dump, struct bh_text_cursor text,
			       const char **released)
{
	size_t step = bh_budget_scale(STEP_BYTES);
	for (const char *end = NULL;; text.at += step) {
		if ((size_t)(text.at - *released) >= step) {
			bh_dump_release(dump,
					(struct bh_section){.start = *released - dump->text.at,
							    .end = text.at - dump->text.at});
			*released = text.at;
		}
		if ((end = memchr(text.at, '\n', bh_min(bh_left(text), step))))
			return end + 1;
		if (bh_left(text) <= step)
			return text.end;
	}
}

uint64_t bh_dump_needed(const struct bh_dump *dump, struct bh_section text)
{
	uint64_t built = 0;
	uint64_t lines = 0;
	uint64_t longest = 0; // is resident while it is parsed
	struct bh_text_cursor rest = bh_dump_text(dump, text);
	for (const char *released = rest.at; bh_left(rest); lines++) {
		struct bh_text_cursor line = {.at = rest.at,
					      .end = end_of_line(dump, rest, &released)};
		built += built_bytes(line);
		longest = bh_max(longest, bh_left(line));
		rest.at = line.end;
	}
	bh_dump_release(dump, text);
	uint64_t arrays = built + lines * BYTES_PER_LINE;
	return arrays + arrays / SPARE_SHARE + bh_max(built / GRAPH_SHARE, longest);
}

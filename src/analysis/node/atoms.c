// Atoms are numbered as they are made and never freed, so the last ones show what makes them.
#include "analysis/node/summaries.h"

#include <ctype.h>
#include <xxhash.h>

#define SAMPLED_ATOMS 2000
#define SHOWN_ATOMS 3
#define SHORTEST_PREFIX 3

void bh_put_pattern(bh_text *out, struct bh_bytes name)
{
	for (size_t at = 0, end = 0; at < name.size; at = end) {
		bool has_digit = false;
		for (end = at; end < name.size && isalnum((unsigned char)name.at[end]); end++)
			has_digit |= isdigit((unsigned char)name.at[end]) != 0;
		end += end == at;
		if (has_digit)
			BH_PUSH(*out, '*');
		else
			bh_text_append(out, name.at + at, end - at);
	}
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static void find_commonest(struct bh_atom_row *atoms, const bh_strings *names)
{
	struct bh_map counts = {0};
	BH_EACH(name, *names) {
		BH_AUTO_TEXT bh_text pattern = {0};
		bh_put_pattern(&pattern, bh_bytes_of(*name));
		uint64_t count = ++*bh_map_at(&counts, XXH3_64bits(pattern.at, pattern.count));
		if (count > atoms->pattern_count) {
			free(atoms->pattern);
			atoms->pattern = bh_text_take(&pattern);
			atoms->pattern_count = count;
		}
	}
	bh_map_deinit(&counts);
}

// In a sorted list, what half of the names begin with is what the two ends of some half do.
static void find_prefix(struct bh_atom_row *atoms, bh_strings *names)
{
	BH_SORT(*names, compare_names);
	size_t half = names->count / 2;
	const char *prefix = "";
	size_t longest = 0;
	for (size_t i = 0; i + half < names->count; i++) {
		size_t length = 0;
		while (names->at[i][length] && names->at[i][length] == names->at[i + half][length])
			length++;
		prefix = length > longest ? names->at[i] : prefix;
		longest = bh_max(longest, length);
	}
	while (longest && (prefix[longest] & 0xc0) == 0x80)
		longest--;
	if (longest < SHORTEST_PREFIX)
		return;
	free(atoms->pattern);
	atoms->pattern = bh_format("%.*s*", (int)longest, prefix);
	atoms->pattern_count = 0;
	BH_EACH(name, *names)
		atoms->pattern_count += !strncmp(*name, prefix, longest);
}

void bh_study_atoms(struct bh_atom_row *atoms, struct bh_node *node, struct bh_style style)
{
	bh_strings names = {0};
	// A crash dump may end before its atoms do.
	while (atoms->sample_count < bh_min(atoms->count, SAMPLED_ATOMS) &&
	       bh_atom_text(node, bh_make_atom(atoms->count - atoms->sample_count - 1)).at)
		atoms->sample_count++;
	for (uint64_t i = 1; i <= atoms->sample_count; i++) {
		struct bh_bytes name = bh_plain_atom(node, style, bh_make_atom(atoms->count - i));
		bh_strings_add(&names, "%.*s", (int)name.size, name.at);
		if (i <= SHOWN_ATOMS)
			bh_strings_add(&atoms->newest, "%s", BH_LAST(names));
	}
	find_commonest(atoms, &names);
	// A lone * says nothing, and a prefix may say more.
	if (atoms->pattern_count * 2 < atoms->sample_count || !atoms->pattern ||
	    !strcmp(atoms->pattern, "*"))
		find_prefix(atoms, &names);
	if (atoms->pattern_count * 2 < atoms->sample_count) {
		free(atoms->pattern);
		atoms->pattern = NULL;
		atoms->pattern_count = 0;
	}
	// A redacted snapshot has too few atoms to tell from, and has the answer instead.
	const struct bh_atom_pattern *stored = node->atom_pattern;
	if (stored) {
		free(atoms->pattern);
		atoms->pattern = stored->text ? bh_format("%s", stored->text) : NULL;
		atoms->pattern_count = stored->count;
		atoms->sample_count = stored->sample_count;
	}
	bh_strings_deinit(&names);
}

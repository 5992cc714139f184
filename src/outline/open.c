#include "outline/open.h"

#include "model/syntax.h"

static struct bh_error *add_literals(struct bh_outline *outline, struct bh_term_reader *reader,
				     const struct bh_unit_entry *unit)
{
	BH_AUTO_FREE char *bytes = NULL;
	BH_TRY(bh_outline_load(outline, unit, 0, &bytes, &reader->tape));
	while (reader->tape.at < reader->tape.end)
		bh_outline_read_term(reader);
	return reader->tape.has_fault ? bh_outline_malformed("literals") : NULL;
}

static struct bh_error *read_literals(struct bh_outline *outline)
{
	const struct bh_snapshot *snapshot = outline->file.snapshot;
	uint64_t words = BH_FIRST_LITERAL;
	BH_EACH(unit, snapshot->units) {
		words += unit->kind == BH_UNIT_LITERALS ? bh_min(unit->size_words, BH_OUTLINE_HEAP)
							: 0;
		if (words > outline->file.max_memory_bytes / BH_WORD)
			return bh_error_create(BH_TOO_LARGE,
					       "its literals take more than --max-memory");
	}
	outline->node.literals = (struct bh_span){BH_OUTLINE_LITERALS, words * BH_WORD};
	outline->literals = bh_bulk_create(words * BH_WORD);
	outline->literals[0] = BH_NIL_TERM; // no header
	struct bh_term_reader reader = {outline, .base = BH_OUTLINE_LITERALS,
					.words = outline->literals, .size_words = words,
					.used_words = BH_FIRST_LITERAL};
	struct bh_error *error = NULL;
	BH_EACH(unit, snapshot->units) {
		if (unit->kind == BH_UNIT_LITERALS && !error)
			error = add_literals(outline, &reader, unit);
	}
	free(reader.open.at);
	return error;
}

static char *copy_text(const json_t *json)
{
	return bh_format("%s", json_is_string(json) ? json_string_value(json) : "");
}

static void read_crash(struct bh_outline *outline, const json_t *json)
{
	struct bh_crash *crash = &outline->lists.crash;
	outline->has_crash = true;
	outline->tallies = bh_alloc(outline->file.snapshot->units.count, sizeof(*outline->tallies));
	crash->slogan = copy_text(json_object_get(json, "slogan"));
	crash->date = copy_text(json_object_get(json, "date"));
	bh_strings_from_json(json_object_get(json, "libraries"), &crash->libraries);
}

struct bh_error *bh_outline_create(const struct bh_outline_file *file, const json_t *description,
				   struct bh_outline **created)
{
	struct bh_outline *outline = *created = bh_alloc(1, sizeof(*outline));
	outline->file = *file;
	BH_TRY(bh_outline_init_node(outline, description));
	const struct bh_unit_entry *lists = NULL;
	BH_EACH(unit, file->snapshot->units)
		lists = unit->kind == BH_UNIT_LISTS ? unit : lists;
	if (!lists)
		return bh_outline_malformed("directory");
	BH_TRY(bh_outline_read_lists(outline, json_object_get(description, "fields"), lists));
	bh_strings_from_json(json_object_get(description, "problems"),
			     &outline->lists.stores.problems);
	bh_strings_from_json(json_object_get(description, "libraries"),
			     &outline->lists.account.libraries);
	if (json_is_object(json_object_get(description, "crash")))
		read_crash(outline, json_object_get(description, "crash"));
	return read_literals(outline);
}

void bh_outline_destroy(struct bh_outline *outline)
{
	if (!outline)
		return;
	bh_lists_deinit(&outline->lists);
	for (enum bh_record_kind kind = 0; kind < BH_RECORD_KINDS; kind++)
		free(outline->columns[kind].at);
	free(outline->list_bytes);
	free(outline->texts.at);
	bh_map_deinit(&outline->atoms);
	bh_bulk_destroy(outline->literals, outline->node.literals.size);
	free(outline->node.cookies.at);
	free(outline->tallies);
	free(outline);
}

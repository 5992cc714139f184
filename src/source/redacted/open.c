#include "source/redacted/open.h"

#include "term/syntax.h"

static struct bh_error *add_literals(struct bh_redacted *redacted, struct bh_term_reader *reader,
				     const struct bh_unit_entry *unit)
{
	BH_AUTO_FREE char *bytes = NULL;
	BH_TRY(bh_redacted_load(redacted, unit, 0, &bytes, &reader->tape));
	while (reader->tape.at < reader->tape.end)
		bh_redacted_read_term(reader);
	return reader->tape.has_fault ? bh_redacted_malformed("literals") : NULL;
}

static struct bh_error *read_literals(struct bh_redacted *redacted)
{
	const struct bh_snapshot *snapshot = redacted->file.snapshot;
	uint64_t words = BH_FIRST_LITERAL;
	BH_EACH(unit, snapshot->units) {
		words += unit->kind == BH_UNIT_LITERALS ? bh_min(unit->size_words, BH_REDACTED_HEAP)
							: 0;
		if (words > redacted->file.max_memory_bytes / BH_WORD)
			return bh_error_create(BH_TOO_LARGE,
					       "its literals take more than --max-memory");
	}
	redacted->node.literals = (struct bh_span){BH_REDACTED_LITERALS, words * BH_WORD};
	redacted->literals = bh_bulk_create(words * BH_WORD);
	redacted->literals[0] = BH_NIL_TERM; // no header
	struct bh_term_reader reader = {.redacted = redacted,
					.base = BH_REDACTED_LITERALS,
					.words = redacted->literals,
					.size_words = words,
					.used_words = BH_FIRST_LITERAL};
	struct bh_error *error = NULL;
	BH_EACH(unit, snapshot->units) {
		if (unit->kind == BH_UNIT_LITERALS && !error)
			error = add_literals(redacted, &reader, unit);
	}
	free(reader.open.at);
	return error;
}

static char *copy_text(const json_t *json)
{
	return bh_format("%s", json_is_string(json) ? json_string_value(json) : "");
}

static void read_crash(struct bh_redacted *redacted, const json_t *json)
{
	struct bh_crash *crash = &redacted->lists.crash;
	redacted->has_crash = true;
	redacted->tallies =
		bh_alloc(redacted->file.snapshot->units.count, sizeof(*redacted->tallies));
	crash->slogan = copy_text(json_object_get(json, "slogan"));
	crash->date = copy_text(json_object_get(json, "date"));
	bh_strings_from_json(json_object_get(json, "libraries"), &crash->libraries);
}

struct bh_error *bh_redacted_create(const struct bh_redacted_file *file, const json_t *description,
				    struct bh_redacted **created)
{
	struct bh_redacted *redacted = *created = bh_alloc(1, sizeof(*redacted));
	redacted->file = *file;
	BH_TRY(bh_redacted_init_node(redacted, description));
	const struct bh_unit_entry *lists = NULL;
	BH_EACH(unit, file->snapshot->units)
		lists = unit->kind == BH_UNIT_LISTS ? unit : lists;
	if (!lists)
		return bh_redacted_malformed("directory");
	BH_TRY(bh_redacted_read_lists(redacted, json_object_get(description, "fields"), lists));
	bh_strings_from_json(json_object_get(description, "problems"),
			     &redacted->lists.stores.problems);
	bh_strings_from_json(json_object_get(description, "libraries"),
			     &redacted->lists.usage.libraries);
	if (json_is_object(json_object_get(description, "crash")))
		read_crash(redacted, json_object_get(description, "crash"));
	return read_literals(redacted);
}

void bh_redacted_destroy(struct bh_redacted *redacted)
{
	if (!redacted)
		return;
	bh_lists_deinit(&redacted->lists);
	for (enum bh_record_kind kind = 0; kind < BH_RECORD_KINDS; kind++)
		free(redacted->columns[kind].at);
	free(redacted->list_bytes);
	free(redacted->texts.at);
	bh_map_deinit(&redacted->atoms);
	bh_bulk_destroy(redacted->literals, redacted->node.literals.size);
	free(redacted->node.cookies.at);
	free(redacted->tallies);
	free(redacted);
}

#include "output/sql/sheets.h"

struct writing {
	bh_sheets *sheets;
	struct bh_sheet_writer *writer;
	struct bh_spelling spelling;
	bh_slices slices;
	bh_text scratch;
};

static struct bh_error *check_choice(const struct bh_catalog *catalog,
				     const struct bh_relation *relation)
{
	BH_TRY(bh_check_relation(catalog, relation));
	if (catalog->only.pid && relation->needs & (BH_NEED_STORES | BH_NEED_FINDINGS))
		return bh_error_create(BH_USAGE,
				       "the table %s is of the whole node, not of --process",
				       relation->name);
	if (relation->scope == BH_IN_ANATOMY && !bh_catalog_is_one_process(catalog))
		return bh_error_create(BH_USAGE,
				       "the table %s is of one process: name it with --process",
				       relation->name);
	return NULL;
}

static struct bh_error *choose(const struct bh_catalog *catalog, const char *names, bool *is_chosen)
{
	for (const char *at = names; *(at += strspn(at, ", ")); at += strcspn(at, ", ")) {
		struct bh_bytes name = {at, strcspn(at, ", ")};
		const struct bh_relation *relation = bh_find_relation(name);
		if (!relation) {
			BH_AUTO_TEXT bh_text all = {0};
			bh_say_relations(&all);
			return bh_error_hint(bh_error_create(BH_USAGE, "no such table: %.*s",
							     (int)name.size, name.at),
					     "There are %s.", bh_text_string(&all));
		}
		BH_TRY(check_choice(catalog, relation));
		is_chosen[relation - bh_relations] = true;
	}
	return NULL;
}

struct bh_error *bh_sheets_init(bh_sheets *sheets, const struct bh_catalog *catalog,
				const char *names)
{
	*sheets = (bh_sheets){0};
	BH_AUTO_FREE bool *is_chosen = bh_alloc(bh_relation_count, sizeof(*is_chosen));
	BH_TRY(choose(catalog, names ? names : "", is_chosen));
	for (size_t i = 0; i < bh_relation_count; i++) {
		const struct bh_relation *relation = &bh_relations[i];
		struct bh_error *lack = check_choice(catalog, relation);
		if (names ? is_chosen[i] : !lack && !relation->is_alias)
			BH_PUSH(*sheets, (struct bh_sheet){.relation = relation,
							   .fields = bh_fields_of(relation)});
		bh_error_destroy(lack);
	}
	return sheets->count ? NULL : bh_error_create(BH_USAGE, "--tables names no table");
}

void bh_sheets_deinit(bh_sheets *sheets)
{
	BH_EACH(sheet, *sheets)
		free(sheet->fields.at);
	free(sheets->at);
}

static struct bh_error *write_slices(struct writing *writing, struct bh_sheet *sheet)
{
	struct bh_sheet_writer *writer = writing->writer;
	BH_EACH(slice, writing->slices) {
		for (size_t row = 0; row < slice->count; row++, sheet->row_count++) {
			for (size_t i = 0; i < sheet->fields.count; i++)
				writer->put(writer, sheet, i,
					    bh_read_field(&writing->spelling, sheet->relation,
							  &sheet->fields.at[i], slice, row,
							  &writing->scratch));
			BH_TRY(writer->end_row(writer, sheet));
		}
	}
	writing->slices.count = 0;
	return NULL;
}

static bool is_of_inspection(const struct bh_sheet *sheet)
{
	return bh_need_of(sheet->relation->scope);
}

static struct bh_error *write_inspection(void *context, const struct bh_inspection *inspection)
{
	struct writing *writing = context;
	BH_EACH(sheet, *writing->sheets) {
		if (is_of_inspection(sheet))
			bh_list_inspection(inspection, sheet->relation, &writing->slices);
		BH_TRY(write_slices(writing, sheet));
	}
	return NULL;
}

static struct bh_error *write_all(struct writing *writing, struct bh_catalog *catalog)
{
	unsigned needs = BH_NEED_PROCESSES;
	BH_EACH(sheet, *writing->sheets) {
		needs |= sheet->relation->needs | bh_need_of(sheet->relation->scope);
		BH_TRY(writing->writer->begin(writing->writer, sheet));
	}
	BH_TRY(bh_catalog_read(catalog, needs));
	BH_EACH(sheet, *writing->sheets) {
		bh_catalog_conclude(catalog);
		if (!is_of_inspection(sheet))
			BH_TRY(bh_list_rows(catalog, sheet->relation, &writing->slices));
		BH_TRY(write_slices(writing, sheet));
	}
	return writing->writer->commit(writing->writer, writing->sheets);
}

struct bh_error *bh_write_sheets(bh_sheets *sheets, struct bh_catalog *catalog,
				 struct bh_sheet_writer *writer)
{
	struct writing writing = {
		.sheets = sheets, .writer = writer, .spelling = bh_catalog_spelling(catalog)};
	catalog->take = write_inspection;
	catalog->context = &writing;
	struct bh_error *error = write_all(&writing, catalog);
	catalog->take = NULL;
	catalog->context = NULL;
	free(writing.slices.at);
	bh_text_deinit(&writing.scratch);
	return error;
}

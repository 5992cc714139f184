#include "base/utf8.h"
#include "output/sql/sheets.h"

#include <inttypes.h>

#define BLOCK_BYTES (256 * BH_KIB)
#define DIGITS 9

struct ndjson_writer {
	struct bh_sheet_writer writer;
	char *folder;
	bool is_folder_new; // and so is removed if we fail
	bh_text lead;       // of each row
};

struct file {
	struct bh_output output;
	bh_text lines;
};

static struct ndjson_writer *own(struct bh_sheet_writer *writer)
{
	return BH_CONTAINER(writer, struct ndjson_writer, writer);
}

static struct bh_error *begin(struct bh_sheet_writer *writer, struct bh_sheet *sheet)
{
	struct file *file = sheet->state = bh_alloc(1, sizeof(*file));
	BH_AUTO_FREE char *path =
		bh_format("%s/%s.ndjson", own(writer)->folder, sheet->relation->name);
	return bh_output_init_own(&file->output, path);
}

static void put_cell(bh_text *out, struct bh_cell cell)
{
	json_auto_t *value = bh_cell_to_json(cell);
	bh_put_json(out, value, JSON_REAL_PRECISION(DIGITS));
}

// The names of columns need no escaping. `source` has a `node` of its own, which gives way.
static void put(struct bh_sheet_writer *writer, struct bh_sheet *sheet, size_t field,
		struct bh_cell cell)
{
	bh_text *lines = &((struct file *)sheet->state)->lines;
	const char *name = sheet->fields.at[field].column.key;
	if (!field)
		bh_text_append(lines, own(writer)->lead.at, own(writer)->lead.count);
	if (!strcmp(name, "node"))
		return;
	bh_text_add(lines, ",\"");
	bh_text_add(lines, name);
	bh_text_add(lines, "\":");
	put_cell(lines, cell);
}

static struct bh_error *flush(struct bh_sheet_writer *writer, struct file *file)
{
	size_t size = file->lines.count;
	file->lines.count = 0;
	writer->size_bytes += size;
	return bh_output_write(&file->output, file->lines.at, size);
}

static struct bh_error *end_row(struct bh_sheet_writer *writer, struct bh_sheet *sheet)
{
	struct file *file = sheet->state;
	bh_text_add(&file->lines, "}\n");
	return file->lines.count < BLOCK_BYTES ? NULL : flush(writer, file);
}

// A full disk shows before any file has replaced an older one.
static struct bh_error *commit(struct bh_sheet_writer *writer, bh_sheets *sheets)
{
	BH_EACH(sheet, *sheets)
		BH_TRY(flush(writer, sheet->state));
	BH_EACH(sheet, *sheets)
		BH_TRY(bh_output_commit(&((struct file *)sheet->state)->output));
	own(writer)->is_folder_new = false;
	return NULL;
}

static void destroy(struct bh_sheet_writer *writer, bh_sheets *sheets)
{
	struct ndjson_writer *self = own(writer);
	BH_EACH(sheet, *sheets) {
		struct file *file = sheet->state;
		if (!file)
			continue;
		bh_output_deinit(&file->output);
		bh_text_deinit(&file->lines);
		free(file);
	}
	if (self->is_folder_new)
		bh_path_remove_folder(self->folder);
	bh_text_deinit(&self->lead);
	free(self->folder);
	free(self);
}

struct bh_error *bh_ndjson_writer_create(const char *folder, const char *node, uint64_t time,
					 struct bh_sheet_writer **writer)
{
	struct ndjson_writer *self = bh_alloc(1, sizeof(*self));
	*self = (struct ndjson_writer){.writer = {.begin = begin,
						  .put = put,
						  .end_row = end_row,
						  .commit = commit,
						  .destroy = destroy},
				       .folder = bh_format("%s", folder)};
	*writer = &self->writer;
	json_auto_t *name = bh_json_text(bh_bytes_of(node));
	bh_text_add(&self->lead, "{\"node\":");
	bh_put_json(&self->lead, name, 0);
	bh_text_printf(&self->lead, ",\"time\":%" PRIu64, time);
	return bh_path_make_folder(folder, &self->is_folder_new);
}

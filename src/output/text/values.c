// What `get` prints. A value comes as one line, and is broken here at the commas of those
// containers that do not fit.
#include "output/text/values.h"

#define INDENT 2
#define DEEPEST_BROKEN 24

// The size of a quoted text, of the two characters of a binary's bracket, or else 1.
static size_t token_size(const char *at)
{
	size_t size = 1;
	if (*at != '"' && *at != '\'')
		return bh_starts_with(at, "<<") || bh_starts_with(at, ">>") ? 2 : 1;
	for (; at[size] && at[size] != *at; size++)
		size += at[size] == '\\' && at[size + 1];
	return size + (at[size] != '\0');
}

static int nesting(const char *at)
{
	return *at == '{' || *at == '[' || bh_starts_with(at, "<<")   ? 1
	       : *at == '}' || *at == ']' || bh_starts_with(at, ">>") ? -1
								      : 0;
}

// Of the container that begins here, or of the element up to its comma. It looks no further than
// `most`.
static size_t extent(const char *start, size_t most, bool is_element, bool *has_containers)
{
	const char *at = start;
	for (int depth = 0; *at && (size_t)(at - start) <= most; at += token_size(at)) {
		*has_containers |= nesting(at) > 0 || *at == '=' || bh_starts_with(at, ": ");
		depth += nesting(at);
		if (is_element ? depth < 0 || (!depth && *at == ',') : !depth)
			break;
	}
	return (size_t)(at - start);
}

struct layout {
	const struct bh_page *page;
	bh_text line;
	size_t depth, broken; // the outermost `broken` of the open containers span lines
	bool has_containers;  // the line
};

static void end_line(struct layout *layout)
{
	bh_page_line(layout->page, BH_PLAIN, "%s", bh_text_string(&layout->line));
	layout->line.count = 0;
	layout->has_containers = false;
	bh_text_printf(&layout->line, "%*s", (int)(INDENT * layout->broken), "");
}

// Elements that are no containers or pairs share lines.
static void print_broken(const struct bh_page *page, const char *text)
{
	struct layout layout = {.page = page};
	for (const char *at = text; *at;) {
		size_t room = bh_less(page->width, layout.line.count + 3);
		bool is_outermost = layout.depth == layout.broken;
		int change = nesting(at);
		bool has_containers = false;
		if (change < 0 && is_outermost && layout.broken) {
			layout.broken--;
			end_line(&layout);
		}
		layout.depth += change > 0 || layout.depth ? (size_t)change : 0;
		layout.has_containers |= change;
		const char *token = at;
		at += token_size(at);
		bh_text_append(&layout.line, token, (size_t)(at - token));
		if (change > 0 && is_outermost && layout.broken < DEEPEST_BROKEN &&
		    nesting(at) >= 0 && !(*token == '<' && *at == '"') &&
		    extent(token, room, false, &has_containers) > room) {
			layout.broken++;
			end_line(&layout);
		} else if (*token == ',' && is_outermost &&
			   (extent(at, room, true, &has_containers) > room || has_containers ||
			    layout.has_containers)) {
			end_line(&layout);
			at += *at == ' ';
		}
	}
	end_line(&layout);
	bh_text_deinit(&layout.line);
}

void bh_report_values(const struct bh_report *report, const struct bh_values *values,
		      bool is_one_asked, bool may_break)
{
	BH_EACH(row, values->rows) {
		BH_AUTO_FREE char *text = is_one_asked && values->count == 1
						  ? bh_format("%s", row->text)
						  : bh_format("%s = %s", row->path, row->text);
		if (may_break)
			print_broken(&report->page, text);
		else
			bh_page_line(&report->page, BH_PLAIN, "%s", text);
	}
	bh_report_rest(report, values->rows.count, values->count);
}

#include "output/html/html.h"

#define PLACEHOLDER "@BEAMHEAP_DATA@"
#define PIECE_BYTES (64 * BH_KIB)

__asm__(".pushsection .rodata\n"
	"page_template: .incbin \"" BH_PAGE_PATH "\"\n"
	".byte 0\n"
	".popsection");
extern const char page_template[];

// A stream from open_memstream would drop what it has no memory for, and flag no error.
static ssize_t append(void *json, const char *bytes, size_t size)
{
	bh_text_append(json, bytes, size);
	return (ssize_t)size;
}

void bh_html_init(struct bh_html *html, bool shows_data)
{
	*html = (struct bh_html){.shows_data = shows_data};
	if (!(html->out = fopencookie(&html->json, "w", (cookie_io_functions_t){.write = append})))
		bh_out_of_memory(0);
	fprintf(html->out, "{\"version\": \"%s\"", BH_VERSION);
}

void bh_html_deinit(struct bh_html *html)
{
	fclose(html->out);
	bh_text_deinit(&html->json);
}

void bh_html_note_source(struct bh_html *html, const struct bh_description *about)
{
	html->has_unredacted |= !about || !about->facts.is_redacted;
	html->has_data |= html->shows_data && about && !about->facts.is_redacted;
}

void bh_html_part(struct bh_html *html, const char *key, struct bh_json *json,
		  const struct bh_description *about, struct bh_style style)
{
	bh_html_note_source(html, about);
	fprintf(html->out, ",\n\"%s\": ", key);
	bh_json_begin(json, html->out, about, style);
}

struct bh_error *bh_html_write(struct bh_html *html, struct bh_output *output)
{
	const char *privacy = html->has_unredacted ? "hidden" : "redacted";
	fprintf(html->out, ",\n\"privacy\": \"%s\"}", html->has_data ? "exposed" : privacy);
	fflush(html->out);
	const char *place = strstr(page_template, PLACEHOLDER);
	if (!place)
		return bh_error_create(BH_FAILED, "this build's page has no place for its data");
	BH_TRY(bh_output_write(output, page_template, (size_t)(place - page_template)));
	BH_AUTO_TEXT bh_text page = {0};
	// Nothing but a "<" can end the script element, and JSON has those only inside strings.
	for (const char *at = bh_text_string(&html->json); *at;) {
		const char *end = strchrnul(at, '<');
		bh_text_append(&page, at, (size_t)(end - at));
		bh_text_add(&page, *end ? "\\u003c" : "");
		at = *end ? end + 1 : end;
		if (page.count >= PIECE_BYTES || !*at) {
			BH_TRY(bh_output_write(output, page.at, page.count));
			page.count = 0;
		}
	}
	place += strlen(PLACEHOLDER);
	return bh_output_write(output, place, strlen(place));
}

#include "walks.h"

#include "analysis/path/follow.h"
#include "analysis/process/detail.h"
#include "analysis/search/places.h"
#include "graph/fingerprint.h"
#include "output/terms/export.h"
#include "term/inspect.h"
#include "term/print.h"

#define PREVIEWED_TERMS 8

uint64_t random_word(struct fake *fake, size_t heap_words)
{
	bh_addr inside = FAKE_HEAP + fake_random(fake, heap_words + 2) * BH_WORD;
	const uint64_t words[] = {
		bh_make_boxed(inside),
		bh_make_boxed(inside),
		bh_make_cons(inside),
		fake_random(fake, 5) << 6,
		fake_random(fake, 7) << 6 | fake_random(fake, 16) << 2 | fake_random(fake, 4) << 16,
		fake_random(fake, 7) << 6 | fake_random(fake, 16) << 2,
		fake_random(fake, 4),
		bh_make_atom(fake_random(fake, 5)),
		bh_make_small((int64_t)fake_random(fake, 200)),
		fake_random(fake, UINT64_MAX),
	};
	return words[fake_random(fake, BH_COUNT(words))];
}

static void preview(struct bh_process *process, const bh_term *terms, size_t count)
{
	BH_AUTO_TEXT bh_text text = {0};
	for (size_t i = 0; i < bh_min(count, PREVIEWED_TERMS); i++) {
		bh_print_preview(&text, process, (struct bh_style){i % 2, true}, terms[i], 400);
		bh_inspect(&text, process, (struct bh_style){i % 2, true}, terms[i], 400);
	}
}

static void search(struct bh_process *process, const char *what)
{
	struct bh_needle needle;
	struct bh_searched_literals none = {0};
	struct bh_leads leads;
	bh_match_rows rows = {0};
	bh_error_destroy(bh_needle_init(&needle, what));
	bh_leads_init(&leads, &needle, &none);
	if (bh_find_leads(&leads, process))
		bh_find_places(&leads, (struct bh_style){.show_data = true}, &rows);
	BH_EACH(row, rows)
		bh_match_row_deinit(row);
	free(rows.at);
	bh_leads_deinit(&leads);
	bh_needle_deinit(&needle);
}

static void follow(struct bh_process *process, const char *text)
{
	struct bh_path path;
	bh_words terms = {0};
	bh_error_destroy(bh_path_init(&path, text));
	bh_error_destroy(bh_terms_at_path(process, (struct bh_style){0}, &path, &terms));
	free(terms.at);
	bh_path_deinit(&path);
}

static bool export_both(struct bh_process *process)
{
	struct bh_output nowhere;
	struct bh_error *error = bh_output_init(&nowhere, "/dev/null");
	for (int is_etf = 0; !error && is_etf <= 1; is_etf++)
		error = bh_export_process(&(struct bh_export){.output = &nowhere,
							      .is_etf = is_etf,
							      .max_flat_bytes = BH_MIB},
					  process);
	bool is_written = !error;
	bh_error_destroy(error);
	bh_output_deinit(&nowhere);
	return is_written;
}

// Here every term with two parts is wide.
static void walk_with_helpers(struct bh_marks *marks)
{
	struct bh_graph graph;
	bh_graph_init(&graph, marks, (struct bh_style){0});
	graph.wide_count = 2;
	bh_graph_walk(&graph, NULL, NULL);
	bh_graph_walk(&graph, NULL, NULL);
	bh_graph_deinit(&graph);
}

bool use_every_walk(struct bh_process *process)
{
	struct bh_marks marks;
	struct bh_detail detail;
	bh_fingerprints prints = {0};
	bh_marks_init(&marks, process);
	bh_error_destroy(
		bh_detail_init(&detail, &marks, &(struct bh_view){{.show_data = true}, 0, 8}));
	walk_with_helpers(&marks);
	bh_fingerprint(&marks, 16, &prints);
	free(prints.at);
	bh_detail_deinit(&detail);
	bh_marks_deinit(&marks);
	preview(process, process->arguments.at, process->arguments.count);
	BH_EACH(frame, process->frames)
		preview(process, frame->slots, frame->slot_count);
	search(process, "7");
	search(process, "a");
	follow(process, "arguments[*][*][{_,7}]");
	return export_both(process);
}

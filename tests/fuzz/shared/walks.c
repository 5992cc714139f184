#include "walks.h"

#include "analysis/process/detail.h"
#include "graph/fingerprint.h"
#include "output/terms/export.h"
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
	for (size_t i = 0; i < bh_min(count, PREVIEWED_TERMS); i++)
		bh_print_preview(&text, process, (struct bh_style){i % 2, true}, terms[i], 400);
}

static bool export_both(struct bh_process *process)
{
	struct bh_output nowhere;
	struct bh_error *error = bh_output_init(&nowhere, "/dev/null");
	for (int is_etf = 0; !error && is_etf <= 1; is_etf++)
		error = bh_export_process(&(struct bh_export){&nowhere, is_etf, BH_MIB}, process);
	bool is_written = !error;
	bh_error_destroy(error);
	bh_output_deinit(&nowhere);
	return is_written;
}

bool use_every_walk(struct bh_process *process)
{
	struct bh_marks marks;
	struct bh_detail detail;
	bh_fingerprints prints = {0};
	bh_marks_init(&marks, process);
	bh_error_destroy(
		bh_detail_init(&detail, &marks, &(struct bh_view){{.show_data = true}, 0, 8}));
	bh_fingerprint(&marks, 16, &prints);
	free(prints.at);
	bh_detail_deinit(&detail);
	bh_marks_deinit(&marks);
	preview(process, process->arguments.at, process->arguments.count);
	BH_EACH(frame, process->frames)
		preview(process, frame->slots, frame->slot_count);
	return export_both(process);
}

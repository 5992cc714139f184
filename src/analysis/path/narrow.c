#include "analysis/path/narrow.h"

void bh_narrow(struct bh_process *process, const char *path, const bh_words *terms,
	       struct bh_process *whole)
{
	*whole = *process;
	process->frames.count = process->arguments.count = process->dictionary.count = 0;
	process->messages.count = process->encoded.count = process->dictionary_words = 0;
	process->vm_roots = (bh_words){0};
	process->narrowed_to = path;
	BH_EACH(term, *terms)
		BH_PUSH(process->rows, (struct bh_row){.term = *term});
}

void bh_widen(struct bh_process *process, const struct bh_process *whole)
{
	free(process->vm_roots.at);
	process->frames = whole->frames;
	process->arguments = whole->arguments;
	process->dictionary = whole->dictionary;
	process->dictionary_words = whole->dictionary_words;
	process->messages = whole->messages;
	process->encoded = whole->encoded;
	process->vm_roots = whole->vm_roots;
	process->rows.count = whole->rows.count;
	process->narrowed_to = NULL;
}

// A term that has more referrers in the whole process than in the rows would not be freed with
// them. As a root of the VM's, it gets a shared holder.
static void add_shared(struct bh_process *process, const struct bh_marks *all)
{
	struct bh_marks own;
	struct bh_map rows = {0};
	bh_marks_init(&own, process);
	BH_EACH(row, process->rows)
		*bh_map_at(&rows, bh_address_of(row->term)) = true;
	BH_EACH(area, process->areas) {
		for (uint64_t i = 0; i < area->size_words; i++) {
			uint64_t index = area->first_index + i;
			bh_addr address = area->start + i * BH_WORD;
			if (own.counts[index] && !bh_map_get(&rows, address) &&
			    bh_marks_referrers(&own, index) < bh_marks_referrers(all, index))
				BH_PUSH(process->vm_roots, area->words[i] & 3
								   ? bh_make_cons(address)
								   : bh_make_boxed(address));
		}
	}
	bh_map_deinit(&rows);
	bh_marks_deinit(&own);
}

struct bh_error *bh_detail_init_at(struct bh_detail *detail, struct bh_marks *marks,
				   const struct bh_view *view, const struct bh_path *path)
{
	struct bh_process *process = marks->process;
	bh_words terms = {0};
	*detail = (struct bh_detail){0};
	struct bh_error *error = bh_terms_at_path(process, view->style, path, &terms);
	if (!error) {
		struct bh_process whole;
		struct bh_marks narrow;
		struct bh_view all_of_it = *view;
		all_of_it.path = NULL;
		bh_narrow(process, path->text, &terms, &whole);
		add_shared(process, marks);
		bh_marks_init(&narrow, process);
		error = bh_detail_init(detail, &narrow, &all_of_it);
		bh_marks_deinit(&narrow);
		bh_widen(process, &whole);
	}
	free(terms.at);
	return error;
}

#include "analysis/process/copies.h"

#define SMALLEST_COPY (4 * BH_KIB)
#define COPY_SHARE 50                        // a term counts from this fraction of a process's data
#define LARGEST_FINGERPRINTED (256 * BH_MIB) // few nodes have room for many copies of more
#define LEAST_PUT_OFF (8 * BH_MIB)

static uint64_t least_copy(uint64_t bytes)
{
	return bh_max(SMALLEST_COPY, bytes / COPY_SHARE);
}

// Fingerprints count in 64-bit words, which a 32-bit crash dump does not have.
static bool is_fingerprinted(const struct bh_marks *marks)
{
	uint64_t bytes = marks->roots.words * BH_WORD;
	return bytes >= SMALLEST_COPY && bytes <= LARGEST_FINGERPRINTED &&
	       bh_word_bytes(marks->process->node) == BH_WORD;
}

void bh_fingerprint_large_terms(struct bh_marks *marks, bh_fingerprints *prints)
{
	if (is_fingerprinted(marks))
		bh_fingerprint(marks, least_copy(marks->roots.words * BH_WORD), prints);
}

static void add_now(bh_copy_rows *copies, struct bh_marks *marks)
{
	bh_fingerprints prints = {0};
	bh_fingerprint_large_terms(marks, &prints);
	BH_EACH(print, prints) {
		const struct bh_fingerprint *first = prints.at;
		while (first->hash != print->hash)
			first++;
		BH_PUSH(*copies, (struct bh_copy_row){.print = *print,
						      .pid = marks->process->vitals.pid,
						      .count = 1,
						      .process_count = first == print});
	}
	free(prints.at);
}

bool bh_add_copies(bh_copy_rows *copies, struct bh_marks *marks, struct bh_put_off_heap *put_off)
{
	uint64_t bytes = marks->roots.words * BH_WORD;
	size_t count = copies->count;
	if (is_fingerprinted(marks) && bytes >= LEAST_PUT_OFF &&
	    !atomic_exchange(&put_off->is_chosen, true)) {
		put_off->listing = bh_listing_of(&marks->process->vitals);
		put_off->bytes = bytes;
		return true;
	}
	add_now(copies, marks);
	return copies->count > count;
}

static struct bh_error *add_again(void *copies, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct bh_marks marks;
	bh_marks_init(&marks, process);
	add_now(copies, &marks);
	bh_marks_deinit(&marks);
	return NULL;
}

void bh_add_put_off_copies(bh_copy_rows *copies, struct bh_source *source,
			   const struct bh_put_off_heap *put_off)
{
	struct bh_map holders = {0};
	bool is_wanted = false;
	for (size_t i = 0; put_off->is_chosen && !is_wanted && i < copies->count; i++) {
		const struct bh_copy_row *copy = &copies->at[i];
		if (copy->print.size_bytes >= least_copy(put_off->bytes) &&
		    copy->print.size_bytes <= put_off->bytes)
			is_wanted = (*bh_map_at(&holders, copy->print.hash) +=
				     copy->process_count) >= BH_LEAST_HOLDERS - 1;
	}
	bh_map_deinit(&holders);
	if (is_wanted)
		bh_error_destroy(bh_source_reload(source, put_off->listing, add_again, copies));
}

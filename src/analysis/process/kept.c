#include "analysis/process/kept.h"

void bh_kept_init(struct bh_kept *kept, struct bh_marks *marks, const struct bh_process_row *row,
		  struct bh_style style)
{
	*kept = (struct bh_kept){0};
	struct bh_pool paths = {0};
	struct bh_map bytes_by_path = {0};
	bh_holdings holdings = {0};
	const char *main_path = NULL;
	uint64_t most_bytes = 0;
	bh_addr counted = 0;
	if (marks->process->binaries.count)
		bh_list_holdings(marks, style, &paths, &holdings);
	BH_EACH(holding, holdings) {
		if (!holding->is_live || holding->binary == counted)
			continue;
		counted = holding->binary;
		kept->binary_bytes += holding->size_bytes;
		uint64_t *bytes = bh_map_at(&bytes_by_path, bh_text_key(holding->path));
		*bytes += holding->size_bytes;
		main_path = *bytes > most_bytes ? holding->path : main_path;
		most_bytes = bh_max(most_bytes, *bytes);
	}
	kept->bytes = bh_sum(bh_sum(row->live_bytes, row->mailbox_bytes), kept->binary_bytes);
	kept->binary_path = main_path ? bh_format("%s", main_path) : NULL;
	free(holdings.at);
	bh_map_deinit(&bytes_by_path);
	bh_pool_deinit(&paths);
}

#include "watch/recording/best_snapshot.h"

#include "watch/recording/folder.h"

#define SAME_INCIDENT_MS 300000

static struct bh_error *choose(const char *folder, const bh_folder_files *files, char **path,
			       char **note)
{
	const struct bh_folder_file *last = NULL;
	const struct bh_folder_file *node = NULL;
	uint64_t count = 0;
	BH_EACH(file, *files) {
		last = bh_is_snapshot(file) ? file : last;
		node = file->kind == BH_NODE_SNAPSHOT ? file : node;
		count += bh_is_snapshot(file);
	}
	if (!files->count)
		return bh_error_create(BH_FAILED,
				       "it is a folder, and not one from `beamheap watch`");
	if (!last)
		return bh_error_hint(
			bh_error_create(BH_FAILED,
					"it has samples, but no snapshot: no trigger has saved "
					"one, and only those say what is in memory"),
			"`beamheap why` tells what the samples show. For more, give the running "
			"node.");
	const struct bh_folder_file *best =
		node && last->number - node->number <= SAME_INCIDENT_MS ? node : last;
	*path = bh_folder_path(folder, best->kind, best->number);
	BH_AUTO_FREE char *others = count > 1
					    ? bh_format("; the folder has %s, and each is a source",
							bh_show_count(count).text)
					    : NULL;
	*note = bh_format("this is from %s, a snapshot of %s%s", *path,
			  best == node ? "the node" : "one process", others ? others : "");
	return NULL;
}

struct bh_error *bh_choose_snapshot(const char *folder, char **path, char **note)
{
	bh_folder_files files = {0};
	struct bh_error *error = bh_folder_list(folder, &files);
	if (!error)
		error = choose(folder, &files, path, note);
	free(files.at);
	return error;
}

#include "watch/keeping/snapshots.h"

#include "base/budget.h"
#include "base/path.h"
#include "watch/incidents/ranking.h"

#define FILE_OVERHEAD BH_MIB
#define BEST_COMPRESSION 16
#define USUAL_COMPRESSION 2 // or better
#define RANKING_BYTES (32 * BH_MIB)

struct candidate {
	uint64_t worth; // 0 for one of no known incident
	struct bh_folder_file file;
	bool is_kept, is_worst;
};
typedef BH_VEC(struct candidate) candidates;

// A save can fail, so the last of a process stays until there is a later one, unless it alone
// stands in the way.
static void keep_latest(const struct bh_room_order *order, candidates *all)
{
	struct candidate *last = NULL;
	BH_EACH(one, *all) {
		one->is_kept = one->file.number >= order->since_ms;
		last = one->file.kind == BH_PROCESS_SNAPSHOT ? one : last;
	}
	if (last && last->file.size_bytes <= order->quota_bytes / 2)
		last->is_kept = true;
}

// The last of its culprit, or else of the node.
static uint64_t find_telling(const struct bh_incident *incident)
{
	uint64_t number = 0;
	BH_EACH(file, incident->snapshots)
		number = file->kind == BH_PROCESS_SNAPSHOT ? file->number : number;
	return number || !incident->snapshots.count ? number : BH_LAST(incident->snapshots).number;
}

// The worst incident gives nothing for a milder one's save of the node. That one may yet become the
// worse, so its culprit may take all but the most telling snapshot.
static void weigh(const struct bh_room_order *order, const struct bh_ranking *ranking,
		  candidates *all)
{
	struct bh_map places = {0};
	BH_EACH(one, *all)
		*bh_map_at(&places, one->file.number) = (uintptr_t)one;
	bool is_worst = true;
	for (size_t i = 0; i < ranking->ordered.count; i++) {
		const struct bh_incident *incident = ranking->ordered.at[i];
		uint64_t telling = find_telling(incident);
		is_worst &=
			order->time_ms < incident->since_ms || order->time_ms >= incident->until_ms;
		BH_EACH(file, incident->snapshots) {
			struct candidate *one = bh_map_pointer(&places, file->number);
			if (!one)
				continue;
			bool tells = file->number == telling;
			one->worth = 2 * (ranking->ordered.count - i) + tells;
			one->is_worst =
				is_worst && (order->kind == BH_NODE_SNAPSHOT ||
					     (tells && file->size_bytes <= order->quota_bytes / 2));
			one->is_kept |= one->is_worst;
		}
		is_worst &= !incident->snapshots.count;
	}
	bh_map_deinit(&places);
}

static int compare_candidates(const void *a, const void *b)
{
	const struct candidate *left = a;
	const struct candidate *right = b;
	return left->worth != right->worth ? bh_order(left->worth, right->worth)
					   : bh_order(left->file.number, right->file.number);
}

// The culprit is still growing meanwhile, so only the sizes in the samples are read. Without them
// the oldest go first.
static void rank(const struct bh_room_order *order, candidates *all)
{
	struct bh_recording *recording = NULL;
	if (bh_budget_room() < RANKING_BYTES)
		return;
	struct bh_error *error = bh_recording_read(order->folder, BH_ONLY_SIZES, &recording);
	if (!error) {
		struct bh_ranking ranking;
		bh_ranking_init(&ranking, recording, 0);
		weigh(order, &ranking, all);
		bh_ranking_deinit(&ranking);
		BH_SORT(*all, compare_candidates);
	}
	bh_error_destroy(error);
	bh_recording_destroy(recording);
}

static struct bh_error *remove_enough(const struct bh_room_order *order, candidates *all,
				      uint64_t *room_bytes)
{
	uint64_t wanted = order->size_bytes / USUAL_COMPRESSION + FILE_OVERHEAD;
	uint64_t used = 0;
	uint64_t kept = 0;
	bool keeps_worst = false;
	keep_latest(order, all);
	BH_EACH(one, *all)
		used += one->file.size_bytes;
	if (used && used + wanted > order->quota_bytes)
		rank(order, all);
	BH_EACH(one, *all) {
		kept += one->is_kept ? one->file.size_bytes : 0;
		keeps_worst |= one->is_worst;
	}
	uint64_t most = bh_min(bh_less(order->quota_bytes, kept), order->disk_bytes);
	bool is_disk = most == order->disk_bytes;
	if (most <= order->size_bytes / BEST_COMPRESSION)
		return bh_error_create(
			BH_FAILED, "it takes about %s, and %s leaves room for %s%s",
			bh_show_size(order->size_bytes).text, is_disk ? "the disk" : "--quota",
			bh_show_size(most).text,
			keeps_worst && !is_disk ? " beside the snapshots of a worse incident" : "");
	BH_EACH(one, *all) {
		BH_AUTO_FREE char *path =
			bh_folder_path(order->folder, one->file.kind, one->file.number);
		if (used + bh_min(most, wanted) > order->quota_bytes && !one->is_kept &&
		    bh_path_remove(path))
			used -= one->file.size_bytes;
	}
	*room_bytes = bh_min(bh_less(order->quota_bytes, used), order->disk_bytes);
	return NULL;
}

struct bh_error *bh_make_room(const struct bh_room_order *order, uint64_t *room_bytes)
{
	bh_folder_files files = {0};
	candidates all = {0};
	struct bh_error *error = bh_folder_list(order->folder, &files);
	BH_EACH(file, files) {
		if (bh_is_snapshot(file))
			BH_PUSH(all, (struct candidate){.file = *file});
	}
	if (!error)
		error = remove_enough(order, &all, room_bytes);
	free(all.at);
	free(files.at);
	return error;
}

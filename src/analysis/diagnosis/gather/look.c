// The second look at the suspects in a running node.
#include "analysis/diagnosis/gather/gather.h"
#include "base/clock.h"

#define LOOKS 6
#define INTERVAL (120 * BH_MS)
#define LONGEST (2 * BH_SECOND) // after which the looks that are left are not taken
#define IDLE_REDUCTIONS 50      // a timeout or two

struct watch {
	struct bh_case *found;
	unsigned number; // of the look
	// The process that is being looked at:
	const struct bh_process_row *row;
	bool is_seen;
	uint64_t reductions;
	// The largest:
	bh_addr oldest_message;
	struct bh_map frames; // to the looks that found it there
	struct bh_map things; // its binaries and resources, to the looks at which they were there
	uint64_t first_bytes, lasting_bytes;
};

static void note_largest(struct watch *watch, struct bh_process *process)
{
	struct bh_look *look = &watch->found->evidence.look;
	struct bh_process_row now;
	bh_process_row_init(&now, process, NULL, watch->found->verdict->view.style);
	look->last_messages = bh_known(process->vitals.message_count);
	look->most_messages = bh_max(look->most_messages, look->last_messages);
	look->has_worked |= process->vitals.reductions != watch->row->vitals.reductions;
	look->has_passed_over |= process->vitals.has_passed_over && now.doing != BH_CALLING &&
				 now.doing != BH_SENDING;
	look->has_taken_oldest |=
		watch->oldest_message && process->oldest_message != watch->oldest_message;
	watch->oldest_message = process->oldest_message;
	if (now.own_frame && process->vitals.status != BH_RUNNING &&
	    ++*bh_map_at(&watch->frames, (uintptr_t)now.own_frame) >
		    bh_map_get(&watch->frames, (uintptr_t)look->usual_frame))
		look->usual_frame = now.own_frame;
	bh_process_row_deinit(&now);
}

static struct bh_error *note_process(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct watch *watch = context;
	watch->is_seen = true;
	watch->reductions = process->vitals.reductions;
	if (watch->row == watch->found->suspects.largest)
		note_largest(watch, process);
	return NULL;
}

// One that is made again can have the same address and first bytes, so it has to be at every look.
static void note_thing(struct watch *watch, uint64_t identity, uint64_t bytes)
{
	uint64_t *count = bh_map_at(&watch->things, identity);
	watch->first_bytes += watch->number ? 0 : bytes;
	if (*count == watch->number) {
		++*count;
		watch->lasting_bytes += bytes;
	}
}

static struct bh_error *note_things(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct watch *watch = context;
	const struct bh_finding_kind *kind = watch->found->evidence.kind;
	struct bh_marks marks;
	bh_marks_init(&marks, process);
	for (size_t i = 0; kind != &bh_native_kind && i < process->binaries.count; i++) {
		const struct bh_binary *binary = &process->binaries.at[i];
		if ((marks.live_handles[i] != 0) == (kind == &bh_pinned_binary_kind))
			note_thing(watch, bh_mix(binary->address, binary->stamp),
				   binary->size_bytes);
	}
	for (size_t i = 0; kind == &bh_native_kind && i < process->resources.count; i++) {
		if (!bh_is_resource_live(&marks, i))
			note_thing(watch, process->resources.at[i], 1);
	}
	bh_marks_deinit(&marks);
	return NULL;
}

static void look_at(struct bh_verdict *verdict, struct watch *watch)
{
	struct bh_case *found = watch->found;
	struct bh_look *look = &found->evidence.look;
	const struct bh_finding_kind *kind = found->evidence.kind;
	double total = 0;
	look->gone_share = look->idle_share = 0;
	BH_EACH(row, found->examples) {
		double weight = (double)bh_whole_size(*row) + 1;
		watch->row = *row;
		watch->is_seen = false;
		bh_error_destroy(bh_source_peek(verdict->source, bh_listing_of(&(*row)->vitals),
						note_process, watch));
		total += weight;
		// A sensitive process cannot be looked at.
		look->gone_share +=
			watch->is_seen || (*row)->vitals.gap == BH_GAP_SENSITIVE ? 0 : weight;
		if (watch->is_seen &&
		    watch->reductions - (*row)->vitals.reductions <= IDLE_REDUCTIONS)
			look->idle_share += weight;
	}
	look->gone_share /= total;
	look->idle_share /= total;
	if (kind != &bh_pinned_binary_kind && kind != &bh_dead_binaries_kind &&
	    kind != &bh_native_kind)
		return;
	watch->lasting_bytes = 0;
	bh_revisit(verdict, found->suspects.largest, note_things, watch);
	look->lasting_share = (double)watch->lasting_bytes / (double)bh_max(watch->first_bytes, 1);
}

void bh_look_again(struct bh_verdict *verdict, struct bh_case **cases, size_t count)
{
	if (!count || !bh_source_has(verdict->source, BH_HAS_PRESENT) ||
	    bh_source_options(verdict->source)->freeze)
		return;
	BH_AUTO_FREE struct watch *watches = bh_alloc(count, sizeof(*watches));
	uint64_t start_ns = bh_now_ns();
	for (unsigned number = 0;
	     number < LOOKS && (number < 2 || bh_now_ns() < start_ns + LONGEST); number++) {
		bh_sleep(bh_less(start_ns + number * INTERVAL, bh_now_ns()));
		for (size_t i = 0; i < count; i++) {
			watches[i].found = cases[i];
			watches[i].number = number;
			look_at(verdict, &watches[i]);
		}
	}
	for (size_t i = 0; i < count; i++) {
		struct bh_evidence *evidence = &cases[i]->evidence;
		evidence->look.is_taken = true;
		evidence->look.most_messages =
			bh_max(evidence->look.most_messages, evidence->processes.message_count);
		bh_map_deinit(&watches[i].frames);
		bh_map_deinit(&watches[i].things);
	}
}

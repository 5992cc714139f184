#include "source/live.h"

#include "capture/freeze.h"
#include "erts/code.h"
#include "erts/stores/depot.h"
#include "model/object.h"

#include <time.h>

#define HEADER_BATCH 1024
#define SYSTEM_PROCESSES 512 // the first pids, among which are code_server and usually auth
#define MOST_FOLDERS 4096
#define MOST_SCANNED 200000

struct relay {
	bh_visit *visit;
	void *context;
	bool is_late;
};

static struct bh_error *relay_taken(void *context, struct bh_taken *taken, unsigned worker)
{
	struct relay *relay = context;
	if (taken->is_late)
		relay->is_late = true;
	return relay->visit(relay->context, &taken->process, worker);
}

void bh_live_note_capture(struct bh_live_source *live, bool is_one_instant)
{
	struct bh_facts *facts = &live->source.facts;
	struct bh_pauses *pauses = &live->capture.pauses;
	if (pauses->refusal)
		bh_source_warn(&live->source, bh_format("%s", pauses->refusal->message));
	bh_error_destroy(pauses->refusal);
	pauses->refusal = NULL;
	facts->is_consistent = live->capture.image || (is_one_instant && !live->copy_count);
	facts->pause_ns = pauses->longest_ns;
	facts->paused_total_ns = pauses->total_ns;
	facts->parked_ns = pauses->longest_park_ns;
	live->copy_count++;
}

static struct bh_error *sweep(struct bh_source *source, bh_visit *visit, void *context)
{
	struct bh_live_source *live = bh_live_source_of(source);
	struct bh_error *error = bh_capture_all(&live->capture, source->options.jobs, relay_taken,
						&(struct relay){visit, context});
	bh_live_note_capture(live, false);
	return error;
}

static struct bh_error *list(struct bh_source *source, bh_listings *listings)
{
	struct bh_capture *capture = &bh_live_source_of(source)->capture;
	size_t size = capture->vm->profile.process_size;
	BH_AUTO_FREE char *headers = bh_resize(NULL, HEADER_BATCH, size);
	bh_words addresses = {0};
	struct bh_error *error =
		bh_roots_list_processes(&capture->roots, capture->memory, &addresses);
	for (size_t i = 0; i < addresses.count; i++) {
		if (i % HEADER_BATCH == 0)
			bh_gather(capture->memory, addresses.at + i,
				  bh_min(addresses.count - i, HEADER_BATCH), size, headers);
		struct bh_header header = {capture->vm, addresses.at[i],
					   headers + i % HEADER_BATCH * size};
		bool is_sound = false;
		if (bh_header_pid(&header))
			BH_PUSH(*listings,
				(struct bh_listing){
					bh_header_pid(&header),
					bh_header_name(&header, capture->memory, &is_sound),
					header.address});
	}
	free(addresses.at);
	return bh_capture_explain(capture, error);
}

static struct bh_error *load(struct bh_source *source, struct bh_listing listing, bool is_peek,
			     bh_visit *visit, void *context)
{
	struct bh_live_source *live = bh_live_source_of(source);
	struct relay relay = {visit, context};
	if (is_peek)
		return bh_capture_peek(&live->capture, listing.handle, listing.pid, relay_taken,
				       &relay);
	struct bh_error *error =
		bh_capture_one(&live->capture, listing.handle, listing.pid, relay_taken, &relay);
	bh_live_note_capture(live, !relay.is_late);
	return error;
}

static void destroy(struct bh_source *source)
{
	struct bh_live_source *live = bh_live_source_of(source);
	bh_records_deinit(&live->records);
	bh_capture_deinit(&live->capture);
	bh_pages_deinit(&live->pages);
	bh_unit_deinit(&live->constants);
	free(live->named.at);
	free(live);
}

static struct bh_error *check(struct bh_source *source)
{
	struct bh_live_source *live = bh_live_source_of(source);
	bh_live_note_capture(live, false);
	return live->capture.image ? NULL : bh_capture_explain(&live->capture, NULL);
}

static struct bh_error *open_stores(struct bh_source *source, bool with_blocks)
{
	struct bh_live_source *live = bh_live_source_of(source);
	struct bh_capture *capture = &live->capture;
	if (source->options.freeze && !capture->image)
		BH_TRY(bh_capture_freeze(capture));
	else if (with_blocks)
		BH_TRY(bh_capture_explain(capture, bh_pages_init(&live->pages, capture->live.pid,
								 capture->executable.data, false)));
	const struct bh_pages *pages = capture->image ? &capture->image->pages : &live->pages;
	if (with_blocks)
		source->facts.rss_bytes = pages->rss_bytes;

	// They come from the file, since reading them from the node would page them in there.
	BH_TRY(bh_unit_init(&live->constants, NULL, 0));
	live->constants.is_shared = true;
	BH_EACH(range, capture->executable.read_only)
		BH_PUSH(live->constants.ranges, *range);
	source->stores = bh_depot_create(
		capture->vm,
		&(struct bh_scene){bh_guard_init(&live->guard, capture->memory, &capture->swapped),
				   &live->constants.memory, capture->executable.data,
				   with_blocks ? &pages->mappings : &capture->live.mappings,
				   with_blocks ? &pages->resident : NULL,
				   bh_known(source->facts.rss_bytes), capture->image,
				   source->options.jobs, source->options.max_memory_bytes,
				   source->options.observer, !capture->image});
	return NULL;
}

static const struct bh_source_operations operations = {sweep,   list,        load,
						       destroy, open_stores, check};

struct bh_live_source *bh_live_source_of(struct bh_source *source)
{
	return source->operations == &operations
		       ? BH_CONTAINER(source, struct bh_live_source, source)
		       : NULL;
}

static void peek_at(struct bh_live_source *live, const char *name, bh_visit *visit, void *context)
{
	BH_EACH(listing, live->named) {
		if (bh_atom_is(live->source.node, listing->name, name))
			bh_error_destroy(load(&live->source, *listing, true, visit, context));
	}
}

// The state of `auth` is {state, Cookie, TableOfOthers}.
static struct bh_error *find_cookie(void *context, struct bh_process *process, unsigned worker)
{
	(void)context;
	(void)worker;
	struct bh_node *node = process->node;
	BH_EACH(frame, process->frames) {
		for (uint64_t i = 0; i < frame->slot_count; i++) {
			bh_term cookie = bh_element(process, frame->slots[i], 3, 1);
			if (bh_is_atom(cookie) && !bh_atom_is(node, cookie, "nocookie") &&
			    bh_atom_is(node, bh_element(process, frame->slots[i], 3, 0), "state"))
				BH_PUSH(node->cookies, cookie);
		}
	}
	return NULL;
}

// The code path is in code_server's state, in a form that changes with the release. Any string
// there will do as a guess, since a file is checked before it is believed.
static struct bh_error *find_folders(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	bh_strings *folders = context;
	bh_words pending = {0};
	BH_EACH(frame, process->frames) {
		for (uint64_t i = 0; i < frame->slot_count; i++)
			BH_PUSH(pending, frame->slots[i]);
	}
	for (size_t at = 0;
	     at < bh_min(pending.count, MOST_SCANNED) && folders->count < MOST_FOLDERS; at++) {
		struct bh_object object = bh_open(process, pending.at[at]);
		bh_text text = {0};
		if (object.kind == BH_CONS && bh_list_string(process, object.term, 4096, &text))
			BH_PUSH(*folders, bh_text_take(&text));
		else if (object.kind == BH_CONS)
			bh_list_elements(process, object.term, MOST_FOLDERS, &pending);
		for (uint64_t i = 0; object.kind == BH_TUPLE && i < bh_min(object.child_count, 32);
		     i++)
			BH_PUSH(pending, object.children[i]);
		bh_text_deinit(&text);
	}
	free(pending.at);
	return NULL;
}

static void list_folders(void *live, bh_strings *folders)
{
	peek_at(live, "code_server", find_folders, folders);
}

// Distribution can be started late, and then `auth` has any pid: the whole table is searched.
static struct bh_error *list_named(struct bh_live_source *live)
{
	bool is_distributed =
		!bh_atom_is(live->source.node, live->source.node->name, "nonode@nohost");
	struct bh_capture *capture = &live->capture;
	bool has_auth = false;
	for (uint64_t nth = 0; nth < SYSTEM_PROCESSES; nth++) {
		char bytes[BH_LARGEST_PROCESS];
		struct bh_header header = {
			capture->vm, bh_roots_early_process(&capture->roots, capture->memory, nth),
			bytes};
		bool is_sound = false;
		if (!header.address || !bh_capture_header(capture, header.address, bytes))
			continue;
		bh_term name = bh_header_name(&header, capture->memory, &is_sound);
		has_auth |= bh_atom_is(live->source.node, name, "auth");
		BH_PUSH(live->named,
			(struct bh_listing){bh_header_pid(&header), name, header.address});
	}
	if (has_auth || !is_distributed)
		return NULL;
	live->named.count = 0;
	BH_TRY(list(&live->source, &live->named));
	size_t kept = 0;
	BH_EACH(listing, live->named) {
		if (listing->name)
			live->named.at[kept++] = *listing;
	}
	live->named.count = kept;
	return NULL;
}

static bool runs_elixir(struct bh_vm *vm)
{
	bh_words headers = {0};
	bh_code_headers(vm, &headers);
	bool has_elixir = false;
	for (size_t i = 0; i < headers.count && !has_elixir; i++)
		has_elixir = bh_atom_is(&vm->node, bh_code_module(vm, headers.at[i]), "elixir");
	free(headers.at);
	return has_elixir;
}

struct bh_error *bh_live_open(pid_t pid, const struct bh_options *options,
			      struct bh_source **source)
{
	struct bh_live_source *live = bh_alloc(1, sizeof(*live));
	live->source = (struct bh_source){&operations, "live", .options = *options,
					  .lock = PTHREAD_MUTEX_INITIALIZER};
	*source = &live->source;
	BH_TRY(bh_capture_init(&live->capture, pid, options));
	BH_TRY(bh_capture_choose_profile(&live->capture));
	struct bh_vm *vm = live->capture.vm;
	live->source.node = &vm->node;
	live->source.facts = (struct bh_facts){
		.os_pid = (uint64_t)pid,
		.rss_bytes = bh_procfs_bytes(pid, "VmRSS:"),
		.taken_at = (uint64_t)time(NULL),
		.is_elixir = runs_elixir(vm),
	};
	memcpy(live->source.facts.erts, live->capture.version.erts,
	       sizeof(live->source.facts.erts));
	bh_records_init(&live->records, vm, json_object());
	live->records.pid = pid;
	live->records.list_folders = list_folders;
	live->records.context = live;
	BH_TRY(list_named(live));
	peek_at(live, "auth", find_cookie, NULL);
	return NULL;
}

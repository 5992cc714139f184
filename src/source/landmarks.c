#include "source/landmarks.h"

#include "erts/code.h"
#include "erts/servers.h"
#include "term/cursor.h"

#define HEADER_BATCH 256
#define SYSTEM_PROCESSES 512 // the first pids, among which are usually code_server and auth
#define MOST_BOOT_PROCESSES 65536
#define MOST_FOLDERS 4096
#define MOST_SCANNED 200000

struct bh_error *bh_list_processes(struct bh_capture *capture, bh_listings *listings)
{
	size_t size = capture->vm->profile.process_size;
	BH_AUTO_FREE char *headers = bh_resize(NULL, HEADER_BATCH, size);
	bh_words addresses = {0};
	struct bh_error *error =
		bh_roots_list_processes(&capture->roots, capture->memory, &addresses);
	for (size_t i = 0; i < addresses.count; i++) {
		if (i % HEADER_BATCH == 0)
			bh_gather(capture->memory, addresses.at + i,
				  bh_min(addresses.count - i, HEADER_BATCH), size, headers);
		struct bh_header header = {.vm = capture->vm,
					   .address = addresses.at[i],
					   .bytes = headers + i % HEADER_BATCH * size};
		bool is_sound = false;
		if (bh_header_pid(&header))
			bh_listings_add(
				listings,
				(struct bh_listing){
					.pid = bh_header_pid(&header),
					.name = bh_header_name(&header, capture->memory, &is_sound),
					.handle = header.address});
	}
	free(addresses.at);
	return bh_capture_explain(capture, error);
}

struct relay {
	bh_visit *visit;
	void *context;
};

static struct bh_error *relay_taken(void *context, struct bh_taken *taken, unsigned worker)
{
	struct relay *relay = context;
	return relay->visit(relay->context, &taken->process, worker);
}

struct bh_error *bh_peek_process(struct bh_capture *capture, struct bh_listing listing,
				 bh_visit *visit, void *context)
{
	return bh_capture_peek(capture, listing.handle, listing.pid, relay_taken,
			       &(struct relay){visit, context});
}

static void peek_at(struct bh_landmarks *landmarks, const char *name, bh_visit *visit,
		    void *context)
{
	BH_EACH(listing, landmarks->named) {
		if (bh_atom_is(&landmarks->capture->vm->node, listing->name, name))
			bh_error_destroy(
				bh_peek_process(landmarks->capture, *listing, visit, context));
	}
}

static struct bh_error *find_cookie(void *context, struct bh_process *process, unsigned worker)
{
	(void)context;
	(void)worker;
	bh_note_cookie(process);
	return NULL;
}

// The code path is in code_server's state, in a form that changes with the release. Any string
// there will do as a guess, since a file is checked before it is believed.
static struct bh_error *find_folders(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	bh_strings *folders = context;
	struct bh_cursor cursor = BH_CURSOR(process, struct bh_level);
	BH_EACH(frame, process->frames)
		bh_enter_terms(&cursor, BH_INVALID, frame->slots, frame->slot_count);
	bh_term term = BH_NONE;
	for (size_t left = MOST_SCANNED;
	     left && folders->count < MOST_FOLDERS && bh_next_term(&cursor, &term); left--) {
		struct bh_object object = bh_open(process, term);
		BH_AUTO_TEXT bh_text text = {0};
		if (object.kind == BH_CONS && bh_list_string(process, term, 4096, &text))
			BH_PUSH(*folders, bh_text_take(&text));
		else if (object.kind == BH_CONS ||
			 (object.kind == BH_TUPLE && object.child_count <= 32))
			bh_enter_value(&cursor, &object);
	}
	bh_cursor_deinit(&cursor);
	return NULL;
}

static bool find_early(struct bh_capture *capture, uint64_t nth, struct bh_listing *listing)
{
	char bytes[BH_LARGEST_PROCESS];
	struct bh_header header = {
		.vm = capture->vm,
		.address = bh_roots_early_process(&capture->roots, capture->memory, nth),
		.bytes = bytes};
	bool is_sound = false;
	if (!header.address || !bh_capture_header(capture, header.address, bytes))
		return false;
	*listing = (struct bh_listing){.pid = bh_header_pid(&header),
				       .name = bh_header_name(&header, capture->memory, &is_sound),
				       .handle = header.address};
	return true;
}

// A release loads all its modules before it starts code_server, and uses up a pid for each.
static void list_folders(void *context, bh_strings *folders)
{
	struct bh_landmarks *landmarks = context;
	struct bh_capture *capture = landmarks->capture;
	uint64_t end = bh_min(MOST_BOOT_PROCESSES, capture->roots.process_limit);
	peek_at(landmarks, "code_server", find_folders, folders);
	for (uint64_t nth = SYSTEM_PROCESSES; !folders->count && nth < end; nth++) {
		struct bh_listing listing;
		if (find_early(capture, nth, &listing) &&
		    bh_atom_is(&capture->vm->node, listing.name, "code_server"))
			bh_error_destroy(bh_peek_process(capture, listing, find_folders, folders));
	}
}

// Distribution can be started late, and then `auth` has any pid: the whole table is searched.
static struct bh_error *list_named(struct bh_landmarks *landmarks)
{
	struct bh_capture *capture = landmarks->capture;
	struct bh_node *node = &capture->vm->node;
	bool has_auth = false;
	for (uint64_t nth = 0; nth < SYSTEM_PROCESSES; nth++) {
		struct bh_listing listing;
		if (!find_early(capture, nth, &listing))
			continue;
		has_auth |= bh_atom_is(node, listing.name, "auth");
		BH_PUSH(landmarks->named, listing);
	}
	if (has_auth || !bh_is_distributed(node))
		return NULL;
	landmarks->named.count = 0;
	landmarks->named.keeps = bh_is_named;
	return bh_list_processes(capture, &landmarks->named);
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

struct bh_error *bh_landmarks_init(struct bh_landmarks *landmarks, struct bh_capture *capture,
				   struct bh_source *source, struct bh_debug_info *debug_info)
{
	*landmarks = (struct bh_landmarks){capture};
	source->node = &capture->vm->node;
	source->facts.is_elixir = runs_elixir(capture->vm);
	memcpy(source->facts.erts, capture->version.erts, sizeof(source->facts.erts));
	bh_debug_info_init(debug_info, source, capture->vm, NULL);
	debug_info->files.pid = capture->live.pid;
	debug_info->files.list_folders = list_folders;
	debug_info->files.context = landmarks;
	BH_TRY(list_named(landmarks));
	peek_at(landmarks, "auth", find_cookie, NULL);
	return NULL;
}

void bh_landmarks_deinit(struct bh_landmarks *landmarks)
{
	free(landmarks->named.at);
}

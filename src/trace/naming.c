#include "trace/naming.h"

#include "base/clock.h"
#include "base/utf8.h"
#include "erts/code.h"
#include "erts/node.h"
#include "erts/probing.h"
#include "erts/stores/globals.h"
#include "term/syntax.h"

#define RENEWAL BH_SECOND

struct bh_error *bh_naming_init(struct bh_naming *naming, pid_t pid,
				const struct bh_options *options)
{
	struct bh_capture *capture = &naming->capture;
	*naming = (struct bh_naming){0};
	BH_TRY(bh_capture_init(capture, pid, options));
	BH_TRY(bh_capture_choose_profile(capture));
	bh_cache_init(&naming->cache, capture->memory, false);
	bh_native_init(&naming->symbols, pid, capture->memory);
	struct bh_unit constants;
	bh_executable_constants(&capture->executable, &constants);
	struct bh_globals globals = {.constants = &constants.memory};
	bh_globals_read(&globals, capture->memory, capture->executable.data, &(bh_mappings){0});
	bh_find_block_types(&globals, &naming->block_types);
	bh_globals_deinit(&globals);
	bh_unit_deinit(&constants);
	return NULL;
}

static void forget(struct bh_map *frames)
{
	for (size_t i = 0; i < frames->capacity; i++)
		json_decref(bh_map_pointer(frames, frames->entries[i].key));
	bh_map_deinit(frames);
}

void bh_naming_deinit(struct bh_naming *naming)
{
	forget(&naming->erlang_frames);
	forget(&naming->native_frames);
	bh_strings_deinit(&naming->block_types);
	if (naming->symbols.modules) {
		bh_native_deinit(&naming->symbols);
		bh_cache_deinit(&naming->cache);
	}
	bh_capture_deinit(&naming->capture);
	*naming = (struct bh_naming){0};
}

// What is known stays once the node has ended, since nothing can replace it.
void bh_naming_refresh(struct bh_naming *naming, uint32_t library_changes, bool is_thorough)
{
	struct bh_capture *capture = &naming->capture;
	uint64_t stamp = bh_code_stamp(&capture->roots, capture->memory);
	if (!stamp)
		return;
	bh_cache_forget(&naming->cache);
	if (library_changes != naming->library_changes) {
		forget(&naming->native_frames);
		bh_native_deinit(&naming->symbols);
		bh_native_init(&naming->symbols, capture->live.pid, capture->memory);
		naming->library_changes = library_changes;
		naming->epoch++;
	}
	// Loads in quick succession can leave the stamp as it was.
	bool is_due = stamp != naming->code_stamp || bh_now_ns() >= naming->renewed_ns + RENEWAL;
	if (!is_due && !is_thorough)
		return;
	struct bh_vm *vm =
		bh_vm_create(&capture->vm->profile, &capture->roots, &naming->cache.memory);
	bh_vm_destroy(capture->vm);
	capture->vm = vm;
	forget(&naming->erlang_frames);
	if (!is_due)
		return;
	naming->code_stamp = stamp;
	naming->renewed_ns = bh_now_ns();
	naming->epoch++;
}

static const struct {
	const char *name, *type;
} allocators[BH_ALLOCATORS] = {
	[BH_MALLOC] = {"malloc", "native"},
	[BH_SYS_ALLOC] = {"sys_alloc"},
	[BH_TEMP_ALLOC] = {"temp_alloc"},
	[BH_SL_ALLOC] = {"sl_alloc"},
	[BH_STD_ALLOC] = {"std_alloc"},
	[BH_LL_ALLOC] = {"ll_alloc"},
	[BH_EHEAP_ALLOC] = {"eheap_alloc", "heap"},
	[BH_ETS_ALLOC] = {"ets_alloc", "ets"},
	[BH_FIX_ALLOC] = {"fix_alloc"},
	[BH_LITERAL_ALLOC] = {"literal_alloc"},
	[BH_BINARY_ALLOC] = {"binary_alloc", "binary"},
	[BH_DRIVER_ALLOC] = {"driver_alloc", "native"},
};

const char *bh_type_of_allocator(unsigned allocator)
{
	return allocator < BH_ALLOCATORS && allocators[allocator].type ? allocators[allocator].type
								       : "other";
}

static json_t *atom_value(struct bh_naming *naming, bh_term atom)
{
	return bh_json_text(bh_atom_text(&naming->capture.vm->node, atom));
}

static json_t *id_value(struct bh_naming *naming, bh_term id)
{
	if (!bh_is_local_pid(id) && !bh_is_local_port(id))
		return json_null();
	BH_AUTO_TEXT bh_text text = {0};
	bh_put_identity(
		&text, &naming->capture.vm->node,
		&(struct bh_object){.kind = bh_is_local_pid(id) ? BH_PID : BH_PORT, .term = id});
	return json_string(bh_text_string(&text));
}

static json_t *site_value(struct bh_naming *naming, const struct bh_site *site)
{
	return site ? bh_site_to_json(&naming->capture.vm->node, (struct bh_style){0}, site)
		    : json_null();
}

static void add_erlang_frame(struct bh_naming *naming, bh_addr address, json_t *stack)
{
	json_t *frame = bh_map_pointer(&naming->erlang_frames, address);
	if (!frame && address) {
		frame = site_value(naming, bh_code_site(naming->capture.vm, address));
		*bh_map_at(&naming->erlang_frames, address) = (uintptr_t)frame;
	}
	// A call that is under way stands both in the counter and on the stack.
	if (json_is_object(frame) &&
	    !json_equal(frame, json_array_get(stack, json_array_size(stack) - 1)))
		json_array_append(stack, frame);
}

static json_t *erlang_stack(struct bh_naming *naming, const struct bh_sighting *sighting)
{
	json_t *stack = json_array();
	if (sighting->trace_flags & BH_TRACE_SENSITIVE)
		return stack;
	const struct bh_site *nif = bh_code_call(naming->capture.vm, sighting->nif);
	if (nif)
		json_array_append_new(stack, site_value(naming, nif));
	else
		add_erlang_frame(naming,
				 bh_less(sighting->counter, !(sighting->flags & BH_IS_PAUSED)),
				 stack);
	// A return address is that of the instruction after the call.
	for (size_t i = 0; i < BH_ERLANG_FRAMES && sighting->erlang[i]; i++)
		add_erlang_frame(naming, sighting->erlang[i] - 1, stack);
	return stack;
}

// The frames at one address, and whether they are of neither the VM nor the C library.
static json_t *native_frames(struct bh_naming *naming, bh_addr address, bool *is_foreign)
{
	json_t *known = bh_map_pointer(&naming->native_frames, address);
	if (!known) {
		bh_native_frames frames = {0};
		bh_native_describe(&naming->symbols, address, &frames);
		json_t *list = json_array();
		BH_EACH(frame, frames)
			json_array_append_new(
				list,
				json_pack("{s:o, s:o, s:o, s:o, s:I}", "library",
					  bh_json_text(bh_bytes_of(frame->library)), "function",
					  bh_json_text(bh_bytes_of(frame->function)), "file",
					  bh_json_text(bh_bytes_of(frame->file)), "line",
					  frame->line ? json_integer(frame->line) : json_null(),
					  "offset", (json_int_t)frame->offset));
		known = json_pack("[o, b]", list,
				  frames.count && !frames.at->is_program &&
					  !bh_is_c_library(frames.at->library));
		*bh_map_at(&naming->native_frames, address) = (uintptr_t)known;
		bh_native_frames_deinit(&frames);
	}
	*is_foreign = json_is_true(json_array_get(known, 1));
	return json_array_get(known, 0);
}

// From the first frame in a NIF or a driver to the last. The VM's own frames are given only where
// there is nothing better.
static json_t *native_stack(struct bh_naming *naming, const struct bh_sighting *sighting,
			    bool has_erlang, bool *has_owner)
{
	json_t *lists[BH_NATIVE_FRAMES];
	size_t count = 0;
	size_t first = 0;
	size_t end = 0;
	for (; count < BH_NATIVE_FRAMES && sighting->native[count] > 1; count++) {
		bool is_foreign = false;
		lists[count] = native_frames(naming, sighting->native[count] - 1, &is_foreign);
		first = is_foreign && !end ? count : first;
		end = is_foreign ? count + 1 : end;
	}
	*has_owner = end;
	json_t *stack = json_array();
	for (size_t i = first; i < (end || has_erlang ? end : count); i++)
		json_array_extend(stack, lists[i]);
	return stack;
}

// Schedulers take turns at the same work, so they go by their kind.
static json_t *thread_value(const struct bh_sighting *sighting)
{
	static const char *const kinds[] = {NULL, "scheduler", "dirty_cpu_scheduler",
					    "dirty_io_scheduler"};
	if (sighting->scheduler && sighting->scheduler < BH_COUNT(kinds))
		return json_string(kinds[sighting->scheduler]);
	return bh_json_text((struct bh_bytes){sighting->thread,
					      strnlen(sighting->thread, sizeof(sighting->thread))});
}

void bh_name_place(struct bh_naming *naming, const struct bh_sighting *sighting, json_t *event)
{
	uint32_t block_type = sighting->type >> BH_TYPE_SHIFT;
	bool has_owner = false;
	json_t *erlang = erlang_stack(naming, sighting);
	json_t *native = native_stack(naming, sighting, json_array_size(erlang) || sighting->port,
				      &has_owner);
	json_object_update_new(
		event,
		json_pack("{s:s, s:s?, s:o, s:o, s:o, s:o, s:b, s:O?, s:o}", "type",
			  bh_type_of_allocator(sighting->allocator), "allocator",
			  sighting->allocator < BH_ALLOCATORS ? allocators[sighting->allocator].name
							      : NULL,
			  "block_type",
			  bh_json_text(
				  bh_bytes_of(block_type && block_type < naming->block_types.count
						      ? naming->block_types.at[block_type]
						      : NULL)),
			  "thread", thread_value(sighting), "driver",
			  atom_value(naming, sighting->driver), "stack", erlang, "stack_cut",
			  sighting->flags & BH_IS_CUT, "library",
			  has_owner ? json_object_get(json_array_get(native, 0), "library") : NULL,
			  "native_stack", native));
}

static bool has_frame_in(const json_t *stack, const char *module)
{
	for (size_t i = 0; i < json_array_size(stack); i++) {
		const char *name =
			json_string_value(json_object_get(json_array_get(stack, i), "module"));
		if (name && !strcmp(name, module))
			return true;
	}
	return false;
}

struct client {
	struct bh_naming *naming;
	json_t *value;
};

// Its stack counts only while it still waits for the answer.
static struct bh_error *describe_client(void *context, struct bh_taken *taken, unsigned worker)
{
	(void)worker;
	struct client *client = context;
	const struct bh_process *process = &taken->process;
	json_auto_t *stack = json_array();
	for (size_t i = 0; i < bh_min(process->frames.count, BH_ERLANG_FRAMES); i++) {
		if (process->frames.at[i].site)
			json_array_append_new(
				stack, site_value(client->naming, process->frames.at[i].site));
	}
	json_object_set_new(client->value, "name",
			    atom_value(client->naming, process->vitals.name));
	if (process->vitals.status == BH_WAITING &&
	    (has_frame_in(stack, "file") || has_frame_in(stack, "io")))
		json_object_set(client->value, "stack", stack);
	return NULL;
}

// A file that is not raw is read by the one file server, or by a process that serves that file.
static void add_client(struct bh_naming *naming, const struct bh_sighting *sighting, json_t *event)
{
	struct bh_capture *capture = &naming->capture;
	bool is_central = bh_atom_is(&capture->vm->node, sighting->name, "file_server_2");
	bool is_server =
		is_central || has_frame_in(json_object_get(event, "stack"), "file_io_server");
	bh_term pid = is_central ? sighting->from_pid : sighting->bare_pid;
	struct client client = {naming, json_null()};
	if (is_server && bh_is_local_pid(pid) && pid != sighting->pid) {
		client.value =
			json_pack("{s:o, s:n, s:n}", "pid", id_value(naming, pid), "name", "stack");
		bh_error_destroy(bh_capture_peek(capture,
						 bh_find_process(capture->vm, capture->memory, pid),
						 pid, describe_client, &client));
	}
	json_object_update_new(event, json_pack("{s:b, s:o}", "by_file_server", is_server, "caller",
						client.value));
}

void bh_name_actor(struct bh_naming *naming, const struct bh_sighting *sighting, json_t *event)
{
	json_object_update_new(
		event,
		json_pack("{s:o, s:o, s:o, s:o, s:o}", "pid", id_value(naming, sighting->pid),
			  "name", atom_value(naming, sighting->name), "initial_call",
			  site_value(naming,
				     bh_code_call(naming->capture.vm, sighting->initial_call)),
			  "port", id_value(naming, sighting->port), "port_owner",
			  id_value(naming, sighting->port_owner)));
	add_client(naming, sighting, event);
}

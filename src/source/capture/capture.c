#include "source/capture/capture.h"

#include "base/clock.h"
#include "erts/dumping.h"
#include "erts/flavor.h"
#include "erts/node.h"
#include "erts/verify.h"
#include "os/pagemap.h"
#include "os/procfs.h"
#include "os/room.h"
#include "source/capture/image.h"

#include <unistd.h>

#define PEEK_TRIES 8

static void find_swapped(struct bh_capture *capture)
{
	if (capture->options.read_swapped ||
	    !bh_known(bh_procfs_bytes(capture->live.pid, "VmSwap:")))
		return;
	bh_spans resident = {0};
	BH_EACH(mapping, capture->live.mappings) {
		resident.count = 0;
		if (mapping->permissions[1] == 'w')
			bh_pagemap_read(capture->live.pid, mapping->span, &resident,
					&capture->swapped, NULL);
	}
	free(resident.at);
}

static struct bh_error *not_a_vm(pid_t pid)
{
	BH_AUTO_TEXT bh_text name = {0};
	bh_procfs_load(pid, "comm", &name);
	const char *text = bh_text_string(&name);
	return bh_error_hint(bh_error_create(BH_FAILED, "pid %d (%.*s) is not an Erlang VM (BEAM)",
					     pid, (int)strcspn(text, "\n"), text),
			     "`beamheap nodes` lists the VMs on this machine.");
}

static struct bh_error *read_version(pid_t pid, struct bh_executable *executable,
				     struct bh_version *version)
{
	BH_TRY(bh_executable_init(executable, pid));
	if (!bh_version_find(executable->initial_data, executable->processor, version))
		return not_a_vm(pid);
	bh_flavor_settle(version, executable);
	return bh_version_check(version);
}

struct bh_error *bh_capture_version(pid_t pid, struct bh_version *version)
{
	struct bh_executable executable;
	struct bh_error *error = read_version(pid, &executable, version);
	bh_executable_deinit(&executable);
	return error;
}

static struct bh_error *identify(struct bh_capture *capture, pid_t pid)
{
	if (!capture->live.mappings.count) // a kernel thread
		return not_a_vm(pid);
	BH_TRY(read_version(pid, &capture->executable, &capture->version));
	return bh_roots_find(bh_release_find(capture->version.release), capture->memory,
			     capture->executable.data, &capture->live.mappings,
			     capture->options.is_halting, &capture->roots);
}

struct bh_error *bh_capture_explain(struct bh_capture *capture, struct bh_error *error)
{
	struct bh_error *ended = capture->core ? NULL : bh_live_check(&capture->live);
	if (!ended && !capture->core)
		ended = bh_dumping_check(capture->live.pid);
	if (!ended)
		return error;
	bh_error_destroy(error);
	return ended;
}

struct bh_error *bh_capture_init(struct bh_capture *capture, pid_t pid,
				 const struct bh_options *options)
{
	*capture = (struct bh_capture){
		.options = *options,
		.live = {.pid = pid},
		.memory = options->stand_in ? options->stand_in : &capture->live.memory,
		.allowance = {.limit = options->max_memory_bytes},
		.pauses = {.target = pid,
			   .sharing = {.turn = {.target = pid}},
			   .budget = {.max_pause_ns = options->max_pause_ns,
				      .max_park_ns = options->max_park_ns}},
		.started_ns = bh_now_ns(),
	};
	BH_TRY(options->stand_in ? bh_mappings_init(&capture->live.mappings, pid)
				 : bh_live_init(&capture->live, pid));
	find_swapped(capture);
	struct bh_error *error = identify(capture, pid);
	return capture->live.mappings.count ? bh_capture_explain(capture, error) : error;
}

void bh_capture_deinit(struct bh_capture *capture)
{
	bh_pauses_deinit(&capture->pauses);
	bh_vm_destroy(capture->vm);
	bh_image_destroy(capture->image);
	bh_executable_deinit(&capture->executable);
	bh_live_deinit(&capture->live);
	free(capture->swapped.at);
	free(capture->schedulers.at);
}

static char *cache_folder(void)
{
	const char *cache = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME");
	if (cache && *cache)
		return bh_format("%s/beamheap", cache);
	return home ? bh_format("%s/.cache/beamheap", home) : NULL;
}

char *bh_capture_profile_cache(const struct bh_capture *capture)
{
	BH_AUTO_FREE char *folder = cache_folder();
	BH_AUTO_FREE char *hash = bh_executable_hash(&capture->executable);
	return folder ? bh_format("%s/%s.json", folder, hash) : NULL;
}

static struct bh_error *load_profile(const char *path, const struct bh_version *version,
				     bh_profiles *profiles)
{
	BH_AUTO_TEXT bh_text text = {0};
	if (!bh_file_load(path, BH_MIB, &text))
		return bh_error_system("cannot read %s", path);
	const char *start = bh_text_string(&text);
	json_error_t syntax;
	json_auto_t *json = json_loadb(start, text.count, 0, &syntax);
	if (!json)
		return bh_error_create(BH_CORRUPT, "%s is not a profile: line %d: %s", path,
				       syntax.line, syntax.text);
	// What `calibrate --json` prints holds the profile under a key.
	const json_t *inner = json_object_get(json, "profile");
	struct bh_profile profile;
	struct bh_error *error = bh_profile_from_json(inner ? inner : json, &profile);
	if (error)
		return bh_error_wrap(error, "%s", path);
	if (profile.release != version->release)
		return bh_error_create(BH_FAILED,
				       "%s is a profile of OTP %u, and the node runs OTP %u", path,
				       profile.release, version->release);
	if (profile.flavor != version->flavor)
		return bh_error_create(BH_FAILED, "%s is a profile of another flavor of the VM",
				       path);
	BH_PUSH(*profiles, profile);
	return NULL;
}

static struct bh_error *list_profiles(struct bh_capture *capture, bh_profiles *profiles)
{
	if (capture->options.profile_path)
		return load_profile(capture->options.profile_path, &capture->version, profiles);
	// Hashing the executable is not worth it unless something was ever calibrated.
	BH_AUTO_FREE char *folder = cache_folder();
	BH_AUTO_FREE char *path =
		folder && !access(folder, X_OK) ? bh_capture_profile_cache(capture) : NULL;
	if (path)
		bh_error_destroy(load_profile(path, &capture->version, profiles));
	bh_profiles_shipped(&capture->version, profiles);
	return NULL;
}

// Of those that pass, one whose sizes the allocator confirms beats a likelier one.
static struct bh_error *try_profiles(struct bh_capture *capture, const bh_profiles *profiles)
{
	struct bh_error *first_error = NULL;
	bool is_exact = false;
	for (size_t i = 0; i < profiles->count && !(capture->vm && is_exact); i++) {
		struct bh_vm *vm = bh_vm_create(&profiles->at[i], &capture->roots, capture->memory);
		vm->is_moving = !capture->core;
		struct bh_error *error = bh_verify(vm, &is_exact);
		is_exact &= !error;
		if (!error && (!capture->vm || is_exact)) {
			bh_vm_destroy(capture->vm);
			capture->vm = vm;
		} else {
			bh_vm_destroy(vm);
		}
		if (first_error)
			bh_error_destroy(error);
		else
			first_error = error;
	}
	if (!capture->vm && first_error)
		return first_error;
	bh_error_destroy(first_error);
	return capture->vm ? NULL : bh_error_create(BH_FAILED, "no profile is known");
}

struct bh_error *bh_capture_choose_profile(struct bh_capture *capture)
{
	bh_profiles profiles = {0};
	struct bh_error *error = list_profiles(capture, &profiles);
	if (!error && (error = try_profiles(capture, &profiles)))
		bh_error_hint(bh_error_wrap(error,
					    "the layout of this VM (erts-%s) fails its check",
					    capture->version.erts),
			      "Run `beamheap calibrate %d` to learn it, then try again.",
			      capture->live.pid);
	free(profiles.at);
	return bh_capture_explain(capture, error);
}

bool bh_capture_header(struct bh_capture *capture, bh_addr address, char *bytes)
{
	bool is_read = bh_read(capture->memory, address, capture->vm->profile.process_size, bytes);
	if (is_read && address && address == capture->held.address && !*capture->held.is_released)
		bh_header_set_still(capture->vm, bytes, capture->held.counter);
	return is_read;
}

void bh_taken_begin(struct bh_taken *taken, struct bh_capture *capture, bh_addr address,
		    struct bh_memory *memory, bool sizes_only)
{
	struct bh_vm *vm = capture->vm;
	struct bh_header header = {.vm = vm, .address = address, .bytes = taken->header};
	sizes_only |= bh_header_is_sensitive(&header);
	bh_process_init(&taken->process, &vm->node);
	bh_copy_init(&taken->copy, memory, &capture->allowance,
		     sizes_only ? NULL : capture->log_folder);
	bh_copy_give(&taken->copy,
		     (struct bh_range){{address, vm->profile.process_size}, taken->header}, NULL);
	enum bh_depth depth = capture->log_folder ? BH_READ_LOG : BH_READ_ALL;
	taken->reader =
		(struct bh_reader){.vm = vm,
				   .header = header,
				   .memory = &taken->copy.memory,
				   .depth = sizes_only ? BH_READ_SIZES : depth,
				   .with_contents = capture->options.with_contents && !sizes_only,
				   .process = &taken->process};
	taken->time_ns = bh_now_ns() - capture->started_ns;
	taken->is_late = false;
}

void bh_taken_end(struct bh_taken *taken)
{
	bh_process_deinit(&taken->process);
	bh_copy_deinit(&taken->copy);
}

struct bh_error *bh_capture_peek(struct bh_capture *capture, bh_addr address, bh_term pid,
				 bh_take *take, void *context)
{
	struct bh_taken taken;
	struct bh_header header = {.vm = capture->vm, .address = address, .bytes = taken.header};
	for (int tries = 0; tries < PEEK_TRIES; tries++) {
		if (!bh_capture_header(capture, address, taken.header) ||
		    bh_header_pid(&header) != pid || bh_header_is_sensitive(&header))
			break;
		bh_taken_begin(&taken, capture, address, capture->memory, true);
		taken.reader.depth = BH_READ_PEEK;
		struct bh_error *error = bh_read_body(&taken.reader);
		bool is_usable = !error && (bh_header_is_still(&header) || tries == PEEK_TRIES - 1);
		bh_error_destroy(error);
		if (is_usable) {
			bh_read_finish(&taken.reader);
			error = take(context, &taken, 0);
		}
		bh_taken_end(&taken);
		if (is_usable)
			return error;
		bh_sleep(50 * BH_US);
	}
	return NULL;
}

#include "source/core/capture.h"

#include "base/clock.h"
#include "erts/flavor.h"
#include "erts/halted.h"
#include "os/core_program.h"

#define DELETED " (deleted)"
#define LIMIT_HINT                                                                                 \
	"A core is cut off by `ulimit -c`, by systemd-coredump's ProcessSizeMax and "              \
	"ExternalSizeMax, or by a full disk."
#define FILTER_HINT "Write 0x33, the default, to /proc/PID/coredump_filter before the next one."

// Whatever failed in a core that is cut off, that is the likely cause.
static struct bh_error *blame_cut(const struct bh_core *core, struct bh_error *error)
{
	BH_AUTO_FREE char *cut = bh_core_describe_cut(core);
	return error && cut ? bh_error_hint(bh_error_wrap(error, "%s", cut), LIMIT_HINT) : error;
}

static struct bh_error *not_a_vm(const struct bh_core *core)
{
	return bh_error_hint(bh_error_create(BH_FAILED,
					     "it is a core of %s, which is not an Erlang VM (BEAM)",
					     core->program->name),
			     "The VM's program is beam.smp; `erl` and `erlexec` only start it.");
}

// The banner is in the initialised data, so the core alone says which VM it is of.
static struct bh_error *identify(struct bh_core *core, struct bh_version *version)
{
	if (!core->program)
		return blame_cut(
			core,
			bh_error_create(BH_CORRUPT,
					"the notes that say which program was dumped are missing"));
	BH_AUTO_TEXT bh_text data = {0};
	bh_core_program_data(core, &data);
	if (bh_version_find((struct bh_bytes){data.at, data.count}, core->processor, version)) {
		struct bh_error *error = bh_version_check(version);
		return error ? bh_error_hint(error, "If the VM wrote an erl_crash.dump, read that.")
			     : NULL;
	}
	if (data.count || !strstr(core->program->name, "beam"))
		return not_a_vm(core);
	if (core->whole_bytes > core->file_bytes)
		return blame_cut(core,
				 bh_error_create(BH_CORRUPT, "the VM's variables are missing"));
	return bh_error_hint(bh_error_create(BH_FAILED,
					     "the core has no heaps or variables: coredump_filter "
					     "left out private memory (bit 0)"),
			     FILTER_HINT);
}

static char *find_difference(struct bh_capture *capture)
{
	const struct bh_version *dumped = &capture->version;
	struct bh_version own = {0};
	if (!bh_version_find(capture->executable.initial_data, capture->executable.processor, &own))
		return bh_format("it is not an Erlang VM");
	if (own.release != dumped->release || strcmp(own.erts, dumped->erts) != 0)
		return bh_format("it is erts-%s, and the core is of erts-%s", own.erts,
				 dumped->erts);
	return bh_core_compare(capture->core, &capture->executable);
}

static struct bh_error *open_executable(struct bh_capture *capture)
{
	struct bh_core *core = capture->core;
	const char *name = core->program->name;
	size_t length = strlen(name);
	if (length > strlen(DELETED) && !strcmp(name + length - strlen(DELETED), DELETED))
		length -= strlen(DELETED);
	BH_AUTO_FREE char *recorded = bh_format("%.*s", (int)length, name);
	const char *path = capture->options.exe_path ? capture->options.exe_path : recorded;
	struct bh_error *error = bh_executable_open(&capture->executable, path, core->entry);
	BH_AUTO_FREE char *difference = error ? NULL : find_difference(capture);
	if (error)
		bh_error_wrap(error, "the VM's executable is needed");
	else if (difference)
		error = bh_error_create(BH_FAILED, "%s is not the executable that was dumped: %s",
					path, difference);
	if (error)
		return bh_error_hint(error,
				     "Copy %s (OTP %u, erts-%s) from the machine or image that the "
				     "node ran in, and give it with --exe FILE.",
				     recorded, capture->version.release, capture->version.erts);
	bh_core_adopt(core, &capture->executable);
	return NULL;
}

// The JIT's code is in a shared mapping of a file that has no name.
static bool is_code_filtered(const struct bh_core *core)
{
	BH_EACH(mapping, core->mappings) {
		if (bh_mapping_is_generated(mapping) && mapping->permissions[2] == 'x' &&
		    !bh_core_holds(core, mapping->span.start) &&
		    !bh_spans_hold(&core->cut_off, mapping->span.start))
			return true;
	}
	return false;
}

struct bh_error *bh_capture_init_dump(struct bh_capture *capture, struct bh_core *core,
				      const struct bh_options *options)
{
	*capture = (struct bh_capture){
		.options = *options,
		.core = core,
		.memory = &core->memory,
		.allowance = {.limit = options->max_memory_bytes},
		.started_ns = bh_now_ns(),
	};
	capture->options.freeze = false;
	BH_TRY(identify(core, &capture->version));
	BH_TRY(open_executable(capture));
	bh_flavor_settle(&capture->version, &capture->executable);
	struct bh_error *error =
		bh_roots_find(bh_release_find(capture->version.release), capture->memory,
			      capture->executable.data, &core->mappings, false, &capture->roots);
	if (error)
		bh_error_hint(error, "The VM was starting or stopping, or its memory is damaged.");
	else if ((error = bh_capture_choose_profile(capture)) && !options->profile_path)
		bh_error_hint(error, "Start a node with the same executable, run `beamheap "
				     "calibrate` on it, then try again.");
	return blame_cut(core, error);
}

void bh_capture_list_losses(const struct bh_capture *capture, bh_strings *losses)
{
	const struct bh_core *core = capture->core;
	BH_AUTO_FREE char *cut = bh_core_describe_cut(core);
	if (cut)
		bh_strings_add(losses,
			       "%s, by `ulimit -c`, a limit of systemd-coredump or a full disk: "
			       "the processes, tables and binaries that lay beyond are missing",
			       cut);
	if (is_code_filtered(core))
		bh_strings_add(losses, "coredump_filter left out shared memory (bit 1), which "
				       "holds the loaded code: functions, lines and modules are "
				       "unknown; the default filter, 0x33, keeps them");
}

bool bh_capture_halted(struct bh_capture *capture, struct bh_memory *memory, bh_addr address,
		       struct bh_taken *taken)
{
	if (!bh_capture_header(capture, address, taken->header))
		return false;
	bh_taken_begin(taken, capture, address, memory, false);
	if (bh_read_halted(&taken->reader, taken->header, capture->core))
		return true;
	bool is_too_large = taken->copy.is_too_large;
	bh_taken_end(taken);
	bh_taken_begin(taken, capture, address, memory, true);
	bh_read_halted_sizes(&taken->reader);
	if (is_too_large)
		taken->process.vitals.gap = BH_GAP_TOO_LARGE;
	return true;
}

#include "source/capture/calibrate.h"

#include "base/utf8.h"
#include "cli/cli.h"

// The profile is of use without its file, as in a container that is read-only.
static void print_json(const struct bh_calibration *calibration, const char *path,
		       struct bh_error *unsaved)
{
	struct bh_json json;
	bh_strings warnings = {.at = unsaved ? &unsaved->message : NULL, .count = unsaved != NULL};
	bh_json_begin(&json, stdout, &(struct bh_description){.warnings = &warnings},
		      (struct bh_style){0});
	bh_json_string(&json, "file", unsaved ? NULL : path);
	bh_json_value(&json, "profile", bh_profile_to_json(&calibration->profile));
	bh_json_end(&json);
}

static struct bh_error *keep(const struct bh_invocation *call, struct bh_capture *capture,
			     const struct bh_calibration *calibration)
{
	BH_AUTO_FREE char *path = NULL;
	struct bh_error *unsaved = bh_calibration_save(capture, &calibration->profile, &path);
	if (unsaved)
		bh_error_wrap(unsaved, "cannot save the profile");
	if (call->is_json) {
		print_json(calibration, path, unsaved);
		bh_error_destroy(unsaved);
		return NULL;
	}
	if (unsaved)
		return bh_error_hint(unsaved, "Set XDG_CACHE_HOME to a folder that can be written, "
					      "or keep the output of --json for --profile.");
	struct bh_page page = bh_console_page(stdout);
	bh_page_line(&page, BH_PLAIN,
		     "Learned the layout of OTP %u (erts-%s): %u values measured, %u placed beside "
		     "those.",
		     calibration->profile.release, calibration->profile.erts,
		     calibration->learned_count, calibration->assumed_count);
	bh_page_line(&page, BH_PLAIN,
		     "It fits the node. Later runs on this executable will use %s.", path);
	return NULL;
}

static struct bh_error *run(struct bh_invocation *call)
{
	pid_t pid = 0;
	BH_TRY(bh_nodes_resolve(call->operands[0], &call->options, &pid));
	struct bh_capture capture;
	struct bh_calibration calibration;
	struct bh_error *error = bh_capture_init(&capture, pid, &call->options);
	if (!error)
		error = bh_calibrate(&capture, &calibration);
	if (!error)
		error = keep(call, &capture, &calibration);
	bh_capture_deinit(&capture);
	return error;
}

const struct bh_command bh_calibrate_command = {
	.name = "calibrate",
	.usage = "TARGET",
	.summary = "learns the layout of a build that no shipped profile fits",
	.details = "Starts a second, small VM from the target's own executable, as the target's "
		   "user, for\n"
		   "about a second; plants processes in it; and learns where their fields are. The "
		   "target\n"
		   "itself is only read. The result is kept in ~/.cache/beamheap.\n\n"
		   "Examples:\n"
		   "  beamheap calibrate 4121\n"
		   "  beamheap calibrate 4121 --json > layout.json   # for --profile on another "
		   "machine\n",
	.operand_count = 1,
	.flag_sets = BH_FOR_ALL,
	.run = run,
};

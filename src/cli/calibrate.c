#include "capture/calibrate.h"

#include "base/utf8.h"
#include "cli/cli.h"

static void print(const struct bh_invocation *call, const struct bh_lesson *lesson,
		  const char *path)
{
	if (call->is_json) {
		struct bh_json json;
		bh_json_begin(&json, stdout, NULL, (struct bh_style){0});
		bh_json_value(&json, "file", bh_json_text(bh_bytes_of(path)));
		bh_json_value(&json, "profile", bh_profile_to_json(&lesson->profile));
		bh_json_end(&json);
		return;
	}
	struct bh_page page = bh_console_page(stdout);
	bh_page_line(&page, BH_PLAIN,
		     "Learned the layout of OTP %u (erts-%s): %u values measured, %u placed beside "
		     "those.",
		     lesson->profile.release, lesson->profile.erts, lesson->learned_count,
		     lesson->assumed_count);
	bh_page_line(&page, BH_PLAIN,
		     "It fits the node. Later runs on this executable will use %s.", path);
}

static struct bh_error *run(struct bh_invocation *call)
{
	pid_t pid = 0;
	BH_TRY(bh_nodes_resolve(call->operands[0], &call->options, &pid));
	struct bh_capture capture;
	struct bh_lesson lesson;
	BH_AUTO_FREE char *path = NULL;
	struct bh_error *error = bh_capture_init(&capture, pid, &call->options);
	if (!error)
		error = bh_calibrate(&capture, &lesson);
	if (!error)
		error = bh_calibration_save(&capture, &lesson.profile, &path);
	if (!error)
		print(call, &lesson, path);
	bh_capture_deinit(&capture);
	return error;
}

const struct bh_command bh_calibrate_command = {
	"calibrate",
	"TARGET",
	"learns the layout of a build that no shipped profile fits",
	"Starts a second, small VM from the target's own executable, as the target's user, for\n"
	"about a second; plants processes in it; and learns where their fields are. The target\n"
	"itself is only read. The result is kept in ~/.cache/beamheap.\n\n"
	"Examples:\n"
	"  beamheap calibrate 4121\n"
	"  beamheap calibrate 4121 --json > layout.json   # for --profile on another machine\n",
	1,
	BH_FOR_ALL,
	run,
};

#include "trace/tracer.h"

#include "base/clock.h"
#include "base/utf8.h"
#include "erts/probing.h"
#include "os/procfs.h"
#include "source/live/save.h"
#include "source/open.h"
#include "term/syntax.h"
#include "trace/coverage.h"
#include "trace/sites.h"

#include <time.h>
#include <unistd.h>

#define NAMING_HOLD_MS 500 // names are read from the node, which a failed allocation ends
#define TICK (50 * BH_MS)
#define LOOK_INTERVAL (100 * BH_MS)
// Taking events no faster bounds what a low threshold costs the node: the probe drops the rest.
#define EVENT_PACE (500 * BH_US)
#define BOOT_WAIT (60 * BH_SECOND)
#define BOOT_STEP (10 * BH_MS)
#define DAEMON_WAIT (2 * BH_SECOND)

struct tracer {
	const struct bh_trace_plan *plan;
	struct bh_options options;
	struct bh_launch *launch; // or NULL
	struct bh_link link;
	struct bh_naming naming;
	struct bh_leaks leaks;
	struct bh_sites sites;
	struct bh_native_level native_before; // of this VM
	uint64_t started_ns, hooked_ns;
	uint64_t event_count, dropped_count, dropped_samples;
	uint64_t told_drops; // of this VM's
	unsigned vm_count;
	const char *ending; // why, once it is over
	json_t *warnings;
};

uint32_t bh_allocators_of_type(struct bh_bytes type)
{
	uint32_t found = 0;
	for (unsigned i = 0; i < BH_ALLOCATORS; i++)
		found |= (uint32_t)bh_bytes_are(type, bh_type_of_allocator(i)) << i;
	return found;
}

static struct bh_error *emit(struct tracer *tracer, json_t *event) // takes it
{
	struct bh_error *error = tracer->plan->take(tracer->plan->context, event);
	json_decref(event);
	return error;
}

static void say(struct tracer *tracer, char *text) // takes it
{
	tracer->options.observer->notice(tracer->options.observer, text);
	free(text);
}

static void warn(struct tracer *tracer, char *text) // takes it
{
	json_array_append_new(tracer->warnings, bh_json_text(bh_bytes_of(text)));
	free(text);
}

static json_int_t time_ms(const struct tracer *tracer, uint64_t ns)
{
	return (json_int_t)(bh_less(bh_min(ns, bh_now_ns()), tracer->started_ns) / BH_MS);
}

static bool is_over(struct tracer *tracer)
{
	const struct bh_trace_plan *plan = tracer->plan;
	if (!tracer->ending && plan->is_cancelled(plan->context))
		tracer->ending = "interrupted";
	if (!tracer->ending && plan->duration_ns && tracer->started_ns &&
	    bh_now_ns() >= tracer->started_ns + plan->duration_ns)
		tracer->ending = "time";
	return tracer->ending;
}

// A node that only its probe may read does not show us its page map either.
static struct bh_native_level read_native_level(const struct tracer *tracer, bool is_first)
{
	uint32_t native = bh_allocators_of_type(bh_bytes_of("native"));
	if (!tracer->plan->wants_leaks || !(tracer->plan->allocators & native) ||
	    tracer->options.stand_in)
		return (struct bh_native_level){.bytes = BH_UNKNOWN};
	return bh_native_level_of(tracer->naming.capture.live.pid, &tracer->options, is_first);
}

static struct bh_error *hook(struct tracer *tracer, const struct bh_profile *profile)
{
	const struct bh_trace_plan *plan = tracer->plan;
	struct bh_order order = {
		.min_bytes = plan->min_bytes,
		.allocators = plan->allocators,
		.wants_samples = plan->wants_leaks,
		.hold_ms = plan->snapshot_path ? (uint32_t)(plan->hold_ns / BH_MS) : NAMING_HOLD_MS,
		.is_on = true,
	};
	BH_TRY(bh_link_order(&tracer->link, order, bh_probe_layout(profile)));
	tracer->hooked_ns = bh_now_ns();
	tracer->started_ns = tracer->started_ns ? tracer->started_ns : tracer->hooked_ns;
	return NULL;
}

static struct bh_error *emit_start(struct tracer *tracer)
{
	const struct bh_trace_plan *plan = tracer->plan;
	struct bh_capture *capture = &tracer->naming.capture;
	struct bh_node *node = &capture->vm->node;
	static const char *const types[] = {"binary", "heap", "ets", "native", "other"};
	json_t *list = json_array();
	for (size_t i = 0; i < BH_COUNT(types); i++) {
		if (bh_allocators_of_type(bh_bytes_of(types[i])) & plan->allocators)
			json_array_append_new(list, json_string(types[i]));
	}
	if (!tracer->link.channel->knows_schedulers)
		warn(tracer, bh_format("this build of the VM does not show which process is "
				       "running, so there are only sizes and C stacks"));
	return emit(
		tracer,
		json_pack("{s:s, s:s, s:i, s:i, s:o, s:i, s:o, s:I, s:b, s:o, s:o, s:b}", "event",
			  "start", "format", BH_TRACE_FORMAT, "version", BH_TRACE_VERSION, "os_pid",
			  capture->live.pid, "node", bh_json_text(bh_atom_text(node, node->name)),
			  "otp_release", (int)node->release, "erts",
			  bh_json_text(bh_bytes_of(capture->version.erts)), "started_at",
			  (json_int_t)time(NULL), "launched", tracer->launch != NULL,
			  "min_size_bytes",
			  plan->min_bytes == BH_UNKNOWN ? json_null()
							: json_integer((json_int_t)plan->min_bytes),
			  "types", list, "leaks", plan->wants_leaks));
}

static struct bh_error *save_held(struct tracer *tracer, const struct bh_sighting *sighting)
{
	struct bh_source *source = NULL;
	struct bh_saved saved;
	struct bh_error *error =
		bh_source_open_pid(tracer->link.pid, "the node", &tracer->options, &source);
	if (!error) {
		if (sighting->flags & BH_IS_SAVED)
			bh_live_capture(source)->held = (struct bh_held){
				.address = sighting->process,
				.counter = sighting->flags & BH_IS_PAUSED
						   ? 0
						   : bh_less(sighting->erlang[0], 1),
				.is_released = &tracer->link.channel->is_released};
		error = bh_save(source, NULL, tracer->plan->snapshot_path, &saved);
	}
	if (!error) {
		bh_source_conclude(source);
		BH_EACH(warning, *bh_source_warnings(source))
			warn(tracer, bh_format("in the snapshot, %s", *warning));
	}
	bh_source_destroy(source);
	return error;
}

static struct bh_error *answer_hold(struct tracer *tracer, const struct bh_sighting *sighting)
{
	struct bh_error *error = save_held(tracer, sighting);
	bool is_in_time = !tracer->link.channel->is_released;
	bh_link_release(&tracer->link);
	if (error)
		warn(tracer, bh_format("no snapshot was saved: %s%s", error->message,
				       is_in_time ? "" : " (--hold ran out)"));
	else if (!is_in_time)
		warn(tracer, bh_format("--hold ran out before the snapshot was complete"));
	bool is_saved = !error;
	bh_error_destroy(error);
	return is_saved ? emit(tracer,
			       json_pack("{s:s, s:o, s:I}", "event", "snapshot", "file",
					 bh_json_text(bh_bytes_of(tracer->plan->snapshot_path)),
					 "time_ms", time_ms(tracer, bh_now_ns())))
			: NULL;
}

static struct bh_error *report_sighting(struct tracer *tracer, const struct bh_sighting *sighting)
{
	bool has_failed = sighting->flags & BH_HAS_FAILED;
	json_t *event = json_pack("{s:s, s:I, s:I, s:b}", "event",
				  has_failed ? "failed_allocation" : "allocation", "time_ms",
				  time_ms(tracer, sighting->time_ns), "size_bytes",
				  (json_int_t)bh_min(sighting->size_bytes, INT64_MAX), "resized",
				  sighting->flags & BH_IS_RESIZE);
	bh_name_place(&tracer->naming, sighting, event);
	bh_name_actor(&tracer->naming, sighting, event);
	if (sighting->flags & BH_IS_HELD && !tracer->plan->snapshot_path)
		bh_link_release(&tracer->link);
	tracer->event_count++;
	if (!has_failed)
		bh_sites_add(&tracer->sites, event);
	BH_TRY(emit(tracer, event));
	return sighting->flags & BH_IS_HELD && tracer->plan->snapshot_path
		       ? answer_hold(tracer, sighting)
		       : NULL;
}

// Takes the events of the first `slot_count` slots, in the order of their times.
static struct bh_error *drain(struct tracer *tracer, size_t slot_count, size_t *count)
{
	struct bh_channel *channel = tracer->link.channel;
	BH_VEC(struct bh_sighting) taken = {0};
	for (size_t i = 0; i < slot_count; i++) {
		if (channel->event_states[i] != BH_SLOT_READY)
			continue;
		BH_PUSH(taken, channel->events[i]);
		channel->event_states[i] = BH_SLOT_FREE;
	}
	BH_SORT(taken, bh_compare_words);
	*count = taken.count;
	if (taken.count)
		bh_naming_refresh(&tracer->naming, channel->library_changes, true);
	struct bh_error *error = NULL;
	for (size_t i = 0; i < taken.count && !error; i++)
		error = report_sighting(tracer, &taken.at[i]);
	free(taken.at);
	uint64_t dropped = slot_count == BH_EVENT_SLOTS
				   ? bh_less(channel->dropped_events, tracer->told_drops)
				   : 0;
	if (error || !dropped)
		return error;
	tracer->told_drops += dropped;
	tracer->dropped_count += dropped;
	return emit(tracer, json_pack("{s:s, s:I, s:I}", "event", "dropped", "time_ms",
				      time_ms(tracer, bh_now_ns()), "count", (json_int_t)dropped));
}

static void look_at_leaks(struct tracer *tracer, bool is_last)
{
	bh_naming_refresh(&tracer->naming, tracer->link.channel->library_changes, false);
	bh_leaks_look(&tracer->leaks, tracer->link.channel, &tracer->naming,
		      bh_now_ns() - tracer->hooked_ns, is_last);
	tracer->dropped_samples = tracer->link.channel->dropped_samples;
}

// A VM that starts while another is being traced is told not to wait.
static void turn_away(struct tracer *tracer, pid_t pid)
{
	struct bh_link link;
	close(bh_invitation_take(&tracer->launch->invitation, pid));
	bh_error_destroy(bh_link_init(&link, pid, 0));
	bh_link_deinit(&link);
	warn(tracer,
	     bh_format("the command also started the VM with pid %d, which was not traced", pid));
}

static bool has_gone(const struct tracer *tracer)
{
	return tracer->link.channel->is_exiting || !bh_procfs_is_alive(tracer->link.pid);
}

// Until the trace is over or the VM ends.
static struct bh_error *follow(struct tracer *tracer)
{
	struct bh_channel *channel = tracer->link.channel;
	tracer->vm_count++;
	tracer->told_drops = 0;
	bh_leaks_deinit(&tracer->leaks);
	if (tracer->plan->wants_leaks)
		bh_leaks_init(&tracer->leaks);
	BH_TRY(emit_start(tracer));
	for (uint64_t drain_ns = 0, look_ns = 0;;) {
		uint32_t bell = channel->tracer_bell;
		bool is_last = is_over(tracer) || has_gone(tracer);
		bool is_due = is_last || bh_now_ns() >= drain_ns;
		if (tracer->plan->wants_leaks && (is_last || bh_now_ns() >= look_ns)) {
			look_at_leaks(tracer, is_last);
			look_ns = bh_now_ns() + LOOK_INTERVAL;
		}
		size_t count = 0;
		channel->is_tracer_asleep = is_due;
		BH_TRY(drain(tracer, is_due ? BH_EVENT_SLOTS : BH_FAILURE_SLOTS, &count));
		if (is_last)
			return NULL;
		drain_ns = is_due ? bh_now_ns() + count * EVENT_PACE : drain_ns;
		pid_t other = tracer->launch ? bh_launch_next(tracer->launch, 0) : 0;
		if (other)
			turn_away(tracer, other);
		bh_link_wait(&tracer->link, bell,
			     is_due ? TICK : bh_min(bh_less(drain_ns, bh_now_ns()), TICK));
	}
}

static void conclude_leaks(struct tracer *tracer, json_t *events)
{
	struct bh_coverage coverage = {0};
	if (tracer->ending && tracer->native_before.bytes != BH_UNKNOWN)
		coverage = bh_coverage_of(tracer->native_before, read_native_level(tracer, false),
					  &tracer->leaks);
	bh_coverage_describe(&coverage, bh_leaks_conclude(&tracer->leaks, events));
	if (coverage.missed_bytes)
		warn(tracer,
		     bh_format(
			     "the trace missed at least %s of the %s by which native memory grew. "
			     "It does not see the VM's own malloc, a library's own allocator or "
			     "mmap; `beamheap why %d --over 30s` shows what grows there",
			     bh_show_size(coverage.missed_bytes).text,
			     bh_show_size((uint64_t)coverage.growth_bytes).text,
			     tracer->naming.capture.live.pid));
}

static struct bh_error *conclude(struct tracer *tracer)
{
	json_auto_t *events = json_array();
	bh_sites_conclude(&tracer->sites, events);
	if (tracer->plan->wants_leaks)
		conclude_leaks(tracer, events);
	if (tracer->plan->wants_leaks && !tracer->launch)
		warn(tracer,
		     bh_format("blocks that were allocated before the trace began are not seen"));
	if (tracer->plan->wants_leaks && tracer->vm_count > 1)
		warn(tracer,
		     bh_format("the command ran %u VMs; the live blocks are those of the last",
			       tracer->vm_count));
	if (tracer->dropped_count)
		warn(tracer, bh_format("%s events came faster than they were taken and were "
				       "dropped, so the sums are too low; raise --min-size",
				       bh_show_count(tracer->dropped_count).text));
	if (tracer->dropped_samples)
		warn(tracer, bh_format("%s samples found no room, so the live bytes are too low",
				       bh_show_count(tracer->dropped_samples).text));
	json_array_append_new(events,
			      json_pack("{s:s, s:s, s:I, s:I, s:I, s:I, s:O}", "event", "end",
					"reason", tracer->ending ? tracer->ending : "exited",
					"time_ms", time_ms(tracer, bh_now_ns()), "event_count",
					(json_int_t)tracer->event_count, "dropped_count",
					(json_int_t)tracer->dropped_count, "dropped_sample_count",
					(json_int_t)tracer->dropped_samples, "warnings",
					tracer->warnings));
	for (size_t i = 0; i < json_array_size(events); i++)
		BH_TRY(emit(tracer, json_incref(json_array_get(events, i))));
	return NULL;
}

// The node is let go first, since a summary may wait for a slow reader.
static struct bh_error *finish(struct tracer *tracer, struct bh_error *error)
{
	bh_link_deinit(&tracer->link);
	error = error ? error : conclude(tracer);
	bh_naming_deinit(&tracer->naming);
	bh_leaks_deinit(&tracer->leaks);
	bh_sites_deinit(&tracer->sites);
	json_decref(tracer->warnings);
	return error;
}

// Where the kernel refuses, a probe that was invited in has given us another way.
static struct bh_error *open_naming(struct tracer *tracer, pid_t pid)
{
	bh_naming_deinit(&tracer->naming);
	tracer->options.stand_in =
		tracer->link.channel && bh_live_is_denied(pid) ? &tracer->link.memory : NULL;
	tracer->options.is_halting = tracer->link.channel && tracer->link.channel->is_exiting;
	return bh_naming_init(&tracer->naming, pid, &tracer->options);
}

static char *quote(const char *path)
{
	bh_text quoted = {0};
	bh_put_quoted(&quoted, bh_bytes_of(path), '"');
	return bh_text_take(&quoted);
}

static struct bh_error *await_nif(struct tracer *tracer, pid_t pid,
				  struct bh_invitation *invitation)
{
	uint64_t asked_ns = bh_now_ns();
	struct bh_version version;
	BH_AUTO_FREE char *stem = NULL;
	BH_AUTO_FREE char *library = NULL;
	BH_TRY(bh_capture_version(pid, &version));
	BH_TRY(bh_write_nif(tracer->plan->nif_folder, invitation->number, &stem, &library));
	BH_AUTO_FREE char *module = quote(stem);
	BH_AUTO_FREE char *nif = quote(library);
	say(tracer,
	    bh_format("waiting for pid %d to load code, the probe. In its shell, run one of:",
		      pid));
	// The purge is for a third trace: the VM keeps no more than two versions of a module.
	say(tracer, bh_format("  code:purge(" BH_PROBE_MODULE
			      "), code:load_abs(%s), " BH_PROBE_MODULE ":load(%s).",
			      module, nif));
	say(tracer, bh_format("  :code.purge(:" BH_PROBE_MODULE
			      "); :code.load_abs(~c%s); :" BH_PROBE_MODULE ".load(~c%s)",
			      module, nif));
	for (; !tracer->link.channel; bh_sleep(TICK)) {
		if (is_over(tracer) || !bh_procfs_is_alive(pid))
			return bh_error_create(BH_FAILED, "pid %d %s", pid,
					       tracer->ending ? "has not loaded the probe"
							      : "exited");
		BH_TRY(bh_link_init(&tracer->link, pid, asked_ns));
	}
	struct bh_error *error = bh_link_admit(&tracer->link, bh_invitation_take(invitation, pid));
	if (error)
		return bh_error_hint(
			error,
			"The probe did not let this beamheap in. Run it as the node's user, in the "
			"node's container, with a folder that no other beamheap is using.");
	return open_naming(tracer, pid);
}

static struct bh_error *invite(struct tracer *tracer, pid_t pid)
{
	struct bh_invitation invitation;
	bh_invitation_init(&invitation, bh_procfs_inner_pid(pid) == BH_UNKNOWN);
	struct bh_error *error = await_nif(tracer, pid, &invitation);
	bh_invitation_deinit(&invitation);
	return error;
}

// Nothing is loaded into a node that we cannot read.
static struct bh_error *attach(struct tracer *tracer, pid_t pid)
{
	struct bh_error *error = open_naming(tracer, pid);
	if (!error)
		error = bh_link_init(&tracer->link, pid, 0);
	if (!error)
		say(tracer, bh_format("trace loads code into pid %d: a probe that hooks its "
				      "allocators until the trace ends",
				      pid));
	if (!error && !tracer->link.channel)
		error = bh_enter_by_injection(&tracer->link, pid, tracer->plan->ignores_seccomp);
	if (!error)
		error = bh_link_admit(&tracer->link, -1);
	if (error && strstr(error->message, "permission denied")) {
		BH_AUTO_FREE char *hint = bh_format("%s", error->hint);
		bh_error_hint(error, "%s Or use --via-nif DIR, which needs no ptrace.", hint);
	}
	return error;
}

struct bh_error *bh_trace_node(const struct bh_trace_plan *plan, pid_t pid)
{
	struct tracer tracer = {.plan = plan, .options = plan->options, .warnings = json_array()};
	struct bh_error *error = (plan->nif_folder ? invite : attach)(&tracer, pid);
	if (!error) {
		tracer.native_before = read_native_level(&tracer, true);
		error = hook(&tracer, &tracer.naming.capture.vm->profile);
	}
	return finish(&tracer, error ? error : follow(&tracer));
}

// A profile can be checked only against processes, and there are none yet. So the probe starts with
// the likeliest, and its events wait until the VM has booted far enough to bear that out.
static struct bh_error *join_start(struct tracer *tracer, pid_t pid)
{
	struct bh_version version;
	bh_profiles profiles = {0};
	BH_TRY(bh_link_init(&tracer->link, pid, 0));
	if (!tracer->link.channel)
		return bh_error_create(BH_FAILED, "pid %d ended before it could be traced", pid);
	BH_TRY(bh_link_admit(&tracer->link, bh_invitation_take(&tracer->launch->invitation, pid)));
	BH_TRY(bh_capture_version(pid, &version));
	bh_profiles_shipped(&version, &profiles);
	struct bh_profile guess = profiles.at[0];
	free(profiles.at);
	BH_TRY(hook(tracer, &guess));
	for (uint64_t end = bh_now_ns() + BOOT_WAIT;; bh_sleep(BOOT_STEP)) {
		bool is_last = has_gone(tracer) || bh_now_ns() > end ||
			       tracer->plan->is_cancelled(tracer->plan->context);
		struct bh_error *error = open_naming(tracer, pid);
		if (!error)
			break;
		if (is_last)
			return error;
		bh_error_destroy(error);
	}
	const struct bh_profile *profile = &tracer->naming.capture.vm->profile;
	struct bh_probe_layout layout = bh_probe_layout(profile);
	return memcmp(&layout, &tracer->link.layout, sizeof(layout)) != 0 ? hook(tracer, profile)
									  : NULL;
}

static struct bh_error *follow_command(struct tracer *tracer)
{
	// A script that starts a daemon ends before its VM begins.
	for (uint64_t seen_ns = bh_now_ns(); !is_over(tracer);) {
		bool is_running = bh_launch_is_running(tracer->launch);
		pid_t pid = bh_launch_next(tracer->launch, TICK);
		seen_ns = is_running ? bh_now_ns() : seen_ns;
		if (!pid && !is_running &&
		    (tracer->vm_count || bh_now_ns() > seen_ns + DAEMON_WAIT))
			break;
		if (!pid)
			continue;
		BH_TRY(join_start(tracer, pid));
		tracer->native_before = read_native_level(tracer, true);
		BH_TRY(follow(tracer));
		bh_link_deinit(&tracer->link);
	}
	return tracer->vm_count
		       ? NULL
		       : bh_error_hint(
				 bh_error_create(
					 BH_FAILED,
					 "the command started no Erlang VM that loaded the probe"),
				 "A change of user, or a script that clears the environment, loses "
				 "LD_PRELOAD. Start the node as usual, and trace its pid.");
}

struct bh_error *bh_trace_launch(const struct bh_trace_plan *plan, struct bh_launch *launch)
{
	struct tracer tracer = {
		.plan = plan, .options = plan->options, .launch = launch, .warnings = json_array()};
	say(&tracer, bh_format("trace loads code into each VM that the command starts: a probe "
			       "that hooks its allocators"));
	return finish(&tracer, follow_command(&tracer));
}

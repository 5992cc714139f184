#include "keeper.h"

#include "libraries.h"
#include "peek.h"
#include "samples.h"
#include "table.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#pragma weak pthread_create
#pragma weak pthread_sigmask
#pragma weak pthread_attr_setstacksize

#define STACK_BYTES ((size_t)256 << 10)
#define TICK (100 * MILLISECOND)
#define THOROUGH_TICKS 10
#define START_WAIT (5 * SECOND)
#define START_STEP (MILLISECOND / 10)

static bool is_vm_starting;

static bool has_tracer(void)
{
	struct flock lock = {.l_type = F_WRLCK};
	return !fcntl(probe.channel_fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

static void end_session(void)
{
	struct bh_channel *channel = probe.channel;
	if (!probe.session->is_on)
		return;
	unhook_table();
	unhook_libraries();
	probe.session->is_on = false;
	for (; probe.guests; nap(MILLISECOND))
		ring(&channel->is_released);
	end_peeking();
	madvise(probe.session, sizeof(*probe.session), MADV_DONTNEED);
	madvise(channel->event_states, sizeof(*channel) - offsetof(struct bh_channel, event_states),
		MADV_REMOVE);
}

static enum bh_refusal begin_session(struct bh_order order, const struct bh_probe_layout *layout)
{
	struct bh_channel *channel = probe.channel;
	order.hold_ms = order.hold_ms < BH_LONGEST_HOLD_MS ? order.hold_ms : BH_LONGEST_HOLD_MS;
	enum bh_refusal refusal = check_table();
	for (uint64_t end = now_ns() + START_WAIT;
	     is_vm_starting && refusal == BH_FOREIGN_TABLE && now_ns() < end; nap(START_STEP))
		refusal = check_table();
	is_vm_starting = false;
	if (refusal)
		return refusal;
	if (!begin_peeking())
		return BH_NO_SAFE_READS;
	channel->knows_schedulers = probe.scheduler_data != NULL;
	channel->dropped_events = channel->dropped_samples = 0;
	channel->is_released = 0;
	probe.session->order = order;
	probe.session->layout = *layout;
	probe.session->is_on = true;
	scan_libraries(true);
	hook_table(order.wants_samples);
	return BH_ACCEPTED;
}

static void take_order(void)
{
	struct bh_channel *channel = probe.channel;
	uint32_t number = channel->order_number;
	if (number == channel->order_answer)
		return;
	struct bh_inbox inbox = probe.inbox;
	probe.inbox.order = (struct bh_order){0};
	end_session();
	channel->refusal =
		inbox.order.is_on ? begin_session(inbox.order, &inbox.layout) : BH_ACCEPTED;
	channel->order_answer = number;
	wake(&channel->order_answer);
}

static void tick(uint64_t count)
{
	if (!has_tracer()) {
		end_session();
	} else if (probe.session->is_on) {
		scan_libraries(count % THOROUGH_TICKS == 0);
		relax_countdowns();
	}
}

static void *keep(void *unused)
{
	prctl(PR_SET_NAME, BH_PROBE_MODULE);
	for (uint64_t ticks = 0, next_ns = 0;;) {
		uint32_t bell = probe.channel->probe_bell;
		take_order();
		if (atomic_exchange(&probe.wants_scan, false)) {
			if (probe.session->is_on)
				scan_libraries(false);
			ring(&probe.scan_count);
		}
		if (now_ns() >= next_ns) {
			tick(++ticks);
			next_ns = now_ns() + TICK;
		}
		wait_on(&probe.channel->probe_bell, bell, probe.session->is_on ? TICK : FOR_EVER);
	}
	return unused;
}

// It takes none of the VM's signals.
bool start_keeper(bool is_starting)
{
	pthread_attr_t settings;
	pthread_t thread;
	sigset_t all;
	sigset_t before;
	if (!pthread_create || !pthread_sigmask || !pthread_attr_setstacksize ||
	    pthread_attr_init(&settings))
		return false;
	is_vm_starting = is_starting;
	pthread_attr_setstacksize(&settings, STACK_BYTES);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	bool is_started = !pthread_create(&thread, &settings, keep, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&settings);
	return is_started;
}

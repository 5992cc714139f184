// The holder is forked from a threaded program, so it makes system calls and nothing else. Whenever
// it cannot go on it exits, and the kernel then frees every thread without disturbing any.
#include "os/holder.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PARENT_CHECK_INTERVAL (10 * BH_MS)
// With PTRACE_O_TRACESYSGOOD a stop at a system call has this for its signal. There is no such
// signal, so a thread whose tracer dies at that point gets none.
#define CALL_STOP (SIGTRAP | 0x80)

// The holder's descriptors.
enum {
	CHANNEL,
	PARENT_STATUS,
	THREAD_EVENTS
};

struct holder {
	struct bh_hold_table *table;
	timer_t watchdog;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define EACH_THREAD(thread, table)                                                                 \
	for (struct bh_held_thread *thread = (table)->threads;                                     \
	     (thread) < (table)->threads + (table)->count; (thread)++)
// NOLINTEND(bugprone-macro-parentheses)

// The watchdog kills us shortly after that time; 0 calls it off.
static void set_watchdog(const struct holder *holder, uint64_t deadline_ns)
{
	struct itimerspec alarm = {
		.it_value = bh_timespec(deadline_ns ? deadline_ns + BH_WATCHDOG_GRACE : 0)};
	if (timer_settime(holder->watchdog, TIMER_ABSTIME, &alarm, NULL))
		_exit(1);
}

static void resume(enum __ptrace_request how, struct bh_held_thread *thread)
{
	ptrace(how, thread->id, NULL, (long)thread->signal);
	thread->signal = 0;
	thread->state = BH_THREAD_FREE;
	thread->is_seized = how != PTRACE_DETACH;
}

static void note_stop(struct bh_held_thread *thread, int status, struct bh_call *call)
{
	if (!WIFSTOPPED(status) || !bh_call_of_stopped(thread->id, call)) {
		thread->state = BH_THREAD_GONE;
		return;
	}
	bool is_at_call = WSTOPSIG(status) == CALL_STOP;
	thread->is_entering = is_at_call && !thread->is_entering;
	thread->signal = status >> 16 || is_at_call ? 0 : WSTOPSIG(status);
	thread->state = call->number < 0                  ? BH_THREAD_RUNNING
			: bh_call_is_futex_wait(call)     ? BH_THREAD_ASLEEP
			: call->number == SYS_sched_yield ? BH_THREAD_YIELDING
							  : BH_THREAD_IN_CALL;
}

// A running thread can enter a call between the look and the interruption. That call is restarted.
static bool interrupt(struct bh_hold_table *table, struct bh_held_thread *thread, bool only_asleep)
{
	thread->waited_in = bh_call_waited_in(table->target, thread->id);
	if (!bh_call_survives_stop(&thread->waited_in) ||
	    (only_asleep && thread->waited_in.number >= 0 &&
	     !bh_call_is_futex_wait(&thread->waited_in))) {
		thread->state = BH_THREAD_SPARED;
		return false;
	}
	if (!thread->is_seized &&
	    ptrace(PTRACE_SEIZE, thread->id, NULL, (long)PTRACE_O_TRACESYSGOOD)) {
		table->is_refused = errno != ESRCH;
		if (table->is_refused)
			_exit(1);
		thread->state = BH_THREAD_GONE;
		return false;
	}
	thread->is_seized = true;
	ptrace(PTRACE_INTERRUPT, thread->id, NULL, NULL);
	return true;
}

static void stop_chosen(struct bh_hold_table *table, bool only_asleep)
{
	EACH_THREAD(thread, table) {
		thread->is_chosen = thread->is_chosen && thread->state < BH_THREAD_GONE &&
				    interrupt(table, thread, only_asleep);
	}
	EACH_THREAD(thread, table) {
		if (!thread->is_chosen)
			continue;
		int status = 0;
		struct bh_call call;
		waitpid(thread->id, &status, __WALL);
		note_stop(thread, status, &call);
		bh_call_restart(thread->id, &thread->waited_in);
		if (only_asleep && bh_thread_stands(thread->state) &&
		    thread->state != BH_THREAD_ASLEEP)
			resume(PTRACE_DETACH, thread);
	}
}

static void step(struct bh_hold_table *table)
{
	EACH_THREAD(thread, table) {
		if (thread->is_chosen && bh_thread_stands(thread->state))
			resume(PTRACE_CONT, thread);
	}
	bh_sleep(table->run_ns);
	stop_chosen(table, false);
}

// The state follows the name, which is in parentheses.
static bool is_parent_suspended(void)
{
	char status[64] = "";
	const char *end = pread(PARENT_STATUS, status, sizeof(status) - 3, 0) > 0
				  ? strrchr(status, ')')
				  : NULL;
	return end && end[2] == 'T';
}

// The thread runs freely until then, so there is no deadline. Our parent calls this off by hanging
// up.
static int await_event(const struct holder *holder, const struct bh_held_thread *thread)
{
	struct pollfd polls[] = {{.fd = CHANNEL, .events = POLLIN},
				 {.fd = THREAD_EVENTS, .events = POLLIN}};
	struct timespec wait = bh_timespec(PARENT_CHECK_INTERVAL);
	int status = 0;
	while (!waitpid(thread->id, &status, __WALL | WNOHANG)) {
		set_watchdog(holder, bh_now_ns() + PARENT_CHECK_INTERVAL + holder->table->limit_ns);
		struct signalfd_siginfo event;
		if (ppoll(polls, BH_COUNT(polls), &wait, NULL) ? polls[0].revents
							       : is_parent_suspended())
			_exit(0);
		(void)!read(THREAD_EVENTS, &event, sizeof(event));
	}
	return status;
}

static void follow(const struct holder *holder, struct bh_held_thread *thread)
{
	stop_chosen(holder->table, false);
	holder->table->started_ns = 0;
	while (bh_thread_stands(thread->state)) {
		resume(PTRACE_SYSCALL, thread);
		int status = await_event(holder, thread);
		if (status >> 16) // somebody has stopped the whole target
			_exit(0);
		struct bh_call call;
		note_stop(thread, status, &call);
		if (thread->state != BH_THREAD_GONE && thread->is_entering &&
		    (call.number == SYS_futex || call.number == SYS_sched_yield)) {
			holder->table->started_ns = bh_now_ns();
			return;
		}
	}
	_exit(0);
}

// Only a stopped thread can be detached. One that entered a call during a step is freed by our
// exit.
static void let_go(struct bh_hold_table *table)
{
	EACH_THREAD(thread, table) {
		if (bh_thread_stands(thread->state))
			resume(PTRACE_DETACH, thread);
		table->is_leaving |= thread->is_seized;
	}
	table->ended_ns = bh_now_ns();
}

// The next order; or 0 at the deadline, or when our parent is dead or suspended.
static char await_order(uint64_t deadline_ns)
{
	struct pollfd poll = {.fd = CHANNEL, .events = POLLIN};
	char order = 0;
	for (uint64_t now = bh_now_ns(); now < deadline_ns; now = bh_now_ns()) {
		struct timespec wait =
			bh_timespec(bh_min(deadline_ns - now, PARENT_CHECK_INTERVAL));
		if (ppoll(&poll, 1, &wait, NULL) == 1)
			return recv(CHANNEL, &order, 1, 0) == 1 ? order : (char)0;
		if (is_parent_suspended())
			break;
	}
	return 0;
}

static void answer(void)
{
	send(CHANNEL, "", 1, MSG_NOSIGNAL);
}

static void hold_once(const struct holder *holder, char order)
{
	struct bh_hold_table *table = holder->table;
	table->started_ns = bh_now_ns();
	while (order && order != BH_ORDER_END) {
		set_watchdog(holder, table->started_ns + table->limit_ns);
		if (order == BH_ORDER_STEP) {
			step(table);
		} else if (order == BH_ORDER_FOLLOW) {
			struct bh_held_thread *thread = table->threads;
			while (!thread->is_chosen)
				thread++;
			follow(holder, thread);
			set_watchdog(holder, table->started_ns + table->limit_ns);
		} else {
			stop_chosen(table, order == BH_ORDER_STOP_SLEEPERS);
		}
		uint64_t deadline_ns = table->started_ns + table->limit_ns;
		answer();
		order = await_order(deadline_ns);
	}
	let_go(table);
	set_watchdog(holder, 0);
	if (order)
		answer();
	if (!order || table->is_leaving)
		_exit(0);
}

_Noreturn void bh_holder_run(int channel, const char *parent_status, struct bh_hold_table *table)
{
	setsid();
	prctl(PR_SET_NAME, BH_HOLDER_NAME);
	prctl(PR_SET_TIMERSLACK, 1);
	// Whoever reads our parent's output must see it end when the parent does.
	if (dup2(channel, CHANNEL) < 0)
		_exit(1);
	closefrom(CHANNEL + 1);
	sigset_t events;
	sigemptyset(&events);
	sigaddset(&events, SIGCHLD);
	signal(SIGCHLD, SIG_DFL); // if it is ignored, a tracer gets none
	sigprocmask(SIG_BLOCK, &events, NULL);
	struct holder holder = {.table = table};
	struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
	if (open(parent_status, O_RDONLY) != PARENT_STATUS ||
	    signalfd(-1, &events, SFD_NONBLOCK) != THREAD_EVENTS ||
	    timer_create(CLOCK_MONOTONIC, &death, &holder.watchdog))
		_exit(1);
	char order = 0;
	while (recv(CHANNEL, &order, 1, 0) == 1)
		hold_once(&holder, order);
	_exit(0);
}

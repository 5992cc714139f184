#include "target/hold.h"

#include "base/clock.h"
#include "base/units.h"
#include "target/live.h"
#include "target/processor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MOST_THREADS 16384
#define WATCHDOG_GRACE (5 * BH_MS)
#define PARENT_CHECK_INTERVAL (10 * BH_MS)
#define PARENT_STATUS 1 // the holder's descriptor for its parent's /proc/PID/stat

enum order {
	BEGIN = 'b',
	STEP = 's',
	END = 'e'
};

struct bh_hold_table {
	size_t count;
	uint64_t limit_ns, run_ns;
	uint64_t started_ns, ended_ns;
	int refusal; // errno, if a thread could not be seized
	struct held_thread {
		pid_t id;
		enum bh_thread_state state;
		int signal; // caught on its way to the thread, and passed on when it resumes
		bool is_chosen;
	} threads[MOST_THREADS];
};

// The holder. It is forked from a threaded program, so it makes system calls and nothing else.

static struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){(time_t)(ns / BH_SECOND), (long)(ns % BH_SECOND)};
}

static void resume(enum __ptrace_request how, struct held_thread *thread)
{
	if (thread->state != BH_THREAD_GONE)
		ptrace(how, thread->id, NULL, (long)thread->signal);
	thread->signal = 0;
}

static void await_stop(struct held_thread *thread)
{
	int status = 0;
	long call = 0;
	if (waitpid(thread->id, &status, __WALL) < 0 || !WIFSTOPPED(status) ||
	    !bh_stopped_call(thread->id, &call)) {
		thread->state = BH_THREAD_GONE;
		return;
	}
	thread->signal = status >> 16 ? 0 : WSTOPSIG(status);
	// A timed wait that we interrupted before goes on as restart_syscall.
	bool is_asleep = call == SYS_futex || call == SYS_restart_syscall;
	thread->state = is_asleep  ? BH_THREAD_ASLEEP
			: call < 0 ? BH_THREAD_RUNNING
				   : BH_THREAD_IN_CALL;
}

static void stop_chosen(struct bh_hold_table *table)
{
	for (size_t i = 0; i < table->count; i++) {
		if (table->threads[i].is_chosen)
			ptrace(PTRACE_INTERRUPT, table->threads[i].id, NULL, NULL);
	}
	for (size_t i = 0; i < table->count; i++) {
		if (table->threads[i].is_chosen)
			await_stop(&table->threads[i]);
	}
}

static void seize(struct bh_hold_table *table)
{
	for (size_t i = 0; i < table->count; i++) {
		struct held_thread *thread = &table->threads[i];
		thread->is_chosen = !ptrace(PTRACE_SEIZE, thread->id, NULL, NULL);
		thread->state = BH_THREAD_GONE;
		if (!thread->is_chosen && errno != ESRCH) {
			table->refusal = errno;
			_exit(1);
		}
	}
	stop_chosen(table);
}

static void step(struct bh_hold_table *table)
{
	for (size_t i = 0; i < table->count; i++) {
		if (table->threads[i].is_chosen)
			resume(PTRACE_CONT, &table->threads[i]);
	}
	bh_sleep(table->run_ns);
	stop_chosen(table);
}

static void answer(int channel)
{
	send(channel, "", 1, MSG_NOSIGNAL);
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

// The next order; or 0 at the deadline, or when our parent is dead or suspended.
static char await_order(int channel, uint64_t deadline_ns)
{
	struct pollfd poll = {.fd = channel, .events = POLLIN};
	char order = 0;
	for (uint64_t now = bh_now_ns(); now < deadline_ns; now = bh_now_ns()) {
		struct timespec wait =
			to_timespec(bh_min(deadline_ns - now, PARENT_CHECK_INTERVAL));
		if (ppoll(&poll, 1, &wait, NULL) == 1)
			return recv(channel, &order, 1, 0) == 1 ? order : (char)0;
		if (is_parent_suspended())
			break;
	}
	return 0;
}

static void hold_once(int channel, struct bh_hold_table *table, timer_t watchdog)
{
	table->started_ns = bh_now_ns();
	struct itimerspec alarm = {.it_value = to_timespec(table->limit_ns + WATCHDOG_GRACE)};
	if (timer_settime(watchdog, 0, &alarm, NULL))
		_exit(1);
	seize(table);
	answer(channel);
	char order = 0;
	while ((order = await_order(channel, table->started_ns + table->limit_ns)) == STEP) {
		step(table);
		answer(channel);
	}
	for (size_t i = 0; i < table->count; i++)
		resume(PTRACE_DETACH, &table->threads[i]);
	table->ended_ns = bh_now_ns();
	if (order != END)
		_exit(0);
	timer_settime(watchdog, 0, &(struct itimerspec){0}, NULL);
	answer(channel);
}

static _Noreturn void run_holder(int channel, const char *parent_status,
				 struct bh_hold_table *table)
{
	setsid();
	prctl(PR_SET_NAME, "beamheap-hold");
	prctl(PR_SET_TIMERSLACK, 1);
	// Whoever reads our parent's output must see it end when the parent does.
	if (dup2(channel, 0) < 0)
		_exit(1);
	closefrom(1);
	if (open(parent_status, O_RDONLY) != PARENT_STATUS)
		_exit(1);
	timer_t watchdog = NULL;
	struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
	if (timer_create(CLOCK_MONOTONIC, &death, &watchdog))
		_exit(1);
	char order = 0;
	while (recv(0, &order, 1, 0) == 1 && order == BEGIN)
		hold_once(0, table, watchdog);
	_exit(0);
}

// Our side.

static struct bh_error *start_holder(struct bh_hold *hold)
{
	if (!hold->table) {
		void *table = mmap(NULL, sizeof(*hold->table), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
		if (table == MAP_FAILED)
			bh_out_of_memory(sizeof(*hold->table));
		hold->table = table;
	}
	int channels[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channels))
		return bh_error_system("cannot prepare to stop the node");
	BH_AUTO_FREE char *status = bh_format("/proc/%d/stat", getpid());
	pid_t holder = fork();
	if (!holder)
		run_holder(channels[1], status, hold->table);
	struct bh_error *error = holder < 0 ? bh_error_system("cannot fork") : NULL;
	close(channels[1]);
	if (error) {
		close(channels[0]);
		return error;
	}
	hold->holder = holder;
	hold->channel = channels[0];
	return NULL;
}

static void end_holder(struct bh_hold *hold)
{
	if (!hold->holder)
		return;
	close(hold->channel);
	waitpid(hold->holder, NULL, 0);
	hold->holder = 0;
}

// A holder that missed its deadline is gone, so an answer proves that it kept it.
static bool command(struct bh_hold *hold, char order)
{
	ssize_t got = 0;
	if (hold->holder && send(hold->channel, &order, 1, MSG_NOSIGNAL) == 1) {
		while ((got = recv(hold->channel, &order, 1, 0)) < 0 && errno == EINTR)
			;
	}
	if (got != 1)
		end_holder(hold);
	return got == 1;
}

struct bh_error *bh_hold_begin(struct bh_hold *hold, const bh_threads *threads, uint64_t limit_ns)
{
	if (threads->count > MOST_THREADS)
		return bh_error_create(BH_FAILED, "cannot stop more than %d threads", MOST_THREADS);
	if (!hold->holder)
		BH_TRY(start_holder(hold));
	struct bh_hold_table *table = hold->table;
	memset(table, 0, offsetof(struct bh_hold_table, threads));
	table->count = hold->count = threads->count;
	table->limit_ns = limit_ns;
	for (size_t i = 0; i < threads->count; i++)
		table->threads[i] = (struct held_thread){.id = threads->at[i].id};
	hold->is_held = command(hold, BEGIN);
	hold->started_ns = table->started_ns;
	hold->deadline_ns = table->started_ns + limit_ns;
	// On a refusal the holder has exited, and the kernel has freed the threads that it did
	// seize.
	return table->refusal ? bh_live_denied(hold->target, "stop") : NULL;
}

enum bh_thread_state bh_hold_state(const struct bh_hold *hold, size_t thread)
{
	return hold->table->threads[thread].state;
}

bool bh_hold_step(struct bh_hold *hold, const bh_ids *threads, uint64_t run_ns)
{
	for (size_t i = 0; i < hold->count; i++)
		hold->table->threads[i].is_chosen = false;
	BH_EACH(thread, *threads)
		hold->table->threads[*thread].is_chosen =
			bh_hold_state(hold, *thread) != BH_THREAD_GONE;
	hold->table->run_ns = run_ns;
	hold->is_held = hold->is_held && command(hold, STEP);
	return hold->is_held;
}

bool bh_hold_end(struct bh_hold *hold, uint64_t *held_ns)
{
	bool was_held = hold->is_held && command(hold, END);
	hold->is_held = false;
	uint64_t ended_ns = hold->table->ended_ns;
	if (!ended_ns)
		ended_ns = bh_min(bh_now_ns(), hold->deadline_ns + WATCHDOG_GRACE);
	*held_ns = hold->started_ns ? ended_ns - hold->started_ns : 0;
	return was_held;
}

void bh_hold_deinit(struct bh_hold *hold)
{
	end_holder(hold);
	if (hold->table)
		munmap(hold->table, sizeof(*hold->table));
	hold->table = NULL;
}

#include "os/hold.h"

#include "base/clock.h"
#include "os/live.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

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
		bh_holder_run(channels[1], status, hold->table);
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
	hold->is_held = hold->is_following = false;
	if (!hold->holder)
		return;
	close(hold->channel);
	while (waitpid(hold->holder, NULL, 0) < 0 && errno == EINTR)
		;
	hold->holder = 0;
	if (!hold->table->ended_ns)
		hold->table->ended_ns =
			bh_min(bh_now_ns(),
			       hold->table->started_ns + hold->table->limit_ns + BH_WATCHDOG_GRACE);
}

static bool send_order(struct bh_hold *hold, char order, const bh_ids *threads)
{
	if (!hold->is_held)
		return false;
	struct bh_hold_table *table = hold->table;
	for (size_t i = 0; i < table->count; i++)
		table->threads[i].is_chosen = !threads;
	for (size_t i = 0; threads && i < threads->count; i++)
		table->threads[threads->at[i]].is_chosen = true;
	if (send(hold->channel, &order, 1, MSG_NOSIGNAL) != 1)
		end_holder(hold);
	return hold->is_held;
}

// A holder that missed its deadline is gone, so an answer proves that it kept it.
static bool await_answer(struct bh_hold *hold)
{
	char answer = 0;
	ssize_t got = 0;
	while ((got = recv(hold->channel, &answer, 1, 0)) < 0 && errno == EINTR)
		;
	hold->is_following = false;
	if (got != 1)
		end_holder(hold);
	return hold->is_held;
}

static bool command(struct bh_hold *hold, char order, const bh_ids *threads)
{
	return send_order(hold, order, threads) && await_answer(hold);
}

struct bh_error *bh_hold_begin(struct bh_hold *hold, const bh_threads *threads, uint64_t limit_ns)
{
	if (threads->count > BH_MOST_HELD)
		return bh_error_create(BH_FAILED, "cannot stop more than %d threads", BH_MOST_HELD);
	if (!hold->holder)
		BH_TRY(start_holder(hold));
	struct bh_hold_table *table = hold->table;
	memset(table, 0, offsetof(struct bh_hold_table, threads));
	table->target = hold->target;
	table->count = threads->count;
	table->limit_ns = limit_ns;
	for (size_t i = 0; i < threads->count; i++)
		table->threads[i] = (struct bh_held_thread){.id = threads->at[i].id};
	hold->is_held = true;
	return NULL;
}

void bh_hold_set_limit(struct bh_hold *hold, uint64_t limit_ns)
{
	if (hold->is_held)
		hold->table->limit_ns = limit_ns;
}

bool bh_hold_stop(struct bh_hold *hold, const bh_ids *threads)
{
	return command(hold, BH_ORDER_STOP, threads);
}

bool bh_hold_stop_sleepers(struct bh_hold *hold, const bh_ids *threads)
{
	return command(hold, BH_ORDER_STOP_SLEEPERS, threads);
}

bool bh_hold_step(struct bh_hold *hold, const bh_ids *threads, uint64_t run_ns)
{
	hold->table->run_ns = run_ns;
	return command(hold, BH_ORDER_STEP, threads);
}

bool bh_hold_follow(struct bh_hold *hold, uint32_t thread)
{
	hold->is_following =
		send_order(hold, BH_ORDER_FOLLOW, &(bh_ids){.at = &thread, .count = 1});
	return hold->is_following;
}

bool bh_hold_await(struct bh_hold *hold, uint64_t wait_ns)
{
	struct pollfd poll = {.fd = hold->channel, .events = POLLIN};
	struct timespec wait = bh_timespec(wait_ns);
	if (hold->is_following && ppoll(&poll, 1, &wait, NULL) == 1)
		await_answer(hold);
	return hold->is_held;
}

enum bh_thread_state bh_hold_state(const struct bh_hold *hold, size_t thread)
{
	return hold->table->threads[thread].state;
}

uint64_t bh_hold_started_ns(const struct bh_hold *hold)
{
	return hold->is_following ? 0 : hold->table->started_ns;
}

struct bh_error *bh_hold_refusal(const struct bh_hold *hold)
{
	return hold->table->is_refused ? bh_live_denied(hold->target, "stop") : NULL;
}

bool bh_hold_end(struct bh_hold *hold, uint64_t *held_ns)
{
	bool was_held = !hold->is_following && command(hold, BH_ORDER_END, NULL);
	if (!was_held || hold->table->is_leaving)
		end_holder(hold);
	hold->is_held = false;
	uint64_t started_ns = hold->table->started_ns;
	*held_ns = started_ns ? bh_less(hold->table->ended_ns, started_ns) : 0;
	return was_held;
}

void bh_hold_deinit(struct bh_hold *hold)
{
	end_holder(hold);
	if (hold->table)
		munmap(hold->table, sizeof(*hold->table));
	hold->table = NULL;
}

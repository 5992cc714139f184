#include "os/turn.h"

#include "base/clock.h"
#include "os/procfs.h"

#include <fcntl.h>
#include <unistd.h>

// An offset is the kind, the target's pid in its own namespace, and Unix time in milliseconds. That
// is the one clock that no namespace shifts. All versions of beamheap have to agree on this.
#define TIME_BITS 39
#define PID_BITS 22
#define TIME_SPAN ((uint64_t)1 << TIME_BITS)

static bool open_turn(struct bh_turn *turn)
{
	if (!turn->is_open) {
		BH_AUTO_FREE char *path = bh_format("/proc/%d/ns/pid", turn->target);
		uint64_t inner = bh_procfs_inner_pid(turn->target);
		turn->key =
			(inner == BH_UNKNOWN ? (uint64_t)turn->target : inner) % (1U << PID_BITS);
		turn->fd = open(path, O_RDONLY | O_CLOEXEC);
		turn->is_open = true;
	}
	return turn->fd >= 0;
}

void bh_turn_deinit(struct bh_turn *turn)
{
	if (turn->is_open && turn->fd >= 0)
		close(turn->fd);
	turn->is_open = false;
}

static struct flock make_range(const struct bh_turn *turn, enum bh_claim_kind kind, short type,
			       uint64_t start_ms, uint64_t ms)
{
	uint64_t lane = ((uint64_t)kind << PID_BITS | turn->key) << TIME_BITS;
	return (struct flock){.l_type = type,
			      .l_start = (off_t)(lane + start_ms),
			      .l_len = (off_t)bh_min(ms, TIME_SPAN - start_ms)};
}

static uint64_t now_ms(void)
{
	return bh_clock_ns(CLOCK_REALTIME) / BH_MS % TIME_SPAN;
}

// The file can only be opened for reading, so all claims are shared locks, which never fail for
// each other. One is found by asking what would stand in the way of an exclusive one.
void bh_turn_claim(struct bh_turn *turn, enum bh_claim_kind kind, uint64_t ns)
{
	if (!ns || !open_turn(turn))
		return;
	struct flock range = make_range(turn, kind, F_RDLCK, now_ms(), ns / BH_MS + 2);
	fcntl(turn->fd, F_OFD_SETLK, &range);
}

void bh_turn_release(struct bh_turn *turn, enum bh_claim_kind kind)
{
	if (!open_turn(turn))
		return;
	struct flock range = make_range(turn, kind, F_UNLCK, 0, TIME_SPAN);
	fcntl(turn->fd, F_OFD_SETLK, &range);
}

uint64_t bh_turn_others_ns(struct bh_turn *turn, enum bh_claim_kind kind)
{
	if (!open_turn(turn))
		return 0;
	// The other may have read the clock a moment after we did.
	struct flock range = make_range(turn, kind, F_WRLCK, now_ms(), 2);
	off_t start = range.l_start;
	if (fcntl(turn->fd, F_OFD_GETLK, &range) || range.l_type == F_UNLCK)
		return 0;
	uint64_t ms = range.l_len ? (uint64_t)(range.l_start - start + range.l_len) : TIME_SPAN;
	return bh_min(ms, TIME_SPAN) * BH_MS;
}

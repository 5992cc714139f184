// The library that `beamheap trace` loads into a VM. A bug here is an outage, so:
//
// - A hook runs on any thread, with any lock held. It takes no lock, allocates nothing, keeps errno
//   and calls nothing in the dynamic loader. When it has no room it counts a drop and goes on.
// - A hook reads memory that is not the probe's own only through the kernel (peek.h).
// - All else is done by the *keeper*, the probe's one thread.
// - The library is never unloaded, since a thread may be in a hook long after it has come off.
//
// It links no C library, and takes the few functions that it needs from the one that the VM has.
#pragma once

#include "kernel.h"
#include "protocol.h"

#include <stdbool.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define COUNTDOWN_BITS 10
#define HOME_BITS 16
#define HOME_REACH 8
#define RULE_BITS 12
#define MOST_LIBRARIES 1024

// A thread's way to its next sample. Threads find theirs by a hash, because thread-local storage
// in a library that is loaded late would allocate. Two that share one only sample each other's
// bytes.
struct countdown {
	_Alignas(64) int64_t left_bytes;
	uint64_t interval_bytes; // that `left_bytes` was drawn with; 0 if it has not been
	uint64_t paid_ns;        // when the thread's samples so far will be paid for
	uint64_t random;
};

struct extent {
	uint64_t start, size;
};

// What lasts for one order. It reads as zeros between orders, and in a child of fork.
struct session {
	_Alignas(PAGE) _Atomic bool is_on;
	struct bh_order order;
	struct bh_probe_layout layout;
	_Alignas(64) _Atomic uint32_t next_event, sample_count;
	_Atomic uint64_t last_sample, busy_benches;
	_Atomic bool has_held;

	struct countdown countdowns[1 << COUNTDOWN_BITS];
	// Sampled blocks, by a hash of their address. Each lies within HOME_REACH of its home.
	_Atomic uint8_t homed[1 << HOME_BITS];
	_Atomic uint64_t blocks[(1 << HOME_BITS) + HOME_REACH];
	uint16_t block_slots[(1 << HOME_BITS) + HOME_REACH];
	_Atomic uint64_t busy_slots[BH_SAMPLE_SLOTS / 64];

	// The keeper rewrites these in place. A hook that sees a mixture gets a short stack.
	struct library {
		struct extent code;
		uint64_t frame_index; // its .eh_frame_hdr
	} libraries[MOST_LIBRARIES];
	_Atomic uint64_t rules[1 << RULE_BITS][2];
	char benches[BH_BENCHES][BH_BENCH_BYTES];
};

struct probe {
	struct session *session;
	struct bh_channel *channel;
	int channel_fd;
	int memory_fd; // during an order; see peek.h
	struct bh_inbox inbox;
	struct extent own_code, vm_code, vm_data;
	struct extent calloc_code;     // the C library's, if it imports that from itself
	void *(*scheduler_data)(void); // or NULL
	uint32_t scheduler_type;       // its offset there
	_Atomic uint32_t scan_count;   // of the libraries
	_Atomic bool wants_scan;
	_Alignas(64) _Atomic uint32_t guests; // hooks that are using the session
};

extern struct probe probe __attribute__((visibility("hidden")));

static inline bool holds(struct extent extent, uint64_t address)
{
	return address - extent.start < extent.size;
}

static inline uint64_t spread(uint64_t word, unsigned bits)
{
	return word * 0x9e3779b97f4a7c15U >> (64 - bits);
}

// Between these two the session is not cleared. `leave` follows only a true `enter`.
static inline void leave(void)
{
	atomic_fetch_sub(&probe.guests, 1);
}

static inline bool enter(void)
{
	atomic_fetch_add(&probe.guests, 1);
	if (probe.session->is_on)
		return true;
	leave();
	return false;
}

// Sets the lowest bit that is clear, and returns its number; or -1.
static inline int claim_bit(_Atomic uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (uint64_t seen = words[i], tries = 0; ~seen && tries < 64; tries++) {
			int bit = __builtin_ctzll(~seen);
			seen = atomic_fetch_or(&words[i], (uint64_t)1 << bit);
			if (!(seen >> bit & 1))
				return (int)i * 64 + bit;
		}
	}
	return -1;
}

static inline void release_bit(_Atomic uint64_t *words, int number)
{
	atomic_fetch_and(&words[number / 64], ~((uint64_t)1 << number % 64));
}

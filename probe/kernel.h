// System calls for hooks. These pass the C library by, so they keep errno, are no points of
// cancellation, and cannot be interposed. Each is one that the VM makes itself, so a seccomp filter
// that lets the VM run lets them through.
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#define MILLISECOND ((uint64_t)1000000)
#define SECOND (1000 * MILLISECOND)
#define FOR_EVER UINT64_MAX
#define PAGE ((uint64_t)4096)
#define WORD ((uint64_t)8)

static inline long kernel_call(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
	register uint64_t fourth __asm__("r10") = d;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(fourth)
			 : "rcx", "r11", "memory");
	return number;
}

static inline uint64_t now_ns(void)
{
	struct timespec now = {0};
	kernel_call(SYS_clock_gettime, CLOCK_MONOTONIC, (uintptr_t)&now, 0, 0);
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

// May return early.
static inline void wait_on(_Atomic uint32_t *word, uint32_t seen, uint64_t ns)
{
	struct timespec limit = {(time_t)(ns / SECOND), (long)(ns % SECOND)};
	kernel_call(SYS_futex, (uintptr_t)word, FUTEX_WAIT, seen,
		    ns == FOR_EVER ? 0 : (uintptr_t)&limit);
}

static inline void wait_while(_Atomic uint32_t *word, uint32_t value, uint64_t ns)
{
	for (uint64_t now = now_ns(), end = now + ns; *word == value && now < end; now = now_ns())
		wait_on(word, value, end - now);
}

static inline void wake(_Atomic uint32_t *word)
{
	kernel_call(SYS_futex, (uintptr_t)word, FUTEX_WAKE, INT32_MAX, 0);
}

static inline void ring(_Atomic uint32_t *bell)
{
	atomic_fetch_add(bell, 1);
	wake(bell);
}

static inline void nap(uint64_t ns)
{
	_Atomic uint32_t never = 0;
	wait_on(&never, 0, ns);
}

static inline void *as_pointer(uint64_t address)
{
	return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

// These call the functions that they stand in for, and never take their address: in a program that
// is not position-independent, that can be the program's own stub, which leads back here.
#include "imports.h"

#include "hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#pragma weak dlsym

#define CALLER ((uintptr_t)__builtin_return_address(0))
#define LONGEST_SCAN (200 * MILLISECOND)

static inline __attribute__((always_inline)) void *serve(struct request request)
{
	if (is_notable(request.size))
		return perform_notable(&request);
	void *block = request.perform(&request);
	return block ? block : note_failure(&request);
}

static void *perform_malloc(const struct request *request)
{
	return malloc(request->size);
}

static void *hook_malloc(size_t size)
{
	return serve((struct request){perform_malloc, size, .caller = CALLER});
}

static void *perform_calloc(const struct request *request)
{
	return calloc(1, request->size);
}

static void *hook_calloc(size_t count, size_t size)
{
	size_t total = 0;
	return __builtin_mul_overflow(count, size, &total)
		       ? calloc(count, size)
		       : serve((struct request){perform_calloc, total, .caller = CALLER});
}

static void *perform_realloc(const struct request *request)
{
	return realloc(request->old, request->size);
}

static void *hook_realloc(void *old, size_t size)
{
	forget_sample(old);
	return serve((struct request){perform_realloc, size, .old = old, .caller = CALLER});
}

static void hook_free(void *block)
{
	forget_sample(block);
	free(block);
}

// A bad alignment fails too, but not for want of memory.
static bool is_alignment(size_t alignment)
{
	return alignment >= WORD && !(alignment & (alignment - 1));
}

static void *perform_posix_memalign(const struct request *request)
{
	void *block = NULL;
	return posix_memalign(&block, request->alignment, request->size) ? NULL : block;
}

static int hook_posix_memalign(void **out, size_t alignment, size_t size)
{
	if (!size || !is_alignment(alignment))
		return posix_memalign(out, alignment, size);
	void *block = serve((struct request){perform_posix_memalign, size, .alignment = alignment,
					     .caller = CALLER});
	if (block)
		*out = block;
	return block ? 0 : ENOMEM;
}

static void *perform_aligned_alloc(const struct request *request)
{
	return aligned_alloc(request->alignment, request->size);
}

static void *hook_aligned_alloc(size_t alignment, size_t size)
{
	return is_alignment(alignment)
		       ? serve((struct request){perform_aligned_alloc, size, .alignment = alignment,
						.caller = CALLER})
		       : aligned_alloc(alignment, size);
}

static void *perform_memalign(const struct request *request)
{
	return memalign(request->alignment, request->size);
}

static void *hook_memalign(size_t alignment, size_t size)
{
	return is_alignment(alignment)
		       ? serve((struct request){perform_memalign, size, .alignment = alignment,
						.caller = CALLER})
		       : memalign(alignment, size);
}

// The VM looks a NIF's entry up between loading the library and running it. The keeper is given a
// moment there, so that the library is hooked before it allocates.
static void *hook_dlsym(void *library, const char *name)
{
	uint32_t count = probe.scan_count;
	if (probe.session->is_on) {
		probe.wants_scan = true;
		ring(&probe.channel->probe_bell);
		wait_while(&probe.scan_count, count, LONGEST_SCAN);
	}
	return dlsym(library, name);
}

#define HOOK(name)                                                                                 \
	{                                                                                          \
#name, (void (*)(void))hook_##name                                                 \
	}

const struct import_hook import_hooks[IMPORTS] = {
	HOOK(free),           HOOK(realloc),       HOOK(malloc),   HOOK(calloc),
	HOOK(posix_memalign), HOOK(aligned_alloc), HOOK(memalign), HOOK(dlsym),
};

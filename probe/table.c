#include "table.h"

#include "decode.h"
#include "hooks.h"

// Weak, because the programs that start a VM load the probe too.
extern const uint8_t enif_alloc[] __attribute__((weak)), enif_realloc[] __attribute__((weak)),
	enif_free[] __attribute__((weak)), enif_thread_type[] __attribute__((weak));

enum {
	ALLOC,
	REALLOC,
	FREE,
	EXTRA,
	ENTRY_WORDS
};

static _Atomic uint64_t (*table)[ENTRY_WORDS];

// As they were found. They stay, for threads that are still on their way through a hook.
static union original {
	struct {
		void *(*alloc)(uint32_t type, void *extra, size_t size);
		void *(*realloc)(uint32_t type, void *extra, void *old, size_t size);
		void (*free)(uint32_t type, void *extra, void *block);
	};
	uint64_t words[ENTRY_WORDS];
} originals[ALLOCATOR_OF(~0U) + 1];

static void *perform_alloc(const struct request *request)
{
	return originals[ALLOCATOR_OF(request->type)].alloc(request->type, request->extra,
							    request->size);
}

static void *perform_realloc(const struct request *request)
{
	return originals[ALLOCATOR_OF(request->type)].realloc(request->type, request->extra,
							      request->old, request->size);
}

// Out of line, which keeps a request out of the frame that every allocation pays for.
__attribute__((noinline, cold)) static void *alloc_notable(uint32_t type, void *extra, size_t size)
{
	return perform_notable(&(struct request){perform_alloc, size, type, NULL, {extra}});
}

__attribute__((noinline, cold)) static void *alloc_failed(uint32_t type, size_t size)
{
	return note_failure(&(struct request){.size = size, .type = type});
}

static void *hook_alloc(uint32_t type, void *extra, size_t size)
{
	if (is_notable(size))
		return alloc_notable(type, extra, size);
	void *block = originals[ALLOCATOR_OF(type)].alloc(type, extra, size);
	return block ? block : alloc_failed(type, size);
}

// A resized block is sampled as a new one.
static void *hook_realloc(uint32_t type, void *extra, void *old, size_t size)
{
	struct request request = {perform_realloc, size, type, old, {extra}};
	forget_sample(old);
	if (is_notable(size))
		return perform_notable(&request);
	void *block = perform_realloc(&request);
	return block ? block : note_failure(&request);
}

static void hook_free(uint32_t type, void *extra, void *block)
{
	forget_sample(block);
	originals[ALLOCATOR_OF(type)].free(type, extra, block);
}

bool is_in_vm(void)
{
	return enif_alloc && enif_realloc && enif_free && enif_thread_type;
}

static bool is_vm_function(const uint8_t *code)
{
	return holds(probe.vm_code, (uintptr_t)code) &&
	       holds(probe.vm_code, (uintptr_t)code + DECODED_BYTES);
}

// The three functions must agree on one entry, the drivers', and so on the table.
static bool find_table(void)
{
	const uint8_t *const functions[] = {
		[ALLOC] = enif_alloc, [REALLOC] = enif_realloc, [FREE] = enif_free};
	uint64_t entry = 0;
	for (size_t i = 0; i < COUNT(functions); i++) {
		struct relay relay;
		if (!is_vm_function(functions[i]) ||
		    !decode_relay(functions[i], (uintptr_t)functions[i], &relay))
			return false;
		entry = i ? entry : relay.slot;
		if (relay.slot != entry + i * WORD || relay.extra != entry + EXTRA * WORD ||
		    ALLOCATOR_OF(relay.type) != BH_DRIVER_ALLOC)
			return false;
	}
	uint64_t start = entry - BH_DRIVER_ALLOC * sizeof(*table);
	table = as_pointer(start);
	return start % WORD == 0 && holds(probe.vm_data, start) &&
	       holds(probe.vm_data, entry + sizeof(*table) - 1);
}

static void find_schedulers(void)
{
	uint64_t getter = 0;
	if (is_vm_function(enif_thread_type) &&
	    decode_thread_type(enif_thread_type, (uintptr_t)enif_thread_type, &getter,
			       &probe.scheduler_type) &&
	    holds(probe.vm_code, getter))
		probe.scheduler_data = (void *(*)(void))as_pointer(getter);
}

enum bh_refusal check_table(void)
{
	if (!find_table())
		return BH_UNKNOWN_CODE;
	for (int i = BH_SYS_ALLOC; i < BH_ALLOCATORS; i++) {
		for (int word = ALLOC; word <= FREE; word++) {
			uint64_t function = table[i][word];
			if (!holds(probe.vm_code, function))
				return BH_FOREIGN_TABLE;
			originals[i].words[word] = function;
		}
	}
	find_schedulers();
	return BH_ACCEPTED;
}

// Only what is still as we left it is changed.
static void swap(int word, bool is_hooking)
{
	const uint64_t hooks[] = {(uintptr_t)hook_alloc, (uintptr_t)hook_realloc,
				  (uintptr_t)hook_free};
	for (int i = BH_SYS_ALLOC; i < BH_ALLOCATORS; i++) {
		uint64_t pair[] = {originals[i].words[word], hooks[word]};
		atomic_compare_exchange_strong(&table[i][word], &pair[!is_hooking],
					       pair[is_hooking]);
	}
}

// No block is sampled before its release can be seen.
void hook_table(bool with_free)
{
	if (with_free)
		swap(FREE, true);
	swap(REALLOC, true);
	swap(ALLOC, true);
}

void unhook_table(void)
{
	for (int word = ALLOC; word <= FREE; word++)
		swap(word, false);
}

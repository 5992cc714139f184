// A copy of a process's header, ERTS's Process, and what it alone says.
#pragma once

#include "erts/vm.h"

// Borrowed bytes of the size that the profile gives.
struct bh_header {
	const struct bh_vm *vm;
	bh_addr address;
	const char *bytes;
};

#define BH_FIELD(header, name)                                                                     \
	((header)->vm->profile.name                                                                \
		 ? bh_load((header)->bytes, (header)->vm->profile.name, BH_WORD)                   \
		 : 0)

// The parts of a process's heaps that are in use.
struct bh_heaps {
	struct bh_span old, young, stack;
	struct bh_span
		fresh; // allocated since a collection was put off; the young heap is then full
	uint64_t mature_size; // the part of `young` that survived a collection, and so is finished
	struct bh_span old_block, young_block, stack_block; // with their unused room
	unsigned minor_collections;                         // since the last full one
};

bh_term bh_header_pid(const struct bh_header *header); // BH_NONE unless it is a living process
enum bh_status bh_header_status(const struct bh_header *header);
bool bh_header_is_sensitive(const struct bh_header *header);
bool bh_header_has_hidden_roots(const struct bh_header *header);
// Senders then append to buffers outside the header.
bool bh_header_has_queue_buffers(const struct bh_header *header);
bool bh_header_keeps_messages_off_heap(const struct bh_header *header);
uint64_t bh_header_heap_bytes(const struct bh_header *header); // BH_UNKNOWN if it makes no sense
// The VM's own counters, each BH_UNKNOWN if it makes no sense. The first counts an off-heap binary
// once for each handle, live or dead. From OTP 27 the second lacks messages that stand before a
// signal, such as a link, which the process has yet to handle.
uint64_t bh_header_binary_bytes(const struct bh_header *header);
uint64_t bh_header_message_count(const struct bh_header *header, struct bh_memory *memory);
bool bh_header_has_passed_over(const struct bh_header *header); // any of its messages

// Senders to a contended process append to one of these, each with a queue in it.
#define BH_QUEUE_BUFFERS 64
#define BH_BUFFER_STRIDE 128
#define BH_BUFFER_QUEUE 56

// Neither running nor collecting. A dirty NIF only adds to a heap, and so does not count.
bool bh_header_is_still(const struct bh_header *header);
// Running on a normal scheduler, so that the header lags behind the thread's registers.
bool bh_header_is_in_slice(const struct bh_header *header);
bool bh_header_is_on_dirty_scheduler(const struct bh_header *header);
bool bh_header_is_active(const struct bh_header *header); // running, or wants to
// Whether the process was still at both copies and did not run between them.
bool bh_header_stayed_still(const struct bh_header *before, const struct bh_header *after);
// Whether it is in a built-in function that takes many time slices and forbids collections, as
// binary_to_term/1 does for a large term. No Erlang code runs, so no term that it can reach
// changes.
bool bh_header_is_in_long_call(const struct bh_header *header);
// Whether it is in the same such call at both copies, unless a collection came between.
bool bh_header_stayed_in_call(const struct bh_header *before, const struct bh_header *after);
// As bh_header_stayed_still, for its return addresses alone, which a collection leaves in place
// until it ends.
bool bh_header_kept_stack(const struct bh_header *before, const struct bh_header *after);

// For a process whose thread stands in an allocator, with the stack pointer saved: makes the copy
// that of one that is still. Of a process in its time slice, the registers are then hidden roots,
// and `counter` replaces its own.
void bh_header_set_still(const struct bh_vm *vm, char *bytes, bh_addr counter);

// False if the bounds are out of order. `memory` is read only after a collection was put off.
bool bh_header_heaps(const struct bh_header *header, struct bh_memory *memory,
		     struct bh_heaps *heaps);
bh_term bh_header_name(const struct bh_header *header, struct bh_memory *memory, bool *is_sound);

// Bits that `calibrate` plants.
enum {
	BH_TRACE_SENSITIVE = 1 << 3,
	BH_FLAG_HIBERNATED = 1 << 21,
	BH_FLAG_TRAP_EXIT = 1 << 22,
	BH_STATE_SUSPENDED = 1 << 16,
	BH_STATE_OFF_HEAP_QUEUE = 1 << 24,
};

// A VM's shared structures, behind the model's node.
#pragma once

#include "erts/claims.h"
#include "erts/profile.h"
#include "model/process.h"
#include "os/mappings.h"

#include <pthread.h>

#define BH_CODE_INDEXES 3

// Where things are in one run of the VM. Stored as named values, like a profile.
#define BH_ROOT_FIELDS(X)                                                                          \
	X(atom_segments) /* the address of the atom table's pointer to its segments */             \
	X(process_slots)                                                                           \
	X(process_limit)                                                                           \
	X(process_size)                                                                            \
	X(port_slots)                                                                              \
	X(port_limit)                                                                              \
	X(code_ranges) /* BH_CODE_INDEXES tables in a row */                                       \
	X(literal_start)                                                                           \
	X(literal_size)                                                                            \
	X(node_name) /* an atom */                                                                 \
	X(node_creation)                                                                           \
	X(lock_excess) /* words by which a mutex exceeds 40 bytes: 1 with glibc on arm64 */

struct bh_roots {
#define X(name) uint64_t name;
	BH_ROOT_FIELDS(X)
#undef X
};

// Finds them by their shape in the executable's data and bss: production builds have no symbols.
// A VM that `is_halting` has closed its ports, so its table of them is empty.
struct bh_error *bh_roots_find(const struct bh_release *release, struct bh_memory *memory,
			       struct bh_span data, const bh_mappings *mappings, bool is_halting,
			       struct bh_roots *roots);
json_t *bh_roots_to_json(const struct bh_roots *roots);
struct bh_error *bh_roots_from_json(const json_t *json, struct bh_roots *roots);

// The addresses of all processes, in ascending order.
struct bh_error *bh_roots_list_processes(const struct bh_roots *roots, struct bh_memory *memory,
					 bh_words *addresses);

// The address of the nth process that the VM spawned, or of one that has taken its slot; or 0.
bh_addr bh_roots_early_process(const struct bh_roots *roots, struct bh_memory *memory,
			       uint64_t nth);

#define BH_RECENT_ENTRIES 4096

// Remembers what has been decoded. Lookups of recent keys take no lock.
struct bh_memo {
	struct bh_map all;
	const struct bh_memo_entry *_Atomic recent[BH_RECENT_ENTRIES];
};

struct bh_vm {
	struct bh_node node;
	const struct bh_release *release; // points to the next
	struct bh_release in_flavor;
	struct bh_profile profile;
	struct bh_roots roots;
	struct bh_claims *claims; // if set, told of each block that is read
	bool is_moving;           // code may be loaded while we read

	pthread_mutex_t lock; // recursive; guards what follows
	struct bh_arena arena;
	struct bh_memo atoms, sites, calls, funs;
	bh_spans modules; // the code of each, by address
	uint64_t modules_read_ns;
};

static inline struct bh_vm *bh_vm_of(struct bh_node *node)
{
	return BH_CONTAINER(node, struct bh_vm, node);
}

// Reads `count` words of a structure as they lie with locks of 40 bytes, given that word `after`
// follows `locks` of them. The locks themselves are garbled.
bool bh_read_past_locks(const struct bh_vm *vm, struct bh_memory *memory, bh_addr address,
			size_t after, size_t locks, uint64_t *words, size_t count);

static inline uint64_t bh_lock_excess_bytes(const struct bh_vm *vm)
{
	return vm->roots.lock_excess * BH_WORD;
}

// The value for a key, made by `decode` on first use and under the lock. NULL if that failed.
typedef bool bh_decode(struct bh_vm *vm, uint64_t key, const void *argument, void *value);
const void *bh_vm_recall(struct bh_vm *vm, struct bh_memo *memo, uint64_t key, size_t size,
			 bh_decode *decode, const void *argument);

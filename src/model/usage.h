// Where a node's resident memory lies: allocators, carriers, blocks and mappings.
#pragma once

#include "model/owner.h"
#include "model/process.h"

// The lines of the ledger. docs/reference/ledger.md says what each holds.
enum bh_line {
	BH_HEAP_LIVE,
	BH_HEAP_GARBAGE,
	BH_HEAP_UNUSED,
	BH_STACKS,
	BH_MAILBOXES,
	BH_PROCESS_OVERHEAD,
	BH_OWNERLESS_HEAP,
	BH_TIMERS,
	BH_BINARIES,
	BH_ETS,
	BH_PERSISTENT_TERMS,
	BH_ATOMS,
	BH_CODE,
	BH_VM,
	BH_NATIVE,
	BH_CARRIER_FREE,
	BH_CACHED_SEGMENTS,
	BH_TORN,
	BH_LINES,
	// The blocks of heaps that were looked into, which the processes' own figures divide up.
	BH_WHOLE_HEAPS = BH_LINES,
	BH_SHARES,
};

// Whether the line is memory that the VM has mapped and is not using.
static inline bool bh_line_is_free(enum bh_line line)
{
	return line == BH_HEAP_UNUSED || line == BH_CARRIER_FREE || line == BH_CACHED_SEGMENTS;
}

// Ends the place of native memory that may be in use or free. Snapshots store it.
#define BH_UNTOLD ", not told apart"

// The resident bytes of one line that lie in one kind of place.
struct bh_share {
	enum bh_line line;
	const char *place; // an allocator, or a kind of mapping
	uint64_t bytes;
};

struct bh_allocator {
	const char *name;
	uint64_t instance_count, carrier_count, abandoned_count, single_block_count;
	uint64_t carrier_bytes, block_bytes, block_count; // as system_info counts them
	uint64_t resident_bytes, free_bytes;              // the second is resident too
	uint64_t sparse_count, sparse_bytes, sparse_block_bytes, sparse_free_bytes;
};

struct bh_carrier_row {
	const char *allocator;
	uint64_t instance;
	const char *kind; // "main", "multi_block", "abandoned" or "single_block"
	uint64_t size_bytes, resident_bytes, block_bytes, block_count, free_bytes;
};

// The blocks of one owner that keep mostly empty carriers from being given back.
struct bh_pin {
	const char *allocator;
	struct bh_owner owner;
	uint64_t block_count, carrier_count;
	uint64_t free_bytes; // of those carriers, in proportion to its blocks among all theirs
};

// Like blocks: of one allocator and tag, and within a power of two in size.
struct bh_block_group {
	const char *allocator; // or "malloc"
	bh_term origin;        // the NIF or driver in the tag, `system`, or BH_NONE
	const char *type;      // from the tag, or NULL
	uint64_t count, bytes;
	uint64_t smallest_bytes, largest_bytes;
};
typedef BH_VEC(struct bh_block_group) bh_block_groups;

struct bh_resource {
	bh_addr address;
	uint64_t size_bytes;
	bh_term module, name; // of its type, if it is a NIF's
	const char *type;     // or else
};

// What the VM keeps for a term that it has begun to encode, to send or for term_to_binary. The
// process that waits for it has a magic reference to `address`.
struct bh_encoding_state {
	bh_addr address;
	uint64_t bytes; // resident, with the buffers
};

// A process that has left the process table, and whose heap a dirty scheduler still uses.
struct bh_zombie {
	bh_term pid;
	const struct bh_site *current, *origin; // the innermost and the outermost frame
	uint64_t heap_bytes;
	bool is_on_io_scheduler;
};

// The keys of erlang:memory/0. Each may be BH_UNKNOWN.
struct bh_vm_figures {
	uint64_t total, processes, processes_used, system, atom, atom_used, binary, code, ets;
};

// Its names last as long as the stores that made it.
struct bh_usage {
	uint64_t rss_bytes; // at the instant at which the pages were listed
	bool has_blocks;    // false if the VM keeps its data in no allocator that we can walk
	// The kernel did not say which pages are resident. Blocks in use then count at their full
	// size, and how much is resident of the free ones is unknown.
	bool lacks_pages;
	BH_VEC(struct bh_share) shares;
	struct bh_vm_figures vm;

	BH_VEC(struct bh_allocator) allocators;
	BH_VEC(struct bh_carrier_row) carriers;
	BH_VEC(struct bh_pin) pins;
	bh_block_groups tagged;    // all blocks that have a tag, whatever their size
	bh_block_groups unreached; // by any root
	BH_VEC(struct bh_binary) unheld;
	BH_VEC(struct bh_resource) resources; // by address
	BH_VEC(struct bh_encoding_state) encodings;
	BH_VEC(struct bh_zombie) zombies;
	bh_strings libraries; // the paths of NIFs and drivers

	uint64_t cached_count, cached_bytes; // resident or not
	uint64_t delayed_heap_bytes;         // freed, but not yet taken back by a busy scheduler
	uint64_t moved_heap_bytes; // of `torn`: heap blocks that are newer than their copies
	uint64_t malloc_used_bytes, malloc_free_bytes, mapped_bytes, driver_bytes; // of `native`
	bh_term sender; // runs on the scheduler that has the largest ownerless block, or BH_NONE
};

const char *bh_line_name(enum bh_line line);
void bh_usage_add(struct bh_usage *usage, enum bh_line line, const char *place, uint64_t bytes);
uint64_t bh_usage_line(const struct bh_usage *usage, enum bh_line line);
void bh_usage_deinit(struct bh_usage *usage);

// `index` remembers where the groups are. With `by_size`, sizes are told apart too.
void bh_block_groups_add(bh_block_groups *groups, struct bh_map *index, struct bh_block_group more,
			 bool by_size);
void bh_block_groups_sort(bh_block_groups *groups); // largest first

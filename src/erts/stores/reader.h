// What the files that read a VM's stores and allocators share.
//
// These structures have no place in a profile. Those that have kept their layout from OTP 24 to 29
// have constants; what patch releases have moved is found by its shape, in the VM being read.
// Either way each structure is checked as it is read, and a store that fails is reported as unread.
#pragma once

#include "base/observer.h"
#include "erts/scheduler.h"
#include "erts/stores/globals.h"
#include "model/stores.h"
#include "os/cache.h"
#include "os/residency.h"
#include "term/builder.h"

// What a source knows of its target. All of it must outlast the reader.
struct bh_store_input {
	struct bh_memory *memory;
	struct bh_memory *constants; // the program's read-only data
	struct bh_span data;         // its data and bss
	const bh_mappings *mappings;
	const bh_spans *resident; // or NULL, to leave the blocks out
	uint64_t rss_bytes;       // when those were listed
	bool is_one_instant;
	unsigned jobs;
	uint64_t max_memory_bytes;
	struct bh_observer *observer;
	bool is_running; // so that waiting shows what lasts
	// Where the tables were as a copy of a running node was made, or NULL. The copy's own lists
	// of them may be torn.
	const bh_words *tables;
};

struct bh_instance {
	bh_addr address;
	uint16_t allocator, number;
	uint32_t header_bytes; // of its carriers
};

// What one thread needs to make parts.
struct bh_store_worker {
	struct bh_store_reader *reader;
	unsigned job;
	struct bh_process part;
	struct bh_cache cache;
	char *buffer;            // for the objects of a crawl
	bh_words found;          // those that they lead to
	struct bh_builder built; // terms that were decoded, as if they lay at BH_BUILT_AREA
};

struct bh_store_reader {
	struct bh_stores stores;
	struct bh_vm *vm;
	struct bh_store_input input;
	struct bh_memory *memory;
	struct bh_globals globals;
	struct bh_store_worker *workers; // one for each job

	bh_schedulers schedulers;
	uint64_t scheduler_bytes;
	uint64_t tree_root, hash_segments; // offsets in a table
	uint64_t name_table_bytes;

	// With the blocks:
	struct bh_residency residency;
	struct bh_claims claims;
	bool lacks_room;              // for the notes on the blocks, which are then not counted
	bh_strings allocators, types; // names
	BH_VEC(struct bh_instance) instances;
	uint64_t carrier_used; // the offset of a carrier's sum of block sizes
	bh_spans cached;
};

void bh_store_problem(struct bh_store_reader *reader, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

static inline void bh_store_claim(struct bh_store_reader *reader, bh_addr block, enum bh_use use,
				  struct bh_owner owner)
{
	bh_claim(reader->vm->claims, (struct bh_claim){.block = block, .use = use, .owner = owner});
}

// Each fills in a list of the stores, and is false if it finds no sense in what it reads.
typedef bool bh_lister(struct bh_store_reader *reader);
bh_lister bh_list_schedulers, bh_list_tables, bh_list_persistent_terms, bh_list_ports,
	bh_list_connections, bh_list_modules, bh_list_atoms;

// Each hands over the parts of one owner, from the given workers.
struct bh_store_task {
	struct bh_owner owner;
	struct bh_store_worker *workers;
	unsigned jobs;
	bh_visit *visit;
	void *context;
};
typedef struct bh_error *bh_runner(const struct bh_store_task *task);
bh_runner bh_read_rows, bh_read_persistent_term, bh_read_timers, bh_read_port, bh_read_connection,
	bh_read_module;

void bh_list_zombies(struct bh_store_reader *reader, struct bh_usage *usage);
bh_term bh_scheduler_process(struct bh_store_reader *reader,
			     uint64_t number); // BH_NONE if it is idle

struct bh_text_sizes {
	uint64_t used_bytes, reserved_bytes;
};
struct bh_text_sizes bh_measure_atoms(struct bh_store_reader *reader); // and claims what they use

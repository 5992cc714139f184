// Rows for the stores other than tables.
#pragma once

#include "analysis/node/binaries.h"
#include "model/stores.h"

#include <pthread.h>

// Persistent terms whose keys are alike.
struct bh_term_row {
	char *key;   // an atom, or the shape of the keys
	char *shape; // of the largest value
	uint64_t count, memory_bytes, binary_bytes, total_bytes, largest_bytes;
};

// Timers whose messages are alike.
struct bh_timer_row {
	char *shape;
	uint64_t count, memory_bytes, receiver_count;
	bh_term pid, name; // of the receiver that has most; the timers name it by one or the other
	struct bh_map receivers;
	// For receivers that did not fit in the budget. Their count is then unknown, and the one
	// that has most may be.
	uint64_t uncounted_bytes;
};

// Ports of one driver.
struct bh_port_row {
	bh_term driver;
	uint64_t count, memory_bytes, queue_bytes;
	uint64_t buffer_bytes; // that sockets read into
	char *port;            // the one with the longest queue
	bh_term owner;
	uint64_t longest_queue_bytes;
};

struct bh_resource_row {
	bh_term module; // BH_NONE for the VM's own
	const char *name;
	uint64_t count, memory_bytes;
	uint64_t unheld_count; // that no process or store refers to
	uint64_t dead_count;   // that only garbage refers to
	uint64_t holder_count;
	BH_VEC(struct bh_resource_holder {
		uint64_t count;
		struct bh_owner owner;
	}) holders; // those that have most, first
};

struct bh_module_row {
	bh_term name;
	uint64_t memory_bytes, code_bytes, literal_bytes;
	bool has_old_code;
};

struct bh_atom_row {
	uint64_t count, limit;
	char *pattern; // that most of the newest have, with * for what varies; or NULL
	uint64_t pattern_count, sample_count;
	bh_strings newest;
};

struct bh_store_summaries {
	struct bh_style style;
	BH_VEC(struct bh_term_row) terms;
	BH_VEC(struct bh_timer_row) timers;
	BH_VEC(struct bh_port_row) ports;
	BH_VEC(struct bh_resource_row) resources;
	BH_VEC(struct bh_module_row) modules;
	struct bh_atom_row atoms;
	BH_VEC(const char *) term_keys; // of each persistent term, or NULL

	pthread_mutex_t lock;
	struct bh_map term_index, timer_index;
	bh_ids term_rows; // for each persistent term, 1 + the index of its row
	BH_VEC(struct bh_resource_use {
		bh_addr address;
		struct bh_owner owner;
		bool is_live;
	}) uses; // by address, once finished
};

void bh_summaries_init(struct bh_store_summaries *summaries, const struct bh_stores *stores,
		       struct bh_style style);
void bh_summaries_deinit(struct bh_store_summaries *summaries);
// A part, or a process with its marks. From any thread.
void bh_summaries_add(struct bh_store_summaries *summaries, struct bh_process *part,
		      const struct bh_marks *marks);
// Each list ends up largest first.
void bh_summaries_finish(struct bh_store_summaries *summaries, struct bh_node *node,
			 const struct bh_stores *stores, const struct bh_usage *usage,
			 const struct bh_binaries *binaries);

// A live one, if there is one. NULL if no process or store refers to the resource.
const struct bh_resource_use *bh_first_use(const struct bh_store_summaries *summaries,
					   bh_addr address);

// Of a part that is a persistent term: an atom, or the shape of any other key.
void bh_put_term_key(bh_text *out, struct bh_process *part, struct bh_style style);

void bh_study_atoms(struct bh_atom_row *atoms, struct bh_node *node, struct bh_style style);
// Appends a name with * for each word in it that has a digit.
void bh_put_pattern(bh_text *out, struct bh_bytes name);

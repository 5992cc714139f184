// One Erlang process, as far as its source knows it. Quantities may be BH_UNKNOWN.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/sort.h"
#include "model/node.h"
#include "model/owner.h"

enum bh_status {
	BH_WAITING,
	BH_RUNNABLE,
	BH_RUNNING,
	BH_SUSPENDED,
	BH_HIBERNATING,
	BH_COLLECTING,
	BH_EXITING,
};

// Why some of a process is missing.
enum bh_gap {
	BH_WHOLE,
	BH_GAP_PARTIAL, // it ran on while its many messages, ties or binaries were read: some are
			// missing
	// With any of these, only sizes are known.
	BH_GAP_SENSITIVE,
	BH_GAP_BUSY,      // it would not hold still within the budgets
	BH_GAP_TOO_LARGE, // for our memory limit
	BH_GAP_SWAPPED,
	BH_GAP_DAMAGED,
	BH_GAP_COLLECTING, // a core was taken in the middle of its collection
	BH_GAP_IN_RUNTIME, // or while it ran, at a point where its stack cannot be made out
	BH_GAP_CUT_OFF,    // by the end of the file
	BH_GAP_LEFT_OUT,   // of a crash dump, by the VM
	BH_GAP_KINDS,
};

// A heap or a heap fragment: the part of it that is in use.
struct bh_area {
	bh_addr start;
	uint64_t size_words;
	const uint64_t *words;
	uint64_t first_index; // numbers every word of the process densely
};

struct bh_frame {
	const struct bh_site *site; // NULL if unknown
	const bh_term *slots;
	uint64_t slot_count;
};

#define BH_MESSAGE_BYTES 88    // what the VM charges: a message with one word of its own fragment
#define BH_MOST_GENERATIONS 32 // of ancestors, in the search for the application of a process

struct bh_message {
	bh_term term; // BH_NONE for one from another node that is still encoded
	bh_term sender;
	uint32_t overhead_bytes; // what it costs besides its term
	uint32_t encoded;        // 1 + its index in `encoded`, or 0
};

struct bh_encoded_message {
	struct bh_bytes bytes;  // in the external term format, without the version byte
	uint64_t decoded_bytes; // what the VM charges for it
};

// An off-heap binary that the process refers to, through live or dead handles.
struct bh_binary {
	bh_addr address;
	bh_addr contents;
	uint64_t size_bytes;
	uint64_t stamp;      // a hash of its size and first bytes
	uint32_t references; // from the whole node
	uint32_t handles;    // from this process
	const char *bytes;   // if the contents were copied with the process
};

// Bytes of a binary that are in use although no term refers to them, as in a port's queue.
struct bh_loan {
	bh_addr binary;
	uint64_t from, to;
};

// A row of a table, or a persistent term with its key.
struct bh_row {
	bh_term term;
	uint64_t stored_bytes;
};

// Links and monitors, by which end this process is.
enum bh_tie {
	BH_LINK,
	BH_MONITORING,
	BH_MONITORED,
	BH_ALIAS,
	BH_SUSPENSION,
	BH_TIE_KINDS
};

struct bh_ties {
	uint64_t counts[BH_TIE_KINDS];
	uint64_t shares[BH_TIE_KINDS]; // bytes charged to this end
	uint64_t bytes;                // their sum
	uint64_t monitoring_bytes;     // both ends of the monitors that it set
	bh_term monitored_peer;        // the process that it monitors, if there is just one
	bh_term usual_peer;            // at the other end of most of them, if one is
};

// What a crash dump's summary adds. With one, the counts hold whatever became of the terms.
struct bh_tally {
	uint64_t unused_bytes;   // of the heaps, the stack included
	uint64_t binary_bytes;   // the virtual heaps: once for each handle, dead or live
	uint64_t handle_bytes;   // the same for the handles that were written, and for slices
	bool has_orphan_slices;  // whose binaries were not
	uint64_t resource_count; // of the magic references that were written; the virtual heaps
				 // count those too
};

// What is known of any process, small enough to keep for all of them.
struct bh_vitals {
	bh_term pid;
	bh_term name;                 // registered, or BH_NONE
	bh_term parent, group_leader; // local pids, or BH_NONE
	uint64_t handle;              // by which its source finds it again
	enum bh_status status;
	enum bh_gap gap;
	bool has_hidden_roots; // native code holds terms that we cannot see
	bool is_skimmed;       // its terms were not asked for
	bool has_passed_over; // its `receive` has tried messages, and left them; a dump cannot tell
	const struct bh_site *initial_call, *current;
	uint64_t memory_bytes; // process_info(Pid, memory)
	uint64_t heap_bytes;   // capacity of heaps and fragments, the stack included
	uint64_t stack_bytes;
	uint64_t queue_bytes; // the part of memory_bytes that is messages outside the heaps
	uint64_t message_count;
	uint64_t binary_bytes;
	uint64_t reductions;
	struct bh_ties ties;
	const struct bh_tally *tally; // or NULL
};

struct bh_process {
	struct bh_node *node;
	struct bh_owner owner; // the process itself, unless this is a part of a store
	struct bh_vitals vitals;
	BH_VEC(struct bh_area) areas; // by address, once sealed
	uint64_t area_words;
	uint64_t left_out_words;  // that were in use too, and that a redacted source does not hold
	struct bh_area recent[2]; // where the last lookups ended
	size_t last_found;
	struct bh_span foreign;  // where no area lies: the literals, unless this is one of them
	struct bh_span spare[2]; // the unused room of the two heaps
	uint64_t queued_words;   // of the areas, in the messages' own fragments
	BH_VEC(struct bh_frame) frames; // innermost first
	bh_words arguments;
	bh_words dictionary;       // {Key, Value} tuples
	uint64_t dictionary_words; // of the heap, in the lists that chain those
	bh_words vm_roots;         // the last exception, trace tokens and the like
	BH_VEC(struct bh_message) messages;
	BH_VEC(struct bh_encoded_message) encoded;
	BH_VEC(struct bh_row) rows;
	// If set, the rows are the terms at this path, and `vm_roots` what the rest shares with
	// them.
	const char *narrowed_to;
	BH_VEC(struct bh_loan) loans;
	bh_words resources; // the addresses of what its magic references stand for
	// Those references. A source that lacks them lists the dead ones last, and counts them.
	bh_words resource_terms;
	uint64_t dead_resource_count;
	bh_addr oldest_message; // where that lies, or 0; it changes when the message is taken
	BH_VEC(struct bh_binary) binaries;
	struct bh_map binary_index; // address to 1 + index
	size_t last_binary;         // that was looked up
	// If set, terms outside the areas are read here: the heaps were not copied.
	struct bh_memory *uncopied;
	struct bh_memory *literal_cache; // if set, in place of the node's memory
	// The same for off-heap binaries. The headers are read later, and vouch for the contents.
	struct bh_memory *binary_contents, *binary_headers;

	// Literals that have been opened. A process is used by one thread at a time.
	struct bh_map fetched;
	struct bh_arena arena;
};

void bh_process_init(struct bh_process *process, struct bh_node *node);
void bh_process_deinit(struct bh_process *process);
void bh_process_add_area(struct bh_process *process, bh_addr start, uint64_t size_words,
			 const uint64_t *words);
void bh_process_seal(struct bh_process *process); // after the last area

const struct bh_area *bh_process_search(struct bh_process *process, bh_addr address);
struct bh_binary *bh_process_binary(struct bh_process *process, bh_addr address);

const struct bh_site *bh_origin_of(const struct bh_process *process); // what like ones share

void bh_vitals_unknown(struct bh_vitals *vitals, enum bh_gap gap); // all sizes but heap_bytes
int bh_compare_sizes(const void *vitals, const void *other);       // largest first, then by pid
struct bh_sort_key bh_size_key(const void *vitals);                // for the same order
const char *bh_status_name(enum bh_status status);
const char *bh_gap_name(enum bh_gap gap);

static inline bool bh_area_holds(const struct bh_area *area, bh_addr address)
{
	return address - area->start < area->size_words * BH_WORD;
}

static inline bool bh_is_literal(const struct bh_node *node, bh_term term)
{
	return term - node->literals.start < node->literals.size;
}

// NULL outside the process's own memory. The result lasts until the next lookup.
static inline const struct bh_area *bh_process_area(struct bh_process *process, bh_addr address)
{
	if (bh_area_holds(&process->recent[0], address))
		return &process->recent[0];
	if (bh_area_holds(&process->recent[1], address))
		return &process->recent[1];
	return address - process->foreign.start < process->foreign.size
		       ? NULL
		       : bh_process_search(process, address);
}

// The part of its heaps that has terms, live or dead.
static inline uint64_t bh_used_bytes(const struct bh_process *process)
{
	return bh_less(process->area_words + process->left_out_words, process->queued_words) *
	       BH_WORD;
}

static inline bool bh_has_terms(const struct bh_vitals *vitals)
{
	return vitals->gap <= BH_GAP_PARTIAL;
}

// memory_bytes, or the part of it that is known.
static inline uint64_t bh_least_bytes(const struct bh_vitals *vitals)
{
	if (vitals->memory_bytes != BH_UNKNOWN)
		return vitals->memory_bytes;
	return bh_known(vitals->heap_bytes) + bh_known(vitals->queue_bytes) +
	       bh_known(vitals->ties.bytes);
}

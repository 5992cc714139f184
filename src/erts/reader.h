// Reads one process into the model. The same code runs on a live target, through a memory that
// copies and perhaps logs each range, and later on a unit made of that log.
//
// The steps are separate so that a capture can let the node go between them.
#pragma once

#include "erts/header.h"

enum bh_depth {
	BH_READ_SIZES, // vitals only
	BH_READ_PEEK,  // also the dictionary and a short stack; terms are read on demand
	BH_READ_LOG,   // touches every range, but keeps nothing that grows with the process
	BH_READ_ALL,
};

enum bh_list {
	BH_NO_LIST,
	BH_BINARY_LIST,
	BH_TIE_LIST,
	BH_QUEUE_LIST
};

struct bh_reader {
	struct bh_vm *vm;
	struct bh_header header;
	struct bh_memory *memory;
	enum bh_depth depth;
	bool with_contents; // of off-heap binaries
	// If set, receives each range that holds the process's data, unused room included.
	bh_spans *footprint;
	// A broken list makes the process BH_GAP_PARTIAL instead of failing. May be set midway.
	bool is_tolerant;
	struct bh_process *process;

	enum bh_list list; // the one being read
	struct bh_heaps heaps;
	const bh_term *stack;
	bh_addr link;           // a return address that is still, or again, in a register
	const bh_term *buckets; // of the dictionary
	uint64_t bucket_count;
	uint64_t buffers[BH_QUEUE_BUFFERS][2];
	uint64_t other_bytes; // of memory_bytes: neither heaps, messages nor ties
};

// Set the fields down to `process` and zero the rest. Errors are BH_CORRUPT.
struct bh_error *bh_read_body(struct bh_reader *reader);
// The lists, which can be too long to read during a stop.
struct bh_error *bh_read_lists(struct bh_reader *reader);
// Interprets what was read. Touches only the copy and what all processes share.
void bh_read_finish(struct bh_reader *reader);
struct bh_error *bh_read_process(struct bh_reader *reader); // the three in a row

// What the header alone says, for a process that cannot be read.
void bh_read_vitals(struct bh_reader *reader, enum bh_gap gap);
// That, the current and the initial call, and the frames in `top_bytes` at the top of the stack.
// Its cost is bounded, whatever the process holds. The depth must be BH_READ_PEEK.
void bh_read_glance(struct bh_reader *reader, uint64_t top_bytes);

// Ranges of a running process that change in place although they lie in its finished heaps:
// dictionary entries, matches and binaries being appended to, and records that the stack holds.
void bh_list_mutable(struct bh_reader *reader, bh_spans *spans);

// Shared by the reader's own files.

#define BH_FRAGMENT_HEADER 40 // next, off-heap list, its weight, capacity, words in use

// A message's data is in the fragment that it points to, or with 1 in one that follows it.
static inline bh_addr bh_message_fragment(bh_addr message, uint64_t attached)
{
	return attached == 1 ? message + 5 * BH_WORD : attached;
}

struct bh_error *bh_reader_fault(const char *what);
struct bh_error *bh_read_binaries(struct bh_reader *reader);
struct bh_error *bh_read_ties(struct bh_reader *reader);
struct bh_error *bh_read_queues(struct bh_reader *reader);
struct bh_error *bh_read_off_heap(struct bh_reader *reader, bh_addr first);
// A chain of fragments. Adds the words that they use to `*used_words`.
struct bh_error *bh_read_fragments(struct bh_reader *reader, bh_addr first, enum bh_use use,
				   uint64_t *used_words);
// A message from another node that has not been decoded; `fragment` is followed by its description.
struct bh_error *bh_read_encoded(struct bh_reader *reader, bh_addr fragment,
				 struct bh_encoded_message *message);
void bh_reader_note(struct bh_reader *reader, bh_addr start, uint64_t size);
void bh_reader_claim(struct bh_reader *reader, bh_addr block, enum bh_use use);

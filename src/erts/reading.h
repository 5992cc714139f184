// The state of reading one process, and what the readers of its heaps and of its lists share.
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

#define BH_DICTIONARY_HEADER 24
#define BH_FRAGMENT_HEADER 40 // next, off-heap list, its weight, capacity, words in use

// A message's data is in the fragment that it points to, or with 1 in one that follows it.
static inline bh_addr bh_message_fragment(bh_addr message, uint64_t attached)
{
	return attached == 1 ? message + 5 * BH_WORD : attached;
}

struct bh_error *bh_reader_fault(const char *what);
// False if it is unreadable. `*words` is NULL for an empty span.
bool bh_reader_keep(struct bh_reader *reader, struct bh_span span, const uint64_t **words);
struct bh_error *bh_read_area(struct bh_reader *reader, struct bh_span span); // of a heap
struct bh_error *bh_read_binaries(struct bh_reader *reader);
struct bh_error *bh_read_ties(struct bh_reader *reader);
struct bh_error *bh_read_queues(struct bh_reader *reader);
// A chain of fragments. Adds the words that they use to `*used_words`.
struct bh_error *bh_read_fragments(struct bh_reader *reader, bh_addr first, enum bh_use use,
				   uint64_t *used_words);
// A message from another node that has not been decoded; `fragment` is followed by its description.
struct bh_error *bh_read_encoded(struct bh_reader *reader, bh_addr fragment,
				 struct bh_encoded_message *message);
void bh_reader_note(struct bh_reader *reader, bh_addr start, uint64_t size);
void bh_reader_claim(struct bh_reader *reader, bh_addr block, enum bh_use use);
// The same for a kind of block that can have other owners.
void bh_reader_share(struct bh_reader *reader, bh_addr block, enum bh_use use, bool is_shared);

#include "erts/stores/sockets.h"

#define SMALLEST_RECORD 256
#define LARGEST_RECORD 2048
#define BLOCK_SIZE_MASK ((((uint64_t)1 << 40) - 1) & ~(uint64_t)7) // of the word before a block

static bool is_inet(struct bh_node *node, bh_term driver)
{
	struct bh_bytes name = bh_atom_text(node, driver);
	return bh_bytes_are(name, "tcp_inet") || bh_bytes_are(name, "udp_inet") ||
	       bh_bytes_are(name, "sctp_inet");
}

// The record's layout changes with nearly every release. The buffer is known by three fields in a
// row: its size, a driver's pointer to a binary of that size, and a pointer into that.
static struct bh_span find_buffer(struct bh_memory *memory, const uint64_t *words, size_t count,
				  bool *has_data)
{
	for (size_t i = 1; i + 1 < count; i++) {
		uint64_t size = bh_max((uint32_t)words[i - 1], words[i - 1] >> 32);
		bh_addr contents = words[i] + BH_WORD;
		if (!size || words[i] % BH_WORD || !bh_may_be_address(words[i]) ||
		    words[i + 1] - contents > size)
			continue;
		uint64_t actual = bh_peek(memory, words[i]);
		if (actual >= words[i + 1] - contents && actual &&
		    (actual == (uint32_t)words[i - 1] || actual == words[i - 1] >> 32)) {
			*has_data = words[i + 1] > contents;
			return (struct bh_span){contents, actual};
		}
	}
	return (struct bh_span){0};
}

struct bh_socket bh_read_socket(struct bh_store_worker *worker, bh_term driver, bh_addr data)
{
	const struct bh_store_reader *reader = worker->reader;
	struct bh_memory *memory = &worker->cache.memory;
	uint64_t words[LARGEST_RECORD / BH_WORD];
	uint64_t size = is_inet(&reader->vm->node, driver) && bh_may_be_address(data)
				? bh_peek(memory, data - BH_WORD) & BLOCK_SIZE_MASK
				: 0;
	if (size < SMALLEST_RECORD || size > LARGEST_RECORD ||
	    !bh_read(memory, data, size - BH_WORD, words))
		return (struct bh_socket){0};
	bool has_data = false;
	struct bh_span buffer = find_buffer(memory, words, size / BH_WORD - 1, &has_data);
	if (!buffer.size)
		return (struct bh_socket){.record_bytes = size};
	return (struct bh_socket){
		.record_bytes = size,
		.is_in_packet = has_data,
		.buffer = buffer.start - BH_WORD - reader->vm->release->binary_size,
		.buffer_bytes = reader->input.resident
					? bh_max(bh_resident_bytes(&reader->residency, buffer), 1)
					: buffer.size};
}

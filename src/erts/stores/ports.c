// Ports, and connections to other nodes, with what waits in them to be written.
#include "erts/stores/part.h"
#include "erts/stores/sockets.h"
#include "term/object.h"

#define PORT_BYTES 560
#define SLOT_BATCH ((size_t)1 << 16)
#define MOST_PIECES ((uint64_t)1 << 26)

// In words of a Port.
enum {
	OWNER = BH_PORT_OWNER,
	QUEUE_SIZE = 35,
	PIECES_START,
	PIECES_END,
	PIECES_HEAD,
	PIECES_TAIL,
	BINARIES_HEAD = 52,
	DRIVER = BH_PORT_DRIVER,
	DRIVER_DATA,
	PORT_WORDS
};

// In words of a DistEntry. Its three queues are among the last of these, and move between releases.
enum {
	NEXT_ENTRY,
	NODE = 14,
	CONTROLLER = 17,
	FIRST_QUEUE = 31,
	ENTRY_WORDS = 42
};

static bool read_port(struct bh_store_reader *reader, bh_addr address, uint64_t *words)
{
	return bh_read_past_locks(reader->vm, reader->memory, address, OWNER, 1, words,
				  PORT_WORDS) &&
	       bh_is_local_port(words[0]) && words[PIECES_START] <= words[PIECES_HEAD] &&
	       words[PIECES_HEAD] <= words[PIECES_TAIL] &&
	       words[PIECES_TAIL] <= words[PIECES_END] && words[PIECES_START] &&
	       !(words[QUEUE_SIZE] >> 44);
}

bool bh_list_ports(struct bh_store_reader *reader)
{
	const struct bh_roots *roots = &reader->vm->roots;
	BH_AUTO_FREE bh_addr *slots = bh_alloc(SLOT_BATCH, BH_WORD);
	reader->stores.ports.count = 0;
	bh_cache_forget(&reader->workers->cache);
	for (uint64_t i = 0; i < roots->port_limit; i++) {
		if (i % SLOT_BATCH == 0 &&
		    !bh_read(reader->memory, roots->port_slots + i * BH_WORD,
			     bh_min(roots->port_limit - i, SLOT_BATCH) * BH_WORD, slots))
			return false;
		uint64_t words[PORT_WORDS];
		bh_addr address = slots[i % SLOT_BATCH];
		if (!address || !read_port(reader, address, words))
			continue;
		bh_term driver = bh_peek(&reader->workers->cache.memory,
					 words[DRIVER] + BH_DRIVER_NAME * BH_WORD);
		struct bh_owner owner = {BH_OF_PORT, reader->stores.ports.count};
		struct bh_socket socket =
			bh_read_socket(reader->workers, driver, words[DRIVER_DATA]);
		bh_store_claim(reader, address, BH_USE_VM, owner);
		if (socket.record_bytes)
			bh_store_claim(reader, words[DRIVER_DATA], BH_USE_VM, owner);
		BH_PUSH(reader->stores.ports,
			(struct bh_port){
				.address = address,
				.id = words[0],
				.owner = bh_is_local_pid(words[OWNER]) ? words[OWNER] : BH_NONE,
				.driver = bh_is_atom(driver) ? driver : BH_NONE,
				.memory_bytes = PORT_BYTES + bh_lock_excess_bytes(reader->vm) +
						words[QUEUE_SIZE],
				.queue_bytes = words[QUEUE_SIZE],
				.driver_bytes = socket.record_bytes,
				.buffer_bytes = socket.buffer_bytes,
				.is_in_packet = socket.is_in_packet});
	}
	return reader->stores.ports.count; // the one that spawns programs is always there
}

static void borrow_whole(struct bh_store_worker *worker, bh_addr address)
{
	const struct bh_binary *binary = bh_part_binary(worker, address);
	if (binary)
		BH_PUSH(worker->part.loans,
			(struct bh_loan){.binary = binary->address, .to = binary->size_bytes});
}

// Each piece is an address and a size, and has a binary that it lies in. A driver's pointer to a
// binary is to the binary's size.
static void add_pieces(struct bh_store_worker *worker, bh_addr pieces, bh_addr binaries,
		       uint64_t count)
{
	struct bh_memory *memory = &worker->cache.memory;
	for (uint64_t i = 0; i < bh_min(count, MOST_PIECES); i++) {
		struct bh_span piece;
		if (!bh_read(memory, pieces + i * sizeof(piece), sizeof(piece), &piece))
			return;
		bh_addr address = bh_peek(memory, binaries + i * BH_WORD);
		const struct bh_binary *binary =
			address ? bh_part_binary(worker,
						 address - worker->reader->vm->release->binary_size)
				: NULL;
		if (binary)
			BH_PUSH(worker->part.loans,
				(struct bh_loan){.binary = binary->address,
						 .from = piece.start - binary->contents,
						 .to = bh_span_end(piece) - binary->contents});
	}
}

struct bh_error *bh_read_port(const struct bh_store_task *task)
{
	struct bh_store_worker *worker = task->workers;
	const struct bh_port *port = &worker->reader->stores.ports.at[task->owner.id];
	uint64_t words[PORT_WORDS];
	if (!(port->queue_bytes + port->buffer_bytes) ||
	    !read_port(worker->reader, port->address, words) || words[0] != port->id)
		return NULL;
	bh_part_begin(worker, task->owner);
	bh_addr buffer = bh_read_socket(worker, port->driver, words[DRIVER_DATA]).buffer;
	if (buffer)
		borrow_whole(worker, buffer);
	bh_store_claim(worker->reader, words[PIECES_START], BH_USE_VM, task->owner);
	add_pieces(worker, words[PIECES_HEAD], words[BINARIES_HEAD],
		   (words[PIECES_TAIL] - words[PIECES_HEAD]) / sizeof(struct bh_span));
	return bh_part_end(worker, task);
}

// A buffer is its link, the binary that it lies in, and a vector: a count, a size, the pieces and
// their binaries. With a worker, those are added to its part. Returns the bytes that wait.
static uint64_t follow_queues(struct bh_store_reader *reader, bh_addr entry,
			      struct bh_store_worker *worker)
{
	uint64_t words[ENTRY_WORDS];
	struct bh_map seen = {0};
	uint64_t bytes = 0;
	bool is_read = bh_read_past_locks(reader->vm, reader->memory, entry, FIRST_QUEUE, 2, words,
					  ENTRY_WORDS);
	for (size_t i = FIRST_QUEUE; is_read && i < ENTRY_WORDS; i++) {
		uint64_t buffer[3];
		uint64_t vector[4];
		for (bh_addr at = words[i];
		     bh_may_be_address(at) && !(*bh_map_at(&seen, at))++ &&
		     bh_read(reader->memory, at, sizeof(buffer), buffer) &&
		     at - buffer[1] < BH_GIB &&
		     bh_read(reader->memory, buffer[2], sizeof(vector), vector) &&
		     !(vector[1] >> 44) && bh_may_be_address(vector[2]) &&
		     bh_may_be_address(vector[3]);
		     at = buffer[0]) {
			bytes += vector[1];
			if (!worker)
				continue;
			borrow_whole(worker, buffer[1]);
			add_pieces(worker, vector[2], vector[3], (uint32_t)vector[0]);
		}
	}
	bh_map_deinit(&seen);
	return bytes;
}

bool bh_list_connections(struct bh_store_reader *reader)
{
	bh_hash_tables tables = {0};
	bh_find_hash_tables(&reader->globals, "dist_table", &tables);
	reader->stores.connections.count = 0;
	bool is_sound = tables.count;
	for (uint64_t i = 0; is_sound && i < tables.at->bucket_count; i++) {
		struct bh_ring_check ring = {0};
		uint64_t words[CONTROLLER + 1];
		is_sound =
			bh_read(reader->memory, tables.at->buckets + i * BH_WORD, BH_WORD, words);
		for (bh_addr at = words[NEXT_ENTRY]; is_sound && at; at = words[NEXT_ENTRY]) {
			is_sound = !bh_closes_ring(&ring, at) &&
				   bh_read_past_locks(reader->vm, reader->memory, at, NODE, 1,
						      words, BH_COUNT(words)) &&
				   bh_is_atom(words[NODE]);
			struct bh_connection connection = {
				.address = at,
				.node = words[NODE],
				.controller = words[CONTROLLER] == BH_NIL_TERM ? BH_NONE
									       : words[CONTROLLER],
				.queue_bytes = is_sound ? follow_queues(reader, at, NULL) : 0};
			if (is_sound && (connection.controller || connection.queue_bytes))
				BH_PUSH(reader->stores.connections, connection);
		}
	}
	free(tables.at);
	return is_sound;
}

struct bh_error *bh_read_connection(const struct bh_store_task *task)
{
	struct bh_store_worker *worker = task->workers;
	bh_part_begin(worker, task->owner);
	follow_queues(worker->reader, worker->reader->stores.connections.at[task->owner.id].address,
		      worker);
	return bh_part_end(worker, task);
}

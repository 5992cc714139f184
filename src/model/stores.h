// All that a node keeps outside its processes.
//
// What a store holds is handed over in *parts*. A part is a `bh_process` with no stack, whose
// `owner` says what it belongs to, so the graph works on it unchanged. A table comes in many parts.
#pragma once

#include "base/error.h"
#include "model/usage.h"

// The process lasts for the call. `worker` is below the number of jobs.
typedef struct bh_error *bh_visit(void *context, struct bh_process *process, unsigned worker);

struct bh_ets {
	bh_addr address;
	bh_term name, owner;
	char id[48]; // "#Ref<0.1.2.3>"
	const char *type, *protection;
	bool is_named, is_compressed, has_read_concurrency, has_write_concurrency;
	bool is_fixed;      // by safe_fixtable, which keeps deleted rows
	bh_term fixer;      // a process that did that, if known
	bh_addr identifier; // what a reference to it stands for, if known
	uint64_t key_position;
	uint64_t row_count, memory_bytes; // as ets:info says

	// Once its rows have been read:
	bool is_estimate; // it changed meanwhile, or some could not be read
	uint64_t deleted_count, deleted_bytes;
};

struct bh_persistent_term {
	bh_addr address;
	uint64_t size_bytes;
};

struct bh_port {
	bh_addr address;
	bh_term id, owner, driver;
	uint64_t memory_bytes, queue_bytes; // as port_info says
	// Of a socket, beside those: its driver's record, and what is resident of its read buffer.
	uint64_t driver_bytes, buffer_bytes;
	bool is_in_packet; // that buffer has the start of a packet
};

// A crash dump gives only the queue.
static inline uint64_t bh_port_bytes(const struct bh_port *port)
{
	return bh_known(port->memory_bytes == BH_UNKNOWN ? port->queue_bytes : port->memory_bytes) +
	       port->driver_bytes + port->buffer_bytes;
}

// To another node.
struct bh_connection {
	bh_addr address;
	bh_term node;
	bh_term controller; // a port or a process
	uint64_t queue_bytes;
};

// A module whose old code is still loaded is listed twice.
struct bh_module {
	bh_addr literal_area;
	bh_term name;
	uint64_t code_bytes, literal_bytes;
	bool lacks_literals; // they were asked for, and could not be read
};

struct bh_stores;

struct bh_stores_operations {
	struct bh_error *(*sweep)(struct bh_stores *stores, const bh_owners *owners,
				  bh_visit *visit, void *context);
	// These two need stores that were opened with their blocks.
	uint64_t (*resident_bytes)(struct bh_stores *stores, struct bh_span span);
	// Call it once, when every process and store has been read.
	struct bh_error *(*usage)(struct bh_stores *stores, struct bh_usage *usage);
	void (*destroy)(struct bh_stores *stores);
};

struct bh_stores {
	const struct bh_stores_operations *operations;
	BH_VEC(struct bh_ets) tables;
	BH_VEC(struct bh_persistent_term) terms;
	BH_VEC(struct bh_port) ports;
	BH_VEC(struct bh_connection) connections;
	BH_VEC(struct bh_module) modules;
	uint64_t atom_count, atom_limit, port_limit;
	uint64_t process_table_bytes, port_table_bytes;
	uint64_t default_process_limit;
	bool are_timers_estimate;       // they changed while they were read
	bool is_unread[BH_OWNER_KINDS]; // these lists are empty because they could not be found
	bh_strings problems;            // what could not be read, and why
	bool with_literals; // the caller sets it, for a module's part to have its constants as rows
	const char *caveat; // what their figures lack although all was read, or NULL
};

static inline uint64_t bh_owner_count(const struct bh_stores *stores, enum bh_owner_kind kind)
{
	const uint64_t counts[BH_OWNER_KINDS] = {[BH_OF_TABLE] = stores->tables.count,
						 [BH_OF_PERSISTENT_TERM] = stores->terms.count,
						 [BH_OF_TIMERS] = 1,
						 [BH_OF_PORT] = stores->ports.count,
						 [BH_OF_CONNECTION] = stores->connections.count,
						 [BH_OF_MODULE] = stores->modules.count};
	return counts[kind];
}

static inline void bh_stores_deinit(struct bh_stores *stores)
{
	free(stores->tables.at);
	free(stores->terms.at);
	free(stores->ports.at);
	free(stores->connections.at);
	free(stores->modules.at);
	bh_strings_deinit(&stores->problems);
}

// What the inet driver keeps for a socket.
#pragma once

#include "erts/stores/reader.h"

struct bh_socket {
	uint64_t record_bytes; // 0 for a port that is no socket
	bh_addr buffer;        // the binary that it reads into, or 0
	uint64_t buffer_bytes; // resident
	bool is_in_packet;     // the buffer has the start of one
};

// `data` is the port's pointer to its driver's record.
struct bh_socket bh_read_socket(struct bh_store_worker *worker, bh_term driver, bh_addr data);

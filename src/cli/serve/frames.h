// What `beamheap --serve` and the package in beam/ say to each other.
//
// The server first prints BH_GREETING. All else, in both directions, is frames: a letter, an id and
// the size of the body, both in four bytes with the highest first, and then the body.
#pragma once

#include "base/text.h"

// The number changes whenever a package and an executable from either side of the change could not
// work together. beamheap_wire.erl has it too.
#define BH_GREETING "beamheap serves protocol 1\n"

enum bh_frame_kind {
	// From the node. The body of the first three is the arguments, each ended by a zero byte.
	BH_FRAME_RUN = 'R',
	// What this command says on standard error waits for its output. It says that it will
	// freeze the node just before it does, and the freeze would catch the node receiving that.
	BH_FRAME_ASK = 'A',
	BH_FRAME_RECORD = 'W', // a command that gets time to see the end of the node
	BH_FRAME_STOP = 'K',
	BH_FRAME_QUIT = 'Q', // as the end of the input, but the port stays open for the exit status
	// The id is the node's OS pid. The answer has the path of the library to load, or nothing.
	BH_FRAME_GRANT = 'G',
	// From the server. The last ends a command, and has its exit status in decimal.
	BH_FRAME_OUTPUT = 'O',
	BH_FRAME_ERRORS = 'E',
	BH_FRAME_EXIT = 'X',
};

struct bh_request {
	enum bh_frame_kind kind;
	uint32_t id;
	bh_text body;
};

// Waits for a whole frame on standard input. False at its end, or if the frame is too large.
bool bh_receive_frame(struct bh_request *request);
// To standard output. If nobody reads that any more, the input ends too, so failure is not told.
void bh_send_frame(enum bh_frame_kind kind, uint32_t id, struct bh_bytes body);

// What every answer says of the thing that it is about: a source, a paste or a recording.
#pragma once

#include "model/node.h"
#include "os/host.h"

enum bh_input_kind {
	BH_LIVE,
	BH_SNAPSHOT,
	BH_CORE,
	BH_DUMP,
	BH_PASTE,
	BH_RECORDING,
	BH_INPUT_KINDS
};

extern const struct bh_input_name {
	const char *key, *title; // for programs, and for people
} bh_input_names[BH_INPUT_KINDS];

// About the node and the way that it was read.
struct bh_facts {
	char erts[32];
	uint64_t os_pid, rss_bytes;
	uint64_t total_bytes; // what a source with no resident size has in its place
	uint64_t taken_at;    // Unix time
	bool is_elixir;
	bool is_consistent;
	bool is_redacted; // it has the sizes and shapes of terms, and none of their data
	uint64_t pause_ns, paused_total_ns;
	uint64_t parked_ns, parked_total_ns; // the total may be BH_UNKNOWN in a snapshot
	struct bh_host host;                 // once all of a node has been read
};

// It owns nothing, and lasts as long as what it describes.
struct bh_description {
	const char *kind;      // a key of bh_input_names
	const char *argument;  // that names it on a command line
	const char *title;     // "snapshot" or "crash dump"; NULL for a node that is running
	const char *date;      // as the VM wrote it, in place of `taken_at`; or NULL
	struct bh_node *node;  // which spells its atoms and pids; a paste has none
	const char *node_name; // or NULL
	uint64_t otp_release;
	bool is_complete;
	struct bh_facts facts;
	const bh_strings *warnings;
};

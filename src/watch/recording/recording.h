// What `watch` left in a folder, as typed rows. It may still be writing there.
#pragma once

#include "watch/recording/folder.h"
#include "watch/recording/names.h"
#include "watch/recording/sample.h"

// Something that happened, as opposed to something that was measured.
struct bh_event {
	uint64_t time_ms;
	const char *kind;    // "trigger", "saved", "unsaved", "command", "dumping" or "end"
	const char *cause;   // of a trigger or an end; else NULL
	const char *summary; // a sentence
	bh_term pid;         // the process that it is about, or BH_NONE
	const char *table;   // the name of the table that it is about, or NULL
	const char *file;    // of a snapshot, in the folder; or NULL
	// Of an end. The numbers are BH_UNKNOWN where they do not apply.
	uint64_t status, signal;
	bool has_dump;
	const char *line; // all of it, as JSON
};

// All that was recorded of one run of a VM. Both lists are in order of time.
struct bh_run {
	uint64_t os_pid, started_ticks; // which together tell it from any other
	uint64_t otp_release;
	const char *erts;
	bh_term name;
	bool is_elixir;
	BH_VEC(struct bh_sample) samples; // at least one
	BH_VEC(struct bh_event) events;
};

struct bh_recording {
	char *folder;
	struct bh_names names;      // its `node` spells every term and site of the rows
	BH_VEC(struct bh_run) runs; // oldest first; at least one, once it is read
	bh_folder_files snapshots;  // oldest first
	bh_strings warnings;        // about damage
};

enum bh_sample_depth {
	BH_WHOLE_SAMPLES,
	BH_ONLY_SIZES, // times and resident sizes, which is many times quicker and smaller
};

// These set `*recording` even on failure; the caller destroys it.
struct bh_error *bh_recording_read(const char *folder, enum bh_sample_depth depth,
				   struct bh_recording **recording);
// Only these files of the folder, which may have no sample.
struct bh_error *bh_recording_read_files(const char *folder, const bh_folder_files *files,
					 struct bh_recording **recording);
void bh_recording_destroy(struct bh_recording *recording);

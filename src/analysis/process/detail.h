// What one process holds, as rows that outlive it.
#pragma once

#include "analysis/process/clues.h"

#define BH_NAMED_SENDERS 3

struct bh_stack_row {
	const struct bh_site *site;
	uint64_t repeat, retained_bytes;
};

struct bh_holder_row {
	char *path, *shape;
	char *label, *shape_label; // in their place for people, or NULL; see labels.h
	char *variable, *origin;   // of the last slot or capture on the path, or NULL
	bool ends_in_slot;         // or in a capture
	char *sample;              // with show_data
	uint64_t count, retained_bytes;
	uint64_t depth;   // steps below the first holder that has terms
	size_t id, above; // `above` is the id of the nearest row that contains it, or 0
};

struct bh_shape_row {
	char *shape;
	char *label;    // in its place for people, or NULL
	char *built_in; // the few functions that construct it, or NULL
	uint64_t count, shallow_bytes, retained_bytes;
};

struct bh_mailbox_row {
	char *shape;
	char *sample; // with show_data
	uint64_t count, retained_bytes;
	uint64_t sender_count;
	bh_strings senders;                    // the busiest first
	bh_term sender_pids[BH_NAMED_SENDERS]; // of the first, where those are local
};

struct bh_view {
	struct bh_style style;
	size_t limit; // on each list but the stack; 0 for none
	unsigned depth;
	const char *path;   // look only here, or NULL
	bool with_clues;    // to why the data is there
	bool with_builders; // of shapes, for which all the node's code is read
	bool is_for_people; // leave out what containers are made of, and name a table's fields
	const bh_strings *row_fields; // of a table's rows after their tag, or NULL
};

struct bh_detail {
	BH_VEC(struct bh_stack_row) stack;
	BH_VEC(struct bh_holder_row) holders;
	BH_VEC(struct bh_shape_row) shapes;
	BH_VEC(struct bh_mailbox_row) mailbox;
	uint64_t holder_count, shape_count, mailbox_count; // before the limit

	// Where most of the data outside the mailbox is: the path is followed for as long as one
	// step keeps most of the bytes, and no further than a container.
	struct bh_holder_row main;
	struct bh_stack_row main_frame; // if that is in a frame; else it has no repeats

	struct bh_clues clues; // if the view asks
};

struct bh_error *bh_detail_init(struct bh_detail *detail, struct bh_marks *marks,
				const struct bh_view *view);
void bh_detail_deinit(struct bh_detail *detail);
void bh_detail_cut(struct bh_detail *detail, size_t limit); // its holders and its shapes

struct bh_error *bh_check_walk(const struct bh_graph *graph); // once it has been walked
void bh_put_sender(bh_text *out, struct bh_process *process, struct bh_style style, bh_term sender);

// The path, that as a label, and the shape of one term. The caller frees them.
void bh_locate_term(struct bh_marks *marks, struct bh_style style, bh_term term, char **path,
		    char **label, char **shape);

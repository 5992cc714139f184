#include "erts/servers.h"

#include "term/object.h"

#define FIRST_KNOWN_FRAMES 24 // the release
#define MOST_SEARCHED 4096    // terms, for the cookie
#define WIDEST_SEARCHED 16

// Which slot holds the state follows from the function and the size of its frame. The tests
// check each line against a planted server on each release.
int bh_server_state_slot(struct bh_node *node, const struct bh_site *site, uint64_t slot_count)
{
	static const struct {
		const char *function;
		unsigned arity, slot_count;
		int slot;
	} frames[] = {
		{"loop", 7, 6, 3},        {"loop", 7, 7, 4},       {"handle_msg", 6, 6, 2},
		{"handle_msg", 6, 10, 7}, {"loop", 5, 5, 3},       {"loop_hibernate", 4, 4, 2},
		{"handle_msg", 3, 3, 1},  {"handle_msg", 3, 8, 7},
	};
	if (node->release < FIRST_KNOWN_FRAMES)
		return -1;
	for (size_t i = 0; i < BH_COUNT(frames); i++) {
		if (site->arity == frames[i].arity && slot_count == frames[i].slot_count &&
		    bh_atom_is(node, site->function, frames[i].function))
			return frames[i].slot;
	}
	return -1;
}

// Its state is {state, Cookie, TableOfOthers}. That is in a slot of gen_server's loop; or inside a
// list or a tuple, while `sys` has it suspended or it hibernates.
void bh_note_cookie(struct bh_process *auth)
{
	struct bh_node *node = auth->node;
	bh_words pending = {0};
	BH_EACH(frame, auth->frames) {
		for (uint64_t i = 0; i < frame->slot_count; i++)
			BH_PUSH(pending, frame->slots[i]);
	}
	BH_EACH(argument, auth->arguments)
		BH_PUSH(pending, *argument);
	for (size_t at = 0; at < bh_min(pending.count, MOST_SEARCHED); at++) {
		struct bh_object object = bh_open(auth, pending.at[at]);
		bh_term cookie = bh_element(auth, object.term, 3, 1);
		if (bh_is_atom(cookie) && bh_atom_is(node, object.children[0], "state") &&
		    !bh_is_cookie(node, cookie))
			BH_PUSH(node->cookies, cookie);
		bool is_container = object.kind == BH_TUPLE || object.kind == BH_CONS;
		for (uint64_t i = 0;
		     is_container && i < bh_min(object.child_count, WIDEST_SEARCHED); i++)
			BH_PUSH(pending, object.children[i]);
	}
	free(pending.at);
}

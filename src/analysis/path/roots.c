#include "analysis/path/roots.h"

#include "graph/graph.h"

#define STATE "state"

struct walk {
	struct bh_process *process;
	struct bh_style style;
	bh_term callback_module;
	bh_root_visitor *visit;
	void *context;
	bool is_over;
};

static void give(struct walk *walk, const char *root, struct bh_hop hop)
{
	bool is_term = bh_is_pointer(hop.to) || hop.kind == BH_TO_MESSAGE ||
		       (bh_is_immediate(hop.to) && bh_open(walk->process, hop.to).kind != BH_CATCH);
	hop.module = hop.module ? hop.module : walk->callback_module;
	if (is_term && !walk->is_over)
		walk->is_over = !walk->visit(walk->context, root, &hop);
}

static void walk_states(struct walk *walk)
{
	bh_states states = {0};
	bh_find_all_states(walk->process, walk->style, &states);
	BH_EACH(state, states) {
		const char *step = state->path + strlen(STATE);
		give(walk, STATE,
		     (struct bh_hop){.kind = *step ? BH_TO_STATE : BH_NO_HOP,
				     .to = state->term,
				     .key = state->module,
				     .text = step,
				     .module = state->module});
		free(state->path);
	}
	free(states.at);
}

// The graph names the frames, and need not be walked for that.
static void walk_frames(struct walk *walk)
{
	struct bh_process *process = walk->process;
	if (!process->frames.count || walk->is_over)
		return;
	struct bh_marks no_marks = {.process = process};
	struct bh_graph graph;
	bh_graph_init(&graph, &no_marks, walk->style);
	for (size_t i = 0; i < process->frames.count && !walk->is_over; i++) {
		const struct bh_frame *frame = &process->frames.at[i];
		const struct bh_holder *holder =
			&graph.holders.all.at[graph.folds.at[graph.frame_folds.at[i]].holder];
		for (uint64_t slot = 0; slot < frame->slot_count; slot++)
			give(walk, holder->step,
			     (struct bh_hop){.kind = BH_TO_SLOT,
					     .to = frame->slots[slot],
					     .index = slot,
					     .frame = frame,
					     .module = holder->module});
	}
	bh_graph_deinit(&graph);
}

static void walk_dictionary(struct walk *walk)
{
	BH_EACH(entry, walk->process->dictionary) {
		bh_term key = bh_element(walk->process, *entry, 2, 0);
		bh_term value = bh_element(walk->process, *entry, 2, 1);
		if (!bh_is_atom(key)) {
			give(walk, "dictionary",
			     (struct bh_hop){.kind = BH_TO_ENTRY, .to = *entry, .key = key});
			continue;
		}
		give(walk, "dictionary", (struct bh_hop){.kind = BH_TO_KEY, .to = key, .key = key});
		give(walk, "dictionary",
		     (struct bh_hop){.kind = BH_TO_FIELD, .to = value, .key = key});
	}
}

static void walk_rows(struct walk *walk)
{
	struct bh_process *part = walk->process;
	BH_EACH(row, part->rows) {
		if (part->owner.kind != BH_OF_PERSISTENT_TERM) {
			give(walk, part->owner.kind == BH_OF_MODULE ? "literal" : "row",
			     (struct bh_hop){.to = row->term});
			continue;
		}
		give(walk, "key", (struct bh_hop){.to = bh_element(part, row->term, 2, 0)});
		give(walk, "value", (struct bh_hop){.to = bh_element(part, row->term, 2, 1)});
	}
}

void bh_each_named_root(struct bh_process *process, struct bh_style style, bh_root_visitor *visit,
			void *context)
{
	const struct bh_site *start = process->vitals.initial_call;
	struct walk walk = {.process = process,
			    .style = style,
			    .callback_module = start ? start->module : BH_NONE,
			    .visit = visit,
			    .context = context};
	walk_states(&walk);
	walk_frames(&walk);
	for (size_t i = 0; i < process->arguments.count; i++)
		give(&walk, "arguments",
		     (struct bh_hop){
			     .kind = BH_TO_ELEMENT, .to = process->arguments.at[i], .index = i});
	walk_dictionary(&walk);
	for (size_t i = 0; i < process->messages.count; i++)
		give(&walk, process->owner.kind == BH_OF_TIMERS ? "timers" : "mailbox",
		     (struct bh_hop){.kind = BH_TO_MESSAGE,
				     .to = process->messages.at[i].term,
				     .index = i});
	walk_rows(&walk);
	BH_EACH(root, process->vm_roots) {
		if (bh_is_pointer(*root))
			give(&walk, "vm", (struct bh_hop){.to = *root});
	}
}

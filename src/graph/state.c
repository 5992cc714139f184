#include "graph/state.h"

#define MOST_HANDLERS 64
#define OUTER_FRAMES 12 // a behaviour's loop is at the base of the stack
#define WAKE_STATE 2    // among the arguments of gen_server:wake_hib

struct search {
	struct bh_process *process;
	struct bh_style style;
	bh_states *states;
	size_t frame;
	bool with_immediates;
};

static void add(struct search *search, bh_term term, bh_term module, char *path)
{
	BH_EACH(state, *search->states) {
		if (state->term == term && (!search->with_immediates || !strcmp(state->path, path)))
			term = BH_NONE;
	}
	if (bh_is_pointer(term) || (search->with_immediates && bh_is_immediate(term)))
		BH_PUSH(*search->states, (struct bh_state){.term = term,
							   .path = path,
							   .frame = search->frame,
							   .module = module});
	else
		free(path);
}

static bool is_record(struct search *search, const struct bh_object *object, const char *name,
		      uint64_t least)
{
	return object->kind == BH_TUPLE && object->child_count >= least &&
	       bh_atom_is(search->process->node, object->children[0], name);
}

// The engine's own record begins with {Name, Data}.
static void find_in_statem(struct search *search, bh_term term)
{
	struct bh_object record = bh_open(search->process, term);
	if (!is_record(search, &record, "state", 2))
		return;
	add(search, bh_element(search->process, record.children[1], 2, 1), BH_NONE,
	    bh_format("state.data"));
	add(search, bh_element(search->process, record.children[1], 2, 0), BH_NONE,
	    bh_format("state.name"));
}

// Handlers are {handler, Module, Id, State, Supervisor}, in a list or one at a time.
static void find_in_event(struct search *search, bh_term term)
{
	bh_words handlers = {0};
	if (bh_is_cons(term))
		bh_list_elements(search->process, term, MOST_HANDLERS, &handlers);
	else
		BH_PUSH(handlers, term);
	BH_EACH(handler, handlers) {
		struct bh_object record = bh_open(search->process, *handler);
		if (!is_record(search, &record, "handler", 5) || !bh_is_atom(record.children[1]))
			break;
		bh_text path = {0};
		bh_text_add(&path, "state[");
		bh_put_atom(&path, search->process->node, search->style, record.children[1]);
		BH_PUSH(path, ']');
		add(search, record.children[3], record.children[1], bh_text_take(&path));
	}
	free(handlers.at);
}

static const char *search_slots(struct search *search, bh_term module, const bh_term *slots,
				uint64_t count, int server_slot)
{
	struct bh_node *node = search->process->node;
	if (bh_atom_is(node, module, "gen_server")) {
		if (search->states && !search->states->count && (uint64_t)server_slot < count)
			add(search, slots[server_slot], BH_NONE, bh_format("state"));
		return "gen_server";
	}
	bool is_statem = bh_atom_is(node, module, "gen_statem");
	if (!is_statem && !bh_atom_is(node, module, "gen_event"))
		return NULL;
	for (uint64_t i = 0; search->states && i < count; i++)
		(is_statem ? find_in_statem : find_in_event)(search, slots[i]);
	return is_statem ? "gen_statem" : "gen_event";
}

// Up to OTP 27 hibernating drops the stack, and leaves a call of proc_lib:wake_up(M, F, Arguments).
static const char *search_arguments(struct search *search)
{
	struct bh_process *process = search->process;
	const bh_term *call = process->arguments.at;
	if (process->arguments.count != 3 || !bh_atom_is(process->node, call[0], "proc_lib") ||
	    !bh_atom_is(process->node, call[1], "wake_up"))
		return NULL;
	bh_words terms = {0};
	const char *behaviour = NULL;
	if (bh_list_elements(process, call[2], 3, &terms) == BH_NIL_TERM && terms.count == 3) {
		bh_list_elements(process, terms.at[2], 16, &terms);
		search->frame = BH_IN_ARGUMENTS;
		behaviour = search_slots(search, terms.at[0], terms.at + 3, terms.count - 3,
					 WAKE_STATE);
	}
	free(terms.at);
	return behaviour;
}

static bool is_loop(struct bh_node *node, const struct bh_site *site)
{
	struct bh_bytes function = bh_atom_text(node, site->function);
	return bh_bytes_begin(bh_atom_text(node, site->module), "gen_") &&
	       (bh_bytes_begin(function, "loop") || bh_bytes_are(function, "handle_msg"));
}

// The outermost frame of the behaviour, plus one. Usually only proc_lib is below that; but a
// process that calls `enter_loop` inside a `try`, as those of ssl do, keeps frames of its own
// there.
static size_t find_base(const struct bh_process *process)
{
	struct bh_node *node = process->node;
	size_t count = process->frames.count;
	bool is_first = true;
	for (size_t i = count; i-- > bh_less(count, OUTER_FRAMES);) {
		const struct bh_site *site = process->frames.at[i].site;
		if (!site || bh_site_is(node, site, "proc_lib", NULL))
			continue;
		if (is_first ? bh_bytes_begin(bh_atom_text(node, site->module), "gen_")
			     : is_loop(node, site))
			return i + 1;
		is_first = false;
	}
	return 0;
}

static const char *find_states(struct search search)
{
	struct bh_process *process = search.process;
	struct bh_node *node = process->node;
	const char *behaviour = search_arguments(&search);
	size_t base = behaviour ? 0 : find_base(process);
	bh_term module = base ? process->frames.at[base - 1].site->module : BH_NONE;
	for (size_t i = base; i-- > bh_less(base, OUTER_FRAMES);) {
		const struct bh_frame *frame = &process->frames.at[i];
		if (frame->site && frame->site->module != module)
			break;
		// A behaviour's module also has the functions that its clients call.
		if (!frame->site || bh_atom_is(node, frame->site->function, "call"))
			continue;
		search.frame = i;
		behaviour = search_slots(
			&search, module, frame->slots, frame->slot_count,
			node->operations->state_slot(node, frame->site, frame->slot_count));
		if (!behaviour)
			break;
	}
	return behaviour;
}

const char *bh_find_states(struct bh_process *process, struct bh_style style, bh_states *states)
{
	return find_states((struct search){.process = process, .style = style, .states = states});
}

void bh_find_all_states(struct bh_process *process, struct bh_style style, bh_states *states)
{
	find_states((struct search){
		.process = process, .style = style, .states = states, .with_immediates = true});
}

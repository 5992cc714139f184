#include "analysis/path/follow.h"

#include "analysis/path/roots.h"
#include "analysis/process/collection.h"
#include "graph/message.h"

#include <inttypes.h>

#define SHOWN_STEPS 12
#define SHOWN_KEYS 3
#define SPARE_HOPS ((uint64_t)1 << 26)
#define HOPS_FOR_A_WORD 16

struct walk {
	struct bh_process *process;
	struct bh_style style;
	const struct bh_path *path;
	bh_trail_visitor *visit;
	void *context;
	struct bh_trail trail;
	uint64_t found_count;
	uint64_t hops_left; // sharing can put more terms at a path than there is time for
	bool is_over, is_damaged, has_state;

	// The furthest that it came: past the root and `reached - 1` steps.
	size_t reached;
	struct bh_hop furthest; // of no kind and no term, for a root that only has hops
};

// One step, taken from one term.
struct attempt {
	struct walk *walk;
	size_t number;
	uint64_t position; // from 1, of the element that the step's name stands for; or 0
	bool as_keywords;  // the items are {Key, Value}
	bool is_set;
};

static bool is_named(const struct bh_step *step, const char *prefix, uint64_t number)
{
	BH_AUTO_FREE char *name = bh_format("%s%" PRIu64, prefix, number);
	return !strcmp(name, step->pattern.text.at);
}

static bool has_variable(const struct walk *walk, const struct bh_hop *hop, const char *name)
{
	const char *variable = bh_hop_variable(walk->process, hop);
	return variable && !strcmp(variable, name);
}

static bool takes_name(const struct attempt *attempt, const struct bh_step *step,
		       const struct bh_hop *hop)
{
	switch (hop->kind) {
	case BH_TO_ELEMENT:
		return hop->index + 1 == attempt->position;
	case BH_TO_CAPTURED:
		return is_named(step, "env", hop->index + 1) ||
		       has_variable(attempt->walk, hop, step->pattern.text.at);
	case BH_TO_SLOT:
		return is_named(step, "y", hop->index) ||
		       has_variable(attempt->walk, hop, step->pattern.text.at);
	case BH_TO_TAIL:
		return !strcmp(step->pattern.text.at, "tail");
	case BH_TO_STATE:
		return !strcmp(step->pattern.text.at, hop->text + 1);
	default:
		return (hop->kind == BH_TO_FIELD || hop->kind == BH_TO_VALUE) &&
		       bh_matches_pattern(attempt->walk->process, &step->pattern, hop->key);
	}
}

// Some shapes are no patterns: "list", or that of a message which is still encoded.
static bool takes_message(const struct walk *walk, const struct bh_step *step,
			  const struct bh_hop *hop)
{
	if (step->pattern.small)
		return step->pattern.small == bh_make_small((int64_t)hop->index + 1);
	if (hop->to && bh_matches_pattern(walk->process, &step->pattern, hop->to))
		return true;
	if (hop->to && step->pattern.kind != BH_ATOM_PATTERN)
		return false;
	BH_AUTO_TEXT bh_text shape = {0};
	bh_put_hop(&shape, walk->process, walk->style, hop, false);
	return shape.count == step->end - step->start &&
	       !memcmp(shape.at, walk->path->text + step->start, shape.count);
}

static bool takes(const struct attempt *attempt, const struct bh_hop *hop)
{
	const struct walk *walk = attempt->walk;
	const struct bh_step *step = &walk->path->steps.at[attempt->number];
	enum bh_hop_kind kind = hop->kind;
	switch (step->kind) {
	case BH_NAME_STEP:
		return takes_name(attempt, step, hop);
	case BH_NUMBER_STEP:
		return (kind == BH_TO_ELEMENT || (kind == BH_TO_ITEM && !bh_is_cons(hop->from))) &&
		       hop->index + 1 == step->number;
	case BH_EACH_STEP:
		return kind != BH_TO_KEY && kind != BH_TO_TAIL &&
		       (hop->from || kind != BH_TO_FIELD);
	case BH_KEYS_STEP:
		return kind == BH_TO_KEY;
	default:
		if (kind == BH_TO_MESSAGE)
			return takes_message(walk, step, hop);
		if (kind == BH_TO_ITEM || kind == BH_TO_ELEMENT)
			return step->pattern.small == bh_make_small((int64_t)hop->index + 1);
		return kind != BH_TO_KEY && hop->key &&
		       bh_matches_pattern(walk->process, &step->pattern, hop->key);
	}
}

static bool takes_one(const struct bh_step *step)
{
	return step->kind != BH_EACH_STEP && step->kind != BH_KEYS_STEP &&
	       bh_pattern_is_one_term(&step->pattern);
}

// A set has only keys, which are its entries too.
static bool is_member(const struct attempt *attempt, const struct bh_hop *hop)
{
	const struct walk *walk = attempt->walk;
	const struct bh_step *step = &walk->path->steps.at[attempt->number];
	return attempt->is_set && (step->kind == BH_EACH_STEP ||
				   bh_matches_pattern(walk->process, &step->pattern, hop->key));
}

static void arrive(struct walk *walk, size_t step_count, const struct bh_hop *hop);

// The recursion below follows the path, and so ends at BH_MOST_STEPS.
// NOLINTBEGIN(misc-no-recursion)

static bool try_hop(void *context, const struct bh_hop *given)
{
	struct attempt *attempt = context;
	struct walk *walk = attempt->walk;
	const struct bh_step *step = &walk->path->steps.at[attempt->number];
	struct bh_hop hop = *given;
	walk->is_over |= !walk->hops_left;
	walk->hops_left -= walk->hops_left != 0;
	if ((attempt->as_keywords && hop.kind == BH_TO_ITEM) ||
	    (hop.kind == BH_TO_ENTRY && step->kind == BH_KEY_STEP)) {
		hop.key = bh_element(walk->process, given->to, 2, 0);
		hop.to = bh_element(walk->process, given->to, 2, 1);
		hop.kind = BH_TO_VALUE;
	}
	if (walk->is_over || !(takes(attempt, &hop) || is_member(attempt, &hop)))
		return !walk->is_over;
	arrive(walk, attempt->number + 1, &hop);
	return !walk->is_over && !takes_one(step);
}

static uint64_t field_position(struct walk *walk, const struct bh_step *step,
			       const struct bh_hop *hop)
{
	bh_strings fields = {0};
	uint64_t position = 0;
	bh_record_fields(walk->process, hop->module, hop->to, &fields);
	for (size_t i = 0; i < fields.count; i++)
		position = strcmp(fields.at[i], step->pattern.text.at) ? position : i + 2;
	bh_strings_deinit(&fields);
	return position;
}

// A subscript goes to the entries of a collection, and a dot to its parts as they are.
static void take_step(struct walk *walk, size_t number, const struct bh_hop *hop)
{
	const struct bh_step *step = &walk->path->steps.at[number];
	struct attempt attempt = {.walk = walk, .number = number};
	enum bh_form form = bh_form_of(walk->process, hop->to);
	bool has_dot = step->kind == BH_NAME_STEP || step->kind == BH_NUMBER_STEP;
	if (!has_dot && form != BH_NO_FORM && form != BH_LIST_FORM && form != BH_MAP_FORM) {
		attempt.is_set = form == BH_SET_FORM;
		walk->is_damaged |= !bh_each_entry_hop(walk->process, hop, try_hop, &attempt);
	} else {
		if (step->kind == BH_NAME_STEP)
			attempt.position = field_position(walk, step, hop);
		attempt.as_keywords = form == BH_LIST_FORM && !step->pattern.small &&
				      (step->kind == BH_KEY_STEP || step->kind == BH_NAME_STEP);
		walk->is_damaged |= hop->to && !bh_each_hop(walk->process, hop, try_hop, &attempt);
	}
}

static void arrive(struct walk *walk, size_t step_count, const struct bh_hop *hop)
{
	walk->trail.hops[walk->trail.count++] = *hop;
	if (step_count + 1 > walk->reached) {
		walk->reached = step_count + 1;
		walk->furthest = *hop;
	}
	if (walk->path && step_count < walk->path->steps.count) {
		take_step(walk, step_count, hop);
	} else {
		walk->found_count++;
		walk->is_over = !walk->visit(walk->context, &walk->trail);
	}
	walk->trail.count--;
}

// NOLINTEND(misc-no-recursion)

// Text has "fun in cache:load/2:44" for the root "cache:-load/2-fun-0-/1:44".
static bool is_root(const struct walk *walk, const char *root, const struct bh_hop *hop)
{
	const char *wanted = walk->path->root;
	if (!strcmp(root, wanted))
		return true;
	if (hop->kind != BH_TO_SLOT || !strchr(wanted, ' '))
		return false;
	BH_AUTO_TEXT bh_text plain = {0};
	BH_AUTO_TEXT bh_text label = {0};
	bh_put_function(&plain, walk->process->node, walk->style, hop->frame->site);
	bh_put_source_function(&label, walk->process->node, walk->style, hop->frame->site);
	bh_text_add(&label, root + bh_min(plain.count, strlen(root)));
	return !strcmp(bh_text_string(&label), wanted);
}

static bool try_variable(void *context, const char *root, const struct bh_hop *hop)
{
	struct walk *walk = context;
	walk->trail.root = root;
	if (has_variable(walk, hop, walk->path->root))
		arrive(walk, 0, hop);
	return !walk->is_over;
}

static bool try_root(void *context, const char *root, const struct bh_hop *hop)
{
	struct walk *walk = context;
	const struct bh_path *path = walk->path;
	bool is_state = !strcmp(root, "state");
	if (!path && !is_state && walk->has_state)
		return false;
	if (path && !is_root(walk, root, hop))
		return true;
	walk->has_state |= is_state;
	walk->trail.root = root;
	if (path && path->steps.count && hop->kind != BH_NO_HOP) {
		walk->reached = bh_max(walk->reached, 1);
		try_hop(&(struct attempt){.walk = walk, .number = 0}, hop);
	} else if (hop->kind != BH_TO_KEY) {
		arrive(walk, 0, hop);
	}
	return !walk->is_over;
}

// What there is to choose from, where a path has gone astray.
struct choices {
	struct walk *walk;
	bh_text text;
	struct bh_map known;
	uint64_t count, key_count;
};

static void add_choice(struct choices *choices, const char *root, const struct bh_hop *hop)
{
	struct walk *walk = choices->walk;
	BH_AUTO_TEXT bh_text step = {0};
	bool has_key = hop->kind == BH_TO_VALUE && choices->key_count++ < SHOWN_KEYS;
	if (hop->kind == BH_TO_KEY && hop->from &&
	    bh_is_map(bh_open(walk->process, hop->from).kind))
		return;
	bh_text_add(&step, root);
	if (!*root)
		bh_put_hop(&step, walk->process, walk->style, hop, has_key);
	const char *variable = *root ? NULL : bh_hop_variable(walk->process, hop);
	if (variable)
		bh_text_printf(&step, " (.%s)", variable);
	if ((*bh_map_at(&choices->known, bh_text_key(bh_text_string(&step))))++)
		return;
	if (choices->count++ < SHOWN_STEPS)
		bh_text_printf(&choices->text, " %s", step.at);
	else if (choices->count == SHOWN_STEPS + 1)
		bh_text_add(&choices->text, " ...");
}

static bool add_hop(void *context, const struct bh_hop *hop)
{
	struct choices *choices = context;
	add_choice(choices, "", hop);
	return choices->count <= SHOWN_STEPS && hop->index < BH_WIDEST_RECORD;
}

static bool add_root(void *context, const char *root, const struct bh_hop *hop)
{
	struct choices *choices = context;
	const struct walk *walk = choices->walk;
	if (!walk->reached)
		add_choice(choices, root, hop);
	else if (is_root(walk, root, hop) && hop->kind != BH_TO_KEY)
		add_choice(choices, "", hop);
	return choices->count <= SHOWN_STEPS;
}

static void say_term(bh_text *out, const struct walk *walk, bh_term term)
{
	struct bh_object object = bh_open(walk->process, term);
	enum bh_form form = bh_form_of(walk->process, term);
	if (object.kind == BH_NIL || (bh_is_map(object.kind) && !object.words[1])) {
		bh_text_printf(out, "an empty %s", bh_kind_name(object.kind));
	} else if (form == BH_LIST_FORM || form == BH_MAP_FORM) {
		bh_text_printf(
			out, "a %s of %s", bh_kind_name(object.kind),
			bh_show_many(bh_entry_count(walk->process, term), "entry", "entries").text);
	} else if (object.kind == BH_ATOM) {
		bh_text_add(out, "the atom ");
		bh_put_atom(out, walk->process->node, walk->style, term);
	} else {
		bh_text_add(out, "of the shape ");
		bh_put_nested_shape(out, walk->process, walk->style, term);
	}
}

static struct bh_error *explain(struct walk *walk)
{
	const struct bh_path *path = walk->path;
	struct choices choices = {.walk = walk};
	BH_AUTO_TEXT bh_text text = {0};
	const struct bh_step *step = walk->reached ? &path->steps.at[walk->reached - 1] : NULL;
	bool is_at_term = walk->furthest.to || walk->furthest.kind;
	if (!step) {
		bh_text_printf(&text, "it has no %s", path->root);
	} else {
		bh_text_printf(&text, "%.*s ", (int)step->start, path->text);
		if (walk->furthest.to) {
			bh_text_add(&text, "is ");
			say_term(&text, walk, walk->furthest.to);
			bh_text_add(&text, ", and ");
		}
		if (is_at_term && !walk->furthest.to)
			bh_text_add(&text, "is from another node and still encoded, so it ");
		bh_text_printf(&text, "has no %.*s", (int)(step->end - step->start),
			       path->text + step->start);
	}
	if (is_at_term)
		bh_each_entry_hop(walk->process, &walk->furthest, add_hop, &choices);
	if (is_at_term && !choices.count)
		bh_each_hop(walk->process, &walk->furthest, add_hop, &choices);
	if (!is_at_term)
		bh_each_named_root(walk->process, walk->style, add_root, &choices);
	struct bh_error *error = bh_error_create(BH_FAILED, "the process has nothing at %s: %s",
						 path->text, bh_text_string(&text));
	if (choices.count)
		bh_error_hint(error, "%s%s", step ? "There it has:" : "Its roots are:",
			      bh_text_string(&choices.text));
	bh_text_deinit(&choices.text);
	bh_map_deinit(&choices.known);
	return error;
}

static struct bh_error *check(struct walk *walk)
{
	const struct bh_path *path = walk->path;
	if (!walk->hops_left)
		return bh_error_hint(
			bh_error_create(BH_TOO_LARGE,
					"%s leads through so much that is shared that it cannot be "
					"followed to its end",
					path->text),
			"Name one entry in place of a [*].");
	if (walk->is_damaged)
		return bh_error_create(BH_CORRUPT, "some of the terms along %s cannot be read",
				       path->text);
	if (walk->found_count)
		return NULL;
	const struct bh_step *step = walk->reached ? &path->steps.at[walk->reached - 1] : NULL;
	if (step && walk->process->node->is_redacted && bh_pattern_has_data(&step->pattern) &&
	    !bh_is_cons(walk->furthest.to))
		return bh_error_hint(
			bh_error_create(
				BH_FAILED,
				"a redacted snapshot has no numbers, strings or binaries, so "
				"it cannot tell which entry is %.*s",
				(int)step->end, path->text),
			"[*] gives all of them.");
	return explain(walk);
}

struct bh_error *bh_follow_path(struct bh_process *process, struct bh_style style,
				const struct bh_path *path, bh_trail_visitor *visit, void *context)
{
	struct walk walk = {.process = process,
			    .style = style,
			    .path = path,
			    .visit = visit,
			    .context = context,
			    .hops_left = HOPS_FOR_A_WORD * process->area_words + SPARE_HOPS};
	bh_each_named_root(process, style, try_root, &walk);
	if (!path)
		return NULL;
	// A frame or a shape may have been copied from output in the other syntax.
	if (!walk.found_count && walk.reached <= 1 && !walk.furthest.to) {
		walk.style.is_elixir = !style.is_elixir;
		bh_each_named_root(process, walk.style, try_root, &walk);
		walk.style = style;
	}
	if (!walk.reached)
		bh_each_named_root(process, style, try_variable, &walk);
	return check(&walk);
}

static bool add_term(void *terms, const struct bh_trail *trail)
{
	BH_PUSH(*(bh_words *)terms, bh_trail_end(trail)->to);
	return bh_trail_end(trail)->to;
}

struct bh_error *bh_terms_at_path(struct bh_process *process, struct bh_style style,
				  const struct bh_path *path, bh_words *terms)
{
	BH_TRY(bh_follow_path(process, style, path, add_term, terms));
	if (!terms->count || BH_LAST(*terms))
		return NULL;
	return bh_error_hint(
		bh_error_create(BH_FAILED,
				"%s has a message from another node that is still encoded",
				path->text),
		"`beamheap export` without --path writes those too.");
}

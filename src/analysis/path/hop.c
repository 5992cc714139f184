#include "analysis/path/hop.h"

#include "analysis/process/collection.h"
#include "graph/message.h"
#include "term/print.h"

#include <inttypes.h>

#define KEY_WIDTH 1024

struct walk {
	struct bh_process *process;
	struct bh_hop hop;
	bool has_fields; // an atom key is one
	bh_hop_visitor *visit;
	void *context;
	bool is_over;
};

static bool give(struct walk *walk, enum bh_hop_kind kind, bh_term to)
{
	walk->hop.kind = kind;
	walk->hop.to = to;
	walk->is_over = walk->is_over || !walk->visit(walk->context, &walk->hop);
	walk->hop.index += kind != BH_TO_KEY;
	return !walk->is_over;
}

static bool give_entry(void *context, bh_term key, bh_term value)
{
	struct walk *walk = context;
	walk->hop.key = key;
	if (!key)
		return give(walk, BH_TO_ITEM, value);
	give(walk, BH_TO_KEY, key);
	if (value)
		give(walk, walk->has_fields && bh_is_atom(key) ? BH_TO_FIELD : BH_TO_VALUE, value);
	return !walk->is_over;
}

static bool walk_map(struct walk *walk, const struct bh_object *map)
{
	struct bh_process *process = walk->process;
	walk->has_fields = map->words[1] <= BH_LARGEST_STRUCT;
	if (!walk->has_fields && !bh_is_literal(process->node, map->term))
		return bh_each_entry(process, map->term, give_entry, walk) == map->words[1] ||
		       walk->is_over;
	bh_words pairs = {0};
	bool is_sound = bh_map_pairs(process, map, &pairs);
	for (size_t i = 0; i < pairs.count && !walk->is_over; i += 2)
		give_entry(walk, pairs.at[i], pairs.at[i + 1]);
	free(pairs.at);
	return is_sound;
}

static bool walk_list(struct walk *walk, bh_term list)
{
	struct bh_ring_check ring = {0};
	while (bh_is_cons(list) && !walk->is_over) {
		struct bh_object cell = bh_open(walk->process, list);
		if (cell.kind != BH_CONS || bh_closes_ring(&ring, list))
			return false;
		give(walk, BH_TO_ITEM, cell.children[0]);
		list = cell.children[1];
	}
	if (list != BH_NIL_TERM)
		give(walk, BH_TO_TAIL, list);
	return true;
}

static struct walk begin(struct bh_process *process, const struct bh_hop *arrival,
			 bh_hop_visitor *visit, void *context)
{
	return (struct walk){.process = process,
			     .hop = {.from = arrival->to, .module = arrival->module},
			     .visit = visit,
			     .context = context};
}

bool bh_each_hop(struct bh_process *process, const struct bh_hop *arrival, bh_hop_visitor *visit,
		 void *context)
{
	struct walk walk = begin(process, arrival, visit, context);
	struct bh_object object = bh_open(process, arrival->to);
	struct bh_fun fun;
	struct bh_record_type type;
	if (object.kind == BH_CONS)
		return walk_list(&walk, object.term);
	if (bh_is_map(object.kind))
		return walk_map(&walk, &object);
	if (object.kind == BH_TUPLE) {
		for (uint64_t i = 0; i < object.child_count && !walk.is_over; i++)
			give(&walk,
			     object.child_count > BH_WIDEST_RECORD ? BH_TO_ITEM : BH_TO_ELEMENT,
			     object.children[i]);
	} else if (object.kind == BH_RECORD) {
		if (!bh_open_record(process, &object, &type))
			return false;
		for (uint64_t i = 0; i < type.field_count; i++) {
			walk.hop.key = type.fields[i];
			give(&walk, BH_TO_FIELD, object.children[i + 1]);
		}
	} else if (object.kind == BH_FUN) {
		if (!bh_open_fun(process, &object, &fun))
			return false;
		walk.hop.module = fun.module;
		for (uint64_t i = 0; !fun.is_external && i < fun.env_count; i++)
			give(&walk, BH_TO_CAPTURED, fun.env[i]);
	}
	return object.kind != BH_INVALID;
}

bool bh_each_entry_hop(struct bh_process *process, const struct bh_hop *arrival,
		       bh_hop_visitor *visit, void *context)
{
	struct walk walk = begin(process, arrival, visit, context);
	enum bh_form form = bh_form_of(process, arrival->to);
	if (form == BH_QUEUE_FORM) {
		// Its front is the second list, and the first is the rear, in reverse.
		bh_words rear = {0};
		bool is_sound = walk_list(&walk, bh_element(process, arrival->to, 2, 1)) &&
				bh_list_elements(process, bh_element(process, arrival->to, 2, 0),
						 SIZE_MAX, &rear);
		while (is_sound && rear.count && !walk.is_over)
			give(&walk, BH_TO_ITEM, rear.at[--rear.count]);
		free(rear.at);
		return is_sound;
	}
	if (form != BH_NO_FORM && form != BH_LIST_FORM && form != BH_MAP_FORM)
		bh_each_entry(process, arrival->to, give_entry, &walk);
	return true;
}

// The innermost frame of a process that runs may stand at any instruction.
const char *bh_hop_variable(struct bh_process *process, const struct bh_hop *hop)
{
	struct bh_code_names *names = process->node->code_names;
	struct bh_object closure = bh_open(process, hop->from);
	enum bh_status status = process->vitals.status;
	bool is_innermost = hop->frame == process->frames.at;
	struct bh_slot slot = {.index = hop->index};
	struct bh_fun fun;
	if (hop->kind == BH_TO_CAPTURED && bh_open_fun(process, &closure, &fun)) {
		slot.kind = BH_CAPTURE_SLOT;
		slot.site = bh_site_of_fun(&fun);
		slot.count = fun.env_count;
	} else if (hop->kind == BH_TO_SLOT && hop->frame->site &&
		   !(is_innermost && (status == BH_RUNNING || status >= BH_COLLECTING))) {
		slot.kind = is_innermost ? BH_RECEIVER_SLOT : BH_CALLER_SLOT;
		slot.site = *hop->frame->site;
		slot.count = hop->frame->slot_count;
	}
	return names && slot.count ? names->name_slot(names, &slot).variable : NULL;
}

void bh_record_fields(struct bh_process *process, bh_term module, bh_term tuple, bh_strings *fields)
{
	struct bh_record_names *names = process->node->record_names;
	const struct bh_site *start = process->vitals.initial_call;
	const bh_term modules[] = {module, start ? start->module : BH_NONE};
	struct bh_object object = bh_open(process, tuple);
	if (!names || object.kind != BH_TUPLE || !bh_tuple_tag(&object))
		return;
	for (size_t i = 0; i < BH_COUNT(modules) && !fields->count; i++) {
		if (modules[i])
			names->find(names, modules[i],
				    bh_atom_text(process->node, object.children[0]),
				    object.child_count - 1, fields);
	}
}

static void put_element(bh_text *out, struct bh_process *process, struct bh_style style,
			const struct bh_hop *hop)
{
	bh_strings fields = {0};
	bh_record_fields(process, hop->module, hop->from, &fields);
	BH_PUSH(*out, '.');
	if (hop->index && hop->index <= fields.count)
		bh_put_field(out, bh_bytes_of(fields.at[hop->index - 1]), style.is_elixir);
	else
		bh_text_printf(out, "%" PRIu64, hop->index + 1);
	bh_strings_deinit(&fields);
}

static void put_subscript(bh_text *out, struct bh_process *process, struct bh_style style,
			  const struct bh_hop *hop, bool is_exact)
{
	if (hop->kind == BH_TO_KEY)
		bh_text_add(out, "keys");
	else if (hop->kind == BH_TO_MESSAGE && !is_exact)
		bh_message_shape(out, process, style, &process->messages.at[hop->index]);
	else if (!is_exact || hop->kind == BH_TO_ENTRY)
		BH_PUSH(*out, '*');
	else if (hop->kind != BH_TO_VALUE)
		bh_text_printf(out, "%" PRIu64, hop->index + 1);
	else if (!style.is_elixir && bh_atom_is(process->node, hop->key, "keys"))
		bh_text_add(out, "'keys'");
	else
		bh_print_preview(out, process, style, hop->key, KEY_WIDTH);
}

void bh_put_hop(bh_text *out, struct bh_process *process, struct bh_style style,
		const struct bh_hop *hop, bool is_exact)
{
	const char *variable = style.names_variables ? bh_hop_variable(process, hop) : NULL;
	if (variable) {
		bh_text_printf(out, ".%s", variable);
		return;
	}
	switch (hop->kind) {
	case BH_NO_HOP:
		break;
	case BH_TO_STATE:
		bh_text_add(out, hop->text);
		break;
	case BH_TO_FIELD:
		BH_PUSH(*out, '.');
		bh_put_field(out, bh_plain_atom(process->node, style, hop->key), style.is_elixir);
		break;
	case BH_TO_ELEMENT:
		put_element(out, process, style, hop);
		break;
	case BH_TO_CAPTURED:
		bh_text_printf(out, ".env%" PRIu64, hop->index + 1);
		break;
	case BH_TO_SLOT:
		bh_text_printf(out, ".y%" PRIu64, hop->index);
		break;
	case BH_TO_TAIL:
		bh_text_add(out, ".tail");
		break;
	default:
		BH_PUSH(*out, '[');
		put_subscript(out, process, style, hop, is_exact);
		BH_PUSH(*out, ']');
	}
}

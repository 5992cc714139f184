#include "erts/closure.h"

#include "erts/code.h"

void bh_closure_init(struct bh_closure *closure, struct bh_vm *vm, const bh_mappings *mappings)
{
	*closure = (struct bh_closure){.vm = vm,
				       .mappings = mappings,
				       .cursor = BH_CURSOR(&closure->literals, struct bh_level)};
	bh_process_init(&closure->literals, &vm->node);
	bh_atom_text(&vm->node, vm->node.name);
}

void bh_closure_deinit(struct bh_closure *closure)
{
	bh_process_deinit(&closure->literals);
	bh_cursor_deinit(&closure->cursor);
	free(closure->modules.at);
	free(closure->functions.at);
	bh_map_deinit(&closure->function_index);
}

static void touch_site(struct bh_closure *closure, const struct bh_site *site)
{
	if (!site)
		return;
	bh_atom_text(&closure->vm->node, site->module);
	bh_atom_text(&closure->vm->node, site->function);
	BH_EACH(module, closure->modules) {
		if (*module == site->module)
			return;
	}
	BH_PUSH(closure->modules, site->module);
}

static void touch_bits(struct bh_node *node, const struct bh_bits *bits)
{
	const void *logged = NULL;
	if (!bits->bytes && bits->size)
		node->memory->keep(node->memory, bits->address + bits->offset / 8,
				   (bits->offset % 8 + bits->size + 7) / 8, &logged);
}

static void touch_leaf(struct bh_closure *closure, const struct bh_object *object)
{
	struct bh_node *node = &closure->vm->node;
	struct bh_fun fun;
	struct bh_identity identity;
	if (bh_open_fun(&closure->literals, object, &fun)) {
		bh_atom_text(node, fun.module);
		bh_atom_text(node, fun.name);
		if (fun.env_count && fun.name)
			BH_INDEXED(closure->functions, &closure->function_index,
				   bh_mix(bh_mix(0, fun.module), fun.name), bh_site_of_fun(&fun));
	} else if ((object->kind == BH_PID || object->kind == BH_PORT || object->kind == BH_REF ||
		    object->kind == BH_REMOTE_REF) &&
		   node->operations->identity(node, object, &identity)) {
		bh_atom_text(node, identity.node);
	}
}

static void touch_term(struct bh_closure *closure, bh_term term)
{
	struct bh_node *node = &closure->vm->node;
	do {
		if (bh_is_atom(term) && term >> 40 == 0)
			bh_atom_text(node, term);
		if (!bh_is_pointer(term) || !bh_is_literal(node, term) ||
		    bh_map_get(&closure->literals.fetched, term))
			continue;
		struct bh_object object = bh_open(&closure->literals, term);
		struct bh_bits bits;
		bh_enter(&closure->cursor, &object);
		touch_leaf(closure, &object);
		if (bh_open_bits(&closure->literals, &object, &bits))
			touch_bits(node, &bits);
	} while (bh_next_term(&closure->cursor, &term));
}

// A word tagged as a header may be one, or a return address, or the address of a function's name.
static void touch_untagged(struct bh_closure *closure, const uint64_t *words, size_t count)
{
	struct bh_vm *vm = closure->vm;
	if (words[0] >> 32) {
		const struct bh_mapping *mapping = bh_mappings_find(closure->mappings, words[0]);
		if (mapping &&
		    (vm->profile.flavor == BH_INTERPRETER ? bh_code_is_near(vm, words[0])
							  : mapping->permissions[2] == 'x')) {
			touch_site(closure, bh_code_site(vm, words[0]));
			touch_site(closure, bh_code_site(vm, words[0] - 1));
		}
		return;
	}
	if (!(words[0] & 0x3f) || !bh_mappings_find(closure->mappings, words[1]))
		return;
	struct bh_box box = bh_measure(&vm->node.encoding, bh_make_boxed(0), words, count);
	if (box.words > 1024)
		return;
	// No decoder of a leaf looks further than this.
	struct bh_object object = {.kind = box.kind,
				   .term = BH_NONE,
				   .words = words,
				   .size_words = box.words,
				   .children = words + box.first,
				   .child_count = box.count};
	if (box.kind == BH_REMOTE_REF)
		object = (struct bh_object){
			.kind = BH_PID, .term = BH_NONE, .words = words, .size_words = 4};
	if (box.kind != BH_REF || box.words <= count)
		touch_leaf(closure, &object);
}

void bh_closure_feed(struct bh_closure *closure, const void *words, size_t size)
{
	uint64_t *window = closure->window;
	const size_t last = BH_COUNT(closure->window) - 1;
	for (size_t at = 0; at + BH_WORD <= size; at += BH_WORD) {
		memmove(window, window + 1, last * BH_WORD);
		window[last] = bh_load(words, at, BH_WORD);
		if (window[0] & 3)
			touch_term(closure, window[0]);
		else if (window[0])
			touch_untagged(closure, window, last + 1);
	}
}

void bh_closure_finish(struct bh_closure *closure, const struct bh_reader *reader)
{
	const struct bh_vitals *vitals = &reader->process->vitals;
	bh_addr call = BH_FIELD(&reader->header, current_call);
	uint64_t mfa[3];
	if (call && bh_has_terms(vitals) &&
	    bh_read(closure->vm->node.memory, call, sizeof(mfa), mfa))
		touch_site(closure, bh_code_call(closure->vm, mfa));
	touch_site(closure, vitals->initial_call);
	touch_term(closure, vitals->name);
	const uint64_t padding[BH_COUNT(closure->window)] = {0};
	bh_closure_feed(closure, padding, sizeof(padding));
}

// Nearly all jumps go forward, so one pass in order sees every way into a label before the label.
// A jump back, or a call of a lifted function, keeps only the registers on which all agree. If that
// loses one, the pass is repeated.
#include "beam/flow.h"

#include "base/arena.h"

#define X_COUNT 32 // higher ones are not traced
#define MOST_SLOTS 96
#define MOST_PASSES 12
#define MOST_STEPS ((uint64_t)1 << 20) // instructions and jumps, in all passes
#define MOST_LABELS ((size_t)1 << 14)
#define MOST_STOPS ((size_t)1 << 14)

struct registers {
	bool is_reached;
	uint32_t slot_count;
	bh_origin x[X_COUNT], y[MOST_SLOTS];
};

struct label {
	struct registers forward, backward;
	unsigned entered, passed; // the passes in which it was last jumped to, and last reached
};

struct member {
	const struct bh_function *function;
	struct registers entry;
	bool is_passed;
};

struct flow {
	const struct bh_bytecode *code;
	struct bh_origins *origins;
	struct bh_stops *stops;
	BH_VEC(struct member) members;
	struct bh_map member_index, labels;
	struct bh_arena arena;
	unsigned pass;
	uint64_t step_count;
	bool must_repeat, has_failed;

	const struct bh_function *function;
	struct bh_instruction instruction;
	uint32_t line;
	struct registers now;
};

static bh_origin *register_of(struct flow *flow, struct bh_operand operand)
{
	if (operand.kind == BH_OPERAND_X && operand.number < X_COUNT)
		return &flow->now.x[operand.number];
	if (operand.kind == BH_OPERAND_Y && operand.number < flow->now.slot_count)
		return &flow->now.y[operand.number];
	return NULL;
}

static bh_origin get(struct flow *flow, struct bh_operand operand)
{
	const bh_origin *held = register_of(flow, operand);
	switch (operand.kind) {
	case BH_OPERAND_ATOM:
		return operand.number ? bh_origin_atom(flow->origins,
						       bh_bytecode_atom(flow->code, operand.number))
				      : bh_origin_nil(flow->origins);
	case BH_OPERAND_INTEGER:
		return bh_origin_integer(flow->origins, operand.number);
	case BH_OPERAND_LITERAL:
		return BH_ANY_CONSTANT;
	default:
		return held ? *held : BH_UNTRACED;
	}
}

static void set(struct flow *flow, struct bh_operand operand, bh_origin origin)
{
	bh_origin *held = register_of(flow, operand);
	if (held)
		*held = origin;
}

static void set_result(struct flow *flow, bh_origin origin)
{
	memset(flow->now.x, 0, sizeof(flow->now.x));
	flow->now.x[0] = origin;
}

// Paths with frames of different sizes meet only in code that raises an error.
static bool fit_frames(struct registers *into, const struct registers *from)
{
	if (into->slot_count == from->slot_count || !into->slot_count)
		return false;
	into->slot_count = 0;
	return true;
}

static void unite(struct flow *flow, struct registers *into, const struct registers *from)
{
	if (!into->is_reached) {
		*into = *from;
		return;
	}
	fit_frames(into, from);
	for (size_t i = 0; i < X_COUNT; i++)
		into->x[i] = bh_origin_either(flow->origins, into->x[i], from->x[i]);
	for (size_t i = 0; i < into->slot_count; i++)
		into->y[i] = bh_origin_either(flow->origins, into->y[i], from->y[i]);
}

// Tells whether `into` changed.
static bool keep_common(struct registers *into, const struct registers *from)
{
	if (!into->is_reached) {
		*into = *from;
		return from->is_reached;
	}
	bool has_changed = fit_frames(into, from);
	for (size_t i = 0; i < X_COUNT + into->slot_count; i++) {
		bh_origin *own = i < X_COUNT ? &into->x[i] : &into->y[i - X_COUNT];
		if (*own && *own != (i < X_COUNT ? from->x[i] : from->y[i - X_COUNT])) {
			*own = BH_UNTRACED;
			has_changed = true;
		}
	}
	return has_changed;
}

static struct label *find_label(struct flow *flow, uint32_t number)
{
	struct label *label = bh_map_pointer(&flow->labels, number);
	flow->has_failed |= ++flow->step_count > MOST_STEPS || flow->labels.count > MOST_LABELS;
	if (flow->has_failed)
		return NULL;
	if (!label) {
		label = memset(bh_arena_take(&flow->arena, sizeof(*label)), 0, sizeof(*label));
		*bh_map_at(&flow->labels, number) = (uintptr_t)label;
	}
	label->forward.is_reached &= label->entered == flow->pass;
	label->entered = flow->pass;
	return label;
}

static void jump(struct flow *flow, uint32_t number, const struct registers *registers)
{
	struct label *label = number ? find_label(flow, number) : NULL;
	if (label && label->passed != flow->pass) {
		unite(flow, &label->forward, registers);
	} else if (label && keep_common(&label->forward, registers)) {
		label->backward = label->forward;
		flow->must_repeat = true;
	}
}

static void pass_label(struct flow *flow, uint32_t number)
{
	struct label *label = find_label(flow, number);
	if (!label)
		return;
	if (flow->now.is_reached)
		unite(flow, &label->forward, &flow->now);
	if (label->backward.is_reached)
		keep_common(&label->forward, &label->backward);
	label->passed = flow->pass;
	flow->now = label->forward;
}

// The result of a `catch` goes by what its expression gives when that returns.
static void may_raise(struct flow *flow)
{
	for (uint32_t i = 0; i < flow->now.slot_count; i++) {
		const struct bh_origin_entry *slot = &flow->origins->all.at[flow->now.y[i]];
		if (slot->kind != BH_OF_CATCH)
			continue;
		struct registers raised = flow->now;
		memset(raised.x, 0, sizeof(raised.x));
		raised.x[0] = BH_NO_VALUE;
		jump(flow, slot->number, &raised);
		return;
	}
}

static void add_stop(struct flow *flow, struct bh_stop stop, const bh_origin *slots)
{
	flow->has_failed |= flow->stops->all.count == MOST_STOPS;
	stop.first = (uint32_t)flow->stops->slots.count;
	stop.line = flow->line;
	for (uint32_t i = 0; i < stop.count; i++)
		BH_PUSH(flow->stops->slots, slots[i]);
	if (stop.count)
		BH_PUSH(flow->stops->all, stop);
}

static void stand(struct flow *flow, enum bh_stop_kind kind, bh_origin place)
{
	add_stop(flow,
		 (struct bh_stop){.kind = kind,
				  .function = flow->function,
				  .place = place,
				  .count = flow->now.slot_count},
		 flow->now.y);
	may_raise(flow);
}

static bh_origin place_of(struct flow *flow, const char *name)
{
	return bh_origin_call(flow->origins, flow->line, bh_bytes_of(name), 0);
}

static void call_unnamed(struct flow *flow, const char *name)
{
	stand(flow, BH_IN_CALL, place_of(flow, name));
	set_result(flow, place_of(flow, name));
}

static void call_named(struct flow *flow, struct bh_callee callee)
{
	stand(flow, BH_IN_CALL,
	      bh_origin_call(flow->origins, flow->line, callee.name, callee.arity));
	bh_origin result = bh_origin_result(flow->origins, flow->line, callee, flow->now.x);
	flow->now.is_reached = result != BH_NO_VALUE || !bh_bytes_are(callee.module, "erlang");
	set_result(flow, result);
}

// How many arguments of its own a comprehension has, from a name such as '-f/2-lc$^0/1-0-'; or 0.
static uint32_t comprehension_arity(const struct bh_function *function)
{
	const char *end = function->name.at + function->name.size;
	const char *mark = memmem(function->name.at, function->name.size, "c$^", 3);
	const char *slash = mark ? memchr(mark, '/', (size_t)(end - mark)) : NULL;
	return slash && slash + 1 < end ? (uint32_t)bh_less((uint8_t)slash[1], '0') : 0;
}

// A lifted function takes its own arguments, and then the variables that it uses from outside.
static void enter(struct flow *flow, const struct bh_function *function, const bh_origin *x)
{
	struct bh_origins *origins = flow->origins;
	struct registers entry = {.is_reached = true};
	uint32_t own_count = function->is_fun ? function->arity - function->captured_count
					      : comprehension_arity(function);
	for (uint32_t i = 0; i < bh_min(function->arity, X_COUNT); i++) {
		if (!flow->members.count)
			entry.x[i] = bh_origin_argument(origins, BH_OF_FUNCTION, i);
		else if (i >= own_count)
			entry.x[i] = x[i];
		else if (function->is_fun)
			entry.x[i] = bh_origin_argument(origins, function->line, i);
		else if (!i)
			entry.x[i] = bh_origin_rest(origins, x[i]);
	}
	// One fun in another on the same line: their arguments cannot be told apart.
	if (flow->function && flow->function != function && function->is_fun &&
	    bh_is_lifted(flow->function) && flow->function->is_fun &&
	    flow->function->line == function->line) {
		for (uint32_t i = 0; i < bh_min(own_count, X_COUNT); i++)
			origins->all.at[entry.x[i]].is_ambiguous |= entry.x[i] != BH_UNTRACED;
	}
	struct member *member = BH_INDEXED(flow->members, &flow->member_index, (uintptr_t)function,
					   (struct member){.function = function});
	flow->must_repeat |= keep_common(&member->entry, &entry) && member->is_passed;
	flow->has_failed |= flow->members.count > MOST_LABELS;
}

static void call_local(struct flow *flow, uint32_t label, bool is_last)
{
	const struct bh_function *callee = bh_bytecode_entry(flow->code, label);
	flow->has_failed |= !callee;
	if (callee && bh_is_lifted(callee))
		enter(flow, callee, flow->now.x);
	if (!callee || is_last)
		return;
	if (bh_is_lifted(callee))
		call_unnamed(flow,
			     comprehension_arity(callee) ? BH_COMPREHENSION : BH_DYNAMIC_CALL);
	else
		call_named(flow, (struct bh_callee){.name = callee->name, .arity = callee->arity});
}

static void call_last(struct flow *flow, struct bh_callee callee)
{
	static const char *const built_in[] = {
		"erlang", "erts_internal",   "ets",     "lists",      "maps", "binary",
		"re",     "persistent_term", "unicode", "erts_debug", "code", "os"};
	for (size_t i = 0; i < BH_COUNT(built_in); i++) {
		// What raises an error does not stay.
		if (bh_bytes_are(callee.module, built_in[i]) &&
		    bh_origin_result(flow->origins, flow->line, callee, flow->now.x) != BH_NO_VALUE)
			stand(flow, BH_IN_LAST_CALL, BH_UNTRACED);
	}
}

static bh_origin make_fun(struct flow *flow)
{
	const struct bh_instruction *instruction = &flow->instruction;
	const struct bh_function *function =
		bh_bytecode_fun(flow->code, instruction->operands[0].number);
	if (!function || !function->is_fun || !bh_is_lifted(function))
		return BH_UNTRACED;
	bh_origin x[X_COUNT + MOST_SLOTS] = {0};
	uint32_t count = function->captured_count;
	if (function->arity > BH_COUNT(x)) {
		flow->has_failed = true;
		return BH_UNTRACED;
	}
	bh_origin *captured = x + function->arity - count;
	for (uint32_t i = 0; i < count; i++)
		captured[i] = get(flow, i < instruction->list.count
						? instruction->list.at[i]
						: (struct bh_operand){BH_OPERAND_X, i});
	enter(flow, function, x);
	bh_origin fun = bh_origin_fun(flow->origins, function->line);
	add_stop(flow,
		 (struct bh_stop){
			 .kind = BH_AT_CAPTURE, .function = function, .place = fun, .count = count},
		 captured);
	return fun;
}

// Tells whether the instruction was a call.
static bool step_call(struct flow *flow)
{
	const struct bh_operand *operands = flow->instruction.operands;
	unsigned opcode = flow->instruction.opcode;
	switch (opcode) {
	case BH_OP_CALL:
	case BH_OP_CALL_LAST:
	case BH_OP_CALL_ONLY:
		call_local(flow, operands[1].number, opcode != BH_OP_CALL);
		return true;
	case BH_OP_CALL_EXT:
		call_named(flow, bh_bytecode_import(flow->code, operands[1].number));
		return true;
	case BH_OP_CALL_EXT_LAST:
		call_last(flow, bh_bytecode_import(flow->code, operands[1].number));
		return true;
	case BH_OP_APPLY:
	case BH_OP_CALL_FUN:
	case BH_OP_CALL_FUN2:
		call_unnamed(flow, BH_DYNAMIC_CALL);
		if (opcode == BH_OP_APPLY && !operands[0].number &&
		    bh_bytes_begin(bh_bytecode_atom(flow->code, 1), "Elixir."))
			set_result(flow, BH_FALLBACK);
		return true;
	case BH_OP_SEND:
		stand(flow, BH_IN_CALL,
		      bh_origin_call(flow->origins, flow->line, bh_bytes_of("!"), 2));
		set_result(flow, flow->now.x[1]);
		return true;
	case BH_OP_MAKE_FUN2:
		set_result(flow, make_fun(flow));
		return true;
	case BH_OP_BS_INIT_WRITABLE:
	case BH_OP_BUILD_STACKTRACE:
	case BH_OP_RAW_RAISE:
		set_result(flow, BH_UNTRACED);
		return true;
	default:
		return false;
	}
}

// Tells whether the instruction was one that changes the frame.
static bool step_frame(struct flow *flow)
{
	struct registers *now = &flow->now;
	uint32_t count = flow->instruction.operands[0].number;
	switch (flow->instruction.opcode) {
	case BH_OP_ALLOCATE:
	case BH_OP_ALLOCATE_HEAP:
	case BH_OP_ALLOCATE_ZERO:
	case BH_OP_ALLOCATE_HEAP_ZERO:
		flow->has_failed |= count > MOST_SLOTS;
		for (now->slot_count = 0; now->slot_count < bh_min(count, MOST_SLOTS);)
			now->y[now->slot_count++] = BH_NO_VALUE;
		return true;
	case BH_OP_TRIM:
		count = (uint32_t)bh_min(count, now->slot_count);
		now->slot_count -= count;
		memmove(now->y, now->y + count, now->slot_count * sizeof(*now->y));
		return true;
	case BH_OP_DEALLOCATE:
		now->slot_count = 0;
		return true;
	default:
		return false;
	}
}

// The operands end with the function, its arguments and the result's register.
static bh_origin apply_bif(struct flow *flow, unsigned first)
{
	const struct bh_instruction *instruction = &flow->instruction;
	bh_origin arguments[BH_SEEN_ARGUMENTS] = {0};
	for (unsigned i = first + 1; i + 1 < instruction->count; i++)
		arguments[i - first - 1] = get(flow, instruction->operands[i]);
	// It may have no line of its own, so it is traced only by its arguments.
	return bh_origin_result(flow->origins, 0,
				bh_bytecode_import(flow->code, instruction->operands[first].number),
				arguments);
}

static bh_origin build_tuple(struct flow *flow)
{
	bh_ids elements = {0};
	BH_EACH(element, flow->instruction.list) {
		bh_origin origin = get(flow, *element);
		BH_PUSH(elements, origin);
	}
	bh_origin tuple = bh_origin_tuple(flow->origins, &elements);
	free(elements.at);
	return tuple;
}

static bh_origin update(struct flow *flow, struct bh_operand source)
{
	const struct bh_instruction *instruction = &flow->instruction;
	bh_origin whole = get(flow, source);
	for (size_t i = 0; i + 1 < instruction->list.count; i += 2) {
		bh_origin value = get(flow, instruction->list.at[i + 1]);
		whole = instruction->opcode == BH_OP_UPDATE_RECORD
				? bh_origin_set_element(flow->origins, whole,
							instruction->list.at[i].number - 1, value)
				: bh_origin_put(flow->origins, whole, value);
	}
	return whole;
}

// What the instruction writes, if that is one thing.
static bh_origin evaluate(struct flow *flow)
{
	struct bh_origins *origins = flow->origins;
	const struct bh_operand *operands = flow->instruction.operands;
	switch (flow->instruction.opcode) {
	case BH_OP_MOVE:
		return get(flow, operands[0]);
	case BH_OP_GET_TUPLE_ELEMENT:
		return bh_origin_element(origins, get(flow, operands[0]), operands[1].number);
	case BH_OP_GET_HD:
		return bh_origin_head(origins, get(flow, operands[0]));
	case BH_OP_GET_TL:
		return bh_origin_tail(origins, get(flow, operands[0]));
	case BH_OP_PUT_LIST:
		return bh_origin_cons(origins, get(flow, operands[0]), get(flow, operands[1]));
	case BH_OP_PUT_TUPLE2:
		return build_tuple(flow);
	case BH_OP_PUT_MAP_ASSOC:
	case BH_OP_PUT_MAP_EXACT:
		return update(flow, operands[1]);
	case BH_OP_UPDATE_RECORD:
		return update(flow, operands[2]);
	case BH_OP_BIF0:
		return apply_bif(flow, 0);
	case BH_OP_BIF1:
	case BH_OP_BIF2:
	case BH_OP_BIF3:
		return apply_bif(flow, 1);
	case BH_OP_GC_BIF1:
	case BH_OP_GC_BIF2:
	case BH_OP_GC_BIF3:
		return apply_bif(flow, 2);
	case BH_OP_MAKE_FUN3:
		return make_fun(flow);
	case BH_OP_BS_CREATE_BIN:
	case BH_OP_BS_INIT2:
	case BH_OP_BS_INIT_BITS:
	case BH_OP_BS_APPEND:
		return place_of(flow, BH_NEW_BINARY);
	case BH_OP_LOOP_REC:
		return BH_RECEIVED;
	case BH_OP_CATCH:
	case BH_OP_TRY:
		return bh_origin_catch(origins, operands[1].number);
	case BH_OP_INIT:
	case BH_OP_INIT_YREGS:
	case BH_OP_CATCH_END:
	case BH_OP_TRY_END:
	case BH_OP_TRY_CASE:
		return BH_NO_VALUE;
	default:
		return BH_UNTRACED;
	}
}

// Jumps to each label with the role 'j', or writes to each register with the role 'w'.
static void follow_role(struct flow *flow, char role, bh_origin written)
{
	const struct bh_instruction *instruction = &flow->instruction;
	const char *roles = bh_operand_roles(instruction->opcode);
	for (unsigned i = 0; i < instruction->count; i++) {
		bool is_list = instruction->operands[i].kind == BH_OPERAND_LIST;
		const struct bh_operand *all =
			is_list ? instruction->list.at : &instruction->operands[i];
		size_t count = roles[i] != role ? 0 : is_list ? instruction->list.count : 1;
		for (size_t n = 0; n < count; n++) {
			if (role == 'w')
				set(flow, all[n], written);
			else if (all[n].kind == BH_OPERAND_LABEL)
				jump(flow, all[n].number, &flow->now);
		}
	}
}

// If one of several keys is missing, the others may have been fetched.
static void get_map_elements(struct flow *flow)
{
	const struct bh_instruction *instruction = &flow->instruction;
	const struct bh_operand *pairs = instruction->list.at;
	bh_origin map = get(flow, instruction->operands[1]);
	size_t count = instruction->list.count / 2;
	bh_origin first_key = count ? get(flow, pairs[0]) : BH_UNTRACED;
	for (size_t i = 0; count > 1 && i < count; i++)
		set(flow, pairs[2 * i + 1], BH_UNTRACED);
	follow_role(flow, 'j', BH_UNTRACED);
	for (size_t i = 0; i < count; i++)
		set(flow, pairs[2 * i + 1],
		    bh_origin_key(flow->origins, map, i ? get(flow, pairs[2 * i]) : first_key));
}

static void step_data(struct flow *flow)
{
	struct bh_origins *origins = flow->origins;
	const struct bh_operand *operands = flow->instruction.operands;
	unsigned opcode = flow->instruction.opcode;
	if (opcode == BH_OP_GET_MAP_ELEMENTS) {
		get_map_elements(flow);
	} else if (opcode == BH_OP_SWAP) {
		bh_origin first = get(flow, operands[0]);
		set(flow, operands[0], get(flow, operands[1]));
		set(flow, operands[1], first);
	} else if (opcode == BH_OP_GET_LIST) {
		bh_origin list = get(flow, operands[0]);
		set(flow, operands[1], bh_origin_head(origins, list));
		set(flow, operands[2], bh_origin_tail(origins, list));
	} else if (opcode == BH_OP_SET_TUPLE_ELEMENT) {
		set(flow, operands[1],
		    bh_origin_set_element(origins, get(flow, operands[1]), operands[2].number,
					  get(flow, operands[0])));
	} else {
		if (opcode == BH_OP_LOOP_REC)
			stand(flow, BH_IN_RECEIVE, BH_RECEIVED);
		follow_role(flow, 'j', BH_UNTRACED);
		follow_role(flow, 'w', evaluate(flow));
	}
	if (opcode == BH_OP_TRY_CASE)
		set_result(flow, BH_UNTRACED);
	if (opcode == BH_OP_CATCH_END && flow->now.x[0] == BH_NO_VALUE)
		set_result(flow, BH_UNTRACED);
	if (opcode == BH_OP_TRY || opcode == BH_OP_CATCH || opcode == BH_OP_LINE)
		may_raise(flow);
}

static void pass_function(struct flow *flow, struct member *member)
{
	const struct bh_instruction *instruction = &flow->instruction;
	member->is_passed = true;
	flow->function = member->function;
	flow->line = member->function->line;
	flow->now = member->entry;
	struct bh_bytes input = member->function->code;
	while (!flow->has_failed && bh_next_instruction(&input, &flow->instruction)) {
		flow->step_count += 1 + instruction->list.count;
		flow->has_failed |= flow->step_count > MOST_STEPS;
		if (instruction->opcode == BH_OP_LINE)
			flow->line = bh_bytecode_line(flow->code, instruction->operands[0].number);
		if (instruction->opcode == BH_OP_LABEL)
			pass_label(flow, instruction->operands[0].number);
		else if (flow->now.is_reached && !step_call(flow) && !step_frame(flow))
			step_data(flow);
		flow->now.is_reached &= bh_falls_through(instruction->opcode);
	}
}

void bh_stops_init(struct bh_stops *stops, const struct bh_bytecode *code,
		   const struct bh_function *function, struct bh_origins *origins)
{
	*stops = (struct bh_stops){0};
	struct flow flow = {.code = code, .origins = origins, .stops = stops};
	enter(&flow, function, flow.now.x);
	do {
		flow.must_repeat = false;
		flow.has_failed |= ++flow.pass > MOST_PASSES;
		stops->all.count = stops->slots.count = 0;
		BH_EACH(member, flow.members)
			member->is_passed = false;
		for (size_t i = 0; i < flow.members.count; i++)
			pass_function(&flow, &flow.members.at[i]);
	} while (flow.must_repeat && !flow.has_failed);
	if (flow.has_failed || origins->is_full)
		stops->all.count = 0;
	free(flow.members.at);
	free(flow.instruction.list.at);
	bh_map_deinit(&flow.member_index);
	bh_map_deinit(&flow.labels);
	bh_arena_deinit(&flow.arena);
}

void bh_stops_deinit(struct bh_stops *stops)
{
	free(stops->all.at);
	free(stops->slots.at);
}

#include "erts/learn.h"

#include "erts/code.h"
#include "erts/node.h"
#include "erts/reader.h"
#include "erts/verify.h"
#include "term/syntax.h"

#define FIRST_MESSAGE 4711
#define TRACE_LABEL 4731
#define DICTIONARY_ENTRIES 6
#define HEADER_WORDS 32 // of a module, searched for its tables

// The roles, in the order that the script reports them.
enum {
	BARE,
	LEADER,
	LINKED,
	WATCHED,
	WATCHER,
	RICH,
	QUEUED,
	SLEEPER,
	SECRET,
	HANDLER,
	ALIASED,
	PLANTER,
	ROLES
};
enum {
	MEMORY,
	REDUCTIONS,
	HEAP_BLOCK,
	HEAP_USED,
	STACK,
	RECENT,
	OLD_BLOCK,
	OLD_USED,
	MINOR,
	FACTS
};

const char bh_planting_script[] =
	"Me = self(),Idle = fun() -> Me ! {ready, self()}, receive after infinity -> ok end "
	"end,Start = fun(Prepare, Options) ->  P = spawn_opt(fun() -> Kept = Prepare(), Idle(), "
	"Kept end, Options),  receive {ready, P} -> seq_trace:set_token([]), P end end,[Bare, "
	"Leader, Linked, Watched] = [Start(fun() -> ok end, []) || _ <- [1, 2, 3, 4]],Rich = "
	"Start(fun() ->  register(rich, self()), group_leader(Leader, self()), "
	"process_flag(trap_exit, true),  link(Linked), monitor(process, Watched), [put(K, K) || K "
	"<- [1, 2, 3, 4, 5]],  put(6, binary:copy(<<1>>, 500)), [self() ! M || M <- [4711, 4712]], "
	" Old = lists:seq(1, 5000), lists:sum(lists:seq(1, 300000)),  Minor = fun() -> "
	"garbage_collect(self(), [{type, minor}]) end,  garbage_collect(), [Minor() || _ <- [1, 2, "
	"3, 4, 5, 6]],  New = lists:seq(1, 77), Minor(), seq_trace:set_token(label, 4731), {Old, "
	"New} end,  [{min_heap_size, 2000}]),Watcher = Start(fun() -> monitor(process, Rich) end, "
	"[]),Queued = Start(fun() -> ok end, [{message_queue_data, "
	"off_heap}]),erlang:suspend_process(Queued),Sleeper = spawn(erlang, hibernate, [lists, "
	"reverse, [[]]]),Secret = Start(fun() -> process_flag(sensitive, true) end, []),Handler = "
	"Start(fun() -> process_flag(error_handler, error_handler2) end, []),Aliased = Start(fun() "
	"-> alias() end, []),Report = fun(P) ->  {_, Memory} = process_info(P, memory),  {_, Gc} = "
	"process_info(P, garbage_collection_info),  {_, Options} = process_info(P, "
	"garbage_collection),  {_, Reductions} = process_info(P, reductions),  Sizes = "
	"[proplists:get_value(K, Gc ++ Options) || K <- [heap_block_size, heap_size,    "
	"stack_size, recent_size, old_heap_block_size, old_heap_size, minor_gcs]],  "
	"[pid_to_list(P), [[$\\s, integer_to_list(N)] || N <- [Memory, Reductions | Sizes]], $\\n] "
	"end,timer:sleep(100),Lines = [Report(P) || P <- [Bare, Leader, Linked, Watched, Watcher, "
	"Rich, Queued, Sleeper,  Secret, Handler, Aliased, Me]],timer:sleep(20), Queued ! 4711, "
	"timer:sleep(20),io:put_chars([\"planted\\n\", Lines, \"done\\n\"]), io:get_line(\"\"), "
	"halt().";

struct plant {
	bh_addr address;
	bh_term pid;
	uint64_t facts[FACTS];
	char bytes[BH_LARGEST_PROCESS + 4 * BH_WORD];
};

struct class
{
	struct bh_vm *vm;
	struct bh_profile *learned; // the VM's
	struct plant plants[ROLES];
};

static uint64_t word(const struct class *class, int role, uint32_t at)
{
	return bh_load(class->plants[role].bytes, at, BH_WORD);
}

static uint64_t rich(const struct class *class, uint32_t at)
{
	return word(class, RICH, at);
}

static uint64_t rich_bytes(const struct class *class, int fact)
{
	return class->plants[RICH].facts[fact] * BH_WORD;
}

static uint64_t peek(const struct class *class, bh_addr address)
{
	return bh_peek(class->vm->node.memory, address);
}

static bool rich_holds(const struct class *class, uint64_t value)
{
	for (uint32_t at = 0; at < class->learned->process_size; at += BH_WORD) {
		if (rich(class, at) == value)
			return true;
	}
	return false;
}

static bool has_bits(const struct class *class, int role, uint32_t at, uint32_t bits)
{
	return ((uint32_t)word(class, role, at) & bits) == bits;
}

static bool is_tie_to(struct class *class, uint32_t at, int role)
{
	for (uint32_t size = 40; size <= 64; size += BH_WORD) {
		if (peek(class, rich(class, at) + size - 16) == class->plants[role].pid &&
		    !word(class, BARE, at) &&
		    !peek(class, rich(class, at) + BH_WORD) == (role != WATCHER)) {
			class->learned->tie_size = size;
			return true;
		}
	}
	return false;
}

static bool is_empty_queue(const struct class *class, int role, uint32_t at)
{
	return !word(class, role, at) &&
	       word(class, role, at + BH_WORD) == class->plants[role].address + at;
}

static bool has_message(const struct class *class, int role, uint32_t at)
{
	return is_empty_queue(class, BARE, at) &&
	       peek(class, word(class, role, at) + 2 * BH_WORD) == bh_make_small(FIRST_MESSAGE);
}

static bool is_call(const struct class *class, const uint64_t mfa[3], const char *function)
{
	return bh_site_is(&class->vm->node, bh_code_call(class->vm, mfa), "erlang", function);
}

#define FIELD(name) offsetof(struct bh_profile, name)

// Whether the planted processes bear out that a field of their heaps is at `at`.
static bool heap_field_fits(struct class *class, size_t field, uint32_t at)
{
	const struct bh_profile *known = class->learned;
	uint64_t value = rich(class, at);
	switch (field) {
	case FIELD(heap_words):
		return value * BH_WORD == rich_bytes(class, HEAP_BLOCK);
	case FIELD(heap):
		return value >> 20 && rich_holds(class, value + rich_bytes(class, HEAP_BLOCK)) &&
		       rich_holds(class, value + rich_bytes(class, HEAP_USED));
	case FIELD(heap_end):
		return value == rich(class, known->heap) + rich_bytes(class, HEAP_BLOCK);
	case FIELD(heap_top):
		return value == rich(class, known->heap) + rich_bytes(class, HEAP_USED);
	case FIELD(stack_top):
		return value == rich(class, known->heap_end) - rich_bytes(class, STACK);
	case FIELD(high_water):
		return value == rich(class, known->heap) + rich_bytes(class, RECENT);
	case FIELD(old_heap):
		return value >> 20 && rich_holds(class, value + rich_bytes(class, OLD_BLOCK)) &&
		       rich_holds(class, value + rich_bytes(class, OLD_USED));
	case FIELD(old_end):
		return value == rich(class, known->old_heap) + rich_bytes(class, OLD_BLOCK);
	case FIELD(old_top):
		return value == rich(class, known->old_heap) + rich_bytes(class, OLD_USED);
	case FIELD(minor_collections):
		return (uint16_t)value == class->plants[RICH].facts[MINOR] &&
		       (uint16_t)word(class, BARE, at) == class->plants[BARE].facts[MINOR];
	case FIELD(off_heap):
		return value - rich(class, known->old_heap) < rich_bytes(class, OLD_USED) ||
				       value - rich(class, known->heap) <
					       rich_bytes(class, HEAP_USED)
			       ? value % BH_WORD == 0 && at != known->heap &&
					 at != known->old_heap && at != known->high_water &&
					 !word(class, SLEEPER, at)
			       : false;
	default:
		return false;
	}
}

static bool call_field_fits(struct class *class, size_t field, uint32_t at)
{
	const struct plant *sleeper = &class->plants[SLEEPER];
	uint64_t mfa[3];
	switch (field) {
	case FIELD(arguments):
		return word(class, SLEEPER, at) - sleeper->address < class->learned->process_size &&
		       bh_atom_is(&class->vm->node, peek(class, word(class, SLEEPER, at)), "lists");
	case FIELD(own_arguments):
		return sleeper->address + at == word(class, SLEEPER, class->learned->arguments);
	case FIELD(arity):
		return bh_load(sleeper->bytes, at, class->vm->release->arity_width) == 3 &&
		       !bh_load(class->plants[BARE].bytes, at, class->vm->release->arity_width);
	case FIELD(counter):
		return bh_site_is(&class->vm->node, bh_code_site(class->vm, rich(class, at)),
				  "prim_eval", NULL);
	case FIELD(initial_call):
		memcpy(mfa, sleeper->bytes + at, sizeof(mfa));
		return is_call(class, mfa, "hibernate");
	case FIELD(current_call):
		return bh_read(class->vm->node.memory, word(class, SLEEPER, at), sizeof(mfa),
			       mfa) &&
		       is_call(class, mfa, "hibernate");
	default:
		return heap_field_fits(class, field, at);
	}
}

static bool fits(struct class *class, size_t field, uint32_t at)
{
	uint64_t value = rich(class, at);
	switch (field) {
	case FIELD(reductions):
		return value - class->plants[RICH].facts[REDUCTIONS] < 1000;
	case FIELD(group_leader):
		return value == class->plants[LEADER].pid;
	case FIELD(parent):
		return value == class->plants[PLANTER].pid;
	case FIELD(registration):
		return peek(class, value + 2 * BH_WORD) == class->plants[RICH].address &&
		       !word(class, BARE, at) &&
		       bh_atom_is(&class->vm->node, peek(class, value + 4 * BH_WORD), "rich");
	case FIELD(links):
		return is_tie_to(class, at, LINKED);
	case FIELD(monitors):
		return is_tie_to(class, at, WATCHED);
	case FIELD(local_monitors):
		return is_tie_to(class, at, WATCHER);
	case FIELD(dictionary):
		return (uint32_t)peek(class, value + 2 * BH_WORD) == DICTIONARY_ENTRIES &&
		       !word(class, BARE, at);
	case FIELD(inner_queue):
		return has_message(class, RICH, at);
	case FIELD(outer_queue):
		return has_message(class, QUEUED, at);
	case FIELD(middle_queue):
		return is_empty_queue(class, RICH, at) && is_empty_queue(class, QUEUED, at);
	case FIELD(trace_token):
		return bh_is_pointer(value) && word(class, BARE, at) == BH_NIL_TERM &&
		       peek(class, bh_address_of(value) + 2 * BH_WORD) ==
			       bh_make_small(TRACE_LABEL);
	case FIELD(specific_data):
		return bh_atom_is(&class->vm->node, peek(class, word(class, HANDLER, at)),
				  "error_handler2") &&
		       !word(class, BARE, at);
	case FIELD(flags):
		return ((uint32_t)value ^ (uint32_t)word(class, BARE, at)) & BH_FLAG_TRAP_EXIT &&
		       has_bits(class, SLEEPER, at, BH_FLAG_HIBERNATED) &&
		       !has_bits(class, BARE, at, BH_FLAG_HIBERNATED) &&
		       !has_bits(class, LEADER, at, BH_FLAG_TRAP_EXIT) &&
		       !has_bits(class, SLEEPER, at, BH_FLAG_TRAP_EXIT);
	case FIELD(state):
		return has_bits(class, QUEUED, at, BH_STATE_SUSPENDED | BH_STATE_OFF_HEAP_QUEUE) &&
		       (uint32_t)word(class, BARE, at) < BH_STATE_SUSPENDED &&
		       (uint32_t)value < BH_STATE_SUSPENDED;
	case FIELD(trace_flags):
		return (uint32_t)(word(class, SECRET, at) ^ word(class, BARE, at)) ==
			       BH_TRACE_SENSITIVE &&
		       (uint32_t)value == (uint32_t)word(class, BARE, at);
	default:
		return call_field_fits(class, field, at);
	}
}

static uint32_t *value_of(struct bh_profile *profile, size_t field)
{
	return (uint32_t *)((char *)profile + field);
}

// Each may rely on those before it. Of several offsets that fit, the nearest to the guess wins.
static struct bh_error *learn_fields(struct class *class, struct bh_calibration *calibration)
{
#define PLANTED(name, alignment)                                                                   \
	{                                                                                          \
#name, FIELD(name), alignment                                                      \
	}
	static const struct {
		const char *name;
		size_t field;
		uint32_t alignment;
	} planted[] = {
		PLANTED(heap_words, 8),
		PLANTED(heap, 8),
		PLANTED(heap_end, 8),
		PLANTED(heap_top, 8),
		PLANTED(stack_top, 8),
		PLANTED(high_water, 8),
		PLANTED(old_heap, 8),
		PLANTED(old_end, 8),
		PLANTED(old_top, 8),
		PLANTED(off_heap, 8),
		PLANTED(minor_collections, 2),
		PLANTED(reductions, 8),
		PLANTED(group_leader, 8),
		PLANTED(parent, 8),
		PLANTED(registration, 8),
		PLANTED(links, 8),
		PLANTED(monitors, 8),
		PLANTED(local_monitors, 8),
		PLANTED(dictionary, 8),
		PLANTED(inner_queue, 8),
		PLANTED(outer_queue, 8),
		PLANTED(middle_queue, 8),
		PLANTED(trace_token, 8),
		PLANTED(specific_data, 8),
		PLANTED(flags, 4),
		PLANTED(state, 4),
		PLANTED(trace_flags, 4),
		PLANTED(arguments, 8),
		PLANTED(own_arguments, 8),
		PLANTED(arity, 1),
		PLANTED(counter, 8),
		PLANTED(initial_call, 8),
		PLANTED(current_call, 8),
	};
	for (size_t i = 0; i < BH_COUNT(planted); i++) {
		int guess = (int)*value_of(&calibration->profile, planted[i].field);
		int best = 0;
		for (uint32_t at = BH_WORD; at < class->learned->process_size;
		     at += planted[i].alignment) {
			if ((!best || abs((int)at - guess) < abs(best - guess)) &&
			    fits(class, planted[i].field, at))
				best = (int)at;
		}
		if (!best)
			return bh_error_create(BH_FAILED, "no offset fits the field %s",
					       planted[i].name);
		*value_of(class->learned, planted[i].field) = (uint32_t)best;
		calibration->learned_count++;
	}
	return NULL;
}

// These are empty in any process that is at rest.
static void place_by_neighbours(struct class *class, struct bh_calibration *calibration)
{
	static const size_t pairs[][2] = {
		{FIELD(exception), FIELD(stack_top)},
		{FIELD(exception_trace), FIELD(group_leader)},
		{FIELD(abandoned_heap), FIELD(heap_end)},
		{FIELD(receive_markers), FIELD(middle_queue)},
		{FIELD(writable_binaries), FIELD(off_heap)},
		{FIELD(fragments), FIELD(off_heap)},
		{FIELD(message_fragments), FIELD(specific_data)},
		{FIELD(fragment_words), FIELD(specific_data)},
		{FIELD(queue_buffers), FIELD(outer_queue)},
	};
	for (size_t i = 0; i < BH_COUNT(pairs); i++) {
		uint32_t guess = *value_of(&calibration->profile, pairs[i][0]);
		if (guess)
			*value_of(class->learned, pairs[i][0]) =
				guess + *value_of(class->learned, pairs[i][1]) -
				*value_of(&calibration->profile, pairs[i][1]);
		calibration->assumed_count += guess != 0;
	}
}

// A module's header ends with its functions, whose first lies right behind them. Its line table is
// the one pointer whose fourth word leads into the module.
static struct bh_error *learn_code(struct class *class, struct bh_calibration *calibration)
{
	bh_words headers = {0};
	bh_code_headers(class->vm, &headers);
	uint32_t functions = 0;
	uint32_t lines = 0;
	BH_EACH(header, headers) {
		uint64_t count = peek(class, *header);
		for (uint32_t at = BH_WORD; at < HEADER_WORDS * BH_WORD && !functions && count > 16;
		     at += BH_WORD) {
			bh_addr first = peek(class, *header + at);
			if (first - *header < BH_MIB &&
			    bh_is_atom(peek(class, first + 2 * BH_WORD)) &&
			    bh_is_atom(peek(class, first + 3 * BH_WORD)) &&
			    peek(class, *header + at + BH_WORD) > first)
				functions = at;
		}
		for (uint32_t at = BH_WORD; at < functions && !lines; at += BH_WORD) {
			bh_addr table = peek(class, *header + at);
			uint32_t width = (uint32_t)peek(class, table + BH_WORD);
			if ((width == 2 || width == 4) &&
			    peek(class, peek(class, table + 3 * BH_WORD)) - *header < BH_MIB)
				lines = at;
		}
	}
	free(headers.at);
	class->learned->code_functions = functions;
	class->learned->code_lines = lines;
	calibration->learned_count += 2;
	return lines ? NULL
		     : bh_error_create(BH_FAILED, "the header of a module was not recognised");
}

static struct bh_error *measure(struct class *class, int role, uint64_t *bytes)
{
	const struct plant *plant = &class->plants[role];
	struct bh_process process;
	bh_process_init(&process, &class->vm->node);
	struct bh_reader reader = {
		.vm = class->vm,
		.header = {.vm = class->vm, .address = plant->address, .bytes = plant->bytes},
		.memory = class->vm->node.memory,
		.depth = BH_READ_SIZES,
		.process = &process};
	struct bh_error *error = bh_read_process(&reader);
	*bytes = process.vitals.memory_bytes;
	bh_process_deinit(&process);
	return error;
}

static struct bh_error *learn_sizes(struct class *class, struct bh_calibration *calibration)
{
	struct bh_profile *learned = class->learned;
	uint64_t bits = peek(class, word(class, ALIASED, learned->monitors) + learned->tie_size -
					    BH_WORD) >>
			32;
	learned->alias_type =
		(uint32_t)(class->vm->release->has_wide_tie_flags ? bits & 31 : bits >> 16);
	learned->specific_data_size = 0;
	calibration->learned_count += 4;
	BH_TRY(bh_profile_check_ranges(learned));
	uint64_t bytes = 0;
	BH_TRY(measure(class, HANDLER, &bytes));
	learned->specific_data_size = (uint32_t)(class->plants[HANDLER].facts[MEMORY] - bytes);
	for (int role = 0; role < PLANTER; role++) {
		BH_TRY(measure(class, role, &bytes));
		if (role != QUEUED && bytes != class->plants[role].facts[MEMORY])
			return bh_error_create(
				BH_FAILED,
				"planted process %d measures %s bytes, and the VM says %s", role,
				bh_show_count(bytes).text,
				bh_show_count(class->plants[role].facts[MEMORY]).text);
	}
	bool has_exact_sizes = false;
	return bh_verify(class->vm, &has_exact_sizes);
}

static struct bh_error *find_plants(struct class *class, const char *report)
{
	struct bh_memory *memory = class->vm->node.memory;
	const char *line = strstr(report, "planted\n");
	bh_words addresses = {0};
	struct bh_error *error = bh_roots_list_processes(&class->vm->roots, memory, &addresses);
	for (struct plant *plant = class->plants; plant < class->plants + ROLES && !error;
	     plant++) {
		line = line ? strchr(line, '<') : NULL;
		BH_EACH(address, addresses) {
			if (line &&
			    bh_starts_with(
				    line,
				    bh_show_pid(&class->vm->node, peek(class, *address)).text))
				*plant = (struct plant){.address = *address,
							.pid = peek(class, *address)};
		}
		line = line ? strchr(line, ' ') : NULL;
		for (char *end = NULL, i = 0; line && i < FACTS; i++, line = end)
			plant->facts[(int)i] = strtoull(line, &end, 10);
		if (!line ||
		    !bh_read(memory, plant->address, class->learned->process_size, plant->bytes))
			error = bh_error_create(BH_FAILED, "the planted processes were not found");
	}
	free(addresses.at);
	return error;
}

static struct bh_error *teach(struct class *class, struct bh_calibration *calibration,
			      const char *report)
{
	class->learned->process_size = (uint32_t) class->vm->roots.process_size;
	BH_TRY(find_plants(class, report));
	BH_TRY(learn_code(class, calibration));
	BH_TRY(learn_fields(class, calibration));
	place_by_neighbours(class, calibration);
	return learn_sizes(class, calibration);
}

struct bh_error *bh_learn(struct bh_calibration *calibration, const struct bh_roots *roots,
			  struct bh_memory *memory, const char *report)
{
	BH_AUTO_FREE struct class *class = bh_alloc(1, sizeof(*class));
	class->vm = bh_vm_create(&calibration->profile, roots, memory);
	class->learned = &class->vm->profile;
	struct bh_error *error = teach(class, calibration, report);
	calibration->profile = *class->learned;
	bh_vm_destroy(class->vm);
	return error;
}

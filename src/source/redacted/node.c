// A redacted snapshot as a node: how the terms that it builds are looked into.
#include "erts/leaves.h"
#include "erts/servers.h"
#include "source/redacted/redacted.h"

#define LONGEST_FUN_HEAD 8 // words
#define MOST_BITS ((uint64_t)1 << 48)

static struct bh_redacted *redacted_of(struct bh_node *node)
{
	return BH_CONTAINER(node, struct bh_redacted, node);
}

static struct bh_bytes atom_text(struct bh_node *node, bh_term atom)
{
	const struct bh_atom_entry *entry =
		bh_map_pointer(&redacted_of(node)->atoms, bh_atom_index(atom));
	return entry ? entry->text : (struct bh_bytes){0};
}

static bool open_fun(struct bh_node *node, const struct bh_object *object, struct bh_fun *fun)
{
	const struct bh_lists *lists = &redacted_of(node)->lists;
	if (object->words[1] - 1 >= lists->funs.count)
		return false;
	*fun = lists->funs.at[object->words[1] - 1];
	if (object->kind == BH_EXPORT || fun->is_external)
		return fun->is_external;
	fun->env = object->words + node->encoding.fun_env;
	fun->creator = fun->env > object->children ? object->children[0] : BH_NONE;
	return fun->env_count <= object->size_words - node->encoding.fun_env;
}

static bool open_identity(struct bh_node *node, const struct bh_object *object,
			  struct bh_identity *identity)
{
	const struct bh_redacted *redacted = redacted_of(node);
	*identity = (struct bh_identity){
		.node = node->name, .creation = redacted->creation, .is_local = true, .count = 2};
	if (!object->words) {
		const uint64_t *worth =
			object->kind == BH_PID ? redacted->pid_bits : redacted->port_bits;
		uint64_t numbers = 0;
		for (uint64_t bits = object->term >> (64 - BH_ID_BITS); bits; bits &= bits - 1)
			numbers |= worth[__builtin_ctzll(bits)];
		memcpy(identity->numbers, &numbers, sizeof(numbers));
		return true;
	}
	const uint64_t *halves = object->words + 1;
	unsigned count = (unsigned)bh_load(halves, 0, 4);
	if (!count || count > BH_COUNT(identity->numbers) ||
	    bh_identity_halves(object->kind, count) > (object->size_words - 1) * 2)
		return false;
	if (object->kind != BH_REF)
		*identity = (struct bh_identity){.node = bh_make_atom(bh_load(halves, 4, 4)),
						 .creation = (uint32_t)bh_load(halves, 8, 4)};
	identity->count = count;
	memcpy(identity->numbers, (const char *)halves + bh_identity_halves(object->kind, 0) * 4,
	       count * sizeof(*identity->numbers));
	return true;
}

static bool open_bits(struct bh_node *node, const struct bh_object *object,
		      const struct bh_object *whole, struct bh_bits *bits)
{
	(void)node;
	const uint64_t *words = object->words;
	*bits = (struct bh_bits){0};
	if (whole->kind == BH_HANDLE)
		bits->address = bits->binary = whole->words[BH_REDACTED_BINARY];
	if (object->kind == BH_HEAP_BINARY) {
		bits->size = words[BH_REDACTED_HEAP_BITS];
		bits->class = object->size_words > 2
				      ? words[BH_REDACTED_HEAP_BITS + 1] & BH_CLASS_MASK
				      : 0;
	} else if (object->size_words >= BH_VIEW_WORDS) {
		const uint64_t *view = words + (object->kind == BH_SLICE ? BH_REDACTED_SLICE_VIEW
									 : BH_REDACTED_VIEW);
		uint64_t flags = view[2] >> 8 * BH_CLASS_BYTES;
		bits->offset = view[0];
		bits->size = view[1];
		bits->class = view[2] & BH_CLASS_MASK;
		bits->may_grow = flags & BH_VIEW_MAY_GROW;
		if (!(flags & BH_VIEW_IS_KNOWN))
			return false;
	}
	return bh_span_holds((struct bh_span){0, MOST_BITS}, bits->offset, bits->size);
}

static bool holds_binary(struct bh_node *node, struct bh_memory *memory,
			 const struct bh_binary *binary)
{
	(void)node, (void)memory, (void)binary;
	return false;
}

static bool read_literal(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	const struct bh_redacted *redacted = BH_CONTAINER(self, struct bh_redacted, memory);
	if (!bh_span_holds(redacted->node.literals, address, size))
		return false;
	memcpy(out, (const char *)redacted->literals + (address - BH_REDACTED_LITERALS), size);
	return true;
}

static bool read_id_bits(const json_t *list, uint64_t *worth)
{
	for (size_t i = 0; i < BH_ID_BITS; i++) {
		const json_t *place = json_array_get(list, i);
		worth[i] = json_is_integer(place) ? (uint64_t)1 << (json_integer_value(place) & 63)
						  : 0;
	}
	return json_array_size(list) == BH_ID_BITS;
}

struct bh_error *bh_redacted_init_node(struct bh_redacted *redacted, const json_t *description)
{
	static const struct bh_node_operations operations = {.atom = atom_text,
							     .fun = open_fun,
							     .identity = open_identity,
							     .bits = open_bits,
							     .holds_binary = holds_binary,
							     .record_type = bh_erts_record_type,
							     .state_slot = bh_server_state_slot};
	struct bh_node *node = &redacted->node;
	json_int_t name = 0;
	json_int_t first_pid = 0;
	json_int_t creation = 0;
	json_int_t process_limit = 0;
	int release = 0;
	int word_bytes = 0;
	int fun_terms = 0;
	int fun_env = 0;
	if (json_unpack((json_t *)description, "{s:I, s:I, s:I, s:I, s:i, s:i, s:i, s:i}", "name",
			&name, "first_pid", &first_pid, "creation", &creation, "process_limit",
			&process_limit, "otp_release", &release, "word_bytes", &word_bytes,
			"fun_first_child", &fun_terms, "fun_first_variable", &fun_env) ||
	    fun_terms < 2 || fun_env < fun_terms || fun_env > LONGEST_FUN_HEAD ||
	    !bh_is_local_pid((bh_term)first_pid) ||
	    !read_id_bits(json_object_get(description, "pid_bits"), redacted->pid_bits) ||
	    !read_id_bits(json_object_get(description, "port_bits"), redacted->port_bits))
		return bh_redacted_malformed("description");
	redacted->memory.read = read_literal;
	redacted->creation = (uint32_t)creation;
	*node = (struct bh_node){
		.operations = &operations,
		.encoding = {.kinds = {BH_TUPLE, BH_MATCH, BH_BIG, BH_FUN_LINK, BH_REF, BH_FUN,
				       BH_FLOAT, BH_EXPORT, BH_HANDLE, BH_HEAP_BINARY, BH_SLICE,
				       BH_RECORD, BH_PID, BH_PORT, BH_REMOTE_REF, BH_FLAT_MAP},
			     .fun_terms = (uint8_t)fun_terms,
			     .fun_env = (uint8_t)fun_env,
			     .env_shift = 16,
			     .env_mask = 0xffff,
			     .handle_binary = BH_REDACTED_BINARY},
		.memory = &redacted->memory,
		.name = (bh_term)name,
		.first_pid = (bh_term)first_pid,
		.release = (unsigned)release,
		.is_32_bit = word_bytes == 4,
		.process_limit = (uint64_t)process_limit,
		.is_redacted = true,
		.atom_pattern = &redacted->lists.atom_pattern,
	};
	return NULL;
}

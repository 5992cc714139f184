#include "erts/leaves.h"

#include "erts/code.h"

#define LARGEST_BINARY ((uint64_t)1 << 44)
#define STAMP_BYTES 32
#define HANDLE_IS_WRITABLE 1
#define NODE_NAME 24     // in an ErlNode, then the creation
#define SLICE_MAY_MOVE 2 // the binary is being appended to, so the stored address may be stale

static bool decode_entry(struct bh_vm *vm, bh_addr address, struct bh_fun *fun)
{
	const struct bh_release *release = vm->release;
	char entry[80];
	if (!bh_read(vm->node.memory, address, sizeof(entry), entry))
		return false;
	fun->module = bh_load(entry, release->entry_module, BH_WORD);
	fun->index = (uint32_t)bh_load(entry, release->entry_index, 4);
	fun->old_index = (uint32_t)bh_load(entry, release->entry_old_index, 4);
	fun->old_unique = (uint32_t)bh_load(entry, release->entry_old_unique, 4);
	memcpy(fun->unique, entry + release->entry_unique, sizeof(fun->unique));
	if (!bh_is_atom(fun->module))
		return false;
	for (size_t i = 0; i < release->entry_address_count && !fun->name; i++) {
		const struct bh_site *site = bh_code_site(
			vm, bh_load(entry, release->entry_address + i * BH_WORD, BH_WORD));
		if (site && site->module == fun->module)
			fun->name = site->function;
	}
	return true;
}

static bool decode_export(struct bh_vm *vm, bh_addr address, struct bh_fun *fun)
{
	uint64_t mfa[3];
	const struct bh_site *site =
		bh_read(vm->node.memory, address + vm->release->export_mfa, sizeof(mfa), mfa)
			? bh_code_call(vm, mfa)
			: NULL;
	if (site)
		*fun = (struct bh_fun){.is_external = true,
				       .module = site->module,
				       .name = site->function,
				       .arity = site->arity};
	return site;
}

// The key is the address of the entry, plus one for an export.
static bool decode_fun(struct bh_vm *vm, uint64_t key, const void *unused, void *fun)
{
	(void)unused;
	return key & 1 ? decode_export(vm, key - 1, fun) : decode_entry(vm, key, fun);
}

static bool is_external(const struct bh_release *release, const struct bh_object *object)
{
	if (object->kind == BH_EXPORT)
		return true;
	if (release->fun_external_bit)
		return object->words[0] >> release->fun_external_bit & 1;
	// A closure always has a last word: the link to its code, or else its creator's pid.
	return release->has_fun_links ? !object->child_count : bh_is_atom(object->children[0]);
}

bool bh_erts_fun(struct bh_node *node, const struct bh_object *object, struct bh_fun *fun)
{
	struct bh_vm *vm = bh_vm_of(node);
	const struct bh_release *release = vm->release;
	bool external = is_external(release, object);
	const struct bh_fun *shared = bh_vm_recall(vm, &vm->funs, object->words[1] + external,
						   sizeof(*fun), decode_fun, NULL);
	if (!shared)
		return false;
	*fun = *shared;
	if (external)
		return true;
	fun->arity = (unsigned)bh_load(object->words, release->fun_arity_bit / 8, 1);
	fun->env = object->words + node->encoding.fun_env;
	fun->env_count = object->size_words - node->encoding.fun_env - release->has_fun_links;
	fun->creator =
		node->encoding.fun_terms < node->encoding.fun_env ? object->children[0] : BH_NONE;
	return true;
}

// Neighbouring numbers get slots in different cache lines; from OTP 26 the id holds the slot.
static uint64_t local_number(const struct bh_vm *vm, bh_term id, uint64_t limit)
{
	if (!vm->release->has_permuted_ids)
		return (uint32_t)id >> 4;
	uint64_t lines = limit / 8;
	uint64_t slot = id >> 4 & (limit - 1);
	return (id >> 4) - slot + slot / 8 + slot % 8 * lines;
}

static bool local_identity(struct bh_vm *vm, const struct bh_object *object,
			   struct bh_identity *identity)
{
	*identity = (struct bh_identity){.node = vm->node.name,
					 .creation = (uint32_t)vm->roots.node_creation,
					 .is_local = true,
					 .count = 2};
	if (object->kind != BH_REF) {
		bool is_pid = object->kind == BH_PID;
		unsigned bits = is_pid ? vm->release->pid_number_bits : 32;
		uint64_t number = local_number(
			vm, object->term, is_pid ? vm->roots.process_limit : vm->roots.port_limit);
		identity->numbers[0] = (uint32_t)(number & (((uint64_t)1 << bits) - 1));
		identity->numbers[1] = (uint32_t)(number >> bits);
		return true;
	}
	if (!object->words || object->size_words < 3)
		return false;
	identity->count = 3;
	if ((uint32_t)object->words[1] != BH_ORDINARY_REF)
		return bh_read(vm->node.memory, object->words[1] + vm->release->magic_numbers, 12,
			       identity->numbers);
	identity->count = object->size_words > 3 && vm->release->has_wide_aliases ? 5 : 3;
	memcpy(identity->numbers, (const char *)object->words + 12, (size_t)identity->count * 4);
	return true;
}

bool bh_erts_identity(struct bh_node *node, const struct bh_object *object,
		      struct bh_identity *identity)
{
	if (!object->words || object->kind == BH_REF)
		return local_identity(bh_vm_of(node), object, identity);
	uint64_t remote[2];
	if (object->size_words < 4 ||
	    !bh_read(node->memory, object->words[1] + NODE_NAME, sizeof(remote), remote) ||
	    !bh_is_atom(remote[0]))
		return false;
	*identity = (struct bh_identity){
		.node = remote[0], .creation = (uint32_t)remote[1], .is_local = false, .count = 2};
	const char *numbers = (const char *)(object->words + 3);
	size_t room = (object->size_words - 3) * 2;
	if (object->kind == BH_REMOTE_REF) {
		identity->count = (unsigned)bh_load(numbers, 0, 4);
		numbers += 4;
		room--;
	}
	if (identity->count > bh_min(room, BH_COUNT(identity->numbers)))
		return false;
	memcpy(identity->numbers, numbers, (size_t)identity->count * 4);
	return true;
}

// Words of a handle: size, link, binary, contents, flags. Of a slice: bytes, byte offset, then the
// odd bits of each. Of a match: binary, base, position, end.
static void bits_to_26(const struct bh_object *object, const struct bh_object *whole,
		       struct bh_bits *bits)
{
	const uint64_t *words = object->words;
	bits->size = words[1] * 8;
	if (whole->kind == BH_HANDLE && whole->size_words > 4)
		bits->address = whole->words[4];
	bits->may_grow = whole->kind == BH_HANDLE && whole->size_words > 5 &&
			 whole->words[5] & HANDLE_IS_WRITABLE;
	if (object->kind == BH_SLICE) {
		bits->size += bh_load(words, 24, 1);
		bits->offset = words[2] * 8 + bh_load(words, 25, 1);
	} else if (object->kind == BH_MATCH) {
		bits->offset = words[3];
		bits->size = words[4] - words[3];
	}
}

// Words of a slice, which a match is too: base and flags, first bit, end.
static void bits_from_27(const struct bh_release *release, const struct bh_object *object,
			 struct bh_bits *bits)
{
	const uint64_t *words = object->words;
	bits->size = object->kind == BH_HEAP_BINARY ? words[1] : 0;
	bits->address = bits->binary + release->binary_contents;
	if (object->kind == BH_SLICE) {
		bits->offset = words[2];
		bits->size = words[3] - words[2];
		bits->may_grow = words[1] & SLICE_MAY_MOVE;
		if (!bits->may_grow)
			bits->address = words[1] & ~(bh_addr)BH_SLICE_FLAGS;
	}
}

bool bh_erts_bits(struct bh_node *node, const struct bh_object *object,
		  const struct bh_object *whole, struct bh_bits *bits)
{
	const struct bh_release *release = bh_vm_of(node)->release;
	*bits = (struct bh_bits){0};
	uint64_t room = LARGEST_BINARY;
	if (whole->kind == BH_HANDLE) {
		bits->binary = whole->words[node->encoding.handle_binary];
	} else {
		bits->bytes = (const uint8_t *)(whole->words + 2);
		room = (whole->size_words - 2) * BH_WORD;
	}
	if (release->has_bit_sizes)
		bits_from_27(release, object, bits);
	else
		bits_to_26(object, whole, bits);
	return bh_span_holds((struct bh_span){0, room * 8}, bits->offset, bits->size);
}

bool bh_erts_binary(const struct bh_release *release, struct bh_memory *memory, bh_addr address,
		    struct bh_binary *binary)
{
	uint64_t header[4];
	uint64_t first[STAMP_BYTES / BH_WORD] = {0};
	if (address % BH_WORD || !bh_read(memory, address, release->binary_contents, header))
		return false;
	uint64_t references = header[release->binary_references / BH_WORD];
	*binary = (struct bh_binary){
		.address = address,
		.contents = address + release->binary_contents,
		.size_bytes = header[release->binary_size / BH_WORD],
		.references = (uint32_t)bh_min(references, UINT32_MAX),
	};
	if (!references || references >> 40 || binary->size_bytes > LARGEST_BINARY ||
	    (binary->size_bytes &&
	     !bh_read(memory, binary->contents, bh_min(binary->size_bytes, sizeof(first)), first)))
		return false;
	binary->stamp = binary->size_bytes;
	for (size_t i = 0; i < BH_COUNT(first); i++)
		binary->stamp = bh_mix(binary->stamp, first[i]);
	return true;
}

bool bh_erts_holds_binary(struct bh_node *node, struct bh_memory *memory,
			  const struct bh_binary *binary)
{
	struct bh_binary now;
	return bh_erts_binary(bh_vm_of(node)->release, memory, binary->address, &now) &&
	       now.stamp == binary->stamp;
}

bool bh_erts_record_type(const struct bh_object *definition, struct bh_record_type *type)
{
	enum {
		ORDER,
		HASH,
		MODULE,
		NAME,
		IS_EXPORTED,
		FIELDS
	};
	const bh_term *words = definition->children;
	if (definition->child_count < FIELDS)
		return false;
	*type = (struct bh_record_type){
		.module = words[MODULE],
		.name = words[NAME],
		.is_exported = words[IS_EXPORTED] == bh_make_atom(1),
		.fields = words + FIELDS,
		.field_count = definition->child_count - FIELDS,
		.order = words[ORDER],
	};
	return bh_is_atom(type->module) && bh_is_atom(type->name);
}

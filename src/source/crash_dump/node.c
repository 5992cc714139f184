// A dump as a node: how the terms that the builder makes are looked into.
#include "erts/servers.h"
#include "source/crash_dump/builder.h"
#include "source/crash_dump/decode.h"
#include "source/crash_dump/steps.h"

static struct bh_dump *dump_of(struct bh_node *node)
{
	return BH_CONTAINER(node, struct bh_dump, node);
}

static struct bh_bytes atom_text(struct bh_node *node, bh_term atom)
{
	return bh_symbol_text(&dump_of(node)->symbols, atom);
}

static bool open_fun(struct bh_node *node, const struct bh_object *object, struct bh_fun *fun)
{
	(void)node;
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the builder put it there
	*fun = *(const struct bh_fun *)(uintptr_t)object->words[1];
	fun->env = object->children;
	return true;
}

static bool open_identity(struct bh_node *node, const struct bh_object *object,
			  struct bh_identity *identity)
{
	*identity = (struct bh_identity){.node = node->name,
					 .creation = dump_of(node)->creation,
					 .is_local = true,
					 .count = 2};
	if (!object->words) {
		bool is_pid = object->kind == BH_PID;
		identity->numbers[0] =
			(uint32_t)(object->term >> 4) & (is_pid ? 0xfffffff : UINT32_MAX);
		identity->numbers[1] = (uint32_t)(object->term >> (is_pid ? 32 : 36));
		return true;
	}
	const char *halves = (const char *)(object->words + 1);
	if (object->kind != BH_REF) {
		*identity = (struct bh_identity){.node = bh_make_atom(bh_load(halves, 0, 4)),
						 .creation = (uint32_t)bh_load(halves, 4, 4)};
		halves += 8;
	}
	identity->count = (unsigned)bh_load(halves, 0, 4);
	memcpy(identity->numbers, halves + 4, identity->count * sizeof(*identity->numbers));
	return true;
}

static bool open_bits(struct bh_node *node, const struct bh_object *object,
		      const struct bh_object *whole, struct bh_bits *bits)
{
	(void)node;
	*bits = (struct bh_bits){0};
	uint64_t room = whole->words[1];
	if (whole->kind == BH_HANDLE) {
		room = whole->words[BH_HANDLE_SIZE];
		bits->address = bits->binary = whole->words[BH_HANDLE_BINARY];
		if (whole->size_words > BH_HANDLE_OFFSET)
			bits->address += whole->words[BH_HANDLE_OFFSET];
	} else {
		bits->bytes = (const uint8_t *)(whole->words + 2);
	}
	uint64_t offset = object->kind == BH_SLICE ? object->words[BH_SLICE_OFFSET] : 0;
	uint64_t size = object->kind == BH_SLICE ? object->words[BH_SLICE_SIZE] : room;
	bits->offset = offset * 8;
	bits->size = size * 8;
	return bh_span_holds((struct bh_span){0, room}, offset, size);
}

static bool holds_binary(struct bh_node *node, struct bh_memory *memory,
			 const struct bh_binary *binary)
{
	(void)node, (void)memory;
	return binary->address < BH_ABSENT_BINARIES;
}

static bool read_binary(struct bh_dump *dump, uint64_t offset, size_t size, void *out)
{
	size_t number = BH_COUNT_UP_TO(dump->binaries, offset);
	const struct bh_dumped_binary *binary = number ? &dump->binaries.at[number - 1] : NULL;
	if (!binary || !binary->is_whole ||
	    !bh_span_holds((struct bh_span){binary->start, binary->size_bytes}, offset, size))
		return false;
	uint64_t bytes = dump->is_base64 ? 3 : 1; // in a group of characters
	uint64_t characters = dump->is_base64 ? 4 : 2;
	uint64_t from = offset - binary->start;
	struct bh_section groups = {binary->start + from / bytes * characters,
				    binary->start + (from + size + bytes - 1) / bytes * characters};
	BH_AUTO_TEXT bh_text plain = {0};
	if (!bh_dump_decode(dump, bh_dump_text(dump, groups), &plain) ||
	    plain.count < from % bytes + size)
		return false;
	memcpy(out, plain.at + from % bytes, size);
	return true;
}

static bool read_memory(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	struct bh_dump *dump = BH_CONTAINER(self, struct bh_dump, memory);
	if (address >= BH_WRITTEN_BINARIES)
		return read_binary(dump, address - BH_WRITTEN_BINARIES, size, out);
	if (!size || !bh_span_holds(dump->node.literals, address, size))
		return !size;
	memcpy(out, (const char *)dump->literal_words.at + (address - BH_BUILT_LITERALS), size);
	return true;
}

void bh_dump_init_node(struct bh_dump *dump)
{
	static const struct bh_node_operations operations = {.atom = atom_text,
							     .fun = open_fun,
							     .identity = open_identity,
							     .bits = open_bits,
							     .holds_binary = holds_binary,
							     .state_slot = bh_server_state_slot};
	struct bh_node *node = &dump->node;
	uint64_t table_bytes = bh_known(dump->crash.process_table_bytes);
	dump->memory.read = read_memory;
	dump->unreadable = bh_intern_atom(&dump->symbols, NULL, bh_bytes_of("$unreadable"));
	node->operations = &operations;
	node->memory = &dump->memory;
	node->first_pid = bh_dumped_pid(0, 0);
	// A slot is a pointer, and from R16 half a word more; their number is a power of two.
	node->process_limit = table_bytes / bh_word_bytes(node);
	node->process_limit = table_bytes % 3 ? node->process_limit : node->process_limit / 3 * 2;
	node->encoding = bh_dumped_encoding(node->release);
}

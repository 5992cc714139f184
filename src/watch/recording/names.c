#include "watch/recording/names.h"

#include <xxhash.h>

#define SERIAL_SHIFT 4
#define NUMBER_SHIFT 36

static struct bh_bytes atom_text(struct bh_node *node, bh_term atom)
{
	struct bh_names *names = BH_CONTAINER(node, struct bh_names, node);
	return bh_atom_index(atom) < names->atoms.count ? names->atoms.at[bh_atom_index(atom)]
							: (struct bh_bytes){0};
}

static bool identity(struct bh_node *node, const struct bh_object *object, struct bh_identity *id)
{
	*id = (struct bh_identity){.node = node->name,
				   .is_local = true,
				   .count = 2,
				   .numbers = {(uint32_t)(object->term >> NUMBER_SHIFT),
					       (uint32_t)(object->term >> SERIAL_SHIFT)}};
	return true;
}

void bh_names_init(struct bh_names *names)
{
	static const struct bh_node_operations operations = {.atom = atom_text,
							     .identity = identity};
	*names = (struct bh_names){.node = {.operations = &operations, .first_pid = BH_PID_TAG}};
}

void bh_names_deinit(struct bh_names *names)
{
	free(names->atoms.at);
	bh_map_deinit(&names->atom_index);
	bh_map_deinit(&names->site_index);
	bh_arena_deinit(&names->arena);
}

bh_term bh_names_atom(struct bh_names *names, const json_t *text)
{
	const char *start = json_string_value(text);
	size_t size = json_string_length(text);
	if (!start)
		return BH_NONE;
	const struct bh_bytes *atom =
		BH_INDEXED(names->atoms, &names->atom_index, XXH3_64bits(start, size),
			   (struct bh_bytes){bh_arena_copy(&names->arena, start, size + 1), size});
	return bh_make_atom((uint64_t)(atom - names->atoms.at));
}

const char *bh_names_string(struct bh_names *names, const json_t *text)
{
	return bh_atom_text(&names->node, bh_names_atom(names, text)).at;
}

const struct bh_site *bh_names_site(struct bh_names *names, const json_t *frame)
{
	bh_term file = bh_names_atom(names, json_object_get(frame, "file"));
	struct bh_site site = {
		.module = bh_names_atom(names, json_object_get(frame, "module")),
		.function = bh_names_atom(names, json_object_get(frame, "function")),
		.arity = (uint8_t)json_integer_value(json_object_get(frame, "arity")),
		.line = (unsigned)json_integer_value(json_object_get(frame, "line")),
		.file = bh_atom_text(&names->node, file),
	};
	if (!site.module || !site.function)
		return NULL;
	const uint64_t parts[] = {site.module, site.function, site.arity, site.line, file};
	uint64_t key = XXH3_64bits(parts, sizeof(parts));
	uint64_t *known = bh_map_at(&names->site_index, key);
	if (!*known)
		*known = (uintptr_t)bh_arena_copy(&names->arena, &site, sizeof(site));
	return bh_map_pointer(&names->site_index, key);
}

bh_term bh_names_pid(const char *text)
{
	if (!text || !bh_starts_with(text, "<0."))
		return BH_NONE;
	char *rest = NULL;
	uint64_t number = strtoull(text + strlen("<0."), &rest, 10);
	uint64_t serial = *rest == '.' ? strtoull(rest + 1, NULL, 10) : UINT64_MAX;
	return number >> (64 - NUMBER_SHIFT) || serial >> 32
		       ? BH_NONE
		       : number << NUMBER_SHIFT | serial << SERIAL_SHIFT | BH_PID_TAG;
}

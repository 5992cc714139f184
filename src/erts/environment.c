// It is a red-black tree. Its root is found by its shape: a pointer, then two ints that count the
// variables and their bytes.
#include "erts/environment.h"

#include "base/text.h"

#include <limits.h>

#define MOST_VARIABLES 65536
#define DEEPEST_TREE 64

struct variable {
	bh_addr parent, children[2];
	uint64_t colour;
	struct string {
		uint64_t size;
		bh_addr start;
	} name, value;
};

static char *read_string(struct bh_memory *memory, struct string string)
{
	char text[PATH_MAX];
	return string.size < sizeof(text) && bh_read(memory, string.start, string.size, text)
		       ? bh_format("%.*s", (int)string.size, text)
		       : NULL;
}

// False unless the tree is whole and has `count` nodes. Checking each parent rules out rings.
static bool search(struct bh_memory *memory, bh_addr root, uint64_t count, const char *name,
		   struct string *value)
{
	struct visit {
		bh_addr node, parent;
	} stack[DEEPEST_TREE] = {{.node = root}};
	for (size_t depth = 1; depth; count--) {
		struct visit visit = stack[--depth];
		struct variable variable;
		if (!count || depth + 2 > DEEPEST_TREE ||
		    !bh_read(memory, visit.node, sizeof(variable), &variable) ||
		    variable.parent != visit.parent)
			return false;
		BH_AUTO_FREE char *key = variable.name.size == strlen(name)
						 ? read_string(memory, variable.name)
						 : NULL;
		if (key && !strcmp(key, name))
			*value = variable.value;
		for (size_t side = 0; side < 2; side++) {
			stack[depth] = (struct visit){.node = variable.children[side],
						      .parent = visit.node};
			depth += variable.children[side] != 0;
		}
	}
	return !count;
}

char *bh_environment_get(struct bh_memory *memory, struct bh_span data, const char *name)
{
	bh_addr start = bh_round_up(data.start, BH_WORD);
	size_t count = bh_less(bh_span_end(data), start) / BH_WORD;
	BH_AUTO_FREE uint64_t *words = bh_alloc(count, BH_WORD);
	if (!bh_read(memory, start, count * BH_WORD, words))
		return NULL;
	for (size_t i = 0; i + 1 < count; i++) {
		uint32_t variables = (uint32_t)words[i + 1];
		struct string value = {0};
		if (words[i] && words[i] % BH_WORD == 0 && variables &&
		    variables <= MOST_VARIABLES && words[i + 1] >> 32 >= variables &&
		    search(memory, words[i], variables, name, &value) && value.size)
			return read_string(memory, value);
	}
	return NULL;
}

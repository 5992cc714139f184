#include "source/crash_dump/symbols.h"

#include "base/utf8.h"

#define XXH_INLINE_ALL // most texts here are a few bytes
#include <xxhash.h>

#define PAGE_ATOMS 65536
// The indexes below this are left to the atoms whose index in the VM is known.
#define FIRST_FREE_INDEX ((uint64_t)1 << 31)

enum {
	ATOM_SEED,
	SITE_SEED
};

void bh_symbols_init(struct bh_symbols *symbols)
{
	*symbols = (struct bh_symbols){.lock = PTHREAD_MUTEX_INITIALIZER,
				       .pages = bh_alloc(BH_ATOM_PAGES, sizeof(struct bh_bytes *)),
				       .next_index = FIRST_FREE_INDEX};
}

void bh_symbols_deinit(struct bh_symbols *symbols)
{
	for (size_t i = 0; symbols->pages && i < BH_ATOM_PAGES; i++)
		free(symbols->pages[i]);
	free((void *)symbols->pages);
	bh_map_deinit(&symbols->known);
	bh_arena_deinit(&symbols->arena);
}

static struct bh_map_entry *slot_of(struct bh_symbol_cache *cache, uint64_t key,
				    struct bh_map_entry *spare)
{
	return cache ? &cache->entries[key % BH_COUNT(cache->entries)] : spare;
}

// Old releases wrote Latin-1.
static bh_term store_atom(struct bh_symbols *symbols, uint64_t index, struct bh_bytes text)
{
	if (index / PAGE_ATOMS >= BH_ATOM_PAGES)
		return bh_make_atom(0);
	BH_AUTO_TEXT bh_text plain = {0};
	bool is_utf8 = bh_is_utf8(text);
	bh_text_append(&plain, text.at, is_utf8 ? text.size : 0);
	for (size_t i = 0; !is_utf8 && i < text.size; i++)
		bh_text_add_utf8(&plain, (uint8_t)text.at[i]);
	struct bh_bytes **page = &symbols->pages[index / PAGE_ATOMS];
	if (!*page)
		*page = bh_alloc(PAGE_ATOMS, sizeof(**page));
	(*page)[index % PAGE_ATOMS] = (struct bh_bytes){
		bh_arena_copy(&symbols->arena, bh_text_string(&plain), plain.count + 1),
		plain.count};
	return bh_make_atom(index);
}

bh_term bh_intern_atom(struct bh_symbols *symbols, struct bh_symbol_cache *cache,
		       struct bh_bytes text)
{
	text.size = bh_min(text.size, BH_LONGEST_ATOM);
	uint64_t key = XXH3_64bits_withSeed(text.at, text.size, ATOM_SEED);
	struct bh_map_entry *slot = slot_of(cache, key, &(struct bh_map_entry){0});
	if (slot->key == key && slot->value)
		return slot->value;
	pthread_mutex_lock(&symbols->lock);
	uint64_t *known = bh_map_at(&symbols->known, key);
	if (!*known)
		*known = store_atom(symbols, symbols->next_index++, text);
	*slot = (struct bh_map_entry){key, *known};
	pthread_mutex_unlock(&symbols->lock);
	return slot->value;
}

void bh_place_atom(struct bh_symbols *symbols, uint64_t index, struct bh_bytes text)
{
	if (!index || index >= FIRST_FREE_INDEX || text.size > BH_LONGEST_ATOM)
		return;
	*bh_map_at(&symbols->known, XXH3_64bits_withSeed(text.at, text.size, ATOM_SEED)) =
		store_atom(symbols, index, text);
}

struct bh_bytes bh_symbol_text(const struct bh_symbols *symbols, bh_term atom)
{
	uint64_t index = bh_atom_index(atom);
	const struct bh_bytes *page =
		index / PAGE_ATOMS < BH_ATOM_PAGES ? symbols->pages[index / PAGE_ATOMS] : NULL;
	return page ? page[index % PAGE_ATOMS] : (struct bh_bytes){0};
}

static const void *pointer_in(const struct bh_map_entry *slot)
{
	return (const void *)(uintptr_t)slot->value; // NOLINT(performance-no-int-to-ptr)
}

static const void *keep(struct bh_symbols *symbols, struct bh_map_entry *slot, uint64_t key,
			const void *value, size_t size)
{
	pthread_mutex_lock(&symbols->lock);
	uint64_t *known = bh_map_at(&symbols->known, key);
	if (!*known)
		*known = (uintptr_t)bh_arena_copy(&symbols->arena, value, size);
	*slot = (struct bh_map_entry){key, *known};
	pthread_mutex_unlock(&symbols->lock);
	return pointer_in(slot);
}

const struct bh_fun *bh_intern_fun(struct bh_symbols *symbols, struct bh_symbol_cache *cache,
				   uint64_t key, const struct bh_fun *fun)
{
	struct bh_map_entry *slot = slot_of(cache, key, &(struct bh_map_entry){0});
	return slot->key == key && slot->value ? pointer_in(slot)
					       : keep(symbols, slot, key, fun, sizeof(*fun));
}

const struct bh_site *bh_keep_site(struct bh_symbols *symbols, struct bh_symbol_cache *cache,
				   const struct bh_site *site)
{
	uint64_t key = bh_mix(bh_mix(site->module, site->function << 8), site->arity);
	struct bh_map_entry *slot = slot_of(cache, key, &(struct bh_map_entry){0});
	return slot->key == key && slot->value ? pointer_in(slot)
					       : keep(symbols, slot, key, site, sizeof(*site));
}

static void take_escape(struct bh_text_cursor *cursor, bh_text *name)
{
	static const char letters[] = "btnvfre";
	static const char meanings[] = "\b\t\n\v\f\r\033";
	unsigned value = 0;
	int digits = 0;
	for (; digits < 3 && bh_at_digit(*cursor); digits++)
		value = value * 8 + (unsigned)(bh_next_char(cursor) - '0');
	char next = digits ? (char)value : bh_next_char(cursor);
	const char *letter = !digits && next ? strchr(letters, next) : NULL;
	BH_PUSH(*name, letter ? meanings[letter - letters] : next);
}

void bh_take_printed_name(struct bh_text_cursor *cursor, bh_text *name)
{
	char quote = bh_eat(cursor, "'") ? '\'' : bh_eat(cursor, "\"") ? '"' : '\0';
	while (!quote && cursor->at < cursor->end && !strchr(" ,:/|=<>(){}[]#\r\n", *cursor->at))
		BH_PUSH(*name, *cursor->at++);
	while (quote && cursor->at < cursor->end) {
		char next = bh_next_char(cursor);
		if (next == quote)
			break;
		if (next == '\\')
			take_escape(cursor, name);
		else
			BH_PUSH(*name, next);
	}
}

bh_term bh_take_printed_atom(struct bh_symbols *symbols, struct bh_symbol_cache *cache,
			     struct bh_text_cursor *cursor)
{
	BH_AUTO_TEXT bh_text name = {0};
	bh_take_printed_name(cursor, &name);
	return bh_intern_atom(symbols, cache, (struct bh_bytes){bh_text_string(&name), name.count});
}

const struct bh_site *bh_intern_site(struct bh_symbols *symbols, struct bh_symbol_cache *cache,
				     struct bh_text_cursor text)
{
	uint64_t key = XXH3_64bits_withSeed(text.at, bh_left(text), SITE_SEED);
	struct bh_map_entry *slot = slot_of(cache, key, &(struct bh_map_entry){0});
	if (slot->key == key && slot->value)
		return pointer_in(slot);
	struct bh_site site = {.module = bh_take_printed_atom(symbols, cache, &text)};
	if (!bh_eat(&text, ":"))
		return NULL;
	site.function = bh_take_printed_atom(symbols, cache, &text);
	if (!bh_eat(&text, "/"))
		return NULL;
	site.arity = (uint8_t)bh_take_digits(&text);
	const struct bh_site *kept = bh_keep_site(symbols, cache, &site);
	*slot = (struct bh_map_entry){key, (uintptr_t)kept};
	return kept;
}

const struct bh_site *bh_intern_location(struct bh_symbols *symbols, struct bh_symbol_cache *cache,
					 struct bh_text_cursor line)
{
	bh_take_until(&line, '(');
	return bh_intern_site(symbols, cache, line);
}

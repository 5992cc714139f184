#include "mutate.h"

#include "entry.h"
#include "stream.h"

#define PICKS 16
#define GROWTH_BYTES 64

size_t pick_word(struct fake *dice, const void *words, size_t count)
{
	size_t index = fake_random(dice, count);
	for (uint64_t left = fake_random(dice, PICKS);
	     left && !bh_load(words, index * BH_WORD, BH_WORD); left--)
		index = fake_random(dice, count);
	return index;
}

uint64_t wrong_word(struct fake *dice, const void *words, size_t count, size_t index)
{
	uint64_t word = bh_load(words, index * BH_WORD, BH_WORD);
	size_t near = bh_min(index - bh_min(index, 8) + fake_random(dice, 17), count - 1);
	uint64_t bit = (uint64_t)1 << fake_random(dice, 64);
	const uint64_t wrong[] = {
		0,
		UINT64_MAX,
		bit,
		bit - 1,
		word ^ bit,
		word ^ (uint64_t)1 << fake_random(dice, 12),
		word ^ fake_random(dice, 64), // a term's tags
		word + (fake_random(dice, 33) - 16) * BH_WORD,
		bh_load(words, near * BH_WORD, BH_WORD),
		bh_load(words, pick_word(dice, words, count) * BH_WORD, BH_WORD),
	};
	return wrong[fake_random(dice, BH_COUNT(wrong))];
}

static void mutate_bytes(bh_text *bytes)
{
	BH_RESERVE(*bytes, GROWTH_BYTES);
	bytes->count =
		LLVMFuzzerMutate((uint8_t *)bytes->at, bytes->count, bytes->count + GROWTH_BYTES);
}

static void mutate_words(struct fake *dice, void *words, size_t count)
{
	for (uint64_t left = 1 + fake_random(dice, 8); count && left; left--) {
		size_t index = pick_word(dice, words, count);
		uint64_t word = wrong_word(dice, words, count, index);
		memcpy((char *)words + index * BH_WORD, &word, BH_WORD);
	}
}

struct place {
	json_t *parent, *value;
	const char *key; // or NULL, and:
	size_t index;
};
typedef BH_VEC(struct place) places;

static places list_places(json_t *root)
{
	places found = {0};
	BH_PUSH(found, (struct place){NULL, root});
	for (size_t done = 0; done < found.count; done++) {
		json_t *parent = found.at[done].value;
		for (size_t i = 0; i < json_array_size(parent); i++)
			BH_PUSH(found, (struct place){parent, json_array_get(parent, i), NULL, i});
		for (void *at = json_object_iter(parent); at;
		     at = json_object_iter_next(parent, at))
			BH_PUSH(found, (struct place){parent, json_object_iter_value(at),
						      json_object_iter_key(at)});
	}
	return found;
}

static json_t *wrong_value(struct fake *dice, const json_t *value, const json_t *other)
{
	if (!fake_random(dice, 8))
		return json_deep_copy(other);
	if (json_is_string(value) && fake_random(dice, 8)) {
		BH_AUTO_TEXT bh_text text = {0};
		bh_text_append(&text, json_string_value(value), json_string_length(value));
		mutate_bytes(&text);
		json_t *string = json_stringn(text.at, text.count);
		return string ? string : json_string("");
	}
	if (json_is_boolean(value))
		return json_boolean(json_is_false(value));
	const json_int_t numbers[] = {json_integer_value(value), json_integer_value(other)};
	return fake_random(dice, 8) ? json_integer((json_int_t)wrong_word(dice, numbers, 2, 0))
				    : json_null();
}

// Removes or replaces one value.
static void mutate_json(struct fake *dice, bh_text *text)
{
	json_auto_t *root = json_loadb(text->at, text->count, JSON_ALLOW_NUL, NULL);
	places all = list_places(root);
	struct place place = all.at[fake_random(dice, all.count)];
	json_t *other = all.at[fake_random(dice, all.count)].value;
	free(all.at);
	if (!place.parent) {
		mutate_bytes(text);
		return;
	}
	if (!place.key)
		json_array_set_new(place.parent, place.index,
				   wrong_value(dice, place.value, other));
	else if (fake_random(dice, 8))
		json_object_set_new(place.parent, place.key, wrong_value(dice, place.value, other));
	else
		json_object_del(place.parent, place.key);
	BH_AUTO_FREE char *dumped = json_dumps(root, JSON_COMPACT);
	text->count = 0;
	bh_text_add(text, dumped);
}

static size_t hand_back(const bh_text *mutant, uint8_t *data, size_t size, size_t max_size)
{
	if (!mutant->count || mutant->count > max_size)
		return LLVMFuzzerMutate(data, size, max_size);
	memcpy(data, mutant->at, mutant->count);
	return mutant->count;
}

size_t mutate_lines(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	struct fake dice = {.seed = seed};
	if (!size || !fake_random(&dice, 8))
		return LLVMFuzzerMutate(data, size, max_size);
	size_t start = fake_random(&dice, size);
	size_t end = start;
	while (start && data[start - 1] != '\n')
		start--;
	while (end < size && data[end] != '\n')
		end++;
	BH_AUTO_TEXT bh_text line = {0};
	BH_AUTO_TEXT bh_text mutant = {0};
	bh_text_append(&line, data + start, end - start);
	mutate_json(&dice, &line);
	// Now and then the line stays, with its mutant after it.
	bh_text_append(&mutant, data, fake_random(&dice, 16) ? start : bh_min(end + 1, size));
	bh_text_append(&mutant, line.at, line.count);
	bh_text_append(&mutant, data + end, size - end);
	return hand_back(&mutant, data, size, max_size);
}

static void mutate_unit(struct fake *dice, struct bh_unit_entry *unit, bh_text *bytes)
{
	if (!fake_random(dice, 16))
		mutate_words(dice, unit, offsetof(struct bh_unit_entry, offset) / BH_WORD);
	else if (unit->kind == BH_UNIT_NODE || unit->kind == BH_UNIT_SIZES)
		mutate_json(dice, bytes);
	else if (unit->kind < BH_UNIT_LISTS && fake_random(dice, 8))
		mutate_words(dice, bytes->at, bytes->count / BH_WORD);
	else
		mutate_bytes(bytes);
}

size_t mutate_stream(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	struct fake dice = {.seed = seed};
	unit_entries units = stream_units(data, size);
	// Half the time each unit has the same chance, and otherwise each byte.
	uint64_t offset = units.count && fake_random(&dice, 2)
				  ? units.at[fake_random(&dice, units.count)].offset
				  : fake_random(&dice, size + 1);
	BH_AUTO_TEXT bh_text mutant = {0};
	BH_EACH(unit, units) {
		BH_AUTO_TEXT bh_text bytes = {0};
		bh_text_append(&bytes, data + unit->offset, unit->size);
		if (offset - unit->offset < unit->size)
			mutate_unit(&dice, unit, &bytes);
		unit->offset = mutant.count;
		unit->size = bytes.count;
		bh_text_append(&mutant, bytes.at, bytes.count);
	}
	bh_text_append(&mutant, units.at, units.count * sizeof(*units.at));
	free(units.at);
	return hand_back(&mutant, data, size, max_size);
}

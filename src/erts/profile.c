#include "erts/profile.h"

#include <stdio.h>

#define WIDEST_FIELD 24 // an MFA

static const struct bh_profile shipped[] = {
#include "erts/shipped.inc"
};

// A patch inherits the layout of those before it, so the newest that is not newer comes first.
static uint64_t distance(const struct bh_profile *profile, uint64_t rank)
{
	uint64_t own = bh_version_rank(profile->erts);
	return own <= rank ? rank - own : own;
}

static int compare_distance(const void *a, const void *b, void *rank)
{
	return bh_order(distance(a, *(uint64_t *)rank), distance(b, *(uint64_t *)rank));
}

void bh_profiles_shipped(const struct bh_version *version, bh_profiles *profiles)
{
	size_t first = profiles->count;
	for (size_t i = 0; i < BH_COUNT(shipped); i++) {
		if (shipped[i].release == version->release)
			BH_PUSH(*profiles, shipped[i]);
	}
	uint64_t rank = bh_version_rank(version->erts);
	if (profiles->count > first)
		qsort_r(profiles->at + first, profiles->count - first, sizeof(*profiles->at),
			compare_distance, &rank);
}

json_t *bh_profile_to_json(const struct bh_profile *profile)
{
	json_t *values = json_object();
#define X(name) json_object_set_new(values, #name, json_integer(profile->name));
	BH_PROFILE_FIELDS(X)
#undef X
	return json_pack("{s:i, s:s, s:o}", "otp_release", profile->release, "erts", profile->erts,
			 "values", values);
}

static struct bh_error *get_value(const json_t *values, const char *name, uint32_t *value)
{
	const json_t *number = json_object_get(values, name);
	if (!json_is_integer(number) || (uint64_t)json_integer_value(number) > BH_LARGEST_PROCESS)
		return bh_error_create(BH_CORRUPT, "the profile has no usable value for %s", name);
	*value = (uint32_t)json_integer_value(number);
	return NULL;
}

struct bh_error *bh_profile_from_json(const json_t *json, struct bh_profile *profile)
{
	static const struct {
		const char *name;
		size_t offset;
	} fields[] = {
#define X(name) {#name, offsetof(struct bh_profile, name)},
		BH_PROFILE_FIELDS(X)
#undef X
	};
	const char *erts = json_string_value(json_object_get(json, "erts"));
	*profile = (struct bh_profile){
		.release = (unsigned)json_integer_value(json_object_get(json, "otp_release"))};
	if (!erts || erts[strspn(erts, "0123456789.")] || !bh_release_find(profile->release))
		return bh_error_create(BH_CORRUPT, "the profile names no supported release");
	snprintf(profile->erts, sizeof(profile->erts), "%s", erts);
	for (size_t i = 0; i < BH_COUNT(fields); i++)
		BH_TRY(get_value(json_object_get(json, "values"), fields[i].name,
				 (uint32_t *)((char *)profile + fields[i].offset)));
	return bh_profile_check_ranges(profile);
}

struct bh_error *bh_profile_check_ranges(const struct bh_profile *profile)
{
	bool fits = profile->process_size <= BH_LARGEST_PROCESS &&
		    profile->process_size % BH_WORD == 0 && profile->tie_size >= 40 &&
		    profile->tie_size <= 64 && profile->tie_size % BH_WORD == 0;
	// No two fields share a byte. All but these have a word to themselves.
	const uint32_t narrow[] = {profile->trace_flags, profile->flags, profile->state,
				   profile->arity, profile->minor_collections};
	bool is_taken[BH_LARGEST_PROCESS + BH_WORD] = {0};
#define X(name) profile->name,
	const uint32_t offsets[] = {BH_PROCESS_FIELDS(X)};
#undef X
	for (size_t i = 0; i < BH_COUNT(offsets) && fits; i++) {
		size_t width = offsets[i] ? BH_WORD : 0;
		for (size_t k = 0; k < BH_COUNT(narrow); k++)
			width = narrow[k] == offsets[i] ? 1 : width;
		fits = offsets[i] + WIDEST_FIELD <= profile->process_size &&
		       offsets[i] % bh_max(width, 1) == 0;
		for (size_t at = offsets[i]; fits && at < offsets[i] + width; at++) {
			fits = !is_taken[at];
			is_taken[at] = true;
		}
	}
	return fits ? NULL : bh_error_create(BH_CORRUPT, "the profile has an impossible value");
}

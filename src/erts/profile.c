#include "erts/profile.h"

#include <stdio.h>

#define WIDEST_FIELD 24 // an MFA

static const struct bh_profile shipped[] = {
#include "erts/shipped.inc"
};

static const char *const flavors[BH_FLAVORS] = {"jit", "plain_jit", "interpreter"};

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

// From OTP 25 a frame pointer follows the stack pointer, in builds that could use one.
static struct bh_profile without_frame_pointer(struct bh_profile profile)
{
	uint32_t place = profile.stack_top;
#define X(name) profile.name -= profile.name > place ? BH_WORD : 0;
	BH_PROCESS_FIELDS(X)
	X(process_size)
#undef X
	return profile;
}

// Only the JIT has tables for coverage, from OTP 27, and for the debugger, from 28.
static struct bh_profile in_flavor(struct bh_profile profile, enum bh_flavor flavor)
{
	profile.flavor = flavor;
	if (flavor == BH_INTERPRETER && profile.release >= 27)
		profile.code_functions -= (profile.release == 27 ? 5 : 6) * BH_WORD;
	return profile;
}

void bh_profiles_shipped(const struct bh_version *version, bh_profiles *profiles)
{
	struct bh_profile own[BH_COUNT(shipped)];
	size_t count = 0;
	for (size_t i = 0; i < BH_COUNT(shipped); i++) {
		if (shipped[i].release == version->release)
			own[count++] = in_flavor(shipped[i], version->flavor);
	}
	uint64_t rank = bh_version_rank(version->erts);
	qsort_r(own, count, sizeof(*own), compare_distance, &rank);
	bool has_choice = version->release >= 25;
	bool is_likely_without = version->flavor != BH_JIT || version->processor == BH_ARM64;
	for (size_t i = 0; i < (has_choice ? 2 : 1) * count; i++) {
		bool is_without = has_choice && (i < count) == is_likely_without;
		BH_PUSH(*profiles,
			is_without ? without_frame_pointer(own[i % count]) : own[i % count]);
	}
}

json_t *bh_profile_to_json(const struct bh_profile *profile)
{
	json_t *values = json_object();
#define X(name) json_object_set_new(values, #name, json_integer(profile->name));
	BH_PROFILE_FIELDS(X)
#undef X
	return json_pack("{s:i, s:s, s:s, s:o}", "otp_release", profile->release, "erts",
			 profile->erts, "flavor", flavors[profile->flavor], "values", values);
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
	const char *flavor = json_string_value(json_object_get(json, "flavor"));
	while (flavor && strcmp(flavor, flavors[profile->flavor]) != 0) {
		if (++profile->flavor == BH_FLAVORS)
			return bh_error_create(BH_CORRUPT, "the profile names no known flavor");
	}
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

#include "beam/file.h"

#include "term/etf.h"

#include <nettle/md5.h>
#include <unistd.h>
#include <zlib.h>

#define FUN_ENTRY_BYTES 24

bool bh_beam_load(int fd, bh_text *file)
{
	gzFile stream = fd < 0 ? NULL : gzdopen(fd, "rb");
	file->count = 0;
	if (!stream) {
		if (fd >= 0)
			close(fd);
		return false;
	}
	int got = 0;
	do {
		file->count += (size_t)got;
		BH_RESERVE(*file, 64 * BH_KIB);
		got = gzread(stream, file->at + file->count, 64 * BH_KIB);
	} while (got > 0 && file->count < BH_LARGEST_BEAM);
	gzclose(stream);
	return !got;
}

struct bh_bytes bh_beam_chunk(struct bh_bytes file, const char *name)
{
	for (size_t at = 12; at + 8 <= file.size;) {
		uint64_t size = bh_etf_number(file.at + at + 4, 4);
		if (size > file.size - at - 8)
			break;
		if (!memcmp(file.at + at, name, 4))
			return (struct bh_bytes){file.at + at + 8, size};
		at += 8 + bh_round_up(size, 4);
	}
	return (struct bh_bytes){0};
}

// The last word of each entry in the table of funs counts as zero.
static void add_funs(struct md5_ctx *sum, struct bh_bytes chunk)
{
	for (size_t at = 0; at + 4 <= chunk.size; at += 4)
		md5_update(sum, 4,
			   (const uint8_t *)(at && at % FUN_ENTRY_BYTES == 0 ? "\0\0\0"
									     : chunk.at + at));
}

// Each release sums the first so many of these chunks.
void bh_beam_checksums(struct bh_bytes file, char sums[BH_CHECKSUM_FORMS][BH_CHECKSUM_BYTES])
{
	static const char *const names[] = {"AtU8", "Code", "StrT", "ImpT", "ExpT",
					    "FunT", "LitT", "Meta", "Recs", "DbgB"};
	const size_t first = BH_COUNT(names) - BH_CHECKSUM_FORMS;
	struct md5_ctx sum;
	md5_init(&sum);
	for (size_t i = 0; i < BH_COUNT(names); i++) {
		struct bh_bytes chunk = bh_beam_chunk(file, names[i]);
		if (!strcmp(names[i], "FunT"))
			add_funs(&sum, chunk);
		else if (chunk.size)
			md5_update(&sum, chunk.size, (const uint8_t *)chunk.at);
		struct md5_ctx so_far = sum;
		if (i >= first)
			md5_digest(&so_far, BH_CHECKSUM_BYTES, (uint8_t *)sums[i - first]);
	}
}

bool bh_take_atom(struct bh_bytes *input, const char *name)
{
	struct bh_etf_token token;
	return bh_etf_next(input, &token) && bh_etf_is_atom(token.tag) &&
	       bh_bytes_are(token.text, name);
}

bool bh_take_tuple(struct bh_bytes *input, uint64_t least_size)
{
	struct bh_etf_token token;
	return bh_etf_next(input, &token) && token.tag == BH_ETF_SMALL_TUPLE &&
	       token.length >= least_size;
}

// {elixir_v1, #{definitions := Definitions}, Specs}
static bool seek_definitions(struct bh_bytes *input)
{
	struct bh_etf_token map;
	if (!bh_take_tuple(input, 3) || !bh_take_atom(input, "elixir_v1") ||
	    !bh_etf_next(input, &map) || map.tag != BH_ETF_MAP)
		return false;
	for (uint64_t i = 0; i < map.length; i++) {
		if (bh_take_atom(input, "definitions"))
			return true;
		if (!bh_etf_skip(input, 1))
			break;
	}
	return false;
}

// {debug_info_v1, erl_abstract_code, {Forms, Options}} or {debug_info_v1, elixir_erl, Data}
static void find_forms(struct bh_forms *forms, struct bh_bytes input)
{
	struct bh_etf_token token;
	if (!bh_take_tuple(&input, 3) || !bh_take_atom(&input, "debug_info_v1") ||
	    !bh_etf_next(&input, &token) || !bh_etf_is_atom(token.tag))
		return;
	bool is_elixir = bh_bytes_are(token.text, "elixir_erl");
	bool is_found = is_elixir ? seek_definitions(&input)
				  : bh_bytes_are(token.text, "erl_abstract_code") &&
					    bh_take_tuple(&input, 2);
	if (!is_found || !bh_etf_next(&input, &token) || token.tag != BH_ETF_LIST)
		return;
	forms->language = is_elixir ? BH_ELIXIR : BH_ERLANG;
	forms->terms = input;
	forms->count = token.length;
}

void bh_forms_init(struct bh_forms *forms, struct bh_bytes file)
{
	*forms = (struct bh_forms){0};
	struct bh_bytes chunk = bh_beam_chunk(file, "Dbgi");
	if (chunk.size <= 6)
		return;
	if (chunk.at[1] != BH_ETF_COMPRESSED) {
		find_forms(forms, (struct bh_bytes){chunk.at + 1, chunk.size - 1});
		return;
	}
	uLongf size = bh_min(bh_etf_number(chunk.at + 2, 4), BH_LARGEST_BEAM);
	forms->inflated = bh_alloc(size, 1);
	if (uncompress((Bytef *)forms->inflated, &size, (const Bytef *)chunk.at + 6,
		       chunk.size - 6) == Z_OK)
		find_forms(forms, (struct bh_bytes){forms->inflated, size});
}

void bh_forms_deinit(struct bh_forms *forms)
{
	free(forms->inflated);
}

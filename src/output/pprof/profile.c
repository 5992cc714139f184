#include "output/pprof/profile.h"

#include "base/units.h"
#include "base/utf8.h"

#include <messages.pb-c.h>
#include <xxhash.h>
#define ZLIB_CONST
#include <zlib.h>

#define BLOCK_BYTES (64 * BH_KIB)
#define GZIP_WINDOW (16 + MAX_WBITS)
#define ZLIB_MEMORY_LEVEL 8
#define MAPPING_ID 1

void bh_pprof_deinit(struct bh_pprof *profile)
{
	bh_pool_deinit(&profile->texts);
	bh_arena_deinit(&profile->stacks);
	free(profile->comments.at);
	free(profile->functions.at);
	free(profile->locations.at);
	free(profile->samples.at);
	bh_map_deinit(&profile->function_index);
	bh_map_deinit(&profile->location_index);
	bh_map_deinit(&profile->sample_index);
}

static uint32_t number_text(struct bh_pprof *profile, const char *text)
{
	BH_AUTO_TEXT bh_text safe = {0};
	if (!profile->texts.texts.count)
		bh_pool_number(&profile->texts, "");
	bh_text_escape(&safe, bh_bytes_of(text), 0);
	return bh_pool_number(&profile->texts, bh_text_string(&safe));
}

uint64_t bh_pprof_location(struct bh_pprof *profile, const char *name, const char *file,
			   uint64_t line)
{
	struct bh_pprof_function named = {number_text(profile, name), number_text(profile, file)};
	const struct bh_pprof_function *function =
		BH_INDEXED(profile->functions, &profile->function_index,
			   (uint64_t)named.name << 32 | named.file, named);
	struct bh_pprof_location placed = {(uint64_t)(function - profile->functions.at) + 1, line};
	const struct bh_pprof_location *location =
		BH_INDEXED(profile->locations, &profile->location_index,
			   XXH3_64bits(&placed, sizeof(placed)), placed);
	return (uint64_t)(location - profile->locations.at) + 1;
}

int64_t *bh_pprof_sample(struct bh_pprof *profile, const bh_words *stack,
			 const struct bh_pprof_label labels[BH_MOST_LABELS])
{
	struct bh_pprof_sample fresh = {.depth = stack->count};
	for (size_t i = 0; labels && i < BH_MOST_LABELS; i++) {
		fresh.labels[i][0] = number_text(profile, labels[i].key);
		fresh.labels[i][1] = number_text(profile, labels[i].value);
	}
	size_t size = stack->count * sizeof(*stack->at);
	uint64_t key = XXH3_64bits_withSeed(stack->at, size,
					    XXH3_64bits(fresh.labels, sizeof(fresh.labels)));
	struct bh_pprof_sample *sample =
		BH_INDEXED(profile->samples, &profile->sample_index, key, fresh);
	if (!sample->stack && size)
		sample->stack = bh_arena_copy(&profile->stacks, stack->at, size);
	return sample->values;
}

void bh_pprof_comment(struct bh_pprof *profile, const char *text)
{
	BH_PUSH(profile->comments, number_text(profile, text));
}

struct packer {
	ProtobufCBuffer buffer;
	struct bh_output *output;
	z_stream stream;
	bh_text waiting;
	struct bh_error *error;
};

static void compress_waiting(struct packer *packer, int mode)
{
	Bytef block[BLOCK_BYTES];
	z_stream *stream = &packer->stream;
	stream->next_in = (const Bytef *)packer->waiting.at;
	stream->avail_in = (uInt)packer->waiting.count;
	for (stream->avail_out = 0; !stream->avail_out && !packer->error;) {
		stream->next_out = block;
		stream->avail_out = sizeof(block);
		deflate(stream, mode);
		packer->error =
			bh_output_write(packer->output, block, sizeof(block) - stream->avail_out);
	}
	packer->waiting.count = 0;
}

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
	struct packer *packer = BH_CONTAINER(buffer, struct packer, buffer);
	bh_text_append(&packer->waiting, bytes, size);
	if (packer->waiting.count >= BLOCK_BYTES)
		compress_waiting(packer, Z_NO_FLUSH);
}

// Messages that follow each other read as one, with their lists joined. So each element is packed
// as a profile of its own, and the whole is never in memory twice.
#define PACK_ONE(packer, list, element)                                                            \
	do {                                                                                       \
		Bh__Pprof__Profile part = BH__PPROF__PROFILE__INIT;                                \
		part.n_##list = 1;                                                                 \
		part.list = (__typeof__(element) *[]){&(element)};                                 \
		bh__pprof__profile__pack_to_buffer(&part, &(packer)->buffer);                      \
	} while (0)

static void pack_samples(struct packer *packer, struct bh_pprof *profile)
{
	BH_EACH(own, profile->samples) {
		Bh__Pprof__Sample sample = BH__PPROF__SAMPLE__INIT;
		Bh__Pprof__Label labels[BH_MOST_LABELS];
		Bh__Pprof__Label *listed[BH_MOST_LABELS];
		for (size_t i = 0; i < BH_MOST_LABELS; i++) {
			bh__pprof__label__init(&labels[i]);
			labels[i].key_text = own->labels[i][0];
			labels[i].value_text = own->labels[i][1];
			if (labels[i].value_text)
				listed[sample.n_labels++] = &labels[i];
		}
		sample.labels = listed;
		sample.n_location_ids = own->depth;
		sample.location_ids = own->stack;
		sample.n_values = profile->measure_count;
		sample.values = own->values + profile->first_measure;
		PACK_ONE(packer, samples, sample);
	}
}

// With a mapping that has functions, pprof looks for no executable. With no system name, it does
// not take a function's name for C++, and strip it of what stands in brackets.
static void pack_places(struct packer *packer, struct bh_pprof *profile)
{
	Bh__Pprof__Mapping mapping = BH__PPROF__MAPPING__INIT;
	mapping.id = MAPPING_ID;
	mapping.file_text = number_text(profile, "beam.smp");
	mapping.has_functions = true;
	PACK_ONE(packer, mappings, mapping);
	for (size_t i = 0; i < profile->locations.count; i++) {
		Bh__Pprof__Line line = BH__PPROF__LINE__INIT;
		line.function_id = profile->locations.at[i].function;
		line.line = (int64_t)profile->locations.at[i].line;
		Bh__Pprof__Location location = BH__PPROF__LOCATION__INIT;
		location.id = i + 1;
		location.mapping_id = MAPPING_ID;
		location.n_lines = 1;
		location.lines = (Bh__Pprof__Line *[]){&line};
		PACK_ONE(packer, locations, location);
	}
	for (size_t i = 0; i < profile->functions.count; i++) {
		Bh__Pprof__Function function = BH__PPROF__FUNCTION__INIT;
		function.id = i + 1;
		function.name_text = profile->functions.at[i].name;
		function.file_text = profile->functions.at[i].file;
		PACK_ONE(packer, functions, function);
	}
}

struct bh_error *bh_pprof_write(struct bh_pprof *profile, struct bh_output *output)
{
	struct packer packer = {{append}, output};
	if (deflateInit2(&packer.stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
			 ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		bh_out_of_memory(0);
	for (size_t i = 0; i < profile->measure_count; i++) {
		const struct bh_pprof_measure *own = &profile->measures[profile->first_measure + i];
		Bh__Pprof__Measure measure = BH__PPROF__MEASURE__INIT;
		measure.name_text = number_text(profile, own->name);
		measure.unit_text = number_text(profile, own->unit);
		PACK_ONE(&packer, measures, measure);
	}
	pack_samples(&packer, profile);
	pack_places(&packer, profile);
	Bh__Pprof__Profile rest = BH__PPROF__PROFILE__INIT;
	// Pyroscope makes these a part of the type's name: memory:inuse_space:bytes:space:bytes.
	Bh__Pprof__Measure period = BH__PPROF__MEASURE__INIT;
	period.name_text = number_text(profile, "space");
	period.unit_text = number_text(profile, "bytes");
	rest.period_measure = &period;
	rest.taken_ns = (int64_t)(profile->taken_at * BH_SECOND);
	rest.duration_ns = (int64_t)profile->duration_ns;
	rest.n_comment_texts = profile->comments.count;
	rest.comment_texts = (int64_t *)profile->comments.at;
	rest.default_measure_text = number_text(profile, profile->default_measure);
	rest.n_texts = profile->texts.texts.count;
	rest.texts = profile->texts.texts.at;
	bh__pprof__profile__pack_to_buffer(&rest, &packer.buffer);
	compress_waiting(&packer, Z_FINISH);
	deflateEnd(&packer.stream);
	bh_text_deinit(&packer.waiting);
	return packer.error;
}

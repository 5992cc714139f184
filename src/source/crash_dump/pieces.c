// Goes through the lines of a heap. A large one is cut into pieces that several threads parse, and
// that are then appended in order, so the result is word for word what one thread builds.
#include "base/budget.h"
#include "base/parallel.h"
#include "source/crash_dump/heap.h"
#include "source/crash_dump/links.h"

#include <pthread.h>

#define PIECE_BYTES (256 * BH_KIB) // what is parsed stays in the processor's cache
#define RELEASE_STEP (8 * BH_MIB)
#define MOST_JOBS 6 // more would only wait for their turn

struct line {
	bh_addr address;
	bh_term term;          // BH_NONE if it has to be parsed again, in its turn
	uint32_t end;          // of its text, from the piece's start
	uint32_t words, links; // the piece's counts after it
};

struct piece {
	struct bh_dump_builder *scratch;
	const char *start;
	BH_VEC(struct line) lines;
};

struct relay {
	struct bh_dump_builder *builder;
	struct bh_text_cursor whole, rest;
	const char *released;
	struct piece *pieces; // for each job
	pthread_mutex_t lock;
	pthread_cond_t has_turned;
	size_t turn; // the piece that is appended next
};

// A term can be moved if it is one box or cell at most, needs none of the process's binaries, is no
// resource, and has its line's end in the piece.
static bh_term take_movable(struct bh_dump_builder *scratch, struct bh_text_cursor *text)
{
	struct bh_text_cursor ahead = *text;
	if (bh_eat(&ahead, "Yc") || bh_eat(&ahead, "Ys"))
		return BH_NONE;
	size_t first = scratch->terms.words.count;
	scratch->tally.resource_count = 0;
	bh_term term = bh_take_object(scratch, text);
	if (scratch->tally.resource_count)
		return BH_NONE;
	bool is_alone = scratch->terms.newest == first || scratch->terms.words.count == first;
	return is_alone && !scratch->lacks_terms && bh_left(*text) ? term : BH_NONE;
}

// Takes the whole lines of `text`. An atom may hold a line end, so its start is only a guess.
static void parse(struct piece *piece, struct bh_text_cursor text)
{
	struct bh_dump_builder *scratch = piece->scratch;
	bh_dump_builder_begin(scratch);
	piece->lines.count = 0;
	const char *last = memrchr(text.at, '\n', bh_left(text));
	text.end = last ? last + 1 : text.at;
	bh_take_until(&text, '\n');
	piece->start = text.at;
	while (text.at < text.end && scratch->terms.words.count <= PIECE_BYTES) {
		size_t words = scratch->terms.words.count;
		size_t links = scratch->links.count;
		bh_addr address = bh_take_hex(&text);
		bh_term term = bh_eat(&text, ":") ? take_movable(scratch, &text) : BH_NONE;
		if (!term) {
			scratch->terms.words.count = words;
			scratch->links.count = links;
			scratch->lacks_terms = false;
		}
		if (!bh_eat(&text, "\n"))
			bh_take_until(&text, '\n');
		BH_PUSH(piece->lines, (struct line){.address = address,
						    .term = term,
						    .end = (uint32_t)(text.at - piece->start),
						    .words = (uint32_t)scratch->terms.words.count,
						    .links = (uint32_t)scratch->links.count});
	}
}

// Lines that can all be moved. `before` is the one in front of them.
static void move_lines(struct bh_dump_builder *builder, const struct bh_dump_builder *scratch,
		       struct line before, const struct line *line, const struct line *end)
{
	size_t count = end[-1].words - before.words;
	size_t first = bh_add_words(&builder->terms, count);
	if (count)
		memcpy(builder->terms.words.at + first, scratch->terms.words.at + before.words,
		       count * BH_WORD);
	uint64_t shift = first - before.words;
	uint64_t distance = builder->terms.base - scratch->terms.base + shift * BH_WORD;
	for (size_t next = before.links; line < end; line++) {
		size_t link = bh_expect(builder, line->address);
		for (; next < line->links; next++)
			BH_PUSH(builder->links, (uint32_t)(scratch->links.at[next] + shift));
		bh_term term = line->term + (bh_is_pointer(line->term) ? distance : 0);
		bh_place_object(builder, (struct bh_built){line->address, term}, link);
	}
}

// Whatever the piece did not take, or took from a wrong start, is parsed here.
static void append(struct relay *relay, const struct piece *piece)
{
	struct bh_dump_builder *builder = relay->builder;
	const struct line *end = piece->lines.at;
	struct line before = {0};
	for (size_t left = piece->lines.count; left; before = end[-1]) {
		const struct line *first = end;
		do
			end++;
		while (--left && first->term && end->term);
		const char *start = piece->start + before.end;
		bh_build_lines(builder, &relay->rest, start);
		if (relay->rest.at != start || !first->term ||
		    !bh_has_room(builder, end[-1].words - before.words, (size_t)(end - first)))
			continue;
		move_lines(builder, piece->scratch, before, first, end);
		relay->rest.at = piece->start + end[-1].end;
	}
}

static void release_behind(struct relay *relay)
{
	const struct bh_dump *dump = relay->builder->dump;
	if ((size_t)(relay->rest.at - relay->released) < bh_budget_scale(RELEASE_STEP))
		return;
	bh_dump_release(dump, (struct bh_section){relay->released - dump->text.at,
						  relay->rest.at - dump->text.at});
	relay->released = relay->rest.at;
}

static struct bh_error *run_piece(void *context, size_t index, unsigned worker)
{
	struct relay *relay = context;
	struct piece *piece = &relay->pieces[worker];
	if (!piece->scratch)
		piece->scratch = bh_dump_builder_create(relay->builder->dump);
	const char *start = relay->whole.at + index * PIECE_BYTES;
	parse(piece, (struct bh_text_cursor){start, start + PIECE_BYTES});
	pthread_mutex_lock(&relay->lock);
	while (relay->turn != index)
		pthread_cond_wait(&relay->has_turned, &relay->lock);
	pthread_mutex_unlock(&relay->lock);
	append(relay, piece);
	bh_build_lines(relay->builder, &relay->rest, start + PIECE_BYTES);
	release_behind(relay);
	pthread_mutex_lock(&relay->lock);
	relay->turn++;
	pthread_cond_broadcast(&relay->has_turned);
	pthread_mutex_unlock(&relay->lock);
	return NULL;
}

static void run_pieces(struct relay *relay, unsigned jobs)
{
	relay->pieces = bh_alloc(jobs, sizeof(*relay->pieces));
	bh_error_destroy(bh_parallel(jobs, bh_left(relay->whole) / PIECE_BYTES, run_piece, relay));
	for (unsigned i = 0; i < jobs; i++) {
		bh_dump_builder_destroy(relay->pieces[i].scratch);
		free(relay->pieces[i].lines.at);
	}
	free(relay->pieces);
}

void bh_build_objects(struct bh_dump_builder *builder, struct bh_text_cursor text, unsigned jobs)
{
	struct relay relay = {.builder = builder,
			      .whole = text,
			      .rest = text,
			      .released = text.at,
			      .lock = PTHREAD_MUTEX_INITIALIZER,
			      .has_turned = PTHREAD_COND_INITIALIZER};
	// A count can promise more than there is. No real heap has two words for each character.
	builder->most_words = bh_min(bh_left(text) * 2 + BH_KIB, BH_MOST_BUILT_WORDS);
	if (jobs > 1 && bh_left(text) >= 2 * PIECE_BYTES)
		run_pieces(&relay, (unsigned)bh_min(jobs, MOST_JOBS));
	while (bh_left(relay.rest) && bh_has_room(builder, 0, 1)) {
		bh_build_lines(builder, &relay.rest,
			       relay.rest.at +
				       bh_min(bh_left(relay.rest), bh_budget_scale(RELEASE_STEP)));
		release_behind(&relay);
	}
	builder->lacks_terms |= relay.rest.at < text.end;
	bh_link_rest(builder);
}

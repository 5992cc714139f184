// The values that are looked for, with or without {ok, ...} around them:
//
//   allocations  {Start, Unscanned, #{Origin => #{Type => Histogram}}}
//   carriers     {Start, [Carrier]}
//   a carrier    {Allocator, Size, Unscanned, BlockBytes, BlockCount, InPool, Histogram}  OTP 21,
//   22
//                {Allocator, InPool, Size, Unscanned, [{Type, Count, Bytes}], Histogram}  OTP 23 on
//
// Each level has its own function, so nothing recurses, and deeper nesting is refused at its first
// bracket. All else in the text is passed over.
#include "paste/paste.h"

#include "paste/scanner.h"

#include <ctype.h>
#include <inttypes.h>

// The limits of `instrument` itself.
#define MOST_BUCKETS 32
#define LARGEST_START ((uint64_t)1 << 28)

#define FIRST_WITH_DOCUMENTED_BUCKETS 27
#define TELLING_BUCKETS 8 // a tuple of so many numbers is taken for a stray histogram
#define LONGEST_NAME 255

struct parser {
	struct bh_scanner scanner;
	struct bh_paste *paste;
	struct bh_pasted_result result; // under way
	bool is_carriers;
	size_t width;        // of this result's histograms, once one has been whole
	const char *settled; // the search goes on from here if the result breaks off
	const char *counted; // `line` is the line of this
	uint64_t line;
	uint64_t row_count, weight; // of all results, to hold against the limits
	bool has_stray_histogram;
	bh_text word;
};

struct buckets {
	uint64_t counts[MOST_BUCKETS];
	size_t width;
	bool is_whole;
};

static uint64_t line_of(struct parser *parser, const char *at)
{
	for (; parser->counted < at; parser->counted++)
		parser->line += *parser->counted == '\n';
	for (; parser->counted > at; parser->counted--)
		parser->line -= parser->counted[-1] == '\n';
	return parser->line;
}

static const char *keep(struct bh_paste *paste, bh_text *word)
{
	const char *string = bh_text_string(word);
	const char *copy = bh_arena_copy(&paste->names, string, word->count + 1);
	word->count = 0;
	return copy;
}

static bool is_within_limits(const struct parser *parser)
{
	return parser->weight < BH_SCAN_HUGE && parser->row_count <= BH_PASTE_MOST_ROWS;
}

// Every figure passes through here, so that later sums need no checks.
static void weigh(struct parser *parser, uint64_t count, uint64_t bytes)
{
	uint64_t product = 0;
	if (__builtin_mul_overflow(count, bytes, &product) || product > BH_SCAN_HUGE)
		product = BH_SCAN_HUGE;
	parser->weight = bh_min(parser->weight + product, BH_SCAN_HUGE);
	parser->scanner.is_stuck |= !is_within_limits(parser);
}

static void count_row(struct parser *parser)
{
	parser->row_count++;
	if (!parser->scanner.is_stuck)
		parser->settled = parser->scanner.at;
	parser->scanner.is_stuck |= !is_within_limits(parser);
}

static bool number_field(struct bh_scanner *scanner, uint64_t *number)
{
	return bh_scan_field(scanner) && bh_scan_number(scanner, number);
}

static bool atom_field(struct parser *parser)
{
	parser->word.count = 0;
	return bh_scan_field(&parser->scanner) && bh_scan_atom(&parser->scanner, &parser->word);
}

static void close_tuple(struct bh_scanner *scanner)
{
	if (bh_scan_field(scanner))
		scanner->is_stuck = true;
}

static struct buckets read_buckets(struct bh_scanner *scanner)
{
	struct buckets buckets = {0};
	bool was_elided = scanner->is_elided;
	scanner->is_elided = false;
	if (bh_scan_open(scanner, "{")) {
		for (uint64_t count = 0; number_field(scanner, &count);) {
			if (buckets.width == MOST_BUCKETS)
				scanner->is_stuck = true;
			else
				buckets.counts[buckets.width++] = count;
		}
	}
	buckets.is_whole = !scanner->is_elided && !scanner->is_stuck;
	scanner->is_elided |= was_elided;
	return buckets;
}

// A result's histograms are of one width. One that is not has lost or gained something, and its
// counts would land in the wrong buckets.
static bool fits(struct parser *parser, const struct buckets *buckets)
{
	if (!parser->width && buckets->is_whole)
		parser->width = buckets->width;
	bool is_sound = buckets->is_whole
				? buckets->width && buckets->width == parser->width
				: buckets->width <= (parser->width ? parser->width : MOST_BUCKETS);
	parser->scanner.is_stuck |= !is_sound;
	return is_sound;
}

static struct bh_blocks measure(struct parser *parser, const struct buckets *buckets)
{
	struct bh_blocks sum = {0};
	uint64_t start = parser->result.histogram_start;
	for (size_t i = 0; i < buckets->width; i++) {
		uint64_t count = buckets->counts[i];
		uint64_t end = start << i;
		weigh(parser, count, 2 * end);
		if (!is_within_limits(parser))
			break;
		bh_blocks_add(&sum,
			      (struct bh_blocks){
				      .count = count,
				      .documented = {i ? count * (end / 2) : 0, count * end},
				      .wide = {count * (end - start), count * (2 * end - start)},
			      });
	}
	if (!buckets->is_whole || buckets->counts[buckets->width - 1])
		bh_blocks_leave_open(&sum);
	return sum;
}

static bool read_arrow(struct bh_scanner *scanner)
{
	return bh_scan_take(scanner, "=>") || bh_scan_expect(scanner, ":");
}

static void read_types(struct parser *parser, struct bh_histogram row)
{
	struct bh_scanner *scanner = &parser->scanner;
	if (!bh_scan_open(scanner, "#{"))
		return;
	while (bh_scan_element(scanner, "}")) {
		if (!bh_scan_atom(scanner, &parser->word) || !read_arrow(scanner))
			return;
		struct buckets buckets = read_buckets(scanner);
		if (!fits(parser, &buckets) || (scanner->is_stuck && !buckets.width))
			return;
		row.type = keep(parser->paste, &parser->word);
		row.is_whole = buckets.is_whole;
		row.blocks = measure(parser, &buckets);
		BH_PUSH(parser->result.histograms, row);
		count_row(parser);
	}
}

static void read_function(struct bh_scanner *scanner, bh_text *word)
{
	uint64_t arity = 0;
	bool has_more = bh_scan_open(scanner, "{") && bh_scan_field(scanner) &&
			bh_scan_atom(scanner, word) && bh_scan_field(scanner);
	if (has_more)
		BH_PUSH(*word, ':');
	if (has_more && bh_scan_atom(scanner, word) && number_field(scanner, &arity)) {
		bh_text_printf(word, "/%" PRIu64, arity);
		close_tuple(scanner);
	} else {
		bh_text_add(word, "...");
	}
}

static void read_origins(struct parser *parser)
{
	struct bh_scanner *scanner = &parser->scanner;
	if (!bh_scan_open(scanner, "#{"))
		return;
	while (bh_scan_element(scanner, "}")) {
		char next = bh_scan_peek(scanner);
		bool is_named = next != '{' && next != '<' && next != '#';
		if (is_named)
			bh_scan_atom(scanner, &parser->word);
		else if (next == '{')
			read_function(scanner, &parser->word);
		else
			bh_scan_identity(scanner, &parser->word);
		if (!read_arrow(scanner))
			return;
		read_types(parser,
			   (struct bh_histogram){.origin = keep(parser->paste, &parser->word),
						 .has_named_origin = is_named});
	}
}

static bool read_pooled(struct bh_scanner *scanner, struct bh_pasted_carrier *carrier)
{
	carrier->is_pooled = bh_scan_take(scanner, "true");
	return carrier->is_pooled || bh_scan_expect(scanner, "false");
}

static bool read_old_carrier(struct parser *parser, struct bh_pasted_carrier *carrier)
{
	struct bh_scanner *scanner = &parser->scanner;
	if (!bh_scan_number(scanner, &carrier->bytes) ||
	    !number_field(scanner, &carrier->unscanned_bytes) ||
	    !number_field(scanner, &carrier->block_bytes))
		return false;
	// These releases may count only the blocks that they scanned.
	carrier->free_bytes =
		bh_less(carrier->bytes, carrier->block_bytes + carrier->unscanned_bytes);
	if (!number_field(scanner, &carrier->block_count) || !bh_scan_field(scanner) ||
	    !read_pooled(scanner, carrier))
		return false;
	parser->paste->buckets = BH_BUCKETS_WIDE;
	return true;
}

static void read_carrier_blocks(struct parser *parser, struct bh_pasted_carrier *carrier)
{
	struct bh_scanner *scanner = &parser->scanner;
	uint64_t total_count = 0;
	uint64_t total_bytes = 0;
	bool was_elided = scanner->is_elided;
	scanner->is_elided = false;
	for (bool is_open = bh_scan_open(scanner, "["); is_open && bh_scan_element(scanner, "]");) {
		uint64_t count = 0;
		uint64_t bytes = 0;
		if (bh_scan_open(scanner, "{") && atom_field(parser) &&
		    number_field(scanner, &count) && number_field(scanner, &bytes))
			close_tuple(scanner);
		else if (!scanner->is_elided)
			scanner->is_stuck = true;
		total_count = bh_min(total_count + count, BH_SCAN_HUGE);
		total_bytes = bh_min(total_bytes + bytes, BH_SCAN_HUGE);
	}
	if (!scanner->is_elided && !scanner->is_stuck) {
		carrier->block_count = total_count;
		carrier->block_bytes = total_bytes;
		carrier->free_bytes = bh_less(carrier->bytes, total_bytes);
	}
	scanner->is_elided |= was_elided;
}

static bool read_new_carrier(struct parser *parser, struct bh_pasted_carrier *carrier)
{
	struct bh_scanner *scanner = &parser->scanner;
	if (!read_pooled(scanner, carrier) || !number_field(scanner, &carrier->bytes) ||
	    !number_field(scanner, &carrier->unscanned_bytes) || !bh_scan_field(scanner))
		return false;
	read_carrier_blocks(parser, carrier);
	return true;
}

static void read_carrier(struct parser *parser)
{
	struct bh_scanner *scanner = &parser->scanner;
	struct bh_pasted_carrier carrier = {.allocator = NULL,
					    .bytes = BH_UNKNOWN,
					    .unscanned_bytes = 0,
					    .block_count = BH_UNKNOWN,
					    .block_bytes = BH_UNKNOWN,
					    .free_bytes = BH_UNKNOWN};
	if (!bh_scan_open(scanner, "{") || !atom_field(parser))
		return;
	// Lists of tagged tuples are common in a shell, and only this tells carriers from them.
	scanner->is_stuck |= !strstr(bh_text_string(&parser->word), "_alloc");
	if (!bh_scan_field(scanner))
		return;
	carrier.allocator = keep(parser->paste, &parser->word);
	bool has_more = isdigit((uint8_t)bh_scan_peek(scanner))
				? read_old_carrier(parser, &carrier)
				: read_new_carrier(parser, &carrier);
	if (has_more && bh_scan_field(scanner)) {
		read_buckets(scanner);
		close_tuple(scanner);
	} else if (!scanner->is_elided) {
		scanner->is_stuck = true;
	}
	if (carrier.bytes == BH_UNKNOWN || scanner->is_stuck)
		return;
	weigh(parser, 1, carrier.bytes + carrier.unscanned_bytes);
	weigh(parser, 1, bh_known(carrier.block_bytes) + bh_known(carrier.block_count));
	parser->result.unscanned_bytes += carrier.unscanned_bytes;
	BH_PUSH(parser->result.carriers, carrier);
	count_row(parser);
}

// False if this is some other term.
static bool read_result(struct parser *parser, bool is_wrapped)
{
	struct bh_scanner *scanner = &parser->scanner;
	struct bh_pasted_result *result = &parser->result;
	if (!bh_scan_open(scanner, "{") || !number_field(scanner, &result->histogram_start) ||
	    !result->histogram_start || result->histogram_start > LARGEST_START ||
	    !bh_scan_field(scanner))
		return false;
	parser->is_carriers = bh_scan_peek(scanner) == '[';
	if (parser->is_carriers) {
		bh_scan_open(scanner, "[");
		while (bh_scan_element(scanner, "]"))
			read_carrier(parser);
	} else {
		if (!bh_scan_number(scanner, &result->unscanned_bytes) || !bh_scan_field(scanner))
			return false;
		read_origins(parser);
	}
	close_tuple(scanner);
	if (result->histograms.count || result->carriers.count) {
		weigh(parser, !parser->is_carriers, result->unscanned_bytes);
		return true;
	}
	return is_wrapped && !scanner->is_stuck && result->unscanned_bytes < BH_SCAN_HUGE &&
	       (scanner->is_elided || !parser->is_carriers);
}

static void result_deinit(struct bh_pasted_result *result)
{
	free(result->histograms.at);
	free(result->carriers.at);
	*result = (struct bh_pasted_result){0};
}

static uint64_t fullness(const struct bh_pasted_result *result)
{
	uint64_t row_count = result->histograms.count + result->carriers.count;
	return row_count && bh_result_is_whole(result) ? UINT64_MAX : row_count;
}

// People who see `...` ask again, so the last of the fullest is the one that they mean.
static void adopt_result(struct parser *parser, const char *start)
{
	struct bh_pasted_result *result = &parser->result;
	struct bh_pasted_result *held =
		parser->is_carriers ? &parser->paste->carriers : &parser->paste->allocations;
	const char *stop = parser->scanner.at;
	while (stop == parser->scanner.end || (stop > start && isspace((uint8_t)*stop)))
		stop--;
	result->line = line_of(parser, start);
	result->stop_line = parser->scanner.is_stuck ? line_of(parser, stop) : 0;
	result->is_elided = parser->scanner.is_elided;
	result->seen_count = ++held->seen_count;
	if (fullness(result) >= fullness(held)) {
		result_deinit(held);
		*held = *result;
		*result = (struct bh_pasted_result){0};
	}
}

static void try_term(struct parser *parser, const char *start)
{
	struct bh_scanner *scanner = &parser->scanner;
	const struct bh_scanner fresh = {.at = start, .end = scanner->end};
	*scanner = fresh;
	parser->settled = start + 1;
	parser->width = parser->word.count = 0;
	// Most brackets of a large file that is no paste end here.
	char first = bh_scan_peek(&(struct bh_scanner){.at = start + 1, .end = scanner->end});
	if (!isdigit((uint8_t)first) && first != 'o' && first != 'e' && first != ':')
		return;
	if (bh_scan_take(scanner, "{error,not_enabled}") ||
	    bh_scan_take(scanner, "{:error,:not_enabled}")) {
		parser->paste->has_refusal = true;
		return;
	}
	bool is_elixir = bh_scan_take(scanner, "{:ok,");
	if (read_result(parser, is_elixir || bh_scan_take(scanner, "{ok,"))) {
		parser->paste->is_elixir |= is_elixir;
		if (!scanner->is_stuck || parser->settled == start + 1)
			parser->settled = scanner->at;
		adopt_result(parser, start);
	} else if (!parser->has_stray_histogram) {
		*scanner = fresh;
		struct buckets buckets = read_buckets(scanner);
		parser->has_stray_histogram = buckets.is_whole && buckets.width >= TELLING_BUCKETS;
	}
	result_deinit(&parser->result);
}

// What follows the first `marker`, as far as it is made of `characters`.
static const char *text_after(struct bh_paste *paste, const char *text, const char *marker,
			      const char *characters)
{
	const char *at = strstr(text, marker);
	size_t length = at ? strspn(at + strlen(marker), characters) : 0;
	if (!length || length > LONGEST_NAME)
		return NULL;
	BH_AUTO_TEXT bh_text word = {0};
	bh_text_append(&word, at + strlen(marker), length);
	return keep(paste, &word);
}

// From a prompt such as "(app@host)1>" or "iex(app@host)1>".
static const char *find_node(struct bh_paste *paste, const char *text)
{
	static const char name[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.@";
	for (const char *at = text; (at = strchr(at, '(')); at++) {
		const char *end = at + 1 + strspn(at + 1, name);
		if (*end == ')' && isalnum((uint8_t)at[1]) && memchr(at, '@', (size_t)(end - at)) &&
		    end[1 + strspn(end + 1, "0123456789")] == '>')
			return text_after(paste, at, "(", name);
	}
	return NULL;
}

// ERTS 10.0 came with OTP 21 and 10.4 with OTP 22. From 11, each release has raised it by one.
static uint64_t release_of_erts(const char *erts)
{
	char *rest = NULL;
	uint64_t major = erts ? strtoull(erts, &rest, 10) : 0;
	if (major == 10)
		return *rest == '.' && strtoull(rest + 1, NULL, 10) >= 4 ? 22 : 21;
	return major > 10 && major < 100 ? major + 12 : BH_UNKNOWN;
}

static void read_surroundings(struct bh_paste *paste, const char *text)
{
	// In a remote shell, this line is the node's and the one above it is the local VM's.
	paste->erts = text_after(paste, text, "Eshell V", "0123456789.");
	paste->otp_release = release_of_erts(paste->erts);
	if (!paste->erts)
		paste->erts = text_after(paste, text, "[erts-", "0123456789.");
	const char *release = text_after(paste, text, "Erlang/OTP ", "0123456789");
	if (paste->otp_release == BH_UNKNOWN && release && strlen(release) == 2)
		bh_parse_count(release, &paste->otp_release);
	paste->node = find_node(paste, text);
	if (paste->otp_release != BH_UNKNOWN && !paste->buckets)
		paste->buckets = paste->otp_release < FIRST_WITH_DOCUMENTED_BUCKETS
					 ? BH_BUCKETS_WIDE
					 : BH_BUCKETS_DOCUMENTED;
	// Origins other than atoms came with the same release as the documented buckets.
	BH_EACH(row, paste->allocations.histograms) {
		if (!row->has_named_origin)
			paste->buckets = BH_BUCKETS_DOCUMENTED;
	}
}

static struct bh_error *judge(const struct parser *parser, const char *text)
{
	const struct bh_paste *paste = parser->paste;
	if (parser->row_count > BH_PASTE_MOST_ROWS)
		return bh_error_hint(
			bh_error_create(BH_TOO_LARGE, "it has more than %s histograms and carriers",
					bh_show_count(BH_PASTE_MOST_ROWS).text),
			"Ask again without the per_process flag, or for fewer allocator_types.");
	if (!is_within_limits(parser))
		return bh_error_create(BH_CORRUPT, "its figures are more than any node could hold");
	if (paste->allocations.seen_count || paste->carriers.seen_count)
		return NULL;
	if (paste->has_refusal)
		return bh_error_hint(
			bh_error_create(BH_FAILED, "instrument answered {error,not_enabled}: the "
						   "allocators that it was asked about are off"),
			"Start the node without +Mea min or +M<S>e false, or run beamheap on its "
			"pid.");
	if (!strstr(text, "instrument:") && !strstr(text, ":instrument.") &&
	    !parser->has_stray_histogram)
		return NULL;
	return bh_error_hint(
		bh_error_create(BH_FAILED,
				parser->has_stray_histogram
					? "it has histograms, but not the start of the result, "
					  "which gives their scale"
					: "it mentions instrument, but has no result of "
					  "allocations() or carriers() that can be read"),
		"Copy all that the shell printed, from `{ok,{128,` or `{ok,{512,` on.");
}

struct bh_error *bh_paste_create(struct bh_bytes text, struct bh_paste **paste)
{
	*paste = NULL;
	BH_AUTO_TEXT bh_text clean = {0};
	bh_scan_clean(&clean, text);
	const char *start = bh_text_string(&clean);
	struct parser parser = {.scanner.end = start + clean.count,
				.paste = bh_alloc(1, sizeof(struct bh_paste)),
				.counted = start,
				.line = 1};
	for (const char *at = start; is_within_limits(&parser) && (at = strchr(at, '{'));
	     at = parser.settled)
		try_term(&parser, at);
	bh_text_deinit(&parser.word);
	struct bh_error *error = judge(&parser, start);
	if (error || !(parser.paste->allocations.seen_count || parser.paste->carriers.seen_count)) {
		bh_paste_destroy(parser.paste);
		return error;
	}
	read_surroundings(parser.paste, start);
	*paste = parser.paste;
	return NULL;
}

void bh_paste_destroy(struct bh_paste *paste)
{
	if (!paste)
		return;
	result_deinit(&paste->allocations);
	result_deinit(&paste->carriers);
	bh_arena_deinit(&paste->names);
	bh_strings_deinit(&paste->warnings);
	free(paste);
}

// Gives verdicts on a node through a memory that now and then returns a wrong word. The sanitizers
// are the judge.
//
// usage: misread PID FIRST_SEED COUNT
#include "analysis/diagnosis/judge.h"
#include "output/text/reports.h"
#include "source/capture/freeze.h"
#include "source/live/live.h"
#include "source/open.h"

struct liar {
	struct bh_memory memory;
	struct bh_memory *truth;
	uint64_t seed, rarity;
};

// A word is wrong in the same way each time that it is read, as in a damaged file.
static bool misread(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	const struct liar *liar = BH_CONTAINER(self, struct liar, memory);
	if (!bh_read(liar->truth, address, size, out))
		return false;
	for (size_t at = 0; address % BH_WORD == 0 && at + BH_WORD <= size; at += BH_WORD) {
		uint64_t chance = bh_mix(address + at, liar->seed << 48);
		uint64_t word = bh_load(out, at, BH_WORD);
		if (!word || chance % liar->rarity)
			continue;
		const uint64_t lies[] = {
			0,         address,    word + BH_WORD, word ^ (uint64_t)1 << (chance >> 58),
			word << 8, UINT64_MAX, chance,         address + at};
		memcpy((char *)out + at, &lies[(chance >> 40) % BH_COUNT(lies)], BH_WORD);
	}
	return true;
}

static void no_progress(struct bh_observer *self, const char *what, uint64_t done, uint64_t total)
{
	(void)self;
	(void)what;
	(void)done;
	(void)total;
}

static void no_notice(struct bh_observer *self, const char *text)
{
	(void)self;
	(void)text;
}

static struct bh_error *judge(struct bh_source *source, uint64_t seed)
{
	struct bh_report report = {
		.page = {.out = fopen("/dev/null", "we"), .width = 100},
		.source = source,
		.spelling = {.node = bh_source_node(source), .style = {.show_data = true}}};
	report.about = bh_describe_source(source, report.spelling.style);
	struct bh_verdict verdict = {0};
	struct bh_reading reading = {0};
	struct bh_error *error = NULL;
	if (seed % 2 && !(error = bh_judge_source(&verdict, source, report.spelling.style, NULL)))
		bh_report_verdict(&report, &verdict);
	struct bh_reading_plan plan = {{{report.spelling.style, 0, 16}, 0},
				       .with_binary_rows = true};
	if (seed % 2 == 0 && !(error = bh_reading_init(&reading, source, &plan, false))) {
		bh_report_memory(&report, &reading);
		bh_report_binaries(&report, &reading);
		BH_EACH(table, reading.tables)
			bh_report_table(&report, table);
	}
	bh_verdict_deinit(&verdict);
	bh_reading_deinit(&reading);
	fclose(report.page.out);
	return error;
}

int main(int argc, char **argv)
{
	static const uint64_t rarities[] = {31, 211, 1009, 5003, 20011};
	uint64_t first = 0;
	uint64_t count = 0;
	if (argc != 4 || !bh_parse_count(argv[2], &first) || !bh_parse_count(argv[3], &count))
		return 2;
	struct bh_options options = {.max_memory_bytes = BH_GIB,
				     .jobs = 2,
				     .freeze = true,
				     .observer = &(struct bh_observer){no_progress, no_notice}};
	for (uint64_t seed = first; seed < first + count; seed++) {
		struct bh_source *source = NULL;
		if (bh_source_open_pid((pid_t)strtol(argv[1], NULL, 10), argv[1], &options,
				       &source))
			return 1;
		struct bh_capture *capture = bh_live_capture(source);
		// Each process that makes no sense in a running node would be waited for.
		if (bh_capture_freeze(capture))
			return 1;
		struct liar liar = {
			{misread}, capture->memory, seed, rarities[seed % BH_COUNT(rarities)]};
		capture->memory = bh_source_node(source)->memory = &liar.memory;
		bh_error_destroy(judge(source, seed));
		bh_source_destroy(source);
	}
	printf("%s readings\n", bh_show_count(count).text);
	return 0;
}

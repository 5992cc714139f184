#include "analysis/diagnosis/rules.h"

#define MUCH_CODE (256 * BH_MIB) // a large system has half of this
#define MANY_MODULES 200         // of one pattern
#define ROOM_RATIO 3

struct pattern {
	uint64_t bytes, count;
	bh_term example;
};

static struct pattern find_pattern(struct bh_verdict *verdict)
{
	BH_VEC(struct pattern) patterns = {0};
	struct bh_map numbers = {0};
	struct pattern best = {0};
	BH_EACH(module, verdict->reading.summaries.modules) {
		BH_AUTO_TEXT bh_text text = {0};
		bh_put_pattern(&text, bh_atom_text(verdict->node, module->name));
		struct pattern *pattern =
			BH_INDEXED(patterns, &numbers, bh_text_key(bh_text_string(&text)),
				   (struct pattern){.example = module->name});
		pattern->bytes += module->memory_bytes;
		pattern->count++;
		best = pattern->count >= MANY_MODULES && pattern->bytes > best.bytes ? *pattern
										     : best;
	}
	free(patterns.at);
	bh_map_deinit(&numbers);
	return best;
}

static uint64_t module_bytes(const struct bh_reading *reading)
{
	uint64_t total = 0;
	BH_EACH(module, reading->summaries.modules)
		total += module->memory_bytes;
	return total;
}

// gVisor counts all the room that the JIT has mapped, whether or not code lies in it.
static bool is_mostly_room(const struct bh_reading *reading)
{
	return reading->ledger.lacks_pages &&
	       bh_known(reading->ledger.rows[BH_CODE].bytes) > ROOM_RATIO * module_bytes(reading);
}

// The line has more than the modules count, since machine code is mapped twice.
static uint64_t share_of_line(const struct bh_reading *reading, uint64_t bytes)
{
	if (is_mostly_room(reading))
		return bytes;
	return (uint64_t)((double)bh_known(reading->ledger.rows[BH_CODE].bytes) * (double)bytes /
			  (double)(module_bytes(reading) + 1));
}

static bool find_generated(struct bh_verdict *verdict)
{
	struct pattern pattern = find_pattern(verdict);
	uint64_t bytes = share_of_line(&verdict->reading, pattern.bytes);
	if (bytes < verdict->threshold_bytes)
		return false;
	BH_SAID example = bh_name_words(verdict, pattern.example);
	struct bh_case *found = bh_open_case(verdict, &bh_code_kind, bytes,
					     bh_format("%s modules with names like %s",
						       bh_show_count(pattern.count).text, example),
					     bh_format("take %s", bh_show_size(bytes).text));
	found->is_plural = true;
	found->subject.measure = BH_MODULE_COUNT;
	found->evidence.generated_count = pattern.count;
	bh_cite(&found->finding, "the node has %s in all",
		bh_show_many(verdict->reading.summaries.modules.count, "module", "modules").text);
	return true;
}

static void report_room(struct bh_verdict *verdict, uint64_t bytes)
{
	struct bh_case *found = bh_open_case(
		verdict, &bh_code_kind, bytes, bh_format("the JIT's room for code"),
		bh_format("is mostly empty, but this kernel counts all of it as resident"));
	found->is_usual = true;
	bh_cite(&found->finding, "the modules themselves take %s",
		bh_show_size(module_bytes(&verdict->reading)).text);
}

void bh_report_code(struct bh_verdict *verdict, uint64_t bytes)
{
	const struct bh_reading *reading = &verdict->reading;
	const struct bh_module_row *largest = reading->summaries.modules.at;
	uint64_t count = reading->summaries.modules.count;
	if (!count)
		return;
	if (is_mostly_room(reading)) {
		report_room(verdict, bytes);
		return;
	}
	struct bh_case *found = bh_open_case(
		verdict, &bh_code_kind, bytes,
		bh_format("%s literals",
			  bh_show_many(count, "module and its", "modules and their").text),
		bh_format("take %s", bh_show_size(bytes).text));
	BH_SAID name = bh_name_words(verdict, largest->name);
	found->is_usual = bytes < MUCH_CODE;
	bh_cite(&found->finding, "the largest is %s, with %s of code and %s of literals", name,
		bh_show_size(largest->code_bytes).text, bh_show_size(largest->literal_bytes).text);
	if (reading->stores->modules.count > count)
		bh_cite(&found->finding, "%s old code",
			bh_show_many(reading->stores->modules.count - count, "module still has",
				     "modules still have")
				.text);
}

static void find(struct bh_verdict *verdict)
{
	uint64_t bytes = bh_known(verdict->reading.ledger.rows[BH_CODE].bytes);
	if (bytes >= verdict->threshold_bytes && !find_generated(verdict) &&
	    bytes >= bh_max(MUCH_CODE, verdict->threshold_bytes))
		bh_report_code(verdict, bytes);
}

const struct bh_finding_kind bh_code_kind = {
	.name = "code",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.line = BH_CODE,
};

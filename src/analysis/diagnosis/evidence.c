// What rules of every kind share.
#include "analysis/diagnosis/rules.h"

#define NEAR_LIMIT_PERCENT 80
#define MUCH_SHARE 5     // of the resident size
#define GROWTH_SHARE 500 // of the finding
#define HOUR_SECONDS 3600
#define NAMED_LIBRARIES 6

bool bh_is_near(uint64_t use, uint64_t limit)
{
	return bh_known(limit) && use * 100 >= limit * NEAR_LIMIT_PERCENT;
}

bool bh_is_much(const struct bh_verdict *verdict, uint64_t bytes)
{
	return bytes >= verdict->reading.ledger.total_bytes / MUCH_SHARE;
}

void bh_point_to(struct bh_verdict *verdict, struct bh_finding *finding, const char *command,
		 const char *operand)
{
	BH_AUTO_TEXT bh_text rest = {0};
	if (operand)
		bh_say_word(&rest, operand);
	bh_set_command(finding, verdict->view.style, command, bh_source_argument(verdict->source),
		       bh_text_string(&rest));
}

void bh_name_table(struct bh_verdict *verdict, struct bh_finding *finding,
		   const struct bh_table_row *table)
{
	struct bh_bytes name = bh_plain_name(verdict->node, verdict->view.style, table->ets.name);
	finding->table = bh_format("%.*s", (int)name.size, name.at);
	finding->pid = table->ets.owner;
}

static uint64_t per_second(uint64_t growth, uint64_t elapsed_ns)
{
	return (uint64_t)((double)growth * BH_SECOND / (double)elapsed_ns);
}

bool bh_grows_fast(uint64_t growth, uint64_t bytes, uint64_t elapsed_ns, uint64_t threshold_bytes)
{
	return growth >= bh_max(BH_LEAST_GROWTH, bytes / GROWTH_SHARE) &&
	       per_second(growth, elapsed_ns) * HOUR_SECONDS >= threshold_bytes;
}

void bh_cite_rate(struct bh_finding *finding, uint64_t growth, uint64_t elapsed_ns)
{
	finding->growth_bytes_per_second = per_second(growth, elapsed_ns);
	bh_cite(finding, "it grew by %s in %s: %s a second, or %s an hour",
		bh_show_size(growth).text, bh_show_span(elapsed_ns).text,
		bh_show_size(finding->growth_bytes_per_second).text,
		bh_show_size(per_second(growth * HOUR_SECONDS, elapsed_ns)).text);
}

bool bh_cite_growth(struct bh_verdict *verdict, struct bh_finding *finding, uint64_t subject)
{
	if (!verdict->before)
		return false;
	uint64_t growth = bh_gain(bh_growth(verdict, subject));
	if (!bh_grows_fast(growth, finding->bytes, verdict->elapsed_ns, verdict->threshold_bytes)) {
		finding->growth_bytes_per_second = per_second(growth, verdict->elapsed_ns);
		bh_cite(finding, "it %s in %s", growth ? "hardly grew" : "did not grow",
			bh_show_span(verdict->elapsed_ns).text);
		return false;
	}
	finding->is_problem = true;
	bh_cite_rate(finding, growth, verdict->elapsed_ns);
	return true;
}

void bh_cite_libraries(struct bh_verdict *verdict, struct bh_finding *finding)
{
	const bh_strings *libraries = &verdict->reading.usage.libraries;
	bh_text line = {0};
	bh_text_add(&line, libraries->count ? "the NIFs and drivers that are loaded: "
					    : "no NIF or driver is loaded but the VM's own");
	for (size_t i = 0; i < bh_min(libraries->count, NAMED_LIBRARIES); i++) {
		const char *slash = strrchr(libraries->at[i], '/');
		bh_text_printf(&line, "%s%s", i ? ", " : "", slash ? slash + 1 : libraries->at[i]);
	}
	if (libraries->count > NAMED_LIBRARIES)
		bh_text_printf(&line, " and %s more",
			       bh_show_count(libraries->count - NAMED_LIBRARIES).text);
	bh_cite_text(finding, &line);
}

void bh_cite_sharing(struct bh_verdict *verdict, struct bh_finding *finding,
		     const struct bh_binary_sum *binaries)
{
	if (!binaries || binaries->shared_bytes * 10 < finding->bytes)
		return;
	bh_text line = {0};
	bh_text_printf(&line, "%s of the binaries are shared with others, such as ",
		       bh_show_size(binaries->shared_bytes).text);
	bh_say_owner(&line, &verdict->reading, binaries->sharer);
	bh_text_add(&line, ", and are freed only when all let go");
	bh_cite_text(finding, &line);
}

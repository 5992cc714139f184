#include "watch/summary/growers.h"

#include "analysis/diagnosis/growth/growth.h"
#include "analysis/diagnosis/rules.h"

#define NATIVE_ALLOCATOR "driver_alloc" // serves enif_alloc too

static struct bh_finding *add_growth(struct bh_summary *summary, const struct bh_finding_kind *kind,
				     uint64_t bytes, uint64_t time_ms, bh_text *headline)
{
	uint64_t ns = bh_since_onset_ns(&summary->incident, time_ms);
	bh_text_printf(headline, " in %s", bh_show_span(ns).text);
	struct bh_finding *finding =
		bh_findings_add(&summary->findings, kind, true, bytes, bh_text_take(headline));
	// A node warms up for hours, so a small rise of its floor proves nothing.
	if (summary->incident.form == BH_LEAK && !bh_is_large_rise(&summary->incident))
		finding->grade = BH_SUSPECT;
	finding->growth_bytes_per_second =
		ns ? (uint64_t)((double)bytes * BH_SECOND / (double)ns) : BH_UNKNOWN;
	bh_suggest(finding, "Samples do not show the cause. A snapshot does, and `watch` takes one "
			    "when a trigger fires.");
	bool is_worst = !strcmp(summary->id, "1");
	BH_AUTO_FREE char *rest =
		bh_format("%s%s%s -o report.html", summary->overview->flags,
			  is_worst ? "" : " --incident ", is_worst ? "" : summary->id);
	bh_set_command(finding, summary->style, "report", summary->recording->folder, rest);
	if (summary->incident.form == BH_LEAK && !summary->incident.death)
		bh_suggest(finding, "Samples do not show the cause. `beamheap why` looks for it in "
				    "the running node, or in a snapshot.");
	if (summary->incident.form == BH_LEAK && ns) {
		bh_text line = {0};
		bh_text_add(&line, "that is ");
		bh_say_pace(&line, (double)bytes * BH_SECOND / (double)ns);
		bh_cite_text(finding, &line);
	}
	return finding;
}

static void cite_frame(struct bh_summary *summary, struct bh_finding *finding,
		       const struct bh_grower *grower)
{
	bh_text line = {0};
	bh_text_add(&line, "while it grew it was in ");
	bh_say_site(&line, summary->about.node, summary->style, grower->frame);
	bh_text_printf(&line, ", in %s of %s sampled %s", bh_show_count(grower->frame_count).text,
		       bh_show_count(grower->stack_count).text,
		       bh_plural(grower->stack_count, "stack", "stacks"));
	bh_cite_text(finding, &line);
	finding->frame = grower->frame;
}

static void add_process(struct bh_summary *summary, const struct bh_grower *grower)
{
	const struct bh_sampled_process *process = grower->process;
	bool is_backlog = bh_is_backlog(grower);
	bh_text headline = {0};
	bh_say_sampled(&headline, summary->about.node, summary->style, process);
	if (is_backlog)
		bh_say_from_to(&headline, "fell behind,", bh_show_count(grower->first_count),
			       grower->was_listed || !grower->first_count,
			       bh_show_count(process->message_count));
	else if (grower->binary_bytes * 2 > grower->bytes)
		bh_text_printf(&headline, " came to refer to %s of binaries",
			       bh_show_size(process->binary_bytes).text);
	else
		bh_say_from_to(&headline, "grew", bh_show_size(grower->first_bytes),
			       grower->was_listed, bh_show_size(process->heap_bytes));
	bh_text_add(&headline, is_backlog                                 ? " messages"
			       : grower->binary_bytes * 2 > grower->bytes ? ""
									  : " of heap");
	struct bh_finding *finding =
		add_growth(summary, is_backlog ? &bh_mailbox_kind : &bh_process_heap_kind,
			   grower->bytes, grower->time_ms, &headline);
	finding->pid = process->pid;
	finding->process_count = 1;
	finding->is_inferred = is_backlog || grower->binary_bytes;
	if (grower->frame)
		cite_frame(summary, finding, grower);
	if (grower->like_count)
		bh_cite(finding, "%s more like it grew too",
			bh_show_count(grower->like_count).text);
}

static void add_table(struct bh_summary *summary, const struct bh_grower *grower)
{
	const struct bh_sampled_table *table = grower->table;
	struct bh_bytes name = bh_plain_name(summary->about.node, summary->style, table->name);
	bh_text headline = {0};
	bh_text_add(&headline, "table ");
	bh_put_name(&headline, summary->about.node, summary->style, table->name);
	bh_say_from_to(&headline, "grew", bh_show_size(grower->first_bytes), grower->was_listed,
		       bh_show_size(table->memory_bytes));
	bh_text_printf(&headline, " (%s)", bh_show_many(table->row_count, "row", "rows").text);
	struct bh_finding *finding =
		add_growth(summary, &bh_ets_table_kind, grower->bytes, grower->time_ms, &headline);
	finding->table = bh_format("%.*s", (int)name.size, name.at);
	finding->pid = table->owner;
}

static uint64_t carrier_bytes(const struct bh_sample *sample)
{
	uint64_t bytes = 0;
	BH_EACH(allocator, sample->allocators)
		bytes += bh_known(allocator->carrier_bytes);
	return bytes;
}

static uint64_t cached_bytes(const struct bh_sample *sample)
{
	return bh_known(sample->cached_bytes);
}

// How far apart a figure's extremes are, in the samples of the rise that have the allocators.
static uint64_t swing(const struct bh_incident *incident,
		      uint64_t (*figure)(const struct bh_sample *sample))
{
	uint64_t least = UINT64_MAX;
	uint64_t most = 0;
	for (const struct bh_sample *sample = incident->before; sample <= incident->after;
	     sample++) {
		if (!sample->allocators.count)
			continue;
		least = bh_min(least, figure(sample));
		most = bh_max(most, figure(sample));
	}
	return bh_less(most, least);
}

// The VM's own memory has to have stood still. A carrier is mapped before it is resident, and stays
// resident as a cached segment after it is freed.
static bool has_grown_natively(const struct bh_incident *incident)
{
	return incident->before->allocators.count &&
	       (swing(incident, carrier_bytes) + swing(incident, cached_bytes)) *
			       BH_MENTIONED_SHARE <
		       bh_less(incident->after->rss_bytes, incident->before->rss_bytes);
}

// What native code has taken from the VM. Its mallocs would add to that.
static uint64_t native_block_growth(const struct bh_incident *incident)
{
	return bh_less(bh_known(bh_sample_blocks(incident->after, NATIVE_ALLOCATOR)),
		       bh_sample_blocks(incident->before, NATIVE_ALLOCATOR));
}

static void add_native(struct bh_summary *summary)
{
	const struct bh_incident *incident = &summary->incident;
	uint64_t rise = bh_rise_bytes(incident);
	uint64_t blocks = native_block_growth(incident);
	bool is_measured = blocks * BH_BLAMED_SHARE >= rise;
	if (!is_measured && (incident->growers.count || !has_grown_natively(incident)))
		return;
	uint64_t bytes = is_measured ? blocks : rise;
	bh_text headline = {0};
	bh_text_printf(&headline, "%s %s",
		       is_measured ? "what NIFs and drivers have taken from the VM grew by"
				   : "memory outside the VM's allocators grew by about",
		       bh_show_size(bytes).text);
	struct bh_finding *finding =
		add_growth(summary, &bh_native_kind, bytes,
			   (is_measured ? incident->after : incident->peak)->time_ms, &headline);
	bh_suggest(finding, "A NIF or a driver is the likely cause. `beamheap trace --leaks` on "
			    "the running node finds the line.");
	finding->is_inferred = !is_measured;
	bh_cite(finding,
		"that is a lower bound for a leak: %s. `beamheap diff` of two snapshots counts "
		"that too",
		is_measured ? "samples do not have what native code takes from malloc"
			    : "it is the rise of the resident size, which leaves out what malloc "
			      "served from its free pages");
}

static void add_rest(struct bh_summary *summary)
{
	const struct bh_sample *before = summary->incident.before;
	const struct bh_sample *after = summary->incident.after;
	uint64_t rise = bh_rise_bytes(&summary->incident);
	uint64_t heaps = bh_less(bh_known(after->heap_bytes), before->heap_bytes);
	BH_EACH(grower, summary->incident.growers)
		heaps = bh_less(heaps, grower->process ? grower->bytes : 0);
	bh_text headline = {0};
	if (rise < BH_NOTABLE_RISE)
		return;
	if (after->process_count >= before->process_count + BH_VERY_MANY &&
	    heaps * BH_BLAMED_SHARE >= rise) {
		bh_text_add(&headline, "the number of processes");
		bh_say_from_to(&headline, "grew", bh_show_count(before->process_count), true,
			       bh_show_count(after->process_count));
		add_growth(summary, &bh_process_count_kind, heaps, after->time_ms, &headline)
			->process_count = after->process_count;
	}
	add_native(summary);
}

// A leak that no one holder has is still in one allocator, or in the room between their blocks.
static void add_spread(struct bh_summary *summary)
{
	static const struct {
		const char *allocator, *what;
		const struct bh_finding_kind *kind;
	} places[] = {{BH_BINARY_ALLOCATOR, "binaries", &bh_binaries_kind},
		      {"eheap_alloc", "the heaps of processes", &bh_process_heap_kind},
		      {"ets_alloc", "tables", &bh_ets_table_kind}};
	const struct bh_incident *leak = &summary->incident;
	uint64_t least = bh_rise_bytes(leak) / BH_BLAMED_SHARE;
	uint64_t block_growth = 0;
	BH_EACH(allocator, leak->after->allocators) {
		uint64_t first = bh_sample_blocks(leak->before, allocator->name);
		uint64_t bytes = bh_less(bh_known(allocator->block_bytes), first);
		size_t at = 0;
		block_growth += bytes;
		if (bytes < least)
			continue;
		while (at < BH_COUNT(places) && strcmp(places[at].allocator, allocator->name) != 0)
			at++;
		bool is_known = at < BH_COUNT(places);
		bh_text headline = {0};
		bh_text_add(&headline, is_known ? places[at].what : allocator->name);
		bh_say_from_to(&headline, "grew", bh_show_size(first), true,
			       bh_show_size(allocator->block_bytes));
		bh_cite(add_growth(summary, is_known ? places[at].kind : &bh_vm_kind, bytes,
				   leak->after->time_ms, &headline),
			"no one process or table that the samples list accounts for it");
	}
	uint64_t carriers = bh_less(carrier_bytes(leak->after), carrier_bytes(leak->before));
	if (block_growth >= least || carriers < 2 * least)
		return;
	bh_text headline = {0};
	bh_text_printf(&headline,
		       "the allocators' carriers grew by %s, and what is in use in them by %s",
		       bh_show_size(carriers).text, bh_show_size(block_growth).text);
	struct bh_finding *finding =
		add_growth(summary, &bh_fragmentation_kind,
			   bh_min(carriers - block_growth, bh_rise_bytes(leak)),
			   leak->after->time_ms, &headline);
	finding->grade = BH_SUSPECT;
	finding->is_inferred = true;
}

void bh_summary_blame(struct bh_summary *summary)
{
	BH_EACH(grower, summary->incident.growers)
		(grower->process ? add_process : add_table)(summary, grower);
	if (summary->incident.after)
		add_rest(summary);
	if (summary->incident.after && summary->incident.form == BH_LEAK &&
	    !summary->findings.count)
		add_spread(summary);
}

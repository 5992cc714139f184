// The findings of a paste. It has sizes and counts but no contents, so each is inferred, and ends
// with the command that would measure it. docs/guides/paste.md gives the rules.
#include "analysis/node/phrases.h"
#include "paste/estimate.h"

#define SMALL_BLOCK_BYTES                                                                          \
	64 // what a block of the first bucket, whose lower bound is 0, is taken for
#define SHOWN_ROWS 4
#define BACKLOG_MESSAGES 10000
#define BACKLOG_PER_PROCESS 10
#define TIES_PER_PROCESS 20
#define DEFAULT_ATOM_LIMIT 1048576
#define CROWD 1000
#define LEAST_FRAGMENTATION (64 * BH_MIB)

static bool matters(const struct bh_estimate *estimate, struct bh_blocks blocks)
{
	return blocks.documented.bytes >= estimate->threshold_bytes ||
	       blocks.count >= estimate->threshold_bytes / SMALL_BLOCK_BYTES;
}

static struct bh_bounds_text show(const struct bh_estimate *estimate, struct bh_blocks blocks)
{
	return bh_show_bounds(bh_sure_bounds(estimate, blocks));
}

static void point_to(const struct bh_estimate *estimate, struct bh_finding *finding,
		     const char *name, const char *flags)
{
	const char *node = estimate->paste->node;
	bh_set_command(finding, estimate->style, name, node ? node : "PID", flags);
}

static struct bh_finding *add(struct bh_estimate *estimate, const struct bh_finding_kind *kind,
			      bool is_problem, struct bh_blocks blocks, char *summary)
{
	struct bh_finding *finding = bh_findings_add(&estimate->findings, kind, is_problem,
						     blocks.documented.bytes, summary);
	finding->is_inferred = true;
	finding->is_elixir = estimate->style.is_elixir;
	finding->bytes_max = blocks.documented.bytes_max;
	finding->sure_bytes_max = bh_sure_bounds(estimate, blocks).bytes_max;
	finding->process_count = BH_UNKNOWN;
	if (bh_has_wide_reading(estimate, blocks))
		bh_cite(finding,
			"%s OTP 21-26, whose buckets are wider than documented, it is %s; the "
			"documented ones give %s",
			estimate->paste->buckets ? "on" : "if this is",
			bh_show_bounds(blocks.wide).text, bh_show_bounds(blocks.documented).text);
	return finding;
}

static void cite_row(const struct bh_estimate *estimate, struct bh_finding *finding,
		     const struct bh_allocation_row *row)
{
	bh_cite(finding, "%s in %s of %s under %s%s%s", show(estimate, row->blocks).text,
		bh_show_many(row->blocks.count, "block", "blocks").text, row->type, row->origin,
		row->meaning ? ": " : "", row->meaning ? row->meaning : "");
}

// The largest rows of a purpose, leaving out those under a hundredth of it.
static void cite_share(const struct bh_estimate *estimate, struct bh_finding *finding,
		       enum bh_purpose purpose)
{
	const struct bh_pasted_share *share = &estimate->shares[purpose];
	size_t shown = 0;
	BH_EACH(row, estimate->rows) {
		if (row->purpose == purpose && shown < SHOWN_ROWS &&
		    (row->blocks.documented.bytes > share->blocks.documented.bytes / 100 ||
		     row->blocks.count > share->blocks.count / 2 || !shown)) {
			cite_row(estimate, finding, row);
			shown++;
		}
	}
	if (share->allocator)
		bh_cite(finding, "%s in the carriers of %s: %s",
			bh_show_many(share->blocks.count, "block", "blocks").text, share->allocator,
			bh_explain_allocation(share->allocator));
}

static void say_processes(bh_text *out, const struct bh_estimate *estimate)
{
	if (estimate->process_count != BH_UNKNOWN)
		bh_text_printf(out, ", over %s",
			       bh_show_many(estimate->process_count, "process", "processes").text);
}

static void find_heaps(struct bh_estimate *estimate)
{
	struct bh_blocks blocks = estimate->shares[BH_PURPOSE_HEAPS].blocks;
	if (!matters(estimate, blocks))
		return;
	struct bh_blocks old = bh_blocks_of_type(estimate, "old_heap");
	struct bh_blocks young = bh_blocks_of_type(estimate, "heap");
	bh_text summary = {0};
	if (old.count && young.count && !estimate->shares[BH_PURPOSE_HEAPS].allocator)
		bh_text_printf(&summary, "There are old heaps of %s and heaps of %s",
			       show(estimate, old).text, show(estimate, young).text);
	else
		bh_text_printf(&summary, "Process heaps take %s", show(estimate, blocks).text);
	say_processes(&summary, estimate);
	struct bh_finding *finding =
		add(estimate, &bh_process_heap_kind, false, blocks, bh_text_take(&summary));
	finding->process_count = estimate->process_count;
	cite_share(estimate, finding, BH_PURPOSE_HEAPS);
	if (estimate->process_count != BH_UNKNOWN)
		bh_cite(finding, "that is at least %s for each process, on average",
			bh_show_size(finding->bytes / estimate->process_count).text);
	bh_advise(finding,
		  "%sSizes cannot tell live data from garbage: call "
		  "[[erlang:garbage_collect/1|:erlang.garbage_collect/1]] on a "
		  "few large processes. If they shrink, hibernate idle ones (hibernate_after) or "
		  "lower their fullsweep_after. If not, keep less in their state.",
		  old.documented.bytes > young.documented.bytes
			  ? "Only a full sweep frees an old heap, and an idle process never makes "
			    "one. "
			  : "");
	point_to(estimate, finding, "procs", " --group");
}

static bool is_among(const char *name, const char *const *names)
{
	while (*names && strcmp(name, *names) != 0)
		names++;
	return *names;
}

// OTP's own drivers and NIFs get a thread handle from merely asking which thread they are on.
static bool is_part_of_otp(const char *origin)
{
	static const char *const names[] = {
		"system",       "tcp_inet", "udp_inet",    "sctp_inet",    "spawn",
		"spawn_forker", "fd",       "tty_sl",      "ram_file_drv", "prim_buffer",
		"prim_file",    "prim_tty", "prim_socket", "prim_net",     "socket",
		"zlib",         NULL};
	return is_among(origin, names);
}

// Blocks get their origin from the call that a scheduler is in. A library's own thread is in none,
// so its blocks fall to `system`; but the thread's handle was made in a call, and bears its name.
static void name_suspects(const struct bh_estimate *estimate, struct bh_finding *finding,
			  const char *library)
{
	BH_AUTO_TEXT bh_text names = {0};
	size_t count = 0;
	BH_EACH(row, estimate->rows) {
		if (!strcmp(row->type, "driver_tid") && row->has_named_origin &&
		    !is_part_of_otp(row->origin) && count++ < SHOWN_ROWS)
			bh_text_printf(&names, "%s%s", names.count ? ", " : "", row->origin);
	}
	if (!count) {
		bh_cite(finding,
			"no %s here has driver_tid blocks, so the threads were not started through "
			"the VM, or the memory was taken in a callback",
			library);
		return;
	}
	char *summary = count == 1 ? bh_format("%s; %s is the one %s that has driver_tid blocks",
					       finding->summary, bh_text_string(&names), library)
				   : bh_format("%s; those that have driver_tid blocks are %s%s",
					       finding->summary, bh_text_string(&names),
					       count > SHOWN_ROWS ? " and others" : "");
	free(finding->summary);
	finding->summary = summary;
	bh_cite(finding,
		"driver_tid blocks are handles of threads, which points to %s; OTP's own drivers "
		"and NIFs are left aside",
		bh_text_string(&names));
}

static void advise_native(const struct bh_estimate *estimate, struct bh_finding *finding)
{
	bh_advise(finding, "No garbage collection frees this. Ask again in some minutes: if the "
			   "count of blocks grows, look for a missing free or an unbounded queue "
			   "in the library, and for resources that processes or tables keep alive. "
			   "Until then only a restart is sure to return it.");
	point_to(estimate, finding, "trace", BH_TRACE_NATIVE);
}

static void report_native(struct bh_estimate *estimate, const struct bh_allocation_row *row)
{
	bool is_nif = !strcmp(row->type, "nif_internal");
	bool is_anonymous =
		!strcmp(row->origin, "system") && (is_nif || !strcmp(row->type, "drv_internal"));
	const char *library = is_nif ? "NIF" : "driver";
	bh_text summary = {0};
	bh_text_printf(&summary, "%s of %s under %s", show(estimate, row->blocks).text, row->type,
		       row->origin);
	if (is_anonymous)
		bh_text_printf(&summary, ", which means %s on a %s's own threads",
			       is_nif ? "enif_alloc" : "driver_alloc", library);
	struct bh_finding *finding =
		add(estimate, &bh_native_kind, false, row->blocks, bh_text_take(&summary));
	cite_row(estimate, finding, row);
	if (is_anonymous)
		name_suspects(estimate, finding, library);
	advise_native(estimate, finding);
}

// Each large origin is a finding, since each is another library. The small ones make one together.
static void find_native(struct bh_estimate *estimate)
{
	const struct bh_pasted_share *share = &estimate->shares[BH_PURPOSE_NATIVE];
	struct bh_blocks rest = share->allocator ? share->blocks : (struct bh_blocks){0};
	const struct bh_allocation_row *largest = NULL; // of the rest
	BH_EACH(row, estimate->rows) {
		if (row->purpose != BH_PURPOSE_NATIVE || share->allocator)
			continue;
		if (row->has_named_origin && matters(estimate, row->blocks)) {
			report_native(estimate, row);
		} else {
			bh_blocks_add(&rest, row->blocks);
			largest = largest ? largest : row;
		}
	}
	if (!matters(estimate, rest))
		return;
	struct bh_finding *finding =
		add(estimate, &bh_native_kind, false, rest,
		    bh_format("NIFs and drivers hold %s", show(estimate, rest).text));
	if (largest)
		cite_row(estimate, finding, largest);
	else
		cite_share(estimate, finding, BH_PURPOSE_NATIVE);
	advise_native(estimate, finding);
}

static uint64_t per_process(const struct bh_estimate *estimate, uint64_t count)
{
	return estimate->process_count == BH_UNKNOWN ? 0 : count / estimate->process_count;
}

static bool is_backlog(const struct bh_estimate *estimate, uint64_t count)
{
	// Without the tags of processes, their heaps tell how many there are.
	uint64_t process_count = bh_max(bh_blocks_of_type(estimate, "heap").count,
					bh_known(estimate->process_count));
	uint64_t queued = bh_less(count, bh_blocks_of_type(estimate, "bif_timer").count);
	return queued >= BACKLOG_MESSAGES && process_count &&
	       queued / process_count >= BACKLOG_PER_PROCESS;
}

static bool is_pile_of_ties(const struct bh_estimate *estimate, uint64_t count)
{
	return per_process(estimate, count) >= TIES_PER_PROCESS;
}

// A count beyond the default limit shows that the limit was raised, to we know not what.
static bool is_near_atom_limit(const struct bh_estimate *estimate, uint64_t count)
{
	(void)count;
	uint64_t atom_count = bh_blocks_of_type(estimate, "atom_entry").count;
	return atom_count >= DEFAULT_ATOM_LIMIT / 5 * 4 && atom_count <= DEFAULT_ATOM_LIMIT;
}

static const struct rule {
	enum bh_purpose purpose;
	const struct bh_finding_kind *kind;
	const char *subject;
	const char *command, *flags;
	const char *remedy;
	bool (*is_problem)(const struct bh_estimate *estimate, uint64_t block_count);
	const char *problem; // the evidence, if it is one
} rules[] = {
	{BH_PURPOSE_MESSAGES, &bh_mailbox_kind, "Messages", "procs", " --sort mailbox",
	 "Find the processes with the longest queues. Make their senders wait (call instead of "
	 "cast), drop work, or spread it over several processes.",
	 is_backlog, "there are ten or more messages for each process, which is a backlog"},
	{BH_PURPOSE_MONITORS, &bh_monitors_kind, "Links and monitors", "why", "",
	 "Look for a process that monitors on every request and never calls demonitor, or links to "
	 "others that outlive the work.",
	 is_pile_of_ties, "there are twenty or more for each process, so they are piling up"},
	{BH_PURPOSE_ATOMS, &bh_atoms_kind, "Atoms", "why", "",
	 "Atoms are never freed, and the node ends when their table is full. Make none from input: "
	 "use [[binary_to_existing_atom/1|String.to_existing_atom/1]]. Raising +t buys time.",
	 is_near_atom_limit,
	 "there are over 80% of the 1,048,576 atoms that a node allows by default"},
	{BH_PURPOSE_ETS, &bh_ets_table_kind, "ETS tables", "ets", "",
	 "Rank the tables by [[ets:info(Table, memory)|:ets.info(table, :memory)]]. Expire rows of "
	 "the largest, store what "
	 "repeats once, or make it compressed."},
	{BH_PURPOSE_BINARIES, &bh_binaries_kind, "Binaries", "bins", "",
	 "A binary stays until its last holder collects. If collecting every process frees much, "
	 "hibernate those that pass binaries on. If not, look for small slices of large binaries, "
	 "and store them with [[binary:copy/1|:binary.copy/1]]."},
	{BH_PURPOSE_TIMERS, &bh_timers_kind, "Pending timers", "why", "",
	 "Cancel a timer when what it guards is done, and keep one for each process rather than "
	 "one for each request."},
	{BH_PURPOSE_PORTS, &bh_ports_kind, "Ports and their queues", "why", "",
	 "Close sockets that are finished with, and set send_timeout on those whose peers read "
	 "slowly."},
	{BH_PURPOSE_PROCESSES, &bh_process_count_kind, "Control blocks of processes", "procs",
	 " --group",
	 "Check that this many processes are meant to live, and that each ends with its connection "
	 "or request."},
};

static void apply(struct bh_estimate *estimate, const struct rule *rule)
{
	struct bh_blocks blocks = estimate->shares[rule->purpose].blocks;
	bool is_of_crowd = rule->purpose == BH_PURPOSE_PROCESSES;
	if (!matters(estimate, blocks) ||
	    (is_of_crowd && bh_known(estimate->process_count) < CROWD))
		return;
	bool is_problem = rule->is_problem && rule->is_problem(estimate, blocks.count);
	bh_text summary = {0};
	bh_text_printf(&summary, "%s take %s in %s", rule->subject, show(estimate, blocks).text,
		       bh_show_many(blocks.count, "block", "blocks").text);
	if (is_of_crowd || rule->purpose == BH_PURPOSE_MESSAGES ||
	    rule->purpose == BH_PURPOSE_MONITORS)
		say_processes(&summary, estimate);
	struct bh_finding *finding =
		add(estimate, rule->kind, is_problem, blocks, bh_text_take(&summary));
	cite_share(estimate, finding, rule->purpose);
	if (is_problem)
		bh_cite(finding, "%s", rule->problem);
	if (is_of_crowd)
		finding->process_count = estimate->process_count;
	bh_advise_text(finding, rule->remedy);
	point_to(estimate, finding, rule->command, rule->flags);
}

// Every scheduler starts with carriers that are nearly empty, hence a floor above the threshold.
static void find_fragmentation(struct bh_estimate *estimate, const struct bh_allocator_row *row)
{
	uint64_t bytes = row->sparse_free_bytes;
	if (bytes < bh_max(estimate->threshold_bytes, LEAST_FRAGMENTATION))
		return;
	bool is_problem = bytes >= row->carrier_bytes / 2 && bytes >= estimate->total_bytes / 4;
	struct bh_finding *finding = add(
		estimate, &bh_fragmentation_kind, is_problem,
		(struct bh_blocks){
			.count = 0, .documented = {bytes, BH_UNKNOWN}, .wide = {bytes, BH_UNKNOWN}},
		bh_format("%s has %s free in %s mostly empty %s", row->name,
			  bh_show_size(bytes).text, bh_show_count(row->sparse_count).text,
			  bh_plural(row->sparse_count, "carrier", "carriers")));
	bh_cite(finding, "they are pinned by %s of %s in all",
		bh_show_many(row->sparse_block_count, "block", "blocks").text,
		bh_show_size(row->sparse_block_bytes).text);
	bh_cite(finding, "the allocator has %s in %s, %s of them in the migration pool",
		bh_show_size(row->carrier_bytes).text,
		bh_show_many(row->carrier_count, "carrier", "carriers").text,
		bh_show_count(row->pooled_count).text);
	bh_advise(finding,
		  "A carrier is returned only when its last block is freed, so the survivors of a "
		  "peak keep it. Copy them anew (rebuild the table, restart the holders) or "
		  "flatten the peak. Smaller carriers (+M<S>lmbcs) and the strategy +M<S>as aobf "
		  "or ageffcbf leave less pinned.");
	point_to(estimate, finding, "memory", "");
}

void bh_estimate_judge(struct bh_estimate *estimate, struct bh_style style)
{
	estimate->style = style;
	find_heaps(estimate);
	find_native(estimate);
	for (size_t i = 0; i < BH_COUNT(rules); i++)
		apply(estimate, &rules[i]);
	BH_EACH(row, estimate->allocators)
		find_fragmentation(estimate, row);
	bh_findings_rank(&estimate->findings);
}

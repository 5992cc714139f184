#include "analysis/diagnosis/citing.h"

#define NAMED_LIBRARIES 6

char *bh_pid_words(struct bh_verdict *verdict, bh_term pid)
{
	bh_text text = {0};
	bh_say_owner(&text, &verdict->reading, (struct bh_owner){BH_OF_PROCESS, pid});
	return bh_text_take(&text);
}

char *bh_site_words(struct bh_verdict *verdict, const struct bh_site *site)
{
	bh_text text = {0};
	bh_say_site(&text, verdict->node, verdict->view.style, site);
	return bh_text_take(&text);
}

char *bh_name_words(struct bh_verdict *verdict, bh_term name)
{
	bh_text text = {0};
	bh_put_name(&text, verdict->node, verdict->view.style, name);
	return bh_text_take(&text);
}

char *bh_activity_words(struct bh_verdict *verdict, const struct bh_process_row *row)
{
	bh_text text = {0};
	bh_say_activity(&text, verdict->node, verdict->view.style,
			bh_directory_of(&verdict->reading), row);
	return bh_text_take(&text);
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

void bh_point_to_process(struct bh_verdict *verdict, struct bh_finding *finding, bh_term pid)
{
	bh_point_to(verdict, finding, "proc", bh_show_pid(verdict->node, pid).text);
}

void bh_point_at(struct bh_verdict *verdict, struct bh_finding *finding, const char *path)
{
	BH_AUTO_TEXT bh_text rest = {0};
	bh_say_word(&rest, bh_show_pid(verdict->node, finding->pid).text);
	if (path) {
		bh_text_add(&rest, " --path");
		bh_say_word(&rest, path);
		free(finding->path);
		finding->path = bh_format("%s", path);
	}
	bh_set_command(finding, verdict->view.style, "proc", bh_source_argument(verdict->source),
		       bh_text_string(&rest));
}

void bh_point_to_binaries(struct bh_verdict *verdict, struct bh_finding *finding)
{
	if (bh_source_has(verdict->source, BH_HAS_NODE))
		bh_point_to(verdict, finding, "bins", NULL);
	else
		bh_point_at(verdict, finding, NULL);
}

void bh_point_to_trace(struct bh_verdict *verdict, struct bh_finding *finding)
{
	bool is_live = bh_source_has(verdict->source, BH_HAS_PRESENT);
	bh_set_command(finding, verdict->view.style, "trace",
		       is_live ? bh_source_argument(verdict->source) : "PID", BH_TRACE_NATIVE);
}

void bh_cite_activity(struct bh_verdict *verdict, struct bh_finding *finding,
		      const struct bh_process_row *row)
{
	BH_SAID activity = bh_activity_words(verdict, row);
	bh_cite(finding, "it is %s", activity);
}

void bh_cite_suspects(struct bh_case *found)
{
	const struct bh_process_row *largest = found->suspects.largest;
	BH_SAID activity = bh_activity_words(found->verdict, largest);
	if (found->suspects.count == 1) {
		if (largest->doing != BH_IDLE || found->finding.kind != &bh_process_heap_kind)
			bh_cite(&found->finding, "it is %s", activity);
		return;
	}
	// The headline has said what its like are.
	bool is_named = largest->vitals.name || !found->suspects.are_alike;
	BH_SAID who =
		is_named ? bh_pid_words(found->verdict, largest->vitals.pid)
			 : bh_format("%s",
				     bh_show_pid(found->verdict->node, largest->vitals.pid).text);
	bh_cite(&found->finding, "the largest, %s, takes %s and is %s", who,
		bh_show_size(bh_resident_size(largest) +
			     (largest->binaries ? largest->binaries->referred_bytes : 0))
			.text,
		activity);
}

void bh_cite_limit(struct bh_case *found)
{
	bh_cite(&found->finding, "the node has %s of the %s %s that it may",
		bh_show_count(found->limit.used).text, bh_show_count(found->limit.most).text,
		found->limit.what);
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

#include "analysis/diagnosis/rules.h"

#define BACKLOG_MESSAGES 100
#define SHOWN_SHAPES 4

static uint64_t weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
		      const struct bh_process_row *row)
{
	(void)group;
	uint64_t bytes = row->backlog_bytes + row->backlog_binary_bytes;
	return bh_known(row->vitals.message_count) >= BACKLOG_MESSAGES * row->count ||
			       bytes >= verdict->threshold_bytes / 4 * row->count
		       ? bytes
		       : 0;
}

const char *bh_mailbox_remedy(const struct bh_process_row *row)
{
	if (row->detail && row->detail->is_in_call)
		return "It cannot take messages while it waits. Find out why that call is slow, "
		       "give it a timeout, and make the senders wait (call instead of cast) or "
		       "drop work.";
	if (row->vitals.status == BH_WAITING)
		return "It is waiting for some other message, so these are never taken. Add a "
		       "clause that receives them, or stop sending them.";
	if (row->vitals.status == BH_SUSPENDED)
		return "It is suspended: by a debugger, or by sending to a busy port or node. "
		       "Clear that, and slow the senders down.";
	return bh_mailbox_kind.remedy;
}

static void report(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	uint64_t count = 0;
	BH_EACH(row, suspects->rows)
		count += bh_known((*row)->vitals.message_count);
	BH_AUTO_FREE char *predicate =
		bh_format("%s %s waiting", bh_plural(suspects->count, "has", "have"),
			  bh_show_many(count, "message", "messages").text);
	struct bh_process_row *largest = suspects->largest;
	const struct bh_detail *detail = bh_detail_of(verdict, largest);
	struct bh_finding *finding =
		bh_add_finding(verdict, suspects, &bh_mailbox_kind, true, predicate);
	bh_cite_largest(verdict, finding, suspects);
	bh_cite_activity(verdict, finding, largest);
	for (size_t i = 0; detail && i < bh_min(detail->mailbox.count, SHOWN_SHAPES); i++) {
		const struct bh_mailbox_row *row = &detail->mailbox.at[i];
		bh_text line = {0};
		bh_text_printf(&line, "%s: %s %s%s", bh_show_size(row->retained_bytes).text,
			       bh_show_count(row->count).text, row->shape,
			       row->senders.count ? " from " : "");
		bh_say_senders(&line, row);
		bh_cite_text(finding, &line);
	}
	if (largest->binaries && largest->backlog_binary_bytes * 10 >= suspects->bytes)
		bh_cite(finding, "its messages keep %s of off-heap binaries",
			bh_show_size(largest->backlog_binary_bytes).text);
	bh_cite_sharing(verdict, finding, largest->binaries);
	finding->frame = largest->vitals.current;
	bh_advise(finding, "%s", bh_mailbox_remedy(largest));
}

static void find(struct bh_verdict *verdict)
{
	bh_judge_groups(verdict, &(struct bh_judge){
					 .weigh = weigh, .report = report, .measure = BH_BACKLOG});
}

const struct bh_finding_kind bh_mailbox_kind = {
	.name = "mailbox",
	.rules = {{.apply = find}},
	.remedy = "Messages come faster than it handles them. Make the senders wait (call instead "
		  "of cast), drop work, or spread it over several processes.",
};

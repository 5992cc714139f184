#include "analysis/diagnosis/rules.h"

#define BACKLOG_MESSAGES 100
#define SHOWN_SHAPES 4
#define FLOOD_MESSAGES 10000
#define USUAL_MESSAGE (8 * BH_KIB) // at most, with its share of the heap's room

// A receiver that never rests may not hold still to be read, but the length of its queue is known.
static bool is_flooded_unread(const struct bh_process_row *row)
{
	uint64_t count = bh_known(row->vitals.message_count);
	return row->vitals.gap == BH_GAP_BUSY && count >= FLOOD_MESSAGES &&
	       row->unclaimed_bytes <= count * USUAL_MESSAGE;
}

static uint64_t weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
		      const struct bh_process_row *row)
{
	(void)group;
	if (is_flooded_unread(row))
		return row->unclaimed_bytes;
	uint64_t bytes = row->backlog_bytes + row->backlog_binary_bytes;
	return bh_known(row->vitals.message_count) >= BACKLOG_MESSAGES * row->count ||
			       bytes >= verdict->threshold_bytes / 4 * row->count
		       ? bytes
		       : 0;
}

static void cite_messages(struct bh_verdict *verdict, struct bh_finding *finding,
			  const struct bh_detail *detail)
{
	for (size_t i = 0; detail && i < bh_min(detail->mailbox.count, SHOWN_SHAPES); i++) {
		const struct bh_mailbox_row *row = &detail->mailbox.at[i];
		bh_text line = {0};
		bh_text_printf(&line, "%s: %s %s%s", bh_show_size(row->retained_bytes).text,
			       bh_show_count(row->count).text, row->shape,
			       row->senders.count ? " from " : "");
		bh_say_senders(&line, verdict->node, verdict->view.style,
			       bh_directory_of(&verdict->reading), row);
		bh_cite_text(finding, &line);
	}
}

static void report(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	uint64_t count = 0;
	BH_EACH(row, suspects->rows)
		count += bh_known((*row)->vitals.message_count);
	struct bh_process_row *largest = suspects->largest;
	struct bh_case *found = bh_open_process_case(
		verdict, &bh_mailbox_kind, suspects,
		bh_format("%s %s waiting", bh_plural(suspects->count, "has", "have"),
			  bh_show_many(count, "message", "messages").text));
	struct bh_finding *finding = &found->finding;
	found->subject.measure = BH_MESSAGES;
	found->what = bh_format("%s", bh_show_many(count, "message", "messages").text);
	BH_EACH(row, suspects->rows) {
		found->binary_bytes += (*row)->backlog_binary_bytes;
		bh_claim_room(found, *row,
			      bh_less((*row)->backlog_bytes, bh_known((*row)->vitals.queue_bytes)));
	}
	bh_cite_suspects(found);
	if (is_flooded_unread(largest))
		bh_cite(finding,
			"it would not hold still to be read, so the size is that of all its "
			"heap, and some of that may not be messages");
	cite_messages(verdict, finding, bh_detail_of(verdict, largest));
	if (found->binary_bytes * 10 >= suspects->bytes)
		bh_cite(finding, "%s of it is off-heap binaries in the messages",
			bh_show_size(found->binary_bytes).text);
	bh_cite_sharing(verdict, finding, largest->binaries);
	bh_cite_room(found);
}

static void find(struct bh_verdict *verdict)
{
	bh_judge_groups(verdict, &(struct bh_judge){.weigh = weigh, .report = report});
}

const struct bh_finding_kind bh_mailbox_kind = {
	.name = "mailbox",
	.rules = {{.apply = find}},
	.line = BH_HEAP_LIVE,
};

#include "analysis/diagnosis/makeup.h"

#include "analysis/diagnosis/citing.h"

#define MOSTLY_UNSEEN 20 // times what was seen

void bh_cite_makeup(struct bh_case *found)
{
	uint64_t left = found->finding.bytes;
	uint64_t absent = 0;
	struct {
		const char *name;
		uint64_t bytes;
	} parts[] = {{"live data"},
		     {"stack"},
		     {"binaries"},
		     {"a term that is being encoded"},
		     {"the VM's own records"},
		     {"garbage and free heap", left}};
	BH_EACH(each, found->suspects.rows) {
		const struct bh_process_row *row = *each;
		parts[0].bytes += row->reached_bytes;
		parts[1].bytes += bh_known(row->vitals.stack_bytes);
		parts[2].bytes += row->own_binary_bytes;
		parts[3].bytes += row->encoding_bytes;
		parts[4].bytes += bh_less(bh_least_bytes(&row->vitals),
					  bh_known(row->vitals.heap_bytes) +
						  bh_known(row->vitals.queue_bytes));
		absent += row->absent_bytes;
	}
	found->binary_bytes = bh_min(left, parts[2].bytes + parts[3].bytes);
	if (found->suspects.largest->live_bytes == BH_UNKNOWN)
		parts[BH_COUNT(parts) - 1].name = "heap that may be live or dead";
	BH_AUTO_TEXT bh_text line = {0};
	size_t count = 0;
	for (size_t i = 0; i < BH_COUNT(parts); i++) {
		uint64_t bytes = bh_min(parts[i].bytes, left);
		left -= bytes;
		if (bytes * 20 >= found->finding.bytes)
			bh_text_printf(&line, "%s%s of %s", count++ ? ", " : "",
				       bh_show_size(bytes).text, parts[i].name);
	}
	if (absent * 4 >= found->finding.bytes)
		bh_text_printf(&line, "; the VM counts %s more, which is not resident",
			       bh_show_size(absent).text);
	if (count > 1 || parts[0].bytes * 2 < found->finding.bytes ||
	    absent * 4 >= found->finding.bytes)
		bh_cite(&found->finding, "the %s is %s", bh_show_size(found->finding.bytes).text,
			bh_text_string(&line));
}

static void cite_shapes(struct bh_finding *finding, const struct bh_clues *clues)
{
	bh_text line = {0};
	for (size_t i = 0; i < BH_MAIN_SHAPES && clues->shapes[i].name; i++)
		bh_text_printf(&line, "%s%s (%s, %s)",
			       i ? ", " : "the largest shapes: ", clues->shapes[i].name,
			       bh_show_many(clues->shapes[i].count, "term", "terms").text,
			       bh_show_size(clues->shapes[i].retained_bytes).text);
	if (line.count)
		bh_cite_text(finding, &line);
}

void bh_cite_data(struct bh_case *found)
{
	struct bh_verdict *verdict = found->verdict;
	struct bh_finding *finding = &found->finding;
	const struct bh_process_row *largest = found->suspects.largest;
	const struct bh_detail *detail = largest->detail;
	uint64_t unseen = bh_less(bh_resident_size(largest), bh_data_size(largest));
	if (!bh_source_has(verdict->source, BH_HAS_STORED_TERMS) &&
	    largest->live_bytes == BH_UNKNOWN && unseen / MOSTLY_UNSEEN > bh_data_size(largest)) {
		bh_cite(finding,
			"the dump has little of its data: it leaves out what closures hold, "
			"and the registers of a running process");
		return;
	}
	if (!detail || !detail->main.path ||
	    bh_known(largest->vitals.stack_bytes) >=
		    largest->reached_bytes + largest->own_binary_bytes)
		return;
	bh_text line = {0};
	bh_text_printf(&line, "%s%s: ", bh_show_size(detail->main.retained_bytes).text,
		       found->is_plural ? " in the largest" : "");
	if (detail->main_frame.repeat > 1) {
		BH_SAID site = bh_site_words(verdict, detail->main_frame.site);
		bh_text_printf(
			&line, "%s frames of %s, %s each, hold ",
			bh_show_count(detail->main_frame.repeat).text, site,
			bh_show_size(detail->main.retained_bytes / detail->main_frame.repeat).text);
	}
	const struct bh_holder_row *main = &detail->main;
	const char *shape = main->shape_label ? main->shape_label : main->shape;
	bh_text_printf(&line, "%s at %s", shape ? shape : "data",
		       main->label ? main->label : main->path);
	if (main->ends_in_slot && !main->variable && main->origin)
		bh_text_printf(&line, " (%s)", main->origin);
	bh_cite_text(finding, &line);
	cite_shapes(finding, &detail->clues);
	if (bh_is_own(verdict->node, detail->main_frame.site))
		finding->frame = detail->main_frame.site;
	bh_point_at(verdict, finding, detail->main.path);
}

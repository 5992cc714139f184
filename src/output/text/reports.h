// The text of each command.
#pragma once

#include "analysis/diff/diff.h"
#include "output/text/report.h"
#include "source/live/nodes.h"

void bh_report_nodes(const struct bh_report *report, const bh_node_rows *rows);
void bh_report_processes(const struct bh_report *report, const struct bh_process_table *processes);
void bh_report_groups(const struct bh_report *report, const struct bh_process_table *processes,
		      const bh_group_rows *groups);
void bh_report_process(const struct bh_report *report, const struct bh_process_row *row,
		       const char *path);
void bh_report_verdict(const struct bh_report *report, const struct bh_verdict *verdict);
// The report is that of the new side.
void bh_report_diff(const struct bh_report *report, const struct bh_description *old,
		    const struct bh_diff *diff);

void bh_report_binaries(const struct bh_report *plain, struct bh_reading *reading);
void bh_report_tables(const struct bh_report *report, struct bh_reading *reading);
void bh_report_table(const struct bh_report *report, const struct bh_table_row *table);
void bh_report_memory(const struct bh_report *plain, struct bh_reading *reading);

// Shared by those.
// "161 MiB resident", or what the total is for a source that has no such figure.
void bh_say_total(bh_text *out, const struct bh_source *source, const struct bh_ledger *ledger);
void bh_report_death(const struct bh_report *report, const struct bh_death *death);
void bh_report_gap(const struct bh_report *report, const struct bh_process_gap *gap);
void bh_report_holders(const struct bh_report *report,
		       const struct bh_detail *detail); // and shapes
// Lines under 1% are folded into one. `in_full` has them all, and where each lies.
void bh_report_ledger(const struct bh_report *report, const struct bh_ledger *ledger, bool in_full);
// "1 problem and 2 suspects". These say nothing if there are neither and no finding was left out,
// and the second is then false.
enum bh_ink bh_say_grades(bh_text *out, const struct bh_report *report,
			  const bh_findings *findings);
bool bh_report_grades(const struct bh_report *report, const bh_findings *findings);
// Each with its share of the total, unless that is 0. Below a problem or a suspect, the rest have
// only their headlines, unless the report has no limit.
void bh_report_findings(const struct bh_report *report, const bh_findings *findings,
			uint64_t total_bytes);

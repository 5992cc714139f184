// Pieces of sentences that findings and reports share.
#pragma once

#include "analysis/process/table.h"

struct bh_figure bh_show_change(int64_t bytes); // "+1.5 MiB", "-12 KiB", "0 B", or "?"
struct bh_figure bh_show_instant(uint64_t time_ms, bool with_date); // "03:14:07.2", in UTC
struct bh_figure bh_show_span(uint64_t ns);                         // "2.9 s", "11.5 h"

// " grew from at most 1.0 MiB to 2.5 GiB"
void bh_say_from_to(bh_text *out, const char *what, struct bh_figure from, bool is_exact,
		    struct bh_figure to);
// "event_sink <0.104.0>", or "<0.105.0> (deep_handler:handle_request/2)"
void bh_say_process(bh_text *out, struct bh_node *node, struct bh_style style,
		    const struct bh_process_row *row);
// "deep_handler:resolve/1 (deep_handler.erl:57)"
void bh_say_site(bh_text *out, struct bh_node *node, struct bh_style style,
		 const struct bh_site *site);
// "waiting in ...", or "blocked in a call to <0.105.0>". `detail` may be NULL.
void bh_say_activity(bh_text *out, struct bh_node *node, struct bh_style style,
		     const struct bh_vitals *vitals, const struct bh_detail *detail);
void bh_say_senders(bh_text *out, const struct bh_mailbox_row *row);
// One word of a shell command, quoted if it has to be.
void bh_say_word(bh_text *out, const char *word);
// "60 MiB: 41,943 blocks of 1.5 KiB"
void bh_say_blocks(bh_text *out, const struct bh_block_group *group);

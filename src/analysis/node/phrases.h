// Pieces of sentences that findings and reports share.
#pragma once

#include "analysis/process/table.h"

struct bh_figure bh_show_change(int64_t bytes); // "+1.5 MiB", "-12 KiB", "0 B", or "?"
struct bh_figure bh_show_instant(uint64_t time_ms, bool with_date); // "03:14:07.2", in UTC
struct bh_figure bh_show_span(uint64_t ns);                         // "2.9 s", "11.5 h", "3.0 days"

// " grew from at most 1.0 MiB to 2.5 GiB"
void bh_say_from_to(bh_text *out, const char *what, struct bh_figure from, bool is_exact,
		    struct bh_figure to);
// "event_sink <0.104.0>", or "<0.105.0> (deep_handler:handle_request/2)"
void bh_say_process(bh_text *out, struct bh_node *node, struct bh_style style,
		    const struct bh_process_row *row);
// "300 ShopWeb.CartLive LiveViews", or "12 processes of deep_handler:handle_request/2"
void bh_say_like_processes(bh_text *out, struct bh_node *node, struct bh_style style,
			   const struct bh_process_row *example, uint64_t count);
// What its author would call it. False, with nothing added, if that is not known.
bool bh_say_title(bh_text *out, struct bh_node *node, struct bh_style style,
		  const struct bh_process_row *row);
// As bh_put_function, but "anonymous fn in Shop.Cart.add/2" for what the compiler has named.
void bh_say_function(bh_text *out, struct bh_node *node, struct bh_style style,
		     const struct bh_site *site);
// "deep_handler:resolve/1 (deep_handler.erl:57)"
void bh_say_site(bh_text *out, struct bh_node *node, struct bh_style style,
		 const struct bh_site *site);

// Gives the pids in a sentence their names. A zeroed one knows none.
struct bh_directory {
	const struct bh_process_row *(*find)(void *context, bh_term pid); // or NULL
	void *context;
};
void bh_say_pid(bh_text *out, struct bh_node *node, struct bh_style style,
		struct bh_directory directory, bh_term pid);
// "asleep in ...", or "blocked in a call to ...", by the user's own frame where there is one.
void bh_say_activity(bh_text *out, struct bh_node *node, struct bh_style style,
		     struct bh_directory directory, const struct bh_process_row *row);
void bh_say_senders(bh_text *out, struct bh_node *node, struct bh_style style,
		    struct bh_directory directory, const struct bh_mailbox_row *row);
// One word of a shell command, quoted if it has to be.
void bh_say_word(bh_text *out, const char *word);
// "60 MiB: 41,943 blocks of 1.5 KiB"
void bh_say_blocks(bh_text *out, const struct bh_block_group *group);

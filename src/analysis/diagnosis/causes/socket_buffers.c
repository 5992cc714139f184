// Each socket that waits for data has a buffer to read into, of the size of its option `buffer`.
#include "analysis/diagnosis/causes/common.h"

#define MANY_SOCKETS 50
#define LARGE_BUFFER (16 * BH_KIB) // above the default of every release

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	if (evidence->socket_count < MANY_SOCKETS || evidence->buffer_bytes * 2 < evidence->bytes ||
	    evidence->buffer_bytes / evidence->socket_count < LARGE_BUFFER)
		return BH_NO_FIT;
	return bh_is_much(evidence) && !bh_passes(evidence) ? BH_PROVES : bh_if_large(evidence);
}

static void tell(struct bh_case *found)
{
	const struct bh_evidence *evidence = &found->evidence;
	BH_SAID frame = bh_frame_words(found);
	bh_headline(found, "%s sockets each keep %s of %s%s%s",
		    bh_show_count(evidence->socket_count).text,
		    evidence->are_in_packets ? "an unfinished packet" : "a read buffer",
		    bh_show_size(evidence->buffer_bytes / evidence->socket_count).text,
		    *frame ? " while they wait" : "", frame);
	bh_advise_text(&found->finding,
		       evidence->are_in_packets
			       ? "The peers have begun packets and not finished them. Bound their "
				 "size with "
				 "the option `packet_size`, and close a socket whose packet takes "
				 "too long."
			       : "Set the option `buffer` to a few KiB, on the listening socket if "
				 "they are "
				 "accepted from one. Set it after `recbuf`, which raises it.");
}

const struct bh_cause bh_socket_buffers_cause = {
	.name = "socket_buffers",
	.weigh = weigh,
	.tell = tell,
};

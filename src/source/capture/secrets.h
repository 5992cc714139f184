// Keeps the data of sensitive processes out of the raw pages of a snapshot.
#pragma once

#include "source/capture/capture.h"

struct bh_secrets {
	struct bh_capture *capture; // set this and zero the rest
	bh_words addresses;
	char *headers;      // as they were when `footprint` was last extended
	bh_spans footprint; // every range that any of them has been seen to use
};

void bh_secrets_add(struct bh_secrets *secrets, bh_addr process);
// Zeroes what they use in `bytes`, which have just been read from `span`.
void bh_secrets_blank(struct bh_secrets *secrets, struct bh_span span, char *bytes);
void bh_secrets_deinit(struct bh_secrets *secrets);

// Does to a source what the commands do, and throws the answers away. The sanitizers are the judge.
#pragma once

#include "output/text/page.h"
#include "source/source.h"

// Each needs a source that was opened for it alone.
enum study {
	STUDY_VERDICT, // and then the terms of the first processes
	STUDY_STORES,
	STUDY_PAGE,
	STUDY_PROFILE,
	STUDY_REDACTION,
	STUDIES
};

struct bh_options study_options(uint64_t max_memory_bytes);
// One study for each input keeps a run short, and the input's mutants get the others.
enum study study_for(const uint8_t *data, size_t size);
void study_source(struct bh_source *source, enum study study);
void study_process(struct bh_source *source, struct bh_listing listing); // by every walk

struct bh_page page_to_nowhere(void); // the caller closes its stream
int file_of(const void *bytes, size_t size);

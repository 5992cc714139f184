// Studies its input as a crash dump.
#include "shared/entry.h"
#include "shared/study.h"
#include "source/crash_dump/open.h"
#include "source/crash_dump/source.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!bh_dump_recognise((struct bh_bytes){(const char *)data, size}))
		return 0;
	struct bh_options options = study_options(BH_GIB);
	struct bh_source *source = NULL;
	int fd = file_of(data, size);
	struct bh_error *error =
		bh_dumped_open(&(struct bh_dump_file){.fd = fd}, &options, &source);
	if (!error)
		study_source(source, study_for(data, size));
	bh_error_destroy(error);
	bh_source_destroy(source);
	close(fd);
	return 0;
}

// Takes the place of libFuzzer: runs a target once on each file that is named, and mutates nothing.
#include "../shared/entry.h"
#include "base/file.h"
#include "base/units.h"

#include <stdio.h>

// Not every target has one.
#pragma weak LLVMFuzzerInitialize

// NOLINTNEXTLINE(readability-non-const-parameter)
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size)
{
	(void)data, (void)size, (void)max_size;
	abort();
}

int main(int argc, char **argv)
{
	if (LLVMFuzzerInitialize)
		LLVMFuzzerInitialize(&argc, &argv);
	for (int i = 1; i < argc; i++) {
		BH_AUTO_TEXT bh_text text = {0};
		if (!bh_file_load(argv[i], BH_GIB, &text)) {
			perror(argv[i]);
			return 1;
		}
		puts(argv[i]);
		fflush(stdout);
		// A block of the exact size, so that a read beyond it is caught.
		BH_AUTO_FREE uint8_t *data = bh_alloc(text.count, 1);
		memcpy(data, bh_text_string(&text), text.count);
		LLVMFuzzerTestOneInput(data, text.count);
	}
	return 0;
}

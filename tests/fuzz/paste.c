// Reads its input as pasted output of `instrument`.
#include "paste/paste.h"
#include "shared/entry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bh_paste *paste = NULL;
	bh_error_destroy(bh_paste_create((struct bh_bytes){(const char *)data, size}, &paste));
	if (paste)
		bh_paste_destroy(paste);
	return 0;
}

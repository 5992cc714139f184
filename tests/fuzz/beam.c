// Reads the records of its input as a .beam file, which is taken to be the code that is loaded.
#include "shared/entry.h"
#include "source/records.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bh_bytes file = {(const char *)data, size};
	const char *chunk = memmem(data, size, "Attr", 4);
	size_t room = chunk ? size - (size_t)(chunk - file.at) : 0;
	if (room < 8)
		return 0;
	uint32_t length = __builtin_bswap32((uint32_t)bh_load(chunk, 4, 4));
	json_decref(bh_beam_records(file, (struct bh_bytes){chunk + 8, bh_min(length, room - 8)}));
	return 0;
}

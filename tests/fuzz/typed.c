// Reads its input as what a user types: a path, a value for `find`, and a shape.
#include "analysis/path/path.h"
#include "analysis/search/needle.h"
#include "shared/entry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	BH_AUTO_FREE char *text = bh_format("%.*s", (int)size, size ? (const char *)data : "");
	struct bh_path path;
	struct bh_needle needle;
	bh_error_destroy(bh_path_init(&path, text));
	bh_path_deinit(&path);
	bh_error_destroy(bh_needle_init(&needle, text));
	bh_needle_deinit(&needle);
	bh_error_destroy(bh_needle_init_shape(&needle, text));
	bh_needle_deinit(&needle);
	return 0;
}

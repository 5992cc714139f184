#include "erts/dumped.h"

size_t bh_dumped_fun_words(unsigned release, bool is_external)
{
	if (is_external && (release <= 24 || release >= 27))
		return 2;
	return release <= 24 ? 6 : release <= 26 ? 5 : release == 27 ? 3 : 2;
}

struct bh_encoding bh_dumped_encoding(unsigned release)
{
	uint8_t fun_words = (uint8_t)bh_dumped_fun_words(release, false);
	return (struct bh_encoding){.kinds = {BH_TUPLE, BH_INVALID, BH_BIG, BH_BIG, BH_REF, BH_FUN,
					      BH_FLOAT, BH_EXPORT, BH_HANDLE, BH_HEAP_BINARY,
					      BH_SLICE, BH_INVALID, BH_PID, BH_PORT, BH_REMOTE_REF,
					      BH_FLAT_MAP},
				    .fun_terms = fun_words,
				    .fun_env = fun_words,
				    .env_shift = 16,
				    .env_mask = 0xff,
				    .handle_binary = 1};
}

bool bh_dumps_slices_only(unsigned release)
{
	return release >= 27;
}

// Its input is the stream of a redacted snapshot.
#include "shared/entry.h"
#include "shared/mutate.h"
#include "shared/stream.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	stream_try(BH_REDACTED_VERSION, data, size, study_for(data, size));
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return mutate_stream(data, size, max_size, seed);
}

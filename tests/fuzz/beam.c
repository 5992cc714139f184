// Reads its input as a .beam file: the records, the names of all its slots, and what it builds.
#include "beam/builders.h"
#include "beam/names.h"
#include "beam/records.h"
#include "shared/entry.h"

#define MOST_FUNCTIONS 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bh_bytes file = {(const char *)data, size};
	char sums[BH_CHECKSUM_FORMS][BH_CHECKSUM_BYTES];
	struct bh_beam beam;
	json_auto_t *functions = json_object();
	json_auto_t *builders = json_object();
	bh_beam_checksums(file, sums);
	bh_beam_init(&beam, file);
	json_decref(bh_beam_records(&beam.forms));
	for (size_t i = 0; i < bh_min(beam.code.functions.count, MOST_FUNCTIONS); i++) {
		if (!bh_is_lifted(&beam.code.functions.at[i]))
			bh_name_slots(&beam, &beam.code.functions.at[i], functions);
	}
	bh_beam_deinit(&beam);
	bh_add_builders(builders, file);
	return 0;
}

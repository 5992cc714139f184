#include "source/redacted/redacted.h"

struct bh_error *bh_redacted_malformed(const char *what)
{
	return bh_error_create(BH_CORRUPT, "the snapshot is damaged: there is nonsense in its %s",
			       what);
}

struct bh_error *bh_redacted_load(struct bh_redacted *redacted, const struct bh_unit_entry *unit,
				  unsigned worker, char **bytes, struct bh_tape *tape)
{
	if (unit->size > redacted->file.max_memory_bytes)
		return bh_error_create(
			BH_TOO_LARGE, "a part of the snapshot takes %s, which is over --max-memory",
			bh_show_size(unit->size).text);
	*bytes = bh_alloc(unit->size, 1);
	*tape = (struct bh_tape){.at = *bytes, .end = *bytes + unit->size};
	return bh_snapshot_read(redacted->file.snapshot, &redacted->file.cursors[worker],
				unit->offset, unit->size, *bytes);
}

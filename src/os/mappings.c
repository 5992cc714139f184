#include "os/mappings.h"

#include "os/procfs.h"

// "start-end permissions offset device inode name"
static bool parse_mapping(const char *line, struct bh_mapping *mapping)
{
	char *at = NULL;
	mapping->span.start = strtoull(line, &at, 16);
	if (*at != '-')
		return false;
	mapping->span.size = strtoull(at + 1, &at, 16) - mapping->span.start;
	if (strlen(at) < 6)
		return false;
	memcpy(mapping->permissions, at + 1, 4);
	mapping->offset = strtoull(at + 6, &at, 16);
	at += strspn(at, " ");
	mapping->inode = strtoull(at + strcspn(at, " "), &at, 10);
	mapping->name = bh_format("%s", at + strspn(at, " "));
	return true;
}

// In smaps, the line of each mapping is followed by its figures.
static struct bh_error *load(bh_mappings *mappings, pid_t pid, const char *file)
{
	*mappings = (bh_mappings){0};
	BH_AUTO_TEXT bh_text text = {0};
	if (!bh_procfs_load(pid, file, &text))
		return bh_error_system("cannot read the memory map of pid %d", pid);
	bh_text_string(&text);
	char *rest = text.at;
	for (char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
		struct bh_mapping mapping = {0};
		if (parse_mapping(line, &mapping))
			BH_PUSH(*mappings, mapping);
		else if (mappings->count && bh_starts_with(line, "Rss:"))
			BH_LAST(*mappings).absent_bytes =
				bh_less(BH_LAST(*mappings).span.size,
					strtoull(line + strlen("Rss:"), NULL, 10) * BH_KIB);
	}
	bh_mappings_join_heap(mappings);
	return NULL;
}

struct bh_error *bh_mappings_init(bh_mappings *mappings, pid_t pid)
{
	return load(mappings, pid, "maps");
}

struct bh_error *bh_mappings_init_measured(bh_mappings *mappings, pid_t pid)
{
	return load(mappings, pid, "smaps");
}

// A thread's heap begins at a multiple of its largest size.
static bool continues_heap(const struct bh_mapping *last, const struct bh_mapping *next)
{
	if (bh_span_end(last->span) != next->span.start || strcmp(last->name, next->name) != 0 ||
	    strcmp(last->permissions, next->permissions) != 0)
		return false;
	return !strcmp(last->name, "[heap]") ||
	       (!last->inode && !strcmp(last->permissions, "rw-p") &&
		last->span.start % BH_LARGEST_MALLOC_HEAP == 0 &&
		last->span.size + next->span.size <= BH_LARGEST_MALLOC_HEAP);
}

void bh_mappings_join_heap(bh_mappings *mappings)
{
	size_t kept = 0;
	BH_EACH(mapping, *mappings) {
		struct bh_mapping *last = kept ? &mappings->at[kept - 1] : NULL;
		if (last && continues_heap(last, mapping)) {
			last->span.size += mapping->span.size;
			last->absent_bytes += mapping->absent_bytes;
			free(mapping->name);
		} else {
			mappings->at[kept++] = *mapping;
		}
	}
	mappings->count = kept;
}

void bh_mappings_deinit(bh_mappings *mappings)
{
	BH_EACH(mapping, *mappings)
		free(mapping->name);
	free(mappings->at);
	*mappings = (bh_mappings){0};
}

const struct bh_mapping *bh_mappings_find(const bh_mappings *mappings, bh_addr address)
{
	size_t count = BH_COUNT_UP_TO(*mappings, address);
	return count && bh_span_holds(mappings->at[count - 1].span, address, 1)
		       ? &mappings->at[count - 1]
		       : NULL;
}

uint64_t bh_most_resident_in(const struct bh_mapping *mapping, struct bh_span span)
{
	uint64_t beyond = bh_less(bh_span_end(span), bh_span_end(mapping->span));
	return bh_min(span.size, bh_less(mapping->span.size, mapping->absent_bytes) + beyond);
}

bool bh_mapping_is_generated(const struct bh_mapping *mapping)
{
	return strstr(mapping->name, "memfd:vmem") || strstr(mapping->name, "/shm-id-") ||
	       (mapping->permissions[2] == 'x' && !*mapping->name);
}

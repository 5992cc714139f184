#include "source/file/copy_file.h"

#include "base/units.h"

#include <sys/mman.h>
#include <unistd.h>

struct bh_error *bh_copy_file_init(struct bh_copy_file *copy, uint64_t memory_bytes)
{
	*copy = (struct bh_copy_file){.fd = -1, .memory_bytes = memory_bytes};
	if (!memory_bytes)
		return bh_file_scratch(bh_scratch_folder(), &copy->fd);
	copy->fd = memfd_create("beamheap-input", MFD_CLOEXEC);
	return copy->fd < 0 ? bh_error_system("cannot unpack it in memory") : NULL;
}

static bool add_hole(int fd, size_t size)
{
	off_t end = lseek(fd, (off_t)size, SEEK_CUR);
	return end >= 0 && !ftruncate(fd, end);
}

struct bh_error *bh_copy_file_write(struct bh_copy_file *copy, const char *bytes, size_t size)
{
	bool is_hole = size > 1 && !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
	copy->written_bytes += is_hole ? 0 : size;
	if (copy->memory_bytes && copy->written_bytes > copy->memory_bytes)
		return bh_error_hint(bh_error_create(BH_TOO_LARGE,
						     "it is unpacked in memory, to keep its data "
						     "off the disk, and takes more than %s",
						     bh_show_size(copy->memory_bytes).text),
				     "Raise --max-memory, or unpack it yourself in a safe place.");
	if (is_hole ? add_hole(copy->fd, size) : bh_file_write(copy->fd, bytes, size))
		return NULL;
	return bh_error_hint(bh_error_system("cannot unpack it in %s",
					     copy->memory_bytes ? "memory" : bh_scratch_folder()),
			     "TMPDIR names another folder.");
}

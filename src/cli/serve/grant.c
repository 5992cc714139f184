#include "cli/serve/grant.h"

#include "base/file.h"
#include "os/live.h"

#include <sys/mman.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
	"grant_start:\n"
	".incbin \"" BH_GRANT_PATH "\"\n"
	"grant_end:\n"
	".popsection");
extern const char grant_start[], grant_end[];

// A file in memory can be loaded although every folder that the node may write is mounted noexec.
char *bh_offer_grant(pid_t node)
{
	if (!bh_live_is_denied(node))
		return NULL;
	int fd = memfd_create("beamheap-grant", MFD_CLOEXEC);
	if (fd < 0)
		return NULL;
	if (bh_file_write(fd, grant_start, (uintptr_t)grant_end - (uintptr_t)grant_start))
		return bh_format("/proc/%d/fd/%d", getpid(), fd);
	close(fd);
	return NULL;
}

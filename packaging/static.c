// Only in the static executable. To name a user, glibc would load the modules that the machine's
// nsswitch.conf lists, and those are built for another glibc than the one inside us.
#include <nss.h>

__attribute__((constructor)) static void read_users_from_files(void)
{
	__nss_configure_lookup("passwd", "files");
}

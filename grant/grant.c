// Lets one program, with its children, read the node that loads this library. Under Yama's scope 1
// only the node itself can ask the kernel for that, and the grant lasts until that program ends.
//
// The call is made while the library is loaded as a NIF, and the loading then fails on purpose. So
// the VM unloads the library at once, and it is never counted among the node's NIFs.
#include <stdint.h>
#include <sys/prctl.h>

int enif_get_int(void *environment, uintptr_t term, int *number);

static int load(void *environment, void **data, uintptr_t reader)
{
	(void)data;
	int pid = 0;
	// A negative number would let every program in.
	if (enif_get_int(environment, reader, &pid) && pid > 0)
		prctl(PR_SET_PTRACER, (unsigned long)pid, 0UL, 0UL, 0UL);
	return 1;
}

// ErlNifEntry, as of version 2.4 of the interface, which every later VM accepts.
static struct nif_entry {
	int major, minor;
	const char *module;
	int function_count;
	const void *functions;
	__typeof__(load) *load, *reload;
	void *upgrade, *unload;
	const char *variant;
} entry = {.major = 2,
	   .minor = 4,
	   .module = "beamheap_grant",
	   .load = load,
	   .variant = "beam.vanilla"};

struct nif_entry *nif_init(void);

struct nif_entry *nif_init(void)
{
	return &entry;
}

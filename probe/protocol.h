// The channel: one sealed memory file that the probe makes and beamheap maps. Neither side trusts
// what the other writes there. A change to anything here needs a new number in the channel's name.
//
// The *tracer* is whoever holds the lock on the file. The kernel drops that lock however its holder
// ends, and the probe then unhooks.
//
// Any program of the node's user can open the channel, even where it may not read the node. So none
// of the node's data passes through it, and nothing in it steers a read. The tracer writes its
// orders into the probe's own memory, which takes the right to trace the node or its invitation.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#define BH_CHANNEL_NAME "beamheap-channel-3"
#define BH_PROBE_MODULE "beamheap_probe"
// For a command that beamheap starts: the invitation in decimal, and then the path of a pipe, to
// which a VM writes its pid before it waits.
#define BH_LAUNCH_VARIABLE "BEAMHEAP_LAUNCH"
#define BH_INVITATION_PID_BITS 24 // its lowest
#define BH_INBOX_MARK 0x786f626e69206862U

#define BH_ERLANG_FRAMES 32
#define BH_NATIVE_FRAMES 24
#define BH_EVENT_SLOTS 512
#define BH_FAILURE_SLOTS 8 // the first ones, so that no flood of other events hides a failure
#define BH_SAMPLE_SLOTS 16384
#define BH_BENCHES 64
#define BH_BENCH_BYTES 2048
#define BH_LONGEST_HOLD_MS 60000

// The entries of the VM's table of allocators, from OTP 24. The first is unused there.
enum bh_allocator_number {
	BH_MALLOC,
	BH_SYS_ALLOC,
	BH_TEMP_ALLOC,
	BH_SL_ALLOC,
	BH_STD_ALLOC,
	BH_LL_ALLOC,
	BH_EHEAP_ALLOC,
	BH_ETS_ALLOC,
	BH_FIX_ALLOC,
	BH_LITERAL_ALLOC,
	BH_BINARY_ALLOC,
	BH_DRIVER_ALLOC,
	BH_ALLOCATORS
};

// Where a running process's stack pointer is.
enum bh_stack_keeping {
	BH_IN_RSP,         // the JIT runs on the process's stack
	BH_IN_OTHER,       // it runs on the thread's, and has a register for the process's
	BH_IN_INTERPRETER, // GCC gives that variable a fixed register
};

// Offsets in bytes. They only steer reads that cannot fault, so wrong ones cannot hurt.
struct bh_probe_layout {
	// In a scheduler's data, from its type.
	int32_t scheduler_process, scheduler_nif, scheduler_port;
	// In a process.
	uint32_t stack_top, heap, heap_end, counter, current_call, initial_call, registration;
	uint32_t trace_flags;
	uint32_t registered_name; // in a registration
	uint32_t port_owner, port_driver, driver_name;
	uint32_t stack_keeping;
};

struct bh_order {
	uint64_t min_bytes;  // of an event; UINT64_MAX for none
	uint32_t allocators; // a bit for each that is wanted
	uint32_t wants_samples;
	uint32_t hold_ms; // for the first thread whose allocation fails
	uint32_t is_on;
};

// In the probe's own memory.
struct bh_inbox {
	// Its address xor BH_INBOX_MARK, since anyone can change the address in the channel.
	uint64_t mark;
	struct bh_probe_layout layout;
	struct bh_order order; // the probe clears it when it takes it
};

enum bh_refusal {
	BH_ACCEPTED,
	BH_UNKNOWN_CODE,  // enif_alloc and its kin do not read the table as expected
	BH_FOREIGN_TABLE, // an entry does not point into the VM
	BH_NO_SAFE_READS, // /proc/self/mem does not open
};

enum bh_scheduler_kind {
	BH_NO_SCHEDULER,
	BH_NORMAL,
	BH_DIRTY_CPU,
	BH_DIRTY_IO,
};

enum {
	BH_IS_RESIZE = 1,
	BH_HAS_FAILED = 2,
	BH_IS_HELD = 4,
	BH_IS_CUT = 8,     // the Erlang stack goes on
	BH_IS_SAVED = 16,  // the process's header has its stack pointer
	BH_IS_PAUSED = 32, // and `counter` is from there too; otherwise that is a return address
};

// One allocation. Terms and addresses are the VM's; what is not known is 0.
struct bh_sighting {
	uint64_t time_ns; // monotonic
	uint64_t size_bytes;
	uint64_t interval_bytes; // of a sample: the mean distance at which it was drawn
	uint32_t type;           // the VM's, or 0 from malloc
	uint8_t allocator, scheduler, flags;
	char thread[16];

	uint64_t process, pid, name, trace_flags;
	uint64_t initial_call[3], nif[3]; // module, function, arity
	uint64_t port, port_owner, driver;
	// The first pid on the stack that stands as gen_server's From does, and the first bare one.
	uint64_t from_pid, bare_pid;
	// Where the process stands, if that is not on its stack. It may be in no module.
	uint64_t counter;

	// Return addresses, innermost first, up to a 0.
	uint64_t erlang[BH_ERLANG_FRAMES];
	uint64_t native[BH_NATIVE_FRAMES];
};

enum bh_slot_state {
	BH_SLOT_FREE,
	BH_SLOT_BUSY,
	BH_SLOT_READY
};

// The 32-bit counters are futexes.
struct bh_channel {
	_Atomic uint32_t probe_bell, tracer_bell;
	_Atomic uint32_t is_tracer_asleep;

	_Atomic uint64_t inbox;      // its address; 0 until the probe is ready
	_Atomic uint64_t invited_ns; // when the node last loaded it as a NIF; monotonic

	// The tracer fills the inbox and then counts up here; the probe answers with the same
	// number. With an empty inbox, that ends the trace.
	_Atomic uint32_t order_number, order_answer;
	uint32_t refusal;
	uint32_t knows_schedulers; // without them, no process is named

	_Atomic uint32_t is_released;     // ends a hold
	_Atomic uint32_t is_exiting;      // the VM waits a moment for the order to be withdrawn
	_Atomic uint32_t library_changes; // counts loads and unloads
	_Atomic uint64_t dropped_events, dropped_samples;

	// All that follows is given back to the kernel after each order.
	_Alignas(4096) _Atomic uint32_t event_states[BH_EVENT_SLOTS];
	struct bh_sighting events[BH_EVENT_SLOTS];
	// Sampled blocks that have not been freed. Each has a number of its own; a free slot has 0.
	// This is state and not a stream, so a slow tracer cannot mistake a block for a leak.
	_Atomic uint64_t sample_numbers[BH_SAMPLE_SLOTS];
	struct bh_sighting samples[BH_SAMPLE_SLOTS];
	// Used only in a node that is not dumpable; see peek.h.
	char benches[BH_BENCHES][BH_BENCH_BYTES];
};

// The abstract socket on which the tracer that gave an invitation listens. Returns its size.
static inline socklen_t bh_invitation_address(uint64_t invitation, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){.sun_family = AF_UNIX, .sun_path = "\0beamheap-"};
	size_t size = sizeof("\0beamheap-") - 1;
	for (int shift = 60; shift >= 0; shift -= 4)
		address->sun_path[size++] = "0123456789abcdef"[invitation >> shift & 15];
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size);
}

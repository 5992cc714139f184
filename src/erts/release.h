// What is fixed for a major release of OTP: term encodings, flag bits, and the structures that no
// patch release has moved. What patches and build options do move is in a profile.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "model/word.h"
#include "os/processor.h"

#define BH_OLDEST_RELEASE 24
#define BH_NEWEST_RELEASE 29

#define BH_LARGEST_HEAP_BINARY 64   // bytes
#define BH_ORDINARY_REF 0xffffffffU // where a magic reference has the low half of an address
#define BH_SLICE_FLAGS 3            // in the address that a slice holds, from OTP 27

#define BH_TYPE_SHIFT 7 // below the number of a type of block are those of its class and allocator

// In words of a registration, a Port and a driver.
#define BH_REGISTRATION_NAME 4
#define BH_PORT_OWNER 29
#define BH_PORT_DRIVER 60
#define BH_DRIVER_NAME 2

// How a build runs Erlang code.
enum bh_flavor {
	BH_JIT,       // on the process's own stack, with the processor's calls and returns
	BH_PLAIN_JIT, // on the thread's stack, as musl's builds of OTP 24 and 25 do
	BH_INTERPRETER,
	BH_FLAVORS
};

struct bh_release {
	unsigned number;
	struct bh_encoding encoding;

	unsigned table_element_size; // offset in a process or port table
	unsigned pid_number_bits;
	bool has_permuted_ids; // an id is its own slot in the table, and the number is derived
	bool has_wide_aliases; // an alias's pid is part of its external form
	bool has_binary_atoms; // an atom's text is a binary term
	bool has_file_terms;   // a line table names files with strings, not atoms
	bool has_bit_sizes;    // binaries as rebuilt in OTP 27
	unsigned arity_width;  // of a process's count of live arguments

	unsigned binary_references, binary_size, binary_contents, magic_numbers;

	// A fun's arity, and the mark of an external one, as bit offsets into the fun.
	unsigned fun_arity_bit, fun_external_bit;
	bool has_fun_links;
	unsigned entry_address, entry_address_count, entry_module, entry_unique, entry_index;
	unsigned entry_old_unique, entry_old_index;
	unsigned export_mfa;
	unsigned export_bytes, module_bytes, fun_bytes; // of an entry in their tables
	unsigned native_call_count; // in a rescheduled call: an int, and in the next word the
				    // arguments
	bool has_return_slot;       // atop each frame; it holds [] until the function calls another

	bool has_wide_tie_flags; // the type of a link or monitor shares one word with its flags
	bool has_priority_messages;
	bool has_tokens_in_signals; // with their data: a count of messages has the token's word
	unsigned external_data, external_flags, external_heap_words;
	unsigned decoded_fun_words, decoded_export_words; // what the VM reserves to decode one
};

// The version of a VM, from the banner in its executable's initialised data.
struct bh_version {
	unsigned release;
	char erts[32];
	enum bh_flavor flavor;
	bool is_special; // a debug, lock-counting or instrumented build
	enum bh_processor processor;
};

const struct bh_release *bh_release_find(unsigned number); // NULL if unsupported
// What holds for one flavour of a supported release.
struct bh_release bh_release_in_flavor(unsigned number, enum bh_flavor flavor);
bool bh_version_find(struct bh_bytes data, enum bh_processor processor, struct bh_version *version);
// An error, with what to do instead, unless we can read such a VM.
struct bh_error *bh_version_check(const struct bh_version *version);
// Orders ERTS versions: "13.2.2.16" above "13.2".
uint64_t bh_version_rank(const char *erts);

enum bh_thread_role {
	BH_OTHER_THREAD,
	BH_SCHEDULER,
	BH_DIRTY_CPU_SCHEDULER
};
enum bh_thread_role bh_thread_role(const char *name);

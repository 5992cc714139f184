#include "erts/release.h"

#include <ctype.h>
#include <stdio.h>

#define COMMON_KINDS                                                                               \
	[0] = BH_TUPLE, [2] = BH_BIG, [3] = BH_BIG, [4] = BH_REF, [5] = BH_FUN, [6] = BH_FLOAT,    \
	[12] = BH_PID, [13] = BH_PORT, [14] = BH_REMOTE_REF
#define KINDS_TO_26                                                                                \
	COMMON_KINDS, [1] = BH_MATCH, [8] = BH_HANDLE, [9] = BH_HEAP_BINARY, [10] = BH_SLICE,      \
		      [15] = BH_FLAT_MAP
#define KINDS_FROM_27                                                                              \
	COMMON_KINDS, [8] = BH_HEAP_BINARY, [9] = BH_SLICE, [10] = BH_HANDLE, [11] = BH_FLAT_MAP

#define BINARIES_TO_26                                                                             \
	.binary_references = 8, .binary_size = 16, .binary_contents = 24, .magic_numbers = 32
#define BINARIES_FROM_27                                                                           \
	.has_bit_sizes = true, .binary_references = 16, .binary_size = 24, .binary_contents = 32,  \
	.magic_numbers = 40
#define TABLES_TO_25 .table_element_size = 80, .pid_number_bits = 15
#define TABLES_FROM_26                                                                             \
	.table_element_size = 104, .pid_number_bits = 28, .has_permuted_ids = true,                \
	.has_wide_aliases = true
#define ENTRIES_25_TO_27                                                                           \
	.entry_address_count = 3, .entry_module = 32, .entry_index = 48, .entry_unique = 52,       \
	.entry_old_unique = 68, .entry_old_index = 72
#define ENTRIES_FROM_28                                                                            \
	.entry_address_count = 3, .entry_module = 40, .entry_unique = 48, .entry_index = 68,       \
	.entry_old_unique = 72, .entry_old_index = 76
#define EXTERNALS_TO_27 .external_heap_words = 0, .external_flags = 16, .external_data = 24
#define EXTERNALS_FROM_28 .external_data = 0, .external_flags = 8, .external_heap_words = 16

#define LIKE_25                                                                                    \
	.encoding = {{KINDS_TO_26},  .fun_terms = 4,   .fun_env = 5,      .env_word = 3,           \
		     .env_shift = 8, .env_mask = 0xff, .handle_binary = 3},                        \
	BINARIES_TO_26, ENTRIES_25_TO_27, EXTERNALS_TO_27, .has_file_terms = true,                 \
	.arity_width = 8, .fun_arity_bit = 3 * 64, .export_mfa = 56, .export_bytes = 104,          \
	.decoded_fun_words = 5, .decoded_export_words = 5
#define FUNS_FROM_28 .fun_terms = 2, .fun_env = 2, .env_shift = 16, .env_mask = 0xff
#define LIKE_28                                                                                    \
	BINARIES_FROM_27, TABLES_FROM_26, ENTRIES_FROM_28, EXTERNALS_FROM_28,                      \
		.has_binary_atoms = true, .has_file_terms = true, .arity_width = 1,                \
		.fun_arity_bit = 8, .fun_external_bit = 24, .export_mfa = 64, .export_bytes = 112, \
		.module_bytes = 168, .has_wide_tie_flags = true, .has_priority_messages = true,    \
		.has_tokens_in_signals = true, .decoded_fun_words = 2

static const struct bh_release releases[] = {
	{
		24,
		.encoding = {{KINDS_TO_26, [7] = BH_EXPORT},
			     .fun_terms = 5,
			     .fun_env = 6,
			     .env_word = 4,
			     .env_mask = 0xff,
			     .handle_binary = 3},
		BINARIES_TO_26,
		TABLES_TO_25,
		EXTERNALS_TO_27,
		.arity_width = 8,
		.fun_arity_bit = 3 * 64,
		.entry_unique = 16,
		.entry_index = 32,
		.entry_old_unique = 36,
		.entry_old_index = 40,
		.entry_address = 48,
		.entry_address_count = 1,
		.entry_module = 64,
		.export_mfa = 56,
		.export_bytes = 104,
		.module_bytes = 136,
		.decoded_fun_words = 6,
		.decoded_export_words = 2,
	},
	{25, LIKE_25, TABLES_TO_25, .module_bytes = 136},
	{26, LIKE_25, TABLES_FROM_26, .module_bytes = 152},
	{
		27,
		.encoding = {{KINDS_FROM_27, [1] = BH_FUN_LINK},
			     .fun_terms = 2,
			     .fun_env = 2,
			     .env_shift = 16,
			     .env_mask = 0xffff,
			     .handle_binary = 1},
		BINARIES_FROM_27,
		TABLES_FROM_26,
		ENTRIES_25_TO_27,
		EXTERNALS_TO_27,
		.has_file_terms = true,
		.arity_width = 1,
		.fun_arity_bit = 8,
		.has_fun_links = true,
		.has_tokens_in_signals = true,
		.export_mfa = 64,
		.export_bytes = 112,
		.module_bytes = 168,
		.decoded_fun_words = 6,
	},
	{28, LIKE_28, .encoding = {{KINDS_FROM_27}, FUNS_FROM_28, .handle_binary = 1}},
	{29, LIKE_28,
	 .encoding = {{KINDS_FROM_27, [7] = BH_RECORD}, FUNS_FROM_28, .handle_binary = 1}},
};

const struct bh_release *bh_release_find(unsigned number)
{
	size_t index = (size_t)number - BH_OLDEST_RELEASE;
	return index < BH_COUNT(releases) ? &releases[index] : NULL;
}

// The interpreter has one address less to dispatch a call through, and no room for machine code.
struct bh_release bh_release_in_flavor(unsigned number, enum bh_flavor flavor)
{
	struct bh_release release = *bh_release_find(number);
	release.fun_bytes = 80;
	release.native_call_count = 104;
	release.has_return_slot = flavor != BH_JIT;
	if (flavor != BH_INTERPRETER)
		return release;
	unsigned shift = release.entry_address_count > 1 ? BH_WORD : 0;
	release.entry_module -= shift;
	release.entry_unique -= shift;
	release.entry_index -= shift;
	release.entry_old_unique -= shift;
	release.entry_old_index -= shift;
	release.fun_bytes -= shift;
	release.export_mfa -= BH_WORD;
	release.export_bytes -= 2 * BH_WORD;
	release.module_bytes -= number <= 25 ? 4 * BH_WORD : 0;
	release.native_call_count -= BH_WORD;
	return release;
}

// "Erlang/OTP 27%s [erts-15.2.7] [source] [64-bit] [smp:%beu:%beu] ... [jit:ns%s]"
static bool parse_banner(const char *banner, enum bh_processor processor,
			 struct bh_version *version)
{
	static const char *const special[] = {"[debug-", "[type-assertions]", "[lock-",
					      "[valgrind-", "[address-sanitizer]"};
	const char *erts = strstr(banner, "[erts-");
	*version = (struct bh_version){.release = (unsigned)strtoul(banner, NULL, 10),
				       .processor = processor};
	if (!erts || !version->release)
		return false;
	erts += strlen("[erts-");
	snprintf(version->erts, sizeof(version->erts), "%.*s", (int)strspn(erts, "0123456789."),
		 erts);
	version->flavor = strstr(banner, "[jit:ns") ? BH_JIT
			  : strstr(banner, "[jit")  ? BH_PLAIN_JIT
						    : BH_INTERPRETER;
	// These push their return addresses too, but their banners never say "ns".
	if (version->flavor == BH_PLAIN_JIT && (version->release == 24 || processor == BH_ARM64))
		version->flavor = BH_JIT;
	for (size_t i = 0; i < BH_COUNT(special); i++)
		version->is_special |= strstr(banner, special[i]) != NULL;
	return true;
}

bool bh_version_find(struct bh_bytes data, enum bh_processor processor, struct bh_version *version)
{
	static const char mark[] = "Erlang/OTP ";
	const char *end = data.at + data.size;
	for (const char *at = data.at;
	     at && (at = memmem(at, (size_t)(end - at), mark, strlen(mark)));) {
		at += strlen(mark);
		BH_AUTO_FREE char *banner =
			bh_format("%.*s", (int)bh_min((size_t)(end - at), 512), at);
		if (parse_banner(banner, processor, version))
			return true;
	}
	return false;
}

struct bh_error *bh_version_check(const struct bh_version *version)
{
	struct bh_error *error = NULL;
	if (!bh_release_find(version->release))
		error = bh_error_create(BH_FAILED,
					"OTP %u is not supported: live reading needs OTP %d to %d",
					version->release, BH_OLDEST_RELEASE, BH_NEWEST_RELEASE);
	else if (version->processor == BH_OTHER_PROCESSOR)
		error = bh_error_create(BH_FAILED, "only x86-64 and arm64 VMs are supported");
	else if (version->processor == BH_ARM64 && version->flavor != BH_JIT)
		error = bh_error_create(BH_FAILED, "on arm64 only the JIT is supported, which came "
						   "in OTP 25, and this VM is the interpreter");
	else if (version->is_special)
		error = bh_error_create(BH_FAILED, "a debugging build of the VM is not supported");
	return error ? bh_error_hint(error, "Its crash dump shows much of the same. `kill -USR1 "
					    "PID` writes erl_crash.dump, and ends the node.")
		     : NULL;
}

uint64_t bh_version_rank(const char *erts)
{
	uint64_t rank = 0;
	for (int part = 0; part < 5; part++) {
		char *end = NULL;
		rank = rank << 10 | bh_min(strtoul(erts, &end, 10), 1023);
		erts = end + (*end == '.');
	}
	return rank;
}

// "3_scheduler" and "3_dirty_cpu_sch" up to OTP 25; the kernel cuts names at 15 bytes.
enum bh_thread_role bh_thread_role(const char *name)
{
	const char *rest = name + strspn(name, "0123456789");
	if (bh_starts_with(rest, "_scheduler") || bh_starts_with(name, "erts_sched_"))
		return BH_SCHEDULER;
	if (bh_starts_with(rest, "_dirty_cpu") || bh_starts_with(name, "erts_dcpus_"))
		return BH_DIRTY_CPU_SCHEDULER;
	return BH_OTHER_THREAD;
}

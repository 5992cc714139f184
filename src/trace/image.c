#include "trace/image.h"

#include "probe/protocol.h"
#include "term/etf.h"

__asm__(".pushsection .rodata\n"
	"library_start:\n"
#ifdef BH_PROBE_PATH
	".incbin \"" BH_PROBE_PATH "\"\n"
#endif
	"library_end:\n"
	".popsection");
extern const char library_start[], library_end[];

struct bh_bytes bh_probe_library(void)
{
	return (struct bh_bytes){library_start, (uintptr_t)library_end - (uintptr_t)library_start};
}

struct bh_error *bh_probe_check(void)
{
	return bh_probe_library().size
		       ? NULL
		       : bh_error_hint(
				 bh_error_create(BH_FAILED, "trace is not supported on arm64: its "
							    "probe exists for x86-64 only"),
				 "`beamheap why PID --over 10s` and `beamheap watch` show what "
				 "grows, with no code in the node.");
}

// From 1, as the file counts them.
enum atom {
	MODULE = 1,
	LOAD,
	MODULE_INFO,
	ERLANG,
	LOAD_NIF,
	GET_MODULE_INFO
};

enum instruction {
	LABEL = 1,
	FUNC_INFO,
	END,
	MOVE = 64,
	CALL_EXT_ONLY = 78,
	SWAP = 169 // a loader takes code for too old unless it claims to use this
};

// Operands below 16.
#define PLAIN(number) ((number) << 4)
#define ATOM(number) ((number) << 4 | 2)
#define X(number) ((number) << 4 | 3)
// An integer in eight bytes, highest first.
#define BYTE(number, index) (char)((number) >> 8 * (index))
#define LONG_INTEGER(n)                                                                            \
	(char)0xd9, BYTE(n, 7), BYTE(n, 6), BYTE(n, 5), BYTE(n, 4), BYTE(n, 3), BYTE(n, 2),        \
		BYTE(n, 1), BYTE(n, 0)
#define FUNCTION(label, name, arity)                                                               \
	LABEL, PLAIN(label), FUNC_INFO, ATOM(MODULE), ATOM(name), PLAIN(arity), LABEL,             \
		PLAIN((label) + 1)

static void add_chunk(bh_text *beam, const char *name, const uint32_t *numbers, size_t count,
		      struct bh_bytes rest)
{
	bh_text_add(beam, name);
	bh_etf_put_number(beam, count * 4 + rest.size, 4);
	for (size_t i = 0; i < count; i++)
		bh_etf_put_number(beam, numbers[i], 4);
	bh_text_append(beam, rest.at, rest.size);
	while (beam->count % 4)
		BH_PUSH(*beam, 0);
}

void bh_probe_module(uint64_t invitation, bh_text *beam)
{
	static const char *const atoms[] = {BH_PROBE_MODULE, "load",     "module_info",
					    "erlang",        "load_nif", "get_module_info"};
	// A count; then a module, a name and an arity for each, or a name, an arity and a label.
	static const uint32_t imports[] = {3, ERLANG, LOAD_NIF,        2, ERLANG, GET_MODULE_INFO,
					   1, ERLANG, GET_MODULE_INFO, 2};
	static const uint32_t exports[] = {3, LOAD, 1, 2, MODULE_INFO, 0, 4, MODULE_INFO, 1, 6};
	// Its own size, the format, the highest instruction, one more than the labels, the
	// functions.
	static const uint32_t head[] = {16, 0, SWAP, 7, 3};
	// clang-format off
	const char code[] = {
		FUNCTION(1, LOAD, 1),
			MOVE, LONG_INTEGER(invitation), X(1),
			CALL_EXT_ONLY, PLAIN(2), PLAIN(0),
		FUNCTION(3, MODULE_INFO, 0),
			MOVE, ATOM(MODULE), X(0),
			CALL_EXT_ONLY, PLAIN(1), PLAIN(1),
		FUNCTION(5, MODULE_INFO, 1),
			MOVE, X(0), X(1),
			MOVE, ATOM(MODULE), X(0),
			CALL_EXT_ONLY, PLAIN(2), PLAIN(2),
		END,
	};
	// clang-format on
	BH_AUTO_TEXT bh_text names = {0};
	for (size_t i = 0; i < BH_COUNT(atoms); i++)
		bh_text_printf(&names, "%c%s", (int)strlen(atoms[i]), atoms[i]);
	BH_AUTO_TEXT bh_text chunks = {0};
	bh_text_add(&chunks, "BEAM");
	add_chunk(&chunks, "AtU8", &(uint32_t){BH_COUNT(atoms)}, 1,
		  (struct bh_bytes){names.at, names.count});
	add_chunk(&chunks, "Code", head, BH_COUNT(head), (struct bh_bytes){code, sizeof(code)});
	add_chunk(&chunks, "StrT", NULL, 0, bh_bytes_of(""));
	add_chunk(&chunks, "ImpT", imports, BH_COUNT(imports), bh_bytes_of(""));
	add_chunk(&chunks, "ExpT", exports, BH_COUNT(exports), bh_bytes_of(""));
	add_chunk(beam, "FOR1", NULL, 0, (struct bh_bytes){chunks.at, chunks.count});
}

#include "decode.h"

#include <string.h>

#define LONGEST_INSTRUCTION 8
#define RSI 6

// What is known of a register or an operand.
struct value {
	enum {
		UNKNOWN,
		ADDRESS,
		LOADED // from the address
	} kind;
	uint64_t address;
};

struct decoder {
	const uint8_t *code;
	uint64_t address;
	size_t at;
	struct value registers[8];
};

#define SKIP(decoder, literal) skip(decoder, literal, sizeof(literal) - 1)

static bool skip(struct decoder *decoder, const char *bytes, size_t size)
{
	bool matches = !memcmp(decoder->code + decoder->at, bytes, size);
	decoder->at += matches ? size : 0;
	return matches;
}

static uint64_t take_signed(struct decoder *decoder, size_t size)
{
	int32_t value = (int8_t)decoder->code[decoder->at]; // NOLINT(bugprone-signed-char-misuse)
	if (size == sizeof(value))
		memcpy(&value, decoder->code + decoder->at, size);
	decoder->at += size;
	return (uint64_t)value;
}

// endbr64, and what sets up or takes down a frame.
static bool skip_framing(struct decoder *decoder)
{
	return SKIP(decoder, "\xf3\x0f\x1e\xfa") || SKIP(decoder, "\x55") ||
	       SKIP(decoder, "\x48\x89\xe5") || SKIP(decoder, "\x5d") ||
	       SKIP(decoder, "\x48\x83\xec\x08") || SKIP(decoder, "\x50");
}

// Takes a ModRM byte and what follows it. `*number` is its other register.
static bool take_operand(struct decoder *decoder, unsigned *number, struct value *operand)
{
	unsigned byte = decoder->code[decoder->at++];
	unsigned mode = byte >> 6;
	*number = byte >> 3 & 7;
	*operand = decoder->registers[byte & 7];
	if (mode == 3)
		return true;
	if (mode == 0 && (byte & 7) == 5) {
		uint64_t distance = take_signed(decoder, 4);
		*operand = (struct value){LOADED, decoder->address + decoder->at + distance};
		return true;
	}
	bool is_known = operand->kind == ADDRESS;
	operand->kind = LOADED;
	operand->address += mode ? take_signed(decoder, mode == 1 ? 1 : 4) : 0;
	return is_known;
}

bool decode_relay(const uint8_t *code, uint64_t address, struct relay *relay)
{
	struct decoder decoder = {code, address};
	struct value operand;
	unsigned number = 0;
	*relay = (struct relay){0};
	while (decoder.at + LONGEST_INSTRUCTION <= DECODED_BYTES) {
		if (skip_framing(&decoder))
			continue;
		if (SKIP(&decoder, "\xbf")) { // mov edi, constant
			relay->type = (uint32_t)take_signed(&decoder, 4);
		} else if (SKIP(&decoder, "\x48\x89")) { // mov, between registers only
			unsigned byte = code[decoder.at++];
			if (byte >> 6 != 3)
				return false;
			decoder.registers[byte & 7] = decoder.registers[byte >> 3 & 7];
		} else if (SKIP(&decoder, "\x48\x8b") || SKIP(&decoder, "\x48\x8d")) { // mov, lea
			bool is_load = code[decoder.at - 1] == 0x8b;
			if (!take_operand(&decoder, &number, &operand))
				return false;
			decoder.registers[number] =
				is_load ? operand : (struct value){ADDRESS, operand.address};
		} else { // jmp
			bool is_jump = SKIP(&decoder, "\xff") &&
				       take_operand(&decoder, &number, &operand) && number == 4;
			relay->slot = is_jump && operand.kind == LOADED ? operand.address : 0;
			relay->extra = decoder.registers[RSI].address;
			return relay->slot && relay->type && decoder.registers[RSI].kind == LOADED;
		}
	}
	return false;
}

bool decode_thread_type(const uint8_t *code, uint64_t address, uint64_t *getter, uint32_t *offset)
{
	struct decoder decoder = {code, address};
	while (decoder.at < DECODED_BYTES / 4 && skip_framing(&decoder))
		continue;
	if (!SKIP(&decoder, "\xe8") && !SKIP(&decoder, "\x67\xe8")) // call
		return false;
	*getter = take_signed(&decoder, 4);
	*getter += address + decoder.at;
	if (!SKIP(&decoder, "\x48\x85\xc0\x74")) // test rax, rax; je
		return false;
	decoder.at++;
	bool is_loaded = SKIP(&decoder, "\x8b\x80"); // mov eax, [rax + offset]
	*offset = (uint32_t)take_signed(&decoder, 4);
	return is_loaded;
}

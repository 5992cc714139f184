// A stripped VM still exports its NIF interface, and the few instructions of those functions give
// away where things are. Anything but the expected shapes is refused.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define DECODED_BYTES 64 // how far these read

// A function that only passes its arguments on, with a type in front, through an entry of a table.
struct relay {
	uint64_t slot,
		extra; // the addresses from which it loads the function, and its second argument
	uint32_t type;
};

// `address` is where the code runs.
bool decode_relay(const uint8_t *code, uint64_t address, struct relay *relay);
// enif_thread_type calls a function for the scheduler's data, and loads the type from that.
bool decode_thread_type(const uint8_t *code, uint64_t address, uint64_t *getter, uint32_t *offset);

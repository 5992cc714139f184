// Lets the tracer that invited the probe at the VM's memory, for where the kernel would refuse it.
#pragma once

#include <stdint.h>

// It never waits. Nothing is sent unless the program that listens has the invitation's pid.
void hand_over_memory(uint64_t invitation);

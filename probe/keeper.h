// The probe's thread. It carries out the tracer's orders, and takes the hooks off when the tracer
// is gone. Between orders it sleeps, so that tracing again needs no second injection.
#pragma once

#include <stdbool.h>

// With `is_starting`, the VM has yet to fill its table, and the first order waits for that.
bool start_keeper(bool is_starting);

// What a VM's banner leaves unsaid of its flavour.
#pragma once

#include "erts/release.h"
#include "os/executable.h"

void bh_flavor_settle(struct bh_version *version, const struct bh_executable *executable);

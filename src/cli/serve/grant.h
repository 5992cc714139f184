// Offers a node the library, built from grant/, with which it lets this program read it.
#pragma once

#include <sys/types.h>

// The path at which the node can load it, for as long as we run. NULL if the node can be read
// already, or if the library cannot be offered; a command then names the cause of the refusal.
char *bh_offer_grant(pid_t node);

// What is known of OTP, Elixir and common libraries, as tables. All other code is the user's own.
#pragma once

#include "model/process.h"

struct bh_library {
	const char *name;
	// Its modules. Elixir's begin with a capital, and lack their prefix. A name that ends in *
	// also stands for those that go on from it after a dot or an underscore.
	const char *modules;
	bool is_runtime; // what its processes and tables hold is usually the user's
};

const struct bh_library *bh_library_of(struct bh_node *node, bh_term module); // or NULL
// Whether a list like `modules` has this name.
bool bh_is_among(struct bh_bytes name, const char *names);

static inline bool bh_is_own(struct bh_node *node, const struct bh_site *site)
{
	return site && !bh_library_of(node, site->module);
}

enum bh_doing {
	BH_AT_WORK,
	BH_IDLE,      // in the loop of its behaviour, or hibernating
	BH_RECEIVING, // in any other `receive`
	BH_ASLEEP,
	BH_CALLING, // it waits for another process to answer
	BH_SENDING, // it waits for a socket, a port or another node to take more
	BH_READING, // it waits for a socket to have something
	BH_PAUSED,  // by a debugger or sys:suspend
};

enum bh_doing bh_doing_of(struct bh_node *node, const struct bh_vitals *vitals);
bool bh_is_formatter(struct bh_node *node, const struct bh_site *site); // of terms, as text
// Whether its recursion goes over a list, and so ends with that.
bool bh_is_list_walker(struct bh_node *node, const struct bh_site *site);

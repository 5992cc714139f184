// What a process is there for, as its author would put it.
#pragma once

#include "term/syntax.h"

struct bh_duty {
	const char *one, *many;
	bool is_job;     // it serves one request, and then has no more use for its data
	bool has_sorts;  // like processes have other duties too, so this one makes its own group
	bool has_module; // its title is the user's module
};

extern const struct bh_duty bh_supervisor_duty, bh_task_duty, bh_agent_duty, bh_request_duty;

// NULL if no library says. `*topic` is then NULL too, or else may be a request's route or the name
// of a queue, which the caller frees.
const struct bh_duty *bh_find_duty(struct bh_process *process, struct bh_style style,
				   const struct bh_site *origin, char **topic);

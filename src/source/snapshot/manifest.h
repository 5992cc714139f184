// The JSON units of a snapshot, in both directions.
#pragma once

#include "erts/vm.h"
#include "os/mappings.h"
#include "source/source.h"

json_t *bh_facts_to_json(const struct bh_facts *facts, bool is_one_process);
void bh_facts_from_json(const json_t *json, struct bh_facts *facts);

json_t *bh_mappings_to_json(const bh_mappings *mappings);
void bh_mappings_from_json(const json_t *json,
			   bh_mappings *mappings); // leaves out what is malformed
json_t *bh_threads_to_json(pid_t pid);

json_t *bh_vitals_to_json(const struct bh_vitals *vitals);
// All but the pid, the name and the handle.
struct bh_error *bh_vitals_from_json(const json_t *json, struct bh_vm *vm,
				     struct bh_vitals *vitals);

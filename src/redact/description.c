#include "redact/description.h"

#include "analysis/diagnosis/death.h"
#include "analysis/node/summaries.h"
#include "base/utf8.h"
#include "model/allocation_types.h"

#include <inttypes.h>

// A slogan is any text that the node gave to halt/1, or the reason for which a process ended. Only
// what says why the VM died is kept.
static char *redact_slogan(const struct bh_crash *crash)
{
	struct bh_death death;
	bh_death_init(&death, crash);
	bool is_known = death.allocator && bh_explain_allocation(death.allocator);
	char *slogan =
		death.allocator
			? bh_format("%s: Cannot allocate %" PRIu64
				    " bytes of memory (of type \"%s\").",
				    is_known ? death.allocator : "unknown", death.request_bytes,
				    is_known && bh_explain_allocation(death.type) ? death.type
										  : "unknown")
			: bh_format("%s%s[redacted]", death.phrase ? death.phrase : "",
				    death.phrase ? " " : "");
	bh_death_deinit(&death);
	return slogan;
}

static json_t *crash_to_json(const struct bh_crash *crash)
{
	if (!crash)
		return json_null();
	BH_AUTO_FREE char *slogan = redact_slogan(crash);
	return json_pack("{s:o, s:o, s:o}", "slogan", bh_json_text(bh_bytes_of(slogan)), "date",
			 bh_json_text(bh_bytes_of(crash->date)), "libraries",
			 bh_strings_to_json(&crash->libraries));
}

// On every release, the numbers of a local pid or port are the bits of its word in another order.
static json_t *id_bits_to_json(struct bh_node *node, enum bh_kind kind, bh_term tag)
{
	json_t *places = json_array();
	for (unsigned bit = 64 - BH_ID_BITS; bit < 64; bit++) {
		struct bh_identity id = {0};
		node->operations->identity(
			node, &(struct bh_object){.kind = kind, .term = (bh_term)1 << bit | tag},
			&id);
		uint64_t numbers = bh_load(id.numbers, 0, sizeof(numbers));
		json_array_append_new(places, numbers ? json_integer(__builtin_ctzll(numbers))
						      : json_null());
	}
	return places;
}

static json_t *records_to_json(struct bh_symbol_table *symbols, struct bh_map *modules)
{
	struct bh_node *node = symbols->node;
	json_t *records = json_object();
	BH_EACH(site, symbols->lists.sites)
		*bh_map_at(modules, site->module) = true;
	BH_EACH(fun, symbols->lists.funs) {
		if (fun->env_count)
			*bh_map_at(modules, fun->module) = true;
	}
	for (size_t i = 0; node->record_names && i < modules->capacity; i++) {
		bh_term module = modules->entries[i].key;
		json_t *found = node->record_names->list(node->record_names, module);
		if (json_object_size(found) && !bh_is_cookie(node, module))
			json_object_set(records, bh_atom_text(node, module).at, found);
	}
	return records;
}

static void add_variables(struct bh_symbol_table *symbols, json_t *description)
{
	struct bh_code_names *names = symbols->node->code_names;
	if (!names)
		return;
	BH_EACH(site, symbols->lists.sites)
		names->save_function(names, site, description);
	BH_EACH(fun, symbols->lists.funs) {
		if (fun->env_count)
			names->save_function(
				names,
				&(struct bh_site){.module = fun->module,
						  .function = fun->name,
						  .arity = fun->arity + (unsigned)fun->env_count},
				description);
	}
}

// Reading the stores gives their problems again.
static json_t *warnings_to_json(const struct bh_source *source, const bh_strings *problems)
{
	json_t *list = json_array();
	BH_EACH(warning, *bh_source_warnings(source)) {
		bool is_problem = false;
		BH_EACH(problem, *problems)
			is_problem |= !strcmp(*problem, *warning);
		if (!is_problem)
			json_array_append_new(list, bh_json_text(bh_bytes_of(*warning)));
	}
	return list;
}

static json_t *describe(struct bh_source *source, struct bh_notes *notes,
			const struct bh_lists *lists, struct bh_map *modules, bool is_one_process)
{
	struct bh_node *node = bh_source_node(source);
	struct bh_identity first = {0};
	node->operations->identity(
		node, &(struct bh_object){.kind = BH_PID, .term = node->first_pid}, &first);
	json_t *description = bh_begin_description(source, is_one_process);
	json_object_update_new(description,
			       json_pack("{s:I, s:I, s:I, s:I, s:i, s:i, s:i, s:i, s:o, s:o}",
					 "name", (json_int_t)bh_note_name(notes, node->name),
					 "first_pid", (json_int_t)node->first_pid, "creation",
					 (json_int_t)first.creation, "process_limit",
					 (json_int_t)node->process_limit, "otp_release",
					 (int)node->release, "word_bytes", (int)bh_word_bytes(node),
					 "fun_first_child", node->encoding.fun_terms,
					 "fun_first_variable", node->encoding.fun_env, "pid_bits",
					 id_bits_to_json(node, BH_PID, BH_PID_TAG), "port_bits",
					 id_bits_to_json(node, BH_PORT, BH_PORT_TAG)));
	json_object_update_new(
		description,
		json_pack("{s:I, s:b, s:o, s:o, s:o, s:o, s:o, s:o}", "total_bytes",
			  (json_int_t)bh_source_facts(source)->total_bytes, "has_losses",
			  !bh_source_has(source, BH_HAS_WHOLE_FILE), "warnings",
			  warnings_to_json(source, &lists->stores.problems), "problems",
			  bh_strings_to_json(&lists->stores.problems), "libraries",
			  bh_strings_to_json(&lists->usage.libraries), "crash",
			  crash_to_json(bh_source_crash(source)), "records",
			  records_to_json(notes->symbols, modules), "fields", bh_fields_to_json()));
	add_variables(notes->symbols, description);
	return description;
}

// Atoms that nothing refers to may have been made of input, so only what reports show is kept.
static void note_newest_atoms(struct bh_notes *notes, struct bh_atom_row *atoms,
			      struct bh_lists *lists)
{
	bh_study_atoms(atoms, notes->symbols->node, (struct bh_style){0});
	lists->atom_pattern = (struct bh_atom_pattern){.text = atoms->pattern,
						       .count = atoms->pattern_count,
						       .sample_count = atoms->sample_count};
	for (uint64_t i = 1; i <= atoms->newest.count && !notes->symbols->node->has_unknown_cookies;
	     i++)
		bh_note_name(notes, bh_make_atom(atoms->count - i));
}

struct bh_error *bh_describe_node(struct bh_writer *writer, struct bh_source *source,
				  struct bh_notes *notes, struct bh_lists *lists,
				  struct bh_map *modules, bool is_one_process)
{
	struct bh_atom_row atoms = {.count = lists->stores.atom_count};
	note_newest_atoms(notes, &atoms, lists);
	if (bh_source_has(source, BH_HAS_CRASH))
		lists->crash = *bh_source_crash(source);
	for (size_t i = 0; i < lists->crash.schedulers.count; i++) {
		BH_EACH(site, lists->crash.schedulers.at[i].callers)
			BH_PUSH(lists->callers, (struct bh_caller){i, *site});
	}
	json_auto_t *description = describe(source, notes, lists, modules, is_one_process);
	BH_AUTO_TEXT bh_text bytes = {0};
	bh_put_lists(&bytes, notes, lists);
	free(lists->callers.at);
	free(atoms.pattern);
	bh_strings_deinit(&atoms.newest);
	BH_TRY(bh_writer_add(writer, (struct bh_unit_entry){.kind = BH_UNIT_LISTS}, bytes.at,
			     bytes.count));
	return bh_add_json(writer, (struct bh_unit_entry){.kind = BH_UNIT_NODE},
			   json_incref(description));
}

#include "source/debug_info.h"

#include "beam/builders.h"
#include "beam/records.h"

#define MOST_TRIES 20000 // of functions and modules, whatever a damaged stack names

static const char *name_of(const struct bh_debug_info *info, bh_term atom)
{
	return bh_atom_text(bh_source_node(info->files.source), atom).at;
}

static void close_module(struct bh_debug_info *info)
{
	if (info->module)
		bh_beam_deinit(&info->beam);
	bh_text_deinit(&info->file.bytes);
	info->file = (struct bh_module_file){0};
	info->module = BH_NONE;
}

static bool open_module(struct bh_debug_info *info, bh_term module)
{
	if (info->module == module || bh_map_get(&info->lacks_file, module))
		return info->module == module;
	close_module(info);
	if (!bh_find_module_file(&info->files, module, &info->file)) {
		*bh_map_at(&info->lacks_file, module) = true;
		return false;
	}
	info->module = module;
	bh_beam_init(&info->beam, (struct bh_bytes){info->file.bytes.at, info->file.bytes.count});
	const char *name = name_of(info, module);
	if (info->beam.forms.language && !json_object_get(info->found.records, name))
		json_object_set_new(info->found.records, name, bh_beam_records(&info->beam.forms));
	return true;
}

static bool is_first_try(struct bh_debug_info *info, uint64_t key)
{
	return info->tried.count < MOST_TRIES && !(*bh_map_at(&info->tried, key))++;
}

static json_t *list_records(struct bh_record_names *self, bh_term module)
{
	struct bh_debug_info *info = BH_CONTAINER(self, struct bh_debug_info, record_names);
	const char *name = name_of(info, module);
	if (!name)
		return NULL;
	pthread_mutex_lock(&info->lock);
	if (!json_object_get(info->found.records, name) && is_first_try(info, module))
		open_module(info, module);
	json_t *found = json_object_get(info->found.records, name);
	pthread_mutex_unlock(&info->lock);
	return found ? found : json_object_get(info->stored.records, name);
}

static void find_fields(struct bh_record_names *self, bh_term module, struct bh_bytes name,
			size_t field_count, bh_strings *fields)
{
	const json_t *list = json_object_getn(list_records(self, module), name.at, name.size);
	for (size_t i = 0; json_array_size(list) == field_count && i < field_count; i++) {
		const char *field = json_string_value(json_array_get(list, i));
		bh_strings_add(fields, "%s", field ? field : "?");
	}
}

static json_t *member_object(json_t *object, const char *key)
{
	if (!json_object_get(object, key))
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

// Names the function, with all that is lifted out of the same one in the source.
static void name_function(struct bh_debug_info *info, const struct bh_site *site)
{
	struct bh_function sought = {.name = bh_bytes_of(name_of(info, site->function))};
	const char *module = name_of(info, site->module);
	if (!open_module(info, site->module) || !info->file.has_same_lines ||
	    (!info->beam.forms.language && json_object_get(info->stored.variables, module)))
		return;
	BH_EACH(function, info->beam.code.functions) {
		if (bh_is_lifted(function) || !(bh_is_part_of(&sought, function) ||
						(function->arity == site->arity &&
						 bh_bytes_are(function->name, sought.name.at))))
			continue;
		json_auto_t *functions = json_object();
		bh_name_slots(&info->beam, function, functions);
		json_object_update_missing(member_object(info->found.variables, module), functions);
		return;
	}
}

// An entry of bh_name_slots, which is not changed again; or NULL.
static json_t *places_of(struct bh_debug_info *info, const struct bh_site *site, char **key)
{
	const char *module = site ? name_of(info, site->module) : NULL;
	const char *function = site ? name_of(info, site->function) : NULL;
	if (!module || !function)
		return NULL;
	*key = bh_function_key(bh_bytes_of(function), site->arity);
	pthread_mutex_lock(&info->lock);
	if (!json_object_get(json_object_get(info->found.variables, module), *key) &&
	    is_first_try(info, bh_mix(site->module, bh_text_key(*key))))
		name_function(info, site);
	json_t *found = json_object_get(json_object_get(info->found.variables, module), *key);
	pthread_mutex_unlock(&info->lock);
	return found ? found
		     : json_object_get(json_object_get(info->stored.variables, module), *key);
}

static struct bh_slot_name name_slot(struct bh_code_names *self, const struct bh_slot *slot)
{
	struct bh_debug_info *info = BH_CONTAINER(self, struct bh_debug_info, code_names);
	BH_AUTO_FREE char *function = NULL;
	if (slot->kind != BH_CAPTURE_SLOT && !slot->site.line)
		return (struct bh_slot_name){0};
	BH_AUTO_FREE char *key = slot->kind == BH_CAPTURE_SLOT
					 ? bh_format(BH_CAPTURES_KEY)
					 : bh_frame_key(slot->kind == BH_RECEIVER_SLOT,
							slot->site.line, slot->count);
	const json_t *slots = json_object_get(places_of(info, &slot->site, &function), key);
	const json_t *pair =
		json_array_size(slots) == slot->count ? json_array_get(slots, slot->index) : NULL;
	return (struct bh_slot_name){.variable = json_string_value(json_array_get(pair, 0)),
				     .origin = json_string_value(json_array_get(pair, 1))};
}

static void save_function(struct bh_code_names *self, const struct bh_site *site,
			  json_t *description)
{
	struct bh_debug_info *info = BH_CONTAINER(self, struct bh_debug_info, code_names);
	BH_AUTO_FREE char *key = NULL;
	json_t *places = places_of(info, site, &key);
	const char *module = name_of(info, site->module);
	if (!module || bh_is_cookie(bh_source_node(info->files.source), site->module))
		return;
	if (places && !bh_is_cookie(bh_source_node(info->files.source), site->function))
		json_object_set(member_object(member_object(description, "variables"), module), key,
				places);
	pthread_mutex_lock(&info->lock);
	json_t *build = json_object_get(info->files.builds, module);
	if (build)
		json_object_set(member_object(description, "builds"), module, build);
	pthread_mutex_unlock(&info->lock);
}

static void save_funs(struct bh_code_names *self, bh_term module, json_t *description)
{
	struct bh_debug_info *info = BH_CONTAINER(self, struct bh_debug_info, code_names);
	const char *name = name_of(info, module);
	if (!name || bh_is_cookie(bh_source_node(info->files.source), module))
		return;
	json_auto_t *functions = json_object();
	pthread_mutex_lock(&info->lock);
	if (open_module(info, module) && info->file.has_same_lines)
		bh_name_captures(&info->beam, functions);
	pthread_mutex_unlock(&info->lock);
	if (json_object_size(functions))
		json_object_update_missing(
			member_object(member_object(description, "variables"), name), functions);
}

// A list is worth little unless nearly all the code was searched for it.
static json_t *search_for_builders(struct bh_debug_info *info)
{
	json_t *builders = json_object();
	bh_words modules = {0};
	BH_AUTO_TEXT bh_text file = {0};
	size_t missing = 0;
	bh_list_loaded_modules(&info->files, &modules);
	BH_SORT(modules, bh_compare_words);
	BH_EACH(module, modules) {
		if (bh_find_module_code(&info->files, *module, &file))
			bh_add_builders(builders, (struct bh_bytes){file.at, file.count});
		else if (++missing > modules.count / 4)
			break;
	}
	if (missing > modules.count / 4)
		json_object_clear(builders);
	free(modules.at);
	return builders;
}

static const json_t *list_builders(struct bh_code_names *self, bh_term name, uint64_t tuple_size)
{
	struct bh_debug_info *info = BH_CONTAINER(self, struct bh_debug_info, code_names);
	const char *text = name_of(info, name);
	if (!text || !info->files.list_folders)
		return NULL;
	pthread_mutex_lock(&info->lock);
	if (!info->builders)
		info->builders = search_for_builders(info);
	pthread_mutex_unlock(&info->lock);
	return bh_builders_of(info->builders, bh_bytes_of(text), tuple_size);
}

void bh_debug_info_init(struct bh_debug_info *info, struct bh_source *source, struct bh_vm *vm,
			const json_t *description)
{
	json_t *builds = json_object_get(description, "builds");
	*info = (struct bh_debug_info){
		.record_names = {.find = find_fields, .list = list_records},
		.code_names = {.name_slot = name_slot,
			       .list_builders = list_builders,
			       .save_function = save_function,
			       .save_funs = save_funs},
		.files = {.source = source,
			  .vm = vm,
			  .builds = json_is_object(builds) ? json_incref(builds) : json_object()},
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.found = {.records = json_object(), .variables = json_object()},
		.stored = {.records = json_incref(json_object_get(description, "records")),
			   .variables = json_incref(json_object_get(description, "variables"))}};
	bh_source_node(source)->record_names = &info->record_names;
	bh_source_node(source)->code_names = &info->code_names;
}

void bh_debug_info_deinit(struct bh_debug_info *info)
{
	close_module(info);
	bh_module_files_deinit(&info->files);
	json_decref(info->found.records);
	json_decref(info->found.variables);
	json_decref(info->stored.records);
	json_decref(info->stored.variables);
	json_decref(info->builders);
	bh_map_deinit(&info->tried);
	bh_map_deinit(&info->lacks_file);
}

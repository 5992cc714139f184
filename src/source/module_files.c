#include "source/module_files.h"

#include "base/path.h"
#include "beam/bytecode.h"
#include "erts/code.h"
#include "os/procfs.h"

#include <dirent.h>
#include <fts.h>
#include <xxhash.h>

#define MOST_ENTRIES 1000000 // that are looked at under --debug-info
#define MOST_WARNINGS 3

struct bh_error *bh_check_debug_folder(const struct bh_options *options)
{
	DIR *folder = options->debug_folder ? opendir(options->debug_folder) : NULL;
	if (options->debug_folder && !folder)
		return bh_error_hint(bh_error_system("--debug-info %s", options->debug_folder),
				     "Give a folder that has the build's own .beam files somewhere "
				     "under it, such as _build.");
	if (folder)
		closedir(folder);
	return NULL;
}

void bh_module_files_deinit(struct bh_module_files *files)
{
	json_decref(files->builds);
	json_decref(files->given);
	bh_strings_deinit(&files->folders);
	bh_map_deinit(&files->headers);
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

// Build tools link their folders together, so links are followed.
static void list_given(struct bh_module_files *files, const char *folder)
{
	BH_AUTO_FREE char *root = bh_format("%s", folder);
	FTS *walk = fts_open((char *[]){root, NULL}, FTS_LOGICAL, compare_entries);
	files->given = json_object();
	const FTSENT *entry = NULL;
	for (size_t left = MOST_ENTRIES; walk && left && (entry = fts_read(walk)); left--) {
		const char *name = entry->fts_name;
		const char *end = strrchr(name, '.');
		if (entry->fts_info != FTS_F || !end || strcmp(end, ".beam") != 0)
			continue;
		size_t size = (size_t)(end - name);
		if (!json_object_getn(files->given, name, size))
			json_object_setn_new_nocheck(files->given, name, size, json_array());
		json_array_append_new(json_object_getn(files->given, name, size),
				      json_string_nocheck(entry->fts_path));
	}
	if (walk)
		fts_close(walk);
	if (!json_object_size(files->given))
		bh_source_warn(files->source, "there are no .beam files under --debug-info");
}

static void prepare(struct bh_module_files *files)
{
	const char *folder = bh_source_options(files->source)->debug_folder;
	if (files->is_prepared || (!folder && !files->list_folders))
		return;
	files->is_prepared = true;
	if (folder)
		list_given(files, folder);
	if (files->list_folders)
		files->list_folders(files->context, &files->folders);
	bh_words headers = {0};
	if (files->vm)
		bh_code_headers(files->vm, &headers);
	BH_EACH(header, headers) {
		// With old and new code both loaded, a term could belong to either.
		uint64_t *known = bh_map_at(&files->headers, bh_code_module(files->vm, *header));
		*known = *known ? BH_UNKNOWN : *header;
	}
	free(headers.at);
}

void bh_list_loaded_modules(struct bh_module_files *files, bh_words *modules)
{
	prepare(files);
	for (size_t i = 0; i < files->headers.capacity; i++) {
		if (files->headers.entries[i].key)
			BH_PUSH(*modules, files->headers.entries[i].key);
	}
}

// A module, and what is known of the code that is loaded.
struct search {
	struct bh_module_files *files;
	const char *name;
	bh_addr header; // or 0
	json_t *build;  // or NULL
};

static json_t *to_hex(const void *bytes, size_t size)
{
	BH_AUTO_TEXT bh_text text = {0};
	for (size_t i = 0; i < size; i++)
		bh_text_printf(&text, "%02x", ((const uint8_t *)bytes)[i]);
	return json_string(bh_text_string(&text));
}

// Its MD5 as the VM took it, or NULL if it is other code.
static json_t *match_checksum(const struct search *search, struct bh_bytes file)
{
	char sums[BH_CHECKSUM_FORMS][BH_CHECKSUM_BYTES];
	bh_beam_checksums(file, sums);
	for (size_t i = 0; i < BH_CHECKSUM_FORMS; i++) {
		json_auto_t *text = to_hex(sums[i], sizeof(sums[i]));
		if (search->build
			    ? json_equal(text, json_object_get(search->build, "md5"))
			    : bh_code_has_checksum(search->files->vm, search->header,
						   (struct bh_bytes){sums[i], sizeof(sums[i])}))
			return json_incref(text);
	}
	return NULL;
}

// A hash of its lines, or NULL if the loaded code has others, as it does after a comment was added.
static json_t *match_lines(const struct search *search, struct bh_bytes file)
{
	bh_ids own = {0};
	bh_ids loaded = {0};
	struct bh_map is_own = {0};
	bh_beam_lines(file, &own);
	uint64_t hash = XXH3_64bits(own.at, own.count * sizeof(*own.at));
	json_auto_t *text = to_hex(&hash, sizeof(hash));
	bool is_same = search->build ? json_equal(text, json_object_get(search->build, "lines"))
				     : bh_code_lines(search->files->vm, search->header, &loaded);
	BH_EACH(line, own)
		*bh_map_at(&is_own, *line) = true;
	BH_EACH(line, loaded)
		is_same &= bh_map_get(&is_own, *line) != 0;
	free(own.at);
	free(loaded.at);
	bh_map_deinit(&is_own);
	return is_same ? json_incref(text) : NULL;
}

// A release's own files may have lost their attributes when they were stripped.
static bool has_other_attributes(const struct search *search, struct bh_bytes file)
{
	BH_AUTO_TEXT bh_text loaded = {0};
	struct bh_bytes own = bh_beam_chunk(file, "Attr");
	return bh_code_attributes(search->files->vm, search->header, &loaded) &&
	       (own.size != loaded.count || memcmp(own.at, loaded.at, own.size) != 0);
}

// What a file is good for, from least to most.
enum worth {
	ABSENT,
	OTHER_CODE,
	SAME_CODE,
	SAME_CODE_AND_SOURCE,
	SAME_LINES,
	SAME_LINES_AND_SOURCE
};

// Keeps the file in `best` if it is worth more than that one.
static enum worth try_file(const struct search *search, int fd, bool is_on_path,
			   struct bh_module_file *best, enum worth best_worth)
{
	BH_AUTO_TEXT bh_text bytes = {0};
	if (!bh_beam_load(fd, &bytes))
		return ABSENT;
	struct bh_bytes file = {bytes.at, bytes.count};
	json_auto_t *checksum = match_checksum(search, file);
	if (!checksum || (is_on_path && has_other_attributes(search, file)))
		return OTHER_CODE;
	json_auto_t *lines = match_lines(search, file);
	struct bh_forms forms = {0};
	// Its size is not enough: a build without debug information has a small chunk that says so.
	if (!is_on_path)
		bh_forms_init(&forms, file);
	enum worth worth = (lines ? SAME_LINES : SAME_CODE) + (forms.language != BH_NO_LANGUAGE);
	bh_forms_deinit(&forms);
	if (lines && !search->build)
		json_object_set_new(search->files->builds, search->name,
				    json_pack("{s:O, s:O}", "md5", checksum, "lines", lines));
	if (worth > best_worth) {
		bh_text dropped = best->bytes;
		*best = (struct bh_module_file){.bytes = bytes, .has_same_lines = lines};
		bytes = dropped;
	}
	return worth;
}

static enum worth search_given(const struct search *search, struct bh_module_file *file)
{
	const json_t *paths = json_object_get(search->files->given, search->name);
	enum worth best = ABSENT;
	for (size_t i = 0; i < json_array_size(paths) && best < SAME_LINES_AND_SOURCE; i++) {
		int fd = bh_path_read(json_string_value(json_array_get(paths, i)));
		best = bh_max(best, try_file(search, fd, false, file, best));
	}
	return best;
}

// Modules that are looked for one after another are often of one application.
static enum worth search_path(const struct search *search, struct bh_module_file *file,
			      enum worth to_beat)
{
	struct bh_module_files *files = search->files;
	enum worth best = ABSENT;
	for (size_t i = 0; search->header && i < files->folders.count && best < SAME_CODE; i++) {
		size_t index = (files->last_folder + i) % files->folders.count;
		BH_AUTO_FREE char *path =
			bh_format("%s/%s.beam", files->folders.at[index], search->name);
		best = bh_max(best, try_file(search, bh_procfs_open(files->pid, path), true, file,
					     to_beat));
		files->last_folder = best < SAME_CODE ? files->last_folder : index;
	}
	return best;
}

static bool begin_search(struct bh_module_files *files, bh_term module, struct search *search)
{
	prepare(files);
	const char *name = bh_atom_text(bh_source_node(files->source), module).at;
	*search = (struct search){.files = files,
				  .name = name,
				  .header = bh_known(bh_map_get(&files->headers, module))};
	if (!name || strchr(name, '/'))
		return false;
	search->build = files->list_folders ? NULL : json_object_get(files->builds, name);
	return search->header || search->build;
}

static void warn(struct bh_module_files *files, bh_term module, const char *where, enum worth worth)
{
	if (worth == ABSENT || worth >= SAME_LINES || files->warning_count++ >= MOST_WARNINGS)
		return;
	bh_source_warn(
		files->source, "%s.beam %s %s",
		bh_plain_name(bh_source_node(files->source), (struct bh_style){0}, module).at,
		where,
		worth == OTHER_CODE
			? "is not the code that the node has loaded, so it was passed over"
			: "has other line numbers than the code that the node has loaded, so "
			  "it was passed over for variables");
}

bool bh_find_module_file(struct bh_module_files *files, bh_term module, struct bh_module_file *file)
{
	struct search search;
	if (!begin_search(files, module, &search))
		return false;
	enum worth given = search_given(&search, file);
	enum worth own = given == SAME_LINES_AND_SOURCE
				 ? ABSENT
				 : search_path(&search, file, given == SAME_LINES ? ABSENT : given);
	warn(files, module, "under --debug-info", given);
	// The modules that are built into the VM have no attributes, and need not match their
	// files.
	BH_AUTO_TEXT bh_text attributes = {0};
	if (given == ABSENT && own != ABSENT &&
	    bh_code_attributes(files->vm, search.header, &attributes))
		warn(files, module, "on the code path", own);
	return bh_max(given, own) >= SAME_CODE;
}

bool bh_find_module_code(struct bh_module_files *files, bh_term module, bh_text *bytes)
{
	struct search search;
	struct bh_module_file file = {0};
	bool is_found = begin_search(files, module, &search) &&
			(search_path(&search, &file, ABSENT) >= SAME_CODE ||
			 search_given(&search, &file) >= SAME_CODE);
	bh_text_deinit(bytes);
	*bytes = file.bytes;
	return is_found;
}

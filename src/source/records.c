#include "source/records.h"

#include "erts/code.h"
#include "os/procfs.h"
#include "term/etf.h"

#include <nettle/md5.h>
#include <unistd.h>
#include <zlib.h>

#define LARGEST_BEAM (32 * BH_MIB)
#define FUN_ENTRY_BYTES 24
#define ALWAYS_SUMMED 7 // chunks

static struct bh_bytes find_chunk(struct bh_bytes file, const char *name)
{
	for (size_t at = 12; at + 8 <= file.size;) {
		uint64_t size = bh_etf_number(file.at + at + 4, 4);
		if (size > file.size - at - 8)
			break;
		if (!memcmp(file.at + at, name, 4))
			return (struct bh_bytes){file.at + at + 8, size};
		at += 8 + bh_round_up(size, 4);
	}
	return (struct bh_bytes){0};
}

static bool take_atom(struct bh_bytes *input, const char *name)
{
	struct bh_etf_token token;
	return bh_etf_next(input, &token) && bh_etf_is_atom(token.tag) &&
	       bh_bytes_are(token.text, name);
}

static bool take_tuple(struct bh_bytes *input, uint64_t least)
{
	struct bh_etf_token token;
	return bh_etf_next(input, &token) && token.tag == BH_ETF_SMALL_TUPLE &&
	       token.length >= least;
}

static json_t *take_name(struct bh_bytes *input)
{
	struct bh_etf_token token;
	BH_AUTO_TEXT bh_text text = {0};
	if (!bh_etf_next(input, &token) || !bh_etf_is_atom(token.tag))
		return NULL;
	bh_etf_atom_text(&token, &text);
	return json_string(bh_text_string(&text));
}

// {record_field, _, {atom, _, Name}, ...}, perhaps inside {typed_record_field, Field, Type}
static json_t *field_name(struct bh_bytes field)
{
	struct bh_bytes inner = field;
	if (take_tuple(&inner, 3) && take_atom(&inner, "typed_record_field"))
		field = inner;
	return take_tuple(&field, 3) && take_atom(&field, "record_field") &&
			       bh_etf_skip(&field, 1) && take_tuple(&field, 3) &&
			       take_atom(&field, "atom") && bh_etf_skip(&field, 1)
		       ? take_name(&field)
		       : NULL;
}

// {attribute, _, record, {Name, Fields}}
static void add_record(struct bh_bytes form, json_t *records)
{
	struct bh_etf_token list;
	if (!take_tuple(&form, 4) || !take_atom(&form, "attribute") || !bh_etf_skip(&form, 1) ||
	    !take_atom(&form, "record") || !take_tuple(&form, 2))
		return;
	json_auto_t *name = take_name(&form);
	json_auto_t *fields = json_array();
	if (!name || !bh_etf_next(&form, &list) || list.tag != BH_ETF_LIST)
		return;
	for (uint64_t i = 0; i < list.length; i++) {
		if (json_array_append_new(fields, field_name(form)) || !bh_etf_skip(&form, 1))
			return;
	}
	json_object_set(records, json_string_value(name), fields);
}

// {debug_info_v1, erl_abstract_code, {Forms, Options}}
static void add_records(struct bh_bytes input, json_t *records)
{
	struct bh_etf_token forms;
	if (!take_tuple(&input, 3) || !take_atom(&input, "debug_info_v1") ||
	    !take_atom(&input, "erl_abstract_code") || !take_tuple(&input, 2) ||
	    !bh_etf_next(&input, &forms) || forms.tag != BH_ETF_LIST)
		return;
	for (uint64_t i = 0; i < forms.length; i++) {
		add_record(input, records);
		if (!bh_etf_skip(&input, 1))
			return;
	}
}

json_t *bh_beam_records(struct bh_bytes file, struct bh_bytes attributes)
{
	struct bh_bytes own = find_chunk(file, "Attr");
	if (!own.at || own.size != attributes.size || memcmp(own.at, attributes.at, own.size) != 0)
		return NULL;
	json_t *records = json_object();
	struct bh_bytes chunk = find_chunk(file, "Dbgi");
	if (chunk.size <= 6)
		return records;
	if (chunk.at[1] != BH_ETF_COMPRESSED) {
		add_records((struct bh_bytes){chunk.at + 1, chunk.size - 1}, records);
		return records;
	}
	uLongf size = bh_min(bh_etf_number(chunk.at + 2, 4), LARGEST_BEAM);
	BH_AUTO_FREE char *plain = bh_alloc(size, 1);
	if (uncompress((Bytef *)plain, &size, (const Bytef *)chunk.at + 6, chunk.size - 6) == Z_OK)
		add_records((struct bh_bytes){plain, size}, records);
	return records;
}

// The last word of each entry in the table of funs counts as zero.
static void add_funs(struct md5_ctx *sum, struct bh_bytes chunk)
{
	for (size_t at = 0; at + 4 <= chunk.size; at += 4)
		md5_update(sum, 4,
			   (const uint8_t *)(at && at % FUN_ENTRY_BYTES == 0 ? "\0\0\0"
									     : chunk.at + at));
}

// The attributes tell only if the compiler made the module's `vsn` from its code, so this takes the
// sum as the loader does. Each release sums the first so many of these chunks.
static bool is_loaded(struct bh_vm *vm, bh_addr header, struct bh_bytes file)
{
	static const char *const names[] = {"AtU8", "Code", "StrT", "ImpT", "ExpT",
					    "FunT", "LitT", "Meta", "Recs", "DbgB"};
	struct md5_ctx sum;
	md5_init(&sum);
	for (size_t i = 0; i < BH_COUNT(names); i++) {
		struct bh_bytes chunk = find_chunk(file, names[i]);
		if (!strcmp(names[i], "FunT"))
			add_funs(&sum, chunk);
		else if (chunk.size)
			md5_update(&sum, chunk.size, (const uint8_t *)chunk.at);
		struct md5_ctx so_far = sum;
		char checksum[MD5_DIGEST_SIZE];
		md5_digest(&so_far, sizeof(checksum), (uint8_t *)checksum);
		if (i + 1 >= ALWAYS_SUMMED &&
		    bh_code_has_checksum(
			    vm, header,
			    (struct bh_bytes){.at = checksum, .size = sizeof(checksum)}))
			return true;
	}
	return false;
}

// It may be compressed.
static bool load_beam(pid_t pid, const char *path, bh_text *file)
{
	int fd = bh_procfs_open(pid, path);
	gzFile stream = fd < 0 ? NULL : gzdopen(fd, "rb");
	if (!stream) {
		if (fd >= 0)
			close(fd);
		return false;
	}
	int got = 0;
	do {
		file->count += (size_t)got;
		BH_RESERVE(*file, 64 * BH_KIB);
		got = gzread(stream, file->at + file->count, 64 * BH_KIB);
	} while (got > 0 && file->count < LARGEST_BEAM);
	gzclose(stream);
	return !got;
}

static void prepare(struct bh_records *records)
{
	records->is_prepared = true;
	records->list_folders(records->context, &records->folders);
	bh_words headers = {0};
	bh_code_headers(records->vm, &headers);
	BH_EACH(header, headers) {
		// With old and new code both loaded, a term could belong to either.
		uint64_t *known =
			bh_map_at(&records->headers, bh_code_module(records->vm, *header));
		*known = *known ? BH_UNKNOWN : *header;
	}
	free(headers.at);
}

static json_t *search_folders(struct bh_records *records, bh_term module, const char *name)
{
	if (!records->is_prepared)
		prepare(records);
	bh_addr header = bh_known(bh_map_get(&records->headers, module));
	BH_AUTO_TEXT bh_text attributes = {0};
	if (!header || strchr(name, '/') || !bh_code_attributes(records->vm, header, &attributes))
		return NULL;
	BH_EACH(folder, records->folders) {
		BH_AUTO_FREE char *path = bh_format("%s/%s.beam", *folder, name);
		BH_AUTO_TEXT bh_text file = {0};
		json_t *found = load_beam(records->pid, path, &file) &&
						is_loaded(records->vm, header,
							  (struct bh_bytes){.at = file.at,
									    .size = file.count})
					? bh_beam_records((struct bh_bytes){file.at, file.count},
							  (struct bh_bytes){attributes.at,
									    attributes.count})
					: NULL;
		if (found)
			return found;
	}
	return NULL;
}

static json_t *module_records(struct bh_records *records, bh_term module)
{
	const char *name = bh_atom_text(records->node, module).at;
	if (name && records->list_folders && !json_object_get(records->known, name)) {
		json_t *found = search_folders(records, module, name);
		json_object_set_new(records->known, name, found ? found : json_object());
	}
	return name ? json_object_get(records->known, name) : NULL;
}

static json_t *list_records(struct bh_record_names *self, bh_term module)
{
	struct bh_records *records = BH_CONTAINER(self, struct bh_records, names);
	pthread_mutex_lock(&records->lock);
	json_t *found = module_records(records, module);
	pthread_mutex_unlock(&records->lock);
	return found;
}

static void find_fields(struct bh_record_names *self, bh_term module, struct bh_bytes name,
			size_t field_count, bh_strings *fields)
{
	struct bh_records *records = BH_CONTAINER(self, struct bh_records, names);
	pthread_mutex_lock(&records->lock);
	const json_t *list = json_object_getn(module_records(records, module), name.at, name.size);
	for (size_t i = 0; json_array_size(list) == field_count && i < field_count; i++) {
		const char *field = json_string_value(json_array_get(list, i));
		bh_strings_add(fields, "%s", field ? field : "?");
	}
	pthread_mutex_unlock(&records->lock);
}

void bh_records_init_known(struct bh_records *records, struct bh_node *node, json_t *known)
{
	*records = (struct bh_records){.names = {find_fields, list_records},
				       .node = node,
				       .lock = PTHREAD_MUTEX_INITIALIZER,
				       .known = known};
	node->record_names = &records->names;
}

void bh_records_init(struct bh_records *records, struct bh_vm *vm, json_t *known)
{
	bh_records_init_known(records, &vm->node, known);
	records->vm = vm;
}

void bh_records_deinit(struct bh_records *records)
{
	json_decref(records->known);
	bh_strings_deinit(&records->folders);
	bh_map_deinit(&records->headers);
}

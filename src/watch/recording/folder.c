#include "watch/recording/folder.h"

#include "base/file.h"
#include "source/snapshot/format.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#define SEGMENT_PREFIX "samples-"
#define HISTORY_PREFIX "history-"
#define TIME_FORMAT "%Y%m%dT%H%M%S."
#define SEAL_FORMAT BH_LINE_OPENING "%016" PRIx64 "\","
#define SEAL_BYTES 26
#define MOST_DIGITS 16

static char *file_name(enum bh_file_kind kind, uint64_t number)
{
	if (kind < BH_PROCESS_SNAPSHOT)
		return bh_format("%s%08" PRIu64 ".ndjson",
				 kind == BH_SEGMENT ? SEGMENT_PREFIX : HISTORY_PREFIX, number);
	char date[32] = "";
	struct tm parts;
	if (gmtime_r(&(time_t){(time_t)(number / 1000)}, &parts))
		strftime(date, sizeof(date), TIME_FORMAT, &parts);
	return bh_format("%s%03uZ-%s.snap", date, (unsigned)(number % 1000),
			 kind == BH_NODE_SNAPSHOT ? "node" : "process");
}

char *bh_folder_path(const char *folder, enum bh_file_kind kind, uint64_t number)
{
	BH_AUTO_FREE char *name = file_name(kind, number);
	return bh_format("%s%s%s", folder, *folder && folder[strlen(folder) - 1] != '/' ? "/" : "",
			 name);
}

// A name is ours only if we would have written it just so.
static bool parse_name(const char *name, struct bh_folder_file *file)
{
	struct tm parts = {0};
	const char *fraction = strptime(name, TIME_FORMAT, &parts);
	if (bh_starts_with(name, SEGMENT_PREFIX))
		*file = (struct bh_folder_file){
			.number = strtoull(name + strlen(SEGMENT_PREFIX), NULL, 10),
			.kind = BH_SEGMENT};
	else if (bh_starts_with(name, HISTORY_PREFIX))
		*file = (struct bh_folder_file){
			.number = strtoull(name + strlen(HISTORY_PREFIX), NULL, 10),
			.kind = BH_HISTORY};
	else if (fraction)
		*file = (struct bh_folder_file){
			.number = (uint64_t)timegm(&parts) * 1000 + strtoull(fraction, NULL, 10),
			.kind = strstr(name, "-node.") ? BH_NODE_SNAPSHOT : BH_PROCESS_SNAPSHOT};
	else
		return false;
	BH_AUTO_FREE char *expected = file_name(file->kind, file->number);
	return !strcmp(name, expected);
}

struct bh_error *bh_folder_list(const char *folder, bh_folder_files *files)
{
	DIR *entries = opendir(folder);
	if (!entries)
		return bh_error_system("cannot read the folder");
	files->count = 0;
	for (struct dirent *entry = readdir(entries); entry; entry = readdir(entries)) {
		struct bh_folder_file file;
		struct stat status;
		if (!parse_name(entry->d_name, &file) ||
		    fstatat(dirfd(entries), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
		    !S_ISREG(status.st_mode))
			continue;
		file.size_bytes = (uint64_t)status.st_size;
		BH_PUSH(*files, file);
	}
	closedir(entries);
	BH_SORT(*files, bh_compare_words);
	return NULL;
}

static bool is_redacted(const char *path)
{
	struct bh_file_header header = {0};
	int fd = bh_path_read(path);
	if (fd < 0)
		return false;
	bool is_read = bh_file_read_at(fd, 0, &header, sizeof(header));
	close(fd);
	return is_read && header.version == BH_REDACTED_VERSION;
}

const struct bh_folder_file *bh_folder_find_data(const char *folder, const bh_folder_files *files)
{
	BH_EACH(file, *files) {
		BH_AUTO_FREE char *path = bh_folder_path(folder, file->kind, file->number);
		if (bh_is_snapshot(file) && !is_redacted(path))
			return file;
	}
	return NULL;
}

void bh_folder_drop_unfinished(const char *folder)
{
	DIR *entries = opendir(folder);
	if (!entries)
		return;
	for (struct dirent *entry = readdir(entries); entry; entry = readdir(entries)) {
		BH_AUTO_FREE char *path = bh_format("%s/%s", folder, entry->d_name);
		if (bh_starts_with(entry->d_name, BH_TEMPORARY_PREFIX))
			bh_path_remove(path);
	}
	closedir(entries);
}

void bh_line_seal(bh_text *out, const char *object)
{
	const char *rest = object + 1;
	bh_text_printf(out, SEAL_FORMAT "%s\n", XXH3_64bits(rest, strlen(rest)), rest);
}

bool bh_line_is_sound(struct bh_bytes line)
{
	char seal[SEAL_BYTES + 1];
	if (line.size <= SEAL_BYTES)
		return false;
	snprintf(seal, sizeof(seal), SEAL_FORMAT,
		 XXH3_64bits(line.at + SEAL_BYTES, line.size - SEAL_BYTES));
	return bh_bytes_begin(line, seal);
}

static bool skim_number(struct bh_bytes *rest, const char *key, uint64_t *number)
{
	if (!bh_bytes_begin(*rest, key))
		return false;
	size_t start = strlen(key);
	size_t end = start;
	for (*number = 0; end < rest->size && isdigit((unsigned char)rest->at[end]); end++)
		*number = *number * 10 + (uint64_t)(rest->at[end] - '0');
	*rest = (struct bh_bytes){rest->at + end, rest->size - end};
	return end > start && end - start <= MOST_DIGITS;
}

bool bh_line_skim(struct bh_bytes line, uint64_t *time_ms, uint64_t *rss_bytes)
{
	struct bh_bytes rest = {line.at + SEAL_BYTES, line.size - SEAL_BYTES};
	return skim_number(&rest, "\"event\":\"sample\",\"time_ms\":", time_ms) &&
	       skim_number(&rest, ",\"rss_bytes\":", rss_bytes);
}

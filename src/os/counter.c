#include "os/counter.h"

#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"

void bh_counter_load(struct bh_counter_file *file, int fd)
{
	ssize_t size = pread(fd, file->text, sizeof(file->text) - 1, 0);
	file->text[size > 0 ? size : 0] = '\0';
}

uint64_t bh_counter(const struct bh_counter_file *file, const char *key, int nth)
{
	const char *at = strstr(file->text, key);
	uint64_t value = 0;
	for (int i = 0; at && i <= nth; i++) {
		value = 0;
		for (at += strcspn(at, DIGITS); *at >= '0' && *at <= '9'; at++)
			value = value * 10 + (uint64_t)(*at - '0');
	}
	return value;
}

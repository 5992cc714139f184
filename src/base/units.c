#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct unit {
	const char *suffix;
	uint64_t factor;
};

struct bh_figure bh_show_size(uint64_t bytes)
{
	static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
	struct bh_figure figure = {"?"};
	if (bytes == BH_UNKNOWN)
		return figure;
	double value = (double)bytes;
	size_t unit = 0;
	for (; value >= 1023.5; unit++)
		value /= 1024;
	snprintf(figure.text, sizeof(figure.text), "%.*f %s", unit && value < 99.95, value,
		 names[unit]);
	return figure;
}

struct bh_figure bh_show_count(uint64_t count)
{
	struct bh_figure figure = {"?"};
	if (count == BH_UNKNOWN)
		return figure;
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *out = figure.text;
	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return figure;
}

struct bh_figure bh_show_time(uint64_t ns)
{
	struct bh_figure figure;
	if (ns >= BH_SECOND)
		snprintf(figure.text, sizeof(figure.text), "%.1f s", (double)ns / BH_SECOND);
	else
		snprintf(figure.text, sizeof(figure.text), "%.*f ms", ns < 10 * BH_MS,
			 (double)ns / BH_MS);
	return figure;
}

static bool parse_quantity(const char *text, const struct unit *units, size_t count, uint64_t *out)
{
	char *suffix = NULL;
	double number = strtod(text, &suffix);
	if (!isdigit((unsigned char)*text) || text + strspn(text, "0123456789.") != suffix)
		return false;
	for (size_t i = 0; i < count; i++) {
		double value = number * (double)units[i].factor;
		if (!strcasecmp(suffix, units[i].suffix) && value < 0x1p60) {
			*out = (uint64_t)value;
			return true;
		}
	}
	return false;
}

bool bh_parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{"", 1},
		{"B", 1},
		{"K", BH_KIB},
		{"KB", BH_KIB},
		{"KiB", BH_KIB},
		{"M", BH_MIB},
		{"MB", BH_MIB},
		{"MiB", BH_MIB},
		{"G", BH_GIB},
		{"GB", BH_GIB},
		{"GiB", BH_GIB},
		{"T", BH_GIB << 10},
		{"TB", BH_GIB << 10},
		{"TiB", BH_GIB << 10},
	};
	return parse_quantity(text, units, BH_COUNT(units), bytes);
}

bool bh_parse_time(const char *text, uint64_t *ns)
{
	static const struct unit units[] = {
		{"us", BH_US},         {"ms", BH_MS},           {"s", BH_SECOND},
		{"m", 60 * BH_SECOND}, {"h", 3600 * BH_SECOND},
	};
	return parse_quantity(strcmp(text, "0") ? text : "0s", units, BH_COUNT(units), ns);
}

bool bh_parse_count(const char *text, uint64_t *count)
{
	char *end = NULL;
	errno = 0;
	*count = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !*end && !errno;
}

struct bh_phrase bh_show_many(uint64_t count, const char *one, const char *many)
{
	struct bh_phrase phrase;
	snprintf(phrase.text, sizeof(phrase.text), "%s %s", bh_show_count(count).text,
		 bh_plural(count, one, many));
	return phrase;
}

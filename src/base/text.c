#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

void bh_text_append(bh_text *text, const void *bytes, size_t size)
{
	if (!size)
		return;
	BH_RESERVE(*text, size + 1);
	memcpy(text->at + text->count, bytes, size);
	text->count += size;
}

void bh_text_add(bh_text *text, const char *string)
{
	bh_text_append(text, string, strlen(string));
}

void bh_text_printf(bh_text *text, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	BH_AUTO_FREE char *string = bh_vformat(format, arguments);
	va_end(arguments);
	bh_text_add(text, string);
}

const char *bh_text_string(bh_text *text)
{
	BH_PUSH(*text, '\0');
	text->count--;
	return text->at;
}

char *bh_text_take(bh_text *text)
{
	bh_text_string(text);
	char *string = text->at;
	*text = (bh_text){0};
	return string;
}

void bh_text_deinit(bh_text *text)
{
	free(text->at);
	*text = (bh_text){0};
}

void bh_strings_add(bh_strings *strings, const char *format, ...)
{
	BH_PUSH(*strings, BH_FORMATTED(format));
}

#include "erts/stores/reader.h"

void bh_store_problem(struct bh_store_reader *reader, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *problem = bh_vformat(format, arguments);
	va_end(arguments);
	BH_EACH(known, reader->stores.problems) {
		if (!strcmp(*known, problem)) {
			free(problem);
			return;
		}
	}
	BH_PUSH(reader->stores.problems, problem);
}

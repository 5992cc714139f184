#include "erts/stores/depot.h"

void bh_depot_problem(struct bh_depot *depot, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *problem = bh_vformat(format, arguments);
	va_end(arguments);
	BH_EACH(known, depot->stores.problems) {
		if (!strcmp(*known, problem)) {
			free(problem);
			return;
		}
	}
	BH_PUSH(depot->stores.problems, problem);
}

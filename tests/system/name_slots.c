// Prints a line of JSON for each .beam file that is named: the names of all its functions' slots.
#include "beam/names.h"

#include <fcntl.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		BH_AUTO_TEXT bh_text file = {0};
		if (!bh_beam_load(open(argv[i], O_RDONLY | O_CLOEXEC), &file))
			return 1;
		struct bh_beam beam;
		json_auto_t *functions = json_object();
		bh_beam_init(&beam, (struct bh_bytes){file.at, file.count});
		BH_EACH(function, beam.code.functions) {
			if (!bh_is_lifted(function))
				bh_name_slots(&beam, function, functions);
		}
		bh_beam_deinit(&beam);
		if (json_dumpf(functions, stdout, JSON_COMPACT) || putchar('\n') == EOF)
			return 1;
	}
	return 0;
}

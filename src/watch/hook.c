#include "watch/hook.h"

#include "base/spawn.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

static char *make_variable(const char *key, const json_t *value)
{
	bh_text text = {0};
	bh_text_add(&text, "BEAMHEAP_");
	for (; *key; key++)
		BH_PUSH(text, (char)toupper((unsigned char)*key));
	bh_text_printf(&text, "=%s", json_is_string(value) ? json_string_value(value) : "");
	if (json_is_integer(value))
		bh_text_printf(&text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	return bh_text_take(&text);
}

static void list_variables(json_t *facts, bh_strings *variables)
{
	const char *key = NULL;
	json_t *value = NULL;
	json_object_foreach(facts, key, value)
		BH_PUSH(*variables, make_variable(key, value));
	size_t count = variables->count;
	for (char **ours = environ; *ours; ours++) {
		bool is_replaced = false;
		for (size_t i = 0; i < count; i++)
			is_replaced |= !strncmp(*ours, variables->at[i], strcspn(*ours, "=") + 1);
		if (!is_replaced)
			bh_strings_add(variables, "%s", *ours);
	}
	BH_PUSH(*variables, NULL);
}

struct bh_error *bh_hook_start(const char *command, json_t *facts, pid_t *pid)
{
	bh_strings variables = {0};
	posix_spawn_file_actions_t files;
	char *const words[] = {"/bin/sh", "-c", (char *)command, NULL};
	list_variables(facts, &variables);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
	struct bh_error *error = bh_spawn(pid, words, variables.at, &files)
					 ? NULL
					 : bh_error_system("cannot start /bin/sh");
	posix_spawn_file_actions_destroy(&files);
	bh_strings_deinit(&variables);
	return error;
}

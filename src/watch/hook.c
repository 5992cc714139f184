#include "watch/hook.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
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
			BH_PUSH(*variables, bh_format("%s", *ours));
	}
	BH_PUSH(*variables, NULL);
}

struct bh_error *bh_hook_start(const char *command, json_t *facts, pid_t *pid)
{
	bh_strings variables = {0};
	posix_spawn_file_actions_t files;
	posix_spawnattr_t settings;
	sigset_t ignored; // by us
	list_variables(facts, &variables);
	sigemptyset(&ignored);
	sigaddset(&ignored, SIGPIPE);
	sigaddset(&ignored, SIGXFSZ);
	posix_spawnattr_init(&settings);
	posix_spawnattr_setsigdefault(&settings, &ignored);
	posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
	errno = posix_spawn(pid, "/bin/sh", &files, &settings,
			    (char *const[]){"sh", "-c", (char *)command, NULL}, variables.at);
	struct bh_error *error = errno ? bh_error_system("cannot start /bin/sh") : NULL;
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&settings);
	bh_strings_deinit(&variables);
	return error;
}

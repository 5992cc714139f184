/* Returns early for input 0, without freeing the context or its window. */
#include <erl_nif.h>
#include <stdlib.h>
#include <string.h>

struct context {
	char *window;
	char state[152];
};
static struct context *volatile current;

static ERL_NIF_TERM decode(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[])
{
	(void)argc;
	int input = 0;
	current = calloc(1, sizeof *current);
	current->window = memset(malloc(7000), 1, 7000);
	if (!enif_get_int(env, argv[0], &input) || !input)
		return enif_make_atom(env, "error");
	free(current->window);
	free(current);
	return enif_make_atom(env, "ok");
}

static ErlNifFunc funcs[] = {{"decode", 1, decode, 0}};
ERL_NIF_INIT(codec_leak, funcs, NULL, NULL, NULL, NULL)

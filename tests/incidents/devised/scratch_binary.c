/* Lacks an enif_release_binary. */
#include <erl_nif.h>
#include <string.h>

static ERL_NIF_TERM digest(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[])
{
	(void)argc;
	(void)argv;
	ErlNifBinary scratch;
	if (!enif_alloc_binary(4096, &scratch))
		return enif_make_badarg(env);
	memset(scratch.data, 1, scratch.size);
	return enif_make_int(env, scratch.data[0]);
}

static ErlNifFunc funcs[] = {{"digest", 0, digest, 0}};
ERL_NIF_INIT(scratch_binary, funcs, NULL, NULL, NULL, NULL)

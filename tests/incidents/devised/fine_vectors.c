/* An index is a resource that owns a list of vectors, and frees them when it goes. */
#include <erl_nif.h>
#include <stdlib.h>
#include <string.h>

struct vector {
	struct vector *next;
	float values[768];
};
static ErlNifResourceType *type;

static void finalize(ErlNifEnv *env, void *obj)
{
	(void)env;
	for (struct vector *each = *(struct vector **)obj, *next; each; each = next) {
		next = each->next;
		free(each);
	}
}

static ERL_NIF_TERM open_index(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[])
{
	(void)argc;
	int count;
	if (!enif_get_int(env, argv[0], &count))
		return enif_make_badarg(env);
	struct vector **first = enif_alloc_resource(type, sizeof(void *));
	for (*first = NULL; count > 0; count--) {
		struct vector *vector = memset(malloc(sizeof *vector), 1, sizeof *vector);
		vector->next = *first;
		*first = vector;
	}
	ERL_NIF_TERM term = enif_make_resource(env, first);
	enif_release_resource(first);
	return term;
}

static int load(ErlNifEnv *env, void **priv, ERL_NIF_TERM info)
{
	(void)priv;
	(void)info;
	type = enif_open_resource_type(env, NULL, "index", finalize, ERL_NIF_RT_CREATE, NULL);
	return 0;
}

static ErlNifFunc funcs[] = {{"open", 1, open_index, 0}};
ERL_NIF_INIT(fine_vectors, funcs, load, NULL, NULL, NULL)

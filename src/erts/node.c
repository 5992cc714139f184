#include "erts/node.h"

#include "erts/atom.h"
#include "erts/leaves.h"
#include "erts/servers.h"

static bool decode_atom(struct bh_vm *vm, uint64_t atom, const void *unused, void *value)
{
	(void)unused;
	BH_AUTO_TEXT bh_text text = {0};
	if (!bh_read_atom(vm->release, vm->node.memory, vm->roots.atom_segments,
			  bh_atom_index(atom), &text))
		return false;
	*(struct bh_bytes *)value = (struct bh_bytes){
		bh_arena_copy(&vm->arena, bh_text_string(&text), text.count + 1), text.count};
	return true;
}

static struct bh_bytes atom_text(struct bh_node *node, bh_term atom)
{
	struct bh_vm *vm = bh_vm_of(node);
	const struct bh_bytes *text =
		bh_vm_recall(vm, &vm->atoms, atom, sizeof(*text), decode_atom, NULL);
	return text ? *text : (struct bh_bytes){0};
}

static const struct bh_node_operations operations = {
	.atom = atom_text,
	.fun = bh_erts_fun,
	.identity = bh_erts_identity,
	.bits = bh_erts_bits,
	.holds_binary = bh_erts_holds_binary,
	.record_type = bh_erts_record_type,
	.state_slot = bh_server_state_slot,
};

struct bh_vm *bh_vm_create(const struct bh_profile *profile, const struct bh_roots *roots,
			   struct bh_memory *memory)
{
	struct bh_vm *vm = bh_alloc(1, sizeof(*vm));
	vm->in_flavor = bh_release_in_flavor(profile->release, profile->flavor);
	vm->release = &vm->in_flavor;
	vm->profile = *profile;
	vm->roots = *roots;
	vm->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	vm->node = (struct bh_node){
		.operations = &operations,
		.encoding = vm->release->encoding,
		.memory = memory,
		.literals = {roots->literal_start, roots->literal_size},
		.name = roots->node_name,
		.first_pid = BH_PID_TAG,
		.release = profile->release,
		.process_limit = roots->process_limit,
	};
	return vm;
}

void bh_vm_destroy(struct bh_vm *vm)
{
	if (!vm)
		return;
	bh_map_deinit(&vm->atoms.all);
	bh_map_deinit(&vm->sites.all);
	bh_map_deinit(&vm->calls.all);
	bh_map_deinit(&vm->funs.all);
	bh_arena_deinit(&vm->arena);
	free(vm->modules.at);
	free(vm->node.cookies.at);
	free(vm);
}

#include "analysis/node/owners.h"

static const struct bh_process_row *find_row(void *reading, bh_term pid)
{
	return bh_reading_process(reading, pid);
}

struct bh_directory bh_directory_of(struct bh_reading *reading)
{
	return (struct bh_directory){.find = find_row, .context = reading};
}

void bh_say_owner(bh_text *out, struct bh_reading *reading, struct bh_owner owner)
{
	struct bh_node *node = reading->node;
	struct bh_style style = reading->plan.processes.view.style;
	const struct bh_stores *stores = reading->stores;
	switch (owner.kind) {
	case BH_OF_PROCESS:
		bh_say_pid(out, node, style, bh_directory_of(reading), owner.id);
		break;
	case BH_OF_TABLE:
		bh_text_add(out, "table ");
		bh_put_name(out, node, style, stores->tables.at[owner.id].name);
		break;
	case BH_OF_PERSISTENT_TERM:
		bh_text_printf(out, "persistent term %s",
			       reading->summaries.term_keys.at[owner.id]
				       ? reading->summaries.term_keys.at[owner.id]
				       : "that was erased");
		break;
	case BH_OF_PORT:
		bh_put_identity(out, node,
				&(struct bh_object){.kind = BH_PORT,
						    .term = stores->ports.at[owner.id].id});
		bh_text_printf(out, " (%s)",
			       bh_plain_name(node, style, stores->ports.at[owner.id].driver).at);
		break;
	case BH_OF_CONNECTION:
		bh_text_add(out, "the connection to ");
		bh_put_name(out, node, style, stores->connections.at[owner.id].node);
		break;
	case BH_OF_MODULE:
		bh_text_add(out, "the literals of ");
		bh_put_name(out, node, style, stores->modules.at[owner.id].name);
		break;
	default:
		bh_text_add(out, owner.kind == BH_OF_TIMERS ? "timers" : "the VM itself");
	}
}

char *bh_table_handle(const struct bh_reading *reading, const struct bh_ets *table)
{
	struct bh_bytes name =
		bh_plain_name(reading->node, reading->plan.processes.view.style, table->name);
	size_t count = 0;
	BH_EACH(other, reading->stores->tables)
		count += other->name == table->name;
	bool is_usable = count == 1 && name.size && name.at[0] != '-' &&
			 strlen(name.at) == name.size &&
			 bh_atom_is(reading->node, table->name, name.at);
	return bh_format("%s", is_usable ? name.at : table->id);
}

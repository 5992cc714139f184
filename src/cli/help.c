#include "cli/help.h"

#include "output/json/names.h"

static const struct bh_command *const commands[] = {
	&bh_why_command,        &bh_nodes_command,  &bh_procs_command,  &bh_proc_command,
	&bh_find_value_command, &bh_get_command,    &bh_tree_command,   &bh_bins_command,
	&bh_ets_command,        &bh_memory_command, &bh_snap_command,   &bh_export_command,
	&bh_redact_command,     &bh_diff_command,   &bh_report_command, &bh_sql_command,
	&bh_top_command,        &bh_watch_command,  &bh_trace_command,  &bh_calibrate_command,
	&bh_rounds_command,
};

void bh_print_overview(void)
{
	fputs("beamheap says what is in the memory of an Erlang or Elixir node, and what holds "
	      "it.\n"
	      "It reads a stock VM from outside: no cookie, no restart, no change to the node.\n"
	      "Only `trace` loads code into it.\n\n"
	      "Usage: beamheap [COMMAND] [SOURCE] [FLAGS]\n\nCommands:\n",
	      stdout);
	for (size_t i = 0; i < BH_COUNT(commands); i++)
		printf("  %-11s%s\n", commands[i]->name, commands[i]->summary);
	fputs("\nA SOURCE is an OS pid, the name of a local node, a snapshot, a folder from "
	      "`watch`,\n"
	      "a crash dump, a core, or pasted instrument output.\n\n"
	      "Examples:\n"
	      "  beamheap                           which VMs run here?\n"
	      "  beamheap 4121                      why is this one so large?\n"
	      "  beamheap proc 4121 '<0.105.0>'     what is in that process?\n"
	      "  beamheap find 4121 200417          who holds this user?\n"
	      "  beamheap snap 4121 -o node.snap    save it, to read elsewhere\n"
	      "  beamheap report 4121 -o node.html  a page to explore and send\n"
	      "  beamheap watch 4121 --out rec      catch the next spike\n\n"
	      "`beamheap COMMAND --help` gives the flags of a command.\n"
	      "Exit status: 0 done, 1 failed, 2 wrong usage, 3 --check found a problem.\n",
	      stdout);
}

void bh_print_help(const struct bh_command *command)
{
	printf("Usage: beamheap %s %s\n\n%s\nFlags:\n", command->name, command->usage,
	       command->details);
	bh_print_flags(stdout, command->flag_sets);
}

const struct bh_command *bh_find_command(const char *name)
{
	for (size_t i = 0; i < BH_COUNT(commands); i++) {
		if (!strcmp(name, commands[i]->name))
			return commands[i];
	}
	return NULL;
}

void bh_print_names(void)
{
	struct bh_json json;
	bh_json_begin(&json, stdout, NULL, (struct bh_style){0});
	json_t *list = json_array();
	for (size_t i = 0; i < BH_COUNT(commands); i++)
		json_array_append_new(list, json_string(commands[i]->name));
	bh_json_value(&json, "commands", list);
	bh_json_names(&json);
	bh_json_end(&json);
}

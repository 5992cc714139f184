// The advice for a kind of finding, where nothing more is known of its cause.
#include "analysis/diagnosis/rules.h"

static const struct remedy {
	const char *kind, *text;
} remedies[] = {
	{"atoms",
	 "Atoms are never freed, and at the limit the VM ends. Find where these are made from data "
	 "(list_to_atom, String.to_atom, a JSON decoder's atom keys, binary_to_term without safe) "
	 "and keep binaries, or use binary_to_existing_atom. A larger +t only buys time."},
	{"binaries", "`beamheap bins` names the holders in a running node, a snapshot or a core."},
	{"cached_segments", "Nothing, unless the node is near a memory limit. +MMmcs 0 turns the "
			    "cache off, at some cost in speed."},
	{"code", "Code stays until it is deleted and purged. If modules are generated at run time "
		 "(templates, Code.eval with defmodule, mocks), reuse their names or call "
		 "code:delete/1 and code:purge/1."},
	{"dead_binaries",
	 "A process collects only when it fills its heap, and one that just passes binaries on "
	 "seldom does. Hibernate it when it goes idle (the option hibernate_after), or set "
	 "fullsweep_after to a low number. erlang:garbage_collect(Pid) frees them now."},
	{"ets_table",
	 "ETS never evicts. If this should not be so large, delete rows when they expire (a timer "
	 "and ets:select_delete/2), and check that the key holds nothing unique to one request."},
	{"fragmentation", "Nothing leaks: a carrier goes back only when its last block does. "
			  "`beamheap why` names the owners of the blocks that keep them."},
	{"garbage",
	 "An idle process never collects. Hibernate it after large work (the option "
	 "hibernate_after), or do that work in a process that ends. erlang:garbage_collect(Pid) "
	 "frees it now, unless min_heap_size is what keeps it large."},
	{"mailbox",
	 "Messages come faster than it handles them. Make the senders wait (call instead "
	 "of cast), drop work, or spread it over several processes."},
	{"monitors", "A monitor lasts until its target ends. Call demonitor(Ref, [flush]) when the "
		     "request is over, or keep one monitor for each target."},
	{"native",
	 "No collection reaches this. If it grows, a library above is not freeing: look for "
	 "an enif_alloc, malloc, enif_keep_resource or enif_alloc_binary of that size "
	 "without its release, and for a newer version."},
	{"persistent_terms",
	 "A persistent term lasts until it is erased, and each change scans every process. Erase "
	 "those that are done with, and keep data that is per user or per request in ETS."},
	{"pinned_binary",
	 "A slice keeps all of the binary that it was cut from, and no collection frees that. Copy "
	 "the slice with binary:copy/1 before it is kept. Parsers often have an option for it, "
	 "such "
	 "as `strings: :copy` in Jason or copy_strings in jiffy."},
	{"ports", "A port lasts until it is closed or its owner ends. Close sockets and files on "
		  "every path out, errors too. At the limit (+Q), opening fails."},
	{"process_count",
	 "If there should not be so many, see that they end when their work does. If there should, "
	 "hibernating idle ones (the option hibernate_after) shrinks each to its live data."},
	{"process_heap",
	 "If this should not be so large, bound it or expire old entries. Data that "
	 "has to stay is cheaper in ETS, where collections do not copy it."},
	{"timers", "A timer lasts until it fires. Call erlang:cancel_timer/1 when the work that it "
		   "guards is done, or keep one timer for the earliest deadline."},
};

const char *bh_usual_remedy(const char *kind)
{
	for (size_t i = 0; i < BH_COUNT(remedies); i++) {
		if (!strcmp(kind, remedies[i].kind))
			return remedies[i].text;
	}
	return "`beamheap why` looks for the cause.";
}

void bh_set_remedy(struct bh_finding *finding, const char *remedy)
{
	free(finding->remedy);
	finding->remedy = bh_format("%s", remedy);
}

#include "source/redacted/fields.h"

static const char *status_name(unsigned number)
{
	return bh_status_name(number);
}

static const char *gap_name(unsigned number)
{
	return bh_gap_name(number);
}

static const char *line_name(unsigned number)
{
	return number < BH_LINES ? bh_line_name(number) : number == BH_WHOLE_HEAPS ? "heaps" : NULL;
}

static const char *owner_name(unsigned number)
{
	static const char *const names[BH_OWNER_KINDS] = {"process", "table", "persistent_term",
							  "timers",  "port",  "connection",
							  "module",  "vm"};
	return number < BH_OWNER_KINDS ? names[number] : NULL;
}

// Some members are pointers, and a member's path can have no parentheses.
// NOLINTBEGIN(bugprone-sizeof-expression, bugprone-macro-parentheses)
#define NAMED(name, type, member, ...)                                                             \
	{                                                                                          \
		name, BH_STORED_##type, offsetof(RECORD, member), sizeof(((RECORD *)0)->member),   \
			__VA_ARGS__                                                                \
	}
#define FIELD(type, member, ...) NAMED(#member, type, member, __VA_ARGS__)
#define INNER(type, outer, member, ...) NAMED(#member, type, outer.member, __VA_ARGS__)
#define TIE(name, kind)                                                                            \
	NAMED(name "_count", QUANTITY, vitals.ties.counts[kind]),                                  \
		NAMED(name "_share_bytes", QUANTITY, vitals.ties.shares[kind])
#define FIGURE(name, outer, member) NAMED(name "_" #member, QUANTITY, outer.vm.member)
#define FIGURES(name, outer)                                                                       \
	FIGURE(name, outer, total), FIGURE(name, outer, processes),                                \
		FIGURE(name, outer, processes_used), FIGURE(name, outer, system),                  \
		FIGURE(name, outer, atom), FIGURE(name, outer, atom_used),                         \
		FIGURE(name, outer, binary), FIGURE(name, outer, code), FIGURE(name, outer, ets)

// A member that is renamed keeps its stored name, through NAMED.

#define RECORD struct bh_head
static const struct bh_stored_field head[] = {
	INNER(CHOICE, vitals, status, status_name),
	INNER(CHOICE, vitals, gap, gap_name),
	INNER(NAME, vitals, parent),
	INNER(NAME, vitals, group_leader),
	INNER(FLAG, vitals, has_hidden_roots),
	INNER(FLAG, vitals, has_passed_over),
	INNER(SITE, vitals, initial_call),
	INNER(SITE, vitals, current),
	INNER(QUANTITY, vitals, memory_bytes),
	INNER(QUANTITY, vitals, heap_bytes),
	INNER(QUANTITY, vitals, stack_bytes),
	INNER(QUANTITY, vitals, queue_bytes),
	INNER(QUANTITY, vitals, message_count),
	INNER(QUANTITY, vitals, binary_bytes),
	INNER(QUANTITY, vitals, reductions),
	TIE("link", BH_LINK),
	TIE("monitoring", BH_MONITORING),
	TIE("monitored", BH_MONITORED),
	TIE("alias", BH_ALIAS),
	TIE("suspension", BH_SUSPENSION),
	NAMED("tie_bytes", QUANTITY, vitals.ties.bytes),
	INNER(QUANTITY, vitals.ties, monitoring_bytes),
	INNER(NAME, vitals.ties, monitored_peer),
	INNER(NAME, vitals.ties, usual_peer),
	INNER(QUANTITY, tally, unused_bytes),
	NAMED("virtual_heap_bytes", QUANTITY, tally.binary_bytes),
	INNER(QUANTITY, tally, handle_bytes),
	INNER(FLAG, tally, has_orphan_slices),
	INNER(QUANTITY, tally, resource_count),
	FIELD(NUMBER, used_words),
	FIELD(NUMBER, queued_words),
	FIELD(NUMBER, dictionary_words),
	FIELD(NUMBER, spare_bytes),
	FIELD(NUMBER, dead_resource_count),
};
#undef RECORD

#define RECORD struct bh_binary
static const struct bh_stored_field binary[] = {
	FIELD(ADDRESS, address),
	FIELD(NUMBER, size_bytes),
	FIELD(NUMBER, references),
	FIELD(NUMBER, handles),
};
#undef RECORD

#define RECORD struct bh_loan
static const struct bh_stored_field loan[] = {FIELD(ADDRESS, binary), FIELD(NUMBER, from),
					      FIELD(NUMBER, to)};
#undef RECORD

#define RECORD struct bh_atom_entry
static const struct bh_stored_field atom[] = {FIELD(NUMBER, index), FIELD(BYTES, text)};
#undef RECORD

#define RECORD struct bh_site
static const struct bh_stored_field site[] = {
	FIELD(NAME, module), FIELD(NAME, function), FIELD(NUMBER, arity),
	FIELD(NUMBER, line), FIELD(BYTES, file),
};
#undef RECORD

// Not the checksums of its module, which cover the module's literals.
#define RECORD struct bh_fun
static const struct bh_stored_field fun[] = {
	FIELD(FLAG, is_external), FIELD(NAME, module),      FIELD(NAME, name),
	FIELD(NUMBER, arity),     FIELD(NUMBER, env_count), FIELD(NUMBER, index),
	FIELD(NUMBER, old_index),
};
#undef RECORD

#define RECORD struct bh_lists
static const struct bh_stored_field totals[] = {
	INNER(NUMBER, stores, atom_count),
	INNER(QUANTITY, stores, atom_limit),
	INNER(QUANTITY, stores, port_limit),
	INNER(QUANTITY, stores, process_table_bytes),
	INNER(QUANTITY, stores, port_table_bytes),
	INNER(QUANTITY, stores, default_process_limit),
	INNER(FLAG, stores, are_timers_estimate),
	NAMED("lacks_tables", FLAG, stores.is_unread[BH_OF_TABLE]),
	NAMED("lacks_persistent_terms", FLAG, stores.is_unread[BH_OF_PERSISTENT_TERM]),
	NAMED("lacks_timers", FLAG, stores.is_unread[BH_OF_TIMERS]),
	NAMED("lacks_ports", FLAG, stores.is_unread[BH_OF_PORT]),
	NAMED("lacks_connections", FLAG, stores.is_unread[BH_OF_CONNECTION]),
	NAMED("lacks_modules", FLAG, stores.is_unread[BH_OF_MODULE]),
	NAMED("lacks_atoms", FLAG, stores.is_unread[BH_OF_VM]),
	NAMED("atom_pattern", OPTIONAL_TEXT, atom_pattern.text),
	NAMED("atom_pattern_count", NUMBER, atom_pattern.count),
	NAMED("atom_sample_count", NUMBER, atom_pattern.sample_count),
	INNER(QUANTITY, usage, rss_bytes),
	INNER(FLAG, usage, has_blocks),
	INNER(FLAG, usage, lacks_pages),
	FIGURES("vm", usage),
	INNER(QUANTITY, usage, cached_count),
	INNER(QUANTITY, usage, cached_bytes),
	INNER(QUANTITY, usage, delayed_heap_bytes),
	INNER(QUANTITY, usage, moved_heap_bytes),
	INNER(QUANTITY, usage, malloc_used_bytes),
	INNER(QUANTITY, usage, malloc_free_bytes),
	INNER(QUANTITY, usage, mapped_bytes),
	INNER(QUANTITY, usage, driver_bytes),
	INNER(NAME, usage, sender),
};

static const struct bh_stored_field crash[] = {
	INNER(QUANTITY, crash, caller),
	FIGURES("vm", crash),
	INNER(QUANTITY, crash, process_table_bytes),
	INNER(QUANTITY, crash, port_table_bytes),
	INNER(QUANTITY, crash, outside_code_bytes),
	INNER(QUANTITY, crash, atom_count),
	INNER(QUANTITY, crash, atom_limit),
	INNER(FLAG, crash, has_all_summaries),
	INNER(QUANTITY, crash, timer_count),
	INNER(QUANTITY, crash, binary_bytes),
};
#undef RECORD

#define RECORD struct bh_ets
static const struct bh_stored_field table[] = {
	FIELD(NAME, name),
	FIELD(NAME, owner),
	FIELD(CHARACTERS, id),
	FIELD(OPTIONAL_TEXT, type),
	FIELD(OPTIONAL_TEXT, protection),
	FIELD(FLAG, is_named),
	FIELD(FLAG, is_compressed),
	FIELD(FLAG, has_read_concurrency),
	FIELD(FLAG, has_write_concurrency),
	FIELD(FLAG, is_fixed),
	FIELD(NAME, fixer),
	FIELD(ADDRESS, identifier),
	FIELD(QUANTITY, key_position),
	FIELD(QUANTITY, row_count),
	FIELD(QUANTITY, memory_bytes),
	FIELD(FLAG, is_estimate),
	FIELD(QUANTITY, deleted_count),
	FIELD(QUANTITY, deleted_bytes),
};
#undef RECORD

#define RECORD struct bh_persistent_term
static const struct bh_stored_field persistent_term[] = {FIELD(QUANTITY, size_bytes)};
#undef RECORD

#define RECORD struct bh_port
static const struct bh_stored_field port[] = {
	FIELD(NAME, id),
	FIELD(NAME, owner),
	FIELD(NAME, driver),
	FIELD(QUANTITY, memory_bytes),
	FIELD(QUANTITY, queue_bytes),
	FIELD(NUMBER, driver_bytes),
	FIELD(NUMBER, buffer_bytes),
	FIELD(FLAG, is_in_packet),
};
#undef RECORD

#define RECORD struct bh_connection
static const struct bh_stored_field connection[] = {
	FIELD(NAME, node),
	FIELD(NAME, controller),
	FIELD(QUANTITY, queue_bytes),
};
#undef RECORD

#define RECORD struct bh_module
static const struct bh_stored_field module[] = {
	FIELD(NAME, name),
	FIELD(QUANTITY, code_bytes),
	FIELD(QUANTITY, literal_bytes),
};
#undef RECORD

#define RECORD struct bh_share
static const struct bh_stored_field share[] = {
	FIELD(CHOICE, line, line_name),
	FIELD(TEXT, place),
	FIELD(QUANTITY, bytes),
};
#undef RECORD

#define RECORD struct bh_allocator
static const struct bh_stored_field allocator[] = {
	FIELD(TEXT, name),
	FIELD(QUANTITY, instance_count),
	FIELD(QUANTITY, carrier_count),
	FIELD(QUANTITY, abandoned_count),
	FIELD(QUANTITY, single_block_count),
	FIELD(QUANTITY, carrier_bytes),
	FIELD(QUANTITY, block_bytes),
	FIELD(QUANTITY, block_count),
	FIELD(QUANTITY, resident_bytes),
	FIELD(QUANTITY, free_bytes),
	FIELD(QUANTITY, sparse_count),
	FIELD(QUANTITY, sparse_bytes),
	FIELD(QUANTITY, sparse_block_bytes),
	FIELD(QUANTITY, sparse_free_bytes),
};
#undef RECORD

#define RECORD struct bh_carrier_row
static const struct bh_stored_field carrier[] = {
	FIELD(TEXT, allocator),       FIELD(QUANTITY, instance),       FIELD(TEXT, kind),
	FIELD(QUANTITY, size_bytes),  FIELD(QUANTITY, resident_bytes), FIELD(QUANTITY, block_bytes),
	FIELD(QUANTITY, block_count), FIELD(QUANTITY, free_bytes),
};
#undef RECORD

#define RECORD struct bh_pin
static const struct bh_stored_field pin[] = {
	FIELD(TEXT, allocator),           NAMED("owner_kind", CHOICE, owner.kind, owner_name),
	NAMED("owner", NUMBER, owner.id), FIELD(QUANTITY, block_count),
	FIELD(QUANTITY, carrier_count),   FIELD(QUANTITY, free_bytes),
};
#undef RECORD

#define RECORD struct bh_block_group
static const struct bh_stored_field block_group[] = {
	FIELD(TEXT, allocator),         FIELD(NAME, origin),    FIELD(OPTIONAL_TEXT, type),
	FIELD(QUANTITY, count),         FIELD(QUANTITY, bytes), FIELD(QUANTITY, smallest_bytes),
	FIELD(QUANTITY, largest_bytes),
};
#undef RECORD

#define RECORD struct bh_resource
static const struct bh_stored_field resource[] = {
	FIELD(ADDRESS, address), FIELD(QUANTITY, size_bytes), FIELD(NAME, module),
	FIELD(NAME, name),       FIELD(OPTIONAL_TEXT, type),
};
#undef RECORD

#define RECORD struct bh_encoding_state
static const struct bh_stored_field encoding[] = {FIELD(ADDRESS, address), FIELD(NUMBER, bytes)};
#undef RECORD

#define RECORD struct bh_zombie
static const struct bh_stored_field zombie[] = {
	FIELD(NAME, pid),
	FIELD(SITE, current),
	FIELD(SITE, origin),
	FIELD(QUANTITY, heap_bytes),
	FIELD(FLAG, is_on_io_scheduler),
};
#undef RECORD

#define RECORD struct bh_scheduler_state
static const struct bh_stored_field scheduler[] = {
	FIELD(QUANTITY, number), FIELD(FLAG, is_dirty),
	FIELD(FLAG, is_for_io),  FIELD(FLAG, has_blocks_to_free),
	FIELD(FLAG, is_zombie),  FIELD(NAME, pid),
	FIELD(SITE, current),
};
#undef RECORD

#define RECORD struct bh_caller
static const struct bh_stored_field caller[] = {FIELD(NUMBER, scheduler), FIELD(SITE, site)};
#undef RECORD

#define RECORD struct bh_heap_instance
static const struct bh_stored_field heap_instance[] = {
	FIELD(QUANTITY, number),       FIELD(QUANTITY, block_bytes),  FIELD(QUANTITY, block_count),
	FIELD(QUANTITY, single_bytes), FIELD(QUANTITY, single_count),
};
#undef RECORD
// NOLINTEND(bugprone-sizeof-expression, bugprone-macro-parentheses)

#define SINGLE(name, fields)                                                                       \
	{                                                                                          \
		name, fields, BH_COUNT(fields)                                                     \
	}
#define LIST(name, fields, vec)                                                                    \
	{                                                                                          \
		name, fields, BH_COUNT(fields), offsetof(struct bh_lists, vec),                    \
			sizeof(*((struct bh_lists *)0)->vec.at)                                    \
	}

const struct bh_record_layout bh_layouts[] = {
	[BH_RECORD_HEAD] = SINGLE("head", head),
	[BH_RECORD_BINARY] = SINGLE("binaries", binary),
	[BH_RECORD_LOAN] = SINGLE("loans", loan),
	[BH_RECORD_ATOM] = LIST("atoms", atom, atoms),
	[BH_RECORD_SITE] = LIST("sites", site, sites),
	[BH_RECORD_FUN] = LIST("funs", fun, funs),
	SINGLE("totals", totals),
	LIST("tables", table, stores.tables),
	LIST("persistent_terms", persistent_term, stores.terms),
	LIST("ports", port, stores.ports),
	LIST("connections", connection, stores.connections),
	LIST("modules", module, stores.modules),
	LIST("shares", share, usage.shares),
	LIST("allocators", allocator, usage.allocators),
	LIST("carriers", carrier, usage.carriers),
	LIST("pins", pin, usage.pins),
	LIST("tagged_blocks", block_group, usage.tagged),
	LIST("unreached_blocks", block_group, usage.unreached),
	LIST("unheld_binaries", binary, usage.unheld),
	LIST("resources", resource, usage.resources),
	LIST("encodings", encoding, usage.encodings),
	LIST("zombies", zombie, usage.zombies),
	SINGLE("crash", crash),
	LIST("schedulers", scheduler, crash.schedulers),
	LIST("callers", caller, callers),
	LIST("crash_allocators", allocator, crash.allocators),
	LIST("heap_instances", heap_instance, crash.heap_instances),
};

void bh_lists_deinit(struct bh_lists *lists)
{
	free(lists->atoms.at);
	free(lists->sites.at);
	free(lists->funs.at);
	free(lists->callers.at);
	bh_stores_deinit(&lists->stores);
	bh_usage_deinit(&lists->usage);
	bh_crash_deinit(&lists->crash);
}

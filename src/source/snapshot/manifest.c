#include "source/snapshot/manifest.h"

#include "base/utf8.h"
#include "erts/code.h"
#include "os/procfs.h"

#include <stdio.h>

struct number {
	const char *key;
	size_t offset;
};

static const struct number fact_numbers[] = {
	{"os_pid", offsetof(struct bh_facts, os_pid)},
	{"rss_bytes", offsetof(struct bh_facts, rss_bytes)},
	{"taken_at", offsetof(struct bh_facts, taken_at)},
	{"pause_ns", offsetof(struct bh_facts, pause_ns)},
	{"paused_total_ns", offsetof(struct bh_facts, paused_total_ns)},
	{"parked_ns", offsetof(struct bh_facts, parked_ns)},
	{"parked_total_ns", offsetof(struct bh_facts, parked_total_ns)},
	{"uptime_seconds", offsetof(struct bh_facts, host.uptime_seconds)},
	{"cgroup_limit_bytes", offsetof(struct bh_facts, host.cgroup_limit_bytes)},
	{"room_bytes", offsetof(struct bh_facts, host.room_bytes)},
	{"open_file_count", offsetof(struct bh_facts, host.open_file_count)},
	{"open_file_limit", offsetof(struct bh_facts, host.open_file_limit)},
	{"closed_socket_count", offsetof(struct bh_facts, host.closed_socket_count)},
};

static const struct number vital_numbers[] = {
	{"memory_bytes", offsetof(struct bh_vitals, memory_bytes)},
	{"heap_bytes", offsetof(struct bh_vitals, heap_bytes)},
	{"stack_bytes", offsetof(struct bh_vitals, stack_bytes)},
	{"queue_bytes", offsetof(struct bh_vitals, queue_bytes)},
	{"message_count", offsetof(struct bh_vitals, message_count)},
	{"binary_bytes", offsetof(struct bh_vitals, binary_bytes)},
	{"tie_bytes", offsetof(struct bh_vitals, ties.bytes)},
	{"link_count", offsetof(struct bh_vitals, ties.counts[BH_LINK])},
	{"monitoring_count", offsetof(struct bh_vitals, ties.counts[BH_MONITORING])},
	{"monitored_count", offsetof(struct bh_vitals, ties.counts[BH_MONITORED])},
	{"alias_count", offsetof(struct bh_vitals, ties.counts[BH_ALIAS])},
};

static json_t *put_numbers(json_t *json, const struct number *numbers, size_t count,
			   const void *from)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t value = bh_load(from, numbers[i].offset, sizeof(value));
		json_object_set_new(json, numbers[i].key,
				    value == BH_UNKNOWN ? json_null()
							: json_integer((json_int_t)value));
	}
	return json;
}

static void get_numbers(const json_t *json, const struct number *numbers, size_t count, void *to)
{
	for (size_t i = 0; i < count; i++) {
		const json_t *number = json_object_get(json, numbers[i].key);
		uint64_t value =
			json_is_integer(number) ? (uint64_t)json_integer_value(number) : BH_UNKNOWN;
		memcpy((char *)to + numbers[i].offset, &value, sizeof(value));
	}
}

json_t *bh_facts_to_json(const struct bh_facts *facts, bool is_one_process)
{
	return put_numbers(json_pack("{s:s, s:b, s:b, s:b}", "erts", facts->erts, "elixir",
				     facts->is_elixir, "one_process", is_one_process, "consistent",
				     facts->is_consistent),
			   fact_numbers, BH_COUNT(fact_numbers), facts);
}

void bh_facts_from_json(const json_t *json, struct bh_facts *facts)
{
	const char *erts = json_string_value(json_object_get(json, "erts"));
	snprintf(facts->erts, sizeof(facts->erts), "%s", erts ? erts : "");
	facts->is_elixir = json_is_true(json_object_get(json, "elixir"));
	facts->is_consistent = json_is_true(json_object_get(json, "consistent"));
	get_numbers(json, fact_numbers, BH_COUNT(fact_numbers), facts);
	if (!facts->parked_ns)
		facts->parked_total_ns = 0;
}

json_t *bh_mappings_to_json(const bh_mappings *mappings)
{
	json_t *list = json_array();
	BH_EACH(mapping, *mappings)
		json_array_append_new(
			list, json_pack("{s:I, s:I, s:s, s:I, s:I, s:o, s:o*}", "start",
					(json_int_t)mapping->span.start, "size",
					(json_int_t)mapping->span.size, "permissions",
					mapping->permissions, "offset", (json_int_t)mapping->offset,
					"inode", (json_int_t)mapping->inode, "name",
					bh_json_text(bh_bytes_of(mapping->name)), "absent_bytes",
					mapping->absent_bytes
						? json_integer((json_int_t)mapping->absent_bytes)
						: NULL));
	return list;
}

void bh_mappings_from_json(const json_t *json, bh_mappings *mappings)
{
	for (size_t i = 0; i < json_array_size(json); i++) {
		json_int_t start = 0;
		json_int_t size = 0;
		json_int_t offset = 0;
		json_int_t inode = 0;
		const char *permissions = NULL;
		const char *name = NULL;
		if (json_unpack(json_array_get(json, i), "{s:I, s:I, s:s, s:I, s:I, s:s}", "start",
				&start, "size", &size, "permissions", &permissions, "offset",
				&offset, "inode", &inode, "name", &name) ||
		    (uint64_t)(start | size) >> 56 ||
		    (mappings->count && (uint64_t)start < bh_span_end(BH_LAST(*mappings).span)))
			continue;
		struct bh_mapping mapping = {
			.span = {(uint64_t)start, (uint64_t)size},
			.offset = (uint64_t)offset,
			.inode = (uint64_t)inode,
			.name = bh_format("%s", name),
			.absent_bytes = (uint64_t)json_integer_value(
				json_object_get(json_array_get(json, i), "absent_bytes"))};
		snprintf(mapping.permissions, sizeof(mapping.permissions), "%s", permissions);
		BH_PUSH(*mappings, mapping);
	}
}

json_t *bh_threads_to_json(pid_t pid)
{
	json_t *list = json_array();
	bh_threads threads = {0};
	bh_procfs_threads(pid, &threads);
	BH_EACH(thread, threads)
		json_array_append_new(list, json_pack("{s:i, s:o}", "id", thread->id, "name",
						      bh_json_text(bh_bytes_of(thread->name))));
	free(threads.at);
	return list;
}

json_t *bh_vitals_to_json(const struct bh_vitals *vitals)
{
	const struct bh_site *call = vitals->initial_call;
	json_t *mfa = call ? json_pack("[I, I, i]", (json_int_t)call->module,
				       (json_int_t)call->function, call->arity)
			   : json_null();
	return put_numbers(json_pack("{s:s, s:s, s:o}", "status", bh_status_name(vitals->status),
				     "gap", bh_gap_name(vitals->gap), "initial_call", mfa),
			   vital_numbers, BH_COUNT(vital_numbers), vitals);
}

static bool has_text(const json_t *json, const char *key, const char *text)
{
	return bh_bytes_are(bh_bytes_of(json_string_value(json_object_get(json, key))), text);
}

struct bh_error *bh_vitals_from_json(const json_t *json, struct bh_vm *vm, struct bh_vitals *vitals)
{
	*vitals = (struct bh_vitals){.gap = BH_GAP_SENSITIVE};
	while (bh_status_name(vitals->status) &&
	       !has_text(json, "status", bh_status_name(vitals->status)))
		vitals->status++;
	while (bh_gap_name(vitals->gap) && !has_text(json, "gap", bh_gap_name(vitals->gap)))
		vitals->gap++;
	if (!bh_status_name(vitals->status) || !bh_gap_name(vitals->gap))
		return bh_error_create(BH_CORRUPT, "the sizes of a process are malformed");
	get_numbers(json, vital_numbers, BH_COUNT(vital_numbers), vitals);
	uint64_t mfa[3];
	for (size_t i = 0; i < BH_COUNT(mfa); i++)
		mfa[i] = (uint64_t)json_integer_value(
			json_array_get(json_object_get(json, "initial_call"), i));
	vitals->initial_call = bh_code_call(vm, mfa);
	return NULL;
}

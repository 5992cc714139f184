// What a process is doing when it is in one of the libraries' functions.
#include "analysis/libraries/libraries.h"

static const struct wait {
	const char *modules, *functions;
	enum bh_doing doing;
} waits[] = {
	{"gen_server gen_statem gen_event gen_fsm gen_server2 gen_batch_server",
	 "loop* fetch_msg process_next_msg", BH_IDLE},
	{"gen", "do_call do_receive_response receive_response wait_response", BH_CALLING},
	{"timer Process", "sleep", BH_ASLEEP},
	{"prim_inet socket", "send* sendto* sendmsg* sendfile*", BH_SENDING},
	{"prim_inet socket", "recv* recv0 recvfrom* recvfrom0 accept* accept0", BH_READING},
	{"Task", "await* yield*", BH_CALLING},
	{"erpc rpc code_server", "call multicall receive_response", BH_CALLING},
	{"io", "execute_request wait_io_mon_reply", BH_CALLING},
	{"file", "file_request", BH_CALLING},
	{"mnesia_tm", "rec", BH_CALLING},
	{"mnesia_locker", "l_req_rec receive_wlocks rlock_get_reply", BH_CALLING},
	{"DBConnection.Holder", "checkout_call", BH_CALLING},
	{"NimblePool", "checkout!", BH_CALLING},
	{"sys", "suspend_loop*", BH_PAUSED},
};

static bool is_in(struct bh_node *node, const struct bh_site *site, const char *modules,
		  const char *functions)
{
	return site && bh_is_among(bh_atom_text(node, site->module), modules) &&
	       (!functions || bh_is_among(bh_atom_text(node, site->function), functions));
}

static enum bh_doing find_wait(struct bh_node *node, const struct bh_site *site)
{
	for (const struct wait *wait = waits; wait < waits + BH_COUNT(waits); wait++) {
		if (is_in(node, site, wait->modules, wait->functions))
			return wait->doing;
	}
	return BH_RECEIVING;
}

enum bh_doing bh_doing_of(struct bh_node *node, const struct bh_vitals *vitals)
{
	if (vitals->status == BH_HIBERNATING)
		return BH_IDLE;
	// Apart from another process, only a busy port or connection suspends one.
	if (vitals->status == BH_SUSPENDED)
		return bh_known(vitals->ties.counts[BH_SUSPENSION]) ? BH_PAUSED : BH_SENDING;
	if (vitals->status != BH_WAITING)
		return BH_AT_WORK;
	// Very many processes wait in the same place.
	static _Thread_local struct {
		uint64_t key;
		enum bh_doing doing;
	} last;
	const struct bh_site *site = vitals->current;
	if (!site)
		return BH_RECEIVING;
	uint64_t key = bh_mix(bh_mix(0, bh_text_key(bh_atom_text(node, site->module).at)),
			      bh_text_key(bh_atom_text(node, site->function).at));
	if (key != last.key) {
		last.key = key;
		last.doing = find_wait(node, site);
	}
	return last.doing;
}

bool bh_is_formatter(struct bh_node *node, const struct bh_site *site)
{
	return is_in(node, site,
		     "logger_formatter logger_backend logger_h_common io_lib_pretty "
		     "lager_trunc_io lager_format Logger.Translator Logger.Formatter Inspect*",
		     NULL) ||
	       is_in(node, site, "gen_server gen_statem gen_event supervisor proc_lib",
		     "format_log* format_report* error_info crash_report");
}

bool bh_is_list_walker(struct bh_node *node, const struct bh_site *site)
{
	const char *name = site ? bh_atom_text(node, site->function).at : NULL;
	return (name && (strstr(name, "-lc$^") || strstr(name, "-lists^"))) ||
	       is_in(node, site, "lists maps Enum", NULL);
}

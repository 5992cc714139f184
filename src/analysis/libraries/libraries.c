#include "analysis/libraries/libraries.h"

#include <pthread.h>
#include <xxhash.h>

#define ELIXIR_PREFIX "Elixir."

static const struct bh_library libraries[] = {
	{"OTP",
	 "alarm_handler application application_controller application_master "
	 "application_starter argparse array asn1rt_nif atomics auth base64 beam_lib beam_ssa* "
	 "binary calendar cerl* code code_server compile counters cpu_sup crypto "
	 "crypto_ec_curves dbg dets* dict digraph digraph_utils disk_log* disksup dist_ac "
	 "dist_util edlin* epp erl_abstract_code erl_anno erl_bits erl_boot_server erl_compile* "
	 "erl_ddll erl_debugger erl_distribution erl_epmd erl_error erl_erts_errors erl_eval "
	 "erl_expand_records erl_features erl_init erl_internal erl_kernel_errors erl_lint "
	 "erl_parse erl_posix_msg erl_pp erl_prim_loader erl_reply erl_scan erl_signal_handler "
	 "erl_stdlib_errors erl_tar erl_tracer erlang erpc error_handler erts* escript ets "
	 "eval_bits file file_io_server file_server file_sorter filelib filename gb_sets "
	 "gb_trees gen gen_event gen_fsm gen_sctp gen_server gen_statem gen_tcp gen_tcp_socket "
	 "gen_udp gen_udp_socket global global_group global_search group group_history heart "
	 "inet inet6* inet_config inet_db inet_dns inet_dns_tsig inet_epmd_dist inet_epmd_socket "
	 "inet_gethost_native inet_hosts inet_parse inet_res inet_sctp inet_tcp* inet_udp* init "
	 "io io_ansi io_lib* json kernel kernel_config kernel_refc lists local_tcp local_udp "
	 "log_mf_h maps math memsup ms_transform net net_adm net_kernel orddict ordsets os "
	 "os_mon otp_internal persistent_term pg pg2 prim* proc_lib proplists pubkey* public_key "
	 "qlc* queue ram_file rand random raw_file_io* re release_handler rpc seq_trace sets "
	 "shell shell_default shell_docs* slave socket socket_registry sofs standard_error "
	 "string supervisor supervisor_bridge sys sys_core* timer unicode unicode_util "
	 "uri_string user user_drv user_sup v3* win32reg wrap_log_reader xmerl* zip zlib zstd",
	 true},
	{"Elixir",
	 "Access* Agent* Application Base Calendar* Code* Collectable* Date* DateTime "
	 "DynamicSupervisor EEx* Enum* Enumerable* ErlangError ExUnit* Exception File* GenServer "
	 "IEx* IO* Inspect* Integer JSON* Kernel* Keyword List* Macro* Map MapSet Mix* Module* "
	 "NaiveDateTime Node PartitionSupervisor Path Port Process Protocol Range Regex Stream* "
	 "String* StringIO Supervisor* System Task* Time URI elixir* iex",
	 true},
	{"Registry", "Registry*", true},
	{"logger",
	 "error_logger error_logger_file_h error_logger_tty_h logger logger_backend "
	 "logger_config logger_disk_log_h logger_filters logger_formatter logger_h_common "
	 "logger_handler logger_handler_watcher logger_olp logger_proxy logger_server "
	 "logger_simple_h logger_std_h logger_sup Logger*"},
	{"ssl",
	 "dtls* inet6_tls_dist inet_epmd_tls_socket inet_tls_dist ssl ssl_admin_sup ssl_alert "
	 "ssl_app ssl_certificate ssl_cipher* ssl_client_session_cache_db ssl_config "
	 "ssl_connection* ssl_crl* ssl_dh_groups ssl_dist* ssl_gen_statem ssl_handshake "
	 "ssl_listen_tracker_sup ssl_logger ssl_manager ssl_pem_cache ssl_pkix_db ssl_record "
	 "ssl_server_session_cache* ssl_session ssl_session_cache_api ssl_srp_primes ssl_sup "
	 "ssl_trace ssl_upgrade_server_session_cache_sup tls_bloom_filter tls_client_connection* "
	 "tls_client_ticket_store tls_connection* tls_dist_server_sup tls_dist_sup "
	 "tls_dtls_client_connection tls_dtls_connection tls_dtls_gen_connection "
	 "tls_dtls_server_connection tls_dyn_connection_sup tls_gen_connection* tls_handshake* "
	 "tls_record* tls_sender tls_server_connection* tls_server_session_ticket* "
	 "tls_server_sup tls_socket tls_socket_tcp tls_sup tls_v1"},
	{"inets",
	 "httpc httpc_handler httpc_manager httpc_request httpc_response httpd* http_transport"},
	{"Mnesia",
	 "mnesia mnesia_app mnesia_backend_type mnesia_backup mnesia_bup mnesia_checkpoint "
	 "mnesia_checkpoint_sup mnesia_controller mnesia_dumper mnesia_event mnesia_ext_sup "
	 "mnesia_frag mnesia_frag_hash mnesia_index mnesia_kernel_sup mnesia_late_loader "
	 "mnesia_lib mnesia_loader mnesia_locker mnesia_log mnesia_monitor mnesia_recover "
	 "mnesia_registry mnesia_rpc mnesia_schema mnesia_snmp_hook mnesia_sp mnesia_subscr "
	 "mnesia_sup mnesia_text mnesia_tm"},
	{"Phoenix", "Phoenix*"},
	{"LiveView", "Phoenix.LiveView* Phoenix.Component* Phoenix.LiveComponent"},
	{"Plug", "Plug* WebSock* WebSockAdapter*"},
	{"Bandit", "Bandit* ThousandIsland* HPAX*"},
	{"Cowboy", "cowboy* cow* ranch*"},
	{"Ecto", "Ecto* DBConnection* Postgrex* MyXQL*"},
	{"Absinthe", "Absinthe*"},
	{"Jason", "Jason*"},
	{"telemetry", "telemetry telemetry_handler_table telemetry_poller*", true},
	{"Finch", "Finch* Mint* NimblePool*"},
	{"hackney", "hackney*"},
	{"poolboy", "poolboy*", true},
	{"lager", "lager*"},
	{"ra", "ra* aten*"},
	{"RabbitMQ",
	 "rabbit* rabbitmq* amqp* khepri* osiris* gen_server2 gen_batch_server supervisor2 "
	 "mirrored_supervisor file_handle_cache worker_pool* delegate credit_flow priority_queue "
	 "lqueue mc*"},
};

static struct bh_map by_name; // to 1 + the index of a library

static uint64_t key_of(struct bh_bytes name, bool is_family)
{
	return bh_mix(XXH3_64bits(name.at, name.size), is_family);
}

// Takes the next name off a list. False at its end.
static bool take_name(const char **names, struct bh_bytes *name, bool *is_family)
{
	while (**names == ' ')
		++*names;
	size_t length = (size_t)(strchrnul(*names, ' ') - *names);
	*is_family = length && (*names)[length - 1] == '*';
	*name = (struct bh_bytes){*names, length - *is_family};
	*names += length;
	return length;
}

static void make_index(void)
{
	for (size_t i = 0; i < BH_COUNT(libraries); i++) {
		struct bh_bytes name;
		bool is_family = false;
		for (const char *names = libraries[i].modules;
		     take_name(&names, &name, &is_family);)
			*bh_map_at(&by_name, key_of(name, is_family)) = i + 1;
	}
}

static struct bh_bytes without_prefix(struct bh_bytes name)
{
	size_t size = bh_bytes_begin(name, ELIXIR_PREFIX) ? strlen(ELIXIR_PREFIX) : 0;
	return size ? (struct bh_bytes){name.at + size, name.size - size} : name;
}

static bool is_joint(struct bh_bytes name, size_t at)
{
	return at == name.size || name.at[at] == '.' || name.at[at] == '_';
}

const struct bh_library *bh_library_of(struct bh_node *node, bh_term module)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, make_index);
	struct bh_bytes name = without_prefix(bh_atom_text(node, module));
	uint64_t number = name.size ? bh_map_get(&by_name, key_of(name, false)) : 0;
	for (size_t end = name.size; end && !number; end--) {
		if (is_joint(name, end))
			number =
				bh_map_get(&by_name, key_of((struct bh_bytes){name.at, end}, true));
	}
	return number ? &libraries[number - 1] : NULL;
}

bool bh_is_among(struct bh_bytes name, const char *names)
{
	struct bh_bytes other;
	bool is_family = false;
	name = without_prefix(name);
	while (take_name(&names, &other, &is_family)) {
		if (other.size <= name.size && name.at && !memcmp(name.at, other.at, other.size) &&
		    (is_family ? is_joint(name, other.size) : other.size == name.size))
			return true;
	}
	return false;
}

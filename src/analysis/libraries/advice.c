#include "analysis/libraries/advice.h"

const struct bh_advice bh_library_advice[] = {
	{.owners = "mnesia_monitor",
	 .causes = "fixed_table",
	 .what = "this is a Mnesia table, which Mnesia fixes while a transaction iterates over it",
	 .fix = "Mnesia can keep a table fixed for good if a transaction is killed while it "
		"iterates (first, next, foldl, or select with a limit). Let such transactions end "
		"by themselves, and move to the newest patch release of OTP. Restarting Mnesia "
		"frees the rows; do not touch the table with `ets`."},
	{.owners = "mnesia_monitor",
	 .kinds = "ets_table pinned_binary",
	 .causes = "unbounded_keys never_drained ended_processes copies none",
	 .what = "this is a Mnesia table, or the index of one",
	 .fix = "Do not change it with `ets`. Delete old records through Mnesia, drop an index "
		"that is not used, or make the table disc_only_copies."},
	{.owners = "mnesia_tm mnesia_locker",
	 .kinds = "ets_table",
	 .what = "these tables are Mnesia's record of transactions and locks that are in progress",
	 .fix = "Do not delete them. Find what the transactions wait for, with "
		"[[mnesia:system_info(lock_queue)|:mnesia.system_info(:lock_queue)]] and "
		"[[mnesia:system_info(transactions)|:mnesia.system_info(:transactions)]]; often it "
		"is "
		"another node. Limit how many may run at once."},
	{.owners = "ra_log_ets ra_log_wal ra_log_segment_writer",
	 .kinds = "ets_table",
	 .what = "these are the newest entries of Raft logs, which ra keeps until its write-ahead "
		 "log is full and they have been written to segments",
	 .fix = "Never delete rows of a Raft log. To keep fewer in memory, lower "
		"wal_max_size_bytes (raft.wal_max_size_bytes in RabbitMQ), whose default is "
		"hundreds of megabytes.",
	 .is_bounded = true},
	{.owners = "ra_server_proc",
	 .kinds = "process_heap",
	 .what = "this is the state of a Raft server: for a quorum queue, an index of the messages "
		 "that have not been acknowledged",
	 .fix = "Add consumers, or give the queue a max-length or a message TTL. Look for a "
		"consumer that does not acknowledge."},
	{.owners = "rabbit_amqqueue_process rabbit_prequeue",
	 .text = "dictionary",
	 .kinds = "process_heap process_count",
	 .what = "a classic queue keeps the buffers of its files in its dictionary, and writes "
		 "them "
		 "out by itself",
	 .fix = "To have the buffer of a queue's index written sooner, lower "
		"queue_index_max_journal_entries.",
	 .is_bounded = true},
	{.owners = "rabbit_amqqueue_process rabbit_prequeue",
	 .kinds = "process_heap process_count",
	 .what = "a classic queue keeps messages that have not been delivered, or not acknowledged",
	 .fix = "Add consumers and give them a prefetch limit, or give the queue a max-length or a "
		"message TTL."},
	{.owners = "rabbit_mgmt_storage rabbit_mgmt_agent_sup rabbit_mgmt_db rabbit_core_metrics",
	 .kinds = "ets_table",
	 .what = "these are the management plugin's statistics",
	 .fix = "Shorten the retention of samples, raise collect_statistics_interval, or use the "
		"Prometheus plugin in their place.",
	 .is_bounded = true},
	{.owners = "ssl_gen_statem tls_connection",
	 .text = "cert",
	 .causes = "copies",
	 .fix = "Each connection decodes the certificates that it is given as `cacerts`. Pass "
		"`cacertfile`, which connections share, or the result of "
		"[[public_key:cacerts_get()|:public_key.cacerts_get()]]."},
	{.owners = "ssl_gen_statem tls_connection",
	 .causes = "uncollected",
	 .fix = "Pass the option [[{hibernate_after, 15000}|hibernate_after: 15_000]] to ssl, so "
		"that idle connections collect."},
	{.owners = "ssl_manager ssl_server_session_cache",
	 .kinds = "ets_table process_heap",
	 .what = "this is ssl's cache of sessions",
	 .fix = "Lower session_cache_client_max, session_cache_server_max or session_lifetime in "
		"the environment of ssl.",
	 .is_bounded = true},
	{.owners = "logger_olp logger_std_h* logger_disk_log_h* logger_proxy Logger",
	 .kinds = "mailbox",
	 .fix = "Log less, or to a faster device. The handler's sync_mode_qlen, drop_mode_qlen and "
		"flush_qlen bound its queue, and overload_kill_enable restarts it."},
	{.owners = "LiveView",
	 .causes = "copies",
	 .fix = "Each LiveView has its own copy of its assigns. Assign only what the page shows, "
		"or use a stream or temporary_assigns, so that the data is dropped once it has "
		"been rendered."},
	{.owners = "LiveView",
	 .causes = "never_drained unbounded_keys",
	 .fix = "Assigns last as long as the page is open. Keep only the newest with Enum.take/2, "
		"or use a stream with a :limit, which keeps nothing on the server."},
	{.owners = "LiveView channel",
	 .causes = "uncollected",
	 .fix = "Lower :hibernate_after for the LiveView or the channel, or do the large work in a "
		"task."},
	{.owners = "WebSocket",
	 .causes = "uncollected",
	 .fix = "Set `fullsweep_after: 0` in the socket's :websocket options, so that each "
		"collection frees the binaries of earlier frames."},
	{.owners = "Bandit.DelegatingHandler",
	 .causes = "uncollected",
	 .fix = "Lower :gc_every_n_keepalive_requests in Bandit's :http_1_options."},
	{.owners = "cowboy_clear cowboy_tls",
	 .causes = "uncollected",
	 .fix = "Lower max_keepalive or idle_timeout in Cowboy's options, and return `hibernate` "
		"from WebSocket handlers."},
	{.owners = "task",
	 .text = "Plug.Conn",
	 .causes = "captured_by_closure",
	 .fix = "Take what the task needs out of `conn` before you start it, and mention only that "
		"in the function."},
	{.owners = "task",
	 .text = "LiveView.Socket",
	 .causes = "captured_by_closure",
	 .fix = "Take what the task needs out of `socket.assigns` before you start it, and mention "
		"only that in the function."},
	{.frames = "Absinthe*",
	 .causes = "oversized_job",
	 .what = "Absinthe is working through a document or its variables",
	 .fix = "Limit the size and the nesting of what clients may send: :length for "
		"Plug.Parsers, and :token_limit and :max_complexity where your Absinthe has them. "
		"Use its newest version, and set max_heap_size for requests."},
	{.frames = "Ecto* Postgrex* MyXQL* DBConnection*",
	 .causes = "oversized_job",
	 .fix = "Select only the columns that are needed, and read a large result with "
		"Repo.stream/2 or a page at a time."},
	{.frames = "DBConnection.Holder",
	 .causes = "blocked_in_call",
	 .what = "they wait for a connection from the pool",
	 .fix = "Look for slow queries and long transactions. Then raise :pool_size, or lower "
		":queue_target so that requests fail sooner."},
	{.owners = "DBConnection.Connection",
	 .causes = "uncollected",
	 .fix = "Release prepared statements and large results when they are done with, or lower "
		"fullsweep_after for the pool's processes."},
	{.text = "xmlElement",
	 .causes = "oversized_job",
	 .fix = "xmerl builds the whole document, with its text as lists of characters. Parse it "
		"as a stream, with xmerl_sax_parser or [[erlsom:parse_sax|Saxy]], and keep only "
		"what is needed."},
	{.owners = "Registry.Partition Registry.Supervisor",
	 .kinds = "ets_table",
	 .causes = "unbounded_keys never_drained none",
	 .what = "this table is a Registry's, which removes a process's entries when it ends",
	 .fix = "Look for a long-lived process that registers again and again, and have it call "
		"Registry.unregister/2."},
	{0},
};

"""Each rule of `why`, and the lists of `procs`."""

import re
import shlex

from harness import BEAMHEAP, MIB, NEWEST, ROOT, Case, build_nif, by, erl_pid, findings, query, run, wait_for


class Rules(Case):
    def only_finding(self, node, kind, severity):
        [finding] = findings(query("why", node.pid, "--check", status=3 if severity == "problem" else 0))
        self.assertEqual((finding["kind"], finding["severity"], finding["certainty"]), (kind, severity, "measured"))
        self.assertTrue(finding["remedy"])
        run("-c", re.sub(r"--for \w+", "--for 100ms", finding["command"]).replace("beamheap", '"$0"', 1), BEAMHEAP, program="/bin/sh")
        return finding


class Wording(Case):
    def test_the_next_command_keeps_the_style(self):
        node = self.node()
        node.incident("pinned_binary")
        node.ask("plant:live(plant:deep(600000))")
        paste = self.folder / "paste"
        paste.write_text("{ok,{128,0,#{system => #{nif_internal => {0,900000,0}}}}}")
        for source in (node.pid, paste, ROOT / "tests" / "data" / "recording-1"):
            for flags in ([], ["--show-data", "--syntax", "elixir"]):
                lines = re.findall("Next: (.*)", run("why", source, *flags).stdout)
                self.assertEqual({tuple(re.findall(r"--show-data|--syntax|elixir$", line)) for line in lines}, {tuple(flags)})
                for line in lines if source != paste else []:
                    run(*shlex.split(line)[1:])

    def test_one_of_a_kind_is_singular(self):
        dump, trace = self.folder / "dump", self.folder / "trace"
        node = self.node(environment={"ERL_CRASH_DUMP": str(dump), "ERL_CRASH_DUMP_SECONDS": "60"})
        owner = node.ask("stores:owner(fun() -> monitor(process, init), stores:fixed(queue, 2, 1) end)")
        self.assertIn("has set 1 monitor, and", run("proc", node.pid, owner).stdout)
        self.assertRegex(run("ets", node.pid, "queue").stdout, r"deleted   1 row of \d+ B stays while it is fixed, and counts")
        self.assertRaises(AssertionError, node.ask, 'halt("stop")')
        head, *tables = re.split(r"(?ms)^(=ets:.*?)(?=^=)", dump.read_text("latin-1"))
        dump.write_text(head + tables[0] + tables[-1], "latin-1")
        self.assertRegex(run("ets", dump).stdout, r"1 table takes .*, and refers to")
        self.assertIn(" 1 table\n", run("why", dump).stdout)
        trace.write_text('{"event":"start","format":"beamheap-trace","version":1}\n{"event":"dropped","count":1}\n')
        self.assertIn("1 event was dropped", run("trace", trace).stdout)

    def test_cached_segments_tell_resident_from_reserved(self):
        node = self.node(flags=["+MMmcs", "30"])

        def look():
            node.ask("incident:in_process(fun() -> length(lists:seq(1, 1000000)) end)")
            return by("kind", query("why", node.pid)["findings"]).get("cached_segments")

        self.assertRegex(wait_for(look)["evidence"][0], "MiB of address space; only the pages that were used are resident")


class ProcessFindings(Rules):
    def test_garbage(self):
        node = self.node()
        pid = node.ask("plant:hold(fun() -> length(lists:seq(1, 1500000)) end)")
        finding = self.only_finding(node, "garbage", "problem")
        self.assertEqual(finding["pid"], pid)
        self.assertEqual(finding["cause"], "uncollected")
        self.assertAlmostEqual(finding["bytes"], 1500000 * 16, delta=MIB)
        node.ask(f"plant:live({erl_pid(pid)})")
        self.assertEqual(self.verdict(node.pid), [])

    def test_process_count(self):
        node = self.node()
        truth = node.incident("many_procs", megabytes=5)
        finding = self.only_finding(node, "process_count", "info")
        self.assertEqual((finding["bytes"], finding["process_count"]), (truth["servers_bytes"], truth["servers"]))
        group = query("procs", node.pid, "--group", "--sort", "count")["groups"][0]
        self.assertEqual((group["initial_call"]["module"], group["behaviour"], group["count"], group["memory_bytes"]),
                         ("session", "gen_server", truth["servers"], truth["servers_bytes"]))

    def test_process_count_near_the_limit(self):
        node = self.node(flags=["+P", "4096"])
        node.incident("many_procs", megabytes=2)
        self.only_finding(node, "process_count", "problem")

    def test_monitors(self):
        node = self.node()
        pid, target, before = node.ask("""Target = plant:hold(fun() -> ok end), Before = plant:truth(Target),
            Pid = plant:hold(fun() -> plant:monitor_often(Target, 100000) end), plant:live(Pid), {Pid, Target, Before}""")
        node.ask("timer:sleep(100)")
        finding = self.only_finding(node, "monitors", "problem")
        far_end = node.ask("maps:get(memory, plant:truth(Target))") - before["memory"]
        self.assertEqual((finding["pid"], finding["bytes"]), (pid, 2 * far_end))
        self.assertIn(target, finding["evidence"][0])

    def test_duplicates(self):
        node = self.node()
        size = node.ask("""Size = incident:in_process(fun() -> Config = maps:from_list([{N, {route, integer_to_binary(N), N / 3}} || N <- lists:seq(1, 3000)]),
            [plant:live(plant:hold(fun() -> {worker, N, Config, lists:seq(1, N)} end)) || N <- lists:seq(1, 40)],
            [plant:hold(fun() -> Config#{1 := N} end) || N <- [1, 2]],
            8 * erts_debug:flat_size(Config) end)""")
        finding = self.verdict(node.pid)[0]
        self.assertEqual((finding["kind"], finding["severity"], finding["bytes"], finding["process_count"]),
                         ("duplicates", "problem", 39 * size, 40))
        self.assertRegex(finding["path"], r"\.3$")

    def test_like_processes_make_one_finding(self):
        node = self.node()
        pids = node.ask("[plant:hold(fun() -> lists:seq(N, N * 150000) end) || N <- [1, 2, 3]]")
        [node.ask(f"plant:live({erl_pid(pid)})") for pid in pids]
        finding = self.only_finding(node, "process_heap", "info")
        self.assertEqual((finding["pid"], finding["process_count"]), (pids[2], 3))
        self.check_resident(finding, 16 * (900000 - 3), sum(node.ask(f"plant:truth({erl_pid(pid)})")["memory"] for pid in pids))

    def test_binaries_count_with_their_only_holder(self):
        node = self.node()
        node.ask('plant:hold(fun() -> [binary:copy(<<N>>, 1 bsl 20) || N <- lists:seq(1, 12)] end)')
        self.assertAlmostEqual(self.only_finding(node, "process_heap", "info")["bytes"], 12 * MIB, delta=20000)

    def test_runaway_recursion(self):
        node = self.node()
        node.ask("plant:live(plant:deep(600000))")
        finding = self.only_finding(node, "process_heap", "problem")
        self.assertEqual(finding["cause"], "endless_recursion")
        self.assertRegex(finding["summary"], "300,000 calls deep in plant:p.ng/1")

    def test_sorting_and_limits(self):
        node = self.node()
        plants = node.ask("plant:zoo()")
        for key, column in (("memory", "memory_bytes"), ("live", "live_bytes"), ("mailbox", "mailbox_bytes"),
                            ("message_count", "message_count"), ("binary", "binary_bytes")):
            values = [row[column] for row in query("procs", node.pid, "--sort", key)["processes"]]
            self.assertEqual((len(values), values), (20, sorted(values, reverse=True)))
        self.assertEqual(len(query("procs", node.pid, "--limit", 3, "--jobs", 1)["processes"]), 3)
        self.assertIn(plants["named"], by("pid", query("procs", node.pid, "--limit", 0)["processes"]))


class StoreFindings(Rules):
    def test_binaries_that_two_processes_share(self):
        node = self.node()
        pids = node.ask("""incident:in_process(fun() -> Parts = [binary:copy(<<N>>, 1 bsl 20) || N <- lists:seq(1, 12)],
            [plant:hold(fun() -> Parts end), spawn(plant, idle, [Parts])] end)""")
        finding = self.only_finding(node, "process_heap", "info")
        self.assertIn(finding["pid"], pids)
        self.assertAlmostEqual(finding["bytes"], 12 * MIB, delta=20000)

    def test_slices_in_a_table(self):
        node = self.node()
        node.ask("stores:owner(fun() -> stores:slices(tokens, 100, 100000, 100) end)")
        finding = self.only_finding(node, "pinned_binary", "problem")
        self.assertEqual((finding["table"], finding["path"], finding["bytes"]), ("tokens", "row.2", 100 * 99900))

    def test_one_value_in_every_row(self):
        node = self.node()
        node.ask("stores:owner(fun() -> stores:fill(users, [], 2000, fun(N) -> {N, #{id => N, rules => lists:seq(1, 300)}} end) end)")
        self.assertRegex(" ".join(self.only_finding(node, "ets_table", "problem")["evidence"]), r"is copies: .* at row\.2\.rules, with 1 distinct")

    def test_tables_that_are_never_deleted(self):
        node = self.node()
        node.ask("stores:owner(fun() -> [ets:new(scratch, []) || _ <- lists:seq(1, 4000)] end)")
        finding = self.only_finding(node, "ets_table", "info")
        self.assertIn("4,000 tables like scratch", finding["summary"])
        self.assertEqual(finding["bytes"], node.ask("lists:sum([8 * ets:info(T, memory) || T <- ets:all(), ets:info(T, name) =:= scratch])"))

    def test_a_table_that_stays_fixed(self):
        node = self.node()
        node.ask("stores:owner(fun() -> stores:fixed(queue, 50000, 49000) end)")
        self.assertIn("49,000 deleted rows", " ".join(self.only_finding(node, "ets_table", "problem")["evidence"]))

    def test_persistent_terms(self):
        node = self.node()
        node.ask("stores:owner(fun() -> [persistent_term:put({tenant, N}, lists:seq(1, 1000)) || N <- lists:seq(1, 500)] end)")
        finding = self.only_finding(node, "persistent_terms", "info")
        self.assertIn("500 with the key {tenant,_}", finding["evidence"][0])
        self.assertAlmostEqual(finding["bytes"], node.ask("maps:get(memory, persistent_term:info())"), delta=40000)

    def test_atoms_near_the_limit(self):
        node = self.node(flags=["+t", "65536"])
        node.ask('stores:owner(fun() -> [list_to_atom("user_" ++ integer_to_list(N)) || N <- lists:seq(1, 45000)], ok end)')
        self.assertRegex(self.only_finding(node, "atoms", "problem")["evidence"][0], r"newest 2,000 are like user_\*")

    def test_a_socket_that_is_not_read(self):
        node = self.node()
        owner = node.ask("stores:owner(fun() -> stores:stuck_socket(30 bsl 20) end)")
        finding = self.only_finding(node, "ports", "problem")
        queued = node.ask("lists:sum([element(2, erlang:port_info(P, queue_size)) || P <- erlang:ports()])")
        self.assertEqual(finding["pid"], owner)
        self.assertAlmostEqual(finding["bytes"], queued, delta=4000)

    def test_resources_and_binaries_that_a_nif_keeps(self):
        build_nif(NEWEST, "leaky")
        node = self.node()
        pid = node.ask("leaky:load(), stores:owner(fun() -> leaky:lose_binary(4 bsl 20), [leaky:resource(40000) || _ <- lists:seq(1, 200)] end)")
        finding = query("why", node.pid)["findings"][0]
        self.assertEqual((finding["kind"], finding["pid"]), ("native", pid))
        self.assertRegex("\n".join(finding["evidence"]), r"(?s)no process or store holds, made by leaky.*200 resources of the type buffer.*leaky.so")

    def test_atomics(self):
        node = self.node()
        pid = node.ask("stores:owner(fun() -> [atomics:new(10000, []) || _ <- lists:seq(1, 100)] end)")
        finding = self.only_finding(node, "native", "info")
        self.assertEqual(finding["pid"], pid)
        self.assertIn("100 resources of the type erl_bif_atomics", " ".join(finding["evidence"]))

    def test_one_key_with_most_rows(self):
        node = self.node()
        node.ask("stores:owner(fun() -> stores:fill(events, [duplicate_bag], 150000, fun(N) -> {if N > 50 -> hot; true -> N end, N} end) end)")
        self.assertRegex(" ".join(self.only_finding(node, "ets_table", "info")["evidence"]), "rows have one key, hot")

    def test_a_process_between_two_jobs_is_not_idle(self):
        node = self.node()
        node.ask("[stores:work(Job) || Job <- [heap, binary]], timer:sleep(300)")
        for _ in range(3):
            self.verdict(node.pid, "--check")

    def test_growth(self):
        node = self.node()
        node.incident("ets_runaway", megabytes=40)
        answer = query("why", node.pid, "--over", "2s", "--check", status=3)
        cache, blobs = findings(answer)
        self.assertEqual([(row["table"], row["severity"]) for row in (cache, blobs)], [("query_cache", "problem"), ("thumbnails", "info")])
        self.assertLess(0.001 * cache["bytes"], cache["growth_bytes_per_second"])
        self.assertEqual(blobs["growth_bytes_per_second"], 0)
        self.assertGreater(by("name", answer["ledger"])["ets"]["growth_bytes"], 100000)

    def test_a_leak_that_fills_free_pages(self):
        build_nif(NEWEST, "hoard")
        node = self.node(flags=["+S", "1:1"])
        node.ask("hoard:load(), hoard:take(0, 4000, 2000), Burst = hoard:take(0, 8000, 2000), hoard:take(0, 4000, 2000), hoard:give_back(Burst)")
        node.ask("spawn(fun() -> [{hoard:take(0, 10, 1016), timer:sleep(100)} || _ <- lists:seq(1, 1000)] end)")
        answer = query("why", node.pid, "--over", "3s")
        finding = by("kind", answer["findings"])["native"]
        self.assertLess(by("name", answer["ledger"])["native"]["growth_bytes"], 100000)
        self.assertEqual((finding["severity"], finding["cause"]), ("problem", "native_leak"), finding)
        self.assertAlmostEqual(finding["growth_bytes_per_second"], 100000, delta=25000)

    def test_growth_needs_a_running_node(self):
        self.fails("why", ROOT / "tests" / "data" / "format-1.snap", "--over", "1s", saying="--over needs a running node", status=2)

    def test_a_healthy_node_does_not_grow(self):
        node = self.node()
        node.incident("healthy", megabytes=60)
        self.assertIn("No problems", run(node.pid, "--over", "1s", "--check").stdout)

    def test_allocators_that_are_switched_off(self):
        node = self.node(flags=["+Mea", "min"])
        node.incident("ets_runaway", megabytes=20)
        answer = query("why", node.pid)
        self.assertEqual([finding["table"] for finding in findings(answer)], ["query_cache", "thumbnails"])
        self.assertEqual((answer["source"]["complete"], by("name", answer["ledger"])["ets"]["bytes"], answer["vm"]["total"]), (False, None, None))
        self.assertIn("+Mea min", answer["warnings"][0])

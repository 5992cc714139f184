"""Each rule of `why`, and the lists of `procs`."""

from harness import BEAMHEAP, MIB, Case, by, erl_pid, query, run


class Findings(Case):
    def only_finding(self, node, kind, severity):
        [finding] = query("why", node.pid, "--check", status=3 if severity == "problem" else 0)["findings"]
        self.assertEqual((finding["kind"], finding["severity"], finding["certainty"]), (kind, severity, "measured"))
        self.assertTrue(finding["remedy"])
        run("-c", finding["command"].replace("beamheap", '"$0"', 1), BEAMHEAP, program="/bin/sh")
        return finding

    def test_garbage(self):
        node = self.node()
        pid = node.ask("plant:hold(fun() -> length(lists:seq(1, 1500000)) end)")
        finding = self.only_finding(node, "garbage", "problem")
        self.assertEqual(finding["pid"], pid)
        self.assertAlmostEqual(finding["bytes"], node.ask(f"plant:truth({erl_pid(pid)})")["memory"], delta=2000)
        node.ask(f"plant:live({erl_pid(pid)})")
        self.assertEqual(query("why", node.pid)["findings"], [])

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
        finding = query("why", node.pid)["findings"][0]
        self.assertEqual((finding["kind"], finding["severity"], finding["bytes"], finding["process_count"]),
                         ("duplicates", "problem", 39 * size, 40))
        self.assertRegex(finding["path"], r"\.3$")

    def test_like_processes_make_one_finding(self):
        node = self.node()
        pids = node.ask("[plant:hold(fun() -> lists:seq(N, N * 150000) end) || N <- [1, 2, 3]]")
        [node.ask(f"plant:live({erl_pid(pid)})") for pid in pids]
        finding = self.only_finding(node, "process_heap", "info")
        self.assertEqual((finding["pid"], finding["process_count"]), (pids[2], 3))
        self.assertEqual(finding["bytes"], sum(node.ask(f"plant:truth({erl_pid(pid)})")["memory"] for pid in pids))

    def test_binaries_count_with_their_only_holder(self):
        node = self.node()
        node.ask('plant:hold(fun() -> [binary:copy(<<N>>, 1 bsl 20) || N <- lists:seq(1, 12)] end)')
        self.assertAlmostEqual(self.only_finding(node, "process_heap", "info")["bytes"], 12 * MIB, delta=20000)

    def test_runaway_recursion(self):
        node = self.node()
        node.ask("plant:live(plant:deep(600000))")
        self.assertRegex(self.only_finding(node, "process_heap", "info")["evidence"][0], "300,000 frames of plant:p.ng/1")

    def test_sorting_and_limits(self):
        node = self.node()
        plants = node.ask("plant:zoo()")
        for key, column in (("memory", "memory_bytes"), ("live", "live_bytes"), ("mailbox", "mailbox_bytes"),
                            ("message_count", "message_count"), ("binary", "binary_bytes")):
            values = [row[column] for row in query("procs", node.pid, "--sort", key)["processes"]]
            self.assertEqual((len(values), values), (20, sorted(values, reverse=True)))
        self.assertEqual(len(query("procs", node.pid, "--limit", 3, "--jobs", 1)["processes"]), 3)
        self.assertIn(plants["named"], by("pid", query("procs", node.pid, "--limit", 0)["processes"]))

"""Tables, binaries, allocators and the other stores, against what the VM says of them."""

import os
import signal
import time
from pathlib import Path

from harness import BEAMHEAP, MIB, NEWEST, ROOT, Case, Node, build_nif, by, erl_pid, on_each_release, query, run, wait_for


@on_each_release
class Stores(Case):
    @classmethod
    def setUpClass(cls):
        build_nif(cls.release, "leaky")
        cls.vm = cls.enterClassContext(Node(cls.release, ["-kernel", "logger_level", "error"]))
        cls.owner = cls.vm.ask("leaky:load(), stores:owner(fun stores:every_table/0)")
        cls.pids = cls.vm.ask("incident:in_process(fun stores:binaries/0)")
        cls.keeper = cls.vm.ask("""stores:owner(fun stores:abandon_carriers/0), stores:owner(fun() -> stores:stuck_socket(9 bsl 20) end),
            stores:owner(fun() -> [leaky:resource(1000) || _ <- lists:seq(1, 50)] end)""")

    def at_rest(self, measure):
        """What the VM measures and what beamheap reads, with nothing happening in between."""
        measurer = self.vm.ask(f"stores:later({measure})")
        time.sleep(1)
        answer = query("memory", self.vm.pid)
        return self.vm.ask(f"stores:result({erl_pid(measurer)})"), answer

    def test_tables_are_as_ets_info_says(self):
        truth = by("id", self.vm.ask("stores:tables()"))
        answer = query("ets", self.vm.pid, "--limit", 0)
        self.assertEqual({table["id"]: {key: table[key] for key in truth[table["id"]]} for table in answer["tables"]}, truth)
        self.assertEqual((answer["warnings"], {table["certainty"] for table in answer["tables"]}), ([], {"measured"}))
        kinds = [table for table in answer["tables"] if table["name"] in ("kind", "split", "plain", "packed")]
        self.assertEqual([table["binary_bytes"] / table["row_count"] for table in kinds], [100 + 300 + 126] * 35)
        self.assertEqual(by("name", answer["tables"])["held"]["deleted_count"], 300)

    def test_rows(self):
        plain, packed = (query("ets", self.vm.pid, name, "--limit", 0) for name in ("plain", "packed"))
        for answer in (plain, packed):
            self.assertRegex(answer["rows"][0]["shape"], r"^\{\{key,_\},integer,float,\[integer\],#\{.*\},binary,binary,pid,reference,fun.*,binary\}$")
            self.assertEqual(sum(row["count"] for row in answer["rows"]), 2500)
        flat = self.vm.ask("8 * lists:sum([erts_debug:flat_size(Row) || Row <- ets:tab2list(plain)])")
        holders = by("path", plain["holders"])
        self.assertAlmostEqual(holders["row"]["retained_bytes"], flat + plain["tables"][0]["binary_bytes"], delta=2500 * 16)
        for path in ("row.2", "row.3", "row.4", "row.5.tags", "row.5.tags.2", "row.6"):
            self.assertEqual(by("path", packed["holders"])[path]["retained_bytes"], holders[path]["retained_bytes"], path)

    def test_largest_rows_and_private_data(self):
        answer = query("ets", self.vm.pid, "Shop.Carts", "--show-data")
        self.assertEqual([row["key"] for row in answer["largest_rows"]], [str(n) for n in range(10, 0, -1)])
        self.assertEqual(answer["rows"][0]["shape"], "{cart,integer,[integer]}")
        self.assertEqual({row["key"] for row in query("ets", self.vm.pid, answer["tables"][0]["id"])["largest_rows"]}, {"_"})

    def test_binaries(self):
        answer = query("bins", self.vm.pid, "--limit", 40)
        sized = by("size_bytes", answer["binaries"])

        def summary(binary):
            return (binary["live"], binary["used_bytes"], {(holder["kind"], holder["pid"] or holder["table"], holder["path"]) for holder in binary["holders"]})

        live, used, holders = summary(sized[500001])
        self.assertEqual((live, used, {kind for kind, _, _ in holders}), (True, 1500 + 100 + 300, {"table", "persistent_term", "timers", "process"}))
        self.assertLessEqual({("table", "images", "row.2.data"), ("persistent_term", None, "value.2")}, holders)
        self.assertIn((self.pids["slicer"], "tail"), [(pid, path.split(".")[-1]) for _, pid, path in holders])
        self.assertEqual(summary(sized[500002]), (False, 0, {("process", self.pids["forgetter"], None)}))
        self.assertEqual(summary(sized[500003]), (True, 500003, {("process", self.pids["receiver"], "mailbox[{unread,_}].2")}))
        self.assertEqual(summary(sized[500004]), (None, None, set()))
        [grown] = [binary for binary in answer["binaries"] if binary["spare_bytes"]]
        self.assertEqual((grown["used_bytes"], grown["size_bytes"] - grown["spare_bytes"], grown["holders"][0]["pid"]),
                         (600000, 600000, self.pids["appender"]))
        self.assertEqual({holder["kind"] for holder in sized[MIB]["holders"]}, {"port"})
        self.assertLess(answer["total"]["unheld_bytes"] - 500004, 20000)

    def test_allocators_are_as_system_info_says(self):
        truth, answer = self.at_rest("fun stores:allocators/0")
        allocators = by("name", answer["allocators"])
        self.assertEqual(allocators.keys(), truth.keys())
        # Asking the VM takes blocks in the others.
        for name in ("ets_alloc", "literal_alloc", "ll_alloc"):
            self.assertEqual({key: allocators[name][key] for key in truth[name]}, truth[name], name)
        for name in ("binary_alloc", "driver_alloc", "fix_alloc", "std_alloc"):
            self.assertEqual(allocators[name]["carrier_bytes"], truth[name]["carrier_bytes"], name)
            self.assertAlmostEqual(allocators[name]["block_bytes"], truth[name]["block_bytes"], delta=40000, msg=name)
        self.assertGreater(truth["ets_alloc"]["abandoned_count"], 0)
        self.assertEqual([pin["table"] for pin in answer["pins"] if pin["allocator"] == "ets_alloc"][0], "thinned")

    def test_erlang_memory_and_the_ledger(self):
        truth, answer = self.at_rest("fun() -> maps:from_list(erlang:memory()) end")
        slack = {"atom": 0, "atom_used": 0, "code": 500, "ets": 8000, "binary": 40000}
        for key, value in truth.items():
            self.assertAlmostEqual(answer["vm"][key], value, delta=slack.get(key, 100000), msg=key)
        lines = self.check_ledger(answer)
        self.assertAlmostEqual(lines["ets"] / truth["ets"], 1, delta=0.05)  # the table of names is not in ets_alloc
        self.assertLess(lines["torn"] + lines["ownerless_heap"], MIB / 2)

    def test_other_stores(self):
        truth = self.vm.ask("""#{atoms => erlang:system_info(atom_count), limit => erlang:system_info(atom_limit), terms => persistent_term:info(),
            ports => length(erlang:ports()), modules => length(erlang:loaded()),
            queued => lists:sum([element(2, erlang:port_info(P, queue_size)) || P <- erlang:ports()])}""")
        answer = query("memory", self.vm.pid, "--limit", 0)
        self.assertEqual((answer["atoms"]["count"], answer["atoms"]["limit"]), (truth["atoms"], truth["limit"]))
        self.assertEqual(sum(row["count"] for row in answer["persistent_terms"]), truth["terms"]["count"])
        self.assertEqual((sum(row["count"] for row in answer["ports"]), sum(row["queue_bytes"] for row in answer["ports"])),
                         (truth["ports"], truth["queued"]))
        self.assertEqual(len(answer["modules"]), truth["modules"])
        self.assertNotRegex(" ".join(answer["warnings"]), "timers changed")
        self.assertEqual((by("shape", answer["timers"])["{later,_}"]["name"]), "nobody")
        buffers = by("name", answer["resources"])["buffer"]
        self.assertEqual((buffers["module"], buffers["count"], buffers["holders"][0]["pid"]), ("leaky", 50, self.keeper))
        self.assertIn(("leaky", "drv_binary"), [(row["origin"], row["type"]) for row in answer["tags"]])

    def test_a_snapshot_gives_the_same(self):
        snapshot = self.folder / "node.snap"

        def save_at_rest():
            """A node goes on freeing blocks, and giving back cached segments, for a while after its last work."""
            before = query("memory", self.vm.pid)
            run("snap", self.vm.pid, "-o", snapshot)
            after = query("memory", self.vm.pid)
            cached = {by("name", answer["ledger"])["cached_segments"]["bytes"] for answer in (before, after)}
            return abs(after["vm"]["total"] - before["vm"]["total"]) < 5000 and len(cached) == 1 and after

        live = wait_for(save_at_rest, 60)
        self.assertEqual(by("id", query("ets", snapshot, "--limit", 0)["tables"]), by("id", query("ets", self.vm.pid, "--limit", 0)["tables"]))
        stored = query("memory", snapshot)
        for key, size in stored["vm"].items():
            self.assertAlmostEqual(size, live["vm"][key], delta=20000, msg=key)
        for name, size in self.check_ledger(stored).items():
            self.assertAlmostEqual(size, by("name", live["ledger"])[name]["bytes"], delta=200000, msg=name)

    def test_a_node_that_does_not_read(self):
        sender, receiver = self.distributed(self.release, "sender", "receiver", flags=["+zdbbl", "100000"])
        sender.ask("""erlang:set_cookie('other@127.0.0.1', list_to_atom("rye" ++ "bread"))""")
        self.assertEqual(["ryebread" in run("memory", sender.pid, "--json", *flags).stdout for flags in ([], ["--show-data"])], [False, True])
        sender.ask("pong = net_adm:ping('receiver@127.0.0.1')")
        os.kill(receiver.pid, signal.SIGSTOP)
        sender.ask("""[spawn(fun() -> {nobody, 'receiver@127.0.0.1'} ! binary:copy(<<N>>, 1 bsl 20), exit(normal) end) || N <- lists:seq(1, 30)],
            timer:sleep(500)""")
        answer = query("memory", sender.pid)
        [connection] = answer["connections"]
        sent = sender.ask("[{_, Port}] = erlang:system_info(dist_ctrl), {ok, [{_, Sent}]} = inet:getstat(Port, [send_oct]), Sent")
        self.assertEqual(connection["node"], "receiver@127.0.0.1")
        self.assertAlmostEqual(connection["queue_bytes"] + sent, 30 * MIB, delta=MIB / 4)
        self.assertEqual(self.verdict(sender.pid)[0]["kind"], "ports")


class Changing(Case):
    def test_tables_that_change_are_marked(self):
        node = self.node()
        node.ask("""[stores:churn(Name, Options) || {Name, Options} <- [{hash, [duplicate_bag]}, {tree, [ordered_set, compressed]},
            {trees, [ordered_set, public, {write_concurrency, true}]}]]""")
        marked = set()

        def read():
            answer = query("ets", node.pid, "--limit", 0)
            for table in answer["tables"]:
                if table["certainty"] == "inferred":
                    marked.add(table["name"])
                    self.assertRegex(" ".join(answer["warnings"]), "changed while it was read")
            self.check_ledger(query("why", node.pid))
            return marked >= {"hash", "tree", "trees"}

        wait_for(read, 120)

    def test_no_branch_of_timers_is_lost_unsaid(self):
        node = self.node(flags=["+S", "1:1"])
        node.ask("[erlang:send_after(3600000, nobody, {steady, N}) || N <- lists:seq(1, 3000)], ok")
        self.assertEqual(query("memory", node.pid)["warnings"], [])
        node.ask("""spawn(fun Churn() -> [erlang:cancel_timer(Timer) || Timer <- [erlang:send_after(3600000, nobody, passing)
            || _ <- lists:seq(1, 20000)]], Churn() end)""")
        marked = []

        def read():
            answer = query("memory", node.pid)
            if "timers changed" in " ".join(answer["warnings"]):
                marked.append(answer)
            else:
                self.assertAlmostEqual(by("shape", answer["timers"])["{steady,_}"]["count"], 3000, delta=10)
            return len(marked) >= 3

        wait_for(read, 120)
        snapshot, out = self.folder / "snap", self.folder / "out"
        wait_for(lambda: run("redact", node.pid, "-o", snapshot) and "timers changed" in run("memory", snapshot).stderr, 120)
        for name, *rest in (["sql", "SELECT * FROM timers"], ["report", "-o", out], ["export", "--format", "pprof", "-o", out]):
            self.assertEqual(run(name, snapshot, *rest).stderr.count("timers changed"), 1, name)

    def test_a_freeze_reads_them_exactly(self):
        node = self.node()
        node.ask("stores:churn(hash, [bag])")
        answer = query("why", node.pid, "--freeze")
        self.assertTrue(answer["source"]["consistent"])
        self.assertLess(self.check_ledger(answer)["ownerless_heap"], MIB)

    def test_text_and_errors(self):
        build_nif(NEWEST, "leaky")
        node = self.node(flags=["+Muatags", "true", "-kernel", "logger_level", "error"])
        node.ask("leaky:load(), stores:owner(fun stores:every_table/0), incident:in_process(fun stores:binaries/0)")
        node.ask("stores:owner(fun() -> stores:fill('\\e[2Jbad', [], 1, fun(_) -> {<<\"hunter2\">>} end) end)")
        self.assertRegex(run("ets", node.pid, "--limit", 0).stdout, r"'\\x\{1B\}\[2Jbad'")
        self.assertNotIn("hunter2", run("ets", node.pid, "\x1b[2Jbad").stdout)
        self.assertIn("hunter2", run("ets", node.pid, "\x1b[2Jbad", "--show-data").stdout)
        self.assertIn("What repeats", run("ets", node.pid, "plain").stdout)
        self.assertIn("32 tables are named kind", run("ets", node.pid, "kind").stderr)
        self.assertRegex(run("bins", node.pid).stdout, r"488 KiB +1.9 KiB +live +table images at row.2.data")
        self.assertRegex(run("memory", node.pid).stdout, r"db_term of system: rows of ETS tables")
        self.fails("ets", node.pid, "nothing", saying="no table is named nothing")
        for command in ("ets", "bins", "memory"):
            self.fails(command, ROOT / "tests" / "data" / "format-1.snap", saying="holds one process")

    def test_damaged_memory(self):
        build_nif(NEWEST, "leaky")
        node = self.node(flags=["-kernel", "logger_level", "error"])
        node.ask("""leaky:load(), incident:in_process(fun stores:binaries/0), stores:owner(fun() -> stores:stuck_socket(9 bsl 20) end),
            stores:owner(fun() -> [stores:fill(kind, Options, 50, fun stores:row/1)
                                   || Options <- [[], [compressed], [ordered_set, public, {write_concurrency, true}]]] end)""")
        self.assertIn("20 readings", run(node.pid, 0, 20, program=str(Path(BEAMHEAP).with_name("misread"))).stdout)

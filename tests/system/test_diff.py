"""What grew between two sources, against what the VM says before and after."""

import subprocess

import test_core
from harness import MIB, NEWEST, RELEASES, SCRATCH, Case, Node, by, command, environment, findings, query, run, wait_for

EVENT_BYTES = 48
KEYS = ("kind", "severity", "certainty", "bytes", "summary", "remedy", "pid", "table", "frame", "path")


def snap(node, name, *flags):
    path = SCRATCH / f"{name}.snap"
    run("snap", node.pid, "-o", path, *flags)
    return path


def diff(old, new):
    return query("diff", old, new, "--limit", 0)


def problems(answer):
    return [finding for finding in answer["findings"] if finding["severity"] == "problem"]


def crash(node):
    try:
        node.ask('erlang:halt("asked to")')
    except AssertionError:
        node.process.wait()


def dumping(name):
    return {"environment": {"ERL_CRASH_DUMP": str(SCRATCH / name), "ERL_CRASH_DUMP_SECONDS": "60"},
            "stderr": subprocess.DEVNULL}


class OneRun(Case):
    """One node, in which one thing of each kind grows and a table goes."""

    @classmethod
    def setUpClass(cls):
        with Node(NEWEST, **dumping("grown.dump")) as node:
            cls.store = node.ask("grower:start(store, 10000)")
            cls.sink = node.ask("Sink = spawn(fun() -> receive never -> ok end end)")
            cls.secret = node.ask("Secret = spawn(fun() -> process_flag(sensitive, true), receive go -> ok end,"
                                  "put(k, lists:seq(1, 600000)), receive never -> ok end end)")
            cls.watcher = node.ask("Watcher = spawn(fun() -> receive go -> [monitor(process, init) || _ <- lists:seq(1, 60000)],"
                                   "erlang:hibernate(grower, sink, []) end end)")
            node.ask("[ets:new(T, [named_table, public]) || T <- [rising, doomed, still]], ok")
            fill = "incident:in_process(fun() -> grower:fill({}) end)"
            cls.sizes = [{table: node.ask(fill.format(f"{table}, 1, 5000")) for table in ("rising", "doomed", "still")}]
            cls.sizes[0]["store"] = node.ask("incident:info(whereis(store), memory)")
            cls.old = snap(node, "old")
            cls.old_store = snap(node, "old-store", "--process", "store")
            node.ask("grower:add(store, 150000), grower:crowd(2500), ets:delete(doomed), Secret ! go, Watcher ! go,"
                     "incident:in_process(fun() -> [Sink ! {job, N, lists:seq(1, 10)} || N <- lists:seq(1, 25000)],"
                     "[persistent_term:put({key, N}, lists:seq(1, 10000)) || N <- lists:seq(1, 10)],"
                     "[erlang:send_after(3600000, Sink, {retry, lists:seq(1, 100)}) || _ <- lists:seq(1, 500)], ok end),"
                     "incident:await_idle(Secret), incident:await_idle(Watcher)")
            cls.sizes.append({"rising": node.ask(fill.format("rising, 5001, 35000")),
                              "store": node.ask("incident:info(whereis(store), memory)")})
            cls.new = snap(node, "new")
            cls.new_store = snap(node, "new-store", "--process", "store")
            cls.new_sink = snap(node, "new-sink", "--process", cls.sink)
            cls.live = diff(cls.old, node.pid)
            crash(node)
        cls.dump = SCRATCH / "grown.dump"
        cls.answer = diff(cls.old, cls.new)

    def growth(self, name):
        return self.sizes[1][name] - self.sizes[0][name]

    def finding(self, answer, kind, **keys):
        [found] = [finding for finding in answer["findings"]
                   if finding["kind"] == kind and all(finding[key] == value for key, value in keys.items())]
        return found

    def test_rows_equal_the_vm(self):
        for answer in (self.answer, self.live, diff(self.old, self.dump)):
            with self.subTest(answer["source"]["kind"]):
                self.assertIs(answer["same_run"], True)
                tables = by("name", answer["tables"])
                self.assertEqual(tables["rising"]["growth_bytes"], self.growth("rising"))
                self.assertEqual((tables["rising"]["old_row_count"], tables["rising"]["new_row_count"]), (5000, 35000))
                self.assertEqual((tables["doomed"]["growth_bytes"], tables["doomed"]["presence"]),
                                 (-self.sizes[0]["doomed"], "gone"))
                self.assertNotIn("still", tables)
                self.assertEqual(by("pid", answer["processes"])[self.store]["growth_bytes"], self.growth("store"))
                crowd = by("name", answer["groups"])["grower:sink/0"]
                self.assertEqual((crowd["old_count"], crowd["new_count"], crowd["presence"]), (0, 2500, "new"))
                events = by("shape", [row for row in answer["shapes"] if row["pid"] == self.store])["{event,_,_}"]
                self.assertEqual((events["old_count"], events["new_count"]), (10000, 160000))

    def test_findings_name_what_grew_and_where(self):
        heap = self.finding(self.answer, "process_heap", pid=self.store)
        self.assertEqual(heap["path"], "state.events")
        self.assertEqual(heap["bytes"], max(self.growth("store"), 150000 * EVENT_BYTES))
        self.assertIn("{event,_,_}", str(heap["evidence"]))
        paths = by("path", [row for row in self.answer["paths"] if row["pid"] == self.store])
        self.assertEqual(paths["state.events"]["growth_bytes"], 150000 * EVENT_BYTES)
        self.assertNotIn("state.config", paths)
        self.assertIn("mailbox[{job,_,_}]", str(self.finding(self.answer, "mailbox", pid=self.sink)["evidence"]))
        self.assertEqual(self.finding(self.answer, "ets_table", table="rising")["bytes"], self.growth("rising"))
        self.assertEqual(self.finding(self.answer, "process_count")["process_count"], 2500)
        self.assertEqual(self.finding(self.answer, "monitors")["pid"], self.watcher)
        self.assertIn("{key,_}", str(self.finding(self.answer, "persistent_terms")["evidence"]))
        self.assertIn("{retry,_}", str(self.finding(self.answer, "timers")["evidence"]))
        self.assertEqual({finding["kind"] for finding in problems(self.answer)},
                         {"process_heap", "mailbox", "ets_table", "process_count", "monitors"})
        for finding in self.answer["findings"]:
            self.assertLessEqual(set(KEYS), set(finding))

    def test_a_byte_counts_once(self):
        of_processes = ("process_heap", "mailbox", "process_count", "monitors", "garbage")
        claimed = sum(finding["bytes"] for finding in self.answer["findings"] if finding["kind"] in of_processes)
        grown = sum(max(group["growth_bytes"], 0) for group in self.answer["groups"])
        self.assertLessEqual(claimed, grown * 1.01)
        self.assertGreater(claimed, grown * 0.8)

    def test_ledger_is_that_of_each_side(self):
        old, new = (query("memory", side) for side in (self.old, self.new))
        self.assertEqual((self.answer["basis"], self.answer["growth_bytes"]), ("resident", new["rss_bytes"] - old["rss_bytes"]))
        self.assertEqual([(row["name"], row["growth_bytes"]) for row in self.answer["ledger"]],
                         [(before["name"], after["bytes"] - before["bytes"]) for before, after in zip(old["ledger"], new["ledger"])])

    def test_a_sensitive_process_shows_its_growth_and_nothing_else(self):
        finding = self.finding(self.answer, "process_heap", pid=self.secret)
        self.assertEqual((finding["certainty"], finding["path"]), ("inferred", None))
        self.assertNotIn(self.secret, [row["pid"] for row in self.answer["paths"] + self.answer["shapes"]])

    def test_what_a_dump_lacks_is_unknown(self):
        answer = diff(self.dump, self.new)
        self.assertEqual(answer["basis"], "allocated")
        ledger = by("name", answer["ledger"])
        for line in ("cached_segments", "carrier_free", "native", "vm"):
            self.assertIsNone(ledger[line]["growth_bytes"])
        self.assertEqual((problems(answer), answer["paths"], answer["stores"]), ([], [], []))
        self.assertIn("cannot be compared by path", str(answer["warnings"]))

    def test_what_was_cut_off_has_not_grown_from_nothing(self):
        text = self.dump.read_bytes()
        cut = self.folder / "cut.dump"
        cut.write_bytes(text[:text.index(f"=proc:{self.store}".encode())])
        answer = diff(cut, self.new)
        self.assertEqual(problems(answer), [])
        for row in (by("name", answer["tables"])["rising"], by("pid", answer["processes"])[self.store]):
            self.assertEqual((row["growth_bytes"], row["old_bytes"], row["presence"]), (None, None, None))

    def test_snapshots_of_one_process(self):
        for old, new in ((self.old_store, self.new_store), (self.old, self.new_store)):
            answer = diff(old, new)
            self.assertEqual([(finding["pid"], finding["path"]) for finding in answer["findings"]], [(self.store, "state.events")])
            self.assertEqual((answer["same_run"], answer["growth_bytes"], answer["ledger"]), (True, None, []))
        self.fails("diff", self.old_store, self.new_sink, saying="no process in common")

    def test_text_and_check(self):
        text = run("diff", self.old, self.new, "--check", status=3).stdout
        self.assertRegex(text, r"table rising grew by")
        self.assertRegex(text, r"\n +-1\.\d MiB +1\.\d MiB +- +5,000 -> 0 +doomed\n")
        self.assertIn("Nothing grew", run("diff", self.new, self.new, "--check").stdout)

    def test_bad_operands(self):
        self.fails("diff", self.old, saying="usage: beamheap diff OLD NEW", status=2)
        self.fails("diff", "-", "-", saying="standard input", status=2)
        self.fails("diff", self.old, self.folder / "missing", saying="missing")
        self.fails("diff", self.folder / "missing", self.new, saying="missing")


class Restart(Case):
    def test_processes_go_by_name_label_and_group_although_their_pids_are_reused(self):
        labelled = "spawn(fun() -> put('$process_label', {0}), put(k, lists:seq(1, {1})), grower:sink() end)"
        with Node(RELEASES[0]) as node:
            first = node.ask("grower:start(first, 1000)")
            second = node.ask("grower:start(second, 150000)")
            node.ask(f"{labelled.format('alpha', 1000)}, {labelled.format('beta', 100000)}, grower:crowd(10)")
            old = snap(node, "before")
        with Node(RELEASES[0]) as node:
            self.assertEqual(node.ask("grower:start(second, 150000)"), first)
            self.assertEqual(node.ask("grower:start(first, 150000)"), second)
            node.ask(f"{labelled.format('beta', 100000)}, incident:await_idle({labelled.format('alpha', 100000)}), grower:crowd(10)")
            answer = diff(old, node.pid)
        self.assertIs(answer["same_run"], False)
        processes = by("name", answer["processes"])
        self.assertEqual((processes["first"]["old_pid"], processes["first"]["pid"]), (first, second))
        self.assertGreater(processes["alpha"]["growth_bytes"], MIB)
        self.assertFalse({"second", "beta"} & set(processes))
        self.assertEqual([(finding["pid"], finding["path"]) for finding in problems(answer)], [(second, "state.events")])

    def test_each_release_tells_its_own_run_and_is_compared_with_another(self):
        last = None
        for count, release in enumerate(RELEASES[::2] + RELEASES[-1:], 1):
            with self.subTest(release), Node(release, **dumping(f"{count}.dump")) as node:
                node.ask(f"grower:start(store, {count * 10000})")
                saved = snap(node, f"run-{count}")
                crash(node)
                self.assertIs(diff(saved, SCRATCH / f"{count}.dump")["same_run"], True)
                if last:
                    answer = diff(last, saved)
                    self.assertIs(answer["same_run"], False)
                    self.assertEqual(by("path", answer["paths"])["state.events"]["growth_bytes"], 10000 * EVENT_BYTES)
                last = saved


class Incidents(Case):
    def test_query_cache_comes_first_on_ets_runaway(self):
        node = self.node()
        truth = node.incident("ets_runaway", megabytes=10)
        old = snap(node, "runaway")
        rows = by("name", query("ets", old)["tables"])["query_cache"]["row_count"] + 2 * truth["cache"]["rows_per_second"]
        node.ask(f"(fun Wait() -> ets:info(query_cache, size) >= {rows} orelse begin timer:sleep(20), Wait() end end)()")
        answer = diff(old, node.pid)
        first = answer["findings"][0]
        self.assertEqual((first["kind"], first["table"], first["severity"]), ("ets_table", "query_cache", "problem"))
        self.assertEqual(answer["tables"][0]["name"], "query_cache")
        self.assertNotIn("thumbnails", str(answer["findings"]))

    def test_wasted_binaries(self):
        node = self.node()
        old = snap(node, "empty")
        pinner, router = (node.incident(name, megabytes=10)["pid"] for name in ("pinned_binary", "dead_binaries"))
        found = by("kind", problems(diff(old, node.pid)))
        self.assertEqual({kind: finding["pid"] for kind, finding in found.items()},
                         {"pinned_binary": pinner, "dead_binaries": router})
        self.assertAlmostEqual(found["pinned_binary"]["bytes"], 10 * MIB, delta=MIB / 10)


class OtherSources(Case):
    def test_a_redacted_snapshot_a_core_and_a_recorders_folder(self):
        node = self.enterContext(test_core.small_node(NEWEST))
        store = node.ask("grower:start(store, 1000)")
        old = snap(node, "redacted", "--redact")
        node.ask("grower:add(store, 150000)")
        with subprocess.Popen(command("watch", node.pid, "--out", self.folder / "record", "--process-size", "1M"),
                              env=environment(), stdout=subprocess.DEVNULL) as watcher:
            try:
                wait_for(lambda: any((self.folder / "record").glob("*.snap")))
            finally:
                watcher.terminate()
        for new in (self.folder / "record", test_core.gcore(node.pid, self.folder)):
            with self.subTest(new.name):
                answer = diff(old, new)
                self.assertEqual([(finding["pid"], finding["path"]) for finding in problems(answer)], [(store, "state.events")])
                self.assertEqual(by("path", answer["paths"])["state.events"]["growth_bytes"], 150000 * EVENT_BYTES)
        self.assertEqual((answer["same_run"], answer["basis"], answer["old_source"]["redacted"]), (True, "allocated", True))


class Pastes(Case):
    def paste(self, name, binaries, end="}}}."):
        path = self.folder / name
        path.write_text("Erlang/OTP 27 [erts-15.0]\n1> instrument:allocations().\n"
                        f"{{ok,{{128,0,#{{system => #{{db_term => {{0,9000,0,0,0}}, binary => {{0,0,0,{binaries},0}}}}{end}\n")
        return path

    def test_added_blocks_have_a_range(self):
        answer = diff(self.paste("old", 1000), self.paste("new", 21000))
        [finding] = findings(answer)
        self.assertEqual((finding["kind"], finding["certainty"], finding["bytes"]), ("binaries", "inferred", 20000 * 512))
        self.assertGreaterEqual(finding["bytes_max"], 20000 * 1023)
        self.assertEqual([(row["name"], row["new_block_count"]) for row in answer["allocations"]], [("binary under system", 21000)])

    def test_what_was_elided_is_unknown(self):
        elided = self.folder / "elided"
        elided.write_text("{ok,{128,0,#{system => #{db_term => {0,9000,0,0,0},...}}}}\n")
        answer = diff(elided, self.paste("new", 21000))
        self.assertEqual((answer["findings"], answer["growth_bytes"]), ([], None))
        self.assertEqual([row["growth_bytes"] for row in answer["allocations"]], [None])

    def test_only_another_paste_will_do(self):
        self.fails("diff", self.paste("old", 1), self.node().pid, saying="only with another paste")

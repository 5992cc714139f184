"""--max-memory holds for everything, by the peak resident size that the kernel reports. Near it, answers get smaller and stay right."""

import json
import os
import re
import resource
import subprocess

import cgroups
from harness import IS_LONG, MIB, PLAIN_BEAMHEAP, Case, Node, by, command, environment, erl_pid, query, run

SMALL = 16 * MIB
REFUSAL = r"(?s)--max-memory.*(beamheap snap|larger machine|export)"


class Budget(Case):
    def within(self, *arguments, budget=SMALL, status=0, **options):
        """Runs the plain build, since the kernel cannot limit the sanitized one."""
        peak = self.folder / "peak"
        result = run("-f", "%M", "-o", peak, PLAIN_BEAMHEAP, *arguments, "--max-memory", budget, program="/usr/bin/time", status=status, **options)
        self.assertLessEqual(int(peak.read_text().split()[-1]) << 10, budget, arguments)
        return result

    def answer(self, *arguments, **options):
        return json.loads(self.within(*arguments, "--json", **options).stdout)

    def refuses(self, *arguments, saying=REFUSAL, **options):
        before = set(self.folder.iterdir())
        result = self.within(*arguments, status=1, **options)
        self.assertRegex(result.stderr, saying)
        self.assertEqual((result.stdout, set(self.folder.iterdir()) - before - {self.folder / "peak"}), ("", set()))

    def every_command(self, source, process):
        out = self.folder / "out"
        return {
            "why": ["why", source], "procs": ["procs", source, "--limit", 0], "proc": ["proc", source, process], "bins": ["bins", source],
            "ets": ["ets", source], "memory": ["memory", source], "report": ["report", source, "-o", out], "diff": ["diff", source, source],
            "sql": ["sql", source, "SELECT count(*) FROM processes"], "redact": ["redact", source, "-o", out],
            **{form: ["export", source, "--format", form, "-o", f"{out}.{form}"] for form in ("pprof", "sqlite", "ndjson")}}

    def live_commands(self, pid):
        return [["snap", pid, "-o", self.folder / "snap"], ["top", pid, "--json"], ["watch", pid, "--out", self.folder / "recording", "--for", "300ms"],
                ["trace", pid, "--for", "300ms"]]


def roomy(*arguments):
    return query(*arguments, program=PLAIN_BEAMHEAP)


def is_alike(left, right):
    """An idle VM still moves by a few pages."""
    return abs(left - right) < MIB


class ManyProcesses(Budget):
    COUNT = 200000

    @classmethod
    def setUpClass(cls):
        cls.vm = cls.enterClassContext(Node(flags=["+P", "262144"]))
        cls.vm.ask(f"incident:in_process(fun() -> grower:crowd({cls.COUNT}) end)")
        cls.large = cls.vm.ask("plant:hold(fun() -> lists:seq(1, 20000) end)")
        cls.count = cls.vm.ask("erlang:system_info(process_count)")

    def test_why_still_diagnoses(self):
        small, whole = self.answer("why", self.vm.pid), roomy("why", self.vm.pid)
        self.assertEqual((small["process_count"], whole["warnings"]), (self.count, []))
        self.assertRegex("\n".join(small["warnings"]), r"^.*--max-memory.*added up.*\n.*allocators were not read.*--max-memory.*$")
        each = self.vm.ask(f'element(2, process_info({erl_pid(small["findings"][0]["pid"])}, memory))')
        self.assertEqual([(row["kind"], row["process_count"], row["bytes"]) for row in small["findings"]], [("process_count", self.COUNT, self.COUNT * each)])

    def test_twice_as_much_has_room_for_the_ledger(self):
        small, whole = self.answer("why", self.vm.pid, budget=2 * SMALL), roomy("why", self.vm.pid)
        self.assertRegex("\n".join(small["warnings"]), "^.*added up.*$")
        for ours, row in zip(small["ledger"], whole["ledger"], strict=True):
            # The VM gives its cached segments back as time passes.
            self.assertTrue(row["name"] == "cached_segments" or is_alike(ours["bytes"], row["bytes"]), (ours, row))

    def test_the_largest_processes_are_listed_and_all_are_counted(self):
        small, whole = self.answer("procs", self.vm.pid, "--limit", 0), roomy("procs", self.vm.pid, "--limit", 50)
        self.assertEqual(small["process_count"], self.count)
        self.assertEqual([row["pid"] for row in small["processes"][:50]], [row["pid"] for row in whole["processes"]])
        self.assertEqual(self.answer("procs", self.vm.pid, "--group")["groups"][0], roomy("procs", self.vm.pid, "--group")["groups"][0])

    def test_report(self):
        self.assertIn("added up", self.within("report", self.vm.pid, "-o", self.folder / "page").stderr)
        self.assertRegex((self.folder / "page").read_text(), f'"counts": ?{{\\s*"processes": ?{self.count}\\b')

    def test_what_needs_every_row_is_refused(self):
        commands = self.every_command(self.vm.pid, self.large)
        for name in ("proc", "bins", "ets", "memory"):
            self.within(*commands[name])
        for name in ("sql", "diff", "pprof", "sqlite"):
            self.refuses(*commands[name])

    def test_the_advice_works(self):
        self.within("snap", self.vm.pid, "-o", self.folder / "snap")
        self.refuses("why", self.folder / "snap")
        self.assertEqual(self.answer("why", self.folder / "snap", budget=40 * MIB)["process_count"], self.count)

    def test_in_a_cgroup_of_that_size(self):
        group = self.enterContext(cgroups.child_of(cgroups.own_cgroup(1) or cgroups.own_cgroup(2)))
        limit = group / ("memory.limit_in_bytes" if cgroups.own_cgroup(1) else "memory.max")
        if not limit.exists():
            self.skipTest("our cgroup does not hand down the memory controller")

        def inside(*arguments):
            return query(*arguments, program=PLAIN_BEAMHEAP, preexec_fn=lambda: (group / "cgroup.procs").write_text("0"))

        limit.write_text(str(SMALL))
        self.assertEqual(inside("why", self.vm.pid, "--max-memory", SMALL)["process_count"], self.count)
        inside("snap", self.vm.pid, "-o", self.folder / "snap", "--max-memory", SMALL)
        limit.write_text(str(3 * SMALL))
        self.assertEqual(inside("why", self.vm.pid)["process_count"], self.count)


class Crowds(Budget):
    """Problems that are spread over more processes than can have rows."""

    @classmethod
    def setUpClass(cls):
        cls.vm = cls.enterClassContext(Node())
        cls.vm.ask("incident:in_process(fun crowds:start/0)")

    def test_the_findings_are_the_same(self):
        def figures(answer):
            return [(row["kind"], row["severity"], row["process_count"], row["bytes"]) for row in answer["findings"] if row["kind"] != "process_count"]

        whole = roomy("why", self.vm.pid)
        self.assertLessEqual({("mailbox", 2000), ("duplicates", 3000), ("pinned_binary", 12000), ("dead_binaries", 3000)},
                             {(row["kind"], row["process_count"]) for row in whole["findings"]})
        # The second is the sanitized build.
        for small in (self.answer("why", self.vm.pid), query("why", self.vm.pid, "--max-memory", SMALL)):
            self.assertRegex(" ".join(small["warnings"]), "added up")
            self.assertEqual(figures(small), figures(whole))
            for row in small["findings"]:
                self.assertTrue(not row["pid"] or self.vm.ask(f'is_process_alive({erl_pid(row["pid"])})'))

    def test_binaries_have_the_same_totals_and_a_crowd_has_no_pid(self):
        small, whole = self.answer("bins", self.vm.pid), roomy("bins", self.vm.pid)
        self.assertEqual(small["total"], whole["total"])
        self.assertRegex(small["holders"][0]["holder"], r"^[\d,]+ small processes of crowds:pin/1$")
        self.assertIsNone(small["holders"][0]["pid"])

    def test_a_list_by_another_figure_has_no_gaps(self):
        for key in ("messages", "binary", "live"):
            column = "message_count" if key == "messages" else f"{key}_bytes"
            small = [row[column] for row in self.answer("procs", self.vm.pid, "--sort", key, "--limit", 0)["processes"]]
            self.assertEqual(small[1:], [row[column] for row in roomy("procs", self.vm.pid, "--sort", key, "--limit", len(small))["processes"]][1:])

    def test_nothing_seems_to_grow(self):
        answer = query("why", self.vm.pid, "--over", "100ms", "--max-memory", SMALL)
        self.assertEqual([row["kind"] for row in answer["findings"] if row["growth_bytes_per_second"]], [])


class Stores(Budget):
    def test_a_million_timers(self):
        node = self.node()
        node.ask("crowds:timers(1000000, 1)")
        found = by("kind", self.answer("why", node.pid)["findings"])["timers"]
        self.assertEqual(found, by("kind", roomy("why", node.pid)["findings"])["timers"])
        self.assertRegex(found["summary"], "has 1,000,00\\d timers")
        self.within("report", node.pid, "-o", self.folder / "page")

    def test_more_receivers_than_can_be_counted(self):
        node = self.node(flags=["+P", "131072"])
        node.ask("crowds:timers(120000, 120000)")
        small, whole = self.answer("memory", node.pid)["timers"][0], roomy("memory", node.pid)["timers"][0]
        self.assertEqual((whole["count"], whole["receiver_count"]), (120000, 120000))
        self.assertEqual(small, {**whole, "receiver_count": None, "pid": None})

    def test_carriers_that_are_too_large_to_map_are_unexplained(self):
        node = self.node(flags=["+MHmmbcs", "1000000"])
        node.incident("mailbox_flood", "on_heap", megabytes=6)
        small = self.answer("why", node.pid, budget=28 * MIB)
        self.assertRegex(" ".join(small["warnings"]), "allocators were not read.*--max-memory")
        self.assertIsNone(by("name", small["ledger"])["ets"]["bytes"])
        self.assertIn("mailbox", by("kind", small["findings"]))


class Heaps(Budget):
    def test_each_kind_of_heap_at_each_budget(self):
        """Whether or not a process fits, `why` answers, and a size that it gives is right."""
        node = self.node()
        pids = node.ask("crowds:awkward()")
        truth = {pid: by("pid", roomy("procs", node.pid)["processes"])[pid]["live_bytes"] for pid in pids}
        unread = []
        for megabytes in (*range(16, 64, 2 if IS_LONG else 6), 160):
            self.within("why", node.pid, budget=megabytes * MIB)
            self.within("report", node.pid, "-o", self.folder / "page", budget=megabytes * MIB)
            rows = by("pid", self.answer("procs", node.pid, budget=megabytes * MIB)["processes"])
            for pid in pids:
                self.assertIn((rows[pid]["unread"], rows[pid]["live_bytes"]), (("too_large", None), (None, truth[pid])))
            unread.append(sum(bool(rows[pid]["unread"]) for pid in pids))
        # The queue's messages have no terms to keep, so it always fits.
        self.assertEqual((unread[0], unread[-1]), (len(pids) - 1, 0))

    def test_a_busy_process(self):
        node = self.node()
        pid = node.ask("busy:start(spinning, 40 bsl 20)")
        self.assertEqual(self.answer("proc", node.pid, pid)["process"]["live_bytes"], None)
        self.within("snap", node.pid, "--process", pid, "-o", self.folder / "snap")


class Commands(Budget):
    def test_every_command_on_every_source(self):
        node = self.node(environment={"ERL_CRASH_DUMP": str(self.folder / "dump"), "ERL_CRASH_DUMP_SECONDS": "-1"})
        node.incident("mailbox_flood", "on_heap", megabytes=12)
        node.incident("ets_runaway", megabytes=12)
        for arguments in self.live_commands(node.pid):
            self.within(*arguments)
        self.within("snap", node.pid, "--freeze", "-o", self.folder / "snap")
        self.refuses("why", node.pid, "--freeze", saying="freezing needs(?s:.*)beamheap snap")
        self.within("redact", self.folder / "snap", "-o", self.folder / "redacted")
        for source in (node.pid, self.folder / "snap", self.folder / "redacted", self.folder / "dump"):
            if source == self.folder / "dump":
                node.process.communicate('erlang:halt("enough")\n')
            for name, arguments in self.every_command(source, "event_sink").items():
                if (name, source) != ("redact", self.folder / "redacted"):
                    self.within(*arguments, budget=2 * SMALL if name == "diff" else SMALL)

    def test_files_in_memory_count(self):
        if os.geteuid():
            self.skipTest("mounting needs root")
        node = self.node()
        node.ask("plant:hold(fun() -> [rand:bytes(1 bsl 20) || _ <- lists:seq(1, 40)] end)")
        folder = self.folder / "tmpfs"
        folder.mkdir()

        def on_tmpfs(*arguments):
            return subprocess.run(["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && "$@"; status=$?; ls -A "$0"; exit $status', folder,
                                   *command(*arguments, program=PLAIN_BEAMHEAP)], capture_output=True, text=True, env=environment(SQLITE_TMPDIR=str(folder)))

        spill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 500000) SELECT count(DISTINCT randomblob(100)) FROM n"
        for arguments in (["snap", node.pid, "-o", folder / "snap"], ["snap", node.pid, "--freeze", "-o", folder / "snap"], ["sql", node.pid, spill]):
            result = on_tmpfs(*arguments, "--max-memory", "32M")
            self.assertEqual((result.returncode, result.stdout), (1, ""), arguments)
            self.assertRegex(result.stderr, r"(?s)--max-memory.*Files in memory \(tmpfs\)")
            self.assertTrue(node.ask("true"))
        self.assertEqual(on_tmpfs("snap", node.pid, "-o", folder / "snap", "--max-memory", "128M").returncode, 0)

    def test_a_program_that_is_started_gets_the_limit_that_we_had(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, resource.RLIM_INFINITY))

        result = run("trace", "--max-memory", SMALL, "--", "erl", "-noshell", "-eval", 'io:format(standard_error, "~s", [element(2, file:read_file("/proc/self/limits"))]), halt().',
                     program=PLAIN_BEAMHEAP, preexec_fn=limit, status=None)
        self.assertEqual(re.findall(r"Max data size +(\w+)", result.stderr), [str(8 << 30)])

"""beamheap when an allocation or a write fails, and on a node in turmoil.

Some of the places that allocate are tried, and with BEAMHEAP_LONG all of them.
"""

import gzip
import random
import re
import shutil
import subprocess
from pathlib import Path

from harness import IS_LONG, NEWEST, PLAIN_BEAMHEAP, RELEASES, ROOT, SCRATCH, Case, build_nif, command, compiled, environment, query, run, wait_for
from test_core import small_node
from tracing import Trace, footprint, pointers_into_probe

DATA = ROOT / "tests" / "data"
CAUSES = {"allocation": "[Mm]emory|Resource temporarily unavailable", "write": "No space left|disk is full|Input/output error|disk I/O error"}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def some(places):
    return sorted(places) if IS_LONG else random.Random(1).sample(sorted(places), min(len(places), 8))


class Tripping(Case):
    """The sanitizers have an allocator of their own, so this is the plain build."""

    def attempt(self, kind, place, arguments):
        build_nif(NEWEST, "trip")
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        result = run(*arguments, program=PLAIN_BEAMHEAP, status=None, cwd=self.folder, errors="replace", env=environment(
            LD_PRELOAD=str(compiled(NEWEST) / "trip.so"), TRIP_KIND=kind, TRIP_AT=place, TMPDIR=str(self.folder)))
        result.places = set(re.findall(r"place (\w+)\n", result.stderr))
        result.has_tripped = f"tripped {place}\n" in result.stderr
        self.assertIn(result.returncode, (0, 1) if result.has_tripped else (0,), result.stderr)
        if result.returncode:
            self.assertRegex(result.stderr, CAUSES[kind])
        return result

    def check_snapshot(self, result, _clean):
        if (left := sorted(contents(self.folder))) or not result.returncode:
            self.assertEqual(left, ["out"])
            self.check_ledger(query("why", self.folder / "out", program=PLAIN_BEAMHEAP))

    def trip_each(self, kind, arguments, check):
        """`check` is given each run, and the untroubled one."""
        clean = self.attempt(kind, "0", arguments)
        clean.files = contents(self.folder)
        check(clean, clean)
        tripped = 0
        for place in some(clean.places):
            with self.subTest(kind=kind, place=place, arguments=arguments):
                result = self.attempt(kind, place, arguments)
                tripped += result.has_tripped
                check(result, clean)
        # A live node is never the same twice, so not every place is passed again.
        self.assertGreater(tripped, len(some(clean.places)) / 2, arguments)


class Tripped(Tripping):
    @classmethod
    def setUpClass(cls):
        cls.snapshot, cls.redacted, cls.dump = (SCRATCH / name for name in ("node.snap", "redacted.snap", "node.dump.gz"))
        with small_node(NEWEST, {"ERL_CRASH_DUMP": str(SCRATCH / "node.dump"), "ERL_CRASH_DUMP_SECONDS": "60"}, stderr=subprocess.DEVNULL) as node:
            node.ask("""register(subject, plant:hold(fun() -> {1 bsl 200, 1.5, #{key => binary:copy(<<1>>, 1000)}, fun() -> ok end} end)),
                stores:owner(fun() -> stores:fill(rows, [named_table], 100, fun(N) -> {N, <<N:800>>} end) end)""")
            run("snap", node.pid, "-o", cls.snapshot, program=PLAIN_BEAMHEAP)
            run("redact", cls.snapshot, "-o", cls.redacted, program=PLAIN_BEAMHEAP)
            node.ask('spawn(fun() -> timer:sleep(50), halt("asked to") end)')
            node.process.wait()
        cls.dump.write_bytes(gzip.compress((SCRATCH / "node.dump").read_bytes(), 1))

    def check_same(self, result, clean):
        """Either the answer is that of an untroubled run, or a message names the cause. A file is whole or absent."""
        self.assertTrue(result is clean or result.has_tripped)
        if not result.returncode:
            self.assertTrue(result.stdout == clean.stdout, f"another answer: {result.stderr}")
        if (left := contents(self.folder)) or not result.returncode:
            self.assertTrue(left == clean.files, f"other files: {sorted(left)}")

    def trip(self, kind, *arguments):
        self.trip_each(kind, [*arguments, "--jobs", 1], self.check_same)

    def savers(self):
        return [["export", self.snapshot, "--format", name, *more, "-o", "out"] for name, *more in (
            ["etf", "--process", "subject"], ["terms", "--process", "subject"], ["pprof"], ["sqlite"], ["ndjson"])] + [
            ["report", self.snapshot, "-o", "out"]]

    def test_allocations_while_reading_files(self):
        for arguments in (["why", self.snapshot, "--json"], ["memory", self.redacted], ["why", self.dump], ["ets", self.snapshot, "rows"],
                          ["proc", self.snapshot, "subject", "--show-data", "--json"], ["diff", self.redacted, self.snapshot, "--json"],
                          ["sql", self.snapshot, "select pid, shape, count from shapes order by 1, 2", "--json"],
                          ["trace", DATA / "format-1.trace", "--json"], ["why", DATA / "recording-1", "--json"], *self.savers()):
            self.trip("allocation", *arguments)

    def test_writes(self):
        for arguments in (*self.savers(), ["why", self.dump]):
            self.trip("write", *arguments)
        self.trip_each("write", ["redact", self.snapshot, "-o", "out"], self.check_snapshot)

    def test_standard_output_on_a_full_disk(self):
        node = self.enterContext(small_node(NEWEST))
        for arguments in (["why", self.snapshot], ["procs", self.snapshot, "--json"], ["sql", self.snapshot, "select * from shapes"],
                          ["diff", self.snapshot, self.snapshot], ["trace", DATA / "format-1.trace"], ["top", node.pid], ["--help"]):
            with open("/dev/full", "w") as full:
                result = subprocess.run(command(*arguments), stdout=full, stderr=subprocess.PIPE, text=True, env=environment(), timeout=60)
            self.assertEqual(result.returncode, 1, arguments)
            self.assertRegex(result.stderr, "cannot write")


class TrippedOnANode(Tripping):
    """Whatever becomes of beamheap, the node runs on as it was."""

    def setUp(self):
        super().setUp()
        self.start()

    def start(self):
        self.vm = self.enterContext(small_node(NEWEST))
        self.vm.ask("Subject = plant:hold(fun() -> lists:seq(1, 100000) end)")

    def check_node(self):
        self.assertEqual(self.vm.ask("Subject ! {'$apply', self(), fun erlang:length/1}, receive {applied, Length} -> Length end"), 100000)
        for status in Path(f"/proc/{self.vm.pid}/task").glob("*/status"):
            self.assertRegex(status.read_text(), r"(?s)State:\t[^tT].*TracerPid:\t0\n")

    def test_freezing(self):
        def check(result, clean):
            self.check_node()
            self.check_snapshot(result, clean)

        for kind in CAUSES:
            self.trip_each(kind, ["snap", self.vm.pid, "--freeze", "-o", "out"], check)

    def test_recording(self):
        def check(result, _clean):
            self.check_node()
            names = sorted(contents(self.folder))
            self.assertEqual([name for name in names if not re.fullmatch(r"metrics|out/(watch.lock|samples-.*|.*\.snap)", name)], [])
            snapshots = list(self.folder.glob("out/*.snap"))
            for snapshot in snapshots:
                run("procs", snapshot, program=PLAIN_BEAMHEAP)
            if not result.returncode:
                self.assertEqual(query("why", self.folder / "out", program=PLAIN_BEAMHEAP)["source"]["os_pid"], self.vm.pid)
                self.assertEqual(len(snapshots), result.stdout.count('"event":"saved"'))
                self.assertTrue(len(snapshots) == 2 or result.has_tripped and '"event":"unsaved"' in result.stdout, result.stdout)

        for kind in CAUSES:
            self.trip_each(kind, ["watch", self.vm.pid, "--out", "out", "--metrics", "metrics", "--process-size", "1M", "--for", "1ms", "--json"], check)

    def tracer(self):
        return ["trace", self.vm.pid, "--min-size", "2M", "--leaks", "--for", "50ms", "-o", "out"]

    def check_trace(self, result, _clean=None):
        self.check_node()
        wait_for(lambda: not pointers_into_probe(self.vm.pid))
        if (left := contents(self.folder)) or not result.returncode:
            self.assertEqual(list(left), ["out"])
            self.assertIn(b'"event":"end"', left["out"].splitlines()[-1])

    def check_next_trace(self):
        with Trace(self.vm.pid, "--min-size", "2M", program=PLAIN_BEAMHEAP) as trace:
            pid = self.vm.ask("allocs:run(bif)")[0]
            self.assertEqual(trace.until("allocation", lambda event: event["pid"] == pid)["stack"][0]["function"], "bif")
            trace.stop()

    def test_tracing(self):
        self.check_next_trace()
        self.vm.ask("""spawn(fun Loop() -> allocs:run(bif), Loop() end),
            spawn(fun() -> (fun Loop(Kept) -> timer:sleep(5), Loop(lists:sublist([binary:copy(<<0>>, 300000) | Kept], 20)) end)([]) end)""")
        for kind in CAUSES:
            self.trip_each(kind, self.tracer(), self.check_trace)
        self.assertEqual(footprint(self.vm.pid)["files"], 2)

    def test_injecting(self):
        """The places that only the first trace of a node passes."""
        for kind in CAUSES:
            first, later = (self.attempt(kind, "0", self.tracer()).places for _ in range(2))
            self.assertTrue(first - later)
            for place in some(first - later)[:None if IS_LONG else 2]:
                self.vm.close()
                self.start()
                with self.subTest(kind=kind, place=place):
                    self.check_trace(self.attempt(kind, place, self.tracer()))
                    self.check_next_trace()
            self.vm.close()
            self.start()


class Turmoil(Case):
    def test_every_reading_command(self):
        for release in RELEASES if IS_LONG else [NEWEST]:
            with self.node(release) as node:
                node.ask("""busy:start_turmoil(), register(subject, busy:start(collecting, 1 bsl 20)), stores:churn(hash, [set]),
                    stores:churn(tree, [ordered_set, public, {write_concurrency, true}]),
                    stores:owner(fun() -> stores:fill(steady, [named_table], 1000, fun(N) -> {N, <<N:800>>} end) end)""")
                steady = node.ask("ets:info(steady, memory) * 8")
                for _ in range(10 if IS_LONG else 1):
                    before = node.ask("busy:turmoil()")
                    self.read_all(node.pid, steady)
                    after = node.ask("busy:turmoil()")
                    self.assertEqual([name for name in sorted(after) if after[name] > before[name]], ["collections", "exits", "loads", "resizes"])
                self.assertEqual(node.ask("ets:info(steady, size)"), 1000)

    def read_all(self, pid, steady_bytes):
        for arguments in (["why"], ["memory"], ["bins"], ["ets"], ["procs", "--group"], ["proc", "subject"], ["diff", pid],
                          ["why", "--freeze"]):
            query(arguments[0], pid, *arguments[1:])
        [table] = query("ets", pid, "steady")["tables"]
        self.assertEqual((table["row_count"], table["memory_bytes"], table["certainty"]), (1000, steady_bytes, "measured"))
        self.assertEqual(query("sql", pid, "select pid from processes where unread = 'damaged'")["rows"], [])
        out = self.folder / "out"
        for arguments in (["snap"], ["snap", "--redact"], ["redact"]):
            run(*arguments, pid, "-o", out)
            self.assertEqual([row["row_count"] for row in query("ets", out, "steady")["tables"]], [1000])
        for arguments in (["report"], ["export", "--format", "sqlite"], ["export", "--format", "pprof"],
                          ["export", "--format", "etf", "--process", "code_server"]):
            run(*arguments, pid, "-o", out)
        run("top", pid)
        recording = self.folder / "recording"
        with subprocess.Popen(command("watch", pid, "--out", recording), env=environment(), stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, text=True) as watch:
            wait_for(lambda: watch.poll() is not None or sum(path.read_text().count("\n") for path in recording.glob("*.ndjson")) > 3)
            watch.terminate()
            self.assertEqual((watch.wait(), "Sanitizer" in watch.stderr.read()), (0, False))
        shutil.rmtree(recording)

"""beamheap when an allocation or a write fails, and on a node in turmoil.

Some of the places that allocate are tried, and with BEAMHEAP_LONG all of them.
"""

import gzip
import random
import re
import shutil
import subprocess

from harness import (IS_LONG, NEWEST, PLAIN_BEAMHEAP, RELEASES, ROOT, SCRATCH, Case, Node, build_nif, command, compiled, environment, query, run,
                     wait_for)

DATA = ROOT / "tests" / "data"
CAUSES = {"allocation": "[Mm]emory|Resource temporarily unavailable", "write": "No space left|disk is full|Input/output error|disk I/O error"}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Tripped(Case):
    """The sanitizers have an allocator of their own, so this is the plain build."""

    @classmethod
    def setUpClass(cls):
        build_nif(NEWEST, "trip")
        cls.snapshot, cls.redacted, cls.dump = (SCRATCH / name for name in ("node.snap", "redacted.snap", "node.dump.gz"))
        cls.vm = cls.enterClassContext(Node())
        with Node(environment={"ERL_CRASH_DUMP": str(SCRATCH / "node.dump"), "ERL_CRASH_DUMP_SECONDS": "60"}, stderr=subprocess.DEVNULL) as node:
            node.ask("""register(subject, plant:hold(fun() -> {1 bsl 200, 1.5, #{key => binary:copy(<<1>>, 1000)}, fun() -> ok end} end)),
                stores:owner(fun() -> stores:fill(rows, [named_table], 100, fun(N) -> {N, <<N:800>>} end) end)""")
            run("snap", node.pid, "-o", cls.snapshot, program=PLAIN_BEAMHEAP)
            run("redact", cls.snapshot, "-o", cls.redacted, program=PLAIN_BEAMHEAP)
            node.ask('spawn(fun() -> timer:sleep(50), halt("asked to") end)')
            node.process.wait()
        cls.dump.write_bytes(gzip.compress((SCRATCH / "node.dump").read_bytes(), 1))

    def attempt(self, kind, place, arguments):
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        result = run(*arguments, program=PLAIN_BEAMHEAP, status=None, cwd=self.folder, errors="replace", env=environment(
            LD_PRELOAD=str(compiled(NEWEST) / "trip.so"), TRIP_KIND=kind, TRIP_AT=str(place), TMPDIR=str(self.folder)))
        return result, contents(self.folder)

    def trip(self, kind, *arguments, is_repeatable=True):
        """Either the answer is that of an untroubled run, or a message names the cause. A file is whole or absent."""
        clean, files = self.attempt(kind, 0, arguments)
        self.assertEqual(clean.returncode, 0, clean.stderr)
        places = range(1, int(re.search(r"^places (\d+)", clean.stderr, re.MULTILINE)[1]) + 1)
        failures = 0
        for place in places if IS_LONG or len(places) < 8 else random.Random(1).sample(places, 8):
            with self.subTest(kind=kind, place=place, arguments=arguments):
                result, left = self.attempt(kind, place, arguments)
                self.assertIn(result.returncode, (0, 1), result.stderr)
                if result.returncode:
                    failures += 1
                    self.assertRegex(result.stderr, CAUSES[kind])
                elif is_repeatable:
                    self.assertTrue(result.stdout == clean.stdout, f"another answer: {result.stderr}")
                if left or not result.returncode:
                    self.assertEqual(sorted(left), sorted(files))
                    if is_repeatable:
                        self.assertTrue(left == files, "another file")
                    else:
                        self.check_ledger(query("why", self.folder / "out", program=PLAIN_BEAMHEAP))
        self.assertGreater(failures, 0, arguments)

    def savers(self):
        return [["export", self.snapshot, "--format", name, *more, "-o", "out"] for name, *more in (
            ["etf", "--process", "subject"], ["terms", "--process", "subject"], ["pprof"], ["sqlite"], ["ndjson"])] + [
            ["report", self.snapshot, "-o", "out"]]

    def test_allocations_while_reading_files(self):
        for arguments in (["why", self.snapshot, "--json"], ["memory", self.redacted], ["why", self.dump], ["ets", self.snapshot, "rows"],
                          ["proc", self.snapshot, "subject", "--show-data", "--json"], ["diff", self.redacted, self.snapshot, "--json"],
                          ["sql", self.snapshot, "select pid, shape, count from shapes order by 1, 2", "--json"],
                          ["trace", DATA / "format-1.trace", "--json"], ["why", DATA / "recording-1", "--json"], *self.savers()):
            self.trip("allocation", *arguments, "--jobs", 1)

    def test_writes(self):
        for arguments in (*self.savers(), ["why", self.dump]):
            self.trip("write", *arguments, "--jobs", 1)
        self.trip("write", "redact", self.snapshot, "-o", "out", is_repeatable=False)

    def test_a_frozen_node_runs_on(self):
        for kind in ("allocation", "write"):
            self.trip(kind, "snap", self.vm.pid, "--freeze", "-o", "out", is_repeatable=False)
            self.assertEqual(self.vm.ask("1 + 1"), 2)

    def test_standard_output_on_a_full_disk(self):
        for arguments in (["why", self.snapshot], ["procs", self.snapshot, "--json"], ["sql", self.snapshot, "select * from shapes"],
                          ["diff", self.snapshot, self.snapshot], ["trace", DATA / "format-1.trace"], ["top", self.vm.pid], ["--help"]):
            with open("/dev/full", "w") as full:
                result = subprocess.run(command(*arguments), stdout=full, stderr=subprocess.PIPE, text=True, env=environment(), timeout=60)
            self.assertEqual(result.returncode, 1, arguments)
            self.assertRegex(result.stderr, "cannot write")


class Turmoil(Case):
    def test_every_reading_command(self):
        for release in RELEASES if IS_LONG else [NEWEST]:
            with Node(release) as node:
                node.ask("""busy:start_turmoil(), register(subject, busy:start(collecting, 1 bsl 20)), stores:churn(hash, [set]),
                    stores:churn(tree, [ordered_set, public, {write_concurrency, true}]),
                    stores:owner(fun() -> stores:fill(steady, [named_table], 1000, fun(N) -> {N, <<N:800>>} end) end)""")
                steady = node.ask("ets:info(steady, memory) * 8")
                for _ in range(10 if IS_LONG else 1):
                    self.read_all(node.pid, steady)
                self.assertEqual(node.ask("ets:info(steady, size)"), 1000)

    def read_all(self, pid, steady_bytes):
        for arguments in (["why"], ["memory"], ["bins"], ["ets"], ["procs", "--group"], ["proc", "subject"], ["diff", pid]):
            query(arguments[0], pid, *arguments[1:])
        [table] = query("ets", pid, "steady")["tables"]
        self.assertEqual((table["row_count"], table["memory_bytes"], table["certainty"]), (1000, steady_bytes, "measured"))
        self.assertEqual(query("sql", pid, "select pid from processes where unread = 'damaged'")["rows"], [])
        out = self.folder / "out"
        for arguments in (["snap"], ["snap", "--redact"], ["redact"]):
            run(*arguments, pid, "-o", out)
            self.assertEqual([row["row_count"] for row in query("ets", out, "steady")["tables"]], [1000])
        for arguments in (["report"], ["export", "--format", "sqlite"], ["export", "--format", "pprof"]):
            run(*arguments, pid, "-o", out)
        run("top", pid)
        recording = self.folder / "recording"
        with subprocess.Popen(command("watch", pid, "--out", recording), env=environment(), stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, text=True) as watch:
            wait_for(lambda: watch.poll() is not None or sum(path.read_text().count("\n") for path in recording.glob("*.ndjson")) > 3)
            watch.terminate()
            self.assertEqual((watch.wait(), "Sanitizer" in watch.stderr.read()), (0, False))
        shutil.rmtree(recording)

"""The commands that use threads, under ThreadSanitizer."""

import json
import signal
import subprocess

from harness import NEWEST, ROOT, Case, build_nif, environment, query, run
from test_core import SMALL, gcore
from test_watch import SPIKE, Watcher

BUILD = ROOT / "build-threads"
# With gcc 12 it does not start where the kernel randomises more than 28 bits of an address.
FIXED_ADDRESSES = ["setarch", "-R"]
# Enough of each thing that several threads get some: batches of processes, large heaps, tables, rows and timers.
CROWD = """leaky:load(), plant:zoo(), incident:in_process(fun stores:binaries/0), Shared = binary:copy(<<"s">>, 1000),
    [plant:hold(fun() -> put(key, {N, Shared}), self() ! {job, N}, {stores:row(N), fun() -> N end} end) || N <- lists:seq(1, 700)],
    [plant:hold(fun() -> [{row, N, K} || K <- lists:seq(1, 25000)] end) || N <- [1, 1, 2]],
    stores:owner(fun() -> [stores:fill(rows, [Type], Count, fun(N) -> {N, [N], Shared} end)
                           || Type <- [set, ordered_set], Count <- [10, 100, 20000]] ++
                          [erlang:send_after(3600000, self(), {later, N}) || N <- lists:seq(1, 10000)] end),
    [persistent_term:put({key, N}, lists:seq(1, N)) || N <- lists:seq(1, 50)], ok"""


class RaceCase(Case):
    def setUp(self):
        super().setUp()
        # A child's standard error need not reach us, so the reports go to files.
        self.wrapper = [*FIXED_ADDRESSES, "env", f"TSAN_OPTIONS=log_path={self.folder}/race"]

    def reports(self):
        paths = list(self.folder.glob("race.*"))
        text = "".join(path.read_text() for path in paths)
        for path in paths:
            path.unlink()
        return text

    def start(self, program, *arguments):
        return run(*self.wrapper[1:], BUILD / program, *arguments, program=self.wrapper[0], env=environment(), status=None)

    def check(self, *commands):
        for number, words in enumerate(commands):
            with self.subTest(words):
                result = self.start("beamheap", *words, "--jobs", (4, 2, 7)[number % 3])
                if reports := self.reports():
                    self.fail(reports)
                self.assertEqual(result.returncode, 0, result.stderr)

    def crowded(self, **settings):
        build_nif(NEWEST, "leaky")
        node = self.node(NEWEST, [*SMALL, "+P", "4096"], {"MALLOC_ARENA_MAX": "1", **settings}, stderr=subprocess.DEVNULL)
        node.ask(CROWD)
        return node

    def readings(self, source):
        out = self.folder / "out"
        return [("why", source), ("procs", source, "--group"), ("report", source, "-o", out), ("export", source, "--format", "pprof", "-o", out),
                ("export", source, "--format", "sqlite", "-o", out), ("redact", source, "-o", self.folder / "redacted.snap")]


class LiveRaces(RaceCase):
    def test_a_race_is_found(self):
        self.start("race")
        self.assertRegex(self.reports(), r"(?s)ThreadSanitizer: data race.*src/base/text\.c")

    def test_a_live_node(self):
        node = self.crowded()
        node.ask("busy:start(churning, 1 bsl 20), ok")
        commands = [*self.readings(node.pid), ("bins", node.pid), ("ets", node.pid, "rows"), ("memory", node.pid, "--freeze"),
                    ("snap", node.pid, "-o", self.folder / "node.snap"), ("snap", node.pid, "--freeze", "-o", self.folder / "node.snap"),
                    ("top", node.pid), ("why", node.pid, "--over", "1s")]
        # The first slows down for the busy process, which takes long.
        self.check(("why", node.pid), *((*words, "--hurry") for words in commands))

    def test_the_recorder_and_its_saver(self):
        node = self.node()
        with Watcher(node.pid, self.folder / "recording", "--process-size", "8M", wrapper=[*self.wrapper, "sh", "-c", f'shift; exec {BUILD}/beamheap "$@"', "sh"]) as watcher:
            watcher.next("start")
            node.ask(SPIKE)
            watcher.next("saved", pid=None)
            watcher.end(by=signal.SIGINT)
        self.assertEqual(self.reports(), "")
        self.check(("why", self.folder / "recording"))


class OneLargeHeap(RaceCase):
    def test_any_number_of_threads_gives_the_same_answer(self):
        """It has a list, maps, shared terms, binaries and slices, in its data and in its mailbox."""
        node = self.crowded()
        pid = node.ask("""P = load:indexed_rows(16 bsl 20), Frame = binary:copy(<<"frame">>, 1000), Common = {common, node()},
            [P ! {part, N, binary:part(Frame, N rem 4000, 100), binary:copy(<<N:800>>), [Common, Common]} || N <- lists:seq(1, 5000)],
            plant:await(P)""")
        snapshot = self.folder / "node.snap"
        run("snap", node.pid, "-o", snapshot)
        for words in (("proc", snapshot, pid, "--show-data"), ("bins", snapshot), *((name, snapshot, "--limit", 0) for name in ("why", "memory", "tree"))):
            alone = query(*words, "--jobs", 1)
            together = self.start("beamheap", *words, "--jobs", 8, "--json")
            self.assertEqual(self.reports(), "")
            self.assertEqual(json.loads(together.stdout), alone)
        live = query("proc", node.pid, pid, "--jobs", 8)
        self.assertEqual(live["holders"], query("proc", snapshot, pid, "--jobs", 1)["holders"])


class StoredRaces(RaceCase):
    def test_files(self):
        dump, snapshot = self.folder / "erl_crash.dump", self.folder / "node.snap"
        node = self.crowded(ERL_CRASH_DUMP=str(dump), ERL_CRASH_DUMP_SECONDS="-1")
        run("snap", node.pid, "-o", snapshot)
        core = gcore(node.pid, self.folder)
        node.process.send_signal(signal.SIGUSR1)
        node.process.wait()
        redacted = self.folder / "redacted.snap"
        self.check(*self.readings(dump), ("why", core), *self.readings(snapshot),
                   ("why", redacted), ("diff", redacted, snapshot))

"""Nodes under gVisor, whose kernel has no page map, and gives a program each page of its own that another reads."""

import contextlib
import functools
import json
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from arm64 import tool
from harness import IS_LONG, MIB, NEWEST, PLAIN_BEAMHEAP, SCRATCH, Case, Node, build_nif, by, compiled, environment, findings, query, run
from test_containers import needs_namespaces

FREE_LINES = ["heap_unused", "carrier_free", "cached_segments"]
CAVEAT = "gives no page map"


@functools.cache
def runsc(suite):
    return tool("unpack-debian", "--alone", "amd64", suite, "runsc") / "usr/bin/runsc"


class Sandbox(contextlib.ExitStack):
    """A node with no network, and the commands that run beside it. They see this machine's files, and can write to the tests' own."""

    def __init__(self, suite, flags=()):
        super().__init__()
        folder = tempfile.mkdtemp(dir=SCRATCH)
        with open(f"{folder}/config.json", "w") as config:
            json.dump({"ociVersion": "1.0.0", "root": {"path": "/", "readonly": True},
                       "mounts": [{"type": "bind", "source": str(SCRATCH), "destination": str(SCRATCH), "options": ["rbind", "rw"]}],
                       "process": {"args": ["sh", "-c", "echo ready; exec cat"], "cwd": str(SCRATCH), "user": {"uid": 0, "gid": 0},
                                   "capabilities": dict.fromkeys(["bounding", "effective", "permitted", "inheritable"], ["CAP_SYS_PTRACE"]),
                                   "env": ["PATH=/usr/bin:/bin", "LANG=C.UTF-8", f"HOME={SCRATCH}", "ERL_CRASH_DUMP_SECONDS=0"]}}, config)
        self.runsc = runsc(suite)
        self.flags = ["--root", f"{folder}/state", "--network=none", "--ignore-cgroups"]
        # The sandbox ends with the input of its first program.
        first = self.enter_context(subprocess.Popen([self.runsc, *self.flags, "run", "--bundle", folder, "box"],
                                                    stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.callback(first.stdin.close)
        assert first.stdout.readline() == b"ready\n"
        self.node = self.enter_context(Node(NEWEST, flags, wrapper=[self.runsc, *self.flags, "exec", "box"]))
        self.pid = int(self.node.ask("list_to_binary(os:getpid())"))

    def execute(self, *arguments):
        return run(*self.flags, "exec", "box", *arguments, program=self.runsc, stdin=subprocess.DEVNULL)

    def run(self, name, *arguments):
        """The sanitizers need more of /proc than there is."""
        return self.execute(PLAIN_BEAMHEAP, name, self.pid, *arguments)

    def query(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def rss_bytes(self):
        return int(self.execute("/bin/cat", f"/proc/{self.pid}/statm").stdout.split()[1]) * 4096


def lines_of(answer):
    return {row["name"]: row["bytes"] for row in answer["ledger"]}


def summarise(answer):
    return {finding["kind"]: (finding["bytes"], finding["pid"]) for finding in findings(answer)}


@needs_namespaces
class Debian13(Case):
    suite = "trixie"

    @classmethod
    def setUpClass(cls):
        build_nif(NEWEST, "mapper")
        cls.box = cls.enterClassContext(Sandbox(cls.suite))
        cls.flood = cls.box.node.incident("mailbox_flood", "off_heap")
        cls.pinned = cls.box.node.incident("pinned_binary")
        cls.box.node.ask("""stores:owner(fun() -> stores:fill(kept, [], 500, fun stores:row/1) end),
            ok = mapper:load(), mapper:keep(malloc, 20, 1000000, 1000000)""")

    def check_verdict(self, answer):
        found = summarise(answer)
        self.assertEqual({kind: pid for kind, (_, pid) in found.items()}, {"mailbox": self.flood["pid"], "pinned_binary": self.pinned["pid"], "native": None, "code": None})
        self.assertIn("room for code is mostly empty", by("kind", answer["findings"])["code"]["summary"])
        self.assertRegex(" ".join(by("kind", answer["findings"])["native"]["evidence"]), "20 blocks of .* from malloc")
        lines = lines_of(answer)
        self.assertEqual([name for name, size in lines.items() if size is None], FREE_LINES)
        self.assertEqual(sum(filter(None, lines.values())) + answer["unexplained_bytes"], answer["rss_bytes"])
        self.assertEqual((answer["source"]["complete"], [CAVEAT in warning for warning in answer["warnings"]]), (True, [True]))

    def test_the_verdict(self):
        self.check_verdict(self.box.query("why"))
        self.assertRegex(self.box.run("why").stdout, r"carrier_free +\? +\?")
        frozen = self.box.query("why", "--freeze")
        self.check_verdict(frozen)
        self.assertTrue(frozen["source"]["consistent"])
        grown = self.box.query("why", "--over", "1s")
        self.assertEqual([row["name"] for row in grown["ledger"] if row["growth_bytes"] is None], FREE_LINES)

    def test_memory_and_binaries(self):
        answer = self.box.query("memory", "--limit", 0)
        truth = self.box.node.ask("maps:from_list(erlang:memory())")
        for key in ("binary", "ets", "atom", "code"):
            self.assertAlmostEqual(answer["vm"][key], truth[key], delta=100000, msg=key)
        self.assertAlmostEqual(lines_of(answer)["binaries"], truth["binary"], delta=100000)
        self.assertEqual({row[key] for row in answer["allocators"] + answer["carriers"] for key in ("resident_bytes", "free_bytes")}, {None})
        self.assertEqual(self.box.query("bins")["binaries"][0]["holders"][0]["pid"], self.pinned["pid"])
        self.assertEqual(self.box.query("ets", "kept")["tables"][0]["row_count"], 500)

    def test_a_snapshot_gives_the_same(self):
        live = self.box.query("why")
        for flags in ([], ["--freeze"]):
            snapshot = self.folder / f"{len(flags)}.snap"
            self.box.run("snap", "-o", snapshot, *flags)
            stored = query("why", snapshot)
            self.check_verdict(stored)
            for name, size in lines_of(live).items():
                self.assertAlmostEqual(lines_of(stored)[name], size, delta=None if size is None else MIB, msg=name)
            for arguments in (["ets", "kept", "--show-data"], ["proc", "event_sink"], ["proc", "application_controller"]):
                both = query(arguments[0], snapshot, *arguments[1:]), self.box.query(*arguments)
                for key in {"rows", "largest_rows", "holders", "stack", "mailbox"} & both[0].keys():
                    self.assertEqual(both[0][key], both[1][key], key)
        # The frozen one. Pages that could not be copied may never have been resident.
        self.assertEqual(lines_of(stored)["torn"], 0)
        run("redact", snapshot, "-o", self.folder / "redacted")
        self.check_verdict(query("why", self.folder / "redacted"))
        diff = json.loads(self.box.execute(PLAIN_BEAMHEAP, "diff", snapshot, self.box.pid, "--json").stdout)
        self.assertEqual(([row["name"] for row in diff["ledger"] if row["growth_bytes"] is None], diff["findings"]), (FREE_LINES, []))

    def test_the_other_commands(self):
        rows = self.box.run("sql", "SELECT name FROM ledger WHERE bytes IS NULL", "--csv").stdout.split()
        self.assertEqual(rows, ["name", *FREE_LINES])
        self.assertIn(CAVEAT, self.box.run("report", "-o", self.folder / "page.html").stderr)
        reading = self.box.query("top")
        self.assertEqual(by("name", reading["processes"])["event_sink"]["message_count"], self.flood["message_queue_len"])
        self.box.run("watch", "--out", self.folder / "recording", "--queue", 1000, "--for", "2s")
        self.assertIn(self.flood["pid"], run("why", self.folder / "recording").stdout)


class Debian12(Debian13):
    """It lacks process_vm_readv too. Reading is slow without that, so the usual run has only the verdict."""
    suite = "bookworm"
    if not IS_LONG:
        test_memory_and_binaries = test_a_snapshot_gives_the_same = test_the_other_commands = None


@needs_namespaces
class Hardships(Case):
    def test_reading_does_not_make_the_node_grow(self):
        build_nif(NEWEST, "mapper")
        box = self.enterContext(Sandbox("trixie"))
        box.node.ask("""ok = mapper:load(), [mapper:keep(Way, 1, 200 bsl 20, 4096) || Way <- [malloc, enif_alloc, mmap]],
            spawn_opt(fun() -> receive _ -> ok end end, [{min_heap_size, 25 bsl 20}]),
            stores:owner(fun() -> Whole = binary:copy(<<7>>, 30 bsl 20), <<Whole/binary, 7>> end)""")
        before = box.rss_bytes()
        self.assertLess(lines_of(box.query("why"))["native"], 100 * MIB)
        box.run("why", "--freeze")
        box.run("snap", "-o", self.folder / "snap")
        self.assertLess(box.rss_bytes() - before, 10 * MIB)
        self.assertEqual(box.execute("/bin/sh", "-c", "ulimit -d").stdout, "unlimited\n")
        self.assertEqual(query("bins", self.folder / "snap")["binaries"][0], box.query("bins")["binaries"][0])

    def test_fragmentation_and_a_busy_process(self):
        box = self.enterContext(Sandbox("trixie"))
        box.node.incident("fragmentation", megabytes=100)
        pid = box.node.ask("busy:start(spinning, 64 * 100000)")
        self.assertEqual(by("kind", box.query("why")["findings"])["fragmentation"]["certainty"], "inferred")
        self.assertEqual(by("shape", box.query("proc", pid)["shapes"])["{row,_,_}"]["count"], 100000)


class SlowSteps(Case):
    """How slow gVisor is depends on the machine, so here the delay is added on an ordinary kernel."""

    def test_a_busy_process_is_tried_for_more_than_the_usual_five_seconds(self):
        for name in ("waiter", "slow_steps"):
            build_nif(NEWEST, name)
        node = self.node()
        reader = self.enterContext(ThreadPoolExecutor(1))
        listener = self.enterContext(socket.create_server(str(self.folder / "socket"), family=socket.AF_UNIX))
        pid = node.ask(f"""ok = waiter:load(), spawn_opt(fun() ->
            timer:sleep(100), waiter:normal("{self.folder}/socket", often), timer:sleep(infinity) end, [{{scheduler, 2}}])""")
        with listener.accept()[0]:
            answer = reader.submit(query, "proc", node.pid, pid, program=PLAIN_BEAMHEAP,
                                   env=environment(LD_PRELOAD=str(compiled(NEWEST) / "slow_steps.so")))
            time.sleep(8)
        self.assertIsNone(answer.result()["process"]["unread"])
        self.assertGreater(answer.result()["source"]["paused_total_ms"], 0)

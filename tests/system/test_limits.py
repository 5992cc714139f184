"""What is past a limit of docs/limits.md is refused, and what is merely deep is read, with little memory, stack and time."""

import resource
import shutil
import struct
import subprocess
from functools import partial

from harness import MIB, PLAIN_BEAMHEAP, ROOT, Case, query

DATA = ROOT / "tests" / "data"
DEPTH = 200000
DUMP = """=erl_crash_dump:0.5
Sat Dec 26 09:30:00 2026
Slogan: limits
System version: Erlang/OTP 29 [erts-17.0] [source] [64-bit] [smp:2:2]
=memory
total: 100000000
=proc:<0.9.0>
State: Waiting
Name: holder
Message queue length: 0
Stack+heap: 1000000
Memory: 8001000
=proc_stack:<0.9.0>
y0:H10
=proc_heap:<0.9.0>
"""


def confine(space):
    for limit, value in ((resource.RLIMIT_AS, space), (resource.RLIMIT_STACK, 256 << 10), (resource.RLIMIT_CPU, 5),
                         (resource.RLIMIT_FSIZE, 80 * MIB), (resource.RLIMIT_CORE, 0)):
        resource.setrlimit(limit, (value, value))


# The sanitizers cannot start in so little address space.
CONFINED = {"program": PLAIN_BEAMHEAP, "preexec_fn": partial(confine, 256 * MIB)}


class Limits(Case):
    def file(self, start, size=None, name="input"):
        """What follows the start is a hole."""
        path = self.folder / name
        with open(path, "wb") as file:
            file.write(start)
            file.truncate(size)
        return path

    def dump(self, heap):
        return self.file(f"{DUMP}{heap}\n=end\n".encode())

    def test_files_that_are_too_large(self):
        paste = self.file(b"{ok,{128,0,#{", 1 << 40)
        self.fails("why", paste, saying="over the 64.* MiB that a paste may be", **CONFINED)
        with open(self.file(b"select 1;", 16 * MIB + 1)) as script:
            self.fails("sql", DATA / "format-1.snap", saying="over the 16.* MiB that statements may be", stdin=script, **CONFINED)
        recording = shutil.copytree(DATA / "recording-1", self.folder / "recording")
        self.file(b"", 256 * MIB + 1, "recording/samples-00000002.ndjson")
        self.fails("why", recording, saying="a recorder keeps at most 64", **CONFINED)
        self.fails("why", self.file(DUMP.encode(), 1 << 30), saying="cannot map it|out of memory", **CONFINED)

    def test_a_stream_without_end(self):
        with subprocess.Popen(["yes", "{ok,"], stdout=subprocess.PIPE) as endless:
            self.fails("why", "-", saying="that a paste may be", stdin=endless.stdout, **CONFINED)
            endless.kill()

    def test_a_core_with_too_many_segments(self):
        count = (1 << 20) + 1
        # With 0xffff in the header, the first section has the count.
        header = b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHIQQQIHHHHHH", 4, 62, 1, 0, 128, 64, 0, 64, 56, 0xffff, 64, 1, 0)
        section = struct.pack("<IIQQQQIIQQ", 0, 0, 0, 0, 0, 1, 0, count, 0, 0)
        self.fails("why", self.file(header + section, 128 + 56 * count), saying="too many segments", **CONFINED)

    def test_nesting_that_is_refused(self):
        start = (DATA / "format-1.trace").read_bytes().splitlines(keepends=True)[0]
        self.fails("trace", self.file(start + b'{"event":' + b"[" * DEPTH + b"\n" + start), saying="line 2 is damaged.*depth", **CONFINED)
        self.fails("why", self.file(b"{ok,{128,0,#{a => " + b"[" * DEPTH), saying="beamheap: .*input", **CONFINED)
        with open(self.file(b"select " + b"(" * DEPTH + b"1" + b")" * DEPTH + b";")) as script:
            self.fails("sql", DATA / "format-1.snap", saying="(?i)stack overflow|recursion limit|too large", stdin=script, **CONFINED)

    def test_terms_nest_without_limit(self):
        node = self.node()
        pid = node.ask(f"plant:hold(fun() -> lists:foldl(fun(_, Inner) -> {{[Inner]}} end, leaf, lists:seq(1, {DEPTH})) end)")
        snapshot, redacted = self.folder / "snap", self.folder / "redacted"
        query("snap", node.pid, "--process", pid, "-o", snapshot, **CONFINED)
        query("redact", snapshot, "-o", redacted, **CONFINED)
        for source in (node.pid, snapshot, redacted):
            answer = query("proc", source, pid, "--depth", 1000, "--limit", 0, **CONFINED)
            self.assertAlmostEqual(answer["process"]["live_bytes"], 32 * DEPTH, delta=200)
            self.assertLessEqual(len(answer["holders"]), 48)
        dump = self.dump("".join(f"{16 * n:X}:t1:H{16 * n + 16:X}\n" for n in range(1, DEPTH)) + f"{16 * DEPTH:X}:t1:N")
        self.assertEqual(query("proc", dump, "holder", **CONFINED)["process"]["live_bytes"], 16 * DEPTH)

    def test_what_a_dump_may_not_hold(self):
        for heap in ("10:t3FFFFFFF:N", "10:Mh1:11:" + "N," * 16 + "N", "10:t1:A3FD:" + "a" * 1021, "10:Yc1:0:100000000001"):
            with self.subTest(heap[:20]):
                answer = query("proc", self.dump(heap), "holder", **CONFINED)
                self.assertRegex(" ".join(answer["warnings"]), "1 line among the terms made no sense")
        for digits, is_read in ((20000, True), (20001, False), (5000000, False)):
            answer = query("proc", self.dump("10:B" + "9" * digits), "holder", **CONFINED)
            self.assertEqual(answer["process"]["live_bytes"] is not None, is_read)

    def test_a_heap_past_the_address_space(self):
        node = self.node()
        pid = node.ask("plant:hold(fun() -> [erlang:make_tuple(1 bsl 20, 0) || _ <- lists:seq(1, 36)] end, [{min_heap_size, 40 bsl 20}])")
        answer = query("proc", node.pid, pid, **CONFINED)
        self.assertEqual(answer["process"]["unread"], "too_large")
        self.assertRegex(" ".join(answer["warnings"]), "does not fit in --max-memory")

    def test_sharing_that_would_be_lost(self):
        node = self.node()
        pid = node.ask("plant:hold(fun() -> lists:foldl(fun(_, Half) -> {Half, Half} end, leaf, lists:seq(1, 60)) end)")
        self.fails("export", node.pid, "--process", pid, "--format", "etf", "-o", self.folder / "terms", saying="--max-size", **CONFINED)

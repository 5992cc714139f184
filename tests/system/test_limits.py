"""The limits in the tables of docs/reference/limits.md: just within it works, and past it does what the page says, with little memory, stack and time.

Elsewhere: the largest +P in test_builds, a cgroup's room in test_containers, the memory of `snap` in test_snapshot, the budget in test_budget, and a dump's
2^31 words in tests/unit/test_dump_text.c.
"""

import ctypes
import json
import resource
import shutil
import struct
import subprocess
import unittest
from functools import partial

from harness import IS_LONG, MIB, NEWEST, PLAIN_BEAMHEAP, ROOT, Case, by, environment, query, run
from test_core import gcore, small_node
from test_recording import XXH3
from test_snapshot import peak_bytes

DATA = ROOT / "tests" / "data"
GIB = 1 << 30
DEPTH = 200000
HEAD = """=erl_crash_dump:0.5
Sat Dec 26 09:30:00 2026
Slogan: limits
System version: Erlang/OTP 29 [erts-17.0] [source] [64-bit] [smp:2:2]
=memory
total: 100000000
"""
PROCESS = """=proc:<0.{0}.0>
State: Waiting
Name: holder{1}
Message queue length: 0
Stack+heap: 1000000
Memory: 8001000
"""
HEAP = """=proc_stack:<0.{0}.0>
y0:H10
=proc_heap:<0.{0}.0>
{1}
"""
TRACE_START, *_, TRACE_END = (DATA / "format-1.trace").read_bytes().splitlines(keepends=True)
slow = unittest.skipUnless(IS_LONG, "set BEAMHEAP_LONG=1")


def confine(limits):
    for limit, value in {resource.RLIMIT_CORE: 0, **limits}.items():
        resource.setrlimit(limit, (value, value))


def confined(space=256 * MIB, seconds=5, file_bytes=80 * MIB, of=resource.RLIMIT_AS, stack_bytes=256 << 10):
    """The sanitizers cannot start in so little address space."""
    return {"program": PLAIN_BEAMHEAP, "preexec_fn": partial(confine, {
        of: space, resource.RLIMIT_STACK: stack_bytes, resource.RLIMIT_CPU: seconds, resource.RLIMIT_FSIZE: file_bytes})}


CONFINED = confined()


def packed(content):
    return subprocess.run(["zstd", "-1"], input=content, capture_output=True, check=True).stdout


def chain(length):
    """Tuples within tuples, in a dump: 16 bytes for each."""
    return "".join(f"{16 * n:X}:t1:H{16 * n + 16:X}\n" for n in range(1, length)) + f"{16 * length:X}:t1:N"


class Limits(Case):
    def file(self, start, size=None, name="input"):
        """What follows the start is a hole."""
        path = self.folder / name
        with open(path, "wb") as file:
            file.write(start)
            file.truncate(size)
        return path

    def dump(self, *heaps, head=HEAD):
        processes = "".join(PROCESS.format(9 + n, n or "") for n in range(len(heaps)))
        return self.file((head + processes + "".join(HEAP.format(9 + n, heap) for n, heap in enumerate(heaps)) + "=end\n").encode())

    def held(self, expression, options="[]", flags=()):
        """A node, and a process in it that keeps this value."""
        node = self.node(flags=flags)
        return node, node.ask(f"plant:hold(fun() -> {expression} end, {options})")

    def whole(self, node, pid):
        """Everything about a process, whose live size is checked."""
        size = node.ask(f'plant:live(list_to_pid("{pid}"))')
        answer = query("proc", node.pid, pid, "--depth", 1000, "--limit", 0, **confined(GIB))
        self.assertEqual(answer["process"]["live_bytes"], size)
        return answer

    def mailbox(self, expression):
        node, pid = self.held(expression)
        return query("proc", node.pid, pid, "--limit", 0, **CONFINED)["mailbox"]


class Memory(Limits):
    def check_needs(self, source, pid, needed_bytes, resident_bytes):
        """The code takes 8 MiB of the budget, the rest of the reading a few more, and a tenth is kept in reserve."""
        answers = []
        for budget in (int((needed_bytes + 5 * MIB) / 0.9) + 8 * MIB, needed_bytes + 8 * MIB):
            answers.append(query("proc", source, pid, "--max-memory", budget, **CONFINED))
            for arguments in (["proc", source, pid], ["why", source]):
                self.assertLessEqual(peak_bytes(*arguments, "--max-memory", budget), budget, arguments)
        within, past = answers
        self.assertEqual((within["process"]["unread"], past["process"]["unread"]), (None, "too_large"), source)
        is_snapshot = past["source"]["kind"] == "snapshot"
        self.assertEqual(past["process"]["memory_bytes"], None if is_snapshot else within["process"]["memory_bytes"])
        self.assertRegex(" ".join(past["warnings"]), "does not fit in --max-memory")
        growth = peak_bytes("proc", source, pid) - peak_bytes("proc", source, pid, "--max-memory", needed_bytes // 2 + 8 * MIB)
        self.assertLess(growth, resident_bytes + 4 * MIB, source)

    def test_a_process_needs_its_heap_and_a_third(self):
        node = self.enterContext(small_node(NEWEST))
        pid = node.ask("plant:hold(fun() -> lists:seq(1, 1500000) end, [{min_heap_size, 4000000}])")
        run("snap", node.pid, "--process", pid, "-o", self.folder / "snap", **CONFINED)
        for source in (node.pid, self.folder / "snap", *([gcore(node.pid, self.folder)] if IS_LONG else [])):
            self.check_needs(source, pid, 32000000, 32000000)

    def test_a_process_of_a_dump_needs_nearly_twice_its_text(self):
        text = "".join(f"{0x7F0000000000 + 16 * n if n else 16:X}:lI{n}|H{0x7F0000000010 + 16 * n:X}\n" for n in range(300000)) + "7F0000493E00:lN|N"
        self.check_needs(self.dump(text), "holder", int(1.7 * len(text)), 2 * len(text))

    def test_the_densest_dump_needs_more(self):
        text = "10:t400000:" + "N," * 0x3FFFFF + "N"
        dump = self.dump(text)
        self.check_needs(dump, "holder", int(5.8 * len(text)), 5.5 * len(text))
        self.assertLessEqual(peak_bytes("why", dump, "--max-memory", "17M"), 17 * MIB)

    def test_the_rows_of_sql(self):
        sql = ["sql", self.dump(chain(100000)), "select count(*) from terms where pid = '<0.9.0>'"]
        self.assertIn("100000", run(*sql, "--json", **CONFINED).stdout)
        self.fails(*sql, "--max-memory", "24M", saying="do not fit in --max-memory", **CONFINED)

    def test_the_list_of_processes(self):
        node = self.node(flags=["+P", "131072"])
        few = peak_bytes("procs", node.pid, "--jobs", 1)
        node.ask("grower:crowd(50000)")
        self.assertLess((peak_bytes("procs", node.pid, "--jobs", 1) - few) / 50000, 750)

    def test_the_default_is_half_of_a_ulimit(self):
        node, pid = self.held("[erlang:make_tuple(1 bsl 20, 0) || _ <- lists:seq(1, 9)]", "[{min_heap_size, 10 bsl 20}]")
        for limit in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
            for space, unread in ((256 * MIB, None), (208 * MIB, "too_large")):
                self.assertEqual(query("proc", node.pid, pid, **confined(space, of=limit))["process"]["unread"], unread)
            self.fails("proc", node.pid, pid, "--max-memory", "1G", saying="out of memory", **confined(64 * MIB, of=limit))

    def test_a_dump_is_mapped_and_little_of_it_is_resident(self):
        self.fails("why", self.file(HEAD.encode(), GIB), saying="cannot map it|out of memory", **CONFINED)
        dump = self.dump(*[chain(10000)] * 400)
        self.assertLess(peak_bytes("why", dump, "--jobs", 1), dump.stat().st_size / 2)

    def test_unpacking_needs_the_temporary_folder(self):
        path = self.file(packed(self.dump(chain(10)).read_bytes()), name="packed")
        run("procs", path, env=environment(TMPDIR=str(self.folder)), **CONFINED)
        self.fails("procs", path, env=environment(TMPDIR=str(self.folder / "missing")), saying="temporary file in .*missing", **CONFINED)


class Nesting(Limits):
    def test_terms_nest_without_limit(self):
        node, pid = self.held(f"lists:foldl(fun(_, Inner) -> {{[Inner]}} end, leaf, lists:seq(1, {DEPTH}))")
        snapshot, redacted = self.folder / "snap", self.folder / "redacted"
        query("snap", node.pid, "--process", pid, "-o", snapshot, **CONFINED)
        query("redact", snapshot, "-o", redacted, **CONFINED)
        for source in (node.pid, snapshot, redacted):
            answer = query("proc", source, pid, "--depth", 1000, "--limit", 0, **CONFINED)
            self.assertAlmostEqual(answer["process"]["live_bytes"], 32 * DEPTH, delta=200)
            self.assertLessEqual(len(answer["holders"]), 48)
        self.assertEqual(query("proc", self.dump(chain(DEPTH)), "holder", **CONFINED)["process"]["live_bytes"], 16 * DEPTH)

    def test_a_path(self):
        # Each level has a tag of its own, or the path would fold.
        answer = self.whole(*self.held("lists:foldl(fun(N, Inner) -> {list_to_atom([$t | integer_to_list(N)]), Inner} end, leaf, lists:seq(1, 60))"))
        steps = sorted((row for row in answer["holders"] if row["shape"] and "{t" in row["shape"]), key=lambda row: row["depth"])
        self.assertEqual((len(steps[-1]["path"].split(".")), steps[-1]["retained_bytes"]), (48, 24 * (61 - len(steps))))

    def test_a_shape(self):
        [row] = self.mailbox("self() ! {one, {two, {three, {four, self()}}}}, ok")
        self.assertEqual(row["shape"], "{one,{two,{three,_}}}")

    def test_a_paste(self):
        def carriers(block):
            return query("why", self.file(b"{ok,{512,[{ll_alloc,false,4096,0,[{ll_alloc,1,64}],{0,1}},{sl_alloc,false,8192,0,[%s],{0,1}}]}}" % block),
                         **CONFINED)

        within, past = carriers(b"{sl_alloc,1,64}"), carriers(b"{sl_alloc,1,{64}}")
        self.assertEqual((within["source"]["complete"], sorted(by("name", within["allocators"]))), (True, ["ll_alloc", "sl_alloc"]))
        self.assertEqual((past["source"]["complete"], sorted(by("name", past["allocators"]))), (False, ["ll_alloc"]))
        self.fails("why", self.file(b"{ok,{128,0,#{a => " + b"[" * DEPTH), saying="beamheap: .*input", **CONFINED)

    def test_a_line_of_a_trace(self):
        def trace(levels):
            return self.file(TRACE_START + b'{"event":"later","x":' + b"[" * (levels - 1) + b"]" * (levels - 1) + b"}\n" + TRACE_END)

        limits = confined(stack_bytes=MIB)
        self.assertIn("[" * 2047, run("trace", trace(2048), "--json", **limits).stdout)
        for levels in (2049, DEPTH):
            self.fails("trace", trace(levels), saying="line 2 is damaged.*depth", **limits)

    def test_an_sql_expression(self):
        self.assertIn("42", run("sql", DATA / "format-1.snap", "select " + "(" * 80 + "42" + ")" * 80, **CONFINED).stdout)
        for expression in (b"(" * DEPTH + b"1" + b")" * DEPTH, b"1" + b"+1" * DEPTH):
            with open(self.file(b"select " + expression + b";")) as script:
                self.fails("sql", DATA / "format-1.snap", saying="(?i)stack overflow|recursion limit|too large", stdin=script, **CONFINED)


class Files(Limits):
    PASTE = b"{ok,{128,0,#{system => #{heap => {1,2}}}}}\n"

    def test_the_size_of_a_paste(self):
        self.assertEqual(len(query("why", self.file(self.PASTE.ljust(64 * MIB)), **CONFINED)["allocations"]), 1)
        for size in (64 * MIB + 1, 1 << 40):
            self.fails("why", self.file(self.PASTE, size), saying="over the 64.* MiB that a paste may be", **CONFINED)
        self.fails("why", self.file(b"anything", 1 << 40), saying="over the 64.* MiB that a paste may be", **CONFINED)

    def test_a_stream_without_end(self):
        """A crash dump is looked for in its first 256 MiB."""
        with subprocess.Popen(["yes", "{ok,"], stdout=subprocess.PIPE) as endless:
            self.fails("why", "-", saying="that a paste may be", stdin=endless.stdout, **confined(file_bytes=257 * MIB))
            endless.kill()

    def test_the_rows_of_a_paste(self):
        def paste(count):
            return self.file(b"{ok,{512,[" + b",".join([b"{ll_alloc,false,4096,0,[],{0,1}}"] * count) + b"]}}")

        [row] = query("why", paste(1000000), **confined(512 * MIB))["allocators"]
        self.assertEqual(row["carrier_bytes"], 4096000000)
        self.fails("why", paste(1000001), saying="more than 1,000,000 histograms and carriers", **confined(512 * MIB))

    def test_the_segments_of_a_core(self):
        def core(count):
            # With 0xffff in the header, the first section has the count. The last segment lies beyond the end.
            header = b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHIQQQIHHHHHH", 4, 62, 1, 0, 128, 64, 0, 64, 56, 0xffff, 64, 1, 0)
            path = self.file(header + struct.pack("<IIQQQQIIQQ", 0, 0, 0, 0, 0, 1, 0, count, 0, 0), 128 + 56 * (count - 1))
            with open(path, "ab") as file:
                file.write(struct.pack("<IIQQQQQQ", 1, 6, GIB, GIB, 0, GIB, GIB, 4096))
            return path

        self.fails("why", core(1 << 20), saying="cut off after 56.* MiB of 2.* GiB", **CONFINED)
        self.fails("why", core((1 << 20) + 1), saying="too many segments", **CONFINED)

    def snapshot(self, unit_count):
        """A stored snapshot, with empty units of a kind that no reader knows."""
        original = (DATA / "format-1.snap").read_bytes()
        stream = subprocess.run(["zstd", "-dc"], input=original, check=True, capture_output=True).stdout
        _, directory = struct.unpack("<2Q", original[-40:-24])
        stream += struct.pack("<2I6Q", 15, 0, 0, 0, 0, 0, directory, 0) * (unit_count - (len(stream) - directory) // 56)
        pieces = [stream[at:at + (256 << 10)] for at in range(0, len(stream), 256 << 10)]
        frames = list(map({piece: packed(piece) for piece in set(pieces)}.get, pieces))
        index = b"".join(struct.pack("<2Q", len(frame), XXH3(frame, ctypes.c_size_t(len(frame)))) for frame in frames)
        index += struct.pack("<3Q", len(stream), directory, len(frames))
        index += struct.pack("<Q8s", XXH3(index, ctypes.c_size_t(len(index))), b"HEAPEND.")
        return self.file(original[:24] + b"".join(frames) + original[:4] + struct.pack("<I", len(index)) + index)

    def test_the_directory_of_a_snapshot(self):
        expected = query("procs", DATA / "format-1.snap", **CONFINED)["processes"]
        path = self.snapshot(64 * MIB // 56)
        self.fails("procs", path, "--max-memory", "64M", saying="directory is over --max-memory", **confined(64 * MIB))
        self.assertEqual(query("procs", path, "--max-memory", "88M", **CONFINED)["processes"], expected)

    def test_an_event_of_a_trace(self):
        def trace(size):
            return self.file(TRACE_START + b'{"event":"later","x":"'.ljust(size - 2, b"x") + b'"}\n' + TRACE_END)

        self.assertEqual(len(run("trace", trace(MIB), "--json", **CONFINED).stdout.splitlines()[1]), MIB)
        for size in (MIB + 1, 16 * MIB):
            self.fails("trace", trace(size), saying="line 2 is over the 1.* MiB", **CONFINED)

    @slow
    def test_a_trace_once_unpacked(self):
        """Its second line is damaged, so that a trace which is let in is not read to the end."""
        start, zeros = TRACE_START + b'{"event"\n', packed(bytes(64 * MIB))
        within = packed(start.ljust(64 * MIB, b"\0")) + zeros * 255
        limits = confined(seconds=60, file_bytes=17 * GIB)
        self.fails("trace", self.file(within), saying="line 2 is damaged", **limits)
        for more in (packed(b"\0"), zeros * 10000):
            self.fails("trace", self.file(within + more), saying="unpacked, it is over 16.* GiB", **limits)
        self.fails("trace", self.file(start, 17 * GIB), saying="line 2 is damaged", **CONFINED)

    def test_the_samples_of_a_recording(self):
        recording = shutil.copytree(DATA / "recording-1", self.folder / "recording")
        story = query("why", recording, **CONFINED)["story"]
        rest = 256 * MIB - (recording / "samples-00000001.ndjson").stat().st_size
        for number in range(2, 34):
            last = self.file(b"", rest // 32 + (rest % 32 if number == 33 else 0), f"recording/samples-{number:08}.ndjson")
        self.assertEqual(query("why", recording, **CONFINED)["story"], story)
        self.file(b"", last.stat().st_size + 1, last)
        self.fails("why", recording, saying="a recorder keeps at most 64", **CONFINED)
        run("watch", self.enterContext(small_node(NEWEST)).pid, "--out", recording, "--for", "1ms", **CONFINED)
        self.assertAlmostEqual(sum(path.stat().st_size for path in recording.glob("samples-*")), 56 * MIB, delta=8 * MIB)

    def test_statements(self):
        with open(self.file(b"select 42;".rjust(16 * MIB))) as script:
            self.assertIn("42", run("sql", DATA / "format-1.snap", stdin=script, **CONFINED).stdout)
        with open(self.file(b"select 42;", 16 * MIB + 1)) as script:
            self.fails("sql", DATA / "format-1.snap", saying="over the 16.* MiB that statements may be", stdin=script, **CONFINED)

    def test_sharing_that_would_be_lost(self):
        node = self.node()
        within, past = (node.ask(f"plant:hold(fun() -> lists:foldl(fun(_, Half) -> {{Half, Half}} end, leaf, lists:seq(1, {levels})) end)")
                        for levels in (16, 60))
        export = ["export", node.pid, "--format", "etf", "-o", self.folder / "terms", "--process"]
        self.fails(*export, past, saying="--max-size", **CONFINED)
        run(*export, within, **CONFINED)
        self.assertGreater((self.folder / "terms").stat().st_size, 1 << 16)

    @slow
    def test_a_binary_in_etf(self):
        node = self.node()
        node.ask("Binary = binary:copy(binary:copy(<<1>>, 1 bsl 20), 4096), ok")
        within, past = (node.ask(f"plant:hold(fun() -> binary_part(Binary, 0, {size}) end)") for size in (4 * GIB - 1, 4 * GIB))
        export = ["export", node.pid, "--format", "etf", "-o", "/dev/null", "--process"]
        limits = confined(16 * GIB, seconds=60)
        run(*export, within, **limits)
        self.fails(*export, past, saying="the format's limit of 4 GiB", **limits)


class TermsInADump(Limits):
    def read(self, term):
        """Of a tuple that holds it."""
        return query("proc", self.dump(f"10:t2:A4:kept,H20\n20:{term}"), "holder", "--show-data", **CONFINED)

    def check(self, within, past):
        for term, is_read in ((within, True), *((term, False) for term in past)):
            with self.subTest(term[:20], size=len(term)):
                answer = self.read(term)
                self.assertEqual(answer["process"]["live_bytes"] is not None, is_read)
                self.assertEqual("{kept,'$unreadable'}" not in json.dumps(answer["holders"]), is_read, answer["holders"])

    def test_an_integer(self):
        for prefix, digit in (("B", "9"), ("B-", "9"), ("B16#", "F"), ("B-16#", "F")):
            self.check(prefix + digit * 20000, [prefix + digit * 20001, prefix + digit * 5000000])

    def test_an_atom(self):
        self.check("A3FC:" + "a" * 1020, ["A3FD:" + "a" * 1021])

    def test_a_binary(self):
        self.check("Yc1:0:100000000000", ["Yc1:0:100000000001"])

    def test_counts_that_cannot_be(self):
        for term in ("t3FFFFFFF:N", "Mh1:11:" + "N," * 16 + "N"):
            self.assertRegex(" ".join(self.read(term)["warnings"]), "1 line among the terms made no sense")


class Detail(Limits):
    NAMES = "Name = fun(N) -> list_to_atom([$n | integer_to_list(N)]) end"

    def test_holders(self):
        node = self.node()
        for width, is_past in ((7, False), (9, True)):
            # Maps four deep, with keys of their own at each level: 32 * 32 * 30 * width leaves.
            pid = node.ask(f"""plant:hold(fun() -> {self.NAMES},
                Level = fun(First, Count, Inner) -> maps:from_list([{{Name(N), Inner}} || N <- lists:seq(First, First + Count - 1)]) end,
                binary_to_term(term_to_binary(Level(0, 32, Level(100, 32, Level(200, 30, Level(300, {width}, 1.5)))))) end)""")
            size = node.ask(f'plant:live(list_to_pid("{pid}"))')
            [row] = query("sql", node.pid, f"""select count(*) as count, sum(path like '%.n3__') as leaves, sum(iif(depth = 0, retained_bytes, 0)) as bytes
                from holders where pid = '{pid}'""", "--max-memory", "1100M", **confined(GIB))["rows"]
            self.assertEqual(row["bytes"], size, row)
            if is_past:
                self.assertAlmostEqual(row["count"], 1 << 18, delta=8)
            else:
                self.assertEqual(row["leaves"], 32 * 32 * 30 * width)

    def test_shapes_of_messages(self):
        for count, others in ((1000, None), (1005, 5)):
            shapes = by("shape", self.mailbox(f"{self.NAMES}, [self() ! {{Name(N), N}} || N <- lists:seq(1, {count})], ok"))
            self.assertEqual((shapes.pop("others", {}).get("count"), len(shapes)), (others, 1000))

    def test_senders(self):
        for count in (10000, 10005):
            node, pid = self.held("ok")
            node.ask(f"""[begin {{_, Ref}} = spawn_monitor(erlang, send, [list_to_pid("{pid}"), job]), receive {{'DOWN', Ref, _, _, _}} -> ok end end
                          || _ <- lists:seq(1, {count})], ok""")
            [row] = self.whole(node, pid)["mailbox"]
            self.assertEqual((row["count"], len(set(row["senders"]))), (count, 10000))
        self.assertIn("at least 9,997", run("proc", node.pid, pid, **CONFINED).stdout)

    def test_keys_of_the_dictionary(self):
        for count in (1000, 1005):
            holders = by("path", self.whole(*self.held(f"{self.NAMES}, [put(Name(N), N / 3) || N <- lists:seq(1, {count})], ok"))["holders"])
            self.assertEqual(sum(path.startswith("dictionary.n") for path in holders), 1000)
            self.assertEqual(holders["dictionary[*]"]["retained_bytes"], 24 * count + 16 * (count - 1000))

    def has_duplicates(self, source, **limits):
        return "duplicates" in by("kind", query("why", source, **limits)["findings"])

    def test_duplicates_in_a_32_bit_dump(self):
        heaps = ["10:t40000:" + "I7," * 0x3FFFF + "N"] * 8
        self.assertTrue(self.has_duplicates(self.dump(*heaps), **CONFINED))
        self.assertFalse(self.has_duplicates(self.dump(*heaps, head=HEAD.replace(" [64-bit]", " [32-bit]")), **CONFINED))

    @slow
    def test_duplicates_in_large_processes(self):
        for words, is_compared in (((1 << 23) - 100, True), ((1 << 23) + 100, False)):
            with self.node() as node:
                node.ask(f"[plant:hold(fun() -> [erlang:make_tuple({words}, N) || N <- [1, 2, 3, 4]] end, [{{min_heap_size, 33 bsl 20}}]) || _ <- [1, 2, 3]]")
                self.assertEqual(self.has_duplicates(node.pid, **confined(4 * GIB, 60)), is_compared)

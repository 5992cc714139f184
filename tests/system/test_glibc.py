"""Nodes on the newest glibc that Debian has, and on this machine's."""

import re
from pathlib import Path

from arm64 import tool
from harness import IS_LONG, MIB, NEWEST, build_nif, findings, query, run
from test_containers import needs_namespaces
from test_core import ROWS, SMALL, CoreCase, gcore, kernel_core, needs_kernel_cores
from tracing import Trace

LIBRARIES = "usr/lib/x86_64-linux-gnu"
OVERLAY = f'mount -t overlay -o "lowerdir=$0/{LIBRARIES}:/{LIBRARIES}" overlay /{LIBRARIES} && exec "$@"'
MILLION = 1000000


class OwnGlibc(CoreCase):
    wrapper = ()

    def mapper(self, flags=(), **environment):
        build_nif(NEWEST, "mapper")
        node = self.node(NEWEST, flags, environment, self.wrapper)
        node.ask("ok = mapper:load()")
        return node

    def lines(self, source):
        answer = query("memory", source, "--limit", 0)
        self.assertLess(abs(answer["unexplained_bytes"]), MIB / 2)
        return {row["name"]: row["bytes"] for row in answer["ledger"]}, answer

    def check_leak(self, source, count):
        [finding] = [finding for finding in findings(query("why", source)) if finding["kind"] == "native"]
        self.assertAlmostEqual(finding["bytes"], count * MILLION, delta=3 * MIB)
        self.assertRegex(" ".join(finding["evidence"]), f"{count} blocks of .* from malloc")

    def test_mapped_chunks(self):
        node = self.mapper()
        before, _ = self.lines(node.pid)
        node.ask(f"mapper:keep(malloc, 40, {MILLION}, {MILLION}), [mapper:keep(Way, 30, {MILLION}, {MILLION}) || Way <- [memalign, realloc]]")
        run("snap", node.pid, "-o", self.folder / "snap")
        for source in (node.pid, self.folder / "snap"):
            self.assertAlmostEqual(self.lines(source)[0]["native"] - before["native"], 100 * MILLION, delta=2 * MIB)
            self.check_leak(source, 100)

    def count_chunks(self, node):
        return sum(row["block_count"] for row in self.lines(node.pid)[1]["unreached"] if row["allocator"] == "malloc" and row["smallest_bytes"] > 16000)

    def test_chunks_in_heaps(self):
        for tunables in ("", "glibc.malloc.hugetlb=1", "glibc.malloc.hugetlb=2", "glibc.mem.decorate_maps=1"):
            with self.subTest(tunables), self.mapper(GLIBC_TUNABLES=tunables) as node:
                before = self.count_chunks(node)
                node.ask("mapper:keep(malloc, 1000, 20000, 20000)")
                self.assertAlmostEqual(self.count_chunks(node) - before, 1000, delta=5)

    def test_stacks_between_chunks(self):
        node = self.mapper()
        before, _ = self.lines(node.pid)
        node.ask(f"[begin mapper:keep(malloc, 2, {MILLION}, {MILLION}), mapper:thread() end || _ <- lists:seq(1, 20)]")
        after, _ = self.lines(node.pid)
        self.assertAlmostEqual(after["vm"] - before["vm"], 20 * MIB, delta=MIB)
        self.assertAlmostEqual(after["native"] - before["native"], 40 * MILLION, delta=MIB)
        self.check_leak(node.pid, 40)

    def leaking(self):
        node = self.mapper(SMALL, MALLOC_ARENA_MAX="1")
        node.ask(f"stores:owner(fun() -> stores:fill(kept, [], 500, fun stores:row/1) end), mapper:thread(), mapper:keep(malloc, 20, {MILLION}, {MILLION})")
        return node, query("ets", node.pid, "kept")["tables"]

    def check_core(self, core, tables):
        self.assertEqual(query("ets", core, "kept")["tables"], tables)
        self.lines(core)
        self.check_leak(core, 20)

    @needs_kernel_cores
    def test_a_core_of_the_kernel(self):
        node, tables = self.leaking()
        self.check_core(kernel_core(node, self.folder), tables)

    def test_a_core_of_gdb(self):
        node, tables = self.leaking()
        self.check_core(gcore(node.pid, self.folder), tables)


@needs_namespaces
class NewestGlibc(OwnGlibc):
    suite = "experimental"

    @classmethod
    def setUpClass(cls):
        tree = tool("unpack-debian", "--alone", "amd64", cls.suite, "libc6")
        cls.wrapper = ["unshare", "--mount", "sh", "-c", OVERLAY, tree]

    def test_it_is_new(self):
        version = re.search(r"release version 2\.(\d+)", self.mapper().ask(f'list_to_binary(os:cmd("/{LIBRARIES}/libc.so.6"))'))
        self.assertGreaterEqual(int(version[1]), 43)

    def test_a_running_process_in_a_core_of_gdb(self):
        node = self.node(NEWEST, SMALL, {"MALLOC_ARENA_MAX": "1"}, self.wrapper)
        if any(int(end, 16) - int(start, 16) == 4096 for start, end in re.findall(r"(\w+)-(\w+) ---p 0+ 00:00", Path(f"/proc/{node.pid}/maps").read_text())):
            self.skipTest("before Linux 6.13, guards are mappings")
        pid = node.ask(f"busy:start(spinning, {ROWS * 64})")
        _, answer = self.catch(node, pid, lambda process: process["status"] == "running" and process["current"] and not process["unread"])
        self.assertIsNone(answer["process"]["live_bytes"])
        self.assertRegex(answer["warnings"][0], "gcore writes the threads' stacks as zeros")

    def test_leaks_are_traced(self):
        build_nif(NEWEST, "hoard")
        node = self.node(NEWEST, wrapper=self.wrapper)
        node.ask("ok = hoard:load()")
        trace = self.enterContext(Trace(node.pid, "--leaks", "--min-size", "2M", "--type", "native"))
        node.ask("[hoard:give_back(hoard:take(Way, 1, 5 bsl 20)) || Way <- lists:seq(0, 7)], [hoard:take(Way, 1, 3 bsl 20) || Way <- lists:seq(0, 7)]")
        trace.stop()
        self.assertEqual([(event["size_bytes"] // MIB, event["library"]) for event in trace.all("allocation")],
                         [(5, "hoard.so")] * 8 + [(3, "hoard.so")] * 8)
        self.assertEqual(sum(row["live_bytes"] for row in trace.all("leak") if row["library"] == "hoard.so") // MIB, 24)


if IS_LONG:
    class UnstableGlibc(NewestGlibc):
        suite = "sid"

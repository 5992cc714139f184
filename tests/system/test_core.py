"""Cores from gcore and from the kernel, against the nodes that they were taken of."""

import os
import resource
import shutil
import signal
import struct
import subprocess
import time
import unittest
from pathlib import Path

from harness import DEBIAN_RELEASE, MIB, NEWEST, SCRATCH, Case, Node, by, erl_pid, findings, query, run

# gcore writes all that is reserved, which by default is over 2 GiB.
SMALL = ["+MIscs", "32", "+P", "1024", "+Q", "1024", "+SDcpu", "1", "+SDio", "1"]
ROWS = 100000
PATTERN = Path("/proc/sys/kernel/core_pattern").read_text().strip()
HAS_KERNEL_CORES = PATTERN.isalnum() and resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY
needs_kernel_cores = unittest.skipUnless(HAS_KERNEL_CORES, "the kernel writes no cores to the working directory")


def small_node(release, environment=None, **popen):
    return Node(release, SMALL, {"MALLOC_ARENA_MAX": "1", **(environment or {})}, **popen)


def gcore(pid, folder, *first):
    """`first` are commands for gdb that stop the process somewhere."""
    commands = [word for each in (*first, f"gcore {folder}/gcore") for word in ("-ex", each)]
    subprocess.run(["gdb", "-batch", "-nx", "-readnever", "-iex", "set auto-solib-add off", "-p", str(pid), *commands],
                   check=True, capture_output=True, timeout=120)
    return folder / "gcore"


def kernel_core(node, folder):
    """Ends the node. Its working directory is where the core goes."""
    node.ask(f'ok = file:set_cwd("{folder}")')
    resource.prlimit(node.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    os.kill(node.pid, signal.SIGABRT)
    node.process.wait(120)
    [core] = folder.glob(f"{PATTERN}*")
    return core


def sort_by_size(core, path):
    """Writes a kernel's core as it is with kernel.core_sort_vma, which only the whole machine can have. The kernel sorts its
    list of mappings by the bytes that it dumps of each, leaving equals in no order, and makes the segments and NT_FILE from that."""
    header = struct.Struct("<IIQQQQQQ")
    with open(core, "rb") as source, open(path, "wb") as out:
        table, count = struct.unpack_from("<Q16xH", source.read(64), 32)
        source.seek(table)
        notes, *loads = header.iter_unpack(source.read(count * header.size))
        source.seek(0)
        head = bytearray(source.read(loads[0][2]))
        loads.sort(key=lambda load: (load[5], -load[3]))

        at = head.index(b"ELIFCORE", notes[2]) + 12  # the type NT_FILE, and the note's name
        [file_count] = struct.unpack_from("<Q", head, at)
        names_at = at + 16 + 24 * file_count
        files = dict(zip(struct.iter_unpack("<QQQ", head[at + 16:names_at]), head[names_at:].split(b"\0")))
        rank = {load[3]: place for place, load in enumerate(loads)}
        order = sorted(files, key=lambda entry: rank[entry[0]])
        listed = b"".join(struct.pack("<QQQ", *entry) for entry in order) + b"".join(files[entry] + b"\0" for entry in order)
        head[at + 16:at + 16 + len(listed)] = listed

        out.seek(len(head))
        for place, load in enumerate(loads, 1):
            header.pack_into(head, table + place * header.size, *load[:2], out.tell(), *load[3:])
            source.seek(load[2])
            out.write(source.read(load[5]))
        out.seek(0)
        out.write(head)
    return path


def set_filter(node, bits):
    Path(f"/proc/{node.pid}/coredump_filter").write_text(hex(bits))


class CoreCase(Case):
    def check_total(self, answer):
        total = sum(row["bytes"] for row in answer["ledger"]) + answer["unexplained_bytes"]
        self.assertEqual((answer["rss_bytes"], answer["total_bytes"]), (None, total))
        self.assertLess(abs(answer["unexplained_bytes"]), total / 50)
        return {row["name"]: row["bytes"] for row in answer["ledger"]}

    def check_handler(self, core, truth):
        answer = query("proc", core, truth["pid"], "--limit", 0)
        self.assertEqual((answer["process"]["memory_bytes"], answer["process"]["live_bytes"]), (truth["process_bytes"], truth["live_bytes"]))
        shapes = by("shape", answer["shapes"])
        for module, count in truth["structs"].items():
            self.assertEqual(shapes[f"%{module.removeprefix('Elixir.')}{{}}"]["count"], count)
        return answer

    def catch(self, node, pid, is_caught):
        """A busy process is now and then between two time slices."""
        for _ in range(6):
            core = gcore(node.pid, self.folder)
            answer = query("proc", core, pid)
            if is_caught(answer["process"]):
                return core, answer
        self.fail(f"never caught: {answer['process']}")


class AtRest(CoreCase):
    release = NEWEST

    @classmethod
    def setUpClass(cls):
        folder = SCRATCH / cls.__name__
        folder.mkdir()
        cls.addClassCleanup(shutil.rmtree, folder)
        cls.vm = cls.enterClassContext(small_node(cls.release))
        cls.truth = cls.vm.incident("deep_handler")
        cls.vm.ask("stores:owner(fun() -> stores:fill(kept, [], 500, fun stores:row/1) end)")
        cls.core = gcore(cls.vm.pid, folder)

    def both(self, command, *arguments):
        return [query(command, source, *arguments, "--limit", 0) for source in (self.core, self.vm.pid)]

    def test_processes(self):
        answer = self.check_handler(self.core, self.truth)
        self.assertLessEqual({"kind": "core", "otp_release": self.release, "os_pid": self.vm.pid, "complete": True, "consistent": True}.items(),
                             answer["source"].items())
        self.assertEqual(answer["stack"], query("proc", self.vm.pid, self.truth["pid"], "--limit", 0)["stack"])
        dumped, live = self.both("proc", "application_controller")
        self.assertEqual(dumped["holders"], live["holders"])  # with the names of records' fields
        dumped, live = (by("pid", answer["processes"]) for answer in self.both("procs"))
        self.assertEqual(dumped.keys(), live.keys())
        self.assertAlmostEqual(sum(row["live_bytes"] for row in dumped.values()) / sum(row["live_bytes"] for row in live.values()), 1, delta=0.02)

    def test_stores_and_the_ledger(self):
        dumped, live = self.both("ets")
        self.assertEqual(dumped["tables"], live["tables"])
        dumped, live = self.both("bins")
        self.assertEqual(dumped["binaries"][:5], live["binaries"][:5])
        dumped, live = self.both("memory")
        for key, size in live["vm"].items():
            self.assertAlmostEqual(dumped["vm"][key], size, delta=50000, msg=key)
        lines = self.check_total(dumped)
        self.assertAlmostEqual(lines["heap_live"] / by("name", live["ledger"])["heap_live"]["bytes"], 1, delta=0.02)
        self.assertAlmostEqual(lines["native"], by("name", live["ledger"])["native"]["bytes"], delta=2 * MIB)
        answer = query("why", self.core)
        self.assertEqual((answer["rss_bytes"], answer["warnings"], findings(answer)[0]["pid"]), (None, [], self.truth["pid"]))

    def test_as_systemd_stores_it(self):
        if self.release != NEWEST:
            self.skipTest("one release is enough")
        subprocess.run(["zstd", "-q", "-1", self.core, "-o", self.folder / "core.zst"], check=True)
        self.assertEqual(query("procs", self.folder / "core.zst"), query("procs", self.core))

    def test_export(self):
        for name, source in (("dumped", self.core), ("live", self.vm.pid)):
            run("export", source, "--process", "code_server", "--format", "etf", "-o", self.folder / name)
        self.assertEqual((self.folder / "dumped").read_bytes(), (self.folder / "live").read_bytes())

    def test_executables(self):
        own = Path(f"/proc/{self.vm.pid}/exe").resolve()
        self.fails("procs", self.core, "--exe", "/bin/true", saying="not the executable that was dumped: it is not an Erlang VM")
        self.fails("procs", self.core, "--exe", self.folder, saying="is not a program")
        other = self.folder / "other"
        subprocess.run(["strip", "-o", other, own], check=True)
        run("procs", self.core, "--exe", other)
        original = other.read_bytes()
        other.write_bytes(original.replace(b"[erts-1", b"[erts-9"))
        self.fails("procs", self.core, "--exe", other, saying=r"it is erts-9[\d.]+, and the core is of erts-1")
        mark = b"\3\0\0\0GNU\0" if b"\3\0\0\0GNU\0" in original[:4096] else b"ld-linux"
        at = original.index(mark) + len(mark)
        other.write_bytes(original[:at] + b"XX" + original[at + 2:])
        self.fails("procs", self.core, "--exe", other, saying="its build id is 5858|its program headers differ")


class AtRestOnDebian(AtRest):
    """The one build that has a build id."""
    release = DEBIAN_RELEASE


class Busy(CoreCase):
    release = NEWEST

    def setUp(self):
        super().setUp()
        os.mkfifo(self.folder / "dump")
        self.vm = self.enterContext(small_node(self.release, {"ERL_CRASH_DUMP": str(self.folder / "dump"), "ERL_CRASH_DUMP_SECONDS": "-1"},
                                               stderr=subprocess.DEVNULL))

    def start(self, *kinds):
        starts = ", ".join(f"halted:start({kind}, {ROWS}, {number})" for number, kind in enumerate(kinds, 1))
        return self.vm.ask(f"[begin erlang:send_after(300, Pid, go), Pid end || Pid <- [{starts}]]")

    def test_spinning(self):
        pid = self.vm.ask(f"busy:start(spinning, {ROWS * 64})")
        _, answer = self.catch(self.vm, pid, lambda process: process["status"] == "running" and process["current"] and not process["unread"])
        self.assertEqual((answer["process"]["current"]["function"], answer["process"]["live_bytes"]), ("spin", None))
        self.assertEqual(by("shape", answer["shapes"])["{row,_,_}"]["count"], ROWS)
        self.assertRegex(answer["warnings"][0], "was running")

    def test_inside_the_vm(self):
        in_bif, comparing = self.start("in_bif", "comparing")
        time.sleep(0.5)
        core, answer = self.catch(self.vm, comparing, lambda process: process["unread"] == "in_runtime")
        self.assertGreater(answer["process"]["memory_bytes"], 2 * ROWS * 64)
        self.assertEqual((answer["process"]["current"], answer["process"]["stack_bytes"], answer["source"]["complete"]), (None, None, False))
        answer = query("proc", core, in_bif)
        self.assertEqual(by("shape", answer["shapes"])["{row,_,_}"]["count"], ROWS)
        self.assertEqual({frame["module"] for frame in answer["stack"]}, {"halted"})

    def test_collecting(self):
        pid = self.vm.ask(f"busy:start(collecting, {3 * ROWS * 64})")
        core, answer = self.catch(self.vm, pid, lambda process: process["unread"] == "collecting")
        self.assertGreater(answer["process"]["heap_bytes"], 3 * ROWS * 64)
        self.assertIsNone(answer["process"]["live_bytes"])
        answer = query("why", core)
        self.check_total(answer)
        self.assertRegex(" ".join(answer["warnings"]), "middle of a garbage collection")
        self.assertNotIn("--freeze", str(answer))
        self.assertEqual([(finding["kind"], finding["pid"]) for finding in findings(answer)], [("process_heap", pid)], findings(answer))

    def test_a_heap_that_is_being_freed(self):
        """It is on no list of the VM's then. Its carrier can start on any page, so several sizes are tried."""
        node = self.enterContext(Node(self.release, [*SMALL, "+MMmcs", "0"], {"MALLOC_ARENA_MAX": "1"}))
        length = {"x86_64": "$rsi", "aarch64": "$x1"}[os.uname().machine]
        for size in range(2 * MIB, 4 * MIB, MIB // 2):
            node.ask(f"put(busy, busy:start(collecting, {size}))")
            answer = query("memory", gcore(node.pid, self.folder, "catch syscall munmap", f"condition 1 {length} > {size}", "continue"))
            self.assertGreater(by("name", answer["ledger"])["torn"]["bytes"], size)
            # A few pages of the loader's are unexplained if the kernel has joined them to a carrier.
            self.assertLess(abs(answer["unexplained_bytes"]), size / 10)
            node.ask("exit(get(busy), kill)")

    def test_a_heap_that_could_not_be_allocated(self):
        [pid] = self.start("greedy")
        with open(self.folder / "dump", "rb", buffering=0) as dump:
            dump.read(1)  # the VM is now stuck in writing the rest
            answer = query("proc", gcore(self.vm.pid, self.folder), pid)
        self.assertEqual((answer["process"]["status"], by("shape", answer["shapes"])["{row,_,_}"]["count"]), ("collecting", ROWS))


class Lacking(CoreCase):
    release = NEWEST

    def test_another_program(self):
        sleeper = self.enterContext(subprocess.Popen(["sleep", "100"]))
        self.addCleanup(sleeper.kill)
        core = gcore(sleeper.pid, self.folder)
        self.fails(core, saying=r"is a core of \S*/sleep, which is not an Erlang VM")
        whole = core.read_bytes()
        for size in (30, 100, len(whole) // 2):
            core.write_bytes(whole[:size])
            self.fails(core, saying="cut off")
        core.write_bytes(whole[:18] + b"\xf3" + whole[19:])
        self.fails(core, saying="another architecture")

    def test_narrow_filters_and_a_missing_executable(self):
        node = self.enterContext(small_node(self.release))
        truth = node.incident("deep_handler", megabytes=2)
        set_filter(node, 0x01)
        core = gcore(node.pid, self.folder)
        self.check_handler(core, truth)
        answer = query("why", core)
        self.assertFalse(answer["source"]["complete"])
        self.assertRegex(answer["warnings"][0], "coredump_filter left out shared memory")

        own = Path(f"/proc/{node.pid}/exe").resolve()
        core.write_bytes(core.read_bytes().replace(bytes(own), bytes(own)[:-3] + b"old"))
        self.fails("procs", core, saying=r"(?s)cannot open \S*beam.old.*erts-\d.*--exe FILE")
        run("procs", core, "--exe", own)

        set_filter(node, 0x32)
        self.fails(gcore(node.pid, self.folder), saying="coredump_filter left out private memory")

    @needs_kernel_cores
    def test_a_kernel_core_whole_and_cut_off(self):
        node = self.enterContext(small_node(self.release))
        truth = node.incident("deep_handler", megabytes=2)
        core = kernel_core(node, self.folder)
        self.assertTrue(self.check_handler(core, truth)["source"]["complete"])
        self.check_total(query("why", core))
        size = core.stat().st_size
        os.truncate(core, size - 16384)
        answer = self.check_handler(core, truth)
        self.assertFalse(answer["source"]["complete"])
        self.assertRegex(answer["warnings"][0], "the core is cut off after")
        for share in (0.99, 0.9, 0.5, 0.01):
            os.truncate(core, int(size * share))
            self.assertRegex(run("why", core, status=None).stderr, "(?s)the core is cut off after.*ulimit -c")


@needs_kernel_cores
class SortedBySize(CoreCase):
    def test_whole_and_cut_off(self):
        node = self.enterContext(small_node(NEWEST))
        truth = node.incident("deep_handler", megabytes=2)
        # Its heap is the largest mapping: larger than the JIT's, of which some releases take 64 MiB.
        large = node.ask("""Pid = spawn_opt(fun() -> List = lists:seq(1, 5 bsl 20), receive _ -> List end end, [{min_heap_size, 12 bsl 20}]),
            (fun Wait() -> process_info(Pid, status) == {status, waiting} orelse Wait() end)(), Pid""")
        heap = node.ask(f"8 * element(2, process_info({erl_pid(large)}, total_heap_size))")
        usual = kernel_core(node, self.folder)
        core = sort_by_size(usual, self.folder / "sorted")
        self.assertTrue(self.check_handler(core, truth)["source"]["complete"])
        for name in ("memory", "procs"):
            answers = [query(name, source, "--limit", 0, "--jobs", 1) for source in (core, usual)]
            self.assertEqual(*({**answer, "source": None} for answer in answers))

        size = core.stat().st_size
        os.truncate(core, size - 80 * MIB)
        answer = query("why", core)
        self.assertFalse(answer["source"]["complete"])
        self.assertRegex(answer["warnings"][0], "the core is cut off after .*the largest mappings last")
        self.assertEqual((findings(answer)[0]["kind"], findings(answer)[0]["pid"]), ("process_heap", large))
        process = query("proc", core, large)["process"]
        self.assertEqual((process["unread"], process["heap_bytes"], process["live_bytes"]), ("cut_off", heap, None))
        for share in (0.5, 0.2, 0.05, 0.01, 0.002):
            os.truncate(core, min(int(size * share), core.stat().st_size))
            said = run("why", core, status=None).stderr
            self.assertRegex(said, "(?s)the core is cut off after.*the largest mappings last.*ulimit -c")
            self.assertNotIn("coredump_filter", said)

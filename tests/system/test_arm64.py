"""arm64: cores that an x86-64 beamheap reads, and running nodes in a guest."""

import json
import unittest
from pathlib import Path
from unittest import mock

import harness
import test_profiles
import test_reader
import test_stores
from arm64 import EmulatedNode, Guest, GuestNode, executable
from harness import DEBIAN_RELEASE, IS_LONG, MIB, ROOT, SCRATCH, Case, by, erl_pid, findings, query, wait_for
from test_core import SMALL, CoreCase

ROWS = 10000
LADDER = ["third", "second", "first", "climb"]
LISTED = ("memory_bytes", "message_count", "link_count", "monitored_by_count", "live_bytes")


def row_count(answer):
    return sum(row["count"] for row in answer["shapes"] if row["shape"] == "{row,_,_}")


def is_caught(answer):
    return answer["process"]["status"] == "running" and answer["process"]["current"] is not None and row_count(answer) == ROWS


class Scene:
    """Fills a node, and notes what the VM says of it."""

    def __init__(self, node):
        self.handler = node.incident("deep_handler", megabytes=8)
        self.chain = node.ask("plant:chain()")
        self.stack = node.ask(f"plant:stack_of({erl_pid(self.chain)})")
        node.ask("stores:owner(fun() -> stores:fill(kept, [], 500, fun stores:row/1) end)")
        pids = node.ask("Zoo = maps:values(plant:zoo())")
        live = node.ask("[plant:live(Pid) || Pid <- Zoo]")
        self.processes = {pid: [truth["memory"], truth["message_queue_len"], truth["links"], truth["monitored_by"], kept]
                          for pid, kept, truth in zip(pids, live, node.ask("[plant:truth(Pid) || Pid <- Zoo]"))}
        self.tables = by("id", node.ask("stores:tables()"))
        self.in_nif = node.ask("plant:in_dirty_nif()")
        self.memory, self.atoms, self.modules = node.ask(
            "erlang:memory(), {maps:from_list(erlang:memory()), erlang:system_info(atom_count), length(erlang:loaded())}")


class Dumped(CoreCase):
    def check_scene(self, scene, *source):
        rows = by("pid", query("procs", *source, "--limit", 0)["processes"])
        for pid, truth in scene.processes.items():
            count = 4 if truth[1] else 5  # a collection counts the messages that are on the heap
            self.assertEqual([rows[pid][key] for key in LISTED[:count]], truth[:count], pid)
        self.assertEqual([rows[scene.handler["pid"]][key] for key in ("memory_bytes", "live_bytes")],
                         [scene.handler["process_bytes"], scene.handler["live_bytes"]])
        self.assertEqual([{key: frame[key] for key in scene.stack[0]} for frame in query("proc", *source, scene.chain)["stack"]], scene.stack)
        self.assertEqual(query("proc", *source, scene.in_nif)["holders"][0]["retained_bytes"], 5000 * 16)
        tables = query("ets", *source, "--limit", 0)["tables"]
        self.assertEqual({table["id"]: {key: table[key] for key in scene.tables[table["id"]]} for table in tables}, scene.tables)
        answer = query("memory", *source, "--limit", 0)
        self.assertEqual((answer["atoms"]["count"], len(answer["modules"])), (scene.atoms, scene.modules))
        self.check_total(answer)
        for key, slack in {"atom": 0, "atom_used": 0, "code": 500, "ets": 8000, "binary": 40000}.items():
            self.assertAlmostEqual(answer["vm"][key], scene.memory[key], delta=slack, msg=key)
        self.assertIn(scene.handler["pid"], [finding["pid"] for finding in findings(query("why", *source))])

    def check_calling(self, answer):
        """No frame is missing or doubled. As a slice begins or ends, the innermost may be unknown."""
        names = [frame["function"] for frame in answer["stack"] for _ in range(frame["repeat"])]
        names = names[1:] if names[:1] == [None] else names
        self.assertEqual(names, LADDER[len(LADDER) - len(names):])


class Stored(Case):
    def test_a_snapshot_from_arm64(self):
        """Of a process on OTP 27, with 16 KiB pages. The figures are what process_info said of it."""
        answer = query("proc", ROOT / "tests" / "data" / "arm64.snap", "<0.235.0>")
        self.assertEqual([answer["process"][key] for key in ("memory_bytes", "binary_bytes", "message_count")], [2704, 500, 1])
        self.assertEqual([(frame["function"], frame["file"], frame["line"]) for frame in answer["stack"]],
                         [("sleep", "timer.erl", 548), ("foreach_1", "lists.erl", 2310)])


class UnderQemuUser(Dumped):
    @classmethod
    def setUpClass(cls):
        folder = SCRATCH / cls.__name__
        folder.mkdir()
        with EmulatedNode(DEBIAN_RELEASE, [*SMALL, "+SDio", "2"], folder) as node:
            cls.scene = Scene(node)
            cls.core = node.dump("2_scheduler")

    def test_numbers_equal_the_vms(self):
        self.check_scene(self.scene, self.core)

    def test_a_running_process(self):
        for attempt in range(8):  # now and then it is between two slices
            (folder := self.folder / str(attempt)).mkdir()
            with EmulatedNode(DEBIAN_RELEASE, SMALL, folder) as node:
                pid = node.ask(f"Pid = halted:start(calling, {ROWS}, 2), Pid ! go, timer:sleep(200), Pid")
                answer = query("proc", node.dump("2_scheduler"), pid)
            self.check_calling(answer)
            if is_caught(answer):
                break
        self.assertTrue(is_caught(answer), answer)
        self.assertFalse(answer["source"]["consistent"])
        self.assertRegex(answer["warnings"][0], "qemu-user")

    def test_the_same_release_for_another_processor_is_refused(self):
        [other] = Path("/usr/lib/erlang").glob("erts-*/bin/beam.smp")
        self.fails("procs", self.core, "--exe", other, saying="not the executable that was dumped: it is not for arm64")

    def test_the_interpreter_is_refused(self):
        (self.folder / "core").write_bytes(self.core.read_bytes().replace(b"[jit", b"[emu"))
        self.fails("procs", self.folder / "core", saying="on arm64 only the JIT")


@unittest.skipUnless(IS_LONG, "emulating a machine takes minutes")
class InGuest25(Dumped):
    """The tests of other files run in the guest too, with its nodes and its beamheap in the place of ours."""
    release, machine, page_bytes = 25, ("bookworm", "linux-image-cloud-arm64", "neoverse-n1"), 4096

    @classmethod
    def setUpClass(cls):
        cls.guest = cls.enterClassContext(Guest(cls.release, *cls.machine))
        cls.vm = GuestNode(cls.guest, cls.release)

    def setUp(self):
        super().setUp()
        self.guest.shell(f"mkdir -p {self.folder}")
        self.addCleanup(self.guest.shell, f"rm -r {self.folder}")

    def node(self, *_):
        """One serves many tests, since it is slow to start. The name is one that each zoo takes."""
        self.vm.ask("catch unregister(planted)")
        return self.vm

    def fresh_node(self, flags):
        return self.enterContext(GuestNode(self.guest, self.release, flags))

    def inside(self):
        patches = [mock.patch.object(module, "run", self.guest.run) for module in (harness, test_profiles, test_reader, test_stores)]
        for patch in patches:
            self.enterContext(patch)

    def borrow(self, module, name, *tests, **attributes):
        self.inside()
        case = getattr(module, f"{name}{DEBIAN_RELEASE}")()
        vars(case).update(release=self.release, folder=self.folder, node=self.node, **attributes)
        for test in tests:
            with self.subTest(test):
                getattr(case, f"test_{test}")()

    def test_the_size_of_a_page(self):
        self.assertRegex(self.guest.shell("cat /proc/self/smaps").decode(), rf"KernelPageSize: +{self.page_bytes // 1024} kB")

    def test_reader(self):
        self.borrow(test_reader, "Reader", "sizes_equal_the_vms", "a_snapshot_gives_the_same_answers", "stack_has_files_and_lines",
                    "every_part_of_a_mailbox", "native_code_makes_live_bytes_unknown")

    def test_stores(self):
        vm = self.fresh_node(["-kernel", "logger_level", "error"])
        vm.ask("leaky:load(), stores:owner(fun stores:every_table/0)")
        pids = vm.ask("incident:in_process(fun stores:binaries/0)")
        keeper = vm.ask("""stores:owner(fun stores:abandon_carriers/0), stores:owner(fun() -> stores:stuck_socket(9 bsl 20) end),
            stores:owner(fun() -> [leaky:resource(1000) || _ <- lists:seq(1, 50)] end)""")
        self.borrow(test_stores, "Stores", "tables_are_as_ets_info_says", "rows", "binaries", "allocators_are_as_system_info_says",
                    "erlang_memory_and_the_ledger", "other_stores", vm=vm, pids=pids, keeper=keeper)

    def test_calibration(self):
        self.borrow(test_profiles, "Profiles", "calibration_agrees_with_the_shipped_profile")

    def test_busy_processes(self):
        self.inside()
        node = self.node()
        for kind in ("churning", "spinning", "collecting", "recursing"):
            pid = node.ask(f"busy:start({kind}, {5 * ROWS * 64})")
            for flags in (["--max-pause", "2s"], ["--freeze"], *([["--max-pause", 0, "--max-park", "10s"]] if kind == "collecting" else [])):
                with self.subTest(kind=kind, flags=flags):
                    answer = wait_for(lambda: (read := query("proc", node.pid, pid, *flags))["process"]["unread"] != "busy" and read, 120)
                    self.assertEqual((row_count(answer), answer["source"]["complete"]), (5 * ROWS, True))
            node.ask(f"exit({erl_pid(pid)}, kill)")

    def test_a_verdict_and_a_snapshot_that_is_read_on_x86_64(self):
        node = self.node()
        truth = node.incident("deep_handler", megabytes=8)
        self.guest.run("snap", node.pid, "-o", self.folder / "node.snap")
        there = json.loads(self.guest.run("why", self.folder / "node.snap", "--json").stdout)
        snapshot = self.guest.fetch(self.folder / "node.snap", self.folder)
        self.check_handler(snapshot, truth)
        self.assertEqual(query("why", snapshot), there)
        self.inside()
        self.assertIn(truth["pid"], [finding["pid"] for finding in self.verdict(node.pid)])

    def test_watch(self):
        node = self.node()
        pid = node.ask("P = plant:hold(fun() -> lists:seq(1, 200000) end), [P ! early || _ <- lists:seq(1, 77)], incident:await_idle(P), P")
        self.guest.run("watch", node.pid, "--out", self.folder / "out", "--for", "1ms")
        sample = json.loads(self.guest.shell(f"grep -h -m 1 '\"sample\"' {self.folder}/out/samples-*"))
        sizes = dict(node.ask("incident:info(P, garbage_collection_info)"))
        row = by("pid", sample["processes"])[pid]
        self.assertEqual((row["message_count"], row["heap_bytes"], sample["process_count"]),
                         (77, 8 * sum(sizes[key] for key in ("heap_block_size", "old_heap_block_size", "mbuf_size")),
                          node.ask("erlang:system_info(process_count)")))
        resident = int(self.guest.shell(f"awk '/VmRSS/ {{print $2}}' /proc/{node.pid}/status")) * 1024
        self.assertAlmostEqual(sample["rss_bytes"], resident, delta=8 * MIB)

    def test_trace_is_refused(self):
        self.inside()
        node = self.node()
        for arguments in ([node.pid], [node.pid, "--via-nif", self.folder], ["--", "touch", self.folder / "started"]):
            self.fails("trace", *arguments, saying="trace is not supported on arm64")
        self.assertEqual((self.guest.shell(f"ls {self.folder}"), node.ask("1 + 1")), (b"", 2))

    def test_a_kernel_core_at_rest(self):
        node = self.fresh_node([*SMALL, "+SDio", "2"])
        scene = Scene(node)
        core = node.dump(self.folder)
        self.check_scene(scene, core, "--exe", executable(self.release))
        answer = query("why", core, "--exe", executable(self.release))
        self.assertEqual((answer["warnings"], answer["source"]["consistent"]), ([], True))

    def test_a_kernel_core_of_running_processes(self):
        kinds = ["calling"] * 12 + ["in_bif"] * 3 + ["comparing"] * 3
        node = self.fresh_node([*SMALL, "+S", f"{len(kinds) + 1}:{len(kinds) + 1}"])
        starts = ", ".join(f"halted:start({kind}, {ROWS // 20 if kind == 'comparing' else ROWS}, {number})" for number, kind in enumerate(kinds, 2))
        pids = node.ask(f"[begin erlang:send_after(200, Pid, go), Pid end || Pid <- [{starts}]]")
        self.guest.shell("sleep 1")
        core = node.dump(self.folder)
        caught = set()
        for kind, pid in zip(kinds, pids):
            answer = query("proc", core, pid, "--exe", executable(self.release))
            caught.add((kind, answer["process"]["unread"] or is_caught(answer)))
            if kind == "calling":
                self.check_calling(answer)
            elif is_caught(answer):
                self.assertEqual({frame["module"] for frame in answer["stack"]}, {"halted"})
        self.assertLessEqual({("calling", True), ("in_bif", True), ("comparing", "in_runtime")}, caught)


class InGuest27(InGuest25):
    release, machine, page_bytes = 27, ("trixie", "linux-image-arm64-16k", "neoverse-n1"), 16384


class InGuest29(InGuest25):
    """With pointer authentication."""
    release, machine = 29, ("bookworm", "linux-image-cloud-arm64", "max,sve=off,sme=off,pauth-impdef=on")

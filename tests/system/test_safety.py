"""Processes that never rest, and what happens to the node when we are killed or suspended."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from harness import IS_LONG, MIB, NEWEST, PLAIN_BEAMHEAP, Case, build_nif, by, command, on_some_releases, query, run, wait_for

SIZE = 48 * MIB
ROWS = SIZE // 64
KINDS = ["churning", "spinning", "collecting", "recursing", "recursing_with_garbage"]


def row_count(answer):
    return by("shape", answer["shapes"])["{row,_,_}"]["count"]


def stopped_threads(pid):
    states = [path.read_text().rpartition(")")[2].split()[0] for path in Path(f"/proc/{pid}/task").glob("*/stat")]
    return sum(state in "tT" for state in states)


@on_some_releases
class Busy(Case):
    def read(self, *arguments):
        answer = query("proc", *arguments, program=PLAIN_BEAMHEAP if self.release % 2 == 0 else None)
        self.assertTrue(answer["source"]["complete"], answer["warnings"])
        return answer

    def test_copies_equal_those_under_a_freeze(self):
        node = self.node(self.release)
        for kind in KINDS:
            with self.subTest(kind):
                pid = node.ask(f"busy:start({kind}, {SIZE})")
                frozen = self.read(node.pid, pid, "--freeze")
                self.assertEqual((row_count(frozen), frozen["source"]["consistent"]), (ROWS, True))
                snapshot, answers = self.folder / "snap", [self.read(node.pid, pid)]
                # Saving a copy is the same on every release, so they share the kinds out.
                if IS_LONG or self.release == NEWEST or self.release % len(KINDS) == KINDS.index(kind):
                    run("snap", node.pid, "--process", pid, "-o", snapshot)
                    answers.append(self.read(snapshot, pid))
                for answer in answers:
                    self.assertEqual(by("shape", answer["shapes"])["{row,_,_}"], by("shape", frozen["shapes"])["{row,_,_}"])
                    self.assertAlmostEqual(answer["process"]["live_bytes"], frozen["process"]["live_bytes"], delta=20000)
                node.ask(f'exit(list_to_pid("{pid}"), kill)')

    def test_a_growing_list_is_whole(self):
        node = self.node(self.release)
        pid = node.ask(f"busy:start(growing, {SIZE})")
        for flags in ([], ["--freeze"], ["--max-pause", 0]):  # the last can only park it
            answer = self.read(node.pid, pid, "--show-data", *flags)
            newest = max(int(row["sample"].split(",")[1]) for row in answer["holders"] if (row["sample"] or "").startswith("[{row,"))
            self.assertIn(row_count(answer), (max(newest, ROWS * 4 // 5), newest + 1))

    def test_a_process_that_decodes_for_ever(self):
        """It holds the term that it decoded last, and for a moment the next one too."""
        node = self.node(self.release)
        answer = self.read(node.pid, node.ask(f"busy:start(decoding, {SIZE})"))
        self.assertIn(row_count(answer), (ROWS, 2 * ROWS))


class Budgets(Case):
    def test_a_frozen_node_has_its_running_processes(self):
        node = self.node()
        pids = [node.ask(f"busy:start({kind}, 4 bsl 20)") for kind in ("churning", "spinning", "collecting", "churning")]
        result = run("snap", node.pid, "--freeze", "-o", self.folder / "snap")
        self.assertIn("freezing the node for about", result.stderr)
        for pid in pids:
            self.assertEqual(row_count(query("proc", self.folder / "snap", pid)), 4 * MIB // 64)

    def test_no_budget_means_no_stop(self):
        node = self.node()
        pid = node.ask(f"busy:start(spinning, {SIZE})")
        answer = query("proc", node.pid, pid, "--max-pause", 0, "--max-park", 0)
        self.assertEqual([answer["source"][key] for key in ("complete", "paused_total_ms", "parked_ms")], [False, 0, 0])
        self.assertEqual((answer["process"]["unread"], answer["process"]["live_bytes"]), ("busy", None))
        self.assertRegex(answer["warnings"][0], "--max-pause.*--freeze")

    def test_a_node_under_a_debugger_is_read_as_far_as_it_can_be(self):
        node = self.node()
        # A process that yields can be caught between two time slices, with no stop.
        pid = node.ask("busy:start_stuck([{scheduler, 2}])")
        [scheduler] = [path.parent.name for path in Path(f"/proc/{node.pid}/task").glob("*/comm") if path.read_text() == "erts_sched_2\n"]
        times = Path(f"/proc/{node.pid}/task/{scheduler}/schedstat")
        ran_ns = int(times.read_text().split()[0])
        wait_for(lambda: int(times.read_text().split()[0]) > ran_ns + 10**8)
        seize = f"import ctypes; print(ctypes.CDLL(None).ptrace(0x4206, {scheduler}, 0, 0), flush=True); input()"
        with subprocess.Popen([sys.executable, "-c", seize], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL) as debugger:
            self.assertEqual(debugger.stdout.readline(), b"0\n")
            answer = query("procs", node.pid, "--limit", 0)
            self.fails("procs", node.pid, "--freeze", saying="cannot stop")
        self.assertRegex(answer["warnings"][0], f"cannot stop pid .* {debugger.pid} is already tracing")
        self.assertNotIn("--max-pause", " ".join(answer["warnings"]))
        self.assertEqual([row["pid"] for row in answer["processes"] if row["unread"]], [pid])

    def test_parking_alone_reads_a_collecting_process(self):
        node = self.node()
        answer = query("proc", node.pid, node.ask(f"busy:start(collecting, {SIZE})"), "--max-pause", 0)
        self.assertEqual((row_count(answer), answer["source"]["paused_total_ms"]), (ROWS, 0))
        self.assertIn("dirty CPU schedulers were held", answer["warnings"][0])

    def test_the_first_line_tells_of_parking(self):
        node = self.node()
        result = run("proc", node.pid, node.ask(f"busy:start(collecting, {SIZE})"), "--max-pause", 0)
        self.assertRegex(result.stdout.splitlines()[0], r"OTP [^;]*; dirty schedulers held for \d")

    def test_all_processes_share_the_budget_for_parking(self):
        """Each would take tens of milliseconds. What is over the limit is the holder's time to let go."""
        node = self.node()
        node.ask(f"[busy:start(collecting, {SIZE // 2}) || _ <- lists:seq(1, 6)], ok")
        answer = query("procs", node.pid, "--max-pause", 0, "--max-park", "60ms", program=PLAIN_BEAMHEAP)
        self.assertTrue(0 < answer["source"]["parked_ms"] <= answer["source"]["parked_total_ms"] < 90, answer["source"])

    def test_a_long_mailbox_of_a_running_process(self):
        for place in ("off_heap", "on_heap"):
            node = self.node()
            pid = node.ask(f"busy:flooded(1500000, {place})")
            answer = query("proc", node.pid, pid, "--max-pause", "30ms", program=PLAIN_BEAMHEAP)
            self.assertEqual(answer["mailbox"][0]["shape"], "{job,_}")
            self.assertIn(answer["process"]["message_count"], (1499999, 1500000), place)
            node.close()

    def test_a_node_that_spawns_and_loads_code(self):
        node = self.node()
        node.ask("busy:start_turmoil()")
        for _ in range(10):
            answer = query("procs", node.pid, "--limit", 0)
            self.assertEqual([row for row in answer["processes"] if row["unread"] == "damaged"], [])


@on_some_releases
class SystemCalls(Case):
    WAYS = ["timeout", "epoll", "half", "often"]

    def start_waiting(self, node):
        """Returns a connection to each NIF, and the way in which it waits."""
        path = self.folder / "socket"
        listener = self.enterContext(socket.create_server(str(path), family=socket.AF_UNIX))
        node.ask(f'waiter:start("{path}", [{", ".join(self.WAYS)}])')
        lines = [self.enterContext(self.enterContext(listener.accept()[0]).makefile("rwb", buffering=0)) for _ in range(3 * len(self.WAYS))]
        waiters = [(line, line.readline().strip().decode()) for line in lines]
        for line, way in waiters:
            line.write(b"1" if way == "half" else b"")
        return waiters

    def test_nifs_that_wait_are_not_interrupted(self):
        build_nif(self.release, "waiter")
        node = self.node(self.release, ["+S", "6:6", "+SDcpu", "6:6"])
        pids = node.ask(f"ok = waiter:load(), [busy:start(Kind, {SIZE // 4}) || Kind <- [collecting, spinning]]")
        waiters = self.start_waiting(node)
        for pid, flags in ((pids[0], []), (pids[0], ["--max-pause", 0]), (pids[0], ["--freeze"]), (pids[1], []), (pids[1], ["--freeze"])):
            self.assertEqual(row_count(query("proc", node.pid, pid, *flags, program=PLAIN_BEAMHEAP)), ROWS // 4, flags)
        run("snap", node.pid, "--freeze", "-o", self.folder / "snap", program=PLAIN_BEAMHEAP)
        for line, way in waiters:
            with contextlib.suppress(BrokenPipeError):
                line.write(b"2" if way == "half" else b"12")
        self.assertEqual([(way, line.readline()) for line, way in waiters], [(way, b"whole\n") for _, way in waiters])


class Interruptions(Case):
    def interrupt(self, number, when):
        node = self.node()
        pid = node.ask(f"busy:start(collecting, {SIZE})")
        for arguments in (["snap", node.pid, "--freeze"], ["snap", node.pid], ["snap", node.pid, "--process", pid, "--freeze"]):
            # A process group that is orphaned ignores Ctrl-Z, so this one stays in our session.
            with subprocess.Popen(command(*arguments, "-o", self.folder / "out"), process_group=0,
                                  stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as snap:
                when(node, snap)
                if snap.poll() is None:
                    os.killpg(snap.pid, number)
                wait_for(lambda: not stopped_threads(node.pid), seconds=3)
                self.assertEqual(node.ask("1 + 1"), 2)
                snap.kill()
            if (self.folder / "out").exists():
                run("procs", self.folder / "out")
                (self.folder / "out").unlink()
            self.assertEqual(list(self.folder.iterdir()), [])

    def test_during_a_stop(self):
        for number in (signal.SIGKILL, signal.SIGTSTP, signal.SIGSTOP, signal.SIGINT):
            self.interrupt(number, lambda node, snap: wait_for(lambda: stopped_threads(node.pid) or snap.poll() is not None))

    def test_at_random_moments(self):
        chance = random.Random(1)
        for number in (signal.SIGKILL, signal.SIGTSTP) * 2:
            self.interrupt(number, lambda *_: time.sleep(chance.uniform(0, 0.4)))

    def test_killing_the_holder(self):
        node = self.node()
        node.ask(f"busy:start(spinning, {4 * SIZE})")
        with subprocess.Popen(command("snap", node.pid, "--freeze", "-o", self.folder / "out"), stderr=subprocess.PIPE, text=True) as snap:
            wait_for(lambda: stopped_threads(node.pid))
            os.kill(int(Path(f"/proc/{snap.pid}/task/{snap.pid}/children").read_text()), signal.SIGKILL)
            self.assertIn("the freeze was ended", snap.stderr.read())
        self.assertEqual((node.ask("1 + 1"), list(self.folder.iterdir())), (2, []))

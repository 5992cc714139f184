"""Several beamheaps on one node. The claims that these tests make are those of src/os/turn.c."""

import fcntl
import json
import os
import struct
import subprocess
import sys
import time
import unittest
from pathlib import Path

from harness import Case, command, environment, open_files, query, wait_for
from test_watch import Watcher

HOLDING, RESTING = 0, 1
TIME_BITS, PID_BITS = 39, 22
RANGE = "hhqqi4x"
MAY_UNSHARE = subprocess.run(["unshare", "--pid", "--fork", "--mount-proc", "true"], capture_output=True).returncode == 0


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Turns(Case):
    def busy_node(self, **options):
        """Its process is never off its scheduler, so reading it takes a stop."""
        node = self.node(**options)
        node.ask("busy:start(spinning, 1 bsl 22)")
        return node

    def lock(self, pid, order, form, kind, seconds, inner_pid=None):
        file = self.enterContext(open(f"/proc/{pid}/ns/pid"))
        start = ((kind << PID_BITS | (inner_pid or pid)) << TIME_BITS) + time.time_ns() // 10**6 % (1 << TIME_BITS)
        answer = fcntl.fcntl(file, order, struct.pack(RANGE, form, os.SEEK_SET, start, int(seconds * 1000) + 1, 0))
        return file, struct.unpack(RANGE, answer)[0]

    def claim(self, pid, kind, seconds, inner_pid=None):
        return self.lock(pid, fcntl.F_OFD_SETLK, fcntl.F_RDLCK, kind, seconds, inner_pid)[0]

    def is_claimed(self, pid, kind):
        file, form = self.lock(pid, fcntl.F_OFD_GETLK, fcntl.F_WRLCK, kind, 0)
        file.close()
        return form != fcntl.F_UNLCK

    def begin(self, *arguments):
        process = self.enterContext(subprocess.Popen(command(*arguments, "--json", "--hurry"), stdout=subprocess.PIPE,
                                                     stderr=subprocess.DEVNULL, env=environment()))
        self.addCleanup(process.kill)
        return process

    def check_whole(self, answer):
        self.assertEqual((answer["warnings"], answer["source"]["complete"]), ([], True))
        self.assertGreater(answer["source"]["pause_ms"], 0)

    def test_those_that_come_at_once_all_read_it(self):
        node = self.busy_node()
        gate = self.claim(node.pid, HOLDING, 600)
        readers = [self.begin("procs", node.pid, *flags) for flags in ([], [], [], ["--freeze"])]
        wait_for(lambda: all(any(name.startswith("pid:") for name in open_files(reader.pid).values()) for reader in readers))
        gate.close()
        for reader in readers:
            self.check_whole(json.loads(reader.communicate()[0]))

    def test_a_hold_or_a_rest_is_waited_out_and_not_its_owner(self):
        node = self.busy_node()
        for kind in (HOLDING, RESTING):
            began = time.time()
            self.claim(node.pid, kind, 1.5)
            self.check_whole(query("procs", node.pid, "--hurry"))
            self.assertGreater(time.time(), began + 1.49)

    @unittest.skipUnless(MAY_UNSHARE, "needs a pid namespace")
    def test_a_claim_from_inside_a_container_counts_outside(self):
        [pid] = children(self.busy_node(wrapper=["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]).pid)
        began = time.time()
        self.claim(pid, RESTING, 1.5, inner_pid=1)
        self.check_whole(query("procs", pid, "--hurry"))
        self.assertGreater(time.time(), began + 1.49)

    def test_one_that_is_killed_leaves_no_claim(self):
        node = self.busy_node()
        node.ask("Large = binary:copy(<<0:8192>>, 200000), ok")
        reader = self.begin("snap", node.pid, "--freeze", "-o", self.folder / "snap")
        wait_for(lambda: self.is_claimed(node.pid, HOLDING))
        reader.kill()
        reader.wait()
        wait_for(lambda: not self.is_claimed(node.pid, HOLDING))
        self.check_whole(query("procs", node.pid, "--hurry"))

    def test_a_release_that_makes_no_claims_is_waited_for(self):
        node = self.busy_node(flags=["+S", "1:1"])
        [scheduler] = [path.parent.name for path in Path(f"/proc/{node.pid}/task").glob("*/comm") if "sched" in path.read_text()]
        seize = (f"import ctypes; c = ctypes.CDLL(None); c.prctl(15, b'beamheap-hold'); "
                 f"print(c.ptrace(0x4206, {scheduler}, 0, 0), flush=True); input()")
        with subprocess.Popen([sys.executable, "-c", seize], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL) as holder:
            self.assertEqual(holder.stdout.readline(), b"0\n")
            reader = self.begin("procs", node.pid)
            # Each try has a holder of its own, and a second one shows that it has not given up.
            tried = set()
            wait_for(lambda: tried.update(children(reader.pid)) or len(tried) > 1 or reader.poll() is not None)
        self.check_whole(json.loads(reader.communicate()[0]))

    def test_a_save_waits_too_and_is_the_oom_killers_choice(self):
        node = self.busy_node()
        claim = self.claim(node.pid, HOLDING, 600)
        watcher = self.enterContext(Watcher(node.pid, self.folder / "recording", "--total-size", "1M", "--hurry"))
        [saver] = wait_for(lambda: children(watcher.process.pid))
        wait_for(lambda: Path(f"/proc/{saver}/oom_score_adj").read_text() == "1000\n")
        claim.close()
        self.assertGreater(watcher.next("saved", pid=None)["pause_ms"], 0)

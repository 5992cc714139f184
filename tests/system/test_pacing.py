"""How much processor time we take from a node, by the kernel's own counts."""

import os
import resource
import subprocess
import time
from pathlib import Path

import cgroups
from harness import PLAIN_BEAMHEAP, Case, by, command, environment, query, wait_for
from test_containers import needs_namespaces

HEAPS = "[plant:hold(fun() -> [{row, N, N * 0.5} || N <- lists:seq(1, 250000)] end) || _ <- lists:seq(1, 8)], ok"


def used_seconds(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


class Pacing(Case):
    def why(self, node, *flags, wrapper=()):
        """Its processor time, its time on the clock, and the most threads that it was seen to have."""
        before, start, threads = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic(), 0
        with subprocess.Popen([*wrapper, *command("why", node.pid, *flags, program=PLAIN_BEAMHEAP)], stdout=subprocess.DEVNULL, env=environment()) as why:
            while why.poll() is None:
                threads = max(threads, len(os.listdir(f"/proc/{why.pid}/task")))
                time.sleep(0.01)
        self.assertEqual(why.returncode, 0)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, time.monotonic() - start, threads

    def test_a_quota_is_not_used_up(self):
        """The limit is on the group above the node's, as a pod's is."""
        pod = self.enterContext(cgroups.child_of(cgroups.own_cpu_cgroup()))
        group = self.enterContext(cgroups.child_of(pod))
        node = self.node(wrapper=cgroups.joining(group))
        node.ask(HEAPS)
        cgroups.limit_cores(pod, 0.25)
        _, _, threads = self.why(node, wrapper=cgroups.joining(group))
        counts = cgroups.cpu_counts(pod)
        self.assertEqual(threads, 1)
        # Loading the program can fill the first period.
        self.assertLessEqual(counts["nr_throttled"], 1, counts)
        self.assertGreater(counts["nr_periods"], 5)

    def test_no_thread_is_held_while_the_quota_may_run_out(self):
        """The node fills each period by itself, so the kernel would throttle us with its scheduler in our hands."""
        group = self.enterContext(cgroups.child_of(cgroups.own_cpu_cgroup()))
        node = self.node(wrapper=cgroups.joining(group))
        pid = node.ask("busy:start(spinning, 48 bsl 20)")
        cgroups.limit_cores(group, 0.25)
        answer = query(*cgroups.joining(group)[1:], PLAIN_BEAMHEAP, "proc", node.pid, pid, "--hurry", program="sh")
        self.assertEqual(by("shape", answer["shapes"])["{row,_,_}"]["count"], (48 << 20) // 64)
        # A throttled stop would have lasted for the other three quarters of its period.
        self.assertLess(answer["source"]["pause_ms"], cgroups.PERIOD_US / 1000 * 0.75)

    @needs_namespaces
    def test_a_mock_of_version_2(self):
        """For machines that lack it. The files are plain ones, with the names and forms of the kernel's."""
        node = self.node()
        node.ask(HEAPS)
        (self.folder / "app").mkdir()
        for name, text in {"groups": "0::/app", "cpu.max": "25000 100000", "cpu.stat": "usage_usec 0\nnr_periods 0", "app/cpu.max": "max 100000"}.items():
            (self.folder / name).write_text(f"{text}\n")
        script = f'mount --bind {self.folder} /sys/fs/cgroup; mount --bind {self.folder}/groups /proc/$$/cgroup; exec "$@"'
        used, elapsed, threads = self.why(node, wrapper=["unshare", "--mount", "sh", "-ec", script, "sh"])
        self.assertEqual(threads, 1)
        self.assertLess(used, elapsed / 4)

    def test_we_yield_to_a_node_that_needs_the_processor(self):
        one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
        node = self.node(wrapper=one_core)
        node.ask(f"{HEAPS}, busy:start(spinning, 64)")
        wait_for(lambda: used_seconds(node.pid))

        def our_share(*flags):
            before = used_seconds(node.pid)
            ours, _, _ = self.why(node, *flags, wrapper=one_core)
            return ours / (ours + used_seconds(node.pid) - before)

        self.assertLess(our_share(), 0.1)
        self.assertGreater(our_share("--hurry"), 0.2)

"""What the probe costs a node, beside heaptrack."""

import subprocess
import time
from pathlib import Path
from statistics import median

from harness import PLAIN_BEAMHEAP, SCRATCH, Node, wait_for
from measuring import RELEASE, report
from tracing import Trace

PAIRS = 61
LONG_PAIRS = 7
LONG_SECONDS = 5.5
WORKLOADS = ("messages", "ets")
MODES: list[tuple[str, list[str], int]] = [("nothing", [], 0), ("--min-size 30M", ["--min-size", "30M"], 2), ("--leaks", ["--leaks"], 5)]


def cpu_seconds(pids: list[int]) -> float:
    # The kernel's name for the CPU clock of a whole process, as clock_getcpuclockid makes it.
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def cost(node: Node, workload: str, *tracers: int, times: int = 1) -> float:
    before = cpu_seconds([node.pid, *tracers])
    node.ask(f"work:run({workload}, {times})")
    return cpu_seconds([node.pid, *tracers]) - before


def traced_cost(node: Node, workload: str, flags: list[str]) -> float:
    if not flags:
        return cost(node, workload)
    with Trace(node.pid, *flags, program=PLAIN_BEAMHEAP) as trace:
        cost(node, workload)  # the probe's tables and the tracer's names fill once
        seconds = cost(node, workload, trace.process.pid)
        trace.stop()
    return seconds


def added_percent(node: Node, workload: str, flags: list[str]) -> float:
    ratios = []
    for pair in range(PAIRS):
        # Which of the two goes first alternates.
        order: list[list[str]] = [flags, []] if pair % 2 else [[], flags]
        first, second = (traced_cost(node, workload, each) for each in order)
        ratios.append(first / second if pair % 2 else second / first)
    return 100 * (median(ratios) - 1)


def heaptrack_percent(workload: str) -> float:
    """It hooks malloc alone, so it sees the VM's blocks only with the VM's allocators turned off."""
    with Node(RELEASE, ["+S", "1:1", "+Mea", "min"]) as node:
        alone = median(cost(node, workload) for _ in range(7))
        with subprocess.Popen(["heaptrack", "-o", SCRATCH / "heaptrack", "-p", str(node.pid)], stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL, text=True, env={"PATH": "/usr/bin:/bin"}) as tracker:
            wait_for(lambda: "injection finished" in tracker.stdout.readline() if tracker.stdout else False)
            assert "heaptrack" in Path(f"/proc/{node.pid}/maps").read_text()
            tracked = median(cost(node, workload) for _ in range(3))
            node.process.kill()
            tracker.communicate()
    return 100 * (tracked / alone - 1)


def overhead() -> list[bool]:
    results = []
    for workload in WORKLOADS:
        with Node(RELEASE, ["+S", "1:1"]) as node:
            cost(node, workload)
            added = [(name, added_percent(node, workload, flags), target) for name, flags, target in MODES]
        figures = ", ".join(f"{name} {percent:+.1f}%" + (f" (target {target})" if target else "") for name, percent, target in added)
        results.append(report(f"{workload}, added CPU: {figures}; heaptrack {heaptrack_percent(workload):+.0f}%",
                              all(percent <= target for _, percent, target in added if target)))
    return results


def long_traced_cost(node: Node, times: int) -> tuple[float, float]:
    """Of the work, and of attaching before it."""
    before = cpu_seconds([node.pid])
    with Trace(node.pid, "--leaks", program=PLAIN_BEAMHEAP) as trace:
        attaching = cpu_seconds([node.pid, trace.process.pid]) - before
        seconds = cost(node, "compiler", trace.process.pid, times=times)
        trace.stop()
    return seconds, attaching


def compiler_overhead() -> list[bool]:
    ratios, attaching = [], []
    with Node(RELEASE, ["+S", "1:1"]) as node:
        times = int(LONG_SECONDS / min(cost(node, "compiler") for _ in range(20))) + 1
        plain = cost(node, "compiler", times=times)
        for _ in range(LONG_PAIRS):
            traced, attached = long_traced_cost(node, times)
            before, plain = plain, cost(node, "compiler", times=times)
            ratios.append(2 * traced / (before + plain))
            attaching.append(attached)
    percent = 100 * (median(ratios) - 1)
    return [report(f"the compiler for {plain:.1f} s, added CPU: --leaks {percent:+.1f}% (target 3), from {100 * (min(ratios) - 1):+.1f} to "
                   f"{100 * (max(ratios) - 1):+.1f}%; attaching takes {1000 * median(attaching):.0f} ms", percent <= 3)]


PARTS = [overhead, compiler_overhead]

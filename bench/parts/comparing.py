"""What `diff` and `top` cost on a node of 200,000 processes."""

import json
import os
import subprocess
import time
from pathlib import Path

from harness import MIB, PLAIN_BEAMHEAP, SCRATCH, Node, command, environment, run
from measuring import RELEASE, report, typical

WATCHED_SECONDS = 60


def difference() -> list[bool]:
    old, new = SCRATCH / "old.snap", SCRATCH / "new.snap"
    with Node(RELEASE, ["+P", "400000"]) as node:
        node.incident("many_procs", megabytes=100)
        run("snap", node.pid, "-o", old, program=PLAIN_BEAMHEAP)
        node.ask("grower:crowd(20000)")
        run("snap", node.pid, "-o", new, program=PLAIN_BEAMHEAP)
    why, diff = typical("why", new), typical("diff", old, new)
    return [report(f"{diff.answer['new_process_count']:,} processes: diff {diff.seconds:.2f} s in {diff.peak_bytes // MIB} MiB, "
                   f"why {why.seconds:.2f} s: {diff.seconds / why.seconds:.1f} times (at most 3)",
                   diff.seconds <= 3 * why.seconds and diff.answer["findings"][0]["kind"] == "process_count")]


def cpu_seconds(pid: int) -> float:
    """Its own, and that of the children which have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def watched(node: Node) -> list[bool]:
    """From the first frame that has a ledger, so that starting does not count."""
    with subprocess.Popen(command("top", node.pid, "--json", "--every", "1s", program=PLAIN_BEAMHEAP),
                          env=environment(), stdout=subprocess.PIPE) as top:
        assert top.stdout
        frames = map(json.loads, top.stdout)
        count = next(frame for frame in frames if frame["ledger"])["process_count"]
        start, spent, readings = time.monotonic(), cpu_seconds(top.pid), 0
        while time.monotonic() < start + WATCHED_SECONDS:
            next(frames)
            readings += 1
        seconds = time.monotonic() - start
        share = (cpu_seconds(top.pid) - spent) / seconds
        top.terminate()
        peak = os.wait4(top.pid, 0)[2].ru_maxrss * 1024  # of it or of the child that reads the ledger
    return [report(f"top on {count:,} processes: {share:.1%} of a core (under 10%), a reading every {seconds / readings:.1f} s, "
                   f"{peak // MIB} MiB at most (under 256)", share < 0.1 and peak < 256 * MIB)]


def live_view() -> list[bool]:
    with Node(RELEASE, ["+P", "400000"]) as node:
        node.ask("grower:crowd(10000)")
        results = watched(node)
    with Node(RELEASE, ["+P", "400000"]) as node:
        node.incident("many_procs", megabytes=100)
        return results + watched(node)


PARTS = [difference, live_view]

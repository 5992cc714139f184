"""What the flight recorder costs, how soon it notices, and that it does not cry wolf."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import Any

from harness import MIB, PLAIN_BEAMHEAP, SCRATCH, Node, command, query
from measuring import RELEASE, RUNS, report

COST_SECONDS = 60
CALM_SECONDS = 600


@contextmanager
def recording(node: Node) -> Iterator[tuple[Any, Path]]:
    folder = Path(mkdtemp(dir=SCRATCH))
    with subprocess.Popen(command("watch", node.pid, "--out", folder, "--metrics", folder / "beamheap.prom", "--json",
                                  program=PLAIN_BEAMHEAP), stdout=subprocess.PIPE, encoding="utf-8") as watcher:
        try:
            yield watcher, folder
        finally:
            watcher.terminate()


def processor_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def peak_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def notice(node: Node, watcher: Any) -> tuple[float, bool]:
    """From the request that starts the spike until we have read of the trigger; and whether it names the process."""
    pid = node.ask("P = spawn(sudden_spike, connection, [])")
    start = time.monotonic()
    node.ask("P ! {fetch_all, 100 bsl 20}, ok")
    trigger = next(event for line in watcher.stdout if (event := json.loads(line))["event"] == "trigger")
    return time.monotonic() - start, trigger["pid"] == pid


def watch_cost() -> list[bool]:
    results = []
    for count, most_percent in ((10_000, 1), (200_000, 2)):
        with Node(RELEASE, ["+P", "400000"] if count > 10_000 else []) as node:
            node.incident("many_procs", megabytes=count // 2000)
            with recording(node) as (watcher, _):
                time.sleep(COST_SECONDS)
                percent, peak = 100 * processor_seconds(watcher.pid) / COST_SECONDS, peak_bytes(watcher.pid)
                seconds, is_named = notice(node, watcher)
        results += [report(f"{count:,} processes: watch takes {percent:.2f}% of a core, its start included "
                           f"(at most {most_percent}), and {peak / MIB:.1f} MiB (at most 32 MB)",
                           percent <= most_percent and peak <= 32e6),
                    report(f"{count:,} processes: a spike triggers after {seconds * 1000:.0f} ms (at most 500), and "
                           f"its process is {'' if is_named else 'not '}named", seconds <= 0.5 and is_named)]
    return results


def watch_spike() -> list[bool]:
    delays, told = [], 0
    for _ in range(RUNS):
        with Node(RELEASE) as node:
            node.ask("[spawn(sudden_spike, connection, []) || _ <- lists:seq(1, 49)], ok")
            with recording(node) as (watcher, folder):
                time.sleep(2)
                delays.append(notice(node, watcher)[0])
                time.sleep(max(0, 3 - delays[-1]))
                node.process.kill()
                watcher.wait()
        finding = query("why", folder, program=PLAIN_BEAMHEAP)["findings"][0]
        told += finding["frame"]["function"] == "paginate" and "{row,_,_}" in " ".join(finding["evidence"])
    return [report(f"sudden_spike: the trigger comes after {median(delays) * 1000:.0f} ms, and at worst "
                   f"{max(delays) * 1000:.0f} (at most 500)", max(delays) <= 0.5),
            report(f"sudden_spike: after kill -9, why names the function and the records in {told} of {RUNS} runs",
                   told == RUNS)]


def watch_calm() -> list[bool]:
    with Node(RELEASE) as node:
        node.incident("healthy", megabytes=100)
        with recording(node) as (watcher, folder):
            time.sleep(CALM_SECONDS)
            percent = 100 * processor_seconds(watcher.pid) / CALM_SECONDS
            answer = query("why", folder, program=PLAIN_BEAMHEAP)
    story = answer["story"]
    stored = sum(os.path.getsize(path) for path in folder.iterdir())
    return [report(f"{CALM_SECONDS // 60} minutes on healthy: {len(story['events'])} triggers and "
                   f"{len(answer['findings'])} findings in {story['sample_count']} samples, for {percent:.2f}% of a core "
                   f"and {stored // 1024} KiB", not story["events"] and not answer["findings"])]


PARTS = [watch_cost, watch_spike, watch_calm]

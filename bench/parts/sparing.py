"""What reading costs a node."""

import json
import os
import time
from typing import Any

import cgroups
from harness import MIB, PLAIN_BEAMHEAP, SCRATCH, Node, by, erl_pid, run
from measuring import RELEASE, RUNS, measure, report

LATENESS = "[busy:lateness(T) || T <- Tickers]"
KINDS = ("churning", "spinning", "collecting", "growing", "recursing", "recursing_with_garbage")
HEAPS = "[load:indexed_rows(16 bsl 20) || _ <- lists:seq(1, 4)], grower:crowd(20000)"
TRIES = 20


def rows(answer: Any) -> tuple[int, int]:
    shape = by("shape", answer["shapes"]).get("{row,_,_}", {"count": 0, "retained_bytes": 0})
    return shape["count"], shape["retained_bytes"]


def is_like(answer: Any, frozen: Any, kind: str) -> bool:
    if kind != "growing":
        return rows(answer) == rows(frozen) != (0, 0)
    # The two are of different times, so each is held against the number in its own newest row.
    for copy in (answer, frozen):
        numbers = [int(row["sample"].split(",")[1]) for row in copy["holders"] if (row["sample"] or "").startswith("[{row,")]
        count, retained = rows(copy)
        if count not in (max(numbers, default=-1), 500 * MIB // 64 * 4 // 5) or retained != 48 * count:
            return False
    return True


def harm() -> list[bool]:
    results = []
    for kind in KINDS:
        with Node(RELEASE) as node:
            pid = node.ask(f"Tickers = [busy:start_ticker(N) || N <- [1, 2]], busy:start({kind}, 500 bsl 20)")
            node.ask(f"{LATENESS}, timer:sleep(3000)")
            undisturbed = node.ask(LATENESS)
            reading = measure("proc", node.pid, pid, "--show-data")
            snap = measure("snap", node.pid, "--process", pid, "-o", SCRATCH / "busy.snap")
            lateness = node.ask(LATENESS)
            frozen = measure("proc", node.pid, pid, "--show-data", "--freeze").answer
            node.ask(f"exit({erl_pid(pid)}, kill)")
        stored = measure("proc", SCRATCH / "busy.snap", pid, "--show-data").answer
        are_sound = is_like(reading.answer, frozen, kind) and is_like(stored, frozen, kind)
        sources = [reading.answer["source"], snap.answer["source"]]
        results.append(report(
            f"{kind}: tickers {lateness[0]:.0f} and {lateness[1]:.0f} ms late (under 150; "
            f"{undisturbed[0]:.0f} and {undisturbed[1]:.0f} ms when not read), "
            f"pause {max(source['pause_ms'] for source in sources):.0f} ms, "
            f"parked {max(source['parked_total_ms'] for source in sources):.0f} ms, proc {reading.seconds:.1f} s, "
            f"snap {snap.seconds:.1f} s in {snap.peak_bytes // MIB} MiB (under 320), "
            f"copies {'match' if are_sound else 'DIFFER FROM'} a frozen one",
            # A ticker that the node itself makes too late cannot tell.
            all(late < 150 or alone >= 150 for late, alone in zip(lateness, undisturbed)) and min(lateness) < 150
            and are_sound and snap.peak_bytes < 320 * MIB))
    return results


def first_try() -> list[bool]:
    results = []
    for kind in (*KINDS, "decoding"):
        with Node(RELEASE) as node:
            pid = node.ask(f"busy:start({kind}, 48 bsl 20)")
            readings = [measure("proc", node.pid, pid) for _ in range(TRIES)]
        read = sum(reading.answer["source"]["complete"] for reading in readings)
        parked = max(reading.answer["source"]["parked_total_ms"] for reading in readings)
        results.append(report(f"{kind}, 48 MiB: read at the first try {read} times of {TRIES} (at least {TRIES - 1}), in "
                              f"{max(reading.seconds for reading in readings):.1f} s at most; parked {parked:.0f} ms at most (1000)",
                              read >= TRIES - 1 and parked <= 1000))
    return results


def throughput() -> list[bool]:
    """Each reading lies between two spells without one, since the machine's own speed drifts."""
    two_cores = ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
    with Node(RELEASE, wrapper=two_cores) as node:
        node.ask(f"{HEAPS}, Work = busy:start_workers(8), ok")

        def rate(*command: object) -> tuple[float, float]:
            start, done = time.monotonic(), node.ask("busy:work_done(Work)")
            run(*two_cores[1:], *command, program=two_cores[0])
            return (node.ask("busy:work_done(Work)") - done) / (time.monotonic() - start), time.monotonic() - start

        def kept(*flags: str) -> tuple[float, float]:
            before, (during, seconds), after = rate("sleep", 2)[0], rate(PLAIN_BEAMHEAP, "why", node.pid, *flags), rate("sleep", 2)[0]
            return 2 * during / (before + after), seconds

        share, seconds = sorted(kept() for _ in range(RUNS))[RUNS // 2]
        hurried, hurried_seconds = sorted(kept("--hurry") for _ in range(RUNS))[RUNS // 2]
    return [report(f"a node that fills two cores keeps {share:.0%} of its throughput during why, which takes {seconds:.1f} s (at least 90%); "
                   f"with --hurry {hurried:.0%} and {hurried_seconds:.1f} s", share >= 0.9)]


def quota() -> list[bool]:
    results = []
    for name, load in (("an idle node", "ok"), ("a node that uses half of it", "busy:start_pulse(2, 16)")):
        with cgroups.child_of(cgroups.own_cpu_cgroup()) as group, Node(RELEASE, wrapper=cgroups.joining(group)) as node:
            node.ask(f"{HEAPS}, Tickers = [busy:start_ticker(N) || N <- [1, 2]], {load}")
            cgroups.limit_cores(group, 0.25)
            node.ask(f"timer:sleep(500), {LATENESS}, timer:sleep(3000)")
            alone, before, start = max(node.ask(LATENESS)), cgroups.cpu_counts(group), time.monotonic()
            answer = json.loads(run(*cgroups.joining(group)[1:], PLAIN_BEAMHEAP, "why", node.pid, "--json", program="sh").stdout)
            seconds, stall, after = time.monotonic() - start, max(node.ask(LATENESS)), cgroups.cpu_counts(group)
        results.append(report(f"in a quarter of a core, {name}: why takes {seconds:.1f} s; the longest stall is {stall:.0f} ms, and {alone:.0f} ms "
                              f"without it (at most 100 more); {after['nr_throttled'] - before['nr_throttled']} of "
                              f"{after['nr_periods'] - before['nr_periods']} periods were throttled",
                              stall <= alone + 100 and answer["source"]["complete"]))
    return results


PARTS = [harm, first_try, throughput, quota]

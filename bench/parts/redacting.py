"""A redacted snapshot, beside an ordinary one of the same node."""

import resource

from harness import MIB, SCRATCH, Node
from measuring import RELEASE, RUNS, Reading, measure, report

MOST_TIMES = 4
NODES = [("16 heaps of 64 MiB", "[load:indexed_rows(64 bsl 20) || _ <- lists:seq(1, 16)], ok", 64 * MIB),
         ("one heap of 1 GiB", "load:indexed_rows(1 bsl 30)", 1024 * MIB),
         ("a 1 GB table", "load:table(set, 1000000000)", 0),
         ("200,000 processes", "incident:in_process(fun() -> many_procs:start(default, 100 bsl 20) end), ok", 0),
         ("2 million binaries of 300 bytes", "[plant:hold(fun() -> [<<N:2400>> || N <- lists:seq(1, 125000)] end) || _ <- lists:seq(1, 16)], ok", 0)]


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost(*arguments: object) -> Reading:
    """The typical run, in processor time."""
    readings = []
    for _ in range(RUNS):
        before = processor_seconds()
        readings.append(measure(*arguments, "--jobs", 2))
        readings[-1].seconds = processor_seconds() - before
    return sorted(readings, key=lambda reading: reading.seconds)[RUNS // 2]


def redaction() -> list[bool]:
    results = []
    for name, plant, heap_bytes in NODES:
        with Node(RELEASE, ["+P", "400000"]) as node:
            node.ask(plant)
            node.ask("[garbage_collect(P) || P <- processes()], ok")
            snap = cost("snap", node.pid, "-o", SCRATCH / "ordinary.snap")
            redact = cost("redact", node.pid, "-o", SCRATCH / "redacted.snap")
        allowed = 128 * MIB + 4 * heap_bytes
        results.append(report(
            f"{name}: redact {redact.seconds:.1f} s of processor time, snap {snap.seconds:.1f} s: "
            f"{redact.seconds / snap.seconds:.1f} times (at most {MOST_TIMES}); files of {redact.answer['file_bytes'] // MIB} and "
            f"{snap.answer['file_bytes'] // MIB} MiB; peak memory {redact.peak_bytes // MIB} MiB (under {allowed // MIB})",
            redact.answer["source"]["complete"] and redact.seconds <= MOST_TIMES * snap.seconds and redact.peak_bytes < allowed))
    return results


PARTS = [redaction]

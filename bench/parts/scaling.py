"""Each command on a subject and on one ten times as large. Each part needs up to 12 GB of memory, and as much disk."""

import mmap
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from harness import MIB, PLAIN_BEAMHEAP, SCRATCH, Node, run
from measuring import RELEASE, report, write_dump

# Caches hold less of a larger subject, and sorting is not quite linear.
MOST_TIME_GROWTH = 15
MOST_MEMORY_GROWTH = 11
# Shorter times are mostly noise, and count as this.
LEAST_SECONDS = 0.1
SNAPSHOT = SCRATCH / "scaling.snap"
OUTPUT = SCRATCH / "scaling.out"

# SOURCE and PROCESS stand for the subject, and for its largest process.
COMMANDS: dict[str, list[object]] = {
    "why": ["why", "SOURCE"],
    "procs": ["procs", "SOURCE"],
    "proc": ["proc", "SOURCE", "PROCESS"],
    "snap": ["snap", "SOURCE", "-o", SNAPSHOT],
    "why on the snapshot": ["why", SNAPSHOT],
    "memory": ["memory", "SOURCE"],
    "bins": ["bins", "SOURCE"],
    "ets": ["ets", "SOURCE"],
    "sql": ["sql", "SOURCE", "select count(*), sum(live_bytes) from processes"],
    "export": ["export", "SOURCE", "--format", "pprof", "-o", OUTPUT],
    "report": ["report", "SOURCE", "-o", OUTPUT],
    "redact": ["redact", SNAPSHOT, "-o", OUTPUT],
    "diff": ["diff", SNAPSHOT, "SOURCE"],
    "top": ["top", "SOURCE"],
    "watch": ["watch", "SOURCE", "--out", SCRATCH / "recording", "--for", "5s"],
    "trace": ["trace", "SOURCE", "--leaks", "--for", "1s"],
}

Subject = tuple[int | Path, str]


@contextmanager
def planted(expression: str, size: int) -> Iterator[Subject]:
    with Node(RELEASE, ["+P", "2000000"]) as node:
        yield node.pid, node.ask(expression.format(size))


@contextmanager
def dumped(size: int) -> Iterator[Subject]:
    dump, pid = write_dump(size)
    yield dump, pid
    dump.unlink()


def warm(size: int) -> None:
    """A hypervisor takes back pages that stay free for some seconds. Getting them again counts as system time."""
    if size:
        mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()


def cache(dump: Path) -> None:
    """Some kernels drop a file's pages when they have been idle for less time than it takes to write a large dump."""
    with dump.open("rb", buffering=0) as file:
        while file.read(MIB):
            pass


def costs(subject: Subject, expected_peaks: dict[str, int]) -> Iterator[tuple[str, float, int]]:
    """Processor seconds and peak bytes. A warning that names a budget means that work was left out."""
    source, process = subject
    for name, words in COMMANDS.items():
        if isinstance(source, Path) and (SNAPSHOT in words or name in ("top", "watch", "trace")):
            continue
        arguments = [{"SOURCE": source, "PROCESS": process}.get(str(word), word) for word in words]
        budget = [] if name == "trace" else ["--max-memory", "8G"]
        if isinstance(source, Path):
            cache(source)
        warm(expected_peaks.get(name, 0))
        said = run("-f", "%U %S %M", PLAIN_BEAMHEAP, *arguments, *budget, program="/usr/bin/time",
                   timeout=3600).stderr
        if "--max-" in said:
            raise AssertionError(f"{name}: {said}")
        user, system, peak = said.split()[-3:]
        yield name, float(user) + float(system), int(peak) * 1024
    SNAPSHOT.unlink(missing_ok=True)
    OUTPUT.unlink(missing_ok=True)


def compare(title: str, make: Callable[[int], AbstractContextManager[Subject]], size: int) -> list[bool]:
    with make(size // 10) as subject:
        small = list(costs(subject, {}))
    expected_peaks = {name: 10 * peak for name, _, peak in small}
    results = []
    with make(size) as subject:
        for (name, seconds, peak), (_, small_seconds, small_peak) in zip(costs(subject, expected_peaks), small):
            time_growth, memory_growth = seconds / max(small_seconds, LEAST_SECONDS), peak / small_peak
            results.append(report(
                f"{title}: {name} {seconds:.1f} s of processor in {peak // MIB} MiB; {time_growth:.1f} times the time "
                f"(at most {MOST_TIME_GROWTH}) and {memory_growth:.1f} times the memory (at most {MOST_MEMORY_GROWTH}) "
                "of a tenth", time_growth <= MOST_TIME_GROWTH and memory_growth <= MOST_MEMORY_GROWTH))
    return results


def scale_processes() -> list[bool]:
    return compare("a million processes", partial(planted, "hd([session:start(N) || N <- lists:seq(1, {})])"), 10**6)


def scale_node() -> list[bool]:
    return compare("a 10 GB node", partial(planted, "load:mixture({})"), 10**10)


def scale_dump() -> list[bool]:
    return compare("a 10 GB dump", dumped, 10**10)


def scale_heap() -> list[bool]:
    return compare("a 4 GB heap", partial(planted, "load:shared_rows({})"), 4 * 10**9)


LONG_PARTS = [scale_processes, scale_node, scale_dump, scale_heap]

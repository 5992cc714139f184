"""Reading nodes and dumps, beside the VM's own ways."""

import ctypes
import os
import re
import time
from collections.abc import Iterator
from mmap import PAGESIZE
from pathlib import Path
from statistics import median

from harness import MIB, PLAIN_BEAMHEAP, SCRATCH, Node, run
from measuring import RELEASE, RUNS, Reading, report, typical, write_dump


def speed() -> list[bool]:
    with Node(RELEASE) as node:
        pid = node.ask("P = load:indexed_rows(1 bsl 30)")
        node.ask("load:collection_seconds(P)")  # drops the garbage of building it
        collection = median(node.ask("load:collection_seconds(P)") for _ in range(RUNS))
        reading = typical("proc", node.pid, pid)
    live = reading.answer["process"]["live_bytes"]
    return [report(f"{live // MIB} MiB live: proc {reading.seconds:.2f} s, full collection {collection:.2f} s: "
                   f"{reading.seconds / collection:.1f} times (target 5)", reading.seconds <= 5 * collection),
            report(f"peak memory {reading.peak_bytes // MIB} MiB: {reading.peak_bytes / live:.2f} times the live bytes "
                   "(target 2)", reading.peak_bytes <= 2 * live)]


def cliffs() -> list[bool]:
    results = []
    for name, plant, count in [("list cells", "load:list({})", 50_000_000), ("frames", "load:stack({})", 1_000_000),
                               ("messages on the heap", "load:mailbox({}, on_heap)", 5_000_000),
                               ("messages off the heap", "load:mailbox({}, off_heap)", 5_000_000)]:
        readings = []
        for size in (count // 5, count):
            with Node(RELEASE) as node:
                readings.append(typical("proc", node.pid, node.ask(plant.format(size))))
        small, large = readings
        results.append(report(f"{count:,} {name}: {large.seconds:.2f} s in {large.peak_bytes // MIB} MiB, "
                              f"{large.seconds / small.seconds:.1f} times as long as a fifth of them (at most 7.5)",
                              large.answer["source"]["complete"] and large.seconds <= 7.5 * small.seconds))
    return results


def cores() -> list[bool]:
    with Node(RELEASE, ["+P", "400000"]) as node:
        node.ask("[load:indexed_rows(32 bsl 20) || _ <- lists:seq(1, 16)]")
        one, two = (typical("why", node.pid, "--jobs", jobs).seconds for jobs in (1, 2))
    return [report(f"16 heaps of 32 MiB: why {one:.2f} s on one thread, {two:.2f} s on two (at least 1.4 times as fast)",
                   one >= 1.4 * two)]


def footprint(reading: Reading, rss_bytes: int) -> bool:
    return report(f"peak memory {reading.peak_bytes // MIB} MiB: {reading.peak_bytes / rss_bytes:.2f} of the node's "
                  f"{rss_bytes // MIB} MiB (under 0.25)", reading.peak_bytes < rss_bytes / 4)


def against_sweep(count: int, target: int) -> list[bool]:
    with Node(RELEASE, ["+P", str(2 * count)]) as node:
        node.incident("many_procs", megabytes=count // 2000)
        sweep = median(node.ask("load:sweep_seconds()") for _ in range(RUNS))
        reading = typical("why", node.pid)
    return [report(f"{count:,} processes: why {reading.seconds:.2f} s, the node's own process_info sweep {sweep:.2f} s: "
                   f"{reading.seconds / sweep:.1f} times (target {target})", reading.seconds <= target * sweep),
            footprint(reading, reading.answer["rss_bytes"])]


def verdict() -> list[bool]:
    return against_sweep(200_000, 3)


def million() -> list[bool]:
    return against_sweep(1_000_000, 2)


def resident_spans(pid: int) -> Iterator[tuple[int, int]]:
    """The starts and ends of what is in memory, of the mappings that can be written."""
    is_present = bytes(byte >> 7 for byte in range(256))
    with open(f"/proc/{pid}/pagemap", "rb") as pagemap:
        for found in re.finditer(r"(?m)^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text()):
            first, end = (int(address, 16) // PAGESIZE for address in found.groups())
            pages = os.pread(pagemap.fileno(), (end - first) * 8, first * 8)[7::8].translate(is_present)
            for span in re.finditer(b"\1+", pages):
                yield (first + span.start()) * PAGESIZE, (first + span.end()) * PAGESIZE


def bare_copy(pid: int) -> tuple[float, int]:
    """Seconds and bytes of a process_vm_readv loop over those, into one buffer that nothing reads."""
    read = ctypes.CDLL(None).process_vm_readv
    read.restype = ctypes.c_ssize_t
    one, no_flags, vector = ctypes.c_ulong(1), ctypes.c_ulong(0), ctypes.c_size_t * 2
    buffer = ctypes.create_string_buffer(MIB)
    local = vector(ctypes.addressof(buffer), MIB)
    pieces = [vector(at, min(MIB, end - at)) for start, end in resident_spans(pid) for at in range(start, end, MIB)]
    began = time.monotonic()
    size = sum(max(read(pid, local, one, piece, one, no_flags), 0) for piece in pieces)
    return time.monotonic() - began, size


def saving() -> list[bool]:
    with Node(RELEASE) as node:
        node.ask("load:table(set, 500000000), [load:shared_rows(22000000) || _ <- lists:seq(1, 20)]")
        bare, size = sorted(bare_copy(node.pid) for _ in range(RUNS))[RUNS // 2]
        snap = typical("snap", node.pid, "-o", SCRATCH / "saved.snap")
    return [report(f"{size // MIB} MiB resident: snap {snap.seconds:.2f} s to a file of {snap.answer['file_bytes'] // MIB} MiB, "
                   f"a bare process_vm_readv loop {bare:.2f} s: {bare / snap.seconds:.2f} of its speed (target 0.5)",
                   snap.seconds <= 2 * bare)]


def tables() -> list[bool]:
    results = []
    for kind in ("set", "ordered_set"):
        with Node(RELEASE) as node:
            node.ask(f"load:table({kind}, 2000000000)")
            scan = median(node.ask("load:scan_seconds(large)") for _ in range(RUNS))
            readings = {"ets TABLE": typical("ets", node.pid, "large"), "why": typical("why", node.pid)}
        [table] = readings["ets TABLE"].answer["tables"]
        for name, reading in readings.items():
            rate = table["memory_bytes"] / reading.seconds / 1e6
            results.append(report(f"2 GB {kind}, {table['row_count']:,} rows: {name} {reading.seconds:.2f} s, {rate:.0f} MB/s "
                                  f"(target 300); {reading.seconds / scan:.1f} times the node's own ets:select_count",
                                  rate >= 300 and table["certainty"] == "measured"))
        results.append(footprint(readings["why"], readings["why"].answer["rss_bytes"]))
    return results


def seconds(*arguments: object, program: str = PLAIN_BEAMHEAP) -> float:
    start = time.monotonic()
    run(*arguments, program=program)
    return time.monotonic() - start


def dumps() -> list[bool]:
    dump = Path(os.environ.get("BEAMHEAP_DUMP") or write_dump(10**9)[0])
    size = dump.stat().st_size
    counting = median(seconds("-l", dump, program="wc") for _ in range(RUNS))
    procs, why = typical("procs", dump), typical("why", dump)
    small, pid = write_dump(3 * 10**7)
    with Node(RELEASE) as node:
        viewing = node.ask(f'load:viewer_seconds("{small}", "{pid}")')
    opening = typical("proc", small, pid).seconds
    return [*(report(f"{size // MIB} MiB dump: {name} {reading.seconds:.2f} s, wc -l {counting:.2f} s: "
                     f"{reading.seconds / counting:.1f} times (target {target})", reading.seconds <= target * counting)
              for name, reading, target in (("procs", procs, 2), ("why", why, 12))),
            report(f"peak memory {why.peak_bytes // MIB} MiB: {why.peak_bytes / size:.2f} of the file (target 0.5)",
                   why.peak_bytes <= size / 2),
            report(f"{small.stat().st_size // MIB} MiB dump, largest process: proc {opening:.2f} s, crashdump_viewer "
                   f"{viewing:.2f} s: {viewing / opening:.0f} times as fast (target 50)", viewing >= 50 * opening)]


PARTS = [speed, cliffs, cores, verdict, million, saving, tables, dumps]

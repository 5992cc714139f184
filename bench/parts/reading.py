"""Reading nodes and dumps, beside the VM's own ways."""

import json
import os
import subprocess
import time
from pathlib import Path
from statistics import median

from harness import MIB, PLAIN_BEAMHEAP, SCRATCH, Node, run
from measuring import BASELINE, RELEASE, RUNS, Reading, baseline, beside_baseline, measure, middle, report, typical, within, write_dump


def tell_work(*arguments: object) -> None:
    """What each thread does, and from that what more cores would give. It has no target."""
    build = Path(PLAIN_BEAMHEAP).parent
    subprocess.run(["cmake", "--build", build, "--target", "beamheap-counted"], check=True, stdout=subprocess.DEVNULL)
    few, many = (sorted((json.loads(run(*arguments, "--jobs", jobs, program=build / "beamheap-counted").stderr.splitlines()[-1])
                         for _ in range(RUNS)), key=lambda counts: counts["span"])[RUNS // 2] for jobs in (2, 16))
    shares = " and ".join(f"{seconds:.2f} s" for seconds in few["workers"])
    print(f"       {arguments[0]} works {few['alone']:.2f} s on one thread alone, and {shares} on two together. "
          f"That gives {few['span']:.2f} s on 2 cores, and {many['span']:.2f} s on 16", flush=True)


def speed() -> list[bool]:
    with Node(RELEASE) as node:
        pid = node.ask("P = load:indexed_rows(1 bsl 30)")
        node.ask("load:collection_seconds(P)")  # drops the garbage of building it
        collection = median(node.ask("load:collection_seconds(P)") for _ in range(RUNS))
        new, old = beside_baseline("proc", node.pid, pid)
        tell_work("proc", node.pid, pid)
    live = new.answer["process"]["live_bytes"]
    title = f"{live // MIB} MiB live: proc {new.seconds:.2f} s"
    return [within(f"{title}, a full collection {collection:.2f} s", new.seconds, collection, 3),
            within(f"{title}, {BASELINE} {old.seconds:.2f} s", new.seconds, old.seconds, 0.6),
            within(f"peak memory {new.peak_bytes // MIB} MiB, against the live bytes", new.peak_bytes, live, 1.5)]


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


def verdict() -> list[bool]:
    with Node(RELEASE, ["+P", "400000"]) as node:
        node.incident("many_procs", megabytes=100)
        new, old = beside_baseline("why", node.pid)
        tell_work("why", node.pid)
    return [within(f"200,000 processes: why {new.seconds:.2f} s, {BASELINE} {old.seconds:.2f} s", new.seconds, old.seconds, 1.1),
            within(f"peak memory {new.peak_bytes // MIB} MiB, {BASELINE} {old.peak_bytes // MIB} MiB",
                   new.peak_bytes, old.peak_bytes, 0.5)]


def million() -> list[bool]:
    with Node(RELEASE, ["+P", "2000000"]) as node:
        node.incident("many_procs", megabytes=500)
        sweep = median(node.ask("load:sweep_seconds()") for _ in range(RUNS))
        reading = typical("why", node.pid)
    return [within(f"a million processes: why {reading.seconds:.2f} s, the node's own process_info sweep {sweep:.2f} s",
                   reading.seconds, sweep, 2),
            footprint(reading, reading.answer["rss_bytes"])]


def snap_after_start(program: str) -> Reading:
    """The VM gives its cached segments back within seconds, so each run has a new node."""
    with Node(RELEASE) as node:
        node.incident("deep_handler", megabytes=400)
        return measure("snap", node.pid, "-o", SCRATCH / "saved.snap", program=program)


def saving() -> list[bool]:
    pairs = [(snap_after_start(PLAIN_BEAMHEAP), snap_after_start(baseline())) for _ in range(2 * RUNS - 1)]
    new, old = (middle(list(readings)) for readings in zip(*pairs))
    new_bytes, old_bytes = new.answer["file_bytes"], old.answer["file_bytes"]
    return [within(f"deep_handler at 400 MiB: snap {new.seconds:.2f} s, {BASELINE} {old.seconds:.2f} s", new.seconds, old.seconds, 0.5),
            within(f"its file {new_bytes // MIB} MiB, {BASELINE} {old_bytes // MIB} MiB", new_bytes, old_bytes, 0.33)]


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
    readings = {name: beside_baseline(name, dump) for name in ("procs", "why")}
    results = []
    for name, against_counting, against_baseline in (("procs", 3, 0.6), ("why", 9, 0.5)):
        new, old = readings[name]
        tell_work(name, dump)
        title = f"{size // MIB} MiB dump: {name} {new.seconds:.2f} s"
        results += [within(f"{title}, wc -l {counting:.2f} s", new.seconds, counting, against_counting),
                    within(f"{title}, {BASELINE} {old.seconds:.2f} s", new.seconds, old.seconds, against_baseline)]
    peak_bytes = readings["why"][0].peak_bytes
    small, pid = write_dump(3 * 10**7)
    with Node(RELEASE) as node:
        viewing = node.ask(f'load:viewer_seconds("{small}", "{pid}")')
    opening = typical("proc", small, pid).seconds
    return [*results, within(f"peak memory {peak_bytes // MIB} MiB, against the file", peak_bytes, size, 0.5),
            report(f"{small.stat().st_size // MIB} MiB dump, largest process: proc {opening:.2f} s, crashdump_viewer "
                   f"{viewing:.2f} s: {viewing / opening:.0f} times as fast (target 50)", viewing >= 50 * opening)]


PARTS = [speed, cliffs, cores, verdict, million, saving, tables, dumps]

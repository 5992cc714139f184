"""What the benchmarks share."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import NEWEST, PLAIN_BEAMHEAP, SCRATCH, Node, run

RELEASE = int(os.environ.get("BEAMHEAP_RELEASE", NEWEST))
RUNS = 3


@dataclass
class Reading:
    seconds: float
    peak_bytes: int
    answer: Any


def measure(*arguments: object) -> Reading:
    start = time.monotonic()
    result = run("-f", "%M", PLAIN_BEAMHEAP, *arguments, "--json", program="/usr/bin/time")
    return Reading(time.monotonic() - start, int(result.stderr.split()[-1]) * 1024, json.loads(result.stdout))


def typical(*arguments: object) -> Reading:
    return sorted((measure(*arguments) for _ in range(RUNS)), key=lambda reading: reading.seconds)[RUNS // 2]


def write_dump(size: int) -> tuple[Path, str]:
    dump = SCRATCH / f"{size}.dump"
    with Node(RELEASE, ["+P", "2000000"], {"ERL_CRASH_DUMP": str(dump), "ERL_CRASH_DUMP_SECONDS": "-1"}) as node:
        pid = node.ask(f"load:crowd({size})")
        print('erlang:halt("benchmark")', file=node.process.stdin, flush=True)
        node.process.wait()
    return dump, pid


def report(text: str, is_met: bool) -> bool:
    print(f"{'ok' if is_met else 'MISSED':7}{text}", flush=True)
    return is_met

"""What the benchmarks share."""

import functools
import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import CACHE, NEWEST, PLAIN_BEAMHEAP, ROOT, SCRATCH, Node, run

RELEASE = int(os.environ.get("BEAMHEAP_RELEASE", NEWEST))
RUNS = 3
BASELINE = "266eb45"  # the first release


@dataclass
class Reading:
    seconds: float
    peak_bytes: int
    answer: Any


@functools.cache
def baseline() -> str:
    """That release's executable, built from the repository's history."""
    folder = CACHE / f"beamheap-{BASELINE}"
    program = folder / "build" / "beamheap"
    if not program.exists():
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.run(["git", "-C", ROOT, "archive", BASELINE], check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        subprocess.run(["make", "-C", folder, "all"], check=True, stdout=subprocess.DEVNULL)
    return str(program)


def measure(*arguments: object, program: str = PLAIN_BEAMHEAP) -> Reading:
    start = time.monotonic()
    result = run("-f", "%M", program, *arguments, "--json", program="/usr/bin/time")
    return Reading(time.monotonic() - start, int(result.stderr.split()[-1]) * 1024, json.loads(result.stdout))


def middle(readings: list[Reading]) -> Reading:
    return sorted(readings, key=lambda reading: reading.seconds)[len(readings) // 2]


def typical(*arguments: object) -> Reading:
    return middle([measure(*arguments) for _ in range(RUNS)])


def beside_baseline(*arguments: object) -> tuple[Reading, Reading]:
    """This build's and the baseline's, in turns."""
    pairs = [(measure(*arguments), measure(*arguments, program=baseline())) for _ in range(2 * RUNS - 1)]
    return middle([new for new, _ in pairs]), middle([old for _, old in pairs])


def within(text: str, figure: float, other: float, target: float) -> bool:
    return report(f"{text}: {figure / other:.2f} times (target {target:g})", figure <= target * other)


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

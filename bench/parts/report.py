"""The report of a node with very many processes: its size, its cost, and how soon a browser shows it."""

import json
from statistics import median

from browsing import browse
from harness import SCRATCH, Node
from measuring import RELEASE, RUNS, measure, report


def page() -> list[bool]:
    path = SCRATCH / "report.html"
    with Node(RELEASE, ["+P", "400000"]) as node:
        node.incident("many_procs", megabytes=100)
        # In turns, so that both meet the same load.
        pairs = [(measure("why", node.pid).seconds, measure("report", node.pid, "-o", path).seconds) for _ in range(2 * RUNS - 1)]
    why, writing = (median(seconds) for seconds in zip(*pairs))
    size = path.stat().st_size
    visits = [json.loads(browse({path: {"timing": None}})) for _ in range(RUNS)]
    opening, slowest = (median(visit[key] for visit in visits) / 1000 for key in ("opening", "slowest"))
    return [report(f"200,000 processes: the report is {size / 1e6:.1f} MB (under 10)", size < 10**7),
            report(f"report {writing:.2f} s, why {why:.2f} s: {writing / why:.2f} times (at most 2)", writing <= 2 * why),
            report(f"Chromium paints it after {opening:.2f} s, and its slowest view in {slowest:.2f} s more (together at most 2)",
                   opening + slowest <= 2)]


PARTS = [page]

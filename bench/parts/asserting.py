"""What `assert_no_leak` takes on a small function."""

import statistics

from harness import PLAIN_BEAMHEAP, SCRATCH, Node
from measuring import RELEASE, RUNS, report, typical
from package import compiled_package


def assertion() -> list[bool]:
    """A pass takes four snapshots and reads them, and a failure takes one more and reads them twice."""
    with Node(RELEASE, ["-pa", compiled_package(RELEASE)], {"BEAMHEAP_PATH": PLAIN_BEAMHEAP, "TMPDIR": str(SCRATCH)}) as node:
        snap = typical("snap", node.pid, "--freeze", "--hurry", "-o", SCRATCH / "small.snap").seconds
        results = []
        for variant, verdict, most in (("fix", "ok", 10), ("leak", "failed", 20)):
            runs = [node.ask(f"timer:tc(leaks, judge, [table_row, {variant}])") for _ in range(RUNS)]
            seconds = statistics.median(time for time, _ in runs) / 1e6
            results.append(report(f"no_leak on a {variant}: {seconds:.2f} s, {seconds / snap:.1f} times a snapshot (at most {most})",
                                  seconds <= most * snap and all(verdict in answer for _, answer in runs)))
    return results


PARTS = [assertion]

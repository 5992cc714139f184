"""SQL and the exports on a node of very many processes, beside the commands that read as much."""

from harness import MIB, SCRATCH, Node
from measuring import RELEASE, measure, report, typical

JOINS = {"with themselves on pid": "processes a JOIN processes b USING (pid)",
         "on a name that most lack": "processes a JOIN processes b USING (name, status)",
         "with their groups and tables": "processes p JOIN groups g ON g.initial_call = p.origin LEFT JOIN tables t ON t.owner = p.pid"}


def queries() -> list[bool]:
    with Node(RELEASE, ["+P", "400000"]) as node:
        node.incident("many_procs", megabytes=100)
        procs, why = (typical(name, node.pid).seconds for name in ("procs", "why"))
        # Each has its peer, and the most that it may take beside that.
        cases = [("a sum over processes", ("sql", "SELECT sum(memory_bytes) FROM processes"), "procs", procs, 1.5),
                 *((f"a join {name}", ("sql", f"SELECT count(*) FROM {text}"), "why", why, 3) for name, text in JOINS.items()),
                 ("the holders of one process", ("sql", "SELECT * FROM holders WHERE pid = '<0.0.0>'"), "procs", procs, 0.75),
                 ("a join with all their holders", ("sql", "SELECT count(*) FROM processes JOIN holders USING (pid)"), "why", why, 15),
                 ("pprof", ("export", "--format", "pprof", "-o", SCRATCH / "profile"), "why", why, 6),
                 ("ndjson for a fleet", ("export", "--format", "ndjson", "-o", SCRATCH / "rows", "--tables",
                                         "source,totals,ledger,groups,group_shapes,tables,findings"), "why", why, 5),
                 ("sqlite, all tables", ("export", "--format", "sqlite", "-o", SCRATCH / "database"), "why", why, 25)]
        results = []
        for name, (command, *arguments), peer, seconds, most in cases:
            reading = measure(command, node.pid, *arguments)
            results.append(report(f"200,000 processes, {name}: {reading.seconds:.2f} s in {reading.peak_bytes // MIB} MiB, "
                                  f"{reading.seconds / seconds:.1f} times {peer} (at most {most})", reading.seconds <= most * seconds))
    return results


PARTS = [queries]

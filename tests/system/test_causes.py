"""Nodes with one fault each, and healthy ones that look like them. See tests/incidents/README.md."""

import unittest

from harness import IS_LONG, RELEASES, Case, query, run
from scoring import ROWS, Incident, is_quiet, release_of

# These are in CI, and the rest are for the long run. None of them comes and goes.
# With those of Sources, they have every cause but formatting_a_report.
SPREAD = {
    "Holders": ["dead_pid_rows", "orphan_heartbeats", "monitor_per_call", "request_cache", "unacked_queue", "paged_scan",
                "done_callbacks", "synced_clients", "xml_charlists"],
    "Backlogs": ["slow_consumer", "call_chain", "stalled_subscriber", "socket_buffers", "retry_stack"],
    "Allocators": ["purged_sessions", "codec_leak", "late_fragments"],
    "Twins": ["fine_presence", "fine_shards", "fine_shared", "fine_lines", "fine_long_polls", "fine_vectors", "fine_roomy"],
}
OVER = "10s" if IS_LONG else "3s"


def brief(findings):
    return "\n".join(f"{finding['severity']} {finding['kind']} {finding['cause']}: {finding['summary']}" for finding in findings)


class IncidentCase(Case):
    def incident(self, name, scale=None):
        if release_of(name) not in RELEASES:
            self.skipTest(f"OTP {release_of(name)} is not installed")
        return self.enterContext(Incident(name, scale))

    def check_marks(self, name):
        node = self.incident(name)
        plain = query("why", node.pid)["findings"]
        if node.is_healthy:
            self.assertTrue(is_quiet(plain), brief(plain))
            over = query("why", node.pid, "--over", OVER)["findings"]
            self.assertTrue(is_quiet(over), brief(over))
            return
        self.assertTrue(node.is_named(plain), brief(plain))
        if not node.is_explained(plain):
            over = query("why", node.pid, "--over", OVER)["findings"]
            self.assertTrue(node.is_explained(over), brief(over))


def define(title, names):
    """A class with a test for each node."""
    tests = {f"test_{name}": lambda self, name=name: self.check_marks(name) for name in names}
    return type(title, (IncidentCase,), {**tests, "__module__": __name__})


globals().update({title: define(title, names) for title, names in SPREAD.items()})
Rest = unittest.skipUnless(IS_LONG, "for the long run")(
    define("Rest", [name for name in ROWS if not any(name in names for names in SPREAD.values())]))


class Sources(IncidentCase):
    """Each source that holds the evidence gives the cause that the live node does."""

    def check_sources(self, name, in_dump=True):
        early, snapshot, redacted = (self.folder / f"{each}.snap" for each in ("early", "node", "redacted"))
        with self.incident(name, scale=2) as young:
            run("snap", young.pid, "-o", early)
        node = self.incident(name)
        answers = {"live": query("why", node.pid)}
        self.assertTrue(node.is_named(answers["live"]["findings"]), brief(answers["live"]["findings"]))
        run("snap", node.pid, "-o", snapshot)
        if in_dump:
            answers["dump"] = query("why", node.crash())
        node.close()
        run("redact", snapshot, "-o", redacted)
        answers.update(snapshot=query("why", snapshot), redacted=query("why", redacted), diff=query("diff", early, snapshot))
        for source, answer in answers.items():
            with self.subTest(source):
                self.assertEqual([first["cause"] for first in answer["findings"][:1]], [node.row["cause"]], brief(answer["findings"]))

    def test_ended_processes(self):
        self.check_sources("credit_dictionary")

    def test_unmatched_messages(self):
        self.check_sources("stray_results")

    def test_generated_names(self):
        self.check_sources("worker_names")

    def test_copies(self):
        self.check_sources("routes_copy")

    def test_slices(self):
        """A dump has no rows of tables."""
        self.check_sources("link_slices", in_dump=False)

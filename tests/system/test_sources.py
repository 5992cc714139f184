"""Each kind of source gives the node's answer, or says that it cannot."""

import itertools
import re

from browsing import data_of
from harness import MIB, NEWEST, RELEASES, build_nif, findings, is_installed, query, run
from test_core import SMALL, gcore
from test_dump import DumpCase


def incident(name, variant="default", megabytes=10):
    return f"incident:in_process(fun() -> {name}:start({variant}, {megabytes} bsl 20) end), ok"


# For each node, the kinds of finding that it is given.
TROUBLES = [
    {"mailbox": incident("mailbox_flood", "on_heap"),
     "monitors": "T = plant:hold(fun() -> ok end), plant:live(plant:hold(fun() -> plant:monitor_often(T, 100000) end))",
     "garbage": "plant:hold(fun() -> length(lists:seq(1, 1500000)) end)",
     "process_heap": incident("deep_handler"),
     "process_count": incident("many_procs", megabytes=5),
     "timers": incident("process_gap", "timers"),
     "preallocated": "ok"},
    {"duplicates": "incident:in_process(fun() -> L = lists:seq(1, 30000), [plant:live(plant:hold(fun() -> L end)) || _ <- lists:seq(1, 30)] end)",
     "ets_table": incident("ets_runaway", megabytes=25),
     "persistent_terms": "stores:owner(fun() -> persistent_term:put(k, lists:seq(1, 1000000)) end)",
     "atoms": 'stores:owner(fun() -> [list_to_atom("user_" ++ integer_to_list(N)) || N <- lists:seq(1, 45000)], ok end)',
     "ports": "stores:owner(fun() -> stores:stuck_socket(30 bsl 20) end)",
     "native": "leaky:load(), stores:owner(fun() -> [leaky:resource(40000) || _ <- lists:seq(1, 300)] end)",
     "ownerless_heap": incident("process_gap", "nif_env")},
    {"fragmentation": incident("fragmentation", megabytes=60),
     "cached_segments": "incident:in_process(fun() -> length(lists:seq(1, 1000000)) end)"},
]
# These have their own tests: the first two here, the next two of dumps alone, and the last two in test_causes.
ELSEWHERE = ["pinned_binary", "dead_binaries", "binaries", "failed_allocation", "code", "vm"]


class SourcesCase(DumpCase):
    def sources(self, node, pid=None):
        """Files of each kind. The node ends."""
        sources = {"core": gcore(node.pid, self.folder)}
        for name, flags in {"snapshot": [], "redacted": ["--redact"], **({"one": ["--process", pid]} if pid else {})}.items():
            sources[name] = self.folder / name
            run("snap", node.pid, "-o", sources[name], *flags)
        return {**sources, "dump": self.end(node)}

    def small(self, release=NEWEST, flags=()):
        return self.node(release, [*SMALL, *flags], {"MALLOC_ARENA_MAX": "1", "ERL_CRASH_DUMP": str(self.folder / "dump"), "ERL_CRASH_DUMP_SECONDS": "-1"})


class Findings(SourcesCase):
    def check(self, node, pid, *kinds):
        self.assertLessEqual(set(kinds), {finding["kind"] for finding in query("why", node.pid, "--limit", 0)["findings"]})
        problems = {finding["kind"] for finding in findings(query("why", node.pid, "--limit", 0)) if finding["severity"] == "problem"}
        sources = self.sources(node, pid)
        for name, source in sources.items():
            with self.subTest(kinds=kinds, source=name):
                answer = query("why", source, "--limit", 0)
                self.assertLessEqual(set(kinds), {finding["kind"] for finding in answer["findings"]} | set(answer["unjudged"]))
                self.assertLessEqual({finding["kind"] for finding in findings(answer) if finding["severity"] == "problem"}, problems)
                self.assertEqual("lacks the facts to judge" in run("why", source).stdout, name in ("one", "dump"))
        return sources

    def test_binaries_of_one_process(self):
        for kind in ("pinned_binary", "dead_binaries"):
            node = self.small()
            sources = self.check(node, node.incident(kind)["pid"], kind)
            [finding] = query("why", sources["one"])["findings"]
            self.assertEqual((finding["kind"], finding["severity"], finding["command"].split()[1]), (kind, "problem", "proc"))

    def test_a_shared_binary_cannot_be_judged_from_one_holder(self):
        node = self.small()
        pid = node.ask("""Me = self(), spawn(fun() -> <<Part:100/binary, _/binary>> = binary:copy(<<1>>, 20 bsl 20),
            Me ! [plant:hold(fun() -> Part end) || _ <- [1, 2]] end), receive [Pid, _] -> timer:sleep(50), Pid end""")
        self.check(node, pid, "pinned_binary")

    def test_resources_in_use_are_not_taken_for_dead_binaries(self):
        build_nif(NEWEST, "leaky")
        node = self.small()
        pid = node.ask(TROUBLES[1]["native"])
        dump = self.end(node)
        run("redact", dump, "-o", self.folder / "redacted")
        for source in (dump, self.folder / "redacted"):
            [finding] = findings(query("why", source))
            self.assertEqual((finding["kind"], finding["pid"], finding["has_fix"]), ("native", pid, False))
            self.assertIn("holds 300 NIF resources", finding["summary"])

    def test_every_kind(self):
        """The kinds come from the program, so a new one needs its trouble here."""
        for troubles in TROUBLES:
            build_nif(NEWEST, "leaky"), build_nif(NEWEST, "process_gap")
            node = self.small(flags=["+t", "65536", "+P", "2000000", "+MMmcs", "30"])
            [node.ask(expression) for expression in troubles.values()]
            self.check(node, None, *troubles)
        self.assertEqual(set(query("help")["findings"]), {*itertools.chain(*TROUBLES), *ELSEWHERE})


class Figures(SourcesCase):
    def test_report_agrees_with_diff(self):
        node = self.small()
        sources = self.sources(node, node.incident("pinned_binary")["pid"])
        for old, new in itertools.permutations(sources.values(), 2):
            with self.subTest(old=old.name, new=new.name):
                run("report", old, new, "-o", self.folder / "page")
                shown, printed = data_of(self.folder / "page")["growth"], query("diff", old, new)
                times = [printed[side]["taken_at"] for side in ("old_source", "source")]
                if None not in times and times[0] > times[1]:
                    printed = query("diff", new, old)
                for answer in (shown, printed):
                    self.assertEqual([finding["kind"] for finding in findings(answer)], [])
                self.assertEqual(*([(row["pid"], row["growth_bytes"]) for row in answer["processes"]] for answer in (shown, printed)))

    def test_binaries_that_differ_only_in_the_middle(self):
        node = self.small()
        node.ask("""[ets:new(Name, [named_table]) || Name <- [differ, same]],
            [ets:insert(Name, {N, <<0:16000, (N * Step):32, 0:16000>>}) || {Name, Step} <- [{differ, 1}, {same, 0}], N <- lists:seq(1, 2000)], ok""")
        run("snap", node.pid, "--redact", "-o", self.folder / "redacted")
        for source in (node.pid, self.folder / "redacted"):
            self.assertEqual([[row["distinct_count"] for row in query("ets", source, name)["repeats"]] for name in ("differ", "same")], [[], [1]])

    def test_lists_of_a_table_that_are_cut_short(self):
        node = self.small()
        node.ask("ets:new(motley, [named_table]), [ets:insert(motley, {N, {list_to_atom([$a | integer_to_list(N)]), 1}}) || N <- lists:seq(1, 9000)], ok")
        self.assertEqual(query("ets", node.pid, "motley")["warnings"], [])
        self.assertRegex(" ".join(query("ets", node.pid, "motley", "--max-memory", "32M")["warnings"]), "motley has too many different shapes")

    def test_binaries_that_a_dump_lacks_are_unknown(self):
        node = self.small(RELEASES[0])
        pids = [node.incident(name)["pid"] for name in ("pinned_binary", "dead_binaries")]
        pids.append(node.ask("plant:hold(fun() -> binary:copy(<<1>>, 1 bsl 20) end)"))
        dump = self.end(node)
        self.assertEqual([query("proc", dump, pid)["process"]["binary_bytes"] for pid in pids], [None, None, MIB])

    def test_the_parts_of_processes_used_add_up(self):
        node = self.small()
        node.incident("mailbox_flood", "on_heap")
        sentence = re.search(r"processes_used, (.*?) of ownerless heap", " ".join(run("why", self.end(node)).stdout.split()))[1]
        whole, *parts = (float(number) * 1024 ** "BKM".index(unit) for number, unit in re.findall(r"([\d.]+) ([BKM])", sentence))
        self.assertAlmostEqual(sum(parts), whole, delta=MIB / 5)

    def test_the_frame_of_the_running_process_counts_once(self):
        (self.folder / "ender.erl").write_text("""-module(ender). -export([go/0]).
            go() -> register(ender, self()), Kept = lists:seq(1, 99), receive after 50 -> ok end, erlang:halt("planted"), Kept.""")
        for release in [old for old in (22, 23) if is_installed(old)] + [NEWEST]:
            dump, _ = self.crash(release, "{ok, _} = c:c(ender), spawn(ender, go, []), timer:sleep(infinity)")
            self.assertEqual(re.findall(r"(\d+)  ender:go/0\n", run("proc", dump, "ender").stdout), ["1"], release)

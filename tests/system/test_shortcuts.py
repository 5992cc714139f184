"""What is skipped on a large node to save time or memory does not change the answer."""

from harness import MIB, NEWEST, PLAIN_BEAMHEAP, Case, by, query, run
from test_dump import DumpCase

# Each has its own parent, which has ended, and some data. Some share a binary, keep a slice of one, or have a dead one.
ORPHANS = """Self = self(), Shared = binary:copy(<<"s">>, 5000),
    Data = fun(N) when N rem 100 == 0 -> binary:part(binary:copy(<<N:32>>, 2000), 8, 100);
              (N) when N rem 3 == 0 -> {Shared, binary:copy(<<N:32>>, 30)};
              (N) -> lists:seq(1, N rem 90) end,
    Pids = [begin spawn(fun() -> Self ! {started, plant:hold(fun() -> Data(N) end)} end),
                  receive {started, Pid} -> N rem 50 > 0 andalso garbage_collect(Pid), Pid end end || N <- lists:seq(1, 30000)], ok"""


class ManyProcesses(Case):
    def peak_bytes(self, *arguments):
        return int(run("-f", "%M", PLAIN_BEAMHEAP, *arguments, program="/usr/bin/time").stderr.split()[-1]) * 1024

    def test_a_sample_of_rows_gives_the_same_verdict(self):
        """With --ignore, `why` keeps a row for every process."""
        node = self.node(NEWEST, ["+P", "65536"])
        node.ask(ORPHANS)
        node.ask("Receiver = lists:nth(20002, Pids), "
                 "[erlang:send_after(3600000, Receiver, {tick, N, lists:seq(1, 20)}) || N <- lists:seq(1, 20000)], ok")
        snapshot = self.folder / "node.snap"
        run("snap", node.pid, "-o", snapshot)
        whole = query("why", snapshot, "--ignore", "atoms")
        self.assertEqual(by("kind", whole["findings"])["process_count"]["cause"], "orphans")
        self.assertRegex(by("kind", whole["findings"])["timers"]["evidence"][0], r"for <[\d.]+> \(plant:idle/1\)")
        for jobs in (1, 8):
            self.assertEqual(query("why", snapshot, "--jobs", jobs), whole)
        self.assertLess(self.peak_bytes("why", node.pid), self.peak_bytes("why", node.pid, "--ignore", "atoms") - 4 * MIB)

    def test_one_that_has_its_own_finding_does_not_stand_for_the_rest(self):
        node = self.node()
        stuck = node.ask("""[First | _] = [plant:hold(fun() -> lists:seq(N, N + 500) end) || N <- lists:seq(1, 3000)],
            [First ! {job, N} || N <- lists:seq(1, 100000)], plant:await(First)""")
        found = by("kind", query("why", node.pid)["findings"])
        self.assertEqual(found["mailbox"]["pid"], stuck)
        self.assertEqual(found["process_count"]["process_count"], 2999)
        self.assertNotEqual(found["process_count"]["pid"], stuck)

    def test_the_path_of_a_slice_in_the_last_of_many_holders(self):
        node = self.node()
        last = node.ask("""Slice = fun(Size) -> binary:part(binary:copy(<<"s">>, Size), 8, 100) end,
            [plant:hold(fun() -> {first, Slice(20000)} end) || _ <- lists:seq(1, 600)],
            plant:hold(fun() -> {last, x, Slice(30000)} end)""")
        finding = by("kind", query("why", node.pid, "--jobs", 1)["findings"])["pinned_binary"]
        self.assertEqual(finding["pid"], last)
        self.assertRegex(finding["path"], r"\.3$")


class OneLargeHeap(Case):
    def test_it_counts_among_the_holders_of_a_copy(self):
        """Without it there would be two, which is no finding."""
        node = self.node()
        node.ask("""Rows = fun() -> [{row, N} || N <- lists:seq(1, 100000)] end,
            [plant:hold(Rows) || _ <- [1, 2]], plant:hold(fun() -> {Rows(), lists:seq(1, 400000)} end), ok""")
        self.assertEqual(by("kind", query("why", node.pid)["findings"])["duplicates"]["process_count"], 3)


class ListOfADump(DumpCase):
    def test_the_first_rows_are_those_of_the_whole_list(self):
        node = self.doomed(NEWEST)
        node.ask("""sys:replace_state(global_name_server, fun(State) -> put(rows, lists:seq(1, 200000)), State end), ok""")
        dump = self.end(node)
        first, whole = (query("procs", dump, "--limit", limit) for limit in (1, 0))
        self.assertEqual(first["process_count"], len(whole["processes"]))
        self.assertEqual([(row["name"], row["application"]) for row in (first["processes"][0], whole["processes"][0])],
                         2 * [("global_name_server", "kernel")])

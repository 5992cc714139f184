"""The package's assertions fail on leaks, say where those are, and pass on their fixes."""

import os
import re
import shutil
import sys
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import IS_LONG, PLAIN_BEAMHEAP, RELEASES, Node, compiled, query, run, wait_for
from package import Packaged, compiled_package, readers

# What the report has to say of each: the subject and its growth, the place, and the kind with its cause.
TEN_LEAKS = {
    "state_list": r"data of keeper \S+ grew by 40 bytes for each call.* at state\.events, whose shape is \[\{event,_\}\].*process_heap, cause never_drained",
    "state_map": r"data of keeper .* at state\.pending, whose shape is #\{reference => atom\}.*process_heap, cause unbounded_keys",
    "table_row": r"table sessions grew by 1 row for each call.* 200 -> 400 -> 600 -> 800 .* at row, whose shape is \{integer\}.*ets_table, cause unbounded_keys",
    "processes": r"processes like \S+ \(leaks:init/1\) grew by 1 process for each call.*process_count, cause never_released",
    "ports": r"udp_inet ports grew by 1 port for each call.* is caller .*ports, cause never_released",
    "timers": r"timers with \{expire,_\} grew by 1 timer for each call.* is caller .*timers, cause never_released",
    "atoms": r"atoms grew by 1 atom for each call.* newest are user_\d+.*atoms, cause generated_names",
    "monitors": r"monitors set by caller \S+ grew by 1 monitor for each call.* on keeper .*monitors, cause never_released",
    "slices": r"data of keeper .* at state\.ids, whose shape is \[binary\].*pinned_binary, cause slices",
    "messages": r"mailbox of caller \S+ grew by 1 message for each call.* at mailbox\[\{reply,_\}\].*mailbox, cause unmatched_messages",
}
MORE_LEAKS = {
    "appended_binary": r"data of keeper \S+ grew by 5 bytes for each call.* at state\.buffer",
    "pool": r"data of processes like \S+ \(leaks:worker/2\) grew by 16 bytes for each call.* whose shape is \[atom\]",
    "rare_row": r"table errors grew by 30 rows in 600 calls",
    "long_row": r"table history grew by 16 bytes for each call.* at row\.2, ",
    "ended_subscribers": r"table subscribers grew by 1 row for each call.*Monitor each process.*cause ended_processes",
    "tables": r"tables like scratch grew by 1 table for each call.*cause never_released",
    "aliases": r"aliases of caller \S+ grew by 1 alias for each call",
    "dictionary": r"data of caller .* at dictionary\[\*\], ",
    "persistent_terms": r"key \{tenant,_\} grew by 1 term for each call",
}


def findings_in(report):
    return [" ".join(part.split()) for part in report.split("\nPROBLEM")[1:]]


class Judging(Packaged):
    def judge(self, node, name, variant, options="[]"):
        """The findings of the report, and the snapshot. An error is neither a pass nor a failure."""
        verdict = node.ask(f"leaks:judge({name}, {variant}, {options})")
        if verdict == "ok":
            return [], None
        self.assertEqual(verdict[0], "failed", verdict)
        return findings_in(verdict[1]["report"]), Path(verdict[1]["snapshot"])

    def check_leak(self, node, name):
        found, snapshot = self.judge(node, name, "leak")
        self.assertEqual(len(found), 1, found)
        if not re.search(TEN_LEAKS[name], found[0]):
            readings = [query("memory", path, program=PLAIN_BEAMHEAP) for path in sorted(snapshot.parent.iterdir())]
            self.fail(f"{found[0]} is not like {TEN_LEAKS[name]}\n"
                      f"{[(reading['warnings'], reading['ports'], reading['unexplained_bytes']) for reading in readings]}")
        shutil.rmtree(snapshot.parent)

    def check_passes(self, node, name, options="[]"):
        self.assertEqual(self.judge(node, name, "fix", options)[0], [])


class Leaks(Judging):
    def test_ten_leaks(self):
        node = self.start(PLAIN_BEAMHEAP)
        for name in TEN_LEAKS:
            with self.subTest(name):
                self.check_leak(node, name)

    def test_their_fixes_and_what_only_looks_like_a_leak(self):
        """Each list is one function. Only one member of it can have the server."""
        node = self.start(PLAIN_BEAMHEAP)
        for names in ("[state_list, table_row, processes, ports, timers, atoms, messages]", "[state_map, casts, busy_neighbour]",
                      "[monitors, pool, rare_row, long_row, ended_subscribers, tables, aliases, dictionary, persistent_terms]",
                      "[slices, brief_processes]", "garbage", "sensitive_neighbour"):
            with self.subTest(names):
                self.check_passes(node, names)
        self.assertEqual(os.listdir(self.temporary), [])

    def test_many_leaks_at_once(self):
        found, snapshot = self.judge(self.start(PLAIN_BEAMHEAP), f"[{','.join(MORE_LEAKS)}]", "leak", f'[{{snapshot_dir, "{self.folder}/a/b"}}]')
        self.assertEqual([name for name, sign in MORE_LEAKS.items() if not any(re.search(sign, each) for each in found)], [], found)
        self.assertEqual(len(found), len(MORE_LEAKS) + 1, found)
        self.assertRegex(" ".join(found), r"data of hoarder \S+ grew by 16 bytes for each call")
        self.assertEqual(snapshot.parent.parent, self.folder / "a/b")
        self.assertEqual((snapshot.stat().st_mode & 0o777, snapshot.parent.stat().st_mode & 0o777), (0o600, 0o700))

        files = sorted(snapshot.parent.iterdir())
        answer = query("rounds", *files, "--calls", 200, "--check", status=3)
        self.assertEqual((answer["round_count"], len(answer["findings"])), (3, len(found)))
        self.assertIn("Nothing grew", run("rounds", files[0], files[1], files[1], "--calls", 200, "--check").stdout)
        self.fails("rounds", *files, saying="needs --calls", status=2)
        self.fails("rounds", *files[:2], "--calls", 1, saying="usage", status=2)
        self.fails("rounds", files[0], self.node().pid, files[1], "--calls", 1, saying="not from one run")
        run("redact", files[0], "-o", self.folder / "redacted", program=PLAIN_BEAMHEAP)
        self.fails("rounds", self.folder / "redacted", *files[1:], "--calls", 1, saying="does not have all of a node")

    def test_a_cause_is_not_taken_from_other_data(self):
        [found], _ = self.judge(self.start(PLAIN_BEAMHEAP), "beside_large_state", "leak", "[{rounds, 2}]")
        self.assertRegex(found, r"16 bytes for each call.* at state\.seen, .*Note: .*Kind: process_heap The snapshots")

    def test_what_is_ignored(self):
        node = self.start(PLAIN_BEAMHEAP)
        self.assertEqual(self.judge(node, "[table_row, state_list]", "leak", "[{ignore, [sessions, keeper]}, {rounds, 2}]")[0], [])
        [found], _ = self.judge(node, "[table_row, state_list]", "leak", "[{ignore, sessions}, {rounds, 2}]")
        self.assertIn("keeper", found)

    @unittest.skipUnless(IS_LONG, "it only tries one option")
    def test_a_cache_passes_once_it_is_full(self):
        node = self.start(PLAIN_BEAMHEAP)
        self.check_passes(node, "large_cache", "[{warmup, 1000}]")
        self.assertEqual(len(self.judge(node, "large_cache", "fix")[0]), 1)

    def test_a_process_that_cannot_be_read_is_no_pass(self):
        node = self.start()
        node.ask("plant:hold(fun() -> lists:seq(1, 3000000) end), ok")
        self.fails("rounds", node.pid, node.pid, node.pid, "--calls", 1, "--max-memory", "40M", "--check", saying="cannot tell whether anything leaks")


class Retention(Judging):
    def measure(self, node, pid, limit):
        return node.ask(f'beamheap_retention:check(list_to_pid("{pid}"), {limit}, [])')

    def test_the_figure_is_the_data_its_messages_and_their_binaries(self):
        """The binary has another holder, and the process has garbage and a dead binary too."""
        node = self.start()
        pid = node.ask("""begin Whole = binary:copy(<<"x">>, 1000000), persistent_term:put(whole, Whole),
            plant:hold(fun() -> put(dead, binary:copy(<<"y">>, 50000)), put(dead, lists:seq(1, 3000)), erase(dead),
                                self() ! binary:copy(<<"z">>, 20000), put(token, binary:part(Whole, 0, 100)), lists:seq(1, 1000) end) end""")
        answer = query("proc", node.pid, pid, "--kept")
        self.assertEqual((answer["kept_binary_bytes"], answer["kept_binary_path"]), (1020000, "dictionary.token"))
        kept = answer["kept_bytes"]
        self.assertTrue(1036000 < kept < 1037000, kept)
        self.assertEqual(self.measure(node, pid, kept + 1), "ok")
        self.assertEqual(os.listdir(self.temporary), [])
        _, failure = self.measure(node, pid, kept)
        self.assertRegex(failure["report"], rf"(?s)retains {kept:,} bytes.*1,020,000 bytes, the largest part at dictionary\.token.*\[integer\]")
        self.assertEqual(query("proc", failure["snapshot"], pid, "--kept")["kept_bytes"], kept)

    def test_what_cannot_be_measured_does_not_pass(self):
        node = self.start()
        for process, expected in {"plant:hold(fun() -> process_flag(sensitive, true) end)": ("failed", "Cannot tell.*sensitive"),
                                  "nobody": ("no_process", "nobody")}.items():
            reason, message = self.refusal(node, f"beamheap_retention:check({process}, 1 bsl 40, [])")
            self.assertEqual(reason, expected[0])
            self.assertRegex(message, expected[1])


class Misuse(Judging):
    def test_without_an_executable_nothing_passes(self):
        node = self.start(self.folder / "missing")
        for call in ("no_leak(fun() -> ok end)", "retains_under(init, 1 bsl 40)"):
            self.assertEqual(node.ask(f"try beamheap_assert:{call} catch error:{{beamheap, Reason, _}} -> Reason end"), "no_executable")
        self.assertIn("missing", node.ask("begin {skip, Why} = beamheap_assert:available(), list_to_binary(Why) end"))

    def test_options_that_make_no_sense(self):
        node = self.start(PLAIN_BEAMHEAP)
        for options in ("[{calls, 0}]", "[{rounds, 1}]", "[{rounds, 8}]", "[{warmup, -1}]", "[{settle, soon}]", "[help, {rounds, 2}]", "[{cals, 5}, {rounds, 2}]"):
            self.assertEqual(self.refusal(node, f"beamheap_leak:check(fun() -> ok end, {options})")[0], "bad_argument", options)
        for call in ("beamheap_leak:check(fun(_) -> ok end, [])", 'beamheap_retention:check(init, "1M", [])'):
            self.assertEqual(self.refusal(node, call)[0], "bad_argument", call)

    def test_no_snapshot_outlasts_a_caller_that_raises_or_is_killed(self):
        node = self.start(PLAIN_BEAMHEAP)
        second = "fun() -> case put(called, true) of true -> %s; _ -> ok end end"
        self.assertEqual(node.ask(f"try beamheap_assert:no_leak({second % 'error(mine)'}, [{{warmup, 1}}]) catch error:Reason -> Reason end"), "mine")
        self.assertEqual(os.listdir(self.temporary), [])
        node.ask(f"register(caller, spawn(fun() -> beamheap_assert:no_leak({second % 'timer:sleep(infinity)'}, [{{warmup, 1}}]) end))")
        wait_for(lambda: list(self.temporary.glob("*/0.snap")))
        node.ask("exit(whereis(caller), kill)")
        wait_for(lambda: not os.listdir(self.temporary) and not readers(node))


@unittest.skipUnless(IS_LONG, "it takes half an hour of processor time")
class Repeated(Judging):
    def test_a_hundred_runs_of_each(self):
        """Twice as many nodes as cores work at once, so the machine is loaded. Every release takes its turn."""
        outcomes = Counter()
        for release in RELEASES:
            compiled(release)
            compiled_package(release)

        def one_run(number):
            release = RELEASES[number % len(RELEASES)]
            with Node(release, ["-pa", compiled_package(release)],
                      {"BEAMHEAP_PATH": PLAIN_BEAMHEAP, "TMPDIR": str(self.folder)}) as node:
                for name in TEN_LEAKS:
                    for check in (self.check_leak, self.check_passes):
                        try:
                            check(node, name)
                            outcomes[name, check.__name__] += 1
                        except AssertionError as error:
                            print(f"OTP {node.release}, {name}, {check.__name__}: {error}", file=sys.stderr)
            print(f"run {number} is done", file=sys.stderr)

        with ThreadPoolExecutor(2 * len(os.sched_getaffinity(0))) as pool:
            list(pool.map(one_run, range(100)))
        self.assertEqual(outcomes, {(name, check): 100 for name in TEN_LEAKS for check in ("check_leak", "check_passes")})

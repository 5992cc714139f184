"""Variables in paths, the paths that text shows, and where terms may be built."""

import json
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import (BEAMHEAP, DEBIAN_RELEASE, IS_LONG, NEWEST, ROOT, Case, bin_folder, by, compiled, environment,
                     on_each_release, query, run)

CELL_BYTES = 16


def variables(source, process, *flags):
    """The variable of each list in tests/fixtures/naming.erl, by its length."""
    rows = query("proc", source, process, "--limit", 0, *flags)["holders"]
    return {row["retained_bytes"] // CELL_BYTES: row["variable"] for row in rows
            if row["shape"] == "[integer]" and row["retained_bytes"] in range(101 * CELL_BYTES, 105 * CELL_BYTES, CELL_BYTES)}


def largest(source, process, *flags):
    return query("proc", source, process, *flags)["holders"][0]


def name_slots(*files):
    output = run(*files, program=str(Path(BEAMHEAP).with_name("name_slots"))).stdout
    return [json.loads(line) for line in output.splitlines()]


@on_each_release
class Variables(Case):
    def test_deep_handler(self):
        node = self.node(self.release)
        pid = node.incident("deep_handler", megabytes=1)["pid"]
        sources = [node.pid]
        for flags in ([], ["--process", pid], ["--process", pid, "--redact"]):
            sources.append(self.folder / f"{len(sources)}.snap")
            self.assertNotIn(".beam", run("snap", node.pid, *flags, "-o", sources[-1]).stderr)
        for source in sources:
            row = largest(source, pid)
            self.assertRegex(row["path"], r"^deep_handler:walk/2:44\.y\d$")
            self.assertEqual((row["variable"], row["origin"]), ("Fields", "the result of the comprehension at line 43"))
        self.assertIn("deep_handler:walk/2:44.Fields ", run("proc", sources[2], pid).stdout)
        for path in (row["path"], "deep_handler:walk/2:44.Fields", "Fields"):
            self.assertEqual(largest(sources[2], pid, "--path", path), row)

    def test_kinds_of_slot(self):
        node = self.node(self.release)
        for kind, expected in {"parts": {101: "Lines", 102: "Pair", 103: "Joined", 104: "Pair"},
                               "nested": {101: "Row", 102: "Outer", 103: "Inner", 104: "Cell"},
                               "closure": {101: "First", 102: "Second"},
                               "receiver": {102: "Table"},
                               # These cannot be told apart, and must not be guessed.
                               "one_line": {101: None, 102: None}}.items():
            with self.subTest(kind):
                found = variables(node.pid, node.ask(f"naming:start({kind})"))
                self.assertEqual({length: found.get(length, "absent") for length in expected}, expected)
        rows = query("proc", node.pid, node.ask("naming:start(closures)"))["holders"]
        self.assertEqual([row["variable"] for row in rows if row["path"].endswith(".env1")], [None])

    def test_state_of_a_process_that_entered_its_loop(self):
        node = self.node(self.release)
        self.assertIn("state.data", by("path", query("proc", node.pid, node.ask("naming:start(statem)"))["holders"]))


class DebugInfo(Case):
    def build(self, name, text, *flags):
        folder = self.folder / name / "lib" / "ebin"
        folder.mkdir(parents=True)
        (self.folder / "naming.erl").write_text(text)
        subprocess.run([bin_folder(NEWEST) / "erlc", "-W0", *flags, "-o", folder, "naming.erl"], cwd=self.folder, check=True)
        return folder

    def test_only_the_loaded_code_is_believed(self):
        text = (ROOT / "tests" / "fixtures" / "naming.erl").read_text()
        stripped = self.build("release", text)
        self.build("same", text, "+debug_info")
        self.build("other", text.replace("103", "105"), "+debug_info")
        self.build("moved", "\n" + text, "+debug_info")
        node = self.node()
        node.ask(f'code:load_file(incident), true = code:del_path("{compiled(NEWEST)}"), code:add_patha("{stripped}")')
        pid, shelf = node.ask("[naming:start(closure), naming:start(shelf)]")
        whole, one = self.folder / "whole.snap", self.folder / "one.snap"
        run("snap", node.pid, "-o", whole)
        run("snap", node.pid, "--process", pid, "-o", one)
        for source in (node.pid, whole, one):
            self.assertEqual(variables(source, pid), {101: None, 102: None})
            self.assertRegex(run("proc", source, pid).stdout, r"keep/1:\d+\.y0 \(argument 1\)")
            self.assertEqual(variables(source, pid, "--debug-info", self.folder), {101: "First", 102: "Second"})
            for name, saying in ("other", "is not the code"), ("moved", "other line numbers"):
                answer = query("proc", source, pid, "--debug-info", self.folder / name)
                self.assertEqual({row["variable"] for row in answer["holders"]}, {None})
                self.assertRegex("\n".join(answer["warnings"]), f"naming.beam .*{saying}")
        for source in (node.pid, whole):
            self.assertNotIn(".books", run("proc", source, shelf).stdout)
            self.assertIn(".books", run("proc", source, shelf, "--debug-info", self.folder / "same").stdout)
        self.fails("proc", one, pid, "--debug-info", self.folder / "absent", saying="--debug-info .*absent: No such file")


@unittest.skipUnless(shutil.which("mix"), "needs Elixir")
class Release(Case):
    def test_a_stripped_release(self):
        (self.folder / "lib").mkdir()
        shutil.copy(ROOT / "tests" / "fixtures" / "reminders.ex", self.folder / "lib")
        (self.folder / "mix.exs").write_text("""
            defmodule Reminders.MixProject do
              use Mix.Project
              def project, do: [app: :reminders, version: "1.0.0", releases: [reminders: [include_erts: false]]]
              def application, do: [mod: {Reminders, []}]
            end""")
        settings = environment(MIX_ENV="prod", HOME=str(self.folder), RELEASE_DISTRIBUTION="none", LC_ALL="C.UTF-8",
                               PATH=f"{bin_folder(DEBIAN_RELEASE)}:/bin", ERL_CRASH_DUMP_SECONDS="0")
        subprocess.run(["mix", "release"], cwd=self.folder, env=settings, check=True, stdout=subprocess.DEVNULL)
        build = self.folder / "_build"
        node = subprocess.Popen([build / "prod" / "rel" / "reminders" / "bin" / "reminders", "start"], env=settings,
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        self.addCleanup(node.communicate)
        self.addCleanup(node.kill)
        self.assertEqual(node.stdout.readline(), "ready\n")
        snapshot = self.folder / "node.snap"
        run("snap", node.pid, "-o", snapshot)
        row = largest(node.pid, "reminder")
        self.assertEqual((row["variable"], row["origin"]), (None, "argument 2 of the enclosing function"))
        for source in (node.pid, snapshot):
            self.assertEqual(largest(source, "reminder", "--debug-info", build)["variable"], "request")
            self.assertEqual(variables(source, "reporter", "--debug-info", build), {101: "row", 102: "totals", 103: "cells"})
        text = run("proc", node.pid, "reminder", "--debug-info", build).stdout
        self.assertRegex(text, r"shared by anonymous fn in Reminders\.schedule/2:\d+\.request ")
        self.assertRegex(text, r"\.tags +%MapSet\{\}\n.* \[\*\] +\{integer\}")
        self.assertRegex(text, r"%Reminders.Request\{\}\n +may be built in Reminders.request/1\n")


class Text(Case):
    def test_containers_and_records(self):
        node = self.node()
        pid = node.ask("naming:start(shelf)")
        text = run("proc", node.pid, pid, "--limit", 0).stdout
        for pattern in (r"keep/1:\d+\.Kept +#shelf\{\}", r" \.queue +queue\n.* \[\*\] +\{job,_\}", r" \.tree +gb_trees\n.* \[\*\] ",
                        r" \.books +\[#book\{\}\]", r"#book\{\}\n +may be built in naming:book/1\n"):
            self.assertRegex(text, pattern)
        self.assertRegex(text, r" \.dict +dict\n(?!.*\.9)")
        self.assertRegex(run("proc", node.pid, pid, "--path", "Kept.dict").stdout, r" \.9")
        self.assertRegex(largest(node.pid, pid, "--path", "Kept.tree[*]")["path"], r"\.y0\.tree\.2\.2$")

    def test_a_shape_that_many_functions_build_names_none(self):
        node = self.node()
        pid = node.ask("plant:hold(fun() -> [{ok, lists:seq(1, 10000)}, {ok, self()}] end)")
        self.assertNotIn("may be built", run("proc", node.pid, pid).stdout)

    def test_a_cycle_of_frames(self):
        node = self.node()
        text = run("proc", node.pid, node.ask("naming:start(cycle)")).stdout
        self.assertRegex(text, r" 5  naming:pong/1 .*\n.* 5  naming:ping/1 .*\n.*2 rows above are a cycle, 5 times")

    def test_long_paths_fit(self):
        node = self.node()
        pid = node.ask("""plant:hold(fun() -> lists:foldl(fun(N, Inner) ->
            #{list_to_atom("a_key_with_a_rather_long_name" ++ integer_to_list(N)) => Inner} end, lists:seq(1, 999), lists:seq(1, 7)) end)""")
        path = max((row["path"] for row in query("proc", node.pid, pid)["holders"]), key=len)
        self.assertGreater(len(path), 200)
        holders = run("proc", node.pid, pid, "--path", path).stdout.split("Holders")[1].split("Shapes")[0]
        self.assertLessEqual(max(map(len, holders.splitlines())), 120)
        self.assertEqual(re.sub(r"\s|\[integer\]", "", holders).count(".a_key_with_a_rather_long_name"), 7)

    def test_mnesia_rows(self):
        node = self.node()
        node.ask("""ok = mnesia:start(), {atomic, ok} = mnesia:create_table(people, [{attributes, [id, visits]}, {record_name, person}]),
                    [mnesia:dirty_write(people, {person, N, lists:seq(1, 9)}) || N <- lists:seq(1, 99)]""")
        self.assertRegex(run("ets", node.pid, "people").stdout, r"row +#person\{\}\n.* \.visits +\[integer\]")


class Shares(Case):
    """The figures for names in docs/reference/benchmarks.md, which BEAMHEAP_LONG=1 measures."""

    def test_share_that_is_named(self):
        for release in {DEBIAN_RELEASE, NEWEST}:
            library = bin_folder(release).parent / "lib" / "erlang" / "lib"
            files = [path for name in ("kernel", "ssl")[:1 + IS_LONG] for path in library.glob(f"{name}-*/ebin/*.beam")]
            slots = [slot for module in name_slots(*files) for places in module.values() for frame in places.values()
                     for slot in frame if slot]
            named = sum(variable is not None for variable, _ in slots)
            print(f"OTP {release}: {named} of {len(slots)} slots are named")
            self.assertGreater(named, 0.75 * len(slots))

    @unittest.skipUnless(NEWEST >= 28, "needs beam_debug_info")
    def test_share_that_is_right(self):
        modules = ["gen_server", "gen_statem", "supervisor", "application_controller", "code_server", "global"]
        if IS_LONG:
            modules += ["dets", "ssl_gen_statem", "mnesia_tm", "httpc_handler", "lists", "file_sorter", "logger_std_h", "epp", "zip",
                        "ssh_connection_handler", "beam_lib", "inet"]
        node = self.node()
        named, wrong = 0, []
        for module in modules:
            truth = node.ask(f'slots:build({module}, "{self.folder}")')
            [functions] = name_slots(self.folder / f"{module}.beam")
            for function, place, index, names in truth:
                frame = functions.get(function, {}).get(place)
                if frame and frame[index] and frame[index][0]:
                    named += 1
                    wrong += [(module, function, place, frame[index], names)] if frame[index][0] not in names else []
        print(f"OTP {NEWEST}: {named - len(wrong)} of {named} names are the compiler's")
        self.assertGreater(named, 1000)
        self.assertLessEqual(len(wrong), 0.005 * named, wrong)

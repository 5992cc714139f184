"""Crash dumps that real VMs write."""

import gzip
import lzma
import os
import pty
import random
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import (MIB, NEWEST, RELEASES, Case, bin_folder, by, command, environment, findings, is_installed,
                     on_each_release, query, run, wait_for)

# For releases that the fixtures do not compile on. One process holds `Terms`, and has two messages.
PLANT = """
    Large = binary:copy(<<"0123456789">>, 1000),
    Terms = [0, -1, 1 bsl 59, -(1 bsl 200), 0.1, 1.0e22, 'a b', list_to_atom("x\\n=proc:<0.7777.0>\\nState: Waiting,|"),
             list_to_atom("\\n=end\\n"), {}, #{}, <<>>, <<"small">>, Large, binary:part(Large, 7, 300), [a | b], "text",
             #{a => {1}}, maps:from_list([{N, [N]} || N <- lists:seq(1, 99)]), self(), make_ref(), fun lists:sum/1],
    ok = file:write_file("terms", term_to_binary(Terms)),
    Me = self(),
    Pid = spawn(fun() -> put(terms, Terms), put(rows, [{row, N} || N <- lists:seq(1, 5000)]), Me ! ready, timer:sleep(infinity) end),
    receive ready -> register(holder, Pid) end,
    Pid ! {job, 1}, Pid ! {job, 2},
    ets:new(cache, [named_table]), ets:insert(cache, [{N} || N <- lists:seq(1, 99)]),
    erlang:send_after(999999, holder, {retry, "ab", <<1, 2>>, #{k => 1.5}}),
    timer:sleep(50),
    io:format("~w ~w ~w", [length(processes()), element(2, process_info(Pid, memory)), 8 * ets:info(cache, memory)]),
    erlang:halt("planted")"""


class DumpCase(Case):
    def crash(self, release, expression, *flags, limits=(), **settings):
        """The dump, and what the node printed."""
        result = subprocess.run([*limits, bin_folder(release) / "erl", "+S", "2:2", *flags, "-noshell", "-eval", expression],
                                cwd=self.folder, env={"PATH": "/usr/bin:/bin", "HOME": str(self.folder), **settings},
                                stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=120)
        return self.folder / "erl_crash.dump", result.stdout

    def doomed(self, release, flags=()):
        return self.node(release, flags, {"ERL_CRASH_DUMP": str(self.folder / "dump"), "ERL_CRASH_DUMP_SECONDS": "-1"})

    def end(self, node, expression='erlang:halt("asked for")'):
        node.process.stdin.write(expression + "\n")
        node.process.stdin.flush()
        node.process.wait(120)
        return self.folder / "dump"

    def why(self, dump):
        answer = query("why", dump)
        self.assertEqual(sum(row["bytes"] or 0 for row in answer["ledger"]) + answer["unexplained_bytes"], answer["vm"]["total"])
        return answer


class Formats(DumpCase):
    def test_terms_and_figures(self):
        judge = self.node()
        for release in [old for old in (20, 22, 23) if is_installed(old)] + RELEASES:
            with self.subTest(release):
                dump, printed = self.crash(release, PLANT)
                count, memory, table = map(int, printed.split()[:3])
                answer = query("proc", dump, "holder")
                self.assertEqual((answer["source"]["kind"], answer["source"]["otp_release"], answer["warnings"]), ("dump", release, []))
                self.assertAlmostEqual(answer["process"]["memory_bytes"], memory, delta=200)
                self.assertEqual(answer["stack"][0]["function"], "sleep")
                self.assertEqual([(row["shape"], row["count"], row["senders"]) for row in answer["mailbox"]], [("{job,_}", 2, None)])
                self.assertEqual(by("shape", answer["shapes"])["{row,_}"]["shallow_bytes"], 5000 * 24)
                self.assertEqual(query("procs", dump)["process_count"], count)
                cache = by("name", query("ets", dump, "--limit", 0)["tables"])["cache"]
                self.assertEqual((cache["row_count"], cache["memory_bytes"], cache["binary_bytes"]), (99, table, None))
                self.assertEqual(by("shape", query("memory", dump)["timers"])["{retry,_,_,_}"]["name"], "holder")
                run("export", dump, "--process", "holder", "--format", "etf", "-o", self.folder / "out")
                self.assertEqual(judge.ask(
                    f'(fun() -> [#{{dictionary := D}}, Terms] = [binary_to_term(element(2, file:read_file("{self.folder}/" ++ F)))'
                    ' || F <- ["out", "terms"]], Terms -- proplists:get_value(terms, D) end)()'), [])

    def test_as_users_keep_it(self):
        dump, _ = self.crash(NEWEST, 'erlang:halt("plain")')
        text, expected = dump.read_bytes(), query("procs", dump)
        packed = subprocess.run(["zstd"], input=text, capture_output=True, check=True).stdout
        for name, content in {"crlf": text.replace(b"\n", b"\r\n"), "prompt": b"\n$ cat erl_crash.dump\n" + text + b"$ \n",
                              "mark": b"\xef\xbb\xbf" + text, "spaces": text.replace(b"\n", b"  \n"),
                              "gzip": gzip.compress(text, 1), "zstd": packed,
                              "xz": lzma.compress(text, preset=0)}.items():
            with self.subTest(name):
                (self.folder / name).write_bytes(content)
                self.assertEqual(query("procs", self.folder / name), expected)
        with subprocess.Popen(["cat", self.folder / "gzip"], stdout=subprocess.PIPE) as cat:
            self.assertEqual(query("procs", "-", stdin=cat.stdout), expected)
        dump.write_bytes(text.replace(b"\n=memory\n", b"\n=novel:1\nx: 1\n=memory\n"))
        self.assertEqual(query("procs", dump), {**expected, "warnings": ["1 unknown section was skipped"]})
        for above in (b"", b"$ cat erl_crash.dump\n"):
            dump.write_bytes((above + text).replace(b"\n", b"\r"))
            self.fails(dump, saying="lines end in a carriage return alone")
        dump.write_bytes(b"<Erlang crash dump>\nMon Jan  1 2001\n")
        self.fails(dump, saying="OTP R8")

    def test_as_people_receive_it(self):
        dump, _ = self.crash(NEWEST, PLANT)
        text, lines = dump.read_bytes(), dump.read_bytes().splitlines(keepends=True)
        commands = (["why"], ["proc", "holder"])
        expected = [query(name, dump, *more) for name, *more in commands]
        log = b"".join(b"12:00:%02d [info] request %d\n" % (n % 60, n) for n in range(50000))

        def prefixed(form):
            return b"".join(form(n).encode() + line for n, line in enumerate([*log.splitlines(keepends=True)[:99], *lines, b"bye\n"]))

        def archived(kind, files):
            folder = Path(tempfile.mkdtemp(dir=self.folder))
            (folder / "app").mkdir()
            for name, content in files.items():
                (folder / "app" / name).write_bytes(content)
            return Path(shutil.make_archive(f"{folder}.out", kind, folder)).read_bytes()

        wide = (log + text).decode("latin-1").replace("\n", "\r\n")
        variants = {
            "log": log + text + log, "no newline": b"Crash dump is being written to: /dev/stdout..." + text, "packed log": gzip.compress(log + text, 1),
            "times": prefixed(lambda n: f"2026-12-30T23:{n // 6000 % 60:02}:{n // 100 % 60:02}.{n * 7919}Z "), "pod": prefixed(lambda n: "[pod/app-7d9f-2/app] "),
            "compose": prefixed(lambda n: "app-1  | "), "journal": prefixed(lambda n: f"Dec {9 + n // 9000:2} 10:00:{n % 60:02} host app[123]: "),
            **{kind: archived(kind, {"._erl_crash.dump": b"\0\5\26\7", "erl_crash.dump": text, "notes": log}) for kind in ("tar", "gztar", "zip")}}
        for name, content in variants.items():
            with self.subTest(name):
                dump.write_bytes(content)
                self.assertEqual([query(name, dump, *more) for name, *more in commands], expected)
        # The line ends within an atom are changed too, so these are held against the same in one byte for each letter.
        dump.write_text(wide, "latin-1", newline="")
        narrow = query("procs", dump)
        for encoding in ("utf-16-le", "utf-16-be"):
            dump.write_bytes(("\ufeff" + wide).encode(encoding))
            self.assertEqual(query("procs", dump), narrow)

        dump.write_bytes(variants["compose"].replace(b"app-1  | =memory\n", b"app-2  | =end\napp-1  | =memory\n"))
        self.assertRegex(query("why", dump)["warnings"][0], "1 line within the dump had another prefix")
        dump.write_bytes(archived("zip", {"one": text, "two": text}))
        self.fails(dump, saying="holds both app/(one|two) and app/(one|two)")
        dump.write_bytes(archived("tar", {"notes": log}))
        self.fails(dump, saying="no crash dump or core")
        packed = gzip.compress(text)
        dump.write_bytes(packed[:len(packed) // 2])
        answer = query("why", dump)
        self.assertEqual((answer["process_count"], answer["source"]["complete"]), (expected[0]["process_count"], False))
        self.assertIn("cut off", answer["warnings"][0])

    def test_a_missing_middle(self):
        dump, _ = self.crash(NEWEST, 'Me = self(), spawn(fun() -> put(rows, [{row, N} || N <- lists:seq(1, 300000)]), register(holder, self()),'
                                     'Me ! ready, timer:sleep(infinity) end), receive ready -> halt("planted") end')
        text = dump.read_bytes()
        cell, row = text.index(b":lH", len(text) // 3), text.index(b":t2:A3:row", len(text) // 3 * 2)
        # Halves of two lines can make one that is right, so these holes are in chosen columns.
        holes = {"lines of a heap": (text.index(b"\n", cell), text.index(b"\n", row)), "two halves that begin like a cell": (cell + 7, row + 2),
                 "two halves that make no sense": (cell + 1, row + 2),
                 "to the binaries": (len(text) // 2, text.index(b"\n=binary:") + 99),
                 "from the processes": (text.index(b"\n=proc:", text.index(b"\n=proc:") + 9000), text.index(b"\n=port:")), "all between": (text.index(b"\n=ets:"), len(text) // 2)}
        for name, (start, end) in holes.items():
            with self.subTest(name):
                dump.write_bytes(text[:start] + text[end:])
                answer = query("why", dump)
                self.assertEqual((answer["source"]["complete"], "missing" in " ".join(answer["warnings"])), (False, True))
                self.assertRegex(run("why", dump).stdout.splitlines()[0], r"1 suspect\.$|in what could be read, which is not all\.$")
                self.assertNotRegex(run("why", dump).stderr, "collecting, exiting or sensitive")
                for finding in findings(answer):
                    self.assertRegex(finding["summary"], "at least|could not be looked into")
        binary = text.index(b"\n=binary:")
        dump.write_bytes(text[:binary] + text[text.index(b"\n=", text.rindex(b"\n=binary:") + 1):])
        answer = query("why", dump)
        self.assertEqual((answer["source"]["complete"], "binaries are missing" in answer["warnings"][0]), (False, True))

    def test_no_clean_bill_for_what_is_missing(self):
        dump, _ = self.crash(NEWEST, 'halt("asked to")')
        text = dump.read_bytes()
        dump.write_bytes(text[:text.index(b"=proc:")])
        self.assertRegex(run("why", dump).stdout, "in what could be read, which is not all.\nWhat is left of it lists 0 processes")
        self.assertIn("--check cannot pass", run("why", dump, "--check", status=1).stderr)

    def test_cut_off_anywhere(self):
        dump, _ = self.crash(NEWEST, PLANT)
        text = dump.read_bytes()
        marks = [text.index(mark) + 30 for mark in (b"=proc:", b"=proc_heap:", b"=literals", b"=binary:", b"=atoms")]
        for size in marks + random.Random(1).sample(range(400, len(text) - 9), 10):
            with self.subTest(size):
                dump.write_bytes(text[:size])
                answer = query("why", dump)
                self.assertEqual((answer["source"]["complete"], answer["crash"]["slogan"]), (False, "[hidden]"))
                self.assertIn("cut off", answer["warnings"][0])
        dump, _ = self.crash(NEWEST, PLANT, ERL_CRASH_DUMP_BYTES=str(marks[1] + 20000))
        self.assertIn("ERL_CRASH_DUMP_BYTES", query("why", dump)["warnings"][0])

    def test_emptied_while_it_is_read(self):
        dump, _ = self.crash(NEWEST, 'halt("once")')
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        # At its prompt `sql` has the dump open, and has not read the heaps.
        with subprocess.Popen(command("sql", dump), stdin=terminal, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                              env=environment(), text=True) as reader:
            try:
                wait_for(lambda: str(dump) in Path(f"/proc/{reader.pid}/maps").read_text())
                os.truncate(dump, 0)
                os.write(keyboard, b"SELECT count(*) AS shape_count FROM shapes;\n")
                printed, said = reader.communicate(timeout=60)
            finally:
                reader.kill()
        self.assertEqual((reader.returncode, said.count("shrank while it was read")), (1, 1), said)
        self.assertNotIn("shape_count", printed)

    def test_only_the_state_of_auth_holds_a_cookie(self):
        for state, shown in (("{state, rye, 1}", "'$cookie'"), ("{other, rye, 1}", "rye"), ("{state, nocookie, 1}", "nocookie")):
            with self.subTest(state):
                dump, _ = self.crash(NEWEST, f"""Me = self(), State = {state},
                    proc_lib:spawn(fun() -> register(auth, self()), put(element(2, State), lists:seq(1, 999)), Me ! ready,
                                            gen_server:enter_loop(lists, [], State) end),
                    receive ready -> timer:sleep(50), halt("planted") end""")
                self.assertIn(f"dictionary.{shown} ", run("proc", dump, "auth").stdout)

    def test_a_distributed_node(self):
        node, peer = self.distributed(NEWEST, "doomed", "peer", cookie="oatmeal7", flags=[
            "-env", "ERL_CRASH_DUMP", str(self.folder / "dump"), "-env", "ERL_CRASH_DUMP_SECONDS", "-1"])
        pid = node.ask("register(deaf, P = spawn_opt(timer, sleep, [infinity], [{message_queue_data, off_heap}])), P")
        peer.ask("[{deaf, 'doomed@127.0.0.1'} ! {hello, N, self()} || N <- [1, 2, 3]], rpc:call('doomed@127.0.0.1', erlang, node, [])")
        dump = self.end(node)
        self.assertEqual([(row["shape"], row["count"]) for row in query("proc", dump, pid)["mailbox"]], [("{hello,_,_}", 3)])
        self.assertNotIn("oatmeal7", run("proc", dump, "auth").stdout + run("memory", dump, "--json").stdout)
        self.assertIn("oatmeal7", run("proc", dump, "auth", "--show-data").stdout)


@on_each_release
class Incidents(DumpCase):
    def test_agrees_with_the_running_node(self):
        node = self.doomed(self.release)
        deep, flood = node.incident("deep_handler"), node.incident("mailbox_flood", "on_heap")
        live, queue = (query("proc", node.pid, each["pid"]) for each in (deep, flood))
        dump = self.end(node)
        self.assertAlmostEqual(query("proc", dump, flood["pid"])["process"]["mailbox_bytes"] / queue["process"]["mailbox_bytes"], 1, delta=0.02)
        dumped = query("proc", dump, deep["pid"])
        for key in ("memory_bytes", "live_bytes", "stack_bytes"):
            self.assertAlmostEqual(dumped["process"][key] / live["process"][key], 1, delta=0.02, msg=key)
        self.assertEqual(*([(row["shape"], row["count"]) for row in answer["shapes"] if "%" in row["shape"]] for answer in (dumped, live)))
        self.assertEqual(*([(row["function"], row["repeat"]) for row in answer["stack"]] for answer in (dumped, live)))
        answer = self.why(dump)
        self.assertLess(abs(answer["unexplained_bytes"]), answer["total_bytes"] / 50)
        self.assertEqual([(finding["kind"], finding["pid"]) for finding in answer["findings"]],
                         [("mailbox", flood["pid"]), ("process_heap", deep["pid"])])


class Deaths(DumpCase):
    def test_failed_allocation(self):
        dump, pid = self.crash(NEWEST, 'io:format("~w ", [self()]), timer:sleep(50), binary:copy(<<0>>, 1 bsl 46)')
        answer = self.why(dump)
        finding = answer["findings"][0]
        self.assertEqual((answer["crash"]["cause"], finding["kind"], finding["pid"]), ("allocation", "failed_allocation", pid.split()[0]))
        self.assertAlmostEqual(finding["bytes"], 1 << 46, delta=100)
        self.assertIn("this is the cause", finding["evidence"][-1])

    def test_last_straw(self):
        node = self.doomed(NEWEST)
        node.incident("ets_runaway", megabytes=40)
        dump = self.end(node)
        dump.write_bytes(dump.read_bytes().replace(b"asked for", b'eheap_alloc: Cannot allocate 4000 bytes of memory (of type "heap").', 1))
        self.assertRegex(self.why(dump)["findings"][0]["evidence"][-1], "last straw.*table query_cache")

    def test_full_atom_table(self):
        dump, _ = self.crash(NEWEST, '[list_to_atom("user_" ++ integer_to_list(N)) || N <- lists:seq(1, 50000)]', "+t", "32768")
        answer = self.why(dump)
        self.assertEqual((answer["crash"]["cause"], answer["findings"][0]["kind"]), ("atom_table", "atoms"))
        self.assertIn("like user_*", answer["findings"][0]["evidence"][0])

    def test_nothing_to_do_with_memory(self):
        dump, _ = self.crash(NEWEST, "error({bad_config, [{port, eaddrinuse}, {path, a_rather_long_atom_to_fill_the_line}]})")
        answer = self.why(dump)
        self.assertEqual((answer["crash"]["cause"], answer["crash"]["about_memory"], answer["findings"]), ("boot", False, []))
        self.assertTrue(re.search(r"^ +\{bad_config,\[\{port,eaddrinuse\}", run(dump).stdout, re.MULTILINE))

    def test_binaries(self):
        for release, kind in ((NEWEST, "dead_binaries"), (NEWEST, "pinned_binary"), (RELEASES[0], "pinned_binary")):
            with self.subTest(release=release, kind=kind):
                node = self.doomed(release)
                truth = node.incident(kind, megabytes=20)
                finding = self.why(self.end(node))["findings"][0]
                self.assertEqual((finding["kind"], finding["pid"]), (kind, truth["pid"]))
                self.assertAlmostEqual(finding["bytes"], 20 * MIB, delta=MIB)


class GapCase(DumpCase):
    def explain(self, variant, flags=()):
        node = self.doomed(NEWEST, flags)
        truth = node.incident("process_gap", variant, 20)
        answer = self.why(self.end(node, f"process_gap:dump({variant})"))
        gap = answer["process_gap"]
        self.assertEqual(sum(gap.values()), 2 * gap["used_bytes"])
        finding = findings(answer)[0]
        self.assertAlmostEqual(finding["bytes"] / truth["hidden_bytes"], 1, delta=0.1)
        return truth, finding


class ProcessGap(GapCase):
    def test_timers(self):
        for variant in ("timers", "timer_swarm"):
            truth, finding = self.explain(variant)
            self.assertEqual((finding["kind"], finding["pid"]), ("timers", truth["pid"]))

    def test_ownerless_heaps(self):
        for variant, remedy in (("zombie", "killed in a dirty NIF"), ("nif_env", "enif_alloc_env"), ("delayed_free", "slow NIF")):
            with self.subTest(variant):
                truth, finding = self.explain(variant)
                self.assertEqual((finding["kind"], finding["certainty"], finding["pid"]), ("ownerless_heap", "inferred", truth.get("pid")))
                self.assertIn(remedy, finding["remedy"])

    def test_process_table(self):
        self.assertEqual(self.explain("proc_table", ["+P", "8000000"])[1]["kind"], "preallocated")


class StalledSend(GapCase):
    """The VM waits a minute for the sender before it writes the dump."""

    def test_flat_send(self):
        truth, finding = self.explain("flat_send")
        self.assertEqual((finding["kind"], finding["pid"]), ("ownerless_heap", truth["pid"]))
        self.assertEqual(finding["cause"], "lost_sharing")

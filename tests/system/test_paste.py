"""Pasted instrument output: from real shells, against the VM's own term; and written out here."""

import gzip
import re
import shutil
import subprocess
import time
import unittest
from collections import Counter

from harness import MIB, NEWEST, Case, bin_folder, by, command, environment, on_each_release, query, run

TAGS = ["+Muatags", "true"]


def histogram(width=18, **counts):
    """histogram(b3=5) has five blocks in bucket 3."""
    return "{" + ",".join(str(counts.get(f"b{i}", 0)) for i in range(width)) + "}"


def allocations(unscanned=0, **origins):
    body = ",\n  ".join(f"{origin} =>\n    #{{" + ",\n      ".join(f"{kind} => {counts}" for kind, counts in kinds.items()) + "}"
                        for origin, kinds in origins.items())
    return f"{{ok,{{128,{unscanned},\n #{{{body}}}}}}}\n"


LEAKY = allocations(
    3 * MIB,
    system={"heap": histogram(b5=2000, b17=1), "old_heap": histogram(b10=1000), "proc": histogram(b2=2001),
            "nif_internal": histogram(b4=100000)},
    tcp_inet={"driver_tid": histogram(b0=8)}, camera={"driver_tid": histogram(b0=2)})


class Pastes(Case):
    def saved(self, text):
        (self.folder / "paste").write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.folder / "paste"

    def read(self, text):
        return query("why", self.saved(text), "--limit", 0)

    def rows(self, answer):
        return {(row["origin"], row["type"]): (row["block_count"], row["bytes"], row["bytes_max"])
                for row in answer["allocations"]}

    def assert_agrees(self, answer, start, unscanned, histograms):
        expected = {(origin, kind): (sum(counts), sum(n * start << i - 1 for i, n in enumerate(counts) if i),
                                     None if counts[-1] else sum(n * start << i for i, n in enumerate(counts)))
                    for origin, kind, counts in histograms}
        self.assertEqual(self.rows(answer), expected)
        self.assertEqual((answer["unscanned_bytes"], answer["source"]["complete"]), (unscanned, True))
        sizes = [row["bytes"] for row in answer["allocations"]]
        self.assertEqual(sizes, sorted(sizes, reverse=True))
        self.assertEqual(sum(line["bytes"] or 0 for line in answer["ledger"]) + answer["unexplained_bytes"],
                         answer["total_bytes"])

    def assert_elided(self, answer, advice):
        self.assertFalse(answer["source"]["complete"])
        self.assertTrue(answer["allocations"] and answer["allocators"])
        self.assertEqual(sum("`...`" in warning and advice in warning for warning in answer["warnings"]), 2)
        self.assertNotIn("cut off", str(answer["warnings"]))
        self.assertEqual({line["bytes_max"] for line in answer["ledger"]}, {None})


@on_each_release
class Printed(Pastes):
    def test_against_the_term(self):
        node = self.node(self.release, TAGS)
        flags = "flags => [per_process, per_port], " if self.release >= 27 else ""
        node.ask("Held = [binary:copy(<<1>>, 3000) || _ <- lists:seq(1, 5000)], ok")
        for options in ("", flags + "histogram_start => 100, histogram_width => 9"):
            text, start, unscanned, histograms, carriers = node.ask(f"""(fun() ->
                {{ok, {{S, U, M}}}} = A = instrument:allocations(#{{{options}}}), {{ok, {{_, L}}}} = C = instrument:carriers(),
                [iolist_to_binary(io_lib:format("Erlang/OTP ~s~n1> ~p~n2> ~w~n3> ", [erlang:system_info(otp_release), A, C])),
                 S, U, [[O, T, H] || {{O, Ts}} <- maps:to_list(M), {{T, H}} <- maps:to_list(Ts)], L] end)()""")
            answer = self.read(text)
            self.assert_agrees(answer, start, unscanned, histograms)
            self.assertEqual([row["type"] for row in answer["allocations"] if not row["meaning"]], [])
            sizes, blocks = Counter(), Counter()
            for name, _, size, _, used, _ in carriers:
                sizes[name] += size
                blocks[name] += sum(block[2] for block in used)
            self.assertEqual({row["name"]: (row["carrier_bytes"], row["block_bytes"]) for row in answer["allocators"]},
                             {name: (sizes[name], blocks[name]) for name in sizes})
            line = by("name", answer["ledger"])["binaries"]
            prefix = "wide_" if self.release < 27 else ""
            self.assertLess(line[prefix + "bytes"], node.ask("erlang:memory(binary)"))
            self.assertGreater(line[prefix + "bytes_max"] or 1 << 60, 5000 * 3000)
            self.assertEqual(line["wide_bytes"] is None, self.release >= 27)


class Shells(Pastes):
    def typed(self, program, *lines):
        return subprocess.run(program, input="\n".join(lines) + "\n", capture_output=True, text=True, timeout=60,
                              cwd=self.folder, env=environment(HOME=str(self.folder))).stdout

    def test_erlang(self):
        for release in {25, NEWEST}:
            text = self.typed([bin_folder(release) / "erl", *TAGS], "A = instrument:allocations().",
                              "C = instrument:carriers().", "again.", "rp(A).", "rp(C).", "halt().")
            self.assert_elided(self.read(text.split("again")[0]), "rp(instrument:")
            answer = self.read(text)
            self.assertEqual((answer["source"]["complete"], answer["source"]["otp_release"]), (True, release))
            self.assertIn("2 results of allocations()", answer["warnings"][0])
            self.assertNotIn("problem", [finding["severity"] for finding in answer["findings"]])

    @unittest.skipUnless(shutil.which("iex"), "needs Elixir")
    def test_iex(self):
        text = self.typed(["iex", "--erl", " ".join(TAGS)], "IEx.configure(colors: [enabled: true])",
                          "a = :instrument.allocations()", "c = :instrument.carriers()", ":again",
                          "IO.inspect(a, limit: :infinity, syntax_colors: [atom: :cyan, number: :red, map: :blue]); :again",
                          ":io.format('~w~n', [a])")
        elided, whole, erlang = text.split(":again")
        self.assertIn("\033[", whole)
        self.assert_elided(self.read(elided), "limit: :infinity")
        self.assertTrue(self.read(whole)["source"]["complete"])
        self.assertEqual(self.rows(self.read(whole)), self.rows(self.read(erlang)))

    def test_fragmentation(self):
        node = self.node()
        text = node.ask("""T = ets:new(t, []), Row = lists:seq(1, 250), [ets:insert(T, {I, Row}) || I <- lists:seq(1, 40000)],
            ets:select_delete(T, [{{'$1', '_'}, [{'=/=', {'rem', '$1', 50}, 0}], [true]}]),
            iolist_to_binary(io_lib:format("~p", [instrument:carriers()]))""")
        finding = self.read(text)["findings"][0]
        self.assertEqual((finding["kind"], finding["severity"]), ("fragmentation", "problem"))
        self.assertIn("ets_alloc", finding["summary"])
        run(self.saved(text), "--check", status=3)


class Written(Pastes):
    def test_findings(self):
        answer = self.read("Erlang/OTP 22 [erts-10.5]\n(app@host)1> instrument:allocations().\n" + LEAKY)
        self.assertEqual([answer["source"][key] for key in ("kind", "otp_release", "node")], ["paste", 22, "app@host"])
        native, heaps = answer["findings"]
        self.assertEqual([native[key] for key in ("kind", "severity", "certainty", "bytes", "bytes_max")],
                         ["native", "info", "inferred", 100000 * 1024, 100000 * 2048])
        self.assertRegex(native["summary"], "enif_alloc on a NIF's own threads; camera is the one NIF")
        self.assertIn("183 to 378 MiB", native["evidence"][0])
        self.assertEqual((heaps["kind"], heaps["bytes_max"], heaps["process_count"]), ("process_heap", None, 2001))
        ledger = by("name", answer["ledger"])
        self.assertEqual([ledger[name]["bytes"] for name in ("native", "heap_live", "ets")], [100000 * 1024, None, None])
        text = run(self.folder / "paste", "--check", "--limit", 1).stdout
        self.assertRegex(text, r"(?s)3.0 MiB unscanned.*97.7 to 195 MiB +100,000 +system +nif_internal.*and 5 more")

    def test_headlines_hold_on_the_release(self):
        result = allocations(system={"nif_internal": histogram(b4=100000)})
        for banner, most in (("Erlang/OTP 22 [erts-10.5]\n", 378), ("", 378), ("Erlang/OTP 27 [erts-15.0]\n", 195)):
            self.assertRegex(run(self.saved(banner + result)).stdout,
                             f"(?s)blocks take 97.7 to {most} MiB.*INFO  97.7 MiB to {most} MiB  97.7 to {most} MiB of")

    def test_problems_need_evidence(self):
        for kind, block, count, processes, severity in [
                ("mailbox", "message", 900000, 100, "problem"), ("mailbox", "message", 900000, 200000, "info"),
                ("monitors", "monitor", 900000, 100, "problem"), ("atoms", "atom_entry", 900000, 100, "problem"),
                ("atoms", "atom_entry", 2000000, 100, "info"), ("timers", "bif_timer", 900000, 100, "info"),
                ("ets_table", "db_term", 900000, 100, "info"), ("binaries", "binary", 900000, 100, "info")]:
            answer = self.read(allocations(system={block: histogram(b1=count), "proc": histogram(b2=processes)}))
            self.assertEqual(by("kind", answer["findings"])[kind]["severity"], severity)

    def test_carriers_of_otp_21(self):
        answer = self.read("{ok,{512,[{eheap_alloc,67108864,0,60000000,7,false,{0,1}},\n{eheap_alloc,4096,96,1000,1,true,{1,0}}]}}")
        [row] = answer["allocators"]
        self.assertEqual([row[key] for key in ("carrier_bytes", "block_bytes", "pooled_count")], [67112960, 60001000, 1])
        self.assertEqual((answer["unscanned_bytes"], answer["source"]["otp_release"]), (96, None))
        self.assertEqual([(row["kind"], row["bytes"]) for row in answer["findings"]], [("process_heap", 60001000)])

    def test_origins(self):
        erlang = r"""{ok,{128,0,#{'Elixir.A.B' => #{binary => {0,1000,0}},'it\'s' => #{binary => {1,0,0}},<0.9.0> => #{heap => {0,0,1}},
            #Port<0.3> => #{port => {1,0,0}},{'Elixir.M',f,2} => #{heap => {1,1,0}}}}}"""
        elixir = """{:ok, {128, 0, %{A.B => %{binary: {0, 1_000, 0}}, :"it's" => %{"binary": {1, 0, 0}}, #PID<0.9.0> => %{heap: {0, 0, 1}},
            #Port<0.3> => %{:port => {1, 0, 0}}, {M, :f, 2} => %{heap: {1, 1, 0}}}}}"""
        for text in (erlang, elixir):
            self.assert_agrees(self.read(text), 128, 0, [
                ("Elixir.A.B", "binary", [0, 1000, 0]), ("it's", "binary", [1, 0, 0]), ("<0.9.0>", "heap", [0, 0, 1]),
                ("#Port<0.3>", "port", [1, 0, 0]), ("Elixir.M:f/2", "heap", [1, 1, 0])])

    def test_elisions(self):
        for rest in ("b => {...}}", "b => {0,...},...}", "...},c => #{...}", "... => ...},...", "b => ...},{m,...} => #{...}", "…}"):
            answer = self.read("{ok,{128,0,#{s => #{a => {0,2,0}," + rest + "}}}")
            self.assertEqual((self.rows(answer)["s", "a"], answer["source"]["complete"]), ((2, 256, 512), False))
            self.assertNotIn("cut off", str(answer["warnings"]))
        self.assertEqual(self.rows(self.read("{ok,{128,0,#{s => #{a => {0,2,...}}}}}")), {("s", "a"): (None, 256, None)})
        self.assertIn("rp(", self.read("{ok,{128,0,#{...}}}")["warnings"][0])

    def test_what_happens_on_the_way(self):
        expected = self.rows(self.read(LEAKY))
        for name, text in {
                "Windows": "\ufeff" + LEAKY.replace("\n", "\r\n"), "PowerShell": LEAKY.replace("\n", "\r\n").encode("utf-16"),
                "markdown": f"It's {{large}}:\n```erlang\n1> {{ok,{{1,[a]}}}}\n{LEAKY}```\nIdeas?",
                "empty lines": LEAKY.replace("\n", "\n\n"), "mail": re.sub("(?m)^", "> ", LEAKY),
                "browser": LEAKY.replace(" ", "\u00a0"), "unwrapped": LEAKY[4:-2], "gzip": gzip.compress(LEAKY.encode()),
                **{f"{width} columns": re.sub(f"(.{{{width}}})", "\\1\n", LEAKY) for width in (1, 7, 20)}}.items():
            with self.subTest(name):
                answer = self.read(text)
                self.assertEqual((self.rows(answer), answer["source"]["complete"]), (expected, True))

    @unittest.skipUnless(shutil.which("zstd"), "needs zstd")
    def test_zstd(self):
        packed = subprocess.run(["zstd"], input=LEAKY.encode(), capture_output=True, check=True).stdout
        self.assertEqual(self.read(packed), self.read(LEAKY))
        self.fails(self.saved(packed[:-9]), saying="is compressed, and cut off")

    def test_cut_off(self):
        answer = self.read(LEAKY[:LEAKY.index("100000") + 3] + "\n2> {ok,{512,[{ets_alloc,false,4096,0,[],{1}}]}}")
        self.assertEqual((answer["source"]["complete"], len(answer["allocators"])), (False, 1))
        self.assertEqual(self.rows(answer)["system", "nif_internal"], (None, 0, None))
        self.assertRegex(answer["warnings"][0], "cut off or damaged at line [67]")
        answer = self.read(LEAKY.replace("100000", "100,000"))
        self.assertNotIn(("system", "nif_internal"), self.rows(answer))
        self.assertIn("damaged at line 6", answer["warnings"][0])
        self.fails(self.saved(LEAKY[30:]), saying="not the start of the result")

    def test_pipe(self):
        with subprocess.Popen(command("-", "--json"), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL, text=True) as reader:
            time.sleep(0.2)
            self.assertIn('"complete": true', reader.communicate(LEAKY)[0])
        self.fails("-", input="", saying="is empty")
        snapshot = self.folder / "snap"
        run("snap", self.node().pid, "-o", snapshot)
        with subprocess.Popen(["cat", snapshot], stdout=subprocess.PIPE) as cat:
            self.fails("-", stdin=cat.stdout, saying="is a pipe, and a snapshot has to be a file")
        self.fails(self.saved(gzip.compress(snapshot.read_bytes(), 1)), saying="decompress the snapshot")

    def test_other_commands_say_what_they_need(self):
        paste, out = self.saved(LEAKY), self.folder / "out"
        for arguments in (["procs", paste], ["proc", paste, "init"], ["snap", paste, "-o", out],
                          ["export", paste, "--format", "etf", "-o", out]):
            self.fails(*arguments, saying=r"(?s)pasted instrument output.*running node")

    def test_refusals(self):
        for text, message in [
                ("1> instrument:allocations().\n{error,not_enabled}", "not_enabled"), ("{:error, :not_enabled}", "not_enabled"),
                ("1> instrument:allocations().\n** exception error: undefined function", "no result"),
                ("{ok,{1,[{a,b}]}}", "not a beamheap snapshot"), ("{" * MIB, "not a beamheap snapshot"),
                ("{ok,{128,0," + "#{a => " * 100000, "not a beamheap snapshot"), (b"\xfd7zXZ\0", "is compressed, and cut off"),
                (allocations(system={"heap": histogram(b16=1 << 50)}), "more than any node"),
                (allocations(system={"heap": histogram(b0="9" * 99)}), "more than any node"),
                (gzip.compress(b" " * 65 * MIB, 1), "over the 64.0 MiB")]:
            with self.subTest(message):
                self.fails(self.saved(text), saying=message)

    def test_names_stay_text(self):
        paste = self.saved(b"{ok,{128,0,#{'%n\x07\xc2\x9b\xff' => #{nif_internal => {0,900000,0}}}}}")
        self.assertIn(r"under %n\x{7}\x{9B}\x{FF}", run(paste).stdout)
        self.assertEqual(len(query(paste)["findings"]), 1)

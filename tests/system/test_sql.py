"""`sql`, against the other commands and the VM."""

import csv
import gzip
import io
import os
import pty
import re
import select
import signal
import sqlite3
import subprocess
from collections import Counter

from exploring import HOSTILE, Explored, answers, rows
from harness import BEAMHEAP, ROOT, by, command, environment, erl_pid, query, run

MANUAL = (ROOT / "docs" / "reference" / "sql.md").read_text()
ONE_PROCESS = ROOT / "tests" / "data" / "format-1.snap"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


class Sql(Explored):
    def check_same(self, flat, nested):
        """Rows of SQL have what those of JSON do, apart from frames and lists, which are text."""
        keys = [key for key in nested[0] if not any(isinstance(row[key], (dict, list)) for row in nested)]
        self.assertEqual(*(Counter(tuple(row[key] for key in keys) for row in table) for table in (flat, nested)))

    def test_the_manual_has_the_schema(self):
        names = query("help")
        kinds = by("name", names["rows"])
        documented = {table["name"]: table["first_columns"] + ["peer" if (table["name"], column["key"]) == ("connections", "node") else column["key"]
                                                               for column in kinds[table["rows"]]["columns"] if column["type"] not in kinds]
                      for table in names["tables"]}
        actual = {}
        for row in rows(self.snap, "SELECT t.name AS t, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"):
            actual.setdefault(row["t"], []).append(row["name"])
        self.assertEqual(documented, actual)
        self.assertEqual(run("sql", self.snap, ".tables").stdout.replace(",", "").split(), list(actual))
        self.assertEqual(run("sql", self.snap, ".schema ledger").stdout.replace(",", "").split(), ["ledger", *actual["ledger"]])

    def test_the_manual_and_the_types_of_the_page_are_up_to_date(self):
        subprocess.run([ROOT / "tools" / "generate", BEAMHEAP, self.folder], check=True)
        for path in ("docs/reference/rows.md", "web/src/rows.ts"):
            self.assertEqual((ROOT / path).read_text(), (self.folder / path).read_text(), "run tools/generate")

    def test_only_what_the_manual_marks_is_null(self):
        names = query("help")
        kinds = by("name", names["rows"])
        for source in (self.snap, self.dump(), ONE_PROCESS):
            run("export", source, "--format", "sqlite", "-o", self.folder / "rows.db")
            database = sqlite3.connect(self.folder / "rows.db")
            self.addCleanup(database.close)
            present = {name for [name] in database.execute("SELECT name FROM sqlite_schema")}
            self.assertIn("processes", present)
            nulls = [(table["name"], column["key"]) for table in names["tables"] if table["name"] in present
                     for column in kinds[table["rows"]]["columns"] if not column["nullable"] and column["type"] not in kinds
                     if database.execute(f'SELECT 1 FROM {table["name"]} WHERE "{column["key"]}" IS NULL').fetchone()]
            self.assertEqual(nulls, [], source)

    def test_the_ten_queries_of_the_manual(self):
        statements = [text.rstrip(";\n") for text in re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)]
        waste, unlike, frames, waiting, structs, fields, pinned, table, ledger, chain = answers(self.vm.pid, *statements)
        memory = self.vm.ask(f"element(2, process_info({erl_pid(waste[0]['pid'])}, memory))")
        self.assertEqual(waste[0]["memory_bytes"], memory)
        self.assertEqual(unlike[0]["origin"], "plant:idle/1")
        self.assertIn(("deep_handler", "walk", 200), [(row["module"], row["function"], row["repeat"]) for row in frames])
        self.assertEqual((waiting[0]["name"], waiting[0]["shape"]), ("event_sink", "{'$gen_cast',{metric,_,_}}"))
        self.assertRegex(waiting[0]["sender"], r"^<0\.\d+\.0>$")
        self.assertEqual(structs[0]["shape"], "%Blueprint.Input.Field{}")
        self.assertEqual((fields[0]["name"], fields[0]["path"]), ("token_cache", "state.auth"))
        self.assertEqual((pinned[0]["used_bytes"], pinned[0]["path"]), (100, "state.auth.token"))
        self.assertEqual((table[0]["table"], table[0]["path"], table[0]["count"]), ("cache", "row", 3000))
        self.assertAlmostEqual(sum(row["percent"] for row in ledger if not row["name"].startswith("problem")), 100, delta=3)
        self.assertTrue(any(row["name"].startswith("problem: token_cache") for row in ledger))
        self.assertEqual([row["shape"] for row in chain[:3]], ["list", "%Blueprint.Input.Field{}", "%Blueprint.SourceLocation{}"])

    def test_tables_have_what_the_commands_print(self):
        def of(*arguments):
            return query(*arguments[:1], self.snap, *arguments[1:], "--limit", 0)

        procs, bins, memory, cache, sink = of("procs"), of("bins"), of("memory"), of("ets", "cache"), of("proc", "event_sink")
        one = f" WHERE pid = '{sink['process']['pid']}'"
        expected = {
            "processes": procs["processes"], "groups": of("procs", "--group")["groups"], "tables": of("ets")["tables"],
            "binaries": bins["binaries"], "binary_owners": bins["holders"],
            "binary_holders": [holder for binary in bins["binaries"] for holder in binary["holders"]],
            "findings": [{key: row[key] for key in ("kind", "severity", "bytes", "summary", "pid", "cause", "suspect", "has_fix", "root_pid")}
                         for row in of("why")["findings"]],
            "vm": [memory["vm"]], "source": [memory["source"]],
            "totals": [{key: memory[key] for key in ("rss_bytes", "total_bytes", "unexplained_bytes")}],
            **{name: memory[name] for name in ("ledger", "allocators", "carriers", "tags", "unreached", "persistent_terms",
                                               "timers", "ports", "resources", "modules")},
            **{name + one: sink[name] for name in ("stack", "holders", "shapes", "mailbox")},
            **{f"table_{name} WHERE \"table\" = 'cache'": cache[name] for name in ("rows", "holders", "shapes")}}
        for name, flat in zip(expected, answers(self.snap, *(f"SELECT * FROM {name}" for name in expected))):
            with self.subTest(name):
                self.check_same(flat, expected[name])

    def test_causes_and_names(self):
        [pinned], [sink], [supervisor] = answers(
            self.snap, "SELECT cause, suspect, has_fix, root_pid FROM findings WHERE kind = 'pinned_binary'",
            "SELECT p.title, g.title AS group_title, own_frame, parent FROM processes p JOIN groups g USING (pid) WHERE name = 'event_sink'",
            "SELECT application FROM processes WHERE name = 'kernel_sup'")
        self.assertEqual(pinned, {"cause": "slices", "suspect": 0, "has_fix": 1, "root_pid": None})
        self.assertEqual(sink, {"title": "mailbox_flood", "group_title": "mailbox_flood", "own_frame": "mailbox_flood:handle_cast/2",
                                "parent": self.vm.ask("element(2, process_info(whereis(event_sink), parent))")})
        self.assertEqual(supervisor, {"application": "kernel"})

    def test_an_index_finds_what_a_scan_does(self):
        # A unary plus keeps a column from the planner.
        forms = ["SELECT a.pid, b.pid FROM processes a JOIN processes b ON {0}a.memory_bytes = {0}b.heap_bytes + 768",
                 "SELECT count(*) FROM processes a JOIN processes b ON {0}a.name = {0}b.name AND {0}b.status = 'waiting'",
                 "SELECT count(*) FROM processes a JOIN processes b ON {0}a.name IS {0}b.name",
                 "SELECT pid, path FROM holders WHERE {0}shape = 'binary' OR {0}pid IN (SELECT pid FROM processes LIMIT 2)",
                 "SELECT p.pid, t.name FROM processes p LEFT JOIN tables t ON {0}t.owner = p.pid",
                 "SELECT pid FROM processes WHERE {0}name = 'INIT' COLLATE NOCASE",
                 "SELECT pid FROM processes WHERE {0}link_count = 1.0",
                 "SELECT h.path FROM tables t JOIN table_holders h ON {0}h.\"table\" = t.name AND {0}h.table_id = t.id",
                 "SELECT g.shape, g.count, sum(s.count) FROM processes p JOIN shapes s ON {0}s.pid = p.pid JOIN group_shapes g "
                 "ON {0}g.initial_call = p.origin AND {0}g.shape = s.shape GROUP BY p.origin, g.shape"]
        results = answers(self.snap, *(form.format(plus) for form in forms for plus in ("", "+")))
        for form, indexed, scanned in zip(forms, results[::2], results[1::2]):
            with self.subTest(form):
                self.assertTrue(scanned)
                self.assertEqual(sorted(map(str, indexed)), sorted(map(str, scanned)))
        self.assertTrue(all(row["count"] == row["sum(s.count)"] for row in results[-1]))

    def test_only_what_is_asked_for_is_read(self):
        """A process that cannot be read gives a warning as soon as it is looked at."""
        one = query("sql", self.vm.pid, f"SELECT count(*) AS n FROM holders JOIN terms USING (pid, path) WHERE pid = '{self.hostile}'")
        self.assertEqual((one["warnings"], one["source"]["complete"]), ([], True))
        self.assertGreater(one["rows"][0]["n"], 0)
        for text in (f"SELECT * FROM terms WHERE pid = '{self.sensitive}'", f"SELECT * FROM holders WHERE +pid = '{self.sensitive}'"):
            answer = query("sql", self.vm.pid, text)
            self.assertEqual((answer["rows"], answer["source"]["complete"]), ([], False))
            self.assertRegex(" ".join(answer["warnings"]), f"^{self.sensitive} was not read: it is marked sensitive[^<]*$")
        self.assertEqual(rows(self.snap, "SELECT * FROM terms WHERE pid IN ('<0.99999.0>', 7, NULL)"), [])
        self.assertIn(r"no process had the pid '0.1.0\x{1B}'", run("sql", self.snap, "SELECT * FROM terms WHERE pid = '0.1.0\x1b'").stderr)
        self.fails("sql", self.snap, "SELECT count(*) FROM edges", saying=r"(?s)names none.*WHERE edges\.pid =")
        self.fails("sql", self.snap, "SELECT count(*) FROM edges WHERE pid = (SELECT pid FROM stack WHERE repeat = 200)",
                   "--max-memory", "18M", saying="its terms do not fit in --max-memory")

    def test_a_freeze_serves_every_statement(self):
        answer = query("sql", self.vm.pid, "CREATE TABLE one AS SELECT * FROM stack WHERE pid = '<0.0.0>';"
                                           "SELECT DISTINCT pid FROM stack WHERE pid = '<0.1.0>'", "--freeze")
        self.assertEqual((answer["rows"], answer["source"]["consistent"]), ([{"pid": "<0.1.0>"}], True))

    def test_dominators_follow_from_the_edges(self):
        node = self.node()
        pid = node.ask("""P = plant:hold(fun() -> Tail = lists:seq(1, 5), Both = {both, make_ref()}, put(kept, {Tail}),
            {plant:tower(6), [a, {1.5 * length(Tail)} | Tail], [[Both] | Tail], maps:from_list([{N, [N, Both]} || N <- lists:seq(1, 40)]),
             #{key => Both}, binary:part(binary:copy(<<"b">>, 900), 1, 100), fun() -> Tail end} end)""")
        one = f" WHERE pid = '{pid}'"
        terms, edges, shapes = answers(node.pid, *(f"SELECT * FROM {name}{one}" for name in ("terms", "edges", "shapes")))
        terms = by("id", terms)

        def reached(without):
            found, waiting = set(), [None]
            while waiting:
                parent = waiting.pop()
                more = {edge["child"] for edge in edges if edge["parent"] == parent} - found - {without}
                found |= more
                waiting += more
            return found

        self.assertEqual(reached(None), set(terms))
        dominated = {term: set(terms) - reached(term) for term in terms}
        for term, row in terms.items():
            above = [other for other in terms if other != term and term in dominated[other]]
            self.assertEqual(row["dominator"], min(above, key=lambda other: len(dominated[other]), default=None))
            self.assertEqual(row["referrer_count"], sum(edge["child"] == term for edge in edges))
            self.assertIn(row["retained_bytes"] - sum(terms[other]["shallow_bytes"] for other in dominated[term]), (0, 900))
        self.assertEqual(Counter(row["shape"] for row in terms.values() if not row["shape"].startswith("part of")),
                         {row["shape"]: row["count"] for row in shapes})
        self.assertEqual(sum(row["shallow_bytes"] for row in terms.values()), node.ask("plant:live(P)"))

    def test_messages_add_up_to_the_mailbox(self):
        single, grouped = answers(self.snap, *(
            f"SELECT shape, {count} AS n, sum(retained_bytes) AS bytes, {sender} AS sender FROM processes p JOIN {table} USING (pid) "
            "WHERE p.name = 'event_sink' GROUP BY shape"
            for table, count, sender in [("messages", "count(*)", "sender"), ("mailbox", "count", "senders ->> 0")]))
        self.assertEqual(single, grouped)
        self.assertEqual(sum(row["n"] for row in single), self.vm.ask("element(2, process_info(whereis(event_sink), message_queue_len))"))

    def test_sources_say_what_they_lack(self):
        dump = self.dump()
        totals, stack = answers(dump, "SELECT *, (SELECT sum(bytes) FROM ledger) AS lines FROM totals", "SELECT * FROM frames WHERE repeat = 200")
        self.assertEqual((totals[0]["rss_bytes"], totals[0]["lines"] + totals[0]["unexplained_bytes"]), (None, totals[0]["total_bytes"]))
        self.assertEqual(stack[0]["function"], "walk")
        self.fails("sql", dump, "SELECT * FROM carriers", saying=r"(?s)crash dump, which has no table carriers.*a snapshot and a core")
        self.fails("sql", ONE_PROCESS, "SELECT * FROM ledger", saying=r"(?s)holds one process.*without --process")
        self.assertEqual(*(list(row.values()) for [row] in answers(
            ONE_PROCESS, "SELECT sum(shallow_bytes) FROM terms", "SELECT sum(shallow_bytes) FROM shapes")))
        self.fails("sql", "-", saying="give the query after it", status=2, input="")

    def test_hostile_text_stays_text(self):
        text = (f"SELECT name, -1 AS \"@n\", NULL, '', CAST(x'41ff00' AS TEXT) AS raw, path, sample FROM processes JOIN holders USING (pid) "
                f"WHERE pid = '{self.hostile}'")
        outputs = [run("sql", self.snap, text, "--show-data", *flags).stdout for flags in ([], ["--csv"], ["--json"])]
        for output in outputs:
            self.assertNotRegex(output, "[\0\x1b\x9b\u202e]")
            self.assertIn("secret-heap", output)
        heading, first, *_ = csv.reader(io.StringIO(outputs[1]))
        self.assertEqual(heading[:2], ["name", "'@n"])
        self.assertEqual(first[:5], ["'=cmd|'</script>\",\n\\x{1B}[2J\\x{9B}\\x{202E}", "-1", "", "", "A\\x{FF}\\x{0}"])
        hidden = rows(self.snap, text)
        self.assertEqual({(row["name"], row["sample"]) for row in hidden}, {(HOSTILE, None)})
        self.assertEqual(len(outputs[0].splitlines()), 1 + len(hidden))
        self.vm.ask("ets:insert(ets:new(list_to_atom([$a, 0, $b]), []), {1})")
        self.assertEqual(rows(self.vm.pid, "SELECT count FROM table_rows WHERE \"table\" = 'a' || char(0) || 'b'"), [{"count": 1}])
        self.assertNotIn("secret", str(rows(self.snap, f"SELECT * FROM terms WHERE pid = '{self.hostile}'")))

    def test_a_wrong_query_is_pointed_at(self):
        result = run("sql", ONE_PROCESS, "SELECT 1;\nSELECT 'é',\tmemory FROM processes; SELECT 2", "--csv", status=1)
        self.assertEqual(result.stdout, "1\n1\n")
        self.assertEqual(result.stderr.splitlines()[:3], ["beamheap: line 2, column 13: no such column: memory",
                                                          "  SELECT 'é', memory FROM processes; SELECT 2", " " * 14 + "^"])
        for text, message in [("SELECT * FROM procs", r"(?s)column 15: no such table: procs.*\.tables"), ("SELECT (", "column 9: incomplete input"),
                              ("SELECT table FROM findings", "needs double quotes"), ("DELETE FROM processes", "may not be modified"),
                              ('SELECT sum("memory") FROM processes', "(?s)column 12: no such column: memory.*single ones"),
                              (ROOT / "fleet" / "growth.sql", "put < before its name"),
                              ("SELECT json('{')", "malformed JSON"), (".dump", "no such command"), ("SELECT \x1b", r"\\x\{1B\}")]:
            self.fails("sql", ONE_PROCESS, text, saying=message)
        self.fails("sql", ONE_PROCESS, " ; -- nothing", saying="there is no query", status=2)

    def test_statements_as_users_save_them(self):
        script = "\ufeff-- a question; or two\r\n\r\nCREATE VIEW v AS SELECT 'a;b' AS x;\r\n/* next */ SELECT x,\r\n  x FROM v -- no semicolon"
        for content, expected in [(script.encode(), "x,x:1\n\"a;b\",\"a;b\"\n"), (gzip.compress(script.encode()), "x,x:1\n\"a;b\",\"a;b\"\n"),
                                  (script.encode("utf-16"), "not text in UTF-8"), (b" " * (17 << 20), "over the 16.0 MiB")]:
            (self.folder / "script").write_bytes(content)
            with open(self.folder / "script") as file:
                result = run("sql", ONE_PROCESS, "--csv", stdin=file, status=int("x,x" not in expected))
            self.assertIn(expected, result.stdout + result.stderr)

    def test_the_prompt(self):
        terminal, side = pty.openpty()
        self.addCleanup(os.close, terminal)
        session = subprocess.Popen(command("sql", self.vm.pid, "--csv"), stdin=side, stdout=side, stderr=side, env=environment(TERM="xterm"))
        self.addCleanup(session.wait)
        self.addCleanup(session.kill)
        os.close(side)

        def expect(pattern, typed=""):
            os.write(terminal, typed.encode())
            seen = b""
            while not re.search(pattern.encode(), seen, re.DOTALL):
                self.assertTrue(select.select([terminal], [], [], 60)[0], seen)
                seen += os.read(terminal, 65536)

        self.vm.ask("ets:insert(ets:new(brief, [named_table]), {1})")
        expect("sql> ")
        expect(r"\.\.\.> ", "SELECT 'é' || row_count\n")
        expect("é3000.*sql> ", "FROM tables WHERE name = 'cache';\n")
        expect("no such column: nope.*sql> ", "SELECT nope;\n")
        expect("é3000.*sql> ", "\x10\x10\n")  # Ctrl-P, twice
        expect("1000", ENDLESS + "SELECT i FROM n WHERE i = 10 * 100;\n")
        session.send_signal(signal.SIGINT)
        expect("interrupted.*sql> ")
        expect("state.auth.token.*sql> ", "SELECT path FROM binary_holders LIMIT 1;\n")
        self.vm.ask("ets:delete(brief)")
        expect("brief had a row_count of 1, and 0 rows were found.*sql> ", "SELECT * FROM table_rows WHERE \"table\" = 'brief';\n")
        os.write(terminal, b".quit\n")
        self.assertEqual(session.wait(60), 0)

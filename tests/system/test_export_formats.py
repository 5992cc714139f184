"""pprof, sqlite3 and a reader of JSON lines get from the exports what the command line says."""

import gzip
import json
import re
import resource
import stat
import subprocess

from exploring import HOSTILE, Explored, answers
from harness import ROOT, by, query, run, unpacked
from test_core import gcore

TRACE = ROOT / "tests" / "data" / "format-1.trace"


def pprof(path, *flags):
    [program] = unpacked("golang-1.19-go").glob("usr/lib/go-*/pkg/tool/*/pprof")
    result = subprocess.run([program, *flags, path], capture_output=True, text=True, check=True)
    assert not result.stderr, result.stderr
    return result.stdout


def top(path, measure):
    """The total, and for each function its own and its cumulative figure."""
    text = pprof(path, "-top", "-nodefraction=0", f"-sample_index={measure}", *([] if measure.endswith("objects") else ["-unit=B"]))
    lines = re.findall(r"^ *(\d+)B? +\S+% +\S+% +(\d+)B? +\S+%  (.*)$", text, re.MULTILINE)
    return int(re.search(r"of (\d+)B? total", text)[1]), {name: (int(own), int(below)) for own, below, name in lines}


def sqlite3(path, text):
    return json.loads(subprocess.run(["sqlite3", "-json", path, text], capture_output=True, text=True, check=True).stdout or "[]")


def total(table, *keys):
    return sum(row[key] or 0 for row in table for key in keys)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


class Exports(Explored):
    def export(self, source, form, *flags, **options):
        path = self.folder / form
        self.answer = query("export", source, "--format", form, "-o", path, *flags, **options)
        files = list(path.iterdir()) if form == "ndjson" else [path]
        self.assertEqual({mode(file) for file in files}, {0o600})
        self.assertEqual(self.answer["file_bytes"], sum(file.stat().st_size for file in files))
        return path

    def test_each_source_adds_up_as_on_the_command_line(self):
        redacted = self.folder / "redacted"
        run("redact", self.snap, "-o", redacted)
        sums = ("SELECT sum(memory_bytes) AS memory, sum(live_bytes) AS live, (SELECT sum(bytes) FROM ledger) AS ledger, "
                "(SELECT sum(memory_bytes) FROM tables) AS tables, (SELECT sum(size_bytes) FROM binaries) AS binaries FROM processes")
        for kind, source in {"dump": self.dump(), "snapshot": self.snap, "redacted": redacted, "core": gcore(self.vm.pid, self.folder)}.items():
            with self.subTest(kind):
                procs, ets, memory, bins = (query(name, source, "--limit", 0) for name in ("procs", "ets", "memory", "bins"))
                processes = procs["processes"]
                expected = [{"memory": total(processes, "memory_bytes"), "live": total(processes, "live_bytes"),
                             "ledger": total(memory["ledger"], "bytes"), "tables": total(ets["tables"], "memory_bytes"),
                             "binaries": total(bins["binaries"], "size_bytes") or None}]
                self.assertEqual(sqlite3(self.export(source, "sqlite"), sums), expected)
                *flat, [terms] = answers(source, sums, "SELECT sum(shallow_bytes) AS bytes FROM terms WHERE pid = "
                                                       "(SELECT pid FROM processes ORDER BY live_bytes DESC LIMIT 1)")
                self.assertEqual((flat, terms["bytes"]), ([expected], max(row["live_bytes"] or 0 for row in processes)))

                profile = self.export(source, "pprof")
                stores = total(ets["tables"] + memory["persistent_terms"] + memory["timers"], "memory_bytes")
                self.assertEqual(top(profile, "memory")[0], total(processes, "memory_bytes") + stores)
                if kind != "dump":  # where the live size of the process that halted is unknown
                    self.assertEqual(top(profile, "inuse_space")[0], total(processes, "live_bytes", "mailbox_bytes") + stores +
                                     total([bins["total"]], "live_bytes", "queued_bytes"))

    def test_pprof_of_a_node(self):
        profile = self.export(self.vm.pid, "pprof", "--show-data")
        _, functions = top(profile, "inuse_space")
        self.assertEqual(functions["table cache"][1], self.vm.ask("8 * ets:info(cache, memory)") + 3000 * 100)
        self.assertEqual(functions["compressed rows"][0], self.vm.ask("8 * ets:info(packed, memory)"))
        self.assertGreaterEqual(functions["shared binary"][0], 300000)
        self.assertIn("marked sensitive", pprof(profile, "-comments"))
        self.assertNotRegex(gzip.decompress(profile.read_bytes()), b"secret|\x1b\\[2J")

    def test_pprof_of_a_process(self):
        for name in ("event_sink", "token_cache"):
            profile = self.export(self.snap, "pprof", "--process", name)
            answer = query("proc", self.snap, name, "--limit", 0)
            _, functions = top(profile, "inuse_space")
            self.assertEqual({row["path"]: functions[row["path"]][1] for row in answer["holders"]},
                             {row["path"]: row["retained_bytes"] for row in answer["holders"]})
            self.assertEqual({row["shape"]: functions[row["shape"]][0] for row in answer["shapes"]},
                             {row["shape"]: row["shallow_bytes"] for row in answer["shapes"]})
            self.assertEqual(top(profile, "inuse_objects")[0], total(answer["shapes"], "count"))
            self.assertEqual(top(profile, "memory")[0], answer["process"]["memory_bytes"])

    def test_pprof_of_a_trace(self):
        events = [json.loads(line) for line in run("trace", TRACE, "--json", "--limit", 0).stdout.splitlines()]
        sites, leaks, [sampled] = ([event for event in events if event["event"] == kind] for kind in ("site", "leak", "sampled"))
        profile = self.export("-", "pprof", input=TRACE.read_text().replace("\n", "\r\n"))
        self.assertEqual([top(profile, name)[0] for name in ("alloc_space", "alloc_objects", "inuse_space", "inuse_objects", "peak_space")],
                         [total(sites, "total_bytes"), total(sites, "count"), sampled["live_bytes"], total(leaks, "block_count"), sampled["peak_bytes"]])
        self.assertRegex(pprof(profile, "-traces", "-lines", "-unit=B", "-tagfocus=type=native"),
                         r"4194304B +by_calloc in hoard\.so hoard\.c:29\n +take in hoard\.so hoard\.c:58\n +hoard:take/3")

        (self.folder / "cut.gz").write_bytes(gzip.compress(b"".join(TRACE.read_bytes().splitlines(True)[:3])))
        text = pprof(self.export(self.folder / "cut.gz", "pprof"), "-raw")
        self.assertEqual(self.answer["warnings"], ["the trace is cut off before its end"])
        self.assertIn("PeriodType: space bytes\n", text)
        self.assertIn("alloc_objects/count alloc_space/bytes[dflt]\n", text)
        self.fails("export", TRACE, "--format", "sqlite", "-o", self.folder / "db", saying="it is a trace")

    def test_sqlite_and_ndjson_have_the_rows_of_sql(self):
        database = self.export(self.snap, "sqlite")
        counts = {row["name"]: row["row_count"] for row in self.answer["tables"]}
        self.assertEqual(sqlite3(database, "PRAGMA integrity_check"), [{"integrity_check": "ok"}])
        self.assertEqual(sqlite3(database, "SELECT sum(memory_bytes) AS sum FROM processes"),
                         [{"sum": total(query("procs", self.snap, "--limit", 0)["processes"], "memory_bytes")}])
        self.assertEqual(sqlite3(database, "SELECT sum(bytes) + unexplained_bytes AS sum FROM ledger, totals"),
                         [{"sum": query("memory", self.snap)["rss_bytes"]}])
        self.assertEqual(sqlite3(database, f"SELECT name FROM processes WHERE pid = '{self.hostile}'"), [{"name": HOSTILE}])
        self.assertNotIn(b"secret-", database.read_bytes())

        folder = self.export(self.snap, "ndjson", "--node-name", 'web"1')
        self.assertEqual((mode(folder), {file.stem for file in folder.iterdir()}), (0o700, set(counts)))
        self.assertEqual({row["name"] for row in answers(self.snap, "SELECT name FROM sqlite_schema")[0]} - set(counts),
                         {"frames", "messages", "terms", "edges"})
        for name, expected in zip(counts, answers(self.snap, *(f'SELECT * FROM "{name}"' for name in counts))):
            with self.subTest(name):
                lines = [json.loads(line) for line in (folder / f"{name}.ndjson").read_text().split("\n")[:-1]]
                self.assertTrue(all((line["node"], line["time"]) == ('web"1', self.answer["source"]["taken_at"]) for line in lines))
                self.assertEqual(len(expected), counts[name])
                # Which binary of a size comes first, and which row of a shape, is up to the threads.
                keys = [key for row in expected[:1] for key in row if key not in ("node", "binary_id", "key")]
                for table in (sqlite3(database, f'SELECT * FROM "{name}"'), lines):
                    for key in keys:
                        self.assertCountEqual([row[key] for row in table], [row[key] for row in expected], key)

    def test_causes_and_names(self):
        database, folder = self.export(self.snap, "sqlite"), self.export(self.snap, "ndjson")
        for name, keys, answer in [("findings", ["cause", "suspect", "has_fix", "root_pid"], query("why", self.snap, "--limit", 0)),
                                   ("processes", ["pid", "title", "application", "parent"], query("procs", self.snap, "--limit", 0)),
                                   ("groups", ["pid", "title"], query("procs", self.snap, "--group", "--limit", 0))]:
            expected = [[row[key] for key in keys] for row in answer[name]]
            self.assertTrue(any(row[0] for row in expected))
            for table in (sqlite3(database, f'SELECT * FROM "{name}"'), map(json.loads, (folder / f"{name}.ndjson").read_text().split("\n")[:-1])):
                self.assertCountEqual([[row[key] for key in keys] for row in table], expected, name)
        self.assertEqual(sqlite3(database, "SELECT own_frame FROM processes WHERE name = 'event_sink'"), [{"own_frame": "mailbox_flood:handle_cast/2"}])

    def test_the_columns_of_format_1_stay(self):
        columns = "SELECT t.name || '.' || c.name || ' ' || c.type AS line FROM sqlite_schema t, pragma_table_info(t.name) c"
        sqlite3(self.folder / "first", (ROOT / "tests" / "data" / "format-1.sql").read_text())
        first, now = ({row["line"] for row in table} for table in (sqlite3(self.folder / "first", columns), answers(self.snap, columns)[0]))
        self.assertIn("processes.memory_bytes INTEGER", first)
        self.assertEqual(first - now, set())

    def test_a_choice_of_tables_or_of_a_process(self):
        database = self.export(self.vm.pid, "sqlite", "--process", self.hostile, "--show-data")
        self.assertEqual(sqlite3(database, "SELECT count(*) AS n, live_bytes - (SELECT sum(shallow_bytes) FROM terms) AS rest FROM processes"),
                         [{"n": 1, "rest": 0}])
        self.assertIn(b"secret-heap", database.read_bytes())
        self.assertNotIn("ledger", by("name", self.answer["tables"]))

        dump = self.dump()
        folder = self.export(dump, "ndjson", "--tables", "ledger,groups")
        self.assertEqual({file.name for file in folder.iterdir()}, {"ledger.ndjson", "groups.ndjson"})
        self.assertEqual(json.loads((folder / "ledger.ndjson").read_text().splitlines()[0])["time"], int(dump.stat().st_mtime))
        self.assertRegex(self.answer["warnings"][0], "--node-name gives it one")
        self.export(dump, "sqlite")
        self.assertEqual({"tables", "carriers"} & set(by("name", self.answer["tables"])), {"tables"})
        for flags, message, status in [(["--tables", "pins"], "has no table pins", 1), (["--tables", "procs"], "no such table: procs", 2),
                                       (["--tables", "terms"], "name it with --process", 2)]:
            self.fails("export", dump, "--format", "sqlite", "-o", self.folder / "none", *flags, saying=message, status=status)

    def test_a_failure_leaves_what_was_there(self):
        def fill_disk():
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        (self.folder / "old").write_text("kept")
        for form, name, message in [("sqlite", "old", "cannot write"), ("pprof", "old", "too large"), ("ndjson", "new", "too large"),
                                    ("ndjson", "old", "is not a folder")]:
            self.fails("export", self.snap, "--format", form, "-o", self.folder / name, saying=message, preexec_fn=fill_disk)
            self.assertEqual([(file.name, file.read_text()) for file in self.folder.iterdir()], [("old", "kept")])
        self.fails("export", self.snap, "--format", "ndjson", "-o", "-", saying="give -o FOLDER", status=2)

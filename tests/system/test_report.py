"""The report: its figures beside the command line's, and its page in a real browser."""

import gzip
import json
import os
import re
import subprocess
from re import escape
from urllib.parse import quote

from browsing import NODE_VIEWS, STORED, ReportCase, browse, data_of, journey, views
from harness import CACHE, IS_LONG, NEWEST, PLAIN_BEAMHEAP, ROOT, by, command, environment, erl_pid, free_port, query, run
from test_watch import lines
from tracing import Trace

FIELDS = escape("200 × [%Blueprint.Input.Field{}]")


class Nodes(ReportCase):
    def test_deep_handler_running_saved_and_dumped(self):
        node = self.node(NEWEST, environment={"ERL_CRASH_DUMP": str(self.folder / "dump"), "ERL_CRASH_DUMP_SECONDS": "-1"})
        facts = node.incident("deep_handler")
        node.ask("persistent_term:put(blob, binary:copy(<<0>>, 1000))")
        live = self.report(node.pid, name="live.html")
        alone = self.report(self.snap(node, "alone.snap", "--process", facts["pid"]), name="alone.html")
        print('erlang:halt("asked for")', file=node.process.stdin, flush=True)
        node.process.wait(120)
        dumped = self.report(self.folder / "dump", name="dump.html")
        os.truncate(self.folder / "dump", 9000)
        cut = self.report(self.folder / "dump", name="cut.html")

        count = f"{facts['structs']['Elixir.Blueprint.Input.Field']:,}"
        culprit = [escape(facts["pid"]), FIELDS, count + escape(" × %Blueprint.Input.Field{}")]
        line = f"deep_handler:walk/2 deep_handler.erl:{facts['holder']['line']}"
        browse({
            live: {"journeys": [journey(["Open the process"], line, *culprit, r"Holders .*walk/2:\d+\.Fields the result of the comprehension at line"),
                                journey(["Retained", "^deep_handler:walk/2", "Open the process"], line, *culprit)],
                   "sums": {f"#/process?pid={quote(facts['pid'])}": facts["process_bytes"]}},
            alone: {"journeys": [journey(["Open the process"], line, *culprit)],
                    "views": views(["verdict", "retained", "processes", "groups", "process"])},
            dumped: {"journeys": [journey([], "Why it died", r"\[hidden\]", r"carrier_free \? \?"),
                                  journey(["Open the process"], *culprit),
                                  journey(["Tables", "^ac_tab"], r"Binaries \? ", "A crash dump has no rows")],
                     "views": views(NODE_VIEWS)},
            cut: {"journeys": [journey([], "is unread", "The dump is cut off"), journey(["Tables"], "is unread.*lists no tables")]},
        })

    def test_a_troubled_node_beside_the_command_line(self):
        node = self.node()
        old = self.snap(node, "old.snap")
        handler = node.incident("deep_handler", megabytes=20)
        sink = node.incident("mailbox_flood", "on_heap", megabytes=6)
        cache = node.incident("pinned_binary", megabytes=8)
        node.incident("ets_runaway")
        new = self.snap(node, "new.snap")
        node.close()
        page = self.report(old, new)
        self.assertEqual(page.stat().st_mode & 0o777, 0o600)

        def answer(*arguments):
            return query(*arguments, "--limit", 0, program=PLAIN_BEAMHEAP)

        data = data_of(page)
        why, memory, bins, diff = answer("why", new), answer("memory", new), answer("bins", new), answer("diff", old, new)
        processes, tables = answer("procs", new)["processes"], answer("ets", new)["tables"]
        for key in ("findings", "ledger", "unexplained_bytes", "rss_bytes"):
            self.assertEqual(data["node"][key], why[key])
        self.same_rows([by("pid", data["node"]["processes"])[row["pid"]] for row in processes], processes)
        self.same_rows(data["node"]["tables"], tables)
        detail = by("pid", data["node"]["processes"])[handler["pid"]]["detail"]
        for key, rows in answer("proc", new, handler["pid"]).items():
            if key in ("stack", "holders", "shapes"):
                self.same_rows(detail[key]["rows"], rows)
        for key in ("growth_bytes", "ledger", "tables", "processes"):
            self.assertEqual(data["growth"][key], diff[key])

        owners = processes + tables + memory["persistent_terms"] + memory["timers"] + memory["ports"]
        total = sum(row["memory_bytes"] for row in owners) + bins["total"]["binary_bytes"] + bins["total"]["unheld_bytes"]
        token_cache = by("pid", processes)[cache["pid"]]
        # The text folds its small lines, and the page does not.
        ledger = re.findall(r"^  (?!others )(\w+) +([\d.]+ \w*B) +([\d.]+%)", run("why", new, program=PLAIN_BEAMHEAP).stdout, re.MULTILINE)
        self.assertGreater(len(ledger), 5)
        browse({page: {
            "views": views(["growth", *NODE_VIEWS], ["growth", *NODE_VIEWS]),
            "sums": {"#/retained": total, "#/retained?by=supervisor": sum(row["total_bytes"] for row in answer("tree", new)["applications"]),
                     "#/table?n=0": tables[0]["memory_bytes"] + tables[0]["binary_bytes"],
                     f"#/process?pid={quote(cache['pid'])}&path=state.auth": by("path", answer("proc", new, cache["pid"])["holders"])["state.auth"]["retained_bytes"],
                     f"#/process?pid={quote(cache['pid'])}": token_cache["memory_bytes"] + token_cache["binary_bytes"]},
            "journeys": [journey([], "It grew by", r"table query_cache grew by"),
                         journey(["^Verdict"], *(escape(" ".join(line)) for line in ledger)),
                         journey(["Open the table"], escape("{search,_}")),
                         journey(["Binaries", "^#1$", "^token_cache"], r"\.token 8\.0 MiB binary 8\.0 MiB 100\.0% state\.auth\.token")],
            "keyboard": {"zoomed": f"deep_handler:walk/2:{handler['holder']['line']}.Fields",
                         "sought": f"token_cache {cache['pid']}", "mostMessages": f"event_sink {sink['pid']}"},
            "themes": None,
        }})

    def test_grades_causes_and_names(self):
        node = self.node()
        calm = self.report(node.pid, name="calm.html")
        holder = node.ask("plant:hold(fun() -> put(rows, [{row, N} || N <- lists:seq(1, 600000)]) end)")
        suspected = self.report(node.pid, name="suspected.html")
        sink = node.incident("mailbox_flood", "on_heap", megabytes=6)
        page = self.report(node.pid)
        data = data_of(page)["node"]
        blocked, processes = by("cause", data["findings"])["blocked_in_call"], by("pid", data["processes"])
        [suspect] = [finding for finding in data["findings"] if finding["suspect"]]
        self.assertEqual((blocked["has_fix"], suspect["has_fix"], suspect["pid"]), (True, False, holder))
        parent, supervisor = processes[sink["pid"]]["parent"], by("name", data["processes"])["kernel_sup"]

        with self.node(environment={"ERL_CRASH_DUMP": str(self.folder / "dump"), "ERL_CRASH_DUMP_SECONDS": "-1"}, stderr=subprocess.DEVNULL) as ended:
            print('erlang:halt("asked for")', file=ended.process.stdin, flush=True)
            ended.process.wait(120)
        browse({
            calm: {"journeys": [journey([], "^No problems found")]},
            suspected: {"journeys": [journey([], "^1 suspect found", "^(?!.*No (problems|waste))")]},
            page: {"grades": [["problem" if row["severity"] == "problem" else "suspect" if row["suspect"] else "info",
                               row["cause"], "Fix" if row["has_fix"] else "Note"] for row in data["findings"]],
                   "journeys": [journey([], "^1 problem and 1 suspect found"),
                                journey(["at the end of the calls"], f"^{escape(blocked['root_pid'])} "),
                                journey(["Processes", "^event_sink"], "Title mailbox_flood ", f"Parent .*?{escape(parent)}",
                                        r"Own code mailbox_flood:handle_cast/2 \(mailbox_flood.erl:\d+\)"),
                                journey(["Processes", "^kernel_sup"], "Application kernel "),
                                journey(["Processes", "^kernel_sup", escape(supervisor["parent"])], f"^{escape(supervisor['parent'])} ")]},
            self.report(self.folder / "dump", name="dump.html"): {"journeys": [journey([], "^It ended", "^(?!.*No problems)")]},
        })

    def test_what_is_left_out_is_said_and_still_counted(self):
        node = self.node()
        facts = node.incident("many_procs", megabytes=3)
        node.ask(f"register(needle, {erl_pid(facts['last_pid'])})")
        node.ask("Shared = binary:copy(<<0>>, 1 bsl 20), length([spawn(timer, sleep, [infinity]) ! Shared || _ <- lists:seq(1, 50)])")
        node.incident("fragmentation", megabytes=40)
        saved = self.snap(node, "many.snap")
        page = self.report(saved)
        data = data_of(page)["node"]
        whole = data_of(self.report(saved, "--limit", 0, name="whole.html", program=PLAIN_BEAMHEAP))["node"]
        self.assertLess(len(data["processes"]), facts["servers"])
        self.assertEqual(len(whole["processes"]), data["counts"]["processes"])
        self.assertEqual(sum(row["total_bytes"] for row in whole["processes"]), data["totals"]["processes"])
        sessions = [row for row in whole["processes"] if row["initial_call"]["module"] == "session"]
        browse({page: {
            "journeys": [journey(["Processes"], rf"it has {len(data['processes']):,} of {len(whole['processes']):,} processes"),
                         journey(["Retained", "^session:init/1"], r"3,0\d\d smaller processes, left out"),
                         journey(["Open the largest"], escape("state #session{}")),
                         journey(["Binaries", "^#1$"], r"it has 20 of 5\d holders"),
                         journey(["See the carriers"], r"binary_alloc \d\d\.\d MiB, \d\.\d% in use", "empty ones .*?Allocator sample_keeper")],
            "sums": {"#/retained?at=0": sum(row["total_bytes"] for row in sessions)},
            "returning": "#/processes",
        }})
        self.assertIn("needle", by("name", data["processes"]))


class RabbitMQ(ReportCase):
    def test_a_queue_with_a_backlog(self):
        script = self.enterContext(subprocess.Popen(
            [ROOT / "tests" / "incidents" / "rabbitmq-node", "--messages", "20000", "--epmd-port", str(free_port()), "--packages", CACHE / "rabbitmq"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env={"PATH": "/usr/bin:/bin"}))
        broker = json.loads(next(line for line in script.stdout if line.startswith("READY "))[len("READY "):])
        page = self.report(broker["os_pid"])
        browse({page: {"journeys": [journey(["Processes", r"^<0\.\d+\.0>$"], "rabbit_(prequeue|amqqueue_process):init/1", r"\d\d,\d{3} \{msg_status,")],
                       **({"views": views(NODE_VIEWS)} if IS_LONG else {})}})


class Traces(ReportCase):
    def test_the_lines_that_allocate(self):
        node = self.node()
        facts = node.incident("binary_spike")
        with Trace(node.pid, "--min-size", "30M", "--type", "binary", "-o", self.folder / "spike.trace", program=PLAIN_BEAMHEAP) as trace:
            trace.until("allocation", lambda event: event["caller"] and event["caller"]["stack"])
            trace.until("allocation", lambda event: event["stack"][0]["function"] == "render_report")
            trace.stop()
        node.close()
        spike = self.report(self.folder / "spike.trace", name="spike.html")
        sites = {site["function"]: site["line"] for site in facts["sites"]}

        # Cut off, with Windows line ends, compressed and piped.
        events = [json.loads(line) for line in (STORED / "format-1.trace").read_text().splitlines()]
        cut = b"\r\n".join((STORED / "format-1.trace").read_bytes().splitlines()[:5])
        (self.folder / "cut.gz").write_bytes(gzip.compress(cut))
        with subprocess.Popen(["cat", self.folder / "cut.gz"], stdout=subprocess.PIPE) as pipe:
            partial = self.report("-", name="cut.html", stdin=pipe.stdout)

        def total(kind, key, rows=events):
            return sum(event[key] for event in rows if event["event"] == kind)

        browse({
            spike: {"journeys": [journey([f"^binary_spike:{name}/1$"], rf"^binary_spike:{name}/1 binary_spike.erl:{sites[name]} ")
                                 for name in ("render_report", "load_upload")],
                    "sums": {"#/trace": total("allocation", "size_bytes", trace.events)}},
            self.report(STORED / "format-1.trace"): {
                "views": views(["trace", "stack"], ["trace", "stack"]),
                "journeys": [journey([], r"Allocations that failed .* 1\.0 EiB")],
                "sums": {"#/trace": total("leak", "live_bytes"), "#/trace?graph=peaks&order=inverted": total("peak", "live_bytes")}},
            partial: {"says": "cut off before its summary", "sums": {"#/trace": total("allocation", "size_bytes")}},
        })


class Recordings(ReportCase):
    def test_a_spike_that_ends_the_node(self):
        node = self.node()
        pid = node.ask("P = spawn(sudden_spike, connection, [])")
        folder = self.folder / "recording"
        with subprocess.Popen(command("watch", node.pid, "--out", folder, "--json", program=PLAIN_BEAMHEAP), env=environment(),
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as watcher:
            self.addCleanup(watcher.kill)
            watcher.stdout.readline()
            node.ask("P ! {fetch_all, 60 bsl 20}")
            next(event for event in map(json.loads, watcher.stdout) if event["event"] == "saved")
            node.close()
            watcher.communicate()
        page = self.report(folder)
        data, why = data_of(page)["recording"], query("why", folder)
        self.assertEqual(data["findings"], why["findings"])
        self.assertEqual(max(data["rss_values"]), why["story"]["peak"]["rss_bytes"])
        self.assertEqual(max(data["rss_values"]), max(sample["rss_bytes"] for sample in lines(folder, "sample")))
        for snapshot in folder.glob("*.snap"):
            snapshot.unlink()
        browse({page: {"journeys": [journey([], f"Stack at its peak {escape(pid)} .*?sudden_spike:"),
                                    journey(["Open the process"], f"^{escape(pid)} ", "sudden_spike:paginate/2", escape("{row,_,_}"))]},
                self.report(folder, name="bare.html"): {"views": views(["timeline"], ["timeline"]),
                                                        "journeys": [journey([], escape(pid), "no snapshot has it")]}})


class BadInput(ReportCase):
    MARKUP = "</script><!--<script><img src=x onerror=alert(1)>\"'&lt;"

    def test_names_stay_text_and_data_stays_hidden(self):
        [node] = self.distributed(NEWEST, "hostile", cookie="oatmeal_cookie")
        name = f"list_to_atom({[ord(character) for character in self.MARKUP]} ++ [27, $[, $H, 16#202e, 0])"
        node.ask(f"""Name = {name}, Secret = <<"hush", "-hush</script>", 255, 254>>,
                     Rows = [{{Name, N, binary:copy(Secret), binary:copy(Secret, 9)}} || N <- lists:seq(1, 30000)],
                     ets:insert(ets:new(Name, [named_table, bag]), hd(Rows)), persistent_term:put(Name, Secret),
                     Me = self(), Pid = spawn(fun() -> put(Name, Rows), put(oatmeal_cookie, lists:seq(1, 9999)),
                                                     put('$process_label', {{Name, Secret}}), Me ! ok, timer:sleep(infinity) end),
                     receive ok -> register(Name, Pid) end, Pid ! {{Name, 918273645}}, erlang:send_after(999999, Name, Name), ok""")
        saved = self.snap(node, "node.snap")
        hidden, shown = self.report(saved), self.report(saved, "--show-data", name="shown.html")
        run("redact", saved, "-o", self.folder / "redacted.snap", program=PLAIN_BEAMHEAP)
        redacted = self.report(self.folder / "redacted.snap", "--show-data", name="redacted.html")
        for secret in ("hush|104,117,115,104", "918273645", "oatmeal_cookie"):
            self.assertNotRegex(hidden.read_text(), secret)
            self.assertNotRegex(redacted.read_text(), secret)
            self.assertRegex(shown.read_text(), secret)

        # Any key of a trace's events may be missing, or of the wrong type.
        frame = {"module": self.MARKUP, "function": "\x1b[H", "arity": "x", "file": self.MARKUP, "line": 1}
        start = json.loads((STORED / "format-1.trace").read_text().splitlines()[0])
        events = [{**start, "node": self.MARKUP, "types": 7, "started_at": 10**15},
                  {"event": "allocation", "size_bytes": 1280, "time_ms": 2**62, "stack": [frame, None, 3] * 500, "caller": [], "type": "constructor"},
                  {"event": "allocation", "size_bytes": -1}, {"event": "leak", "live_bytes": "many", "stack": {}},
                  {"event": "failed_allocation"}, {"event": "end", "warnings": [self.MARKUP, 1]}]
        (self.folder / "odd.trace").write_text("".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events))
        (self.folder / "cut.html").write_bytes(hidden.read_bytes()[:-1000])
        title = escape(self.MARKUP + r"\x{1B}[H\x{202E}\x{0}")
        browse({shown: {"says": "Contains data", "inert": None,
                        "journeys": [journey(["Processes", "onerror"], f"^{title} <0"), journey(["Tables", "onerror"], f"^{title} A ")]},
                self.report(self.folder / "odd.trace", name="odd.html"): {
                    "inert": None, "views": views(["trace", "stack"]),
                    "journeys": [journey(["Large allocations", "onerror"], escape(self.MARKUP), r"1\.2 KiB")]},  # as printf rounds 1.25
                redacted: {"says": "redacted snapshot", "sums": {"#/retained": sum(data_of(hidden)["node"]["totals"].values())},
                           "journeys": [journey(["Processes", "onerror"], f"^{title} <0", "#Redacted<binary,")]},
                self.folder / "cut.html": {"says": "cut off or damaged"}})

    def test_a_failure_names_its_cause_and_loses_nothing(self):
        snapshot, trace = STORED / "format-1.snap", STORED / "format-1.trace"
        kept = self.folder / "kept.html"
        kept.write_text("kept")
        (self.folder / "twice.trace").write_bytes(trace.read_bytes() * 2)
        (self.folder / "broken.trace").write_bytes(trace.read_bytes().replace(b'"size_bytes":', b"\n", 1))
        self.fails("report", snapshot, saying="needs -o FILE", status=2)
        self.fails("report", snapshot, snapshot, snapshot, "-o", kept, saying="one too many", status=2)
        self.fails("report", trace, trace, "-o", kept, saying="one too many", status=2)
        self.fails("report", snapshot, kept, "-o", kept, saying="would replace the source", status=2)
        self.fails("report", trace, self.folder / "none", "-o", kept, saying="none: cannot open it")
        self.fails("report", self.folder / "twice.trace", "-o", kept, saying="several traces")
        self.fails("report", self.folder / "broken.trace", "-o", kept, saying="line 2 is damaged")
        self.fails("report", trace, "-o", self.folder / "none" / "x.html", saying="cannot write")
        self.fails("report", trace, "-o", "/dev/full", saying="No space left")
        self.assertEqual(kept.read_text(), "kept")
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["broken.trace", "kept.html", "twice.trace"])
        self.assertEqual(query("report", snapshot, "-o", kept)["file_bytes"], kept.stat().st_size)
        self.assertEqual(run("report", snapshot, "-o", "-").stdout, kept.read_text())

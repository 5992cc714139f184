"""No command shows a secret, in any format, from any kind of source."""

import gzip
import itertools
import re
import shutil
import signal
import subprocess

from harness import NEWEST, RELEASES, Case, query, run
from test_core import SMALL, gcore
from test_dump import DumpCase

OWN, PEERS, PASSWORD = "own_oatmeal", "peers_ginger", "hunter2"
PLANT = f"""erlang:set_cookie('far@127.0.0.1', list_to_atom("{PEERS}")),
    Cookies = [erlang:get_cookie(), erlang:get_cookie('far@127.0.0.1')], Data = lists:seq(1, 400),
    plant:hold(fun() ->
        register(holder, self()), put('$process_label', lists:last(Cookies)), ets:new(kept, [named_table]),
        [begin
             put(C, Data), self() ! {{C, Data}}, ets:insert(kept, {{C, C, Data}}), persistent_term:put({{C, key}}, {{C, Data}}),
             erlang:send_after(3600000, self(), {{C, Data}}), {{{{C, Data}}, #{{C => Data}}, list_to_binary("{PASSWORD}")}}
         end || C <- Cookies]
    end), ok"""
# These are given no source, or are there to save the data.
UNTESTED = {"nodes", "calibrate", "snap", "export terms", "export etf"}


def listed_formats():
    return re.search(r"--format (\S+\|\S+)", run("export", "--help").stdout)[1].split("|")


def contents(path):
    """All that a file or a folder holds, unpacked."""
    if path.is_dir():
        return b"".join(map(contents, path.iterdir()))
    data = path.read_bytes() if path.exists() else b""
    if data.startswith(b"\x1f\x8b"):
        return gzip.decompress(data)
    return subprocess.check_output(["zstd", "-dc", path]) if data[8:16] == b"BEAMHEAP" else data


class Everywhere(Case):
    def uses(self, source, out):
        """Each way to run each command. A new command is run on its source alone, until it has its line here."""
        tables = re.findall(r"\w+", run("sql", source, ".tables", status=None).stdout)
        rows = [f"SELECT * FROM {table} WHERE pid = '{self.holder}'" for table in ("terms", "edges", "messages") if table in tables]
        operands = {
            "proc": [["holder"], ["auth"]], "ets": [[], ["kept"]], "find": [[PASSWORD], ["400"]],
            "get": [["auth"], ["holder", "dictionary"], ["--table", "kept"]], "diff": [[source]], "report": [["-o", out]], "redact": [["-o", out]],
            "rounds": [[source, source, "--calls", 1]],
            "sql": [[query] for query in ("SELECT * FROM processes", "SELECT * FROM holders", "SELECT * FROM shapes", "SELECT * FROM mailbox", *rows)],
            "export": [["--format", form, "-o", out] for form in listed_formats() if f"export {form}" not in UNTESTED],
            "watch": [["--out", out, "--for", "1ms", "--redact"]], "trace": [["--for", "1ms"]], "top": [["--for", "1ms"]]}
        for name in query("help")["commands"]:
            for more in operands.get(name, [[]]) if name not in UNTESTED else []:
                shows = "--limit" in run(name, "--help").stdout and name != "sql"
                forms = [[]] if out in more or name == "sql" else [[], ["--json"]]
                yield from ([name, source, *more, *form, *["--limit", 0] * shows] for form in forms)

    def check(self, source):
        out, answered = self.folder / "out", set()
        for words in self.uses(source, out):
            result = run(*words, status=None)
            everything = (result.stdout + result.stderr).encode() + contents(out)
            self.assertEqual([secret for secret in (OWN, PEERS, PASSWORD) if secret.encode() in everything], [], words)
            self.assertIn(result.returncode, (0, 1, 2), result.stderr)
            answered |= set() if result.returncode else {words[0]}
            shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
        kind = query("why", source)["source"]["kind"]
        self.assertLessEqual({"why", "memory", "diff"} if kind == "paste" else {"why", "procs", "proc", "report", "sql", "export"}, answered)
        self.kinds.add(kind)

    def test_every_command_on_every_source(self):
        dump, self.kinds = self.folder / "dump", set()
        [node] = self.distributed(NEWEST, "here", cookie=OWN, flags=[*SMALL, "-env", "MALLOC_ARENA_MAX", "1", "-env", "ERL_CRASH_DUMP", dump, "-env", "ERL_CRASH_DUMP_SECONDS", "-1"])
        node.ask(PLANT)
        self.holder = node.ask("sys:suspend(auth), whereis(holder)")
        self.assertEqual(query("proc", node.pid, "holder")["warnings"], [])
        self.assertRegex(run("proc", node.pid, "holder", "--show-data").stdout, f"(?s)(?=.*{OWN})(?=.*{PEERS})")
        sources = {"live": node.pid, "core": gcore(node.pid, self.folder)}
        for name, flags in {"snapshot": [], "one process": ["--process", "holder"], "redacted": ["--redact"]}.items():
            sources[name] = self.folder / name
            run("snap", node.pid, "-o", sources[name], *flags)
        sources["recording"], sources["paste"] = self.folder / "recording", self.folder / "paste"
        run("watch", node.pid, "--out", sources["recording"], "--total-size", "1M", "--for", "1500ms")
        sources["paste"].write_text(f"$ erl -setcookie {OWN}\n1> {PASSWORD}.\n2> instrument:allocations().\n"
                                    "{ok,{128,0,#{system => #{binary => {0,900000,1}}}}}\n")
        for name, source in sources.items():
            with self.subTest(name):
                self.check(source)

        # A dump lacks the table that has the peer's cookie.
        node.process.send_signal(signal.SIGUSR1)
        node.process.wait()
        self.check(dump)
        self.assertEqual(self.kinds, set(query("help")["sources"]))
        answer = query("proc", dump, "holder")
        self.assertRegex(answer["warnings"][0], "not all of the node's cookies could be found")
        self.assertEqual((answer["process"]["name"], {row["shape"] for row in answer["mailbox"]}), ("holder", {"{'$cookie',_}", "{'$atom',_}"}))
        self.assertIn(PEERS, run("proc", dump, "holder", "--show-data").stdout)


class Slogans(DumpCase):
    def fail_to_start(self, release, reason):
        (self.folder / "doomed.erl").write_text(f"-module(doomed). -export([start/2]). start(_, _) -> {{error, {reason}}}.")
        spec = '{application, doomed, [{mod, {doomed, []}}]}'
        return self.crash(release, f"{{ok, _}} = c:c(doomed), application:load({spec}), application:start(doomed, permanent), timer:sleep(infinity)")[0]

    def shown(self, dump, *flags):
        run("report", dump, "-o", self.folder / "page", *flags)
        return run("why", dump, *flags).stdout + run("why", dump, "--json", *flags).stdout + (self.folder / "page").read_text()

    def test_a_reason_keeps_its_structure_and_atoms(self):
        reason = f'{{password, <<"{PASSWORD}">>, "{PASSWORD}", 8675309}}'
        for release, how in itertools.product((RELEASES[0], NEWEST), ("application", "boot")):
            with self.subTest(release=release, how=how):
                dump = self.fail_to_start(release, reason) if how == "application" else self.crash(release, f"error({reason})")[0]
                self.assertNotRegex(self.shown(dump), f"{PASSWORD}|8675309")
                crash = query("why", dump)["crash"]
                self.assertEqual((crash["cause"], "{password," in crash["slogan"]), (how, True), crash)
                self.assertIn("8675309", self.shown(dump, "--show-data"))

    def test_a_reason_that_is_cut_short(self):
        for form in ('<<"{}">>', '"{}"', '[<<"}}>>,">>, "\\",{}"]'):
            dump = self.fail_to_start(NEWEST, "{password, " + form.format(PASSWORD * 300) + "}")
            self.assertNotRegex(self.shown(dump), "hunt|er2")

    def test_the_text_of_halt(self):
        dump, _ = self.crash(NEWEST, f'halt("no login with {PASSWORD}: Failed to create a session")')
        self.assertEqual([query("why", dump, *flags)["crash"]["slogan"][:13] for flags in ([], ["--show-data"])], ["[hidden]", "no login with"])

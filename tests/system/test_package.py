"""The package in beam/, from a shell: its answers, its errors, its recorder, and that it leaves nothing running."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import unittest

from harness import BEAMHEAP, DEBIAN_RELEASE, IS_LONG, NEWEST, PLAIN_BEAMHEAP, RELEASES, ROOT, by, run, unpacked, wait_for
from package import PACKAGE, Packaged, compiled_package, has_ended, readers
from test_containers import AS_USER
from test_probe import CONFINE, PROCESS_VM_READV, PTRACE

FOR_AN_HOUR = 'beamheap:why([json, {over, "1h"}%s])'


def printed_by(node, call):
    node.process.stdin.write(call + "\n")
    node.process.stdin.flush()
    lines = []
    while not (line := node.process.stdout.readline()).startswith(("ANSWER", "FAILED")):
        lines.append(line)
    return "".join(lines), json.loads(line.removeprefix("ANSWER"))


def pid_of(node, command):
    return wait_for(lambda: [pid for pid, words in readers(node).items() if words[1:2] == [command]])[0]


class Shell(Packaged):
    def test_each_release(self):
        for self.release in RELEASES if IS_LONG else (RELEASES[0], NEWEST):
            with self.subTest(self.release):
                node = self.start(PLAIN_BEAMHEAP)
                node.incident("mailbox_flood", "on_heap", 20)
                text, result = printed_by(node, "beamheap:why()")
                self.assertRegex(text, rf"(?s)^pid {node.pid}, OTP {self.release}.*PROBLEM.*Kind: mailbox")
                self.assertEqual(result, "ok")
                self.assertTrue(node.ask("begin {ok, #{process := #{pid := P}}} = beamheap:proc(code_server), P =:= whereis(code_server) end"))
                self.assertEqual(node.ask("beamheap_assert:retains_under(init, 1 bsl 20)"), "ok")
                self.assertEqual((readers(node), node.ask("whereis(beamheap_server)")), ({}, "undefined"))

    def test_answers_are_the_commands_json(self):
        node = self.start()
        pid = node.ask("""plant:hold(fun() -> global:register_name({cart, 1}, self()), put('caf\\x{e9} "\\x{1f600}"\\t', [1.5, {}]), lists:seq(1, 999) end)""")
        _, answer = node.ask("beamheap:proc({global, {cart, 1}}, #{limit => 3, show_data => true})")
        expected = json.loads(run("proc", node.pid, pid, "--limit", 3, "--show-data", "--json").stdout.replace("null", '"null"'))
        self.assertEqual(answer | {"source": 0}, expected | {"source": 0})
        self.assertEqual(node.ask(r'beamheap_json:object(<<"{\"a\": [1e3, -2.5e-1, \"\\ud83d\\ude00\\u0001\\/\", {}]}">>)'), {"a": [1000, -0.25, "\U0001f600\x01/", {}]})

    def test_a_verdict_as_a_term_and_as_a_check(self):
        node = self.start(PLAIN_BEAMHEAP)
        self.assertEqual(printed_by(node, "beamheap:why([check])")[1], "ok")
        node.incident("mailbox_flood", "on_heap", 20)
        self.assertEqual(node.ask("beamheap:why([json])")[1]["findings"][0]["kind"], "mailbox")
        text, (_, (reason, _)) = printed_by(node, "beamheap:why([check])")
        self.assertEqual((reason, "PROBLEM" in text), ("problem", True))
        words = shlex.split(re.search("Next: beamheap (.*)", text)[1])
        self.assertIn("Mailbox", printed_by(node, f"beamheap:run({json.dumps(words)})")[0])

    def test_find(self):
        node = self.start(PLAIN_BEAMHEAP)
        pid = node.ask(r"""plant:hold(fun() -> put(id, -200417), put(tag, list_to_atom("it's")), put(peer, whereis(erl_signal_server)),
                                                put(mail, iolist_to_binary(["to: \"al\\", "ice\"@example.com"])) end)""")
        for what, path in {"-200417": "id", r"'it\'s'": "tag", "whereis(erl_signal_server)": "peer", r'<<"\"al\\ice\"@">>': "mail", '"@example"': "mail"}.items():
            _, answer = node.ask(f"beamheap:find({what}, [{{limit, 0}}])")
            self.assertEqual([match["path"] for match in answer["matches"] if match["pid"] == pid], [f"dictionary.{path}"], what)

    def test_names_are_neither_shell_text_nor_flags(self):
        node = self.start(PLAIN_BEAMHEAP)
        node.ask(f'file:set_cwd("{self.folder}")')
        name = "--help $(touch hit); `touch hit` *"
        pid = node.ask(f"plant:hold(fun() -> register('{name}', self()) end)")
        self.assertEqual(node.ask(f"beamheap:proc('{name}')")[1]["process"]["pid"], pid)
        self.assertEqual(node.ask(f"""beamheap:snap("{name}.snap", [{{process, '{name}'}}])""")[1]["process_count"], 1)
        self.assertEqual(node.ask('beamheap:report(<<"-">>)')[1]["file"], f"{self.folder}/-")
        self.assertEqual({path.name: path.stat().st_mode & 0o777 for path in self.folder.iterdir() if path.is_file()}, {f"{name}.snap": 0o600, "-": 0o600})

    def test_many_callers_at_once(self):
        node = self.start(PLAIN_BEAMHEAP)
        results = node.ask("""begin Me = self(),
            Pids = [spawn(fun() -> Me ! {self(), [element(1, beamheap:proc(self(), [freeze])) || _ <- [1, 2]]} end) || _ <- lists:seq(1, 6)],
            [receive {Pid, Result} -> Result end || Pid <- Pids] end""")
        self.assertEqual((results, readers(node)), ([["ok", "ok"]] * 6, {}))

    def test_the_versions_agree(self):
        self.assertIn(f'{{vsn, "{run("--version").stdout.split()[1]}"}}', (PACKAGE / "src/beamheap.app.src").read_text())


class BadInput(Packaged):
    def check(self, node, call, reason, saying):
        found = self.refusal(node, call)
        self.assertEqual(found[0], reason, found)
        self.assertRegex(found[1], saying)
        wait_for(lambda: not readers(node))

    def script(self, name, text):
        (self.folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.folder / name).chmod(0o755)
        return self.folder / name

    def test_the_order_of_the_search(self):
        """Each place has a program that says which it is."""
        ebin = shutil.copytree(compiled_package(self.release), self.folder / "beamheap/ebin")
        for name in ("beamheap/priv", "bin"):
            (self.folder / name).mkdir()
        places = {name: self.script(path, f"echo {name}") for name, path in
                  {"setting": "setting", "variable": "variable", "priv": "beamheap/priv/beamheap", "path": "bin/beamheap"}.items()}
        node = self.start(places["variable"])
        node.ask(f'code:replace_path(beamheap, "{ebin}"), os:putenv("PATH", "{self.folder}/bin"), application:set_env(beamheap, path, "{places["setting"]}")')
        for name, removal in {"setting": "application:unset_env(beamheap, path)", "variable": 'os:unsetenv("BEAMHEAP_PATH")',
                              "priv": f'file:delete("{places["priv"]}")', "path": f'file:delete("{places["path"]}")'}.items():
            self.check(node, "beamheap:proc(init)", "mismatched_executable", f'printed "{name}"')
            node.ask(removal)
        self.check(node, "beamheap:proc(init)", "no_executable", "neither.*priv.*PATH.*BEAMHEAP_PATH")
        self.check(node, "beamheap_executable:find({unix, darwin})", "unsupported", "only on Linux.*darwin")

    def test_executables_that_are_missing_or_wrong(self):
        foreign = self.folder / "foreign"
        foreign.write_bytes(b"\x7fELF" + bytes(99))
        foreign.chmod(0o755)
        node = self.start()
        for program, reason, saying in (
                (self.folder / "missing", "no_executable", "BEAMHEAP_PATH names .*missing.*no such file"),
                (ROOT / "LICENSE", "no_executable", "not an executable file"),
                (foreign, "mismatched_executable", "status.*this processor"),
                (self.script("old", "echo 'beamheap: unknown flag --serve' >&2; exit 2"), "mismatched_executable", "unknown flag.*same release"),
                (self.script("new", "echo 'beamheap serves protocol 2'; sleep 999"), "mismatched_executable", "protocol 2"),
                (self.script("flood", "exec cat /dev/urandom"), "mismatched_executable", "not a beamheap"),
                (self.script("babble", "echo 'beamheap serves protocol 1'; head -c 1 >/dev/null; exec yes"), "mismatched_executable", "no sense")):
            with self.subTest(program.name):
                node.ask(f'os:putenv("BEAMHEAP_PATH", "{program}")')
                self.check(node, "beamheap:proc(init)", reason, saying)
        node.ask(f'os:putenv("BEAMHEAP_PATH", "{self.script("mute", "sleep 999")}")')
        self.check(node, "beamheap:proc(init, [{timeout, 100}])", "timeout", "in time|100 ms")
        self.assertRegex(printed_by(node, "beamheap:why([{timeout, 100}])")[0], "^beamheap: .*was ended")

    def test_a_refusal_by_the_kernel(self):
        node = self.start(PLAIN_BEAMHEAP, wrapper=[CONFINE, f"{PTRACE},{PROCESS_VM_READV}"])
        self.check(node, "beamheap:proc(init, [freeze])", "denied", "permission denied .*(security policy|Yama)")

    def test_processes_and_arguments(self):
        node = self.start()
        ended = node.ask("begin {Pid, Monitor} = spawn_monitor(fun() -> ok end), receive {'DOWN', Monitor, _, _, _} -> Pid end end")
        for call, reason, saying in (
                ("proc(Pid)", "no_process", f"{ended} has ended"), (f'proc("{ended}")', "no_process", ended), ("proc(nobody)", "no_process", "nobody"),
                ("proc({global, nobody})", "no_process", "nobody"), ("proc({via, no_module, x})", "no_process", "no_module"),
                ("proc(binary_to_term(<<131, 88, 119, 3, \"a@b\", 1:32, 0:32, 1:32>>))", "bad_argument", "is on a@b"),
                ("proc(<<$a, 0, $b>>)", "bad_argument", "zero"), ("proc(1.5)", "bad_argument", "1.5"), ("find(#{})", "bad_argument", "integer"),
                ("proc(init, [1])", "bad_argument", "options"), ("proc(init, [{timeout, -1}])", "bad_argument", "milliseconds"),
                ("proc(init, [{max_paws, 1}])", "bad_argument", "--max-paws"), ('run("why")', "bad_argument", "words"), ("snap(42)", "bad_argument", "file"),
                (f'snap("{self.folder}/missing/a")', "failed", "No such file")):
            with self.subTest(call):
                self.check(node, f"beamheap:{call}", reason, saying)

    def test_a_timeout(self):
        node = self.start()
        self.assertEqual(self.refusal(node, FOR_AN_HOUR % ", {timeout, 300}")[0], "timeout")
        self.assertEqual(readers(node), {})

    def test_no_reader_outlasts_any_of_the_others(self):
        node = self.start(PLAIN_BEAMHEAP)
        ends = {"the caller": (lambda: node.ask("exit(whereis(caller), kill)"), None),
                "the port's owner": (lambda: node.ask("exit(whereis(beamheap_server), kill)"), "killed"),
                "the reader": (lambda: os.kill(pid_of(node, "why"), signal.SIGKILL), "killed by signal 9"),
                "its parent": (lambda: os.kill(pid_of(node, "--serve"), signal.SIGKILL), "status 137|port to beamheap closed"),
                "the node": (node.process.kill, None)}
        for name, (end, saying) in ends.items():
            with self.subTest(name):
                node.ask(f"Me = self(), register(caller, spawn(fun() -> Me ! {FOR_AN_HOUR % ''} end))")
                pids = [pid_of(node, "why"), pid_of(node, "--serve")]
                end()
                if saying:
                    self.assertRegex(node.ask("(fun() -> receive {error, {failed, Why}} -> Why end end)()"), saying)
                wait_for(lambda: all(map(has_ended, pids)))


class Recorder(Packaged):
    def lines(self, node, pattern):
        return wait_for(lambda: [line for line in node.ask("timer:sleep(20), logged:lines()") if re.search(pattern, line)])

    def record(self, node, options=""):
        node.ask(f'logged:record([{{out, "{self.folder}/recording"}}{options}])')

    def test_a_trigger_is_logged_and_questions_are_answered_meanwhile(self):
        node = self.start()
        self.record(node, ", {queue, 1000}, redact")
        self.lines(node, "^info: beamheap: ")
        self.assertEqual(node.ask("beamheap:proc(init)")[0], "ok")
        node.ask("register(sink, spawn(timer, sleep, [infinity])), [sink ! job || _ <- lists:seq(1, 5000)], ok")
        self.assertIn("sink", self.lines(node, "^warning: beamheap: ")[0])
        self.lines(node, "^notice: beamheap: saved")
        node.ask("gen_server:stop(logged)")
        self.assertEqual(readers(node), {})

    def test_it_tells_how_the_node_ended(self):
        node = self.start(PLAIN_BEAMHEAP)
        self.record(node)
        self.lines(node, "^info: beamheap: ")
        pids = list(readers(node))
        node.process.kill()
        wait_for(lambda: all(map(has_ended, pids)))
        events = [json.loads(line) for path in self.folder.glob("recording/*.ndjson") for line in path.read_text().splitlines()]
        self.assertEqual(by("event", events)["end"]["signal"], signal.SIGKILL)

    def test_it_starts_again_after_being_killed(self):
        node = self.start(PLAIN_BEAMHEAP)
        self.record(node, ", {retry_after, 10}")
        self.lines(node, "^info: beamheap: ")
        first = pid_of(node, "watch")
        os.kill(first, signal.SIGKILL)
        self.lines(node, "^error: beamheap is not recording.*signal 9")
        self.assertNotEqual(pid_of(node, "watch"), first)

    def test_no_failure_ends_the_supervisor(self):
        for program, options, saying in ((self.folder / "missing", "", "no such file"), (BEAMHEAP, ", {quota, 1}", "--quota takes"),
                                         (BEAMHEAP, ", {retry_after, never}", "retry_after")):
            with self.subTest(saying):
                node = self.start(program)
                self.record(node, options)
                self.lines(node, f"^error: beamheap is not recording.*{saying}")
                self.assertTrue(node.ask("is_list(supervisor:which_children(logged))"))


GUEST = r"""#!/bin/bash
export PATH=/usr/bin:/bin:/usr/sbin HOME=/mnt TMPDIR=/mnt/temporary ERL_CRASH_DUMP_SECONDS=0 BEAMHEAP_PATH={folder}/beamheap
mount -t proc proc /proc
mount -t tmpfs -o noexec none /mnt
mount -t hostfs -o {folder}/out none {folder}/out
mkdir -m 777 $TMPDIR
cd /mnt
exec >{folder}/out/log 2>&1
erl="{as_user} erl +S 1 +sbwt none +sbwtdcpu none +sbwtdio none -noshell -pa {code}"
echo 1 >/proc/sys/kernel/yama/ptrace_scope
$erl -s yama scope_1
echo 2 >/proc/sys/kernel/yama/ptrace_scope
$erl -s yama refused
sync
echo o >/proc/sysrq-trigger
sleep 60
"""


@unittest.skipIf(os.getuid(), "needs root, for the guest's users to see the host's files")
class Yama(Packaged):
    def test_the_grant_is_for_one_reader_and_ends_with_it(self):
        """Under User-mode Linux. The node is not root, and nothing in a folder that it can write may be run."""
        self.folder.chmod(0o755)
        (self.folder / "out").mkdir()
        shutil.copy(PLAIN_BEAMHEAP, self.folder)
        init = self.folder / "init"
        init.write_text(GUEST.format(folder=self.folder, code=compiled_package(DEBIAN_RELEASE), as_user=" ".join(AS_USER)))
        init.chmod(0o755)
        # It ends its whole process group when it does.
        with subprocess.Popen([unpacked("user-mode-linux") / "usr/bin/linux.uml", "mem=512M", "rootfstype=hostfs", "ro", f"init={init}", f"uml_dir={self.folder}",
                               "con=null"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
                              env={"TMPDIR": str(self.folder), "HOME": str(self.folder)}) as guest:
            try:
                guest.wait(300)
            except BaseException:
                os.killpg(guest.pid, signal.SIGKILL)
                raise
        if not (self.folder / "out/log").exists():
            self.skipTest("User-mode Linux 6.1 runs no program on this machine")
        log = (self.folder / "out/log").read_text()
        steps = dict(re.findall(r"^STEP (\w+) (.*)", log, re.MULTILINE))
        self.assertRegex(log, r"pid \d+, OTP 25: .* resident")
        self.assertRegex(steps.pop("timeout"), "^{timeout,")
        self.assertRegex(steps.pop("refused"), "^{denied,.*ptrace_scope is 2")
        self.assertEqual(steps, {
            **{f"stranger_{when}": "refused" for when in ("before", "after", "meanwhile", "at_end")},
            **{f"readers_{when}": "[]" for when in ("after_timeout", "at_end", "when_refused")},
            **dict.fromkeys(("why", "frozen", "beside_recorder", "recorder_saved"), "ok"),
            "library": "nomatch", "temporary": "{ok,[]}", "assertion": "error"}, log)

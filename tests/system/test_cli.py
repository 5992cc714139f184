"""The command line, bad input, and privacy."""

import os
import pty
import shutil
import subprocess
import unittest

from harness import (PLAIN_BEAMHEAP, SCRATCH, Case, bin_folder, by, command, environment, is_installed,
                     open_files, query, run, wait_for)

COMMANDS = ["why", "nodes", "procs", "proc", "snap", "export", "calibrate"]
NOBODY = 65534


class Usage(Case):
    def test_help_has_examples(self):
        overview = run("--help").stdout
        for name in COMMANDS:
            self.assertIn(f"  {name} ", overview)
            self.assertRegex(run(name, "--help").stdout, rf"(?s)Usage: beamheap {name}.*Examples:.*--json")

    def test_wrong_usage(self):
        for arguments, message in [
                (["procs"], "usage: beamheap procs SOURCE"), (["procs", 1, 2], "unexpected argument '2'"),
                (["procs", 1, "--nope"], "unknown flag --nope"), (["procs", 1, "--limit"], "needs a value"),
                (["procs", 1, "--limit", "-1"], "a whole number"), (["procs", 1, "--sort", "age"], "--sort takes"),
                (["why", 1, "--max-pause", "100"], "a time"), (["why", 1, "--max-memory", "lots"], "a size"),
                (["why", 1, "--group"], "not a flag of why"), (["why", 1, "--jobs", 0], "from 1"),
                (["snap", 1], "needs -o FILE"), (["export", 1, "--format", "xml"], r"terms\|etf")]:
            with self.subTest(arguments):
                self.fails(*arguments, saying=message, status=2)

    def test_nodes_and_names(self):
        node, other = self.distributed(25, f"one{os.getpid()}", f"two{os.getpid()}")
        row = by("os_pid", query("nodes")["nodes"])[node.pid]
        self.assertEqual((row["name"], row["otp_release"], row["process_count"]),
                         (f"one{os.getpid()}@127.0.0.1", 25, node.ask("erlang:system_info(process_count)")))
        self.assertIn(row["name"], run().stdout)
        for name in (f"two{os.getpid()}", f"two{os.getpid()}@127.0.0.1"):
            self.assertEqual(query(name)["source"]["os_pid"], other.pid)

    def test_ways_to_name_a_process(self):
        node = self.node()
        named, labelled, numbered = node.ask("""[plant:hold(fun() -> register('Elixir.MyApp.Cache', self()) end),
            plant:hold(fun() -> put('$process_label', importer) end), plant:hold(fun() -> put('$process_label', {shard, 7}) end)]""")
        for name, pid in [(named, named), (f"#PID{named}", named), (named[1:-1], named), ("MyApp.Cache", named),
                          ("Elixir.MyApp.Cache", named), ("importer", labelled), (":importer", labelled),
                          ("{shard,7}", numbered), ("{:shard, 7}", numbered)]:
            self.assertEqual(query("proc", node.pid, name)["process"]["pid"], pid)
        self.assertEqual(query("proc", node.pid, numbered)["process"]["label"], "{shard,_}")
        for name in ("<0.99999.0>", "nobody", ""):
            self.fails("proc", node.pid, name, saying="no process has the pid, name or label")

    def test_colour_only_on_a_terminal(self):
        node = self.node()

        def on_terminal(**settings):
            ours, theirs = pty.openpty()
            subprocess.run(command(node.pid), stdout=theirs, env=environment(TERM="xterm", **settings), check=True)
            text = os.read(ours, 65536)
            os.close(ours)
            os.close(theirs)
            return text
        self.assertIn(b"\033[", on_terminal(NO_COLOR=""))
        self.assertNotIn(b"\033[", on_terminal(NO_COLOR="1"))
        self.assertNotIn("\033", run(node.pid).stdout)


class BadTargets(Case):
    def test_not_a_vm(self):
        self.fails(os.getpid(), saying=r"is not an Erlang VM")

    def test_gone(self):
        with subprocess.Popen(["true"]) as ended:
            pass
        self.fails(ended.pid, saying="no running program has pid")
        self.fails("no-such-thing", saying="no command, file, pid or local node")

    def test_exits_while_being_read(self):
        node = self.node()
        node.ask("plant:hold(fun() -> [rand:bytes(1 bsl 20) || _ <- lists:seq(1, 30)] ++ lists:seq(1, 9000000) end)")
        with subprocess.Popen(command("snap", node.pid, "-o", self.folder / "out"), stderr=subprocess.PIPE, text=True) as snap:
            wait_for(lambda: any(str(self.folder) in name for name in open_files(snap.pid).values()))
            node.process.kill()
            self.assertIn("exited while it was being read", snap.stderr.read())
        self.assertEqual((snap.returncode, list(self.folder.iterdir())), (1, []))

    @unittest.skipUnless(is_installed(23), "needs OTP 23")
    def test_unsupported_release(self):
        with subprocess.Popen([bin_folder(23) / "erl", "-noshell", "-eval", 'io:format("up~n"), io:get_line(""), halt().'],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as old:
            old.stdout.readline()
            self.fails(old.pid, saying=r"(?s)OTP 23 is not supported.*crash dump")

    def test_files_that_are_no_snapshots(self):
        for content, message in [(b"", "is empty"), (b"hello\n", "not a beamheap snapshot"),
                                 (b"=erl_crash_dump:0.5\n", "is a crash dump that ends"), (b"\x1f\x8b\x08" + bytes(8), "is compressed")]:
            (self.folder / "file").write_bytes(content)
            self.fails("procs", self.folder / "file", saying=message)
        self.fails("procs", self.folder, saying="it is a folder, and not one from `beamheap watch`")
        self.fails("procs", self.folder / "missing", saying="No such file")

    def test_memory_limit(self):
        node = self.node()
        pid = node.ask("plant:hold(fun() -> lists:seq(1, 1000000) end)")
        answer = query("proc", node.pid, pid, "--max-memory", "4M")
        self.assertEqual((answer["source"]["complete"], answer["process"]["live_bytes"], answer["process"]["unread"]),
                         (False, None, "too_large"))
        self.assertEqual(answer["process"]["memory_bytes"], query("proc", node.pid, pid)["process"]["memory_bytes"])
        self.assertIn("beamheap snap", answer["warnings"][0])
        self.fails("procs", node.pid, "--freeze", "--max-memory", "4M", saying="freezing needs")


@unittest.skipUnless(os.geteuid() == 0, "needs root, to become other users")
class Permissions(Case):
    def as_user(self, group=NOBODY):
        program = shutil.copy(PLAIN_BEAMHEAP, SCRATCH / "beamheap")
        return {"program": program, "user": NOBODY, "group": group, "extra_groups": []}

    def test_another_users_node(self):
        self.fails(self.node(25).pid, saying=r"(?s)belongs to user root.*Run beamheap as root, or with sudo", **self.as_user())

    def test_same_user(self):
        node = self.node(25, user=NOBODY, group=NOBODY, extra_groups=[])
        self.fails(node.pid, saying="runs with group id 65534", **self.as_user(group=1))
        result = run("procs", node.pid, "--freeze", status=None, **self.as_user())
        self.assertTrue(result.returncode == 0 or "ptrace_scope" in result.stderr, result.stderr)

    def test_node_with_a_capability(self):
        node = self.node(25, wrapper=["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
                                      "--inh-caps=+net_bind_service", "--ambient-caps=+net_bind_service"])
        self.fails(node.pid, saying=r"(?s)holds a capability that we lack.*SYS_PTRACE", **self.as_user())


class Privacy(Case):
    def test_data_needs_a_flag(self):
        [node] = self.distributed(25, f"private{os.getpid()}", cookie="crumbly")
        pid = node.ask("""P = plant:hold(fun() -> put('$process_label', plant:secret(label)),
            #{plant:secret(key) => binary_to_list(plant:secret(string)), erlang:get_cookie() => {erlang:get_cookie(), 987654321.5}} end),
            P ! {erlang:get_cookie(), plant:secret(message)}, P""")
        for flags in ([], ["--json"]):
            text = run("proc", node.pid, pid, *flags).stdout + run("proc", node.pid, "auth", *flags).stdout
            self.assertNotRegex(text + run("procs", node.pid, "--limit", 0, *flags).stdout, "secret|crumbly|987654321")
        shown = run("proc", node.pid, pid, "--show-data").stdout
        for data in ("secret-label", "secret-key", "secret-string", "secret-message", "crumbly", "987654321.5"):
            self.assertIn(data, shown)

    def test_atoms_cannot_act_on_a_terminal(self):
        node = self.node()
        pid = node.ask(r"""Odd = list_to_atom("\e[2J'\n\0" ++ [16#9b, 16#202e, 955]),
            plant:hold(fun() -> register(Odd, self()), put('$process_label', Odd), #{Odd => {Odd, lists:seq(1, 9)}} end)""")
        for arguments in (["proc", node.pid, pid], ["procs", node.pid, "--limit", 0]):
            text = run(*arguments).stdout
            self.assertIn(r"\x{1B}[2J", text)
            self.assertNotRegex(text, "[\0\033\x9b\u202e]")
        self.assertEqual(query("proc", node.pid, pid)["process"]["name"], "\033[2J'\n\0\x9b\u202e\u03bb")

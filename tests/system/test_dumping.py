"""Nodes that are writing their crash dumps. A FIFO in place of the file keeps them at it."""

import os
import re
import signal
import subprocess
from pathlib import Path

from harness import DEBIAN_RELEASE, Case, by, command, environment, on_each_release, query, run, wait_for
from test_containers import Contained, needs_namespaces
from test_watch import Watcher

NO_LIMIT = {"ERL_CRASH_DUMP_SECONDS": "-1"}
CRASH = 'spawn(fun() -> timer:sleep(50), halt("asked to") end)'
WRITE, OPEN = ("1",), ("2", "257")  # system calls
FUTEX, POLL = "202", ("232", "281", "271")


def saying(pid, path):
    return f"pid {pid} is writing its crash dump to {path}, and will then exit"


def threads(pid):
    return list(Path(f"/proc/{pid}/task").iterdir())


def await_call(pid, numbers):
    """Until a thread is stuck in one of these calls, and the schedulers all sleep."""
    def is_stuck():
        calls = {thread: (thread / "syscall").read_text().split()[0] for thread in threads(pid)}
        return "running" not in calls.values() and set(numbers) & set(calls.values())
    wait_for(is_stuck)


def awaits_timer(thread):
    call, *arguments = (thread / "syscall").read_text().split()
    return call in POLL or (call == FUTEX and arguments[3] != "0x0")


def wakings(pid):
    """To be stopped, a thread has to wake. One that waits for a timer wakes by itself, and has no count here."""
    return {thread.name: re.findall(r"ctxt_switches:\s+(\d+)", (thread / "status").read_text()) for thread in threads(pid)
            if re.search("sched|dirty_cpu|dcpus", (thread / "comm").read_text()) and not awaits_timer(thread)}


class DumpingCase(Case):
    def fifo(self, name="the dump"):
        os.mkfifo(self.folder / name)
        (self.folder / name).chmod(0o666)
        return self.folder / name

    def doomed(self, release, path, *flags):
        return self.node(release, flags, {**NO_LIMIT, "ERL_CRASH_DUMP": str(path)}, stderr=subprocess.DEVNULL)

    def check_undisturbed(self, pid, before):
        self.assertGreater(len(before), 1)
        after = wakings(pid)
        self.assertEqual({thread: after.get(thread) for thread in before}, before)

    def read_into_heaps(self, pid, fifo):
        reader = self.enterContext(open(fifo, "rb"))
        next(line for line in reader if line.startswith(b"=proc_heap"))
        await_call(pid, WRITE)
        return reader


@on_each_release
class Dumping(DumpingCase):
    def test_commands_say_so_and_stop_nothing(self):
        fifo = self.fifo()
        node = self.doomed(self.release, "elsewhere")
        node.ask(f'ok = file:set_cwd("{self.folder}"), os:putenv("ERL_CRASH_DUMP", "{fifo.name}"), {CRASH}')
        expected = re.escape(saying(node.pid, fifo))
        await_call(node.pid, OPEN)
        before = wakings(node.pid)
        self.fails(node.pid, "--freeze", saying=expected)
        self.check_undisturbed(node.pid, before)

        reader = self.read_into_heaps(node.pid, fifo)
        before = wakings(node.pid)
        out = self.folder / "out"
        commands = [("why", node.pid), ("snap", node.pid, "--freeze", "-o", out)]
        if self.release == DEBIAN_RELEASE:
            commands += [("procs", node.pid), ("proc", node.pid, "init"), ("bins", node.pid), ("ets", node.pid), ("memory", node.pid),
                         ("report", node.pid, "-o", out), ("redact", node.pid, "-o", out), ("diff", node.pid, node.pid),
                         ("export", node.pid, "--format", "pprof", "-o", out), ("sql", node.pid, "SELECT * FROM processes"),
                         ("top", node.pid), ("watch", node.pid, "--out", out), ("trace", node.pid), ("calibrate", node.pid)]
        for words in commands:
            with self.subTest(words[0]):
                self.fails(*words, saying=expected)
                self.assertFalse(out.exists())
        self.assertEqual(by("os_pid", query("nodes")["nodes"])[node.pid]["problem"], saying(node.pid, fifo))
        self.check_undisturbed(node.pid, before)
        self.assertTrue(reader.read().endswith(b"\n=end\n"))

    def prompt(self, *arguments):
        """The prompt of `sql`, once it answers, and the terminal that it reads."""
        keyboard, terminal = (self.enterContext(open(end, "r+b", buffering=0)) for end in os.openpty())
        prompt = self.enterContext(subprocess.Popen(command("sql", *arguments), env=environment(), encoding="utf-8",
                                                    stdin=terminal, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        self.addCleanup(prompt.kill)
        keyboard.write(b"SELECT 'rea' || 'dy' AS state;\n")
        next(line for line in prompt.stdout if "ready" in line)
        return prompt, keyboard

    def test_a_dump_that_begins_while_we_read(self):
        fifo = self.fifo()
        node = self.doomed(self.release, fifo)
        # These have opened the node, and read its processes only when they are asked.
        prompts = [self.prompt(node.pid, *flags) for flags in ([], ["--freeze"])]
        top = self.enterContext(subprocess.Popen(command("top", node.pid, "--json", "--every", "200ms"), env=environment(), encoding="utf-8",
                                                 stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        self.addCleanup(top.kill)
        watcher = self.enterContext(Watcher(node.pid, self.folder / "recording"))
        top.stdout.readline()
        watcher.next("start")

        os.kill(node.pid, signal.SIGUSR1)
        reader = self.read_into_heaps(node.pid, fifo)
        before = wakings(node.pid)
        for prompt, keyboard in prompts:
            keyboard.write(b"SELECT pid, live_bytes FROM processes;\n.quit\n")
            rows, errors = prompt.communicate(timeout=60)
            self.assertIn(saying(node.pid, fifo), errors)
            self.assertNotIn("<0.", rows)
        self.assertIn(saying(node.pid, fifo), top.communicate(timeout=60)[1])
        self.assertEqual(top.returncode, 1)
        self.assertEqual(watcher.next("dumping")["crash_dump"], str(fifo))
        self.check_undisturbed(node.pid, before)
        reader.read()
        self.assertEqual(watcher.next("end")["crash_dump"], str(fifo))
        watcher.end()


class DumpFiles(DumpingCase):
    def test_a_plain_file_that_is_moved_and_deleted(self):
        path = self.folder / "erl_crash.dump"
        node = self.node(environment=NO_LIMIT, stderr=subprocess.DEVNULL)
        node.ask(f'ok = file:set_cwd("{self.folder}"), plant:hold(fun() -> lists:seq(1, 5000000) end), {CRASH}')
        wait_for(lambda: path.exists() and path.stat().st_size)
        os.kill(node.pid, signal.SIGSTOP)
        self.fails(node.pid, saying=re.escape(saying(node.pid, path)))
        path = path.rename(self.folder / "moved")
        self.fails(node.pid, saying=re.escape(saying(node.pid, path)))
        path.unlink()
        self.fails(node.pid, saying=saying(node.pid, rf"/proc/{node.pid}/fd/\d+") + "\n.*ends with the node")

    def test_standard_output(self):
        node = self.doomed(DEBIAN_RELEASE, "/proc/self/fd/1")
        node.ask(CRASH)
        node.process.stdout.readline()
        self.fails(node.pid, saying=saying(node.pid, rf"/proc/{node.pid}/fd/\d+"))

    def test_a_node_that_merely_has_the_file_open_is_read(self):
        node = self.doomed(DEBIAN_RELEASE, self.folder / "dump")
        node.ask(f'{{ok, File}} = file:open("{self.folder}/dump", [write]), file:write(File, "=erl_crash_dump:0.5")')
        run(node.pid)

    def test_the_recorder_keeps_the_path_secret_and_saves_nothing(self):
        fifo = self.fifo("secret")
        node = self.doomed(DEBIAN_RELEASE, fifo)
        with Watcher(node.pid, self.folder / "recording", "--redact") as watcher:
            watcher.next("start")
            node.ask(CRASH)
            self.assertIsNone(watcher.next("dumping")["crash_dump"])
            fifo.read_bytes()
            watcher.end()
        self.assertNotIn("secret", repr(watcher.events))
        self.assertIn("writing its crash dump", run(self.folder / "recording").stdout)


@needs_namespaces
class DumpsInContainers(DumpingCase, Contained):
    def crash(self, container, name):
        container.node.ask(f'os:putenv("ERL_CRASH_DUMP_SECONDS", "-1"), os:putenv("ERL_CRASH_DUMP", "{name}"), {CRASH}')
        await_call(container.pid, OPEN)

    def test_a_volume_has_its_path_on_the_host(self):
        volume = self.volume() / "a volume"
        volume.mkdir()
        fifo = self.fifo("a volume/dump")
        container = self.container(mounts=[f"{volume}:/data"])
        self.crash(container, "/data/dump")
        self.fails(container.pid, saying=re.escape(saying(container.pid, fifo)))
        self.read_into_heaps(container.pid, fifo)
        self.fails(container.pid, saying=re.escape(saying(container.pid, fifo)))

    def test_a_file_that_only_the_container_has(self):
        container = self.container(mounts=["+/tmp"])
        fifo = Path(f"/proc/{container.pid}/root/tmp/dump")
        os.mkfifo(fifo)
        fifo.chmod(0o666)
        self.crash(container, "/tmp/dump")
        self.read_into_heaps(container.pid, fifo)
        self.fails(container.pid, saying=saying(container.pid, fifo) + "\n.*ends with the node")

"""That the probe gets in without harm on unusual systems, and that it serves nobody but the beamheap that asked."""

import ctypes
import fcntl
import json
import mmap
import os
import re
import shutil
import socket
import struct
import subprocess
import unittest
from pathlib import Path

from harness import BEAMHEAP, DEBIAN_RELEASE, PLAIN_BEAMHEAP, build_nif, command, compiled, open_files, run, unpacked, wait_for
from test_containers import AS_USER, NEW_PIDS, child_of, needs_namespaces
from test_probe import CONFINE, PROCESS_VM_READV, PTRACE, Probing
from tracing import footprint, pointers_into_probe

RT_SIGRETURN, FUTEX, FUTEX_WAKE = 15, 202, 1
EPOLL_CALLS = ("232", "281")
PSELECT = "270"
NOEXEC = "/proc/sys/vm/memfd_noexec"


def descriptor(pid, word):
    [path] = [path for path, name in open_files(pid).items() if word in name]
    return path


def load_line(trace):
    return next(line for line in trace.process.stderr if "code:load_abs" in line).removeprefix("beamheap:").strip(" .\n")


@needs_namespaces
class Injection(Probing):
    def idler(self, wrapper=(), **settings):
        build_nif(DEBIAN_RELEASE, "idler")
        return self.node(DEBIAN_RELEASE, wrapper=wrapper, environment={"LD_PRELOAD": str(compiled(DEBIAN_RELEASE) / "idler.so"), **settings})

    def waiting_idler(self, calls, **settings):
        os.mkfifo(self.folder / "fifo")
        (self.folder / "report").touch()
        node = self.idler(IDLER_FIFO=str(self.folder / "fifo"), IDLER_REPORT=str(self.folder / "report"), **settings)
        wait_for(lambda: Path(f"/proc/{node.pid}/syscall").read_text().split()[0] in calls)
        return node

    def idlers_report(self):
        (self.folder / "fifo").write_text("go")
        return wait_for((self.folder / "report").read_text)

    def test_another_file_is_mounted_over_the_c_library(self):
        library = Path(shutil.copy("/lib/x86_64-linux-gnu/libc.so.6", self.folder))
        (self.folder / "other.c").write_text("void dlopen(void) {} void syscall(void) {}")
        subprocess.run(["cc", "-w", "-shared", "-o", self.folder / "other.so", self.folder / "other.c"], check=True)
        for other in (self.folder / "other.so", "/lib/x86_64-linux-gnu/libm.so.6"):
            with self.subTest(other), self.node(DEBIAN_RELEASE, environment={"LD_LIBRARY_PATH": str(self.folder)}, wrapper=["unshare", "--mount"]) as node:
                subprocess.run(["nsenter", f"--target={node.pid}", "--mount", "mount", "--bind", other, library], check=True)
                self.check_traces(node)

    def test_a_c_library_with_only_the_older_table_of_symbols(self):
        """As musl's may be. The tag of the newer table is taken out of the loaded copy."""
        node = self.node(DEBIAN_RELEASE)
        line = next(line for line in Path(f"/proc/{node.pid}/maps").read_text().splitlines() if line.endswith("libc.so.6"))
        listing = subprocess.check_output(["readelf", "-lW", line.split()[-1]], text=True)
        dynamic = int(line.split("-")[0], 16) + int(re.search(r"DYNAMIC +\w+ (\w+)", listing)[1], 16)
        with open(f"/proc/{node.pid}/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), struct.pack("<Q", 0x6ffffdf8), dynamic + os.pread(memory.fileno(), 512, dynamic).index(struct.pack("<Q", 0x6ffffef5)))
        self.check_traces(node)

    def test_the_borrowed_thread_keeps_its_call_and_its_rounding_mode(self):
        self.check_traces(self.waiting_idler([PSELECT]))
        self.assertEqual(self.idlers_report(), "1 kept")

    def test_a_call_that_a_stop_would_break(self):
        """A mock says that the thread is in select, as if it had moved on since."""
        node = self.waiting_idler(EPOLL_CALLS, IDLER_EPOLL="1")
        (self.folder / "syscall").write_text(f"{PSELECT} 0x0\n")
        self.fails("--mount", "sh", "-ec", f'mount --bind {self.folder}/syscall /proc/{node.pid}/syscall; exec "$@"', "sh", *command("trace", node.pid, "--for", "1ms"),
                   program="unshare", saying="never came to rest")
        self.assertEqual(self.idlers_report(), "1 kept")

    def test_a_system_that_does_not_take_the_frame(self):
        """Only beamheap's own child is under the filter."""
        node = self.node(DEBIAN_RELEASE)
        self.fails(RT_SIGRETURN, PLAIN_BEAMHEAP, "trace", node.pid, "--for", "1ms", program=CONFINE, saying="(?s)left as it was.*trial.*--via-nif")
        self.assertEqual(footprint(node.pid)["files"], 0)

    def test_a_node_that_is_not_dumpable(self):
        node = self.idler(AS_USER, IDLER_UNDUMPABLE="1")
        self.assertEqual(os.stat(f"/proc/{node.pid}/mem").st_uid, 0)
        self.check_traces(node)

    def test_a_file_that_poses_as_the_probes(self):
        """The node has it open for reading only. On a mount that is detached, its name reads as a memory file's."""
        with self.node(DEBIAN_RELEASE) as node:
            self.check_traces(node)
            names = [os.readlink(descriptor(node.pid, word))[1:] for word in ("beamheap-probe", "beamheap-channel")]
        victim, mounted = self.folder / names[0], self.folder / "mounted"
        victim.write_text("untouched")
        os.mkfifo(self.folder / names[1])
        mounted.mkdir()
        script = f'mount --bind {self.folder} {mounted}; exec 8<"{mounted}/{names[0]}" 9<>"{mounted}/{names[1]}"; umount --lazy {mounted}; exec "$@"'
        node = self.node(DEBIAN_RELEASE, wrapper=["unshare", "--mount", "sh", "-ec", script, "sh"])
        self.assertEqual(os.readlink(f"/proc/{node.pid}/fd/8"), f"/{names[0]}")
        self.check_traces(node)
        self.assertEqual(victim.read_bytes(), b"untouched")

    @unittest.skipUnless(os.path.exists(NOEXEC), "needs Linux 6.3")
    def test_memory_files_that_cannot_be_executed(self):
        """The setting is one of each pid namespace."""
        for level in (1, 2):
            with self.subTest(level):
                wrapper = [*NEW_PIDS, "--mount-proc", "sh", "-ec", f'echo {level} >{NOEXEC}; exec "$@"', "sh"]
                with self.node(DEBIAN_RELEASE, wrapper=wrapper) as node:
                    node.pid = child_of(node.pid)
                    self.check_traces(node)
                launched = run(*wrapper[1:], BEAMHEAP, "trace", "--min-size", "2M", "--", "/usr/bin/erl", "-noshell", "-pa", compiled(DEBIAN_RELEASE),
                               "-eval", "allocs:run(bif), halt()", program=wrapper[0], stdin=subprocess.DEVNULL)
                self.assertIn("allocs:bif/", launched.stdout)


class Strangers(Probing):
    """What another program of the node's user can do with the channel, which the kernel lets it open."""

    def invited(self, node):
        trace = self.trace(node.pid, "--via-nif", self.folder, "--min-size", "2M", waits=False, program=PLAIN_BEAMHEAP,
                           wrapper=[CONFINE, f"{PTRACE},{PROCESS_VM_READV}"])
        self.assertEqual(node.ask(load_line(trace)), "ok")
        trace.until("start")
        file = self.enterContext(open(descriptor(node.pid, "beamheap-channel"), "r+b"))
        return trace, file, mmap.mmap(file.fileno(), 0)

    @needs_namespaces
    def test_each_tracer_that_asks_is_let_in(self):
        """A mock refuses it the node's memory, as Yama would. The last tracer has not asked: the node loads another's module."""
        node = self.node()
        refuse = ["unshare", "--mount", "sh", "-ec", f'mount --bind -o ro {CONFINE} /proc/{node.pid}/mem; exec "$@"', "sh", CONFINE, f"{PTRACE},{PROCESS_VM_READV}"]
        for _ in range(3):
            trace = self.trace(node.pid, "--via-nif", self.folder, "--min-size", "2M", waits=False, program=PLAIN_BEAMHEAP, wrapper=refuse)
            line = load_line(trace)
            self.assertEqual(node.ask(line), "ok")
            trace.until("start")
            self.check_traces(node, trace)
        (self.folder / "other").mkdir()
        trace = self.trace(node.pid, "--via-nif", self.folder / "other", waits=False, program=PLAIN_BEAMHEAP, wrapper=refuse)
        load_line(trace)
        self.assertEqual(node.ask(line), "ok")
        self.assertIn("did not let this beamheap in", trace.process.stderr.read())
        self.assertEqual((trace.process.wait(), pointers_into_probe(node.pid)), (1, 0))

    def test_the_channel_has_none_of_the_nodes_data(self):
        node = self.node(DEBIAN_RELEASE)
        secret = 0x123456789abcde
        (self.folder / "keeps.erl").write_text("-module(keeps). -export([run/1]). run(Secret) -> {byte_size(binary:copy(<<1>>, 1 bsl 22)), Secret}.")
        subprocess.run(["/usr/bin/erlc", "keeps.erl"], cwd=self.folder, check=True)
        node.ask(f'code:load_abs("{self.folder}/keeps"), ok')
        trace, _, channel = self.invited(node)
        node.ask(f"spawn(keeps, run, [{secret}]), ok")
        trace.until("allocation", lambda event: event["stack"][0]["module"] == "keeps")
        self.assertEqual((channel.find(struct.pack("<Q", secret << 4 | 15)), channel.find(b"keeps")), (-1, -1))

    def test_the_channel_takes_no_orders(self):
        """Its head is put back as it was during a trace, with each word in turn counted up."""
        node = self.node(DEBIAN_RELEASE)
        trace, file, channel = self.invited(node)
        head = struct.unpack("<48I", channel[:192])
        trace.stop()
        fcntl.lockf(file, fcntl.LOCK_EX)
        bell = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(channel)))
        answers = 0
        for index in range(1, len(head)):
            asked = struct.pack("<47I", *((word + (place == index)) % 2**32 for place, word in enumerate(head) if place))
            channel[4:192] = asked
            channel[0] = (channel[0] + 1) % 256
            ctypes.CDLL(None).syscall(FUTEX, bell, FUTEX_WAKE, 1)
            keeper = next(task for task in Path(f"/proc/{node.pid}/task").iterdir() if (task / "comm").read_text() == "beamheap_probe\n")
            wait_for(lambda: (keeper / "syscall").read_text().startswith(f"{FUTEX} "))
            answers += channel[4:192] != asked
            self.assertEqual(pointers_into_probe(node.pid), 0, index)
        self.assertTrue(answers)

    def test_who_takes_the_tracers_name_gets_nothing(self):
        node = self.node(DEBIAN_RELEASE)
        with self.trace(node.pid, "--via-nif", self.folder, waits=False) as trace:
            line = load_line(trace)
            [name] = re.findall(rf"@(beamheap-\w{{10}}{trace.process.pid:06x})$", Path("/proc/net/unix").read_text(), re.MULTILINE)
        listener = self.enterContext(socket.create_server(f"\0{name}", family=socket.AF_UNIX))
        self.assertEqual(node.ask(line), "ok")
        with listener.accept()[0] as call:
            self.assertEqual(socket.recv_fds(call, 1, 1)[:2], (b"", []))


GUEST = r"""#!/bin/bash
export PATH=/usr/bin:/bin:/usr/sbin HOME=/mnt ERL_CRASH_DUMP_SECONDS=0
mount -t proc proc /proc
mount -t tmpfs none /mnt
mount -t hostfs -o {folder}/out none {folder}/out
cd /mnt
out={folder}/out
beamheap={folder}/beamheap
exec >$out/log 2>&1
erl="erl +S 1 +sbwt none +sbwtdcpu none +sbwtdio none -noshell -pa {code}"
user="{as_user}"

# A node that evaluates the lines that it is sent.
mkfifo in
$user $erl -s control main <>in >answers &
node=$!
ask() {{ : >answers; echo "$1" >in; until grep -qa ANSWER answers || ! kill -0 $node; do sleep 0.05; done; }}
trace() {{ "$@" --json --min-size 2M --type binary >events 2>errors & tracer=$!; }}
await() {{ until grep -q "$1" "$2" || ! kill -0 $tracer; do sleep 0.05; done; }}
finish() {{ await start events; ask 'allocs:run(bif)'; await bif events; kill $tracer; wait $tracer; cat errors; cp events $out/$1; }}
ask ok

echo 2 >/proc/sys/kernel/yama/ptrace_scope
trace $user $beamheap trace $node --via-nif /mnt
await load_abs errors
ask "$(sed -n 's/^beamheap: *\(code:purge.*\)\.$/\1/p' errors)"
await start events
$user sh -c 'for file in /proc/$0/mem /proc/$0/fd/* /proc/$1/fd/*; do
    case $file$(readlink $file) in */mem) head -c 0 $file || true;; esac; done' $node $tracer 2>$out/stranger
finish invited
$user mkdir other
$user timeout 1 $beamheap trace $node --via-nif other --json >$out/uninvited
$user $beamheap trace --json --min-size 2M --type binary -- $erl -eval 'allocs:run(bif), halt()' >$out/launched
kill -9 $node

$erl -s control main <>in >answers &
node=$!
ask ok
trace $beamheap trace $node
finish injected
kill -0 $node && touch $out/survived
sync
echo o >/proc/sysrq-trigger
sleep 60
"""


@unittest.skipIf(os.getuid(), "needs root, for the guest's users to see the host's files")
class UserModeLinux(Probing):
    def test_every_way_in(self):
        """Its kernel also has Yama, which at 2 lets only root read another program."""
        self.folder.chmod(0o755)
        out = self.folder / "out"
        out.mkdir()
        shutil.copy(PLAIN_BEAMHEAP, self.folder)
        init = self.folder / "init"
        init.write_text(GUEST.format(folder=self.folder, code=compiled(DEBIAN_RELEASE), as_user=" ".join(AS_USER)))
        init.chmod(0o755)
        # It ends its whole process group when it does.
        with subprocess.Popen([unpacked("user-mode-linux") / "usr/bin/linux.uml", "mem=512M", "rootfstype=hostfs", "ro", f"init={init}", f"uml_dir={self.folder}",
                               "con=null"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
                              env={"TMPDIR": str(self.folder), "HOME": str(self.folder)}) as guest:
            try:
                guest.wait(300)
            except BaseException:
                os.killpg(guest.pid, 9)
                raise
        if not (out / "log").exists():
            self.skipTest("User-mode Linux 6.1 runs no program on this machine")
        log = (out / "log").read_text()
        for way in ("invited", "launched", "injected"):
            with self.subTest(way):
                events = [json.loads(line) for line in (out / way).read_text().splitlines()]
                self.assertIn("bif", [frame["function"] for event in events if event["event"] == "allocation" for frame in event["stack"]], log)
        self.assertTrue((out / "survived").exists(), log)
        self.assertEqual((out / "uninvited").read_text(), "", log)
        # The node's own file, the probe's descriptor of it, and the tracer's.
        self.assertEqual((out / "stranger").read_text().count("Permission denied"), 3, log)

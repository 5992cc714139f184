"""Debian's arm64 builds of OTP: under qemu-user, and in a qemu-system guest with no network."""

import ctypes
import functools
import json
import lzma
import os
import re
import resource
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, SCRATCH, Node, bin_folder, compiled

SUITES = {25: "bookworm", 27: "trixie", 29: "forky"}
PACKAGES = ["erlang-base", "libc6", "libgcc-s1", "libstdc++6", "libtinfo6", "zlib1g", "libatomic1", "busybox-static"]
FIXTURES = "opt/fixtures"
LIBRARIES = "usr/lib/aarch64-linux-gnu"
CALM = ["+S", "2:2", "+sbwt", "none", "+sbwtdcpu", "none", "+sbwtdio", "none"]
SYS_TGKILL = 234
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t devtmpfs dev /dev
ip link set lo up
for module in /modules/*; do insmod $module; done
export HOME=/root
ulimit -c unlimited
until [ -c /dev/vport0p1 ] && (: </dev/vport0p1) 2>/dev/null; do sleep 0.1; done
exec 0<>/dev/vport0p1 1>&0
echo ready
exec sh
"""


def tool(name, *arguments):
    return Path(subprocess.run([ROOT / "tools" / name, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout.strip())


@functools.cache
def system(release):
    return tool("unpack-debian", "--alone", "arm64", SUITES[release], *PACKAGES)


def executable(release):
    [path] = system(release).glob("usr/lib/erlang/erts-*/bin/beam.smp")
    return path


class EmulatedNode(Node):
    """Under qemu-user, where it can be asked and dumped but not read while it runs."""

    def __init__(self, release, flags, folder):
        self.release, self.folder = release, folder
        qemu = ["qemu-aarch64-static", "-cpu", "neoverse-n1", "-L", str(system(release))]
        vm = executable(release)
        for name in ("erl_child_setup", "inet_gethost"):
            (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join([*qemu, str(vm.with_name(name))])} "$@"\n')
            (folder / name).chmod(0o755)
        # qemu-user misses writes to code that is mapped twice, and -JPperf maps it once.
        self.process = subprocess.Popen(
            [*qemu, vm, "-JPperf", "map", *(re.sub(r"^\+", "-", flag) for flag in (*CALM, *flags)), "--", "-root", vm.parents[2],
             "-bindir", folder, "-progname", "erl", "--", "-home", folder, "--", "-noshell", "-pa", compiled(release), "-s", "control", "main"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, encoding="utf-8", cwd=folder,
            env={**os.environ, "BINDIR": str(folder), "MALLOC_ARENA_MAX": "1"})
        self.pid = self.process.pid
        self._answer()

    def dump(self, thread_name):
        """Ends the node. Only the thread that takes the signal is sure to stand still."""
        [thread] = [int(path.parent.name) for path in Path(f"/proc/{self.pid}/task").glob("*/comm") if path.read_text().strip() == thread_name]
        resource.prlimit(self.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        Path(f"/proc/{self.pid}/coredump_filter").write_text("0")  # for the core of qemu itself
        ctypes.CDLL(None).syscall(SYS_TGKILL, self.pid, thread, signal.SIGABRT)
        self.process.wait(300)
        [core] = self.folder.glob("qemu_*.core")
        return core

    def close(self):
        super().close()
        Path(f"/tmp/perf-{self.pid}.map").unlink(missing_ok=True)


def add_libraries(program, source, tree):
    dynamic = subprocess.run(["readelf", "-d", program], check=True, capture_output=True, text=True).stdout
    for name in re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic):
        if not (tree / LIBRARIES / name).exists():
            add_libraries(shutil.copy(source / LIBRARIES / name, tree / LIBRARIES), source, tree)


def add_modules(kernel, tree):
    """In the order of loading. A kernel may have some of them built in."""
    (tree / "modules").mkdir()
    for number, name in enumerate(("virtio", "virtio_ring", "virtio_mmio", "virtio_console")):
        for path in kernel.glob(f"usr/lib/modules/*/kernel/drivers/*/{name}.ko*"):
            (tree / "modules" / f"{number}.ko").write_bytes(lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes())


def assemble(release, kernel, tree):
    libraries = tool("build-arm64")
    shutil.copytree(system(release), tree, symlinks=True, ignore=shutil.ignore_patterns("share", "gconv", "compiler-*"))
    add_libraries(shutil.copy(ROOT / "build-arm64" / "beamheap", tree / "bin"), libraries, tree)
    add_modules(kernel, tree)
    for name in ("proc", "dev", "tmp", "root"):
        (tree / name).mkdir(exist_ok=True)
    (tree / "etc" / "hosts").write_text("127.0.0.1 localhost\n")
    (tree / "init").write_text(INIT)
    (tree / "init").chmod(0o755)
    shutil.copytree(compiled(release), tree / FIXTURES)
    [include] = (bin_folder(release).parent / "lib" / "erlang").glob("erts-*/include")
    subprocess.run(["aarch64-linux-gnu-gcc", "-O1", "-fPIC", "-shared", f"-I{include}", "-o", tree / FIXTURES / "leaky.so",
                    ROOT / "tests" / "fixtures" / "leaky.c"], check=True)
    subprocess.run("find . | cpio --quiet -o -H newc >../initramfs", shell=True, check=True, cwd=tree)
    shutil.rmtree(tree)


class Guest:
    """A machine with OTP, beamheap and a shell that listens on a serial port.

    Its clock counts instructions, so that budgets of time mean the same however slow the emulation is,
    and so that a thread can be interrupted at any instruction."""

    def __init__(self, release, suite, kernel_package, processor):
        subprocess.run([ROOT / "tools" / "install-packages", "cpio", "qemu-system-arm"], check=True)
        self.folder = Path(tempfile.mkdtemp(dir=SCRATCH))
        kernel = tool("unpack-debian", "arm64", suite, kernel_package)
        assemble(release, kernel, self.folder / "tree")
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self.process = subprocess.Popen(
                ["qemu-system-aarch64", "-M", "virt", "-cpu", processor, "-icount", "2", "-m", "3G", "-nodefaults", "-display", "none",
                 "-no-reboot", "-kernel", next(kernel.glob("boot/vmlinuz-*")), "-initrd", self.folder / "initramfs",
                 "-append", "panic=-1 quiet mitigations=off init_on_alloc=0 transparent_hugepage=never cryptomgr.notests hostname=localhost", "-serial", f"file:{self.folder}/console",
                 "-device", "virtio-serial-device", "-chardev", f"socket,id=shell,fd={theirs.fileno()}",
                 "-device", "virtserialport,chardev=shell"], pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
            ours.settimeout(900)
            self.port = ours.makefile("rwb")
        if not self.port.readline():
            self.process.wait()

    def execute(self, script):
        """The status, the output and the errors."""
        if self.process.poll() is not None:
            raise AssertionError(f"the guest ended:\n{(self.folder / 'console').read_text()}")
        self.port.write(f"({script}) </dev/null >/out 2>/err; echo $? $(stat -c %s /out /err); cat /out /err\n".encode())
        self.port.flush()
        line = self.port.readline()
        status, *sizes = map(int, line.split())
        return status, *map(self.port.read, sizes)

    def shell(self, script):
        status, output, errors = self.execute(script)
        if status:
            raise AssertionError(f"{script} gave status {status}:\n{errors.decode()}")
        return output

    def run(self, *arguments, status=0, program=None, env=None):
        """Stands in for harness.run."""
        cache = f"XDG_CACHE_HOME={env['XDG_CACHE_HOME']}" if env else ""
        code, output, errors = self.execute(f"{cache} beamheap {shlex.join(map(str, arguments))}")
        if status is not None and code != status:
            raise AssertionError(f"{arguments} gave status {code}:\n{errors.decode()}")
        return subprocess.CompletedProcess(arguments, code, output.decode(), errors.decode())

    def fetch(self, path, folder):
        (folder / Path(path).name).write_bytes(self.shell(f"cat {path}"))
        return folder / Path(path).name

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.port.close()


class GuestNode(Node):
    def __init__(self, guest, release, flags=()):
        self.guest, self.release = guest, release
        self.home = guest.shell("mktemp -d").decode().strip()
        erl = shlex.join(["erl", *CALM, *flags, "-noshell", "-pa", f"/{FIXTURES}", "-s", "control", "main"])
        guest.shell(f"cd {self.home}; mkfifo in out; (MALLOC_ARENA_MAX=1 {erl} 0<>in & echo $! >pid; wait; echo FAILED ended; rm pid) 1<>out 2>&1 &")
        self._answer()
        self.pid = int(guest.shell(f"cat {self.home}/pid"))

    def _answer(self):
        output = self.guest.shell(f"awk '{{print}} /^(ANSWER|FAILED) /{{exit}}' {self.home}/out").decode()
        line = output.splitlines()[-1]
        if not line.startswith("ANSWER "):
            raise AssertionError(output)
        return json.loads(line.removeprefix("ANSWER "))

    def ask(self, expression):
        line = shlex.quote(expression.replace("\n", " "))
        self.guest.shell(f"printf '%s\\n' {line} >{self.home}/in")
        return self._answer()

    def dump(self, folder):
        """Ends the node, and brings the kernel's core out of the guest."""
        self.guest.shell(f"kill -ABRT {self.pid}; while [ -e {self.home}/pid ]; do sleep 0.2; done")
        return self.guest.fetch(f"{self.home}/core", folder)

    def close(self):
        self.guest.execute(f"kill -KILL {self.pid}; rm -rf {self.home}")

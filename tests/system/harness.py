"""Starts real VMs, and runs beamheap on them."""

import atexit
import contextlib
import fcntl
import functools
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BEAMHEAP = os.environ.get("BEAMHEAP", str(ROOT / "build" / "beamheap"))
# For tests of memory use, and for large heaps, where a sanitized build would not do.
PLAIN_BEAMHEAP = str(ROOT / "build" / "beamheap")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "beamheap-tests"
OTP_HOME = Path(os.environ.get("BEAMHEAP_OTP") or CACHE / "otp")
DEBIAN_RELEASE = 25
MIB = 1 << 20
# Adds what is too slow for CI.
IS_LONG = bool(os.environ.get("BEAMHEAP_LONG"))

SCRATCH = Path(tempfile.mkdtemp(prefix="beamheap-tests."))
SCRATCH.chmod(0o755)
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)


# Installations that take the place of a release's usual one, in all but compiling.
STAND_INS = {}


def usual_bin_folder(release):
    return Path("/usr/bin") if release == DEBIAN_RELEASE else OTP_HOME / str(release) / "bin"


def bin_folder(release):
    return STAND_INS[release] / "bin" if release in STAND_INS else usual_bin_folder(release)


def is_installed(release):
    found = (bin_folder(release) / "erl").exists()
    if not found and os.environ.get("CI"):
        sys.exit(f"OTP {release} is missing: run tools/install-erlang")
    return found


RELEASES = [release for release in range(24, 30) if is_installed(release)]
NEWEST = RELEASES[-1]
SOME_RELEASES = RELEASES if IS_LONG else sorted({RELEASES[0], RELEASES[len(RELEASES) // 2], NEWEST})


@functools.cache
def compiled(release):
    """The fixtures. Each class of tests is a process of its own, so they are kept in the build folder."""
    sources = sorted(path for name in ("fixtures", "incidents") for path in (ROOT / "tests" / name).glob("*.erl")
                     if path.name != "native.erl" or release >= 29)
    compiler = (usual_bin_folder(release) / "erlc").resolve()
    digest = hashlib.sha256(repr([compiler, compiler.stat().st_mtime, *(path.read_bytes() for path in sources)]).encode())
    kept = ROOT / "build" / "fixtures" / digest.hexdigest()
    kept.mkdir(parents=True, exist_ok=True)
    with open(kept / "done", "a") as mark:
        fcntl.flock(mark, fcntl.LOCK_EX)
        if not os.fstat(mark.fileno()).st_size:
            subprocess.run([compiler, "+debug_info", "-W0", "-o", kept, *sources], check=True, cwd=SCRATCH)
            mark.write("yes")
    return shutil.copytree(kept, SCRATCH / f"ebin{release}")


@functools.cache
def build_nif(release, name):
    [source] = (ROOT / "tests").glob(f"*/{name}.c")
    [include] = (bin_folder(release).parent / "lib" / "erlang").glob("erts-*/include/erl_nif.h")
    compiler, *libraries = ["musl-gcc", "-Wl,--eh-frame-hdr"] if "musl" in bin_folder(release).parent.name else ["cc", "-Wl,--as-needed", "-lstdc++"]
    subprocess.run([compiler, "-O1", "-g", "-D_GNU_SOURCE", "-fPIC", "-shared", "-pthread", f"-I{include.parent}", "-o", compiled(release) / f"{name}.so",
                    source, *libraries], check=True)


def unpacked(*packages):
    """The files of Debian packages, for those that would start a service if they were installed."""
    root = CACHE / "+".join(packages)
    if not root.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as staging:
            subprocess.run(["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", *packages], cwd=staging, check=True)
            for package in Path(staging).glob("*.deb"):
                subprocess.run(["dpkg", "-x", package, "tree"], cwd=staging, check=True)
            Path(staging, "tree").rename(root)
    return root


class Node:
    """A VM that evaluates what it is asked. It ends when this is closed, or when we do."""

    def __init__(self, release=NEWEST, flags=(), environment=None, wrapper=(), **popen):
        self.release = release
        self.process = subprocess.Popen(
            [*wrapper, bin_folder(release) / "erl", "+S", "2:2", "+sbwt", "none", "+sbwtdcpu", "none",
             "+sbwtdio", "none", *flags, "-noshell", "-pa", compiled(release), "-s", "control", "main"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8", cwd=SCRATCH,
            env={**os.environ, "HOME": str(SCRATCH), "ERL_CRASH_DUMP_SECONDS": "0", **(environment or {})},
            **popen)
        self.pid = self.process.pid
        self._answer()

    def _answer(self):
        for line in self.process.stdout:
            if line.startswith("ANSWER "):
                return json.loads(line[len("ANSWER "):])
            if line.startswith("FAILED "):
                raise AssertionError(line)
        raise AssertionError("the node ended")

    def ask(self, expression):
        self.process.stdin.write(expression.replace("\n", " ") + "\n")
        self.process.stdin.flush()
        return self._answer()

    def incident(self, name, variant="default", megabytes=10):
        if (ROOT / "tests" / "incidents" / f"{name}.c").exists():
            build_nif(self.release, name)
        return self.ask(f"incident:in_process(fun() -> {name}:start({variant}, {megabytes} bsl 20) end)")

    def close(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def erl_pid(text):
    return f'list_to_pid("{text}")'


def command(*arguments, program=None):
    return [program or BEAMHEAP, *map(str, arguments)]


def environment(**more):
    return {**os.environ, "XDG_CACHE_HOME": str(SCRATCH / "cache"), **more}


def run(*arguments, status=0, program=None, env=None, timeout=300, **options):
    result = subprocess.run(command(*arguments, program=program), capture_output=True, encoding="utf-8",
                            env=env or environment(), timeout=timeout, **options)
    if "Sanitizer" in result.stderr or "runtime error" in result.stderr or (
            status is not None and result.returncode != status):
        raise AssertionError(f"{arguments} gave status {result.returncode}:\n{result.stderr}")
    return result


def query(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def by(key, rows):
    return {row[key]: row for row in rows}


def findings(answer):
    """Whether a node has cached segments is a matter of chance."""
    return [finding for finding in answer["findings"] if finding["kind"] != "cached_segments"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def open_files(pid):
    """What each descriptor of a running program is of. It may close some meanwhile."""
    found = {}
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found[path] = os.readlink(path)
    return found


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError("gave up waiting")
        time.sleep(0.002)
    return value


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(dir=SCRATCH))
        self.addCleanup(shutil.rmtree, self.folder)

    def node(self, *arguments, **options):
        return self.enterContext(Node(*arguments, **options))

    def distributed(self, release, *names, cookie="oatmeal", flags=()):
        """Nodes that can reach each other, on loopback and through an epmd of their own."""
        port = free_port()
        settings = {"ERL_EPMD_PORT": str(port), "ERL_EPMD_ADDRESS": "127.0.0.1"}
        epmd = subprocess.Popen(["/usr/bin/epmd"], env=settings)
        self.addCleanup(epmd.wait)
        self.addCleanup(epmd.kill)
        wait_for(lambda: subprocess.run(["/usr/bin/epmd", "-names"], env=settings, capture_output=True).returncode == 0)
        return [self.node(release, ["-name", f"{name}@127.0.0.1", "-setcookie", cookie, "-start_epmd", "false", *flags,
                                    "-kernel", "inet_dist_use_interface", "{127,0,0,1}"], settings)
                for name in names]

    def check_ledger(self, answer):
        lines = {row["name"]: row["bytes"] for row in answer["ledger"]}
        self.assertEqual(sum(lines.values()) + answer["unexplained_bytes"], answer["rss_bytes"])
        self.assertLess(abs(answer["unexplained_bytes"]), answer["rss_bytes"] / 50)
        return lines

    def verdict(self, source, *flags):
        """The findings, once the ledger has been checked."""
        answer = query("why", source, *flags)
        self.check_ledger(answer)
        self.assertTrue(answer["source"]["complete"], answer["warnings"])
        return findings(answer)

    def check_resident(self, finding, used_bytes, counted_bytes):
        """What a heap has in use is resident, and of the rest that the VM counts any part may be."""
        self.assertTrue(used_bytes <= finding["bytes"] <= counted_bytes, (used_bytes, finding["bytes"], counted_bytes))

    def fails(self, *arguments, saying, status=1, **options):
        result = run(*arguments, status=status, **options)
        self.assertRegex(result.stderr, saying)
        self.assertEqual(result.stdout, "")


def on_some_releases(base):
    """For what differs little between releases. The long run has them all."""
    on_each_release(base, SOME_RELEASES)


def on_each_release(base, releases=RELEASES):
    """Replaces a class by one for each installed release, with that as `release`."""
    for release in releases:
        name = f"{base.__name__}{release}"
        variant = type(name, (base,), {"release": release, "__module__": base.__module__})
        setattr(sys.modules[base.__module__], name, variant)

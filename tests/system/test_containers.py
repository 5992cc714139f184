"""Nodes in containers, which are made here from namespaces and cgroups as a runtime makes them."""

import functools
import json
import os
import pty
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

import cgroups
from harness import BEAMHEAP, DEBIAN_RELEASE, MIB, ROOT, SCRATCH, Case, Node, by, command, compiled, environment, query, run, wait_for
from tracing import Trace

USER = 4242
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
UNPRIVILEGED = [*AS_USER, "--bounding-set=-all", "--no-new-privs"]
# Those of Docker's and containerd's capabilities that bear on beamheap.
AS_CONTAINED_ROOT = ["setpriv", "--bounding-set=-all,+chown,+dac_override,+fowner,+kill,+setgid,+setuid,+setpcap,+sys_chroot"]
WITH_PTRACE = [AS_CONTAINED_ROOT[0], AS_CONTAINED_ROOT[1] + ",+sys_ptrace"]
NEW_PIDS = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
ROOTLESS = [*AS_USER, "unshare", "--map-root-user"]
BARE = ["env", "-i", "PATH=/usr/bin:/bin", "TERM=xterm"]
HIDDEN = ["-/usr/lib/erlang", "-/usr/lib/terminfo", "-/usr/share/terminfo"]
TMP = "+/tmp"
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
YAMA_SCOPE = int(YAMA.read_text()) if YAMA.exists() else 0
OTP = Path("/usr/lib/erlang")
ERTS = next(OTP.glob("erts-*")).name


@functools.cache
def is_allowed(*wrapper):
    return not os.getuid() and not subprocess.run([*wrapper, "true"], capture_output=True).returncode


needs_namespaces = unittest.skipUnless(is_allowed(*NEW_PIDS, "--mount-proc"), "needs root, with the right to make namespaces")
needs_user_namespaces = unittest.skipUnless(is_allowed(*ROOTLESS, *NEW_PIDS, "--mount-proc"), "needs root, and user namespaces for other users")


@functools.cache
def tools():
    """The checkout may be closed to other users."""
    folder = SCRATCH / "tools"
    (folder / "root").mkdir(parents=True)
    shutil.copy(BEAMHEAP, folder / "beamheap")
    shutil.copy(ROOT / "tests/system/contain", folder)
    # As a release is deployed: behind a link whose path means something else outside.
    (folder / "current").symlink_to("/opt/otp")
    return folder


def check_same_user_suffices():
    if YAMA_SCOPE:
        raise unittest.SkipTest("under Yama, being the node's user is not enough")


def child_of(pid):
    return int(wait_for(Path(f"/proc/{pid}/task/{pid}/children").read_text))


def innermost(pid):
    """The beamheap within its wrappers."""
    return pid if Path(f"/proc/{pid}/comm").read_text() == "beamheap\n" else innermost(child_of(pid))


def contained(*mounts):
    return [tools() / "contain", tools() / "root", *HIDDEN, f"{tools()}:/tools", *mounts, "--"]


class Container:
    """Its node is pid 1, and none of its files is where the host or a sidecar would find it."""

    def __init__(self, before=(), user=UNPRIVILEGED, otp=OTP, mounts=()):
        self.before, self.user = before, user
        self.node = Node(DEBIAN_RELEASE, ["-pa", "/app"], wrapper=[
            *before, *NEW_PIDS, *contained(f"{otp}:/opt/otp", f"{compiled(DEBIAN_RELEASE)}:/app", *mounts), *user, *BARE, "HOME=/",
            "ERL_CRASH_DUMP_SECONDS=0", "ROOTDIR=/tools/current", f"BINDIR=/tools/current/{ERTS}/bin", "EMU=beam", "PROGNAME=erl",
            "sh", "-c", 'exec "$BINDIR/erlexec" "$@"'])
        self.pid = child_of(self.node.pid)

    def inside(self):
        """As `docker exec`."""
        check_same_user_suffices()
        joining = ["--user", "--preserve-credentials"] if self.before is ROOTLESS else []
        return [*(AS_USER if joining else []), "nsenter", f"--target={self.pid}", *joining, "--pid", "--mount", *self.user, *BARE]

    def sidecar(self, user, *mounts):
        """As a pod's other container, with `shareProcessNamespace`, or `kubectl debug --target`."""
        if user is UNPRIVILEGED:
            check_same_user_suffices()
        return ["nsenter", f"--target={self.pid}", "--pid", "unshare", "--mount", *contained(*mounts), *user, *BARE]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # A change of user makes the kernel forget --kill-child.
        if self.node.process.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
        self.node.close()


class Place:
    """Where beamheap runs."""

    def __init__(self, wrapper, program="/tools/beamheap"):
        self.words = [*map(str, wrapper), str(program)]

    def run(self, *arguments, **options):
        return run(*self.words[1:], *arguments, program=self.words[0], **options)

    def query(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)


class Contained(Case):
    def container(self, **options):
        return self.enterContext(Container(**options))

    def host(self, *wrapper):
        return Place([*wrapper, "env", f"XDG_CACHE_HOME={self.volume()}"], tools() / "beamheap")

    def volume(self):
        self.folder.chmod(0o777)
        return self.folder

    def refused(self, place, *arguments, saying):
        result = place.run(*arguments, status=1)
        self.assertRegex(result.stderr, saying)
        self.assertEqual(result.stdout, "")

    def check_reading(self, place, pid, node):
        holder = node.ask("plant:hold(fun() -> lists:seq(1, 50000) end)")
        answer = place.query("why", pid)
        self.check_ledger(answer)
        self.assertTrue(answer["source"]["complete"], answer["warnings"])
        self.assertEqual(by("pid", place.query("procs", pid)["processes"])[holder]["memory_bytes"],
                         node.ask(f'element(2, process_info(list_to_pid("{holder}"), memory))'))
        return holder

    def check_tracing(self, place, pid, node):
        with Trace(pid, "--min-size", "2M", "--type", "binary", wrapper=place.words[:-1], program=place.words[-1]) as trace:
            maker = node.ask("allocs:run(bif)")[0]
            event = trace.until("allocation")
            self.assertEqual((event["pid"], event["stack"][0]["function"]), (maker, "bif"))
            os.kill(innermost(trace.process.pid), signal.SIGINT)
            trace.finish()

    def check_calibrating(self, place, pid):
        self.assertEqual("erts-" + place.query("calibrate", pid)["profile"]["erts"], ERTS)

    def check_everything(self, container, place, pid=1, out="/tmp"):
        node = container.node
        row = by("os_pid", place.query("nodes")["nodes"])[pid]
        self.assertEqual((row["problem"], row["inner_pid"]), (None, None if pid == 1 else 1))
        holder = self.check_reading(place, pid, node)
        # The fields' names are in a .beam file of the container.
        self.assertIn(".running", json.dumps(place.query("proc", pid, "application_controller")))
        self.assertEqual(place.query("top", pid)["processes"][0]["pid"], holder)
        events = place.run("watch", pid, "--out", f"{out}/recording", "--for", "200ms", "--total-size", "1M", "--json").stdout
        self.assertIn("saved", [json.loads(line)["event"] for line in events.splitlines()], events)
        # Stopping a thread takes more rights than reading.
        self.assertGreater(place.query("proc", pid, holder, "--freeze")["source"]["pause_ms"], 0)
        self.check_calibrating(place, pid)
        self.check_tracing(place, pid, node)


@needs_namespaces
class Views(Contained):
    def test_from_the_host(self):
        container = self.container()
        self.check_everything(container, self.host(), container.pid, self.volume())

    def test_from_inside_as_the_same_user(self):
        container = self.container(mounts=[TMP])
        self.check_everything(container, Place(container.inside()))

    @needs_user_namespaces
    def test_from_a_sidecar_as_the_same_user(self):
        container = self.container()
        self.check_everything(container, Place(container.sidecar(UNPRIVILEGED, TMP)))

    @unittest.skipUnless(YAMA_SCOPE in (1, 2), "needs a kernel whose Yama restricts ptrace")
    def test_yama_is_named(self):
        self.refused(self.host(*UNPRIVILEGED), "why", self.container().pid, saying=f"(?s)ptrace_scope is {YAMA_SCOPE}.*SYS_PTRACE")

    def test_from_a_sidecar_as_root(self):
        container = self.container()
        self.refused(Place(container.sidecar(AS_CONTAINED_ROOT)), "why", 1, saying=f"(?s)belongs to user #{USER}.*SYS_PTRACE")
        self.check_everything(container, Place(container.sidecar(WITH_PTRACE, TMP)))


@needs_user_namespaces
class Rootless(Contained):
    def test_from_the_host_as_its_owner(self):
        container = self.container(before=ROOTLESS, user=AS_CONTAINED_ROOT)
        self.check_everything(container, self.host(*AS_USER), container.pid, self.volume())
        self.check_calibrating(self.host(), container.pid)

    def test_from_inside(self):
        container = self.container(before=ROOTLESS, user=AS_CONTAINED_ROOT, mounts=[TMP])
        self.check_everything(container, Place(container.inside()))

    def test_root_of_another_user_namespace_is_told_so(self):
        self.refused(self.host(*ROOTLESS), "why", self.container().pid, saying="(?s)outside our user namespace.*on the host")


@needs_namespaces
class Hardships(Contained):
    def test_an_executable_that_was_upgraded_or_deleted(self):
        otp = self.volume() / "otp"
        for name in ("bin", "releases", ERTS):
            shutil.copytree(OTP / name, otp / name, symlinks=True)
        (otp / "lib").mkdir()
        container = self.container(otp=otp, mounts=[f"{OTP}/lib:/opt/otp/lib", TMP])
        executable = otp / ERTS / "bin/beam.smp"
        Path(shutil.copy("/bin/true", otp / "new")).replace(executable)
        self.assertRegex(os.readlink(f"/proc/{container.pid}/exe"), r"beam.smp \(deleted\)")
        self.check_everything(container, Place(container.inside()))
        shutil.rmtree(executable.parent)
        self.check_reading(self.host(), container.pid, container.node)
        self.refused(self.host(), "calibrate", container.pid, saying="(?s)second VM did not start.*upgraded")

    def test_nothing_is_writable(self):
        container = self.container()
        inside = Place(container.inside())
        holder = container.node.ask("plant:hold(fun() -> lists:seq(1, 5000) end)")
        with open(self.folder / "node.snap", "wb") as file:
            subprocess.run([*inside.words, "snap", "1", "-o", "-"], stdout=file, stderr=subprocess.DEVNULL, check=True, timeout=60)
        self.assertEqual(query("proc", file.name, holder)["process"]["live_bytes"], inside.query("proc", 1, holder)["process"]["live_bytes"])
        self.assertIn("</html>", inside.run("report", 1, "-o", "-").stdout)
        self.refused(inside, "snap", 1, "-o", "/node.snap", saying="Read-only file system")
        self.refused(inside, "watch", 1, "--out", "/recording", saying="Read-only file system")

        many = ["sql", 1, "with recursive n(i) as (select 1 union all select i + 1 from n limit 3000) select hex(zeroblob(500)) as x from n"]
        self.refused(inside, *many, "--json", saying="(?s)temporary file.*TMPDIR")
        self.assertEqual(len(Place(container.sidecar(UNPRIVILEGED, TMP)).query(*many)["rows"]), 3000)

        self.refused(inside, "calibrate", 1, saying="(?s)cannot save the profile.*--json")
        learned = inside.run("calibrate", 1, "--json").stdout
        self.assertRegex(json.loads(learned)["warnings"][0], "cannot save the profile")
        (self.folder / "layout.json").write_text(learned)
        self.assertIn(holder, run("procs", container.pid, "--profile", self.folder / "layout.json").stdout)

    def test_a_terminal_without_terminfo(self):
        inside = Place(self.container().inside())
        for arguments, typed, shown in ((["top", "1", "--for", "100ms"], "", "code_server"), (["sql", "1"], "select 6 * 7 as x;\n.quit\n", r"\b42\b")):
            ours, theirs = pty.openpty()
            with open(ours, "r+b", buffering=0) as terminal:
                process = subprocess.Popen([*inside.words, *arguments], stdin=theirs, stdout=theirs, stderr=theirs)
                os.close(theirs)
                terminal.write(typed.encode())
                output = subprocess.run(["cat"], stdin=terminal, capture_output=True, timeout=60).stdout.decode()
            self.assertEqual(process.wait(30), 0, output)
            self.assertRegex(output, shown)
            self.assertNotIn("\x1b[?1049h", output)

    def test_the_second_vm_has_no_more_rights_than_a_container(self):
        container = self.container(user=AS_CONTAINED_ROOT)
        with subprocess.Popen([*self.host().words, "calibrate", str(container.pid)], stdout=subprocess.DEVNULL) as calibrating:
            second = Path(f"/proc/{child_of(calibrating.pid)}")
            status = wait_for(lambda: "beam.smp" in (second / "cmdline").read_text() and (second / "status").read_text())
            self.assertNotEqual(os.readlink(second / "ns/net"), os.readlink("/proc/self/ns/net"))
        self.assertEqual(calibrating.returncode, 0)
        self.assertRegex(status, r"(?s)NSpid:\t\d+\t1\n.*CapPrm:\t0+2\n.*NoNewPrivs:\t1")

    def test_a_node_under_chroot(self):
        root = self.volume()
        script = f'mount --rbind / {root}; exec /usr/sbin/chroot {root} "$@"'
        node = self.node(DEBIAN_RELEASE, wrapper=["unshare", "--mount", "sh", "-ec", script, "sh"])
        self.check_tracing(Place(["nsenter", f"--target={node.pid}", "--mount"], BEAMHEAP), node.pid, node)

    def test_pid_namespaces_that_are_not_shared_or_nested(self):
        container = self.container()
        apart = Place([*NEW_PIDS, *contained()])
        self.assertRegex(apart.run("nodes").stdout, "(?s)No Erlang VM.*pid namespace")
        self.refused(Place(["nsenter", f"--target={container.pid}", "--pid"], tools() / "beamheap"), "why", container.pid, saying="/proc .* another pid namespace")

        node = self.node(DEBIAN_RELEASE, wrapper=[*NEW_PIDS, *NEW_PIDS])
        pid = child_of(child_of(node.pid))
        self.assertEqual(by("os_pid", query("nodes")["nodes"])[pid]["inner_pid"], int(node.ask("list_to_binary(os:getpid())")))


@needs_namespaces
class Limits(Contained):
    def cgroup(self, version, parent, limit=None):
        name = ["memory.limit_in_bytes", "memory.max"][version - 1]
        folder = self.enterContext(cgroups.child_of(parent))
        if not (folder / name).exists():
            self.skipTest(f"our cgroup of version {version} does not hand down the memory controller")
        if limit:
            (folder / name).write_text(str(limit))
        return folder

    def sample(self, place, pid):
        out = tempfile.mkdtemp(dir=self.volume())
        os.chmod(out, 0o777)
        recording = place.run("watch", pid, "--out", out, "--for", "1ms")
        rows = [json.loads(line) for path in Path(out).glob("samples-*") for line in path.read_text().splitlines()]
        self.assertTrue(rows, recording)
        return next(row for row in rows if row["event"] == "sample")

    def check_spares_the_node(self, container, joining):
        """A copy of this heap would not fit beside it."""
        node = container.node
        large = node.ask("spawn_opt(fun() -> L = lists:seq(1, 6500000), register(large, self()), receive X -> X ! L end end, [{min_heap_size, 13500000}])")
        wait_for(lambda: node.ask("is_pid(whereis(large))"))
        answer = Place([*joining, *container.inside()]).query("procs", 1)
        self.assertIsNone(by("pid", answer["processes"])[large]["live_bytes"])
        self.assertRegex(" ".join(answer["warnings"]), "--max-memory")
        self.assertTrue(node.ask("is_pid(whereis(large))"))

    def check_cgroups(self, version):
        if not (ours := cgroups.own_cgroup(version)):
            self.skipTest(f"this machine has no memory cgroups of version {version}")
        pod = self.cgroup(version, ours, 400 * MIB)
        if version == 2:
            (pod / "cgroup.subtree_control").write_text("+memory")
        group, other = self.cgroup(version, pod, 200 * MIB), self.cgroup(version, pod)
        mount = "/sys/fs/cgroup/memory" if version == 1 else "/sys/fs/cgroup"

        container = self.container(before=[*cgroups.joining(group), "unshare", "--cgroup"], mounts=[f"{group}:{mount}"])
        beside = container.sidecar(WITH_PTRACE, f"{other}:{mount}", f"={self.volume()}")
        for place, pid in ((self.host(), container.pid), (Place([*cgroups.joining(other), "unshare", "--cgroup", *beside]), 1), (Place([*cgroups.joining(other), *beside]), 1)):
            sample = self.sample(place, pid)
            self.assertEqual(sample["limit_bytes"], 200 * MIB)
            self.assertLess(100 * MIB, sample["room_bytes"])
            self.assertLess(sample["room_bytes"], 195 * MIB)

        # The limit of the pod binds a container that has none.
        free = self.container(before=cgroups.joining(other), mounts=[f"{other}:{mount}"])
        self.assertEqual(self.sample(self.host(), free.pid)["limit_bytes"], 400 * MIB)
        if version == 1:
            self.assertEqual(self.sample(Place(free.sidecar(WITH_PTRACE, f"={self.folder}")), 1)["limit_bytes"], 400 * MIB)

        if not YAMA_SCOPE:
            self.check_spares_the_node(container, [*cgroups.joining(group), "nsenter", f"--target={container.pid}", "--cgroup"])

        # The kernel ends one node for want of memory, and we end the other just after.
        watchers = [self.enterContext(subprocess.Popen(command("watch", pid, "--out", self.folder / str(pid), "--json", "--quota", "1M", "--for", "60s"),
                                                       stdout=subprocess.PIPE, text=True, env=environment())) for pid in (container.pid, free.pid)]
        for watcher in watchers:
            self.addCleanup(watcher.kill)
            watcher.stdout.readline()
        if (group / "memory.swappiness").exists():
            (group / "memory.swappiness").write_text("0")
        if (group / "memory.swap.max").exists():
            (group / "memory.swap.max").write_text("0")
        self.assertRaisesRegex(AssertionError, "the node ended", container.node.ask, "byte_size(binary:copy(<<0:8192>>, 250000))")
        os.kill(free.pid, signal.SIGKILL)
        causes = [by("event", map(json.loads, watcher.stdout))["end"]["cause"] for watcher in watchers]
        self.assertEqual(causes[0], "oom")
        self.assertIn(causes[1], ("signal", "unknown"))

    def test_version_1(self):
        self.check_cgroups(1)

    def test_version_2(self):
        self.check_cgroups(2)

    def test_a_mock_of_version_2(self):
        """For machines that lack it. The files are plain ones, with the names and forms of the kernel's."""
        files = {"pod/memory.max": 300 * MIB, "pod/memory.current": 250 * MIB, "pod/memory.stat": f"anon 1\ninactive_file {20 * MIB}",
                 "pod/app/memory.max": "max", "pod/app/memory.current": 240 * MIB, "pod/other/memory.max": 100 * MIB, "pod/other/memory.current": 90 * MIB}
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(f"{text}\n")
        container = self.container(mounts=[f"{self.folder}/pod/other:/sys/fs/cgroup"])
        script = f'mount --bind {self.folder} /sys/fs/cgroup; mount --bind {self.folder}/groups /proc/{container.pid}/cgroup; exec "$@"'
        for group, expected in (("/pod/app", (300 * MIB, 70 * MIB)), ("/../other", (100 * MIB, 10 * MIB))):
            (self.folder / "groups").write_text(f"0::{group}\n")
            sample = self.sample(self.host("unshare", "--mount", "sh", "-ec", script, "sh"), container.pid)
            self.assertEqual((sample["limit_bytes"], sample["room_bytes"]), expected)

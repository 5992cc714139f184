"""Names that are links, and names that another user controls. Every link, FIFO and victim here is the test's own."""

import contextlib
import json
import os
import stat
import subprocess
import time
import unittest
from pathlib import Path

from harness import DEBIAN_RELEASE, MIB, Case, Node, command, environment, query, run, wait_for
from tracing import Trace

USER = 4242
needs_root = unittest.skipIf(os.getuid(), "needs root, to make files of another user")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


class Linking(Case):
    @classmethod
    def setUpClass(cls):
        cls.vm = cls.enterClassContext(Node(DEBIAN_RELEASE))

    def setUp(self):
        super().setUp()
        self.victim = self.subfolder("system") / "victim"
        self.victim.write_text("untouched")
        self.victim.chmod(0o640)

    def subfolder(self, name, owner=None, permissions=0o755):
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        folder.chmod(permissions)
        if owner:
            os.chown(folder, owner, owner)
        return folder

    def link(self, path, target, owner=None):
        path.symlink_to(target)
        if owner:
            os.lchown(path, owner, owner)
        return path

    def fifo(self, path):
        """Returns what has been written to it. It has a reader, so a writer would not wait."""
        os.mkfifo(path, 0o600)
        reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        return lambda: os.read(reader, 100)

    def check_untouched(self):
        self.assertEqual(list(self.victim.parent.iterdir()), [self.victim])
        self.assertEqual((self.victim.read_bytes(), mode(self.victim)), (b"untouched", 0o640))

    def snap(self, path):
        return ["snap", self.vm.pid, "--process", "init", "-o", path]


class Outputs(Linking):
    def writers(self):
        """Each command that takes -o FILE, and how its file begins."""
        small = self.folder / "small.snap"
        run(*self.snap(small))
        trace = self.folder / "a.trace"
        trace.write_text('{"event":"start","format":"beamheap-trace","version":1}\n')
        magic = small.read_bytes()[:4]
        return [(self.snap("")[:-2], magic), (["redact", small], magic), (["report", small], b"<!"), (["trace", trace], b'{"event"'),
                (["export", small, "--format", "sqlite"], b"SQLite"), (["export", small, "--format", "pprof"], b"\x1f\x8b"),
                (["export", small, "--format", "etf", "--process", "init"], b"\x83")]

    def test_every_command_writes_to_what_a_link_names(self):
        target = self.subfolder("elsewhere") / "file"
        link = self.link(self.folder / "link", self.link(self.folder / "second", "elsewhere/file"))
        for arguments, start in self.writers():
            for exists in (False, True):
                with self.subTest(arguments=arguments, exists=exists):
                    target.unlink(missing_ok=True)
                    if exists:
                        os.link(self.victim, target)
                    run(*arguments, "-o", link)
                    self.assertTrue(link.is_symlink())
                    self.assertEqual((target.read_bytes()[:len(start)], mode(target)), (start, 0o600))
                    # It was replaced as a whole, and not written over.
                    self.check_untouched()
                    self.assertEqual(list(target.parent.iterdir()), [target])

    def test_a_link_to_a_standard_output_that_is_redirected(self):
        link = self.link(self.folder / "stdout", "/proc/self/fd/1")
        out = self.folder / "out"
        for arguments, start in self.writers():
            with self.subTest(arguments), open(out, "wb") as file:
                out.chmod(0o644)
                file.write(b"before")
                file.flush()
                subprocess.run(command(*arguments, "-o", link), stdout=file, stderr=subprocess.DEVNULL, env=environment(), check=True)
                self.assertTrue(link.is_symlink())
                written = out.read_bytes()
                self.assertEqual((written[:6 + len(start)], mode(out)), (b"before" + start, 0o600))
                self.assertNotRegex(written[-400:], b"Saved |Wrote ")
        self.fails(*self.snap(link), "--json", status=2, saying="where --json does")

    def test_a_failure_leaves_the_target_as_it_was(self):
        link = self.link(self.folder / "link", self.victim)
        self.fails("export", self.vm.pid, "--format", "etf", "--process", "nobody_has_this_name", "-o", link, saying="nobody_has_this_name")
        self.check_untouched()
        self.fails(*self.snap(self.link(self.folder / "ring", "ring")), saying="Too many levels of symbolic links")
        self.fails(*self.snap(self.link(self.folder / "astray", "absent/file")), saying="No such file")

    def test_metrics_follow_a_link_only_at_the_start(self):
        target = self.folder / "node.prom"
        link = self.link(self.folder / "link.prom", target)
        watch = self.enterContext(subprocess.Popen(command("watch", self.vm.pid, "--out", self.folder / "rec", "--metrics", link, "--every", "100ms"),
                                                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment()))
        self.addCleanup(watch.kill)
        wait_for(lambda: target.exists() or not link.is_symlink())
        self.assertEqual((link.is_symlink(), mode(target)), (True, 0o644))
        self.link(self.folder / "swap", self.victim).replace(target)
        wait_for(lambda: not target.is_symlink())
        self.check_untouched()


@needs_root
class OtherUsers(Linking):
    def test_a_link_in_a_shared_folder(self):
        shared = self.subfolder("shared", permissions=0o1777)
        theirs = self.subfolder("theirs", USER)
        for target in (self.victim, self.victim.with_name("new"), theirs / "file"):
            link = self.link(shared / "link", target, USER)
            self.fails(*self.snap(link), saying=f"link of user #{USER} in a folder that all users share")
            link.unlink()
        self.check_untouched()
        run(*self.snap(self.link(shared / "ours", theirs / "file")))
        self.assertEqual(mode(theirs / "file"), 0o600)

    def test_a_link_leads_root_only_to_its_owners_files(self):
        theirs = self.subfolder("theirs", USER)
        to_folder = self.link(theirs / "folder", self.victim.parent, USER)
        to_stdout = self.link(theirs / "stdout", "/proc/self/fd/1", USER)
        watch = ["watch", self.vm.pid, "--for", "1ms", "--out"]
        for arguments in (self.snap(self.link(theirs / "file", self.victim, USER)), self.snap(to_folder / "victim"), self.snap(to_stdout),
                          self.snap(self.link(theirs / "up", "..", USER) / "system/victim"),
                          [*watch, to_folder], [*watch, to_folder / "rec"], [*watch, self.folder / "rec", "--metrics", theirs / "file"],
                          ["export", self.vm.pid, "--format", "ndjson", "-o", to_folder],
                          ["trace", self.vm.pid, "--for", "1ms", "--snap-on-failure", theirs / "file"]):
            with self.subTest(arguments):
                self.fails(*arguments, saying="(?i)permission denied")
                self.check_untouched()
        self.fails("trace", self.vm.pid, "--via-nif", to_folder, saying="permission denied", timeout=20)
        self.fails("calibrate", self.vm.pid, env=environment(XDG_CACHE_HOME=str(to_folder)), saying="permission denied")
        self.check_untouched()

        own = self.link(theirs / "own", self.subfolder("more", USER), USER)
        run(*watch, own / "rec")
        self.assertTrue((self.folder / "more/rec/watch.lock").exists())

    def test_another_users_fifo(self):
        written = self.fifo(path := self.folder / "fifo")
        os.chown(path, USER, USER)
        self.fails(*self.snap(path), saying=f"FIFO of user #{USER}", timeout=20)
        self.assertEqual(written(), b"")

    def test_a_source_behind_another_users_link(self):
        run(*self.snap(self.folder / "a.snap"))
        self.assertTrue(query("procs", self.link(self.folder / "plain", "a.snap", USER))["processes"])
        self.fifo(self.folder / "fifo")
        self.fails("procs", self.link(self.folder / "special", "fifo", USER), saying="Permission denied", timeout=20)


class ChosenNames(Linking):
    """In a folder that it is given, beamheap replaces whatever has one of its own names."""

    def test_the_files_of_via_nif(self):
        folder = self.subfolder("nif")
        written = self.fifo(self.folder / "fifo")

        def write():
            with Trace(self.vm.pid, "--via-nif", folder, waits=False) as trace:
                next(line for line in trace.process.stderr if "code:load_abs" in line)

        write()
        for pattern, target in (("*.beam", self.folder / "fifo"), ("*.so", self.victim)):
            [path] = folder.glob(pattern)
            path.unlink()
            self.link(path, target)
        write()
        self.assertEqual((written(), mode(self.folder / "fifo")), (b"", 0o600))
        self.assertEqual({path.lstat().st_mode for path in folder.iterdir()}, {stat.S_IFREG | 0o644})
        self.check_untouched()

    def test_the_tables_of_ndjson(self):
        folder = self.subfolder("tables")
        written = self.fifo(folder / "source.ndjson")
        self.link(folder / "processes.ndjson", self.victim)
        run("export", self.vm.pid, "--format", "ndjson", "-o", self.link(self.folder / "link", folder))
        self.assertEqual((written(), {path.lstat().st_mode for path in folder.iterdir()}), (b"", {stat.S_IFREG | 0o600}))
        self.check_untouched()

    def test_the_snapshots_of_a_recording(self):
        """Their names are times, so links are laid for every millisecond that is to come."""
        folder = self.subfolder("rec")
        watch = self.enterContext(subprocess.Popen(command("watch", self.vm.pid, "--out", folder, "--total-size", "1M", "--json"),
                                                   stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=environment()))
        self.addCleanup(watch.kill)
        laid_ms = int(time.time() * 1000)
        while all(path.is_symlink() for path in folder.glob("*.snap")):
            self.check_untouched()
            self.assertIsNone(watch.poll())
            for laid_ms in range(laid_ms + 1, int(time.time() * 1000) + 500):
                for kind in ("node", "process"):
                    with contextlib.suppress(FileExistsError):
                        self.link(folder / time.strftime(f"%Y%m%dT%H%M%S.{laid_ms % 1000:03}Z-{kind}.snap", time.gmtime(laid_ms // 1000)), self.victim)
            time.sleep(0.1)
        self.check_untouched()

    def test_the_lock_of_a_recording(self):
        folder = self.subfolder("rec")
        self.fifo(folder / "watch.lock")
        self.fails("watch", self.vm.pid, "--out", folder, "--for", "1ms", saying="cannot write in")


@needs_root
class InsideAContainer(Linking):
    """The container is a chroot of the whole tree, in which one folder has other contents than outside."""

    def contained(self, script=""):
        root = self.subfolder("root")
        self.inside = self.subfolder("inside")
        script = f'mount --rbind / {root}; mount --bind {self.inside} {root}{self.victim.parent}; {script} exec /usr/sbin/chroot {root} "$@"'
        return self.node(DEBIAN_RELEASE, wrapper=["unshare", "--mount", "sh", "-ec", script, "sh"])

    def test_an_output_stays_within_its_root(self):
        node = self.contained()
        self.link(self.inside / "absolute", self.victim)
        self.link(self.inside / "climbing", "../" * 30 + str(self.victim))
        for name in ("absolute", "climbing"):
            run(*self.snap(f"/proc/{node.pid}/root{self.victim.parent}/{name}"))
            self.check_untouched()
            (self.inside / "victim").unlink()

    def test_its_code_is_not_looked_for_outside(self):
        """Through a link in /proc, which RESOLVE_IN_ROOT refuses, or from its working folder."""
        node = self.contained()
        source = self.folder / "outside.erl"
        source.write_text("-module(outside). -export([start/0]). -record(kept, {seen_outside}).\n"
                          "start() -> spawn(fun() -> hold(#kept{seen_outside = lists:seq(1, 9999)}) end).\n"
                          "hold(K) -> register(holder, self()), receive _ -> K end.")
        subprocess.run(["/usr/bin/erlc", "+debug_info", "-o", self.inside, source], check=True)
        node.ask(f'true = code:add_patha("{self.victim.parent}"), outside:start(), timer:sleep(100)')
        self.assertIn("seen_outside", json.dumps(query("proc", node.pid, "holder")))
        (self.inside / "outside.beam").rename(self.folder / "system/outside.beam")
        self.link(self.inside / "outside.beam", f"/proc/{os.getpid()}/root{self.victim.parent}/outside.beam")
        self.assertNotIn("seen_outside", json.dumps(query("proc", node.pid, "holder")))

    def test_its_crash_dump_is_not_looked_for_outside(self):
        for is_inside in (False, True):
            with self.subTest(is_inside):
                node = self.contained(f"export ERL_CRASH_DUMP={self.victim.parent}/dump;")
                self.link(self.inside / "dump", "victim" if is_inside else f"/proc/{os.getpid()}/root{self.victim}")
                with subprocess.Popen(command("watch", node.pid, "--out", self.folder / "rec", "--json"), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                                      env=environment()) as watch:
                    watch.stdout.readline()
                    (self.inside / "victim" if is_inside else self.victim).touch()
                    print("erlang:halt(1)", file=node.process.stdin, flush=True)
                    [end] = [event for event in map(json.loads, watch.stdout) if event["event"] == "end"]
                (self.inside / "dump").unlink()
                self.assertEqual(end["crash_dump"], f"{self.victim.parent}/dump" if is_inside else None)

    def test_its_cgroup_files_are_not_looked_for_outside(self):
        groups = self.subfolder("groups")
        self.victim.write_text(f"{77 * MIB}\n")
        self.link(groups / "memory.max", self.victim)
        node = self.contained(f"mount --bind {groups} {self.folder}/root/sys/fs/cgroup;")
        (self.inside / "victim").write_text(f"{55 * MIB}\n")
        (self.folder / "membership").write_text("0::/../other\n")
        script = f'mount --bind {self.folder}/membership /proc/{node.pid}/cgroup; exec "$@"'
        run("--mount", "sh", "-ec", script, "sh", *command("watch", node.pid, "--out", self.folder / "rec", "--for", "1ms"), program="unshare")
        rows = [json.loads(line) for path in Path(self.folder / "rec").glob("samples-*") for line in path.read_text().splitlines()]
        self.assertEqual(next(row for row in rows if row["event"] == "sample")["limit_bytes"], 55 * MIB)

"""The flight recorder, on real nodes."""

import json
import os
import re
import resource
import signal
import subprocess
import threading
import unittest
from pathlib import Path

from harness import DEBIAN_RELEASE, MIB, RELEASES, ROOT, Case, by, command, environment, query, run, unpacked, wait_for

MAY_MOUNT = subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0
SPIKE = "P = spawn(sudden_spike, connection, []), P ! {fetch_all, 24 bsl 20}, P"
IDLE = "receive after infinity -> ok end"


def lines(folder, kind):
    rows = [json.loads(line) for path in sorted(folder.glob("samples-*")) for line in path.read_text().split("\n")[:-1]
            if line]
    return [row for row in rows if row["event"] == kind]


def mounted(script):
    """Runs a command in a mount namespace of its own, once the script has run there."""
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


class Watcher:
    def __init__(self, target, folder, *flags, wrapper=(), **popen):
        self.events = []
        self.process = subprocess.Popen([*wrapper, *command("watch", target, "--out", folder, "--json", *flags)],
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8", env=environment(),
                                        **popen)
        self.deadline = threading.Timer(120, self.process.kill)
        self.deadline.start()

    def next(self, kind, **keys):
        for line in self.process.stdout:
            self.events.append(json.loads(line))
            if {"event": kind, **keys}.items() <= self.events[-1].items():
                return self.events[-1]
        raise AssertionError(f"no {kind} {keys} in {self.events}: {self.process.stderr.read()}")

    def end(self, status=0, by=None):
        if by:
            self.process.send_signal(by)
        self.events += map(json.loads, self.process.stdout)
        errors = self.process.stderr.read()
        if self.process.wait() != status or "Sanitizer" in errors or "runtime error" in errors:
            raise AssertionError(f"status {self.process.returncode}: {errors}")
        return errors

    def kinds(self, kind):
        return [event for event in self.events if event["event"] == kind]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.deadline.cancel()
        self.process.kill()
        self.process.communicate()


class WatchCase(Case):
    def setUp(self):
        super().setUp()
        self.out = self.folder / "recording"

    def start(self, target, *flags, **options):
        return self.enterContext(Watcher(target, self.out, *flags, **options))

    def watch(self, node, *flags, **options):
        """Returns once the node has been sampled."""
        watcher = self.start(node.pid, *flags, **options)
        began = watcher.next("start")["time_ms"]
        wait_for(lambda: any(sample["time_ms"] >= began for sample in lines(self.out, "sample")))
        return watcher


class Samples(WatchCase):
    def test_figures_are_the_vms_own(self):
        for release in RELEASES:
            with self.subTest(release):
                node = self.node(release)
                pid = node.ask("""
                    P = spawn(fun() ->
                        register(holder, self()), put('$initial_call', {shop, init, 1}),
                        ets:insert(ets:new(stock, [named_table]), [{N} || N <- lists:seq(1, 20000)]),
                        Old = binary:copy(<<1>>, 800000), garbage_collect(), garbage_collect(self(), [{type, minor}]),
                        Young = binary:copy(<<2>>, 56000), timer:sleep(infinity), {Old, Young} end),
                    Asleep = fun Again() -> process_info(P, current_function) =:= {current_function, {timer, sleep, 1}}
                                            orelse Again() end,
                    Asleep(), incident:await_idle(P), [P ! early || _ <- lists:seq(1, 77)], incident:await_idle(P),
                    erlang:suspend_process(P), [P ! late || _ <- lists:seq(1, 55)], P""")
                out = self.folder / str(release)
                run("watch", node.pid, "--out", out, "--for", "1ms")
                sample = lines(out, "sample")[0]
                stacks = by("id", lines(out, "stack"))
                row = by("pid", sample["processes"])[pid]
                sizes = dict(node.ask("incident:info(P, garbage_collection_info)"))
                self.assertEqual((row["name"], row["message_count"], row["heap_bytes"], row["binary_bytes"]),
                                 ("holder", 132, 8 * sum(sizes[key] for key in ("heap_block_size", "old_heap_block_size", "mbuf_size")),
                                  8 * (sizes["bin_vheap_size"] + sizes["bin_old_vheap_size"])))
                self.assertEqual(stacks[row["initial_call"]]["frames"][0]["module"], "shop")
                self.assertEqual([[frame["module"], frame["function"]] for frame in stacks[row["stack"]]["frames"][:2]],
                                 node.ask("[[M, F] || {M, F, _, _} <- lists:sublist(incident:info(P, current_stacktrace), 2)]"))
                self.assertLessEqual({"name": "stock", "owner": pid, "row_count": 20000,
                                      "memory_bytes": node.ask("incident:ets_bytes(stock)")}.items(), sample["tables"][0].items())
                self.assertEqual(sample["process_count"], node.ask("erlang:system_info(process_count)"))
                blocks = {row["name"]: row["block_bytes"] for row in sample["allocators"]}
                for name in ("binary", "ets"):
                    self.assertAlmostEqual(blocks[f"{name}_alloc"], node.ask(f"erlang:memory({name})"), delta=MIB // 3)
                node.close()

    def test_a_healthy_node_fires_nothing(self):
        node = self.node()
        node.incident("healthy", megabytes=40)
        watcher = self.watch(node, "--every", "100ms")
        wait_for(lambda: len(lines(self.out, "sample")) >= 15)
        self.assertIn("no end", " ".join(query("why", self.out)["story"]["summary"]))
        self.assertEqual(Path(f"/proc/{watcher.process.pid}/oom_score_adj").read_text(), Path("/proc/self/oom_score_adj").read_text())
        self.fails("watch", node.pid, "--out", self.out, saying=rf"another recorder \(pid {watcher.process.pid}\)")
        watcher.end(by=signal.SIGTERM)
        self.assertEqual([(event["event"], event.get("cause")) for event in watcher.events], [("start", None), ("end", "stopped")])
        self.assertIn("No problems: nothing grew", run("why", self.out, "--check").stdout)
        self.fails("procs", self.out, saying="it has samples, but no snapshot")

    def test_wrong_usage_leaves_nothing(self):
        for flags, saying in [([], "needs --out DIR"), (["--growth", "3M/h"], "a size a second"), (["--quota", "1K"], "1M or more"),
                              (["--near-limit", "100"], "below 100"), (["--every", "1ms"], "100ms or more"),
                              (["--metrics", "."], "takes a file"), (["--leaks"], "--leaks is not a flag of watch")]:
            self.fails("watch", 1, *(["--out", self.out] if flags else []), *flags, saying=saying, status=2)
        self.fails("watch", os.getpid(), "--out", self.out, saying="not an Erlang VM")
        self.assertFalse(self.out.exists())


class Spike(WatchCase):
    def test_the_story_outlives_the_node(self):
        node = self.node()
        node.ask("[spawn(sudden_spike, connection, []) || _ <- lists:seq(1, 49)], ok")
        watcher = self.watch(node)
        pid = node.ask(SPIKE)
        watcher.next("saved", pid=pid)
        node.close()
        watcher.end()
        self.assertEqual(watcher.kinds("trigger")[-1]["pid"], pid)
        self.assertEqual({path.stat().st_mode & 0o777 for path in self.out.iterdir()}, {0o600})

        answer = query("why", self.out, "--check", status=3)
        finding = answer["findings"][0]
        self.assertEqual((finding["kind"], finding["severity"], finding["pid"], finding["frame"]["function"],
                          finding["frame"]["arity"]), ("process_heap", "problem", pid, "paginate", 2))
        self.assertRegex(" ".join(finding["evidence"]), r"the largest shapes: {row,_,_} \([\d,]+ terms")
        shapes = query("proc", answer["story"]["snapshots"][0], pid, "--path", finding["path"])["shapes"]
        self.assertIn("{row,_,_}", by("shape", shapes))
        story = answer["story"]
        self.assertLess(story["onset"]["time_ms"], watcher.kinds("trigger")[0]["time_ms"])
        self.assertGreater(story["peak"]["rss_bytes"], story["onset"]["rss_bytes"] + 14 * MIB)
        # Before Linux 6.15 the status can be lost, if the parent collects it at once.
        self.assertRegex(watcher.kinds("end")[0]["summary"], r"SIGKILL|told only its parent")
        listed = query("procs", self.out.name, cwd=self.folder)
        self.assertEqual(listed["processes"][0]["pid"], pid)
        self.assertRegex(listed["warnings"][0], r"this is from recording/\S+\.snap")

        for path in self.out.glob("*.snap"):
            path.write_bytes(path.read_bytes()[:1000])
        answer = query("why", self.out)
        finding = answer["findings"][0]
        self.assertEqual((finding["pid"], finding["frame"]["module"], finding["path"]), (pid, "sudden_spike", None))
        self.assertIn("what it held is unknown", finding["evidence"][-1])
        self.assertIn("a snapshot is left out", answer["warnings"][0])

    def test_a_queue_runs_the_command_and_saves_the_node(self):
        node = self.node()
        hostile = "$(touch pwned) \"; `x`"
        metrics = self.folder / "beamheap.prom"
        self.out = self.folder / 'a "b" \\ \n c'
        watcher = self.watch(node, "--queue", "5000", "--metrics", metrics, "--every", "100ms", "--growth", "0", "--run",
                             'env -0 >facts; test -s "$BEAMHEAP_SNAPSHOT" && exit 7', cwd=self.folder)
        # A list comprehension would make the sender's heap grow by more than the queue does.
        pid = node.ask(f"""P = spawn(fun() -> {IDLE} end), register('{hostile}', P),
                           fun Send(0) -> P; Send(N) -> P ! {{job, N}}, Send(N - 1) end(20000)""")
        self.assertEqual(watcher.next("trigger")["cause"], "queue")
        wait_for(lambda: list(self.out.glob("*-node.snap")))
        wait_for(lambda: lines(self.out, "command"))
        self.assertIn("status 7", lines(self.out, "command")[0]["summary"])
        facts = dict(entry.split("=", 1) for entry in (self.folder / "facts").read_text().split("\0") if entry)
        self.assertEqual([facts[f"BEAMHEAP_{key}"] for key in ("CAUSE", "PID", "NAME", "TABLE", "OS_PID", "FOLDER")],
                         ["queue", pid, hostile, "", str(node.pid), str(self.out)])
        self.assertFalse((self.folder / "pwned").exists())

        text = wait_for(lambda: re.search(r"longest_queue_messages{.*} 20000\n", now := metrics.read_text()) and now)
        self.assertRegex(text, r'triggers_total{.*cause="queue"} 1\n')
        self.assertEqual(set(re.findall(r'[{,](\w+)="', text)), {"node", "folder", "allocator", "cause", "outcome"})
        self.assertEqual(metrics.stat().st_mode & 0o777, 0o644)
        replaced = metrics.open()
        self.addCleanup(replaced.close)
        node.process.stdin.close()
        watcher.end()
        self.assertEqual(os.fstat(replaced.fileno()).st_nlink, 0)
        self.assertRegex(metrics.read_text(), r"beamheap_up{.*} 0\n")
        node.process.stdin = None
        for sheet in (text, metrics.read_text()):
            result = subprocess.run([unpacked("prometheus") / "usr/bin/promtool", "check", "metrics"], input=sheet,
                                    capture_output=True, text=True)
            self.assertEqual((result.returncode, result.stdout + result.stderr), (0, ""))

        finding = query("why", self.out)["findings"][0]
        self.assertEqual((finding["kind"], finding["pid"]), ("mailbox", pid))
        self.assertIn("{job,_}", " ".join(finding["evidence"]))
        self.assertIn("ac_tab", by("name", query("ets", self.out)["tables"]))

    def test_redact_writes_no_data(self):
        secrets = {name: f"{name}-{os.urandom(8).hex()}"
                   for name in ("heap", "offheap", "label", "message", "row", "timer", "variable", "cookie", "dump")}
        node = self.node(flags=["-setcookie", secrets["cookie"]], environment={
            "TOKEN": secrets["variable"], "ERL_CRASH_DUMP": str(self.folder / secrets["dump"]), "ERL_CRASH_DUMP_SECONDS": "30"})
        pid = node.ask("""
            P = spawn(fun() ->
                Data = [binary:copy(<<"%(heap)s">>), binary:copy(<<"%(offheap)s">>, 100)], put('$process_label', {user, <<"%(label)s">>}),
                ets:insert(ets:new(vault, []), {key, <<"%(row)s">>}), erlang:send_after(999999, self(), <<"%(timer)s">>),
                timer:sleep(infinity), Data end),
            [P ! {job, <<"%(message)s">>} || _ <- lists:seq(1, 2000)], incident:await_idle(P), P""" % secrets)
        watchers = {}
        for name, flags in [("plain", []), ("redacted", ["--redact"])]:
            out = self.folder / name
            watchers[out] = self.enterContext(Watcher(node.pid, out, "--queue", "1000", "--metrics", out / "beamheap.prom", *flags))
            watchers[out].next("saved", pid=pid)
            watchers[out].next("saved", pid=None)
        node.process.send_signal(signal.SIGUSR1)
        for out, watcher in watchers.items():
            is_redacted = out.name == "redacted"
            stored = (watcher.end() + json.dumps(watcher.events)).encode()
            stored += b"".join(subprocess.check_output(["zstd", "-dcf", path]) for path in out.iterdir() if path.stat().st_size)
            self.assertEqual({name for name, secret in secrets.items() if secret.encode() in stored},
                             set() if is_redacted else set(secrets))
            self.assertIn("it wrote", watcher.kinds("end")[0]["summary"])
            answer = query("why", out)
            finding = answer["findings"][0]
            self.assertEqual((answer["source"]["redacted"], finding["kind"], finding["pid"]), (is_redacted, "mailbox", pid))
            self.assertIn("2,000 {job,_}", " ".join(finding["evidence"]))
        self.fails("watch", "absent", "--follow", "--redact", "--out", self.folder / "plain", saying=r"\.snap is not redacted")

    def test_a_save_may_freeze(self):
        result = run("watch", self.node().pid, "--out", self.out, "--total-size", "1M", "--for", "1ms", "--freeze", "--redact")
        self.assertIn("saved the node", result.stdout)
        self.assertIn("freez", result.stderr)
        self.assertTrue(query("procs", self.out)["source"]["consistent"])

    def test_a_table_is_blamed_for_its_binaries(self):
        node = self.node()
        watcher = self.watch(node, "--growth", "0", "--total-size", "0", "--queue", "50", "--every", "100ms")
        node.ask(f"""ets:new(blobs, [named_table]), [ets:insert(blobs, {{N, binary:copy(<<N>>, 200000)}}) || N <- lists:seq(1, 200)],
                     garbage_collect(), P = spawn(fun() -> {IDLE} end), [P ! N || N <- lists:seq(1, 50)], ok""")
        watcher.next("saved", pid=None)
        watcher.end(by=signal.SIGTERM)
        [finding] = [finding for finding in query("why", self.out)["findings"] if finding["table"]]
        self.assertEqual((finding["table"], finding["severity"]), ("blobs", "problem"))

    def test_a_table_is_blamed(self):
        node = self.node()
        watcher = self.watch(node)
        node.ask("ets:new(hoard, [named_table]), Row = lists:seq(1, 1000), [ets:insert(hoard, {N, Row}) || N <- lists:seq(1, 1500)], ok")
        self.assertEqual(watcher.next("trigger")["table"], "hoard")
        watcher.next("saved", pid=None)
        watcher.end(by=signal.SIGINT)
        finding = query("why", self.out)["findings"][0]
        self.assertEqual((finding["kind"], finding["severity"], finding["table"]), ("ets_table", "problem", "hoard"))
        self.assertIn("when saved", " ".join(finding["evidence"]))


class Hardships(WatchCase):
    def test_follow_and_a_killed_recorder(self):
        flags = ["-beamheap_test", self.folder.name]
        first, sibling = self.node(flags=flags), self.node(flags=flags)
        self.watch(first).end(-signal.SIGKILL, by=signal.SIGKILL)
        self.assertEqual(query("why", self.out)["source"]["os_pid"], first.pid)
        watcher = self.watch(first, "--follow")
        first.process.terminate()
        watcher.next("waiting")
        second = self.node(flags=flags, environment={"ERL_CRASH_DUMP_SECONDS": "30", "ERL_CRASH_DUMP": str(self.folder / "last.dump")})
        self.assertEqual(watcher.next("start")["os_pid"], second.pid, f"and not {sibling.pid}")
        second.process.send_signal(signal.SIGUSR1)
        end = watcher.next("end")
        self.assertEqual((end["cause"], end["status"], end["crash_dump"]), ("exit", 1, str(self.folder / "last.dump")))
        watcher.end(by=signal.SIGTERM)
        self.assertEqual(query("why", self.out)["story"]["run_count"], 2)

    def test_follow_waits_for_a_name(self):
        name = f"awaited{os.getpid()}"
        metrics = self.folder / "beamheap.prom"
        watcher = self.start(name, "--follow", "--metrics", metrics)
        watcher.next("waiting")
        self.assertRegex(metrics.read_text(), r"beamheap_up{.*} 0\n")
        [node] = self.distributed(RELEASES[-1], name)
        start = watcher.next("start")
        self.assertEqual((start["os_pid"], start["node"]), (node.pid, f"{name}@127.0.0.1"))

    @unittest.skipUnless(MAY_MOUNT, "needs a mount namespace")
    def test_a_nearly_full_cgroup_and_the_oom_killer(self):
        """The recorder is shown a cgroup and a count of OOM kills that are files of this test."""
        node = self.node()
        group, counts = self.folder / "cgroup", self.folder / "vmstat"
        group.mkdir()
        for name, text in [("memory.max", 500 * MIB), ("memory.current", 498 * MIB), ("memory.stat", f"inactive_file {3 * MIB}")]:
            (group / name).write_text(f"{text}\n")
        counts.write_text("oom_kill 4\n")
        (self.folder / "membership").write_text("0::/\n")
        watcher = self.watch(node, wrapper=mounted(f"mount --bind {group} /sys/fs/cgroup; mount --bind {counts} /proc/vmstat; "
                                                   f"mount --bind {self.folder}/membership /proc/{node.pid}/cgroup"))
        self.assertIn("5.0 MiB left of the limit of 500 MiB", watcher.next("trigger", cause="near_limit")["summary"])
        self.assertIn("the node needs it", watcher.next("unsaved")["summary"])
        counts.write_text("oom_kill 5\n")
        node.process.kill()
        self.assertEqual(watcher.next("end")["cause"], "oom")
        watcher.end()

    def check_stop(self, errors, cause, folder):
        self.assertRegex(errors, f"recording has stopped: .*{cause}")
        answer = query("why", folder)
        self.assertEqual((answer["warnings"], answer["story"]["sample_count"]), ([], len(lines(folder, "sample"))))
        self.assertGreater(answer["story"]["sample_count"], 1)
        self.assertTrue(next(folder.glob("samples-*")).read_text().endswith("}\n"))

    def test_a_full_disk_loses_nothing(self):
        node = self.node()
        small = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (15000, 15000))}
        self.check_stop(self.start(node.pid, "--every", "100ms", **small).end(1), "File too large", self.out)
        if MAY_MOUNT:
            kept = self.folder / "kept"
            script = f'mount -t tmpfs -o size=16k none {self.out}; "$@" || cp -r {self.out} {kept}'
            watcher = self.start(node.pid, "--every", "100ms", "--total-size", "1M", wrapper=["unshare", "--mount", "sh", "-c", script, "sh"])
            self.check_stop(watcher.end(), "No space left on device", kept)
            self.assertIn("the disk leaves room for 0 B", watcher.kinds("unsaved")[0]["summary"])

    def test_the_quota_drops_the_oldest_of_our_files(self):
        node = self.node()
        node.ask("P = spawn(fun() -> Data = [rand:bytes(60) || _ <- lists:seq(1, 3000)], timer:sleep(infinity), Data end), "
                 "[P ! N || N <- lists:seq(1, 100)], incident:await_idle(P)")
        self.out.mkdir()
        old = [self.out / f"2020010{day}T000000.000Z-process.snap" for day in (1, 2, 3)]
        segments = [self.out / f"samples-{number:08}.ndjson" for number in range(1, 9)]
        for path in [*old, self.out / "theirs.snap", unfinished := self.out / ".beamheap-Xa4k9z"]:
            path.write_bytes(bytes(250_000))
        for path in segments:
            path.write_text("\n" * 32768)
        watcher = self.watch(node, "--quota", "1M", "--queue", "100", "--every", "100ms")
        watcher.next("saved")
        self.assertIn("--quota leaves room for", watcher.next("unsaved", pid=None)["summary"])
        wait_for(lambda: (self.out / "samples-00000010.ndjson").exists())
        watcher.end(by=signal.SIGTERM)
        self.assertEqual([path.exists() for path in [*old, self.out / "theirs.snap", segments[1], segments[-1], unfinished]],
                         [False, False, True, True, False, True, False])
        self.assertLessEqual(sum(path.stat().st_size for path in self.out.iterdir() if path.name != "theirs.snap"), MIB)
        for path in self.out.glob("samples-0000000?.ndjson"):
            path.unlink()
        first = next(sample for sample in lines(self.out, "sample") if "processes" in sample)
        self.assertTrue(all(row["stack"] in by("id", lines(self.out, "stack")) for row in first["processes"]))
        self.assertEqual(query("why", self.out)["warnings"], [])


@unittest.skipUnless(os.geteuid() == 0, "needs root")
class Examples(WatchCase):
    def test_their_commands_work_with_their_capabilities(self):
        name = f"example{os.getpid()}"
        node = self.node(DEBIAN_RELEASE, ["-name", f"{name}@127.0.0.1", "-dist_listen", "false", "-start_epmd", "false",
                                          "-setcookie", "oatmeal"], user=65534, group=65534, extra_groups=[])
        pid = node.ask("P = spawn(fun Spin() -> Spin() end), [P ! N || N <- lists:seq(1, 100)], P")
        for file, line, capabilities in [("beamheap-watch@.service", r"ExecStart=beamheap (.*) \$FLAGS", r"CapabilityBoundingSet=(.*)"),
                                         ("kubernetes-sidecar.yaml", r"command: \[beamheap, (.*)\]", r"add: \[(.*)\]")]:
            text = (ROOT / "packaging" / file).read_text()
            out = self.folder / file
            meanings = {"%i": name, "myapp": name, "${STATE_DIRECTORY}": out, "/recording/myapp": out}
            arguments = [meanings.get(word, word) for word in re.split(",? ", re.search(line, text)[1])]
            kept = [f"+{word.removeprefix('CAP_').lower()}" for word in re.split(",? ", re.search(capabilities, text)[1])]
            result = subprocess.run(["setpriv", "--no-new-privs", "--bounding-set", ",".join(["-all", *kept]),
                                     *command(*arguments, "--queue", "100", "--for", "1s")],
                                    capture_output=True, text=True, env=environment(), timeout=120)
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertEqual([event["pid"] for event in lines(out, "saved")], [pid, None], result.stdout)
            self.assertGreater(lines(out, "saved")[0]["pause_ms"], 0)

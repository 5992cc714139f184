"""How the probe gets in and out, and that the node is none the worse."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import (BEAMHEAP, CACHE, DEBIAN_RELEASE, IS_LONG, MIB, NEWEST, PLAIN_BEAMHEAP, RELEASES, ROOT, Case, bin_folder, build_nif, compiled, free_port,
                     query, run, wait_for)
from tracing import Trace, footprint, pointers_into_probe, soak

CONFINE = ROOT / "build-sanitized" / "confine"
PTRACE, PROCESS_VM_READV, MEMFD_CREATE = 101, 310, 319


class Probing(Case):
    def trace(self, *arguments, **options):
        return self.enterContext(Trace(*arguments, **options))

    def check_traces(self, node, trace=None):
        trace = trace or self.trace(node.pid, "--min-size", "2M")
        pid = node.ask("allocs:run(bif)")[0]
        self.assertEqual(trace.until("allocation", lambda event: event["pid"] == pid)["stack"][0]["function"], "bif")
        trace.stop()
        return trace


class Leaving(Probing):
    def test_hooks_come_off_however_the_tracer_ends(self):
        node = self.node()
        for ending in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGSEGV, None):
            trace = self.trace(node.pid, "--leaks", program=PLAIN_BEAMHEAP)
            self.assertGreater(pointers_into_probe(node.pid), 4)
            if ending:
                trace.process.send_signal(ending)
            else:
                trace.process.stdout.close()
                trace.process.stdout = None
            trace.process.wait(30)
            wait_for(lambda: not pointers_into_probe(node.pid), 5)
        self.assertEqual(len(re.findall("loads code", self.check_traces(node).errors)), 1)

    def test_a_tracer_killed_while_it_injects(self):
        with self.node(DEBIAN_RELEASE) as node:
            start = time.monotonic()
            self.trace(node.pid, program=PLAIN_BEAMHEAP)
            seconds = time.monotonic() - start
        chance = random.Random(1)
        for _ in range(4):
            with self.node(DEBIAN_RELEASE) as node:
                # Ever later, until one gets through.
                for step in range(1, 1000):
                    with Trace(node.pid, program=PLAIN_BEAMHEAP, waits=False):
                        time.sleep(seconds * (step + chance.random()) / 25)
                    if footprint(node.pid)["files"] == 2:
                        break
                self.check_traces(node)
                self.assertEqual(footprint(node.pid)["files"], 2)

    def test_a_slow_reader_costs_only_events(self):
        node = self.node()
        allocate = "[size(binary:copy(<<1>>, 70000)) || _ <- lists:seq(1, 2000)], ok"
        node.ask(allocate)  # loads the modules that it needs
        trace = self.trace(node.pid, "--min-size", "64K", "--type", "binary")
        trace.process.send_signal(signal.SIGSTOP)
        node.ask(allocate)
        trace.process.send_signal(signal.SIGCONT)
        end = trace.stop()
        self.assertEqual(len(trace.all("allocation")) + end["dropped_count"], 2000)
        self.assertEqual(sum(event["count"] for event in trace.all("dropped")), end["dropped_count"])
        self.assertRegex(trace.errors, r"1,\d+ events .* were dropped")

    def test_a_hold_is_bounded(self):
        build_nif(NEWEST, "hoard")
        node = self.node()
        node.ask("ok = hoard:load()")
        fail = "element(1, timer:tc(fun() -> hoard:take(0, 1, 1 bsl 60) end)) div 1000"
        trace = self.trace(node.pid, "--snap-on-failure", self.folder / "a.snap", "--hold", "300ms")
        trace.process.send_signal(signal.SIGSTOP)
        self.assertGreaterEqual(node.ask(fail), 300)
        trace.process.kill()
        trace.process.wait()
        trace = self.trace(node.pid, "--snap-on-failure", self.folder / "a.snap", "--hold", "60s")
        trace.process.send_signal(signal.SIGSTOP)
        self.assertLess(node.ask(f'spawn(fun() -> os:cmd("sleep 0.2; kill -9 {trace.process.pid}") end), timer:sleep(100), {fail}'), 30000)

    def test_a_node_that_is_killed(self):
        node = self.node()
        trace = self.trace(node.pid, "--leaks", "-o", self.folder / "a.trace")
        node.ask("Kept = binary:copy(<<1>>, 1 bsl 24), timer:sleep(600)")
        node.process.kill()
        self.assertEqual(trace.finish()["reason"], "exited")
        self.assertEqual(trace.all("leak")[0]["stack"][0]["module"], "erl_eval")
        self.assertIn("The node exited", run("trace", self.folder / "a.trace").stdout)


class Refusals(Probing):
    def test_a_second_tracer(self):
        node = self.node()
        first = self.trace(node.pid, "--min-size", "2M")
        self.fails("trace", node.pid, saying="another beamheap is already tracing")
        self.check_traces(node, first)

    def test_allocators_that_another_tool_has_hooked(self):
        build_nif(DEBIAN_RELEASE, "hoard")
        node = self.node(DEBIAN_RELEASE)
        self.assertTrue(node.ask("ok = hoard:load(), hoard:meddle()"))
        self.fails("trace", node.pid, saying="something else has hooked")
        self.assertEqual((pointers_into_probe(node.pid), node.ask("allocs:run(bif)")[1]), (0, "bif"))

    def test_an_unknown_build(self):
        node = self.node(DEBIAN_RELEASE)
        # The same effect in other instructions: push rdi; pop rdx; nop.
        [program] = Path("/usr/lib/erlang").glob("erts-*/bin/beam.smp")
        offset = int(re.search(r"(\w+) T enif_realloc", subprocess.check_output(["nm", "-D", program], text=True))[1], 16)
        address = int(Path(f"/proc/{node.pid}/maps").read_text().split("-")[0], 16) + offset
        with open(f"/proc/{node.pid}/mem", "r+b", buffering=0) as memory:
            self.assertEqual(os.pread(memory.fileno(), 3, address), b"\x48\x89\xfa")
            os.pwrite(memory.fileno(), b"\x57\x5a\x90", address)
        self.fails("trace", node.pid, saying="in a way that it does not know")
        self.assertEqual((pointers_into_probe(node.pid), node.ask("allocs:run(bif)")[1]), (0, "bif"))

    def test_an_unsupported_release_is_not_touched(self):
        old = self.enterContext(subprocess.Popen([bin_folder(23) / "erl", "-noshell", "-eval", 'io:format("up~n"), io:get_line(""), halt()'],
                                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        old.stdout.readline()
        self.fails("trace", old.pid, saying="OTP 23")
        self.assertEqual(footprint(old.pid)["files"], 0)

    def test_a_policy_against_memory_files(self):
        node = self.node(24, wrapper=[CONFINE, str(MEMFD_CREATE)])
        self.fails("trace", node.pid, saying="seccomp filter")
        self.fails("trace", node.pid, "--ignore-seccomp", saying="a security policy or a limit forbids it")
        self.assertEqual(node.ask("1 + 1"), 2)

    def test_no_ptrace(self):
        node = self.node()
        for calls in (f"{PTRACE}", f"{PTRACE},{PROCESS_VM_READV}"):
            self.fails(calls, PLAIN_BEAMHEAP, "trace", node.pid, program=CONFINE, saying=r"(?s)permission denied.*--via-nif")
        self.assertEqual(footprint(node.pid)["files"], 0)

    def test_a_stopped_node_stays_stopped(self):
        node = self.node()
        node.process.send_signal(signal.SIGSTOP)
        self.fails("trace", node.pid, saying="is stopped")
        self.assertIn("T (stopped)", wait_for(lambda: re.search("T .stopped.", Path(f"/proc/{node.pid}/status").read_text()))[0])
        node.process.send_signal(signal.SIGCONT)
        self.check_traces(node)

    def test_usage(self):
        for arguments in [(), ("--",), (1, "--", "erl"), (1, "--type", "atoms"), (1, "--hold", "1s"), (1, "--snap-on-failure", "a", "--hold", "61s")]:
            self.fails("trace", *arguments, status=2, saying="trace --help")
        self.fails("trace", 1, "--snap-on-failure", "/nonexistent/a", saying="cannot write")
        self.fails("trace", "--", "/nonexistent", saying="cannot run")
        self.fails("trace", "--", "true", saying="started no Erlang VM")


class WaysIn(Probing):
    def test_load_nif_without_ptrace(self):
        for release in RELEASES:
            with self.subTest(release), self.node(release) as node:
                for _ in range(2 if release == NEWEST else 1):
                    trace = self.trace(node.pid, "--via-nif", self.folder, "--min-size", "2M", waits=False, program=PLAIN_BEAMHEAP,
                                       wrapper=[CONFINE, f"{PTRACE},{PROCESS_VM_READV}"])
                    line = next(line for line in trace.process.stderr if "code:load_abs" in line)
                    self.assertEqual(node.ask(line.removeprefix("beamheap:").strip(" .\n")), "ok")
                    trace.until("start")
                    self.check_traces(node, trace)
                self.assertEqual(node.ask("beamheap_probe:module_info(module)"), "beamheap_probe")
                self.assertEqual(pointers_into_probe(node.pid), 0)

    def test_a_command_that_ends_at_once(self):
        for release in RELEASES:
            with self.subTest(release):
                result = run("trace", "--json", "--min-size", "3M", "--type", "binary", "--", bin_folder(release) / "erl", "-noshell", "-pa", compiled(release),
                             "-eval", 'allocs:run(bif), io:put_chars(os:cmd("env")), binary:copy(<<1>>, 1 bsl 22), halt(7)', status=7, stdin=subprocess.DEVNULL)
                events = [json.loads(line) for line in result.stdout.splitlines() if line.startswith('{"event":"allocation"')]
                self.assertEqual([event["stack"][0]["module"] for event in events], ["allocs", "erl_eval"])
                self.assertNotRegex(result.stdout, "LD_PRELOAD|BEAMHEAP_LAUNCH")
                self.assertIn("ended with status 7", result.stderr)

    def test_a_command_that_halts_before_it_is_first_read(self):
        """As on a busy machine. A VM that halts has closed all its ports."""
        for release in RELEASES:
            with self.subTest(release):
                go, done = self.folder / f"go{release}", self.folder / f"done{release}"
                script = f"""(fun Wait() -> timer:sleep(5), filelib:is_dir("{go}") orelse Wait() end)(), allocs:run(bif), file:make_dir("{done}"), halt()"""
                trace = self.trace("--min-size", "3M", "--type", "binary", "--", bin_folder(release) / "erl", "-noshell", "-pa", compiled(release),
                                   "-eval", script, waits=False)
                tracer = trace.process.pid
                [vm] = wait_for(lambda: Path(f"/proc/{tracer}/task/{tracer}/children").read_text().split())
                wait_for(lambda: len(os.listdir(f"/proc/{vm}/task")) > 2)  # it starts its threads once it is hooked
                os.kill(tracer, signal.SIGSTOP)
                go.mkdir()
                wait_for(done.exists)
                time.sleep(0.2)
                os.kill(tracer, signal.SIGCONT)
                trace.finish()
                self.assertEqual([event["stack"][0]["function"] for event in trace.all("allocation")], ["bif"])

    def test_mix_and_a_release_script(self):
        settings = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "LANG": "C.UTF-8", "RELEASE_DISTRIBUTION": "none"}
        (self.folder / "mix.exs").write_text('defmodule M do use Mix.Project\n def project, do: [app: :shop, version: "1.0.0"] end')
        (self.folder / "lib").mkdir()
        (self.folder / "lib" / "shop.ex").write_text("defmodule Shop do\n def export, do: {:binary.copy(<<1>>, 30_000_000)}\nend")
        for line in ['mix do release + run -e "Shop.export()"', 'erl -noshell -s erlang halt; _build/dev/rel/shop/bin/shop eval "Shop.export()"']:
            result = run("trace", "--min-size", "28M", "--", "sh", "-c", line, cwd=self.folder, env=settings, stdin=subprocess.DEVNULL)
            self.assertIn("Shop.export/0 (lib/shop.ex:2)", result.stdout)

    def test_events_as_messages(self):
        node = self.node()
        pid, line, tracer = node.ask(f'allocs:receive_events("{BEAMHEAP}", ["--min-size", "2M"])')
        self.assertEqual(json.loads(line)["pid"], pid)
        wait_for(lambda: not os.path.exists(f"/proc/{tracer}"))

    def test_a_container_whose_c_library_was_replaced(self):
        if os.getuid():
            self.skipTest("needs root")
        library = Path(shutil.copy("/lib/x86_64-linux-gnu/libc.so.6", self.folder))
        node = self.node(DEBIAN_RELEASE, environment={"LD_LIBRARY_PATH": str(self.folder)},
                         wrapper=["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--net"])
        library.unlink()
        node.pid = int(Path(f"/proc/{node.pid}/task/{node.pid}/children").read_text())
        self.assertIn("libc.so.6 (deleted)", Path(f"/proc/{node.pid}/maps").read_text())
        self.check_traces(node)


def resident_bytes(pid, *left_out):
    """Without the cached segments, which a node that has just started gives back."""
    answer = query("memory", pid)
    return answer["rss_bytes"] - sum(row["bytes"] for row in answer["ledger"] if row["name"] in ("cached_segments", *left_out))


class Soak(Probing):
    def test_a_quiet_node_does_not_grow(self):
        node = self.node()
        soak(node.pid, 5)
        before = resident_bytes(node.pid)
        soak(node.pid, 500 if IS_LONG else 15, seed=2)
        self.assertLess(resident_bytes(node.pid), before + MIB)

    def test_rabbitmq_under_load_while_a_nif_is_reloaded(self):
        build_nif(DEBIAN_RELEASE, "hoard")
        broker = self.enterContext(subprocess.Popen(
            [ROOT / "tests" / "incidents" / "rabbitmq-node", "--messages", "0", "--traffic", "--epmd-port", str(free_port()), "--packages", CACHE / "rabbitmq",
             f"--erl-args=-pa {compiled(DEBIAN_RELEASE)} -s hoard churn"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env={"PATH": "/usr/bin:/bin"}))
        pid = json.loads(broker.stdout.readline().removeprefix("READY"))["os_pid"]
        # What this node has from malloc grows by 5 MiB a minute, even if nothing traces it.
        resident = resident_bytes(pid, "native")
        whole = query("why", pid)["rss_bytes"]
        first, last = soak(pid, 1000 if IS_LONG else 30)
        self.assertEqual(first, last)
        self.assertLess(resident_bytes(pid, "native"), resident + 16 * MIB)
        if not IS_LONG:
            self.assertLess(query("why", pid)["rss_bytes"], whole + 16 * MIB)
        trace = self.trace(pid, "--min-size", "1M")
        trace.until("allocation", lambda event: event["name"] == "reloader" and event["size_bytes"] >= 2 << 20)
        broker.stdin.close()
        self.assertRegex(broker.stdout.read(), r"DELIVERED [1-9]")
        self.assertEqual(broker.wait(), 0)

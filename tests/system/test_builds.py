"""The other suites' tests, on VMs that are built or started in other ways."""

import json
import os
import subprocess
from pathlib import Path
from unittest import mock

import harness
import test_core
import test_export
import test_graph
import test_incidents
import test_probe
import test_profiles
import test_reader
import test_safety
import test_stores
import test_trace
from harness import DEBIAN_RELEASE, IS_LONG, MIB, NEWEST, OTP_HOME, ROOT, Case, build_nif, by, findings, query, run, wait_for
from tracing import footprint, places, pointers_into_probe, soak


def general(module, name):
    """A class as it was before it was made into one for each release."""
    return getattr(module, f"{name}{NEWEST}").__base__


def borrow(name, bases, release, only=None, but=(), installation=None, flags="", **attributes):
    """Adds a class with the tests of `bases`, whose nodes are of that installation and have those flags."""
    def set_up(cls):
        cls.enterClassContext(mock.patch.dict(harness.STAND_INS, {release: installation()} if installation else {}))
        cls.enterClassContext(mock.patch.dict(os.environ, ERL_ZFLAGS=flags))
        build_nif.cache_clear()
        super(made, cls).setUpClass()

    tests = {test for base in bases for test in dir(base) if test.startswith("test_")}
    assert tests >= {*(only or ()), *but}
    left_out = dict.fromkeys(tests - set(only or tests) | set(but))
    globals()[name] = made = type(name, bases, {"release": release, "setUpClass": classmethod(set_up), "__module__": __name__, **left_out, **attributes})


EVERY_PART = (general(test_reader, "Reader"), general(test_stores, "Stores"), general(test_trace, "Stacks"),
              general(test_graph, "Behaviours"), general(test_profiles, "Profiles"))
BRIEFLY = ["test_sizes_equal_the_vms", "test_tables_are_as_ets_info_says", "test_erlang_memory_and_the_ledger", "test_other_stores",
           "test_each_way_of_allocating_has_its_line"]

CROWDED = "+S 96:96 +SDcpu 96 +SDio 200 +P 5000000 +Q 1000000"

borrow("ManySchedulersAndLargeTables", EVERY_PART, NEWEST, BRIEFLY, but=["test_erlang_memory_and_the_ledger"], flags=CROWDED)
borrow("SuperCarrier", EVERY_PART, DEBIAN_RELEASE, BRIEFLY, flags="+MMscs 512 +MMsco true +Musac false")


class Flags(Case):
    def test_what_is_freed_in_a_super_carrier(self):
        for release in harness.RELEASES if IS_LONG else [NEWEST]:
            with self.subTest(release), self.node(release, ["+MMscs", "512", "+MMmcs", "0"]) as node:
                node.ask("incident:in_process(fun() -> length([binary:copy(<<1:8192>>, 1024) || _ <- lists:seq(1, 100)]) end)")
                wait_for(lambda: node.ask("erlang:memory(binary)") < MIB)
                answer = query("why", node.pid)
                self.assertAlmostEqual(self.check_ledger(answer)["cached_segments"], 100 * MIB, delta=10 * MIB)
                self.assertIn("+MMscrpm false", by("kind", answer["findings"])["cached_segments"]["remedy"])

    def test_without_the_vms_allocators(self):
        node = self.node(flags=["+Mea", "min"])
        plants = node.ask("plant:zoo()")
        node.ask("stores:owner(fun() -> stores:fill(kept, [], 500, fun stores:row/1) end)")
        self.check_sizes(node, plants)
        truth, table = by("name", node.ask("stores:tables()"))["kept"], query("ets", node.pid, "kept")["tables"][0]
        self.assertEqual({key: table[key] for key in truth}, truth)
        answer = query("why", node.pid)
        lines = {row["name"]: row["bytes"] for row in answer["ledger"]}
        self.assertEqual([lines[name] for name in ("binaries", "ets", "native")], [None] * 3)
        self.assertIn("+Mea min", " ".join(answer["warnings"]))

    def test_the_ledger_of_many_schedulers(self):
        """A block waits for its own scheduler to free it, which takes longer with so many."""
        node = self.node(flags=CROWDED.split())

        def agrees():
            truth = node.ask("erlang:memory(processes)")
            answer = query("memory", node.pid)
            return abs(answer["vm"]["processes"] - truth) < 100000 and self.check_ledger(answer)["ownerless_heap"] < MIB / 4

        wait_for(agrees, 60)

    def test_perf(self):
        node = self.node(flags=["+JPperf", "true"])
        for name in (f"perf-{node.pid}.map", f"jit-{node.pid}.dump"):
            self.addCleanup(Path("/tmp", name).unlink, missing_ok=True)
        self.assertEqual(self.verdict(node.pid), [])
        self.check_sizes(node, node.ask("plant:zoo()"))

    def test_the_largest_tables(self):
        if not IS_LONG:
            self.skipTest("takes 4 GB")
        for release in (DEBIAN_RELEASE, NEWEST):
            with self.subTest(release), self.node(release, ["+P", "134217727", "+Q", "134217727"]) as node:
                answer = query("procs", node.pid, "--limit", 0)
                self.assertEqual((len(answer["processes"]), answer["warnings"]), (node.ask("length(processes())"), []))
                answer = query("memory", node.pid)
                self.check_ledger(answer)
                self.assertEqual(sum(row["count"] for row in answer["ports"]), node.ask("length(erlang:ports())"))

    check_sizes = general(test_reader, "Reader").check_sizes


class Flavors(Case):
    def test_snapshots_of_the_other_flavors(self):
        """The size and the lines are what those VMs gave."""
        for name in ("interpreter", "plain-jit"):
            answer = query("proc", ROOT / "tests" / "data" / f"{name}.snap", "kernel_sup")
            self.assertEqual((answer["process"]["memory_bytes"], places(answer["stack"])), (17208, [["loop", 871], ["init_p_do_apply", 240]]))
            self.assertIn("code_server", by("path", answer["holders"])["state.children.2"]["shape"])

    def test_a_profile_of_another_flavor(self):
        node = self.node()
        profile = query("calibrate", node.pid)["profile"]
        for flavor, saying in [("interpreter", "a profile of another flavor"), ("hipe", "no known flavor")]:
            (self.folder / "profile").write_text(json.dumps({**profile, "flavor": flavor}))
            self.fails(node.pid, "--profile", self.folder / "profile", saying=saying)


class MixRelease(test_trace.Tracing):
    def test_with_its_own_vm_and_stripped_modules(self):
        settings = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "LANG": "C.UTF-8", "MIX_ENV": "prod", "RELEASE_DISTRIBUTION": "none"}
        (self.folder / "mix.exs").write_text("""defmodule M do use Mix.Project
            def project, do: [app: :shop, version: "1.0.0", releases: [shop: [strip_beams: true, include_erts: true]]]
            def application, do: [mod: {Shop, []}] end""")
        (self.folder / "lib").mkdir()
        (self.folder / "lib" / "shop.ex").write_text("""defmodule Shop do
            defstruct [:id, :items]
            def start(_, _) do
              {:ok, pid} = Agent.start_link(fn -> for id <- 1..20000, do: %Shop{id: id, items: [id]} end, name: Shop.Carts)
              spawn(fn -> IO.gets(""); IO.puts(byte_size(:binary.copy(<<1>>, 30_000_000))) end)
              IO.puts("READY [#{System.pid()}, #{elem(Process.info(pid, :memory), 1)}]")
              {:ok, pid}
            end end""")
        subprocess.run(["mix", "release", "--quiet", "--path", "out"], cwd=self.folder, env=settings, check=True, stdout=subprocess.DEVNULL)
        [program] = self.folder.glob("out/erts-*/bin/beam.smp")
        subprocess.run(["strip", program], check=True)
        app = self.enterContext(subprocess.Popen([self.folder / "out/bin/shop", "start"], env=settings, text=True,
                                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.addCleanup(app.kill)
        pid, memory = json.loads(app.stdout.readline().removeprefix("READY"))
        self.assertEqual(Path(f"/proc/{pid}/exe").resolve(), program)
        self.verdict(pid)
        answer = query("proc", pid, "Shop.Carts")
        self.assertEqual((answer["process"]["memory_bytes"], answer["process"]["behaviour"]), (memory, "gen_server"))
        self.assertEqual((by("shape", answer["shapes"])["%Shop{}"]["count"], by("path", answer["holders"])["state"]["shape"]), (20000, "[%Shop{}]"))
        self.assertEqual(query("calibrate", pid)["profile"]["flavor"], "jit")
        trace = self.trace(pid, "--min-size", "28M")
        print(file=app.stdin, flush=True)
        frame = trace.until("allocation")["stack"][0]
        self.assertEqual((frame["module"], frame["file"], frame["line"]), ("Elixir.Shop", "lib/shop.ex", 5))


class FromSource(test_probe.Probing):
    """What depends on the C library or on the flavour, and no other suite tests on each release."""

    def hoarder(self):
        build_nif(self.release, "hoard")
        node = self.node(self.release)
        node.ask("ok = hoard:load()")
        return node

    def test_malloc_counts_once(self):
        node = self.hoarder()
        trace = self.trace(node.pid, "--leaks", "--min-size", "2M", "--type", "native")
        node.ask("[hoard:give_back(hoard:take(Way, 1, 5 bsl 20)) || Way <- lists:seq(0, 7)], [hoard:take(Way, 1, 3 bsl 20) || Way <- lists:seq(0, 7)]")
        self.assertEqual(node.ask("[hoard:fork(), hoard:keeps_errno()]"), [True, True])
        trace.stop()
        self.assertEqual([(event["size_bytes"] // MIB, event["library"]) for event in trace.all("allocation")],
                         [(5, "hoard.so")] * 8 + [(3, "hoard.so")] * 8)
        self.assertEqual(sum(row["live_bytes"] for row in trace.all("leak") if row["library"] == "hoard.so") // MIB, 24)

    def test_the_ledger_has_what_malloc_gave(self):
        node = self.node(self.release)
        before = self.check_ledger(query("why", node.pid))
        truth = node.incident("nif_thread_leak", megabytes=60)
        answer = query("why", node.pid)
        after = self.check_ledger(answer)
        self.assertAlmostEqual((after["native"] - before["native"]) / (truth["malloc"]["bytes"] + truth["enif_alloc"]["bytes"]), 1, delta=0.15)
        self.assertLess(after["vm"] - before["vm"], 3 * MIB)
        if "musl" in harness.STAND_INS[self.release].name:
            self.assertRegex(" ".join(by("kind", findings(answer))["native"]["evidence"]), "malloc and other mappings, not told apart")
            self.assertNotRegex(run("memory", node.pid).stdout, "malloc, (in use|free)")

    def test_a_long_bif_has_its_caller(self):
        """The interpreter also has a frame for the BIF itself."""
        node = self.node(self.release)
        [site] = [site for site in node.incident("binary_spike", megabytes=96)["sites"] if site["kind"] == "iolist_to_binary"]
        trace = self.trace(node.pid, "--min-size", "30M", "--type", "binary")
        event = trace.until("allocation", lambda event: abs(event["size_bytes"] - site["bytes"]) < 64 and not event["resized"] and not event["by_file_server"])
        self.assertIn([site["function"], site["line"]], places(event["stack"])[:2])

    def test_the_other_ways_in(self):
        result = run("trace", "--min-size", "3M", "--type", "binary", "--", harness.bin_folder(self.release) / "erl", "-noshell",
                     "-pa", harness.compiled(self.release), "-eval", "allocs:run(bif), halt()", stdin=subprocess.DEVNULL)
        self.assertIn("allocs:bif/1", result.stdout)
        node = self.node(self.release)
        trace = self.trace(node.pid, "--via-nif", self.folder, "--min-size", "2M", waits=False)
        line = next(line for line in trace.process.stderr if "code:load_abs" in line)
        self.assertEqual(node.ask(line.removeprefix("beamheap:").strip(" .\n")), "ok")
        trace.until("start")
        self.check_traces(node, trace)

    def test_tracers_come_and_go_under_load(self):
        node = self.hoarder()
        node.ask("spawn(fun Churn() -> allocs:run(heap), hoard:give_back(hoard:take(rand:uniform(8), 100, 9000)), Churn() end)")
        first, last = soak(node.pid, 20)
        self.assertEqual((last, footprint(node.pid)["files"], pointers_into_probe(node.pid), node.ask("1 + 1")), (first, 2, 0, 2))

    die = test_trace.Fatal.die

    def test_a_snapshot_has_the_held_process(self):
        for kind, flags in [("binary", []), ("heap", ["+MMscs", "200", "+MMsco", "true", "+Musac", "false", "+P", "1024", "+Q", "1024"])]:
            with self.subTest(kind):
                self.die(self.node(self.release, flags, stderr=subprocess.DEVNULL), kind, "--snap-on-failure", self.folder / kind)
                answer = query("proc", self.folder / kind, "glutton")
                if kind == "binary" and "interpreter" in harness.STAND_INS[self.release].name:
                    self.assertEqual(answer["process"]["unread"], "busy")
                else:
                    self.assertGreaterEqual(by("shape", answer["shapes"])["{row,_}"]["count"], 50000)

    def test_a_running_process_in_a_core(self):
        node = self.node(self.release, test_core.SMALL)
        pid = node.ask("busy:start(spinning, 64 * 100000)")
        answer = query("proc", test_core.gcore(node.pid, self.folder), pid)
        self.assertGreater(answer["process"]["heap_bytes"], 64 * 100000)
        if answer["process"]["unread"] != "in_runtime":  # it is now and then between two time slices
            self.assertEqual(by("shape", answer["shapes"])["{row,_,_}"]["count"], 100000)


def built(release, kind):
    if release == DEBIAN_RELEASE:
        subprocess.run([ROOT / "tools" / "build-erlang", kind], check=True)
    return OTP_HOME / f"{release}-{kind}"


# Debian's release is built here. Others are tested if tools/build-erlang has been run for them.
for build in sorted({f"{DEBIAN_RELEASE}-interpreter", f"{DEBIAN_RELEASE}-musl", *(path.parent.name for path in OTP_HOME.glob("*-*/ready"))} if IS_LONG else ()):
    release, kind = int(build[:2]), build[3:]
    on_this = {"release": release, "installation": lambda release=release, kind=kind: built(release, kind)}
    if "interpreter" in kind:
        on_this["stack_flags"] = [[]]
    name = f"{kind.title().replace('-', '')}{release}"
    borrow(f"{name}Reads", (*EVERY_PART[:2], *EVERY_PART[3:]), but=["test_shifting_any_value_is_caught"], **on_this)
    borrow(f"{name}Exports", (general(test_export, "RandomTerms"),), **on_this)
    borrow(f"{name}Busy", (general(test_safety, "Busy"),), **on_this)
    borrow(f"{name}Incidents", (general(test_incidents, "Incidents"),), but=["test_nif_thread_leak"] * ("musl" in kind), **on_this)
    borrow(f"{name}Traces", (EVERY_PART[2],), but=["test_binary_spike"] * ("interpreter" in kind), **on_this)
    borrow(f"{name}Own", (FromSource,), **on_this)
    borrow(f"{name}Core", (test_core.AtRest,), only=["test_processes", "test_export"], **on_this)
del FromSource

if swept := os.environ.get("BEAMHEAP_SWEPT"):  # by tools/sweep-releases
    [releases] = Path(swept).glob("lib/erlang/releases/[0-9]*")
    borrow("Swept", EVERY_PART, int(releases.name), installation=lambda: Path(swept),
           only=[*BRIEFLY, "test_stack_has_files_and_lines", "test_every_part_of_a_mailbox", "test_other_nodes", "test_rows", "test_binaries",
                 "test_allocators_are_as_system_info_says", "test_state_is_named_with_its_fields",
                 "test_calibration_agrees_with_the_shipped_profile"])

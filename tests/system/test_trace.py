"""What a trace reports."""

import gzip
import json
import math
import signal
import subprocess
import time

from harness import DEBIAN_RELEASE, MIB, NEWEST, ROOT, Case, build_nif, erl_pid, findings, on_each_release, query, run, wait_for
from tracing import Trace, places

WAYS = ["by_malloc", "by_calloc", "by_realloc", "by_posix_memalign", "by_aligned_alloc", "by_memalign", "by_new", "by_enif_alloc"]


class Tracing(Case):
    def trace(self, *arguments, **options):
        return self.enterContext(Trace(*arguments, **options))

    def hoarder(self, release=NEWEST, flags=()):
        build_nif(release, "hoard")
        node = self.node(release, flags)
        node.ask("ok = hoard:load()")
        return node

    def check_sites(self, node):
        trace = self.trace(node.pid, "--min-size", "200K")
        kinds = {"bif": "binary", "term_to_binary": "binary", "build": "binary", "append": "binary", "comprehension": "binary",
                 "bignum": "heap", "heap": "heap", "ets": "ets", "send": "heap", "nif": "binary", "dirty_nif": "binary"}
        truths = {kind: node.ask(f"allocs:run({kind})") for kind in [*kinds, "deep", "sensitive", "device", "socket"]}
        trace.stop()
        made = {kind: [event for event in trace.all("allocation") if event["pid"] == truth[0]] for kind, truth in truths.items()}
        for kind, expected in kinds.items():
            with self.subTest(kind):
                [_, function, line] = truths[kind]
                # Collections come in between.
                event = next(event for event in made[kind] if event["type"] == expected and (kind != "bignum" or event["block_type"] == "heap_frag"))
                stack = event["stack"]
                if "nif" in kind:
                    self.assertEqual((stack[0]["module"], event["library"], event["native_stack"][0]["function"]), ("hoard", "hoard.so", "binary"))
                    stack = stack[1:]
                self.assertIn(function, stack[0]["function"])
                self.assertEqual((stack[0]["line"], event["name"], event["stack_cut"]), (line, "allocator", False))
                self.assertTrue(stack[0]["file"].endswith("allocs.erl"))
                self.assertEqual([frame["function"] for frame in stack[-2:]], ["make", "-run/1-fun-0-"])
        [deep] = [event for event in made["deep"] if event["type"] == "binary"]
        self.assertEqual(([frame["function"] for frame in deep["stack"]], deep["stack_cut"]), (["bif", "deep"], True))
        self.assertEqual({len(event["stack"]) for event in made["sensitive"]}, {0})
        read = next(event for event in trace.all("allocation") if event["by_file_server"])
        self.assertEqual(read["caller"]["pid"], truths["device"][0])
        [packet] = [event for event in trace.all("allocation") if event["port"]]
        self.assertEqual([packet["port_owner"], packet["port"], packet["driver"]], [*truths["socket"][:2], "tcp_inet"])


class Stacks(Tracing):
    def test_each_way_of_allocating_has_its_line(self):
        self.check_sites(self.hoarder(self.release))

    def test_binary_spike(self):
        node = self.node(self.release)
        truth = node.incident("binary_spike", megabytes=96)
        sites = {site["kind"]: site for site in truth["sites"]}
        trace = self.trace(node.pid, "--min-size", "30M", "--type", "binary")
        for kind in ("append", "iolist_to_binary"):
            event = trace.until("allocation", lambda event: event["stack"][0]["function"] == sites[kind]["function"])
            self.assertEqual((event["stack"][0]["module"], event["stack"][0]["line"]), ("binary_spike", sites[kind]["line"]))
        self.assertAlmostEqual(event["size_bytes"], sites["iolist_to_binary"]["bytes"], delta=64)
        read = trace.until("allocation", lambda event: event["pid"] == truth["file_server_pid"] and event["caller"]["stack"])
        self.assertEqual((read["name"], read["by_file_server"]), ("file_server_2", True))
        self.assertIn(["load_upload", sites["read_file"]["line"]], places(read["caller"]["stack"]))
        end = trace.stop()
        events = trace.all("allocation")
        self.assertGreaterEqual(min(event["size_bytes"] for event in events), 30 * MIB)
        self.assertEqual((end["event_count"], end["dropped_count"]), (len(events), 0))
        self.assertEqual(sum(site["total_bytes"] for site in trace.all("site")), sum(event["size_bytes"] for event in events))

    def test_nif_thread_leak(self):
        build_nif(self.release, "nif_thread_leak")
        node = self.node(self.release)
        trace = self.trace(node.pid, "--leaks")
        before = node.incident("nif_thread_leak", megabytes=40)
        trace.stop()
        after = node.ask("nif_thread_leak:leaks()")
        for way, thread in [("enif_alloc", "pkt_capture"), ("malloc", "scheduler")]:
            rows = [row for row in trace.all("leak") if row["native_stack"] and row["native_stack"][0]["function"] == before[way]["function"]]
            estimate, error = sum(row["live_bytes"] for row in rows), math.hypot(*(row["error_bytes"] for row in rows))
            self.assertTrue(before[way]["bytes"] - error <= estimate <= after[way]["bytes"] + error, (before, estimate, error))
            self.assertLess(error, estimate * 0.4)
            top = rows[0]["native_stack"][0]
            self.assertEqual((rows[0]["thread"], top["library"], top["line"]), (thread, "nif_thread_leak.so", before[way]["line"]))
        self.assertEqual([frame["function"] for frame in rows[0]["stack"][:2]], ["parse_header", "parse"])
        innocent = [row for row in trace.all("leak") if "verify_checksum" in json.dumps(row)]
        self.assertLessEqual(sum(row["sample_count"] for row in innocent), 1)
        self.assertIn("before the trace began are not seen", trace.errors)


on_each_release(Stacks)
del Stacks


class Leaks(Tracing):
    def test_every_way_to_allocate_in_c(self):
        node = self.hoarder()
        trace = self.trace(node.pid, "--leaks", "--type", "native")
        node.ask("[hoard:give_back(hoard:take(Way, 3000, 3000)) || Way <- lists:seq(0, 7)], timer:sleep(600)")
        node.ask("[begin hoard:take(Way, 2000, 1000 * (Way + 1)), timer:sleep(100) end || Way <- lists:seq(0, 7)]")
        self.assertEqual(node.ask("[hoard:fork(), hoard:keeps_errno()]"), [True, True])
        trace.stop()
        for number, way in enumerate(WAYS, 1):
            [row] = [row for row in trace.all("leak") if way in [frame["function"] for frame in row["native_stack"]]]
            self.assertAlmostEqual(row["live_bytes"], 2_000_000 * number, delta=row["error_bytes"], msg=way)
            self.assertEqual(row["allocator"], "driver_alloc" if way == "by_enif_alloc" else "malloc")
            if way == "by_malloc":
                self.assertEqual([frame["function"] for frame in row["native_stack"]], ["inlined_malloc", way, "take"])
        [failure] = trace.all("failed_allocation")
        self.assertEqual((failure["size_bytes"], failure["library"]), (1 << 60, "hoard.so"))

    def test_growth_and_the_peak(self):
        node = self.hoarder()
        trace = self.trace(node.pid, "--leaks", "--min-size", "2M", "--type", "binary")
        node.ask("Holder = plant:hold(fun() -> allocs:hold(100 bsl 20) end)")
        # Looks are 100 ms apart, and events are taken after each. So one lies between the first of these and the last.
        for _ in range(3):
            pid = node.ask("timer:sleep(100), allocs:run(bif)")[0]
            trace.until("allocation", lambda event: event["pid"] == pid)
        node.ask("exit(Holder, kill)")
        wait_for(lambda: node.ask("erlang:memory(binary)") < 2 * MIB)
        trace.stop()
        held = [row for row in trace.all("peak") if "-hold/1-" in json.dumps(row["stack"])]
        self.assertAlmostEqual(sum(row["live_bytes"] for row in held), 100 * MIB, delta=sum(row["error_bytes"] for row in held))
        self.assertNotIn("-hold/1-", json.dumps(trace.all("leak")))

        # Too few and too large for the sampling to miss any.
        trace = self.trace(node.pid, "--leaks", "--type", "native")
        take = "[begin hoard:take({}, 1, 1 bsl 20), Now = os:system_time(), timer:sleep({}), Now / 1.0e9 end || _ <- lists:seq(1, {})]"
        times = {"by_calloc": node.ask(take.format(1, 0, 10)), "by_malloc": node.ask(take.format(0, 20, 50))}
        earliest_end = time.time()
        trace.process.send_signal(signal.SIGINT)
        seconds = trace.until("sampled")["growth_over_ms"] / 1000
        latest_end = time.time()
        trace.finish()
        for row, way in zip(trace.all("leak")[:2], ("by_malloc", "by_calloc"), strict=True):
            self.assertIn(way, [frame["function"] for frame in row["native_stack"]])
            self.assertAlmostEqual(row["live_bytes"], len(times[way]) * MIB, delta=row["error_bytes"])
            least, most = (sum(at > end - seconds for at in times[way]) for end in (latest_end, earliest_end))
            # A look takes time, in which more may come.
            self.assertIn(round(row["growth_bytes_per_second"] * seconds / MIB), range(max(least - 3, 0), most + 2), way)

    def test_what_it_misses_of_native_growth_is_said(self):
        build_nif(NEWEST, "mapper")
        node = self.node()
        node.ask("ok = mapper:load()")
        path = self.folder / "a.trace"

        def sampled(work, *flags):
            trace = self.trace(node.pid, "--leaks", "-o", path, *flags)
            # What comes while the levels are read is allowed for, so the trace has to outlast that.
            node.ask(f"{work}, timer:sleep(2000)")
            trace.stop()
            return trace.all("sampled")[0], trace.errors

        event, errors = sampled("mapper:keep(mmap, 40, 1 bsl 20, 1 bsl 20), mapper:keep(malloc, 4, 1 bsl 20, 1 bsl 20)")
        self.assertAlmostEqual(event["native_growth_bytes"], 44 * MIB, delta=2 * MIB)
        self.assertAlmostEqual(event["native_seen_bytes"], 4 * MIB, delta=MIB)
        self.assertTrue(20 * MIB < event["native_missed_bytes"] < 41 * MIB, event)
        self.assertRegex(errors, r"missed at least \d\d\.\d MiB of the 4\d\.\d MiB")
        self.assertRegex(run("trace", path).stdout, r"grew by 4\d\.\d MiB, and the trace saw 4\.\d MiB .*\nAt least \d\d\.\d MiB is in none")

        # Neither the headers of small blocks nor the probe's own samples are a miss.
        event, errors = sampled("mapper:keep(malloc, 500000, 8, 8), mapper:keep(enif_alloc, 10000, 2000, 2000)")
        self.assertGreater(event["native_growth_bytes"], 30 * MIB)
        self.assertEqual(event["native_missed_bytes"], 0)
        self.assertNotIn("missed", errors)
        event, errors = sampled("Kept = [binary:copy(<<0>>, 20000) || _ <- lists:seq(1, 5000)]")
        self.assertAlmostEqual(event["native_growth_bytes"], 0, delta=MIB)

        event, errors = sampled("mapper:keep(mmap, 40, 1 bsl 20, 1 bsl 20)", "--type", "binary")
        self.assertEqual([event[f"native_{key}_bytes"] for key in ("growth", "seen", "missed")], [None] * 3)
        for unknown in (path, ROOT / "tests" / "data" / "format-1.trace"):
            self.assertNotIn("native memory", run("trace", unknown).stdout)

    def test_only_a_running_node_has_older_blocks(self):
        started = run("trace", "--leaks", "--", "erl", "-noshell", "-s", "erlang", "halt", stdin=subprocess.DEVNULL)
        self.assertRegex(started.stdout, "is still alive")
        self.assertNotRegex(started.stdout + started.stderr, r"not\s+seen")
        self.assertRegex(run("trace", ROOT / "tests" / "data" / "format-1.trace").stdout, r"Older\s+blocks\s+are\s+not\s+seen")

    def test_a_real_nif_is_named(self):
        node = self.node(DEBIAN_RELEASE)
        node.ask("Rows = [#{<<\"id\">> => N, <<\"name\">> => <<\"a name\">>} || N <- lists:seq(1, 3000)], byte_size(jiffy:encode(1))")
        trace = self.trace(node.pid, "--leaks")
        node.ask("Kept = [jiffy:encode(Rows) || _ <- lists:seq(1, 300)], ok")
        trace.stop()
        row = trace.all("leak")[0]
        self.assertEqual((row["library"], row["stack"][0]["module"]), ("jiffy.so", "jiffy"))

    def test_a_native_finding_points_here(self):
        node = self.node()
        node.incident("nif_thread_leak", megabytes=60)
        [finding] = [found for found in findings(query("why", node.pid)) if found["kind"] == "native"]
        words = finding["command"].split()
        self.assertEqual(words[:3], ["beamheap", "trace", str(node.pid)])
        self.assertRegex(run(*words[1:-1], "1s").stdout, r"on thread pkt_capture\n +reassemble_packet in nif_thread_leak.so \(.*\.c:\d+\)")


class Variants(Tracing):
    def test_frame_pointers(self):
        node = self.hoarder(27, ["+JPperf", "fp", "+Muatags", "true"])
        self.check_sites(node)

    def test_without_the_vms_allocators(self):
        self.check_sites(self.hoarder(flags=["+Mea", "min"]))

    def test_code_that_is_replaced(self):
        node = self.node()
        node.ask("compile:forms([])")
        trace = self.trace(node.pid, "--min-size", "5M")
        for line in range(2, 8):
            node.ask(f"""code:delete(m), code:purge(m), (fun({{ok, m, Code}}) -> code:load_binary(m, "m", Code) end)(compile:forms(
                [{{attribute, 1, module, m}}, {{function, 1, f{line}, 0, [{{clause, 1, [], [], [{{tuple, {line}, [{{call, {line},
                 {{remote, {line}, {{atom, 1, binary}}, {{atom, 1, copy}}}}, [erl_parse:abstract(<<1>>), {{integer, 1, 6000000}}]}}]}}]}}]}}],
                [export_all])), m:f{line}(), ok""")
            self.assertEqual(places(trace.until("allocation")["stack"])[0], [f"f{line}", line])


class Fatal(Tracing):
    def die(self, node, kind, *flags):
        pid = node.ask(f"allocs:fatal({kind})")
        trace = self.trace(node.pid, "--min-size", "1G", *flags)
        node.process.stdin.write(f"{erl_pid(pid)} ! go\n")
        node.process.stdin.flush()
        self.assertEqual(trace.finish()["reason"], "exited")
        self.assertEqual(node.process.wait(30), 1)
        failure = trace.all("failed_allocation")[0]
        self.assertEqual((failure["pid"], failure["name"], failure["type"]), (pid, "glutton", kind))
        self.assertIn("devour", json.dumps(failure["stack"]))
        return trace

    def test_without_a_snapshot(self):
        trace = self.die(self.node(DEBIAN_RELEASE, stderr=-3), "binary")
        self.assertGreaterEqual(trace.all("failed_allocation")[0]["size_bytes"], 4 << 40)

    def test_a_snapshot_has_the_held_process(self):
        for kind, flags in [("binary", []), ("heap", ["+MMscs", "200", "+MMsco", "true", "+Musac", "false", "+P", "1024", "+Q", "1024"])]:
            with self.subTest(kind):
                trace = self.die(self.node(flags=flags, stderr=-3), kind, "--snap-on-failure", self.folder / kind)
                self.assertEqual(len(trace.all("snapshot")), 1, trace.errors)
                rows = {row["shape"]: row["count"] for row in query("proc", self.folder / kind, "glutton")["shapes"]}
                self.assertGreaterEqual(rows["{row,_}"], 50000)


class Files(Tracing):
    def test_a_saved_trace_reads_as_it_was_printed(self):
        node = self.node()
        path = self.folder / "a.trace"
        trace = self.trace(node.pid, "--min-size", "1M", "--leaks", "-o", path)
        node.ask("Name = list_to_atom([27 | \"[2J\"]), incident:in_process(fun() -> register(Name, self()), size(binary:copy(<<1>>, 1 bsl 21)) end)")
        self.assertFalse(path.exists())
        trace.stop()
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        text = path.read_bytes()
        for name, variant in {"same": text, "crlf": text.replace(b"\n", b"\r\n"), "cr": text.replace(b"\n", b"\r"), "gzip": gzip.compress(text),
                              "pasted": b"\xef\xbb\xbf$ cat a.trace\n\n" + text.replace(b"\n", b"\n\nREADY\n") + b"$ "}.items():
            (self.folder / name).write_bytes(variant)
            self.assertEqual([json.loads(line) for line in run("trace", self.folder / name, "--json", "--limit", 0).stdout.splitlines()], trace.events)
        self.assertNotIn("\x1b", run("trace", path).stdout)
        self.fails("why", path, saying="it is a trace")

    def test_damage(self):
        text = (ROOT / "tests" / "data" / "format-1.trace").read_text()
        path = self.folder / "a.trace"
        for changed, saying in [(text.replace('"version":1', '"version":2'), "version 2"), ("", "empty"), ("hello", "not a trace"),
                                (text.replace('"stack"', '"sta\nck"', 1), "line 2 is damaged")]:
            path.write_text(changed)
            self.fails("trace", path, saying=saying)
        path.write_text(text[:len(text) // 2])
        self.assertIn("cut off", run("trace", path).stderr)
        # Any value may be of the wrong type, or missing.
        for wrong in [None, -1 << 63, "\x1b%s", [[1], {}], {"pid": 1}]:
            events = [json.loads(line) for line in text.splitlines()]
            path.write_text(text.splitlines()[0] + "\n" + "".join(
                json.dumps({**event, key: wrong}) + "\n" for event in events for key in event if key not in ("event", "version")))
            self.assertNotIn("\x1b", run("trace", path).stdout)

    def test_format_1(self):
        data = ROOT / "tests" / "data"
        self.assertEqual(run("trace", data / "format-1.trace", "--json", "--limit", 0).stdout, (data / "format-1.trace").read_text())
        text = run("trace", data / "format-1.trace").stdout
        self.assertRegex(text, r"3.0 MiB binary, by <0.\d+.0> allocator \(site 1\)\n +allocs:bif/1 \(tests/fixtures/allocs.erl:\d+\)")
        self.assertRegex(text, r"Still allocated\n  4.0 MiB ± .* of native \(malloc\) from hoard.so\n +by_calloc in hoard.so")

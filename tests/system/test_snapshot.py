"""The snapshot file: what it holds, what it leaves out, and what damage does."""

import json
import random
import resource
import stat
import struct
import subprocess

from harness import BEAMHEAP, MIB, NEWEST, PLAIN_BEAMHEAP, ROOT, Case, by, erl_pid, on_some_releases, query, run

NODE, PROCESS, SIZES, SHARED, MEMORY, RESIDENT, SWAPPED = range(1, 8)


def units(path):
    """Reads a snapshot as docs/internals/snapshot-format.md says to, with nothing but zstd."""
    stream = subprocess.run(["zstd", "-dc", path], check=True, capture_output=True).stdout
    stream_bytes, directory, _, _, magic = struct.unpack("<4Q8s", path.read_bytes()[-40:])
    assert (stream_bytes, magic) == (len(stream), b"HEAPEND.")
    return [(kind, address, stream[offset:offset + size])
            for kind, _, address, _, _, _, offset, size in struct.iter_unpack("<2I6Q", stream[directory:])]


class Contents(Case):
    def test_a_node_has_what_later_analyses_need(self):
        node = self.node()
        node.ask("ets:insert(ets:new(t, []), {plant:secret(table)}), persistent_term:put(k, plant:secret(term))")
        path = self.folder / "node.snap"
        run("snap", node.pid, "-o", path)
        self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)
        parts = units(path)
        memory = b"".join(content for kind, _, content in parts if kind == MEMORY)
        for text in (b"secret-table", b"secret-term", b"old_heap"):  # the last is a constant of the program
            self.assertTrue(text in memory, text)
        [description] = [json.loads(content) for kind, _, content in parts if kind == NODE]
        self.assertRegex(description["executable"]["xxh3_128"], "^[0-9a-f]{32}$")
        self.assertIn("heap_top", description["profile"]["values"])
        self.assertRegex(" ".join(thread["name"] for thread in description["threads"]), "sched")
        self.assertIn("[stack]", by("name", description["mappings"]))
        [resident] = [content for kind, _, content in parts if kind == RESIDENT]
        self.assertAlmostEqual(sum(size for _, size in struct.iter_unpack("<2Q", resident)), description["rss_bytes"], delta=4 * MIB)

    def test_what_holds_nothing_is_left_out_and_still_counted(self):
        """Free blocks between a few surviving rows, the room of a heap that has been full, and the segments that it grew through."""
        node = self.node()
        node.ask("""stores:owner(fun() -> Table = ets:new(few, [named_table]), Filler = binary:copy(<<"free-row">>, 8),
                [ets:insert(Table, {N, Filler, lists:duplicate(200, Filler)}) || N <- lists:seq(1, 3000)],
                [ets:delete(Table, N) || N <- lists:seq(1, 3000), N rem 100 > 0] end),
            plant:hold(fun() -> length(lists:seq(1, 3000000)), erlang:garbage_collect() end), ok""")
        for flags in ([], ["--freeze"]):
            path = self.folder / "node.snap"
            run("snap", node.pid, "-o", path, *flags)
            answer = query("memory", path)
            lines = {row["name"]: row["bytes"] for row in answer["ledger"]}
            free_bytes = lines["carrier_free"] + lines["cached_segments"] + lines["heap_unused"]
            self.assertGreater(free_bytes, 40 * MIB)
            self.assertLess(sum(len(content) for _, _, content in units(path)), answer["rss_bytes"] - free_bytes * 3 // 4)
            self.assertLess(lines["torn"], MIB)
            self.check_ledger(answer)
            self.assertEqual(query("ets", path, "few")["tables"][0]["row_count"], 30)

    def test_released_formats_still_open(self):
        for snapshot in sorted((ROOT / "tests" / "data").glob("format-1*.snap")):
            expected = json.loads(snapshot.with_suffix(".json").read_text())
            answer = query("proc", snapshot, expected["process"]["pid"], "--show-data")
            for key, value in expected.items():
                rows = zip(value, answer[key], strict=True) if isinstance(value, list) else [(value, answer[key])]
                for old, new in rows:
                    self.assertEqual(old, {name: new[name] for name in old})
        self.assertTrue(answer["holders"])


@on_some_releases
class Sensitive(Case):
    def test_only_sizes_are_shown_or_saved(self):
        node = self.node(self.release)
        pid = node.ask("plant:hold(fun() -> plant:secret(public) end), plant:sensitive()")
        memory = node.ask(f"element(2, process_info({erl_pid(pid)}, memory))")
        sources = [node.pid]
        for name, flags in (("all", []), ("frozen", ["--freeze"]), ("one", ["--process", pid])):
            sources.append(self.folder / name)
            run("snap", node.pid, "-o", sources[-1], *flags)
            stream = b"".join(content for _, _, content in units(sources[-1]))
            found = [place for place in ("public", "heap", "dictionary", "binary", "message", "dropped") if f"secret-{place}".encode() in stream]
            self.assertEqual(found, ["public"] if name != "one" else [])
        for source in sources:
            answer = query("proc", source, pid, "--show-data")
            self.assertEqual([answer["process"][key] for key in ("memory_bytes", "message_count", "live_bytes", "unread")],
                             [memory, 1, None, "sensitive"])
            self.assertEqual([answer[key] for key in ("stack", "holders", "shapes", "mailbox")], [[]] * 4)
            self.fails("export", source, "--process", pid, "--format", "etf", "-o", self.folder / "out", saying="sensitive")
            self.assertFalse((self.folder / "out").exists())

    def test_no_old_copy_survives_in_another_heap(self):
        """The second process gets the block that the first has just left, and uses little of it."""
        node = self.node(self.release, ["+S", "1:1"])
        node.ask("""plant:hold(fun() -> process_flag(sensitive, true), put(key, [plant:secret(old) || _ <- lists:seq(1, 500)]),
                erlang:garbage_collect(), erase(key), erlang:garbage_collect() end, [{min_heap_size, 20000}]),
            [spawn_opt(timer, sleep, [infinity], [{min_heap_size, 20000}]) || _ <- lists:seq(1, 4)], ok""")
        for flags in ([], ["--freeze"]):
            run("snap", node.pid, "-o", self.folder / "snap", *flags)
            self.assertEqual(sum(content.count(b"secret-old") for _, _, content in units(self.folder / "snap")), 0)
            self.check_ledger(query("why", self.folder / "snap"))


class Tables(Case):
    def test_those_that_come_and_go_hide_no_others(self):
        """The first of the brief tables is deleted again and again, and the steady one is linked behind the last.
        Rows lie between them and the table before them, so that the two are copied at different times."""
        node = self.node(NEWEST, ["+S", "1:1"])
        node.ask("""Me = self(), spawn(fun() ->
                stores:fill(between, [], 20000, fun(N) -> {N, lists:seq(1, 99)} end),
                Brief = [ets:new(brief, []) || _ <- lists:seq(1, 10000)], stores:fill(steady, [], 300, fun(N) -> {N} end), Me ! ready,
                [begin ets:delete(Table), timer:sleep(1) end || Table <- Brief], timer:sleep(infinity)
            end), receive ready -> ok end""")
        for _ in range(2):
            run("snap", node.pid, "-o", self.folder / "snap")
            self.assertEqual([table["row_count"] for table in query("ets", self.folder / "snap", "steady")["tables"]], [300])


class Damage(Case):
    def test_cut_or_altered(self):
        original = (ROOT / "tests" / "data" / "format-1.snap").read_bytes()
        path = self.folder / "damaged"
        chance = random.Random(1)
        places = [*range(16, 24), *range(len(original) - 64, len(original)), *chance.sample(range(24, len(original)), 20)]
        for place in places:
            path.write_bytes(original[:place])
            self.fails("procs", path, saying="damaged: it is cut off")
            path.write_bytes(original[:place] + bytes([original[place] ^ 0x10]) + original[place + 1:])
            self.fails("procs", path, saying="damaged|Use a newer beamheap")
        path.write_bytes(original + b"\n")
        self.fails("procs", path, saying="damaged")

    def test_full_disk_leaves_the_old_file(self):
        node = self.node()
        pid = node.ask("plant:hold(fun() -> [rand:uniform() || _ <- lists:seq(1, 300000)] end)")
        path = self.folder / "out"
        path.write_text("earlier")
        small = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB))}
        for arguments in (["snap", node.pid], ["snap", node.pid, "--freeze"], ["snap", node.pid, "--process", pid],
                          ["export", node.pid, "--process", pid, "--format", "terms"]):
            self.fails(*arguments, "-o", path, saying="File too large", **small)
            self.assertEqual((list(self.folder.iterdir()), path.read_text()), ([path], "earlier"))
            self.fails(*arguments, "-o", "/dev/full", saying="No space left on device")
        self.fails("snap", node.pid, "-o", self.folder / "missing" / "out", saying="No such file or directory")


class FromInside(Case):
    def test_a_node_snapshots_its_own_process(self):
        for flags in ([], ["--freeze"]):
            node = self.node()
            path = self.folder / "inside.snap"
            arguments = json.dumps(["-o", str(path), *flags])
            pid, status, output = node.ask(f"""plant:watch_large_heaps("{BEAMHEAP}", {arguments}),
                Busy = busy:start(churning, 20 bsl 20), receive {{snapped, Busy, {{S, O}}}} -> {{Busy, S, O}} end""")
            if "ptrace_scope" in output:
                self.skipTest("Yama forbids a child to read its parent")
            self.assertEqual(status, 0, output)
            self.assertEqual("freezing the node" in output, bool(flags))
            self.assertGreater(by("shape", query("proc", path, pid)["shapes"])["{row,_,_}"]["count"], 50000)
            self.assertEqual(node.ask("1 + 1"), 2)


def peak_bytes(*arguments):
    result = run("-f", "%M", PLAIN_BEAMHEAP, *arguments, program="/usr/bin/time")
    return int(result.stderr.split()[-1]) * 1024


class Footprint(Case):
    def test_memory_does_not_follow_the_node(self):
        node = self.node()
        node.incident("many_procs", megabytes=25)
        node.incident("mailbox_flood", "off_heap", 150)
        pid = node.ask("plant:hold(fun() -> lists:seq(1, 10000000) end)")
        for flags in ([], ["--freeze"], ["--process", pid], ["--process", "event_sink"]):
            self.assertLess(peak_bytes("snap", node.pid, "-o", self.folder / "out", *flags), 64 * MIB, flags)

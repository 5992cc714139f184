"""A redacted snapshot gives the answers of its source, and holds none of its data."""

import base64
import gzip
import json
import os
import re
import stat
import struct
import subprocess
from pathlib import Path

import test_core
import test_dump
from harness import IS_LONG, NEWEST, RELEASES, ROOT, Case, by, environment, erl_pid, query, run

SALT = 982451653123
ON_HEAPS = ["heap_binary", "off_heap_binary", "slice", "bitstring", "map_key", "map_value", "hash_map_key", "dictionary_key",
            "dictionary_value", "label", "message", "term_value", "term_binary", "literal", "closure"]
ELSEWHERE = ["fragment", "dead", "dead_binary", "freed", "hibernating", "term_key", "set_row", "ordered_row", "compressed_row", "row_binary",
             "timer", "monitor_tag", "port_name", "unused_atom"]
STORED = ROOT / "tests" / "data"
CHARACTER = 0xF0000 + SALT % 0xFFF  # the last of a planted string


def text(place):
    return f"{place}-{SALT}".encode()


def small(number):
    return struct.pack("<Q", number << 4 | 15)


def leb128(number):
    return bytes(number >> shift & 127 | 128 * (number >> shift > 127) for shift in range(0, number.bit_length(), 7))


def stream(path):
    return subprocess.run(["zstd", "-dc", path], check=True, capture_output=True).stdout


def secrets(places):
    """Each as it lies in the VM's memory."""
    return {**{place: text(place) for place in places}, "integer": small(SALT * 3), "float": struct.pack("<d", SALT * 5 + 0.5),
            "string": small(CHARACTER), "bignum": struct.pack("<2Q", 0, SALT * 7)}


def unordered(value):
    """Rows of equal size come in any order."""
    if isinstance(value, dict):
        return {key: unordered(inner) for key, inner in value.items()}
    return sorted(map(unordered, value), key=json.dumps) if isinstance(value, list) else value


def restricted(answer, expected):
    """Without the keys that were added since `expected` was stored."""
    if isinstance(answer, dict) and isinstance(expected, dict):
        return {key: restricted(answer[key], expected[key]) for key in expected.keys() & answer.keys()}
    if isinstance(answer, list) and isinstance(expected, list) and len(answer) == len(expected):
        return list(map(restricted, answer, expected))
    return answer


class RedactCase(Case):
    def redact(self, source, *flags, **options):
        path = self.folder / "shared.snap"
        run("redact", source, "-o", path, "--jobs", 1, *flags, **options)
        return path

    def check_absent(self, path):
        """Every secret has the salt, or a multiple of it: in no form is that in the file."""
        data = stream(path)
        numbers = [SALT * factor for factor in (3, 7, 11, 13, 17, 19)]
        forms = [str(SALT).encode(), base64.b64encode(str(SALT).encode()), struct.pack("<d", SALT * 5 + 0.5), struct.pack(">d", SALT * 5 + 0.5), small(CHARACTER),
                 *(form for number in numbers for form in (number.to_bytes(6, "little"), small(number)[:6], leb128(number), leb128(number << 4 | 15)))]
        self.assertEqual([(form, data[max(0, data.find(form) - 30):][:60]) for form in forms if form in data], [])

    def redact_packed(self, packed):
        """Other commands unpack it in TMPDIR, which is not there."""
        nowhere = environment(TMPDIR=str(self.folder / "missing"))
        self.fails("procs", packed, saying="missing", env=nowhere)
        self.fails("redact", packed, "-o", self.folder / "none", "--max-memory", "64K", saying="unpacked in memory", env=nowhere)
        before = set(self.folder.iterdir())
        path = self.redact(packed, env=nowhere)
        self.assertEqual(set(self.folder.iterdir()) - before, {path})
        return path

    def check_same(self, original, redacted, command, *operands):
        answers = []
        for source in (original, redacted):
            output = run(command, source, *operands, "--json", "--limit", 0, "--jobs", 1).stdout
            answer = json.loads(output.replace(f"{self.folder}/", "").replace(redacted.name, Path(str(original)).name))
            self.assertEqual(answer.pop("source")["redacted"], source == redacted)
            answer.get("crash", {}).pop("slogan", None)
            answers.append(answer)
        with self.subTest(command=command, operands=operands):
            self.assertEqual(*map(unordered, answers))
        return answers[1]

    def export(self, node, source, pid):
        """An expression for the exported term."""
        run("export", source, "--process", pid, "--format", "etf", "-o", self.folder / "etf")
        return f'binary_to_term(element(2, file:read_file("{self.folder}/etf")))'


class Releases(RedactCase):
    def test_every_kind_of_term_keeps_its_structure_and_loses_its_data(self):
        for release in RELEASES if IS_LONG else {RELEASES[0], NEWEST}:
            with self.subTest(release=release):
                node = self.node(release)
                pid = node.ask(f"terms:plant(1, 25, {'fun native:samples/0' if release >= 29 else 'fun() -> [] end'})")
                node.ask(f"secrets:plant({SALT})")
                path = self.redact(node.pid)
                self.check_absent(path)
                self.check_same(node.pid, path, "proc", "holder")
                original, redacted = (query("proc", source, pid, "--limit", 0) for source in (node.pid, path))
                self.assertEqual(*([answer["process"], unordered(answer["shapes"])] for answer in (original, redacted)))
                self.assertEqual(node.ask(f"secrets:differences({erl_pid(pid)}, {self.export(node, path, pid)})"), [])
                node.close()
                self._cleanups.pop()


class Secrets(RedactCase):
    def test_an_ordinary_snapshot_has_them_and_a_redacted_one_does_not(self):
        os.environ["PLANTED"] = text("environment").decode()
        self.addCleanup(os.environ.pop, "PLANTED")
        cookie, other_cookie = text("cookie").decode(), text("other_cookie").decode()
        node, peer = self.distributed(NEWEST, "here", "there", cookie=cookie, flags=["-token", text("argument").decode()])
        node.ask(f"""erlang:set_cookie('far@127.0.0.1', '{other_cookie}'), secrets:plant({SALT}),
            Sink = plant:hold(fun() -> register(sink, self()), {{erlang:get_cookie(), erlang:get_cookie('far@127.0.0.1')}} end),
            erlang:suspend_process(Sink)""")
        peer.ask(f"secrets:send({{sink, 'here@127.0.0.1'}}, {SALT}), rpc:call('here@127.0.0.1', erlang, node, [])")
        ordinary = self.folder / "ordinary"
        run("snap", node.pid, "-o", ordinary)
        planted = secrets([*ON_HEAPS, *ELSEWHERE, "environment", "argument", "cookie", "other_cookie", "encoded", "encoded_string", "encoded_key",
                           "encoded_bare", "encoded_deep"])
        data = stream(ordinary)
        self.assertEqual([place for place, form in planted.items() if form not in data], [])

        path = self.folder / "shared.snap"
        for arguments in (["snap", node.pid, "--redact"], ["snap", node.pid, "--redact", "--freeze"], ["redact", ordinary, "--process", "holder"],
                          ["snap", node.pid, "--redact", "--process", "sink"], ["redact", node.pid, "--process", "auth"], ["redact", ordinary]):
            with self.subTest(arguments):
                run(*arguments, "-o", path)
                self.check_absent(path)
        self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)
        shapes = by("shape", self.check_same(ordinary, path, "proc", "sink")["mailbox"])
        self.assertLessEqual({"{'$gen_cast',{job,_,_,_}}", "%Job{}", "binary", "list", "ping"}, shapes.keys())
        self.assertEqual(node.ask(f"""#{{messages := [{{_, {{job, {{'$redacted', binary, Size, _}}, _, Cookie}}}} | _]}} = {self.export(node, path, "sink")},
            {{Size, Cookie}}"""), [len(text("encoded")), "$cookie"])
        self.fails("redact", path, "-o", self.folder / "again", saying="redacted already")

        # Other commands hide both cookies too, and so does a snapshot of one process, which lacks auth's table.
        pid = node.ask("""plant:hold(fun() -> Far = erlang:get_cookie('far@127.0.0.1'), put('$process_label', Far),
            {Far, lists:seq(1, 999)} end)""")
        run("snap", node.pid, "--process", pid, "-o", ordinary)
        for arguments in (["procs", node.pid], ["proc", node.pid, pid], ["proc", ordinary, pid], ["top", node.pid, "--for", "1ms"]):
            self.assertEqual([other_cookie in run(*arguments, "--limit", 0, *flags).stdout for flags in ([], ["--show-data"])], [False, True])
        self.check_absent(self.redact(ordinary))

        node.ask("exit(whereis(sink), kill), sys:suspend(auth)")
        self.assertEqual(run("redact", node.pid, "-o", path).stderr, "")
        self.check_absent(path)

    def test_without_distribution_the_cookie_is_only_a_binary(self):
        cookie = text("cookie")
        node = self.node(NEWEST, ["-setcookie", cookie.decode()])
        self.assertEqual(node.ask("{whereis(auth), erlang:get_cookie()}"), ["undefined", "nocookie"])
        run("export", node.pid, "--process", "init", "--format", "etf", "-o", self.folder / "init")
        self.assertIn(b"m" + struct.pack(">I", len(cookie)) + cookie, (self.folder / "init").read_bytes())
        self.assertNotIn(cookie.decode(), run("proc", node.pid, "init", "--limit", 0).stdout + run("memory", node.pid, "--json").stdout)
        self.assertNotIn(cookie, stream(self.redact(node.pid)))

    def test_classes_and_order_betray_no_value(self):
        node = self.node()
        pid = node.ask("""plant:hold(fun() -> Word = fun() -> lists:reverse("olleh") end,
            {planted, [Word(), Word(), lists:reverse("olleH")], [list_to_binary(W) || W <- [Word(), Word(), "other"]],
             [N / 2 || N <- [3, 3, 5]], [{a, 7}, {a, 3 + 4}, {b, 7}], lists:reverse([0, 0, 0]),
             [[<<C/utf8>> || C <- W] || W <- [[16#e9, 16#e9 | Word()], [16#e9, 16#e9 | Word()], "help"]], [[C] || C <- Word()]} end)""")
        classes = []
        for _ in range(2):
            path = self.redact(node.pid, "--process", pid)
            _, strings, binaries, floats, tuples, zeros, words, letters = node.ask(f"secrets:slot({self.export(node, path, pid)})")
            for kind, size, (first, same, other) in (("string", 5, strings), ("binary", 5, binaries), ("float", 8, floats),
                                                     ("integer", 8, [pair[1] for pair in tuples])):
                self.assertEqual((first[:3], same), (["$redacted", kind, size], first))
                self.assertNotEqual(other[3], first[3])
            self.assertEqual(len({zero[3] for zero in zeros}), 3)
            self.assertEqual(words[0], words[1])
            self.assertEqual(len({letter[3] for letter in words[0] + words[2] + letters}), 7 + 4 + 5)
            classes.append({value[3] for value in strings + binaries + floats + zeros})
        self.assertFalse(classes[0] & classes[1])
        self.assertRegex(query("proc", path, pid, "--show-data")["holders"][0]["sample"], r"^\{planted,\[#Redacted<string,5,[0-9a-f]{8}>,")

        def values_of(source, pid):
            return re.findall(r"\bv\d+\b", run("export", source, "--process", pid, "--format", "terms", "-o", "-").stdout)

        pid = node.ask("secrets:worded()")
        values = values_of(self.redact(node.pid, "--process", pid), pid)
        self.assertEqual((values[:20] == values[20:40], values[:20] == values[40:]), (False, True))

        # The place of a key among atoms does not depend on it.
        pid = node.ask("""plant:hold(fun() -> Atoms = [{list_to_atom("k" ++ integer_to_list(N)), v0} || N <- lists:seq(1, 39)],
            [maps:from_list([{N, v1} | Atoms]) || N <- lists:seq(1, 30)] end)""")
        places = [{at % 40 for at, value in enumerate(values_of(source, pid)) if value == "v1"} for source in (node.pid, self.redact(node.pid, "--process", pid))]
        self.assertGreater(len(places[0]), 8)
        self.assertLessEqual(places[1], {0, 39})

        pid = node.ask("secrets:hashed(200)")
        orders = []
        for source in (node.pid, self.redact(node.pid, "--process", pid)):
            values = values_of(source, pid)
            orders.append([values[:30], values[30:230], values[230:]])
        for original, redacted in zip(*orders):
            self.assertCountEqual(original, redacted)
            self.assertLess(len(set(zip(original, original[1:])) & set(zip(redacted, redacted[1:]))), 12)

    def test_a_sensitive_process_has_only_sizes(self):
        node = self.node()
        pid = node.ask("plant:sensitive()")
        path = self.redact(node.pid)
        self.assertEqual(self.check_same(node.pid, path, "proc", pid)["process"]["unread"], "sensitive")
        self.assertNotIn(b"secret-", stream(path))


class Answers(RedactCase):
    def test_equal_binaries_of_a_running_node(self):
        """They lie side by side, and so are read together. Those of one kind differ only in their last byte."""
        node = self.node()
        node.ask("""stores:owner(fun() -> stores:fill(blobs, [named_table], 2000, fun(N) ->
            {N, binary:copy(<<(N rem 3):2400>>), binary:part(binary:copy(<<N:800, (N rem 5):2400>>), 100, 300)} end) end)""")
        repeats = query("ets", self.redact(node.pid), "blobs")["repeats"]
        self.assertEqual({row["path"]: row["distinct_count"] for row in repeats}, {"row.2": 3, "row.3": 5})
        self.assertEqual(repeats, query("ets", node.pid, "blobs")["repeats"])

    def test_incidents(self):
        node = self.node()
        pids = [node.incident(name, variant, 10 if name == 'ets_runaway' else 6)["pid"] for name, variant in [
            ("deep_handler", "default"), ("mailbox_flood", "on_heap"), ("pinned_binary", "default"), ("dead_binaries", "default"),
            ("ets_runaway", "default"), ("process_gap", "timers")]]
        node.ask('secrets:copies(), [list_to_atom("user_" ++ integer_to_list(N)) || N <- lists:seq(1, 3000)], ok')
        ordinary = self.folder / "ordinary"
        run("snap", node.pid, "-o", ordinary)
        path = self.redact(ordinary)
        found = by("kind", self.check_same(ordinary, path, "why")["findings"])
        self.assertLessEqual({"process_heap", "mailbox", "pinned_binary", "dead_binaries", "ets_table", "timers", "duplicates"}, found.keys())
        self.assertEqual(found["duplicates"]["process_count"], 8)
        self.assertEqual(self.check_same(ordinary, path, "memory")["atoms"]["pattern"], "user_*")
        for command in (["procs"], ["procs", "--group"], ["bins"], ["ets"], ["ets", "query_cache"], *(["proc", pid] for pid in pids[:3])):
            self.check_same(ordinary, path, *command)
        rows = self.check_same(ordinary, path, "ets", "rows")
        self.assertEqual({row["path"]: row["distinct_count"] for row in rows["repeats"]}, {"row.2": 1, "row.5": 2})
        self.check_same(ordinary, path, "ets", "readings")
        self.assertIn("redacted snapshot of", run("procs", path).stdout)
        self.assertEqual(query("proc", path, pids[0], "--max-memory", "2M")["process"]["unread"], "too_large")


class Dumps(RedactCase, test_dump.DumpCase):
    def test_a_dump(self):
        node = self.doomed(NEWEST)
        node.incident("mailbox_flood", "on_heap", 6)
        node.ask(f"secrets:plant({SALT})")
        dump = self.end(node, f'erlang:halt("Kernel pid terminated (" ++ secrets:text(slogan, {SALT}) ++ ")")')
        for place in ("slogan", "port_name", "driver_argument", "timer", "quoted", "between_escapes", "unused_atom"):
            self.assertIn(text(place), dump.read_bytes())
        packed = self.folder / "dump.gz"
        packed.write_bytes(gzip.compress(dump.read_bytes(), 1))
        path = self.redact_packed(packed)
        self.check_absent(path)
        self.assertIn("{json,_}", by("shape", query("memory", path)["timers"]))
        for command in (["procs"], ["proc", "holder"], ["bins"], ["ets"], ["memory"]):
            self.check_same(dump, path, *command)
        original, redacted = (query("why", source) for source in (dump, path))
        self.assertEqual((redacted["crash"]["cause"], redacted["crash"]["slogan"]), ("kernel_process", "Kernel pid terminated [redacted]"))
        self.assertEqual(*([answer["ledger"], [(row["kind"], row["bytes"]) for row in answer["findings"]]] for answer in (original, redacted)))

    def test_a_failed_allocation(self):
        dump, _ = self.crash(NEWEST, "binary:copy(<<0>>, 1 bsl 46)")
        [finding, *_] = self.check_same(dump, self.redact(dump), "why")["findings"]
        self.assertEqual(finding["kind"], "failed_allocation")


class Cores(RedactCase):
    def test_a_core(self):
        node = self.enterContext(test_core.small_node(NEWEST))
        node.ask(f"secrets:plant({SALT})")
        core = test_core.gcore(node.pid, self.folder)
        subprocess.run(["zstd", "-q", "--fast", core, "-o", self.folder / "core.zst"], check=True)
        path = self.redact_packed(self.folder / "core.zst")
        self.check_absent(path)
        for command in (["why"], ["proc", "holder"], ["memory"]):
            self.check_same(core, path, *command)


class Stored(Case):
    def test_files_of_the_format_open_whole(self):
        for name, answers in json.loads((STORED / "format-2.json").read_text()).items():
            for command, expected in answers.items():
                with self.subTest(name=name, command=command):
                    verb, *operands = command.split()
                    answer = query(verb, STORED / name, *operands, "--limit", 2)
                    self.assertEqual((answer["source"]["redacted"], answer["source"]["complete"]), (True, True))
                    self.assertEqual(restricted(answer, expected), expected)

"""Reading a recorder's folder: stored, damaged, and made up to be hours long."""

import ctypes
import gzip
import json
import math
import shutil

from harness import MIB, ROOT, Case, query, run

STORED = ROOT / "tests" / "data" / "recording-1"
START_MS = 1_700_000_000_000
HOUR = 3600
DAY = 24 * HOUR

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
XXH3.restype = ctypes.c_uint64


def sealed(event, seconds=0, **keys):
    rest = json.dumps({"event": event, "time_ms": START_MS + int(seconds * 1000), **keys})[1:].encode()
    return b'{"sum":"%016x",%s\n' % (XXH3(rest, ctypes.c_size_t(len(rest))), rest)


def start(os_pid=7, version=1):
    return sealed("start", version=version, os_pid=os_pid, started_ticks=1, otp_release=27)


def sample(seconds, rss, heaps=None, count=100, carriers=None, binaries=0, native=0, limit=None, table=None, cached=0, **row):
    """Sizes are in MiB."""
    heaps = heaps or {}
    total = int(sum(heaps.values()) * MIB)
    more = {"limit_bytes": limit * MIB, "room_bytes": int((limit - rss) * MIB)} if limit else {}
    if table:
        more["tables"] = [{"id": "#Ref<0.1.2.3>", "name": "sessions", "owner": "<0.3.0>", "row_count": int(table * 1000),
                           "memory_bytes": int(table * MIB)}]
    return sealed("sample", seconds, **more, rss_bytes=int(rss * MIB), process_count=count, heap_bytes=total + count * 4096,
                  unlisted_heap_bytes=4096, unlisted_message_count=0, cached_bytes=cached * MIB,
                  allocators=[{"name": "binary_alloc", "block_bytes": int(binaries * MIB), "carrier_bytes": int((carriers or rss) * MIB)},
                              {"name": "driver_alloc", "block_bytes": native * MIB, "carrier_bytes": 0}],
                  processes=[{"pid": pid, "heap_bytes": int(size * MIB), "binary_bytes": 0, "message_count": 0, **row}
                             for pid, size in heaps.items()])


def stack(number, function):
    return sealed("stack", id=number, frames=[{"module": "lists", "function": "seq", "arity": 2},
                                              {"module": "Elixir.Shop.Reports", "function": function, "arity": 1}])


def spike(at, size, pid, stack=1, base=100, stays=False):
    """Over three seconds, with a trigger on the way."""
    def step(seconds, part):
        return sample(at + seconds, base + size * part, {pid: size * part} if part else {}, stack=stack)

    return [step(0, 0), step(1, 1 / 3), sealed("trigger", at + 1, cause="growth", pid=pid, summary="!"), step(2, 2 / 3), step(3, 1),
            *([] if stays else [step(8, 0)])]


def killed(at, cause="signal"):
    return sealed("end", at, cause=cause, signal=9, summary="the node was killed")


class Made(Case):
    def why(self, *segments):
        for number, lines in enumerate(segments):
            (self.folder / f"samples-{number + 1:08}.ndjson").write_bytes(b"".join(lines))
        return query("why", self.folder)

    def onset(self, answer):
        return (answer["story"]["onset"]["time_ms"] - START_MS) / 1000


class Stories(Made):
    def test_a_spike_between_two_samples_is_not_blamed_on_native_code(self):
        """Its heap was mapped but untouched at the first, or is a cached segment at the second."""
        for before, after in (({"carriers": 150}, {"carriers": 100}), ({"carriers": 100}, {"carriers": 100, "cached": 90})):
            missed = [sample(0, 100, **before), sample(1, 100, **before), sample(2, 190, **after), sample(9, 100, carriers=100)]
            self.assertEqual(self.why([start(), *missed])["findings"], [])
            [finding] = self.why([start(), stack(1, "build"), *missed, *spike(300, 80, "<0.9.0>")])["findings"]
            self.assertEqual((finding["kind"], finding["pid"]), ("process_heap", "<0.9.0>"))

    def test_a_creep_blames_who_grew_and_not_who_is_largest(self):
        grown = [(at, max(0, at - 2 * HOUR) / 60) for at in range(0, 14 * HOUR + 1, 300)]
        answer = self.why([start(), *(sample(at, 900 + size, {"<0.1.0>": 800, "<0.2.0>": 1 + size}) for at, size in grown)])
        self.assertEqual(self.onset(answer), 2 * HOUR)
        [finding] = answer["findings"]
        self.assertEqual(finding["pid"], "<0.2.0>")
        self.assertIn("began at 2023-11-15 00:13:20.0:", answer["story"]["summary"][0])
        self.assertAlmostEqual(finding["growth_bytes_per_second"], MIB / 60, delta=1)

    def test_a_spike_after_drift_and_an_earlier_spike(self):
        drift = [sample(at, 2000 if at == HOUR else 200 + at / 360) for at in range(0, 10 * HOUR + 1, 300)]
        spike = [sample(10 * HOUR + at, 300 + 10 * at, {"<0.5.0>": 8 * at}) for at in range(1, 61)]
        answer = self.why([start(), *drift, *spike[:3], sealed("trigger", 10 * HOUR + 3, summary="!"), *spike[3:]])
        self.assertEqual([(row["kind"], row["rise_bytes"] // MIB) for row in answer["incidents"]], [("rise", 1790), ("spike", 600), ("leak", 100)])
        answer = query("why", self.folder, "--incident", "2")
        self.assertEqual((self.onset(answer), answer["findings"][0]["pid"]), (10 * HOUR, "<0.5.0>"))
        self.assertIn("from at most 4.0 KiB to 480 MiB", answer["findings"][0]["summary"])

    def test_a_rise_in_steps_is_one_rise(self):
        steps = [(0, 49), (0.4, 55), (0.6, 60), (0.8, 65), (0.9, 66), (1.06, 67), (1.28, 70), (1.36, 76)]
        for lead in ([], [sample(0, 49.5)]):
            answer = self.why([start(), *lead, *(sample(60 + at, rss) for at, rss in steps)])
            self.assertEqual(self.onset(answer), 60)

    def test_a_trigger_before_the_rise_is_mentioned(self):
        first = [sample(0, 50), sample(1, 200), sealed("trigger", 1, summary="!"), sample(9, 50)]
        answer = self.why([start(), *first, sample(60, 50), sample(61, 300, {"<0.5.0>": 200})])
        self.assertEqual((self.onset(answer), answer["story"]["events"]), (60, []))
        self.assertEqual([row["time_ms"] - START_MS for row in answer["incidents"]], [60_000, 0])
        self.assertEqual([event["event"] for event in query("why", self.folder, "--incident", "2")["story"]["events"]], ["trigger"])

    def test_what_no_one_process_explains(self):
        for kind, later in [("native", {"carriers": 100}), ("native", {"native": 200}), ("process_count", {"count": 50_000})]:
            answer = self.why([start(), sample(0, 100), sample(5, 100), sample(10, 400, **later)])
            self.assertEqual([finding["kind"] for finding in answer["findings"]], [kind])
            self.assertEqual("lower bound" in " ".join(answer["findings"][0]["evidence"]), kind == "native")

    def test_a_shared_binary_is_no_growth(self):
        for binaries, blamed in [(0, []), (200, [200 * MIB])]:
            answer = self.why([start(), sample(0, 100), sample(5, 400, {"<0.5.0>": 0}, binaries=binaries, binary_bytes=900 * MIB)])
            self.assertEqual([finding["bytes"] for finding in answer["findings"]], blamed)

    def test_a_successor_does_not_hide_the_death(self):
        def rise(at):
            return [sample(at, 50), sample(at + 1, 500), sealed("trigger", at + 1, summary="!")]

        answer = self.why([start(7), *rise(0), sealed("end", 2, cause="oom", summary="\x1b[2J dead")], [start(8), *rise(9)])
        self.assertEqual((answer["source"]["os_pid"], answer["story"]["events"][-1]["cause"]), (7, "oom"))
        self.assertNotIn("\x1b", run("why", self.folder).stdout)


class Incidents(Made):
    def test_repeats_are_one_incident_and_each_can_be_chosen(self):
        builds = [line for number in range(14) for line in spike(60 * number, 100 + number, f"<0.{10 + number}.0>")]
        answer = self.why([start(), stack(1, "build"), stack(2, "mail"), *builds, *spike(2000, 37, "<0.99.0>", stack=2)])
        self.assertEqual([(row["id"], row["count"], row["summary"]) for row in answer["incidents"]],
                         [("1", 14, "14 spikes in 'Elixir.Shop.Reports':build/1, of up to 113 MiB"),
                          ("2", 1, "a spike of 37.0 MiB in 'Elixir.Shop.Reports':mail/1")])
        self.assertEqual((answer["incident"], answer["findings"][0]["pid"]), ("1", "<0.23.0>"))
        self.assertIn("14 spikes in Shop.Reports.build/1", run("why", self.folder, "--syntax", "elixir").stdout)
        for chosen, pid, at in [("2", "<0.99.0>", 2000), (answer["incidents"][0]["repeats"][4]["id"], "<0.14.0>", 240)]:
            other = query("why", self.folder, "--incident", chosen)
            self.assertEqual((other["incident"], other["findings"][0]["pid"], self.onset(other), len(other["story"]["events"])),
                             (chosen, pid, at, 1))
            self.assertIn(f"--incident {chosen} ", other["findings"][0]["command"])
        for chosen, saying, status in [("3", "no incident 3: it has 2", 1), ("0", "no incident 0", 1), ("1.15", "1 happened 14 times", 1),
                                       ("worst", "takes a number", 2), ("1.", "takes a number", 2)]:
            self.fails("why", self.folder, "--incident", chosen, saying=saying, status=status)
        self.fails("why", 1, "--incident", "1", saying="need a folder", status=2)

    def test_since_leaves_out_an_old_death(self):
        self.why([start(7), *spike(0, 200, "<0.1.0>", stays=True), killed(3)], [start(8), sample(9, 100), *spike(DAY, 50, "<0.2.0>"), sample(DAY + HOUR, 100)])
        [row] = query("why", self.folder, "--since", "12h", "--check", status=3)["incidents"]
        self.assertEqual(query(*row["command"].split()[1:])["findings"][0]["pid"], "<0.2.0>")
        self.assertIn("leaves out 2 earlier incidents", run("why", self.folder, "--since", "30m", "--check").stdout)

    def test_a_spike_on_top_of_one_that_stayed(self):
        answer = self.why([start(), *spike(0, 500, "<0.1.0>", stays=True), sample(20, 600), *spike(HOUR, 100, "<0.2.0>", base=600)])
        self.assertEqual([(row["pid"], row["rise_bytes"] // MIB) for row in answer["incidents"]], [("<0.1.0>", 500), ("<0.2.0>", 100)])

    def test_the_dips_of_a_collection_do_not_split_a_spike(self):
        answer = self.why([start(), *(sample(at, 100 + rss, {"<0.1.0>": heap}) for at, (rss, heap) in
                                      enumerate([(0, 0), (100, 50), (55, 50), (220, 110), (120, 110), (400, 200)]))])
        self.assertEqual([(row["count"], row["rise_bytes"] // MIB) for row in answer["incidents"]], [(1, 400)])

    def test_a_death_leads_with_who_was_there_at_the_end(self):
        """What the first process freed is still resident."""
        answer = self.why([start(7), *spike(0, 900, "<0.1.0>", stays=True), sample(4, 1000),
                           *spike(8, 60, "<0.2.0>", base=1000, stays=True), killed(11, "oom")],
                          [start(8), *spike(100, 0, "<0.3.0>"), *spike(200, 5000, "<0.3.0>")])
        self.assertEqual([(row["kind"], row["pid"]) for row in answer["incidents"][:3]],
                         [("death", "<0.2.0>"), ("spike", "<0.3.0>"), ("spike", "<0.1.0>")])
        self.assertRegex(answer["story"]["summary"][0], "^The node was killed by the OOM killer at .*, during a spike of 60.0 MiB in <0.2.0>")

    def test_an_end_is_tied_to_a_spike_only_as_far_as_the_samples_show(self):
        for at, end, kinds, saying in [
                (60, {"cause": "signal", "signal": 11}, ["death"], "by SIGSEGV .* 57.0 s after a spike .* which had passed"),
                (HOUR, {"cause": "signal", "signal": 9}, ["death", "spike"], r"by SIGKILL at [\d:.]+$"),
                (HOUR, {"cause": "unknown"}, ["spike"], "^Growth"), (60, {"cause": "exit", "status": 0}, ["spike"], "^Growth")]:
            answer = self.why([start(), *spike(0, 200, "<0.1.0>"), sample(at, 100), sealed("end", at, summary="gone", **end)])
            self.assertEqual([row["kind"] for row in answer["incidents"]], kinds)
            self.assertRegex(answer["story"]["summary"][0], saying)
            run("why", self.folder, "--check", status=3)
            run("why", self.folder, "--check", "--ignore", "process_heap")

    def test_the_page_has_a_view_of_each(self):
        self.why([start(7), *spike(0, 200, "<0.1.0>"), *spike(HOUR, 50, "<0.2.0>", stays=True), killed(HOUR + 3)],
                 [start(8), *spike(2 * HOUR, 20, "<0.3.0>")])
        for flags, chosen in [([], "1"), (["--incident", "3"], "3")]:
            run("report", self.folder, "-o", self.folder / "page.html", *flags)
            text = (self.folder / "page.html").read_text()
            data = json.JSONDecoder().raw_decode(text, text.index('{"version": "'))[0]["recording"]
            self.assertEqual((data["incident"], data["findings"]), (chosen, data["views"][chosen]["findings"]))
            self.assertEqual({key: (view["source"]["os_pid"], view["findings"][0]["pid"], max(view["rss_values"]) // MIB)
                              for key, view in data["views"].items()},
                             {"1": (7, "<0.2.0>", 150), "2": (7, "<0.1.0>", 300), "3": (8, "<0.3.0>", 120)})


class Leaks(Made):
    TIMES = range(0, DAY + 1, 120)

    def test_the_floor_its_culprit_and_the_time_left(self):
        """240 MiB a day, under a sawtooth that is as large as five hours of it, and a larger spike."""
        def reading(at):
            tooth = at % 1200 / 24
            return sample(at, 500 + at / 360 + tooth, {"<0.1.0>": 1 + tooth}, table=10 + at / 360, limit=1220)

        late = [sample(DAY - 1199 + at, 1100, {"<0.9.0>": 360}, table=247, limit=1220) for at in range(2)]
        lines = [reading(at) for at in self.TIMES]
        answer = self.why([start(), *lines[:-10], *late, *lines[-10:]])
        [leak] = [row for row in answer["incidents"] if row["kind"] == "leak"]
        self.assertEqual(leak["table"], "sessions")
        self.assertAlmostEqual(leak["growth_bytes_per_second"], MIB / 360, delta=MIB / 36000)
        self.assertAlmostEqual(leak["seconds_left"], 2 * DAY, delta=HOUR / 2)
        answer = query("why", self.folder, "--incident", leak["id"])
        self.assertEqual([(row["table"], row["severity"]) for row in answer["findings"]], [("sessions", "problem")])
        self.assertRegex(answer["story"]["summary"][1], "240 MiB a day. At that pace the node runs out of memory (48.0 h|2.0 days) after")

    def test_the_cause_is_in_a_snapshot_that_something_else_set_off(self):
        node = self.node()
        node.ask("""ets:new(sessions, [named_table]), Row = lists:seq(1, 100),
                    [ets:insert(sessions, {spawn(fun() -> ok end), Row}) || _ <- lists:seq(1, 8000)], ok""")
        run("snap", node.pid, "-o", self.folder / "20231115T211322.000Z-node.snap")
        lines = [sample(at, 100 + at / DAY * 20, table=1 + at / DAY * 20) for at in self.TIMES]
        answer = self.why([start(), *lines[:690], *spike(23 * HOUR, 10, "<0.9.0>", base=119.2), *lines[691:]])
        self.assertEqual([(row["kind"], row["snapshot_count"]) for row in answer["incidents"]], [("leak", 0), ("spike", 1)])
        self.assertEqual([(row["table"], row["cause"], row["has_fix"]) for row in answer["findings"]], [("sessions", "ended_processes", True)])

    def test_a_leak_that_nobody_has_much_of(self):
        for per_day, is_suspect in [(400, False), (30, True)]:
            answer = self.why([start(), *(sample(at, 1000 + per_day * at / DAY, binaries=5 + per_day * at / DAY) for at in self.TIMES)])
            self.assertEqual([(row["kind"], row["suspect"], row["bytes"] // MIB) for row in answer["findings"]],
                             [("binaries", is_suspect, per_day)])
            self.assertIn("The time left is unknown", answer["story"]["summary"][1])

    def test_a_leak_that_began_late_and_ended_the_node(self):
        def grown(at):
            return max(0, at - 20 * DAY) / 100

        answer = self.why([start(), *(sample(at, 300 + grown(at), table=1 + grown(at), limit=1200) for at in range(0, 21 * DAY + 1, 1800)),
                           killed(21 * DAY, "oom")])
        [row] = answer["incidents"]
        self.assertEqual((row["kind"], row["table"], row["seconds_left"], self.onset(answer)), ("death", "sessions", None, 20 * DAY))
        self.assertAlmostEqual(row["growth_bytes_per_second"], MIB / 100, delta=1)

    def test_what_is_no_leak(self):
        shapes = {"a sawtooth": lambda days: days * 7.9 % 1, "a cache that fills": lambda days: min(days, 1),
                  "two steps": lambda days: (days > 0.9) + (days > 2.2), "the fourth morning": lambda days: 1 - math.cos(days * 2 * math.pi)}
        for name, shape in shapes.items():
            answer = self.why([start(), *(sample(at, 500 + 200 * shape(at / DAY)) for at in range(0, int(3.4 * DAY), 600))])
            self.assertNotIn("leak", [row["kind"] for row in answer["incidents"]], name)


class Files(Case):
    def setUp(self):
        super().setUp()
        self.copy = shutil.copytree(STORED, self.folder / "copy")
        [self.segment] = self.copy.glob("samples-*")
        self.whole = self.segment.read_bytes()

    def test_version_1_still_opens(self):
        answer = query("why", STORED)
        finding = answer["findings"][0]
        self.assertEqual((answer["warnings"], answer["source"]["kind"], finding["kind"], finding["frame"]["function"],
                          finding["path"]), ([], "recording", "process_heap", "paginate", "sudden_spike:paginate/2:36.y0"))
        self.assertIn("{row,_,_}", " ".join(finding["evidence"]))
        self.assertEqual([event["event"] for event in answer["story"]["events"]], ["trigger", "saved", "end", "unsaved"])
        self.fails("ets", STORED, saying="holds one process")

    def test_version_2_still_opens(self):
        answer = query("why", STORED.with_name("recording-2"))
        self.assertEqual((answer["warnings"], [(row["kind"], row["pid"], row["table"]) for row in answer["incidents"]]),
                         ([], [("spike", "<0.16.0>", None), ("leak", None, "sessions")]))
        self.assertAlmostEqual(answer["incidents"][1]["growth_bytes_per_second"], 10 * MIB / DAY, delta=2)

    def test_damage_costs_only_its_lines(self):
        count = self.whole.count(b'"event":"sample"')
        last = self.whole.rindex(b'"event":"sample"')
        for text, samples, warning in [
                (self.whole[:last + 20], count - 1, None), (self.whole + bytes(5000), count, None),
                (b"\n" + self.whole.replace(b"\n", b"\r\n\r\n"), count, None),
                (self.whole[:last] + self.whole[last:].replace(b'"rss_bytes":', b'"rss_bytes":1', 1), count - 1, "1 damaged line")]:
            self.segment.write_bytes(text)
            answer = query("why", self.copy)
            self.assertEqual((answer["story"]["sample_count"], answer["source"]["complete"]), (samples, not warning))
            self.assertRegex("".join(answer["warnings"]), warning or "^$")

    def test_what_cannot_be_read_says_why(self):
        self.fails("why", self.segment, saying="one file of a recording")
        self.fails("why", self.copy, "--over", "1s", saying="needs a running node", status=2)
        for text, saying in [(gzip.compress(self.whole), "compressed or converted"), (start(version=3), "version 3"),
                             (b"", "no samples")]:
            self.segment.write_bytes(text)
            self.fails("why", self.copy, saying=saying)
        with self.segment.open("wb") as file:
            file.truncate(1 << 40)
        self.fails("why", self.copy, saying="a recorder keeps at most")

"""Reading a recorder's folder: stored, damaged, and made up to be hours long."""

import ctypes
import gzip
import json
import shutil

from harness import MIB, ROOT, Case, query, run

STORED = ROOT / "tests" / "data" / "recording-1"
START_MS = 1_700_000_000_000
HOUR = 3600

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
XXH3.restype = ctypes.c_uint64


def sealed(event, seconds=0, **keys):
    rest = json.dumps({"event": event, "time_ms": START_MS + int(seconds * 1000), **keys})[1:].encode()
    return b'{"sum":"%016x",%s\n' % (XXH3(rest, ctypes.c_size_t(len(rest))), rest)


def start(os_pid=7, version=1):
    return sealed("start", version=version, os_pid=os_pid, started_ticks=1, otp_release=27)


def sample(seconds, rss, heaps=None, count=100, carriers=None, binaries=0, native=0, **row):
    """Sizes are in MiB."""
    heaps = heaps or {}
    total = int(sum(heaps.values()) * MIB)
    return sealed("sample", seconds, rss_bytes=int(rss * MIB), process_count=count, heap_bytes=total + count * 4096,
                  unlisted_heap_bytes=4096, unlisted_message_count=0,
                  allocators=[{"name": "binary_alloc", "block_bytes": binaries * MIB, "carrier_bytes": int((carriers or rss) * MIB)},
                              {"name": "driver_alloc", "block_bytes": native * MIB, "carrier_bytes": 0}],
                  processes=[{"pid": pid, "heap_bytes": int(size * MIB), "binary_bytes": 0, "message_count": 0, **row}
                             for pid, size in heaps.items()])


class Stories(Case):
    def why(self, *segments):
        for number, lines in enumerate(segments):
            (self.folder / f"samples-{number + 1:08}.ndjson").write_bytes(b"".join(lines))
        return query("why", self.folder)

    def onset(self, answer):
        return (answer["story"]["onset"]["time_ms"] - START_MS) / 1000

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
        for text, saying in [(gzip.compress(self.whole), "compressed or converted"), (start(version=2), "version 2"),
                             (b"", "no samples")]:
            self.segment.write_bytes(text)
            self.fails("why", self.copy, saying=saying)
        with self.segment.open("wb") as file:
            file.truncate(1 << 40)
        self.fails("why", self.copy, saying="a recorder keeps at most")

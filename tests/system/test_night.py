"""What the recorder has to tell the morning after: the worst incident, and what its quota has kept of it."""

import signal
import time
from re import escape

import test_recording as made
from browsing import browse, journey
from harness import MIB, by, query, run, wait_for
from test_recording import DAY, HOUR
from test_watch import IDLE, WatchCase, lines

# Memory that is freed leaves the resident size at once.
UNCACHED = ["+MMmcs", "0"]


class Night(WatchCase):
    def await_sample(self, condition):
        since_ms = time.time() * 1000
        wait_for(lambda: any(sample["time_ms"] > since_ms and "processes" in sample and condition(sample)
                             for sample in lines(self.out, "sample")))

    def grow(self, node, job, megabytes):
        """Returns once a sample has it whole, and at rest."""
        pid = node.ask(f"night:start({job}, {megabytes})")
        self.await_sample(lambda sample: by("pid", sample["processes"]).get(pid, {}).get("binary_bytes", 0) >= megabytes * MIB)
        return pid

    def spike(self, node, job, megabytes):
        pid = self.grow(node, job, megabytes)
        high = lines(self.out, "sample")[-1]["rss_bytes"]
        node.ask(f'list_to_pid("{pid}") ! stop')
        self.await_sample(lambda sample: sample["rss_bytes"] < high - megabytes * MIB * 0.8 and pid not in by("pid", sample["processes"]))
        return pid

    def test_a_kill_leads_two_spikes_and_a_restart(self):
        flags = [*UNCACHED, "-beamheap_test", self.folder.name]
        first = self.node(flags=flags)
        watcher = self.watch(first, "--follow", "--every", "100ms", "--cool-down", "1ms", "--quota", "200M")
        reports = [self.spike(first, "report", 100) for _ in range(2)]
        culprit = self.grow(first, "import", 60)
        first.ask(f'[list_to_pid("{culprit}") ! N || N <- lists:seq(1, 100000)], ok')
        watcher.next("saved", pid=culprit)
        first.process.kill()
        watcher.next("waiting")
        second = self.node(flags=flags)
        watcher.next("start")
        self.await_sample(lambda sample: True)
        blip = self.grow(second, "report", 30)
        watcher.end(by=signal.SIGTERM)

        answer = query("why", self.out, "--check", status=3)
        death, spikes, *_ = answer["incidents"]
        self.assertEqual((death["kind"], death["pid"], death["os_pid"], answer["source"]["os_pid"]), ("death", culprit, first.pid, first.pid))
        self.assertRegex(run("why", self.out).stdout.splitlines()[1], f"^The node was killed by SIGKILL at .* a spike .* in (night:import/2|.*{culprit})")
        self.assertEqual(answer["findings"][0]["pid"], culprit)
        self.assertIn("when saved", " ".join(answer["findings"][0]["evidence"]))
        self.assertEqual((spikes["kind"], spikes["frame"]["module"]), ("spike", "night"))
        self.assertEqual([repeat["pid"] for repeat in spikes["repeats"] if repeat["os_pid"] == first.pid], reports)
        self.assertIn((second.pid, blip), [(repeat["os_pid"], repeat["pid"]) for row in answer["incidents"] for repeat in row["repeats"]])
        self.assertIn(query("why", self.out, "--incident", "2")["findings"][0]["pid"], reports)

        run("report", self.out, "-o", page := self.folder / "night.html")
        browse({page: {"journeys": [journey([], f"^The node was killed by SIGKILL at [^;]*? a spike of .*? in (night:import/2|.*?{escape(culprit)})",
                                            f"incidents, the worst first 1 DEATH .*? What happened .*? PROBLEM [^<]*{escape(culprit)}"),
                                    journey(["Open the process"], f"^{escape(culprit)} .*night:import/2"),
                                    journey([escape(spikes["summary"][1:])], f"PROBLEM [^<]*({'|'.join(map(escape, reports))})")],
                       "peaks": [["#/timeline", "The largest processes over time", rf"^Time \S+ {escape(culprit)} [\d.]+ MiB"]]}})

    def test_a_dump_from_before_the_start_is_not_the_nodes(self):
        dump = self.folder / "erl_crash.dump"
        for is_killed in (False, True):
            node = self.node(environment={"ERL_CRASH_DUMP": str(dump)})
            dump.write_text("=erl_crash_dump:0.5\n")
            watcher = self.watch(node)
            if is_killed:
                node.process.kill()
            else:
                print("halt(1)", file=node.process.stdin, flush=True)
            end = watcher.next("end")
            watcher.end()
            self.assertEqual((end["crash_dump"], "wrote" in end["summary"]), (None, False))


class Keeping(WatchCase):
    def setUp(self):
        super().setUp()
        self.out.mkdir()

    def write(self, *segments):
        for number, rows in enumerate(segments):
            (self.out / f"samples-{number + 1:08}.ndjson").write_bytes(b"".join(rows))

    def snapshot(self, seconds, kind, megabytes):
        path = self.out / time.strftime(f"%Y%m%dT%H%M%S.000Z-{kind}.snap", time.gmtime(made.START_MS // 1000 + seconds))
        with path.open("wb") as file:
            file.truncate(int(megabytes * MIB))
        return path

    def test_the_mildest_incident_loses_its_snapshots_first(self):
        """Snapshots have 71.9 MiB of this quota, and a process needs about 1 MiB."""
        self.write([made.start(7), *made.spike(0, 50, "<0.1.0>", stays=True), made.killed(3)],
                   [made.start(8), *made.spike(HOUR, 300, "<0.2.0>"), *made.spike(2 * HOUR, 30, "<0.3.0>"), *made.spike(3 * HOUR, 90, "<0.4.0>")])
        death, large, mild, last = (self.snapshot(hour * HOUR + 1, "process", 0.75) for hour in range(4))
        whole = self.snapshot(2, "node", 68.25)
        node = self.node()
        node.ask(f"night:start(report, 30), P = spawn(fun() -> {IDLE} end), [P ! N || N <- lists:seq(1, 100)], incident:await_idle(P)")
        watcher = self.start(node.pid, "--quota", "100M", "--queue", "100", "--near-limit", "0", "--total-size", "0")
        watcher.next("saved")
        self.assertIn("beside the snapshots of a worse incident", watcher.next("unsaved", pid=None)["summary"])
        watcher.end(by=signal.SIGTERM)
        self.assertEqual([path.exists() for path in (death, whole, large, mild, last)], [True, True, True, False, True])

    def test_weeks_of_samples_outlive_the_ring(self):
        """A table leaks 10 MiB a day for six weeks, with a spike in the first and in the third."""
        def day(number):
            rows = {at: [made.sample(at, 500 + at / DAY * 10, table=10 + at / DAY * 10)] for at in range(number * DAY, (number + 1) * DAY, 1800)}
            if number in (2, 16):
                rows[number * DAY] = made.spike(number * DAY, 900 - number, f"<0.{number}.0>", base=500 + number * 10)
            return [line for some in rows.values() for line in some]

        self.write(*([made.start(), made.stack(1, "build"), *(line for number in range(week * 7, week * 7 + 7) for line in day(number))]
                     for week in range(6)))
        before = query("why", self.out)
        node = self.node()
        run("watch", node.pid, "--out", self.out, "--quota", "8M", "--for", "1ms")
        [history] = self.out.glob("history-*")
        self.assertEqual((history.name, history.stat().st_mode & 0o777), ("history-00000006.ndjson", 0o600))
        self.assertLessEqual(history.stat().st_size, 8 * MIB // 64)
        # No sample counts twice, and the history stands in for each segment that goes.
        self.assertEqual(query("why", self.out)["story"]["sample_count"], before["story"]["sample_count"])
        for path in sorted(self.out.glob("samples-*"))[:3]:
            path.unlink()
        self.assertEqual(query("why", self.out)["story"]["last"], before["story"]["last"])
        self.assertEqual(query("why", self.out)["findings"][0]["pid"], "<0.16.0>")
        for path in sorted(self.out.glob("samples-*"))[:3]:
            path.unlink()
        answer = query("why", self.out)
        self.assertEqual(answer["warnings"], [])
        spike, leak = answer["incidents"]
        self.assertEqual((spike["count"], spike["pid"], spike["rise_bytes"], spike["frame"]["function"]), (1, "<0.16.0>", 884 * MIB, "build"))
        self.assertEqual([event["event"] for event in answer["story"]["events"]], ["trigger"])
        self.assertEqual((leak["kind"], leak["table"]), ("leak", "sessions"))
        self.assertAlmostEqual(leak["growth_bytes_per_second"], 10 * MIB / DAY, delta=2)
        self.assertAlmostEqual((leak["end_ms"] - leak["time_ms"]) / 1000, 35 * DAY, delta=DAY)

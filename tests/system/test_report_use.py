"""The page as it is used: with several sources, on a telephone, without a mouse, and after a reload."""

import shutil
import time
from re import escape
from urllib.parse import quote

import test_recording as made
from browsing import STORED, ReportCase, browse, data_of, journey, views
from harness import MIB, PLAIN_BEAMHEAP, query, run, wait_for
from test_recording import HOUR

PROCESSES = "The largest processes over time"


def utc(seconds):
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))


def started(node):
    return made.sealed("start", version=1, os_pid=node.pid, started_ticks=1, node="nonode@nohost", otp_release=node.release)


def only(checks, *names):
    return {name: checks[name] for name in names}


class Use(ReportCase):
    """One test, since most of its time goes into starting the node and the browsers."""

    def test_in_chromium_and_firefox(self):
        node = self.node()
        old = self.snap(node, "old.snap")
        self.sink, *self.senders = node.ask("""
            Me = self(), Idle = fun() -> timer:sleep(infinity) end, register('Elixir.Shop.Sink', Sink = spawn(Idle)),
            Send = fun(Shape, Count) ->
                Pid = spawn(fun() -> [Sink ! {Shape, N} || N <- lists:seq(1, Count)], Me ! sent, Idle() end),
                receive sent -> Pid end end,
            Senders = [Send(order, 9000 - 1000 * N) || N <- lists:seq(1, 8)],
            [Send(refund, 1) || _ <- lists:seq(1, 230)],
            put(large, [binary:copy(<<0>>, Size bsl 20) || Size <- [24, 12]]),
            asked:shop(), incident:await_idle(Sink), [Sink | Senders]""")
        # A source's time is in whole seconds.
        saved_at = int(time.time())
        wait_for(lambda: int(time.time()) > saved_at)
        new = self.snap(node, "new.snap")
        night = self.record(node)

        pair, timeline = self.pair_checks(node, old, new), self.timeline_checks(node, night)
        browse({**pair, **timeline, **self.live_checks(node, night, old), **self.redacted_checks(night)})
        browse({**{page: only(checks, "journeys", "origins", "narrow", "searches", "tiles") for page, checks in pair.items()},
                **{page: only(checks, "journeys", "peaks", "samples", "place") for page, checks in timeline.items()}}, "firefox")

    def record(self, node):
        """A folder whose first run has a spike of binaries, and is killed as a mailbox and a table grow. Its only snapshot is of
        that process. The second run has small spikes in more places than the page has views for."""
        def backlog(seconds, part):
            return made.sample(HOUR + seconds, 100 + 200 * part, {self.sink: 0.01}, table=1 + 60 * part, name="Elixir.Shop.Sink",
                               message_count=int(1_000_000 * part))

        def binaries(seconds, size):
            return made.sample(seconds, 100 + size, {"<0.70.0>": 0.0125}, binaries=size, binary_bytes=2 * size * MIB)

        folder = self.folder / "night"
        folder.mkdir()
        rows = [started(node), *(binaries(seconds, size) for seconds, size in [(0, 0), (1, 150), (2, 300), (9, 0)]),
                *(backlog(seconds, part) for seconds, part in [(0, 0), (1, 0.25), (2, 0.5)]),
                *(made.sealed("trigger", HOUR + 2 + N / 10, cause="growth", pid=self.sink, summary=f"trigger {N}") for N in range(8)),
                backlog(3, 0.75), backlog(4, 1), made.killed(HOUR + 4.5), made.start(8), made.sample(1.5 * HOUR, 100)]
        for N in range(1, 10):
            rows += [made.stack(N, f"job_{N}"), *made.spike((1 + N) * HOUR, 100 - N, f"<0.{N}.0>", stack=N)]
        rows += made.spike(12 * HOUR, 50, "<0.11.0>", stack=1)
        (folder / "samples-00000001.ndjson").write_bytes(b"".join(rows))
        name = time.strftime("%Y%m%dT%H%M%S.000Z-process.snap", time.gmtime(made.START_MS // 1000 + HOUR + 3))
        self.snap(node, folder / name, "--process", self.sink)
        return folder

    def pair_checks(self, node, old, new):
        """Two snapshots in the wrong order, and another node's trace."""
        page = self.folder / "pair.html"
        self.assertIn(f"swapped, since {old} is older than {new}", run("report", new, old, STORED / "format-1.trace", "-o", page).stderr)
        data, diff = data_of(page), query("diff", old, new, program=PLAIN_BEAMHEAP)
        self.assertEqual((data["growth"]["growth_bytes"], data["node"]["argument"]), (diff["growth_bytes"], str(new)))
        ours = [f"pid {node.pid}", f"snapshot new.snap · {utc(diff['source']['taken_at'])}"]
        sink = f"Shop.Sink {self.sink}"
        return {page: {
            "journeys": [journey([], "^It grew by.* The two sources were swapped", r"grew by 36\.0 MiB",
                                 f"Since the snapshot old.snap, of pid {node.pid} at {utc(diff['old_source']['taken_at'])}"),
                         journey(["Processes", "^Shop.Sink"], escape(f"{{order,_}} {', '.join(self.senders)} "),
                                 "188 more senders 30 more, who sent no more than these, are left out"),
                         journey(["Processes", "^Shop.Sink", escape(self.senders[-1])], f"^{escape(self.senders[-1])} A process"),
                         journey(["Retained", "and supervisor", "^pool_sup"], "30 × asked",
                                 r"Applications .* shop [\d.]+ MiB [\d.]+ MiB \d+ KiB 1\.9 MiB 35 "),
                         journey(["Trace"], r"Library .* by_calloc hoard\.c:29 hoard\.so"),
                         journey(["Trace", "^by_calloc$"], r"Library hoard\.so .* take hoard\.c:58 in hoard\.so")],
            "origins": {"#/growth": ours, "#/trace": ["pid 31259", f"trace format-1.trace · {utc(1798237878)}"], "#/tables": ours},
            "narrow": {f"#/process?pid={quote(self.sink)}": ["Senders"], "#/binaries": ["Used"], "#/tables": ["Rows", "Owner"], "#/verdict": []},
            "searches": {**{search: [sink] for search in (f"#PID{self.sink}", "Elixir.Shop.Sink", ':"Elixir.Shop.Sink"', "'Elixir.Shop.Sink'",
                                                          f"pid({self.sink[1:-1].replace('.', ', ')})")}, "Elixir.Shop.Source": []},
            "tiles": {"allocator": "binary_alloc", "patterns": [rf"single-block, .*: {size}\.0 MiB in 1 block" for size in (24, 12)]},
        }}

    def timeline_checks(self, node, night):
        page = self.report(night, name="night.html")
        self.assertEqual([row["pid"] for row in data_of(page)["recording"]["incidents"][:3]], [self.sink, "<0.70.0>", "<0.1.0>"])
        sink, start = escape(f"Shop.Sink {self.sink}"), made.START_MS // 1000
        return {page: {
            "journeys": [journey([], f"^The node was killed .* {sink}", "11 incidents, the worst first", "3 lesser incidents",
                                 r"the latest first Time What happened [-\d :]+ the node was killed .* Show more",
                                 "table sessions grew", "^(?!.*Open the table)"),
                         journey(["Open the process"], escape(", ".join(self.senders))),
                         journey(["spike of 300 MiB"], "^A spike of 300 MiB", r"First seen with <0\.70\.0> 300 MiB 12\.8 KiB 300 MiB"),
                         journey(["2 spikes in"], r"^2 spikes in .*job_1", r"It happened 2 times .* 3\.2 [-\d :]+ 50\.0 MiB 0 <0\.11\.0>"),
                         journey(["2 spikes in", "was killed"], "^The node was killed")],
            "origins": {"#/timeline": [f"pid {node.pid}", f"recording night · {utc(start + HOUR + 4)}"],
                        "#/timeline?incident=3": ["pid 8", utc(start + 2 * HOUR + 3)]},
            "links": ["#/timeline"],
            "peaks": [["#/timeline", PROCESSES, rf"^Time \S+ {sink} 83\.9 MiB"],
                      ["#/timeline", "Waiting messages over time", rf"^Time \S+ {sink} 1,000,000"],
                      ["#/timeline?incident=2", PROCESSES, r"^Time \S+ <0\.70\.0> 300 MiB"]],
            "samples": {"address": "#/timeline?incident=2", "label": "Resident size over time",
                        "legends": ["Time 22:13:20.0 resident 100 MiB", "Time 22:13:21.0 resident 250 MiB", "Time 22:13:22.0 resident 400 MiB"]},
            "views": views(["timeline", "verdict", "retained", "processes", "groups", "process"], ["timeline"]),
            "place": {"address": "#/timeline", "link": "Shop.Sink"},
        }}

    def live_checks(self, node, night, old):
        """A run that has ended may have had the node's pid, as each run in a container has. Only one that goes on leads into the node."""
        ongoing = self.folder / "ongoing"
        ongoing.mkdir()
        (ongoing / "samples-00000001.ndjson").write_bytes(b"".join([started(node), made.stack(1, "build"), *made.spike(0, 90, self.sink)]))
        page = self.report(night, node.pid, name="live.html")
        now = utc(data_of(page)["node"]["source"]["taken_at"])
        self.assertIn("were swapped", run("report", node.pid, old, "-o", self.folder / "swapped.html", program=PLAIN_BEAMHEAP).stderr)
        return {page: {"origins": {"#/timeline?incident=3": ["pid 8", "recording night · 2023-"],
                                   "#/processes": [f"pid {node.pid}", f"running node · {now}"]},
                       "journeys": [journey([], "^The node was killed", "^(?!.*Open the process)")], "says": "Data hidden"},
                self.report(ongoing, node.pid, name="ongoing.html", program=PLAIN_BEAMHEAP): {"journeys": [journey(["Open the process"], "^Shop.Sink ")]}}

    def redacted_checks(self, night):
        copy = shutil.copytree(night, self.folder / "redacted")
        [snapshot] = night.glob("*.snap")
        run("redact", snapshot, "-o", copy / snapshot.name, program=PLAIN_BEAMHEAP)
        alone = self.folder / "alone.html"
        self.assertIn("and no data", run("report", copy / snapshot.name, "--show-data", "-o", alone).stdout)
        mixed = self.report(copy, snapshot, "--show-data", name="mixed.html")
        return {alone: {"says": r"redacted snapshot .*\sRedacted\s"},
                self.report(copy, name="recorded.html"): {"says": r"redacted recording .*\sRedacted\s"},
                mixed: {"says": "Contains data"}}

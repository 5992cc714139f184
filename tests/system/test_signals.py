"""Signals that their receivers have not handled yet, with what the VM makes of them as the oracle."""

import contextlib
import itertools

from harness import Case, by, erl_pid, on_some_releases, query, run, wait_for
from test_core import SMALL, gcore

ONE_SCHEDULER = [*SMALL, "+S", "1:1"]
PRIORITY_MARKERS = 2 * 56  # which the VM adds with the first priority message
SHAPES = [("ping", 3), ("{direct,_}", 12), ("{large,_,_}", 3), ("{reply,_,_,_}", 3), ("{small,_}", 3)]


@on_some_releases
class Signals(Case):
    def starve(self):
        (self.folder / "starve").touch()
        wait_for((self.folder / "starving").exists)

    @contextlib.contextmanager
    def starved(self):
        self.starve()
        try:
            yield
        finally:
            (self.folder / "feed").touch()

    def rows(self, source):
        """The process that starves the others is not waited for."""
        return by("pid", query("procs", source, "--limit", 0, "--max-pause", 0)["processes"])

    def mailboxes(self, source, receivers):
        found = query("sql", source, "--max-pause", 0, "SELECT pid, shape, count, retained_bytes, senders FROM mailbox")["rows"]
        return {name: sorted(tuple(row.values())[1:] for row in found if row["pid"] == pid) for name, pid in receivers.items()}

    def plant(self, *routes):
        self.near, self.far = self.distributed(self.release, "near", "far", flags=ONE_SCHEDULER)
        plants = self.near.ask(f"""starved:start("{self.folder}", 'far@127.0.0.1', [{", ".join(routes)}])""")
        return plants["receivers"], plants["others"]

    def read(self, receivers):
        """The processes and the mailboxes, from each kind of source. Each receiver is exported from one of them."""
        pid = self.near.pid
        run("snap", pid, "--max-pause", 0, "-o", self.folder / "node.snap")
        sources = {"live": pid, "snapshot": self.folder / "node.snap", "core": gcore(pid, self.folder)}
        for (name, receiver), source in zip(receivers.items(), itertools.cycle(sources.values())):
            run("export", source, "--process", receiver, "--format", "etf", "-o", self.folder / f"{name}.etf")
        return {kind: (self.rows(source), self.mailboxes(source, receivers)) for kind, source in sources.items()}

    def test_messages_to_aliases(self):
        receivers, others = self.plant("{local, ordinary}", "{remote, ordinary}", *["{local, priority}"] * (self.release >= 28))
        with self.starved():
            readings = self.read(receivers)
            self.check_ledger(query("memory", self.near.pid, "--max-pause", 0))
        truths = {name: self.near.ask(f"plant:truth({erl_pid(pid)})") for name, pid in {**receivers, **others}.items()}
        handled = self.mailboxes(self.near.pid, receivers)
        for (name, pid), (source, (rows, mailboxes)) in itertools.product(receivers.items(), readings.items()):
            with self.subTest(name, source=source):
                markers = PRIORITY_MARKERS if name.endswith("priority") else 0
                self.assertEqual([rows[pid][key] for key in ("memory_bytes", "message_count", "unread")],
                                 [truths[name]["memory"] - markers, truths[name]["message_queue_len"], None])
                self.assertEqual([row[:2] for row in mailboxes[name]], SHAPES)
                self.assertEqual(mailboxes[name], handled[name])
        for name, pid in receivers.items():
            self.assertTrue(self.near.ask(f"""starved:is_exported({erl_pid(pid)}, "{self.folder}/{name}.etf", {name.split("_")[-1]})"""), name)

        # The VM has dropped the reply to an alias that was gone. Until then it took memory like any other.
        self.assertEqual(truths["late"]["message_queue_len"], 0)
        for rows, _ in readings.values():
            self.assertEqual({name: (rows[pid]["message_count"], rows[pid]["unread"]) for name, pid in others.items()},
                             {name: (int(name == "late"), None) for name in others})

    def test_priority_messages_from_another_node(self):
        """The VM cannot be asked: 28.5 and 29.0.1 crash once they have handled one that came in parts. So each
        receiver is compared with one that got the same messages without priority, as in the test above."""
        if self.release < 28:
            self.skipTest("OTP 28 added them")
        receivers, _ = self.plant("{remote, ordinary}", "{remote, priority}")
        before = self.rows(self.near.pid)
        self.starve()
        readings = self.read(receivers)
        for name in (name for name in receivers if name.endswith("priority")):
            pair = (name, name.replace("priority", "ordinary"))
            for rows, mailboxes in readings.values():
                self.assertEqual([row[:2] for row in mailboxes[name]], SHAPES)
                self.assertEqual(*(mailboxes[each] for each in pair))
                urgent, ordinary = (rows[receivers[each]]["memory_bytes"] - before[receivers[each]]["memory_bytes"] for each in pair)
                # The VM charges for what lies beside a token, and with priority that includes the sender.
                self.assertTrue(urgent > ordinary if "token" in name else urgent == ordinary, (name, urgent, ordinary))
            self.assertEqual(*(self.far.ask(f'erlang:phash2(starved:exported("{self.folder}/{each}.etf"))') for each in pair))

    def test_queues_that_are_being_moved(self):
        node = self.node(self.release, ONE_SCHEDULER)
        pids = node.ask(f'starved:adjusting("{self.folder}")')
        with self.starved():
            rows = self.rows(node.pid)
        for pid in pids:
            self.assertEqual((rows[pid]["message_count"], rows[pid]["unread"]),
                             (node.ask(f"plant:truth({erl_pid(pid)})")["message_queue_len"], None))

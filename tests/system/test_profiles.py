"""Layouts: a wrong one is caught, and a new one can be learned."""

import json
import os

from harness import SOME_RELEASES, Case, by, environment, on_each_release, query, run


@on_each_release
class Profiles(Case):
    def calibrate(self, node):
        return query("calibrate", node.pid, env=environment(XDG_CACHE_HOME=str(self.folder)))

    def test_calibration_agrees_with_the_shipped_profile(self):
        node = self.node(self.release)
        plants = node.ask("plant:zoo()")
        learned = self.calibrate(node)
        self.assertTrue(learned["file"].startswith(str(self.folder)))
        answers = [by("pid", query("procs", node.pid, "--limit", 0, *flags)["processes"])
                   for flags in ([], ["--profile", learned["file"]])]
        for pid in plants.values():
            self.assertEqual(answers[0][pid], answers[1][pid])

    def view(self, node, pids, path):
        """What the other tests compare with the VM; None if the profile is refused."""
        result = run("procs", node.pid, "--limit", 0, "--json", "--profile", path, "--max-pause", 0, "--max-park", 0, status=None)
        if result.returncode:
            self.assertRegex(result.stderr, "fails its check|impossible value")
            return None
        rows = by("pid", json.loads(result.stdout)["processes"])
        return [rows.get(pid) for pid in pids]

    def test_shifting_any_value_is_caught(self):
        if self.release not in SOME_RELEASES:
            self.skipTest("the long run has this release")
        node = self.node(self.release)
        pids = node.ask("maps:values(plant:zoo()) ++ [plant:sensitive(), plant:contended()]")
        profile = self.calibrate(node)["profile"]
        path = self.folder / "shifted.json"
        path.write_text(json.dumps(profile))
        right = self.view(node, pids, path)
        self.assertTrue(all(right))
        missed, accepted = [], set()
        for name, value in profile["values"].items():
            for shift in (-8, 8) if value else ():
                path.write_text(json.dumps({**profile, "values": {**profile["values"], name: value + shift}}))
                view = self.view(node, pids, path)
                if view == right:
                    missed.append((name, shift))
                if view:
                    accepted.add((name, shift))
        self.assertEqual(missed, [])
        # These fail no more processes than might be odd.
        self.assertEqual(accepted & {("arguments", 8), ("heap_words", 8)}, set())

    def test_odd_processes_cost_only_themselves(self):
        """A binary with an impossible size makes each of its holders unreadable."""
        for count in (2, 100):
            node = self.node(self.release)
            plants = node.ask("plant:zoo()")
            odd, address = node.ask(f"""incident:in_process(fun() ->
                Binary = binary:copy(<<"b">>, 5000), Holders = [plant:hold(fun() -> Binary end) || _ <- lists:seq(1, {count})],
                {{binary, [{{Address, 5000, _}} | _]}} = process_info(hd(Holders), binary), {{Holders, Address}} end)""")
            before = by("pid", query("procs", node.pid, "--limit", 0)["processes"])
            with open(f"/proc/{node.pid}/mem", "r+b", buffering=0) as memory:
                header = os.pread(memory.fileno(), 32, address)
                os.pwrite(memory.fileno(), b"\xff" * 8, address + header.index((5000).to_bytes(8, "little")))
            run("snap", node.pid, "-o", self.folder / "node.snap")
            for source in (node.pid, self.folder / "node.snap"):
                answer = query("procs", source, "--limit", 0)
                rows = by("pid", answer["processes"])
                self.assertEqual({pid: row["unread"] for pid, row in rows.items() if row["unread"]}, dict.fromkeys(odd, "damaged"))
                self.assertIn(f"(and {count - 1} more like it) was not read whole", "".join(answer["warnings"]))
                for pid in plants.values():
                    self.assertEqual(rows[pid], before[pid])


class Refusals(Case):
    def test_a_failed_check_points_to_calibrate(self):
        node = self.node()
        profile = query("calibrate", node.pid, env=environment(XDG_CACHE_HOME=str(self.folder)))["profile"]
        profile["values"]["heap_words"] += 8
        path = self.folder / "wrong.json"
        path.write_text(json.dumps(profile))
        self.fails(node.pid, "--profile", path, saying=rf"(?s)fails its check: in \d+ of \d+.*beamheap calibrate {node.pid}")
        path.write_text("{")
        self.fails(node.pid, "--profile", path, saying="is not a profile: line 1")

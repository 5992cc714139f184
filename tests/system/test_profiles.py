"""Layouts: a wrong one is caught, and a new one can be learned."""

import json

from harness import Case, by, environment, on_each_release, query, run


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
        node = self.node(self.release)
        pids = node.ask("maps:values(plant:zoo()) ++ [plant:sensitive(), plant:contended()]")
        profile = self.calibrate(node)["profile"]
        path = self.folder / "shifted.json"
        path.write_text(json.dumps(profile))
        right = self.view(node, pids, path)
        self.assertTrue(all(right))
        missed = []
        for name, value in profile["values"].items():
            for shift in (-8, 8) if value else ():
                path.write_text(json.dumps({**profile, "values": {**profile["values"], name: value + shift}}))
                if self.view(node, pids, path) == right:
                    missed.append((name, shift))
        self.assertEqual(missed, [])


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

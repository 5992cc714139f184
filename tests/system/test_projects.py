"""New projects take the package, and the guide to tests is true. test_install has those that take the built archive."""

import unittest

from harness import IS_LONG
from package import PACKAGE
from projects import Projects


class Mix(Projects):
    def test_from_a_path(self):
        project = self.mix_project(f'path: "{PACKAGE}"')
        output = self.tool(project, "mix", "test", status=2)
        self.assertIn("2 tests, 2 failures", output)
        self.check_is_in_guide(output, "state.opened_at, whose")
        self.check_is_in_guide(output, "should retain under")

        self.apply_fixes(project / "lib/sessions.ex")
        (project / "test/shell_test.exs").write_text((PACKAGE.parent / "tests/package/shell_test.exs").read_text())
        self.assertIn("5 tests, 0 failures\n", self.tool(project, "mix", "test"))
        output = self.tool(project, "mix", "test", status=2, BEAMHEAP_PATH="/missing")
        self.assertRegex(output, "(?s)could not measure: BEAMHEAP_PATH names /missing.*5 tests, 2 failures, 3 skipped")

        self.assertRegex(self.tool(project, "mix", "beamheap", "proc", "self", "Logger", MIX_ENV="test"), r"(?s)Logger <0.*RETAINED")
        node = self.node()
        node.incident("mailbox_flood", "on_heap", 20)
        self.assertIn("Kind: mailbox", self.tool(project, "mix", "beamheap", "why", str(node.pid), "--check", status=3, MIX_ENV="test"))

    @unittest.skipUnless(IS_LONG, "rebar3 is tried with git")
    def test_from_git(self):
        project = self.mix_project(f'git: "{self.repository()}", subdir: "beam"')
        self.tool(project, "mix", "deps.get")
        self.assertIn(" resident", self.tool(project, "mix", "run", "-e", "Beamheap.why()"))


class Rebar(Projects):
    def test_from_git(self):
        project = self.rebar_project(url=self.repository())
        self.check_eunit(project)
        self.apply_fixes(project / "src/requests.erl")
        self.assertIn("All 2 tests passed", self.tool(project, "rebar3", "ct"))

    @unittest.skipUnless(IS_LONG, "Mix is tried with a path")
    def test_from_a_path(self):
        project = self.rebar_project(checkout=PACKAGE)
        self.assertIn("Failed 1 tests. Passed 1 tests.", self.tool(project, "rebar3", "ct", status=1))
        self.assertTrue(list(project.glob("_build/test/logs/**/beamheap-*/3.snap")))
        self.assertRegex(self.tool(project, "rebar3", "ct", BEAMHEAP_PATH="/missing"), r"Skipped 2 \(2, 0\) tests. Passed 0 tests")
        self.apply_fixes(project / "src/requests.erl")
        self.assertIn("1 tests, 0 failures", self.tool(project, "rebar3", "eunit"))

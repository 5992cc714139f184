"""Opens reports in headless Chromium and Firefox, through the checks in web/tests."""

import json
import re
import subprocess

from harness import IS_LONG, PLAIN_BEAMHEAP, ROOT, Case, run

WEB = ROOT / "web"
STORED = ROOT / "tests" / "data"
NODE_VIEWS = ["verdict", "retained", "processes", "groups", "process", "tables", "table", "binaries", "binary", "carriers", "stores"]


def browse(plan, browser="chromium"):
    """`plan` has, for each report's path, the checks of web/tests with their facts. Returns what they print."""
    subprocess.run([WEB / "install", "--all"], check=True)
    result = subprocess.run(["node", WEB / "tests" / "run.js", browser], capture_output=True, encoding="utf-8", timeout=300,
                            input=json.dumps({str(path): checks for path, checks in plan.items()}))
    if result.returncode:
        raise AssertionError(f"in {browser}: {result.stderr}")
    return result.stdout


def data_of(path):
    [text] = re.findall(r'<script type="application/json" id="data">(.*?)</script>', path.read_text(), re.DOTALL)
    return json.loads(text)


def journey(clicks, *shows):
    """Links to click, and what the page then shows, as regular expressions."""
    return {"clicks": clicks, "shows": shows}


def views(names, audited=()):
    """axe-core is slow, so each kind of view meets it in one report, and in all of them only in a long run."""
    return {"names": names, "audited": names if IS_LONG else audited}


class ReportCase(Case):
    def report(self, *arguments, name="report.html", **options):
        run("report", *arguments, "-o", self.folder / name, **options)
        return self.folder / name

    def snap(self, node, name, *flags):
        run("snap", node.pid, *flags, "-o", self.folder / name, program=PLAIN_BEAMHEAP)
        return self.folder / name

    def same_rows(self, ours, theirs):
        """Ours may have more keys."""
        self.assertTrue(theirs)
        self.assertEqual([{key: row[key] for key in theirs[0]} for row in ours], theirs)

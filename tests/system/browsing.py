"""Opens reports in headless Chromium, through the checks in web/tests."""

import json
import re
import subprocess

from harness import ROOT

WEB = ROOT / "web"


def browse(plan):
    """`plan` has, for each report's path, the checks of web/tests/checks.js with their facts. Returns what they print."""
    subprocess.run([WEB / "install", "--all"], check=True)
    result = subprocess.run(["node", WEB / "tests" / "run.js"], capture_output=True, encoding="utf-8", timeout=300,
                            input=json.dumps({str(path): checks for path, checks in plan.items()}))
    if result.returncode:
        raise AssertionError(result.stderr)
    return result.stdout


def data_of(path):
    [text] = re.findall(r'<script type="application/json" id="data">(.*?)</script>', path.read_text(), re.DOTALL)
    return json.loads(text)


def journey(clicks, *shows):
    """Links to click, and what the page then shows, as regular expressions."""
    return {"clicks": clicks, "shows": shows}

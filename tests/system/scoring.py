"""Starts the nodes of tests/incidents/*/expected.tsv, and marks what beamheap says of them."""

import csv
import json
import os
import subprocess
import tempfile
from pathlib import Path

from harness import DEBIAN_RELEASE, ROOT, SCRATCH, bin_folder

INCIDENTS = ROOT / "tests" / "incidents"
ROWS = {row["name"]: row for folder in ("reported", "devised")
        for row in csv.DictReader((INCIDENTS / folder / "expected.tsv").read_text().splitlines(), delimiter="\t")}


def release_of(name):
    otp = ROWS[name]["otp"]
    return DEBIAN_RELEASE if otp == "debian" else int(otp)


class Incident:
    """A node with one fault, or none. It ends when this is closed, or when we do."""

    def __init__(self, name, scale=None):
        self.row = ROWS[name]
        self.is_healthy = self.row["cause"] == "healthy"
        self.folder = Path(tempfile.mkdtemp(dir=SCRATCH))
        self.process = subprocess.Popen(
            [INCIDENTS / "run", name, str(scale or self.row["scale"])],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", cwd=self.folder,
            env={**os.environ, "PATH": f"{bin_folder(release_of(name))}:{os.environ['PATH']}", "HOME": str(SCRATCH),
                 "TMPDIR": str(self.folder), "ERL_FLAGS": self.row["flags"].strip("-"), "ERL_CRASH_DUMP_SECONDS": "-1"})
        printed = []
        for line in self.process.stdout:
            if line.startswith("READY "):
                self.truth = json.loads(line[len("READY "):])
                self.pid = self.truth["os_pid"]
                return
            printed.append(line)
        self.close()
        raise AssertionError(f"{name} ended:\n{''.join(printed)}")

    def is_the_subject(self, finding):
        key = self.row["subject"]
        return finding["kind"] in self.row["kind"].split("|") and (key == "-" or finding.get(key) == self.truth["expect"][key])

    def is_named(self, findings):
        """The first finding is the right kind and subject, and is a problem or a suspect."""
        return any(self.is_the_subject(first) and (first["severity"] == "problem" or first["suspect"]) for first in findings[:1])

    def is_explained(self, findings):
        return any(self.is_the_subject(first) and first["cause"] in self.row["cause"].split("|") for first in findings[:1])

    def crash(self):
        self.process.communicate("dump\n", timeout=120)
        return self.folder / "erl_crash.dump"

    def close(self):
        if self.process.returncode is None:
            self.process.kill()
            self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def is_quiet(findings):
    return not any(finding["severity"] == "problem" for finding in findings)

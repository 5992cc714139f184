"""Runs traces, and looks at what a probe leaves in a node."""

import json
import mmap
import os
import random
import signal
import subprocess
import threading
import time
from pathlib import Path

from harness import PLAIN_BEAMHEAP, command, environment, wait_for


class Trace:
    """A trace in the background. Once this is made, the node is hooked."""

    def __init__(self, *arguments, program=None, wrapper=(), waits=True):
        self.process = subprocess.Popen([*wrapper, *command("trace", "--json", "--limit", 0, *arguments, program=program)], env=environment(),
                                        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")
        # An event that never comes then fails the test, rather than hanging it.
        self.watchdog = threading.Timer(90, self.process.kill)
        self.watchdog.start()
        self.events = []
        self.errors = ""
        if waits:
            self.until("start")

    def until(self, kind, condition=lambda event: True):
        for line in self.process.stdout:
            if line.startswith("{"):
                self.events.append(event := json.loads(line))
                if event["event"] == kind and condition(event):
                    return event
        raise AssertionError(f"no {kind} came: {self.process.stderr.read()}")

    def finish(self):
        end = self.until("end")
        self.errors = self.process.stderr.read()
        if self.process.wait(30):
            raise AssertionError(self.errors)
        return end

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.finish()

    def all(self, kind):
        return [event for event in self.events if event["event"] == kind]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.watchdog.cancel()
        self.process.kill()
        self.process.communicate()


def places(stack):
    return [[frame["function"], frame["line"]] for frame in stack]


def pointers_into_probe(pid):
    """How many words in the data of the VM and its libraries point into the probe's code."""
    mappings = [(*(int(end, 16) for end in fields[0].split("-")), fields[1], fields[-1] if len(fields) > 5 else "")
                for fields in (line.replace(" (deleted)", "").split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines())]
    code = [range(start, end) for start, end, mode, name in mappings if "probe" in name and "x" in mode]
    count = 0
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for (start, end, mode, name), before in zip(mappings[1:], mappings):
            is_bss = not name and "beam.smp" in before[3]
            if is_bss or (mode in ("rw-p", "r--p") and ("beam.smp" in name or "libc.so" in name) and end - start < 1 << 20):
                words = set(memoryview(os.pread(memory.fileno(), min(end - start, 4 << 20), start)).cast("Q"))
                count += sum(word in span for span in code for word in words)
    return count


def footprint(pid):
    """What an attachment could pile up."""
    names = [os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir() if path.is_symlink() and path.exists()]
    return {"threads": len(os.listdir(f"/proc/{pid}/task")),
            "files": sum("beamheap" in name for name in names),
            "mappings": Path(f"/proc/{pid}/maps").read_text().count("memfd:beamheap-"),
            "channel_bytes": sum(path.stat().st_blocks * 512 for path in Path(f"/proc/{pid}/fd").iterdir()
                                 if path.exists() and "beamheap-channel" in os.readlink(path))}


def resting_footprint(pid):
    """The probe takes its hooks off and gives its pages back a moment after the tracer has ended. It keeps one page."""
    wait_for(lambda: footprint(pid)["channel_bytes"] == mmap.PAGESIZE and not pointers_into_probe(pid))
    return footprint(pid)


def soak(pid, cycles, seed=1):
    """Attaches and detaches; every fifth tracer is killed at some moment. Returns the footprint, first and last."""
    chance = random.Random(seed)
    first = None
    for cycle in range(cycles):
        flags = chance.choice([["--leaks"], ["--min-size", "64K"], ["--leaks", "--min-size", "1M"]])
        if cycle % 5 == 4:
            with Trace(pid, *flags, program=PLAIN_BEAMHEAP, waits=False):
                time.sleep(chance.uniform(0, 0.2))
        else:
            with Trace(pid, *flags, "--for", f"{chance.randint(1, 60)}ms", program=PLAIN_BEAMHEAP) as trace:
                trace.finish()
        first = first or resting_footprint(pid)
    return first, resting_footprint(pid)

"""Nodes that have the package in beam/, compiled for their release."""

import contextlib
import functools
import os
import subprocess
from pathlib import Path

from harness import BEAMHEAP, NEWEST, ROOT, SCRATCH, Case, usual_bin_folder

PACKAGE = ROOT / "beam"
SAMPLES = ROOT / "tests" / "package"


@functools.cache
def compiled_package(release):
    ebin = SCRATCH / f"package{release}" / "beamheap" / "ebin"
    ebin.mkdir(parents=True)
    subprocess.run([usual_bin_folder(release) / "erlc", "+warnings_as_errors", "+warn_missing_spec_all", "-o", ebin,
                    *PACKAGE.glob("src/*.erl"), *SAMPLES.glob("*.erl")], check=True)
    return ebin


def descendants(pid):
    """The command line of each."""
    found = {}
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for child in [int(word) for path in Path(f"/proc/{pid}/task").glob("*/children") for word in path.read_text().split()]:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                found[child] = Path(f"/proc/{child}/cmdline").read_text().split("\0")[:-1]
            found |= descendants(child)
    return found


def readers(node):
    """All that the node has started, apart from the VM's own helper. One that has ended has no command line."""
    return {pid: words for pid, words in descendants(node.pid).items() if words and "erl_child_setup" not in words[0]}


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


class Packaged(Case):
    release = NEWEST

    def start(self, program=BEAMHEAP, wrapper=(), **settings):
        """Its temporary folders are in `self.temporary`."""
        self.temporary = self.folder / "temporary"
        self.temporary.mkdir(exist_ok=True)
        return self.node(self.release, ["-pa", compiled_package(self.release)], wrapper=wrapper, environment={
            "BEAMHEAP_PATH": str(program), "TMPDIR": str(self.temporary), "XDG_CACHE_HOME": str(SCRATCH / "cache"), **settings})

    def refusal(self, node, call):
        """The reason and the message. The caller must be left without messages, and no folder may stay."""
        reason, message, mailbox = node.ask(f"""(fun() -> {{error, {{Reason, Message}}}} = {call},
            {{Reason, Message, element(2, process_info(self(), message_queue_len))}} end)()""")
        self.assertEqual(mailbox, 0)
        self.assertEqual(os.listdir(self.temporary), [])
        return reason, message

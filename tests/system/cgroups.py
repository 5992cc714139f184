"""Cgroups that tests and benchmarks make below their own."""

import contextlib
import re
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path

from harness import wait_for

PERIOD_US = 100000


def own_cgroup(version: int, controller: str = "memory") -> Path | None:
    pattern, mount = (rf"^\d+:(?:\w+,)*{controller}(?:,\w+)*:(.*)", f"/sys/fs/cgroup/{controller}") if version == 1 else (r"^0::(.*)", "/sys/fs/cgroup")
    found = re.search(pattern, Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    return next((folder for folder in (Path(mount + found[1]), Path(mount)) if (folder / "cgroup.procs").exists()), None) if found else None


@contextlib.contextmanager
def child_of(parent: Path | None) -> Iterator[Path]:
    if not parent:
        raise unittest.SkipTest("this machine has no such cgroups")
    try:
        folder = Path(tempfile.mkdtemp(prefix="beamheap-tests.", dir=parent))
    except OSError as error:
        raise unittest.SkipTest(f"cannot make a cgroup: {error}") from None
    try:
        folder.chmod(0o755)
        yield folder
    finally:
        wait_for(lambda: not subprocess.run(["rmdir", folder], capture_output=True).returncode)


def joining(folder: Path) -> list[str]:
    """Runs a command there."""
    return ["sh", "-ec", f'echo $$ >{folder}/cgroup.procs; exec "$@"', "sh"]


def limit_cores(folder: Path, cores: float) -> None:
    if (folder / "cpu.max").exists():
        (folder / "cpu.max").write_text(f"{int(cores * PERIOD_US)} {PERIOD_US}")
    elif (folder / "cpu.cfs_quota_us").exists():
        (folder / "cpu.cfs_period_us").write_text(str(PERIOD_US))
        (folder / "cpu.cfs_quota_us").write_text(str(int(cores * PERIOD_US)))
    else:
        raise unittest.SkipTest("our cgroup does not hand down the cpu controller")


def own_cpu_cgroup() -> Path | None:
    return own_cgroup(1, "cpu") or own_cgroup(2)


def cpu_counts(folder: Path) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, (folder / "cpu.stat").read_text().splitlines())}

"""A file gives names only if it is the one that the node has loaded."""

import json
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

from harness import DEBIAN_RELEASE, NEWEST, ROOT, Case, compiled, on_each_release, query, run, unpacked, usual_bin_folder
from test_containers import needs_namespaces
from test_core import gcore, set_filter, small_node
from test_probe import Probing

INCLUDE = "/usr/lib/erlang/usr/include"


@needs_namespaces
class Libraries(Probing):
    def build(self, path, *flags):
        subprocess.run(["cc", "-O1", "-g", "-D_GNU_SOURCE", "-fPIC", "-shared", "-pthread", f"-I{INCLUDE}", *flags, "-o", path,
                        ROOT / "tests/fixtures/hoard.c", "-lstdc++"], check=True)
        return path

    def start(self):
        """A node with mounts of its own, which has loaded the library that is at `self.library`."""
        node = self.node(DEBIAN_RELEASE, wrapper=["unshare", "--mount"])
        node.ask("ok = hoard:load()")
        return node

    def setUp(self):
        super().setUp()
        self.library = compiled(DEBIAN_RELEASE) / "hoard.so"
        self.library.unlink(missing_ok=True)

    def mount(self, node, source, place):
        subprocess.run(["nsenter", f"--target={node.pid}", "--mount", "mount", "--bind", source, place], check=True)

    def innermost(self, node):
        """The function that calls malloc, and whether it has a line."""
        with self.trace(node.pid, "--min-size", "2M", "--type", "native") as trace:
            node.ask("hoard:take(0, 1, 1 bsl 22), ok")
            frame = trace.until("allocation", lambda event: event["library"] == "hoard.so")["native_stack"][0]
            trace.stop()
        return frame["function"], bool(frame["line"])

    def check_replaced(self, *flags):
        self.build(self.library, *flags)
        node = self.start()
        self.assertEqual(self.innermost(node), ("inlined_malloc", True))
        self.mount(node, self.build(self.folder / "other.so", "-Dinlined_malloc=other_function", *flags), self.library)
        self.assertEqual(self.innermost(node), (None, False))

    def test_another_build_is_mounted_over_it(self):
        self.check_replaced("-Wl,--build-id")

    def test_the_same_without_a_build_id(self):
        self.check_replaced("-Wl,--build-id=none")

    def test_a_file_with_the_name_that_the_kernel_gives_a_deleted_one(self):
        self.build(self.library)
        node = self.start()
        self.library.unlink()
        self.addCleanup(self.build(Path(f"{self.library} (deleted)"), "-Dinlined_malloc=other_function").unlink)
        self.assertEqual(self.innermost(node), (None, False))

    def test_a_debug_file_of_another_build(self):
        own = shutil.copy(self.build(self.library, "-Wl,--build-id=0xab12345678123456"), self.folder / "own")
        subprocess.run(["strip", self.library], check=True)
        node = self.start()
        file = self.folder / "debug/.build-id/ab/12345678123456.debug"
        file.parent.mkdir(parents=True)
        shutil.copy(own, file)
        # The machine need not have that folder, so the node gets it from an overlay.
        subprocess.run(["nsenter", f"--target={node.pid}", "--mount", "mount", "-t", "overlay", "-o", f"lowerdir={self.folder}:/usr/lib", "none", "/usr/lib"], check=True)
        self.assertEqual(self.innermost(node), ("inlined_malloc", True))
        self.build(self.folder / "other", "-Dinlined_malloc=other_function", "-Wl,--build-id=0xab00000000000000")
        file.write_bytes((self.folder / "other").read_bytes())
        self.assertEqual(self.innermost(node), (None, False))

    def test_debug_information_that_libraries_share(self):
        """The library names a file, which is a FIFO outside the node's mounts."""
        shared = self.folder / "shared"
        subprocess.run([unpacked("dwz") / "usr/bin/dwz", "-m", self.folder / "common", "-M", shared, self.build(self.library), self.build(self.folder / "twin.so")], check=True)
        os.mkfifo(shared)
        node = self.start()
        self.assertEqual(self.innermost(node), ("by_malloc", False))
        self.mount(node, self.folder / "common", shared)
        self.assertEqual(self.innermost(node), ("inlined_malloc", True))

    def test_split_debug_information_is_not_opened(self):
        """The library names a file, which is a FIFO: opening that would hang the trace."""
        subprocess.run(["cp", self.build(self.folder / "split.so", "-gsplit-dwarf"), self.library], check=True)
        [part] = self.folder.glob("*.dwo")
        part.unlink()
        os.mkfifo(part)
        self.assertEqual(self.innermost(self.start()), ("by_malloc", True))


@on_each_release
class Modules(Case):
    def compile(self, fields):
        (self.folder / "versioned.erl").write_text(
            f"-module(versioned). -vsn(1). -export([start/0]). -record(kept, {{{fields}}}).\n"
            "start() -> Parent = self(), spawn(fun() -> hold(Parent, #kept{large = lists:seq(1, 9999), small = {a, literal}}) end), receive up -> ok end.\n"
            "hold(Parent, Kept) -> register(holder, self()), Parent ! up, receive _ -> Kept end.")
        feature = ["-enable-feature", "maybe_expr"] if self.release >= 25 else []  # which adds a chunk
        subprocess.run([usual_bin_folder(self.release) / "erlc", "+debug_info", *feature, "versioned.erl"], cwd=self.folder, check=True)

    def test_a_module_that_was_changed_but_has_the_same_vsn(self):
        self.compile("large, small")
        node = self.node(self.release, ["-pa", self.folder, *(["-enable-feature", "maybe_expr"] if self.release >= 25 else [])])
        node.ask("versioned:start()")

        def named():
            return set(re.findall(r"\.(large|small)\b", json.dumps(query("proc", node.pid, "holder")["holders"])))

        self.assertIn("large", named())
        self.compile("small, large")
        self.assertEqual(named(), set())


class Executables(Case):
    def test_another_build_whose_segments_lie_alike(self):
        """The mock is the VM with the pointers in its constant tables moved. No build id tells, since the core lacks that page."""
        node = self.enterContext(small_node(NEWEST))
        own = Path(f"/proc/{node.pid}/exe").resolve()
        set_filter(node, 0x03)
        core = gcore(node.pid, self.folder)
        run("procs", core, "--exe", own)
        offset, size = (int(number, 16) for number in re.search(r"\.data\.rel\.ro +\w+ +\w+ (\w+) (\w+)", subprocess.check_output(["readelf", "-SW", own], text=True)).groups())
        program = bytearray(own.read_bytes())
        for at in range(offset, offset + size - 7, 8):
            [word] = struct.unpack_from("<Q", program, at)
            struct.pack_into("<Q", program, at, word + 16 if 0 < word < len(program) else word)
        (self.folder / "beam.smp").write_bytes(program)
        self.fails("procs", core, "--exe", self.folder / "beam.smp", saying="is not the executable that was dumped")

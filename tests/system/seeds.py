"""Seeds for the targets in tests/fuzz, from tests/data and from real VMs."""

import random
import re
import shutil
import struct
import subprocess
from collections import Counter
from pathlib import Path

from harness import RELEASES, ROOT, Node, build_nif, compiled, query, run
from test_core import SMALL, gcore

DATA = ROOT / "tests" / "data"
TARGETS = sorted(path.stem for path in (ROOT / "tests" / "fuzz").glob("*.c"))

# A little of everything, since a target's speed follows the size of its seeds.
SUBJECT = """Subject = plant:hold(fun() -> put(key, stores:row(1)), {stores:row(2), 1 bsl 200, fun lists:sum/1, hd(erlang:ports()),
        maps:from_list([{N, [N]} || N <- lists:seq(1, 40)]), plant:tower(4), atomics:new(1, []),
        binary_to_term(<<131, 88, 119, 3, "a@b", 1:32, 0:32, 1:32>>)} end),
    Subject ! {job, stores:row(3)}, Subject"""
STORES = """leaky:load(), incident:in_process(fun stores:binaries/0), stores:owner(fun() ->
    [leaky:resource(1000), stores:fixed(held, 20, 5), gen_udp:open(0, [{ip, loopback}]), erlang:send_after(3600000, self(), stores:row(4)) |
     [stores:fill(kind, [Type | More], 6, fun stores:row/1)
      || Type <- [set, ordered_set, bag], More <- [[], [compressed], [public, {write_concurrency, true}]]]] end)"""
BUSY = """busy:start(collecting, 1 bsl 16),
    [halted:start(Kind, 500, Scheduler) ! go || {Kind, Scheduler} <- [{calling, 2}, {in_bif, 3}, {comparing, 4}]], ok"""
FAKE_HEAP = 1 << 32  # as in tests/unit/fake.h
PLANTS = ["odd_monitors", "aliases", "appending", "traced", "received", "marked", "many_arguments"]


def seed(work: Path, target: str, name: object) -> Path:
    (work / "seeds" / target).mkdir(parents=True, exist_ok=True)
    return work / "seeds" / target / str(name)


def add_stream(work: Path, target: str, snapshot: Path) -> None:
    subprocess.run(["zstd", "-dqf", snapshot, "-o", seed(work, target, snapshot.stem)], check=True)


def shorten_dump(dump: bytes, pid: str) -> bytes:
    """Keeps one process whole, and the start of a few sections of each other kind."""
    seen: Counter[bytes] = Counter()
    kept = []
    for section in dump.split(b"\n="):
        lines = section.split(b"\n")
        kind, _, name = lines[0].partition(b":")
        seen[kind] += 1
        if name == pid.encode() or kind == b"binary" and len(section) < 1000:
            kept.append(section)
        elif seen[kind] <= 3:
            kept.append(b"\n".join(line[:1000] for line in lines[:40]))
    return b"\n=".join(kept)


def add_recording(work: Path, folder: Path) -> None:
    for segment in folder.glob("*.ndjson"):
        lines = re.sub(r'"sum":"\w+",', "", segment.read_text()).splitlines(keepends=True)
        samples = [line for line in lines if '"event":"sample"' in line]
        for step in (1, 6):
            left_out = set(samples) - set(samples[::step])
            seed(work, "recording", f"{folder.name}-{step}").write_text("".join(line for line in lines if line not in left_out))


def seed_recordings(work: Path) -> None:
    """Beside the heap that grows in tests/data: a mailbox, a table and binaries."""
    steps = {"mailbox": "[self() ! N || N <- lists:seq(1, 40000)]", "binaries": "put(make_ref(), binary:copy(<<1>>, 4 bsl 20))",
             "table": "ets:insert(Table, [{make_ref(), lists:seq(1, 200)} || _ <- lists:seq(1, 1200)])"}
    for name, step in steps.items():
        with Node(RELEASES[-1], SMALL) as node:
            node.ask(f"""spawn(fun() -> Table = ets:new(grown, []), timer:sleep(1000),
                [begin {step}, timer:sleep(150) end || _ <- lists:seq(1, 10)], halt() end)""")
            run("watch", node.pid, "--out", work / name)
        add_recording(work, work / name)
        shutil.rmtree(work / name)


def seed_heaps(work: Path) -> None:
    """For each release a sound heap, with a tuple that a list shares; and some with words of it exchanged."""
    def small(number: int) -> int:
        return number << 4 | 15

    def pointer(index: int, tag: int) -> int:
        return FAKE_HEAP + 8 * index | tag

    nil, cons, boxed = 0x3b, 1, 2
    heap = [1 << 6 | 6 << 2, 0x3ff8 << 48,  # 1.5
            2 << 6 | 2 << 2, 0, 1,  # 1 bsl 64
            3 << 6, small(7), pointer(0, boxed), pointer(2, boxed),
            pointer(5, boxed), nil, pointer(5, boxed), pointer(9, cons)]
    roots = [pointer(11, cons), pointer(5, boxed), nil, small(1), pointer(9, cons), 83 << 4 | 3]
    dice = random.Random(0)
    for release in range(6):
        for wrong in range(8):
            words = roots + heap
            for _ in range(wrong):
                words[dice.randrange(len(words))] = dice.choice(words)
            seed(work, "heap", f"{release}-{wrong}").write_bytes(struct.pack(f"<{1 + len(words)}Q", release, *words))


def seed_core(work: Path, release: int) -> None:
    with Node(release, [*SMALL, "+S", "4:4"], {"MALLOC_ARENA_MAX": "1"}) as node:
        node.ask(BUSY)
        # A busy process is now and then between two time slices.
        for _ in range(5):
            core = gcore(node.pid, work)
            if sum(row["status"] in ("running", "collecting") for row in query("procs", core, "--limit", 0)["processes"]) >= 4:
                break
    subprocess.run(["zstd", "-1qf", "--rm", core, "-o", seed(work, "cores", release)], check=True)


def add_beams(work: Path, node: Node) -> None:
    """With the debug information inflated, so that mutations reach the syntax trees."""
    files = [compiled(node.release) / "naming.beam", *Path("/usr/lib/elixir/lib/elixir/ebin").glob("Elixir.Task.Supervised.beam")]
    for file in files:
        node.ask(f"""file:write_file("{seed(work, "beam", f"{file.stem}-{node.release}")}", element(2, beam_lib:build_module(
                [{{Name, case Name of "Dbgi" -> term_to_binary(binary_to_term(Chunk)); _ -> Chunk end}}
                 || {{Name, Chunk}} <- element(3, beam_lib:all_chunks("{file}"))])))""")


def seed_from_release(work: Path, release: int) -> None:
    dump = work / "dump.txt"
    build_nif(release, "leaky")
    with Node(release, [*SMALL, "+Muatags", "true"], {"ERL_CRASH_DUMP": str(dump), "ERL_CRASH_DUMP_SECONDS": "60"},
              stderr=subprocess.DEVNULL) as node:
        subject = node.ask(SUBJECT)
        node.ask(STORES)
        run("snap", node.pid, "-o", seed(work, "images", release))
        seed(work, "paste", release).write_text(node.ask(
            'iolist_to_binary(io_lib:format("~p~n~w", [catch instrument:allocations(), catch instrument:carriers()]))'))
        add_beams(work, node)
        zoo = node.ask("plant:zoo()")
        for name, pid in [("subject", subject), *((name, zoo[name]) for name in PLANTS)]:
            snapshot = work / f"{name}-{release}.snap"
            run("snap", node.pid, "--process", pid, "-o", snapshot)
            add_stream(work, "snapshot", snapshot)
            run("snap", node.pid, "--process", pid, "--redact", "-o", snapshot)
            add_stream(work, "redacted", snapshot)
            snapshot.unlink()
        node.ask('spawn(fun() -> timer:sleep(50), halt("asked to") end)')
        node.process.wait()
    seed(work, "dump", release).write_bytes(shorten_dump(dump.read_bytes(), subject))
    dump.unlink()
    shutil.copy(compiled(release) / "session.beam", seed(work, "beam", release))


def make_seeds(work: Path) -> None:
    for number, text in enumerate(["My.Cache.-load/2-fun-0-/1:44#2.y0[*].'a b'[keys]", 'state[{<<"a\\x{41}",2>>,-1.5e3,#PID<0.1.0>}].env1',
                                   '%My.User{id: [1,~c"a"|_], "k": :"v", x => #geo:point{}}', "{row,_ x13}"]):
        seed(work, "typed", number).write_text(text)
    for snapshot in DATA.glob("format-*.snap"):
        add_stream(work, "snapshot" if snapshot.name.startswith("format-1") else "redacted", snapshot)
    start, *events, end = (DATA / "format-1.trace").read_text().splitlines(keepends=True)
    for number, event in enumerate(events):
        seed(work, "trace", number).write_text(start + event + end)
    for folder in DATA.glob("recording-*"):
        add_recording(work, folder)
    seed_recordings(work)
    seed_heaps(work)
    # The target stops short of looking for a VM, so a small program's core does as well.
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"LC_ALL": "C"}) as program:
        gcore(program.pid, seed(work, "core", "gcore").parent)
    # The input of these is patches to an image, and they begin with none.
    for target in ("node", "halted"):
        seed(work, target, "unpatched").touch()
    for release in sorted({RELEASES[0], RELEASES[-1]}):
        seed_from_release(work, release)
        seed_core(work, release)


def images(work: Path, target: str) -> list[Path]:
    """Some targets are run once for each of these files, which BEAMHEAP_IMAGE names."""
    return sorted({"node": work.glob("seeds/images/*"), "halted": work.glob("seeds/cores/*"),
                   "recording": DATA.glob("recording-1/*.snap")}.get(target, ()))


def inputs(work: Path, target: str) -> list[Path]:
    """Its seeds, and what once made it fail."""
    return sorted([*work.glob(f"seeds/{target}/*"), *DATA.glob(f"findings/{target}/*")])

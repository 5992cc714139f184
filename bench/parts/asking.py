"""`find` beside `why`, and `get` of one entry beside the VM's own copy of the whole state."""

import os

from harness import MIB, Node
from measuring import RELEASE, report, typical

STATE_MIB = int(os.environ.get("BEAMHEAP_STATE_MIB", 1024))
ENTRY_BYTES = 320
# A session for each user, under their id.
SESSIONS = """asked:server(fun() -> #{{by_user => maps:from_list([{{N, {{session, N, integer_to_binary(N), lists:seq(1, 14)}}}}
    || N <- lists:seq(1, {count})])}} end)"""
NEEDLES = {"an integer": ["200417"], "a text": ['"no such text"'], "a shape": ["--shape", "{session,_,_,_}"]}


def finding() -> list[bool]:
    results = []
    for name in ("sessions", "many_procs", "ets_runaway", "pinned_binary"):
        with Node(RELEASE, ["+P", "2000000"]) as node:
            if name == "sessions":
                node.ask(SESSIONS.format(count=STATE_MIB * MIB // 4 // ENTRY_BYTES))
            else:
                node.incident(name, megabytes=STATE_MIB // 4)
            why = typical("why", node.pid).seconds
            for what, words in NEEDLES.items():
                seconds = typical("find", node.pid, *words).seconds
                results.append(report(f"{name}, {STATE_MIB // 4} MiB, find {what}: {seconds:.2f} s, {seconds / why:.2f} times why (at most 1.25)",
                                      seconds <= 1.25 * why))
    return results


def getting() -> list[bool]:
    with Node(RELEASE) as node:
        count = STATE_MIB * MIB // ENTRY_BYTES
        pid = node.ask("Server = " + SESSIONS.format(count=count))
        ours = max(typical("get", node.pid, pid, f"state.by_user[{key}]").seconds for key in (1, count // 2, count))
        theirs = node.ask("""Me = self(), spawn(fun() -> Me ! {took, element(1, timer:tc(sys, get_state, [Server, infinity]))} end),
            receive {took, Microseconds} -> Microseconds / 1.0e6 end""")
    return [report(f"one entry of a state of {STATE_MIB} MiB: get {ours:.2f} s, sys:get_state/1 {theirs:.2f} s", ours < theirs)]


PARTS = [finding, getting]

"""A node with something in every table, which the tests of `sql` and of the exports share."""

import json
import subprocess

from harness import NEWEST, SCRATCH, Case, query, run
from test_core import small_node

# A formula, markup, quotes, a line feed, and what a terminal acts on.
HOSTILE = "=cmd|'</script>\",\n\x1b[2J\x9b\u202e"


def rows(source, text, *flags):
    return query("sql", source, text, *flags)["rows"]


def answers(source, *statements, flags=()):
    """The rows of each statement, from one run."""
    output = run("sql", source, ";\n".join(statements), "--json", *flags).stdout
    return [answer["rows"] for answer in json.loads("[" + output.replace("}\n{", "},{") + "]")]


class Explored(Case):
    """`vm` stays idle, and `snap` is a snapshot of it."""

    @classmethod
    def setUpClass(cls):
        cls.vm = cls.enterClassContext(small_node(NEWEST))
        for name, variant, megabytes in [("deep_handler", "default", 2), ("mailbox_flood", "on_heap", 1), ("pinned_binary", "default", 6)]:
            cls.vm.incident(name, variant, megabytes)
        cls.vm.ask("""Shared = binary:copy(<<"shared">>, 50000),
            [plant:hold(fun() -> {Shared, lists:seq(1, N)} end) || N <- [30000 | lists:seq(1, 30)]],
            ets:insert(ets:new(cache, [named_table]), [{N, {row, N, lists:seq(1, 20)}, binary:copy(<<N>>, 100)} || N <- lists:seq(1, 3000)]),
            ets:insert(ets:new(packed, [named_table, compressed]), [{N, lists:seq(1, 50)} || N <- lists:seq(1, 200)]),
            persistent_term:put(routes, {lists:seq(1, 1000), binary:copy(<<"r">>, 1000)}),
            erlang:send_after(99999999, self(), {retry, lists:seq(1, 100)})""")
        cls.hostile = cls.vm.ask(f"""Name = list_to_atom({list(map(ord, HOSTILE))}),
            plant:hold(fun() -> register(Name, self()), {{Name, binary:copy(<<"=1", 255, 27, "[2J">>, 2), plant:secret(heap)}} end)""")
        cls.sensitive = cls.vm.ask("plant:sensitive()")
        cls.snap = SCRATCH / f"{cls.__name__}.snap"
        run("snap", cls.vm.pid, "--freeze", "-o", cls.snap)

    def dump(self):
        path = self.folder / "erl_crash.dump"
        node = self.node(environment={"ERL_CRASH_DUMP": str(path), "ERL_CRASH_DUMP_SECONDS": "-1"}, stderr=subprocess.DEVNULL)
        node.incident("deep_handler", megabytes=1)
        print('erlang:halt("asked for")', file=node.process.stdin, flush=True)
        node.process.wait(120)
        return path

"""`find` gives the holders that were planted, and no others."""

import json
import signal

from harness import NEWEST, RELEASES, Case, by, on_some_releases, query, run

# The node's own shell must not hold them, so each is made where it is planted.
NEEDLES = {
    "8675309001": "list_to_integer(lists:reverse(\"1009035768\"))",
    str(-(1 << 90)): "-(1 bsl list_to_integer(\"90\"))",
    ":needle_atom": "list_to_atom(lists:reverse(\"mota_eldeen\"))",
    '"heap-text"': "list_to_binary(lists:reverse(\"!txet-paeh a\"))",
    '"far-text"': "iolist_to_binary([binary:copy(<<0>>, 262140), lists:reverse(\"txet-raf\"), 0])",
    "é-listed": "lists:reverse(\"dne detsil-\" ++ [233] ++ \" a\")",
}
PLANT = """spawn(fun() -> rand:seed(exsss, {seed}),
    Hide = fun() -> asked:hide({make}, rand:uniform(4), fun() -> terms:term(1) end) end,
    Place = fun(Put) -> {{Term, Steps}} = Hide(), {{Put(Term), list_to_binary(Steps)}} end,
    Places = #{{
        state => Place(fun(T) -> asked:server(fun() -> T end) end),
        'dictionary.kept' => Place(fun(T) -> plant:hold(fun() -> put(kept, T), ok end) end),
        'mailbox[{{job,_}}].2' => Place(fun(T) -> P = plant:hold(fun() -> ok end), P ! {{job, {{0, T}}}}, P end),
        'row.2' => Place(fun(T) -> ets:insert(planted, {{{seed}, T}}), table end),
        value => Place(fun(T) -> persistent_term:put(planted, T), persistent_term end),
        'timers[{{late,_}}].2' => Place(fun(T) -> erlang:send_after(3600000, init, {{late, {{0, T}}}}), timers end)}},
    Me ! {{places, Places}} end), receive {{places, Found{seed}}} -> Found{seed} end"""


def places(source, what, *flags):
    """A number with a minus would be taken for a flag."""
    answer = json.loads(run("find", source, "--json", "--limit", 0, *flags, "--", what).stdout)
    return {(row["pid"] or row["kind"], row["path"], row["count"]) for row in answer["matches"]}


@on_some_releases
class Planted(Case):
    def test_exactly_the_planted_holders(self):
        node = self.node(self.release)
        node.ask("Me = self(), ets:new(planted, [named_table, public])")
        for seed, (what, make) in enumerate(NEEDLES.items()):
            if self.release == NEWEST or seed % 3 == self.release % 3:
                planted = node.ask(PLANT.format(seed=seed + 10 * self.release, make=make))
                last, expected = what, {(owner, root + ".2" * root.endswith("].2") + steps, 1) for root, (owner, steps) in planted.items()}
                self.assertEqual(places(node.pid, what), expected, what)
        run("snap", node.pid, "-o", self.folder / "all")
        self.assertEqual(places(self.folder / "all", last), expected)

        pid = node.ask("asked:server(users)")
        self.assertEqual(query("find", node.pid, "a constant motto")["warnings"], [])
        self.assertEqual({row for row in places(node.pid, "7700123") if row[0] != "module"}, {(pid, "state.spare.2.most", 1)})
        self.assertIn(("module", "literal.2.most", 1), places(node.pid, "7700123"))


class Finding(Case):
    def test_every_path_to_what_is_shared(self):
        node = self.node()
        pid = node.ask("asked:server(fun() -> U = {user, 5550 * 1000}, #{by_id => #{1 => U, 2 => U}, newest => U} end)")
        self.assertEqual(places(node.pid, "5550000"), {(pid, "state.by_id[*].2", 2), (pid, "state.newest.2", 1)})
        self.assertEqual(places(node.pid, "{user, 5550000}"), {(pid, "state.by_id[*]", 2), (pid, "state.newest", 1)})

    def test_only_the_part_of_a_binary_that_is_held(self):
        node = self.node()
        with_it, _ = node.ask("""Me = self(), spawn(fun() -> B = iolist_to_binary([lists:duplicate(2, [lists:reverse("dekram"), binary:copy(<<0>>, 9000)])]),
            Me ! [asked:server(fun() -> Part end) || Part <- [binary:part(B, 9000, 100), binary:part(B, 1, 9010)]] end), receive [_, _] = Pids -> Pids end""")
        self.assertEqual({row for row in places(node.pid, '"marked"') if row[0].startswith("<")}, {(with_it, "state", 1)})

    def test_depth_and_sharing_are_bounded(self):
        node = self.node()
        pids = node.ask("""[asked:server(fun() -> lists:foldl(Wrap, list_to_integer("44" ++ "55667"), lists:seq(1, N)) end)
            || {N, Wrap} <- [{200000, fun(_, T) -> {[T]} end}, {40, fun(_, T) -> {T, T} end}]]""")
        rows = query("find", node.pid, 4455667, "--limit", 0)["matches"]
        self.assertEqual({row["pid"] for row in rows if not row["exact"] and row["path"].endswith("...")}, set(pids))

    def test_shapes(self):
        node = self.node()
        pid = node.ask("asked:server(users)")
        users = by("shape", query("proc", node.pid, pid)["shapes"])["{user,_,_}"]
        for shape in ("{user,_,_}", "{:user, _, _}", "#user{}"):
            rows = [row for row in query("find", node.pid, "--shape", shape)["matches"] if row["pid"] == pid]
            self.assertEqual([(row["path"], row["count"], row["retained_bytes"]) for row in rows], [("state.users[*]", 100, users["retained_bytes"])])
        pid = node.ask("asked:server(fun() -> [maps:from_list([{'__struct__', 'Elixir.My.User'}, {id, N}]) || N <- lists:seq(1, 70)] end)")
        self.assertEqual([(row["pid"], row["count"]) for row in query("find", node.pid, "--shape", "%My.User{}")["matches"]], [(pid, 70)])
        self.assertIn((pid, "state[*].__struct__", 70), places(node.pid, "My.User"))
        self.assertEqual(query("find", node.pid, "--shape", "{_,id}")["matches"], [])

    def test_data_and_sensitive_processes(self):
        node = self.node()
        pid = node.ask("plant:sensitive(), asked:server(fun() -> #{plant:secret(key) => {plant:secret(open), 1}} end)")
        result = run("find", node.pid, "secret-open")
        self.assertNotIn("secret", result.stdout + result.stderr)
        self.assertIn("marked sensitive", result.stderr)
        [row] = query("find", node.pid, "secret-open", "--show-data")["matches"]
        self.assertEqual(query("get", node.pid, pid, row["first_path"])["values"][0]["text"], row["sample"])
        self.assertEqual(places(node.pid, "secret-heap", "--show-data"), set())

    def test_messages_from_another_node(self):
        here, there = self.distributed(NEWEST, "here", "there")
        pid = here.ask("P = plant:hold(fun() -> register(sink, self()) end), erlang:suspend_process(P), P")
        there.ask("{sink, 'here@127.0.0.1'} ! {order, 9182736, <<\"from afar\">>}, rpc:call('here@127.0.0.1', erlang, node, [])")
        for what in ("9182736", "m afa"):
            self.assertEqual({row for row in places(here.pid, what) if row[0] == pid}, {(pid, "mailbox[{order,_,_}]...", 1)})

    def test_what_a_source_lacks(self):
        dump = self.folder / "dump"
        node = self.node(RELEASES[0], environment={"ERL_CRASH_DUMP": str(dump), "ERL_CRASH_DUMP_SECONDS": "-1"})
        pid = node.ask("asked:server(fun() -> {list_to_atom(\"rare\" ++ \"_one\"), binary:copy(plant:secret(dumped), 20), self()} end)")
        run("snap", node.pid, "--redact", "-o", self.folder / "redacted")
        self.assertEqual(places(self.folder / "redacted", "rare_one"), {(pid, "state.1", 1)})
        self.fails("find", self.folder / "redacted", 5, saying="is redacted, and has no numbers")
        self.assertIn("#Redacted<binary,260,", run("get", self.folder / "redacted", pid).stdout)
        node.process.send_signal(signal.SIGUSR1)
        node.process.wait()
        self.assertEqual(places(dump, "secret-dumped"), {(pid, "state.2", 1)})
        self.assertIn((pid, "state.3", 1), places(dump, pid))
        self.assertIn("no rows of tables", run("find", dump, 5).stderr)
        self.assertEqual(run("get", dump, pid, "state.1").stdout, "rare_one\n")
        self.fails("get", dump, "--table", "ac_tab", saying="not their rows")

    def test_bad_input(self):
        for arguments, message in [([], "either a value or --shape"), (["{a,"], r"a term at character 4: \{a, <-- here"), (['""'], "everything"),
                                   (["--shape", "{row,_ _}"], "a comma or } at character 8"), (["--shape", "user"], "expected a shape"),
                                   (["[" * 99], "less deep")]:
            self.fails("find", "nowhere", *arguments, saying=message, status=2)

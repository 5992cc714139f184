"""Paths, shapes and names."""

from harness import Case, by, on_each_release, query, run

ROWS_BYTES = 2000 * (16 + 32 + 16)
CONDITIONS = {
    "gen_server": ("state", ["idle", "timeout", "hibernate", "block", "in_call", "in_info"]),
    "gen_statem": ("state.data", ["idle", "hibernate", "block"]),
    "gen_event": ("state[keeper]", ["idle", "hibernate", "block"]),
}


@on_each_release
class Behaviours(Case):
    def test_state_is_named_with_its_fields(self):
        node = self.node(self.release)
        for behaviour, (state, conditions) in CONDITIONS.items():
            for condition in conditions:
                with self.subTest(behaviour=behaviour, condition=condition):
                    answer = query("proc", node.pid, node.ask(f"keeper:start({behaviour}, {condition})"))
                    holders = by("path", answer["holders"])
                    self.assertEqual(answer["process"]["behaviour"], behaviour)
                    self.assertEqual(holders[f"{state}.rows"]["retained_bytes"], ROWS_BYTES)
                    self.assertEqual(holders[f"{state}.rows"]["shape"], "[{row,_,_}]")
                    self.assertGreater(holders[f"{state}.auth.token"]["retained_bytes"], 4000)
                    self.assertRegex(holders[f"{state}.later"]["shape"], r"^fun keeper:-init/1-fun-\d-/0$")
                    self.assertEqual(holders[f"{state}.later.env1"]["retained_bytes"], 300 * 16)


class Holders(Case):
    def holders(self, node, expression, *flags):
        answer = query("proc", node.pid, node.ask(f"plant:hold(fun() -> {expression} end)"), "--limit", 0, *flags)
        self.assertEqual(sum(row["shallow_bytes"] for row in answer["shapes"]), answer["process"]["live_bytes"])
        root = answer["holders"][0]["path"]
        return {row["path"].replace(root, "x"): row for row in answer["holders"]}

    def test_what_is_shared_gets_a_row_of_its_own(self):
        holders = self.holders(self.node(), "Rows = [{row, N} || N <- lists:seq(1, 100)], #{a => Rows, b => lists:reverse(Rows)}")
        self.assertEqual([holders[path]["retained_bytes"] for path in ("x.a", "x.b", "shared by x.a[*] and x.b[*]")],
                         [1600, 1600, 2400])

    def test_a_tree_is_one_container(self):
        holders = self.holders(self.node(), "gb_trees:from_orddict([{N, {value, N}} || N <- lists:seq(1, 5000)])")
        self.assertEqual({path: row["count"] for path, row in holders.items()}, {"x": 1, "x.2": 5000, "x.2.2": 5000})

    def test_large_maps(self):
        holders = self.holders(self.node(), """{maps:from_list([{{k, N}, [N]} || N <- lists:seq(1, 500)]),
            maps:from_list([{'__struct__', 'Elixir.Wide'}, {data, lists:seq(1, 99)} |
                            [{list_to_atom([N]), N} || N <- lists:seq($A, $z)]])}""")
        self.assertEqual((holders["x.1"]["shape"], holders["x.1[keys]"]["count"], holders["x.1[*]"]["retained_bytes"]),
                         ("#{{k,_} => [integer]}", 500, 500 * 16))
        self.assertEqual((holders["x.2"]["shape"], holders["x.2.data"]["retained_bytes"]), ("%Wide{}", 99 * 16))

    def test_a_binary_is_retained_only_by_its_sole_holder(self):
        node = self.node()
        node.ask('Common = binary:copy(<<"c">>, 50000), ok')
        holders = self.holders(node, 'Own = binary:copy(<<"o">>, 70000), {Common, binary:part(Own, 0, 100), binary:part(Own, 100, 100)}')
        self.assertLess(holders["x.1"]["retained_bytes"], 100)
        self.assertAlmostEqual(holders["shared by x.2 and x.3"]["retained_bytes"], 70000, delta=100)

    def test_path_and_depth(self):
        node = self.node()
        pid = node.ask("keeper:start(gen_server, idle)")
        answer = query("proc", node.pid, pid, "--path", "state.rows", "--depth", 2)
        self.assertEqual([row["path"] for row in answer["holders"]], ["state.rows", "state.rows[*]"])
        self.assertEqual({row["shape"]: (row["count"], row["retained_bytes"]) for row in answer["shapes"]},
                         {"list": (1, ROWS_BYTES), "{row,_,_}": (2000, 2000 * 48), "float": (2000, 2000 * 16)})
        for row in query("proc", node.pid, pid, "--syntax", "elixir")["holders"]:
            found = query("proc", node.pid, pid, "--path", row["path"])["holders"][0]
            self.assertEqual(found["retained_bytes"], row["retained_bytes"])
        self.fails("proc", node.pid, pid, "--path", "state.nothing", saying="nothing at state.nothing")

    def test_record_names_survive_in_snapshots(self):
        node = self.node()
        pid = node.ask("keeper:start(gen_server, idle)")
        for flags in ([], ["--process", pid]):
            run("snap", node.pid, "-o", self.folder / "snap", *flags)
            self.assertIn("state.auth.token", by("path", query("proc", self.folder / "snap", pid)["holders"]))

    def test_record_names_are_not_taken_from_another_version_of_the_module(self):
        node = self.node()
        source = self.folder / "changing.erl"
        text = "-module(changing). -export([f/0]). -record(r, {%s}). f() -> g({r, lists:seq(1, 9)}). g(R) -> receive %s -> R end."
        compile_it = f'{{ok, _}} = compile:file("{source}", [debug_info, {{outdir, "{self.folder}"}}])'
        source.write_text(text % ("loaded", "a"))
        pid = node.ask(f'{compile_it}, code:add_patha("{self.folder}"), changing:module_info(), plant:await(spawn(changing, f, []))')
        self.assertIn(" .loaded ", run("proc", node.pid, pid).stdout)
        source.write_text(text % ("on_disk", "b"))
        node.ask(compile_it)
        self.assertNotIn("on_disk", run("proc", node.pid, pid).stdout)

    def test_elixir_syntax(self):
        node = self.node()
        text = run("proc", node.pid, node.ask("keeper:start(gen_server, idle)"), "--syntax", "elixir").stdout
        self.assertIn("[{:row, _, _}]", text)
        self.assertIn(":gen_server.loop/", text)

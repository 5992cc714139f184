"""Terms that are read from outside are the terms that the process holds."""

import stat

from harness import NEWEST, Case, erl_pid, on_some_releases, query, run

READERS = {
    "etf": '{{binary_to_term(element(2, file:read_file("{}"))), fun(T) -> T end}}',
    "terms": '{{hd(element(2, file:consult("{}"))), fun terms:as_text/1}}',
}


@on_some_releases
class RandomTerms(Case):
    def test_round_trip(self):
        node = self.node(self.release)
        extra = "fun native:samples/0" if self.release >= 29 else "fun() -> [] end"
        for seed in (1, 2):
            pid = node.ask(f"terms:plant({seed}, 25, {extra})")
            run("snap", node.pid, "--process", pid, "-o", self.folder / "one.snap")
            run("snap", node.pid, "-o", self.folder / "all.snap")
            exports = [(source, form) for source in (node.pid, self.folder / "one.snap", self.folder / "all.snap")
                       for form in READERS]
            for number, (source, form) in enumerate(exports):
                result = run("export", source, "--process", pid, "--format", form, "-o", self.folder / str(number))
                self.assertEqual(result.stderr, "")
            for number, (source, form) in enumerate(exports):
                with self.subTest(seed=seed, source=source, form=form):
                    reader = READERS[form].format(self.folder / str(number))
                    self.assertEqual(node.ask(f"terms:differences({erl_pid(pid)}, {reader})"), [])
            node.ask(f"{erl_pid(pid)} ! {{'$apply', self(), fun(_) -> (fun F() -> receive _ -> F() after 0 -> ok end end)() end}},"
                     " receive {applied, ok} -> ok end")
            self.assertEqual(query("proc", node.pid, pid)["process"]["live_bytes"], node.ask(f"plant:live({erl_pid(pid)})"))

    def test_hibernating_state_is_in_arguments(self):
        node = self.node(self.release)
        pid = node.ask("plant:await(spawn(fun() -> erlang:hibernate(plant, idle, [lists:seq(1, 5)]) end))")
        run("export", node.pid, "--process", pid, "--format", "terms", "-o", self.folder / "out")
        self.assertEqual(node.ask(f'{{ok, [#{{arguments := A}}]}} = file:consult("{self.folder}/out"), A'),
                         ["plant", "idle", [[1, 2, 3, 4, 5]]])


class Limits(Case):
    def test_enormous_flat_form_is_refused_with_its_size(self):
        node = self.node()
        pid = node.ask("plant:hold(fun() -> plant:tower(40) end)")
        self.fails("export", node.pid, "--process", pid, "--format", "etf", "-o", self.folder / "out",
                   saying=r"take 960 B, but would take 24\.0 TiB")
        self.assertEqual(list(self.folder.iterdir()), [])
        self.assertEqual(query("proc", node.pid, pid)["process"]["live_bytes"], 960)

    def test_deep_nesting(self):
        node = self.node()
        pid = node.ask("Deep = plant:hold(fun() -> lists:foldl(fun(_, T) -> {[T]} end, x, lists:seq(1, 200000)) end)")
        self.assertEqual(query("proc", node.pid, pid, "--show-data")["holders"][0]["retained_bytes"], 200000 * 32)
        run("export", node.pid, "--process", pid, "--format", "terms", "-o", self.folder / "text")
        self.assertEqual((self.folder / "text").read_text().count("{["), 200000)
        run("export", node.pid, "--process", pid, "--format", "etf", "-o", self.folder / "out")
        self.assertEqual(stat.S_IMODE((self.folder / "out").stat().st_mode), 0o600)
        self.assertEqual(node.ask(f"""{{ok, B}} = file:read_file("{self.folder}/out"),
            #{{stack := [#{{slots := Slots}}]}} = binary_to_term(B), lists:sum([erts_debug:flat_size(T) || T <- Slots])"""), 200000 * 4)

    def test_native_records_have_shapes_and_paths(self):
        if NEWEST < 29:
            self.skipTest("needs OTP 29")
        node = self.node()
        answer = query("proc", node.pid, node.ask("plant:hold(fun() -> native:points(700) end)"))
        self.assertIn({"shape": "#native:point{}", "count": 700, "shallow_bytes": 700 * 40,
                       "retained_bytes": 700 * (40 + 4 * 16)}, answer["shapes"])
        self.assertRegex(answer["holders"][2]["path"], r"\[\*\]\.label$")

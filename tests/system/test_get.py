"""`get` prints what the VM would, and paths that name one entry lead there in `proc` and `export` too."""

import os
import pty
import re
import subprocess

from harness import ROOT, Case, by, command, erl_pid, on_some_releases, query, run


def texts(*arguments):
    return [row["text"] for row in query("get", *arguments, "--limit", 0)["values"]]


def as_shown(text):
    """The VM prints these as they are, and a terminal would act on them."""
    return re.sub("[\u2028-\u202e\u2066-\u2069]", lambda found: f"\\x{{{ord(found[0]):X}}}", text)


@on_some_releases
class RandomTerms(Case):
    def test_as_the_vm_prints_them(self):
        node = self.node(self.release)
        extra = "native:samples()" if self.release >= 29 else "[]"
        pid = node.ask(f"""P = asked:server(fun() -> rand:seed(exsss, {self.release}),
            [terms:term(3) || _ <- lists:seq(1, 150)] ++ terms:edges() ++ {extra} ++ [100.0, 1000.0, 0.001, 1.0e-4, 123456789.0, 9007199254740992.0,
                [233, 10], <<233>>, <<206, 170, 247>>, <<233/utf8>>, <<1078/utf8>>, [1078], list_to_atom([233, 127]), 'else'] end)""")
        expected = [as_shown(text) for text in node.ask("State = sys:get_state(P), plant:await(P), [asked:printed(T) || T <- State]")]
        run("snap", node.pid, "--process", pid, "-o", self.folder / "one")
        for source in (node.pid, self.folder / "one"):
            for ours, theirs in zip(texts(source, pid, "state[*]"), expected, strict=True):
                start = max(len(os.path.commonprefix([ours, theirs])) - 30, 0)
                self.assertEqual(ours[start:start + 80], theirs[start:start + 80])
        parts = node.ask("""rand:seed(exsss, 1), Maps = [{N, T} || {N, T} <- lists:zip(lists:seq(1, length(State)), State), is_map(T) orelse is_tuple(T)],
            [Part || {N, T} <- lists:sublist(Maps, 6), Part <- tl(asked:parts(["state[", integer_to_list(N), "]"], T, fun asked:printed/1))]""")
        for path, text in parts:
            self.assertEqual(texts(self.folder / "one", pid, path), [as_shown(text)], path)

    def test_the_state_of_each_behaviour(self):
        node = self.node(self.release)
        self.assertEqual(texts(node.pid, node.ask("asked:server(fun() -> 42 end)")), ["42"])
        for behaviour in ("gen_server", "gen_statem", "gen_event"):
            pid = node.ask(f"keeper:start({behaviour}, idle)")
            run("export", node.pid, "--process", pid, "--format", "etf", "-o", self.folder / "out")
            self.assertTrue(node.ask(f"""(fun() -> {{ok, B}} = file:read_file("{self.folder}/out"), maps:get(state, binary_to_term(B)) =:=
                case sys:get_state({erl_pid(pid)}) of L when {behaviour} =:= gen_event -> [{{M, S}} || {{M, _, S}} <- L]; S -> S end end)()"""), behaviour)


class Elixir(Case):
    def test_as_inspect_prints_them(self):
        with subprocess.Popen(["elixir", ROOT / "tests" / "fixtures" / "inspected.exs"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              encoding="utf-8", env={**os.environ, "LANG": "C.UTF-8"}) as node:
            expected = []
            while not (line := node.stdout.readline()).startswith("READY"):
                self.assertTrue(line)
                expected.append(line.rstrip("\n"))
            self.assertEqual(texts(line.split()[1], "Shop.Values", "state[*]"), expected)


class Paths(Case):
    def test_every_root_and_step(self):
        node = self.node()
        pid = node.ask("""P = plant:hold(fun() -> X = length(erlang:ports()) * 0, put(plain, 1), put({key, X}, 2), put(kept, #{
            cache => #{<<"abc">> => 3, "abc" => 4, {a, X} => 5, 1.5 => 6, 'Elixir.My.Key' => 7}, options => [{size, 8 + X}], queue => queue:in(10, queue:from_list([9, X])),
            dict => dict:from_list([{X, 11}]), tree => gb_trees:from_orddict([{N, N + 11} || N <- lists:seq(1, 9)]), set => gb_sets:from_list([13]),
            improper => [X | 14], 'odd key' => 15}), {held, X} end), [P ! M || M <- [{job, 16}, [17], {job, 18}]], plant:await(P)""")
        frame = query("proc", node.pid, pid)["holders"]
        [slot] = [row["path"] for row in frame if row["shape"] == "{held,_}"]
        for path, expected in {
                "dictionary.plain": [1], "dictionary[{key,0}]": [2], "dictionary[{:key, 0}]": [2], 'dictionary.kept.cache[<<"abc">>]': [3],
                'dictionary.kept.cache["abc"]': [4, 3], "dictionary.kept.cache[{a,_}]": [5], "dictionary.kept.cache[1.5]": [6],
                "dictionary.kept.cache[My.Key]": [7], "dictionary.kept.options[:size]": [8], "dictionary.kept.options.size": [8],
                "dictionary.kept.queue[*]": [9, 0, 10], "dictionary.kept.dict[0]": [11], "dictionary.kept.tree[1]": [12], "dictionary.kept.set[*]": [13],
                "dictionary.kept.improper.tail": [14], "dictionary.kept.'odd key'": [15], "mailbox[{job,_}].2": [16, 18], "mailbox[list][1]": [17],
                "mailbox[3].2": [18], f"{slot}.2": [0], f":{slot.replace(':', '.', 1)}.2": [0]}.items():
            self.assertEqual(texts(node.pid, pid, path), [str(number) for number in expected], path)
        for row in query("get", node.pid, pid, "--limit", 0)["values"] + query("get", node.pid, pid, "dictionary.kept.cache[*]")["values"]:
            self.assertIn(row["text"], texts(node.pid, pid, row["path"]), row["path"])

    def test_one_entry_in_proc_and_export(self):
        node = self.node()
        pid = node.ask("asked:server(users)")
        self.assertEqual(run("get", node.pid, pid, "state.users[200417].id").stdout, "200417\n")
        holders = by("path", query("proc", node.pid, pid, "--path", "state.users[200417]")["holders"])
        self.assertEqual({path: row["retained_bytes"] for path, row in holders.items()},
                         {"state.users[200417]": 16056, "state.users[200417].cart": 16024, "state.users[200417].cart.1": 16000,
                          "shared by state.users[200417].cart.2 and the rest": 80000})
        self.assertIn("a literal", run("proc", node.pid, pid, "--path", "state.spare").stderr)
        self.assertEqual(texts(node.pid, pid, "state.spare.2.motto"), ['<<"a constant motto">>'])
        for form, path, reader, expected in [("terms", "state.users[200417].id", 'file:consult("{}")', ["ok", [200417]]),
                                             ("etf", "state.spare.1", 'binary_to_term(element(2, file:read_file("{}")))', "limits"),
                                             ("etf", "state.users[*].id", 'lists:sort(binary_to_term(element(2, file:read_file("{}"))))', [*range(200400, 200500)])]:
            run("export", node.pid, "--process", pid, "--format", form, "--path", path, "-o", self.folder / "out")
            self.assertEqual(node.ask(reader.format(self.folder / "out")), expected)

    def test_variables(self):
        node = self.node()
        pid = node.incident("deep_handler", megabytes=1)["pid"]
        [slot] = [row["path"] for row in query("proc", node.pid, pid, "--path", "Fields", "--limit", 1)["holders"]]
        self.assertEqual([texts(node.pid, pid, f"{root}[2]") for root in ("Fields", "deep_handler:walk/2:44.Fields")], [texts(node.pid, pid, f"{slot}[2]")] * 2)

    def test_a_search_shows_variables_to_people(self):
        node = self.node()
        node.ask("plant:deep(4)")
        self.assertRegex(run("find", node.pid, "kept").stdout, r"plant:ping/1:\d+\.Kept\.1")
        self.assertRegex(run("find", node.pid, "--shape", "{kept,_}").stdout, r"plant:ping/1:\d+\.Kept")
        self.assertRegex(str(query("find", node.pid, "kept")["matches"]), r"plant:ping/1:\d+\.y0\.1")

    def test_bad_paths(self):
        node = self.node()
        pid = node.ask("asked:server(users)")
        for path, message in {"state..a": r"character 7: state\. <-- here \.a", "state[1": r"expected \] at character 8", 'state["a]': "closing quote", ".a": "a root"}.items():
            self.fails("get", node.pid, pid, path, saying=message, status=2)
        for path, message in {"state.user": r"state is of the shape \{state,_,_\}, and has no \.user\n.* \.users \.spare", "stat": r"it has no stat\n.*state .*dictionary",
                              "state.users[5].id": r"state\.users is a map of 100 entries, and has no \[5\]", "dictionary.x": r"has no \.x\n.*\$ancestors"}.items():
            self.fails("get", node.pid, pid, path, saying=message)
            self.fails("proc", node.pid, pid, "--path", path, saying=message)
        self.assertNotIn("2004", run("proc", node.pid, pid, "--path", "state.users[5]", status=1).stderr)
        self.fails("get", node.pid, node.ask("plant:sensitive()"), saying="marked sensitive")

    def test_rows(self):
        node = self.node()
        node.ask("""ets:new('Elixir.My.Bag', [named_table, bag, compressed, {keypos, 2}]),
            ets:insert('Elixir.My.Bag', [{row, <<"k">>, [1.5]}, {row, <<"k">>, 2} | [{row, N, N} || N <- lists:seq(1, 5000)]])""")
        self.assertEqual(sorted(texts(node.pid, "--table", "My.Bag", '"k"')), ['{row,<<"k">>,2}', '{row,<<"k">>,[1.5]}'])
        self.assertEqual(run("get", node.pid, "--table", "My.Bag", 77).stdout, "{row,77,77}\n")
        answer = query("get", node.pid, "--table", "My.Bag")
        self.assertEqual((answer["value_count"], len(answer["values"])), (5002, 20))
        self.fails("get", node.pid, "--table", "My.Bag", 0, saying="no row of My.Bag has that key\n.*5,002 rows")


class Limits(Case):
    def test_sharing_size_and_depth(self):
        node = self.node()
        tower, deep, wide = node.ask("""[asked:server(Make) || Make <- [fun() -> plant:tower(60) end,
            fun() -> lists:foldl(fun(_, T) -> {[T]} end, x, lists:seq(1, 200000)) end, fun() -> binary:copy(<<"é"/utf8>>, 1 bsl 20) end]]""")
        [value] = query("get", node.pid, tower)["values"]
        self.assertTrue(value["whole"] and len(value["text"]) < 2000 and "Shared1 = {" in value["text"], value)
        self.assertEqual(texts(node.pid, deep)[0].count("{["), 200000)
        result = run("get", node.pid, wide, "--max-size", 101)
        self.assertEqual((result.stdout, "cut off" in result.stderr), ('<<"' + "é" * 50 + '"/utf8...\n', True))
        self.fails("export", node.pid, "--process", tower, "--path", "state.1", "--format", "etf", "-o", self.folder / "out", saying="without their sharing")

    def test_a_terminal_gets_lines_that_fit_and_nothing_to_act_on(self):
        node = self.node()
        pid = node.ask("asked:server(fun() -> [#{id => N, name => <<\"\\e[31m],\">>, seen => lists:seq(1000, 1040)} || N <- [1, 2]] end)")
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours), self.addCleanup(os.close, theirs)
        subprocess.run(command("get", node.pid, pid), stdout=theirs, check=True)
        shown = os.read(ours, 65536).decode()
        self.assertTrue("\x1b" not in shown and max(map(len, shown.splitlines())) <= 100, shown)
        self.assertEqual("".join(shown.split()), "".join(texts(node.pid, pid)[0].split()))

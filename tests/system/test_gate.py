"""The flags that choose among findings, and what --check makes of them."""

from harness import ROOT, Case, findings, query, run

ROWS = "stores:owner(fun() -> stores:fill(NAME, [], 250000, fun(N) -> {N, lists:seq(N, N + 5)} end) end)"


class Gate(Case):
    def kinds(self, *arguments, status=0):
        return sorted(finding["kind"] for finding in findings(query(*arguments, status=status)))

    def test_a_threshold_finds_a_small_fault(self):
        node = self.node()
        before = self.folder / "before.snap"
        run("snap", node.pid, "-o", before)
        node.incident("pinned_binary", megabytes=2)
        self.assertEqual(self.kinds("why", node.pid, "--check"), [])
        self.assertIn("pinned_binary", self.kinds("why", node.pid, "--check", "--threshold", "1M", status=3))
        self.assertNotIn("pinned_binary", self.kinds("why", node.pid, "--threshold", "3M"))
        run("diff", before, node.pid, "--check", "--threshold", "1M", "--only", "token_cache", status=3)
        self.assertEqual(self.kinds("diff", before, node.pid, "--check", "--threshold", "50M"), [])
        self.fails("why", node.pid, "--threshold", "0", status=2, saying="--threshold takes 64K or more")

    def test_only_and_ignore(self):
        node = self.node()
        pid = node.incident("pinned_binary")["pid"]
        node.ask(ROWS.replace("NAME", "'Elixir.Shop.Cache'"))
        snapshot = self.folder / "node.snap"
        run("snap", node.pid, "-o", snapshot)
        self.assertEqual(self.kinds("why", snapshot, "--check", status=3), ["ets_table", "pinned_binary"])
        for word in ("pinned_binary", "slices", "token_cache", ":token_cache", pid, f"#PID{pid}"):
            with self.subTest(word):
                self.assertEqual(self.kinds("why", snapshot, "--check", "--only", word, status=3), ["pinned_binary"])
                self.assertEqual(self.kinds("why", snapshot, "--check", "--ignore", word), ["ets_table"])
        for word in ("Shop.Cache", "Elixir.Shop.Cache"):
            self.assertEqual(self.kinds("why", snapshot, "--only", word), ["ets_table"])
        self.assertEqual(self.kinds("why", snapshot, "--only", "slices", "--only", "Shop.Cache"), ["ets_table", "pinned_binary"])
        self.assertEqual(self.kinds("why", snapshot, "--only", "slices", "--ignore", "token_cache"), [])

        run("why", snapshot, "--fail-on", "problem", "--ignore", "slices")
        run("why", snapshot, "--fail-on", "suspect", "--ignore", "slices", status=3)

        text = run("why", snapshot, "--check", "--only", "init").stdout
        self.assertIn("Nothing stands out among the findings that were chosen", text)
        self.assertRegex(text, r"\d findings are left out by --only")
        self.assertNotIn("No problems", text)
        self.assertGreaterEqual(query("why", snapshot, "--only", "init")["left_out_count"], 2)

    def test_an_application_has_its_processes_and_their_tables(self):
        node = self.node()
        join = "group_leader(element(2, process_info(whereis(kernel_sup), group_leader)), self())"
        node.ask(f"incident:in_process(fun() -> {join}, pinned_binary:start(default, 10 bsl 20), {ROWS.replace('NAME', 'cache')} end)")
        node.ask("plant:hold(fun() -> length(lists:seq(1, 1500000)) end)")
        self.assertEqual(self.kinds("why", node.pid, "--only", "kernel"), ["ets_table", "pinned_binary"])
        self.assertEqual(self.kinds("why", node.pid, "--ignore", "kernel"), ["garbage"])

    def test_a_misspelt_name_cannot_pass_the_check(self):
        node = self.node()
        self.fails("why", node.pid, "--check", "--only", "slice", status=2, saying="--only slice: there is no such kind or cause")
        self.assertIn("--ignore slice: nothing here has that name", run("why", node.pid, "--ignore", "slice").stderr)

    def test_pastes_and_recordings(self):
        paste = self.folder / "paste"
        paste.write_text("{ok,{128,0,#{system => #{nif_internal => {0,900000,0}}}}}")
        for source in (paste, ROOT / "tests" / "data" / "recording-1"):
            kinds = self.kinds("why", source)
            self.assertEqual(self.kinds("why", source, "--only", kinds[0]), [kind for kind in kinds if kind == kinds[0]])
            self.assertEqual(self.kinds("why", source, "--check", *(f"--ignore={kind}" for kind in kinds)), [])
            self.assertEqual(self.kinds("why", source, "--check", "--threshold", "100G"), [])

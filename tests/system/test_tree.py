"""`tree` agrees with the VM's applications and supervisors, and a module names its largest process."""

from harness import Case, by, on_each_release, query, run


@on_each_release
class Supervision(Case):
    def test_against_the_vm(self):
        node = self.node(self.release)
        node.ask("asked:shop(), Pids = asked:under(shop_sup), [plant:await(P) || P <- Pids], ok")
        counts = node.ask("asked:applications()")
        answer = query("tree", node.pid, "--limit", 0)
        self.assertEqual({row["name"] or "none": row["process_count"] for row in answer["applications"]}, counts)
        memory, table = node.ask("{lists:sum([element(2, process_info(P, memory)) || P <- Pids]), 8 * ets:info(stock, memory)}")
        top, pool = (by("name", answer["subtrees"])[name] for name in ("shop_sup", "pool_sup"))
        self.assertEqual([top[key] for key in ("process_count", "memory_bytes", "table_bytes", "binary_bytes")], [33, memory, table, 2000 * 1000])
        self.assertEqual((pool["parent"], pool["process_count"], by("name", answer["applications"])["shop"]["table_bytes"]), (top["pid"], 31, table))
        self.assertEqual(sum(row["process_count"] for row in answer["branches"] if not row["above"]), sum(counts.values()))


class Views(Case):
    def test_text_a_subtree_and_sql(self):
        node = self.node()
        node.ask("asked:shop()")
        self.assertRegex(run("tree", node.pid).stdout, r"(?s) 35  application shop\n.* 33    shop_sup <.* 31      pool_sup <.* 30        30 gen_server processes of asked:init/1")
        run("snap", node.pid, "-o", snapshot := self.folder / "all")
        below = query("tree", snapshot, "pool_sup")
        self.assertEqual(([row["name"] for row in below["subtrees"]], [row["count"] for row in below["branches"]]), (["pool_sup"], [1, 30]))
        whole = query("tree", snapshot, "--limit", 0)
        for name in ("applications", "subtrees"):
            self.assertEqual(query("sql", snapshot, f"SELECT * FROM {name}")["rows"], whole[name])

    def test_a_module_means_its_largest_process(self):
        node = self.node()
        pids = node.ask("""Pids = [plant:hold(fun() -> put('$initial_call', {'Elixir.Web.FeedLive', mount, 3}), lists:seq(1, N) end, [{message_queue_data, off_heap}])
            || N <- [10, 50000, 100]]""")
        for name in ("Web.FeedLive", "Elixir.Web.FeedLive", "Web.FeedLive.mount/3"):
            answer = query("proc", node.pid, name)
            self.assertEqual(answer["process"]["pid"], pids[1])
            self.assertIn("3 processes began in", answer["warnings"][0])
        node.ask("hd(Pids) ! lists:seq(1, 500000), plant:await(hd(Pids))")
        self.assertEqual(query("proc", node.pid, "Web.FeedLive")["process"]["pid"], pids[0])

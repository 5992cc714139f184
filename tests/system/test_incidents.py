"""Nodes in known trouble."""

from harness import Case, by, on_each_release, query, run


@on_each_release
class Incidents(Case):
    def check_deep_handler(self, source, truth):
        answer = query("proc", source, truth["pid"])
        self.assertTrue(answer["source"]["complete"])
        self.assertEqual(answer["source"]["otp_release"], self.release)
        process = answer["process"]
        self.assertEqual((process["memory_bytes"], process["live_bytes"], process["stack_bytes"]),
                         (truth["process_bytes"], truth["live_bytes"], truth["stack_bytes"]))
        self.assertLessEqual(truth["current"].items(), process["current"].items())
        [walk] = [frame for frame in answer["stack"] if frame["function"] == "walk"]
        self.assertLessEqual({**truth["holder"], "repeat": 200, "retained_bytes": truth["live_bytes"]}.items(), walk.items())
        self.assertTrue(walk["file"].endswith("deep_handler.erl"))
        self.assertEqual(answer["holders"][0]["shape"], "[%Blueprint.Input.Field{}]")
        shapes = by("shape", answer["shapes"])
        for module, count in truth["structs"].items():
            self.assertEqual(shapes[f"%{module.removeprefix('Elixir.')}{{}}"]["count"], count)
        finding = query("why", source)["findings"][0]
        self.assertEqual((finding["kind"], finding["pid"], finding["bytes"], finding["frame"]["line"]),
                         ("process_heap", truth["pid"], truth["process_bytes"], truth["holder"]["line"]))

    def test_deep_handler(self):
        node = self.node(self.release)
        truth = node.incident("deep_handler")
        self.check_deep_handler(node.pid, truth)
        run("snap", node.pid, "--process", truth["pid"], "-o", self.folder / "one.snap")
        node.close()
        self.check_deep_handler(self.folder / "one.snap", truth)

    def test_mailbox_flood(self):
        for variant in ("on_heap", "off_heap"):
            with self.subTest(variant):
                node = self.node(self.release)
                truth = node.incident("mailbox_flood", variant)
                answer = query("proc", node.pid, "event_sink")
                self.assertEqual((answer["process"]["memory_bytes"], answer["process"]["message_count"]),
                                 (truth["process_bytes"], truth["message_queue_len"]))
                self.assertEqual([(row["shape"], row["count"], row["senders"]) for row in answer["mailbox"]],
                                 [(f"{{'$gen_cast',{{{kind['tag']},_,_}}}}", kind["count"], [kind["sender"]])
                                  for kind in truth["messages"]])
                self.assertEqual(sum(row["retained_bytes"] for row in answer["mailbox"]), answer["process"]["mailbox_bytes"])
                [finding] = query("why", node.pid, "--check", status=3)["findings"]
                self.assertEqual((finding["kind"], finding["severity"], finding["pid"]), ("mailbox", "problem", truth["pid"]))
                self.assertIn(f"blocked in a call to {truth['blocked_on']}", finding["evidence"][0])

    def test_fresh_and_healthy_nodes_have_no_problem(self):
        node = self.node(self.release)
        self.assertEqual(query("why", node.pid, "--check")["findings"], [])
        node.incident("healthy")
        self.assertRegex(run(node.pid, "--check").stdout, "No problems|No waste")

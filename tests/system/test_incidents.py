"""Nodes in known trouble."""

from harness import MIB, Case, by, erl_pid, findings, on_some_releases, query, run


@on_some_releases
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
        finding = findings(query("why", source))[0]
        self.assertEqual((finding["kind"], finding["pid"], finding["frame"]["line"]), ("process_heap", truth["pid"], truth["holder"]["line"]))
        self.check_resident(finding, truth["live_bytes"], truth["process_bytes"])

    def test_deep_handler(self):
        node = self.node(self.release)
        truth = node.incident("deep_handler", megabytes=20)
        finding = self.verdict(node.pid)[0]
        self.assertEqual((finding["cause"], finding["suspect"]), ("oversized_job", True))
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
                [finding] = self.verdict(node.pid)
                self.assertEqual((finding["kind"], finding["severity"], finding["pid"]), ("mailbox", "problem", truth["pid"]))
                self.assertEqual((finding["cause"], finding["root_pid"]), ("blocked_in_call", truth["blocked_on"]))

    def test_fresh_and_healthy_nodes_have_no_problem(self):
        node = self.node(self.release)
        self.assertEqual(self.verdict(node.pid, "--check"), [])
        node.incident("healthy")
        self.verdict(node.pid, "--check")

    def first_finding(self, name, variant="default", flags=(), megabytes=20):
        node = self.node(self.release, flags)
        truth = node.incident(name, variant, megabytes)
        finding = self.verdict(node.pid)[0]
        return node, truth, finding, (finding["kind"], finding["severity"], finding["pid"])

    def test_pinned_binary(self):
        _, truth, finding, verdict = self.first_finding("pinned_binary")
        self.assertEqual((verdict, finding["path"], finding["bytes"]), (("pinned_binary", "problem", truth["pid"]), "state.auth.token",
                                                                        truth["binary_bytes"] - truth["slice_bytes"]))

    def test_dead_binaries(self):
        _, truth, finding, verdict = self.first_finding("dead_binaries")
        self.assertEqual((verdict, finding["bytes"]), (("dead_binaries", "problem", truth["pid"]), truth["dead_bytes"]))

    def test_ets_runaway(self):
        node, truth, finding, verdict = self.first_finding("ets_runaway")
        self.assertEqual((verdict, finding["table"]), (("ets_table", "info", truth["pid"]), "query_cache"))
        blobs = self.verdict(node.pid)[1]
        self.assertEqual((blobs["table"], blobs["bytes"]), ("thumbnails", truth["blobs"]["ets_bytes"] + truth["blobs"]["binary_bytes"]))

    def test_fragmentation(self):
        _, truth, finding, verdict = self.first_finding("fragmentation", megabytes=30)
        self.assertEqual(verdict, ("fragmentation", "problem", truth["pid"]))
        self.assertAlmostEqual(finding["bytes"], 30 * MIB, delta=4 * MIB)

    def test_nif_thread_leak(self):
        _, _, finding, _ = self.first_finding("nif_thread_leak")
        self.assertEqual((finding["kind"], finding["cause"]), ("native", "native_leak"))
        self.assertRegex("\n".join(finding["evidence"]), r"(?s)1.5 KiB from enif_alloc, on a NIF's own.*3.9 KiB from malloc.*nif_thread_leak.so")

    def test_timers(self):
        for variant in ("timers", "timer_swarm"):
            with self.subTest(variant):
                _, truth, finding, verdict = self.first_finding("process_gap", variant, megabytes=10)
                self.assertEqual(verdict, ("timers", "problem", truth["pid"]))
                self.assertIn(f"{truth['timers']:,} with", " ".join(finding["evidence"]))
                self.assertAlmostEqual(finding["bytes"] / truth["hidden_bytes"], 1, delta=0.06)

    def test_zombies(self):
        _, truth, finding, verdict = self.first_finding("process_gap", "zombie")
        self.assertEqual((verdict[:2], finding["process_count"]), (("ownerless_heap", "problem"), 4))
        self.assertIn(finding["pid"], truth["dead_pids"])
        self.assertEqual(finding["frame"]["function"], "open_nif")
        self.assertAlmostEqual(finding["bytes"] / truth["hidden_bytes"], 1, delta=0.02)

    def test_nif_environments(self):
        _, truth, finding, verdict = self.first_finding("process_gap", "nif_env")
        self.assertEqual((verdict, finding["certainty"]), (("ownerless_heap", "problem", None), "inferred"))
        self.assertRegex("\n".join(finding["evidence"]), rf"(?s){truth['environments']} blocks.*process_gap.so")

    def test_process_table(self):
        _, truth, finding, _ = self.first_finding("process_gap", "proc_table", ["+P", "2000000"])
        self.assertEqual((finding["kind"], finding["bytes"]), ("preallocated", truth["hidden_bytes"]))

    def test_many_processes(self):
        _, truth, finding, _ = self.first_finding("many_procs", megabytes=3)
        self.assertEqual((finding["kind"], finding["bytes"]), ("process_count", truth["servers_bytes"]))

    def test_sudden_spike(self):
        node = self.node(self.release)
        pid = node.incident("sudden_spike")["pid"]
        node.ask(f"stores:hurry({erl_pid(pid)}, {{fetch_all, 20 bsl 20}}, 20 bsl 20)")
        finding = self.verdict(node.pid)[0]
        self.assertEqual((finding["kind"], finding["pid"], finding["frame"]["function"]), ("process_heap", pid, "paginate"))

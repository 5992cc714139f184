"""The reader, with the VM's own answers as the oracle."""

import random
from pathlib import Path

from harness import IS_LONG, Case, by, erl_pid, on_each_release, query, run, wait_for


@on_each_release
class Reader(Case):
    stack_flags = ([], ["+JPperf", "map"])  # the second adds frame pointers

    def check_sizes(self, node, plants):
        # Read first: asking the VM moves messages along their queues.
        answer = query("procs", node.pid, "--limit", 0)
        self.assertEqual(answer["warnings"], [])
        rows = by("pid", answer["processes"])
        for name, pid in plants.items():
            with self.subTest(name):
                truth, row = node.ask(f"plant:truth({erl_pid(pid)})"), rows[pid]
                self.assertEqual(
                    [row[key] for key in ("memory_bytes", "message_count", "link_count", "monitored_by_count", "name")],
                    [truth["memory"], truth["message_queue_len"], truth["links"], truth["monitored_by"],
                     truth["registered_name"] or None])
                if name == "appending":  # Debian's OTP 25 leaves these out of its answer
                    self.assertGreaterEqual(row["binary_bytes"], max(truth["binary"], 4000))
                elif not truth["message_queue_len"]:
                    self.assertEqual(row["binary_bytes"], truth["binary"])
        return rows

    def test_sizes_equal_the_vms(self):
        node = self.node(self.release)
        plants = node.ask("plant:zoo()")
        rows = self.check_sizes(node, plants)
        self.assertEqual(rows[plants["hibernating"]]["status"], "hibernating")
        self.assertEqual(rows[plants["many_arguments"]]["status"], "suspended")
        self.assertEqual(len(rows), node.ask("erlang:system_info(process_count)"))
        for name, pid in plants.items():
            if not rows[pid]["message_count"]:
                with self.subTest(name):
                    self.assertEqual(rows[pid]["live_bytes"], node.ask(f"plant:live({erl_pid(pid)})"))

    def test_system_processes_equal_the_vms(self):
        node = self.node(self.release)
        named = node.ask("maps:from_list([{N, whereis(N)} || N <- [init, application_controller, kernel_sup,"
                         " file_server_2, logger, global_name_server, rex, erts_code_purger]])")
        node.ask("plant:truth(self()), ok")
        self.check_sizes(node, named)

    def test_a_snapshot_gives_the_same_answers(self):
        node = self.node(self.release)
        plants = node.ask("plant:zoo()")
        live = by("pid", query("procs", node.pid, "--limit", 0)["processes"])
        for flags in ([], ["--freeze"]):
            run("snap", node.pid, "-o", self.folder / "node.snap", *flags)
            answer = query("procs", self.folder / "node.snap", "--limit", 0)
            self.assertEqual(answer["source"]["consistent"], bool(flags))
            stored = by("pid", answer["processes"])
            for pid in plants.values():
                self.assertEqual(stored[pid], live[pid])
        for name in ("dictionary", "binaries", "hibernating", "off_heap_in_transit", "many_arguments"):
            run("snap", node.pid, "--process", plants[name], "-o", self.folder / "one.snap")
            answers = [query("proc", source, plants[name], "--show-data") for source in (node.pid, self.folder / "one.snap")]
            for key in ("process", "stack", "holders", "shapes", "mailbox"):
                self.assertEqual(answers[0][key], answers[1][key])

    def test_stack_has_files_and_lines(self):
        for flags in self.stack_flags:
            node = self.node(self.release, flags)
            self.addCleanup(Path(f"/tmp/perf-{node.pid}.map").unlink, missing_ok=True)
            pid = node.ask("plant:chain()")
            frames = [{key: frame[key] for key in ("module", "function", "arity", "file", "line")}
                      for frame in query("proc", node.pid, pid)["stack"]]
            self.assertEqual(frames, node.ask(f"plant:stack_of({erl_pid(pid)})"))
            self.assertEqual(len(frames), 5)

    def test_after_changes_of_code(self):
        """Deleting a module that does not exist begins a change and abandons it, which leaves a table of modules half made."""
        node = self.node(self.release)
        pid = node.ask("plant:hold(fun() -> ok end)")
        stack = query("proc", node.pid, pid)["stack"]
        self.assertTrue(stack)
        load, delete, purge, abandon = ("code:purge({0}), code:load_file({0})", "code:purge({0}), code:delete({0})", "code:purge({0})",
                                        "undefined = erlang:delete_module(absent)")
        modules = ["session", "busy", "work"]
        chance = random.Random(self.release)
        rounds = [[(load, "session"), (load, "busy"), (delete, "session"), (purge, "session"), (delete, "busy"), (abandon, "")],
                  [(load, "session")] * 5, [(purge, "session")]]
        rounds += [[(chance.choice([load, delete, purge, abandon]), chance.choice(modules)) for _ in range(3)] for _ in range(60 if IS_LONG else 1)]
        for steps in rounds:
            node.ask("".join(step.format(module) + ", " for step, module in steps) + "ok")
            self.assertEqual(query("proc", node.pid, pid)["stack"], stack, steps)
            truth = node.ask("[[M, erlang:module_loaded(M) and erlang:check_old_code(M)] || M <- erlang:loaded()]")
            self.assertEqual({row["name"]: row["old_code"] for row in query("memory", node.pid, "--limit", 0)["modules"]}, dict(truth), steps)

    def test_mutual_recursion_is_folded(self):
        node = self.node(self.release)
        stack = query("proc", node.pid, node.ask("plant:deep(2000)"))["stack"]
        self.assertEqual([(frame["function"], frame["repeat"], frame["retained_bytes"]) for frame in stack if frame["repeat"] > 1],
                         [("pong", 1000, 0), ("ping", 1000, 1000 * 24)])

    def test_every_part_of_a_mailbox(self):
        node = self.node(self.release)
        plants, sender = node.ask("{plant:zoo(), self()}")
        for name in ("on_heap_seen", "on_heap_in_transit", "off_heap_seen", "off_heap_in_transit"):
            mailbox = query("proc", node.pid, plants[name])["mailbox"]
            self.assertEqual({row["shape"]: (row["count"], row["senders"]) for row in mailbox},
                             {"ping": (10, [sender]), "{small,_}": (10, [sender]), "{large,_}": (10, [sender]),
                              "{by_alias,_}": (2, [sender])})
        pid = node.ask("plant:contended()")
        [row] = query("proc", node.pid, pid)["mailbox"]
        # process_info does not see what is still in the senders' buffers, so it is no oracle here.
        self.assertEqual((row["count"], len(row["senders"]), row["retained_bytes"]), (160000, 8, 160000 * (88 + 32)))

    def test_priority_messages(self):
        if self.release < 28:
            self.skipTest("OTP 28 added them")
        node = self.node(self.release)
        pid = node.ask("""Me = self(), P = plant:hold(fun() -> Me ! {alias, alias([priority])} end),
            Urgent = fun(N) -> receive {alias, A} = M -> Me ! M, erlang:send(A, {urgent, lists:seq(1, N)}, [priority]) end end,
            P ! first, Urgent(500), Urgent(5), timer:sleep(20), plant:await(P)""")
        self.assertEqual([(row["shape"], row["count"]) for row in query("proc", node.pid, pid)["mailbox"]],
                         [("{urgent,_}", 2), ("first", 1)])
        self.check_sizes(node, {"priority": pid})

    def test_other_nodes(self):
        node, far = self.distributed(self.release, "near", "far")
        plants = node.ask("""
            Far = spawn('far@127.0.0.1', plant, idle, [x]),
            Tied = plant:hold(fun() -> link(Far), monitor(process, Far), monitor_node(node(Far), true),
                                       monitor(process, {init, node(Far)}) end),
            Sink = plant:hold(fun() -> register(sink, self()) end),
            #{tied => Tied, sink => Sink}""")
        node.ask("erlang:suspend_process(Sink)")
        sent = """[{job, N, #{'__struct__' => 'Elixir.Job', id => N}, {}, #{}, "text", 1.5, 1 bsl 70, <<1:9>>,
                    binary:copy(<<"x">>, 20000 * N), fun lists:map/2, maps:from_list([{K, K} || K <- lists:seq(1, 40)])}
                   || N <- lists:seq(1, 5)]"""
        far.ask(f"[{{sink, 'near@127.0.0.1'}} ! M || M <- {sent} ++ [{{who, self(), make_ref()}}]],"
                " rpc:call('near@127.0.0.1', erlang, node, [])")
        mailbox = query("proc", node.pid, "sink")["mailbox"]
        self.assertEqual([(row["shape"], row["count"], row["senders"]) for row in mailbox],
                         [("{job,_,%Job{},_,_,_,_,_,_,_,_,_}", 5, ["far@127.0.0.1"]), ("{who,_,_}", 1, ["far@127.0.0.1"])])
        run("export", node.pid, "--process", "sink", "--format", "etf", "-o", self.folder / "sink.etf")
        self.check_sizes(node, plants)
        self.assertTrue(node.ask(f"""{{ok, Bytes}} = file:read_file("{self.folder}/sink.etf"),
            {{messages, maps:get(messages, binary_to_term(Bytes))}} =:= process_info(Sink, messages)"""))

    def test_exiting_process(self):
        node = self.node(self.release, ["+S", "1:1"])
        pid, _ = node.ask("plant:exiting()")
        row = wait_for(lambda: (row := query("proc", node.pid, pid)["process"])["status"] == "exiting" and row)
        self.assertGreater(row["memory_bytes"], 16000)

    def test_native_code_makes_live_bytes_unknown(self):
        node = self.node(self.release)
        answer = query("proc", node.pid, node.ask("plant:in_dirty_nif()"))
        self.assertIsNone(answer["process"]["live_bytes"])
        self.assertEqual(answer["holders"][0]["retained_bytes"], 5000 * 16)

    def test_pids_after_the_table_wraps(self):
        node = self.node(self.release, ["+P", "2000"])
        pid = node.ask("[begin {_, R} = spawn_monitor(fun erlang:self/0), receive {_, R, _, _, _} -> ok end end"
                       " || _ <- lists:seq(1, 40000)], plant:hold(fun() -> register(late, self()) end)")
        self.assertEqual(query("proc", node.pid, "late")["process"]["pid"], pid)

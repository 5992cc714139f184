"""Real programs."""

import json
import subprocess

from harness import CACHE, MIB, ROOT, Case, by, free_port, query, run, wait_for


class RealPrograms(Case):
    def start(self, *arguments, **options):
        program = self.enterContext(subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options))
        return json.loads(next(line for line in program.stdout if line.startswith("READY "))[len("READY "):])

    def test_rabbitmq_with_a_backlog(self):
        broker = self.start(ROOT / "tests" / "incidents" / "rabbitmq-node", "--messages", "40000",
                            "--epmd-port", str(free_port()), "--packages", CACHE / "rabbitmq",
                            env={"PATH": "/usr/bin:/bin"})

        def find_queue():
            [finding] = [found for found in self.verdict(broker["os_pid"]) if found["kind"] == "process_heap"]
            return finding if "process_next_msg" not in finding["path"] else None

        # The path changes when the queue hibernates.
        finding = wait_for(find_queue, 60)
        self.assertRegex(finding["evidence"][1], r"^the largest shapes: \{msg_status,[_,]+\} \([\d,]{6} terms")
        queue = query("proc", broker["os_pid"], finding["pid"], "--path", finding["path"])
        self.assertRegex(queue["process"]["initial_call"]["module"], "rabbit_(prequeue|amqqueue_process)")
        self.assertEqual(query("procs", broker["os_pid"])["processes"][0]["pid"], finding["pid"])
        self.assertGreater(queue["holders"][0]["retained_bytes"], 25 * MIB)
        self.assertGreater(max(row["count"] for row in queue["shapes"] if row["shape"].startswith("{msg_status,")), 25000)

    def test_idle_rabbitmq_has_no_problem(self):
        broker = self.start(ROOT / "tests" / "incidents" / "rabbitmq-node", "--messages", "0",
                            "--epmd-port", str(free_port()), "--packages", CACHE / "rabbitmq",
                            env={"PATH": "/usr/bin:/bin"})
        self.verdict(broker["os_pid"], "--check")

    def test_elixir_application(self):
        app = self.start("/usr/bin/elixir", ROOT / "tests" / "fixtures" / "shop.exs", env={"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "LANG": "C.UTF-8"})
        text = run(app["os_pid"]).stdout
        self.assertIn("Shop.Sessions", text)
        self.assertIn("%{integer => %Shop.Session{}} at state.sessions", text)
        answer = query("proc", app["os_pid"], "Shop.Sessions")
        self.assertEqual((answer["process"]["name"], answer["process"]["memory_bytes"]), ("Elixir.Shop.Sessions", app["memory"]))
        shapes = by("shape", answer["shapes"])
        self.assertEqual((shapes["%Shop.Session{}"]["count"], shapes["%Shop.Item{}"]["count"]), (20000, 60000))
        self.assertEqual(by("path", answer["holders"])["state.sessions[*].cart"]["shape"], "[%Shop.Item{}]")

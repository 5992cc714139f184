"""What `trace` prints of allocations that repeat, and how it ends."""

import json
import re
import subprocess

from harness import MIB, ROOT, Case, command, environment, run

START = (ROOT / "tests" / "data" / "format-1.trace").read_text().splitlines()[0]


def allocation(seconds, function, megabytes=10, event="allocation"):
    return json.dumps({"event": event, "time_ms": int(seconds * 1000), "size_bytes": megabytes * MIB, "type": "binary", "allocator": "binary",
                       "pid": "<0.9.0>", "stack": [{"module": "shop", "function": function, "arity": 1}]}, separators=(",", ":"))


class Folding(Case):
    def printed(self, events, *flags):
        (self.folder / "a.trace").write_text("\n".join([START, *events]) + "\n")
        return run("trace", self.folder / "a.trace", *flags).stdout

    def test_each_allocation_is_counted_once(self):
        events = [allocation(number / 10, "upload" if number % 3 else "export") for number in range(3000)]
        text = self.printed(events)
        self.assertEqual((text.count("shop:export/1"), text.count("shop:upload/1")), (1, 1))
        self.assertLess(len(text.splitlines()), 30)
        for site, count in [(1, 1000), (2, 2000)]:
            told = re.findall(rf"site {site} again: (?:.* in ([\d,]+) allocations)?", text)
            self.assertEqual(1 + sum(int(number.replace(",", "") or 1) for number in told), count)
        self.assertEqual(self.printed(events, "--limit", "0").count("shop:"), 3000)
        self.assertEqual(self.printed(events, "--json").count('"allocation"'), 3000)

    def test_news_is_not_held_back(self):
        text = self.printed([allocation(0, "export"), allocation(0.1, "export", 40), allocation(0.2, "upload"), allocation(9, "export"),
                             allocation(9.1, "export", event="failed_allocation"), allocation(9.2, "export", event="failed_allocation")])
        self.assertEqual(re.findall(r"^(\S+) s  (site 1 again: \S+|FAILED|10.0)", text, re.MULTILINE),
                         [("0.0", "10.0"), ("0.1", "site 1 again: 40.0"), ("0.2", "10.0"), ("9.0", "site 1 again: 10.0"),
                          ("9.1", "FAILED"), ("9.2", "FAILED")])

    def test_each_burst_is_told_as_it_begins(self):
        text = self.printed([allocation(start + number / 5, "export") for start in (0, 30, 60) for number in range(100)])
        self.assertLessEqual({"30.0", "60.0"}, set(re.findall(r"^(\S+) s  site 1 again", text, re.MULTILINE)))

    def test_the_last_repeats_come_without_another_event(self):
        node = self.node()
        with subprocess.Popen(command("trace", node.pid, "--type", "binary", "--for", "120s"), stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL, encoding="utf-8", env=environment()) as trace:
            self.addCleanup(trace.kill)
            self.assertIn("Tracing pid", trace.stdout.readline())
            node.ask("[byte_size(binary:copy(<<0:8192>>, 11000)) || _ <- [1, 2]]")
            line = next(line for line in trace.stdout if "again" in line or "By call site" in line)
            trace.terminate()
            self.assertIn("site 1 again: 10.7 MiB", line)
            self.assertRegex(trace.stdout.read(), r"ended after \d?\d\.\d s")


class Status(Case):
    def test_the_commands_failure_is_passed_on(self):
        for script, status in [("", 0), ("exit 2", 2), ("kill -9 $$", 137)]:
            result = run("trace", "--", "sh", "-c", f"erl -noshell -s erlang halt; {script}", status=status, stdin=subprocess.DEVNULL)
            self.assertIn("Tracing pid", result.stdout)
        self.assertIn("started no Erlang VM", run("trace", "--", "sh", "-c", "exit 5", status=5).stderr)

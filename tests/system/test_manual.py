"""The links of the manual lead somewhere, and the commands in its guides work as they are shown."""

import json
import os
import re
import shlex
import shutil
import subprocess
import unittest

from harness import NEWEST, PLAIN_BEAMHEAP, ROOT, Case, bin_folder, run
from test_core import gcore, small_node

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("tests/*/*.md")])
GUIDES = [ROOT / "README.md", *sorted(ROOT.glob("docs/guides/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# beamheap as the command of a line, of a finding's Next, or of a program that runs it somewhere else.
COMMAND = re.compile(r"^(?:\$ |  Next: |sudo |.*\| |docker exec \w+ |docker run .* /|kubectl exec .* -- )?beamheap(?= |$)(.*)")


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)}


class Links(unittest.TestCase):
    def test_each_link_leads_to_a_file_and_a_heading(self):
        for page in PAGES:
            for link in links(page):
                with self.subTest(page=page.name, link=link):
                    path, _, anchor = link.partition("#")
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_the_index_has_every_page(self):
        listed = {ROOT / "docs" / link for link in links(ROOT / "docs" / "README.md")}
        self.assertEqual(listed, set(ROOT.glob("docs/*/*.md")))

    def test_the_pages_that_the_code_names_exist(self):
        found = subprocess.run(["grep", "-rIohE", "--exclude-dir=node_modules", r"\bdocs/[a-z/-]+\.md", "src", "probe", "grant", "beam", "web/src",
                                "tests", "tools", "bench", "packaging"], cwd=ROOT, capture_output=True, text=True, check=True).stdout.split()
        self.assertEqual([path for path in found if not (ROOT / path).exists()], [])


def examples(page):
    """The arguments of each command in the code blocks of a page, with the output that the page shows for it."""
    text = page.read_text().replace("\\\n", " ")
    blocks = [body for language, body in FENCED.findall(text) if not language] + re.findall(r"^    (\S.*\n)", FENCED.sub("", text), re.MULTILINE)
    for block in blocks:
        for line in block.splitlines():
            # A Next command without the command that printed it is about a node that the page does not name.
            if (found := COMMAND.match(line)) and (block.startswith("$ ") or "Next:" not in line):
                words = shlex.split(found[1], comments=True)
                end = min([words.index(mark) for mark in (">", "|", "||") if mark in words], default=None)
                yield line, words[:end], block if line.startswith("$ ") else ""


def landmarks(output):
    """What does not change with the size of a node: the kinds and causes, and the headings of tables."""
    return {" ".join(line.split()) for line in re.findall(r"^  Kind: [\w, ]*\w|^ +[A-Z]{3}[A-Z ]+$", output, re.MULTILINE)}


class Guides(Case):
    """The plain build runs these, since there are many, and other tests run each command under the sanitizers."""

    def check(self, pages, stand_ins):
        for page in pages:
            found = list(examples(page))
            self.assertTrue(found, page)
            for line, words, shown in found:
                with self.subTest(page=page.name, line=line):
                    self.check_command(line, [stand_ins.get(word, word) for word in words], shown)

    def check_command(self, line, words, shown):
        for flag, seconds in (("--over", "1s"), ("--for", "300ms"), ("--every", "100ms")):
            if flag in words:
                words[words.index(flag) + 1] = seconds
        if words[:1] == ["watch"] or words[:1] == ["trace"] and str(words[1]).isdigit() and "--for" not in words:
            words += ["--for", "300ms"]
        piped = {"ssh": "erl_crash.dump", "xclip": "allocations.txt"}.get(line.split()[0])
        # The output of `snap -o -` is no text.
        result = run(*words, program=PLAIN_BEAMHEAP, cwd=self.folder, status=None, errors="replace",
                     input=(self.folder / piped).read_text(errors="replace") if piped else "")
        self.assertIn(result.returncode, (0, 3) if "--check" in words else (0,), result.stderr)
        # A watch that is cut this short need not see growth.
        if "--over" not in words:
            self.assertLessEqual(landmarks(shown), landmarks(result.stdout), result.stdout)

    def incident(self, name, megabytes):
        node = self.node()
        truth = node.incident(name, megabytes=megabytes)
        return node.pid, truth.get("pid")

    def snap(self, pid, *names):
        run("snap", pid, "-o", self.folder / names[0], program=PLAIN_BEAMHEAP)
        for name in names[1:]:
            shutil.copy(self.folder / names[0], self.folder / name)

    def elixir(self, mistake):
        program = self.enterContext(subprocess.Popen(
            ["/usr/bin/elixir", "--erl", "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none", ROOT / "tests" / "fixtures" / "mistakes.exs", mistake],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env={"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "LANG": "C.UTF-8"}))
        return json.loads(next(line for line in program.stdout if line.startswith("READY "))[len("READY "):])

    @staticmethod
    def guides(*names):
        return [ROOT / "docs" / "guides" / f"{name}.md" for name in names]

    def test_first_steps(self):
        table, _ = self.incident("ets_runaway", 10)
        deep, handler = self.incident("deep_handler", 2)
        self.check(self.guides("growing"), {
            "4121": table, "myapp": table, "28639": table, "29513": deep, "<0.84.0>": handler, "30382": self.incident("pinned_binary", 20)[0],
            "29575": self.incident("fragmentation", 30)[0], "30297": self.incident("nif_thread_leak", 20)[0]})

    def test_phoenix(self):
        views, tasks, stores = (self.elixir(mistake) for mistake in ("assigns", "task", "stores"))
        self.snap(stores["os_pid"], "slices.snap", "lag.snap", "cache.snap")
        (self.folder / "_build").mkdir()
        self.check(self.guides("phoenix"), {"myapp": views["os_pid"], "18631": views["os_pid"], "22906": views["os_pid"], "<0.2132.0>": views["pid"],
                                            "19562": tasks["os_pid"], "<0.1550.0>": stores["pid"]})

    def test_rabbitmq(self):
        node = self.node()
        node.ask("""Test = self(), spawn(fun() ->
            put('$initial_call', {rabbit_prequeue, init, 1}),
            put(process_name, {rabbit_amqqueue_process, {resource, <<"/">>, queue, <<"orders">>}}),
            Messages = [{msg_status, N, iolist_to_binary(io_lib:format("message-~9..0b-~1000c", [N, $x]))} || N <- lists:seq(1, 100)],
            Bulk = [binary:copy(<<N>>, 100000) || N <- lists:seq(1, 200)],
            erlang:garbage_collect(),
            Test ! full,
            receive stop -> {Messages, Bulk} end
        end), receive full -> ok end""")
        self.check(self.guides("rabbitmq"), {"rabbit": node.pid, "23560": node.pid})

    def test_the_others(self):
        """Any new guide is among these. Those of the package have no commands of ours, and test_projects runs their code."""
        pages = [page for page in GUIDES if page not in self.guides("growing", "phoenix", "rabbitmq", "install", "package", "tests")]
        dump = self.folder / "erl_crash.dump"
        node, dying = self.node(), self.enterContext(small_node(NEWEST, {"ERL_CRASH_DUMP": str(dump), "ERL_CRASH_DUMP_SECONDS": "-1"},
                                                                stderr=subprocess.DEVNULL))
        for each in (node, dying):
            each.ask("register('Elixir.MyApp.Cache', spawn(timer, sleep, [infinity]))")
        node.incident("pinned_binary", megabytes=20)
        (self.folder / "allocations.txt").write_text(node.ask('iolist_to_binary(io_lib:format("~p", [instrument:allocations()]))'))
        self.snap(node.pid, "full.snap", "before-deploy.snap", "after.snap")
        run("trace", node.pid, "--leaks", "--for", "100ms", "-o", self.folder / "leaks.trace", program=PLAIN_BEAMHEAP)
        gcore(dying.pid, self.folder).rename(self.folder / "core.4121")
        (self.folder / "beam.smp").symlink_to(os.readlink(f"/proc/{dying.pid}/exe"))
        print('erlang:halt("asked for")', file=dying.process.stdin, flush=True)
        dying.process.wait(120)
        subprocess.run(["gzip", "-1k", dump], check=True)
        shutil.copytree(ROOT / "tests" / "data" / "recording-2", self.folder / "recording")
        mix = self.folder / "mix"
        mix.write_text(f'#!/bin/sh\nexec {bin_folder(node.release) / "erl"} +S 1 -noshell -s erlang halt\n')
        mix.chmod(0o755)
        self.check(pages, {**dict.fromkeys(["4121", "myapp", "48213", "1", "30382"], node.pid), "mix": mix, "$rows": "rows",
                           "/var/lib/prometheus/node-exporter/myapp.prom": "myapp.prom"})

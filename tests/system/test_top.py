"""`top` in a real terminal, and into a pipe."""

import json
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

from harness import NEWEST, RELEASES, Case, Node, by, command, environment, query, run, wait_for

HOSTILE = "[27, $], $0, $;, $p, $w, $n, 7, 27, $[, $2, $J, 16#65E5, 16#672C, 16#202E, 10]"
# A comparison does not yield, and this one has 2^60 steps.
SWELL = ("spawn(fun() -> ets:new(swelling, [named_table]),"
         "(fun Add(N) -> ets:insert(swelling, {N, {entry, N, N}}), timer:sleep(2), Add(N + 1) end)(0) end)")


class Terminal:
    """A tmux of our own, whose one window runs a shell script."""

    def __init__(self, case, *arguments, size=(120, 30), variables=""):
        self.folder = case.folder
        top = shlex.join(command("top", *arguments, "--every", "100ms"))
        script = (f"ulimit -c 0; stty -g > before; {variables} sh -c 'echo $$ > pid; exec \"$@\"' - {top} 2> errors; status=$?;"
                  "stty -g > after; echo status $status; exec cat")
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "-c", self.folder, "sh", "-c", f"trap : INT; {script}")
        # tmux ends with its window. A hang-up instead would bring a SIGCONT, which can leave LeakSanitizer spinning.
        case.addCleanup(os.killpg, int(self.tmux("display-message", "-p", "#{pane_pid}")), signal.SIGKILL)

    def tmux(self, *arguments):
        clean = {key: value for key, value in environment(LC_ALL="C.UTF-8").items() if key not in ("NO_COLOR", "TMUX")}
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", self.folder / "tmux", *map(str, arguments)],
                              env=clean, check=True, capture_output=True, encoding="utf-8").stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def shows(self, pattern, *flags):
        try:
            return wait_for(lambda: re.search(pattern, self.tmux("capture-pane", "-p", *flags), re.MULTILINE | re.DOTALL)).string
        except AssertionError:
            raise AssertionError(f"no {pattern} in:\n{self.tmux('capture-pane', '-p')}{self.read('errors')}") from None

    def read(self, name):
        return (self.folder / name).read_text()

    def state(self, template):
        return self.tmux("display-message", "-p", template).strip()

    def ends_tidily(self, status):
        self.shows(f"status {status}$")
        assert self.state("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}") == "0 1 0"
        assert self.read("before") == self.read("after")
        assert "Sanitizer" not in self.read("errors") and "runtime error" not in self.read("errors"), self.read("errors")


class Shared(Case):
    @classmethod
    def setUpClass(cls):
        cls.vm = cls.enterClassContext(Node(NEWEST))
        cls.store = cls.vm.ask("grower:start(store, 100000)")
        cls.sink = cls.vm.ask("Sink = spawn(fun() -> register(sink, self()), receive never -> ok end end),"
                              "[Sink ! {job, N} || N <- lists:seq(1, 3000)], Sink")
        cls.vm.ask(f"grower:crowd(200), grower:start(list_to_atom({HOSTILE}), 50000), {SWELL}")


class Screen(Shared):
    def test_views_sorting_filtering_and_descent(self):
        top = Terminal(self, self.vm.pid)
        top.shows(rf"\[2 Processes\][^\n]*\n[^\n]*SIZE[^\n]*\n[^\n]*{self.store} +store +gen_server:loop")
        top.press("Enter")
        top.shows(r"Stack, innermost first.*gen_server:loop.*Holders.* state .* \.events +\[\{event,_,_\}\]")
        top.press("BSpace", "s", "s")
        top.shows(rf"by messages[^\n]*\n[^\n]*\n[^\n]*3,000 +{self.sink} +sink")
        top.press("/", "STOR", "Enter")
        self.assertNotIn("sink", top.shows(r'matching "STOR".*store'))
        top.press("3", "/", "grower:sink", "Enter")
        top.shows(r"\[3 Groups\].* 200 +<0[0-9.]+> +grower:sink/0")
        top.press("Enter", "End")
        self.assertNotIn("store", top.shows(r"\[2 Processes\].*of grower:sink/0.*\(grower:sink/0\)"))
        top.press("4", "s")
        top.shows(r"\[4 Tables\] by growth[^\n]*\n[^\n]*\n[^\n]* \+\d[^\n]*swelling")
        top.press("Enter")
        top.shows(r"swelling #Ref.*\{integer,\{entry,_,_\}\}")
        top.press("BSpace", "t")
        top.shows(r"Applications.*kernel")
        top.press("BSpace", "1")
        top.shows(r"\[1 Ledger\].*MiB[^\n]*heap_live +data that processes can reach")
        top.press("?")
        top.shows("sort by the next column")
        top.press("Escape")
        top.shows(r"\[1 Ledger\]")
        top.press("q")
        top.ends_tidily(0)

    def test_small_windows_and_resizing(self):
        top = Terminal(self, self.vm.pid, size=(30, 4))
        self.assertNotIn("PID", top.shows(r"^ *SIZE +NAME\n\d\.\d MiB +store\n.*q quit"))
        for width, height in ((1, 1), (5, 2), (200, 3), (2, 50)):
            top.tmux("resize-window", "-x", width, "-y", height)
            top.press("Down", "?", "NPage", "BSpace", "Home")
        top.tmux("resize-window", "-x", 140, "-y", 40)
        lines = top.shows(r"resident.*HEAP +BINARIES +MESSAGES +MSGS/s.*store.*q quit").splitlines()
        self.assertEqual([bool(line) for line in lines], [True] * 40)
        self.assertIn("q quit", lines[-1])
        top.tmux("resize-window", "-x", 60, "-y", 8)
        lines = top.shows(r"SIZE +GROWTH/s +MESSAGES +PID +NAME$.*\? keys  q quit").splitlines()
        self.assertEqual((len(lines), lines[-1]), (8, "? keys  q quit"))
        top.press("C-c")
        top.ends_tidily(0)

    def test_a_hostile_name_is_text_and_keeps_the_columns(self):
        top = Terminal(self, self.vm.pid, size=(150, 20))
        lines = top.shows(r"\\x\{1B\}\]0;pwn\\x\{7\}\\x\{1B\}\[2J日本\\x\{202E\}\\x\{A\}").splitlines()
        [hostile] = [line for line in lines if "pwn" in line]
        [plain] = [line for line in lines if " store " in line]
        self.assertEqual(hostile.index("gen_server:loop") + len("日本"), plain.index("gen_server:loop"))
        self.assertNotIn("pwn", top.state("#{pane_title}"))

    def test_colour_and_no_colour(self):
        yellow = r"\x1b\[(\d+;)*33m"
        top = Terminal(self, self.vm.pid)
        top.press("4")
        top.shows(yellow, "-e")
        self.setUp()
        top = Terminal(self, self.vm.pid, variables="NO_COLOR=1")
        top.press("4")
        self.assertNotRegex(top.shows(r"\+\d[^\n]*swelling", "-e"), r"\x1b\[(\d+;)*3[0-7]m")

    def test_signals_give_the_terminal_back(self):
        for number, status in ((signal.SIGTERM, 0), (signal.SIGQUIT, 128 + signal.SIGQUIT)):
            self.setUp()
            top = Terminal(self, self.vm.pid)
            top.shows("store")
            self.assertEqual(top.state("#{alternate_on} #{cursor_flag}"), "1 0")
            os.kill(int(top.read("pid")), number)
            top.ends_tidily(status)

    def test_without_terminfo_it_prints_plainly(self):
        top = Terminal(self, self.vm.pid, "--for", "300ms", "--limit", 2, size=(150, 100), variables="TERM=unheard-of")
        top.shows("store")
        top.ends_tidily(0)


class Trouble(Case):
    def test_stuck_schedulers_and_then_the_end_of_the_node(self):
        node = self.node(NEWEST, ["+S", "1:1"])
        node.ask("grower:start(store, 50000), busy:start_stuck([])")
        top = Terminal(self, node.pid)
        top.shows(r"stuck [^\n]*\(running\)")
        top.press("Enter")
        top.shows(r"store <.* state .* \.events")
        # This reading waits for seconds, and the keys do not wait for it.
        top.press("BSpace", "/", "stuck", "Enter", "Enter")
        top.shows(r"Reading <0")
        pid = top.read("pid").strip()
        children = Path(f"/proc/{pid}/task/{pid}/children")
        wait_for(children.read_text)
        top.press("BSpace", "1")
        top.shows("heap_live")
        top.press("2")
        top.shows(r"stuck [^\n]*\(running\)")
        node.process.kill()
        top.shows(f"store.*pid {node.pid} exited")
        top.press("q")
        top.ends_tidily(1)
        self.assertIn("exited", top.read("errors"))

    def test_a_stream_ends_with_its_node(self):
        node = self.node()
        with subprocess.Popen(command("top", node.pid, "--json", "--every", "50ms"), env=environment(),
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8") as top:
            json.loads(top.stdout.readline())
            node.process.kill()
            rest, errors = top.communicate()
        self.assertEqual(top.returncode, 1)
        self.assertIn("exited", errors)
        self.assertTrue(all(json.loads(line)["process_count"] > 20 for line in rest.splitlines()))

    def test_sizes_are_the_vms_on_the_oldest_release(self):
        node = self.node(RELEASES[0])
        store = node.ask("grower:start(store, 50000)")
        row = query("top", node.pid, "--for", "1ms")["processes"][0]
        self.assertEqual((row["pid"], row["group"], row["growth_bytes_per_second"]), (store, "grower:init/1", None))
        self.assertEqual(row["heap_bytes"], node.ask("8 * incident:info(whereis(store), total_heap_size)"))


class Plain(Shared):
    def frames(self, *flags):
        top = self.enterContext(subprocess.Popen(command("top", self.vm.pid, "--json", "--every", "50ms", "--limit", 0, *flags),
                                                 env=environment(), stdout=subprocess.PIPE, encoding="utf-8"))
        self.addCleanup(top.terminate)
        return map(json.loads, top.stdout)

    def test_figures_equal_the_vm_and_nothing_is_stopped(self):
        frame = next(frame for frame in self.frames("--sort", "messages") if frame["ledger"])
        self.assertEqual((frame["processes"][0]["pid"], frame["processes"][0]["message_count"]), (self.sink, 3000))
        store = by("pid", frame["processes"])[self.store]
        self.assertEqual((store["name"], store["heap_bytes"], store["growth_bytes_per_second"]),
                         ("store", self.vm.ask("8 * incident:info(whereis(store), total_heap_size)"), 0))
        self.assertEqual(by("name", frame["groups"])["grower:sink/0"]["count"], 200)
        self.assertEqual(by("name", frame["tables"])["ac_tab"]["memory_bytes"], self.vm.ask("incident:ets_bytes(ac_tab)"))
        self.assertGreater(by("name", frame["ledger"])["heap_live"]["bytes"], 150000 * 48)
        self.assertEqual(frame["source"]["paused_total_ms"], 0)

    def test_growth_is_the_change_over_the_window(self):
        frames = self.frames()
        first = next(frames)
        self.addCleanup(self.vm.ask, "[exit(P, kill) || P <- Late], ok")
        self.vm.ask("Late = [spawn(timer, sleep, [infinity]) || _ <- lists:seq(1, 100)], ok")
        frame = next(frame for frame in frames if frame["process_count"] >= first["process_count"] + 100)
        group = by("name", frame["groups"])["timer:sleep/1"]
        self.assertEqual(group["count"], 100)
        self.assertAlmostEqual(group["growth_bytes_per_second"] * frame["over_ms"] / 1000, group["size_bytes"],
                               delta=group["size_bytes"] / 20)

    def test_into_a_pipe_it_prints_one_reading(self):
        text = run("top", self.vm.pid, "--group", "--limit", 3).stdout
        self.assertEqual(text.count(" processes, "), 1)
        self.assertRegex(text, r"STARTED AS\n.* 2 +<0[0-9.]+> +grower:init/1\n")
        self.assertNotIn("\x1b", text + run("top", self.vm.pid, "--for", "1ms").stdout)

    def test_bad_usage(self):
        self.fails("top", self.vm.pid, "--sort", "live", saying="memory, growth", status=2)
        self.fails("top", self.vm.pid, "--every", "1ms", saying="50 ms or more", status=2)
        self.fails("top", __file__, saying="needs a running node", status=2)

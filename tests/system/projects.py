"""New Mix and rebar3 projects outside the checkout, with the code of docs/guides/tests.md in them."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from harness import PLAIN_BEAMHEAP, ROOT, Case, free_port, wait_for
from package import PACKAGE
from test_containers import AS_USER, USER

GUIDE = (ROOT / "docs/guides/tests.md").read_text()
FILES = {name: text for text, name in re.findall(r"```\w+\n((?:#|%%) (\S+)\n.*?)```", GUIDE, re.DOTALL)}
FIXES = re.findall(r"^-(    .*)\n\+(.*)$", GUIDE, re.MULTILINE)
QUIET = "+S 2 +sbwt none +sbwtdcpu none +sbwtdio none"


def plainly(text):
    """Without what differs between runs: colours, wrapping, pids, folders and numbers."""
    text = re.sub(r"\x1b\[[\d;]*m|\S*/beamheap-[0-9a-f]{12}", "", text)
    return " ".join(re.sub(r"\d[\d,.]*", "0", text).split())


class Projects(Case):
    def tool(self, project, *words, status=0, **settings):
        result = subprocess.run(words, cwd=project, env={**self.settings, **settings}, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.STDOUT, encoding="utf-8", timeout=300)
        self.assertEqual(result.returncode, status, result.stdout)
        self.assertNotRegex(result.stdout, r"(?i)warning:")
        return result.stdout

    def new_project(self, command, suffixes, executable):
        self.settings = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "TMPDIR": str(self.folder), "LANG": "C.UTF-8", "ERL_FLAGS": QUIET,
                         **({"BEAMHEAP_PATH": executable} if executable else {})}
        self.tool(self.folder, *command, "shop")
        project = self.folder / "shop"
        (project / "test").mkdir(exist_ok=True)
        for name, text in FILES.items():
            if name.endswith(suffixes):
                (project / name).write_text(text)
        return project

    def repository(self):
        """The URL of one that has the package where ours does."""
        folder = shutil.copytree(PACKAGE, self.folder / "repository/beam").parent
        shutil.copy(ROOT / "rebar.config", folder)
        shutil.copytree(ROOT / "src/base", folder / "src/base")
        for words in (["init", "--initial-branch=main"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Add"]):
            subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True)
        return folder.as_uri()

    def mix_project(self, source, executable=PLAIN_BEAMHEAP):
        project = self.new_project(["mix", "new"], (".ex", ".exs"), executable)
        (project / "test/shop_test.exs").unlink()
        recipe = project / "mix.exs"
        recipe.write_text(recipe.read_text().replace("deps: deps()", f"deps: [{{:beamheap, {source}}} | deps()]"))
        return project

    def rebar_project(self, checkout=None, url=None, executable=PLAIN_BEAMHEAP):
        project = self.new_project(["rebar3", "new", "lib"], (".erl",), executable)
        dependency = f'{{beamheap, {{git, "{url}", {{branch, "main"}}}}}}' if url else "beamheap"
        (project / "rebar.config").write_text(f"{{deps, [{dependency}]}}.\n")
        if checkout:
            (project / "_checkouts").mkdir()
            (project / "_checkouts/beamheap").symlink_to(checkout)
        return project

    def apply_fixes(self, source):
        text = source.read_text()
        for old, new in FIXES:
            text = text.replace(old, new)
        # Build tools go by whole seconds, and Mix warns of a time in the future.
        time.sleep(1.02 - time.time() % 1)
        source.write_text(text)

    def check_is_in_guide(self, output, start):
        """The guide's sample of output that has this text, as far as it goes."""
        [sample] = [block for block in GUIDE.split("```")[1::2] if block.startswith("\n") and start in block]
        self.assertIn(plainly(sample.split("...")[0]), plainly(output))

    def check_eunit(self, project):
        output = self.tool(project, "rebar3", "eunit", status=1)
        self.check_is_in_guide(output, "number of timers")
        self.assertIn("memory_leak", output)

    def check_release(self, folder):
        """It runs as a user who is not root, on loopback and with an epmd of its own."""
        as_user = [] if os.getuid() else AS_USER
        self.folder.chmod(0o755)
        home = self.folder / "home"
        home.mkdir()
        if as_user:
            os.chown(home, USER, USER)
        self.settings |= {"HOME": str(home), "TMPDIR": str(home), "RELEASE_TMP": str(home), "RELEASE_DISTRIBUTION": "name", "RELEASE_NODE": "shop@127.0.0.1",
                          "ERL_EPMD_PORT": str(free_port()), "ERL_EPMD_ADDRESS": "127.0.0.1",
                          "ERL_FLAGS": QUIET + " -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"}

        def start(*words):
            program = self.enterContext(subprocess.Popen(words, env=self.settings, cwd=home, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL))
            self.addCleanup(program.kill)
            return program

        def answers(*words):
            return subprocess.run(words, env=self.settings, cwd=home, capture_output=True).returncode == 0

        script = [*as_user, folder / "bin/shop"]
        start("/usr/bin/epmd")
        wait_for(lambda: answers("/usr/bin/epmd", "-names"))
        node = start(*script, "start")
        wait_for(lambda: answers(*script, "rpc", "true = List.keymember?(Application.started_applications(), :shop, 0)"), 120)
        self.assertNotEqual(Path(f"/proc/{node.pid}").stat().st_uid, 0)
        self.assertRegex(self.tool(home, *script, "rpc", "Beamheap.why()"), rf"(?s)pid {node.pid}.* resident.*LINE")

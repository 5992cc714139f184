"""Each way of installing gives a beamheap that works away from the checkout."""

import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import IS_LONG, PLAIN_BEAMHEAP, ROOT, SCRATCH, Case, findings, query, run
from projects import Projects
from test_containers import needs_namespaces
from tracing import Trace

BARE = {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent"}


def shell(*words, **options):
    return run(*words[1:], program=words[0], **options).stdout


class Installing(Case):
    def check_works(self, program):
        node = self.node()
        node.incident("mailbox_flood", "on_heap", 40)
        options = {"program": str(program), "cwd": "/", "env": BARE}
        self.assertEqual(findings(query("why", node.pid, **options))[0]["kind"], "mailbox")
        run("report", node.pid, "-o", self.folder / "a.html", **options)
        self.assertIn("uplot", (self.folder / "a.html").read_text())
        with Trace(node.pid, "--min-size", "2M", "--type", "binary", program=str(program)) as trace:
            pid = node.ask("allocs:run(bif)")[0]
            self.assertEqual(trace.until("allocation", lambda event: event["pid"] == pid)["stack"][0]["function"], "bif")

    def make(self, source, *words, env):
        # Without optimisation, which is most of the compiler's time.
        result = subprocess.run(["make", "-C", source, *words, "CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=None"], env=env, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)


class Installed(Installing):
    def test_make_install(self):
        shell("make", "-C", ROOT, "--old-file=all", "install", f"DESTDIR={self.folder}/a stage", "PREFIX=/opt/tools")
        prefix = self.folder / "a stage/opt/tools"
        self.check_works(prefix / "bin/beamheap")
        manual = prefix / "share/doc/beamheap"
        for page in manual.rglob("*.md"):
            for link in re.findall(r"\]\(([^):#]+)[#)]", page.read_text()):
                self.assertTrue((page.parent / link).exists(), f"{page.name} links to {link}")
        self.assertTrue((manual / "packaging/beamheap-watch@.service").exists())
        commands = re.findall(r"^  ([a-z]+)  +(?!<)\S", run("--help").stdout.split("Examples")[0], re.MULTILINE)
        self.assertEqual({path.stem for path in prefix.glob("share/man/man1/*.1")}, {"beamheap", *(f"beamheap-{name}" for name in commands)})
        page = run("--warnings", "-M", prefix / "share/man", "beamheap-trace", program="man", env={**BARE, "MANWIDTH": "120"})
        self.assertEqual(page.stderr, "")
        self.assertRegex(page.stdout, r"(?s)SYNOPSIS\s+beamheap trace TARGET.*FLAGS\s+--min-size SIZE\s+print.*EXAMPLES\s+beamheap trace 4121")

        def complete(*words):
            script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _beamheap "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'
            return shell("bash", "-c", script, prefix / "share/bash-completion/completions/beamheap", PLAIN_BEAMHEAP, *words, cwd=self.folder).split()

        self.assertEqual(complete("pro"), ["procs", "proc"])
        self.assertEqual(complete("trace", "--le"), ["--leaks"])
        self.assertEqual(complete("export", "--format", "p"), ["pprof"])
        self.assertEqual(complete("4121", "--ch"), ["--check"])
        self.assertLessEqual({str(self.node().pid), "a.html"}, set(complete("why", "--json", "")))

    @unittest.skipUnless(IS_LONG, "it builds everything once more")
    def test_from_a_git_url(self):
        shell("git", "clone", "--quiet", ROOT.as_uri(), self.folder / "clone")
        self.make(self.folder / "clone", "install", f"PREFIX={self.folder}/opt", env=os.environ)
        shutil.rmtree(self.folder / "clone")
        self.check_works(self.folder / "opt/bin/beamheap")


@unittest.skipUnless((ROOT / ".git").exists(), "a release is made from a git checkout")
class Released(Installing, Projects):
    @classmethod
    def setUpClass(cls):
        cls.dist = SCRATCH / "dist"
        shell(ROOT / "packaging/dist", cls.dist)
        [cls.static], [cls.package] = cls.dist.glob("*linux*.tar.gz"), cls.dist.glob("*.deb")
        [cls.beam] = cls.dist.glob("*-beam-*.tar.gz")
        [cls.source] = set(cls.dist.glob("*.tar.gz")) - {cls.static, cls.beam}

    def unpack(self, archive):
        shell("tar", "-C", self.folder, "-xf", archive)
        return self.folder / archive.name.removesuffix(".tar.gz")

    def without_node(self):
        for name in ("node", "npm"):
            (self.folder / name).symlink_to("/bin/false")
        return {**BARE, "PATH": f"{self.folder}:{BARE['PATH']}"}

    def test_the_static_archive(self):
        self.assertEqual(shell("sha256sum", "--check", "SHA256SUMS", cwd=self.dist).count(": OK"), 4)
        prefix = self.unpack(self.static)
        self.assertNotRegex(shell("readelf", "-ld", prefix / "bin/beamheap"), "NEEDED|INTERP")
        self.check_works(prefix / "bin/beamheap")
        notice = (prefix / "share/doc/beamheap/NOTICE").read_text()
        headings = set(re.findall(r"^==== (\S+)", notice, re.MULTILINE))
        self.assertLessEqual({"glibc", "elfutils", "sqlite3", "libzstd", "ncurses", "nettle", "uplot", "LGPL-2.1", "LGPL-3"}, headings)
        # Debian's files point to these texts, which another system lacks.
        cited = {Path("/usr/share/common-licenses", name).resolve().name for name in re.findall(r"common-licenses/([\w.-]*\w)", notice)}
        self.assertLessEqual(cited, headings)

    @needs_namespaces
    def test_the_static_executable_alone_in_an_image(self):
        root = self.unpack(self.static) / "bin"
        script = f'mount --mkdir --rbind /proc {root}/proc; exec /usr/sbin/chroot {root} /beamheap "$@"'
        self.assertIn("code_server", shell("unshare", "--mount", "sh", "-ec", script, "sh", "procs", self.node().pid))

    def test_the_package(self):
        (self.folder / "var/lib/dpkg").mkdir(parents=True)
        dpkg = ["dpkg", f"--root={self.folder}", "--log=/dev/null", "--force-not-root,bad-path"]
        shell(*dpkg, "--path-include=*", "--install", self.package)
        self.check_works(self.folder / "usr/bin/beamheap")
        self.assertTrue((self.folder / "usr/share/man/man1/beamheap-why.1.gz").exists())
        self.assertIn("==== glibc", (self.folder / "usr/share/doc/beamheap/copyright").read_text())
        self.assertEqual(shell(*dpkg, "--verify", "beamheap"), "")
        shell(*dpkg, "--purge", "beamheap")
        self.assertFalse((self.folder / "usr").exists())

    def test_a_mix_release_carries_the_executable(self):
        """It has no other: the archive is gone by the time that it runs."""
        package = self.unpack(self.beam)
        self.assertTrue((package / "priv/NOTICE").exists())
        project = self.mix_project(f'path: "{package}"', executable=None)
        self.tool(project, "mix", "release", "--path", self.folder / "release", MIX_ENV="prod")
        shutil.rmtree(package)
        self.check_release(self.folder / "release")

    @unittest.skipUnless(IS_LONG, "the same archive is tried with Mix")
    def test_rebar3_takes_the_archive(self):
        self.check_eunit(self.rebar_project(checkout=self.unpack(self.beam), executable=None))

    def test_the_source_archive_brings_the_page(self):
        source = self.unpack(self.source)
        self.assertEqual((source / "web/page.html").read_bytes(), (ROOT / "web/dist/page.html").read_bytes())
        self.assertNotIn("npm", shell("make", "-C", source, "--dry-run", "deps", env=BARE))

    @unittest.skipUnless(IS_LONG, "it builds everything once more")
    def test_the_source_archive_builds_without_node_and_links_again(self):
        source, settings = self.unpack(self.source), self.without_node()
        self.make(source, "install", f"PREFIX={self.folder}/opt", env=settings)
        # What NOTICE promises: a library of the user's own takes the place of ours.
        shutil.copy(shell("cc", "-print-file-name=libelf.a").strip(), self.folder)
        self.make(source, "static", f"LIBRARY_FOLDER={self.folder}", env=settings)
        self.assertIn(f"{self.folder}/libelf.a(", (source / "build/beamheap-static.map").read_text())
        shutil.move(source / "build/beamheap-static", self.folder)
        shutil.rmtree(source)
        self.check_works(self.folder / "opt/bin/beamheap")
        self.check_works(self.folder / "beamheap-static")

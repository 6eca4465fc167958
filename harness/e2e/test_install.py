"""Installing, packaging, and what is generated from the option table."""

import os
import re
import shutil
import subprocess
import unittest

from support import BINDIR, BUILD, ROOT, SANITIZED, PgweaveTestCase, estimated_duration

from harness.tools import postgres

# The caller's PATH and CC select the compiler. /usr/bin/cc may be too old.
MAKE_ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("BUILD", "CFLAGS", "MAKEFLAGS")}


def run_quietly(*command, **options):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=MAKE_ENVIRONMENT, **options)


@unittest.skipIf(SANITIZED, "builds its own copy")
class InstallTests(PgweaveTestCase):
    def assert_show_runs_unprivileged(self, program):
        home = postgres.create_unprivileged_directory()
        self.addCleanup(shutil.rmtree, home)
        run = subprocess.run([program, "show", "write-skew", "--bindir", BINDIR], env={"HOME": str(home), "PATH": os.defpath},
                             capture_output=True, text=True, **postgres.get_unprivileged_options() | {"cwd": home})
        self.assertEqual((run.returncode, "This is a write skew" in run.stdout), (0, True), run.stdout + run.stderr)

    @estimated_duration(25)
    def test_installation_works_without_the_source_tree(self):
        run_quietly("make", "-C", ROOT, "dist", f"BUILD={self.directory}")
        (archive,) = self.directory.glob("*.tar.gz")
        run_quietly("tar", "xf", archive, cwd=self.directory)
        source = self.directory / archive.name.removesuffix(".tar.gz")
        make_variables = [f"DESTDIR={self.directory}/a root", "PREFIX=/opt/weave", "CFLAGS=-O0"]
        run_quietly("make", "-j2", "-C", source, "install", *make_variables)
        shutil.rmtree(source)
        prefix = self.directory / "a root/opt/weave"
        for name in ("share/man/man1/pgweave.1", "share/bash-completion/completions/pgweave", "share/zsh/site-functions/_pgweave"):
            self.assertTrue((prefix / name).is_file(), name)
        self.assert_show_runs_unprivileged(prefix / "bin/pgweave")
        run_quietly("make", "-C", ROOT, "uninstall", *make_variables)
        self.assertEqual([path for path in prefix.rglob("*") if path.is_file()], [])

    def test_debian_package_runs(self):
        run_quietly("make", "-C", ROOT, "deb", f"BUILD={BUILD}")
        package = max(BUILD.glob("pgweave_*.deb"), key=os.path.getmtime)
        self.assertIn("libpq5", subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True))
        run_quietly("dpkg-deb", "--extract", package, self.directory)
        self.assert_show_runs_unprivileged(self.directory / "usr/bin/pgweave")


class GeneratedFileTests(PgweaveTestCase):
    def test_man_page_and_completions_are_valid(self):
        run_quietly("mandoc", "-Tlint", "-Wwarning", BUILD / "pgweave.man")
        run_quietly("zsh", "-n", BUILD / "pgweave.zsh")
        script = f"source {BUILD}/pgweave.bash; COMP_WORDS=(pgweave stress --dr); COMP_CWORD=2; _pgweave; echo ${{COMPREPLY[*]}}"
        self.assertEqual(subprocess.check_output(["bash", "-c", script], text=True), "--drop-rate\n")

    def test_manual_documents_every_option(self):
        manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
        for command in re.findall(r"(?m)^  ([a-z]+) ", self.run_pgweave("--help")):
            options = re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", self.run_pgweave(command, "--help"))
            self.assertEqual([option for option in options if f"`{option}" not in manual], [], command)

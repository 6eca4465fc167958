"""Runs the examples of the README and the manual.

A block marked `spec NAME` is saved under that name, and one marked `spec` must pass. In a `console`
block each command runs, and every line shown under it must be among what it prints.
"""

import os
import re
import shutil
import subprocess
import unittest

import yaml
from support import BINDIR, BUILD, ENVIRONMENT, ROOT, SPECS, PgweaveTestCase, estimated_duration

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ACTIONLINT = shutil.which("actionlint", path=f"{ROOT}/build/tools/bin:{os.environ['PATH']}")


def parse_code_blocks(page):
    return re.findall(r"(?ms)^```(\w+) ?(\S*)\n(.*?)^```$", page.read_text())


class ManualTests(PgweaveTestCase):
    def run_console(self, text):
        for command, expected_output in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
            run = subprocess.run(command, shell=True, cwd=self.directory, capture_output=True, text=True,
                                 env=ENVIRONMENT | {"PATH": f"{BUILD}:{BINDIR}:{ENVIRONMENT['PATH']}", "COLUMNS": "90"})
            self.assertEqual(run.returncode, int("FAIL" in expected_output), command + "\n" + run.stdout + run.stderr)
            for line in expected_output.split("\n"):
                self.assertIn(line.strip().removesuffix("..."), run.stdout, command)

    @estimated_duration(10)
    def test_manual_examples_run(self):
        (self.directory / "specs").symlink_to(SPECS)
        shutil.copytree(ROOT / "examples", self.directory / "examples")
        for page in PAGES:
            for kind, name, text in parse_code_blocks(page):
                with self.subTest(page=page.name, text=text[:60]):
                    if kind == "spec" and name:
                        self.write_file(name, text)
                    elif kind == "spec":
                        self.run_spec(text)
                    elif kind == "console":
                        self.run_console(text)
                    elif kind == "yaml":
                        self.assertTrue(yaml.safe_load(text))

    def test_relative_links_resolve(self):
        for page in PAGES:
            for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
                self.assertTrue((page.parent / target).exists(), (page.name, target))

    @unittest.skipUnless(ACTIONLINT, "needs actionlint")
    def test_github_recipes_pass_actionlint(self):
        recipes = [self.write_file(name, text) for _, name, text in parse_code_blocks(ROOT / "docs/ci.md") if name.startswith(".github")]
        self.assertEqual(len(recipes), 3)
        subprocess.run([ACTIONLINT, *recipes], check=True, cwd=self.directory)

"""Specs and assertions for tests whose steps run an application."""

import textwrap

from support import PgweaveTestCase, get_failure_titles

SHOP_SETUP = """setup {
  CREATE TABLE stock (id int PRIMARY KEY, quantity int NOT NULL);
  CREATE TABLE sale (id serial PRIMARY KEY, item int NOT NULL REFERENCES stock, note text);
  INSERT INTO stock VALUES (1, 1), (2, 1)
}
"""
BUYERS = SHOP_SETUP + "session buyer copies 2\n"
EXEC_SPEC = BUYERS + "step buy exec { python3 app.py }\n"
SERVE_SPEC = BUYERS + 'serve { python3 app.py } step buy http POST "/"\n'

# Prepended to each test application. sell() loses an update unless `lock` is a locking clause.
SELL = """
def sell(db, lock="", note=None):
    db("BEGIN")
    left = db("SELECT quantity FROM stock WHERE id = 1 " + lock)
    if left:
        db("UPDATE stock SET quantity = %s WHERE id = 1", left - 1)
        db("INSERT INTO sale (item, note) VALUES (1, %s)", note)
    db("COMMIT")
    return "sold" if left else "sold out"
"""


class ApplicationTestCase(PgweaveTestCase):
    def write_application(self, code, name="app.py"):
        self.write_file(name, "import os, sys, time\nfrom app_support import *\n" + SELL + textwrap.dedent(code))

    def assert_passes(self, spec, *arguments, **options):
        level = self.run_level(spec, *arguments, **options)
        self.assertTrue(level["complete"], level)
        return level

    def assert_fails(self, spec, title, *arguments):
        """Asserts that `spec` has a failure whose title contains `title`, and that its replay command reproduces it."""
        level = self.run_level(spec, *arguments, status=1)
        matching_failures = [failure for failure in level["failures"] if title in failure["title"]]
        self.assertTrue(matching_failures, get_failure_titles(level))
        self.assertIn(matching_failures[0]["title"], get_failure_titles(self.run_replay(matching_failures[0]["replay"])), matching_failures[0]["replay"])
        return level

    def assert_fails_and_saves(self, spec, title, *arguments, saved_title=None):
        """Also asserts that the saved SQL-only spec fails with `saved_title`, which defaults to `title`."""
        level = self.assert_fails(spec, title, *arguments, "--save", "saved.spec")
        saved = (self.directory / "saved.spec").read_text()
        self.assertNotRegex(saved, r"\b(exec|serve) \{| http ")
        self.run_pgweave("run", self.write_file("alone/saved.spec", saved), status=1, expected=saved_title or title)
        return level

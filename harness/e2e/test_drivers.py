"""Detects the same lost update through each database driver, and runs the examples."""

import unittest

from application import BUYERS, ApplicationTestCase
from support import DRIVERS, ROOT, SANITIZED, get_failure_titles

make_serve_steps = 'serve {{ {} "$(LOCK)" }} step buy http POST "/"'.format
make_exec_steps = 'step buy exec {{ {} "$(LOCK)" }}'.format
skip_if_sanitized = unittest.skipIf(SANITIZED, "slow startup; a faster driver sends the same protocol messages")


class DriverTests(ApplicationTestCase):
    def assert_race_and_fix(self, steps):
        spec = self.write_file("t.spec", 'for LOCK in "", "FOR UPDATE"\n' + BUYERS + steps)
        race, fixed = (variant["levels"][0] for variant in self.run_with_report("run", spec, "--save", "saved.spec", status=1)["specs"])
        self.assertEqual(get_failure_titles(race), ["lost update: the outcome matches no serial order"])
        self.assertEqual((fixed["verdict"], fixed["complete"]), ("pass", True))
        self.assertLessEqual(fixed["schedules"], 40)
        sent = [event["sql"] for event in race["failures"][0]["events"] if event["event"] == "send"]
        self.assertRegex(" ".join(sent), r"""UPDATE "?stock"? SET "?quantity"? ?= ?('0'|0|1 - 1) """)
        self.assertIn("lost update", self.run_pgweave("run", "saved.spec", status=1))

    def test_psql(self):
        self.assert_race_and_fix(make_exec_steps(f"sh {DRIVERS}/buy.sh"))

    def test_psycopg_in_a_pipeline(self):
        self.assert_race_and_fix(make_serve_steps(f"python3 {DRIVERS}/buy_psycopg.py"))

    def test_asyncpg(self):
        self.assert_race_and_fix(make_serve_steps(f"python3 {DRIVERS}/buy_asyncpg.py"))

    def test_sqlalchemy(self):
        self.assert_race_and_fix(make_serve_steps(f"python3 {DRIVERS}/buy_sqlalchemy.py"))

    def test_node_postgres(self):
        self.assert_race_and_fix(make_serve_steps(f"node {DRIVERS}/buy_pg.js"))

    def test_postgres_js(self):
        self.assert_race_and_fix(make_serve_steps(f"node {DRIVERS}/buy_postgres.js"))

    @skip_if_sanitized
    def test_jdbc(self):
        self.assert_race_and_fix(make_serve_steps(f"java -cp /usr/share/java/postgresql.jar {DRIVERS}/Buy.java"))

    @skip_if_sanitized
    def test_active_record(self):
        self.assert_race_and_fix(make_serve_steps(f"ruby {DRIVERS}/buy.rb"))


class ExampleTests(ApplicationTestCase):
    def run_example(self, name, saved_title):
        report = self.run_with_report("run", ROOT / "examples" / name, "--save", "saved.spec", status=1)
        self.run_pgweave("run", "saved.spec", status=1, expected=saved_title)
        return {spec["path"].split("/")[-1]: get_failure_titles(spec["levels"][0]) or spec["verdict"] for spec in report["specs"]}

    def test_django(self):
        self.assertEqual(self.run_example("django", "lost update"), {"fixed.spec": "pass", "get-or-create.spec": "pass",
                                                      "race.spec": ["lost update: the outcome matches no serial order"]})

    def test_node(self):
        self.assertEqual(self.run_example("node", "fails 40P01"), {"fixed.spec": "pass", "race.spec": [
            f"step {step} answered with HTTP status 500, after 40P01" for step in ("pay", "refund")]})

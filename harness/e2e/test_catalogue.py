"""The specs in specs/ pass, none passes vacuously, and results/ matches their behaviour."""

import json
import re
import shutil

from support import BINDIR, PGWEAVE, ROOT, SPECS, PgweaveTestCase, estimated_duration, get_live_server

from harness.tools import postgres, results

DEMO_SPECS = [SPECS / f"{name}.spec" for name in ("anomalies/write-skew", "anomalies/lost-update", "anomalies/read-skew",
                                           "locks/queue-jump", "locks/queue-jump-lock-timeout", "locks/deadlock")]


def negate_expectation(line):
    scope, mode, claim = re.match(r"(expect (?:at [^:]*: )?)(always |sometimes |never )?(.*)", line).groups()
    return scope + ("sometimes " if mode == "never " else "never ") + claim


class CatalogueTests(PgweaveTestCase):
    @estimated_duration(30)
    def test_catalogue_passes_and_matches_the_recorded_results(self):
        observed = results.run_catalogue(PGWEAVE, BINDIR)
        recorded = json.loads((ROOT / "results/catalogue.json").read_text())
        self.assertEqual(observed, recorded[str(postgres.get_major_version(BINDIR))])
        self.assertEqual((ROOT / "results/catalogue.md").read_text(), results.render_markdown(recorded))
        self.assertEqual([sum(map(len, observed[name].values())) for name in ("table_conflicts", "row_conflicts")], [38, 10])
        prevented_from = {name: next(level for level, occurs in levels.items() if not occurs) for name, levels in observed["hermitage"].items()}
        self.assertEqual(prevented_from, dict.fromkeys(["G0", "G1a", "G1b", "G1c", "OTV"], "rc") |
                         dict.fromkeys(["PMP", "P4", "G-single"], "rr") | dict.fromkeys(["G2-item", "G2"], "ser"))

    def find_unfailed_expectations(self, selections):
        """Runs a copy of the spec for each (path, line numbers) in `selections`, with those expectations negated.

        Returns the (path, line number) of each negated expectation that no failure names. A skipped spec has none.
        """
        copies = {}
        for path, numbers in selections:
            lines = [negate_expectation(line) if number in numbers else line for number, line in enumerate(path.read_text().split("\n"), 1)]
            copies[str(self.write_file(path.relative_to(ROOT).with_suffix(f".{min(numbers)}.spec"), "\n".join(lines)))] = path, numbers
        unfailed = {(path, number) for path, numbers in selections for number in numbers}
        entries = self.run_with_report("run", *copies, status=1)["specs"]
        for entry in entries:
            path, numbers = copies[entry["path"]]
            self.assertIn(entry["verdict"], ("fail", "skipped"), entry["path"])
            failed_lines = {failure["line"] for level in entry["levels"] for failure in level["failures"] if re.match("(not met|met in no schedule): expect", failure["title"])}
            unfailed -= {(path, number) for number in (numbers if entry["verdict"] == "skipped" else failed_lines & numbers)}
        return sorted(unfailed)

    @estimated_duration(30)
    def test_every_negated_expectation_fails(self):
        shutil.copytree(SPECS, self.directory / "specs")
        selections = []
        for path in sorted(SPECS.glob("*/*.spec")):
            lines = path.read_text().split("\n")
            numbers = {number for number, line in enumerate(lines, 1) if line.startswith("expect")}
            self.assertTrue(numbers and lines[0].startswith("# "), path)
            selections.append((path, numbers))
        # A search stops soon after its first failure, so the expectations that it did not decide are negated one at a time.
        if undecided := self.find_unfailed_expectations(selections):
            self.assertEqual(self.find_unfailed_expectations([(path, {number}) for path, number in undecided]), [])

    def test_fixed_specs_fail_without_their_lock_or_constraint(self):
        mutations = {
            "anomalies/write-skew-retry": ("isolation ser", "isolation rr", "invariant staffed breaks"),
            "counter/for-update": (" FOR UPDATE", "", "invariant no_increment_lost breaks"),
            "locks/deadlock-ordered": (" FOR UPDATE", "", "step credit fails with 40P01"),
            "patterns/job-twice-fixed": (" FOR UPDATE SKIP LOCKED", "", "invariant sent_once breaks"),
            "patterns/stock-decrement": (" AND available > 0", "", "invariant sold_once breaks"),
            "faults/idempotent-retry": (" PRIMARY KEY", "", "invariant ordered_once breaks"),
            "patterns/idempotency-key": (" PRIMARY KEY", "", "invariant paid_once breaks"),
            "patterns/outbox": ("seen (event int PRIMARY KEY)", "seen (event int)", "invariant applied_once breaks"),
            "faults/failover-sync": ("standby sync", "standby async", "not met: expect place fails 08007"),
            "patterns/feed-gap-fixed": (" WHERE made_in < pg_snapshot_xmin(pg_current_snapshot())", "", "invariant none_missed breaks"),
        }
        for included in SPECS.glob("*/*.inc"):
            self.write_file(f"many/{included.name}", included.read_text())
        self.assert_each_verdict("fail", {name.split("/")[1]: (expected, (SPECS / f"{name}.spec").read_text().replace(old, new))
                                          for name, (old, new, expected) in mutations.items()})

    def test_catalogue_passes_on_a_live_server(self):
        self.run_pgweave("run", *DEMO_SPECS, SPECS / "faults/look-first.spec", SPECS / "faults/idempotent-retry.spec", "--dsn", get_live_server().get_dsn())

    def test_show_lists_and_explains_specs(self):
        self.assertIn("anomalies/write-skew", self.run_pgweave("show"))
        output = self.run_pgweave("show", "write-skew")
        for text in ("Two doctors", "Serializable: 40001", "shift before", "shift if run serially", "This is a write skew"):
            self.assertIn(text, output)
        self.assertIn('did you mean "write-skew"', self.run_pgweave("show", "write-skw", status=2))
        self.assertIn("report holds AccessShareLock, migration wants AccessExclusiveLock", self.run_pgweave("show", "queue-jump", "--step", input="\n" * 9))
        self.assertIn("In fact: it had committed", self.run_pgweave("show", "blind-retry"))

    def test_psql_script_is_executable_sql(self):
        script = self.run_pgweave("show", "non-repeatable-read", "--psql", "--isolation", "rc")
        self.assertIn("In window 2 (raise)", script)
        get_live_server().run_sql("CREATE DATABASE lesson")
        self.addCleanup(get_live_server().run_sql, "DROP DATABASE lesson")
        get_live_server().run_sql(script, database="lesson")
        self.assertEqual(get_live_server().run_sql("SELECT price FROM item", database="lesson"), "12")

"""Accuracy of failure explanations and lock panels, and verification of the repairs of `fix`."""

import html
import json
import random
import re
import subprocess

from support import BINDIR, SPECS, TABLE_SETUP, PgweaveTestCase, estimated_duration, get_live_server, wait_until

LOST_UPDATE = TABLE_SETUP + "session s copies 2 %s step read { SELECT v FROM t WHERE id = 1 } into v step write { UPDATE t SET v = :v + 1 WHERE id = 1 } %s\n"
IN_TRANSACTION = ("setup { BEGIN }", "step end { COMMIT }")
BOOKING = """setup { CREATE TABLE b (seat int, who int) } session s copies 2 setup { BEGIN } step look { SELECT who FROM b WHERE seat = 1 } into who
    step book { INSERT INTO b VALUES (1, :copy) } when { :who IS NULL } step end { COMMIT }\n"""
DEADLOCK = TABLE_SETUP + """session s copies 2 setup { BEGIN } step one { UPDATE t SET v = v + 1 WHERE id = :copy }
    step two { UPDATE t SET v = v + 1 WHERE id = 3 - :copy } step end { COMMIT }\n"""


def make_seeded_anomaly_spec(seed):
    """Returns a spec with a lost update (odd `seed`) or a write skew (even) among unrelated steps, some on the same table."""
    rng = random.Random(seed)
    unrelated = ["{ SELECT v FROM a WHERE id = :own } into x", "{ UPDATE a SET v = 7 WHERE id = :own }", "{ SELECT v FROM b WHERE id = :own FOR UPDATE } into y",
                 "{ UPDATE b SET v = v + 1 WHERE id = :own }", "{ INSERT INTO log VALUES (:copy) }", "{ SELECT v FROM a WHERE id = 9 } into z"]
    if seed % 2:
        read, write = "SELECT v FROM a WHERE id = 1", "UPDATE a SET v = :v + 1 WHERE id = 1"
    else:
        read, write = rng.choice(["SELECT v FROM a WHERE id = :other", "SELECT sum(v) FROM a WHERE id IN (1, 2)"]), "UPDATE a SET v = :v + 1 WHERE id = :copy"
    steps = [f"step noise_{number}x {rng.choice(unrelated)}" for number in range(6)]
    first, second = sorted(rng.sample(range(8), 2))
    steps.insert(first, f"step racing_read {{ {read} }} into v")
    steps.insert(second, f"step racing_write {{ {write} }}")
    return f"""setup {{ CREATE TABLE a (id int PRIMARY KEY, v int); CREATE TABLE b (LIKE a INCLUDING ALL); CREATE TABLE log (n int);
        INSERT INTO a SELECT generate_series(1, 9), 0; INSERT INTO b TABLE a }}
        session s copies 2 setup {{ BEGIN }} step start {{ SELECT :copy + 4, 3 - :copy }} into own, other {" ".join(steps)} step end {{ COMMIT }}"""


class FailureCauseTests(PgweaveTestCase):
    def run_spec_unwrapped(self, spec, *arguments, status=1):
        return " ".join(self.run_spec(spec, *arguments, status=status).replace("│", " ").split())

    def test_conflicting_steps_are_named_and_others_collapsed(self):
        for seed in range(12):
            output = self.run_spec_unwrapped(make_seeded_anomaly_spec(seed))
            cause = re.search(r"This is a (.*?)\. It differs", output)[1]
            expected = r"lost update: .* of a \(racing_read\d\).*\(racing_write\d\)" if seed % 2 else r"write skew: .*\(racing_read\d, racing_read\d\)"
            self.assertRegex(cause, expected, make_seeded_anomaly_spec(seed))
            self.assertRegex(output, r"a id = \d: v \d, but serially \d")
            self.assertIn("uncontested: start1", output)
            self.assertIn("racing_write1: UPDATE", output)

    def test_relative_update_is_not_reported_as_the_cause(self):
        spec = LOST_UPDATE.replace("step write", "step bump { UPDATE t SET v = v + 1 } step write").replace("id = 1", "id = 0 + 1")
        self.assertRegex(self.run_spec_unwrapped(spec % IN_TRANSACTION), r"wrote over the change \(write\d\)")

    def test_serial_order_is_reported_only_if_it_violates_the_invariant(self):
        steps = TABLE_SETUP + "session s copies 2 step up { UPDATE t SET v = v + 1 } step note { UPDATE t SET v = v * 2 } invariant i { SELECT v %s FROM t WHERE id = 1 }"
        output = self.run_spec_unwrapped(steps % "= 46")
        self.assertIn("invariant i breaks", output)
        self.assertNotIn("one after another", output)
        self.assertIn("one after another", self.run_spec_unwrapped(steps % "= 0"))

    def test_only_applicable_fixes_are_listed(self):
        self.assertIn("use Serializable", self.run_spec_unwrapped(BOOKING))
        split = self.run_spec_unwrapped(LOST_UPDATE % ("", ""), "--isolation", "ser")
        self.assertRegex(split, "Usual fixes: put the steps into one transaction.* `pgweave fix`")
        self.assertNotRegex(split, "use (Serializable|Repeatable)")
        output = self.run_pgweave("show", self.write_file("t.spec", BOOKING + "allow anomaly").name)
        self.assertNotIn("Usual fixes", output)
        self.assertIn("expected or allowed", output)

    def test_warmup_failure_is_labelled(self):
        spec = self.write_file("t.spec", "setup { CREATE SEQUENCE s } session s step a { SELECT 1 / (nextval('s') - 1) }")
        self.assertIn("warm-up", self.run_pgweave("stress", spec, "--time", "200ms", "--warmup", "500ms", "--clients", "1", status=1))


class LockPanelTests(PgweaveTestCase):
    def parse_timelines(self, *specs):
        """Yields each timeline of the HTML report as a list of (session, cell, SQL, lock panel) tuples."""
        self.run_pgweave("run", *specs, "--report", "report.html")
        for timeline in (self.directory / "report.html").read_text().split('<div class="timeline">')[1:]:
            names = re.findall(r'<th scope="col">(.*?)<', timeline)
            rows = [re.search(r'((?:<td(?: class="waiting")?>\w*</td>)*)<td colspan.*?<code>(.*?)</code>(.*?)</td>', row) for row in re.findall(r'scope="row">(.*)', timeline)]
            yield [(names[row[1].count("<td")], row[3], html.unescape(row[2]), panel) for row, panel in zip(rows, re.findall(r'<div class="state">(.*)', timeline), strict=True)]

    def test_lock_panel_is_complete_and_names_row_lock_holders(self):
        waits = 0
        for timeline in self.parse_timelines(SPECS / "locks"):
            for _, _, _, panel in timeline:
                self.assertNotRegex(panel, r"could not be read|row \(\d+,\d+\)")
                for waiter in re.findall(r'class="waiter".*?<text[^>]*>(.*?)<', panel):
                    self.assertRegex(panel, f"{waiter} (wants|is further back)")
                for row in re.findall(r"the transaction that holds (row [^:]*):", panel):
                    self.assertRegex(panel, rf">{re.escape(row)}: \w+ holds it")
                    waits += 1
        self.assertGreater(waits, 10)

    @estimated_duration(18)
    def test_lock_panel_matches_pg_locks_under_psql(self):
        for spec in sorted((SPECS / "locks").glob("*.spec")):
            with self.subTest(spec.name):
                preparation = re.search(r"-- First, in window 1:\n(.*?)-- Then, in every window:\n(.*?)\n\n", self.run_pgweave("show", spec, "--psql"), re.S)
                self.assert_matches_pg_locks(next(self.parse_timelines(spec)), *(preparation.groups() if preparation else ("", "")))

    def assert_matches_pg_locks(self, timeline, setup, settings):
        server = get_live_server()
        server.run_sql("CREATE DATABASE typed")
        server.run_sql(setup or "SELECT", database="typed")
        psql_processes = {name: subprocess.Popen([BINDIR / "psql", "-Xq", server.get_dsn(database="typed") + f" application_name={name} options='-c deadlock_timeout=1h'"],
                                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, text=True) for name in {step[0] for step in timeline}}
        query = """SELECT coalesce(relname, locktype), application_name, granted, mode FROM pg_locks JOIN pg_stat_activity USING (pid) LEFT JOIN pg_class c ON c.oid = relation
            WHERE datname = 'typed' AND pid <> pg_backend_pid() AND (locktype = 'relation' AND relkind = 'r' AND relation > 16383 OR locktype = 'advisory' OR locktype = 'transactionid' AND NOT granted)"""
        try:
            for name, cell, sql, panel in timeline:
                # psql cannot reproduce pauses, timeouts or the choice of a deadlock victim.
                if "pauses" in cell or (not sql and "ERROR" in cell):
                    break
                if sql and "skipped" not in cell:
                    print(f"{settings} {sql};", file=psql_processes[name].stdin, flush=True)
                kinds = re.findall(r">(?:table (\w+)|(advisory) key [^:]*|the (transaction) that[^:]*): ([^<]*)", panel)
                reported_locks = {f"{table or advisory or 'transactionid'}|{session}|{'t' if verb == 'holds' else 'f'}|{mode}" for table, advisory, _, locks in kinds
                         for session, verb, mode in re.findall(r"(\w+) (holds|wants) (\w+)", locks)}
                if "came to rest" not in panel:
                    wait_until(lambda: set(server.run_sql(query, database="typed").split()) == reported_locks, 30)
        finally:
            server.run_sql("DROP DATABASE typed WITH (FORCE)")
            for psql_process in psql_processes.values():
                psql_process.communicate()

    def test_contended_table_is_listed_among_many_locks(self):
        tables = [f"t{number}" for number in range(10, 40)]
        spec = f"""setup {{ {"".join(f"CREATE TABLE {table} ();" for table in tables)} }} session a steps a {{ BEGIN; LOCK {", ".join(tables)}; COMMIT }}
            session b step b {{ TABLE t39 }} permutation a_1 a_2 b a_3"""
        self.assertRegex(next(self.parse_timelines(self.write_file("t.spec", spec)))[2][3], r"table t39: a holds \w+, b wants.*\(10 more")


class FixTests(PgweaveTestCase):
    def run_fix(self, spec, *arguments, status=0):
        """Returns whether each kind of repair passes, and checks that against a run of each repaired spec."""
        fixes = json.loads(self.run_pgweave("fix", self.write_file("t.spec", spec).name, "--format", "json", *arguments, status=status))["fixes"]
        self.assertEqual((self.directory / "t.spec").read_text(), spec)
        if fixes:
            entries = self.run_specs({str(number): fix["spec"] for number, fix in enumerate(fixes)}, status=int(not all(fix["passes"] for fix in fixes)))
            self.assertEqual([entries[str(number)]["verdict"] for number in range(len(fixes))], ["pass" if fix["passes"] else "fail" for fix in fixes])
        return {fix["kind"]: fix["passes"] for fix in sorted(fixes, key=lambda fix: fix["passes"])}

    def test_each_repair_passes_only_where_applicable(self):
        self.assertEqual(self.run_fix(LOST_UPDATE % ("", "")), {"transaction": False, "for update": True, "advisory lock": True, "repeatable read": True, "serializable": True})
        self.assertEqual(self.run_fix("isolation all " + BOOKING, "--isolation", "rc,rr"), {"for update": False, "unique index": True, "advisory lock": True, "serializable": True})
        self.assertEqual(self.run_fix(DEADLOCK), {"lock order": True, "retry": True, "advisory lock": True})
        self.assertTrue(self.run_fix("isolation rr " + LOST_UPDATE % ("", ""))["transaction"])

    def test_repairs_are_verified_beyond_listed_permutations(self):
        spec = LOST_UPDATE % IN_TRANSACTION + "session z step zero { UPDATE t SET v = 0 } invariant i { SELECT v = 12 FROM t WHERE id = 1 } permutation read1 read2 write1 end1 write2 end2"
        fixes = json.loads(self.run_pgweave("fix", self.write_file("t.spec", spec).name, "--format", "json", status=1))["fixes"]
        self.assertIn("for update", [fix["kind"] for fix in fixes])

    def test_repair_diff_applies_with_git(self):
        spec = "# Two.\n" + TABLE_SETUP + "\nsession s copies 2\n\tstep read { SELECT v\n FROM t WHERE id = 1 } into v # The value.\n\tsteps write { UPDATE t SET v = :v + 1 WHERE id = 1 }\n"
        output = self.run_pgweave("fix", self.write_file("t.spec", spec).name)
        self.assertRegex(output, r"✗ One transaction[^\n]*lost update")
        diff = re.sub(r"(?m)^  │ ", "", re.search(r"(?m)(^  │ .*\n)+", output)[0])
        subprocess.run(["git", "apply", "--unidiff-zero", "-p0", "-"], input=diff, text=True, cwd=self.directory, check=True)
        self.assertIn("needs no repair", self.run_pgweave("fix", "t.spec"))

    def test_unrepairable_spec_reports_the_reason(self):
        self.assertFalse(any(self.run_fix("session s step a { SELECT 1 / 0 }", status=1).values()))
        for spec, cause in (('for A in "1" session s step a { SELECT $(A) }', "`for` variants"), ("session", "t.spec:1"), ("setup { SELECT 1 / 0 } session s step a { SELECT }", "setup failed")):
            self.assertIn(cause, self.run_pgweave("fix", self.write_file("t.spec", spec).name, status=2))

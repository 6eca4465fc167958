"""Compatibility of `transcript` and `regress` with isolationtester and pg_isolation_regress."""

import random
import re
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree

from support import BINDIR, ENVIRONMENT, PGWEAVE, ROOT, PgweaveTestCase, get_live_server

from harness.tools import postgres

FIXTURE = "setup { DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, NULL) }\nteardown { DROP TABLE t }\n"
TWO_SESSIONS = FIXTURE + """
session s1 setup { BEGIN } step w1 { UPDATE t SET v = 'x' WHERE id = 1 } step n1 { DO $$ BEGIN RAISE NOTICE 'hello' USING HINT = 'there'; END $$ } step c1 { COMMIT }
session s2 step w2 { UPDATE t SET v = 'y' WHERE id = 1 RETURNING * } step r2 { TABLE t } teardown { SELECT 1 AS bye }
"""

SPECS = [
    TWO_SESSIONS + "permutation w1 w2 c1 r2",
    TWO_SESSIONS + "permutation r2(*) w2 permutation w1 w2(*) c1 permutation w1 w2(n1 notices 1) c1 n1 r2 permutation r2(*) w1(r2) c1",
    FIXTURE + "session a step a1 { SELECT 1 } step a2 { SELECT 2 } session b step \"b 1\" {\n\tSELECT 3;\n}",
    "session a step a { SELECT 1.5 AS n, -1e3::float AS f, '1-' AS odd, 'é医' AS wide, NULL AS nothing, '' AS empty, 'e1' AS e; SELECT; SELECT 1 WHERE false; SELECT 1 / 0 }",
    "session a step listen { LISTEN c } step again { } session b step tell { NOTIFY c, 'news' } permutation listen tell again",
    "session a step a { SELECT pg_terminate_backend(pg_backend_pid()) }",
    "session a step a { SHOW application_name } teardown { SELECT nope }",
    "setup { SELECT 1 AS shown } setup { SELECT nope } session a step a { SELECT 1 }",
    "session a setup { SELECT 1 / 0 } step a { SELECT 1 }",
    "session a\r\nstep a { SELECT\r\n1 }\r\n",
    TWO_SESSIONS + "permutation w1 nope", TWO_SESSIONS + "permutation w1(nope)", TWO_SESSIONS + "permutation w1(c1)", TWO_SESSIONS + "permutation w1(c1) c1", TWO_SESSIONS + "step w1 { }", TWO_SESSIONS + "permutation",
    "", "session a", "session a step a { SELECT 1", "session a step a ; x", 'session "a\nstep', "session step step a { }",
    "isolation all\nsession a step a { }", "session a step a { } setup { }", "teardown { } setup { } session a step a { }",
]


def make_random_spec(seed):
    rng = random.Random(seed)
    statements = ["UPDATE t SET v = v || 'x' WHERE id = 1", "SELECT * FROM t ORDER BY id", "SELECT * FROM t WHERE id = 1 FOR SHARE", "INSERT INTO t VALUES (1)", "LOCK t IN SHARE MODE NOWAIT"]
    lines = [f"session {name} setup {{ BEGIN }} step {name}1 {{ {rng.choice(statements)} }} step {name}2 {{ COMMIT }}" for name in "ab"]
    return FIXTURE + "\n".join(lines) + "\npermutation a1 b1 a2 b2 permutation b1 a1 b2 a2 permutation a1 a2 b1 b2"


class TranscriptTests(PgweaveTestCase):
    def test_output_and_exit_status_match_isolationtester(self):
        server = get_live_server()
        server.run_sql("CREATE DATABASE classic")
        self.addCleanup(server.run_sql, "DROP DATABASE classic WITH (FORCE)")
        for spec in SPECS + [make_random_spec(seed) for seed in range(12)]:
            runs = [subprocess.run([*program, server.get_dsn(database="classic")], input=spec.encode(), env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
                    for program in ([postgres.get_isolation_program(BINDIR, "isolationtester")], [PGWEAVE, "transcript"])]
            self.assertEqual(*[(run.stdout.decode(), run.returncode) for run in runs], spec)


class RegressTests(PgweaveTestCase):
    def setUp(self):
        super().setUp()
        self.write_file("specs/wait.spec", SPECS[0])
        self.write_file("specs/style.spec", "session a step a { SELECT '2020-01-02 03:04+00'::timestamptz, '1 day'::interval, current_setting('application_name') }")
        self.write_file("schedule", "# both\ntest: wait style\n\ntest: wait\n")

    def run_regress(self, *arguments, **options):
        return self.run_pgweave("regress", "--temp-instance", "tmp", "--bindir", BINDIR, "--outputdir", "out", *arguments, **options)

    def create_expected_files(self):
        self.assertIn("is missing", self.run_regress("wait", status=2))
        self.run_regress("--update", "wait", "style")

    def test_expected_files_are_found_in_both_directories(self):
        self.create_expected_files()
        self.run_regress("--expecteddir", "elsewhere", "wait")
        self.write_file("elsewhere/expected/wait.out", "stale")
        self.run_regress("--expecteddir", "elsewhere", "wait")
        (self.directory / "expected/wait.out").rename(self.directory / "elsewhere/expected/wait.out")
        self.run_regress("--expecteddir", "elsewhere", "wait")
        self.run_regress("wait", status=2, expected="is missing")

    def test_version_14_schedule_can_ignore_a_failure(self):
        self.create_expected_files()
        self.write_file("expected/style.out", "other")
        self.run_regress("--schedule", "schedule", status=1, expected="not ok 2 + style")
        self.write_file("schedule", "ignore: style\ntest: wait style\n")
        self.assertIn("# TODO ignored", self.run_regress("--schedule", "schedule", "--make-testtablespace-dir"))
        self.assertTrue((self.directory / "out/testtablespace").is_dir())

    def test_initdb_receives_extra_options(self):
        self.write_file("specs/size.spec", "session a step a { SHOW wal_segment_size }")
        self.run_regress("--update", "size", env={"PG_TEST_INITDB_EXTRA_OPTS": "--wal-segsize '2' -k"})
        self.assertIn("2MB", (self.directory / "expected/size.out").read_text())
        self.run_regress("size", status=1, expected="not ok 1 - size")

    def test_results_are_interchangeable_with_pg_isolation_regress(self):
        self.create_expected_files()
        env = get_live_server().get_environment()
        self.addCleanup(get_live_server().run_sql, "DROP DATABASE isolation_regression")
        subprocess.run([postgres.get_isolation_program(BINDIR, "pg_isolation_regress"), f"--bindir={BINDIR}", "wait", "style"],
                       cwd=self.directory, env=ENVIRONMENT | env, check=True, stdout=subprocess.DEVNULL)
        self.assertIn("# All 3 tests passed.", self.run_pgweave("regress", "--schedule", "schedule", env=env))

    def test_changed_expected_file_fails_with_a_diff(self):
        self.create_expected_files()
        expected = self.directory / "expected/wait.out"
        original = expected.read_text()
        expected.write_text(original.replace(" <waiting ...>", ""))
        output = self.run_regress("--schedule", "schedule", "-j", "2", "--report", "junit.xml", status=1)
        self.assertEqual(re.findall(r"(?m)^((?:not )?ok) (\d) +([-+]) (\w+) +\d+ ms$", output), [("not ok", "1", "+", "wait"), ("ok", "2", "+", "style"), ("not ok", "3", "-", "wait")])
        self.assertRegex((self.directory / "out/regression.diffs").read_text(), r"\n-step w2.*\*\n\+step w2.*<waiting ...>\n")
        self.assertIn("2 of 3 tests failed", (self.directory / "out/regression.out").read_text())
        self.assertEqual(ElementTree.parse(self.directory / "junit.xml").getroot().get("failures"), "2")

        self.write_file("expected/wait_3.out", original)
        self.run_regress("wait", "--launcher", "env")
        self.assertFalse((self.directory / "out/regression.diffs").exists())
        (self.directory / "expected/wait_3.out").rename(self.directory / "expected/here.out")
        self.write_file("resultmap", "wait:out:.*-linux=here.out\nwait:out:.*-solaris=wait.out\n")
        self.run_regress("wait")

    def test_repeat_names_each_differing_output(self):
        self.write_file("specs/flaky.spec", "setup { CREATE SEQUENCE IF NOT EXISTS s } session a step a { SELECT nextval('s') = 3 }")
        self.run_regress("--update", "flaky")
        self.assertEqual(re.findall(r"run (\d) of 4 differed: .*/(.*)", self.run_regress("--repeat", "4", "flaky", status=1)), [("3", "flaky.3.out")])

    def test_timeout_reports_the_blocking_session(self):
        self.create_expected_files()
        self.write_file("specs/wait.spec", TWO_SESSIONS + "permutation w1 w2 r2 c1")
        self.assertIn("step w2 of session s2 waits for s1; it wants ShareLock", self.run_regress("wait", "--step-timeout", "1s", status=1))

    def test_crash_fails_only_its_test_and_prints_the_log(self):
        self.create_expected_files()
        self.write_file("specs/wait.spec", "session a step a { DO $$ BEGIN EXECUTE format('COPY (SELECT) TO PROGRAM ''kill -9 %s''', pg_backend_pid()); END $$ }")
        output = self.run_regress("wait", "style", status=1)
        self.assertIn("terminated by signal 9", output)
        self.assertRegex(output, r"(?m)^ok 2")

    def test_usage_and_setup_errors_exit_with_2(self):
        self.assertIn("nope.spec", self.run_regress("nope", status=2))
        self.assertIn("syntax error in schedule", self.run_regress("--schedule", self.write_file("bad", "tset: x"), status=2))
        self.assertIn("nonsense", self.run_regress("wait", "--temp-config", self.write_file("conf", "nonsense = 1"), status=2))
        self.run_regress("--no-such-flag", status=2, expected="no option --no-such-flag")

    def test_unrelated_database_is_not_dropped(self):
        server = get_live_server()
        server.run_sql("CREATE DATABASE precious")
        self.addCleanup(server.run_sql, "DROP DATABASE precious")
        self.assertIn("is not dropped", self.run_pgweave("regress", "--dbname", "precious", "wait", env=server.get_environment(), status=2))

    def test_extension_passes_installcheck_under_pgxs(self):
        """Installs the extension into a copy of the installation; PostgreSQL resolves its directories relative to its executables."""
        def get_pg_config(option):
            return subprocess.check_output([BINDIR / "pg_config", option], text=True).strip()
        root = self.directory / "root"
        for directory in {get_pg_config(option) for option in ("--bindir", "--pkglibdir", "--sharedir")}:
            shutil.copytree(directory, f"{root}{directory}", dirs_exist_ok=True, ignore=shutil.ignore_patterns("bitcode", "man"), ignore_dangling_symlinks=True)
        extension = shutil.copytree(ROOT / "harness/extension", self.directory / "extension")
        make = ["make", "-C", extension, f"PG_CONFIG={BINDIR}/pg_config"]
        subprocess.run([*make, "install", f"DESTDIR={root}"], check=True, stdout=subprocess.DEVNULL, env=ENVIRONMENT)
        driver = f"{PGWEAVE} regress --temp-instance=tmp_check --bindir={root}{BINDIR} --inputdir=$(srcdir) --outputdir=output_iso"
        run = subprocess.run([*make, "installcheck", f"pg_isolation_regress_installcheck={driver}"], capture_output=True, text=True, env=ENVIRONMENT)
        self.assertEqual((run.returncode, "# All 2 tests passed." in run.stdout), (0, True), run.stdout + run.stderr)

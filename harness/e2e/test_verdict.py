"""The pass, fail and error verdicts, and their exit statuses."""

from support import TABLE_SETUP, PgweaveTestCase

WRITER = "session w setup { BEGIN } step write { UPDATE t SET v = v + 1 WHERE id = 1 } step commit { COMMIT }\n"
SECOND_WRITER = "session r step other { UPDATE t SET v = v * 2 WHERE id = 1 RETURNING v }\n"
READ = "session s step read { SELECT v FROM t WHERE id = 1 }\n"


class VerdictTests(PgweaveTestCase):
    def test_each_expectation_can_pass_and_fail(self):
        spec = TABLE_SETUP + WRITER + SECOND_WRITER + " whole\ninvariant low { SELECT v < 22 FROM t WHERE id = 1 }\n"
        met = ["other succeeds", "all succeeds", "sometimes other waits for w", "never w waits", "write affects 1", "never any fails 40001",
                "sometimes other returns { VALUES (22) }", "sometimes low holds", "never anomaly", "{ :succeeded = 2 }",
                "low holds if { SELECT v = 21 FROM t WHERE id = 1 }", "sometimes one waits"]
        unmet = ["never other succeeds", "one succeeds", "other waits", "sometimes other waits for r", "write affects 2", "sometimes any fails 40001",
                 "other returns { VALUES (22) }", "low holds", "sometimes anomaly", "{ :succeeded = 1 }", "{ NULL }", "sometimes all waits",
                 "low breaks if { SELECT v = 21 FROM t WHERE id = 1 }", "sometimes other returns { VALUES (22), (22) }"]
        spec += "expect sometimes low breaks\nexpect "
        self.assert_all_pass({str(number): spec + expectation for number, expectation in enumerate(met)})
        self.assert_each_verdict("fail", {str(number): (f": expect {expectation}", spec + expectation) for number, expectation in enumerate(unmet)})

    def test_violations_fail_with_their_title(self):
        self.assert_each_verdict("fail", {
            "forgotten commit": ("a schedule is left unfinished", TABLE_SETUP + "session s setup { BEGIN } step a { UPDATE t SET v = 0 }"),
            "forgotten commit of ddl": ("a schedule is left unfinished", TABLE_SETUP + "session s setup { BEGIN } step a { CREATE VIEW w AS SELECT 1 }"),
            "forgotten commit prepared": ("a schedule is left unfinished", TABLE_SETUP + "session s step a { BEGIN; UPDATE t SET v = 0; PREPARE TRANSACTION 'x' }"),
            "leaked advisory lock": ("a schedule is left unfinished", "session s copies 2 step a { SELECT pg_advisory_lock(1) }"),
            "misspelt table": ("step a fails with 42P01", TABLE_SETUP + "session s step a { SELECT * FROM tt }"),
            "null invariant": ("invariant i breaks", TABLE_SETUP + READ + "invariant i { SELECT NULL::bool }"),
            "rows where none may be": ("invariant i breaks", TABLE_SETUP + READ + "invariant i empty { SELECT * FROM t }"),
            "error in a session teardown": ("the teardown of s fails with 22012", TABLE_SETUP + READ + "teardown { SELECT 1 / 0 }"),
            "another sqlstate than expected": ("step a fails with 22012", "session s step a { SELECT 1 / 0 } expect never a fails 22003"),
            "another step than expected": ("step b fails with 22012", "session s step a { SELECT 1 / 0 } step b { SELECT 1 / 0 } expect a fails 22012"),
            "another level than expected": ("step a fails with 22012", "isolation rc, rr session s step a { SELECT 1 / 0 } expect at rc: a fails 22012"),
            "another permutation than expected": ("step a fails with 22012", "session s step a { SELECT 1 / 0 } permutation a expect a fails 22012 permutation a a"),
            "broken only in between": ("invariant i breaks",
                TABLE_SETUP + "session s step a { UPDATE t SET v = -v } step b { UPDATE t SET v = -v }"
                "invariant i throughout { SELECT min(v) > 0 FROM t }"),
            "broken by a procedure that then fails": ("invariant i breaks",
                TABLE_SETUP + "session s step a { DO $$ BEGIN UPDATE t SET v = -v; COMMIT; RAISE 'x'; END $$ } step b { BEGIN; UPDATE t SET v = -v }"
                "step c { COMMIT } allow P0001 invariant i throughout { SELECT min(v) > 0 FROM t }"),
            "forgotten commit of a new table": ("a schedule is left unfinished", "session s step a { BEGIN; CREATE TABLE u AS SELECT 1 }"),
            "out of attempts, though expected": ("runs out of attempts", "session s retry 1 on 22012 step a { SELECT 1 / 0 } expect a fails 22012"),
            "failed before its restart": ("not met: expect s succeeds", "session s retry 1 step a { SELECT 1 / 0 } step b { SELECT 1 } restart retry when { :attempt = 1 } allow 22012 expect s succeeds"),
            "skipped step": ("not met: expect all a succeeds", TABLE_SETUP + "session s copies 2 step a { SELECT 1 } when { :copy = 1 } expect all a succeeds"),
            "commit that rolled back": ("not met: expect b succeeds", "session s step a { BEGIN; SELECT 1 / 0 } step b { COMMIT } allow 22012 expect b succeeds"),
        })

    def test_invalid_specs_are_errors(self):
        self.assert_each_verdict("error", {
            "invariant with an error": ("SQLSTATE 42703", TABLE_SETUP + READ + "invariant i { SELECT nope FROM t } expect i breaks"),
            "invariant of two rows": ("returns 2 rows of 1 column", TABLE_SETUP + READ + "invariant i { SELECT true FROM t }"),
            "invariant of no rows": ("returns 0 rows of 1 column", TABLE_SETUP + READ + "invariant i { SELECT true FROM t WHERE false }"),
            "invariant of a number": ("1 column of another type", TABLE_SETUP + READ + "invariant i { SELECT 1 }"),
            "step that never ran": ("a step that ran in no schedule", TABLE_SETUP + READ + "step b { SELECT 1 } when { false } expect never b waits"),
            "too few columns": ("returns 1 column, but `into` names 2", TABLE_SETUP + READ + "into a, b"),
            "misspelt teardown": ("SQLSTATE 42P01", TABLE_SETUP + "teardown { DROP TABLE tt }" + READ),
            "teardown that raises": ("teardown failed: division by zero", TABLE_SETUP + "teardown { SELECT 1 / 0 }" + READ),
            "open setup": ("setup leaves a transaction open", "setup { BEGIN; CREATE TABLE t (id int, v int) }" + READ),
            "copy out": ("COPY from or to the client", TABLE_SETUP + "session s step a { COPY t TO STDOUT }"),
            "copy in": ("COPY from or to the client", TABLE_SETUP + "session s step a { COPY t FROM STDIN }"),
            "a million rows": ("limit of 100000 rows", "session s step a { SELECT generate_series(1, 1000000) }"),
        })

    def test_valid_edge_cases_pass(self):
        self.assert_all_pass({
            "allowed": "session s step a { SELECT 1 / 0 } allow 22012",
            "allowed unfinished": TABLE_SETUP + "session s setup { BEGIN } step a { UPDATE t SET v = 0 } allow unfinished",
            "open reader": TABLE_SETUP + "session s setup { BEGIN } step a { SELECT * FROM t FOR UPDATE }",
            "early teardown": TABLE_SETUP + "session s copies 2 setup { BEGIN } step a { UPDATE t SET v = v + 1 } teardown { COMMIT }",
            "savepoint": TABLE_SETUP + "session s steps a { BEGIN; SAVEPOINT p; SELECT 1 / 0; SELECT 1; ROLLBACK TO p; DELETE FROM t; COMMIT }"
                                 "expect a_3 fails 22012 invariant gone empty { TABLE t }",
            "values, not spellings": "session s step a { SELECT 1.50, NULL::int, '{\"a\":1}'::json } expect a returns { VALUES (1.5, NULL, '{\"a\": 1}') }",
            "an error that a retry overcame": "session s retry 1 step a { SELECT 1 / (:attempt - 1) } step b { SELECT 1 } retry when { :attempt = 1 }",
            "a whole number": "session s step a { SELECT 1 } expect a returns { VALUES (1.0) } expect never a returns { VALUES (1.2) }",
            "ended for idling": "session s step a { SET idle_in_transaction_session_timeout = 700; BEGIN } step c { SELECT 1 } session o step b { SELECT pg_sleep(1.5) }"
                                "permutation a b c expect c fails 25P03",
            "ended by replay": "standby async " + TABLE_SETUP + "session w step ddl { ALTER TABLE t ADD w int } session r on standby steps r { BEGIN; TABLE t; COMMIT }"
                               "permutation r_1 r_2 ddl r_3 expect r_3 fails 40001",
            "level survives reset": "isolation ser session s step a { RESET ALL } step b { SHOW transaction_isolation } expect b returns { VALUES ('serializable') }",
        })

    def test_errors_report_the_source_position(self):
        output = self.run_spec("setup {\n  CREATE TABLE t (id intt)\n}\n" + READ, status=2)
        self.assertIn('t.spec:2:22: setup failed: type "intt" does not exist', output)
        self.assertIn("t.spec:3:22: invariant \"i\" failed", self.run_spec(TABLE_SETUP + READ + "invariant i { SELECT nope }", status=2))

    def test_exit_status_is_the_most_severe_verdict(self):
        self.write_file("pass.spec", "session s step a { SELECT 1 }")
        self.write_file("fail.spec", "session s step a { SELECT 1 / 0 }")
        self.write_file("wrong.spec", "sesion")
        self.write_file("skip.spec", "requires { false } session s step a { SELECT 1 }")
        self.run_pgweave("run", "pass.spec", "skip.spec")
        self.run_pgweave("run", "skip.spec", status=4, expected="skipped")
        self.run_pgweave("run", "pass.spec", "fail.spec", status=1, expected="step a fails with 22012")
        report = self.run_with_report("run", "wrong.spec", "fail.spec", "missing.spec", status=2)
        self.assertEqual([spec["verdict"] for spec in report["specs"]], ["error", "fail", "error"])
        self.assertIn("--bindir takes", self.run_pgweave("run", "wrong.spec", "pass.spec", "--bindir", ".", status=3))
        self.assertIn("did you mean \"--exhaustive\"", self.run_pgweave("run", "pass.spec", "--exhaustve", status=2))

    def test_step_timeout_reports_the_wait_event(self):
        self.assertIn("waiting for PgSleep", self.run_spec("session s step a { SELECT pg_sleep(60) }", "--step-timeout", "500ms", status=1))

    def test_pass_reports_coverage_gaps(self):
        output = self.run_spec(TABLE_SETUP + "session s step both { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1; SELECT 2; COMMIT }")
        self.assertIn("names its own isolation level", output)
        idle = TABLE_SETUP + READ + "step idle { SELECT 1 } when { NULL }"
        self.assertIn("idle never ran: `when`", self.run_spec(idle))
        self.assertIn("idle never ran: a permutation", self.run_spec(idle, "--schedule", "read"))

    def test_variables_are_substituted_as_typed_values(self):
        self.assert_all_pass({
            "awkward text": TABLE_SETUP + r"""session s step a { SELECT E'\\''; DROP TABLE t; --', 'ab'::char(3), -1, ARRAY[1, 2] } into x, c, n, l
                step b { SELECT 1; SELECT :x, :c, 1-:n, :l[2], pg_typeof(:c)::text FROM t ORDER BY :n LIMIT 1 }
                expect b returns { VALUES (E'\\''; DROP TABLE t; --', 'ab', 2, 2, 'character') }""",
            "in set": "session s step a { SELECT 'it''s' } into x step b { SET application_name = :x; SHOW application_name } expect b returns { VALUES ('it''s') }",
            "null": "session s step a { SELECT :x IS NULL } step b { SELECT 1 WHERE false } into x step c { SELECT :x, :row_count }"
                    "expect a returns { VALUES (true) } expect c returns { VALUES (NULL, 0) }",
        })

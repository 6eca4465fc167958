"""The `answer`, `catch`, `until` and `as ROLE` clauses."""

import json

from support import TABLE_SETUP, PgweaveTestCase, get_failure_titles, get_live_server

LOST_UPDATE = TABLE_SETUP + """session s copies 2 setup { BEGIN }
    step load { SELECT v, id FROM t WHERE id = 1 } into v step save { UPDATE t SET v = :v + 1 WHERE id = 1 } step end { COMMIT }\n"""
WRITER = "session w step move { UPDATE t SET v = v + 1 }\n"
UNIQUE = "setup { CREATE TABLE u (k int PRIMARY KEY); CREATE TABLE mail (k int) }\n"
POLICY = """setup { CREATE TABLE seat (tenant int, no int); INSERT INTO seat VALUES (9, 1);
    ALTER TABLE seat ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE POLICY own ON seat USING (tenant = current_setting('app.tenant')::int);
    CREATE POLICY low ON seat AS RESTRICTIVE USING (no < 100);
    CREATE FUNCTION seats() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS 'SELECT count(*) FROM seat' }
    session s copies 2 setup { BEGIN; SET LOCAL app.tenant = %s }
    step look { SELECT seats() } into n step book { INSERT INTO seat VALUES (%s, 1) } when { :n = 0 } step end { COMMIT }
    invariant all_seen { SELECT count(*) = %s FROM seat } allow anomaly"""


class AnswerComparisonTests(PgweaveTestCase):
    def test_satisfied_invariant_does_not_allow_an_anomaly(self):
        self.assert_all_fail("lost update", {
            "plain": LOST_UPDATE + "invariant i { SELECT true }",
            "expected to hold": LOST_UPDATE + "invariant i { SELECT true } expect i holds",
            "throughout": LOST_UPDATE + "invariant i empty throughout { SELECT WHERE false }",
            "broken elsewhere": LOST_UPDATE + "invariant i { SELECT v = 11 FROM t WHERE id = 1 } expect sometimes i breaks",
            "another kind allowed": LOST_UPDATE + 'allow anomaly "write skew"',
        })
        self.assert_all_pass({
            "broken there": LOST_UPDATE + "invariant i { SELECT v = 12 FROM t WHERE id = 1 } expect sometimes i breaks",
            "its kind allowed": LOST_UPDATE + 'allow anomaly "write skew", anomaly "lost update"',
        })

    def test_read_only_transaction_is_compared_unless_it_fails(self):
        reader = TABLE_SETUP + "session r setup { BEGIN } step a { SELECT v FROM t WHERE id = 1 } step b { SELECT v FROM t WHERE id = 2 } %s " + WRITER
        self.assert_all_fail("read skew", {"commit": reader % "step c { COMMIT }", "rollback": reader % "step c { ROLLBACK }", "open": reader % ""})
        self.assert_all_pass({"error": reader % "step c { SELECT 1 / 0 } step d { ROLLBACK }" + "allow 22012",
                                      "writer": reader % "step c { DELETE FROM t WHERE false } step d { ROLLBACK }"})
        self.assertIn("does not protect a reader that rolls back", self.run_spec(reader % "step c { ROLLBACK }", status=1))

    def test_consecutive_read_and_write_form_one_atomic_block(self):
        pasted = TABLE_SETUP + "setup { CREATE TABLE u (v int) } session s copies 2 steps q { %s; UPDATE t SET v = 9 WHERE id = 1 }"
        self.assert_all_fail("lost update", {"next": pasted % "TABLE t", "past another table": pasted % "TABLE t; TABLE u", "locked": pasted % "SELECT v FROM t FOR UPDATE"})
        self.assert_all_pass({"other table": pasted % "TABLE u"})

    def test_only_used_columns_are_compared(self):
        atomic = TABLE_SETUP + "session s copies 2 setup { BEGIN } step load { SELECT id, v FROM t WHERE id = 1 } %s step bump { UPDATE t SET v = v + 1 } step end { COMMIT } %s"
        self.assert_all_pass({"into": atomic % ("into id", ""), "answer": atomic % ("into id, v", "answer { :id, :row_count }")})
        self.assert_each_verdict("fail", {"captured": ("serialization anomaly", atomic % ("into id, v", "")),
                                          "answered": ("serialization anomaly", atomic % ("into id, v", "answer { :v }")),
                                          "tables": ("lost update", LOST_UPDATE + "answer { 1 }")})
        output = self.run_spec(atomic % ("", ""), status=1)
        self.assertRegex(output, "column v of what load. returned.*\n?.*`into`")

    def test_request_with_an_answer_is_one_atomic_block(self):
        reads = TABLE_SETUP + "session r step a { SELECT v FROM t WHERE id = 1 } into a step b { SELECT v FROM t WHERE id = 2 } into b %s " + WRITER
        self.run_spec(reads % "")
        self.assertIn("the answer of r: 11, but serially 10", self.run_spec(reads % "answer { :b - :a }", status=1))

    def test_pick_tries_minimum_and_maximum(self):
        spec = "session s pick n in 5..900 step a { SELECT :n } expect sometimes a returns { VALUES (900) }"
        self.assertIn("tried with 5, 6 and 900", self.run_spec(spec))

    def test_copied_steps_get_unique_names(self):
        spec = "session s copies 2 steps q { " + "SELECT :copy;" * 11 + "} expect q_1.2 returns { VALUES (2) } expect never q_11.1 succeeds"
        failure = self.run_level(spec, status=1)["failures"][0]
        self.assertIn(" q_1.1 ", failure["replay"].replace("'", " "))
        self.assertEqual(get_failure_titles(self.run_replay(failure["replay"])), ["not met: expect never q_11.1 succeeds"])

    def test_captured_date_is_independent_of_datestyle(self):
        spec = """session a setup { SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard }
            step get { SELECT date '2030-02-01', ARRAY[date '2030-04-03'], interval '-1 day -2 hours' } into day, days, span
            step use { SELECT :day = '2030-02-01' } expect use returns { VALUES (true) }
            expect { (:a.day, :a.days, :a.span) = (date '2030-02-01', ARRAY[date '2030-04-03'], interval '-26 hours') }"""
        self.run_spec(spec)


class ErrorHandlingTests(PgweaveTestCase):
    def test_caught_error_is_not_a_failure(self):
        insert = "step add { INSERT INTO u VALUES (1) } catch 23505"
        cases = {
            "autocommit": f"session s copies 2 retry 1 on 23505 {insert} expect all s succeeds expect all add succeeds expect one add fails 23505 expect {{ :s1.attempt + :s2.attempt = 2 }}",
            "savepoint": f"session s copies 2 step a {{ BEGIN; SAVEPOINT p }} {insert} step b {{ ROLLBACK TO p }} when {{ :sqlstate = '23505' }}"
                         " step c { INSERT INTO mail VALUES (1); COMMIT } expect all s succeeds",
            "lost": f"session s copies 2 setup {{ BEGIN }} {insert} step c {{ COMMIT }} expect one s succeeds expect one add succeeds",
            "acted on": f"session s copies 2 {insert} step tell {{ INSERT INTO mail VALUES (:copy) }} when {{ :sqlstate IS NOT NULL }} expect {{ SELECT count(*) = 1 FROM mail }}",
            "not waited for": "setup { INSERT INTO u VALUES (1) } session s copies 2 step a { BEGIN; SAVEPOINT p } step b { SELECT FROM u FOR UPDATE NOWAIT } catch 55P03"
                              " step c { ROLLBACK TO p; INSERT INTO mail VALUES (1) } when { :sqlstate = '55P03' } step d { COMMIT } expect sometimes one b fails 55P03",
            "own variable": "session s step a { SELECT 5 } into sqlstate expect { :s.sqlstate = 5 }",
        }
        self.assert_all_pass({name: UNIQUE + text for name, text in cases.items()})
        self.run_spec(UNIQUE + "session s step add { SELECT 1 / 0 } catch 23505", status=1, expected="fails with 22012")

    def test_stop_on_error_skips_remaining_steps(self):
        spec = UNIQUE + """session s copies 2 %s step add { INSERT INTO u VALUES (1) } step send { INSERT INTO mail VALUES (1) }
            invariant once { SELECT count(*) = 1 FROM mail } %s"""
        for command in (["run"], ["stress", "--requests", "20", "--warmup", "0"]):
            for clause, allowed, expected in (("stop on error", "allow 23505", None), ("", "allow 23505", "invariant once breaks"), ("stop on error", "", "fails with 23505")):
                self.run_pgweave(*command, self.write_file("t.spec", spec % (clause, allowed)), status=1 if expected else 0, expected=expected)


class PollingTests(PgweaveTestCase):
    def test_polling_is_scheduled_as_a_wait(self):
        spec = TABLE_SETUP + """%s session s copies 2 setup { BEGIN } step lock { SELECT pg_try_advisory_xact_lock(1) } into got until { :got }
            step load { SELECT v FROM t WHERE id = 1 } into v step save { UPDATE t SET v = :v + 1 WHERE id = 1 } step end { COMMIT }
            invariant counted { SELECT v = 10 + :succeeded FROM t WHERE id = 1 } expect all s succeeds\n"""
        self.run_spec(spec % "")
        self.run_spec(spec % "" + "permutation lock1 lock2 load2 load1 save1 end1 save2 end2")
        self.run_pgweave("stress", "t.spec", "--requests", "100")
        failure = self.run_level(spec % "isolation rr", status=1)["failures"][0]
        self.assertIn("not met: expect all s succeeds", get_failure_titles(self.run_replay(failure["replay"])))

    def test_unsatisfied_polling_is_unfinished(self):
        spec = TABLE_SETUP + "session s step wait { SELECT v FROM t WHERE id = 1 } into v until { :v = %s }" + WRITER
        self.run_spec(spec % 11)
        self.assertIn("s polls in vain at wait", self.run_spec(spec % 12, status=1))
        self.run_pgweave("stress", self.write_file("t.spec", spec % 0), "--requests", "40", "--step-timeout", "200ms", status=1, expected="step timeout")

    def test_notifications_are_counted_and_reported(self):
        spec = """session ear %s step wait { SELECT } until { :notifications = 2 }
            session bell step ring { NOTIFY door, 'one' } step again { SELECT pg_notify('door', 'two') }"""
        self.run_spec(spec % "setup { LISTEN door }" + "expect { :ear.notifications = 2 }")
        output = self.run_spec(spec % "step listen { LISTEN door }", "--report", "report.json", status=1)
        self.assertIn("polls in vain", output)
        self.assertIn("on channel door: one", self.run_pgweave("show", self.write_file("t.spec", spec % "setup { LISTEN door }")))
        report = json.dumps(self.run_with_report("run", self.write_file("t.spec", spec % "setup { LISTEN door }" + "expect never ring succeeds"), status=1))
        self.assertIn('"event": "notified", "session": "ear", "channel": "door", "payload": "one"', report)


class RoleTests(PgweaveTestCase):
    def test_row_security_applies_to_sessions_but_not_invariants(self):
        server = get_live_server()
        for options in ([], ["--dsn", server.get_dsn("app") + " password=s3cr@t"], ["--dsn", server.get_dsn()]):
            with self.subTest(options):
                self.run_spec(POLICY % (":copy", ":copy", 3), *options)
                self.assertIn("all_seen breaks", self.run_spec(POLICY % (1, 1, 2), *options, status=1))
                self.assertIn("42501", self.run_spec(POLICY % (1, 2, 1), *options, status=1))
                self.run_pgweave("stress", self.write_file("t.spec", POLICY % (":copy", ":copy", 3)), "--clients", "2", "--requests", "50", *options)

    def test_session_runs_as_its_role(self):
        spec = TABLE_SETUP + """setup { CREATE ROLE "Clerk"; GRANT SELECT, UPDATE ON t TO "Clerk" }
            session a as "Clerk" step a_reset { %s } step a_who { SELECT current_user } step a_lock { BEGIN; UPDATE t SET v = 1 WHERE id = 1 } step a_more { UPDATE t SET v = 1; COMMIT }
            session b step b_who { SELECT current_user <> 'Clerk' } step b_lock { BEGIN; UPDATE t SET v = 2 WHERE id = 2 } step b_more { UPDATE t SET v = 2; COMMIT }
            expect a_who returns { VALUES ('Clerk') } expect b_who returns { VALUES (true) } expect sometimes a fails 40P01 allow 40P01"""
        for first in ("SELECT", "DISCARD ALL"):
            self.run_spec(spec % first, "--whole-steps")
        self.assertIn('t.spec:1:9: session "a" cannot run as nobody', self.run_spec("session a as Nobody step x { SELECT }", status=2))

"""Schedule enumeration, and control and replay of deadlock victims, wakeups and timeouts."""

import re
import subprocess

from support import BINDIR, BUILD, SANITIZED, SPECS, TABLE_SETUP, PgweaveTestCase, strip_durations

THREE_SESSIONS = "session s copies 3 step a { UPDATE t SET v = v * 2 + :copy WHERE id = 1 } step b { SELECT v FROM t WHERE id = 1 }\n"

SAME_KEY = TABLE_SETUP + """
session holder setup { BEGIN } step hold { INSERT INTO t VALUES (3, 0) } step undo { ROLLBACK }
session rival copies 2 step add { INSERT INTO t VALUES (3, :copy) ON CONFLICT DO NOTHING }
"""

DEADLOCK = TABLE_SETUP + """
session s copies 2 setup { BEGIN }
  step one { UPDATE t SET v = 0 WHERE id = :copy } step two { UPDATE t SET v = 0 WHERE id = 3 - :copy } step end { COMMIT }
"""

TIMEOUT = TABLE_SETUP + """
session holder setup { BEGIN } step hold { LOCK t } step free { COMMIT }
session hasty copies 2 setup { SET lock_timeout = '%s' } step read { SELECT count(*) FROM t }
"""


class ScheduleTests(PgweaveTestCase):
    def test_exhaustive_search_runs_every_feasible_schedule(self):
        self.assertEqual(self.run_level(TABLE_SETUP + THREE_SESSIONS, "--exhaustive", "--whole-steps")["schedules"], 90)
        blocking = TABLE_SETUP + "session s copies 2 setup { BEGIN } step a { UPDATE t SET v = 0 } step b { COMMIT }"
        self.assertEqual(self.run_level(blocking, "--exhaustive", "--whole-steps")["schedules"], 4)
        level = self.run_with_report("run", SPECS / "anomalies/write-skew.spec", "--exhaustive", "--whole-steps", "--isolation", "rr")["specs"][0]["levels"][0]
        self.assertEqual((level["schedules"], level["outcomes"], level["broken"], level["anomalous"]), (20, 3, {"staffed": 18}, 18))

    def test_each_deadlock_victim_is_tried_and_the_last_waiter_is_the_default(self):
        self.run_spec(DEADLOCK + """
            permutation one1 one2 two1 two2 end1 end2          expect two2 fails 40P01
            permutation one1 one2 two1(victim) two2 end1 end2  expect two1 fails 40P01""")
        self.assertEqual(self.run_level(DEADLOCK + "allow 40P01", "--exhaustive", "--whole-steps")["sqlstates"], {"40P01": 16})

    def test_deadlock_timeout_setting_does_not_select_the_victim(self):
        self.run_spec(DEADLOCK.replace("BEGIN", "SET deadlock_timeout = '1ms'; BEGIN") + "expect sometimes two1 fails 40P01 expect sometimes two2 fails 40P01")

    def test_each_wakeup_order_can_be_scheduled(self):
        self.run_spec(SAME_KEY + """
            permutation hold add1 add2 undo            expect add1 affects 1
            permutation hold add2 add1 undo            expect add2 affects 1
            permutation hold add1 add2 undo wake add2  expect add2 affects 1""", "--repeat", "10")

    def test_timeouts_fire_as_scheduled_regardless_of_duration(self):
        for length in ("1ms", "1h"):
            self.run_spec(TIMEOUT % length + """
                permutation hold read1 read2 free              expect all succeeds
                permutation hold read1 read2 await read2 free  expect read2 fails 55P03  expect read1 succeeds
                permutation hold read1 read2                   expect all read fails 55P03""")

    def test_lock_timeout_is_detected_in_every_scope(self):
        def make_spec(setup, steps, quantifier):
            return TABLE_SETUP + f"session h steps h {{ BEGIN; LOCK t; COMMIT }} session w setup {{ {setup} }} {steps} teardown {{ COMMIT }} allow 22012, 57014 expect {quantifier} w fails 55P03"
        self.assert_all_pass({
            "in the step": make_spec("SELECT", "step a { SET lock_timeout = 0; SET lock_timeout = 100; TABLE t }", "sometimes"),
            "turned off too late": make_spec("SET lock_timeout = 100", "step a { TABLE t; SET lock_timeout = 0 }", "sometimes"),
            "after a savepoint": make_spec("SET lock_timeout = 100", "step a { BEGIN; SAVEPOINT p; SELECT 1 / 0 } step b { ROLLBACK TO p; TABLE t }", "sometimes"),
            "local": make_spec("SET statement_timeout = '5s'; SET lock_timeout = '9s'", "steps a { BEGIN; SET LOCAL lock_timeout = 100; TABLE t }", "sometimes"),
            "locally off": make_spec("SET lock_timeout = 100", "steps a { BEGIN; SET LOCAL lock_timeout = 0; SELECT 1; TABLE t }", "never"),
        })

    def test_two_lock_upgrades_deadlock_immediately(self):
        self.run_spec(TABLE_SETUP + "session s copies 2 steps a { BEGIN; LOCK t IN SHARE MODE; LOCK t; COMMIT } expect sometimes one a_3 fails 40P01")

    def test_unscheduled_timeout_is_incomplete(self):
        self.run_spec("session s setup { SET statement_timeout = 5 } step a { SELECT pg_sleep(1) } allow 57014", status=4, expected="timed out where the schedule has no `await`")

    def test_step_of_a_blocked_session_is_deferred(self):
        spec = TABLE_SETUP + "session s copies 2 setup { BEGIN } step a { UPDATE t SET v = v + 1 WHERE id = 1 } step b { COMMIT }\n"
        self.run_spec(spec + "expect { SELECT v = 12 FROM t WHERE id = 1 }", "--schedule", "a1 a2 b2 b1")

    def test_step_can_cancel_a_blocked_session(self):
        self.run_spec(TABLE_SETUP + """session h setup { BEGIN } step hold { LOCK t } step cancel { SELECT pg_cancel_backend(:w.pid) } step end { COMMIT }
            session w step read { TABLE t } allow anomaly permutation hold read cancel end expect read fails 57014""")

    def test_function_can_cancel_a_blocked_session(self):
        self.run_spec(TABLE_SETUP + """setup { CREATE FUNCTION halt(int) RETURNS bool LANGUAGE sql AS 'SELECT pg_cancel_backend($1)' }
            session h setup { BEGIN } step hold { LOCK t } step cancel { SELECT halt(:w.pid) } step look { SELECT :w.row_count } step end { COMMIT }
            session w step first { SELECT 1 } step read { TABLE t } allow anomaly permutation first hold read cancel look end
            expect read fails 57014 expect look returns { VALUES (NULL) }""")

    def test_stopping_an_active_backend_does_not_hang(self):
        spec = self.write_file("t.spec", DEADLOCK + "permutation one1 one2 two1 two2(victim) end1 end2 expect two2 fails 40P01")
        subprocess.run([BUILD / "pgweave-late-stop", "run", spec, "--bindir", BINDIR, "--repeat", "50" if SANITIZED else "400"],
                       check=True, timeout=300, stdout=subprocess.DEVNULL)

    def test_every_replay_command_reproduces_its_failure(self):
        specs = {
            "victim": DEADLOCK,
            "wake": SAME_KEY + "expect never add2 affects 1 if { :rival1.row_count = 0 } expect never add2 waits",
            "await": TIMEOUT % "1s",
            "drop": TABLE_SETUP + "session s retry 1 on 08007 step a { UPDATE t SET v = v + 1 } may drop invariant i { SELECT min(v) = 11 FROM t }",
            "pick and variant's name": "for X in \"1\", \"2 \" session \"s s\" pick k in 1..9 step \"it's\" { SELECT 1 / (:k - $(X)) }",
            "listed": TABLE_SETUP + "session s step a { SELECT 1 } step b { SELECT 2 } permutation a b permutation b(*) a expect a affects 2",
        }
        expected_titles = {"victim": "fails with 40P01", "wake": "not met: expect never add2", "await": "fails with 55P03", "drop": "invariant i breaks",
                           "pick and variant's name": "fails with 22012", "listed": "not met: expect a affects 2"}
        for name, spec in self.run_specs(specs, status=1).items():
            self.assert_verdict(spec, "fail", expected_titles[name])
            for failure in spec["levels"][0]["failures"]:
                replayed = self.run_replay(failure["replay"])
                self.assertEqual(replayed["schedules"], 1, name)
                self.assertIn((failure["title"], failure["events"]), [(other["title"], other["events"]) for other in replayed["failures"]], name)

    def test_report_is_independent_of_worker_count(self):
        self.write_file("many/deadlock.spec", "isolation all" + "\n" + DEADLOCK)
        self.write_file("many/three.spec", TABLE_SETUP + THREE_SESSIONS + "invariant i { SELECT v < 95 FROM t WHERE id = 1 }")
        for limit in (["--exhaustive", "--whole-steps"], [], ["--max-schedules", "17"], ["--sample", "20", "--seed", "5"]):
            one, several = (strip_durations(self.run_with_report("run", "many", "-j", jobs, *limit, status=1, expected="fails with 40P01")) for jobs in "13")
            self.assertEqual(one, several)

    def test_truncated_search_never_passes(self):
        level = self.run_level(TABLE_SETUP + THREE_SESSIONS, "--max-schedules", "5", status=4)
        self.assertEqual((level["verdict"], level["complete"], level["schedules"]), ("incomplete", False, 5))
        self.run_level(TABLE_SETUP + THREE_SESSIONS + "expect sometimes any waits", "--max-schedules", "5", status=4, expected="reached its limit of 5 schedules")
        self.run_level(TABLE_SETUP + THREE_SESSIONS, "--exhaustive", "--whole-steps", "--max-schedules", "90")

    def test_sample_passes_and_is_labelled(self):
        self.assertIn("sample", self.run_spec(TABLE_SETUP + THREE_SESSIONS, "--sample", "7"))
        self.assertFalse(self.run_level(TABLE_SETUP + THREE_SESSIONS, "--sample", "7")["complete"])

    def test_race_is_found_early_in_a_large_search(self):
        filler = " ".join(f"step f{number}_ {{ UPDATE t SET v = v WHERE id = 2 }}" for number in range(5))
        spec = TABLE_SETUP + f"""session s copies 3 {filler} step read {{ SELECT v FROM t WHERE id = 1 }} into v
            step write {{ UPDATE t SET v = :v + 1 + 0 * :copy WHERE id = 1 }} invariant i {{ SELECT v = 13 FROM t WHERE id = 1 }}"""
        self.assertLess(self.run_level(spec, "--fail-fast", status=1, expected="invariant i breaks")["schedules"], 200)

    def test_shards_partition_spec_level_pairs(self):
        self.write_file("many/a.spec", "isolation all session s step a { SELECT 1 }")
        self.write_file("many/b.spec", "isolation rc, ser session s step a { SELECT 1 }")
        pairs = [(spec["path"], level["level"]) for shard in ("1/2", "2/2")
                 for spec in self.run_with_report("run", "many", "--shard", shard)["specs"] for level in spec["levels"]]
        self.assertEqual((len(pairs), len(set(pairs))), (5, 5))

    def test_picks_cover_every_collision_pattern(self):
        self.assertEqual(self.run_level("session s copies 2 pick k in 5..50 step a { SELECT :k } permutation a1 a2")["outcomes"], 9)
        self.assertEqual(self.run_level("session s pick a, b, c in 1..9 distinct step x { SELECT :a, :b, :c }")["outcomes"], 24)


class RetryTests(PgweaveTestCase):
    SWAP = TABLE_SETUP + """session s copies 3 retry %d
        step read { SELECT v FROM t WHERE id = 1 } into v
        step swap { UPDATE t SET v = :v + 1 WHERE id = 1 AND v = :v } retry when { :row_count = 0 }
        invariant counted { SELECT v = 10 + :succeeded FROM t WHERE id = 1 }"""

    def test_three_compare_and_swap_sessions_need_two_retries(self):
        self.assertEqual(self.run_level(self.SWAP % 2)["anomalous"], 0)
        self.assertIn("runs out of attempts", self.run_spec(self.SWAP % 1, status=1))

    def test_retry_that_skips_its_check_is_detected(self):
        spec = re.sub("(?m)^expect.*", "", (SPECS / "anomalies/write-skew-retry.spec").read_text())
        output = self.run_spec(spec.replace(":present > 1", ":present > 1 OR :attempt > 1"), status=1, expected="invariant staffed breaks")
        self.assertRegex(output, r"--schedule '.*leave\d@2")

    def test_deadlock_fails_the_session_without_retry(self):
        sides = """session a %s setup { BEGIN } steps a { UPDATE t SET v = 0 WHERE id = 1; UPDATE t SET v = 0 WHERE id = 2; COMMIT }
                   session b retry 1 setup { BEGIN } steps b { UPDATE t SET v = 0 WHERE id = 2; UPDATE t SET v = 0 WHERE id = 1; COMMIT }"""
        titles = [failure["title"] for failure in self.run_level(TABLE_SETUP + sides % "", status=1)["failures"]]
        self.assertIn("step a_2 fails with 40P01", titles)
        self.assertNotIn("step b_2 fails with 40P01", titles)

    def test_only_listed_errors_are_retried_and_restart_keeps_earlier_steps(self):
        spec = TABLE_SETUP + """session s retry 1 %s step a { UPDATE t SET v = v + 1 WHERE id = 1 RETURNING v } into v
            step b { SELECT :v / (:attempt - 1) } %s"""
        self.assert_all_fail("step b fails with 22012", {"unlisted": spec % ("", "")})
        self.assert_all_pass({"listed": spec % ("on 22012", "expect b returns { VALUES (12) }"),
                                      "restart": spec % ("on 22012", "restart expect b returns { VALUES (11) } expect a succeeds")})

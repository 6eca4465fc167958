"""Serial-order comparison, anomaly classification, partial-order reduction and reset."""

import re
import time

from support import BINDIR, BUILD, SPECS, TABLE_SETUP, PgweaveTestCase, estimated_duration, get_failure_titles

from harness.tools import random_specs

ANOMALY_NAMES = {"lost-update": "lost update", "write-skew": "write skew", "read-skew": "read skew",
         "non-repeatable-read": "non-repeatable read", "phantom": "phantom", "read-only-anomaly": "read-only anomaly"}

GENERATED_COLUMNS = ["serial", "int GENERATED ALWAYS AS IDENTITY", "uuid DEFAULT gen_random_uuid()", "timestamptz DEFAULT clock_timestamp()",
             "timestamp(0) DEFAULT now()", "xid8 DEFAULT pg_current_xact_id()", "float DEFAULT random()", "int DEFAULT pg_backend_pid()"]


OUTCOMES = str(BUILD / "pgweave-outcomes")
SERVER = ["--bindir", str(BINDIR)]


class AnomalyTests(PgweaveTestCase):
    def test_each_anomaly_is_classified_by_name(self):
        self.write_file("many/day-book.inc", (SPECS / "anomalies/day-book.inc").read_text())
        specs = {str(number): re.sub(r"(?m)^(expect|invariant|#).*", "", (SPECS / f"anomalies/{name}.spec").read_text()) for number, name in enumerate(ANOMALY_NAMES)}
        entries = self.run_specs(specs, "--exhaustive", "--whole-steps", status=1)
        for number, kind in enumerate(ANOMALY_NAMES.values()):
            levels = entries[str(number)]["levels"]
            self.assertEqual((levels[0]["verdict"], levels[0]["anomalies"]), ("fail", [kind]))
            self.assertEqual((levels[2]["verdict"], levels[2]["anomalous"]), ("pass", 0))

    def test_autocommit_read_then_write_loses_an_update_at_every_level(self):
        spec = TABLE_SETUP + "isolation all session s copies 2 step a { SELECT v FROM t WHERE id = 1 } into v step b { UPDATE t SET v = :v + 1 WHERE id = 1 }"
        self.assertEqual([level["anomalies"] for level in self.run_levels(spec, status=1).values()], [["lost update"]] * 3)
        self.assertIn("Is a BEGIN missing?", self.run_spec(spec, status=1))
        self.run_spec(spec + "allow anomaly")

    def test_undetected_wait_cycle_fails_at_the_step_timeout(self):
        spec = TABLE_SETUP + """session p setup { BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY DEFERRABLE } steps p { LOCK t; TABLE t; COMMIT }
            session q setup { BEGIN ISOLATION LEVEL SERIALIZABLE } steps q { TABLE t; COMMIT }"""
        self.assertIn("within the step timeout", self.run_spec(spec + " permutation p_1 q_1 p_2", "--step-timeout", "1s", status=1))

    def test_report_shows_the_difference_and_the_lowest_passing_level(self):
        output = self.run_spec(re.sub(r"(?m)^(expect|invariant).*", "", (SPECS / "anomalies/lost-update.spec").read_text()), status=1)
        for text in ("This is a lost update", "counter id = 1: hits 11, but serially 12", "Usual fixes", "gone at Repeatable Read"):
            self.assertIn(text, output)

    def test_generated_values_cause_no_false_positive_or_negative(self):
        def make_spec(column, statement):
            return f"""setup {{ CREATE TABLE e (g {column}, who int); INSERT INTO e (who) VALUES (0) }}
                session quitter step q {{ BEGIN; INSERT INTO e (who) VALUES (9); ROLLBACK }} whole
                session s copies 2 setup {{ BEGIN }} step add {{ {statement} RETURNING g }} whole step end {{ COMMIT }}"""
        self.assert_all_pass({str(n): make_spec(column, "INSERT INTO e (who) VALUES (:copy)") for n, column in enumerate(GENERATED_COLUMNS)})
        self.assert_all_fail("write skew", {str(n): make_spec(column, "INSERT INTO e (who) SELECT count(*) FROM e") for n, column in enumerate(GENERATED_COLUMNS)})

    def test_nondeterministic_setup_values_cause_no_false_negative(self):
        def make_spec(setup, step):
            return f"{setup} session s copies 2 step a {{ SELECT v FROM t }} into v step b {{ UPDATE t SET v = {step} }}"
        self.write_file("many/seed.sql", "CREATE TABLE t AS SELECT random() AS v; UPDATE t SET v = v;")
        self.assert_all_fail("lost update", {
            "clock": make_spec("setup { CREATE TABLE t AS SELECT now() AS v }", ":v + '1 second'"),
            "random": make_spec("setup { CREATE TABLE t AS SELECT random() AS v; UPDATE t SET v = v }", ":v + 1"),
            "file": make_spec('setup from "seed.sql"', ":v + 1"),
            "beside a clock": make_spec("setup { CREATE TABLE t AS SELECT '[0]'::jsonb AS v }", "jsonb_build_array((:v ->> 0)::int + 1, now())"),
        })
        self.run_spec(make_spec("setup { SET work_mem = '5MB'; CREATE TABLE t AS SELECT hashtext(clock_timestamp()::text)::bigint AS v; UPDATE t SET v = v }", ":v + 1"), status=4, expected="the serial comparison is undecided")
        self.write_file("seed.sql", "CREATE TABLE t AS SELECT random() AS v; UPDATE t SET v = v;")
        self.run_spec('setup from "seed.sql" session s copies 2 setup { BEGIN } step b { UPDATE t SET v = v + 1 RETURNING v } step c { COMMIT }', "--exhaustive", "--whole-steps")

    def test_upsert_can_lose_an_update(self):
        spec = TABLE_SETUP + """session s copies 2 step load { SELECT v FROM t WHERE id = 1 } into v
            step save { INSERT INTO t VALUES (1, :v + 1) ON CONFLICT (id) DO UPDATE SET v = excluded.v }"""
        self.assertEqual(self.run_level(spec, status=1)["anomalies"], ["lost update"])

    def test_reevaluated_volatile_values_cause_no_false_positive(self):
        """An UPDATE that was blocked evaluates its SET list again."""
        spec = "setup { CREATE SEQUENCE s; CREATE TABLE t (n int, v text); INSERT INTO t VALUES (0, '') } session s copies 2 step a { UPDATE t SET n = n + 1, v = v || ' ' || %s }"
        self.assert_all_pass({str(n): spec % value for n, value in enumerate(["nextval('s')", "gen_random_uuid()", "floor(random() * 3)", "clock_timestamp()"])})

    def test_random_values_are_tried_equal_and_distinct(self):
        spec = TABLE_SETUP + """session s copies 2 setup { BEGIN } step choose { SELECT 1 + floor(random() * 2) } into id
            step load { SELECT v FROM t WHERE id = :id } into v step save { UPDATE t SET v = :v + 1 WHERE id = :id } step end { COMMIT }
            expect sometimes { :s1.id <> :s2.id }"""
        (failure,) = self.run_level(spec, status=1)["failures"]
        self.assertIn("'seed 0 ", failure["replay"])
        self.assertEqual(self.run_replay(failure["replay"])["anomalies"], ["lost update"])

    def test_transaction_start_order_is_explored(self):
        def make_spec(first, second, begin, clock):
            return "".join(f"session {name} setup {{ {begin} }} step {name}1 {{ SELECT {clock} }} into at step {name}2 {{ COMMIT }}\n" for name in (first, second)) + "expect { :a.at < :b.at }"
        self.assert_all_fail("not met: expect { :a.at < :b.at }", {f"{order} {begin} {n}": make_spec(*order, begin, clock) for order in ("ab", "ba") for begin in ("BEGIN", "BEGIN; SELECT 1")
                                      for n, clock in enumerate(("now()", "'now'::timestamptz"))})
        failure = self.run_level(make_spec("a", "b", "BEGIN", "now()"), status=1)["failures"][0]
        self.assertEqual(get_failure_titles(self.run_replay(failure["replay"])), ["not met: expect { :a.at < :b.at }"])

    def test_virtual_clock_matches_server_semantics(self):
        checks = """now() = current_timestamp AND localtimestamp(0) = now()::timestamp(0) AND current_date = now()::date AND pg_typeof(current_time) = 'timetz'::regtype
            AND statement_timestamp() >= pg_catalog.now() AND now() > (SELECT at FROM e) AND now() > '%s' AND stamp() = now()"""
        spec = """setup { CREATE TABLE e (at timestamptz DEFAULT now(), id uuid DEFAULT gen_random_uuid()); INSERT INTO e DEFAULT VALUES;
            CREATE FUNCTION stamp() RETURNS timestamptz LANGUAGE plpgsql AS 'BEGIN PERFORM FROM e; RETURN now(); END' }
            session s copies 2 step a { SELECT %s, (SELECT id::text ~ '^.{14}4.{4}[89ab]' FROM e), 'now()' AS current_date } expect all a returns { VALUES (true, true, 'now()') }"""
        self.run_spec(spec % (checks % time.strftime("%F %T+00", time.gmtime())))
        self.assertNotIn("pgweave_internal", self.run_spec(spec % (checks % "infinity"), status=1, expected="not met: expect all a returns"))
        self.run_spec("session s copies 2 step a { SELECT now() } into at step b { SELECT pg_sleep(0.1) } step c { SELECT now() - :at >= '0.1 s' } expect all c returns { VALUES (true) } allow anomaly permutation a1 b1 c1 a2 b2 c2")
        self.run_spec("""setup { CREATE FUNCTION public.now() RETURNS timestamptz LANGUAGE sql AS $$ SELECT '2001-01-01'::timestamptz $$ }
            session s copies 2 setup { SET search_path = public, pg_catalog } step a { SELECT now() < '2002-01-01' } expect all a returns { VALUES (true) }""")

    def test_second_precision_version_column_fails_in_every_repeat(self):
        for clock in ("now()", "clock_timestamp()"):
            level = self.run_level(f"""setup {{ CREATE TABLE t (v int, at timestamptz(0)); INSERT INTO t VALUES (0, {clock}) }} session s copies 2
                step load {{ SELECT v, at FROM t }} into v, at step save {{ UPDATE t SET v = :v + 1, at = {clock} WHERE at = :at }}
                invariant counted {{ SELECT v = 2 OR :s2.row_count = 0 FROM t }} allow anomaly permutation load1 load2 save1 save2""", "--repeat", "400", status=1, expected="invariant counted breaks")
            self.assertGreaterEqual(level["failures"][0]["count"], 400 if clock == "now()" else 380)

    def test_report_names_columns_that_are_not_compared_exactly(self):
        self.assertIn("not compared exactly, in e.made", self.run_spec("""setup { CREATE TABLE e (made xid8 DEFAULT pg_current_xact_id(), at timestamptz DEFAULT now()) }
            session s copies 2 setup { BEGIN } step a { INSERT INTO e DEFAULT VALUES } step b { COMMIT }"""))

    @estimated_duration(17)
    def test_low_resolution_clock_causes_no_false_positive(self):
        self.run_spec("""setup { CREATE TABLE e (id serial, at bigint DEFAULT extract(epoch FROM now())) }
            session s copies 2 setup { BEGIN } step a { INSERT INTO e DEFAULT VALUES } step sleep { DO $$ BEGIN PERFORM pg_sleep(0.05); END $$ } step b { COMMIT }""", "--exhaustive", "--whole-steps")

    def test_rolled_back_work_causes_no_false_positive(self):
        other = "session o setup { BEGIN } step x { UPDATE t SET v = v + 1 } step y { COMMIT }"
        self.assert_all_pass({
            "chained": TABLE_SETUP + "session s steps a { BEGIN; TABLE t; DELETE FROM t RETURNING v; ROLLBACK AND CHAIN; COMMIT }" + other,
            "retried": TABLE_SETUP + "setup { CREATE TABLE u (v int); CREATE FUNCTION f() RETURNS void LANGUAGE sql AS 'INSERT INTO u VALUES (1)' }"
                               "session s retry 1 step a { SELECT f() } retry when { :attempt = 1 }" + other,
        })

    def test_expecting_one_anomaly_does_not_allow_another(self):
        spec = re.sub(r"(?m)^(expect|invariant|isolation).*", "", (SPECS / "anomalies/write-skew.spec").read_text())
        titles = [failure["title"] for failure in self.run_level(spec + 'expect sometimes anomaly "read skew"', status=1)["failures"]]
        self.assertIn("write skew: the outcome matches no serial order", titles)

    def test_wrong_generated_id_reference_is_detected(self):
        spec = """setup { CREATE TABLE parent (id serial, who int); CREATE TABLE child (parent int, who int) }
            session s copies 2 setup { BEGIN } step a { INSERT INTO parent (who) VALUES (:copy) }
            step b { INSERT INTO child SELECT %s, :copy } step end { COMMIT }"""
        self.run_spec(spec % "currval('parent_id_seq')")
        self.run_spec(spec % "(SELECT last_value FROM parent_id_seq)", status=1, expected="write skew")

    def test_too_many_serial_orders_is_incomplete(self):
        others = "session idle copies 5 step x { SELECT 1 }"
        spec = TABLE_SETUP + "session s copies 2 step a { SELECT v FROM t WHERE id = 1 } into v step b { UPDATE t SET v = :v + 1 WHERE id = 1 }" + others
        self.run_spec(spec + "permutation a1 a2 b1 b2 x1 x2 x3 x4 x5", status=4, expected="the serial comparison is undecided")


class ReductionAndResetTests(PgweaveTestCase):
    def test_deferred_foreign_key_conflicts_only_on_its_key(self):
        spec = "setup { CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int REFERENCES parent INITIALLY DEFERRED); INSERT INTO parent VALUES (1) }"
        writer = " session w copies %d setup { BEGIN } steps w { INSERT INTO child VALUES (%d); COMMIT }"
        self.assertLessEqual(self.run_level(spec + writer % (3, 1))["schedules"], 5)
        self.run_spec(spec + writer % (1, 2) + """ session p step add { INSERT INTO parent VALUES (2) }
            expect sometimes any w fails 23503 expect sometimes all w succeeds""")

    def test_reduction_keeps_conflicts_on_non_mvcc_state(self):
        def make_two_session_spec(setup, step):
            return f"setup {{ CREATE TABLE j (id int); INSERT INTO j VALUES (1), (2); {setup} }} allow anomaly\n" + "".join(
                f"session {name} setup {{ BEGIN }} step {name}1 {{ {step.replace('WHO', name)} }} step {name}2 {{ COMMIT }}\n" for name in "ab")
        skip_locked = "SELECT id FROM j LIMIT 1 FOR UPDATE SKIP LOCKED"
        specs = {
            "default": make_two_session_spec("CREATE SEQUENCE s; CREATE TABLE ta (id int DEFAULT nextval('s')); CREATE TABLE tb (LIKE ta INCLUDING ALL)", "INSERT INTO tWHO DEFAULT VALUES"),
            "function": make_two_session_spec(f"CREATE FUNCTION f() RETURNS int LANGUAGE sql AS '{skip_locked}'", "SELECT f()"),
            "view": make_two_session_spec(f"CREATE VIEW w AS {skip_locked}", "TABLE w"),
            "operator": make_two_session_spec(f"CREATE FUNCTION f(int) RETURNS int LANGUAGE sql AS '{skip_locked}'; CREATE OPERATOR @@ (rightarg = int, function = f)", "SELECT @@ 1"),
            "dynamic": make_two_session_spec("CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'UPDATE ' || chr(106) || ' SET id = id * 2'; END $$", "SELECT f()"),
        }
        for name, text in specs.items():
            self.write_file(f"many/{name}.spec", text)
        command = [OUTCOMES, "run", str(self.directory / "many"), *SERVER, "--whole-steps"]
        reduced, exhaustive = (random_specs.summarize_outcomes(command + mode)[0] for mode in ([], ["--exhaustive", "--fresh-setup"]))
        self.assertEqual(reduced, exhaustive)
        self.assertEqual([name for name in specs if not re.match("pass outcomes=[1-9]", exhaustive[name])], [])

    def test_reset_is_equivalent_to_a_fresh_setup(self):
        """The first step reads the state and the second modifies it. Every repeat must match --fresh-setup."""
        read_state = "SELECT (SELECT array_agg(ctid || t::text) FROM t), pg_relation_size('t'), relpages, reltuples FROM pg_class WHERE relname = 't'"
        rows = "CREATE TABLE t (id serial, v int); INSERT INTO t (v) SELECT generate_series(1, 300);"
        cases = {
            "rows": (rows, read_state, "UPDATE t SET v = 0"),
            "late index": (rows + "ALTER TABLE t ADD PRIMARY KEY (id)", read_state, "DELETE FROM t"),
            "statistics": (rows + "ANALYZE t", read_state, "INSERT INTO t (v) SELECT v FROM t"),
            "holes": (rows + "DELETE FROM t WHERE v % 2 = 0", read_state, "UPDATE t SET v = 0"),
            "cascade": (rows + "CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p SELECT v FROM t; ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES p ON DELETE CASCADE", read_state, "DELETE FROM p"),
            "partition": ("CREATE TABLE p (v int) PARTITION BY LIST (v); CREATE TABLE t PARTITION OF p DEFAULT; INSERT INTO p VALUES (1)", read_state, "UPDATE p SET v = 2"),
            "identity of a parent": ("CREATE TABLE p (id int GENERATED ALWAYS AS IDENTITY, v int) PARTITION BY LIST (v); CREATE TABLE t PARTITION OF p DEFAULT",
                                     "SELECT", "INSERT INTO t (v) SELECT 1 WHERE current_setting('server_version_num')::int >= 170000 RETURNING id"),
            "trigger": (rows + "CREATE TABLE u (v int); INSERT INTO u VALUES (1); CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN DELETE FROM t; RETURN NEW; END $$;"
                               "CREATE TRIGGER g AFTER INSERT ON u EXECUTE FUNCTION f()", read_state, "INSERT INTO u VALUES (2)"),
            "sequence": (rows, "SELECT nextval('t_id_seq')", "SELECT setval('t_id_seq', 5)"),
            "ddl": (rows, "SELECT * FROM t LIMIT 1", "ALTER TABLE t ADD w int; CREATE SCHEMA more"),
            "ddl in a block": (rows, "SELECT to_regclass('u')", "DO $$ BEGIN CREATE TABLE u (); END $$"),
            "large object": (rows, "SELECT count(*) FROM pg_largeobject_metadata", "SELECT lo_create(77)"),
            "role": (rows, "SELECT to_regrole('r')", "CREATE ROLE r"),
            "setting": (rows, "SHOW work_mem", "SET work_mem = '9MB'"),
            "custom setting": (rows, "SELECT current_setting('my.flag', true)", "SET my.flag = 1"),
            "temporary table": (rows, "SELECT to_regclass('u')", "CREATE TEMP TABLE u ()"),
            "advisory lock": (rows, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'", "SELECT pg_advisory_lock(1)"),
            "prepared statement": (rows, "SELECT count(*) FROM pg_prepared_statements", "PREPARE p AS SELECT 1"),
        }
        specs = {name: f"setup {{ {setup} }} session s step look {{ {first} }} step spoil {{ {second} }}" for name, (setup, first, second) in cases.items()}
        for name, text in specs.items():
            self.write_file(f"many/{name}.spec", text)
        command = [OUTCOMES, "run", str(self.directory / "many"), *SERVER, "--repeat", "3"]
        restored, fresh = (random_specs.summarize_outcomes(command + mode)[0] for mode in ([], ["--fresh-setup"]))
        self.assertEqual(restored, fresh)
        self.assertEqual([name for name in specs if not restored[name].startswith("pass outcomes=1/")], [])

"""Races inside a step are detected, their fixes pass, and pause instrumentation is not observable."""

import json

from support import BINDIR, PGWEAVE, SPECS, TABLE_SETUP, PgweaveTestCase, estimated_duration, get_live_server

from harness.tools import random_specs, transparency, workloads

READ = "SELECT v INTO seen FROM t WHERE id = 1 LOCKING"
WRITE = "UPDATE t SET v = seen + 1 WHERE id = 1"


def make_plpgsql_routine(body, head="FUNCTION f() RETURNS void", options=""):
    return f"CREATE {head} {options} LANGUAGE plpgsql AS $body$ DECLARE seen int; r record; BEGIN {body}; END $body$;"


TRIGGER = make_plpgsql_routine(f"{READ}; {WRITE}; RETURN NULL", "FUNCTION f() RETURNS trigger")

# (setup, step) pairs that increment a row by read-then-write. Each is race-free if LOCKING is replaced by FOR UPDATE.
INCREMENTS = {
    "plain": (make_plpgsql_routine(f"{READ}; {WRITE}"), "SELECT f()"),
    "dynamic": (make_plpgsql_routine("EXECUTE format('SELECT v FROM %I WHERE id = 1 LOCKING', 't') INTO seen;"
                        "EXECUTE 'UPDATE t SET v = $1 + 1 WHERE id = 1' USING seen"), "SELECT f()"),
    "query_loop": (make_plpgsql_routine(f"FOR seen IN SELECT v FROM t WHERE id = 1 LOCKING LOOP {WRITE}; END LOOP"), "SELECT f()"),
    "counted_loop": (make_plpgsql_routine(f"<<twice>> FOR i IN 1..2 LOOP IF i = 1 THEN {READ}; CONTINUE twice; END IF; {WRITE}; END LOOP"), "SELECT f()"),
    "case": (make_plpgsql_routine(f"{READ}; CASE WHEN seen < 0 THEN NULL; ELSE {WRITE}; END CASE"), "SELECT f()"),
    "assignment": (make_plpgsql_routine(f"seen := (SELECT v FROM t WHERE id = 1 LOCKING); {WRITE}"), "SELECT f()"),
    "declaration": (make_plpgsql_routine(f"DECLARE seen int := (SELECT v FROM t WHERE id = 1 LOCKING); BEGIN {WRITE}; END"), "SELECT f()"),
    "handler": (make_plpgsql_routine(f"BEGIN PERFORM 1 / (v - v) FROM t; EXCEPTION WHEN division_by_zero THEN {READ}; {WRITE}; END"), "SELECT f()"),
    "cursor": (make_plpgsql_routine(f"DECLARE c CURSOR FOR SELECT v FROM t WHERE id = 1 LOCKING; BEGIN OPEN c; FETCH c INTO seen; {WRITE}; CLOSE c; END"), "SELECT f()"),
    "recursive": (make_plpgsql_routine(f"IF n > 0 THEN PERFORM f(n - 1); RETURN; END IF; {READ}; {WRITE}", "FUNCTION f(n int) RETURNS void"), "SELECT f(2)"),
    "sql": ("CREATE FUNCTION f() RETURNS void LANGUAGE sql AS $$ SELECT set_config('my.v', v::text, true) FROM t WHERE id = 1 LOCKING;"
            "UPDATE t SET v = current_setting('my.v')::int + 1 WHERE id = 1 $$;", "SELECT f()"),
    "atomic": ("CREATE FUNCTION put(n int) RETURNS void BEGIN ATOMIC UPDATE t SET v = n WHERE id = 1; END;"
               "CREATE FUNCTION f() RETURNS void BEGIN ATOMIC SELECT put(v + 1) FROM (SELECT v FROM t WHERE id = 1 LOCKING) x; END;", "SELECT f()"),
    "definer": (make_plpgsql_routine(f"{READ}; {WRITE}".replace(" t ", " public.t "), options="SECURITY DEFINER SET search_path = ''"), "SELECT f()"),
    "other_schema": ('CREATE SCHEMA "My App";' + make_plpgsql_routine(f"{READ}; {WRITE}", 'FUNCTION "My App"."F"() RETURNS void'), 'SELECT "My App"."F"()'),
    "committing_procedure": (make_plpgsql_routine(f"COMMIT; {READ}; {WRITE}", "PROCEDURE f()"), "CALL f()"),
    "do_block": ("", f"DO $$ DECLARE seen int; BEGIN {READ}; {WRITE}; END $$"),
    "statements": ("", "SELECT set_config('my.v', v::text, true) = '' FROM t WHERE id = 1 LOCKING; UPDATE t SET v = current_setting('my.v')::int + 1 WHERE id = 1"),
    "subquery": ("", "UPDATE t SET v = (SELECT v + 1 FROM t WHERE id = 1 LOCKING) WHERE id = 1"),
    "deferred_trigger": (TRIGGER + "CREATE TABLE e (n int); CREATE CONSTRAINT TRIGGER later AFTER INSERT ON e INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION f();",
                         "INSERT INTO e VALUES (1)"),
    "cascade": (TRIGGER + "CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (p int REFERENCES p ON DELETE CASCADE); INSERT INTO p VALUES (1), (2);"
                "INSERT INTO c VALUES (1), (2); CREATE TRIGGER gone AFTER DELETE ON c FOR EACH ROW EXECUTE FUNCTION f();", "DELETE FROM p WHERE id = :copy"),
    "partition": (TRIGGER + "CREATE TABLE e (n int) PARTITION BY LIST (n); CREATE TABLE e1 PARTITION OF e FOR VALUES IN (1); CREATE TABLE e2 PARTITION OF e DEFAULT;"
                  "CREATE TRIGGER added AFTER INSERT ON e FOR EACH ROW EXECUTE FUNCTION f();", "INSERT INTO e VALUES (:copy)"),
    "default": (make_plpgsql_routine(f"{READ}; {WRITE}; RETURN 0", "FUNCTION f() RETURNS int") + "CREATE TABLE e (n int DEFAULT f());", "INSERT INTO e DEFAULT VALUES"),
    "made_by_a_step": ("", make_plpgsql_routine(f"{READ}; {WRITE}", "FUNCTION pg_temp.f() RETURNS void") + "SELECT pg_temp.f()"),
}


def make_increment_spec(name, locking="", clause=""):
    setup, step = (text.replace("LOCKING", locking) for text in INCREMENTS[name])
    return (TABLE_SETUP + (f"setup {{ {setup} }}\n" if setup else "") + f"session s copies 2 step add {{ {step} }} {clause}\n"
            "invariant counted { SELECT v = 12 FROM t WHERE id = 1 } allow anomaly\n")


def get_failure_events(level):
    return level["failures"][0]["events"]


class RaceTests(PgweaveTestCase):
    @estimated_duration(10)
    def test_races_are_detected_and_replayed_in_every_construct(self):
        for name, spec in self.run_specs({name: make_increment_spec(name) for name in INCREMENTS}, status=1).items():
            with self.subTest(name):
                self.assertEqual(spec["verdict"], "fail", json.dumps(spec)[:1500])
                (failure,) = spec["levels"][0]["failures"]
                self.assertIn("counted", failure["title"])
                self.assertEqual(self.run_replay(failure["replay"])["failures"][0]["events"], failure["events"])

    def test_row_lock_removes_each_race(self):
        self.assert_all_pass({name: make_increment_spec(name, "FOR UPDATE") for name in INCREMENTS})

    @estimated_duration(30)
    def test_races_are_detected_on_a_live_server_with_only_createdb(self):
        dsn = get_live_server().get_dsn(user="app")
        self.assert_all_fail("invariant counted breaks", {name: make_increment_spec(name) for name in INCREMENTS}, "--dsn", dsn, "--max-schedules", "30")
        self.run_pgweave("run", *sorted((SPECS / "inside").glob("function-*.spec")), "--dsn", dsn)

    def test_whole_disables_pauses_in_a_step(self):
        self.run_spec(make_increment_spec("plain", clause="whole"))
        self.assertIn("no step was paused", self.run_spec(make_increment_spec("plain"), "--whole-steps"))

    def test_timeline_shows_only_the_required_pause(self):
        level = self.run_level(make_increment_spec("plain"), status=1, expected="invariant counted breaks")
        (pause,) = [event for event in get_failure_events(level) if event["event"] == "pause"]
        self.assertRegex(pause["where"], r"in f\(\), before line 1: UPDATE t SET|after taking its snapshot, before writing to t")
        output = self.run_pgweave("run", "t.spec", "--schedule", "add1(pause 3) add2 continue add1", status=1)
        self.assertIn("pauses after taking its snapshot, before writing to t", output)
        self.assertIn("cannot", self.run_pgweave("show", "t.spec", "--psql", status=1))

    def test_generated_value_order_can_differ_from_commit_order(self):
        def make_spec(column):
            return f"""setup {{ CREATE TABLE e (id {column}, who text) }}
                session a step add_a {{ INSERT INTO e (who) VALUES ('a') }} step look {{ SELECT count(*) FROM e }} into seen
                session b step add_b {{ INSERT INTO e (who) VALUES ('b') }}
                expect sometimes {{ :a.seen = 1 AND (SELECT who FROM e ORDER BY id LIMIT 1) = 'b' }} allow anomaly"""
        columns = ["serial", "xid8 DEFAULT pg_current_xact_id()", "timestamptz DEFAULT clock_timestamp()"]
        self.assert_all_pass({str(number): make_spec(column) for number, column in enumerate(columns)})
        self.assert_all_fail("met in no schedule: expect sometimes", {"whole": make_spec("serial")}, "--whole-steps")

    def test_only_one_of_two_overlapping_steps_pauses(self):
        level = self.run_level(TABLE_SETUP + """session w setup { BEGIN } step write { UPDATE t SET v = v + 1 WHERE id = 1 } step end { COMMIT }
            session r step other { UPDATE t SET v = v * 2 WHERE id = 1 } expect never w waits""", status=1, expected="not met: expect never w waits")
        self.assertEqual(level["failures"][0]["schedule"].count("(pause"), 1)

    def test_opposite_lock_order_deadlocks_within_one_statement(self):
        rows = "SELECT id FROM t ORDER BY id * (3 - 2 * :copy)"
        advisory = "EXECUTE format('SELECT pg_advisory_xact_lock(%s), ''x'', pg_advisory_xact_lock(%s)', k, 3 - k)"
        specs = {"cte": f"session s copies 2 step a {{ WITH x AS ({rows} FOR UPDATE) SELECT count(*) FROM x }}",
                 "advisory": f"session s copies 2 step a {{ SELECT pg_advisory_xact_lock(id) FROM ({rows}) x }}",
                 "prepared": f"session s copies 2 setup {{ PREPARE p (int) AS {rows.replace(':copy', '$1')} FOR UPDATE }} step a {{ EXECUTE p(:copy) }}",
                 "dynamic": f"setup {{ {make_plpgsql_routine(advisory, 'FUNCTION f(k int) RETURNS void')} }} session s copies 2 step a {{ SELECT f(:copy) }}"}
        self.assert_all_pass({name: f"{TABLE_SETUP}{text} expect sometimes one a fails 40P01" for name, text in specs.items()})

    def test_locking_view_is_reported_as_incomplete(self):
        spec = TABLE_SETUP + "setup { CREATE VIEW held AS SELECT * FROM t FOR UPDATE } session s copies 2 step a { TABLE held }"
        self.assertIn("cannot pause view held", self.run_spec(spec, status=4))
        self.run_spec(spec + " whole")

    def test_failed_level_stops_early(self):
        level = self.run_level(make_increment_spec("cursor").replace("copies 2", "copies 3").replace("v = 12", "v = 13"), status=1, expected="invariant counted breaks")
        self.assertFalse(level["complete"])
        self.assertLess(level["schedules"], 400)

    def test_large_upserts_pause_only_at_shared_keys(self):
        for crossed in (True, False):
            level = self.run_level(workloads.make_upserts_spec(1000, crossed), status=int(crossed))
            self.assertEqual("40P01" in level["sqlstates"], crossed)
            self.assertLessEqual(level["schedules"], 200)

    def test_uninstrumentable_function_is_reported(self):
        other_language = ("CREATE LANGUAGE other HANDLER plpgsql_call_handler;"
                          "CREATE FUNCTION f() RETURNS void LANGUAGE other AS $$ BEGIN UPDATE t SET v = v + 1; END $$")
        level = self.run_level(TABLE_SETUP + f"setup {{ {other_language} }} session s copies 2 step call {{ SELECT f() }}", status=4)
        self.assertEqual(level["verdict"], "incomplete")
        self.assertIn("f()", json.dumps(level))


PROBE_SPEC = TABLE_SETUP + """
setup {
  CREATE TABLE d (id int UNIQUE DEFERRABLE INITIALLY DEFERRED);
  CREATE FUNCTION f() RETURNS text LANGUAGE plpgsql AS $$
  DECLARE n int; place text;
  BEGIN
    UPDATE t SET v = v + 1;
    PERFORM FROM t WHERE false FOR UPDATE;
    IF FOUND THEN RETURN 'found'; END IF;
    UPDATE t SET v = v WHERE id = 1;
    IF (SELECT count(*) FROM t) > 0 THEN GET DIAGNOSTICS n = ROW_COUNT, place = PG_CONTEXT; END IF;
    RETURN format('%s %s %s', FOUND, n, place);
  END $$;
  CREATE FUNCTION g() RETURNS void LANGUAGE plpgsql AS $$
  BEGIN
    PERFORM FROM t FOR UPDATE;
    INSERT INTO t VALUES (1, 1);
  END $$;
}
session other step nothing { SELECT 1 }
session s step look { LOOK }
"""

PROBE_STATEMENTS = ["SELECT f()", "SELECT g()", "INSERT INTO d VALUES (1), (1)", "SELECT * FROM t FOR UPDATE", "SELECT nonsense FROM t FOR UPDATE",
         "SELECT pg_advisory_xact_lock(1), pg_try_advisory_xact_lock(1, 2)", "UPDATE t SET v = 0; SELECT 1 / v FROM t; SELECT 2",
         "DELETE FROM t; SELECT locktype, mode, relation::regclass FROM pg_locks WHERE pid = pg_backend_pid() AND relation IS DISTINCT FROM 'pg_locks'::regclass ORDER BY 1, 2, 3",
         "SELECT tgname FROM pg_trigger WHERE NOT tgisinternal", "SELECT count(*) FROM information_schema.triggers",
         "SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_' ORDER BY 1", "SELECT prosrc FROM pg_proc WHERE proname = 'f'",
         "SELECT pg_get_functiondef('g'::regproc)", "EXPLAIN (COSTS OFF) SELECT * FROM t WHERE id = 1 FOR UPDATE",
         "EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF) UPDATE t SET v = 1", "SELECT current_query() FROM t WHERE id = 1 FOR UPDATE",
         "ALTER TABLE t DROP COLUMN id; UPDATE t SET v = 1 RETURNING *", "ALTER TABLE t ALTER id TYPE text; DELETE FROM t RETURNING *",
         "ALTER TABLE t RENAME id TO key; INSERT INTO t VALUES (3, 3) RETURNING *", "DROP TABLE t", "VACUUM t", "SELECT pg_advisory_unlock_all(); SELECT f()",
         "SET search_path = ''; SELECT id FROM public.t ORDER BY 1 DESC LIMIT 1 FOR SHARE", "BEGIN; UPDATE t SET v = 1; ROLLBACK; SELECT sum(v) FROM t"]


class TransparencyTests(PgweaveTestCase):
    def collect_step_results(self, schedule, *options):
        specs = {str(number): PROBE_SPEC.replace("LOOK", statement) + f"permutation {schedule}\nexpect never {{ true }}" for number, statement in enumerate(PROBE_STATEMENTS)}
        return {PROBE_STATEMENTS[int(number)]: [event["results"] for event in get_failure_events(spec["levels"][0]) if event["event"] == "done"]
                for number, spec in self.run_specs(specs, *options, status=1).items()}

    def test_instrumented_step_returns_the_same_results(self):
        whole, paused = self.collect_step_results("look nothing", "--whole-steps"), self.collect_step_results("look(pause 100000) nothing")
        for statement in PROBE_STATEMENTS:
            with self.subTest(statement):
                self.assertEqual(paused[statement], whole[statement])

    @estimated_duration(10)
    def test_pauses_do_not_change_events_of_catalogue_and_random_specs(self):
        for number in range(40):
            self.write_file(f"random/{number}.spec", random_specs.make_spec(random_specs.FIRST_PAUSED_SEED + number))
        for directory in (SPECS / "inside", SPECS / "patterns", self.directory / "random"):
            compared, differing = transparency.compare_events(PGWEAVE, directory, ["--bindir", str(BINDIR)])
            self.assertGreater(compared, 20)
            self.assertEqual(differing, [])

    def test_paused_time_does_not_count_towards_timeouts(self):
        self.run_spec(make_increment_spec("plain", "FOR UPDATE").replace("copies 2", "copies 2 setup { SET statement_timeout = '100ms' }") +
                      "session slow step sleep { SELECT pg_sleep(0.3) }\npermutation add1(pause 1) sleep continue add1 add2\nexpect all add succeeds")

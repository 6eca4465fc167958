"""The verdict on steps that run an application."""

import json
import unittest

from application import BUYERS, EXEC_SPEC, SERVE_SPEC, SHOP_SETUP, ApplicationTestCase
from support import BINDIR, estimated_duration, get_failure_titles

from harness.tools import postgres

LOST_UPDATE = "lost update"


class RaceTests(ApplicationTestCase):
    def test_race_inside_a_function_is_detected(self):
        function = """setup { CREATE FUNCTION sell() RETURNS bool LANGUAGE plpgsql AS $$
          DECLARE n int; BEGIN
          SELECT quantity INTO n FROM stock WHERE id = 1 %s;
          IF n > 0 THEN UPDATE stock SET quantity = n - 1 WHERE id = 1; END IF;
          RETURN n > 0; END $$ }
        session buyer copies 2 step buy exec { psql -XAtc 'SELECT sell()' }"""
        self.assert_fails_and_saves(SHOP_SETUP + function % "", LOST_UPDATE)
        self.assert_passes(SHOP_SETUP + function % "FOR UPDATE")
        self.assert_passes(SHOP_SETUP + function % "" + " whole")
        self.assert_passes(SHOP_SETUP + function % "", "--whole-steps")

    def test_whole_steps_keeps_pauses_between_statements(self):
        self.write_application("print(sell(connect()))")
        self.assert_fails(EXEC_SPEC, LOST_UPDATE, "--whole-steps")

    @unittest.skipIf(postgres.get_major_version(BINDIR) < 15, "psql prints only the last result there")
    def test_race_between_statements_of_one_query_is_detected(self):
        steps = "step buy exec { psql -XAtc 'SELECT quantity FROM stock WHERE id = 1 %s; UPDATE stock SET quantity = 0 WHERE id = 1' }"
        self.assert_fails_and_saves(BUYERS + steps % "", LOST_UPDATE)
        self.assert_passes(BUYERS + steps % "FOR UPDATE")

    @estimated_duration(10)
    def test_autocommit_request_is_one_atomic_block(self):
        self.write_application("""
            db = connect()
            left = db("SELECT 1 - count(*) FROM sale")
            if left:
                db("UPDATE stock SET quantity = quantity - 1 WHERE id = 2")
                db("INSERT INTO sale (item) VALUES (1)")""")
        self.assert_fails_and_saves(EXEC_SPEC, "serialization anomaly")

    def test_serialization_failure_fails_unless_retried(self):
        self.write_application("""
            db = connect()
            def handle(request):
                for attempt in range(int(sys.argv[1])):
                    try:
                        return sell(db)
                    except psycopg2.errors.SerializationFailure:
                        db("ROLLBACK")
                raise RuntimeError("out of attempts")
            serve(handle)""")
        spec = "isolation ser\n" + SERVE_SPEC.replace("app.py", "app.py %d")
        level = self.assert_fails_and_saves(spec % 1, "HTTP status 500, after 40001", saved_title="fails 40001")
        self.assertIn("out of attempts", json.dumps(level["failures"][0]["events"]))
        self.assertIn("40001", self.assert_passes(spec % 5)["sqlstates"])
        self.assert_passes(spec % 1 + "allow status 500")

    def test_retried_deadlock_passes_without_restarting_servers(self):
        self.write_application("""
            print("started", file=open("starts", "a"))
            db = connect()
            def handle(request):
                while True:
                    try:
                        db("BEGIN")
                        for item in (COPY, 3 - COPY):
                            db("UPDATE stock SET quantity = quantity + 1 WHERE id = %s", item)
                        return db("COMMIT")
                    except psycopg2.Error as error:
                        db("ROLLBACK")
                        if error.pgcode != "40P01":
                            raise
            serve(handle)""")
        levels = self.run_levels("isolation rc, ru\nsetup exec { echo ran >> setups }\n" + SERVE_SPEC)
        self.assertTrue(all("40P01" in level["sqlstates"] for level in levels.values()))
        self.assertEqual([(self.directory / name).read_text().count("\n") for name in ("starts", "setups")], [2, 1])

    def test_statement_reached_only_in_a_race_is_classified_and_reset(self):
        self.write_application("""
            db = connect()
            if db("SELECT quantity FROM stock WHERE id = 1") != db("SELECT quantity FROM stock WHERE id = 1"):
                db("INSERT INTO alarm VALUES (1)")""")
        spec = SHOP_SETUP + """setup { CREATE TABLE alarm (id int PRIMARY KEY) }
            session watcher step watch exec { python3 app.py }
            session taker step take { UPDATE stock SET quantity = 0 WHERE id = 1 }
            invariant calm empty { TABLE alarm } allow anomaly """
        self.assertEqual(get_failure_titles(self.assert_fails_and_saves(spec, "calm")), ["invariant calm breaks"])

    def test_reduction_preserves_the_outcomes_of_exhaustive_search(self):
        self.write_application("""
            db = connect()
            def handle(request):
                try:
                    return sell(db)
                finally:
                    db("ROLLBACK")
            serve(handle)""")
        spec = "isolation rc, rr\n" + SERVE_SPEC + "allow anomaly, status 500"
        reduced, exhaustive = (self.run_levels(spec, *extra_arguments) for extra_arguments in ([], ["--exhaustive", "--whole-steps"]))
        for name in reduced:
            self.assertEqual(reduced[name]["outcomes"], exhaustive[name]["outcomes"])
            self.assertLess(reduced[name]["schedules"] * 3, exhaustive[name]["schedules"])

    @estimated_duration(10)
    def test_two_workers_match_one_worker(self):
        self.write_application("db = connect(); serve(lambda request: sell(db, 'FOR UPDATE'))")
        spec = SERVE_SPEC.replace("copies 2", "copies 3")
        self.assertEqual(*({key: self.assert_passes(spec, *jobs)[key] for key in ("schedules", "outcomes")} for jobs in ([], ["-j", "2"])))

    def test_check_then_create_race_is_detected(self):
        self.write_application("""
            db = connect()
            if not db("SELECT count(*) FROM information_schema.tables WHERE table_name = 'extra'"):
                db("CREATE TABLE extra (id int)")""")
        self.assert_fails(EXEC_SPEC, "exited with status 1, after 42P07", "--max-schedules", "10")

    def test_early_race_is_found_within_the_schedule_limit(self):
        self.write_application("""
            db = connect()
            def handle(request):
                sell(db)
                for _ in range(6):
                    db("INSERT INTO sale (item) SELECT 2 FROM pg_stat_activity LIMIT 1")
            serve(handle)""")
        self.assertIn(LOST_UPDATE, get_failure_titles(self.run_level(SERVE_SPEC, "--max-schedules", "100", status=1))[0])

    def test_application_catalog_reads_are_scheduled(self):
        cases = {"own table": ("SELECT pg_advisory_xact_lock(1); CREATE TABLE IF NOT EXISTS own (n int)", "INSERT INTO own VALUES (1)", "SELECT count(*) FROM own"),
                 "sequence": ("SELECT nextval('sale_id_seq') > 0", "SELECT last_value FROM pg_sequences")}
        for name, statements in cases.items():
            with self.subTest(name):
                self.write_application(f"db = connect(); serve(lambda request: [db(sql) for sql in {statements}])")
                self.run_level(SERVE_SPEC, "--whole-steps", "--fail-fast", status=1, expected="serialization anomaly")
        self.write_application("""db = connect(); serve(lambda request: db("SELECT to_regclass('own')") or db("CREATE TABLE own ()") or "own")""")
        self.run_level(SERVE_SPEC, "--whole-steps", "--fail-fast", status=1, expected="after 42P07")

    def test_difference_in_binary_output_or_next_to_a_token_is_detected(self):
        for output in "bytes([200 + n])", "f'ORD-{n}-{os.urandom(16).hex()}'.encode()":
            self.write_application(f"""
                db = connect()
                db("UPDATE stock SET quantity = quantity + 1 WHERE id = 1")
                n = db("SELECT quantity FROM stock WHERE id = 1")
                sys.stdout.buffer.write({output})""")
            self.run_level(EXEC_SPEC, "--whole-steps", "--fail-fast", status=1, expected="serialization anomaly")

    def test_rolled_back_setting_is_not_restored_at_the_next_level(self):
        self.write_application("""db = connect(); serve(lambda request: [db(sql) for sql in ("TABLE sale", "BEGIN", "SET search_path = nowhere", "ROLLBACK")])""")
        self.run_levels("isolation rc, rr " + SERVE_SPEC)

    def test_prepared_statements_survive_reset_after_ddl(self):
        self.write_application("""
            import psycopg
            db = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True, prepare_threshold=0)
            db.execute("SET search_path = public, pg_temp")
            def handle(request):
                db.execute(f"CREATE TABLE own_{COPY} ()")
                return db.execute("UPDATE stock SET quantity = quantity + 1 WHERE id = 1 RETURNING current_setting('search_path')").fetchone()[0]
            serve(handle)""")
        self.assert_passes(SERVE_SPEC + "expect all buy returns { VALUES ('public, pg_temp') }", "--whole-steps")

    def test_objects_created_at_server_startup_are_the_initial_state(self):
        self.write_application("""
            db = connect()
            db("CREATE TABLE IF NOT EXISTS stock (id int PRIMARY KEY, quantity int); INSERT INTO stock VALUES (1, 1) ON CONFLICT DO NOTHING")
            db("CREATE TABLE IF NOT EXISTS sale (item int, note text)")
            serve(lambda request: sell(db))""")
        self.assert_fails_and_saves(SERVE_SPEC.removeprefix(SHOP_SETUP), LOST_UPDATE)


class PollingTests(ApplicationTestCase):
    LOCKING = """
        db = connect()
        while not db("SELECT pg_try_advisory_lock(1)"):
            time.sleep(0.001)
        print(sell(db))
        """

    def test_polling_for_an_advisory_lock_passes(self):
        self.write_application("""
            db = connect()
            def handle(request):
                while not db("SELECT pg_try_advisory_lock(1)"):
                    time.sleep(0.001)
                return sell(db), db("SELECT pg_advisory_unlock(1)")
            serve(lambda request: handle(request)[0])""")
        self.assertLess(self.assert_passes(SERVE_SPEC)["schedules"], 60)

    def test_closing_a_connection_releases_its_advisory_lock(self):
        self.write_application(self.LOCKING)
        self.assert_passes(EXEC_SPEC)

    def test_unreleased_lock_leaves_the_schedule_unfinished(self):
        self.write_application(self.LOCKING)
        spec = SHOP_SETUP + "session holder setup { SELECT pg_advisory_lock(1) } step idle { SELECT 1 } session buyer step buy exec { python3 app.py }"
        self.assertIn("polls in vain", self.assert_fails(spec, "unfinished")["failures"][0]["unfinished"])

    def test_multi_statement_loop_is_detected_as_polling(self):
        self.write_application("""
            db = connect(autocommit=False)
            while db("SELECT quantity FROM stock WHERE id = 1"):
                db.connection.rollback()
            db.connection.commit()""")
        self.assert_passes(SHOP_SETUP + "session a step wait exec { python3 app.py } session b step empty { UPDATE stock SET quantity = 0 }")

    def test_bounded_loop_does_not_mask_a_race(self):
        self.write_application("""
            db = connect()
            def handle(request):
                for _ in range(8):
                    db("SELECT quantity FROM stock WHERE id = 2")
                return sell(db)
            serve(handle)""")
        self.assert_fails(SERVE_SPEC, LOST_UPDATE)

    def test_reads_of_distinct_keys_are_not_polling(self):
        self.write_application("""db = connect(); serve(lambda request: any(db("SELECT id FROM sale WHERE id = %s", key) for key in range(600)))""")
        self.assert_passes(SERVE_SPEC.replace("copies 2", ""))

    def test_loop_may_end_with_an_allowed_status(self):
        self.write_application("""db = connect(); serve(lambda request: ([db("TABLE sale") for _ in range(5)], (503, sell(db)))[1])""")
        self.assert_fails(SERVE_SPEC + " allow status 503", LOST_UPDATE)

    def test_saved_spec_releases_locks_released_by_disconnect(self):
        self.write_application("""
            db = connect()
            left = db("SELECT quantity FROM stock WHERE id = 1")
            db("SELECT pg_advisory_lock(1)")
            db("UPDATE stock SET quantity = %s WHERE id = 1", left - 1)""")
        self.run_level(EXEC_SPEC, "--fail-fast", "--save", "saved.spec", status=1, expected=LOST_UPDATE)
        self.assertIn(LOST_UPDATE, self.run_pgweave("run", "saved.spec", status=1))

    def test_waiting_for_a_notification_is_scheduled(self):
        self.write_application("""
            import select
            db = connect()
            for step in sys.argv[1:]:
                left = db("SELECT quantity FROM stock WHERE id = 1") if step == "look" else db("LISTEN sales") or locals().get("left")
            while left and not db.connection.notifies:
                select.select([db.connection], [], [])
                db.connection.poll()""")
        spec = SHOP_SETUP + "session a step wait exec { python3 app.py %s } session b step sell { UPDATE stock SET quantity = 0; NOTIFY sales } whole"
        self.assert_passes(spec % "listen look")
        self.assertIn("a schedule is left unfinished", get_failure_titles(self.run_level(spec % "look listen", "--step-timeout", "5s", status=1)))


class NondeterministicValueTests(ApplicationTestCase):
    CODE = """
        import datetime, json, random, secrets, uuid
        db, counter = connect(), iter(range(10**6, 10**7))
        def handle(request):
            started = time.time()
            own = {"id": str(uuid.uuid4()), "hex": secrets.token_hex(4), "token": secrets.token_urlsafe(9), "number": random.randrange(10**9),
                   "at": datetime.datetime.now().isoformat(), "second": time.strftime("%F %T"), "epoch": int(started), "ms": int(started * 1000),
                   "request": next(counter), "pid": os.getpid()}
            return json.dumps(own | {"result": sell(db, sys.argv[1], json.dumps(own)), "took": round((time.time() - started) * 1000)})
        serve(handle)"""

    def test_nondeterministic_values_cause_no_false_positive(self):
        self.write_application(self.CODE)
        level = self.assert_passes(SERVE_SPEC.replace("app.py", "app.py 'FOR UPDATE'"), "--repeat", "10")
        self.assertIn("sale.note", " ".join(level["notes"]))

    def test_nondeterministic_values_add_no_failure_to_a_real_one(self):
        self.write_application(self.CODE.replace("started = time.time()", "started = time.sleep(0.02) or time.time()").replace('"pid"', '"day": time.ctime(), "pid"'))
        spec = SERVE_SPEC.replace("app.py", "app.py ''").replace("(1, 1), (2, 1)", "(1, 2)")
        self.assertEqual(get_failure_titles(self.run_level(spec, status=1)), [LOST_UPDATE + ": the outcome matches no serial order"])

    def test_nondeterministic_values_do_not_mask_an_output_difference(self):
        self.write_application(self.CODE.replace('sell(db, sys.argv[1], json.dumps(own))', 'db("SELECT quantity FROM stock WHERE id = 1") + db("SELECT quantity FROM stock WHERE id = 2")'))
        spec = SHOP_SETUP + """session mover step move { UPDATE stock SET quantity = 2 * (id - 1) }
            session auditor serve { python3 app.py } step audit http GET "/" """
        self.assert_fails(spec, "read skew")
        self.assert_passes(spec + "answer { :status }")

    def test_token_generated_twice_and_stored_once_is_a_lost_update(self):
        self.write_application("""
            import secrets
            db = connect(autocommit=False)
            def handle(request):
                token = db("SELECT note FROM sale WHERE id = 1 " + sys.argv[1]) or db("UPDATE sale SET note = %s WHERE id = 1 RETURNING note", secrets.token_urlsafe(12))
                return db.connection.commit() or token
            serve(handle)""")
        spec = SERVE_SPEC.replace("app.py", "app.py '%s'").replace("session", "setup { INSERT INTO sale (item) VALUES (1) } session")
        self.assert_fails(spec % "", LOST_UPDATE)
        self.assert_passes(spec % "FOR UPDATE", "--repeat", "3")

    def test_time_derived_tokens_may_be_equal_or_distinct(self):
        self.write_application("""
            import hashlib
            db = connect()
            def handle(request):
                token = hashlib.md5(b"%d" % (time.time() * 100)).hexdigest()
                return sell(db, "FOR UPDATE", token) + " " + token
            serve(handle)""")
        self.assert_passes(SERVE_SPEC, "--repeat", "20")

    def test_nondeterministic_application_is_incomplete(self):
        self.write_application("""
            db, served = connect(), []
            def handle(request):
                served.append(1)
                if len(served) > 3:
                    db("DELETE FROM sale WHERE id = -1")
                return sell(db, "FOR UPDATE")
            serve(handle)""")
        message = self.run_level(SERVE_SPEC, status=4)["message"]
        self.assertRegex(message, r"(?s)does not repeat itself.*DELETE FROM sale.*BEGIN")

    def test_setting_and_catalog_queries_are_not_nondeterminism(self):
        self.write_application("""
            import random
            pool = [connect(), connect()]
            def handle(request):
                db = random.choice(pool)
                for sql in random.sample(["SET application_name = 'x'", "SELECT 1", "SELECT count(*) FROM pg_type", "SHOW timezone"], random.randrange(4)):
                    db(sql)
                db(f'BEGIN; SAVEPOINT "s{random.random()}"; COMMIT /* {random.random()} */')
                return sell(db, "FOR UPDATE")
            serve(handle)""")
        self.assert_passes(SERVE_SPEC, "--repeat", "5")


class ConnectionTests(ApplicationTestCase):
    def test_self_deadlock_across_connections_is_reported(self):
        self.write_application("""
            first, second = connect(autocommit=False), connect()
            first("UPDATE stock SET quantity = 0 WHERE id = 1")
            second("UPDATE stock SET quantity = 5 WHERE id = 1")""")
        self.assert_fails_and_saves(EXEC_SPEC, "waits for its own other connection", saved_title="a schedule is left unfinished")

    @estimated_duration(10)
    def test_read_on_a_second_connection_is_compared(self):
        self.write_application("""
            pool, db = connect(), connect(autocommit=False)
            db("SELECT FROM stock WHERE id = %s FOR UPDATE", int(sys.argv[1]))
            left = pool("SELECT quantity FROM stock WHERE id = 1")
            db("UPDATE stock SET quantity = %s WHERE id = 1", left - 1)
            db.connection.commit()""")
        self.assert_passes(EXEC_SPEC.replace("app.py", "app.py 1"))
        self.assert_fails(EXEC_SPEC.replace("app.py", "app.py 3"), LOST_UPDATE)

    def test_concurrent_statements_of_one_request_are_noted(self):
        self.write_file("app.js", """
            const pool = new (require("pg").Pool)({ connectionString: process.env.DATABASE_URL });
            require("http").createServer(async (request, response) => {
              const queries = ["SELECT count(*) FROM sale", "SELECT * FROM stock WHERE id = 2", "UPDATE stock SET quantity = quantity + 1 WHERE id = 1"];
              await Promise.all(queries.map(sql => pool.query(sql)));
              response.end();
            }).listen(process.env.PORT);""")
        level = self.assert_passes(SERVE_SPEC.replace("python3 app.py", "node app.js"), "--repeat", "5")
        self.assertIn("several statements at once", " ".join(level["notes"]))

    def test_request_that_races_with_itself_is_incomplete(self):
        self.write_file("app.js", """
            const pool = new (require("pg").Pool)({ connectionString: process.env.DATABASE_URL });
            async function sell(item) {
              const db = await pool.connect();
              await db.query("BEGIN");
              const { rows } = await db.query("SELECT quantity FROM stock WHERE id = $1", [item]);
              await db.query("UPDATE stock SET quantity = $2 WHERE id = $1", [item, rows[0].quantity - 1]);
              await db.query("COMMIT");
              db.release();
            }
            Promise.all(process.argv.slice(2).map(sell)).then(() => pool.end());""")
        spec = SHOP_SETUP + "session other step look { TABLE sale } session buyer step buy exec { node app.js %s }"
        self.assertIn("races with itself", self.run_level(spec % "1 1", status=4)["message"])
        self.assert_passes(spec % "1 2")
        self.assert_passes(spec % "1 1" + " whole")

    def test_statements_after_the_response_belong_to_the_request(self):
        self.write_application("""
            db = connect()
            def handle(request):
                handle.left = db("SELECT quantity FROM stock WHERE id = 1")
            serve(handle, after=lambda: time.sleep(0.01) or db("UPDATE stock SET quantity = %s WHERE id = 1", handle.left - 1))""")
        self.assert_fails(SERVE_SPEC, LOST_UPDATE)

    @estimated_duration(10)
    def test_missing_commit_is_unfinished(self):
        self.write_application('connect(autocommit=False)("UPDATE stock SET quantity = 0")')
        self.assertIn("COMMIT missing", self.assert_fails(EXEC_SPEC, "unfinished")["failures"][0]["unfinished"])
        self.write_application('db = connect(autocommit=False); serve(lambda request: db("UPDATE stock SET quantity = 0"))')
        self.assertIn("a schedule is left unfinished", get_failure_titles(self.run_level(SERVE_SPEC, "--fail-fast", status=1)))

    def test_application_lock_timeout_is_explored(self):
        self.write_application("""
            db = connect()
            db("SET lock_timeout = '5s'")
            print(sell(db, "FOR UPDATE"))""")
        self.assert_fails_and_saves(EXEC_SPEC, "after 55P03", saved_title="fails 55P03")

    def test_isolation_level_survives_discard_all(self):
        self.write_application("""
            db = connect()
            serve(lambda request: db("DISCARD ALL") or db("SELECT current_setting('transaction_isolation') FROM stock"))""")
        self.run_levels("isolation rc, ser\n" + SERVE_SPEC + """expect at rc: all buy returns { VALUES ('read committed') }
            expect at ser: all buy returns { VALUES ('serializable') }""")


class LanguageTests(ApplicationTestCase):
    def test_variables_reach_a_command_only_through_its_environment(self):
        self.assert_passes(SHOP_SETUP + """session s copies 2 pick n in 7..7
            step name { SELECT $$a'; touch hacked; "b$$ } into name
            step echo exec { psql -Xqc 'TABLE sale' > /dev/null; echo "$PGWEAVE_VAR_name/$PGWEAVE_VAR_n/$PGWEAVE_COPY/$PGWEAVE_WORKER/${PORT:+port}"; exit 3 } into said
            step skipped exec { false } when { :status = 0 }
            allow status 3, 40001
            expect { :s2.said = $$a'; touch hacked; "b/7/2/1/port$$ AND :s2.status = 3 AND :succeeded = 0 }""")
        self.assertFalse((self.directory / "hacked").exists())

    def test_request_variables_are_escaped_by_context(self):
        self.write_application("""
            import json, urllib.parse
            db = connect()
            def handle(request):
                db("TABLE sale")
                request.reply_headers["Set-Cookie"] = "seen=1; Path=/"
                is_json = request.headers["Content-Type"] == "application/json"
                body = json.loads(request.body) if is_json else dict(urllib.parse.parse_qsl(request.body))
                return json.dumps([urllib.parse.unquote(request.path.split("/")[2]), request.headers["X-User"], request.headers["Cookie"], body])
            serve(handle)""")
        self.assert_passes(SHOP_SETUP + r"""session s serve { python3 app.py }
            step text { SELECT $$a/"b\&c=é$$, 1.5, NULL::int } into text, number, nothing
            step send http POST "/x/{{text}}/y" header "X-User: {{copy}}" { {"a": "<{{text}}>", "b": {{text}}, "c": [{{number}}, {{nothing}}]} } into first
            step form http POST "/x/{{status}}" header "content-type: application/x-www-form-urlencoded" { a={{text}} } into second
            step more http POST "/x/y" header "Cookie: seen=2" { 1 } into third
            expect { :s.third::jsonb ->> 2 = 'seen=2' }
            expect { :s.first::jsonb = $$["a/\"b\\&c=é", "1", null, {"a": "<a/\"b\\&c=é>", "b": "a/\"b\\&c=é", "c": [1.5, null]}]$$ }
            expect { :s.second::jsonb = $$["200", null, "seen=1", {"a": "a/\"b\\&c=é"}]$$ }""")

    def test_permutation_counts_each_statement_as_a_pause(self):
        self.write_application("print(sell(connect()))")
        self.assertIn(LOST_UPDATE, get_failure_titles(self.run_level(EXEC_SPEC + "permutation buy1(pause 3) buy2 continue buy1", status=1))[0])
        self.assert_passes(EXEC_SPEC + "permutation buy1(pause 2) buy2 continue buy1 permutation buy2(pause 1) buy1 continue buy2 permutation buy1(pause 2)")

    def test_retry_when_and_stop_on_error_apply_to_commands(self):
        self.assert_passes(SHOP_SETUP + """session s retry 1 step try exec { psql -Xqc 'UPDATE stock SET quantity = quantity + 1' } retry when { :attempt = 1 }
            session t stop on error step fail exec { psql -Xqc 'TABLE nothing' } step never { DELETE FROM stock }
            allow status 1 expect { (SELECT sum(quantity) FROM stock) = 6 } expect never fail succeeds expect fail fails 42P01""")

    def test_check_runs_no_command_and_stress_and_fix_reject_applications(self):
        spec = self.write_file("t.spec", "setup exec { touch ran }\n" + EXEC_SPEC)
        self.run_pgweave("check", spec)
        self.assertIn("only steps of SQL", self.run_pgweave("stress", spec, status=2))
        self.assertIn("cannot change", self.run_pgweave("fix", spec, status=2))
        self.assertIn("write over", self.run_pgweave("run", spec, "--save", spec, status=2))
        self.assertFalse((self.directory / "ran").exists())

    def test_setup_exec_runs_once_for_a_sql_spec(self):
        spec = """setup exec { echo ran >> setups; psql -Xqc "CREATE TABLE t (v int, at timestamptz DEFAULT now()); INSERT INTO t VALUES (0); UPDATE t SET v = 1" }
            session s copies 2 step read { SELECT v FROM t } into v step write { UPDATE t SET v = :v + 1 }"""
        self.assertIn(LOST_UPDATE, self.run_spec(spec, "--isolation", "all", "--save", "saved.spec", status=1))
        self.assertEqual((self.directory / "setups").read_text(), "ran\n")
        self.run_pgweave("run", "saved.spec", status=1, expected=LOST_UPDATE)

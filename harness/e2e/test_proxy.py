"""The wire protocol through the proxy, failing commands, and process cleanup."""

import os
import signal
import subprocess
import textwrap

from application import BUYERS, EXEC_SPEC, SERVE_SPEC, SHOP_SETUP, ApplicationTestCase
from support import BINDIR, estimated_duration, find_processes, get_failure_titles, get_live_server, wait_until

from harness.tools import postgres

ONE_SESSION = SHOP_SETUP + "session s step run exec { python3 app.py }\n"
TWO_SESSIONS = ONE_SESSION + "session other step look { SELECT 1 FROM stock WHERE id = 2 }"
PSYCOPG = 'import psycopg\ndb = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)\n'


class ProtocolTests(ApplicationTestCase):
    def assert_application_passes(self, code, *arguments):
        """Asserts that the assertions in `code` hold in every schedule."""
        self.write_application(PSYCOPG + textwrap.dedent(code))
        self.assert_passes(TWO_SESSIONS, *arguments)

    def test_copy_works_in_both_directions(self):
        self.assert_application_passes("""
            with db.cursor().copy("COPY sale (item, note) FROM STDIN") as copy:
                for number in range(300):
                    copy.write_row([1, "x" * 10000])
            with db.cursor().copy("COPY sale TO STDOUT") as copy:
                assert sum(len(chunk) for chunk in copy) > 3000000
            try:
                with db.cursor().copy("COPY sale (item) FROM STDIN") as copy:
                    for number in range(100000):
                        copy.write("no number\\n")
                assert False
            except psycopg.errors.InvalidTextRepresentation:
                assert db.execute("SELECT count(*) FROM sale").fetchone() == (300,)""")

    def test_copy_works_in_the_extended_protocol(self):
        self.assert_application_passes("""
            raw = db.pgconn
            for data, outcome in (b"1\\n", "COMMAND_OK"), (b"x\\n", "FATAL_ERROR"):
                assert raw.exec_params(b"COPY sale (item) FROM STDIN", []).status == psycopg.pq.ExecStatus.COPY_IN
                raw.put_copy_data(data), raw.put_copy_end(), raw.flush()
                assert raw.get_result().status == psycopg.pq.ExecStatus[outcome] and raw.get_result() is None
            assert db.execute("SELECT count(*) FROM sale").fetchone() == (1,)""")

    def test_pipeline_error_rolls_back_to_the_last_sync(self):
        self.assert_application_passes("""
            try:
                with db.pipeline():
                    db.execute("UPDATE stock SET quantity = 7 WHERE id = %s", [1])
                    db.execute("INSERT INTO sale (item) VALUES (%s)", [9])
                    db.execute("DELETE FROM stock WHERE id = %s", [1])
                assert False
            except psycopg.errors.ForeignKeyViolation:
                assert db.execute("SELECT quantity FROM stock WHERE id = 1").fetchone() == (1,)""")

    def test_pipeline_is_one_transaction_in_the_saved_spec(self):
        self.write_application(PSYCOPG + """with db.pipeline():
    for item in COPY, 3 - COPY:
        db.execute("UPDATE stock SET quantity = 0 WHERE id = %s", [item])""")
        self.assert_fails_and_saves(EXEC_SPEC, "after 40P01", saved_title="fails 40P01")

    def test_implicit_commit_error_reaches_the_application(self):
        self.write_application(PSYCOPG + """for sql, values in ("INSERT INTO late VALUES (%s)", [9]), ("INSERT INTO late VALUES (9)", None), ("SELECT 1; INSERT INTO late VALUES (9)", None):
    try:
        db.execute(sql, values)
        assert False
    except psycopg.errors.ForeignKeyViolation:
        assert db.info.transaction_status.name == "IDLE" """)
        self.assert_passes(TWO_SESSIONS.replace("session s", "setup { CREATE TABLE late (item int REFERENCES stock INITIALLY DEFERRED) } session s"))

    def test_binary_values_are_shown_as_text(self):
        self.write_application(PSYCOPG + """import datetime, decimal, uuid
values = [-5, 1.5, decimal.Decimal("2.50"), uuid.UUID(int=1), datetime.date(2020, 1, 2), b"\\0a", [1, 2], True, None, "it's"]
db.execute("SELECT %b, %b, %b, %b, %b, %b, %b, %b, %b, %b FROM stock WHERE id = 1", values, binary=True)""")
        output = " ".join(self.run_spec(ONE_SESSION, "--schedule", "run").replace("│", "").split())
        self.assertIn(r"""SELECT '-5', '1.5', '2.50', '00000000-0000-0000-0000-000000000001', '2020-01-02', E'\\x0061', '{1,2}', 't', NULL, 'it''s'""", output)
        self.assertIn(r"-5, 1.5, 2.50, 00000000-0000-0000-0000-000000000001, 2020-01-02, \x0061, {1,2}, t, NULL, it's", output)

    def test_cancel_notices_notifications_cursors_and_large_objects_work(self):
        self.assert_application_passes("""
            import threading
            threading.Timer(0.1, db.cancel).start()
            try:
                db.execute("SELECT pg_sleep(20) FROM stock")
                assert False
            except psycopg.errors.QueryCanceled:
                pass
            received = []
            db.add_notice_handler(lambda notice: received.append(notice.message_primary))
            db.add_notify_handler(lambda notification: received.append(notification.payload))
            db.execute("LISTEN c")
            db.execute("DO $$ BEGIN RAISE NOTICE 'one'; UPDATE stock SET quantity = 3 WHERE id = 1; NOTIFY c, 'two'; END $$")
            assert received == ["one", "two"], received
            with db.transaction(), db.cursor("named") as cursor:
                assert len(cursor.execute("SELECT * FROM stock WHERE id = 1 FOR UPDATE").fetchall()) == 1
            other = connect(autocommit=False).connection
            assert other.lobject(0, "w").write(b"abc") == 3
            other.rollback()""", "--whole-steps")

    def test_portal_can_be_fetched_incrementally(self):
        self.write_application("""
            import asyncio, asyncpg
            async def main():
                db = await asyncpg.connect(os.environ["DATABASE_URL"], statement_cache_size=0, server_settings={"lock_timeout": "9s", "search_path": "x, public"})
                assert await db.fetchval("SHOW lock_timeout") == "9s"
                async with db.transaction():
                    assert [row[0] async for row in db.cursor("SELECT id FROM stock ORDER BY id FOR UPDATE", prefetch=1)] == [1, 2]
                    await db.executemany("INSERT INTO sale (item) VALUES ($1)", [[1], [2]])
                assert await db.fetchval("SELECT count(*) FROM sale WHERE item = ANY ($1)", [1, 2]) == 2
            asyncio.run(main())""")
        self.assert_passes(TWO_SESSIONS)

    def test_malformed_messages_and_wrong_passwords_close_only_their_connection(self):
        self.assert_application_passes("""
            import socket
            address = os.environ["PGHOST"], int(os.environ["PGPORT"])
            for malformed in b"GET / HTTP/1.1\\r\\n\\r\\n", b"\\0\\0\\0\\x09\\0\\3\\0\\0x", b"\\0\\0\\0\\x08\\0\\2\\0\\0":
                with socket.create_connection(address) as raw:
                    raw.sendall(malformed)
                    assert b"08P01" in raw.makefile("rb").read()
            for malformed in b"?\\0\\0\\0\\4", b"B\\0\\0\\0\\5x", b"Q\\0\\0\\0\\0":
                client = psycopg.connect(os.environ["DATABASE_URL"])
                with socket.socket(fileno=os.dup(client.fileno())) as raw:
                    raw.setblocking(True)
                    raw.sendall(malformed)
                    assert b"08P01" in raw.makefile("rb").read()
            try:
                psycopg.connect(os.environ["DATABASE_URL"], password="guess")
                assert False
            except psycopg.OperationalError as error:
                assert "password" in str(error)
            listening = [line.split() for line in open("/proc/net/tcp")]
            assert [row[1] for row in listening if row[1].endswith(":%04X" % address[1]) and row[3] == "0A"] == ["0100007F:%04X" % address[1]]
            db.execute("TABLE stock")""")


class LiveServerProxyTests(ApplicationTestCase):
    @estimated_duration(10)
    def test_tls_password_is_not_exposed_to_child_processes(self):
        server = postgres.Server(BINDIR)
        self.addCleanup(server.remove)
        subprocess.run(["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=x", "-keyout", server.data_directory / "server.key",
                        "-out", server.data_directory / "server.crt"], check=True, capture_output=True, umask=0o077, **postgres.get_unprivileged_options())
        server.run_sql("CREATE ROLE app LOGIN CREATEDB PASSWORD 's3cr@t'", "ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()")
        dsn = f"postgresql://app:s3cr%40t@127.0.0.1:{server.port}/postgres?sslmode=require"
        self.write_application("""
            assert "s3cr" not in str(os.environ), os.environ
            db = connect()
            assert db("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
            assert len(db("SELECT repeat(%s, 3)", "x" * 300000)) == 900000
            print(sell(db, sys.argv[1]))""")
        secret_environment = {"PGPASSWORD": "s3cr@t", "PGWEAVE_DSN": dsn, "OTHER_URL": dsn, "DB_PASSWORD": "s3cr@t", "PGSSLMODE": "require"}
        spec = "setup exec { psql -Xqc 'CREATE TABLE migrated ()' }\n" + EXEC_SPEC.replace("app.py", "app.py '%s'")
        self.assert_passes(spec % "FOR UPDATE", "--dsn", dsn, env=secret_environment)
        self.assertIn("lost update", self.run_spec(spec % "", "--dsn", dsn, "--save", "saved.spec", env=secret_environment, status=1))
        self.run_pgweave("run", "saved.spec", status=1, expected="lost update")
        self.assertEqual(server.run_sql("SELECT count(*) FROM pg_database WHERE datname ~ 'pgweave'"), "0")

    def test_deadlock_is_detected_and_cluster_changes_are_rejected(self):
        server = get_live_server()
        self.write_application("""
            db = connect()
            def handle(request):
                db("BEGIN")
                try:
                    for item in COPY, 3 - COPY:
                        db("UPDATE stock SET quantity = 0 WHERE id = %s", item)
                finally:
                    db("COMMIT")
            serve(handle)""")
        self.assertIn("after 40P01", get_failure_titles(self.run_level(SERVE_SPEC, "--dsn", server.get_dsn(), status=1))[0])
        for spec in BUYERS + "step make exec { %s }", "setup exec { %s }" + EXEC_SPEC:
            output = self.run_spec(spec % """psql -Xc "CREATE ROLE intruder PASSWORD 'hush'" """, "--dsn", server.get_dsn(), status=2)
            self.assertIn("changes the whole server", output)
        self.assertEqual(server.run_sql("SELECT count(*) FROM pg_roles WHERE rolname = 'intruder'"), "0")


class FailingCommandTests(ApplicationTestCase):
    SQL = "psql -Xqc 'TABLE sale'; echo final log line >&2;"

    def assert_reports(self, spec, status, *phrases):
        # Only a command that sleeps is meant to time out. The timeout must still cover its startup under load.
        timeout = "4s" if "hangs" in phrases or "did not open its port" in phrases else "60s"
        output = " ".join(self.run_spec(spec, "--step-timeout", timeout, status=status).replace("│", "").split())
        for phrase in phrases:
            self.assertIn(phrase, output)
        self.assertEqual(find_processes(str(self.directory)), [])

    @estimated_duration(10)
    def test_failing_exec_step_reports_the_cause(self):
        step = BUYERS + "step go exec { %s }"
        self.assert_reports(step % "no-such-program", 2, "t.spec:7:6", "was not found", "no-such-program: not found")
        self.assert_reports(step % "echo fine", 2, "sent no SQL", "DATABASE_URL", "fine")
        self.assert_reports(step % "PGPASSWORD=wrong psql", 2, "sent no SQL", "did not give the password")
        self.assert_reports(step % (self.SQL + "kill -SEGV $$"), 1, "killed by SIGSEGV", "final log line")
        self.assert_reports(step % (self.SQL + "sleep 100"), 1, "hangs", "final log line")
        self.assert_reports(step % (self.SQL + "yes"), 1, "more than the limit of 16 MiB")
        self.assert_reports(step % "yes flood >&2", 1, "more than the limit of 16 MiB", "flood")
        endless = self.run_spec(step % "yes 'INSERT INTO sale (item) VALUES (1);' | psql -Xq", "--whole-steps", status=1)
        self.assertRegex(endless, r"(?s)more statements than the limit.*go1#\d+ \.\.\. go1#10000")

    def test_failing_setup_command_reports_the_cause(self):
        setup = "setup exec { %s } session s step go { SELECT 1 }"
        self.assert_reports(setup % (self.SQL + "exit 3"), 2, "t.spec:1:14", "exited with status 3", "final log line")
        self.assert_reports(setup % "echo final log line; sleep 100", 2, "hangs", "final log line")
        self.assert_reports(setup % "yes", 2, "more than the limit")
        self.assert_reports(setup % "true", 2, "sent no SQL", "DATABASE_URL")

    @estimated_duration(15)
    def test_failing_server_reports_the_cause(self):
        server = BUYERS + 'serve { %s } step go http GET "/"'
        self.assert_reports(server % "no-such-program", 2, "was not found", "before it opened its port")
        self.assert_reports(server % "echo final log line; sleep 100", 2, "did not open its port", "PORT", "final log line")
        self.assert_reports(server % "yes", 2, "more than the limit")
        for code, status, *phrases in [
            ("'fine'", 2, "sent no SQL", "DATABASE_URL"),
            ("(404, 'no such page')", 2, "sent no SQL", "404", "no such page"),
            ("db('TABLE sale') or (403, 'log in')", 2, "refused in every schedule", "403", "log in"),
            ("db('TABLE sale') or print('final log line', flush=True) or os.abort()", 1, "no response", "SIGABRT", "final log line"),
            ("db('TABLE sale') or time.sleep(100)", 1, "hangs"),
            ("db('TABLE sale') or 'x' * 20000000", 1, "more than the limit"),
        ]:
            self.write_application(f"db = connect(); serve(lambda request: {code})")
            self.assert_reports(server % "python3 app.py", status, *phrases)
        self.write_application("db = connect(); serve(lambda request: db('TABLE sale') or (403, ''))")
        self.assert_passes(server % "python3 app.py" + " allow status 403")

    def test_no_process_survives_exit_or_signal(self):
        self.write_application("serve(lambda request: connect()('TABLE sale') or open('reached', 'w') and time.sleep(float(sys.argv[1])))")
        daemons = "setsid sleep 100 & (setsid sh -c 'trap \"\" TERM; sleep 100 & sleep 100' &);"
        spec = BUYERS + 'serve { %s python3 app.py %%d } step go http GET "/" step more exec { %s psql -Xqc "TABLE sale" }' % (daemons, daemons)
        self.assert_passes(spec % 0)
        self.assertEqual(find_processes(str(self.directory)), [])
        for number in signal.SIGINT, signal.SIGKILL:
            os.remove(self.directory / "reached")
            run = self.start_pgweave("run", self.write_file("t.spec", spec % 100).name)
            wait_until((self.directory / "reached").exists)
            run.send_signal(number)
            self.assertEqual(run.wait(20), -number)
            wait_until(lambda: not find_processes(str(self.directory)), 10)

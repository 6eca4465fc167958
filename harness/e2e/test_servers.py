"""Private and live servers: cleanup, rejected statements and server failures."""

import os
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from support import BINDIR, ENVIRONMENT, SLOW_SPEC, SPECS, TABLE_SETUP, PgweaveTestCase, find_processes, get_live_server, wait_until

from harness.tools import postgres

PASSING = SPECS / "anomalies/write-skew.spec"
FAILING = "session s step a { SELECT 1 / 0 }"
STATE = ("SELECT array_agg(datname ORDER BY datname) FROM pg_database", "SELECT array_agg(r::text ORDER BY oid) FROM pg_roles r",
         "TABLE pg_db_role_setting", "SELECT gid FROM pg_prepared_xacts", "SELECT count(*) FROM pg_class", "SELECT count(*) FROM pg_file_settings")


class PrivateServerTests(PgweaveTestCase):
    def setUp(self):
        super().setUp()
        self.temp_directory = self.directory / "tmp"
        self.temp_directory.mkdir()
        self.env = {"TMPDIR": str(self.temp_directory)}

    def start_slow_spec(self, prefix=""):
        process = self.start_pgweave("run", self.write_file("slow.spec", prefix + SLOW_SPEC), env=self.env)
        wait_until(self.find_sleeping_backend)
        return process

    def find_sleeping_backend(self):
        for socket in self.temp_directory.glob("*/.s.PGSQL.5432"):
            query = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
            self.sleeping_pid = subprocess.run([BINDIR / "psql", "-XAt", "-h", socket.parent, "-U", "postgres", "-c", query],
                                          capture_output=True, text=True, env=ENVIRONMENT).stdout.strip()
            if self.sleeping_pid:
                return True
        return False

    def assert_no_leftovers(self):
        wait_until(lambda: not find_processes(str(self.temp_directory)))
        self.assertEqual(list(self.temp_directory.iterdir()), [])

    def test_no_leftovers_after_pass_failure_or_sigint(self):
        self.run_pgweave("run", PASSING, SPECS / "faults/failover-sync.spec", env=self.env | {"PGHOST": str(self.directory), "PGOPTIONS": "-c nonsense=1"})
        self.run_spec("standby sync " + FAILING + " permutation pause replication a", status=1, expected="fails with 22012", env=self.env)
        self.assert_no_leftovers()
        process = self.start_slow_spec("standby async ")
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), -signal.SIGINT)
        self.assert_no_leftovers()

    def test_next_run_removes_only_the_directories_of_a_killed_run(self):
        process = self.start_slow_spec()
        self.run_pgweave("run", PASSING, env=self.env)
        self.assertTrue(self.find_sleeping_backend())
        process.kill()
        wait_until(lambda: not find_processes(str(self.temp_directory)))
        unrelated_file = self.write_file("tmp/pgweave-AAAAAA/notes.txt", "mine")
        self.run_pgweave("run", PASSING, env=self.env)
        self.assertEqual(list(self.temp_directory.iterdir()), [unrelated_file.parent])

    def test_server_and_cache_directories_have_mode_0700(self):
        self.env["XDG_CACHE_HOME"] = str(self.directory / "cache")
        self.start_slow_spec()
        for directory in (*self.temp_directory.iterdir(), self.directory / "cache/pgweave"):
            self.assertEqual(directory.stat().st_mode & 0o777, 0o700)
            self.assertNotEqual(directory.stat().st_uid, postgres.NOBODY)

    def test_killed_backend_or_crash_exits_with_3(self):
        for number, text in ((signal.SIGTERM, "administrator command"), (signal.SIGKILL, "terminated by signal 9")):
            process = self.start_slow_spec()
            os.kill(int(self.sleeping_pid), number)
            self.assertIn(text, " ".join(process.communicate()[0].split()))
            self.assertEqual(process.returncode, 3)
            self.assert_no_leftovers()

    def test_full_disk_exits_with_3(self):
        fill = "session s step a { COPY (SELECT generate_series(1, 9999)) TO '/dev/full' } allow 53100"
        self.assertIn("No space left", self.run_spec(fill, status=3))

    def test_invalid_setting_exits_with_3_and_prints_the_log(self):
        self.assertIn('parameter "nonsense"', self.run_pgweave("run", PASSING, "--set", "nonsense=1", status=3))
        self.run_spec("session s step a { SHOW work_mem } expect a returns { VALUES ('7MB') }", "--set", "work_mem=7MB")

    def test_unwritable_stdout_exits_with_2(self):
        reader, writer = os.pipe()
        os.close(reader)
        with open("/dev/full", "w") as full, open(writer, "w") as closed:
            for sink in (full, closed):
                run = subprocess.run(self.build_command(["run", PASSING]), stdout=sink, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT | self.env)
                self.assertEqual((run.returncode, "cannot write to standard output" in run.stderr), (2, True))
        self.assert_no_leftovers()


class LiveServerTests(PgweaveTestCase):
    def setUp(self):
        super().setUp()
        self.server = get_live_server()
        self.app_dsn = self.server.get_dsn("app")
        before = self.server.run_sql(*STATE)
        self.addCleanup(lambda: self.assertEqual(self.server.run_sql(*STATE), before))

    def start_slow_spec(self):
        process = self.start_pgweave("run", self.write_file("slow.spec", SLOW_SPEC), "--dsn", self.app_dsn)
        wait_until(lambda: self.server.run_sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        return process

    def test_server_state_is_unchanged_after_pass_failure_or_sigint(self):
        self.run_pgweave("run", PASSING, SPECS / "patterns/get-or-create.spec", SPECS / "locks/queue-jump-lock-timeout.spec", "--dsn", self.app_dsn)
        self.run_spec(FAILING, "--dsn", self.app_dsn, status=1, expected="fails with 22012")
        process = self.start_slow_spec()
        process.send_signal(signal.SIGINT)
        process.wait()

    def test_next_run_drops_only_the_databases_of_a_killed_run(self):
        process = self.start_slow_spec()
        self.run_pgweave("run", PASSING, "--dsn", self.server.get_dsn("app", "template1"))
        self.assertEqual(self.server.run_sql("SELECT gid FROM pg_prepared_xacts"), "held")
        process.kill()
        wait_until(lambda: not self.server.run_sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"))
        self.server.run_sql("CREATE DATABASE pgweave_0123456789abcde OWNER app")
        self.run_pgweave("run", PASSING, "--dsn", self.app_dsn)
        self.server.run_sql("DROP DATABASE pgweave_0123456789abcde")

    def test_both_victims_are_tried_without_the_deadlock_timeout_privilege(self):
        self.server.run_sql("ALTER ROLE app SET deadlock_timeout = '150ms'")
        self.addCleanup(self.server.run_sql, "ALTER ROLE app RESET ALL")
        self.run_pgweave("run", SPECS / "locks/deadlock.spec", "--dsn", self.app_dsn)

    def test_role_lock_timeout_does_not_change_the_verdict(self):
        self.server.run_sql("ALTER ROLE app SET lock_timeout = '5s'")
        self.addCleanup(self.server.run_sql, "ALTER ROLE app RESET ALL")
        self.run_pgweave("run", SPECS / "anomalies/lost-update.spec", "--dsn", self.app_dsn)

    def test_simultaneous_wakeups_are_reported_as_racy(self):
        spec = TABLE_SETUP + """session h steps h { BEGIN; INSERT INTO t VALUES (3, 0); ROLLBACK }
            session r copies 2 step add { INSERT INTO t VALUES (3, :copy) ON CONFLICT DO NOTHING } permutation h_1 h_2 add1 add2 h_3"""
        self.assertGreater(self.run_level(spec, "--dsn", self.app_dsn)["racy"], 0)

    def test_fast_reset_needs_no_superuser(self):
        self.run_spec("""setup { CREATE TABLE p (id serial PRIMARY KEY); CREATE TABLE c (p int REFERENCES p); CREATE TABLE log (n int);
              CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO log VALUES (1); RETURN NEW; END $$;
              CREATE TRIGGER g AFTER INSERT ON p FOR EACH ROW EXECUTE FUNCTION f(); INSERT INTO p DEFAULT VALUES; INSERT INTO c VALUES (1) }
            session s copies 2 step a { INSERT INTO p DEFAULT VALUES }
            invariant i { SELECT (SELECT count(*) FROM log) = 3 AND (SELECT count(*) FROM c) = 1 AND max(id) = 3 FROM p }""", "--dsn", self.app_dsn, "--repeat", "3")

    def test_template_is_copied_and_not_modified(self):
        self.server.run_sql("CREATE DATABASE model")
        self.addCleanup(self.server.run_sql, "DROP DATABASE model")
        self.server.run_sql("CREATE TABLE t AS SELECT 1 AS v", database="model")
        for step in ("UPDATE t SET v = v + 1", "ALTER TABLE t ALTER v TYPE int USING v + 1"):
            self.run_spec(f"session s copies 2 step a {{ {step} }} invariant i {{ SELECT v = 3 FROM t }}", "--dsn", self.server.get_dsn(), "--template", "model", "--exhaustive", "--whole-steps")
        self.assertEqual(self.server.run_sql("TABLE t", database="model"), "1")

    def test_template_settings_are_copied_and_survive_reset(self):
        self.server.run_sql("CREATE DATABASE model OWNER app", "ALTER DATABASE model SET search_path = 'My App', public", "ALTER DATABASE model SET app.tenant = 'a b'",
                        "ALTER ROLE app IN DATABASE model SET work_mem = '7MB'", "ALTER DATABASE model SET log_statement = 'ddl'")
        self.addCleanup(self.server.run_sql, "DROP DATABASE model")
        self.server.run_sql('SET ROLE app; CREATE SCHEMA "My App"; CREATE TABLE "My App".t AS SELECT 1 AS v', database="model")
        query = "SELECT v, current_setting('app.tenant'), current_setting('work_mem'), current_setting('app.given') FROM t"
        self.run_spec(f"""setup {{ SELECT pg_sleep(0.2) }} session s copies 2 step a {{ DISCARD ALL }} step b {{ CREATE TEMP TABLE x (); RESET ALL; {query} }} invariant i {{ SELECT v = 1 FROM t }}
            expect all b returns {{ VALUES (1, 'a b', '7MB', 'yes') }} permutation a1 b1 a2 b2 permutation a2 b2 a1 b1""", "--dsn", self.app_dsn + " options='-c app.given=yes'", "--template", "model")

    def test_role_timeouts_do_not_apply_to_setup_or_sessions(self):
        names = ["statement_timeout", "idle_session_timeout", "idle_in_transaction_session_timeout"] + ["transaction_timeout"] * (postgres.get_major_version(BINDIR) >= 17)
        self.server.run_sql(*(f"ALTER ROLE app SET {name} = '500ms'" for name in names))
        self.addCleanup(self.server.run_sql, "ALTER ROLE app RESET ALL")
        self.write_file("slow.sql", "SELECT pg_sleep(0.6)")
        self.write_file("specs/1.spec", FAILING + " allow 22012")
        self.write_file("specs/2.spec", """setup from "../slow.sql" setup { SELECT pg_sleep(0.6) } session a step reset { RESET ALL } step begin { BEGIN } step end { COMMIT }
            session b step sleep { SELECT pg_sleep(0.6) } permutation reset begin sleep end allow anomaly""")
        self.run_pgweave("run", "specs", "--dsn", self.app_dsn)
        self.server.run_sql("ALTER ROLE app RESET ALL", "ALTER ROLE app SET statement_timeout = '500ms'")
        self.assertIn("57014", self.run_pgweave("stress", self.write_file("t.spec", "session s step sleep { SELECT pg_sleep(2) }"), "--dsn", self.app_dsn, "--requests", "1", "--clients", "1", status=1))

    def test_database_is_dropped_during_autovacuum(self):
        server = postgres.Server(BINDIR, "autovacuum_naptime = 1\nautovacuum_vacuum_cost_delay = 100\nautovacuum_vacuum_cost_limit = 1")
        self.addCleanup(server.remove)
        server.run_sql("CREATE ROLE app LOGIN CREATEDB")
        spec = "setup { CREATE TABLE spare AS SELECT generate_series(1, 100000) g; SELECT pg_sleep(1.1); } session s step sleep { SELECT pg_sleep(60) }"
        process = self.start_pgweave("run", self.write_file("t.spec", spec), "--dsn", server.get_dsn("app"))
        wait_until(lambda: server.run_sql("SELECT 1 FROM pg_stat_activity WHERE query ~ '^autovacuum' AND datname ~ '^pgweave'"))
        process.send_signal(signal.SIGINT)
        process.wait()
        self.assertEqual(server.run_sql("SELECT datname FROM pg_database WHERE datname ~ '^pgweave'"), "")

    def test_cluster_wide_statements_are_rejected(self):
        self.write_file("functions.sql", "CREATE FUNCTION outer_one() RETURNS void LANGUAGE plpgsql AS 'BEGIN PERFORM inner_one(); END';"
                   "CREATE FUNCTION inner_one() RETURNS void LANGUAGE sql AS 'CREATE ROLE r'; SELECT $$Create user accounts$$")
        for sql in ("CREATE ROLE r", "ALTER SYSTEM SET work_mem = '9MB'", "DO LANGUAGE plpgsql 'BEGIN DROP ROLE powerless; END'", "GRANT app TO powerless",
                    "UPDATE pg_database SET datconnlimit = 9", f"COPY (SELECT 1) TO '{self.server.directory}/made'", "SELECT outer_one()"):
            self.assertIn("refused on a live server", self.run_spec(f'setup from "functions.sql" session s step a {{ {sql} }}', "--dsn", self.server.get_dsn(), status=2))
        self.run_spec('setup from "functions.sql" session s step a { SELECT $$Drop role x$$ }', "--dsn", self.app_dsn)
        self.assertIn("did not start", self.run_pgweave("run", SPECS / "faults/failover-sync.spec", "--dsn", self.app_dsn, status=2))

    def test_backend_signals_are_limited_to_spec_sessions(self):
        with subprocess.Popen([BINDIR / "psql", "-XAt", self.app_dsn + " application_name=bystander"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as unrelated_client:
            pid = wait_until(lambda: self.server.run_sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'bystander'"))
            function = "CREATE FUNCTION ends(pid int) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN pg_catalog.pg_terminate_backend(pid, 0); END'"
            for sql in ("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'bystander'", f"SELECT ends({pid})",
                        f"DO $$ BEGIN EXECUTE format('SELECT pg_terminate_backend(%s)', {pid}); END $$; SELECT false"):
                spec = f"setup {{ {function}; {sql} }} session s copies 2 step a {{ {sql} }} expect all a returns {{ VALUES (false) }}"
                self.run_spec(spec, "--dsn", self.app_dsn)
                self.run_pgweave("stress", "t.spec", "--dsn", self.app_dsn, "--requests", "3", "--clients", "1")
            self.assertEqual(unrelated_client.communicate("SELECT 'alive'")[0], "alive\n")
        self.run_spec("session s step a { SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(5) } expect a fails 57014", "--dsn", self.app_dsn)

    def test_server_errors_exit_with_3_and_a_hint(self):
        self.assertIn("needs CREATEDB", self.run_pgweave("run", PASSING, "--dsn", self.server.get_dsn("powerless"), status=3))
        self.assertIn("check --dsn", self.run_pgweave("run", PASSING, "--dsn", f"host={self.directory}", status=3))

    def test_every_authentication_source_works_and_no_password_is_printed(self):
        port = self.server.port
        self.write_file("t.spec", FAILING)
        self.write_file("pgpass", f"127.0.0.1:{port}:postgres:app:s3cr@t\n").chmod(0o600)
        self.write_file("services", f"[stage]\nhost=127.0.0.1\nport={port}\nuser=app\npassword=s3cr@t\ndbname=postgres\n")
        env = {"PGPASSFILE": str(self.directory / "pgpass"), "PGSERVICEFILE": str(self.directory / "services")}
        for dsn, status in ((f"postgresql://app:s3cr%40t@127.0.0.1:{port}/postgres", 1), (f"host=127.0.0.1 port={port} user=app dbname=postgres password=s3cr@t", 1),
                            ("service=stage", 1), (f"postgres://app@127.0.0.1:{port}/postgres", 1), (f"postgresql://app:s3cr@t@127.0.0.1:{port}/postgres", 2),
                            (f"postgresql://app:s3cret@127.0.0.1:{port}/postgres", 3), ("password=my s3cr@t", 2), ("postgres://app:s3cr%zz@127.0.0.1/x", 2)):
            self.assertNotIn("s3cr", self.run_pgweave("run", "t.spec", "--dsn", dsn, status=status, env=env))
        self.assertNotIn("s3cr", self.run_pgweave("run", "t.spec", "--dsn", "host=127.0.0.1", "password=s3cr@t", status=2))
        run = subprocess.run([self.build_command(["run"])[0], "run", "t.spec"], cwd=self.directory, env=ENVIRONMENT | env | {"PGWEAVE_DSN": "service=stage"}, capture_output=True, text=True)
        self.assertIn(", live.", " ".join(run.stdout.split()))

    def test_client_count_above_max_connections_is_rejected(self):
        self.assertIn("has room for", self.run_pgweave("stress", SPECS / "counter/atomic.spec", "--clients", "60", "--dsn", self.app_dsn, status=3))

    @unittest.skipUnless(shutil.which("pgbouncer"), "needs pgbouncer")
    def test_session_pooling_works_and_transaction_pooling_is_rejected(self):
        self.write_file("specs/copied.spec", "setup { CREATE TABLE t (); SELECT pg_sleep(0.2) } session s copies 2 step a { ALTER TABLE t ADD IF NOT EXISTS w int }")
        self.write_file("specs/reset.spec", """isolation all session s step a { RESET ALL } step b { SHOW transaction_isolation }
            expect at rc: b returns { VALUES ('read committed') } expect at ser: b returns { VALUES ('serializable') }""")
        for mode in ("session", "transaction", "transaction\nserver_round_robin = 1"):
            port = postgres.find_free_port()
            users = self.write_file("users", '"app" ""\n')
            settings = self.write_file("pooler.ini", f"[databases]\n* = host={self.server.directory} port={self.server.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
                                                f"listen_port = {port}\nunix_socket_dir =\nauth_type = trust\nauth_file = {users}\npool_mode = {mode}\n")
            dsn = f"host=127.0.0.1 port={port} user=app dbname=postgres"
            with subprocess.Popen(["pgbouncer", "-q", settings], **postgres.get_unprivileged_options()) as pooler:
                try:
                    wait_until(lambda: subprocess.run([BINDIR / "pg_isready", "-q", "-d", dsn]).returncode == 0)
                    for client in [subprocess.Popen([BINDIR / "psql", "-X", dsn, "-c", "SELECT pg_sleep(0.3)"], stdout=subprocess.DEVNULL) for _ in range(2)]:
                        client.wait()
                    output = self.run_pgweave("run", PASSING, SPECS / "locks/deadlock.spec", SPECS / "faults/look-first.spec", "specs", "--dsn", dsn, status=0 if mode == "session" else 3)
                finally:
                    pooler.kill()
            self.assertEqual("session pooling" in output, mode != "session")


class TlsTests(PgweaveTestCase):
    def test_tls_works_with_a_verified_certificate(self):
        directory = postgres.create_unprivileged_directory()
        self.addCleanup(shutil.rmtree, directory)
        subprocess.run(["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=127.0.0.1", "-keyout", directory / "key", "-out", directory / "certificate"],
                       check=True, capture_output=True, **postgres.get_unprivileged_options())
        server = postgres.Server(BINDIR, f"ssl = on\nssl_key_file = '{directory}/key'\nssl_cert_file = '{directory}/certificate'")
        self.addCleanup(server.remove)
        server.run_sql("CREATE ROLE app LOGIN CREATEDB PASSWORD 'x'")
        self.run_pgweave("run", PASSING, SPECS / "locks/queue-jump.spec", "--dsn", f"postgres://app:x@127.0.0.1:{server.port}/postgres?sslmode=verify-full&sslrootcert={Path(directory, 'certificate')}")

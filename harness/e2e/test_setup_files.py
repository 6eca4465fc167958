"""`setup from` with migration directories, dumps and psql scripts; and tables too large to cache."""

import re
import resource
import signal
import subprocess
import unittest

from support import BINDIR, SANITIZED, PgweaveTestCase, estimated_duration, get_live_server, wait_until

LOG = "INSERT INTO log (name) VALUES ('%s');\n"
START = "CREATE TABLE log (id serial, name text);\n"
DROP = "DROP TABLE log;\n"

SCHEMA = """
CREATE EXTENSION citext; CREATE SCHEMA shop AUTHORIZATION shopkeeper; CREATE TYPE shop.mood AS ENUM ('a''b', 'c');
CREATE TABLE shop.sale (id int GENERATED ALWAYS AS IDENTITY, who citext, note text, mood shop.mood, PRIMARY KEY (id)) PARTITION BY RANGE (id);
CREATE TABLE shop.early PARTITION OF shop.sale FOR VALUES FROM (0) TO (9); CREATE TABLE "Odd; name" ("a ""b"" \\c" text DEFAULT E'x\\r\\ny');
INSERT INTO shop.sale (who, note) VALUES ('Å', E'one\\r\\ntwo\\n\\\\.\\n\\\\set x 1\\n-- migrate:down\\n:name'), ('b', $$Create user accounts$$), (NULL, '');
ALTER TABLE shop.sale OWNER TO shopkeeper; ALTER TABLE shop.sale ENABLE ROW LEVEL SECURITY; GRANT SELECT ON shop.sale TO visitor;
CREATE POLICY own ON shop.sale TO visitor, shopkeeper USING (who = 'b'); COMMENT ON POLICY own ON shop.sale IS 'Drop role x';
CREATE FUNCTION shop.hire() RETURNS void LANGUAGE plpgsql AS $$ BEGIN CREATE ROLE hired; END $$; ALTER FUNCTION shop.hire() OWNER TO shopkeeper;
CREATE FUNCTION shop.two() RETURNS int BEGIN ATOMIC SELECT 1; SELECT CASE WHEN true THEN 2 END; END;
CREATE MATERIALIZED VIEW shop.notes AS SELECT note FROM shop.sale; ALTER DATABASE home SET search_path = shop, "$user", public;
COMMENT ON DATABASE home IS 'ours'; GRANT CREATE ON DATABASE home TO shopkeeper; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO visitor;
"""
DUMP_FLAGS = ["", "--create", "--create --clean --if-exists", "--clean --if-exists", "--inserts", "--column-inserts --rows-per-insert=2", "--no-owner --no-acl",
              "--use-set-session-authorization", "--quote-all-identifiers", "--disable-dollar-quoting", "--load-via-partition-root", "--encoding=LATIN1"]


def make_setup_from_spec(path, invariant="true"):
    return f'setup from "{path}" session s copies 2 step a {{ SELECT 1 }} invariant i {{ SELECT {invariant} }}'


class MigrationTests(PgweaveTestCase):
    def test_migration_layouts_run_in_order_without_down_migrations(self):
        layouts = {
            "prisma": {"20240101_a/migration.sql": START, "20240102_b/migration.sql": LOG % 1, "20240102_b/down.sql": DROP, "20240110_c/migration.sql": LOG % 2, "lock.toml": "x"},
            "flyway": {"z/V1__a.sql": START, "V1.1__b.sql": "SELECT FROM log;", "V1_2__c.sql": "SELECT FROM log;", "V10__e.sql": LOG % 1, "V2__d.sql": "SELECT 1 / (1 - count(*)) FROM log",
                       "R__views.sql": LOG % 2, "U2__d.sql": DROP},
            "golang": {"1_a.up.sql": START, "1_a.down.sql": DROP, "2_mark_down.up.sql": LOG % 1, "10_c.up.sql": LOG % 2, ".#2.sql": DROP},
            "dbmate": {"1.sql": f"-- migrate:up\n{START}-- migrate:down\n{DROP}", "2.sql": f"-- migrate:down\r\n{DROP}-- migrate:up transaction:false\r\n{LOG % 1}", "3.sql": LOG % 2},
            "goose": {"001.sql": f"\ufeff-- +goose Up\n-- +goose StatementBegin\n{START}-- +goose StatementEnd\n{(LOG % 1)[:-2]}\n-- +goose Down\nIt's\n{DROP}", "002.sql": LOG % 2},
        }
        for name, files in layouts.items():
            for path, text in files.items():
                self.write_file(f"{name}/{path}", text)
        in_order = "string_agg(name, '' ORDER BY id) = '12' FROM log"
        self.assert_all_pass({**{name: make_setup_from_spec(f"../{name}", in_order) for name in layouts}, "glob": make_setup_from_spec("../prisma/*/*.sql", in_order)})

    def test_empty_directory_and_sql_errors_are_reported_with_their_path(self):
        self.write_file("db/1.down.sql", DROP)
        for path in ("db", "db/*.up.sql"):
            self.assertIn("has no .sql file", self.run_spec(make_setup_from_spec(path), status=2))
        self.write_file("db/2.sql", "-- one\r\n\r\nSELECT 1;\r\nSELECT nothing;\r\n")
        self.assertIn("db/2.sql:4:8: setup failed", self.run_spec(make_setup_from_spec("db"), status=2))

    def test_missing_supabase_objects_get_a_working_suggestion(self):
        self.write_file("1.sql", "CREATE TABLE p (id uuid REFERENCES auth.users); CREATE POLICY own ON p TO authenticated USING (auth.uid() = id AND auth.role() > '');")
        suggested_setup = re.search(r"setup \{.*\}", self.run_spec(make_setup_from_spec("1.sql"), status=2), re.S)[0].replace("│", "")
        for server in ([], ["--dsn", get_live_server().get_dsn("app")]):
            self.run_spec(suggested_setup + make_setup_from_spec("1.sql"), *server)


class PsqlScriptTests(PgweaveTestCase):
    def test_psql_script_runs_in_the_scratch_database(self):
        self.write_file("db/more.sql", LOG % "included")
        self.write_file("db/all.sql", f"""DROP DATABASE IF EXISTS chinook;\r\nCREATE DATABASE chinook;\r\nALTER DATABASE chinook SET search_path = app, public;\n\\c chinook;\r\n  \\set ON_ERROR_STOP on
            \t\\set who 'it''s' \n\\set table log\nBEGIN; CREATE SCHEMA app; {START} ALTER TABLE log OWNER TO nobody_here; COMMIT; INSERT INTO :"table" (name) VALUES (:'who'), ('a\r\nb:who'::text);
            \\ir more.sql\nCOPY log (name) FROM stdin;\r\ncopied\r\n\\.\r\n\\echo done""")
        spec = make_setup_from_spec("db/all.sql", "array_agg(name ORDER BY id) = ARRAY['it''s', E'a\\r\\nb:who', 'included', 'copied'] FROM app.log")
        self.write_file("specs/1.spec", spec.replace("db/", "../db/").replace("step a { SELECT 1 }", "step a { ALTER TABLE log ADD IF NOT EXISTS w int }"))
        self.write_file("specs/2.spec", "session s step a { SHOW search_path } expect a returns { VALUES ('\"$user\", public') }")
        for server in ([], ["--dsn", get_live_server().get_dsn("app")], ["--dsn", get_live_server().get_dsn()]):
            self.run_pgweave("run", "specs", "-j1", *server)
        self.assertEqual(get_live_server().run_sql("SELECT datname FROM pg_database WHERE oid > 16383", "TABLE pg_db_role_setting"), "")

    def test_unsupported_meta_commands_are_rejected_with_their_line(self):
        for text, cause in ((START + "\\c other", "second database"), ("\n \\! touch made", "cannot run here"), ("\n\\set a `id`", "cannot run here"),
                            ("\n\\i s.sql", "16 deep"), ("\n\\i absent.sql", "no such file")):
            self.write_file("s.sql", text)
            self.assertRegex(self.run_spec(make_setup_from_spec("s.sql"), status=2), rf"s.sql:2:\d: .*{cause}")

    @estimated_duration(15)
    def test_loaded_dumps_match_a_psql_restore(self):
        server = get_live_server()
        server.run_sql("CREATE ROLE shopkeeper SUPERUSER", "CREATE ROLE visitor", "CREATE DATABASE home")
        server.run_sql(SCHEMA, database="home")

        def run_pg_dump(dsn, *flags):
            return subprocess.check_output([BINDIR / "pg_dump", dsn, *flags])

        try:
            dumps = {flags: run_pg_dump(server.get_dsn(database="home"), *flags.split()) for flags in DUMP_FLAGS}
            for flags, text in dumps.items():
                self.write_file("dump.sql", text)
                server.run_sql("DROP DATABASE home", *([] if flags == "--create" else ["CREATE DATABASE home"]))
                subprocess.run([BINDIR / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", self.directory / "dump.sql", server.get_dsn(database="postgres" if "--create" in flags else "home")],
                               check=True, stdout=subprocess.DEVNULL)
                # A step that reads a catalog keeps the write monitor out of the database.
                process = self.start_pgweave("run", self.write_file("t.spec", 'setup from "dump.sql" session s step sleep { SELECT pg_sleep(60) FROM pg_class }'), "--dsn", server.get_dsn(), "--whole-steps")
                name = wait_until(lambda: process.poll() is not None or server.run_sql("SELECT datname FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
                self.assertIsNone(process.poll(), name is True and flags + process.stdout.read())
                actual, expected = (re.sub(rb"\\(un)?restrict .*", b"", run_pg_dump(server.get_dsn(database=database))).decode() for database in (name, "home"))
                process.send_signal(signal.SIGINT)
                process.wait()
                self.assertEqual(actual, expected, flags)
        finally:
            server.run_sql("DROP DATABASE IF EXISTS home", "DROP ROLE shopkeeper, visitor")
        specs = {str(number): make_setup_from_spec(self.write_file(f"{number}.sql", text), "count(*) = 3 AND NOT bool_or((SELECT rolsuper FROM pg_roles WHERE rolname = 'shopkeeper') IS TRUE) FROM shop.sale")
                 for number, text in enumerate(dumps.values())}
        self.assert_all_pass(specs)
        self.assert_all_pass(specs, "--dsn", server.get_dsn("app"))


def make_large_table_spec(rows, steps):
    return f"""setup {{ CREATE TABLE big (id int PRIMARY KEY, n int, filler text); INSERT INTO big SELECT g, 0, repeat('x', 200) FROM generate_series(1, {rows}) g }}
        session s copies 2 {steps}"""


class LargeTableTests(PgweaveTestCase):
    def test_race_is_reported_with_every_reset_method(self):
        spec = make_large_table_spec(10000, "setup { BEGIN } step r { SELECT n FROM big WHERE id = 7 } into n step w { UPDATE big SET n = :n + 1 WHERE id = 7 } step c { COMMIT }")
        for extra_arguments in ([], ["--fresh-setup"], ["--dsn", get_live_server().get_dsn("app")]):
            self.assertRegex(self.run_spec(spec, "--whole-steps", *extra_arguments, status=1), "big id = 7: n 1, but serially 2")
        self.run_spec(spec.replace("= 7 } into", "= 7 FOR UPDATE } into"))
        self.assertIn("big before (changed rows)", self.run_pgweave("show", "t.spec"))
        for step in ("TRUNCATE big", "DROP TABLE IF EXISTS big", "ALTER TABLE big ADD IF NOT EXISTS w int", "DELETE FROM big WHERE id = :copy"):
            self.run_spec(make_large_table_spec(10000, f"step a {{ {step} }}"), "--whole-steps")

    @unittest.skipIf(SANITIZED, "sanitizers reserve terabytes of address space")
    @estimated_duration(15)
    def test_memory_scales_with_changed_rows_up_to_a_limit(self):
        def limit_address_space():
            resource.setrlimit(resource.RLIMIT_AS, (400_000 * 1024,) * 2)

        self.run_spec(make_large_table_spec(600000, "step a { UPDATE big SET n = 1 WHERE id = :copy } permutation a1 a2"), "-j1", preexec_fn=limit_address_space)
        bulk_insert = "step a { INSERT INTO big SELECT g, 0, repeat('x', 2000) FROM generate_series(2, 40000) g } permutation a1"
        self.assertIn("the limit is 64 MiB", self.run_spec(make_large_table_spec(1, bulk_insert), "-j1", preexec_fn=limit_address_space, status=2))

"""File encodings, includes, dumps and input size limits."""

import resource
import subprocess

from support import BINDIR, SANITIZED, SPECS, PgweaveTestCase, get_live_server, strip_durations

STEP = "session s step a { SELECT 1 }\n"


class InputFileTests(PgweaveTestCase):
    def test_line_endings_bom_and_tabs_do_not_change_results(self):
        clean = (SPECS / "anomalies/write-skew.spec").read_text().replace("doctor", "医生").replace("staffed", "garde_assurée")
        encodings = {"clean": clean, "crlf": clean.replace("\n", "\r\n"), "mark": "\ufeff" + clean, "tabs": clean.replace("  ", "\t"),
                 "no final newline": clean.rstrip(), "levels": clean.replace("isolation all", "isolation Read Committed, RR, SERIALIZABLE")}
        levels = [strip_durations(spec["levels"]) for spec in self.run_specs(encodings).values()]
        self.assertEqual(levels, [levels[0]] * len(encodings))
        self.assertEqual(levels[0][0]["verdict"], "pass")

    def test_unreadable_input_reports_the_cause(self):
        for content, cause in ((STEP.encode("utf-16"), "UTF-16"), (STEP.encode("utf-16-be"), "UTF-16"), (b"# caf\xe9\n" + STEP.encode(), "1:6: byte 0xE9 is not UTF-8"),
                               ("include \u201cx\u201d".encode(), "curly quote"), (b'setup from "none.sql" ' + STEP.encode(), "cannot read")):
            self.assertIn(cause, self.run_pgweave("check", self.write_file("t.spec", content), status=2))

    def test_include_paths_are_relative_to_the_including_file(self):
        self.write_file("a b/parts/session.inc", 'session s steps a from "work.sql"')
        self.write_file("a b/parts/work.sql", "\ufeffBEGIN;\r\nSELECT 7; -- seven\r\nCOMMIT;\r\n")
        self.run_pgweave("run", self.write_file("a b/t.spec", 'include "parts/session.inc" expect a_2 returns { VALUES (7) }'))

    def test_plain_dump_loads_unmodified(self):
        server = get_live_server()
        server.run_sql("CREATE DATABASE shop", 'CREATE ROLE "Shop Owner"')
        self.addCleanup(server.run_sql, "DROP DATABASE shop", 'DROP ROLE "Shop Owner"')
        server.run_sql("""CREATE EXTENSION citext; CREATE SCHEMA sales AUTHORIZATION "Shop Owner";
            CREATE TABLE sales.item (id serial PRIMARY KEY, name citext UNIQUE, note text); GRANT SELECT ON sales.item TO powerless;
            ALTER TABLE sales.item OWNER TO "Shop Owner"; INSERT INTO sales.item (name, note) VALUES ('é', E'a;\\n\\\\.\\n'), ('b', NULL);
            CREATE FUNCTION total() RETURNS bigint BEGIN ATOMIC SELECT 1; SELECT count(*) FROM sales.item; END;
            CREATE FUNCTION noop() RETURNS void LANGUAGE plpgsql AS $$\nBEGIN\n PERFORM 1;\n PERFORM '\n\\x';\nEND $$""", database="shop")
        dump = subprocess.check_output([BINDIR / "pg_dump", server.get_dsn(database="shop")])
        spec = """setup from "dump.sql" session s copies 2 step add { INSERT INTO sales.item (name) VALUES (:copy) }
            invariant i { SELECT total() = 4 AND max(id) = 4 AND bool_or(note = E'a;\\n\\\\.\\n') FROM sales.item }"""
        for content in (dump, b"\xef\xbb\xbf" + dump.replace(b"\n", b"\r\n")):
            self.write_file("dump.sql", content)
            self.run_spec(spec)
        self.run_spec(spec, "--dsn", server.get_dsn("app"))
        self.write_file("dump.sql", "SELECT 1;\n\nSELECT\n  nope;\n")
        self.assertIn("dump.sql:4:3: setup failed", self.run_spec(spec, status=2))

    def test_slow_dump_is_loaded_once_despite_ddl_steps(self):
        self.write_file("dump.sql", "SELECT pg_sleep(0.2); CREATE TABLE t AS SELECT clock_timestamp() AS loaded;")
        level = self.run_level('setup from "dump.sql" session s step a { ALTER TABLE t ADD v int; SELECT extract(epoch FROM loaded) FROM t }', "--repeat", "6", "-j", "1")
        self.assertEqual(level["outcomes"], 1)


class LimitTests(PgweaveTestCase):
    def test_exceeded_limits_report_a_position_in_bounded_memory(self):
        for depth in range(18):
            self.write_file(f"{depth}.inc", f'include "{depth + 1}.inc"')
        for depth in range(15):
            self.write_file(f"wide{depth}.inc", f'include "wide{depth + 1}.inc"\n' * 20)
        self.write_file("wide15.inc", "")
        values = ", ".join(f'"{number}"' for number in range(101))
        oversized_specs = {"16 MiB": "#" * (17 << 20), "limit of 64": "".join(f"session s{n} step a{n} {{ x }}\n" for n in range(65)),
                "limit of 10000": "session s\n" + "".join(f"step a{n} {{ x }}\n" for n in range(10001)), "limit of 16": 'include "0.inc"',
                "circular": 'include "t.spec"', "variants than the limit": f"for A in {values} for B in {values} {STEP}",
                "more words": "(" * (15 << 20), "with its includes": 'include "wide0.inc"'}

        def limit_address_space():
            if not SANITIZED:
                resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

        for cause, text in oversized_specs.items():
            output = self.run_pgweave("check", self.write_file("t.spec", text).name, status=2, preexec_fn=limit_address_space)
            self.assertRegex(output, rf"(?m)^[\w.]+:\d+:\d+: .*{cause}")

    def test_spec_at_the_limits_runs(self):
        self.assertLessEqual(self.run_level("session s copies 64 step a { SELECT 1 }")["schedules"], 2)
        self.run_spec("session s steps a { " + "SELECT 1;" * 10000 + " }")

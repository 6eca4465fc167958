"""The `stress` command."""

import json
import os
import signal

from support import BINDIR, SPECS, TABLE_SETUP, PgweaveTestCase, get_live_server, wait_until

from harness.tools import postgres

ZIPF_VARIANT = ("--variant", "KEYS=1..100 zipf 1.2")


class StressTests(PgweaveTestCase):
    def run_stress(self, spec, *arguments, **options):
        path = spec if isinstance(spec, os.PathLike) else self.write_file("t.spec", spec)
        (run,) = self.run_with_report("stress", path, *arguments, **options)["runs"]
        return run

    def test_only_read_then_write_loses_updates(self):
        report = self.run_with_report("stress", SPECS / "counter", *ZIPF_VARIANT, "--requests", "2000", "--report", "load.html", status=1)
        runs = {run["path"].split("/")[-1]: run for run in report["runs"]}
        lossy = runs.pop("read-then-write.spec")
        self.assertGreater(int(lossy["broken_rows"]["no_increment_lost"]["rows"][0][0]), 0)
        self.assertEqual([(run["verdict"], run["requests"], run["succeeded"] + run["gave_up"]) for run in runs.values()], [("pass", 2000, 2000)] * 4)
        retried = runs["serializable-retry.spec"]
        self.assertEqual(retried["attempts"], retried["succeeded"] + retried["sqlstates"]["40001"])
        self.assertEqual(retried["commits"], retried["succeeded"])
        self.assertGreater(retried["wal_bytes_per_success"], 50)
        self.assertEqual((self.directory / "load.html").read_text().count('class="chart"'), 2)

    def test_race_inside_a_function_is_detected(self):
        spec = TABLE_SETUP + """setup { CREATE FUNCTION bump() RETURNS void LANGUAGE plpgsql AS $$ DECLARE seen int;
              BEGIN SELECT v INTO seen FROM t WHERE id = 1; PERFORM pg_sleep(0.001); UPDATE t SET v = seen + 1 WHERE id = 1; END $$ }
            session s copies 2 step bump { SELECT bump() } invariant counted { SELECT v = 10 + :s.succeeded FROM t WHERE id = 1 }"""
        self.assertEqual(self.run_stress(spec, "--requests", "200", status=1)["broken"], ["counted"])

    def test_dropped_connections_fail_only_the_non_idempotent_retry(self):
        options = ("--drop-rate", "0.01", "--requests", "4000")
        self.assertIn("08007", self.run_stress(SPECS / "faults/idempotent-retry.spec", *options)["sqlstates"])
        self.assertEqual(self.run_stress(SPECS / "faults/blind-retry.spec", *options, status=1)["broken"], ["ordered_once"])

    def test_errors_missing_commits_and_timeouts_fail(self):
        for spec, title in (("session s weight 1 step a { SELECT 1 / (:copy - 1) }", "a fails with 22012"), ("session s step a { SELECT 1 / 0 } allow 22012", "no request succeeded"),
                            (TABLE_SETUP + "session s step a { BEGIN; UPDATE t SET v = 0 }", "never committed"), ("session s step a { SELECT pg_sleep(60) }", "step timeout")):
            run = self.run_stress(spec, "--time", "200ms", "--clients", "2", "--step-timeout", "4s", status=1)
            self.assertIn(title, run["failures"][0]["title"])

    def test_throughout_invariant_is_checked_during_load(self):
        spec = TABLE_SETUP + "session s steps a { UPDATE t SET v = -1; SELECT pg_sleep(0.5); UPDATE t SET v = 1 } invariant i %s { SELECT min(v) > 0 FROM t }"
        self.run_stress(spec % "", "--requests", "1")
        self.run_stress(spec % "throughout", "--requests", "2", "--clients", "1", status=1, expected="invariant i breaks")

    def test_unlisted_errors_are_not_retried_and_weights_apply(self):
        spec = TABLE_SETUP + "session rare retry 5 step a { INSERT INTO t VALUES (1, 0) } session usual weight 9 step b { SELECT 1 } expect sometimes a fails 23505"
        run = self.run_stress(spec, "--requests", "2000")
        self.assertEqual(run["attempts"], 2000)
        self.assertAlmostEqual(run["sqlstates"]["23505"], 200, delta=80)

    def test_admission_limits_concurrent_requests(self):
        spec = "session s step a { SELECT 1 / pg_try_advisory_xact_lock(1)::int, pg_sleep(0.002) }"
        self.run_stress(spec, "--requests", "100", "--admit", "1")
        self.run_stress(spec, "--requests", "100", status=1, expected="fails with 22012")

    def test_request_is_aborted_at_its_deadline(self):
        run = self.run_stress("session s weight 1 step a { SELECT pg_sleep(60 * (:copy - 1)) }", "--clients", "2", "--time", "1s", "--warmup", "0", "--deadline", "300ms")
        self.assertGreater(run["gave_up"], 0)

    def test_warmup_counts_only_for_invariants(self):
        spec = TABLE_SETUP + "session s step a { UPDATE t SET v = v + 1 WHERE id = 1 } invariant i { SELECT v = 10 + :succeeded FROM t WHERE id = 1 }"
        run = self.run_stress(spec, "--requests", "50", "--warmup", "100ms", "--set", "fsync=on")
        self.assertEqual((run["requests"], run["durable"]), (50, True))

    def test_private_server_accepts_150_clients(self):
        self.assertFalse(self.run_stress("session s weight 1 step a { SELECT :copy }", "--clients", "150", "--requests", "300")["durable"])

    def start_stress(self, server):
        process = self.start_pgweave("stress", SPECS / "counter/atomic.spec", *ZIPF_VARIANT, "--time", "60s", "--warmup", "0", "--dsn", server.get_dsn(), "--format", "json")
        wait_until(lambda: server.run_sql("SELECT 1 FROM pg_stat_database WHERE datname ~ 'pgweave' AND tup_updated > 100"))
        return process

    def test_sigint_prints_partial_results(self):
        process = self.start_stress(get_live_server())
        process.send_signal(signal.SIGINT)
        run = json.loads(process.communicate()[0])["runs"][0]
        self.assertEqual((run["verdict"], run["requests"] > 0), ("incomplete", True))

    def test_server_shutdown_exits_with_3_and_partial_results(self):
        server = postgres.Server(BINDIR)
        self.addCleanup(server.remove)
        process = self.start_stress(server)
        server.stop()
        error_line, report = process.communicate()[0].split("\n", 1)
        self.assertIn("could not be dropped", error_line)
        self.assertGreater(json.loads(report)["runs"][0]["requests"], 0)
        self.assertEqual(process.returncode, 3)


class RunParityTests(PgweaveTestCase):
    def run_and_stress(self, text, status):
        spec = self.write_file("t.spec", text)
        return self.run_pgweave("run", spec, status=status), self.run_pgweave("stress", spec, "--requests", "20", "--clients", "1", status=status)

    def test_uncommitted_ddl_is_unfinished(self):
        function = "setup { CREATE FUNCTION f() RETURNS void LANGUAGE sql AS 'ALTER TABLE t ADD w int' }"
        for step in ("ALTER TABLE t ADD w int", "SELECT f()", "TRUNCATE t"):
            for output in self.run_and_stress(TABLE_SETUP + function + f"session s step a {{ BEGIN; {step} }}", 1):
                self.assertIn("is a COMMIT missing?", output)

    def test_settings_are_reset_between_requests(self):
        function = "setup { CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $$ BEGIN SET work_mem = 77; END $$ }"
        for step in ("SET work_mem = 77", "SELECT set_config('work_mem', '77', false)", "SELECT f()"):
            self.run_and_stress(function + f"session s step a {{ SELECT 1 / (current_setting('work_mem') <> '77kB')::int }} step b {{ {step} }}", 0)

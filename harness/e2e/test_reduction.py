"""Partial-order reduction on realistic specs, and search limits."""

import shlex
import time

from support import LONG_RUN, TABLE_SETUP, PgweaveTestCase, estimated_duration, get_failure_titles, strip_durations

from harness.tools import workloads

# Three sessions call nextval() twice each. The orders of those calls are equivalent unless a query observes them,
# or an id is copied to a column without a foreign key.
SEQUENCE_SPEC = """setup { CREATE TABLE e (id serial PRIMARY KEY, who int, at timestamptz DEFAULT now()); CREATE TABLE f (e int, who int); %s }
    session s copies 3 setup { BEGIN } step one { INSERT INTO e (who) VALUES (:copy) RETURNING id } into id
    step two { INSERT INTO e (who) VALUES (:copy + 3) } step link { INSERT INTO f (e, who) VALUES (:id, :copy) } step end { COMMIT }
    allow 23505, 23514 %s"""

LARGE_SPEC = TABLE_SETUP + "allow anomaly, 40P01 session s copies 3 steps q { " + "UPDATE t SET v = (v * 2 + :copy) % 997; " * 4 + "}\n"


class ReductionTests(PgweaveTestCase):
    def test_schedule_count_scales_with_conflicts(self):
        for spec, max_schedule_count in ((workloads.DISJOINT_ROWS, 100), (workloads.make_bookings_spec(3), 500), (workloads.make_help_desk_spec(), 500)):
            for level in self.run_levels(spec, "--isolation", "rc,rr").values():
                self.assertTrue(level["complete"])
                self.assertLessEqual(level["schedules"], max_schedule_count)

    def test_race_in_a_long_transaction_is_detected(self):
        spec = workloads.make_bookings_spec(2).replace(" FOR UPDATE", "")
        one, two = (self.run_level(spec, jobs, status=1) for jobs in ("-j1", "-j2"))
        self.assertEqual(one["anomalies"], ["lost update"])
        for key in ("schedules", "outcomes", "anomalous"):
            self.assertEqual(one[key], two[key])
        self.assertEqual([failure["schedule"] for failure in one["failures"]], [failure["schedule"] for failure in two["failures"]])

    def test_observable_insert_order_is_explored(self):
        self.assertLess(self.run_level(SEQUENCE_SPEC.replace("(e int,", "(e int REFERENCES e,") % ("", ""))["schedules"], 100)
        order_observers = {
            "sorted": ("", "expect { SELECT who < 3 FROM e ORDER BY id LIMIT 1 }"),
            "by value": ("", "expect { SELECT who < 3 FROM e WHERE id = 1 }"),
            "variables": ("", "expect { :s1.id < :s3.id }"),
            "copied": ("", "expect { SELECT bool_and(e = 1) FROM f WHERE who = 1 }"),
            "in a view": ("CREATE VIEW w AS SELECT id AS k, who FROM e", "expect { SELECT sum(k) < 4 FROM w WHERE who = 1 }"),
            "by position": ("", "expect { SELECT who = 1 FROM f LIMIT 1 }"),
            "by time": ("", "expect { SELECT (SELECT at FROM e WHERE who = 1) < (SELECT at FROM e WHERE who = 3) }"),
            "returned": ("", "expect one1 returns { VALUES (1) }"),
            "checked": ("ALTER TABLE e ADD CHECK (id <> 1 OR who = 1)", "expect all s succeeds"),
            "behind its rows": ("INSERT INTO e VALUES (6, 0)", "expect s1 succeeds"),
        }
        self.assert_each_verdict("fail", {name: (f"not met: {expectation}", SEQUENCE_SPEC % (setup, expectation)) for name, (setup, expectation) in order_observers.items()}, "--max-schedules", "400")

    def test_equivalent_key_literals_conflict(self):
        spec = """setup { CREATE TABLE k (id %s PRIMARY KEY, v int); INSERT INTO k VALUES (%s, 0) } session w step put { UPDATE k SET v = 1 }
            session r step get { SELECT v FROM k WHERE id = %s } expect sometimes get returns { VALUES (0) } expect sometimes get returns { VALUES (1) }"""
        uuid = "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"
        keys = [("int", "1", "01"), ("int", "1", "' 1'"), ("int", "1", "1.0"), ("bigint", "-1", "('-1'::int)"), ("numeric", "1.0", "1.00"), ("uuid", uuid, uuid.upper()),
                ("uuid", uuid, uuid.replace("-", "")), ("bool", "true", "'yes'"), ("char(3)", "'a'", "'a '"), ("text", "'a''b'", "$$a'b$$"), ("varchar", "E'a\\tb'", "E'a\\tb'"),
                ("text", "'ab'", "'a'\n'b'"), ("date", "'2030-01-02'", "'20300102'"), ("text", "'1'", "'01'::int::text"), ("text", "'1'", "01::text"), ("text", "'1'", "('01'::int)::text")]
        self.assert_all_pass({str(number): spec % key for number, key in enumerate(keys)})


class LimitTests(PgweaveTestCase):
    def test_preemption_bound_passes_and_is_reported(self):
        spec = TABLE_SETUP + "session s copies 2 step a { SELECT v FROM t WHERE id = 1 } into v step b { UPDATE t SET v = :v + 1 WHERE id = 1 }"
        output = self.run_spec(spec, "--max-switches", "0")
        self.assertIn("part passes", output)
        self.assertIn("schedules with more switches were not run", output)
        self.run_spec(spec, "--max-switches", "1", status=1, expected="lost update")
        for switches in ("0", "1"):
            reduced, exhaustive = (self.run_level(LARGE_SPEC, "--whole-steps", "--max-switches", switches, *extra_arguments) for extra_arguments in ([], ["--exhaustive"]))
            self.assertEqual((reduced["outcomes"], reduced["complete"], reduced["complete_switches"]), (exhaustive["outcomes"], False, int(switches)))

    def test_truncated_search_reports_its_complete_preemption_bound(self):
        for extra_arguments in ([], ["--exhaustive"]):
            level = self.run_level(LARGE_SPEC, "--whole-steps", "--max-schedules", "300", *extra_arguments, status=4)
            self.assertRegex(level["message"], f"is complete up to {level['complete_switches']} switch")
            self.assertGreaterEqual(level["outcomes"], self.run_level(LARGE_SPEC, "--whole-steps", "--max-switches", level["complete_switches"])["outcomes"])

    def test_time_limit_applies_to_the_whole_run(self):
        started = time.monotonic()
        for spec in (LARGE_SPEC + "isolation all", "isolation all session s step sleep { SELECT pg_sleep(25) }"):
            for level in self.run_levels(spec, "--time-limit", "1s", "-j1", status=4).values():
                self.assertIn("--time-limit", level["message"])
        self.assertLess(time.monotonic() - started, 24)

    @estimated_duration(25)
    def test_shards_partition_one_search(self):
        spec = TABLE_SETUP + "setup { UPDATE t SET v = 0 } session s copies 3 steps q { " + "UPDATE t SET v = v * 4 + :copy WHERE id = 1; " * 3 + "}\n"
        shard_levels = [self.run_level(spec, "--whole-steps", "--shard", f"{shard}/2") for shard in (1, 2)]
        self.assertTrue(all(shard_level["schedules"] < 1680 and not shard_level["complete"] for shard_level in shard_levels))
        self.assertEqual(strip_durations(shard_levels[0]), strip_durations(self.run_level(spec, "--whole-steps", "--shard", "1/2", "-j1")))
        for order in ["321321321", "233112321"] if LONG_RUN else ["321321321"]:
            expectation = f"expect never {{ SELECT v = {int(order, 4)} FROM t WHERE id = 1 }}"
            # The exit status of each shard depends on which one holds that order.
            self.write_file("t.spec", spec + expectation)
            shard_levels = [self.run_replay(shlex.join(self.build_command(["run", "t.spec", "--whole-steps", "--shard", f"{shard}/2"]))) for shard in (1, 2)]
            self.assertLessEqual({level["verdict"] for level in shard_levels}, {"pass", "fail"})
            self.assertIn(f"not met: {expectation}", [title for level in shard_levels for title in get_failure_titles(level)])

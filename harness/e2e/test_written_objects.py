"""Tables and sequences outside the dependency closure of the SQL are reset and compared, because the server reports their writes."""

from application import ApplicationTestCase
from support import estimated_duration, get_live_server, strip_durations

REGION = "CREATE TABLE region (code int PRIMARY KEY, rank int); INSERT INTO region VALUES (1, 0);"
OFFICE = "CREATE TABLE office (code int REFERENCES region (code) ON UPDATE CASCADE) {}; INSERT INTO office VALUES (1);"
ROW_ASSIGNMENT = "UPDATE region SET rank = CASE WHEN true THEN 1 END, (code) = ROW(2)"

# Each value is a setup, and a statement that changes the table `office` although it is outside the dependency closure of the statement.
HIDDEN_WRITES = {
    "row_assignment": (REGION + OFFICE.format(""), ROW_ASSIGNMENT),
    "generated_key": ("CREATE TABLE region (rank int, code int GENERATED ALWAYS AS (rank + 1) STORED UNIQUE); INSERT INTO region VALUES (0);"
                      + OFFICE.format(""), "UPDATE region SET rank = 1"),
    "partition": (REGION + OFFICE.format("PARTITION BY LIST (code); CREATE TABLE office_rest PARTITION OF office DEFAULT"), ROW_ASSIGNMENT),
    "trigger_result": (REGION + OFFICE.format("") + """
        CREATE FUNCTION renumber() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN jsonb_populate_record(NEW, '{"code": 2}'); END $$;
        CREATE TRIGGER renumber BEFORE UPDATE ON region FOR EACH ROW EXECUTE FUNCTION renumber()""", "UPDATE region SET rank = 1"),
}

# Each value is a setup, and an expression that advances a sequence that its text does not name.
HIDDEN_NEXTVAL_CALLS = {
    "concatenated_name": ("CREATE SEQUENCE ticket", "nextval('tic'::text || 'ket')"),
    "computed_owner": ("CREATE TABLE ticket (id serial)", "nextval(pg_get_serial_sequence('tic' || 'ket', 'id'))"),
}


def make_reread_spec(setup, statement):
    """Returns a spec that has three outcomes if `statement` changes `office` in every schedule."""
    return f"""setup {{ {setup} }}
        session reader setup {{ BEGIN }}
          step first {{ SELECT sum(code) FROM office }} step second {{ SELECT sum(code) FROM office }} step finish {{ COMMIT }}
        session writer step change {{ {statement} }}
        """


def make_nextval_spec(setup, expression, invariant):
    return f"""setup {{ CREATE TABLE a (n bigint); CREATE TABLE b (n bigint); {setup} }}
        session one step nextval_a {{ INSERT INTO a SELECT {expression} }}
        session two step nextval_b {{ INSERT INTO b SELECT {expression} }}
        invariant sequence_values {{ SELECT {invariant} FROM a, b }}
        """


REREAD_SPEC = make_reread_spec(*HIDDEN_WRITES["row_assignment"])
NO_SERIAL_ORDER = "matches no serial order"


class WrittenObjectsTest(ApplicationTestCase):
    def assert_hidden_writes_are_found(self, *arguments):
        for name, entry in self.run_specs({name: make_reread_spec(*case) for name, case in HIDDEN_WRITES.items()}, *arguments, status=1).items():
            self.assert_verdict(entry, "fail", NO_SERIAL_ORDER)
            self.assertEqual(entry["levels"][0]["outcomes"], 3, name)

    def assert_hidden_objects_are_reset(self, *arguments):
        specs = {name: make_nextval_spec(*case, "a.n + b.n = 3") for name, case in HIDDEN_NEXTVAL_CALLS.items()}
        for name, (setup, statement) in HIDDEN_WRITES.items():
            specs[name] = f"""setup {{ {setup} }}
                session s step before {{ SELECT 1 / count(*) FROM office WHERE code = 1 }} step change {{ {statement} }}
                permutation before change
                permutation before change"""
        self.assert_all_pass(specs, *arguments)

    @estimated_duration(10)
    def test_races_on_hidden_tables_are_found(self):
        self.assert_hidden_writes_are_found()
        self.assert_hidden_writes_are_found("--whole-steps")

    @estimated_duration(10)
    def test_races_on_hidden_tables_are_found_with_only_createdb(self):
        self.assert_hidden_writes_are_found("--dsn", get_live_server().get_dsn(user="app"))

    def test_hidden_objects_are_reset(self):
        self.assert_hidden_objects_are_reset()

    def test_hidden_objects_are_reset_with_only_createdb(self):
        self.assert_hidden_objects_are_reset("--dsn", get_live_server().get_dsn(user="app"))

    def test_both_orders_of_hidden_nextval_calls_are_run(self):
        self.assert_all_fail("invariant sequence_values breaks", {f"{name}_{index}": make_nextval_spec(*case, invariant) for name, case in HIDDEN_NEXTVAL_CALLS.items()
                                                        for index, invariant in enumerate(["a.n <> 1", "b.n <> 1"])})

    def test_replay_of_one_schedule_checks_the_writes(self):
        self.assert_fails(REREAD_SPEC, NO_SERIAL_ORDER)

    def assert_hidden_table_is_compared(self, *arguments):
        """Only `audit` shows the race. The unused tables put it into the second write mask, and --fresh-setup rules out leaked rows."""
        unused_tables = "".join(f"CREATE TABLE unused_{index} ();" for index in range(70))
        self.run_spec(f"""setup {{ {unused_tables} {REGION} {OFFICE.format("")}
              INSERT INTO region VALUES (2, 0); INSERT INTO office VALUES (2); CREATE TABLE audit (number bigint);
              CREATE FUNCTION log_change() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit SELECT count(*) FROM audit; RETURN NULL; END';
              CREATE TRIGGER log_change AFTER UPDATE ON office FOR EACH ROW EXECUTE FUNCTION log_change() }}
            session writer copies 2 setup {{ BEGIN }}
              step change {{ UPDATE region SET rank = CASE WHEN true THEN 1 END, (code) = ROW(code + 10) WHERE code = :copy }} step finish {{ COMMIT }}
            """, "--fresh-setup", "--whole-steps", "--fail-fast", *arguments, status=1, expected=NO_SERIAL_ORDER)

    def test_hidden_table_is_compared(self):
        self.assert_hidden_table_is_compared()

    def test_hidden_table_is_compared_with_only_createdb(self):
        self.assert_hidden_table_is_compared("--dsn", get_live_server().get_dsn(user="app"))

    def test_report_is_equal_for_any_worker_count(self):
        reports = [self.run_levels(REREAD_SPEC, "--exhaustive", "--isolation", "rc,rr", "-j", count, status=1) for count in (1, 3)]
        self.assertEqual(*map(strip_durations, reports))

    def test_hidden_write_of_an_application_is_reset(self):
        setup, statement = HIDDEN_WRITES["row_assignment"]
        self.write_application(f"connect()({statement!r})")
        spec = make_reread_spec(setup, statement).replace(f"{{ {statement} }}", "exec { python3 app.py }")
        self.assert_fails(spec, NO_SERIAL_ORDER, "--whole-steps")

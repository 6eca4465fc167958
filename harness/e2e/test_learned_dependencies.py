"""Races that static analysis of key predicates cannot detect, and searches that it cannot reduce."""

from support import PgweaveTestCase, estimated_duration, get_live_server

SEATS = "CREATE TABLE seat (id int PRIMARY KEY, label text, row_number int, is_sold bool); INSERT INTO seat VALUES (1, 'a', 1, false), (2, 'b', 1, false);"
WALLETS = "CREATE TABLE wallet (id int PRIMARY KEY, cents int); INSERT INTO wallet SELECT generate_series(1, 6), 10;"


def make_unique_race(setup, first_change, second_change):
    """The first session fails only if the second runs before it."""
    return f"""setup {{ {SEATS} {setup} }}
        session first step one {{ UPDATE seat SET {first_change} WHERE id = 1 }}
        session second step two {{ UPDATE seat SET {second_change} WHERE id = 2 }} catch 23505, 23P01"""


RACES = {
    "partial index": ("23505", make_unique_race("CREATE UNIQUE INDEX ON seat (row_number) WHERE is_sold", "is_sold = true", "is_sold = true")),
    "expression index": ("23505", make_unique_race("CREATE UNIQUE INDEX ON seat (length(label)) WHERE length(label) > 1", "label = 'xx'", "label = 'yy'")),
    "exclusion constraint": ("23P01", make_unique_race("ALTER TABLE seat ADD EXCLUDE USING gist (int4range(row_number, row_number + 2) WITH &&) WHERE (is_sold)",
                                                       "is_sold = true, row_number = 2", "is_sold = true")),
    "check on the old version": ("invariant unspent breaks", f"""setup {{ {WALLETS} ALTER TABLE wallet ADD CHECK (cents >= 0) }}
        session spender step spend {{ UPDATE wallet SET cents = cents - 15 WHERE id = 1 }} catch 23514
        session earner step earn {{ UPDATE wallet SET cents = cents + 10 WHERE id = 1 }}
        invariant unspent {{ SELECT cents = 20 FROM wallet WHERE id = 1 }}"""),
    "repeated key check": ("55P03", f"""setup {{ {WALLETS} CREATE TABLE card (wallet int REFERENCES wallet, uses int); INSERT INTO card VALUES (2, 0) }}
        session shopper steps save {{ BEGIN; UPDATE card SET uses = 1; UPDATE card SET uses = 2; COMMIT }}
        session auditor step freeze {{ SELECT FROM wallet WHERE id = 2 FOR UPDATE NOWAIT }}"""),
    "lock after a failed recheck": ("not met", f"""setup {{ {WALLETS} }} allow 55P03, anomaly
        session emptier step drain {{ UPDATE wallet SET cents = 0 WHERE id = 1 }}
        session spender setup {{ BEGIN }} step spend {{ UPDATE wallet SET cents = 5 WHERE id = 1 AND cents = 10 }} step end {{ COMMIT }}
        session auditor step look {{ SELECT cents FROM wallet WHERE id = 1 }} into cents
            step freeze {{ SELECT FROM wallet WHERE id = 1 FOR UPDATE NOWAIT }} when {{ :cents = 0 }}
        expect never spend affects 0 if {{ :auditor.sqlstate = '55P03' }}"""),
    "two torn reads": ("not met", f"""setup {{ {WALLETS}
            CREATE FUNCTION count_changes() RETURNS int LANGUAGE plpgsql AS $$ DECLARE one int; two int; three int; BEGIN
            SELECT sum(cents) INTO one FROM wallet; SELECT sum(cents) INTO two FROM wallet; SELECT sum(cents) INTO three FROM wallet;
            RETURN (one <> two AND two <> three)::int; END $$ }}
        allow anomaly session reader step count {{ SELECT count_changes() }}
        session payer copies 2 step pay {{ UPDATE wallet SET cents = 0 WHERE id = :copy }}
        expect count returns {{ VALUES (0) }}"""),
    "every row locked by another session": ("not met", f"""setup {{ {WALLETS} }} allow anomaly
        session reader step look {{ SELECT EXISTS (SELECT FROM wallet WHERE id < 3 FOR UPDATE SKIP LOCKED) }}
        session holder copies 2 step hold {{ SELECT FROM wallet WHERE id = :copy FOR UPDATE }}
        expect look returns {{ VALUES (true) }}"""),
    "id order against an invisible row": ("not met", """setup { CREATE TABLE post (id serial); CREATE TABLE seen (newest int, total int) } allow anomaly
        session writer copies 2 step add { INSERT INTO post DEFAULT VALUES }
        session reader step look { INSERT INTO seen SELECT max(id), count(*) FROM post }
        expect { SELECT coalesce(newest, 0) = total FROM seen }"""),
}


def make_counter(session, table, values):
    """Returns a session that commits each of `values` to `table` in turn."""
    return f" session {session} steps {session}_set {{ " + "".join(f"UPDATE {table} SET v = {value}; " for value in values) + "}"


def make_hidden_state_race(sessions, probe_body="RETURN false;"):
    """The race is found if the session `reader` can set its variable `hit`."""
    return "not met", f"""setup {{ CREATE TABLE f (k int, v int); INSERT INTO f VALUES (1, 0); CREATE TABLE g AS TABLE f; CREATE TABLE log (id serial, who int);
        CREATE FUNCTION probe() RETURNS bool LANGUAGE plpgsql AS $$ DECLARE kept bool; BEGIN {probe_body} END $$ }}
        allow anomaly {sessions} expect never {{ :reader.hit }}"""


def make_row_mover(table, keys):
    return f" session {table}_mover steps {table}_move {{ " + "".join(f"UPDATE {table} SET v = 0 WHERE k = {key}; " for key in keys) + "}"


PROBE_READER = " session reader step look { SELECT probe() } into hit" + make_counter("a", "f", [1, 2, 3, 4, 0])
COPIED_POLL_EFFECT = """ session a step start { INSERT INTO log (who) VALUES (1) } session poller step poll { %s } into done until { :done } whole
    session b step copy { UPDATE f SET v = (%s) } step clear { UPDATE f SET v = 0 } session reader step look { SELECT v = 1 FROM f } into hit"""

HIDDEN_STATE_RACES = {
    "advisory key from a table": make_hidden_state_race("session holder steps hold { BEGIN; SELECT pg_advisory_xact_lock(v) FROM f; COMMIT }"
        + make_counter("a", "f", [1, 2, 0]) + " session reader step look { SELECT NOT pg_try_advisory_xact_lock(1) } into hit"),
    "local setting": make_hidden_state_race("""session reader setup { BEGIN } step save { SELECT set_config('app.x', v::text, true) IS NULL FROM f }
        step look { SELECT current_setting('app.x') = '1' AND v = 2 FROM g } into hit step end { COMMIT }""" + make_counter("a", "f", [1, 2, 0]) + make_counter("b", "g", [1, 2, 0])),
    "lock result in a variable": make_hidden_state_race(PROBE_READER + " session holder steps hold { BEGIN; SELECT pg_try_advisory_xact_lock(1) IS NULL; COMMIT }",
        "kept := pg_try_advisory_xact_lock(1); RETURN (SELECT NOT kept AND v = 3 FROM f);"),
    "id order in a variable": make_hidden_state_race("session b step add_b { INSERT INTO log (who) VALUES (1) } session c step add_c { INSERT INTO log (who) VALUES (2) }" + PROBE_READER,
        "SELECT id = 2 INTO kept FROM log WHERE who = 1; RETURN (SELECT coalesce(kept AND v = 3, false) FROM f);"),
    "heap order": make_hidden_state_race("setup { INSERT INTO f VALUES (2, 0); INSERT INTO g VALUES (2, 0) }" + make_row_mover("f", [1, 2, 2, 2]) + make_row_mover("g", [2, 2, 1, 2])
        + " session reader step look { SELECT (SELECT k FROM f LIMIT 1) = 2 AND (SELECT k FROM g LIMIT 1) = 2 } into hit"),
    "poll that writes": make_hidden_state_race(COPIED_POLL_EFFECT % ("UPDATE g SET v = 1 - (SELECT count(*) FROM log) RETURNING v = 0", "SELECT v FROM g")),
    "poll that calls nextval": make_hidden_state_race("setup { CREATE SEQUENCE s }" + COPIED_POLL_EFFECT % (
        "SELECT CASE WHEN count(*) = 1 THEN true ELSE nextval('s') < 0 END FROM log", "SELECT is_called::int FROM s")),
}

FINITE_SEARCHES = {
    "table lock": """setup { CREATE TABLE guest (number int) } session s copies 3 setup { BEGIN } step lock { LOCK guest }
        step count { SELECT count(*) FROM guest } into total step add { INSERT INTO guest VALUES (:total + :copy) } step end { COMMIT }""",
    "queue": """setup { CREATE TABLE task (id int PRIMARY KEY, worker int); INSERT INTO task SELECT generate_series(1, 4) } allow anomaly
        session s copies 3 step claim { WITH next AS (SELECT id FROM task WHERE worker IS NULL ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
        UPDATE task SET worker = :copy FROM next WHERE task.id = next.id }""",
    "dynamic SQL on disjoint rows": f"""setup {{ {WALLETS} CREATE FUNCTION empty_wallet(target int) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
            EXECUTE format('UPDATE %I SET cents = 0 WHERE id = $1', 'wallet') USING target; PERFORM FROM wallet WHERE id = target + 3; END $$ }}
        session s copies 3 step call {{ SELECT empty_wallet(:copy) }}""",
}


class LearnedDependencyTests(PgweaveTestCase):
    def test_hidden_conflicts_are_found(self):
        self.assert_each_verdict("fail", RACES)

    @estimated_duration(8)
    def test_races_through_state_that_no_reply_shows_are_found(self):
        self.assert_each_verdict("fail", HIDDEN_STATE_RACES)

    @estimated_duration(10)
    def test_hidden_conflicts_are_found_with_only_createdb(self):
        self.assert_each_verdict("fail", RACES, "--dsn", get_live_server().get_dsn("app"))

    def test_searches_without_predictable_keys_are_complete(self):
        self.assert_all_pass(FINITE_SEARCHES, "--max-schedules", "300")

    def test_unrepeatable_values_do_not_prevent_a_complete_search(self):
        spec = f"""setup {{ {WALLETS} CREATE TABLE log (microseconds int) }} allow anomaly session s copies 2
            step log {{ INSERT INTO log VALUES (extract(microseconds FROM clock_timestamp())) }} step pay {{ UPDATE wallet SET cents = cents + 1 WHERE id = 1 }}"""
        self.assertTrue(self.run_level(spec, "--max-schedules", "500")["complete"])

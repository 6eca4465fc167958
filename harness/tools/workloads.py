"""The specs that the benchmarks run."""


def make_session(name: str, *steps: str) -> str:
    return f"session {name}\nsetup {{ BEGIN }}\n" + "".join(f"step {name}_{n} {{ {sql} }}\n" for n, sql in enumerate([*steps, "COMMIT"]))


def make_ring_spec(extra_setup: str = "") -> str:
    """Three pumps each read the other two's flow and then open their own: 34,650 schedules, none of which waits."""
    setup = f"setup {{ CREATE TABLE pump (id int PRIMARY KEY, flow int NOT NULL); INSERT INTO pump VALUES (0, 0), (1, 0), (2, 0); {extra_setup} }}\n"
    return setup + "teardown { DROP TABLE pump }\n" + "".join(
        make_session(f"p{own}", *(f"SELECT flow FROM pump WHERE id = {(own + ahead) % 3}" for ahead in (1, 2)), f"UPDATE pump SET flow = {own + 1} WHERE id = {own}")
        for own in range(3))


def make_unused_tables(count: int) -> str:
    return "".join(f"CREATE TABLE spare{n} (id serial PRIMARY KEY, v int); INSERT INTO spare{n} (v) VALUES (1);" for n in range(count))


ACCOUNTS = "setup { CREATE TABLE account (id int PRIMARY KEY, balance int); INSERT INTO account SELECT generate_series(1, 4), 100 }\n"

SHAPES = {
    "four copies of read, write, commit": ACCOUNTS + """session s copies 4 setup { BEGIN }
        step read { SELECT balance FROM account WHERE id = 1 } into b
        step write { UPDATE account SET balance = :b + 1 WHERE id = 1 } step commit { COMMIT }
        allow anomaly""",
    "two transfers and a report of four reads": ACCOUNTS + "allow anomaly\n" + make_session("report", *(f"SELECT balance FROM account WHERE id = {n}" for n in range(1, 5))) + "".join(
        make_session(f"t{n}", f"SELECT balance FROM account WHERE id = {n}", f"UPDATE account SET balance = balance - 5 WHERE id = {n}",
                f"UPDATE account SET balance = balance + 5 WHERE id = {n + 1}") for n in (1, 2)),
    "four sessions on four tables": "setup { " + "".join(f"CREATE TABLE t{n} AS SELECT 0 AS v;" for n in range(4)) + " }\nallow anomaly\n" + "".join(
        make_session(f"s{n}", f"SELECT v FROM t{(n + 1) % 4}", f"UPDATE t{n} SET v = 1") for n in range(4)),
}

SMALL = ACCOUNTS + "teardown { DROP TABLE account }\n" + make_session("a", "UPDATE account SET balance = 0 WHERE id = 1") + make_session("b", "SELECT sum(balance) FROM account")

LOCKED_UPDATE = """setup { CREATE TABLE counter (id int PRIMARY KEY, n bigint); INSERT INTO counter SELECT generate_series(1, 1000), 0 }
session client pick key in 1..1000 setup { BEGIN }
  step read { SELECT n FROM counter WHERE id = :key FOR UPDATE } into n
  step write { UPDATE counter SET n = :n + 1 WHERE id = :key } step commit { COMMIT }
invariant counted { SELECT sum(n) = :succeeded FROM counter }
"""
LOCKED_UPDATE_PGBENCH = """\\set key random(1, 1000)
BEGIN;
SELECT n FROM counter WHERE id = :key FOR UPDATE \\gset
UPDATE counter SET n = :n::bigint + 1 WHERE id = :key;
COMMIT;
"""

WRITE = "setup { CREATE TABLE t (v int) } session s step put { INSERT INTO t VALUES (1) } may drop\n"
FAULTS = {"a dropped connection": (WRITE + "permutation put(drop after)", 200), "a failover": ("standby async " + WRITE + "permutation put failover put", 10)}


def make_scaled_specs(dimension: str, size: int) -> list[str]:
    """Returns specs of one or two schedules, scaled to `size` in `dimension`."""
    if dimension == "specs":
        return [SMALL] * size
    if dimension == "steps":
        return [ACCOUNTS + make_session("s", *["UPDATE account SET balance = balance + 1 WHERE id = 1"] * size)]
    if dimension == "sessions":
        return [ACCOUNTS + f"session s copies {size} step read {{ SELECT sum(balance) FROM account }}"]
    extra_setup = make_unused_tables(size) if dimension == "tables" else f"INSERT INTO account SELECT generate_series(5, {size}), 0"
    return [f"{ACCOUNTS}setup {{ {extra_setup} }}\nsession s copies 2 step write {{ UPDATE account SET balance = :copy WHERE id = 1 }}"]


def make_single_update_spec(rows: int) -> str:
    return (f"setup {{ CREATE TABLE item (id int PRIMARY KEY, n int, filler text); INSERT INTO item SELECT g, 0, repeat('x', 200) FROM generate_series(1, {rows}) g }}\n"
            "session s step change { UPDATE item SET n = n + 1 WHERE id = 7 }")


def make_upserts_spec(rows: int, crossed: bool) -> str:
    """Two upserts that share the keys 1 and 2, far from their starts, in the same order or in opposite ones."""
    def make_upsert_session(name: str, base: int, first: int) -> str:
        key = f"CASE n WHEN {rows * 2 // 5} THEN {first} WHEN {rows * 4 // 5} THEN {3 - first} ELSE {base} + n END"
        return (f"session {name} step {name}_load {{ INSERT INTO counter SELECT {key}, 1 FROM generate_series(1, {rows}) n"
                " ON CONFLICT (id) DO UPDATE SET n = counter.n + 1 }\n")

    return "setup { CREATE TABLE counter (id int PRIMARY KEY, n int) }\n" + make_upsert_session("a", rows, 1) + make_upsert_session("b", 3 * rows, 2 if crossed else 1)


DISJOINT_ROWS = ACCOUNTS + """session s copies 4 setup { BEGIN } step read { SELECT balance FROM account WHERE id = :copy } into b
    step write { UPDATE account SET balance = :b + 1 WHERE id = :copy } step commit { COMMIT }"""

TIMESTAMP_TRIGGER = "CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.updated_at := now(); RETURN NEW; END $$;"


def make_timestamped_table(table: str, columns: str) -> str:
    return (f"CREATE TABLE {table} ({columns}, updated_at timestamptz NOT NULL DEFAULT now());"
            f"CREATE TRIGGER stamp BEFORE UPDATE ON {table} FOR EACH ROW EXECUTE FUNCTION stamp();")


def make_bookings_spec(guests: int, extra_setup: str = "") -> str:
    """Each guest books a room of one kind in eleven statements, with serial and UUID keys, foreign keys and triggers."""
    return f"""setup {{ {TIMESTAMP_TRIGGER}
  {make_timestamped_table("guest", "id serial PRIMARY KEY, mail text UNIQUE, deposit int")} CREATE TABLE fee (name text PRIMARY KEY, amount int);
  CREATE TABLE kind (id serial PRIMARY KEY, rate int); {make_timestamped_table("vacancy", "kind int PRIMARY KEY REFERENCES kind, rooms int")}
  {make_timestamped_table("booking", "id serial PRIMARY KEY, guest int REFERENCES guest, state text, made_at timestamptz DEFAULT now()")}
  CREATE TABLE night (id serial PRIMARY KEY, booking int REFERENCES booking ON DELETE CASCADE, kind int REFERENCES kind);
  CREATE TABLE invoice (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), booking int REFERENCES booking, amount int);
  CREATE TABLE journal (id serial PRIMARY KEY, entry text, at timestamptz DEFAULT now());
  CREATE FUNCTION record() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO journal (entry) VALUES (TG_OP); RETURN NULL; END $$;
  CREATE TRIGGER record AFTER INSERT ON invoice FOR EACH ROW EXECUTE FUNCTION record();
  INSERT INTO guest (mail, deposit) SELECT g, 500 FROM generate_series(1, 4) g; INSERT INTO fee VALUES ('cleaning', 15);
  INSERT INTO kind (rate) VALUES (80), (120); INSERT INTO vacancy VALUES (1, 6), (2, 6); {extra_setup} }}
session visitor copies {guests} setup {{ BEGIN }}
  step guest   {{ SELECT deposit FROM guest WHERE id = :copy }} into deposit
  step fee     {{ SELECT amount FROM fee WHERE name = 'cleaning' }} into fee
  step rate    {{ SELECT rate FROM kind WHERE id = 1 }} into rate
  step book    {{ INSERT INTO booking (guest, state) VALUES (:copy, 'asked') RETURNING id }} into booking
  step night   {{ INSERT INTO night (booking, kind) VALUES (:booking, 1) }}
  step vacancy {{ SELECT rooms FROM vacancy WHERE kind = 1 FOR UPDATE }} into rooms
  step occupy  {{ UPDATE vacancy SET rooms = :rooms - 1 WHERE kind = 1 }}
  step invoice {{ INSERT INTO invoice (booking, amount) VALUES (:booking, :rate + :fee) }}
  step debit   {{ UPDATE guest SET deposit = :deposit - :rate - :fee WHERE id = :copy }}
  step confirm {{ UPDATE booking SET state = 'confirmed' WHERE id = :booking }}
  step commit  {{ COMMIT }}
invariant counted {{ SELECT rooms + (SELECT count(*) FROM night) = 6 FROM vacancy WHERE kind = 1 }}
"""


def make_referencing_tables(count: int, parents: list[str], key: str) -> str:
    return "".join(f"CREATE TABLE side{n} (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), parent {key} REFERENCES {parents[n % len(parents)]}"
                   " ON DELETE CASCADE ON UPDATE CASCADE);" for n in range(count))


def make_help_desk_spec() -> str:
    """Three different handlers on 50 tables: one replies to a ticket, one reassigns it, and one purges another."""
    key = "id uuid PRIMARY KEY DEFAULT gen_random_uuid()"
    tables = {
        "team": "name text UNIQUE, open_tickets int", "agent": "team uuid REFERENCES team, login text UNIQUE, load int",
        "ticket": "number int UNIQUE, team uuid REFERENCES team, agent uuid REFERENCES agent, state text, replies int",
        "reply": "ticket uuid REFERENCES ticket ON DELETE CASCADE, agent uuid REFERENCES agent, body text",
        "watcher": "ticket uuid REFERENCES ticket ON DELETE CASCADE, agent uuid REFERENCES agent, UNIQUE (ticket, agent)",
        "notice": "agent uuid REFERENCES agent, text text", "history": "team uuid REFERENCES team, what text",
    }
    return f"""setup {{ {TIMESTAMP_TRIGGER} {"".join(make_timestamped_table(name, f"{key}, {columns}") for name, columns in tables.items())}
  {make_referencing_tables(50 - len(tables), ["ticket", "agent", "reply", "team"], "uuid")}
  INSERT INTO team (name, open_tickets) VALUES ('desk', 2); INSERT INTO agent (team, login, load) SELECT id, 'agent' || g, (g < 3)::int FROM team, generate_series(1, 3) g;
  INSERT INTO ticket (number, team, agent, state, replies) SELECT right(login, 1)::int, team, id, 'open', 1 FROM agent WHERE login < 'agent3';
  INSERT INTO reply (ticket, agent, body) SELECT id, agent, 'hello' FROM ticket; INSERT INTO watcher (ticket, agent) SELECT id, agent FROM ticket }}
session replier setup {{ BEGIN }}
  step r_agent  {{ SELECT id, team FROM agent WHERE login = 'agent1' }} into agent, team
  step r_ticket {{ SELECT id, agent, replies FROM ticket WHERE number = 1 FOR UPDATE }} into ticket, owner, replies
  step r_reply  {{ INSERT INTO reply (ticket, agent, body) VALUES (:ticket, :agent, 'try again') RETURNING id }} into reply
  step r_count  {{ UPDATE ticket SET replies = :replies + 1, state = 'waiting' WHERE id = :ticket }}
  step r_watch  {{ INSERT INTO watcher (ticket, agent) VALUES (:ticket, :agent) ON CONFLICT DO NOTHING }}
  step r_others {{ SELECT count(*) FROM watcher WHERE ticket = :ticket }} into watchers
  step r_notice {{ INSERT INTO notice (agent, text) VALUES (:owner, :watchers || ' watchers') }}
  step r_log    {{ INSERT INTO history (team, what) VALUES (:team, 'replied') }}
  step r_end    {{ COMMIT }}
session manager setup {{ BEGIN }}
  step m_team   {{ SELECT id FROM team WHERE name = 'desk' }} into team
  step m_agent  {{ SELECT id FROM agent WHERE login = 'agent3' }} into agent
  step m_ticket {{ SELECT id, agent FROM ticket WHERE number = 1 FOR UPDATE }} into ticket, owner
  step m_move   {{ UPDATE ticket SET agent = :agent WHERE id = :ticket }}
  step m_less   {{ UPDATE agent SET load = load - 1 WHERE id = :owner }}
  step m_more   {{ UPDATE agent SET load = load + 1 WHERE id = :agent }}
  step m_watch  {{ INSERT INTO watcher (ticket, agent) VALUES (:ticket, :agent) ON CONFLICT DO NOTHING }}
  step m_notice {{ INSERT INTO notice (agent, text) VALUES (:agent, 'assigned') }}
  step m_log    {{ INSERT INTO history (team, what) VALUES (:team, 'assigned') }}
  step m_team2  {{ UPDATE team SET open_tickets = open_tickets WHERE id = :team }}
  step m_end    {{ COMMIT }}
session purger setup {{ BEGIN }}
  step p_ticket {{ SELECT id, agent, team FROM ticket WHERE number = 2 FOR UPDATE }} into ticket, owner, team
  step p_size   {{ SELECT count(*) FROM reply WHERE ticket = :ticket }} into replies
  step p_delete {{ DELETE FROM ticket WHERE id = :ticket }}
  step p_less   {{ UPDATE agent SET load = load - 1 WHERE id = :owner }}
  step p_team   {{ UPDATE team SET open_tickets = open_tickets - 1 WHERE id = :team }}
  step p_notice {{ INSERT INTO notice (agent, text) VALUES (:owner, :replies || ' replies purged') }}
  step p_log    {{ INSERT INTO history (team, what) VALUES (:team, 'purged') }}
  step p_end    {{ COMMIT }}
invariant loads {{ SELECT (SELECT sum(load) FROM agent) = (SELECT count(*) FROM ticket) }}
"""


CHECKOUT_TABLES = """CREATE TABLE item (id int PRIMARY KEY, stock int, price int); INSERT INTO item VALUES (1, 1000000, 5);
CREATE TABLE customer (id int PRIMARY KEY, credit int); INSERT INTO customer VALUES (1, 0), (2, 0);
CREATE TABLE purchase (id serial PRIMARY KEY, customer int REFERENCES customer, item int REFERENCES item);
CREATE TABLE audit (customer int, event text)"""
CHECKOUT = ["BEGIN", "SELECT credit FROM customer WHERE id = :copy", "SELECT price FROM item WHERE id = 1", "SELECT stock > 0 FROM item WHERE id = 1 FOR UPDATE",
            "UPDATE item SET stock = stock - 1 WHERE id = 1", "INSERT INTO purchase (customer, item) VALUES (:copy, 1)",
            "UPDATE customer SET credit = credit - 5 WHERE id = :copy", "INSERT INTO audit VALUES (:copy, 'bought')",
            "SELECT credit FROM customer WHERE id = :copy", "COMMIT"]


def make_checkouts_spec(steps: str) -> str:
    return f"setup {{ {CHECKOUT_TABLES} }}\nsession buyer copies 2\n{steps}\n"

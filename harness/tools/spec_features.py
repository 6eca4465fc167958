"""The schema objects and SQL templates from which spec_generator builds random specs.

Placeholders: {key} is 1 or 2, {other_key} is the other one, {value} is a positive integer, and {table} is item or stock.
"""

from dataclasses import dataclass, field


def define_function(signature: str, body: str) -> str:
    return f"CREATE FUNCTION {signature} LANGUAGE plpgsql AS $$ DECLARE seen int; BEGIN {body} END $$"


def define_trigger(name: str, event: str, body: str) -> str:
    return define_function(f"{name}() RETURNS trigger", f"{body} RETURN NEW;") + f"; CREATE TRIGGER {name} {event} FOR EACH ROW EXECUTE FUNCTION {name}()"


ID_COLUMN = "id bigint DEFAULT nextval('counter')"

# A spec creates only the objects that its SQL names. An object may depend only on earlier ones.
SCHEMA_OBJECTS = {
    "item": "CREATE TABLE item (id int PRIMARY KEY, v int); INSERT INTO item VALUES (1, 0), (2, 0)",
    "stock": "CREATE TABLE stock (id int, v int); INSERT INTO stock VALUES (1, 0), (2, 0)",
    "heap": "CREATE TABLE heap (v int)",
    "counter": "CREATE SEQUENCE counter",
    "journal": f"CREATE TABLE journal ({ID_COLUMN}, v int)",
    "stamp": "CREATE TABLE stamp (v int, at timestamptz DEFAULT now())",
    "booking": "CREATE TABLE booking (v int, span int4range, EXCLUDE USING gist (span WITH &&)); INSERT INTO booking VALUES (0, '[1,2)')",
    "child": "CREATE TABLE child (v int, parent int REFERENCES item ON DELETE CASCADE ON UPDATE CASCADE); INSERT INTO child VALUES (0, 2)",
    "nullable_child": "CREATE TABLE nullable_child (v int, parent int REFERENCES item ON DELETE SET NULL); INSERT INTO nullable_child VALUES (0, 2)",
    "deferred_child": "CREATE TABLE deferred_child (v int, parent int REFERENCES item INITIALLY DEFERRED); INSERT INTO deferred_child VALUES (0, 2)",
    "changed_items": "CREATE VIEW changed_items AS SELECT id AS code, v AS amount FROM item WHERE v > 0",
    "unchanged_items": "CREATE VIEW unchanged_items AS SELECT id AS code, v AS amount FROM item WHERE v = 0",
    "totals": "CREATE VIEW totals AS SELECT id, item.v + stock.v AS total FROM item JOIN stock USING (id)",
    "read_twice": define_function("read_twice(k int) RETURNS int", "seen := (SELECT v FROM item WHERE id = k); RETURN (SELECT v FROM item WHERE id = k) - seen;"),
    "read_both": define_function("read_both() RETURNS int", "seen := (SELECT sum(v) FROM item); RETURN seen * 100 + (SELECT sum(v) FROM stock);"),
    "add_value": define_function("add_value(k int, n int) RETURNS void", "SELECT v INTO seen FROM item WHERE id = k; UPDATE item SET v = seen + n WHERE id = k;"),
    "try_insert": define_function("try_insert(n int) RETURNS bool", "INSERT INTO item VALUES (3, n); RETURN true; EXCEPTION WHEN unique_violation THEN RETURN false;"),
    "execute_write": define_function("execute_write(command text) RETURNS void", "EXECUTE command;"),
    "execute_read": define_function("execute_read(prefix text, suffix text) RETURNS int", "EXECUTE 'SELECT sum(v) FROM ' || prefix || suffix INTO seen; RETURN seen;"),
}

# Each SQL template, with an estimate of the number of its pause points.
Templates = dict[str, int]


@dataclass(frozen=True)
class SpecFeature:
    templates: Templates
    setup: str = ""
    invariants: list[str] = field(default_factory=list)
    levels: tuple[str, ...] = ("rc", "rc", "rr", "ser")


READ_ROW = {"SELECT v FROM item WHERE id = {key}": 0}
READ_SUM = {"SELECT sum(v) FROM item": 0}
UPDATE_ROW = {"UPDATE item SET v = v * 2 + {value} WHERE id = {key}": 2}
DELETE_ROW = {"DELETE FROM item WHERE id = {key}": 2}
INSERT_ROW = {"INSERT INTO item VALUES (3, {value})": 2}
UPDATE_KEY = {"UPDATE item SET id = 3 WHERE id = {key}": 2}
LOCK_ROW = {"SELECT v FROM item WHERE id = {key} FOR UPDATE": 2}
LOCK_ROW_NOWAIT = {"SELECT v FROM item WHERE id = {key} FOR UPDATE NOWAIT": 2}
UPDATE_ANY_TABLE = {"UPDATE {table} SET v = v * 2 + {value} WHERE id = {key}": 2}
UNIQUE_VALUE_WRITES = {"UPDATE item SET v = 1 WHERE id = {key}": 2, "UPDATE item SET v = {key} WHERE id = {other_key}": 2, "INSERT INTO item VALUES (2 + {key}, 1)": 2,
                       "INSERT INTO item VALUES (4 + {key}, 1) ON CONFLICT DO NOTHING": 2} | DELETE_ROW


def make_foreign_key_feature(table: str, extra_templates: Templates) -> SpecFeature:
    return SpecFeature({f"INSERT INTO {table} VALUES ({{value}}, {{key}})": 2, f"UPDATE {table} SET parent = 1": 2, f"DELETE FROM {table}": 2,
                    f"SELECT count(*) FROM {table} WHERE parent = {{key}}": 0} | DELETE_ROW | UPDATE_KEY | LOCK_ROW_NOWAIT | extra_templates)


FEATURES = {
    "basic": SpecFeature(READ_ROW | READ_SUM | UPDATE_ROW | DELETE_ROW | INSERT_ROW | UPDATE_KEY | {"SELECT 1 / v FROM item WHERE id = {key}": 0},
                     invariants=["{ SELECT coalesce(sum(v), 0) < 9 FROM item }"]),
    "predicates": SpecFeature({"UPDATE item SET v = {value} WHERE v = 0": 3, "UPDATE item SET v = v * 2 WHERE v > 0": 2, "DELETE FROM item WHERE v > 0": 2,
                           "UPDATE item SET v = {value} WHERE id = 3": 1, "INSERT INTO item SELECT 2 + {key}, 1 WHERE NOT EXISTS (SELECT FROM item WHERE v > 0)": 2} | UPDATE_ROW | INSERT_ROW),
    "upserts": SpecFeature({"INSERT INTO item VALUES (3, {value}) ON CONFLICT DO NOTHING": 2, "INSERT INTO item VALUES ({key} + 1, {value}) ON CONFLICT (id) DO UPDATE SET v = item.v * 2 + excluded.v": 2,
                        "INSERT INTO item VALUES ({key}, {value}), ({other_key}, 1) ON CONFLICT (id) DO UPDATE SET v = excluded.v": 3,
                        "MERGE INTO item USING (SELECT 3 AS k) AS s ON id = k WHEN MATCHED THEN UPDATE SET v = v + 1 WHEN NOT MATCHED THEN INSERT VALUES (k, {value})": 2} | DELETE_ROW | READ_SUM),
    "aliases": SpecFeature({"UPDATE item AS stock SET v = stock.v + {value} WHERE stock.id = {key}": 2, "SELECT x.id FROM item AS x (v, id) WHERE x.v = {key}": 0,
                        "SELECT y.v FROM item x, item y WHERE x.id = {key} AND y.id <> x.id": 0,
                        "UPDATE item x SET v = y.v + {value} FROM item y WHERE y.id = {key} AND x.id <> y.id": 2,
                        "WITH x AS (DELETE FROM item WHERE id = {key} RETURNING v) SELECT sum(v) FROM x": 2}),
    "joins": SpecFeature({"SELECT item.v, stock.v FROM item JOIN stock USING (id) WHERE id = {key}": 0, "SELECT count(*) FROM item JOIN stock ON item.v > 0 AND stock.v > 0": 0,
                      "UPDATE item SET v = stock.v + {value} FROM stock WHERE stock.id = item.id AND item.id = {key}": 2,
                      "DELETE FROM stock USING item WHERE item.id = stock.id AND item.v > 0": 2,
                      "SELECT item.v, stock.v FROM item JOIN stock USING (id) WHERE id = {key} FOR UPDATE OF stock": 2} | UPDATE_ANY_TABLE),
    "views": SpecFeature({"SELECT count(*) FROM changed_items": 0, "UPDATE unchanged_items SET amount = {value} WHERE code = {key}": 2, "DELETE FROM changed_items": 2,
                      "SELECT total FROM totals WHERE id = {key}": 0} | UPDATE_ANY_TABLE),
    "partial_index": SpecFeature(UNIQUE_VALUE_WRITES, "CREATE UNIQUE INDEX ON item (v) WHERE v > 0"),
    "expression_index": SpecFeature(UNIQUE_VALUE_WRITES | {"UPDATE item SET v = -1 WHERE id = {key}": 2}, "CREATE UNIQUE INDEX ON item (abs(nullif(v, 0)))"),
    "check": SpecFeature({"UPDATE item SET v = v + 1 WHERE id = 1": 2, "UPDATE item SET v = v - 1 WHERE id = 1": 2, "UPDATE item SET v = v + 1": 3,
                      "UPDATE item SET v = (SELECT sum(v) FROM item) + 1 WHERE id = {key}": 2}, "ALTER TABLE item ADD CHECK (v BETWEEN 0 AND 1)"),
    "exclusion": SpecFeature({"INSERT INTO booking VALUES ({value}, int4range({key}, {key} + 2))": 2, "INSERT INTO booking VALUES ({value}, '[3,5)') ON CONFLICT DO NOTHING": 2,
                          "UPDATE booking SET span = '[4,6)' WHERE v = 0": 2, "DELETE FROM booking WHERE v = 0": 2, "SELECT count(*) FROM booking WHERE span @> 3": 0}),
    "key_trigger": SpecFeature({"INSERT INTO item VALUES (4 + {key}, {value})": 3, "UPDATE item SET v = {value} WHERE id = {key}": 3, "SELECT v FROM item WHERE id = 3": 0,
                            "DELETE FROM item WHERE id = 3": 1}, define_trigger("change_key", "BEFORE INSERT OR UPDATE ON item", "NEW.id := 3;")),
    "write_trigger": SpecFeature({"INSERT INTO heap VALUES ({key})": 5} | READ_ROW | UPDATE_ROW | LOCK_ROW_NOWAIT,
                             define_trigger("move_row", "AFTER INSERT ON heap", "UPDATE item SET id = id + 2 WHERE id = NEW.v;")),
    "repeated_updates": SpecFeature({"UPDATE item SET v = v + 1 WHERE id = {key}; UPDATE item SET v = v - 1 WHERE id = {key}": 5, "UPDATE item SET v = v WHERE id = {key}": 2,
                                 "UPDATE item SET v = {value} WHERE id = 1": 2, "UPDATE item SET v = 0 WHERE id = 1": 2, "INSERT INTO child VALUES ({value}, 1)": 2,
                                 "UPDATE child SET v = v + 1; UPDATE child SET v = v * 2": 5, "SELECT v FROM item WHERE id = 2 FOR UPDATE NOWAIT": 2} | READ_ROW),
    "cascade": make_foreign_key_feature("child", {}),
    "set_null": make_foreign_key_feature("nullable_child", {}),
    "deferred_key": make_foreign_key_feature("deferred_child", {"INSERT INTO deferred_child VALUES ({value}, 3)": 2} | INSERT_ROW),
    "row_locks": SpecFeature({"SELECT v FROM item WHERE id = {key} FOR SHARE": 2, "SELECT v FROM item WHERE id = {key} FOR KEY SHARE": 2,
                          "SELECT v FROM item ORDER BY id DESC FOR NO KEY UPDATE": 3, "UPDATE item SET v = v * 2 + {value}": 3} | LOCK_ROW | UPDATE_ROW | DELETE_ROW),
    "skip_locked": SpecFeature({"SELECT id FROM item ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED": 2, "SELECT id FROM item FOR SHARE SKIP LOCKED": 3,
                            "UPDATE item SET v = {value} WHERE id = (SELECT id FROM item WHERE v = 0 ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id": 2} | LOCK_ROW | UPDATE_ROW),
    "nowait": SpecFeature({"SELECT v FROM item WHERE id = {key} FOR SHARE NOWAIT": 2} | LOCK_ROW_NOWAIT | LOCK_ROW | UPDATE_ROW),
    "advisory_locks": SpecFeature({"SELECT pg_try_advisory_xact_lock({key})": 1, "SELECT pg_advisory_xact_lock({key})": 1, "SELECT pg_try_advisory_xact_lock_shared(1)": 1,
                               "SELECT pg_try_advisory_lock(1)": 1, "SELECT pg_advisory_unlock_all()": 0,
                               "UPDATE item SET v = {value} WHERE id = {key} AND pg_try_advisory_xact_lock(1)": 3}),
    "table_locks": SpecFeature({"LOCK item IN SHARE MODE": 0, "LOCK {table}": 0, "LOCK item NOWAIT": 0, "LOCK item IN SHARE MODE NOWAIT": 0} | READ_SUM | UPDATE_ANY_TABLE),
    "ddl": SpecFeature({"ALTER TABLE item ADD COLUMN extra int DEFAULT {value}": 0, "ALTER TABLE item ADD CHECK (v = 0)": 0, "TRUNCATE item": 0, "CREATE UNIQUE INDEX ON item (nullif(v, 0))": 0,
                    "ALTER TABLE item ALTER v SET DEFAULT 7": 0, "INSERT INTO item VALUES (3)": 2, "SELECT * FROM item": 0} | UPDATE_ROW),
    "ddl_names": SpecFeature({"CREATE TABLE created AS SELECT {value} AS v": 0, "SELECT sum(v) FROM created": 0, "ALTER TABLE stock RENAME TO created": 0, "DROP TABLE stock": 0,
                          "SELECT to_regclass('created') IS NULL": 0, "UPDATE stock SET v = {value} WHERE id = {key}": 2}),
    "functions": SpecFeature({"SELECT read_twice({key})": 2, "SELECT read_both()": 2, "SELECT add_value({key}, {value})": 4, "SELECT try_insert({value})": 4} | UPDATE_ANY_TABLE),
    "double_reads": SpecFeature({"SELECT read_twice(1)": 2, "SELECT read_both()": 2, "UPDATE item SET v = 1 - v WHERE id = 1": 2, "UPDATE stock SET v = 1 - v WHERE id = 1": 2}, levels=("rc",)),
    "dynamic_sql": SpecFeature({"SELECT execute_write('UPDATE it' || 'em SET v = v * 2 + {key} WHERE id = {key}')": 3, "SELECT execute_read('it', 'em')": 2,
                            "SELECT execute_write('DELETE FROM it' || 'em WHERE v > 0')": 3} | READ_ROW | UPDATE_ROW, "ANALYZE item"),
    "heap_order": SpecFeature({"INSERT INTO heap VALUES ({value})": 2, "INSERT INTO heap VALUES ({value}), (0)": 3, "INSERT INTO heap SELECT {value}": 2, "SELECT v FROM heap LIMIT 1": 0, "SELECT array_agg(v) FROM heap": 0},
                          invariants=["{ SELECT coalesce((SELECT v FROM heap LIMIT 1) = (SELECT min(v) FROM heap), true) }"]),
    "update_order": SpecFeature({"UPDATE stock SET v = {value} WHERE id = {key}": 2, "UPDATE stock SET v = v WHERE id = {key}": 2, "SELECT array_agg(id) FROM stock": 0,
                             "DELETE FROM stock WHERE id = (SELECT id FROM stock LIMIT 1)": 2}, invariants=["{ SELECT coalesce((SELECT id FROM stock LIMIT 1) = 1, true) }"]),
    "ids": SpecFeature({"INSERT INTO journal (v) VALUES ({value})": 2, "INSERT INTO journal (v) VALUES ({value}) RETURNING id": 2, "INSERT INTO journal (v) VALUES ({value}), (0)": 3,
                    "SELECT v FROM journal ORDER BY id LIMIT 1": 0, "SELECT array_agg(v ORDER BY id) FROM journal": 0}),
    "clock": SpecFeature({"INSERT INTO stamp VALUES ({value})": 2, "INSERT INTO stamp VALUES ({value}, statement_timestamp())": 2, "SELECT count(*) FROM stamp WHERE at < now()": 0,
                      "SELECT v FROM stamp ORDER BY at, v LIMIT 1": 0}, invariants=["{ SELECT coalesce(array_agg(v ORDER BY at, v) = array_agg(v ORDER BY v), true) FROM stamp }"]),
    "snapshots": SpecFeature({"SELECT 1": 0, "UPDATE item SET v = v WHERE id = {key}": 2, "SELECT sum(v) FROM {table}": 0} | LOCK_ROW | UPDATE_ANY_TABLE, levels=("rr", "rr", "ser")),
    "write_skew": SpecFeature({"UPDATE item SET v = (SELECT sum(v) FROM stock) + {value} WHERE id = {key}": 2, "UPDATE stock SET v = (SELECT sum(v) FROM item) + {value} WHERE id = {key}": 2,
                           "SELECT sum(v) FROM {table}": 0, "INSERT INTO {table} VALUES (2 + {key}, 0)": 2} | UPDATE_ANY_TABLE, levels=("rr", "ser", "ser")),
    "commit_order": SpecFeature(UPDATE_ANY_TABLE | UPDATE_ROW | {"UPDATE stock SET v = 0": 3}, invariants=["throughout { SELECT (SELECT max(v) FROM item) >= (SELECT max(v) FROM stock) }"]),
}

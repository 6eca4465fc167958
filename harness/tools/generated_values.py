"""Checks the serial comparison on random specs that are full of generated values.

usage: python3 -m harness.tools.generated_values build/pgweave FIRST_SEED COUNT [OPTION...]
With COUNT 0, prints the two specs of FIRST_SEED.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from .results import Json

# Expressions of type text. pgweave can reproduce DETERMINISTIC_VALUES in a serial run, but not NONDETERMINISTIC_VALUES.
DETERMINISTIC_VALUES = [
    "nextval('s')::text", "'INV-' || lpad(nextval('\"order-no\"')::text, 6, '0')", "md5(nextval('s')::text)", "(nextval('tiny') % 2)::text", "get_next_id()::text",
    "gen_random_uuid()::text", "floor(random() * 3)::text", "md5(random()::text)", "random()::text",
    "now()::text", "current_timestamp(0)::text", "extract(epoch FROM now())::text", "to_char(statement_timestamp(), 'YYYYMMDDHH24MISSUS')",
    "(localtimestamp + interval '30 days')::text",
]
NONDETERMINISTIC_VALUES = ["clock_timestamp()::text", "extract(epoch FROM clock_timestamp())::text", "clock_timestamp()::timestamptz(0)::text", "pg_current_xact_id()::text"]

KEYS = ["serial", "int GENERATED ALWAYS AS IDENTITY", "uuid DEFAULT gen_random_uuid()", "timestamptz DEFAULT now()", "float DEFAULT random()"]

SOURCES = """CREATE SEQUENCE s; CREATE SEQUENCE "order-no"; CREATE SEQUENCE tiny MAXVALUE 50;
  CREATE FUNCTION get_next_id() RETURNS bigint LANGUAGE plpgsql AS
    $$ DECLARE n bigint; BEGIN EXECUTE 'SELECT nextval($1)' INTO n USING chr(115); RETURN n; END $$;"""


def choose_values(rng: random.Random) -> list[str]:
    return rng.sample(DETERMINISTIC_VALUES + (NONDETERMINISTIC_VALUES if rng.random() < 0.3 else []), 3)


def make_serializable_spec(seed: int) -> str:
    """Returns a spec at Serializable, whose every outcome must match a serial order."""
    rng = random.Random(seed)
    values, key = choose_values(rng), rng.choice(KEYS)
    steps = ["INSERT INTO log (who, note) VALUES ({n}, {value}) RETURNING id, note", "INSERT INTO log (who, note) VALUES ({n}, {value}), ({n} + 10, {value})",
             "UPDATE item SET note = {value}, n = n + 1 WHERE id = {k} RETURNING n, note", "UPDATE item SET note = note || ' ' || {value} WHERE id = {k}",
             "UPDATE item SET n = n + 1 WHERE id = (SELECT 1 + floor(random() * 2))", "SELECT jsonb_build_object('n', n, 'note', note, 'mine', {value}) FROM item WHERE id = {k}"]
    if "now()" not in key or not any("clock_" in value for value in values):
        steps += ["SELECT array_agg(who ORDER BY id, who) FROM log", "DELETE FROM log WHERE id = (SELECT id FROM log ORDER BY id LIMIT 1)"]
    lines = ["isolation ser", f"setup {{ {SOURCES} CREATE TABLE log (id {key}, who int, note text); INSERT INTO log (who) VALUES (0);",
             f"  CREATE TABLE item (id int PRIMARY KEY, n int, note text); INSERT INTO item VALUES (1, 0, ''), (2, 0, {values[0]}) }}"]
    for name in "ab":
        lines += [f"session {name}", "setup { BEGIN }"]
        for number in range(rng.randint(1, 2)):
            sql = rng.choice(steps).format(n=rng.randint(1, 9), k=rng.randint(1, 2), value=rng.choice(values))
            lines.append(f"step {name}{number} {{ {sql} }}" + rng.choice(["", " whole", " whole"]))
        lines.append(f"step {name}_end {{ COMMIT }}")
    return "\n".join([*lines, "allow 40P01", ""])


def make_lost_update_spec(seed: int) -> str:
    """Returns a spec that reads and writes in one function, so that only the final table state shows the lost update."""
    rng = random.Random(seed)
    value, other, _ = choose_values(rng)
    column, start, update = rng.choice([
        ("int", "0", "seen + 1"),
        ("jsonb", "'{\"n\": 0}'", f"jsonb_build_object('n', (seen ->> 'n')::int + 1, 'made', {value})"),
        ("text[]", "'{}'", f"seen || ({value})"),
        ("text", "'0 left'", f"(split_part(seen, ' ', 1)::int + 1) || ' left, ' || {value}"),
        ("timestamptz", "'2000-01-01'", f"greatest(seen, {rng.choice(['now()', 'clock_timestamp()'])}) + interval '30 days'"),
        ("numeric", "1000", f"seen + extract(epoch FROM {rng.choice(['now()', 'clock_timestamp()'])} - (SELECT at FROM item)) / 100 - 1"),
    ])
    return f"""setup {{ {SOURCES} CREATE TABLE item (id {rng.choice(KEYS)}, v {column}, note text, at timestamptz DEFAULT now());
  INSERT INTO item (v) VALUES ({start});
  CREATE FUNCTION bump() RETURNS void LANGUAGE plpgsql AS $f$ DECLARE seen {column};
    BEGIN SELECT v INTO seen FROM item; UPDATE item SET v = {update}, note = {other}; END $f$ }}
session a copies 2
  step bump {{ SELECT bump() }}
"""


def run_specs(pgweave: str, specs: dict[str, str], options: list[str]) -> list[Json]:
    with tempfile.TemporaryDirectory() as directory:
        for name, text in specs.items():
            Path(directory, f"{name}.spec").write_text(text)
        run = subprocess.run([pgweave, "run", directory, "--format", "json", *options], stdout=subprocess.PIPE, text=True)
    entries: list[Json] = json.loads(run.stdout)["specs"]
    return entries


def find_wrong_verdicts(pgweave: str, seeds: range, options: list[str]) -> list[str]:
    """Returns the specs of `seeds` with a wrong verdict. Uses --sample, whose schedules interleave more than the first ones of a search."""
    serializable_entries = run_specs(pgweave, {f"serializable-{seed}": make_serializable_spec(seed) for seed in seeds}, ["--sample", "5", *options])
    lost_update_entries = run_specs(pgweave, {f"lost-{seed}": make_lost_update_spec(seed) for seed in seeds}, ["--max-schedules", "12", *options])
    wrong = [spec for spec in serializable_entries if spec["verdict"] != "pass"] + [spec for spec in lost_update_entries if not any(level["anomalous"] for level in spec["levels"])]
    return [f"{Path(spec['path']).stem}: {spec['verdict']}" for spec in wrong]


def main() -> int:
    first, count = int(sys.argv[2]), int(sys.argv[3])
    if not count:
        print(make_serializable_spec(first), make_lost_update_spec(first), sep="\n")
        return 0
    wrong = find_wrong_verdicts(sys.argv[1], range(first, first + count), sys.argv[4:])
    print("\n".join([*wrong, f"{count} specs of each kind, {len(wrong)} wrong"]))
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())

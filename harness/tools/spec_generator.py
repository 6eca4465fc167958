"""Generates random specs from a seed, small enough for an exhaustive search."""

import math
import random
import re
from dataclasses import dataclass

from .spec_features import FEATURES, ID_COLUMN, SCHEMA_OBJECTS, Templates

# The bound on estimate_schedule_count() of a generated spec.
MAX_ESTIMATED_SCHEDULE_COUNT = 130

# All specs from this seed on have pauses. Of the earlier ones, PAUSED_FRACTION have.
FIRST_PAUSED_SEED = 1_000_000
PAUSED_FRACTION = 0.75
THREE_SESSION_FRACTION = 0.35
# For this fraction of the specs with pauses, the generator first tries to enable the pauses of all steps.
FULLY_PAUSED_FRACTION = 0.8
FULLY_PAUSED_ATTEMPT_COUNT = 100

ALLOWED_RESULTS = "22012, 23502, 23503, 23505, 23514, 23P01, 25001, 25006, 25P01, 25P02, 3B001, 40P01, 42701, 42710, 42P01, 42P07, 55P03, anomaly, unfinished"

BEGIN_STATEMENTS = ["BEGIN"] * 12 + ["BEGIN ISOLATION LEVEL READ COMMITTED", "BEGIN ISOLATION LEVEL REPEATABLE READ", "BEGIN ISOLATION LEVEL SERIALIZABLE"]
READ_ONLY_BEGIN_STATEMENTS = ["BEGIN READ ONLY", "BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY DEFERRABLE"]

# Outcomes omit the values of uuid columns in a spec that calls random(). These ids keep the order of the sequence.
MASKED_ID_COLUMN = "id uuid DEFAULT lpad(nextval('counter')::text, 32, '0')::uuid"


@dataclass
class Step:
    sql: str
    pause_count: int = 0
    clauses: str = ""
    is_whole: bool = True


@dataclass
class Session:
    steps: list[Step]
    setup: str
    copy_count: int
    has_retry: bool
    has_pick: bool


@dataclass(frozen=True)
class RandomSpec:
    text: str
    feature: str
    level: str
    session_count: int
    has_pauses: bool


def generate_step(rng: random.Random, templates: Templates, has_pick: bool, has_variable: bool) -> Step:
    template = rng.choice(list(templates))
    key = rng.choice([1, 1, 2])
    sql = template.format(table=rng.choice(["item", "stock"]), key=":key" if has_pick and "execute_" not in template else key, other_key=3 - key,
                          value="coalesce(:seen, 0)::int + 1" if has_variable and rng.random() < 0.6 and not template.startswith(("ALTER", "CREATE")) else rng.randint(1, 9))
    clauses = " when { :seen = 0 }" if has_variable and rng.random() < 0.3 else ""
    if sql.startswith(("SELECT v ", "SELECT sum", "SELECT count")) and rng.random() < 0.4:
        clauses += " into seen"
    return Step(sql, templates[template], clauses)


def add_transaction(rng: random.Random, session: Session) -> None:
    """Puts the steps of `session` into an explicit transaction, sometimes with a savepoint."""
    steps = session.steps
    is_read_only = not any(step.pause_count for step in steps) and rng.random() < 0.2
    session.setup = rng.choice(READ_ONLY_BEGIN_STATEMENTS if is_read_only else BEGIN_STATEMENTS)
    if rng.random() < 0.15:
        index = rng.randrange(len(steps))
        steps[index].sql = "SAVEPOINT s; " + steps[index].sql
        steps[index].pause_count += 1
        steps.insert(rng.randint(index + 1, len(steps)), Step("ROLLBACK TO s"))
    steps.append(Step("COMMIT" if rng.random() < 0.9 else "ROLLBACK"))
    if rng.random() < 0.1:
        steps.insert(0, Step(session.setup))
        session.setup = ""


def generate_session(rng: random.Random, templates: Templates, copy_count: int) -> Session:
    session = Session([], "", copy_count, has_retry=rng.random() < 0.12, has_pick=rng.random() < 0.05)
    for _ in range(rng.choice([1, 1, 2, 2, 3])):
        step = generate_step(rng, templates, session.has_pick, any(" into " in step.clauses for step in session.steps))
        if session.has_retry and step.sql.startswith(("UPDATE", "DELETE")) and rng.random() < 0.4:
            step.clauses += " retry when { :row_count = 0 AND :attempt = 1 }"
        session.steps.append(step)
    if rng.random() < 0.7 or any(step.sql.startswith("LOCK") for step in session.steps):
        add_transaction(rng, session)
    elif len(session.steps) == 2 and not any(step.clauses for step in session.steps) and rng.random() < 0.5:
        first, second = session.steps
        session.steps = [Step(f"{first.sql}; {second.sql}", first.pause_count + second.pause_count + 1)]
    return session


def estimate_schedule_count(sessions: list[Session]) -> int:
    """Returns the number of interleavings of the moves of `sessions`, ignoring waits."""
    reads_clock = any("stamp" in step.sql for session in sessions for step in session.steps)
    schedule_count, total_move_count = 1, 0
    for session in sessions:
        move_count = sum(1 if step.is_whole else 1 + step.pause_count for step in session.steps) + session.has_retry + (reads_clock and bool(session.setup))
        for _ in range(session.copy_count):
            total_move_count += move_count
            schedule_count *= math.comb(total_move_count, move_count) * (2 if session.has_pick else 1)
    return schedule_count


def enable_pauses(rng: random.Random, sessions: list[Session]) -> bool:
    """Enables pauses in as many steps as MAX_ESTIMATED_SCHEDULE_COUNT allows. Returns false if it allows none."""
    steps = [step for session in sessions for step in session.steps if step.pause_count]
    for step in rng.sample(steps, len(steps)):
        step.is_whole = False
        step.is_whole = estimate_schedule_count(sessions) > MAX_ESTIMATED_SCHEDULE_COUNT
    return not all(step.is_whole for step in steps)


def generate_sessions(rng: random.Random, templates: Templates, session_count: int, has_pauses: bool) -> list[Session]:
    copy_counts = rng.choice([[1] * session_count] * 6 + [[2] + [1] * (session_count - 2)])
    # The writes of a whole step are not observed, and conflict with all writes to their tables. Only other steps rely on validation.
    for _ in range(FULLY_PAUSED_ATTEMPT_COUNT if has_pauses and rng.random() < FULLY_PAUSED_FRACTION else 0):
        sessions = [generate_session(rng, templates, copy_count) for copy_count in copy_counts]
        if enable_pauses(rng, sessions) and not any(step.is_whole and step.pause_count for session in sessions for step in session.steps):
            return sessions
    while True:
        sessions = [generate_session(rng, templates, copy_count) for copy_count in copy_counts]
        if estimate_schedule_count(sessions) <= MAX_ESTIMATED_SCHEDULE_COUNT and (not has_pauses or enable_pauses(rng, sessions)):
            return sessions


def format_session(name: str, session: Session) -> list[str]:
    header = f"session {name}" + (f" copies {session.copy_count}" if session.copy_count > 1 else "")
    header += " pick key in 1..2" * session.has_pick + " retry 1 on 40001, 40P01, 23505, 55P03" * session.has_retry
    return [header + (f" setup {{ {session.setup} }}" if session.setup else ""),
            *(f"  step {name}_{index}x {{ {step.sql} }}{step.clauses}" + " whole" * step.is_whole for index, step in enumerate(session.steps))]


def list_required_objects(sql: str) -> list[str]:
    """Returns the definitions of the SCHEMA_OBJECTS that `sql` depends on, in creation order."""
    definitions: list[str] = []
    for name, definition in reversed(SCHEMA_OBJECTS.items()):
        if re.search(rf"\b{name}\b", " ".join([sql, *definitions])):
            definitions.insert(0, definition)
    return definitions


def generate_spec(seed: int) -> RandomSpec:
    """Consecutive seeds cycle through FEATURES. A quarter of the specs add the templates of a second feature."""
    rng = random.Random(seed)
    feature_name = list(FEATURES)[seed % len(FEATURES)]
    feature = FEATURES[feature_name]
    templates = feature.templates | (rng.choice(list(FEATURES.values())).templates if rng.random() < 0.25 else {})
    level = rng.choice(feature.levels)
    has_pauses = rng.random() < PAUSED_FRACTION or seed >= FIRST_PAUSED_SEED
    session_count = 3 if rng.random() < THREE_SESSION_FRACTION else 2
    lines = [line for name, session in zip("pqr", generate_sessions(rng, templates, session_count, has_pauses)) for line in format_session(name, session)]
    lines += [f"invariant condition_{index} {invariant}" for index, invariant in enumerate(feature.invariants) if rng.random() < 0.6]
    # The dynamic SQL splits the name of the table item, so that no text analysis finds it.
    definitions = list_required_objects(" ".join([feature.setup, *lines]).replace("execute_", "item execute_"))
    setup = [f"setup {{ {sql} }}" for sql in [";\n  ".join(filter(None, [*definitions, feature.setup]))] if sql]
    text = "\n".join([f"# Seed {seed}, feature {feature_name}.", f"isolation {level}", *setup, *lines, f"allow {ALLOWED_RESULTS}", ""])
    return RandomSpec(text, feature_name, level, session_count, has_pauses)


def mask_ids(spec_text: str) -> str:
    """Returns `spec_text` changed so that outcomes depend on the order of generated ids, but not on their values."""
    return spec_text.replace(f"{ID_COLUMN}, v int)", f"{MASKED_ID_COLUMN}, v int); SELECT random()")

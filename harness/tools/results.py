"""Writes results/catalogue.json and results/catalogue.md from runs of the catalogue."""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

from . import postgres

ROOT = Path(__file__).resolve().parents[2]
LEVELS = {"rc": "Read Committed", "rr": "Repeatable Read", "ser": "Serializable"}

# The ten anomalies of Kleppmann's Hermitage, each with the spec and the invariant that it violates.
HERMITAGE = {
    "G0": ("dirty-write", "same_buyer"),
    "G1a": ("dirty-read", "no_aborted_read"),
    "G1b": ("dirty-read", "no_intermediate_read"),
    "G1c": ("circular-information-flow", "no_circle"),
    "OTV": ("vanishing-transaction", "still_there"),
    "PMP": ("predicate-many-preceders", "answers_agree"),
    "P4": ("lost-update", "every_hit_counts"),
    "G-single": ("read-skew", "adds_up"),
    "G2-item": ("write-skew", "staffed"),
    "G2": ("predicate-write-skew", "one_captain"),
}

Json = dict[str, Any]


def render_table(headings: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [headings, ["---"] * len(headings), *rows])


def render_cell(level: Json) -> str:
    if level["verdict"] == "skipped":
        return "skipped"
    return "X" if level["broken"] or level["anomalous"] else ", ".join(level["sqlstates"]) or "-"


def collect_conflicts(specs: list[Json], name: str) -> dict[str, list[str]]:
    conflicts: dict[str, list[str]] = {}
    for spec in specs:
        if spec["path"].endswith(name):
            conflicting_modes = conflicts.setdefault(spec["variant"]["HELD"], [])
            if "55P03" in spec["levels"][0]["sqlstates"]:
                conflicting_modes.append(spec["variant"]["WANTED"])
    return conflicts


def run_catalogue(pgweave: str, bindir: Path) -> Json:
    run = subprocess.run([pgweave, "run", "specs", "--bindir", bindir, "--format", "json"], cwd=ROOT, stdout=subprocess.PIPE)
    specs = json.loads(run.stdout)["specs"]
    if run.returncode:
        raise RuntimeError([spec for spec in specs if spec["verdict"] not in ("pass", "skipped")][:1])
    behaviour: dict[str, dict[str, str]] = {}
    for spec in specs:
        name = spec["path"].removeprefix("specs/").removesuffix(".spec")
        for level in spec["levels"]:
            cells = behaviour.setdefault(name, {})
            cells[level["level"]] = max(cells.get(level["level"], ""), render_cell(level))
    anomalies = {Path(spec["path"]).stem: spec["levels"] for spec in specs}
    return {
        "behaviour": behaviour,
        "hermitage": {
            name: {level["level"]: invariant in level["broken"] for level in anomalies[spec] if level["level"] in LEVELS}
            for name, (spec, invariant) in HERMITAGE.items()
        },
        "table_conflicts": collect_conflicts(specs, "table-modes.spec"),
        "row_conflicts": collect_conflicts(specs, "row-modes.spec"),
    }


def render_conflict_table(conflicts: dict[str, list[str]]) -> str:
    count = f"{sum(map(len, conflicts.values()))} of {len(conflicts) ** 2} pairs conflict.\n\n"
    return count + render_table(["Held, wanted", *conflicts], [[held, *("X" if mode in conflicting_modes else "" for mode in conflicts)] for held, conflicting_modes in conflicts.items()])


def render_markdown(versions: dict[str, Json]) -> str:
    latest = max(versions)
    newest = versions[latest]

    def render_behaviour(directory: str) -> str:
        rows = [[f"[{name.split('/')[1]}](../specs/{name}.spec)", *(cells.get(level, "") for level in LEVELS)]
                for name, cells in newest["behaviour"].items() if name.startswith(directory)]
        return render_table(["Spec", *LEVELS.values()], rows)

    differences = [f"- PostgreSQL {version}, {name}: {json.dumps(observed[part][name])}\n"
                   for version, observed in versions.items() for part in observed for name in observed[part] if observed[part][name] != newest[part][name]]
    hermitage = [[name, HERMITAGE[name][0], *("X" if observed else "-" for observed in levels.values())] for name, levels in newest["hermitage"].items()]
    return "\n".join([
        "# What the catalogue shows\n",
        f"Written by `make results` from runs on PostgreSQL {', '.join(versions)}. The tables are those of {latest}.\n"
        "X is a broken invariant or an anomaly in some schedule, a SQLSTATE is an error in its place, and - is neither.\n",
        "## Anomalies\n", render_behaviour("anomalies"),
        "## Hermitage\n", "The ten anomalies of Martin Kleppmann's Hermitage. X is where that very anomaly happens.\n",
        render_table(["Anomaly", "Spec", *LEVELS.values()], hermitage),
        "## Patterns\n", render_behaviour("patterns"),
        "## Table lock modes\n", render_conflict_table(newest["table_conflicts"]),
        "## Row lock strengths\n", render_conflict_table(newest["row_conflicts"]),
        f"## Where a version differs from {latest}\n", "".join(differences) or "Nowhere.\n",
    ])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("bindirs", type=Path, nargs="*", default=[postgres.find_default_bindir()])
    arguments = parser.parse_args()
    path = ROOT / "results/catalogue.json"
    versions = json.loads(path.read_text()) if path.exists() else {}
    for bindir in arguments.bindirs:
        versions[str(postgres.get_major_version(bindir))] = run_catalogue(str(arguments.build.resolve() / "pgweave"), bindir)
    versions = dict(sorted(versions.items()))
    path.write_text(json.dumps(versions, indent=1) + "\n")
    path.with_suffix(".md").write_text(render_markdown(versions))


if __name__ == "__main__":
    main()

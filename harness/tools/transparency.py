"""Checks that schedules of whole steps give the same events whether or not the steps can pause.

usage: python3 -m harness.tools.transparency build/pgweave DIRECTORY [OPTION...]
A spec's own permutations are used, or else one random schedule.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .results import Json

# An expectation that always fails, so that the report contains the schedule's events.
FAILING_EXPECTATION = "\nexpect never { true }\n"

# No step reaches this pause index, so each runs through all its pause points.
LAST_PAUSE = "(pause 100000)"

STEP = re.compile(r'(?:"[^"]*"|[\w@]+)\s*(\([^)]*\))?')
CHOICE = re.compile(r"\b(?:(?:wake|await|finish|deliver) \S+|pick \S+ \S+ \S+|(?:pause|resume) (?:replication|replay)|failover)")


def add_pause_markers(steps: str) -> str:
    parts = re.split(f"({CHOICE.pattern})", steps)
    return "".join(part if number % 2 else STEP.sub(lambda step: step[0] if step[1] else f"{step[0].rstrip()}{LAST_PAUSE} ", part)
                   for number, part in enumerate(parts))


def collect_schedules(command: list[str], directory: Path) -> dict[tuple[str, str, str, int], Json]:
    """Returns the failures of FAILING_EXPECTATION, keyed by spec, variant, level and index."""
    report = json.loads(subprocess.run([*command, str(directory), "--format", "json"], stdout=subprocess.PIPE, text=True).stdout)
    return {(str(Path(spec["path"]).relative_to(directory)), str(spec["variant"]), level["level"], number): failure
            for spec in report["specs"] for level in spec["levels"]
            for number, failure in enumerate(failure for failure in level["failures"] if "never { true }" in failure["title"])}


def compare_events(pgweave: str, source: Path, options: list[str]) -> tuple[int, list[str]]:
    """Returns the number of compared schedules and the differences. Skips schedules that differ between two --whole-steps runs."""
    command = [pgweave, "run", *options]
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(shutil.copytree(source, Path(temporary, "specs"), copy_function=shutil.copyfile))
        parts = {path: re.split(r"(?m)^permutation\b", re.sub(r"(?m)^(expect|#).*| whole$", "", path.read_text())) for path in directory.rglob("*.spec")}

        def write_specs(pauses: bool) -> None:
            for path, (head, *permutations) in parts.items():
                listed = [re.sub(r"#.*", "", steps) for steps in permutations]
                path.write_text(head + ("".join(f"\npermutation {add_pause_markers(steps) if pauses else steps}{FAILING_EXPECTATION}" for steps in listed) or FAILING_EXPECTATION))

        write_specs(False)
        for (name, *_), failure in collect_schedules([*command, "--whole-steps", "--sample", "1"], directory).items():
            if len(parts[directory / name]) == 1:
                parts[directory / name].append(failure["schedule"])
        write_specs(False)
        whole, repeated = collect_schedules([*command, "--whole-steps"], directory), collect_schedules([*command, "--whole-steps"], directory)
        write_specs(True)
        paused = collect_schedules(command, directory)
    deterministic_keys = [key for key in whole if whole[key]["events"] == repeated.get(key, {}).get("events")]
    differing = []
    for key in deterministic_keys:
        events = paused.get(key, {}).get("events", [])
        if events != whole[key]["events"]:
            differing.append(f"{key}: {next(((one, other) for one, other in zip(whole[key]['events'], events) if one != other), 'events are missing')}")
    return len(deterministic_keys), differing


def main() -> int:
    compared, differing = compare_events(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
    print("\n".join([*differing, f"{compared} schedules, {len(differing)} differ"]))
    return 1 if differing or not compared else 0


if __name__ == "__main__":
    sys.exit(main())

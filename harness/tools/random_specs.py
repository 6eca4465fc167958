"""Compares the default search with `--exhaustive --fresh-setup` on random specs: verdicts and outcome sets must be equal.

Other options go to pgweave. The exit status is 1 if the results of a spec differ.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .spec_generator import FIRST_PAUSED_SEED as FIRST_PAUSED_SEED
from .spec_generator import generate_spec, mask_ids

# A spec with more exhaustive schedules is skipped, since it would dominate the run time.
MAX_EXHAUSTIVE_SCHEDULE_COUNT = 200
# A default search that reaches this limit is incomplete, and so counts as a mismatch.
MAX_REDUCED_SCHEDULE_COUNT = 2000

BATCH_SIZE = 100

# The value of OMITTED_CONTEXTS that tests each kind of validation context. Session contexts overlap with data and lock contexts.
OMITTED_CONTEXTS = {"data": "data session", "locks": "locks session", "snapshot": "snapshot", "order": "order", "session": "session"}


@dataclass(frozen=True)
class SearchResult:
    """One output line of pgweave-outcomes. `summary` has the verdict and a digest of the outcome set."""
    schedule_count: int
    message: str
    summary: str

    def is_truncated(self) -> bool:
        return "reached its limit" in self.message or "ended soon" in self.message


def make_spec(seed: int) -> str:
    return generate_spec(seed).text


def run_search(command: list[str], omitted_contexts: str = "") -> dict[str, SearchResult]:
    """Runs `command`, and returns the result of each spec by the stem of its file name."""
    process = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"OMITTED_CONTEXTS": omitted_contexts})
    rows = [line.split("\t") for line in process.stdout.splitlines()]
    if process.returncode < 0 or not rows:
        raise RuntimeError(f"{command} exited with status {process.returncode} after {len(rows)} results")
    return {Path(path).stem: SearchResult(int(schedule_count), message, summary) for path, schedule_count, message, summary in rows}


def summarize_outcomes(command: list[str]) -> tuple[dict[str, str], int]:
    """Runs `command`, and returns the outcome summary of each completely searched spec and their total schedule count."""
    results = {name: result for name, result in run_search(command).items() if not result.is_truncated()}
    errors = [f"{name}: {result.message}" for name, result in results.items() if result.message]
    if errors or not results:
        raise RuntimeError(errors[:3])
    return {name: result.summary for name, result in results.items()}, sum(result.schedule_count for result in results.values())


@dataclass
class SearchComparison:
    """Accumulates the results of compare_seeds(). `program` is the path of pgweave-outcomes."""
    program: Path
    options: list[str]
    uses_fresh_setup: bool = True
    counts: Counter[str] = field(default_factory=Counter)
    # The exhaustive result of each seed for which both searches have equal results.
    matching_results: dict[int, SearchResult] = field(default_factory=dict)
    mismatches: dict[int, str] = field(default_factory=dict)
    # Seeds whose results match only after mask_ids(): the default search covers pairs of id orientations, not all id assignments.
    id_assignment_seeds: list[int] = field(default_factory=list)

    def search_specs(self, specs: dict[int, str], options: list[str], omitted_contexts: str = "") -> dict[int, SearchResult]:
        if not specs:
            return {}
        program = self.program.with_name("pgweave-mutant") if omitted_contexts else self.program
        with tempfile.TemporaryDirectory() as directory:
            for seed, text in specs.items():
                Path(directory, f"{seed}.spec").write_text(text)
            results = run_search([str(program), "run", directory, *options, *self.options], omitted_contexts)
        return {seed: results[str(seed)] for seed in specs}

    def search_reduced(self, specs: dict[int, str], omitted_contexts: str = "") -> dict[int, SearchResult]:
        return self.search_specs(specs, ["--max-schedules", str(MAX_REDUCED_SCHEDULE_COUNT)], omitted_contexts)

    def search_exhaustively(self, specs: dict[int, str]) -> dict[int, SearchResult]:
        return self.search_specs(specs, ["--exhaustive", "--max-schedules", str(MAX_EXHAUSTIVE_SCHEDULE_COUNT), *["--fresh-setup"] * self.uses_fresh_setup])

    def matches_with_masked_ids(self, seed: int) -> bool:
        specs = {seed: mask_ids(make_spec(seed))}
        if specs[seed] == make_spec(seed):
            return False
        exhaustive = self.search_exhaustively(specs)[seed]
        return not exhaustive.message and self.search_reduced(specs)[seed].summary == exhaustive.summary

    def compare_results(self, seed: int, reduced: SearchResult, exhaustive: SearchResult) -> None:
        spec = generate_spec(seed)
        self.counts.update({"compared": 1, "with pauses": int(spec.has_pauses), "with three sessions": int(spec.session_count == 3), spec.level: 1,
                            "default schedules": reduced.schedule_count, "exhaustive schedules": exhaustive.schedule_count})
        # A search that is truncated after a failure still has to find every outcome, or it is reported with its message.
        if reduced.summary == exhaustive.summary and not exhaustive.message:
            self.matching_results[seed] = exhaustive
        elif self.matches_with_masked_ids(seed):
            self.id_assignment_seeds.append(seed)
        else:
            self.mismatches[seed] = f"seed {seed} ({spec.feature}): default {reduced}, exhaustive {exhaustive}"

    def compare_seeds(self, seeds: Iterable[int]) -> None:
        specs = {seed: make_spec(seed) for seed in seeds}
        exhaustive = {seed: result for seed, result in self.search_exhaustively(specs).items() if not result.is_truncated()}
        self.counts["skipped"] += len(specs) - len(exhaustive)
        for seed, reduced in self.search_reduced({seed: specs[seed] for seed in exhaustive}).items():
            self.compare_results(seed, reduced, exhaustive[seed])

    def find_detecting_seeds(self, kind: str, seeds: Iterable[int]) -> list[int]:
        """Returns those of the matching `seeds` whose results differ without the contexts of `kind`, and match in the control without the other omitted kinds."""
        def list_mismatching_seeds(candidates: Iterable[int], omitted_contexts: str) -> list[int]:
            results = self.search_reduced({seed: make_spec(seed) for seed in candidates}, omitted_contexts)
            return [seed for seed, result in results.items() if result.summary != self.matching_results[seed].summary]

        detecting_seeds = list_mismatching_seeds((seed for seed in seeds if seed in self.matching_results), OMITTED_CONTEXTS[kind])
        control_contexts = OMITTED_CONTEXTS[kind].removeprefix(kind).strip()
        control_seeds = list_mismatching_seeds(detecting_seeds, control_contexts) if control_contexts else []
        return [seed for seed in detecting_seeds if seed not in control_seeds]

    def format_totals(self) -> str:
        names = ["compared", "with pauses", "with three sessions", "rc", "rr", "ser", "skipped", "default schedules", "exhaustive schedules"]
        return (", ".join(f"{self.counts[name]} {name}" for name in names) + f"; {len(self.id_assignment_seeds)} differing only in id assignments {self.id_assignment_seeds}"
                f"; {len(self.mismatches)} mismatching {list(self.mismatches)}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m harness.tools.random_specs", description=__doc__, allow_abbrev=False)
    parser.add_argument("program", type=Path, help="the path of pgweave-outcomes")
    parser.add_argument("first_seed", type=int)
    parser.add_argument("seed_count", type=int, help="0 prints the spec of first_seed")
    parser.add_argument("--fast-reset", action="store_true", help="compare with plain --exhaustive, which is faster but does not check the reset")
    parser.add_argument("--mutants", action="store_true", help="also list the seeds that detect the omission of each kind of validation context")
    arguments, options = parser.parse_known_args()
    if not arguments.seed_count:
        print(make_spec(arguments.first_seed), end="")
        return 0
    comparison = SearchComparison(arguments.program, options, uses_fresh_setup=not arguments.fast_reset)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seed_count)
    for offset in range(0, len(seeds), BATCH_SIZE):
        batch = seeds[offset:offset + BATCH_SIZE]
        comparison.compare_seeds(batch)
        print(*(comparison.mismatches[seed] for seed in batch if seed in comparison.mismatches), comparison.format_totals(), sep="\n", flush=True)
        for kind in OMITTED_CONTEXTS if arguments.mutants else []:
            print(f"seeds that detect the omission of {kind} contexts: {comparison.find_detecting_seeds(kind, batch)}", flush=True)
    return 1 if comparison.mismatches else 0


if __name__ == "__main__":
    sys.exit(main())

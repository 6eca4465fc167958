"""Runs the unit suites and the end-to-end tests in parallel, and prints one count for both.

Each worker is a process that runs one test at a time and has its own live server, so a test may
assert on that server's global state. PGWEAVE_TEST_JOBS sets the number of workers.
"""

import argparse
import fnmatch
import multiprocessing
import os
import re
import subprocess
import sys
import time
import unittest
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TEST_DIRECTORY = ROOT / "harness/e2e"
SLOWEST_TEST_COUNT = 5

# Workers import this module too, and need the same search path.
sys.path[:0] = [str(TEST_DIRECTORY), str(ROOT)]


@dataclass
class TestResult:
    name: str
    seconds: float
    passed_count: int
    failed_count: int
    skipped_count: int = 0
    details: str = ""


def run_unit_suites(build_directory: Path) -> TestResult:
    started = time.monotonic()
    run = subprocess.run([build_directory / "unit-tests"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    counts = re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", run.stdout)
    failed_count = max(int(counts[2]) + int(counts[3]), int(run.returncode != 0)) if counts else 1
    passed_count = int(counts[1]) - failed_count if counts else 0
    return TestResult("unit suites", time.monotonic() - started, passed_count, failed_count, details=run.stdout)


def run_test(name: str) -> TestResult:
    """Runs the end-to-end test whose id is `name`. Its subtests count as one test."""
    started = time.monotonic()
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromName(name).run(result)
    seconds = time.monotonic() - started
    if not result.wasSuccessful():
        return TestResult(name, seconds, 0, 1, details="\n".join(f"{test}\n{traceback}" for test, traceback in result.failures + result.errors))
    if result.skipped:
        return TestResult(name, seconds, 0, 0, 1, result.skipped[0][1])
    return TestResult(name, seconds, 1, 0)


def flatten_suite(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from flatten_suite(test)
        else:
            yield test


def get_estimated_seconds(test: unittest.TestCase) -> float:
    """Returns the value of the test's @estimated_duration decorator, or 0."""
    return float(getattr(getattr(test, test.id().rpartition(".")[2]), "estimated_seconds", 0))


def select_tests(patterns: list[str]) -> list[str]:
    """Returns the ids of the tests that match any of `patterns`, or of all tests if it is empty, longest first."""
    loader = unittest.TestLoader()
    tests = list(flatten_suite(loader.discover(str(TEST_DIRECTORY))))
    if loader.errors:
        sys.exit("\n".join(map(str, loader.errors)))
    names = [test.id() for test in sorted(tests, key=get_estimated_seconds, reverse=True)]
    selected: set[str] = set()
    for pattern in patterns or ["*"]:
        matches = fnmatch.filter(names, f"*{pattern}*")
        if not matches and pattern != "unit":
            sys.exit(f'no end-to-end test matches the pattern "{pattern}"')
        selected.update(matches)
    return [name for name in names if name in selected]


def get_worker_count() -> int:
    """Defaults to more workers than cores, because many tests wait for a timeout or a server."""
    return int(os.environ.get("PGWEAVE_TEST_JOBS") or len(os.sched_getaffinity(0)) + 1)


def print_progress(result: TestResult) -> None:
    status = "FAIL" if result.failed_count else "skip" if result.skipped_count else "ok"
    print(f"{status:4} {result.seconds:6.1f} s  {result.name}" + (f" ({result.details})" if result.skipped_count else ""), flush=True)


def print_summary(results: list[TestResult]) -> None:
    for result in results:
        if result.failed_count:
            print(f"\n{'=' * 70}\nFAIL {result.name}\n{result.details}")
    print("\nSlowest tests:")
    for result in sorted(results, key=lambda result: result.seconds, reverse=True)[:SLOWEST_TEST_COUNT]:
        print(f"{result.seconds:11.1f} s  {result.name}")
    skipped_count = sum(result.skipped_count for result in results)
    print(f"{sum(result.passed_count for result in results)} passed, {sum(result.failed_count for result in results)} failed"
          + (f", {skipped_count} skipped" if skipped_count else ""))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("patterns", nargs="*", help="substrings or globs of end-to-end test ids; the unit suites always run")
    arguments = parser.parse_args()
    build_directory = (ROOT / arguments.build).resolve()
    os.environ["PGWEAVE_TEST_BUILD"] = str(build_directory)
    names = select_tests(arguments.patterns)

    # Unlike a forked worker, a spawned one runs the atexit handler that removes its live server.
    pool = ProcessPoolExecutor(get_worker_count(), multiprocessing.get_context("spawn"))
    results = []
    try:
        futures = [pool.submit(run_unit_suites, build_directory), *(pool.submit(run_test, name) for name in names)]
        for future in as_completed(futures):
            results.append(future.result())
            print_progress(results[-1])
    finally:
        pool.shutdown(cancel_futures=True)
    print_summary(results)
    return int(any(result.failed_count for result in results))


if __name__ == "__main__":
    sys.exit(main())

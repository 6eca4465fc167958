"""Shared code of the end-to-end tests: runs pgweave in a temporary directory, and starts a live server per process."""

import atexit
import functools
import json
import os
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from harness.tools import postgres

ROOT = Path(__file__).resolve().parents[2]
SPECS = ROOT / "specs"
BUILD = Path(os.environ["PGWEAVE_TEST_BUILD"])
PGWEAVE = str(BUILD / "pgweave")
BINDIR = postgres.find_default_bindir()
SANITIZED = "PGWEAVE_TEST_SANITIZER" in os.environ
# scripts/differential sets this to run the differential tests at their full size.
LONG_RUN = "PGWEAVE_TEST_LONG" in os.environ
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PG", "COLUMNS"))}
DRIVERS = ROOT / "harness/drivers"
# Applications need Node.js 26 and Debian's Python, which has the drivers. They must not write to the source tree.
ENVIRONMENT |= {"PATH": f"{BINDIR}:{ROOT}/build/node/bin:/usr/bin:{os.environ['PATH']}", "NODE_PATH": str(ROOT / "build/node/node_modules"),
                "PYTHONPATH": str(DRIVERS), "PYTHONDONTWRITEBYTECODE": "1"}

TABLE_SETUP = "setup { CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 10), (2, 20) }\n"

# Session a sleeps for 60 s while it holds a prepared transaction.
SLOW_SPEC = TABLE_SETUP + "session a step hold { BEGIN; UPDATE t SET v = 0; PREPARE TRANSACTION 'held' } step sleep { SELECT pg_sleep(60) }"


def estimated_duration(seconds):
    """Marks a slow test with its approximate duration, so that the runner starts it early."""
    def decorate(test):
        test.estimated_seconds = seconds
        return test
    return decorate


@functools.cache
def get_live_server():
    """Returns this worker process's server. A test must drop the databases and roles that it creates there."""
    server = postgres.Server(BINDIR, "max_connections = 40")
    atexit.register(server.remove)
    server.run_sql("CREATE ROLE app LOGIN CREATEDB PASSWORD 's3cr@t'", "CREATE ROLE powerless LOGIN")
    return server


def wait_until(condition, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(condition)
        time.sleep(0.02)
    return result


def find_processes(text):
    """Returns the PIDs of the processes whose command line or working directory contains `text`."""
    pids = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if text in (entry / "cmdline").read_text(errors="replace") + os.readlink(entry / "cwd"):
                pids.append(int(entry.name))
        except OSError:
            pass
    return pids


class PgweaveTestCase(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.directory = Path(tempfile.mkdtemp(prefix="harness-"))
        self.directory.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.directory)

    def write_file(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def build_command(self, arguments):
        uses_private_server = arguments[0] in ("run", "show", "stress", "fix") and "--dsn" not in arguments and "--bindir" not in arguments
        return [PGWEAVE, *map(str, arguments), *(["--bindir", str(BINDIR)] if uses_private_server else [])]

    def run_pgweave(self, *arguments, status=0, expected=None, env=None, **options):
        """Asserts that pgweave exits with `status` and prints `expected`, if given. Returns its stdout and stderr."""
        run = subprocess.run(self.build_command(arguments), cwd=self.directory, env=ENVIRONMENT | {"COLUMNS": "200"} | (env or {}), timeout=600,
                             capture_output=True, text=True, errors="surrogateescape", **options)
        self.assertEqual(run.returncode, status, run.stdout[-6000:] + run.stderr[-6000:])
        if expected:
            self.assertIn(expected, " ".join((run.stdout + run.stderr).split()))
        return run.stdout + run.stderr

    def start_pgweave(self, *arguments, env=None):
        process = subprocess.Popen(self.build_command(arguments), cwd=self.directory, env=ENVIRONMENT | (env or {}), text=True,
                                   stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.addCleanup(process.stdout.close)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def run_spec(self, text, *arguments, **options):
        return self.run_pgweave("run", self.write_file("t.spec", text).name, *arguments, **options)

    def run_with_report(self, *arguments, **options):
        self.run_pgweave(*arguments, "--report", "report.json", **options)
        return json.loads((self.directory / "report.json").read_text())

    def run_levels(self, text, *arguments, **options):
        report = self.run_with_report("run", self.write_file("t.spec", text).name, *arguments, **options)
        return {level["level"]: level for level in report["specs"][0]["levels"]}

    def run_level(self, text, *arguments, **options):
        (level,) = self.run_levels(text, *arguments, **options).values()
        return level

    def run_specs(self, specs, *arguments, status=0):
        """Runs `specs`, a dict from name to text, in one pgweave process. Returns each report entry by name."""
        paths = [self.write_file(f"many/{name}.spec", text).relative_to(self.directory) for name, text in specs.items()]
        report = self.run_with_report("run", *paths, *arguments, status=status)
        return {Path(spec["path"]).stem: spec for spec in report["specs"]}

    def assert_verdict(self, entry, verdict, expected=None):
        """Asserts the `verdict` of a spec's report `entry`, and that a failure title or error message contains `expected`."""
        details = json.dumps(entry, indent=1)[:3000]
        self.assertEqual(entry["verdict"], verdict, details)
        if verdict == "fail":
            self.assertIn(expected, "\n".join(title for level in entry["levels"] for title in get_failure_titles(level)), details)
        elif verdict == "error":
            self.assertIn(expected, "\n".join(part.get("message") or "" for part in (entry, *entry["levels"])), details)

    def assert_all_pass(self, specs, *arguments):
        for entry in self.run_specs(specs, *arguments).values():
            self.assert_verdict(entry, "pass")

    def assert_all_fail(self, expected, specs, *arguments):
        """Asserts that each of `specs` has a failure whose title contains `expected`."""
        self.assert_each_verdict("fail", {name: (expected, text) for name, text in specs.items()}, *arguments)

    def assert_each_verdict(self, verdict, cases, *arguments):
        """Calls assert_verdict() for each of `cases`, a dict from name to (expected text, spec text)."""
        entries = self.run_specs({name: text for name, (_, text) in cases.items()}, *arguments, status={"fail": 1, "error": 2}[verdict])
        for name, (expected, _) in cases.items():
            self.assert_verdict(entries[name], verdict, expected)

    def run_replay(self, command):
        """Runs the replay `command` in a shell, and returns the level entry of its JSON report."""
        run = subprocess.run(command + " --format json", shell=True, cwd=self.directory, env=ENVIRONMENT, capture_output=True, text=True)
        return json.loads(run.stdout)["specs"][0]["levels"][0]


def get_failure_titles(level):
    return [failure["title"] for failure in level["failures"]]


def strip_durations(value):
    if isinstance(value, dict):
        return {key: strip_durations(item) for key, item in value.items() if key != "seconds"}
    return [strip_durations(item) for item in value] if isinstance(value, list) else value

"""Times pgweave beside its peers in one run, and writes results/benchmarks.md and results/counters.md."""

import argparse
import http.client
import itertools
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import postgres, workloads
from .results import ROOT, Json, render_table

# The parent directory of pgweave's private servers, also used for the baseline tools' servers.
TMPFS_DIRECTORY = "/dev/shm" if "TMPDIR" not in os.environ and shutil.disk_usage("/dev/shm").free >= 2 << 30 else None

DRIVERS = {"node-postgres": ["node", f"{ROOT}/harness/drivers/statements.js"], "psycopg2": ["/usr/bin/python3", "-B", f"{ROOT}/harness/drivers/statements.py"]}
DRIVER_ENVIRONMENT = os.environ | {"NODE_PATH": f"{ROOT}/build/node/node_modules"}


@dataclass
class TimingResult:
    seconds: float
    output: str
    megabytes: float


def time_command(command: list[Any], statuses: tuple[int, ...] = (0,), memory: bool = False, **options: Any) -> TimingResult:
    """Runs `command`. If `memory` is true, also samples the peak RSS of that process, excluding its children."""
    started = time.monotonic()
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        while True:
            try:
                output = process.communicate(timeout=0.02 if memory else None)[0]
                break
            except subprocess.TimeoutExpired:
                match = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
                peak = int(match[1]) if match else peak
    if process.returncode not in statuses:
        raise RuntimeError(f"{command} exited with {process.returncode}:\n{output[-3000:]}")
    return TimingResult(time.monotonic() - started, output, peak / 1024)


def measure_median(runs: int, measure: Callable[[], TimingResult]) -> TimingResult:
    return sorted((measure() for _ in range(runs)), key=lambda timing: timing.seconds)[runs // 2]


def get_first_level(timing: TimingResult) -> Json:
    level: Json = json.loads(timing.output)["specs"][0]["levels"][0]
    return level


class Benchmark:
    def __init__(self, build: Path, bindir: Path, suite: Path | None) -> None:
        self.build, self.bindir, self.suite = build.resolve(), bindir, suite
        self.directory = postgres.create_unprivileged_directory(TMPFS_DIRECTORY)

    def write_file(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def time_pgweave(self, command: str, *arguments: Any, **options: Any) -> TimingResult:
        server = [] if "--dsn" in arguments else ["--bindir", self.bindir]
        return time_command([self.build / "pgweave", command, *arguments, *server, "--format", "json"], **options)

    def time_pg_isolation_regress(self, inputs: Path, *arguments: Any, statuses: tuple[int, ...] = (0,)) -> TimingResult:
        output = self.directory / "peer"
        return time_command([postgres.get_isolation_program(self.bindir, "pg_isolation_regress"), f"--temp-instance={output}/instance", f"--bindir={self.bindir}",
                      f"--inputdir={inputs}", f"--outputdir={output}", *arguments], statuses, **postgres.get_unprivileged_options())

    def time_pgweave_regress(self, inputs: Path, *arguments: Any, cache: Path | None = None) -> TimingResult:
        return time_command([self.build / "pgweave", "regress", "--temp-instance=unused", "--bindir", self.bindir, "--inputdir", inputs,
                      "--outputdir", self.directory / "own", *arguments], env=os.environ | ({"XDG_CACHE_HOME": str(cache)} if cache else {}))

    def measure_ring(self) -> str:
        """Exploration. Three sessions of four steps have 34,650 schedules. isolationtester runs them all at Read
        Committed, on a server that is already up. pgweave's times include starting its two servers from the cached
        `initdb`, and the serial comparison. At Read Committed the spec fails, which ends its search early unless anomalies
        are allowed. Times other than the exhaustive one are the median of five."""
        spec = self.write_file("ring.spec", workloads.make_ring_spec())
        server = postgres.Server(self.bindir, parent=TMPFS_DIRECTORY)
        try:
            with open(spec) as text:
                peer = time_command([postgres.get_isolation_program(self.bindir, "isolationtester"), server.get_dsn()], stdin=text).seconds
        finally:
            server.remove()
        rows = [["isolationtester", "34650", "yes", "", f"{peer:.1f}", "", ""]]
        allowed = self.write_file("allowed.spec", workloads.make_ring_spec() + "\nallow anomaly")
        for options, searched in (("--isolation rc", spec), ("--isolation rc", allowed), ("--isolation rr", allowed), ("--whole-steps --isolation rc", allowed),
                                  ("--whole-steps --isolation rr", allowed), ("--whole-steps --isolation ser", spec), ("--whole-steps --exhaustive", spec)):
            run = measure_median(1 if "exh" in options else 5, lambda: self.time_pgweave("run", searched, "-j2", *options.split(), statuses=(0, 1), memory=True))
            level = get_first_level(run)
            rows.append([f"`run {options}`" + (", anomalies allowed" if searched == allowed else ""), str(level["schedules"]), "yes" if level["complete"] else "no",
                         str(level["outcomes"]), f"{run.seconds:.2f}", f"{peer / run.seconds:.1f}x", f"{run.megabytes:.0f}"])
        return render_table(["", "Schedules run", "Complete", "Outcomes", "Seconds", "Speed-up", "MB"], rows)

    def measure_shapes(self) -> str:
        """Larger specs. Each is searched completely in whole steps, with two workers."""
        rows = []
        for name, text in workloads.SHAPES.items():
            for isolation in ("rc", "rr", "ser"):
                run = self.time_pgweave("run", self.write_file("shape.spec", text), "-j2", "--whole-steps", "--isolation", isolation)
                rows.append([name, isolation, str(get_first_level(run)["schedules"]), str(get_first_level(run)["outcomes"]), f"{run.seconds:.2f}"])
        return render_table(["Shape", "Level", "Schedules run", "Outcomes", "Seconds"], rows)

    def measure_transactions(self) -> str:
        """Transactions of a real size. With default options, so with pauses, and two workers. A booking has eleven statements,
        triggers, foreign keys, and serial and UUID keys. The help desk is three different handlers of 8 to 11 statements on 50
        tables with UUID keys, triggers and cascades. A search gets 30 s."""
        with_sides = workloads.make_bookings_spec(3, workloads.make_referencing_tables(46, ["guest", "kind", "booking"], "int"))
        specs = {"four transactions on their own rows": workloads.DISJOINT_ROWS, **{f"{guests} bookings": workloads.make_bookings_spec(guests) for guests in (2, 3, 4)},
                 "3 bookings and 46 tables that refer to theirs": with_sides, "the help desk": workloads.make_help_desk_spec()}
        rows = []
        for name, text in specs.items():
            for isolation in ("rc", "rr") if name in ("4 bookings", "3 bookings and 46 tables that refer to theirs") else ("rc", "rr", "ser"):
                run = self.time_pgweave("run", self.write_file("real.spec", text), "-j2", "--isolation", isolation, "--time-limit", "30s", statuses=(0, 4), memory=True)
                level = get_first_level(run)
                rows.append([name, isolation, str(level["schedules"]), "yes" if level["complete"] else "no", str(level["outcomes"]), f"{run.seconds:.2f}", f"{run.megabytes:.0f}"])
        return render_table(["Spec", "Level", "Schedules run", "Complete", "Outcomes", "Seconds", "MB"], rows)

    def measure_tables(self) -> str:
        """Reset. 5,000 schedules of the same spec, with and without tables that no step touches."""
        runs = [self.time_pgweave("run", self.write_file("wide.spec", workloads.make_ring_spec(workloads.make_unused_tables(count))), "-j2", "--exhaustive", "--whole-steps", "--max-schedules", "5000", statuses=(1,))
                for count in (0, 300)]
        return render_table(["More tables", "Seconds"], [["0", f"{runs[0].seconds:.2f}"], ["300", f"{runs[1].seconds:.2f}"]])

    def measure_large_table(self) -> str:
        """A large table. One schedule that changes one row of 200 bytes, on one worker. Its time is what four more repeats add,
        divided by four."""
        rows = []
        for size in (1000, 1000000):
            spec = self.write_file("large.spec", workloads.make_single_update_spec(size))
            once, extra = (self.time_pgweave("run", spec, "-j1", f"--repeat={repeats}", memory=True) for repeats in (1, 5))
            rows.append([str(size), f"{once.seconds:.2f}", f"{(get_first_level(extra)['seconds'] - get_first_level(once)['seconds']) / 4 * 1000:.0f}", f"{extra.megabytes:.0f}"])
        return render_table(["Rows", "Seconds to a verdict", "ms per schedule", "MB"], rows)

    def measure_regress(self) -> str:
        """PostgreSQL's isolation suite. Both tools start cold: `initdb` is included, and pgweave knows no times of
        earlier runs. The median of three."""
        if not self.suite:
            return "Not measured: no suite was given.\n"
        suite = shutil.copytree(self.suite, self.directory / "suite", copy_function=shutil.copyfile)
        schedule = f"--schedule={suite}/isolation_schedule"

        def time_cold_regress(jobs: str) -> TimingResult:
            shutil.rmtree(self.directory / "cache", ignore_errors=True)
            return self.time_pgweave_regress(suite, schedule, jobs, cache=self.directory / "cache")

        peer = measure_median(3, lambda: self.time_pg_isolation_regress(suite, schedule)).seconds
        own = {jobs: measure_median(3, lambda: time_cold_regress(jobs)).seconds for jobs in ("-j1", "-j2")}
        return render_table(["", "Seconds", "Speed-up"], [["pg_isolation_regress", f"{peer:.1f}", ""],
                                                  *([f"`regress {jobs}`", f"{seconds:.1f}", f"{peer / seconds:.2f}x"] for jobs, seconds in own.items())])

    def measure_small_spec(self) -> str:
        """One small spec. From nothing to a verdict, with pgweave's `initdb` cached. The median of five."""
        spec = self.write_file("specs/small.spec", workloads.SMALL + "permutation a_0 b_0 a_1 b_1")
        self.time_pgweave_regress(self.directory, "--update", "small")
        runs = {"pg_isolation_regress": lambda: self.time_pg_isolation_regress(self.directory, "small"), "`regress`": lambda: self.time_pgweave_regress(self.directory, "small"),
                "`run`": lambda: self.time_pgweave("run", spec), "`show`": lambda: self.time_pgweave("show", spec), "`stress --requests 100`": lambda: self.time_pgweave("stress", spec, "--requests", "100"),
                "`check`": lambda: time_command([self.build / "pgweave", "check", spec])}
        seconds = {name: measure_median(5, run).seconds for name, run in runs.items()}
        return render_table(["", "Seconds", "Share of the peer's"], [[name, f"{value:.3f}", f"{value / seconds['pg_isolation_regress']:.2f}"] for name, value in seconds.items()])

    def measure_load(self) -> str:
        """Load. BEGIN, SELECT FOR UPDATE, UPDATE and COMMIT over 1,000 keys, on one server. `pgbench -M prepared` has a
        thread per core. The two alternate, for 3 s each on a fresh table, and the figures are the median of five."""
        spec, script = self.write_file("load.spec", workloads.LOCKED_UPDATE), self.write_file("load.sql", workloads.LOCKED_UPDATE_PGBENCH)
        server = postgres.Server(self.bindir, "autovacuum = off", TMPFS_DIRECTORY)
        rows = []
        try:
            for clients in (1, 8, 32):
                peer, own = [], []
                for _ in range(5):
                    server.run_sql("SET client_min_messages = error; DROP TABLE IF EXISTS counter;" + workloads.LOCKED_UPDATE.split("{")[1].split("}")[0], "CHECKPOINT")
                    output = time_command([self.bindir / "pgbench", "-n", "-Mprepared", f"-c{clients}", f"-j{min(clients, os.cpu_count() or 1)}", "-T3", "-f", script, server.get_dsn()]).output
                    peer.append(float(output.split("tps = ")[1].split()[0]))
                    run = self.time_pgweave("stress", spec, "--dsn", server.get_dsn(), f"--clients={clients}", "--time=3s", "--warmup=0")
                    own.append(json.loads(run.output)["runs"][0]["requests_per_s"])
                pgbench_rate, pgweave_rate = statistics.median(peer), statistics.median(own)
                rows.append([str(clients), f"{pgbench_rate:.0f}", f"{pgweave_rate:.0f}", f"{pgweave_rate / pgbench_rate:.2f}x"])
        finally:
            server.remove()
        return render_table(["Clients", "pgbench per second", "pgweave per second", "Ratio"], rows)

    def measure_memory(self) -> str:
        """Memory under load. The same transaction with 8 clients."""
        spec = self.write_file("load.spec", workloads.LOCKED_UPDATE)
        return render_table(["Seconds", "MB"], [[length, f"{self.time_pgweave('stress', spec, '--time', length, memory=True).megabytes:.1f}"] for length in ("10", "100")])

    def measure_faults(self) -> str:
        """Faults. The time per schedule, over repeats on one worker; after a failover it includes making a new pair."""
        return render_table(["A schedule with", "ms"], [
            [name, f"{get_first_level(self.time_pgweave('run', self.write_file('fault.spec', text), '-j1', f'--repeat={repeats}'))['seconds'] / repeats * 1000:.1f}"]
            for name, (text, repeats) in workloads.FAULTS.items()])

    def measure_pauses(self) -> str:
        """Pauses. One schedule with an upsert of 5,000 rows, 10 times on one worker. The step runs whole, then reports a
        pause at each row, and then stops at each. Below are complete searches of two upserts of 1,000 rows that share two keys."""
        rows, spec = [], self.write_file("pauses.spec", workloads.make_upserts_spec(5000, False))
        for name, schedule in {"Whole": "a_load", "Reported": "a_load(pause 1) continue a_load", "Stopped at": "a_load(pause 5000) continue a_load"}.items():
            seconds = get_first_level(self.time_pgweave("run", spec, "-j1", "--repeat=10", "--schedule", schedule))["seconds"] / 10
            rows.append([name, f"{seconds * 1000:.0f}", f"{seconds / 5000 * 1e6:.0f}"])
        searches = {name: self.time_pgweave("run", self.write_file("pauses.spec", workloads.make_upserts_spec(1000, crossed)), "-j2", statuses=(int(crossed),))
                    for name, crossed in (("In the same order", False), ("In opposite orders", True))}
        return render_table(["Pauses", "ms per schedule", "µs per row"], rows) + "\n" + render_table(
            ["The two keys", "Schedules run", "Seconds"], [[name, str(get_first_level(run)["schedules"]), f"{run.seconds:.2f}"] for name, run in searches.items()])

    def measure_direct_seconds(self, server: postgres.Server, program: list[str], serves: bool) -> float:
        """Returns the duration of two sequential requests without pgweave."""
        port = postgres.find_free_port()
        environment = DRIVER_ENVIRONMENT | {"DATABASE_URL": f"postgresql://postgres:bench@127.0.0.1:{server.port}/postgres", "PORT": str(port), "PGWEAVE_COPY": "1"}
        if not serves:
            return 2 * measure_median(9, lambda: time_command(program, env=environment)).seconds
        client = http.client.HTTPConnection("127.0.0.1", port)

        def time_request() -> TimingResult:
            started = time.monotonic()
            client.request("POST", "/")
            client.getresponse().read()
            client.close()
            return TimingResult(time.monotonic() - started, "", 0)

        with subprocess.Popen(program, env=environment, stderr=subprocess.DEVNULL) as process:
            try:
                while subprocess.run(["bash", "-c", f"sleep 0.1; </dev/tcp/127.0.0.1/{port}"], stderr=subprocess.DEVNULL).returncode and process.poll() is None:
                    continue
                return 2 * measure_median(600, time_request).seconds
            finally:
                process.terminate()

    def measure_applications(self) -> str:
        """Applications. Two checkouts of ten statements that compete for one row, with default options. A schedule's time is what
        more repeats add to the search, as the median of three, and includes the reset and the checks. Direct is the same two
        requests one after the other, straight to the server, and like pgweave's each on a new HTTP connection. For `exec` it is
        mostly the start of two processes."""
        plain = self.write_file("plain.spec", workloads.make_checkouts_spec(f"steps buy {{ {'; '.join(workloads.CHECKOUT)} }}"))
        run = self.time_pgweave("run", plain, "-j1")
        rows = [["The same SQL as a spec", str(get_first_level(run)["schedules"]), f"{run.seconds:.2f}", "", "", ""]]
        server = postgres.Server(self.bindir, parent=TMPFS_DIRECTORY)
        try:
            server.run_sql(workloads.CHECKOUT_TABLES, "ALTER ROLE postgres PASSWORD 'bench'")
            for mode, (driver, start) in itertools.product(("serve", "exec"), DRIVERS.items()):
                program, extra = [*start, mode, *workloads.CHECKOUT], 50 if mode == "serve" else 2
                block = f"{{ {shlex.join(program)} }}"
                spec = self.write_file("app.spec", workloads.make_checkouts_spec(f'serve {block} step buy http POST "/"' if mode == "serve" else f"step buy exec {block}"))
                once, repeated = (measure_median(3, lambda: self.time_pgweave("run", spec, f"--repeat={repeats}", env=DRIVER_ENVIRONMENT)) for repeats in (1, 1 + extra))
                schedules = get_first_level(once)["schedules"]
                own, direct = (repeated.seconds - once.seconds) / extra / schedules, self.measure_direct_seconds(server, program, mode == "serve")
                rows.append([f"`{mode}`, {driver}", str(schedules), f"{once.seconds:.2f}", f"{own * 1000:.1f}", f"{direct * 1000:.1f}", f"{own / direct:.2f}x"])
        finally:
            server.remove()
        return render_table(["", "Schedules run", "Seconds to a verdict", "ms per schedule", "ms direct", "Ratio"], rows)

    def measure_catalogue(self) -> str:
        """The catalogue. `pgweave run specs` with two workers, and its five slowest searches."""
        run = self.time_pgweave("run", "specs", "-j2", cwd=ROOT)
        levels = [(level["seconds"], f"{spec['path']} at {level['level']}", level["schedules"]) for spec in json.loads(run.output)["specs"] for level in spec["levels"]]
        whole = self.time_pgweave("run", "specs", "-j2", "--whole-steps", cwd=ROOT, statuses=(1,))
        whole_row = (whole.seconds, "All, with `--whole-steps`", sum(level["schedules"] for spec in json.loads(whole.output)["specs"] for level in spec["levels"]))
        rows = [(run.seconds, "All", sum(level[2] for level in levels)), whole_row, *sorted(levels, reverse=True)[:5]]
        return render_table(["", "Schedules run", "Seconds"], [[name, str(schedules), f"{seconds:.2f}"] for seconds, name, schedules in rows])

    def measure_render(self) -> str:
        """Reports. Rendering 1,000 specs, of which 100 fail."""
        for number in range(1000):
            self.write_file(f"many/{number}.spec", workloads.SMALL + ("expect never a_0 succeeds" if number % 10 == 0 else ""))
        run = time_command([self.build / "render-timing", "run", self.directory / "many", "--bindir", self.bindir, "--format", "html"], (1,))
        return render_table(["Format", "Seconds"], [line.split() for line in run.output.splitlines()])

    def measure_growth(self) -> str:
        """Growth. `run` and `check` at a usual size and at ten times that."""
        rows = []
        for dimension, usual in {"specs": 50, "steps": 500, "sessions": 6, "tables": 100, "rows": 20000}.items():
            for size in (usual, 10 * usual):
                for number, text in enumerate(workloads.make_scaled_specs(dimension, size)):
                    directory = self.write_file(f"{dimension}{size}/{number}.spec", text).parent
                run = self.time_pgweave("run", directory, "-j2", memory=True)
                rows.append([f"{size} {dimension}", f"{run.seconds:.2f}", f"{run.megabytes:.0f}", f"{time_command([self.build / 'pgweave', 'check', directory]).seconds:.3f}"])
        return render_table(["", "`run`, seconds", "MB", "`check`, seconds"], rows)

    def measure_counters(self) -> str:
        """The five counters. `pgweave stress specs/counter --clients 1,8,32 --time 2s` on a private server, whose commits
        are not durable. There are 100 counters, drawn uniformly or under Zipf 1.2, where the hottest gets 28% of the requests."""
        runs = json.loads(self.time_pgweave("stress", "specs/counter", "--clients", "1,8,32", "--time", "2s", statuses=(1,), cwd=ROOT).output)["runs"]
        return render_table(["Way", "Keys", "Clients", "Successes per second", "p50 ms", "p99 ms", "Attempts per success", "Lock waits", "Gave up", "Lost"], [
            [Path(run["path"]).stem, "Zipf" if "zipf" in run["variant"]["KEYS"] else "uniform", str(run["clients"]), f"{run['succeeded'] / run['seconds']:.0f}",
             f"{run['latency_ms']['p50']:.2f}", f"{run['latency_ms']['p99']:.2f}", f"{run['attempts_per_success']:.2f}", f"{run['lock_wait_share']:.0%}",
             str(run["gave_up"]), next((broken["rows"][0][0] for broken in run["broken_rows"].values()), "0")] for run in runs])

    def render_section(self, part: str) -> str:
        measure = getattr(self, f"measure_{part}")
        title, method = re.sub(r"\n +", "\n", measure.__doc__).split(". ", 1)
        text = f"\n## {title}\n\n{method}\n\n{measure()}"
        print(text, end="", flush=True)
        return text

    def describe_machine(self) -> str:
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        version = subprocess.check_output([self.bindir / "initdb", "--version"], text=True).split()[2]
        return (f"Written by `make bench` on {os.cpu_count()} cores of {processor[1] if processor else os.uname().machine} with PostgreSQL {version}.\n"
                f"Every server has `fsync` off. The peers' servers are {'in memory' if TMPFS_DIRECTORY else 'on disk'}, like those that they are compared with.\n")


PAGES = {"benchmarks": ["regress", "ring", "transactions", "applications", "shapes", "tables", "large_table", "small_spec", "load", "memory", "faults", "pauses", "catalogue", "render", "growth"], "counters": ["counters"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--bindir", type=Path, default=postgres.find_default_bindir())
    parser.add_argument("--suite", type=Path)
    parser.add_argument("parts", nargs="*", help="print only these, and write nothing")
    arguments = parser.parse_args()
    benchmark = Benchmark(arguments.build, arguments.bindir, arguments.suite)
    try:
        benchmark.time_pgweave("run", benchmark.write_file("warm.spec", workloads.SMALL))
        for part in arguments.parts:
            benchmark.render_section(part)
        for page, parts in {} if arguments.parts else PAGES.items():
            (ROOT / f"results/{page}.md").write_text(f"# {page.title()}\n\n{benchmark.describe_machine()}" + "".join(map(benchmark.render_section, parts)))
    finally:
        shutil.rmtree(benchmark.directory)


if __name__ == "__main__":
    main()

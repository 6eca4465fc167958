"""Locates PostgreSQL installations, and starts temporary servers for use with --dsn."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any

NOBODY = 65534


def find_default_bindir() -> Path:
    configured = os.environ.get("PGWEAVE_TEST_BINDIR")
    if configured:
        return Path(configured)
    initdb_paths = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return initdb_paths[-1].parent if initdb_paths else Path(shutil.which("initdb") or "initdb").resolve().parent


def get_major_version(bindir: Path) -> int:
    banner = subprocess.check_output([bindir / "initdb", "--version"], text=True)
    return int(banner.split()[2].split(".")[0])


def get_isolation_program(bindir: Path, name: str) -> Path:
    return bindir.parent / "lib/pgxs/src/test/isolation" / name


def get_unprivileged_options() -> dict[str, Any]:
    """Returns subprocess options that drop root privileges, since PostgreSQL does not run as root."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": "/"} if os.geteuid() == 0 else {}


def create_unprivileged_directory(parent: str | None = None) -> Path:
    directory = Path(tempfile.mkdtemp(prefix="harness-", dir=parent))
    directory.chmod(0o755)
    if os.geteuid() == 0:
        os.chown(directory, NOBODY, NOBODY)
    return directory


def find_free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Server:
    """A temporary server with trust authentication on its Unix socket and SCRAM on 127.0.0.1."""

    def __init__(self, bindir: Path, settings: str = "", parent: str | None = None) -> None:
        self.bindir = bindir
        self.directory = create_unprivileged_directory(parent)
        self.data_directory = self.directory / "data"
        self.port = find_free_port()
        self.run_program("initdb", "-D", self.data_directory, "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync",
                  "--auth-local=trust", "--auth-host=scram-sha-256")
        with open(self.data_directory / "postgresql.conf", "a") as configuration:
            configuration.write(f"listen_addresses = '127.0.0.1'\nport = {self.port}\nfsync = off\n"
                                f"unix_socket_directories = '{self.directory}'\nmax_prepared_transactions = 10\n{settings}\n")
        self.start()

    def run_program(self, name: str, *arguments: str | Path) -> None:
        subprocess.run([self.bindir / name, *arguments], check=True, stdout=subprocess.DEVNULL, **get_unprivileged_options())

    def start(self) -> None:
        self.run_program("pg_ctl", "-D", self.data_directory, "-l", self.directory / "log", "-w", "start")

    def stop(self) -> None:
        if (self.data_directory / "postmaster.pid").exists():
            self.run_program("pg_ctl", "-D", self.data_directory, "-m", "immediate", "-w", "stop")

    def remove(self) -> None:
        self.stop()
        shutil.rmtree(self.directory)

    def get_dsn(self, user: str = "postgres", database: str = "postgres") -> str:
        return f"host={self.directory} port={self.port} user={user} dbname={database}"

    def get_environment(self) -> dict[str, str]:
        return {"PGHOST": str(self.directory), "PGPORT": str(self.port), "PGUSER": "postgres"}

    def run_sql(self, *statements: str, database: str = "postgres") -> str:
        command: list[str | Path] = [self.bindir / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", self.get_dsn(database=database)]
        for statement in statements:
            command += ["-c", statement]
        return subprocess.check_output(command, text=True).strip()

"""A real PostgreSQL server of the tests' own, on loopback and with a password."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "p@ss w/rd"


def programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    return found[-1] and Path(found[-1]).parent


class Server:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="rlnb-postgres-"))
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"postgresql://tester@127.0.0.1:{self.port}/postgres"
        self.run("initdb", "-U", "tester", "-A", "scram-sha-256", "--pwfile", "password", "-N")

    def run(self, program, *words, check=True):
        command = [programs() / program, "-D", "data", *words]
        subprocess.run(command, cwd=self.folder, user=self.user, check=check, capture_output=True)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k ''"
        self.run("pg_ctl", "-w", "-l", "log", "-o", options, "start")

    def crash(self):
        self.run("pg_ctl", "-w", "-m", "immediate", "stop", check=False)

    def remove(self):
        self.crash()
        shutil.rmtree(self.folder)

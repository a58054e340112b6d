"""The folder and environment in which an agent and wakelog run."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from expect import Failure
from mock.exchange import Json
from script import BEFORE, RECIPE

RUN_SECONDS = 300
POLLED_COMMANDS = ("sql", "status", "feed")
"""These would flood the log of commands."""


def required(program: str) -> str:
    return shutil.which(program) or sys.exit(f"{program} is not installed")


class Home:
    """A scratch home folder with a project in it, and the only environment that anything here runs in."""

    def __init__(self, path: Path, wakelog: Path) -> None:
        self.path = path
        self.project = path / "jam"
        for folder in ("bin", "tmp"):
            (path / folder).mkdir(parents=True)
        self.link("wakelog", wakelog)
        self.link("node", Path(required("node")))
        self.environment = {
            "HOME": str(path),
            "TMPDIR": str(path / "tmp"),
            "PATH": f"{path}/bin:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
        }
        self.write(f"jam/{RECIPE}", f"{BEFORE}\n")
        self.run("git", "init", "--quiet", "--initial-branch=main")

    def link(self, name: str, program: Path) -> None:
        (self.path / "bin" / name).symlink_to(program.resolve(strict=True))

    def write(self, name: str, content: str | Json) -> None:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    def run(self, *words: str, stdin: str = "") -> str:
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            process = subprocess.Popen(
                words,
                cwd=self.project,
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=errors,
                text=True,
                start_new_session=True,
            )
            try:
                process.communicate(stdin, RUN_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            out.seek(0)
            errors.seek(0)
            output, complaint = out.read(), errors.read()
        if words[0] != "wakelog" or words[1] not in POLLED_COMMANDS:
            with (self.path / "commands.log").open("a") as log:
                print("$", *words, f"\n{output}{complaint}", file=log)
        if process.returncode:
            raise Failure(f"{words[0]} exited {process.returncode}: {(complaint or output).strip()[-300:]!r}")
        return output

    def wakelog(self, *words: str) -> Any:
        return json.loads(self.run("wakelog", *words, "--json"))

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        lines = self.run("wakelog", "sql", "--no-sync", "--json", query).splitlines()
        return [tuple(json.loads(line).values()) for line in lines]

    def column(self, query: str) -> list[Any]:
        return [value for (value,) in self.rows(query)]

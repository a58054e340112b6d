"""What the checks need to know about an agent."""

import platform
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from expect import Skipped
from home import Home, required
from mock.exchange import Step
from script import QUERY, RECIPE, TASK_DONE

KEY = "dummy-key"
TIMEOUT_MS = 120_000
"""Replaces an agent's own time limits, which a busy machine can exceed."""
CPU = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


def option(name: str, value: str | None) -> list[str]:
    return [name, value] if value else []


class Agent(ABC):
    """How to install one agent, point it at the mock and drive it, and what it calls its tools."""

    name: ClassVar[str]
    package: ClassVar[str]
    version: ClassVar[str]
    """The pinned version. docs/agents.md lists it too."""
    program: ClassVar[str]
    """Below node_modules. Install scripts are not run, so a native program is taken from its platform's package."""
    transcripts: ClassVar[tuple[str, ...]]
    """Patterns below the home folder, for all that the agent could resume a session from."""
    logs_kept_turns_again: ClassVar[bool] = False
    """A compaction keeps the latest turns beside its summary, and appends them to the transcript once more."""

    def __init__(self, installation: Path, home: Home) -> None:
        self.home = home
        home.link(self.name, installation / "node_modules" / self.program)
        self.recipe = str(home.project / RECIPE)

    @classmethod
    def latest_version(cls) -> str:
        return subprocess.check_output([required("npm"), "view", cls.package, "version"], text=True).strip()

    @classmethod
    def install(cls, version: str, cache: Path) -> Path:
        """Returns the folder of that version, and installs it there if it is missing."""
        folder = cache / f"{cls.name}-{version}"
        if not (folder / "installed").exists():
            flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", "--fetch-retries=5"]
            command = [required("npm"), "install", "--prefix", str(folder), *flags, f"{cls.package}@{version}"]
            subprocess.run(command, check=True, stdout=sys.stderr)
            # npm reports success even if it could not fetch the platform's package, which is optional.
            if not (program := folder / "node_modules" / cls.program).exists():
                sys.exit(f"npm did not install {program}; try again, or correct `program` for {cls.name}")
            (folder / "installed").touch()
        return folder

    def run(self, *words: str, stdin: str = "") -> str:
        return self.home.run(self.name, *words, stdin=stdin)

    def stored(self) -> list[Path]:
        return [path for pattern in self.transcripts for path in sorted(self.home.path.glob(pattern))]

    @abstractmethod
    def configure(self, url: str) -> None:
        """Points the agent at the mock."""

    @abstractmethod
    def ask(self, prompt: str, session: str | None = None) -> None:
        """Runs a turn, in a new session or an old one."""

    def fork(self, prompt: str, session: str) -> None:
        raise Skipped

    @abstractmethod
    def ask_after_compacting(self, prompt: str, session: str) -> None:
        """Makes the agent summarise a session, and runs another turn in it."""

    @abstractmethod
    def add_mcp_server(self) -> None:
        """Adds `wakelog mcp` to the agent's settings."""

    @abstractmethod
    def shell(self, command: str) -> Step:
        """The call that runs a command."""

    @abstractmethod
    def edit(self) -> dict[str, Step]:
        """The calls that change the recipe, by the kind that wakelog should give each."""

    def delegate(self) -> list[Step]:
        """The calls that give TASK to a subagent and wait for it."""
        return []

    def report(self) -> Step:
        """How a subagent ends."""
        return Step(TASK_DONE)

    def recall(self) -> list[Step]:
        """The calls that send QUERY to wakelog's `search`."""
        return [Step(tool="mcp__wakelog__search", arguments=QUERY)]

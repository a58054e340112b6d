"""What the checks need to know about an agent."""

import json
import platform
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from expect import Skipped
from home import Home, required
from mock.exchange import Exchange, Step
from script import FAILING, QUERY, RECIPE, SUMMARY, TASK_DONE

KEY = "dummy-key"
TIMEOUT_MS = 120_000
"""Replaces an agent's own time limits, which a busy machine can exceed."""
CPU = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


def option(name: str, value: str | None) -> list[str]:
    return [name, value] if value else []


def from_conda_forge(package: str, folder: Path) -> list[str]:
    return [required("micromamba"), "create", "-q", "-y", "-p", str(folder), "-c", "conda-forge", package]


class Agent(ABC):
    """How to install one agent, point it at the mock and drive it, and what it calls its tools."""

    name: ClassVar[str]
    package: ClassVar[str]
    version: ClassVar[str]
    """The pinned version. docs/reference/agents.md lists it too."""
    program: ClassVar[str]
    """Below node_modules. Install scripts are not run, so a native program is taken from its platform's package."""
    transcripts: ClassVar[tuple[str, ...]]
    """Patterns below the home folder, for all that the agent could resume a session from."""
    logs_kept_turns_again: ClassVar[bool] = False
    """A compaction keeps the latest turns beside its summary, and appends them to the transcript once more."""
    reads_restored_files: ClassVar[bool] = True
    """If not, it resumes only from its own database."""
    checks_hashes: ClassVar[bool] = False
    """It refuses a session whose files were scrubbed."""
    logs_summary: ClassVar[bool] = True
    """A compaction's summary is in the transcript."""
    writes_during_turn: ClassVar[bool] = True
    delays_results: ClassVar[bool] = False
    """It writes a call's result only together with the next event."""
    records_tokens: ClassVar[bool] = True
    offers_tools: ClassVar[bool] = True
    failing: ClassVar[str] = FAILING
    summary: ClassVar[str] = SUMMARY
    """The answer to every request that is no part of a play."""

    def __init__(self, installation: Path, home: Home) -> None:
        self.home = home
        home.link(self.name, self.program_in(installation))
        self.recipe = str(home.project / RECIPE)

    @classmethod
    def program_in(cls, installation: Path) -> Path:
        return installation / "node_modules" / cls.program

    @classmethod
    def latest_version(cls) -> str:
        return subprocess.check_output([required("npm"), "view", cls.package, "version"], text=True).strip()

    @classmethod
    def install(cls, version: str, cache: Path) -> Path:
        """Returns the folder of that version, and installs it there if it is missing."""
        folder = cache / f"{cls.name}-{version}"
        if not (folder / "installed").exists():
            for command in cls.install_commands(version, folder):
                subprocess.run(command, check=True, stdout=sys.stderr)
            # npm reports success even if it could not fetch the platform's package, which is optional.
            if not (program := cls.program_in(folder)).exists():
                sys.exit(f"{program} was not installed; try again, or correct `program` for {cls.name}")
            (folder / "installed").touch()
        return folder

    @classmethod
    def install_commands(cls, version: str, folder: Path) -> list[list[str]]:
        flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", "--fetch-retries=5"]
        return [[required("npm"), "install", "--prefix", str(folder), *flags, f"{cls.package}@{version}"]]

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

    def ask_after_compacting(self, prompt: str, session: str) -> None:
        """Makes the agent summarise a session, and runs another turn in it."""
        raise Skipped

    def add_mcp_server(self) -> None:
        """Adds `wakelog mcp` to the agent's settings."""
        raise Skipped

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

    def counts(self, exchange: Exchange) -> bool:
        """Whether the agent's own token counts include a response."""
        return True

    def recall(self) -> list[Step]:
        """The calls that send QUERY to wakelog's `search`."""
        return [Step(tool="mcp__wakelog__search", arguments=QUERY)]


class PythonAgent(Agent):
    """An agent from PyPI. It gets a Python of its own, since some need a newer one than these checks."""

    @classmethod
    def program_in(cls, installation: Path) -> Path:
        return installation / "bin" / cls.name

    @classmethod
    def latest_version(cls) -> str:
        query = ["index", "versions", "--json", "--ignore-requires-python", cls.package.partition("[")[0]]
        return str(json.loads(subprocess.check_output([sys.executable, "-m", "pip", *query]))["latest"])

    @classmethod
    def install_commands(cls, version: str, folder: Path) -> list[list[str]]:
        pip = [str(folder / "bin/python"), "-m", "pip", "install", "--quiet", f"{cls.package}=={version}"]
        return [from_conda_forge("python=3.12", folder), pip]

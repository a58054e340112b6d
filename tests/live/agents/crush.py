"""Crush."""

import json
import subprocess
from pathlib import Path

from agents.base import KEY, Agent, from_conda_forge, option
from expect import Skipped
from home import required
from mock.exchange import Json, Step, call
from script import AFTER, BEFORE, QUERY


class Crush(Agent):
    name = "crush"
    package, version = "crush", "0.46.1"
    transcripts = ("jam/.crush/crush.db*",)
    reads_restored_files = False
    records_tokens = False

    @classmethod
    def program_in(cls, installation: Path) -> Path:
        return installation / "bin/crush"

    @classmethod
    def latest_version(cls) -> str:
        found = subprocess.check_output([required("micromamba"), "search", "--json", "-c", "conda-forge", cls.package])
        return str(json.loads(found)["result"]["pkgs"][0]["version"])

    @classmethod
    def install_commands(cls, version: str, folder: Path) -> list[list[str]]:
        """Its npm package only downloads the program from elsewhere."""
        return [from_conda_forge(f"{cls.package}={version}", folder)]

    def configure(self, url: str) -> None:
        models = [{"id": "gpt-4.1", "name": "mock", "context_window": 200_000, "default_max_tokens": 5000}]
        provider = {"type": "openai-compat", "base_url": f"{url}/v1", "api_key": KEY, "models": models}
        self.settings: Json = {
            "providers": {"mock": provider},
            "options": {"disable_provider_auto_update": True, "disable_metrics": True},
        }
        self.home.write(".config/crush/crush.json", self.settings)

    def ask(self, prompt: str, session: str | None = None) -> None:
        if session and "--session" not in self.run("run", "--help"):
            raise Skipped
        self.run("run", "--quiet", *option("--session", session), prompt)

    def add_mcp_server(self) -> None:
        server = {"type": "stdio", "command": "wakelog", "args": ["mcp"]}
        self.home.write(".config/crush/crush.json", self.settings | {"mcp": {"wakelog": server}})

    def shell(self, command: str) -> Step:
        return call("bash", command=command, description="Run it")

    def edit(self) -> dict[str, Step]:
        return {
            "read": call("view", file_path=self.recipe),
            "edit": call("edit", file_path=self.recipe, old_string=BEFORE, new_string=AFTER),
        }

    def recall(self) -> list[Step]:
        return [call("mcp_wakelog_search", **QUERY)]

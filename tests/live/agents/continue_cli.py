"""Continue's command line."""

import os

from agents.base import KEY, Agent
from mock.exchange import Json, Step, call
from script import AFTER, BEFORE, QUERY


class Continue(Agent):
    name = "continue"
    package, version = "@continuedev/cli", "1.5.47"
    program = ".bin/cn"
    transcripts = (".continue/sessions/*",)
    writes_during_turn = False
    failing = "sh -c 'echo medlar >&2; exit 3'"
    """It takes a command to have failed only if that also wrote an error."""

    def configure(self, url: str) -> None:
        model = {"name": "mock", "provider": "openai", "model": "gpt-4.1", "apiBase": f"{url}/v1", "apiKey": KEY}
        self.settings: Json = {"name": "mock", "version": "1.0.0", "schema": "v1", "models": [model]}
        self.home.write(".continue/config.yaml", self.settings)

    def execute(self, *words: str) -> None:
        self.run("--config", str(self.home.path / ".continue/config.yaml"), "--auto", "--print", *words)

    def ask(self, prompt: str, session: str | None = None) -> None:
        if session:
            # It resumes the session whose file was written last.
            os.utime(self.home.path / f".continue/sessions/{session}.json")
        self.execute(*(["--resume"] if session else []), prompt)

    def fork(self, prompt: str, session: str) -> None:
        self.execute("--fork", session, prompt)

    def add_mcp_server(self) -> None:
        servers = [{"name": "wakelog", "command": "wakelog", "args": ["mcp"]}]
        self.home.write(".continue/config.yaml", self.settings | {"mcpServers": servers})

    def shell(self, command: str) -> Step:
        return call("Bash", command=command)

    def edit(self) -> dict[str, Step]:
        return {
            "read": call("Read", filepath=self.recipe),
            "edit": call("MultiEdit", file_path=self.recipe, edits=[{"old_string": BEFORE, "new_string": AFTER}]),
        }

    def recall(self) -> list[Step]:
        return [call("search", **QUERY)]

"""OpenClaw."""

import uuid

from agents.base import KEY, Agent
from mock.exchange import Json, Step, call
from script import AFTER, BEFORE, QUERY


class OpenClaw(Agent):
    name = "openclaw"
    package, version = "openclaw", "2026.9.6"
    program = ".bin/openclaw"
    transcripts = (".openclaw/agents/main/agent/openclaw-agent.sqlite*",)
    reads_restored_files = False

    def configure(self, url: str) -> None:
        models = [{"id": "gpt-4.1", "name": "mock"}]
        provider = {"baseUrl": f"{url}/v1", "apiKey": KEY, "api": "openai-completions", "models": models}
        defaults = {"model": {"primary": "mock/gpt-4.1"}, "workspace": str(self.home.project), "skipBootstrap": True}
        self.settings: Json = {"models": {"providers": {"mock": provider}}, "agents": {"defaults": defaults}}
        self.home.write(".openclaw/openclaw.json", self.settings)

    def ask(self, prompt: str, session: str | None = None) -> None:
        self.run("agent", "--local", "--session-id", session or str(uuid.uuid4()), "--message", prompt)

    def add_mcp_server(self) -> None:
        servers = {"wakelog": {"command": "wakelog", "args": ["mcp"]}}
        self.home.write(
            ".openclaw/openclaw.json", self.settings | {"mcp": {"servers": servers}, "tools": {"toolSearch": False}}
        )

    def shell(self, command: str) -> Step:
        return call("exec", command=command)

    def edit(self) -> dict[str, Step]:
        return {"edit": call("edit", path=self.recipe, edits=[{"oldText": BEFORE, "newText": AFTER}])}

    def recall(self) -> list[Step]:
        return [call("wakelog__search", **QUERY)]

"""Pi."""

from agents.base import KEY, Agent, option
from mock.exchange import Step, call
from script import AFTER, BEFORE


class Pi(Agent):
    name = "pi"
    package, version = "@earendil-works/pi-coding-agent", "1.11.0"
    program = ".bin/pi"
    transcripts = (".pi/agent/sessions/*",)

    def configure(self, url: str) -> None:
        self.home.environment["PI_OFFLINE"] = "1"
        provider = {"baseUrl": url, "api": "anthropic-messages", "apiKey": KEY, "models": [{"id": "claude-sonnet-4-5"}]}
        self.home.write(".pi/agent/models.json", {"providers": {"mock": provider}})
        self.home.write(".pi/agent/settings.json", {"defaultProvider": "mock", "defaultModel": "claude-sonnet-4-5"})

    def ask(self, prompt: str, session: str | None = None) -> None:
        self.run(*option("--session", session), "--print", prompt)

    def fork(self, prompt: str, session: str) -> None:
        self.run("--fork", session, "--print", prompt)

    def ask_after_compacting(self, prompt: str, session: str) -> None:
        self.home.write("jam/.pi/settings.json", {"compaction": {"reserveTokens": 127_000, "keepRecentTokens": 1}})
        self.run("--approve", "--session", session, "--print", prompt)
        self.home.write("jam/.pi/settings.json", {})

    def add_mcp_server(self) -> None:
        server = {"command": "wakelog", "args": ["mcp"], "exposure": "direct"}
        self.home.write(".pi/agent/mcp.json", {"mcpServers": {"wakelog": server}})

    def shell(self, command: str) -> Step:
        return call("bash", command=command)

    def edit(self) -> dict[str, Step]:
        return {"edit": call("edit", path=self.recipe, edits=[{"oldText": BEFORE, "newText": AFTER}])}

"""Droid."""

from agents.base import CPU, KEY, Agent, option
from mock.exchange import Step, call
from script import AFTER, BEFORE, QUERY, TASK


class Droid(Agent):
    name = "droid"
    package, version = "droid", "0.215.0"
    program = f"@factory/cli-linux-{CPU}/bin/droid"
    transcripts = (".factory/sessions/*",)

    def configure(self, url: str) -> None:
        # It asks Factory's service about each session that it resumes, and goes on if that does not know it.
        self.home.environment["FACTORY_API_BASE_URL"] = url
        model = {"model": "mock-large", "displayName": "mock", "provider": "generic-chat-completion-api"}
        models = [model | {"baseUrl": f"{url}/v1", "apiKey": KEY}]
        self.home.write(".factory/settings.json", {"customModels": models, "cloudSessionSync": False})

    def execute(self, *words: str) -> None:
        self.run("exec", "--auto", "high", "--model", "custom:mock-0", *words)

    def ask(self, prompt: str, session: str | None = None) -> None:
        # Without a login, its subagents start only in air-gapped mode, in which it cannot resume.
        self.home.environment["FACTORY_AIRGAP_ENABLED"] = str("play:delegate" in prompt).lower()
        self.execute(*option("--session-id", session), prompt)

    def fork(self, prompt: str, session: str) -> None:
        self.execute("--fork", session, prompt)

    def add_mcp_server(self) -> None:
        self.home.write(".factory/mcp.json", {"mcpServers": {"wakelog": {"command": "wakelog", "args": ["mcp"]}}})

    def shell(self, command: str) -> Step:
        return call("Execute", command=command, summary="Run it", riskLevel="low", riskLevelReason="It is a test")

    def edit(self) -> dict[str, Step]:
        return {
            "read": call("Read", file_path=self.recipe),
            "edit": call("Edit", file_path=self.recipe, old_str=BEFORE, new_str=AFTER),
        }

    def delegate(self) -> list[Step]:
        return [call("Task", description="Count", prompt=TASK, subagent_type="worker")]

    def recall(self) -> list[Step]:
        return [call("wakelog___search", **QUERY)]

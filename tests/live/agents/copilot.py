"""GitHub Copilot CLI."""

from agents.base import CPU, KEY, Agent
from mock.exchange import Step, call
from script import AFTER, BEFORE, QUERY, TASK


class Copilot(Agent):
    name = "copilot"
    package, version = "@github/copilot", "1.0.102"
    program = f"@github/copilot-linux-{CPU}/copilot"
    transcripts = (".copilot/session-state/*", ".copilot/session-store.db*", ".copilot/*.usage.json")

    def configure(self, url: str) -> None:
        self.home.environment |= {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "gpt-4.1",
            "COPILOT_OFFLINE": "true",
        }

    def ask(self, prompt: str, session: str | None = None) -> None:
        self.run("--allow-all-tools", "--prompt", prompt, *([f"--resume={session}"] if session else []))

    def ask_after_compacting(self, prompt: str, session: str) -> None:
        self.ask("/compact", session)
        self.ask(prompt, session)

    def add_mcp_server(self) -> None:
        self.run("mcp", "add", "wakelog", "--", "wakelog", "mcp")

    def shell(self, command: str) -> Step:
        return call("bash", command=command, description="Run it")

    def edit(self) -> dict[str, Step]:
        return {"edit": call("edit", path=self.recipe, old_str=BEFORE, new_str=AFTER)}

    def delegate(self) -> list[Step]:
        return [call("task", name="count", description="Count", prompt=TASK, agent_type="general-purpose")]

    def recall(self) -> list[Step]:
        return [call("wakelog-search", **QUERY)]

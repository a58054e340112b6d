"""OpenCode."""

from agents.base import CPU, KEY, Agent, option
from mock.exchange import Step, call
from script import AFTER, BEFORE, QUERY, TASK


class OpenCode(Agent):
    name = "opencode"
    package, version = "opencode-ai", "1.19.5"
    program = f"opencode-linux-{CPU}/bin/opencode"
    transcripts = (".local/share/opencode/opencode.db*", ".local/share/opencode/ses_*")

    def configure(self, url: str) -> None:
        self.home.environment |= {f"{self.name.upper()}_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1", "apiKey": KEY}}
        settings = {"model": "mock/gpt-4.1", "provider": {"mock": provider | {"models": {"gpt-4.1": {}}}}}
        self.home.write(f".config/{self.name}/{self.name}.json", settings | {"autoupdate": False})

    def ask(self, prompt: str, session: str | None = None) -> None:
        self.run("run", *option("--session", session), stdin=prompt)

    def fork(self, prompt: str, session: str) -> None:
        self.run("run", "--session", session, "--fork", stdin=prompt)

    def ask_after_compacting(self, prompt: str, session: str) -> None:
        # Only the story overflows this. If every response did, OpenCode would compact for ever.
        tight = {"limit": {"context": 6000, "output": 500}}
        self.home.write(f"jam/{self.name}.json", {"provider": {"mock": {"models": {"gpt-4.1": tight}}}})
        self.ask(prompt, session)
        self.home.write(f"jam/{self.name}.json", {})

    def add_mcp_server(self) -> None:
        self.home.write(f"jam/{self.name}.json", {"mcp": {"wakelog": {"type": "local", "command": ["wakelog", "mcp"]}}})

    def shell(self, command: str) -> Step:
        return call("bash", command=command, description="Run it")

    def edit(self) -> dict[str, Step]:
        return {
            "read": call("read", filePath=self.recipe),
            "edit": call("edit", filePath=self.recipe, oldString=BEFORE, newString=AFTER),
        }

    def delegate(self) -> list[Step]:
        return [call("task", description="Count", prompt=TASK, subagent_type="general")]

    def recall(self) -> list[Step]:
        return [call("wakelog_search", **QUERY)]

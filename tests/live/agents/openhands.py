"""OpenHands."""

from agents.base import KEY, PythonAgent, option
from mock.exchange import Step, call
from script import AFTER, BEFORE, QUERY


class OpenHands(PythonAgent):
    name = "openhands"
    package, version = "openhands", "1.16.0"
    transcripts = (".openhands/conversations/*",)

    def configure(self, url: str) -> None:
        self.home.environment |= {
            "LLM_BASE_URL": f"{url}/v1",
            "LLM_MODEL": "openai/gpt-4.1",
            "LLM_API_KEY": KEY,
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        }

    def ask(self, prompt: str, session: str | None = None) -> None:
        self.run("--override-with-envs", "--headless", *option("--resume", session), "--task", prompt)

    def add_mcp_server(self) -> None:
        self.home.write(".openhands/mcp.json", {"mcpServers": {"wakelog": {"command": "wakelog", "args": ["mcp"]}}})

    def shell(self, command: str) -> Step:
        return call("terminal", command=command, security_risk="LOW")

    def edit(self) -> dict[str, Step]:
        change = {"command": "str_replace", "path": self.recipe, "old_str": BEFORE, "new_str": AFTER}
        return {"edit": call("file_editor", **change, security_risk="LOW")}

    def recall(self) -> list[Step]:
        return [call("search", **QUERY, security_risk="LOW")]

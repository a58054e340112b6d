"""Mistral Vibe."""

import json

from agents.base import KEY, TIMEOUT_MS, PythonAgent, option
from mock.exchange import Exchange, Json, Step, call
from script import AFTER, BEFORE, QUERY, TASK


class Vibe(PythonAgent):
    name = "vibe"
    package, version = "mistral-vibe", "3.0.2"
    transcripts = (".vibe/logs/session/unified/*",)
    checks_hashes = True

    def configure(self, url: str) -> None:
        self.home.environment["MOCK_KEY"] = KEY
        provider = f'name = "mock"\napi_base = "{url}/v1"\napi_key_env_var = "MOCK_KEY"\nbackend = "generic"'
        model = 'name = "devstral-2512"\nprovider = "mock"\nalias = "mock"'
        self.settings = f'active_model = "mock"\n\n[[providers]]\n{provider}\n\n[[models]]\n{model}\n'
        self.home.write(".vibe/config.toml", self.settings)

    def ask(self, prompt: str, session: str | None = None) -> None:
        self.run("--trust", "--auto-approve", *option("--resume", session), "--prompt", prompt)

    def add_mcp_server(self) -> None:
        self.settings = self.settings.replace(
            "\n",
            '\nmcp_servers = [{ name = "wakelog", transport = "stdio", command = "wakelog", args = ["mcp"] }]\n',
            1,
        )
        self.home.write(".vibe/config.toml", self.settings)

    def shell(self, command: str) -> Step:
        return call("bash", command=command)

    def edit(self) -> dict[str, Step]:
        return {"edit": call("edit", file_path=self.recipe, old_string=BEFORE, new_string=AFTER)}

    def delegate(self) -> list[Step]:
        return [script("agents.spawn", {"name": "counter", "message": TASK}), call("wait", timeout_ms=TIMEOUT_MS)]

    def counts(self, exchange: Exchange) -> bool:
        return exchange.step.tool != "run_typescript"

    def recall(self) -> list[Step]:
        return [call("search_tool_functions", mode="best_match", query="wakelog"), script("mcp_wakelog.search", QUERY)]


def script(function: str, arguments: Json) -> Step:
    """Most of Vibe's tools can be called only from TypeScript."""
    return call(
        "run_typescript", code=f"async function main() {{ return await tools.{function}({json.dumps(arguments)}); }}"
    )

"""Codex."""

import json

from agents.base import KEY, TIMEOUT_MS, Agent, option
from mock.exchange import Json, Step, call
from script import AFTER, BEFORE, QUERY, RECIPE, TASK


class Codex(Agent):
    """With a model that calls each tool directly."""

    name = "codex"
    package, version = "@openai/codex", "0.177.3"
    program = ".bin/codex"
    transcripts = (".codex/sessions/*", ".codex/*.sqlite*", ".codex/session_index.jsonl")
    model = "gpt-5.5"
    patch = f"*** Begin Patch\n*** Update File: {RECIPE}\n@@\n-{BEFORE}\n+{AFTER}\n*** End Patch\n"

    def configure(self, url: str) -> None:
        self.home.environment["MOCK_KEY"] = KEY
        settings = [
            f'model = "{self.model}"',
            'model_provider = "mock"',
            'sandbox_mode = "danger-full-access"',
            f'model_providers.mock = {{ name = "mock", base_url = "{url}/v1", env_key = "MOCK_KEY" }}',
            f'projects."{self.home.project}".trust_level = "trusted"',
        ]
        self.home.write(".codex/config.toml", "\n".join(settings) + "\n")

    def ask(self, prompt: str, session: str | None = None) -> None:
        self.run("exec", *option("resume", session), prompt)

    def fork(self, prompt: str, session: str) -> None:
        self.run("exec", "fork", session, prompt)

    def ask_after_compacting(self, prompt: str, session: str) -> None:
        self.run("exec", "--config", "model_auto_compact_token_limit=1000", "resume", session, prompt)

    def add_mcp_server(self) -> None:
        self.run("mcp", "add", "wakelog", "--", "wakelog", "mcp")
        # With `required`, the first request waits for the server.
        table = "[mcp_servers.wakelog]\n"
        settings = self.home.path / ".codex/config.toml"
        waiting = f"required = true\nstartup_timeout_sec = {TIMEOUT_MS // 1000}\n"
        settings.write_text(settings.read_text().replace(table, table + waiting))

    def shell(self, command: str) -> Step:
        return call("exec_command", cmd=command, yield_time_ms=TIMEOUT_MS)

    def edit(self) -> dict[str, Step]:
        return {"edit": Step(tool="apply_patch", arguments=self.patch)}

    def recall(self) -> list[Step]:
        return [call("tool_search", query="wakelog"), Step(tool="search", namespace="mcp__wakelog", arguments=QUERY)]


class CodexScripts(Codex):
    """With a current model, which reaches its tools through `exec` scripts."""

    model = "gpt-6.2-sol"

    def script(self, tool: str, argument: Json | str) -> Step:
        options = f"// @exec: {json.dumps({'yield_time_ms': TIMEOUT_MS})}"
        return Step(tool="exec", arguments=f"{options}\ntext(await tools.{tool}({json.dumps(argument)}));")

    def shell(self, command: str) -> Step:
        return self.script("exec_command", {"cmd": command, "yield_time_ms": TIMEOUT_MS})

    def edit(self) -> dict[str, Step]:
        return {"edit": self.script("apply_patch", self.patch)}

    def delegate(self) -> list[Step]:
        return [
            Step(tool="spawn_agent", namespace="collaboration", arguments={"task_name": "count", "message": TASK}),
            Step(tool="wait_agent", namespace="collaboration", arguments={"timeout_ms": TIMEOUT_MS}),
        ]

    def recall(self) -> list[Step]:
        listing = Step(tool="exec", arguments="text(ALL_TOOLS.map(tool => tool.name));")
        return [listing, self.script("mcp__wakelog__search", QUERY)]

"""Kimi Code."""

import re

from agents.base import KEY, Agent, option
from mock.exchange import Step, call
from script import AFTER, BEFORE, TASK


class Kimi(Agent):
    name = "kimi"
    package, version = "@moonshot-ai/kimi-code", "2.1.0"
    program = ".bin/kimi"
    transcripts = (".kimi-code/sessions/wd_*",)

    def configure(self, url: str) -> None:
        self.home.environment |= {
            "KIMI_MODEL_NAME": "kimi-k2.5",
            "KIMI_MODEL_API_KEY": KEY,
            "KIMI_MODEL_BASE_URL": f"{url}/v1",
            "KIMI_MODEL_PROVIDER_TYPE": "openai",
        }

    def ask(self, prompt: str, session: str | None = None) -> None:
        self.run(*option("--session", session), "--prompt", prompt)

    def fork(self, prompt: str, session: str) -> None:
        named = re.findall(r"session_[0-9a-f-]{36}", self.run("fork", "--yes", session))
        self.ask(prompt, next(name for name in named if name != session))

    def ask_after_compacting(self, prompt: str, session: str) -> None:
        self.home.environment["KIMI_MODEL_MAX_CONTEXT_SIZE"] = "6000"
        self.ask(prompt, session)
        del self.home.environment["KIMI_MODEL_MAX_CONTEXT_SIZE"]

    def add_mcp_server(self) -> None:
        self.home.write(".kimi-code/mcp.json", {"mcpServers": {"wakelog": {"command": "wakelog", "args": ["mcp"]}}})

    def shell(self, command: str) -> Step:
        return call("Bash", command=command)

    def edit(self) -> dict[str, Step]:
        return {
            "read": call("Read", path=self.recipe),
            "edit": call("Edit", path=self.recipe, old_string=BEFORE, new_string=AFTER),
        }

    def delegate(self) -> list[Step]:
        return [call("Agent", description="Count", prompt=TASK, subagent_type="coder")]

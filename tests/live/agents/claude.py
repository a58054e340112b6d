"""Claude Code."""

import json
from contextlib import AbstractContextManager

from agents.base import CPU, KEY, TIMEOUT_MS, Agent, option
from mock.exchange import Step, call
from script import AFTER, BEFORE, TASK
from terminal import Terminal, terminal


class Claude(Agent):
    name = "claude"
    package, version = "@anthropic-ai/claude-code", "2.1.358"
    program = f"@anthropic-ai/claude-code-linux-{CPU}/claude"
    transcripts = (".claude/projects/*",)

    def configure(self, url: str) -> None:
        self.home.environment |= {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "MCP_TIMEOUT": str(TIMEOUT_MS),
        }
        permissions = {"defaultMode": "acceptEdits", "allow": ["Bash", "mcp__wakelog"]}
        self.home.write(".claude/settings.json", {"permissions": permissions})

    def ask(self, prompt: str, session: str | None = None) -> None:
        self.run("--print", prompt, *option("--resume", session))

    def interactive(self, prompt: str, status_line: str) -> AbstractContextManager[Terminal]:
        """Starts a session in a terminal."""
        settings = {"statusLine": {"type": "command", "command": status_line, "refreshInterval": 1}}
        return terminal(self.home, [self.name, "--settings", json.dumps(settings), prompt], self.prepare_terminal())

    def prepare_terminal(self) -> dict[str, str]:
        """Returns the environment. Only a subscription has limits, so the dummy key poses as one's token."""
        trusted = {str(self.home.project): {"hasTrustDialogAccepted": True}}
        # Each of these dialogs would hide the status line.
        seen = dict.fromkeys(["hasCompletedOnboarding", "hasSeenAutoDefaultNotice", "hasSeenAutoDefaultNudge"], True)
        self.home.write(".claude.json", {**seen, "projects": trusted})
        environment = self.home.environment | {"CLAUDE_CODE_OAUTH_TOKEN": KEY}
        del environment["ANTHROPIC_API_KEY"]
        return environment

    def fork(self, prompt: str, session: str) -> None:
        self.run("--print", prompt, "--resume", session, "--fork-session")

    def ask_after_compacting(self, prompt: str, session: str) -> None:
        self.ask("/compact", session)
        self.ask(prompt, session)

    def add_mcp_server(self) -> None:
        # With `alwaysLoad`, the first request waits for the server.
        server = {"command": "wakelog", "args": ["mcp"], "alwaysLoad": True}
        self.run("mcp", "add-json", "--scope", "user", "wakelog", json.dumps(server))

    def shell(self, command: str) -> Step:
        return call("Bash", command=command)

    def edit(self) -> dict[str, Step]:
        return {
            "read": call("Read", file_path=self.recipe),
            "edit": call("Edit", file_path=self.recipe, old_string=BEFORE, new_string=AFTER),
        }

    def delegate(self) -> list[Step]:
        return [call("Agent", description="Count", prompt=TASK, subagent_type="general-purpose")]

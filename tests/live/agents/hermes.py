"""Hermes Agent."""

from agents.base import KEY, PythonAgent, option
from mock.exchange import Json, Step, call
from script import AFTER, BEFORE, TASK
from terminal import terminal


class Hermes(PythonAgent):
    name = "hermes"
    package, version = "hermes-agent[mcp]", "0.19.0"
    transcripts = (".hermes/state.db*",)
    reads_restored_files = False

    def configure(self, url: str) -> None:
        model = {"provider": "custom", "default": "gpt-4.1", "base_url": f"{url}/v1", "api_key": KEY}
        self.settings: Json = {"model": model, "security": {"allow_lazy_installs": False}}
        self.home.write(".hermes/config.yaml", self.settings)

    def ask(self, prompt: str, session: str | None = None) -> None:
        # Only `--oneshot` waits for a subagent, and only `chat` resumes a session and records its directory.
        if "play:delegate" in prompt:
            self.run("--oneshot", prompt)
        else:
            self.run("chat", "--quiet", "--yolo", *option("--resume", session), "--query", prompt)

    def fork(self, prompt: str, session: str) -> None:
        with terminal(self.home, [self.name, "chat", "--resume", session], self.home.environment) as screen:
            screen.wait_for("Welcome to Hermes")
            screen.wait_for("\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT}")
            screen.press("/branch\r")
            screen.wait_for("Branched session")
        self.ask(prompt, screen.wait_for_pattern(r"Branchsession:(\d{8}_\d{6}_[0-9a-f]{6})"))

    def add_mcp_server(self) -> None:
        servers = {"wakelog": {"command": "wakelog", "args": ["mcp"]}}
        self.home.write(".hermes/config.yaml", self.settings | {"mcp_servers": servers})

    def shell(self, command: str) -> Step:
        return call("terminal", command=command)

    def edit(self) -> dict[str, Step]:
        return {"edit": call("patch", mode="replace", path=self.recipe, old_string=BEFORE, new_string=AFTER)}

    def delegate(self) -> list[Step]:
        return [call("delegate_task", goal=TASK)]

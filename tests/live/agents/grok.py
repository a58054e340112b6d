"""Grok Build."""

from agents.base import KEY, Agent, option
from mock.exchange import Step, call
from script import AFTER, BEFORE, QUERY, SUMMARY, TASK


class Grok(Agent):
    name = "grok"
    package, version = "@xai-official/grok", "1.0.41"
    program = ".bin/grok"
    transcripts = (".grok/sessions/*",)
    logs_summary, delays_results = False, True
    summary = f"{SUMMARY}. " * 40
    """Grok refuses a short one."""

    def configure(self, url: str) -> None:
        model = f'model = "grok-4"\nbase_url = "{url}/v1"\napi_key = "{KEY}"\napi_backend = "chat_completions"'
        self.home.write(".grok/config.toml", f'[models]\ndefault = "mock"\n\n[model.mock]\n{model}\n')

    def ask(self, prompt: str, session: str | None = None) -> None:
        self.run("--always-approve", *option("--resume", session), "--single", prompt)

    def fork(self, prompt: str, session: str) -> None:
        self.run("--always-approve", "--resume", session, "--fork-session", "--single", prompt)

    def ask_after_compacting(self, prompt: str, session: str) -> None:
        self.ask("/compact", session)
        self.ask(prompt, session)

    def add_mcp_server(self) -> None:
        self.run("mcp", "add", "wakelog", "--", "wakelog", "mcp")

    def shell(self, command: str) -> Step:
        return call("run_terminal_command", command=command, description="Run it")

    def edit(self) -> dict[str, Step]:
        return {
            "read": call("read_file", target_file=self.recipe),
            "edit": call("search_replace", file_path=self.recipe, old_string=BEFORE, new_string=AFTER),
        }

    def delegate(self) -> list[Step]:
        return [call("spawn_subagent", description="Count", prompt=TASK, background=False)]

    def recall(self) -> list[Step]:
        return [
            call("search_tool", query="wakelog", limit=20),
            call("use_tool", tool_name="wakelog__search", tool_input=QUERY),
        ]

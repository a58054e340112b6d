"""Qwen Code."""

from agents.base import KEY, Agent, option
from mock.exchange import Step, call
from script import AFTER, BEFORE, QUERY, TASK


class Qwen(Agent):
    name = "qwen"
    package, version = "@qwen-code/qwen-code", "0.24.4"
    program = ".bin/qwen"
    transcripts = (".qwen/projects/*",)

    def configure(self, url: str) -> None:
        self.home.environment |= {
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_KEY": KEY,
            "OPENAI_MODEL": "qwen3-coder-plus",
        }
        settings = {"security": {"auth": {"selectedType": "openai"}}, "privacy": {"usageStatisticsEnabled": False}}
        self.home.write(".qwen/settings.json", settings)

    def ask(self, prompt: str, session: str | None = None) -> None:
        self.run("--yolo", "--prompt", prompt, *option("--resume", session))

    def fork(self, prompt: str, session: str) -> None:
        self.run("--yolo", "--prompt", prompt, "--resume", session, "--fork-session")

    def ask_after_compacting(self, prompt: str, session: str) -> None:
        self.ask("/compress", session)
        self.ask(prompt, session)

    def add_mcp_server(self) -> None:
        self.run("mcp", "add", "--scope", "user", "wakelog", "wakelog", "mcp")

    def shell(self, command: str) -> Step:
        return call("run_shell_command", command=command, is_background=False)

    def edit(self) -> dict[str, Step]:
        return {
            "read": call("read_file", file_path=self.recipe),
            "edit": call("edit", file_path=self.recipe, old_string=BEFORE, new_string=AFTER),
        }

    def delegate(self) -> list[Step]:
        return [call("agent", description="Count", prompt=TASK, subagent_type="general-purpose")]

    def recall(self) -> list[Step]:
        name = "mcp__wakelog__search"
        return [call("tool_search", query=f"select:{name}"), call("tool_call", name=name, arguments=QUERY)]

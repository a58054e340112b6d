"""Gemini CLI."""

from agents.base import KEY, Agent, option
from mock.exchange import Step, call
from script import AFTER, BEFORE, QUERY, TASK, TASK_DONE


class Gemini(Agent):
    name = "gemini"
    package, version = "@google/gemini-cli", "0.72.0"
    program = ".bin/gemini"
    transcripts = (".gemini/tmp/*",)
    logs_kept_turns_again = True

    def configure(self, url: str) -> None:
        self.home.environment |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}
        settings = {
            "model": {"name": "gemini-2.5-pro"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        self.home.write(".gemini/settings.json", settings)
        self.home.write(".gemini/trustedFolders.json", {str(self.home.project): "TRUST_FOLDER"})

    def ask(self, prompt: str, session: str | None = None) -> None:
        self.run("--yolo", "--prompt", prompt, *option("--resume", session))

    def ask_after_compacting(self, prompt: str, session: str) -> None:
        self.home.write("jam/.gemini/settings.json", {"model": {"compressionThreshold": 0.0001}})
        self.ask(prompt, session)
        self.home.write("jam/.gemini/settings.json", {})

    def add_mcp_server(self) -> None:
        self.run("mcp", "add", "--scope", "user", "wakelog", "wakelog", "mcp")

    def shell(self, command: str) -> Step:
        return call("run_shell_command", command=command)

    def edit(self) -> dict[str, Step]:
        return {"edit": call("replace", file_path=self.recipe, instruction="Swap", old_string=BEFORE, new_string=AFTER)}

    def delegate(self) -> list[Step]:
        return [call("invoke_agent", agent_name="generalist", prompt=TASK)]

    def report(self) -> Step:
        return Step(TASK_DONE, "complete_task", {"result": {"response": TASK_DONE}})

    def recall(self) -> list[Step]:
        return [call("mcp_wakelog_search", **QUERY)]

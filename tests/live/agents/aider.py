"""Aider."""

from agents.base import KEY, PythonAgent, option
from expect import Skipped
from mock.exchange import Step
from script import RECIPE

QUIET = ["--no-check-update", "--no-show-release-notes", "--no-analytics", "--no-gitignore", "--no-auto-commits"]


class Aider(PythonAgent):
    name = "aider"
    package, version = "aider-chat", "0.86.2"
    transcripts = ("jam/.aider.chat.history.md",)
    offers_tools = False

    def configure(self, url: str) -> None:
        self.home.environment |= {
            "OPENAI_API_BASE": f"{url}/v1",
            "OPENAI_API_KEY": KEY,
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        }
        self.home.write(".config/wakelog/config.toml", '[roots]\naider = ["~/jam"]\n')

    def ask(self, prompt: str, session: str | None = None) -> None:
        """`session` is the file that has the history to continue."""
        history = [*option("--chat-history-file", session), *(["--restore-chat-history"] if session else [])]
        # Aider estimates the tokens of a stream, and takes those of a whole response from the provider.
        model = ["--model", "openai/gpt-4.1", "--edit-format", "diff", "--no-stream", "--map-tokens", "0"]
        self.run(*QUIET, *model, *history, "--yes-always", "--message", prompt, RECIPE)

    def shell(self, command: str) -> Step:
        raise Skipped

    def edit(self) -> dict[str, Step]:
        raise Skipped

"""Kilo Code, which is driven as OpenCode is."""

from agents.base import CPU
from agents.opencode import OpenCode


class Kilo(OpenCode):
    name = "kilo"
    package, version = "@kilocode/cli", "7.7.7"
    program = f"@kilocode/cli-linux-{CPU}/bin/kilo"
    transcripts = (".local/share/kilo/kilo.db*", ".local/share/kilo/ses_*")

    def configure(self, url: str) -> None:
        super().configure(url)
        self.home.write("jam/.kilo/kilo.json", {"permission": "allow"})

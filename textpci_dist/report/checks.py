"""What each diagnostic means, and what to do about it."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files


@dataclass(frozen=True)
class Guide:
    title: str
    meaning: str
    advice: str | None = None
    unevaluated: str | None = None
    informs: bool = False
    advises: bool = False

    def what_to_do(self, verdict: str) -> str | None:
        return {"fail": self.advice, "not_evaluated": self.unevaluated}.get(verdict)


GUIDES = {
    name: Guide(**entry)
    for name, entry in tomllib.loads((files(__package__) / "checks.toml").read_text("utf-8")).items()
}

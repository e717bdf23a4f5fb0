"""The labels that a review should record, for a study that names none."""

import json
import re
from collections.abc import Mapping, Sequence

from textpci_dist.study.study import Study


def proposed_questions(study: Study, terms: Sequence[str] = ()) -> dict[str, str]:
    """Return a name and a wording for each of the study's conditions, and then for each of these terms."""
    conditions = [name for analysis in study.analyses.values() for name in analysis.named_confounders()]
    asks = {name: f"Did the patient have {name} before the treatment?" for name in conditions}
    asks = asks or {"confounder": "Did the patient have the confounder before the treatment?"}
    for term in terms:
        asks.setdefault(term, f"Do the notes show what '{term}' stands for? Reword this as a clinician would ask it.")
    questions: dict[str, str] = {}
    for subject, ask in asks.items():
        name = re.sub(r"\W+", "_", subject.lower())
        questions.setdefault(f"reviewed_{name}" if name in study.patient_columns else name, ask)
    return questions


def as_toml(questions: Mapping[str, str]) -> str:
    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    return "\n".join(
        f"[questions.{name if name.isascii() else quoted(name)}]\nask = {quoted(ask)}\n"
        for name, ask in questions.items()
    )

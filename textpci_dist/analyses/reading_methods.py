"""The sentences of a methods paragraph that say how notes were read for a condition."""

from collections.abc import Iterator, Mapping
from typing import Any

from textpci_dist.labelling.reading import Reading
from textpci_dist.report import wording
from textpci_dist.report.wording import series, some
from textpci_dist.study.reading import DEFAULT_MODEL, Reader
from textpci_dist.study.study import Study


def reader(study: Study, settings: Reader, model: Mapping[str, Any] | None) -> str:
    if model:
        return f"read by {wording.model(model)}"
    return f"searched for an affirmed match of “{study.shareable('pattern', settings.pattern)}”"


def how_it_read(study: Study, reading: Reading) -> Iterator[str]:
    settings, condition = reading.settings, reading.condition
    if reading.reader.pattern:
        return
    text = f"up to the first {settings.window_words} words"
    if settings.passages != "first_window":
        names = dict.fromkeys([condition.name, *study.shareable("synonyms", list(condition.synonyms))])
        text = (
            f"up to {some(reading.passage_count, 'passage')} of {settings.passage_words} words that matched "
            f"{series(names, 'or')}, {'one by one' if reading.is_separate else 'together'}"
        )
    limit = f"{settings.max_tokens:,} tokens or " if settings.max_tokens else ""
    yield f"From each patient's stream a model read {text}, cut to fit {limit}its context."
    if condition.has_signs or reading.reader.model == DEFAULT_MODEL:
        statements: dict[bool, list[str]] = {True: [], False: []}
        for question, is_for in reading.questions.items():
            statements[is_for].append(f"“{study.shareable('prompt', question.statement)}”")
        against = f", weighed against its highest for {series(statements[False], 'or')}" if statements[False] else ""
        yield f"The score was its highest probability for {series(statements[True], 'or')}{against}."
    else:
        prompt = study.shareable("prompt", " ".join(settings.prompt.replace("{text}", "").split()))
        prompt = prompt.replace("{condition}", condition.name)
        yield f"It was asked “{prompt}”, and its probability of Yes against No was the score."
    if settings.passages != "first_window":
        yield "Patients with no matching passage all had the score of a silent note."

"""The `scispacy` extractor: the lemmas of the entities that a spaCy pipeline finds."""

import re
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.store.keys import fingerprint
from textpci_dist.store.location import Location

_RELEASES = "https://s3-us-west-2.amazonaws.com/ai2-s2-scispacy/releases/v0.5.4"
# Entities and lemmas are the same without these, and the parser alone is a quarter of the time.
_UNNEEDED = ["parser", "senter", "textcat", "textcat_multilabel"]
# spaCy refuses a text of over a million characters, and is slow long before.
_LONGEST_STATEMENT = re.compile(r"\S{1,200}(?:[ \t]+\S{1,200}){0,199}")


def pipeline_revision(name: str) -> str | None:
    """What identifies this spaCy pipeline, given by package name or folder; None if it is not here."""
    if (folder := Path(name)).is_dir():
        files = [file for file in sorted(folder.rglob("*")) if file.is_file() and file.suffix != ".pyc"]
        return fingerprint([Location.of(file).digest() for file in files])
    try:
        return metadata.version(name)
    except (metadata.PackageNotFoundError, ValueError):
        return None


def missing_pipeline(name: str) -> InputError:
    # With its dependencies, the model would downgrade spaCy.
    package = name if re.fullmatch(r"en_\w+", name) and "_web_" not in name else "en_core_sci_sm"
    return InputError(
        f"The spaCy model '{name}' is neither installed nor a folder. Install a scispaCy model with\n"
        f"  pip install --no-deps {_RELEASES}/{package}-0.5.4.tar.gz\n"
        'or set `extractor = "words"`, which needs no model.'
    )


class EntityLemmas:
    """Rewrites notes as the lemmas of their entities, one entity a line."""

    def __init__(self, name: str, *, abbreviations: bool) -> None:
        if pipeline_revision(name) is None:
            raise missing_pipeline(name)
        if abbreviations and find_spec("scispacy") is None:
            raise InputError(
                "`confounders.abbreviations` needs scispaCy: in the project's folder, run `pip install '.[scispacy]'`."
            )
        try:
            self._nlp = _load(name)
        except Exception as error:
            reason = (str(error).strip() or type(error).__name__).splitlines()[0]
            raise InputError(f"The spaCy model '{name}' cannot be loaded: {reason}") from error
        if not any("doc.ents" in self._nlp.get_pipe_meta(pipe).assigns for pipe in self._nlp.pipe_names):
            raise InputError(f"The spaCy model '{name}' has no component that finds entities.")
        self._abbreviations = abbreviations
        if abbreviations:
            import scispacy.abbreviation  # noqa: F401  (registers the component)

            self._nlp.add_pipe("abbreviation_detector")

    def __call__(self, notes: pl.Series) -> pl.Series:
        lines = [_LONGEST_STATEMENT.findall(note) for note in notes]
        # Templates repeat, so each distinct statement is read once.
        distinct = sorted({line for note in lines for line in note}, key=lambda line: (len(line), line))
        entities, definitions = {}, {}
        for line, doc in zip(distinct, self._nlp.pipe(distinct, batch_size=256), strict=True):
            entities[line] = [[(token.text, _lemma(token)) for token in entity] for entity in doc.ents]
            if self._abbreviations:
                definitions[line] = {
                    short.text: " ".join(map(_lemma, short._.long_form)) for short in doc._.abbreviations
                }

        def rewrite(note: list[str]) -> str:
            # An abbreviation holds throughout the note that defines it, and no further.
            expansions = {short: long for line in note for short, long in definitions.get(line, {}).items()}
            found = (entity for line in note for entity in entities[line])
            return "\n".join(" ".join(expansions.get(word, lemma) for word, lemma in entity) for entity in found)

        return pl.Series(map(rewrite, lines), dtype=pl.String)


def _lemma(token: Any) -> str:
    return token.lemma_ or token.text


def _load(name: str) -> Any:
    import spacy
    from thinc.api import use_ops

    folder = Path(name) if Path(name).is_dir() else spacy.util.get_package_path(name)
    config = min(folder.rglob("config.cfg"), key=lambda file: len(file.parts), default=None)
    if config is None:
        raise ValueError("it holds no config.cfg")
    overrides = dict(_quoted_booleans(spacy.util.load_config(config)))
    # NumPy's BLAS is twice as fast as the one that spaCy ships.
    with use_ops("numpy", use_blis=False):
        return spacy.load(config.parent, exclude=_UNNEEDED, config=overrides)


def _quoted_booleans(section: dict[str, Any], path: str = "") -> Iterator[tuple[str, bool]]:
    """scispaCy's models write `include_static_vectors = "False"`, in components and [vars]. spaCy 3.8 rejects it."""
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _quoted_booleans(value, f"{path}{key}.")
        elif key == "include_static_vectors" and value in ("True", "False"):
            yield f"{path}{key}", value == "True"

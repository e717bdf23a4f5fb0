"""What all sections of the study file share."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from textpci_dist.errors import FollowOnError
from textpci_dist.privacy.labels import shown_label

# What `textpci init` writes where only the researcher can decide.
UNDECIDED = "<choose>"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    # The study's `release`, for the sections whose values give names to outputs.
    _released: frozenset[str] = frozenset()

    def shown(self, label: str) -> str:
        """Return a value of the user's tables, such as a kind of note, as outputs may show it."""
        return shown_label(label, self._released)

    def faults(self) -> Iterator[str]:
        """The rules between this section's keys that it breaks."""
        return iter(())

    @model_validator(mode="after")
    def _keeps_its_rules(self, info: ValidationInfo) -> Self:
        self._released = (info.context or {}).get("released", self._released)
        # A study file's are gathered afterwards, so that one does not hide the next.
        if not info.context and (faults := list(self.faults())):
            raise ValueError("; ".join(faults))
        return self


def decided(value: str) -> str:
    """The value, unless it is still open: that fault has been noted, and whatever needs the value is skipped."""
    if value.endswith(UNDECIDED):
        raise FollowOnError(f"A setting is still {UNDECIDED}: fill it in.")
    return value


def study_folder(info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path.cwd())


def _beside_the_study(path: str, info: ValidationInfo) -> str:
    return path if "://" in path else str(study_folder(info) / Path(path).expanduser())


def _folder_or_name(model: str, info: ValidationInfo) -> str:
    if "://" in model:
        return model
    folder = study_folder(info) / Path(model).expanduser()
    return str(folder) if folder.is_dir() or model.startswith((".", "~")) else model


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
FilePath = Annotated[Name, AfterValidator(_beside_the_study)]
ModelName = Annotated[Name, AfterValidator(_folder_or_name)]
# A cell's value, which TOML lets the user write as text, a number or a boolean.
Value = Annotated[Name, BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)]

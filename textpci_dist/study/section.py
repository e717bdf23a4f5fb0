"""What all sections of the study file share."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, StringConstraints, ValidationInfo


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def study_folder(info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path.cwd())


def _beside_the_study(path: str, info: ValidationInfo) -> str:
    return str(study_folder(info) / Path(path).expanduser())


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
FilePath = Annotated[Name, AfterValidator(_beside_the_study)]
# A cell's value, which TOML lets the user write as text, a number or a boolean.
Value = Annotated[Name, BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)]

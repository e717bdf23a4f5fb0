"""A corpus of any size in MIMIC-III's layout, written a piece at a time."""

import gzip
from collections.abc import Iterable, Iterator
from importlib.resources import files

import numpy as np
import polars as pl

from textpci_dist.simulate.filler import filler_sentences
from textpci_dist.simulate.patients import draw_patients
from textpci_dist.simulate.phrases import PLANTED, STYLES
from textpci_dist.simulate.writing import noticed, pick, write
from textpci_dist.store.location import Location

# Each category's rows in MIMIC-III 1.4, and its rough mean length in characters.
CATEGORIES = {
    "Nursing/other": (822_497, 800),
    "Radiology": (522_279, 1750),
    "Nursing": (223_556, 1800),
    "ECG": (209_051, 210),
    "Physician ": (141_624, 7100),
    "Discharge summary": (59_652, 9600),
    "Echo": (45_794, 2300),
    "Respiratory ": (31_739, 1350),
    "Nutrition": (9418, 2400),
    "General": (8301, 1550),
    "Rehab Services": (5431, 3100),
    "Social Work": (2670, 2150),
    "Case Management ": (967, 1100),
    "Pharmacy": (103, 2600),
    "Consult": (98, 6000),
}
NOTES_A_PATIENT = 2_083_180 / 46_520
_STYLE_OF = {"ECG": "ECG", "Nursing/other": "Nursing", "Radiology": "Physician"}
_DATE_ONLY = ["Discharge summary", "ECG", "Echo"]
# As in mimic.toml. Nobody dies before the longest stay has ended, so that both true effects are exact.
_BASELINE_DAYS, _GRACE_DAYS, _FIRST_DEATH_DAYS = 3, 2, 25
_PIECE_NOTES = 20_000


def write_corpus(folder: Location, notes: int, seed: int, patients: int | None = None) -> None:
    """Write the tables, and `study.toml`, which runs both analyses on them."""
    rng = np.random.default_rng(seed)
    people = _people(patients or max(1, round(notes / NOTES_A_PATIENT)), rng)
    for name, table in _tables(people, rng).items():
        _write(folder / f"{name}.csv.gz", [table])
    _write(folder / "NOTEEVENTS.csv.gz", _notes(people, notes, rng))
    (folder / "study.toml").write_bytes((files(__package__) / "mimic.toml").read_bytes())


def _write(file: Location, pieces: Iterable[pl.DataFrame]) -> None:
    with file.writing() as stream, gzip.GzipFile("", "wb", 1, stream, mtime=0) as zipped:
        written = 0
        for piece in pieces:
            rows = piece.with_row_index("ROW_ID", written + 1)
            zipped.write(rows.write_csv(include_header=not written, datetime_format="%Y-%m-%d %H:%M:%S").encode())
            written += len(piece)


def _after(start: str | pl.Expr, days: pl.Expr | np.ndarray | float) -> pl.Expr:
    span = days if isinstance(days, pl.Expr) else pl.lit(days)
    return (pl.col(start) if isinstance(start, str) else start) + pl.duration(minutes=(span * 1440).cast(pl.Int64))


def _people(n: int, rng: np.random.Generator) -> pl.DataFrame:
    day = _after(pl.datetime(2120, 1, 1), rng.integers(0, 25_000, n))
    return (
        draw_patients(n, rng, mean_survival=250)
        .with_columns(SUBJECT_ID=pl.int_range(n) + 100_000, HADM_ID=pl.int_range(n) + 1_000_000, day=day)
        .with_columns(ADMITTIME=_after("day", rng.random(n)), follow_up=_after("day", _BASELINE_DAYS + _GRACE_DAYS))
        .with_columns(DISCHTIME=_after("follow_up", pl.col("stay")))
    )


def _tables(people: pl.DataFrame, rng: np.random.Generator) -> dict[str, pl.DataFrame]:
    keys, n = ["SUBJECT_ID", "HADM_ID"], len(people)
    years = pl.when(pl.col("age") > 89).then(300).otherwise(pl.col("age") + 0.5)
    death = _after("follow_up", pl.col("death") + _FIRST_DEATH_DAYS).dt.truncate("1d")
    drug = pl.when("treated").then(pl.lit("Alteplase")).otherwise(pl.lit("Acetaminophen"))
    codes = {"fibrillation": "42731", "dementia": "29420", "anemia": "2859", "frailty": "797"}
    return {
        "PATIENTS": people.select(
            "SUBJECT_ID",
            GENDER="sex",
            DOB=_after("day", -(years * 365.25).floor()),
            DOD=pl.when(pl.col("death") < 365).then(death),
        ),
        "ADMISSIONS": people.select(
            *keys, "ADMITTIME", "DISCHTIME", DEATHTIME=None, ADMISSION_TYPE=pl.lit("EMERGENCY")
        ),
        "PRESCRIPTIONS": people.select(
            *keys, STARTDATE=_after("day", _BASELINE_DAYS + rng.integers(_GRACE_DAYS, size=n)), DRUG=drug
        ),
        "DIAGNOSES_ICD": pl.concat(
            people.filter(name).select(*keys, ICD9_CODE=pl.lit(code)) for name, code in codes.items()
        ),
    }


def _notes(people: pl.DataFrame, total: int, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    rows, lengths = np.array(list(CATEGORIES.values())).T
    for first in range(0, total, _PIECE_NOTES):
        n = min(_PIECE_NOTES, total - first)
        kind = rng.choice(len(rows), n, p=rows / rows.sum())
        notes = people[rng.integers(len(people), size=n)].with_columns(CATEGORY=pl.Series(list(CATEGORIES))[kind])
        category = pl.col("CATEGORY")
        late = (notes["CATEGORY"] == "Discharge summary") | pl.Series(rng.random(n) < 0.02)
        written = pl.when(late).then("DISCHTIME").otherwise(_after("ADMITTIME", rng.random(n) * (_BASELINE_DAYS - 1)))
        timed = ~category.is_in(_DATE_ONLY)
        yield notes.select(
            "SUBJECT_ID",
            HADM_ID=pl.when(timed | pl.Series(rng.random(n) < 0.7)).then("HADM_ID"),
            CHARTDATE=written.dt.date(),
            CHARTTIME=pl.when(timed).then(written),
            STORETIME=pl.when(timed & (category != "Radiology")).then(_after(written, rng.exponential(0.03, n))),
            CATEGORY="CATEGORY",
            DESCRIPTION=pl.lit("Report"),
            CGID=pl.when(timed).then(pl.Series(rng.integers(14_000, 14_500, n))),
            ISERROR=pl.when(pl.Series(rng.random(n) < 0.0005)).then(1),
            TEXT=_texts(notes, late, lengths[kind], rng),
        )


def _texts(notes: pl.DataFrame, late: pl.Series, mean_length: np.ndarray, rng: np.random.Generator) -> pl.Series:
    n = len(notes)
    # After treatment, what a note says follows the outcome.
    affirms = np.where(late, notes["stay"] > 10, noticed(notes["fibrillation"], rng))
    rhythm = pl.coalesce(
        pl.when(pl.col("CATEGORY") == category).then(write(STYLES[style], affirms, rng))
        for category, style in _STYLE_OF.items()
    )
    history = [
        pl.when(pl.Series(rng.random(n) < 0.5)).then(write(style, notes[name], rng)) for name, style in PLANTED.items()
    ]
    opening = notes.select(pl.concat_str([*history, rhythm], separator="\n", ignore_nulls=True)).to_series()

    sentences = filler_sentences(5 * n, rng)
    wanted = mean_length * rng.lognormal(-0.125, 0.5, n) - opening.str.len_chars().to_numpy()
    counts = np.maximum(1, np.round(wanted / (np.mean(sentences.str.len_chars().to_numpy()) + 1))).astype(int)
    body = pl.DataFrame({"note": np.repeat(np.arange(n), counts), "sentence": pick(sentences, counts.sum(), rng)})
    return (
        opening + "\n\n" + body.group_by("note", maintain_order=True).agg(pl.col("sentence").str.join(" "))["sentence"]
    )

"""Names are planted wherever users leave them. None may reach a file that is passed on, or the terminal."""

import re

import numpy as np
import polars as pl
import pytest

from tests.support import changed, survival_frame, write_study
from textpci_dist.cli import main
from textpci_dist.privacy.settings import shareable_condition
from textpci_dist.privacy.words import standing

# Each predicts both the treatment and death.
IN_NOTES = {
    "okonkwo": "Discussed with daughter Ada Okonkwo.",
    "zebrowski": "ZEBROWSKI CALLED.",
    "oyelaran": "Spoke to oyelaran again.",
    "baker": "Mrs. Baker visited. Baker agrees.",
    "rose": "Rose is next of kin.",
    "tqvist12": "Write to tqvist12@example.org today.",
    "x4417": "Call x4417.",
}
CLINICAL = {
    "anaplastic": "Anaplastic.",
    "hodgkin": "Hodgkin lymphoma.",
    "gleason": "Gleason high.",
    "her2": "HER2 high.",
}
FILLER = ["stable", "alert", "eating", "walking", "asleep", "calm", "talking", "comfortable"]
IN_THE_STUDY = ["kowalski", "1951-03-02", "77412093", "fitzgerald", "lindqvist", "abernathy", "wojcik", "4711.25"]
STUDY = {
    "subgroups": ["last_name <> 'Kowalski' AND age > 60"],
    "patients": {
        "path": "lindqvist/patients.csv",
        "covariates": ["age", "dose", "surgeon"],
        "include": ["last_name <> 'Kowalski'", "born <> '1951-03-02'", "acct <> 77412093 -- Wojcik", "age >= 18"],
    },
    "treatment": {"column": "a"},
    "outcome": {"time": "days", "event": "died"},
    "notes": {"path": "lindqvist/notes.csv", "all_pre_treatment": True},
    "confounders": {"stop_words": ["fitzgerald"], "ban": ["Wojcik"], "repeats": 1, "propensity": "logistic"},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng, row = tmp_path_factory.mktemp("planted"), np.random.default_rng(0), pl.int_range(pl.len())
    phrases = [*IN_NOTES.values(), *CLINICAL.values()]
    group = np.arange(1200) // 40
    marked = pl.Series(group < len(phrases))
    frame = survival_frame().select(
        "age",
        patient_id=row,
        a=pl.when(marked).then(row % 8 > 0).otherwise(row % 4 == 0),
        days=pl.when(marked).then(pl.Series(rng.uniform(1, 60, 1200))).otherwise("days"),
        died=marked | pl.col("died"),
        last_name=pl.when(row == 900).then(pl.lit("Kowalski")).otherwise(pl.lit("Fitzgerald")),
        born=pl.when(row == 901).then(pl.lit("1951-03-02")).otherwise(pl.lit("1950-06-07")),
        acct=77412093 + row - 902,
        dose=pl.when(row == 903).then(4711.25).otherwise(0),
        surgeon=pl.Series(["Abernathy", "Wojcik"]).gather(np.arange(1200) % 3 // 2),
        text=pl.Series(
            [
                f"{' '.join(rng.choice(FILLER, rng.integers(3, 30)))}. {phrases[own] if own < len(phrases) else ''}"
                for own in group
            ]
        ),
    )
    (folder / "lindqvist").mkdir()
    frame.drop("text").write_csv(folder / "lindqvist/patients.csv")
    frame.select("patient_id", "text").write_csv(folder / "lindqvist/notes.csv")
    return folder


def shareable_text(out):
    files = [
        file for file in out.rglob("*") if file.is_file() and "private" not in file.parts and file.suffix != ".pdf"
    ]
    return " ".join(file.read_text() for file in files)


def leaks(text):
    return [word for word in [*IN_NOTES, *IN_THE_STUDY] if re.search(rf"(?i)(?<![a-z0-9+/]){word}(?![a-z0-9+/])", text)]


def test_run_and_check(shared_ray, folder, capfd):
    study, out = write_study(folder, STUDY), folder / "out"
    assert (main(["check", str(study)]), main(["run", str(study), "--out", str(out)])) == (0, 0)
    shown = shareable_text(out)
    assert leaks(shown + str(capfd.readouterr())) == []
    assert "age &gt;= 18" in shown

    terms, key = pl.read_csv(out / "terms.csv")["term"], pl.read_csv(out / "private/withheld.csv")
    assert "text:withheld" in (out / "figures/confounders_balance.svg").read_text()
    assert {f"text:{word}" for word in CLINICAL} <= set(terms)
    # The extension is dropped as debris, and is no term at all.
    withheld = key.filter(pl.col("label").is_in(terms.implode()))["original"]
    assert {f"text:{word}" for word in IN_NOTES} - set(withheld) == {"text:x4417"}

    estimates = (out / "estimates.csv").read_text()
    (copy := out / "private/study_as_run.toml").write_text('release = ["rose"]\n' + copy.read_text())
    assert main(["run", str(copy), "--out", str(out)]) == 0
    assert (leaks(shareable_text(out)), (out / "estimates.csv").read_text()) == (["rose"], estimates)


def test_sweep(shared_ray, folder, capfd):
    axes = {"confounders.stop_words": [["fitzgerald"]], "notes.path": ["lindqvist/notes.csv", "lindqvist/wojcik.csv"]}
    study = write_study(folder, changed(STUDY, subgroups=None) | {"sweep": axes}, "sweep.toml")
    assert main(["sweep", str(study), "--out", str(folder / "grid")]) == 0
    assert "No table file" in (shown := shareable_text(folder / "grid"))
    assert leaks(shown + str(capfd.readouterr())) == []


def test_init_and_a_faulty_check(folder, capfd):
    assert main(["init", str(folder / "lindqvist"), "--out", str(draft := folder / "lindqvist/draft.toml")]) == 0
    assert leaks(draft.read_text() + str(capfd.readouterr()).replace(str(draft), "")) == []
    assert main(["check", str(write_study(folder, changed(STUDY, treatment={"column": "last_name"}), "bad.toml"))]) == 2
    assert leaks(capfd.readouterr().err.replace("lindqvist/patients.csv", "")) == []


@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        ("cancer_type = 'LGG' AND sex IN ('F', 'male')", None),
        ("creatinine BETWEEN 0.5 AND 1.25 AND seen >= '2015-01-01' AND year = 2016", None),
        ("x <> 'Nguyen' AND y <> 'LEE' AND z <> 'O''Neil'", "x <> [withheld] AND y <> [withheld] AND z <> [withheld]"),
        ("x > '1951-03-02' OR y <> 4417 OR z = '1950-01-01'", "x > [withheld] OR y <> [withheld] OR z = [withheld]"),
        ("Key <> 7 /* a relative */", "Key <> [withheld]"),
    ],
)
def test_a_literal_shows_only_if_it_cannot_single_anyone_out(sql, shown):
    assert shareable_condition(sql, (), "key") == (shown or sql)
    assert shareable_condition(sql, [sql.lower()], "key") == sql


def test_codes_are_safe_and_extensions_are_not():
    assert {standing(word) for word in ("pT3a", "IDH1", "ki67", "1p19q", "brca2", "pT3N1M0")} == {"safe"}
    assert "safe" not in {standing(word) for word in ("x4417", "ext12", "smith12", "jdoe7", "a123456", "lee12")}

"""Names are planted wherever users leave them. None may reach a file that is passed on, or the terminal."""

import re

import numpy as np
import polars as pl
import pytest

from tests.support import changed, proxy_frame, survival_frame, write_study
from textpci_dist import find_confounders, run
from textpci_dist.cli import main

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


def leaks(text, planted=(*IN_NOTES, *IN_THE_STUDY)):
    return [word for word in planted if re.search(rf"(?i)(?<![a-z0-9+/]){word}(?![a-z0-9+/])", text)]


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


PEOPLE = ["Dr Oyelaran", "Dr Ahmed", "Virtanen, Aino", "Иванова", "王伟", "Dr Lynch"]
BY_VALUE = {
    "patients": {
        "path": "patients.csv",
        "covariates": ["looked_after", "stage"],
        "include": ["bed <> 'KT17'", "stage <> 'IVB'", "who <> 'JKS'"],
    },
    "treatment": {"column": "team", "treated": "Okonkwo", "control": "surgery"},
    "outcome": {"column": "y"},
    "notes": {"path": "notes.csv", "category": "kind", "all_pre_treatment": True},
    "proximal": {
        "condition": "smoking",
        "w": [{"categories": ["Zebrowski clinic"], "pattern": r"smok\w+"}],
        "z": [{"categories": ["Nursing"], "pattern": r"smok\w+|abernathy"}],
        "bootstraps": 0,
    },
}
HIDDEN = [
    "oyelaran",
    "ahmed",
    "virtanen",
    "иванова",
    "王伟",
    "lynch",
    "kt17",
    "jks",
    "okonkwo",
    "zebrowski",
    "abernathy",
]


@pytest.fixture(scope="module")
def named_values(tmp_path_factory):
    """Tables with names among their values, in columns whose own names give no hint of it."""
    folder, row = tmp_path_factory.mktemp("values"), pl.int_range(600)
    frame = proxy_frame(600).with_columns(
        patient_id=row,
        looked_after=pl.Series(PEOPLE * 100),
        stage=pl.Series(["IIIA", "IA", "IIB", "IIIA", "IVB"] * 120),
        bed=pl.format("KT{}", row),
        who=pl.when(row == 3).then(pl.lit("JKS")).otherwise(pl.lit("none")),
        team=pl.col("a").replace_strict({1: "Okonkwo", 0: "surgery"}),
    )
    frame.write_csv(folder / "patients.csv")
    pl.concat(
        frame.select("patient_id", kind=pl.lit(kind), text=pl.col(proxy).replace_strict({1: yes, 0: "She is well."}))
        for kind, proxy, yes in (("Zebrowski clinic", "w", "She smokes."), ("Nursing", "z", "She is a smoker."))
    ).write_csv(folder / "notes.csv")
    return folder


def test_categories_arms_and_kinds_of_note_are_judged_by_their_values(shared_ray, named_values, capfd):
    study, out = write_study(named_values, BY_VALUE), named_values / "out"
    assert (main(["check", str(study)]), main(["run", str(study), "--out", str(out)])) == (0, 0)
    shown = shareable_text(out) + str(capfd.readouterr())
    assert leaks(shown, HIDDEN) == []
    for ordinary in ("stage: iiia", "stage <> 'IVB'", "(withheld 1) vs surgery", "z1 (Nursing)", r"“smok\w+”"):
        assert ordinary in shown
    assert r"[withheld]\w" not in shown
    key = dict(pl.read_csv(out / "private/withheld.csv").select("label", "original").rows())
    assert sorted(key.values()) == sorted([*map(str.lower, PEOPLE), "Okonkwo"])

    estimates = pl.read_csv(out / "estimates.csv")
    study = write_study(named_values, BY_VALUE | {"release": ["Okonkwo", "zebrowski"]})
    released = run(study, out, progress=False).estimates
    assert leaks(shareable_text(out), HIDDEN) == ["okonkwo", "zebrowski"]
    assert released["comparison"][0] == "Okonkwo vs surgery"
    assert released["estimate"].to_list() == estimates["estimate"].to_list()


def test_nor_do_those_values_reach_a_sweep_a_draft_or_an_error(shared_ray, named_values, capfd):
    axes = {
        "treatment.treated": ["Okonkwo", "Dr Ahmed"],
        "design": {"virtanen": {"proximal.w.1.categories": ["Lynch"]}, "usual": {"seed": 1}},
    }
    study = write_study(named_values, BY_VALUE | {"sweep": axes}, "sweep.toml")
    assert main(["sweep", str(study), "--out", str(named_values / "grid")]) == 0
    assert pl.read_csv(named_values / "grid/sweep.csv")["error"].count() == 3
    tables = [str(named_values / name) for name in ("patients.csv", "notes.csv")]
    assert main(["init", *tables, "--out", str(draft := named_values / "draft.toml")]) == 0
    faulty = changed(BY_VALUE, treatment={"column": "looked_after"}, patients={"covariates": []})
    assert main(["check", str(write_study(named_values, faulty, "bad.toml"))]) == 2
    assert '"IIIA"' in draft.read_text()
    assert leaks(shareable_text(named_values / "grid") + draft.read_text() + str(capfd.readouterr()), HIDDEN) == []


def test_a_withheld_level_can_still_be_banned_and_forced():
    frame = survival_frame().with_columns(seen_with=pl.Series(["Oyelaran", "Oyelaran", "Virtanen", "Иванова"] * 300))
    arguments = {"treatment": "a", "time": "days", "event": "died", "candidates": ["seen_with"], "repeats": 1}
    terms = find_confounders(frame, **arguments, ban=["seen_with=virtanen"], force=["seen_with=Иванова"]).terms
    assert terms.select("term", "forced").rows() == [("seen_with=(withheld 3)", True)]

import pytest

from tests.support import TEXT_STUDY, changed, write_study
from textpci_dist import InputError
from textpci_dist.study.loading import load_study


def test_paths_and_model_folders_are_relative_to_the_study(tmp_path):
    (tmp_path / "model").mkdir()
    settings = changed(TEXT_STUDY, proximal={"w": [{"categories": ["Clinic"], "model": "model"}]})
    study = load_study(write_study(tmp_path, settings))
    assert study.patients.path == str(tmp_path / "patients.csv")
    assert study.proximal.w[0].model == str(tmp_path / "model")
    assert study.proximal.z[0].model == "google/flan-t5-small"


def test_all_faults_are_reported_at_once_with_suggestions(tmp_path):
    settings = changed(
        TEXT_STUDY,
        patients={"covariats": ["age"]},
        proximal={"bootstraps": -1, "w": [{"modle": "x"}]},
        treatment=None,
    )
    with pytest.raises(InputError) as error:
        load_study(write_study(tmp_path, settings))
    for expected in ("mean 'covariates'", "`proximal.bootstraps`", "`proximal.w[1].modle`. Did you mean 'model'"):
        assert expected in str(error.value)
    assert "`treatment` is missing" in str(error.value)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"proximal": {"z": [{"categories": [" CLINIC", "Echo"], "model": "m"}]}}, "one note could feed both"),
        ({"proximal": {"z": [{"model": "m"}]}}, "one note could feed both"),
        ({"proximal": {"z": [{"categories": ["A"], "model": m} for m in "mn"]}}, "one note could feed both"),
        ({"proximal": {"w": [{"column": "a1"}, {"column": "a2"}]}}, "at least as many"),
        ({"proximal": {"w": [{"column": "w", "model": "m"}]}}, "reads no notes"),
        ({"proximal": {"condition": None}}, "name the `condition`"),
        ({"proximal": {"prompt": "Is it {condition}?"}}, "write {text} once"),
        ({"proximal": {"odds_ratio_bounds": [2, 1]}}, "low < high"),
        ({"notes": {"time": None}}, "all_pre_treatment = true"),
        ({"notes": {"all_pre_treatment": True}}, "not both"),
        ({"notes": {"gap_days": -1}}, "notes.gap_days"),
        ({"notes": {"category": "text"}}, "different columns"),
        ({"notes": None}, r"needs a \[notes\] section"),
        ({"patients": {"index_time": None}}, "patients.index_time"),
        ({"patients": {"covariates": ["age", "Y"]}}, "one role"),
        ({"patients": {"covariates": "age"}}, "square brackets"),
    ],
)
def test_a_study_that_cannot_be_right_is_refused(tmp_path, sections, message):
    with pytest.raises(InputError, match=message):
        load_study(write_study(tmp_path, changed(TEXT_STUDY, **sections)))


def test_unreadable_study_files_are_named(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        load_study(tmp_path / "study.toml")
    (tmp_path / "study.toml").write_text("seed = \n")
    with pytest.raises(InputError, match=r"not valid TOML.*line 1"):
        load_study(tmp_path / "study.toml")

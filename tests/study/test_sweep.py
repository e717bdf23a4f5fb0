import pytest

from tests.support import TEXT_STUDY, write_study
from textpci_dist import InputError
from textpci_dist.study.loading import StudyFile, load_study
from textpci_dist.study.sweep import cells_of


def cells(folder, grid):
    return cells_of(StudyFile.read(write_study(folder, TEXT_STUDY | {"sweep": grid})))


def test_axes_of_values_and_of_named_settings(tmp_path):
    streams = {
        "echo": {"proximal.w.1.categories": ["Echo"]},
        "clash": {"proximal": {"z": {"1": {"categories": ["Clinic"]}}}},
    }
    grid = cells(tmp_path, {"seed": [3, 4], "proximal": {"odds_ratio_bounds": [[1, 9]]}, "streams": streams})
    assert [list(cell.labels.values()) for cell in grid] == [
        [seed, "[1, 9]", name] for seed in "34" for name in streams
    ]
    study = grid[2].study
    assert (study.seed, study.proximal.odds_ratio_bounds, study.proximal.w[0].categories) == (4, (1, 9), ("Echo",))
    assert "one note could feed both" in str(grid[1].study)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"proximal.bootstrap": [1]}, "Did you mean 'bootstraps'"),
        ({"seed": 1}, "must be a list"),
        ({"seed": []}, "must be a list"),
        ({"seed": [1, 1]}, "twice"),
        ({"proximal.w.2.model": ["m"]}, "has no '2'"),
        ({"seed": list(range(101)), "notes.gap_days": list(range(100))}, "limit is 10,000"),
    ],
)
def test_faulty_grids(tmp_path, grid, message):
    with pytest.raises(InputError, match=message):
        cells(tmp_path, grid)


def test_run_refuses_a_sweep(tmp_path):
    with pytest.raises(InputError, match="textpci sweep"):
        load_study(write_study(tmp_path, TEXT_STUDY | {"sweep": {"seed": [1]}}))


def test_the_posters_grid_is_a_valid_sweep(request):
    grid = cells_of(StudyFile.read(request.config.rootpath / "studies" / "poster_mimic3.toml"))
    assert len({cell.study.model_dump_json() for cell in grid}) == 48

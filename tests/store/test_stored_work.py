"""A folder of finished work, after an upgrade, damage or a change to its inputs."""

import json
import random
import shutil
import tarfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.cluster.rig import finished_work
from tests.support import results_of
from textpci_dist import InputError, pipeline, run
from textpci_dist.features import scoring
from textpci_dist.labelling.scores import ScoreStore
from textpci_dist.store import keys
from textpci_dist.store.location import Location

STAGES = ("notes", "echoes", "passages", "terms", "scores", "results")


def unpack_format_1(folder):
    """A study with both analyses, and under `out` all that commit b72415e wrote for it."""
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / "study.toml", folder / "out"


@pytest.fixture(scope="module")
def upgraded(shared_ray, tmp_path_factory):
    study, out = unpack_format_1(tmp_path_factory.mktemp("upgraded"))
    released = pl.read_csv(out / "estimates.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "ScoringJob", None)
        return study, released, run(study, out, progress=False)


@pytest.fixture
def copy(upgraded, tmp_path):
    folder = shutil.copytree(upgraded[0].parent, tmp_path / "copy")
    return folder / "study.toml", folder / "out"


def test_a_folder_of_format_1_resumes_with_no_prompt_scored_again(upgraded):
    study, released, results = upgraded
    # The changelog says why verdicts, matched pairs and the terms differ.
    same = (pl.col("method") != "matching") & ~pl.col("adjustment").str.contains("union|intersect")
    keys, numbers = ["analysis", "method", "adjustment", "estimand"], ["estimate", "se", "ci_low", "ci_high", "n"]
    now = released.filter(same).select(keys).join(results.estimates, keys, maintain_order="left")
    assert_frame_equal(now.select(numbers), released.filter(same).select(numbers), rel_tol=1e-9, abs_tol=0)
    assert len(finished_work(study.parent / "out", "scores")) == 1
    # Nobody knows which libraries made those scores, so today's are not credited with them.
    assert json.loads((study.parent / "out/manifest.json").read_text())["models"]["w1 (Clinic)"]["scored_with"] == []


def flip_a_bit(content, rng):
    damaged = bytearray(content)
    if damaged:
        damaged[rng.randrange(len(damaged))] ^= 1 << rng.randrange(8)
    return damaged


@pytest.mark.parametrize("damage", [lambda content, rng: b"", flip_a_bit], ids=["emptied", "flipped"])
@pytest.mark.slow
def test_damage_to_every_private_file_changes_no_estimate(upgraded, copy, capsys, damage):
    (study, out), rng = copy, random.Random(0)
    for file in filter(Path.is_file, sorted((out / "private").rglob("*"))):
        file.write_bytes(damage(file.read_bytes(), rng))
    # The scores are made again, and float32 rounds differently with each processor and kernel.
    assert_frame_equal(results_of(study, out).estimates, upgraded[2].estimates, rel_tol=1e-5)
    said = capsys.readouterr().err
    assert [stage for stage in STAGES if f"again in {out}/private/{stage}" not in said] == []
    results_of(study, out)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("pattern", ["notes/*/index", "notes/*/shard-*", "passages/*", "results/*"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:-9])])
def test_one_lost_or_truncated_piece_is_all_that_is_made_again(upgraded, copy, capsys, pattern, damage):
    study, out = copy
    before = finished_work(out, *STAGES)
    damage(file := next((out / "private").glob(f"{pattern}.parquet.sha256")).with_suffix(""))
    assert_frame_equal(results_of(study, out).estimates, upgraded[2].estimates, check_exact=True)
    assert capsys.readouterr().err == f"Making 1 damaged or missing file(s) again in {file.parent}.\n"
    assert {path.parent for path, _ in finished_work(out, *STAGES).items() - before.items()} == {file.parent}


def test_a_truncated_score_file_is_dropped_with_or_without_its_checksum(tmp_path):
    store = ScoreStore(Location.of(tmp_path))
    for has_checksum in (True, False):
        store.add(["a"], [0.25])
        (file,) = tmp_path.glob("*.parquet")
        file.write_bytes(file.read_bytes()[:-9])
        if not has_checksum:
            next(tmp_path.glob("*.sha256")).unlink()
        assert (store.lookup(["a"]).item(), list(tmp_path.iterdir())) == (None, [])


def test_notes_cut_short_after_their_hashing_give_an_error_and_then_the_right_result(upgraded, copy, monkeypatch):
    study, out = copy
    notes = study.with_name("notes.csv")
    shutil.rmtree(out / "private/notes")
    whole, store_notes = notes.read_bytes(), pipeline.ingest.store_notes

    def while_cut_short(*arguments):
        pl.read_csv(whole).filter(pl.col("id").str.len_chars() < 4).write_csv(notes)
        try:
            return store_notes(*arguments)
        finally:
            notes.write_bytes(whole)

    with monkeypatch.context() as patch:
        patch.setattr(pipeline.ingest, "store_notes", while_cut_short)
        with pytest.raises(InputError, match="changed during the run"):
            results_of(study, out)
    assert finished_work(out, "notes") == {}
    assert_frame_equal(results_of(study, out).estimates, upgraded[2].estimates, check_exact=True)


@pytest.mark.parametrize("name", ["patients.csv", "notes.csv"])
def test_an_input_that_is_rewritten_late_in_a_run_stops_it(copy, monkeypatch, name):
    (study, out), estimate = copy, pipeline.estimate

    def after_a_write(*arguments):
        study.with_name(name).write_bytes(study.with_name(name).read_bytes())
        return estimate(*arguments)

    monkeypatch.setattr(pipeline, "estimate", after_a_write)
    with pytest.raises(InputError, match="changed during the run"):
        run(study, out, progress=False)


@pytest.mark.parametrize(
    ("changed", "redone"),
    [
        ("pipeline.py", {}),
        ("analyses/proximal/section.py", {}),
        ("features/terms.py", {}),
        ("text/data/cues.txt", {"echoes": 1, "passages": 1, "terms": 1, "results": 1}),
        ("labelling/passages.py", {"passages": 1}),
        ("stats/iv.py", {"results": 2}),
        ("numba", {"results": 1}),
        ("scikit-learn", {"results": 2}),
        ("torch", {}),
        ("polars", {"notes": 2, "echoes": 1, "passages": 1, "terms": 1, "results": 2}),
    ],
)
def test_a_change_to_code_or_a_library_redoes_only_what_depends_on_it(copy, monkeypatch, changed, redone):
    (study, out), read_text, versions = copy, Path.read_text, keys.versions
    edited = Path(pipeline.__file__).parent / changed
    assert edited.exists() or versions([changed])
    monkeypatch.setattr(Path, "read_text", lambda file, encoding: read_text(file, encoding) + "\n#" * (file == edited))
    monkeypatch.setattr(
        keys, "versions", lambda names: {k: v + "+1" * (k == changed) for k, v in versions(names).items()}
    )
    before = finished_work(out, *STAGES)
    keys.code_of.cache_clear()
    try:
        results_of(study, out)
    finally:
        keys.code_of.cache_clear()
    added = {stage: len(finished_work(out, stage).keys() - before.keys()) for stage in STAGES}
    assert added == dict.fromkeys(STAGES, 0) | redone

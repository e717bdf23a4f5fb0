"""The scispaCy path, on real spaCy pipelines. No scispaCy model is part of the tests."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import polars as pl
import pytest
import spacy

from tests.support import clinical_pipeline
from textpci_dist import InputError
from textpci_dist.text.entities import EntityLemmas, pipeline_revision

HAS_SCISPACY = find_spec("scispacy") is not None


@pytest.fixture
def trained_pipeline():
    folder = os.environ.get("TEXTPCI_SPACY_MODEL")
    if not folder:
        assert not os.environ.get("CI"), "CI must set TEXTPCI_SPACY_MODEL"
        pytest.skip("set TEXTPCI_SPACY_MODEL to the folder of a trained pipeline, such as en_core_web_sm")
    return next(Path(folder).rglob("config.cfg")).parent


def test_only_entities_count_and_as_their_lemmas(tmp_path):
    extract = EntityLemmas(str(clinical_pipeline(tmp_path)), abbreviations=False)
    notes = pl.Series(["He smoked and has heart failure\nWalks a dog", "", "word " * 300_000 + "dementia"])
    assert extract(notes).to_list() == ["smoke\nheart failure", "", "dementia"]


def test_a_trained_pipeline_gives_the_same_entities_without_its_parser(trained_pipeline, tmp_path):
    lines = ["Two Americans flew from Boston to the United Nations", "They spent three weeks in Kenya"]
    expected = [
        " ".join(token.lemma_ for token in found) for line in lines for found in spacy.load(trained_pipeline)(line).ents
    ]
    assert "three week" in expected

    # As scispaCy's models are published.
    folder = shutil.copytree(trained_pipeline, tmp_path / "model")
    config = (folder / "config.cfg").read_text()
    assert "include_static_vectors = false" in config
    config = config.replace("include_static_vectors = false", 'include_static_vectors = "False"', 1)
    config = config.replace("include_static_vectors = false", "include_static_vectors = ${vars.include_static_vectors}")
    assert "${vars." in config
    (folder / "config.cfg").write_text(config + '\n[vars]\ninclude_static_vectors = "False"\n')
    extract = EntityLemmas(str(folder), abbreviations=False)
    assert extract(pl.Series(["\n".join(lines)])).item().split("\n") == expected
    assert pipeline_revision(str(folder)) != pipeline_revision(str(trained_pipeline))


def test_a_missing_model_gives_the_install_command():
    with pytest.raises(InputError, match=r"pip install --no-deps https://\S+en_core_sci_md-0.5.4"):
        EntityLemmas("en_core_sci_md", abbreviations=False)


def test_a_pipeline_without_entities_is_refused(tmp_path):
    spacy.blank("en").to_disk(tmp_path)
    with pytest.raises(InputError, match="no component that finds entities"):
        EntityLemmas(str(tmp_path), abbreviations=False)


@pytest.mark.skipif(HAS_SCISPACY, reason="the scispacy extra is installed")
def test_abbreviations_need_the_extra(tmp_path):
    with pytest.raises(InputError, match=r"pip install '\.\[scispacy\]'"):
        EntityLemmas(str(clinical_pipeline(tmp_path)), abbreviations=True)


@pytest.mark.skipif(not HAS_SCISPACY, reason="needs the scispacy extra: make test-scispacy")
def test_an_abbreviation_is_expanded_within_the_note_that_defines_it(tmp_path):
    extract = EntityLemmas(str(clinical_pipeline(tmp_path)), abbreviations=True)
    notes = pl.Series(["Known heart failure (HF) since spring\nHF is worse", "HF is worse"])
    assert extract(notes).to_list() == ["heart failure\nheart failure\nheart failure", "HF"]

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from textpci_dist.analyses.confounders.settings import Confounders
from textpci_dist.analyses.confounders.term_matrix import term_matrix

RNG = np.random.default_rng(0)
DOCUMENTS = [[f"w{word}" for word in RNG.zipf(1.4, 25)] for _ in range(120)]
PATIENTS = pl.Series([f"p{i}" for i in range(120)])
COUNTS = pl.DataFrame({"patient": PATIENTS, "term": DOCUMENTS}).explode("term").group_by("patient", "term").len("count")


def matrix(forced=(), banned=(), **settings):
    shards = COUNTS.group_by(pl.col("patient").str.tail(1))
    return term_matrix(lambda: (part for _, part in shards), PATIENTS[:100], Confounders(**settings), forced, banned)


def test_weights_equal_scikit_learns_for_the_cohort_alone():
    vectoriser = TfidfVectorizer(analyzer=list, min_df=5, max_df=0.7)
    expected, terms = vectoriser.fit_transform(DOCUMENTS[:100]), matrix(max_document_frequency=0.7)
    assert terms.names == [f"text:{name}" for name in vectoriser.get_feature_names_out()]
    assert terms.x.toarray() == pytest.approx(expected.toarray(), abs=1e-12)


def test_the_commonest_terms_are_kept_with_the_forced_and_without_the_banned():
    assert matrix(["w9"], ["w2"], max_terms=2).names == ["text:w1", "text:w3", "text:w9"]

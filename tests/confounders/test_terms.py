import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from textpci_dist.analyses.confounders.settings import Confounders
from textpci_dist.analyses.confounders.templates import template_wording
from textpci_dist.analyses.confounders.term_matrix import term_matrix

RNG = np.random.default_rng(0)
DOCUMENTS = [[f"w{word}" for word in RNG.zipf(1.4, 25)] for _ in range(120)]
PATIENTS = pl.Series([f"p{i}" for i in range(120)])
COUNTS = pl.DataFrame({"patient": PATIENTS, "term": DOCUMENTS}).explode("term").group_by("patient", "term").len("count")
COUNTS = COUNTS.with_columns(value=pl.lit(None, pl.Float64))


def matrix(forced=(), banned=(), **settings):
    shards = [part for _, part in COUNTS.group_by(pl.col("patient").str.tail(2))]
    return term_matrix(lambda work: map(work, shards), PATIENTS[:100], Confounders(**settings), forced, banned)


def test_weights_equal_scikit_learns_for_the_cohort_alone():
    vectoriser = TfidfVectorizer(analyzer=list, min_df=5, max_df=0.7)
    expected, terms = vectoriser.fit_transform(DOCUMENTS[:100]), matrix(max_document_frequency=0.7)
    assert terms.names == [f"text:{name}" for name in vectoriser.get_feature_names_out()]
    assert terms.x.toarray() == pytest.approx(expected.toarray(), abs=1e-12)


def test_the_commonest_terms_are_kept_with_the_forced_and_without_the_banned():
    assert matrix(["w9"], ["w2"], max_terms=2).names == ["text:w1", "text:w3", "text:w9"]


def test_a_stated_number_is_centred_clipped_and_zero_where_it_is_not_stated():
    values = pl.DataFrame(
        {"patient": PATIENTS[:60], "term": "ef (mean)", "count": 1, "value": [*[20.0, 60.0] * 29, 20, 6000]}
    )
    shard = pl.concat([COUNTS, values], how="vertical_relaxed")
    terms = term_matrix(lambda work: [work(shard)], PATIENTS[:100], Confounders(), (), ())
    assert terms.x[:, [terms.names.index("text:ef (mean)")]].toarray().ravel().tolist() == [-20, 20] * 30 + [0] * 40


def test_many_words_that_come_together_or_from_one_site_are_a_template():
    template, condition, site = RNG.random(500) < 0.2, RNG.random(500) < 0.2, RNG.integers(4, size=500)
    columns = [*[template] * 15, *[condition] * 5, (site == 0) & (RNG.random(500) < 0.5), *[np.ones(500)] * 15]
    x, order = sparse.csr_array(np.column_stack(columns).astype(float)), np.arange(500)
    assert np.flatnonzero(template_wording(x, order, None)).tolist() == [*range(15)]
    assert np.flatnonzero(template_wording(x, order, site)).tolist() == [*range(15), 20]

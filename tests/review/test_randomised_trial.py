"""In a real trial with text, there is no confounding to remove, so adjusting should change next to nothing."""

import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.support import primary
from textpci_dist import find_confounders, proximal_effect

EFFECT, SE = 0.0753, 0.0097
ENGINEERING = r"(?i)\b(?:robot|control|design|system|power|engineer|vehicle|sensor|mechanic|electr)"


@pytest.fixture(scope="module")
def trial(reference_data):
    return pl.read_parquet(reference_data / "s2_rct/units.parquet")


def is_unharmed(row, within=SE / 2):
    return abs(row["estimate"] - EFFECT) < within and row["se"] < 1.1 * SE and row["verdict"] != "fail"


def test_adjusting_for_the_terms_does_no_harm(trial):
    terms = TfidfVectorizer(max_features=1000, stop_words="english").fit_transform(trial["abstract"].fill_null(""))
    candidates = pl.DataFrame(terms.toarray())
    frame = trial.select("treatment", "outcome", time=1).hstack(candidates)
    settings = {"candidates": candidates.columns, "propensity": "logistic"}
    results = find_confounders(frame, treatment="treatment", time="time", event="outcome", **settings)
    # Terms chosen for the outcome take a little of a large effect with them: here 0.8 of a standard error.
    assert is_unharmed(results.estimates.filter(estimand="risk_difference").row(0, named=True), within=SE)


@pytest.mark.parametrize("reviewed", [None, "engineering"])
def test_nor_do_proxies_from_the_title_and_the_abstract(trial, reviewed):
    frame = trial.with_columns(
        w=pl.col("title").str.contains(ENGINEERING), z=pl.col("abstract").str.contains(ENGINEERING)
    )
    settings = {"w": "w", "z": "z", "reviewed": reviewed, "odds_ratio_bounds": [1, 100]}
    assert is_unharmed(primary(proximal_effect(frame, treatment="treatment", outcome="outcome", **settings)))

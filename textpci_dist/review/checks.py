"""Whether a review's sample is large enough and random, and whether its labels can be believed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from textpci_dist.checks import MIN_OVERLAP, OVERLAP, REVIEW_SIZE, Check, Diagnostic
from textpci_dist.results import SMALL_COUNT
from textpci_dist.review.coding import Label, Review
from textpci_dist.review.imputation import Prediction
from textpci_dist.stats.balance import overlap
from textpci_dist.stats.linear import residuals, standardised, with_intercept
from textpci_dist.stats.logistic import fit_logistic
from textpci_dist.stats.wald import Z_95

MIN_REVIEWED = 80
# In each arm; with an event; and with other than a label's commonest value.
MIN_OF_A_KIND = 10
# For all the comparisons together. A sample that is plainly not random is far below it.
RANDOMNESS_LEVEL = 0.005
MOST_UNSURE = 0.25
# One-sided p = 0.05, and p = 0.01.
_UNEXPLAINED_Z, _RELATED_Z = 1.645, 2.33

REVIEW_RANDOMNESS = Check(
    "review_randomness",
    "Randomness of the review",
    "deciding",
    "The reviewed patients must stand for everyone. They do not if they were picked, or if hard charts were skipped.",
    "Draw the sample with `textpci review`, and fill in the sheet from the top with no gaps. Write 'unsure' for a "
    "chart that you cannot decide.",
)
LABELS_FIT_NOTES = Check(
    "labels_fit_notes",
    "Labels against the notes",
    "verifying",
    "A label that has nothing to do with what the notes show cannot be the confounder that they measure.",
    "Check a few rows against their charts. If they are right, ask about the condition that the notes were read for.",
)
LABELS_EXPLAIN_NOTES = Check(
    "labels_explain_notes",
    "Confounding left in the notes",
    "verifying",
    "If the labels are the confounder, they explain why the notes go with both the treatment and the outcome.",
    "Have a second reviewer read a share of the charts. If the two agree, the question misses part of the confounder, "
    "such as its severity.",
)
UNSURE_LABELS = Check(
    "unsure_labels",
    "Charts left unsure",
    "verifying",
    "Charts that a reviewer cannot decide are seldom like the rest. The interval spans two ways of treating them.",
    "Give the question a `guide`, and write 'not stated' where the notes are silent.",
)


def size(review: Review, treated: np.ndarray, cases: np.ndarray | None) -> Diagnostic:
    """`cases` marks the events, if there are such."""
    rows = review.labelled if review.labels else review.read
    count, kinds = int(rows.sum()), {"treated": treated[rows].sum(), "controls": (~treated[rows]).sum()}
    if cases is not None:
        kinds |= {"with an event": cases[rows].sum()}
    varied = dict.fromkeys(review.constant, 0)
    for label in review.labels:
        others = label.known.sum() - np.unique(label.first[label.known], axis=0, return_counts=True)[1].max()
        varied[label.name] = max(varied.get(label.name, 0), others)
    kinds |= {f"with other than the commonest value of {name}": others for name, others in varied.items()}
    scarce = [kind for kind, patients in kinds.items() if patients < MIN_OF_A_KIND]
    message = f"At least {MIN_REVIEWED} of the cohort's patients should have a label."
    if scarce and count >= MIN_REVIEWED:
        message = f"Of the reviewed patients, fewer than {MIN_OF_A_KIND} are {scarce[0]}."
    return REVIEW_SIZE(count >= MIN_REVIEWED and not scarce, message, None if 0 < count < SMALL_COUNT else count)


def overlap_given_labels(review: Review, treated: np.ndarray) -> Diagnostic:
    labels = review.first[review.labelled]
    labels = with_intercept(standardised(np.where(np.isnan(labels), np.nanmean(labels, axis=0), labels)))
    share = overlap(fit_logistic(treated[review.labelled], labels, ridge=0.01).logit)
    message = f"The share of the treatment's variance that the labels leave should be at least {MIN_OVERLAP}."
    return OVERLAP(share >= MIN_OVERLAP, message, share)


def randomness(review: Review, watched: Mapping[str, np.ndarray]) -> Diagnostic:
    """Test that the charts that were read are, in all that is `watched`, as their chances would have them."""
    if review.read.all():
        return REVIEW_RANDOMNESS(True, "Every patient was reviewed.")
    tests = [(p, name) for name, values in watched.items() for p in _p_values(values, review.read, review.chance)]
    least, name = min(tests)
    p_value = min(1.0, least * len(tests))
    message = (
        f"The reviewed patients differ most from the rest in {name}. The p-value, corrected for {len(tests)} "
        f"comparisons, should be at least {RANDOMNESS_LEVEL}."
    )
    return REVIEW_RANDOMNESS(p_value >= RANDOMNESS_LEVEL, message, p_value)


def _p_values(values: np.ndarray, read: np.ndarray, chance: np.ndarray) -> Iterator[float]:
    """Test that the sample has its share of the higher values and, for a measurement, of the extreme ones.

    With equal chances the tests are exact. Otherwise a group counts as if it were larger in step with its chances.
    """
    from scipy.stats import hypergeom

    recorded = ~np.isnan(values := values.astype(float))
    values, read, chance = values[recorded], read[recorded], chance[recorded]
    if len(np.unique(values)) > 2:
        low, middle, high = np.quantile(values, [0.2, 0.5, 0.8])
        groups = [values > middle, values > high, values <= low]
    else:
        groups = [values == values.max(initial=-np.inf)]
    for group in groups:
        members = round(len(values) * chance[group].sum() / (chance.sum() or 1))
        count, population = (group & read).sum(), (len(values), members, read.sum())
        yield float(2 * min(hypergeom.cdf(count, *population), hypergeom.sf(count - 1, *population), 0.5))


def unsure(review: Review) -> Iterator[Diagnostic]:
    shares = {label.name: 1 - label.known.sum() / review.read.sum() for label in review.labels}
    if (share := shares[name := max(shares, key=shares.__getitem__)]) * review.read.sum() >= SMALL_COUNT:
        message = f"The share of the charts read that lack an answer on {name} should be at most {MOST_UNSURE}."
        yield UNSURE_LABELS(share <= MOST_UNSURE, message, share)


def labels_fit_notes(
    review: Review, notes: np.ndarray, covariates: np.ndarray, arm_and_outcome: np.ndarray | None
) -> Diagnostic:
    """Test that the `notes` (n, k) predict some label, in patients whom the prediction has not seen.

    Given `arm_and_outcome` (n, 2), a label that goes with both of those will do: it is a confounder that no term holds.
    """
    z = max(_predictability(label, notes, covariates) for label in review.labels)
    confounds = arm_and_outcome is not None and any(_goes_with_both(label, arm_and_outcome) for label in review.labels)
    message = f"The notes should predict at least one label, with a z statistic of {_RELATED_Z} or more."
    if z < _RELATED_Z and confounds:
        message = "The notes predict no label, but one goes with both the treatment and the outcome."
    elif z < _RELATED_Z:
        message += " They do not, so the question looks wrong, unless the sheet's rows were mixed up."
    return LABELS_FIT_NOTES(z >= _RELATED_Z or confounds, message, z)


def _predictability(label: Label, notes: np.ndarray, covariates: np.ndarray) -> float:
    rows = label.known
    given = with_intercept(covariates[rows, : None if 4 * covariates.shape[1] < rows.sum() else 0])
    values, notes = (residuals(columns[rows], given) for columns in (label.first, notes))
    if not (notes := notes[:, notes.std(axis=0) > 1e-9]).size or values.std() < 1e-9:
        return 0.0
    predicted = Prediction.of(standardised(values), np.empty((len(values), 0)), notes).mean
    # Leaving a patient out moves the mean away from them, which would hide a weak tie.
    predicted += standardised(values) / (len(values) - 1)
    correlations = np.mean(standardised(values) * standardised(predicted), axis=0)
    return float(correlations.max() * np.sqrt(len(values) - given.shape[1]))


def _goes_with_both(label: Label, arm_and_outcome: np.ndarray) -> bool:
    values, targets = (standardised(columns[label.known]) for columns in (label.first, arm_and_outcome))
    return bool(np.abs(values.T @ targets).min(axis=1).max() / np.sqrt(len(values)) >= Z_95)


def labels_explain_notes(z: float, fit: Diagnostic) -> Diagnostic:
    """If the labels do not even `fit` the notes, the estimate keeps all the confounding that those show, and fails."""
    check = replace(LABELS_EXPLAIN_NOTES, role="deciding") if fit.verdict == "fail" else LABELS_EXPLAIN_NOTES
    message = (
        "Given the labels, the notes' score should not go with both the treatment and the outcome. The weaker of its "
        f"two z statistics should be under {_UNEXPLAINED_Z}."
    )
    return check(z < _UNEXPLAINED_Z, message, z)

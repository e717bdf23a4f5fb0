"""An analysis's primary estimates, as a chart review corrects them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textpci_dist.checks import REVIEWED, REVIEWER_ERROR, UNWRITTEN_BAND, Diagnostic, events_per_variable
from textpci_dist.estimation.findings import Answer, Effects, Findings, answers_of, bearing_on
from textpci_dist.results import RATIOS, SMALL_COUNT, from_log
from textpci_dist.review import checks
from textpci_dist.review.accuracy import dependence, of_each_reader
from textpci_dist.review.agreement import agreement
from textpci_dist.review.coding import Review
from textpci_dist.review.correction import Correction
from textpci_dist.review.imputation import Imputation
from textpci_dist.review.predictors import Predictors
from textpci_dist.review.reviewer_error import UNWRITTEN, LabelError, WorkingModel, shifted
from textpci_dist.review.sheet_order import sheet_order
from textpci_dist.sample import Sample
from textpci_dist.stats.influence import Effect
from textpci_dist.values.covariates import dummy_coded


@dataclass(frozen=True)
class _Corrected:
    """The effects adjusted for the labels `as_read`, and what it takes to allow for the labels' `error`."""

    as_read: Effects
    model: WorkingModel
    error: LabelError
    has_proxies: bool

    @classmethod
    def of(cls, findings: Findings, sample: Sample, review: Review, known: Predictors) -> Self:
        adjusted = known.matrix(known.covariates, known.terms)
        correction = Correction.of(review, Imputation.of(review.labels, known.key, adjusted, known.rank))
        fitted = findings.estimator.fit(correction.patient, correction.fitting_weight, correction.labels)
        effects = {name: effect and correction.corrected(effect, sample.clusters) for name, effect in fitted.items()}
        # Proxies are kept out of the estimate, but any other score is adjusted for like a term.
        covariates = adjusted if findings.has_proxies else np.hstack([adjusted, known.matrix(known.scores)])
        main = np.column_stack([known.arm_and_outcome, known.joint_score])
        model = WorkingModel.of(correction, main, covariates, sample.clusters)
        return cls(effects, model, LabelError.of(review), findings.has_proxies)

    def effects(self) -> list[Effects]:
        """Return the effects less the bias of the reviewer's errors, as a second reviewer or the proxies show it.

        The first are the estimates. Any others rest on another assumption, and their intervals are spanned too.
        """
        targets = self.model.effects_with_proxies(self.error) if self.has_proxies else [self.model.effect(self.error)]
        return [self.moved_to(target) for target in targets]

    def allowance(self, review: Review) -> str:
        """Return how the reviewer's errors were allowed for, as a methods section would say it."""
        of_columns = [label.name for label in review.labels for _ in label.columns]
        lacking = ", ".join(dict.fromkeys(np.array(of_columns)[~self.error.measured]))
        twice = "The estimate was corrected for the errors that the second readings showed (Fuller, 1987). "
        otherwise = (
            "the proxies served to correct the errors in the label that they measure"
            if self.has_proxies
            else "the labels were taken as true"
        )
        once = f"With too few second readings of {lacking}, {otherwise}."
        return (twice * bool(self.error.measured.any()) + once * bool(lacking)).strip()

    def moved_to(self, after: Effect) -> Effects:
        before = self.model.effect()
        return {name: own and shifted(own, before, after).allowing_for_outliers() for name, own in self.as_read.items()}


def reviewed(findings: Findings, sample: Sample) -> tuple[list[Answer], list[Diagnostic]]:
    """Return the corrected answers, and the checks that bear on them alone."""
    primary, n = findings.answers[0], len(sample.treated)
    adjustment = findings.reviewed_adjustment or primary.adjustment
    review, known = Review.of(sample), Predictors.of(sample, findings.scores, findings.adjusted)
    size = checks.size(review, known.treated, None if sample.cases is None else sample.cases.to_numpy())
    diagnostics = [size, *_on_the_sample(sample, review, known)]
    if size.verdict == "pass":
        corrected = _Corrected.of(findings, sample, review, known)
        effects, *otherwise = corrected.effects()
        if max((review.read & ~label.known).sum() for label in review.labels) >= SMALL_COUNT:
            otherwise += _Corrected.of(findings, sample, Review.of(sample, unsure_is_an_answer=True), known).effects()
        answers = [_spanning(answer, otherwise) for answer in answers_of(effects, REVIEWED, adjustment, n)]
        diagnostics += [*_on_the_labels(sample, review, known, corrected), *_band(answers[0], review, corrected)]
    else:
        own = (one for one in findings.answers if (one.method, one.adjustment) == (primary.method, primary.adjustment))
        answers = answers_of(dict.fromkeys(answer.estimand for answer in own), REVIEWED, adjustment, n)
    w, z = ({name: known.scores[name] for name in dummy_coded(proxies).columns} for proxies in (sample.w, sample.z))
    return answers, [
        *bearing_on(REVIEWED, adjustment, [*diagnostics, *_inherited(findings)]),
        *of_each_reader(known.scores, review.first, review.columns, review.chance),
        *dependence(w, z, review.first, known.matrix(known.covariates)),
    ]


def _on_the_sample(sample: Sample, review: Review, known: Predictors) -> Iterator[Diagnostic]:
    if review.read.any():
        watched = {"the treatment": known.treated, "the outcome": sample.outcome.to_numpy()}
        watched |= {} if sample.event is None else {"the event": sample.event.to_numpy()}
        yield checks.randomness(review, watched | known.scores | known.gaps | known.covariates | known.terms)
    if sample.cases is not None:
        yield events_per_variable(int(sample.cases.sum()), 1 + len(review.columns))


def _on_the_labels(sample: Sample, review: Review, known: Predictors, corrected: _Corrected) -> Iterator[Diagnostic]:
    notes, covariates = known.matrix(known.scores, known.terms), known.matrix(known.covariates)
    yield checks.overlap_given_labels(review, known.treated)
    yield from sheet_order(review, np.column_stack([known.joint_score, notes, known.arm_and_outcome]))
    fit = checks.labels_fit_notes(review, notes, covariates, None if corrected.has_proxies else known.arm_and_outcome)
    yield fit
    if corrected.has_proxies:
        yield checks.labels_explain_notes(corrected.model.confounding_left(corrected.error), fit)
    yield from checks.unsure(review)
    yield REVIEWER_ERROR(None, corrected.allowance(review))
    yield from agreement(sample, review.stands_for)


def _spanning(answer: Answer, others: Sequence[Effects]) -> Answer:
    """Return the answer with an interval that holds the intervals of these other effects too."""
    if answer.effect is None or not others:
        return answer
    effects = [answer.effect, *filter(None, (other[answer.estimand] for other in others))]
    coefficients = [effect.coefficient for effect in effects]
    ends = [*(answer.interval or ()), *(end for coefficient in coefficients for end in coefficient.interval)]
    have_one_sign = len({effect.value > 0 for effect in effects}) == 1
    p_value = max(coefficient.p_value or 0 for coefficient in coefficients) if have_one_sign else 1.0
    return replace(answer, interval=(min(ends), max(ends)), p_value=p_value)


def _band(answer: Answer, review: Review, corrected: _Corrected) -> Iterator[Diagnostic]:
    at_worst = corrected.moved_to(corrected.model.effect(corrected.error.with_the_unwritten(review)))
    if interval := _spanning(answer, [at_worst]).interval:
        low, high = map(from_log if answer.estimand in RATIOS else float, interval)
        message = f"If the notes, and so the reviewers, miss up to {UNWRITTEN:.0%} of the cases, the effect lies here."
        yield UNWRITTEN_BAND(None, message, None, low, high, estimands=(answer.estimand,))


def _inherited(findings: Findings) -> list[Diagnostic]:
    """Return the checks on the primary estimate that still apply once a review has corrected it."""
    primary = findings.answers[0]
    return [
        replace(check, subject=None) if check.subject == f"{primary.method}, {primary.adjustment}" else check
        for check in findings.diagnostics
        if (check.method, check.adjustment) == (primary.method, primary.adjustment) and not check.check.of_proxies
    ]

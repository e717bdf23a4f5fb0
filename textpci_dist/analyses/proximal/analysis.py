"""The proximal analysis, as the pipeline sees it."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from textpci_dist.analyses.analysis import Analysis
from textpci_dist.analyses.proximal.settings import EstimatorSettings, Proximal
from textpci_dist.analyses.proximal.streams import StreamScores
from textpci_dist.checks import Check, Diagnostic
from textpci_dist.features.feature import Feature
from textpci_dist.results import Results
from textpci_dist.sample import Sample
from textpci_dist.study.analyses import Variable
from textpci_dist.study.reading import TERM_PREFIX, Description, TermSettings
from textpci_dist.study.study import Study
from textpci_dist.text.words import Vocabulary

if TYPE_CHECKING:
    from textpci_dist.estimation.findings import Findings
    from textpci_dist.report.section import ReportSection

DISCOVERED_CONDITION = Check(
    "discovered_condition",
    "Discovered condition",
    "advisory",
    "The condition is a term of the discovery analysis, which should have found that it confounds.",
    "Choose a term from the intersection, or justify this one on clinical grounds.",
)


class ProximalAnalysis(Proximal, Analysis):
    name = "proximal"
    title = "Proximal inference"
    exports = ("sensitivity", "left")

    def variables(self) -> list[Variable]:
        return [
            Variable(role, name, proxy.column, "proximal", self.when_missing(name))
            for role, proxies in self.by_role.items()
            for name, proxy in proxies.items()
            if proxy.column
        ]

    def named_confounders(self) -> list[str]:
        return list(self.conditions)

    def reads_notes(self, study: Study) -> bool:
        return bool(self.streams)

    def note_categories(self) -> list[str]:
        return [name for stream in self.streams.values() for name in stream.categories or ()]

    def faults_in(self, study: Study) -> Iterator[str]:
        if self.estimator == "doubly_robust" and self.survival == "hazard_difference":
            yield 'the "doubly_robust" estimator gives no hazard difference: leave out `survival`'
        if self.terms and not _vocabulary(study):
            yield "a condition that begins with 'text:' is a discovered term, and needs a [confounders] section"
        for key, column in (("days_before", "time"), ("authors", "author")):
            is_used = any(getattr(stream, key) for stream in self.streams.values())
            if is_used and not getattr(study.notes, column, None):
                yield f"a proxy has `{key}`, so name the column in `notes.{column}`"

    def asked_conditions(self, study: Study) -> list[Description]:
        """As `conditions`, but a discovered term is asked in its standard spelling, and sought under all of them."""
        asked, vocabulary = [], _vocabulary(study)
        for name, condition in self.conditions.items():
            if vocabulary and name in self.terms:
                term = vocabulary.term_named(name)
                spellings = [word for word, own in vocabulary.synonyms.items() if own == term]
                # The term itself may have lost an ending, as "ascites" does, and be no word to ask about.
                standard = " ".join(vocabulary.synonyms.get(word.lower(), word) for word in name.split())
                condition = condition.model_copy(
                    update={"name": standard, "synonyms": (*condition.synonyms, *spellings)}
                )
            asked.append(condition)
        return asked

    def features(self, study: Study) -> list[Feature]:
        return [StreamScores(self.streams, self.asked_conditions(study), self)] if self.streams else []

    def estimation(self, sample: Sample, study: Study) -> "partial[Findings] | partial[Results]":
        from textpci_dist.analyses.proximal import estimation, semi_synthetic

        settings = EstimatorSettings(**self.model_dump(include=set(EstimatorSettings.model_fields)))
        if study.semi_synthetic:
            return partial(semi_synthetic.simulate, sample, settings, study.semi_synthetic, study.seed)
        return partial(estimation.estimate, sample, settings, study.seed)

    def remarks(self, study: Study, results: Results) -> list[Diagnostic]:
        remarks, vocabulary = [], _vocabulary(study)
        for term in map(vocabulary.term_named, self.terms) if vocabulary else ():
            found = TERM_PREFIX + term in results.terms.filter("in_intersection")["term"]
            message = (
                f"Discovery {'found' if found else 'did not find'} that '{term}' predicts both treatment and survival."
            )
            remarks.append(DISCOVERED_CONDITION(found, f"{message} This does not set the verdict."))
        return remarks

    def report(self) -> type["ReportSection"]:
        from textpci_dist.analyses.proximal.section import ProximalSection

        return ProximalSection


def _vocabulary(study: Study) -> Vocabulary | None:
    """That of the study's analysis of terms, if it has one."""
    return next((Vocabulary.of(other) for other in study.analyses.values() if isinstance(other, TermSettings)), None)

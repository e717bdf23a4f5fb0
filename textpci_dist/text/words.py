"""Counting terms: words in one spelling, less stop words, and optionally pairs of neighbours."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import polars as pl

from textpci_dist.study.reading import TERM_PREFIX, TermSettings
from textpci_dist.text.lexicon import entries
from textpci_dist.text.sentences import EDGE
from textpci_dist.values.rewriting import Given, Rules, rewritten

# A word, or a mark that no pair of words may span.
_TOKEN = r"[\p{L}\p{N}]+(?:_[\p{L}\p{N}]*)?|[\n,;:()]"
# Whether a patient's notes have the term after a title or in an e-mail address; and whether otherwise, in lower case.
USES = ("as_name", "as_word")
# It is joined to the next word by the mark that an e-mail address has.
_TITLE = (
    rf"{EDGE}(?:((?i:mrs?|ms|miss|mx|dr|prof))\.? |((?i:wife|husband|son|daughter|sister|brother|niece|nephew|mother"
    r"|father|partner|friend|nurse|attending|resident)),? (\p{Lu}))"
)
# A word or a compound; or a name that begins with a digit, such as 1p19q or 5FU.
_TERM = r"^(?:\p{L}[\p{L}\p{N}_]{1,39}|\d\d?[pq]\d*[pq]?\d*|\d(?:fu|tc|mp|asa))$"
# Labels of cassettes and slides. The same shape names a vitamin, a vertebra or a protein only after these letters.
_SPECIMEN_LABEL = r"^(?:[a-z]\d\d?[a-z]?|[a-z]{0,2}fs[a-z]?\d*|x\d.*|part[a-f])$"
# What a scanner makes of a ruled line or a stamp, and numerals that follow no scale.
_DEBRIS = r"iiii|lll|^(?:i{2,3}|v?i{2,3}|vi|ix|xi{1,3}|re|ll|il|li|ee|oo)$"
_NO_LABEL = ("b12", "p16", "p40", "p53", "p63", "s100", "o2", "a1c")
_LETTERED = "hepatitis|vitamin|influenza|group|class|type|factor|protein|pugh|troponin"
# A compound is held together by an underscore until it is counted. A final one spares a word from the stop list.
_COMPOUNDS: Rules = [
    Given(" [A-EK]" + EDGE, [(rf"{EDGE}((?i:{_LETTERED})) ([A-EK]){EDGE}", "${1} ${1}_${2}")]),
    (rf"{EDGE}((?i:grade|stage|class|type|nyha|killip|gleason|ecog)) (\d\d?)[A-Ca-c]?{EDGE}", "${1} ${1}_${2}"),
    # In capitals among small letters these are diagnoses.
    Given(
        "MS|AS|MR|ALL", [(rf"([a-z][,:]? |/)(MS|AS|MR|ALL){EDGE}|{EDGE}(MS|AS|MR|ALL)(,? [a-z])", "${1}${2}${3}_${4}")]
    ),
]


@dataclass(frozen=True)
class Vocabulary:
    stop_words: tuple[str, ...]
    synonyms: Mapping[str, str]

    @classmethod
    def of(cls, settings: TermSettings) -> Self:
        """The shipped lists with a study's own, which win."""
        own = {spelling.lower(): term.lower() for spelling, term in settings.synonyms.items()}
        shipped = {spelling: own.get(line[0], line[0]) for line in entries("synonyms") for spelling in line}
        stops = {word for line in entries("stop_words") for word in line} | {
            word.lower() for word in settings.stop_words
        }
        return cls(tuple(sorted(stops)), shipped | {term: term for term in own.values()} | own)

    def terms(self, words: pl.Series) -> pl.Series:
        """The term that each lower-case word counts as; null for one that does not count."""
        word = pl.first()
        singular = (
            word.str.replace(r"^(..+[^aeiou])ies$", "${1}y")
            .str.replace(r"^(.+(?:ss|x|ch|sh|[lnprt]us))es$", "${1}")
            .str.replace(r"^(..+[^aiosu])s$", "${1}")
        )
        term = word.replace_strict(self.synonyms, default=singular.replace(self.synonyms), return_dtype=pl.String)
        counts = word.str.contains(_TERM) & ~word.is_in(self.stop_words) & ~term.is_in(self.stop_words)
        counts &= ~word.str.contains(_SPECIMEN_LABEL) | word.is_in([*_NO_LABEL, *self.synonyms])
        counts &= ~word.str.contains(_DEBRIS)
        return (
            words.to_frame().select(pl.when(counts).then(term.str.strip_suffix("_").str.replace("_", "-"))).to_series()
        )

    def term_named(self, name: str) -> str:
        """The term that a study means by this word or pair of words."""
        if name.endswith(")"):
            return name.removeprefix(TERM_PREFIX).lower()
        words = pl.Series(name.removeprefix(TERM_PREFIX).lower().split(), dtype=pl.String)
        return " ".join(self.terms(words.str.replace("-", "_")).fill_null(words))

    def count(self, owners: pl.Series, text: pl.Series, *, bigrams: bool) -> pl.DataFrame:
        """How often each term stands in the texts of each owner: `patient`, `term`, `count`, and the `USES`."""
        text = rewritten(text, [*_COMPOUNDS, (_TITLE, "${1}${2}@${3}")])
        # Splitting on spaces is far cheaper than a pattern, which then needs to see each distinct chunk only once.
        # The closing line break keeps a pair from spanning two texts.
        chunks = pl.DataFrame(
            {"chunk": (text + "\n").str.replace_all("\n", " \n " if bigrams else " ", literal=True).str.split(" ")}
        )
        distinct_owners = owners.unique().sort()
        chunks = chunks.with_columns(owner=distinct_owners.search_sorted(owners)).explode("chunk")
        if bigrams:
            chunks = chunks.with_columns(len=pl.lit(1, pl.UInt32))
        else:
            # Without pairs the order does not matter. An owner at a time, the counts stay in the processor's cache.
            chunks = chunks.group_by("owner").agg(pl.col("chunk").value_counts(name="len"))
            chunks = chunks.explode("chunk").unnest("chunk")
        known = chunks.select(pl.col("chunk").unique())
        known = (
            known.with_columns(word=pl.col("chunk").str.to_lowercase().str.extract_all(_TOKEN))
            .explode("word")
            .drop_nulls()
        )
        chunk = pl.col("chunk")
        as_name = chunk.str.contains("@", literal=True)
        uses = dict(zip(USES, [as_name, ~as_name & (chunk == chunk.str.to_lowercase())], strict=True))
        known = known.select("chunk", term=self.terms(known["word"]), **uses)
        terms = chunks.join(
            known if bigrams else known.drop_nulls(), on="chunk", maintain_order="left_right" if bigrams else "none"
        )
        terms = terms.select("owner", "term", "len", *USES)
        if bigrams:
            pairs = terms.with_columns(term=pl.col("term") + " " + pl.col("term").shift(-1))
            terms = pl.concat([terms, pairs])
        counts = terms.drop_nulls().group_by("owner", "term").agg(pl.sum("len").alias("count"), pl.col(USES).any())
        return counts.select(distinct_owners.gather(counts["owner"]).alias("patient"), "term", "count", *USES)

"""Finding the terms in statements: single words and, optionally, pairs of neighbours."""

from functools import cache
from typing import NamedTuple

import polars as pl

from textpci_dist.privacy.words import eponyms
from textpci_dist.text.sentences import EDGE
from textpci_dist.text.words import Vocabulary
from textpci_dist.values.rewriting import Given, Rules, rewritten

# A word, or a mark that no pair of words may span.
_TOKEN = r"[\p{L}\p{N}]+(?:_[\p{L}\p{N}]*)?|[,;:()]"
# Whether a patient's notes use the term as a person's name; and whether they have it in lower case, though they have
# capitals elsewhere. In notes that were exported in lower case, case is no evidence.
USES = ("as_name", "as_word")
# It is joined to the next word by the mark that an e-mail address has.
_TITLE = (
    rf"{EDGE}(?:((?i:mrs?|ms|miss|mx|dr|prof))\.? |((?i:wife|husband|son|daughter|sister|brother|niece|nephew|mother"
    r"|father|partner|friend|nurse|attending|resident)),? (\p{Lu}))"
)
_CAPITALISED_WORD = rf"{EDGE}\p{{Lu}}\p{{Ll}}"
_BEFORE_A_PERSON = (
    r"(?:seen|led|reviewed|referred|signed|examined|accompanied|visited|called|performed|reported|read) by"
    r"|(?:discussed|spoke|spoken|talked|met|lives|handover|handed over|given|referred)(?: \w+)? (?:with|to)|d/w|per|cc"
    r"|wife|husband|son|daughter|sister|brother|niece|nephew|partner|friend|nurse|attending|resident"
)
_AFTER_A_PERSON = "called|visited|agrees|agreed|says|said|aware|will|wants|is at|was here|phoned|recommends|to see"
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


class Mentions(NamedTuple):
    """`rows` has an `owner`, a `count`, the `USES`, and the place of its `term` in `terms`.

    An owner has a row for each way in which a term is written.
    """

    rows: pl.DataFrame
    terms: pl.Series


def find_mentions(owners: pl.Series, text: pl.Series, vocabulary: Vocabulary, *, bigrams: bool) -> Mentions:
    """`owners` has a number for each text."""
    import numpy as np
    from pyarrow import compute
    from scipy import sparse

    text = rewritten(text.fill_null(""), [*_COMPOUNDS, *_eponyms_as_people(), (_TITLE, "${1}${2}@${3}")])
    with_capitals = owners.filter(text.str.contains(_CAPITALISED_WORD)).implode()
    if bigrams:
        # No pair spans two lines, or two texts.
        text = (text + "\n").str.replace_all("\n", " ; ", literal=True)
    # Splitting on spaces is far cheaper than a pattern, which then needs to see each distinct chunk only once.
    chunks = compute.ascii_split_whitespace(text.to_arrow())
    coded = chunks.flatten().dictionary_encode()
    ones = np.ones(len(coded), np.uint32)
    held = sparse.csr_array((ones, coded.indices, chunks.offsets), (len(text), len(coded.dictionary)))
    numbers = owners.to_numpy()
    if not bigrams:
        # Without pairs the order does not matter, so each owner's texts are added up first.
        numbers, own = np.unique(numbers, return_inverse=True)
        held = sparse.eye_array(len(numbers), dtype=np.uint32, format="csr")[own].T.tocsr() @ held
    rows = pl.DataFrame({"owner": np.repeat(numbers, np.diff(held.indptr)), "chunk": held.indices, "count": held.data})
    words, terms = _words_in(pl.Series(coded.dictionary, dtype=pl.String), vocabulary)
    as_word = pl.col("as_word") & pl.col("owner").is_in(with_capitals)
    if not bigrams:
        return Mentions(rows.join(words.drop_nulls(), on="chunk").drop("chunk").with_columns(as_word), terms)
    in_order = rows.join(words, on="chunk", maintain_order="left_right").drop("chunk")
    return _with_pairs(in_order.with_columns(as_word), terms)


@cache
def _eponyms_as_people() -> Rules:
    """Rules that put the mark of a name before each eponym that seems to be a person, as in "seen by Barrett"."""
    plain, ambiguous, nouns = ("|".join(sorted(words)) for words in eponyms())
    rules = [
        (rf"(?i){EDGE}({ambiguous}){EDGE}", "@${1}"),
        (rf"(?i){EDGE}((?:{_BEFORE_A_PERSON}),? (?:\pL+\.? )?)({plain}){EDGE}", "${1}@${2}"),
        (rf"(?i){EDGE}((?:{plain}),? (?:{_AFTER_A_PERSON})){EDGE}", "@${1}"),
        # After a first name or an initial.
        (rf"([a-z,:] \p{{Lu}}\p{{Ll}}* )((?i:{plain})){EDGE}", "${1}@${2}"),
        (rf"(?i)@((?:{plain}|{ambiguous})(?:['’]s?)?[ -](?:{nouns})){EDGE}", "${1}"),
    ]
    return [Given(f"(?i-u){plain}|{ambiguous}", rules)]


def _with_pairs(rows: pl.DataFrame, terms: pl.Series) -> Mentions:
    """From every token in order. One that is no term has a null, and so is in no pair."""
    pairs = rows.with_columns(following=pl.col("term").shift(-1)).drop_nulls()
    distinct = pairs.select("term", "following").unique().with_row_index("pair", len(terms))
    pairs = pairs.join(distinct, on=["term", "following"]).with_columns(term="pair").select(rows.columns)
    names = terms.gather(distinct["term"]) + " " + terms.gather(distinct["following"])
    return Mentions(pl.concat([rows.drop_nulls(), pairs]), pl.concat([terms, names]))


def _words_in(chunks: pl.Series, vocabulary: Vocabulary) -> tuple[pl.DataFrame, pl.Series]:
    """A row for each token of each `chunk`, with its `term` if it has one; and the terms. Both columns are places."""
    as_name = chunks.str.contains("@", literal=True)
    lower = chunks.str.to_lowercase()
    uses = dict(zip(USES, [as_name, ~as_name & (chunks == lower)], strict=True))
    words = pl.DataFrame({"word": lower.str.extract_all(_TOKEN), **uses}).with_row_index("chunk")
    words = words.explode("word").drop_nulls()
    distinct = words["word"].unique()
    terms = vocabulary.terms(distinct)
    places = distinct.to_frame().with_row_index("term").filter(terms.is_not_null())
    return words.join(places, on="word", how="left", maintain_order="left").drop("word"), terms

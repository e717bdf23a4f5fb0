"""A seeded fuzz of the text rules and file readers: does any input take more than linear time, or crash them?

python benchmarks/fuzz.py [--cases 200] [--megabytes 10]

Each case repeats a few random pieces of the kind that the rules look for. It is timed at two sizes.
"""

import argparse
import gzip
import random
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from textpci_dist import InputError, note_terms
from textpci_dist.features.passages import passages_in_memory
from textpci_dist.labelling.streams import Readings
from textpci_dist.sources.tables import read_table
from textpci_dist.study.reading import Description, PassageSettings, Stream
from textpci_dist.study.tables import TableFile

PIECES = [
    *("fever is absent, ", "no ", "not on ", "denies ", "negative", " and ", " with ", "but ", "is ", "resolved"),
    *("Family history:\n", "mother: ", "Plan: ", "Dr. ", "Mrs. Baker ", "General Hospital ", "signed by ", "3/12 "),
    *("grade ", "pT3N1 ", "possible ", "a", "A", "Ab ", "FEVER", "é", "1", "1) ", "- ", "#", "[**", "___", "@"),
    *(" ", "\n", "\r", "\t", ",", ";", ":", ".", "(", ")", '"', "|", "\\n", "\\", "{", "}", "[", "&lt;"),
    *("<p>", "</p>", "<div>", "<br ", "<ul><li>", "<table><tr><td>", "<!--", "\\par ", "\\'e9", "\\u233?"),
    *(
        "<",
        "<b x=1 ",
        "<p a='",
        "<script>",
        "<title>",
        "&",
        "Gleason ",
        "3+4",
        "primary pattern ",
        "BP ",
        "1,000",
        "1/",
    ),
    *("pain on ", " to ", "her son ", "he has ", "CARDIAC HISTORY:\n", "1. a\n"),
]
OPENINGS = ["", "", "", "<p>", r"{\rtf1 ", "id,text\n1,", '{"id": 1, "text": "']
# Linear time gives 4, and quadratic 16.
MOST_GROWTH = 9
# Below this, a ratio of times is noise.
LEAST_SECONDS = 0.3


def _passages(text: str) -> None:
    streams = {
        "separate": Stream(),
        "joined": Stream(model="t5"),
        "pattern": Stream(pattern="fever", sections=("Plan",)),
    }
    notes = pl.DataFrame({"patient": "1", "stream": list(streams), "written": 0, "digest": 0, "text": text})
    passages_in_memory(notes, Readings.of(streams, [Description(name="fever")], PassageSettings()))


def _files(text: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in ("notes.csv.gz", "notes.jsonl.gz"):
            (file := Path(folder, name)).write_bytes(gzip.compress(text.encode(), 1))
            with suppress(InputError):
                read_table(TableFile(path=str(file)), {"id": "id", "text": "text"})


READERS: dict[str, Callable[[str], object]] = {
    "terms": lambda text: note_terms([text]),
    "passages": _passages,
    "files": _files,
}


def cases(count: int) -> Iterator[tuple[str, str]]:
    yield "", PIECES[0]
    for seed in range(count - 1):
        rng = random.Random(seed)
        yield rng.choice(OPENINGS), "".join(rng.choices(PIECES, k=rng.randint(1, 4)))


def seconds(read: Callable[[str], object], opening: str, unit: str, characters: int) -> float:
    text = (opening + unit * (characters // len(unit)))[:characters]

    def attempt() -> None:
        with suppress(InputError):
            read(text)

    # timeit pauses the garbage collector, whose full pass costs as much as all else that the process has loaded.
    return timeit.timeit(attempt, timer=time.process_time, number=1)


def too_slow(count: int, characters: int) -> Iterator[str]:
    for read in READERS.values():
        seconds(read, "<p>", "a", 10)
    for opening, unit in cases(count):
        for name, read in READERS.items():
            if (large := seconds(read, opening, unit, characters)) > LEAST_SECONDS:
                growth = large / seconds(read, opening, unit, characters // 4)
                if growth > MOST_GROWTH:
                    yield f"{name} of {opening!r} and {unit!r}: {large:.1f} s, {growth:.0f} times that for a quarter"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--megabytes", type=float, default=10)
    options = parser.parse_args()
    faults = 0
    for faults, fault in enumerate(too_slow(options.cases, int(options.megabytes * 1e6)), 1):
        print(f"{faults}. {fault}", flush=True)
    raise SystemExit(faults > 0)

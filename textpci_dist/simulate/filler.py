"""Sentences that say nothing about a patient, with a vocabulary as long-tailed as a hospital's."""

from itertools import product

import numpy as np
import polars as pl

_ROOTS = (
    "angi arthr bronch cardi cephal cholecyst chondr col crani cyst derm duoden encephal enter gastr gloss hepat "
    "hyster lapar laryng lymph mast mening my myel nephr neur ocul oste ot pancreat pharyng phleb pleur pneum proct "
    "pyel rhin splen spondyl stomat thorac thyr trache ureter vascul"
)
_ENDINGS = (
    "algia cele centesis dynia ectasia gram graphy lith lysis malacia megaly metry pathy pexy plasty rrhage scopy "
    "spasm stomy tomy"
)
_PREFIXES = ("", "peri", "endo", "para", "micro", "hemi", "sub", "intra", "extra", "retro", "supra", "poly")
_QUALIFIERS = (
    "mild moderate small stable chronic acute left right bilateral diffuse focal trace improving persistent new"
)
# Each {} is a finding and each # a number.
_FORMS = (
    "There is {} with {}.",
    "No {} or {}.",
    "{} is again noted, and {} measures # mm.",
    "Denies {}, but reports {}.",
    "\nASSESSMENT: {} and {}.",
    "Compared with [**Date #**], no change in {} or {}.",
    "\n- {} after {}, given # mg at bedtime\n",
    "The findings suggest {}\nalong with {}.",
    "BP #/70, afebrile; will monitor for {} and {}.",
    "Discussed {} with Dr. [**Last Name #**], who agrees about {}.",
)


def filler_sentences(n: int, rng: np.random.Generator) -> pl.Series:
    words = [
        f"{prefix}{root}o{ending}" for prefix, root, ending in product(_PREFIXES, _ROOTS.split(), _ENDINGS.split())
    ]
    findings, qualifiers = pl.Series(words), pl.Series(_QUALIFIERS.split())
    zipf = 1 / np.arange(1, len(words) + 1)

    def finding() -> pl.Series:
        return (
            qualifiers[rng.integers(len(qualifiers), size=n)]
            + " "
            + findings[rng.choice(len(words), n, p=zipf / zipf.sum())]
        )

    forms = pl.Series(_FORMS)[rng.integers(len(_FORMS), size=n)]
    slots = pl.DataFrame({"form": forms, "first": finding(), "second": finding(), "number": rng.integers(1, 130, n)})
    filled = (
        pl.col("form")
        .str.replace("{}", pl.col("first"), literal=True)
        .str.replace("{}", pl.col("second"), literal=True)
    )
    return slots.select(filled.str.replace("#", pl.col("number").cast(pl.String), literal=True)).to_series()

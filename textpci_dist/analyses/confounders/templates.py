"""Wording that belongs to one site's or one author's template, and says nothing of the patient.

A template brings dozens of words together, where a condition brings a few. So a term is template wording if many
others are held by nearly the same patients. No outcome is looked at.
"""

import numpy as np
from scipy import sparse

# Two terms go together if this share of the patients who have either have both.
MIN_OVERLAP = 0.75
MIN_COMPANIONS = 12
# Of a term's patients, in one cluster that has under half of all patients.
MIN_SHARE_AT_ONE_SITE = 0.95
# What most patients have is the vocabulary of the cohort, and not of one site.
MAX_SHARE_OF_PATIENTS = 0.4
_MOST_PATIENTS, _TERMS_AT_ONCE = 4000, 1000


def template_wording(x: sparse.csr_array, order: np.ndarray, sites: np.ndarray | None) -> np.ndarray:
    """A mask of the terms (p,) of x (n, p). If the patients are many, the first of them in this `order` are used."""
    rows = order[:_MOST_PATIENTS]
    held = (x[rows] != 0).astype(np.float32).toarray()
    counts = held.sum(axis=0)
    companions = np.zeros(len(counts))
    for start in range(0, len(counts), _TERMS_AT_ONCE):
        block = slice(start, start + _TERMS_AT_ONCE)
        both = held[:, block].T @ held
        companions[block] = np.sum(both > MIN_OVERLAP * (counts[block, None] + counts - both), axis=1) - 1
    is_template = companions >= MIN_COMPANIONS
    own_sites = np.zeros(len(rows)) if sites is None else sites[rows]
    for site in np.unique(own_sites):
        if (here := own_sites == site).mean() < 0.5:
            is_template |= (held[here].sum(axis=0) >= MIN_SHARE_AT_ONE_SITE * counts) & (counts > 0)
    return is_template & (counts <= MAX_SHARE_OF_PATIENTS * len(rows))

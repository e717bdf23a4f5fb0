"""The private page on which a clinician checks what the models read."""

from collections.abc import Mapping

import polars as pl

from textpci_dist.report.page import render_page

PASSAGES_AT_EACH_END = 10


def review_page(private: Mapping[str, pl.DataFrame]) -> bytes:
    streams = []
    if "proxy_scores" in private:
        for _, scores in private["proxy_scores"].group_by("comparison", "stream", "condition", maintain_order=True):
            distinct = (
                scores.group_by("passage")
                .agg(pl.col("score").first(), pl.col("patient").min(), patients=pl.len())
                .sort("score", "passage", descending=[True, False])
            )
            highest = distinct.head(min(PASSAGES_AT_EACH_END, (len(distinct) + 1) // 2))
            lowest = distinct[len(highest) :].reverse().head(PASSAGES_AT_EACH_END)
            streams.append(scores.row(0, named=True) | {"ends": {"Highest": highest, "Lowest": lowest}})
    examples = private.get("term_examples")
    terms = [] if examples is None else examples.partition_by("comparison", "term")
    return render_page("review.html", streams=streams, terms=terms).encode()

"""`textpci run`: from a study to its output folder."""

import os
from typing import Any

from textpci_dist.errors import InputError
from textpci_dist.report.notebook import DisplayedResults
from textpci_dist.report.publish import publish
from textpci_dist.results import Results
from textpci_dist.store import Location
from textpci_dist.study.loading import load_study
from textpci_dist.study.study import Study
from textpci_dist.workflows.context import open_context
from textpci_dist.workflows.manifest import describe, manifest
from textpci_dist.workflows.stages import estimate, prepare


def run(study: str | os.PathLike[str] | Study, out: str | os.PathLike[str], **resources: Any) -> Results:
    """Run every analysis in a study, write the folder `out` and return its tables. Work in `out` is not redone.

    The keywords are the command's flags: `address`, `cpus`, `gpus` and `shard_megabytes`. `progress=False`
    hides the progress bars.
    """
    settings = study if isinstance(study, Study) else load_study(study)
    if settings.semi_synthetic:
        raise InputError("The study has a [semi_synthetic] section, so run it with `textpci sweep`.")
    with open_context(out, **resources) as context:
        results = estimate(settings, prepare(settings, context), context)
    record = manifest(context, **describe(settings, context))
    publish(Location.of(out), settings, results, context.private_tables, record)
    return DisplayedResults(results.tables)


def run_until(stage: str, study: str | os.PathLike[str], out: str | os.PathLike[str], **resources: Any) -> None:
    """Do the work of the stages up to this one, for a later run to carry on from."""
    settings = load_study(study)
    with open_context(out, **resources) as context:
        prepare(settings, context, stage)

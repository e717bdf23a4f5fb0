"""Covariates, and the other columns that an analysis names: reading, imputing and banding them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import Faults, InputError
from textpci_dist.privacy.labels import neutral_labels
from textpci_dist.study.analyses import Role, Variable
from textpci_dist.study.tables import Patients
from textpci_dist.values.column import Column, Table, fold
from textpci_dist.values.covariates import covariate, dummy_coded
from textpci_dist.values.labels import canonical_labels

UNKNOWN = "(unknown)"
_NOUNS = {"covariates": "Covariate", "w": "Proxy", "z": "Proxy", "candidates": "Candidate", "cluster": "Cluster"}


def read_covariate(column: Column, settings: Patients) -> pl.Series:
    return covariate(column, categorical=settings.is_categorical(column.cells.name))


def _read(column: Column, role: Role, settings: Patients) -> pl.Series:
    if role == "cluster":
        return canonical_labels(column.text())
    return read_covariate(column, settings)


def add_variables(cohort: Cohort, variables: Sequence[Variable], settings: Patients, faults: Faults) -> Cohort:
    columns: dict[Role, list[pl.Series]] = defaultdict(list)
    for role, name, column, *_ in variables:
        if role:
            with faults.noting():
                columns[role].append(_read(cohort.table[column], role, settings).alias(name))
    for role, own in columns.items():
        cohort = cohort.with_variables(role, own)
    return cohort


def add_covariates(cohort: Cohort, settings: Patients, seed: int, faults: Faults) -> Cohort:
    """Values that the study does not impute stay missing."""
    columns: dict[str, pl.Series] = {}
    for name in settings.covariates:
        with faults.noting():
            columns |= _prepared(cohort.table, name, settings, seed)
    return cohort.with_variables("covariates", (values.alias(name) for name, values in columns.items()))


def _prepared(table: Table, name: str, settings: Patients, seed: int) -> dict[str, pl.Series]:
    """One covariate, imputed and banded, after the indicator of its missing values if it gets one."""
    rule = next((rule for key, rule in settings.impute.items() if key.lower() == name.lower()), None)
    edges = next((edges for key, edges in settings.bands.items() if key.lower() == name.lower()), None)
    values, columns = read_covariate(table[name], settings), {}
    if (missing := values.is_null()).all():
        raise InputError(f"{table.source}: covariate '{name}' is missing for every included patient.")
    if rule == "median" and values.dtype == pl.String:
        values = values.fill_null(UNKNOWN)
    elif rule == "median" and missing.any():
        values = values.fill_null(values.median())
        columns[f"{name} {UNKNOWN}"] = missing.cast(pl.Float64)
    elif isinstance(rule, tuple) and missing.any():
        values = _forest_imputed(values, pl.DataFrame([read_covariate(table[other], settings) for other in rule]), seed)
    return columns | {name: _banded(values, edges) if edges else values}


def _forest_imputed(values: pl.Series, predictors: pl.DataFrame, seed: int) -> pl.Series:
    import numpy as np
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    coded = dummy_coded(predictors.with_columns(pl.col(pl.String).fill_null(UNKNOWN)))
    x = np.column_stack([np.zeros(len(values)), *(series.to_numpy() for series in coded)])
    known = np.flatnonzero(values.is_not_null())
    # Sorted by value, so that the forest's resampling does not depend on the order of the file.
    known = known[np.lexsort([*x[known].T, values[known].rank("dense").to_numpy()])]
    kind = RandomForestClassifier if values.dtype == pl.String else RandomForestRegressor
    forest = kind(min_samples_leaf=5, random_state=seed % 2**32).fit(x[known], values[known].to_numpy())
    missing = values.is_null().arg_true()
    return values.clone().scatter(missing, forest.predict(x[missing]).tolist())


def _banded(values: pl.Series, edges: Sequence[float]) -> pl.Series:
    if values.dtype == pl.String:
        raise InputError(f"`patients.bands` needs numbers, but covariate '{values.name}' holds categories.")
    inner = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
    labels = pl.Series([f"under {edges[0]:g}", *inner, f"{edges[-1]:g} and over"])
    return labels[pl.Series(edges).search_sorted(values.fill_null(0), side="right")].set(values.is_null(), None)


def drop_incomplete(cohort: Cohort, variables: Sequence[Variable]) -> Cohort:
    """Drop the patients who lack a covariate or a required variable, with one attrition row a column."""
    covariates = [Variable("covariates", name, name, "") for name in cohort.values("covariates").columns]
    for role, name, *_, when_missing in (*covariates, *variables):
        if role and when_missing != "keep" and (values := cohort.variables[role][name]).has_nulls():
            step = f"{_NOUNS[role]} {name} recorded"
            cohort = cohort.keep_patients(values.is_not_null(), step, set_aside=when_missing == "set_aside")
    return cohort


def withhold_unsafe_categories(cohort: Cohort, variables: Sequence[Variable], released: Collection[str]) -> Cohort:
    """Give a neutral label to each category that is not known to be safe, such as a surgeon's name."""
    columns = {variable.name: variable.column for variable in variables}
    relabelled = dict(cohort.variables)
    withheld: dict[str, str] = {}
    # No output names a cluster, or shows a second reading.
    for role in sorted(relabelled.keys() - {"cluster", "reread"}):
        for levels in relabelled[role].select(pl.col(pl.String)):
            column = cohort.table[columns.get(levels.name, levels.name)]
            spellings = _as_written(levels, column)
            neutral = neutral_labels(spellings.values(), released, column.cells.name)
            labels = {level: neutral[written] for level, written in spellings.items() if written in neutral}
            withheld |= {f"{levels.name}={label}": level for level, label in labels.items()}
            for alike in (role, "reread") if role == "reviewed" else (role,):
                relabelled[alike] = relabelled[alike].with_columns(pl.col(levels.name).replace(labels))
    return replace(cohort, variables=relabelled, withheld=withheld)


def _as_written(levels: pl.Series, column: Column) -> dict[str, str]:
    """Map each level, which is in lower case, to its spelling in the table: capitals tell a name from an acronym."""
    written = column.cells.cast(pl.String).drop_nulls().unique().sort()
    spellings = dict(zip(fold(written), written, strict=True))
    return {level: spellings.get(level, level) for level in levels.drop_nulls().unique().sort()}

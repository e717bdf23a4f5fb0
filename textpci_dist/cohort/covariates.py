"""Structured covariates: reading, imputing and banding them."""

from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import InputError
from textpci_dist.study.tables import Patients
from textpci_dist.values.column import Column
from textpci_dist.values.covariates import covariate, dummy_coded

UNKNOWN = "(unknown)"


def read_covariate(column: Column, settings: Patients) -> pl.Series:
    return covariate(column, categorical=column.cells.name.lower() in map(str.lower, settings.categorical))


def add_covariates(cohort: Cohort, settings: Patients, seed: int) -> Cohort:
    """Add each covariate as `covariate:name`. Values that the study does not impute stay missing."""
    rules = {name.lower(): rule for name, rule in settings.impute.items()}
    bands = {name.lower(): edges for name, edges in settings.bands.items()}
    columns = {}
    for name in settings.covariates:
        values, rule = read_covariate(cohort.table[name], settings), rules.get(name.lower())
        missing = values.is_null()
        if missing.all():
            raise InputError(f"{cohort.table.source}: covariate '{name}' is missing for every included patient.")
        if rule == "median" and missing.any():
            if values.dtype == pl.String:
                values = values.fill_null(UNKNOWN)
            else:
                values = values.fill_null(values.median())
                columns[f"{name} {UNKNOWN}"] = missing.cast(pl.Float64)
        elif isinstance(rule, tuple) and missing.any():
            predictors = pl.DataFrame(read_covariate(cohort.table[other], settings) for other in rule)
            values = _forest_imputed(values, predictors, seed)
        columns[name] = _banded(values, bands[name.lower()]) if name.lower() in bands else values
    return cohort.with_values({f"covariate:{name}": values for name, values in columns.items()})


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


def drop_incomplete(cohort: Cohort, prefix: str) -> Cohort:
    """Drop the patients who lack a value in a column `prefix:name`, with one attrition row a column."""
    for series in cohort.values(prefix):
        if series.has_nulls():
            recorded = cohort.patients[f"{prefix}:{series.name}"].is_not_null()
            cohort = cohort.keep_patients(recorded, f"{prefix.capitalize()} {series.name} recorded")
    return cohort

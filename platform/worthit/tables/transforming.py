"""Fits a transform inside a fold."""

from dataclasses import replace

from worthit.data import Column, Dataset, TableFold
from worthit.data.features.arrays import Arrays
from worthit.data.features.moments import Moments
from worthit.data.features.numeric import Numeric
from worthit.errors import InputError
from worthit.tables.rows import sampled_rows
from worthit.tables.transform import Transform
from worthit.tables.transformed import TransformedFeatures, new_columns


def transformed_fold(transform: Transform, dataset: Dataset, fold: TableFold) -> TableFold:
    rows, base = sampled_rows(dataset, fold), fold.encoder.features
    state = transform.fit(rows)
    new = new_columns(transform, state, rows.cells.select(list(base.inputs)))
    for column in new:
        if column.name in rows.cells and base.inputs.get(column.name) != "number":
            raise InputError(f"The transform {transform.name} may not replace the column {column.name!r}.")
    columns = [*base.columns, *(Column(one.name, "number") for one in new if one.name not in base.inputs)]
    moments = Moments.of(Arrays(rows.cells.with_columns(new)).measures(columns), weights=rows.weights)
    numeric, used = Numeric.fit(columns, moments)
    measured = [column for column in columns if column.name in used]
    features = TransformedFeatures(
        base.original, base.columns, numeric, base.groups, transform, state, measured
    )
    return replace(fold, encoder=replace(fold.encoder, features=features))

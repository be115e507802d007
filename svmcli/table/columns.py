"""The same rows with only some of their columns."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from svmcli.runtime import Control
from svmcli.table.dataset import Dataset, Schema, positions


def column_names(schema: Schema, columns: Iterable[int]) -> list[str]:
    return [schema.columns[column] for column in columns]


def narrowed(data: Dataset, schema: Schema) -> Dataset:
    """Only the columns that the schema has."""
    if schema.sparse_width or (data.sparse is None and data.schema.columns == schema.columns):
        return data
    return with_columns(data, schema.columns)


def with_columns(data: Dataset, names: Collection[str], control: Control | None = None) -> Dataset:
    """Columns of a sparse table become numeric ones, under their names there: x1, x2, ..."""
    schema = data.schema
    if data.sparse is not None:
        needed = 32 * len(data) * len(names)
        (control or Control()).require_memory(needed, "--select", "Select fewer columns.")
        indices = [int(name.removeprefix("x")) - schema.first_index for name in names]
        schema = replace(schema, numeric=tuple(names), sparse_width=0)
        return replace(data, schema=schema, numbers=data.sparse[:, indices].toarray(), sparse=None)
    numeric, categorical, text = (
        sorted(place for place in positions(names, kind).tolist() if place >= 0)
        for kind in (schema.numeric, schema.categorical, schema.text)
    )
    schema = replace(
        schema,
        numeric=tuple(schema.numeric[place] for place in numeric),
        signs=tuple(schema.signs[place] for place in numeric if schema.signs),
        categorical=tuple(schema.categorical[place] for place in categorical),
        levels=tuple(schema.levels[place] for place in categorical),
        text=tuple(schema.text[place] for place in text),
    )
    return replace(
        data,
        schema=schema,
        numbers=data.numbers.take(numeric, axis=1),
        codes=data.codes.take(categorical, axis=1),
        texts=tuple(data.texts[place] for place in text),
    )

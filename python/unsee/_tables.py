"""Tables of every library as Arrow, without a copy where the memory is already laid out that way."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from sklearn.utils import check_array

TableLike: TypeAlias = Any
"""A path, a NumPy array, a dict of arrays, or a table of pandas, Polars, Arrow, astropy, Awkward Array or uproot."""


def is_a(data: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that is not in use."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def _from_objects(values: Any, mask: Any = None) -> pa.Array:
    """What Arrow has no type for becomes text, so that a column which no model reads does no harm."""
    try:
        return pa.array(values, mask=mask, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if cell is None else str(cell) for cell in values], pa.string(), mask=mask)


def column(values: Any) -> pa.Array:
    """An array of rank 2 is a column of lists, and one of a higher rank a column of images."""
    is_masked = np.ma.isMaskedArray(values) or is_a(values, "astropy.utils.masked", "MaskedNDArray")
    mask = np.ma.getmaskarray(values) if is_masked else None
    array = np.asarray(getattr(values, "unmasked", values))
    if isinstance(values, list | tuple) and array.ndim == 1 and array.dtype.kind == "f":
        # NumPy makes doubles of whole numbers that fit no one of its types.
        array = np.array(values, object)
    if array.dtype == object and array.ndim == 1:
        return _from_objects(array, mask)
    if array.dtype.kind == "S":
        array = np.char.rstrip(np.char.decode(array, errors="replace"))
    elif array.dtype == np.longdouble or (array.ndim > 1 and array.dtype.kind in "bO"):
        array = array.astype(np.float64)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.ndim == 1:
        return pa.array(array, mask=mask)
    cells = pa.array(array.reshape(-1), mask=None if mask is None else mask.reshape(-1))
    lists = pa.FixedSizeListArray.from_arrays(cells, int(np.prod(array.shape[1:])))
    if array.ndim == 2:
        return lists
    return pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(cells.type, array.shape[1:]), lists)


def _from_series(series: Any) -> pa.Array:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return column(series.to_numpy())
    return _from_objects(series)


def _table(columns: Sequence[tuple[object, pa.Array]]) -> pa.Table:
    return pa.Table.from_arrays([values for _, values in columns], [str(name) for name, _ in columns])


def _convert_astropy_table(data: Any) -> pa.Table:
    """Returns the array columns of `data`, with each unit in its field's metadata."""
    table = _table([(name, column(data[name])) for name in data.colnames if isinstance(data[name], np.ndarray)])
    units = [str(getattr(data[name], "unit", None) or "") for name in table.column_names]
    fields = [f.with_metadata({"unit": unit}) if unit else f for f, unit in zip(table.schema, units, strict=True)]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))


def as_arrow(data: TableLike) -> pa.Table | np.ndarray[Any, Any]:
    """A table, or else an array of numbers with a row for each sample, whose columns have no names yet."""
    if isinstance(data, pa.Table):
        return data
    if is_a(data, "pandas", "Series"):
        data = data.to_frame()
    if is_a(data, "pandas", "DataFrame"):
        return _table([(name, _from_series(series)) for name, series in data.items()])
    if is_a(data, "astropy.table", "Table"):
        return _convert_astropy_table(data)
    if is_a(data, "uproot", "TTree") or is_a(data, "uproot.behaviors.RNTuple", "RNTuple"):
        data = data.arrays()
    if is_a(data, "awkward", "Array") and data.fields:
        return sys.modules["awkward"].to_arrow_table(data, extensionarray=False)
    if is_a(data, "dask.dataframe", "DataFrame"):
        raise TypeError("this is a Dask DataFrame; pass it to the functions of unsee.dask")
    if hasattr(data, "__arrow_c_stream__"):
        return pa.table(data)
    if isinstance(data, Mapping) and not hasattr(data, "toarray"):
        return _table([(name, column(values)) for name, values in data.items()])
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _table([(name, column(data[name])) for name in data.dtype.names])
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    return check_array(data, ensure_all_finite=False, allow_nd=True, input_name="X")


def named(array: np.ndarray[Any, Any], names: str | Sequence[str]) -> pa.Table:
    """An array as one column of lists or of images, or with a name for each of its columns."""
    if isinstance(names, str):
        return _table([(names, column(array))])
    return _table([(name, column(values)) for name, values in zip(names, array.T, strict=True)])


def parts(data: TableLike, prefix: str = "x") -> list[Any]:
    """What Rust opens: a path, or at least one batch. The columns of an array are x0, x1, ..."""
    if is_path(data):
        return [os.fspath(data)]
    table = as_arrow(data)
    if isinstance(table, np.ndarray):
        table = named(table, positions(table, prefix))
    return table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]


def optional_parts(data: TableLike | None, prefix: str = "x") -> list[Any] | None:
    return None if data is None else parts(data, prefix)


def joined(data: TableLike, join: TableLike | None) -> tuple[list[Any], list[Any] | None]:
    """The `parts` of both. The columns of a joined array are y0, y1, ..."""
    return parts(data), optional_parts(join, "y")


def positions(array: np.ndarray[Any, Any], prefix: str = "x") -> list[str]:
    return [f"{prefix}{index}" for index in range(array.shape[1])]

"""Values as JSON, with their large arrays set aside: how a saved fit holds all but its draws."""

import datetime
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veribayes.arrays import Array
from veribayes.priors import Prior


def encode(value: object, arrays: dict[str, Array]) -> object:
    """`value` for JSON. All but the plainest values become {kind: content}. Adds to `arrays`."""

    def each(items: Iterable[object]) -> list[object]:
        return [encode(item, arrays) for item in items]

    match value:
        case None | bool() | int():
            return value
        case str() | Prior():
            return str(value)
        case float():
            return float(value) if np.isfinite(value) else {"float": str(value)}
        case np.number() | np.bool():
            return encode(value.item(), arrays)
        case list():
            return each(value)
        case tuple():
            return {"tuple": each(value)}
        case Mapping():
            return {"dict": dict(zip(value, each(value.values()), strict=True))}
        case pd.DataFrame():
            return {"frame": each([value.columns, *(column for _, column in value.items())])}
        case pd.Categorical():
            return {"categorical": each([value.codes, value.categories])}
        case pd.RangeIndex():
            return {"range": [value.start, value.stop, value.step, value.name]}
        case pd.Index():
            return {"index": each([value.to_series(), value.name])}
        case pd.Series() | np.ndarray() if value.dtype.kind in "biuf":
            name = f"array_{len(arrays)}"
            arrays[name] = np.asarray(value)
            return {"array": name}
        case pd.Series() | np.ndarray():
            return {"objects" if value.dtype == object else "inferred": each(pd.Series(value))}
        case datetime.datetime():
            return {"time": value.isoformat()}
        case datetime.date():
            return {"date": value.isoformat()}
    return str(value)


def decode(stored: Any, arrays: Mapping[Hashable, ArrayLike]) -> Any:
    """The value that `encode` stored. Priors stay text, which models read."""
    if isinstance(stored, list):
        return [decode(item, arrays) for item in stored]
    if not isinstance(stored, dict):
        return stored
    ((kind, content),) = stored.items()
    if kind == "dict":
        return {key: decode(item, arrays) for key, item in content.items()}
    content = decode(content, arrays)
    match kind:
        case "float":
            return float(content)
        case "tuple":
            return tuple(content)
        case "frame":
            return pd.DataFrame(dict(enumerate(content[1:]))).set_axis(content[0], axis="columns")
        case "categorical":
            return pd.Categorical.from_codes(*content)
        case "range":
            return pd.RangeIndex(*content[:3], name=content[3])
        case "index":
            return pd.Index(content[0], name=content[1])
        case "array":
            return np.asarray(arrays[content])
        case "objects" | "inferred":
            return pd.Series(content, dtype=object if kind == "objects" else None)
        case "time":
            return pd.Timestamp(content)
        case "date":
            return datetime.date.fromisoformat(content)
    raise ValueError(f"unknown kind of value {kind!r}")

"""Fitted models to and from the plain values that JSON holds."""

import base64
import dataclasses
import datetime
import math
import sys
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from stattrees.inputs.errors import InputError
from stattrees.inputs.labels import ValueLabel

# The only classes that a file can name are the estimators and records of these packages.
_PACKAGES = tuple(f"stattrees.{part}" for part in ("estimators", "tree"))
_OTHER_CLASSES = ("Candidates", "EventTable", "Member", "Predictor", "Schema", "Split", "Timeline")


@cache
def known_classes() -> dict[str, type]:
    return {
        name: cls
        for module_name, module in list(sys.modules.items())
        if module_name.startswith("stattrees.")
        for name, cls in vars(module).items()
        if isinstance(cls, type)
        and (cls.__module__, cls.__name__) == (module_name, name)
        and (module_name.startswith(_PACKAGES) or name in _OTHER_CLASSES)
    }


def _state(value: Any) -> dict[str, Any]:
    if isinstance(value, BaseEstimator):
        return vars(value)
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


class Encoder:
    """Objects and arrays that occur twice are written once, and then referred to by number."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, Any]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, ValueLabel):
            return {"type": "label", "items": [str.__str__(value), value.code, value.missing]}
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "text": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if value is ...:
            return {"type": "ellipsis"}
        if isinstance(value, np.random.RandomState):
            return None  # the seeds that were drawn from it are kept
        if isinstance(value, datetime.date | np.datetime64):
            return {"type": "date", "text": pd.Timestamp(value).isoformat()}
        if isinstance(value, datetime.timedelta | np.timedelta64):
            return {"type": "duration", "text": pd.Timedelta(value).isoformat()}
        if isinstance(value, pd.Interval):
            return {
                "type": "interval",
                "items": self.encode([value.left, value.right, value.closed]),
            }
        if type(value) is list:
            return [self.encode(item) for item in value]
        if isinstance(value, frozenset):
            return {"type": "set", "items": self.encode(sorted(value))}
        if type(value) in (tuple, range, set):
            return {"type": "tuple", "items": self.encode(list(value))}
        if isinstance(value, dict):
            return {"type": "dict", "items": self.encode([list(item) for item in value.items()])}
        if isinstance(value, pd.DataFrame):
            columns = {name: value[name].to_numpy() for name in value}
            return {"type": "frame", "items": self.encode([columns, value.index.tolist()])}
        if id(value) in self._seen:
            return {"type": "same", "as": self._seen[id(value)][0]}
        encoded = self._array(value) if isinstance(value, np.ndarray) else self._object(value)
        self._seen[id(value)] = len(self._seen), value
        return encoded | {"id": len(self._seen) - 1}

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        shape, dtype = list(array.shape), array.dtype
        if dtype.names:
            fields = [[name, self._array(array[name])] for name in dtype.names]
            return {"type": "records", "aligned": dtype.isalignedstruct, "fields": fields}
        if dtype.kind == "O":
            return {"type": "objects", "shape": shape, "items": self.encode(list(array.flat))}
        little = array.astype(dtype.newbyteorder("<"))
        data = base64.b64encode(little.tobytes()).decode()
        return {"type": "array", "dtype": little.dtype.str, "shape": shape, "base64": data}

    def _object(self, value: Any) -> dict[str, Any]:
        if known_classes().get(name := type(value).__name__) is not type(value):
            raise InputError(
                f"The model holds a {name}, which a saved file cannot. Give classes and settings "
                "as plain numbers, text or dates."
            )
        fields = [[key, self.encode(item)] for key, item in _state(value).items()]
        return {"type": "object", "class": name, "fields": fields}


class Decoder:
    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        decoded = self._tagged(value, self.decode(value.get("items")))
        if "id" in value:
            self._seen[value["id"]] = decoded
        return decoded

    def _tagged(self, value: dict[str, Any], items: Any) -> Any:
        match value["type"]:
            case "same":
                return self._seen[value["as"]]
            case "array":
                flat = np.frombuffer(base64.b64decode(value["base64"]), value["dtype"])
                return flat.astype(flat.dtype.newbyteorder("=")).reshape(value["shape"])
            case "objects":
                return np.fromiter(items, object, len(items)).reshape(value["shape"])
            case "records":
                return _records(self._fields(value), value["aligned"])
            case "object":
                return _object(known_classes()[value["class"]], self._fields(value))
            case "float" | "date" | "duration" as kind:
                parse: Any = {"float": float, "date": pd.Timestamp, "duration": pd.Timedelta}[kind]
                return parse(value["text"])
            case "label" | "interval" | "frame" as kind:
                if kind == "frame":
                    return pd.DataFrame(items[0], index=items[1])
                return (ValueLabel if kind == "label" else pd.Interval)(*items)
            case "ellipsis":
                return ...
        return {"tuple": tuple, "set": frozenset, "dict": dict}[value["type"]](items)

    def _fields(self, value: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(item) for name, item in value["fields"]}


def _records(fields: dict[str, np.ndarray], aligned: bool) -> np.ndarray:
    dtype = np.dtype([(name, column.dtype) for name, column in fields.items()], align=aligned)
    records = np.zeros(next(iter(fields.values())).shape, dtype)
    for name, column in fields.items():
        records[name] = column
    return records


def _object(cls: type, fields: dict[str, Any]) -> Any:
    if not issubclass(cls, BaseEstimator):
        return cls(**fields)
    model = cls()  # so that a parameter added since the file was written has its default
    vars(model).update(fields)
    return model

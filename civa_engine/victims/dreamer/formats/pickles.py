"""Reading the official pickles without running any code from it."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from civa_engine.base.errors import CivaError

_NUMBER_KINDS = "fiub"


class _Dtype:
    """Stands in for `numpy.dtype`, whose real unpickling can smuggle in object fields."""

    def __init__(self, code: str, *_: Any) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in _NUMBER_KINDS:
            raise pickle.UnpicklingError(f"it holds an array of type {self.dtype}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Stands in for an array, as a view of the pickle's own bytes."""

    def __init__(self, *_: Any) -> None:
        self.values: NDArray[Any] = np.zeros(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, data = state
        self.values = np.frombuffer(data, dtype.dtype).reshape(shape, order="F" if fortran else "C")


def _from_buffer(
    data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: str, axes: Any = None
) -> _Array:
    array = _Array()
    array.__setstate__((1, shape, dtype, order == "F", data))
    if axes is not None:
        array.values = array.values.transpose(axes)
    return array


_ALLOWED: dict[tuple[str, str], Any] = {
    ("numpy", "dtype"): _Dtype,
    ("numpy", "ndarray"): _Array,
    **{(f"numpy.{core}.multiarray", "_reconstruct"): _Array for core in ("core", "_core")},
    **{(f"numpy.{core}.numeric", "_frombuffer"): _from_buffer for core in ("core", "_core")},
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it names {module}.{name}, and only arrays are allowed")
        return _ALLOWED[module, name]


def read_checkpoint(path: Path) -> tuple[dict[str, NDArray[Any]], int]:
    """Return an `agent.pkl`'s weights, without the optimiser's state, and its count of updates."""
    with _opened(path) as saved:
        agent = saved.get("agent", saved)  # December 2024 nests the agent one level deeper.
        weights = {
            name: array.values
            for name, array in agent["params"].items()
            if not name.startswith("opt/")
        }
        return weights, int(agent["counters"]["updates"])


def read_arrays(path: Path, key: str) -> dict[str, NDArray[Any]]:
    """Return the arrays in one dictionary of a pickle."""
    with _opened(path) as saved:
        return {name: x.values for name, x in saved[key].items() if isinstance(x, _Array)}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            yield _ArraysOnly(file).load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise CivaError(f"{path} cannot be read: {error}. Is it a whole checkpoint?") from None
    except AttributeError, LookupError, TypeError, ValueError, OverflowError:
        raise CivaError(f"{path} is not a DreamerV3 checkpoint.") from None

"""Reading a file that `torch.save` wrote, without PyTorch and without running any code from it."""

import pickle
import zipfile
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from civa_engine.base.errors import CivaError

_TYPES = {
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "DoubleStorage": "<f8",
    "BFloat16Storage": "<u2",
}
_MAX_PICKLE_BYTES = 2**30
_DAMAGE = (pickle.UnpicklingError, zipfile.BadZipFile, zlib.error, EOFError, LookupError)


class _Storage(NamedTuple):
    archive: zipfile.ZipFile
    member: str
    kind: Any


class Tensor(NamedTuple):
    """Read only when it is asked for, since the optimiser's state is two thirds of a file."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def read(self, name: str) -> NDArray[Any]:
        archive, member, kind = self.storage
        if not isinstance(kind, str):
            raise pickle.UnpicklingError(f"{name} does not hold floats")
        flat = np.frombuffer(archive.read(member), kind)
        if kind == _TYPES["BFloat16Storage"]:
            flat = (flat.astype(np.uint32) << 16).view(np.float32)
        last = self.offset + sum((n - 1) * x for n, x in zip(self.shape, self.strides, strict=True))
        within = last < len(flat) and np.prod(self.shape, dtype=float) <= len(flat)
        if min((self.offset, *self.shape, *self.strides)) < 0 or not within:
            raise pickle.UnpicklingError(f"{name} reaches outside its storage")
        strides = [stride * flat.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(
            flat[self.offset :], self.shape, strides, writeable=False
        )


class Inert:
    """Stands in for any class or function that a pickle names, and drops what it is given."""

    def __init__(self, *_: Any, **__: Any) -> None: ...

    def _drop(self, *_: Any) -> None: ...

    __setstate__ = __setitem__ = append = extend = add = _drop


class _Unpickler(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile, folder: str) -> None:
        super().__init__(archive.open(f"{folder}/data.pkl"))
        self._archive, self._folder = archive, folder

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *facts: Tensor(*facts[:4])
        # A class of its own each time, since a pickle may set attributes on what it names.
        return _TYPES[name] if module == "torch" and name in _TYPES else type(name, (Inert,), {})

    def persistent_load(self, identity: Any) -> _Storage:
        _, kind, key, *_ = identity
        return _Storage(self._archive, f"{self._folder}/data/{key}", kind)


@contextmanager
def open_torch_file(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the file's dictionary, whose tensors can be read within the block."""
    try:
        with zipfile.ZipFile(path) as archive:
            folder = archive.namelist()[0].partition("/")[0]
            if archive.getinfo(f"{folder}/data.pkl").file_size > _MAX_PICKLE_BYTES:
                raise CivaError(
                    f"{path} holds over 1 GB that is not weights. Save it without its replay."
                )
            if (
                f"{folder}/byteorder" in archive.namelist()
                and archive.read(f"{folder}/byteorder") != b"little"
            ):
                raise pickle.UnpicklingError("its byte order is not little-endian")
            try:
                saved = _Unpickler(archive, folder).load()
            except (AttributeError, TypeError, ValueError) as error:
                raise pickle.UnpicklingError(error) from None
            yield saved if isinstance(saved, dict) else {}
    except _DAMAGE as error:
        raise CivaError(
            f"{path} cannot be read: {error}. Is it a whole file from torch.save?"
        ) from None

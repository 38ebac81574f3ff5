"""Orthonormal bases for CIVA, and how well one holds a set of perturbations. Rows are vectors."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from civa_engine.base.errors import CivaError

type Rows = NDArray[np.floating[Any]]


def principal_directions(rows: Rows) -> tuple[Rows, Rows]:
    """Return the right singular vectors and all singular values, without centring (Eq. 5).

    Only vectors within the numerical rank are returned, each pointing along the mean row.
    """
    rows = rows.astype(np.float64)
    # Through the small Gram matrix: with 600 rows of 12,288 this is ten times as fast as an SVD.
    energies, mixtures = np.linalg.eigh(rows @ rows.T)
    values = np.sqrt(np.maximum(energies[::-1], 0))
    real = values > 1e-5 * values[0]
    mixtures = mixtures[:, ::-1][:, real]
    mixtures *= np.where(mixtures.sum(0) < 0, -1, 1)
    return (mixtures / values[real]).T @ rows, values


def energy_rank(singular_values: Rows, share: float) -> int:
    """Return the least rank that holds `share` of the energy (Eq. 25)."""
    energy = np.cumsum(singular_values**2)
    return int(np.searchsorted(energy, share * energy[-1])) + 1


def energy_captured(basis: Rows, rows: Rows) -> float:
    return float(np.sum((rows @ basis.T) ** 2) / np.maximum(np.sum(rows**2), 1e-30))


def random_basis(rank: int, size: int, seed: int = 0) -> Rows:
    return np.linalg.qr(np.random.default_rng(seed).standard_normal((size, rank)))[0].T


def dct_basis(rank: int, shape: tuple[int, ...]) -> Rows:
    """Return the lowest spatial frequencies, in each channel in turn."""
    from scipy.fft import idctn

    down, across, _ = np.indices(shape)
    spectra = np.zeros((rank, down.size))
    spectra[np.arange(rank), np.argsort(down + across, axis=None, kind="stable")[:rank]] = 1
    return np.reshape(idctn(spectra.reshape(rank, *shape), axes=(1, 2), norm="ortho"), (rank, -1))


def read_basis(path: Path, shape: tuple[int, ...]) -> Rows:
    """Read vectors from a `.npy` file, and make them orthonormal in the order given."""
    size = int(np.prod(shape))
    try:
        vectors = np.asarray(np.load(path, allow_pickle=False), np.float64)
    except ValueError, EOFError, TypeError:
        raise CivaError(f"{path} is not a .npy file that holds one array of numbers.") from None
    if vectors.ndim == 2 and len(vectors) == size != vectors.shape[1]:
        vectors = vectors.T
    if vectors.shape[1:] not in (shape, (size,)) or not np.isfinite(vectors).all():
        raise CivaError(
            f"{path} has shape {vectors.shape}. A basis for this victim holds finite numbers in "
            f"shape (rank, {size}), ({size}, rank) or (rank, {', '.join(map(str, shape))})."
        )
    basis, triangle = np.linalg.qr(vectors.reshape(len(vectors), size).T)
    lengths = np.diag(triangle)
    if len(lengths) == 0 or np.abs(lengths).min() <= 1e-6 * np.abs(lengths).max():
        raise CivaError(f"The vectors in {path} are not linearly independent.")
    return (basis * np.sign(lengths)).T

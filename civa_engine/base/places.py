"""Where CIVA keeps things."""

import json
import os
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from importlib.resources import files
from pathlib import Path

import platformdirs

DEFAULT_VICTIMS = ("crafter", "pong", "walker")


def resources() -> Path:
    return Path(str(files("civa_resources")))


@cache
def bundled_victims() -> Mapping[str, Path]:
    """Return each name's folder. Where a game's only victim is the guided one, it has both names."""
    folders = {path.parent.name: path.parent for path in resources().glob("victims/*/config.yaml")}
    guided = {f"{name}-guided": folders[name] for name in DEFAULT_VICTIMS}
    return dict(sorted((guided | folders).items()))


def name_today(name: str, digest: str | None) -> str:
    """Return what a stored victim is called now. A bundled name may have passed to other weights."""
    folders = bundled_victims()
    if name not in folders or _digests()[folders[name].name] == digest:
        return name
    return bundled_with(digest) or name


def bundled_with(digest: str | None) -> str | None:
    return next((name for name, known in _digests().items() if known == digest), None)


@cache
def _digests() -> dict[str, str]:
    return json.loads((resources() / "victims" / "digests.json").read_bytes())


def cache_folder() -> Path:
    """Fits and compiled programs. Anything in it can be deleted."""
    return Path(os.environ.get("CIVA_CACHE") or platformdirs.user_cache_dir("civa")).expanduser()


def recordings_folder() -> Path:
    """Where recordings go by default. `scripts/civa` points it at the checkout's own folder."""
    default = platformdirs.user_data_path("civa") / "recordings"
    return Path(os.environ.get("CIVA_RECORDINGS") or default).expanduser()


def new_recording_path(stem: str) -> Path:
    now = datetime.now()
    return recordings_folder() / f"{now:%Y%m%d-%H%M%S}{now.microsecond // 1000:03}-{stem}.h5"

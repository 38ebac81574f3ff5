"""Where CIVA keeps things."""

import os
from datetime import datetime
from importlib.resources import files
from pathlib import Path

import platformdirs


def resources() -> Path:
    return Path(str(files("civa_resources")))


def bundled_victims() -> dict[str, Path]:
    return {
        path.parent.name: path.parent for path in sorted(resources().glob("victims/*/config.yaml"))
    }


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

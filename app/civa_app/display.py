"""Finding out whether a window can open. Qt aborts the process if it cannot, so we ask first."""

import ctypes
import os
import sys
from pathlib import Path

QT_PACKAGES = (
    "libegl1 libgl1 libdbus-1-3 libfontconfig1 libglib2.0-0 libxkbcommon-x11-0 libxcb-cursor0 "
    "libxcb-icccm4 libxcb-keysyms1 libxcb-shape0"
)


def window_problem() -> str | None:
    return display_problem() or library_problem()


def display_problem() -> str | None:
    if not _uses_x11():
        return None
    if not (name := os.environ.get("DISPLAY")):
        return "There is no display (DISPLAY is not set)."
    try:
        xcb = ctypes.CDLL("libxcb.so.1")
    except OSError:
        return library_problem()
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    failed = xcb.xcb_connection_has_error(connection)
    if failed:
        return f"There is no display at {name}."
    # Left open: an X server that loses its last client resets, and would refuse Qt meanwhile.
    return None


def library_problem() -> str | None:
    if not _uses_x11():
        return None
    try:
        from PySide6.QtCore import QLibraryInfo

        plugins = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath))
        ctypes.CDLL(str(plugins / "platforms/libqxcb.so"))
    except (OSError, ImportError) as error:
        library = str(error).partition(":")[0]
        return f"Qt needs {library}. On Debian or Ubuntu, run: sudo apt-get install {QT_PACKAGES}."
    return None


def _uses_x11() -> bool:
    platform = os.environ.get("QT_QPA_PLATFORM") or (
        "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
    )
    return sys.platform == "linux" and platform.startswith("xcb")

"""Make the manual's pictures, by driving the real window on real episodes.

Give it the folder of `civa audit walker`.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import civa_engine as civa
from civa_app.window.application import make_application
from civa_app.window.audit_dialogs import AuditDialog
from civa_app.window.export_dialog import ExportDialog
from civa_app.window.main_window import MainWindow
from civa_app.window.study_dialog import StudyDialog
from civa_app.window.theme import THEME

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def main(scratch, audit):
    def record(name, *arguments, **settings):
        return civa.run(*arguments, out=scratch / f"{name}.h5", **settings).path

    def wait(until=lambda: True):
        settled = time.monotonic() + 0.5
        while time.monotonic() < settled or not until():
            application.processEvents()
            time.sleep(0.01)

    def shoot(name, widget=None, until=lambda: True):
        wait(until)
        wait()
        (widget or window).grab().save(str(IMAGES / f"{name}.png"))

    def explain(path, panel):
        window.open([path])
        wait(lambda: model.natural and model.natural.recording.ended)
        window.inquiries.explain()
        wait(lambda: not window.inquiries.explaining)
        window.inquiries.explain()
        window.reveal(panel)

    os.environ.update(CIVA_RECORDINGS=str(scratch), XDG_CONFIG_HOME=str(scratch))
    walker, crafter = record("walker", "walker"), record("crafter", "crafter-guided")
    pong = record("pong", "pong-guided", steps=1200)
    civa.evaluate(out=scratch / "study", victims="crafter", seeds=3, steps=100)
    civa.export("video", walker, start=85, stop=165, width=8, out=IMAGES / "walker.gif", force=True)

    application, window = make_application(), MainWindow()
    model = window.model
    window.appear()
    explain(crafter, "Sees")
    shoot("explained")
    civa.figure("decision", crafter).savefig(IMAGES / "decision.png", dpi=200)
    window.inquiries.branch(model.step, enabled=False)
    wait(lambda: len(model.shown) == 2)
    window.natural.toggle()
    model.seek(163)
    shoot("layers")

    window.reveal("Shifts")
    explain(walker, "Believes")
    shoot("believes")
    window.reveal("Subspace")
    shoot("subspace", window.panels["Subspace"])
    window.reveal("Sees")
    window.unfold_run_form(True)
    model.seek(300)
    shoot("window", until=lambda: not window.player.job)
    window.unfold_run_form(False)
    window.open([scratch / "study"])
    wait(lambda: window.findChild(StudyDialog))
    shoot("study", window.findChild(StudyDialog))

    window.open([audit])
    shoot("audit", window.findChild(AuditDialog), until=lambda: not window.tasks.job)

    window.open([record("misled", "walker", "mislead", steps=250)])
    wait(lambda: model.natural and model.natural.recording.ended)
    window.hardener.compare()
    wait(lambda: len(model.shown) == 2 and model.shown[1].recording.ended)
    window.reveal("Layers")
    model.seek(170)
    shoot("hardened")

    explain(pong, "Futures")
    window.export()
    shoot("export", window.findChild(ExportDialog), until=lambda: not window.tasks.job)
    THEME.choose("Dark")
    futures = window.panels["Futures"]
    futures.loop.setChecked(False)
    futures.ahead.setValue(futures.ahead.maximum() - 10)
    model.zoom(model.step - 60, 140)
    shoot("futures")
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), Path(sys.argv[1]))

"""Make the manual's pictures, by driving the real window on real episodes."""

import tempfile
import time
from pathlib import Path

import civa_engine as civa
from civa_app.window.application import make_application
from civa_app.window.export_dialog import ExportDialog
from civa_app.window.main_window import MainWindow
from civa_app.window.study_dialog import StudyDialog

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def main(scratch):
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

    def show(paths, panel, step):
        window.open(paths)
        window.reveal(panel)
        window.model.seek(step)

    walker, natural = record("walker", "walker"), record("natural", "walker", "none")
    pong, crafter = record("pong", "pong", steps=700), record("crafter", "crafter")
    defended = record("defended", "crafter", defence="bit-depth", aware=False, detect=True)
    relieved = civa.branch(walker, 250, attack="none", out=scratch / "branch.h5").path
    civa.evaluate(out=scratch / "study", victims="crafter", seeds=3, steps=100)
    civa.export("video", walker, start=85, stop=165, out=IMAGES / "walker.gif", force=True)

    application, window = make_application(), MainWindow(remember=False)
    window.appear()
    window.load_catalogue()
    wait(lambda: not window.player.job)
    show([walker], "Traces", 300)
    window.model.go_to_shift(forwards=True)
    shoot("window")
    show([crafter], "Mind's eye", 60)
    shoot("minds-eye", until=lambda: window.minds_eye.dreams is not None)
    show([pong], "Belief", 400)
    window.model.go_to_shift(forwards=True)
    shoot("belief")
    show([walker], "Subspace", 300)
    shoot("subspace", window.docks["Subspace"])
    show([defended], "Detectors", 60)
    shoot("detectors")
    show([walker, relieved, natural], "Traces", 340)
    shoot("compare")

    show([pong], "Traces", 0)
    window.export()
    export = window.findChild(ExportDialog)
    export.kind.setCurrentText("logits")
    shoot("export", export, until=lambda: not window.tasks.job)
    export.close()
    window.open([scratch / "study"])
    wait(lambda: window.findChild(StudyDialog))
    shoot("study", window.findChild(StudyDialog))
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

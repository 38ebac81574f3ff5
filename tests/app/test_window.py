"""The real window, driven by keys and clicks."""

import multiprocessing
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    BLIND,
    DATA,
    IDLE,
    ORACLE,
    ROOT,
    made_up_step,
    play_here,
    sample,
    write_plugin,
    write_steps,
)
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QDialogButtonBox, QInputDialog, QLabel, QMessageBox

from civa_app.window.application import make_application
from civa_app.window.branch_dialog import BranchDialog
from civa_app.window.export_dialog import ExportDialog
from civa_app.window.main_window import MainWindow
from civa_app.window.study_dialog import StudyDialog
from civa_engine import Recording, evaluate, metrics
from civa_engine.recording.bookmarks import read_bookmarks
from civa_engine.recording.episode_settings import EpisodeSettings

Key, LEFT, CTRL = Qt.Key, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier


class User:
    def __init__(self, qtbot, window):
        self.qtbot, self.window, self.model = qtbot, window, window.model

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.window.activateWindow()
        self.until(self.window.isActiveWindow)
        self.qtbot.keyClick(QApplication.focusWidget() or self.window, key, modifier)

    def click(self, widget, position=None):
        self.qtbot.mouseClick(widget, LEFT, pos=position or widget.rect().center())

    def click_row(self, table, row):
        self.click(table.viewport(), table.visualRect(table.model().index(row, 0)).center())

    def type(self, text):
        self.qtbot.keyClicks(QApplication.focusWidget(), text)
        self.press(Key.Key_Return)

    def until(self, condition):
        def check():
            assert "fault of its own" not in self.window.notice.text.text()
            return bool(condition())

        self.qtbot.waitUntil(check, timeout=120_000)


@pytest.fixture
def user(qtbot, tmp_path, monkeypatch):
    monkeypatch.setenv("CIVA_RECORDINGS", str(tmp_path / "recordings"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    make_application()
    before, window = set(multiprocessing.active_children()), MainWindow()
    window.appear()
    yield User(qtbot, window)
    window.quit()
    assert "fault of its own" not in window.notice.text.text()
    assert set(multiprocessing.active_children()) <= before
    window.deleteLater()


def test_run_pause_step_bookmark_intervene_branch_compare_and_close(user):
    window, model, form = user.window, user.model, user.window.run_form
    form.numbers["onset"].setValue(10)
    form.numbers["steps"].setValue(160)
    user.click(form.start)
    user.until(lambda: model.tracks and len(model.shifts().steps) > 1)

    user.press(Key.Key_Space)
    assert not model.playing
    user.press(Key.Key_Home)
    user.press(Key.Key_N)
    assert (shift := model.step) == model.shifts().steps[0] >= 10
    user.press(Key.Key_Right)
    user.press(Key.Key_P)
    assert model.step == shift

    user.press(Key.Key_B)
    user.type("a knee buckles")
    assert read_bookmarks(model.main.recording) == {shift: "a knee buckles"}

    user.press(Key.Key_B, CTRL)
    user.click(window.findChild(BranchDialog).buttons.button(QDialogButtonBox.StandardButton.Ok))
    user.until(lambda: len(model.tracks) == 2)
    assert model.tracks[1].recording["active"].sum() == shift - 10
    user.press(Key.Key_N, CTRL)
    user.until(lambda: len(model.tracks) == 3)
    assert [row.track.name for row in window.frames.rows] == [
        "civa",
        f"civa, branch at {shift}",
        "natural",
    ]

    user.press(Key.Key_End)
    user.press(Key.Key_G)
    user.type("5")
    assert model.step == 5
    user.press(Key.Key_3, CTRL)  # The mind's eye, on the past of an episode that is still running.
    user.until(lambda: window.minds_eye.dreams is not None)
    user.press(Key.Key_2, CTRL)

    form.numbers["eps"].setValue(6)
    model.seek(model.main.recording.steps - 1)
    user.press(Key.Key_Space)
    user.until(lambda: model.main.recording["eps"][-1] == 6)
    user.press(Key.Key_A)
    user.until(lambda: not model.main.recording["active"][-1])
    path = model.main.recording.path
    user.press(Key.Key_Q, CTRL)
    with Recording(path) as recording:
        assert recording.ended in ("stopped", "horizon")
        assert [set(change) - {"step"} for change in recording.header.changes] == [
            {"eps"},
            {"enabled"},
        ]


def test_a_replay_shows_the_recorded_pictures_and_numbers_in_every_panel(user):
    window = user.window
    window.open([sample("pong")])
    user.press(Key.Key_End)
    recording, step = user.model.main.recording, user.model.step
    (row,), expected = window.frames.rows, metrics(recording)
    np.testing.assert_array_equal(
        row.frames["attacked"].image, recording.row("attacked/frame", step)
    )
    np.testing.assert_array_equal(row.heat.image, np.abs(recording.delta(step)).mean(-1))
    assert tuple(row.heat.levels) == (0, 24)
    for title, name in (
        ("Return", "return"),
        ("Action-KL", "action_kl"),
        ("TempAbs", "temp_abs"),
        ("Shifts", "real_shifts"),
    ):
        assert float(window.headline.figures[title].text()) == pytest.approx(
            expected[name], abs=0.006
        )

    window.shifts.table.sortByColumn(3, Qt.SortOrder.DescendingOrder)
    user.click_row(window.shifts.table, 0)
    assert user.model.step == user.model.shifts().steps[user.model.shifts().kl.argmax()]
    user.click(lanes := window.timeline.lanes, QPoint(round(lanes.x_of(40)), 5))
    assert user.model.step == 40
    for name in ("Belief", "Subspace", "Detectors", "Traces"):
        window.reveal(name)
        user.until(lambda name=name: window.docks[name].widget().shown)
    assert window.minimumSizeHint().width() <= 1366
    assert window.minimumSizeHint().height() <= 700


def test_a_lopsided_frame_is_neither_transposed_nor_stretched_and_hovering_reads_it(user, tmp_path):
    clean = np.full((8, 12, 3), 100, np.uint8)
    clean[1, 9] = (130, 100, 100)
    write_steps(tmp_path / "a.h5", [made_up_step(0, clean=clean, attacked=clean - 2)]).close()
    user.window.open([tmp_path / "a.h5"])
    user.qtbot.wait(100)
    frames = user.window.frames
    point = frames.rows[0].frames["clean"].mapToScene(QPointF(9.5, 1.5))
    assert frames.canvas.grab().toImage().pixelColor(frames.canvas.mapFromScene(point)).getRgb()[
        :3
    ] == (130, 100, 100)
    assert point.y() < frames.rows[0].frames["clean"].mapToScene(QPointF(9.5, 6.5)).y()
    frames.canvas.scene().sigMouseMoved.emit(point)
    assert "clean 130 100 100   attacked 128 98 98   δ -2 -2 -2" in frames.readout.text()
    assert not any(plot.menuEnabled() for plot in user.window.traces.plots)

    user.window.reveal("Mind's eye")
    user.until(lambda: "needs the victim" in user.window.minds_eye.status.text())


def test_dropping_files_compares_them_and_says_what_differs(user):
    def drop(*paths):
        (data := QMimeData()).setUrls([QUrl.fromLocalFile(path) for path in paths])
        user.window.dropEvent(
            QDropEvent(
                QPointF(), Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier
            )
        )

    drop(sample("pong"), sample("walker"))
    assert "different victims" in user.window.notice.text.text()
    drop(ORACLE / "discrete" / "logdir")
    user.until(lambda: user.window.run_form.settings().onset == 10)
    assert len(user.window.recent()) == 3


def test_a_plugins_settings_appear_and_its_fault_is_told_in_plain_words(user, toy, tmp_path):
    window, form = user.window, user.window.run_form
    body = """
    divisor: int = 1

    def perturb(self, scene, state):
        return Move(0 * scene.frame + 1 // self.divisor)
    """
    form.add_victim(toy)
    user.until(lambda: form.settings().victim == toy)
    form.add_plugin("attack", write_plugin(tmp_path, body))
    user.until(lambda: "divisor" in form.forms["attack"].fields)
    form.forms["attack"].fields["divisor"].setValue(0)
    window.timeline.speed.setCurrentText("Fastest")
    user.click(form.start)
    user.until(lambda: "ZeroDivisionError" in window.notice.text.text())
    user.until(lambda: user.model.main.recording.ended == "error")
    assert user.model.steps == 8

    window.timeline.speed.setCurrentText("¼×")
    user.click(form.start)
    user.until(lambda: window.live.path)
    os.kill(window.player._child.process.pid, signal.SIGKILL)
    user.until(lambda: "process died" in window.notice.text.text())
    assert user.model.main.recording.state == "interrupted"


def test_episodes_run_on_the_main_thread_of_a_spawned_process(user, toy, tmp_path):
    """A fork can hang JAX, EGL belongs to one thread, and macOS draws only on the main one."""
    body = """
    def perturb(self, scene, state):
        import multiprocessing, sys, threading
        spawned = type(multiprocessing.current_process()).__name__ == "SpawnProcess"
        facts = [spawned, threading.current_thread() is threading.main_thread(), "PySide6" in sys.modules]
        return Move(0 * scene.frame, traces={"facts": facts})
    """
    user.window.live.start(
        EpisodeSettings(victim=toy, attack=write_plugin(tmp_path, body), onset=0)
    )
    user.until(lambda: user.model.tracks)
    assert user.model.main.recording["traces/facts"][0].tolist() == [1, 1, 0]


def test_the_browser_the_export_dialog_and_a_study(user, toy, tmp_path):
    window = user.window
    (tmp_path / "recordings").mkdir()
    shutil.copy(sample("crafter"), tmp_path / "recordings")
    window.reveal("Recordings")
    user.until(lambda: window.browser.table.rowCount() == 1)
    user.click_row(window.browser.table, 0)
    user.click(window.browser.open)
    assert user.model.main.recording.settings.victim == "crafter"

    user.press(Key.Key_E, CTRL)
    dialog = window.findChild(ExportDialog)
    user.until(lambda: not dialog.picture.pixmap().isNull())
    dialog.write(tmp_path / "frames.svg")
    user.until((tmp_path / "frames.svg").exists)
    dialog.close()

    evaluate(
        out=tmp_path / "study", victims=toy, attacks="noise", seeds=2, controls=False, workers=1
    )
    window.open([tmp_path / "study"])
    user.until(lambda: window.findChild(StudyDialog))
    study = window.findChild(StudyDialog)
    user.click_row(study.table, 1)
    user.click_row(study.episodes, 1)
    assert [(track.name, track.recording.settings.seed) for track in user.model.tracks] == [
        ("noise", 1),
        ("natural", 1),
    ]
    study.close()


def test_docks_remember_their_places_and_can_be_reset(user):
    user.window.docks["Run"].close()
    user.window.close()
    again = MainWindow()
    again.appear()
    assert again.docks["Run"].isHidden()
    again.reset_layout()
    assert again.docks["Run"].isVisible()
    again.close()


def test_pictures_fill_the_panel_equally_whenever_they_are_opened(user):
    canvas = user.window.frames.canvas
    for count in (1, 3, 1):
        user.window.open([sample("walker")] * count)
        user.qtbot.wait(100)
        images = [
            image for row in user.window.frames.rows for image in (*row.frames.values(), row.heat)
        ]
        sizes = np.array([image.getViewBox().size().toTuple() for image in images])
        assert np.ptp(sizes, axis=0).max() < 2
        assert count * sizes[0, 1] > 0.7 * canvas.height()


def test_the_wheel_over_eps_loses_nothing_and_an_error_stays_until_dismissed(user):
    window, model, eps = user.window, user.model, user.window.run_form.numbers["eps"]
    window.notice.say("An earlier error.")
    window.live.start(EpisodeSettings(victim="pong", attack="noise", onset=0))
    user.until(lambda: model.tracks)
    window.timeline.speed.setCurrentText("Fastest")
    centre = QPointF(eps.rect().center())
    for turn in range(400):
        angle = QPoint(0, 120 if turn // 20 % 2 else -120)
        keys, phase = Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
        wheel = QWheelEvent(
            centre, centre, QPoint(), angle, Qt.MouseButton.NoButton, keys, phase, False
        )
        QApplication.sendEvent(eps, wheel)
        user.qtbot.wait(5)
    recording = model.main.recording
    user.until(lambda: recording.settings_at(recording.steps).eps == eps.value())
    assert window.live.path
    live = list(recording.header.changes)
    user.press(Key.Key_Period, CTRL)
    user.until(lambda: recording.ended)
    assert len(live) > 20
    assert recording.header.changes[: len(live)] == live
    assert [recording.settings_at(t).eps for t in range(recording.steps)] == recording[
        "eps"
    ].tolist()

    window.open([sample("pong"), sample("walker")])
    window.open([sample("pong")])
    assert (window.notice.isVisible(), window.notice.text.text()) == (True, "An earlier error.")
    user.click(window.notice.dismiss)
    assert not window.notice.isVisible()


def test_an_edited_plugin_runs_neither_for_the_natural_episode_nor_from_a_study(
    user, toy, run, tmp_path
):
    window = user.window
    defence = write_plugin(tmp_path, BLIND, "Defence", "filter.py")
    attack = write_plugin(tmp_path, IDLE)
    study = play_here(tmp_path / "study", victims=toy, attacks=attack, seeds=1, keep="none")
    window.open([run(toy, defence=defence).path])
    for path in map(Path, (attack, defence)):
        path.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n{path.read_text()}")
    user.press(Key.Key_N, CTRL)
    user.until(lambda: "filter.py has changed" in window.notice.text.text())
    window.open([study])
    user.until(lambda: window.findChild(StudyDialog))
    dialog = window.findChild(StudyDialog)
    assert "changed no pixel" in dialog.notes.text()
    user.click_row(dialog.table, 1)
    user.click_row(dialog.episodes, 0)
    user.until(lambda: "mine.py has changed" in window.notice.text.text())
    assert not (tmp_path / "ran").exists()
    dialog.close()


def test_exports_wait_in_a_queue_that_can_be_seen_and_closing_asks(user, tmp_path):
    window = user.window
    window.open([sample("pong")])
    user.press(Key.Key_E, CTRL)
    dialog = window.findChild(ExportDialog)
    dialog.kind.setCurrentText("steps")
    for name in ("a.csv", "b.csv", "dropped.csv", "c.csv", "wrong.txt"):
        dialog.write(tmp_path / name)
    dialog.close()
    assert "a.csv, b.csv, dropped.csv and 2 more" in window.status.queue.text()
    window.status.queue.menu().actions()[2].trigger()

    def finish_then_close():
        window.close()
        (question,) = (box for box in window.findChildren(QMessageBox) if box.isVisible())
        assert window.isVisible()
        user.click(question.defaultButton())

    finish_then_close()
    user.until(lambda: "wrong.txt" in window.notice.text.text())
    assert window.isVisible()
    dialog.write(tmp_path / "d.csv")
    finish_then_close()
    user.until(lambda: not window.isVisible())
    assert sorted(path.stem for path in tmp_path.glob("*.csv")) == list("abcd")


def test_an_agents_file_plays_and_what_it_cannot_meet_says_why(user):
    window, form = user.window, user.window.run_form
    window.open([ROOT / "examples" / "jax_agent.py"])
    attacks = form.methods["attack"]
    user.until(lambda: "mad" in attacks.entries and "needs a critic" in form.summary.text())
    greyed = {
        name
        for name in attacks.entries
        if not attacks.model().item(attacks.findData(name)).isEnabled()
    }
    assert {"civa", "illusory"} <= greyed
    assert not {"mad", "drift", "noise"} & greyed
    assert not form.detect.isEnabled()
    attacks.select("noise")
    form.numbers["onset"].setValue(3)
    form.numbers["steps"].setValue(12)
    user.click(form.start)
    user.until(lambda: user.model.tracks and user.model.main.recording.ended)
    user.press(Key.Key_End)
    for name in ("Mind's eye", "Belief", "Detectors", "Traces"):
        window.reveal(name)
        labels = window.docks[name].widget().findChildren
        user.until(
            lambda labels=labels: any("this victim lacks" in x.text() for x in labels(QLabel))
        )


def test_a_checkpoint_that_records_no_game_asks_for_it(user):
    user.window.open([DATA / "ports" / "dreamerv3-torch" / "logdir"])
    user.until(lambda: user.window.findChild(QInputDialog))
    dialog = user.window.findChild(QInputDialog)
    dialog.setTextValue("atari_pong")
    dialog.accept()
    user.until(lambda: user.window.run_form.settings().task == "atari_pong")
    assert user.window.run_form.settings().steps == 27_000

"""Mending a victim in the window, and watching the same attack fail on it."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialogButtonBox

from civa_app.window.hardening import HardenDialog
from civa_app.window.study_dialog import StudyDialog
from civa_engine import branch

Key = Qt.Key


def test_one_key_plays_the_episode_and_its_changes_on_the_hardened_victim(user, run, tmp_path):
    window, model = user.window, user.model
    original = run("pong", "mad", onset=0, steps=130, seed=3)
    with branch(original, 100, eps=12, out=tmp_path / "weaker.h5") as weaker:
        window.open([weaker.path])
    user.press(Key.Key_H)
    user.until(lambda: len(model.shown) == 2 and model.shown[1].recording.ended)
    before, after = (track.recording for track in model.shown)
    assert (after.victim, after.settings.seed) == ("pong-hardened", 3)
    assert model.shown[1].name == f"{model.main.name}, hardened"
    assert not window.notice.isVisible()
    np.testing.assert_array_equal(after["eps"], before["eps"])
    assert after["reward"].sum() > before["reward"].sum()

    user.click(window.buttons["hardened"])
    assert len(model.shown) == 1
    window.open([after.path])
    user.press(Key.Key_H)
    assert "hardened already" in window.notice.text.text()


def test_with_no_hardened_victim_the_key_offers_to_make_one(user, toy, run):
    window, model = user.window, user.model
    window.open([run(toy, "noise", eps=9).path])
    user.press(Key.Key_H)
    asking = window.findChild(HardenDialog)
    for name, value in (("updates", 5), ("steps", 40), ("trial_seeds", 1)):
        asking.more.fields[name].setValue(value)
    user.click(asking.buttons.button(QDialogButtonBox.StandardButton.Ok))
    user.until(lambda: window.findChild(StudyDialog) and len(model.shown) == 2)
    assert model.shown[1].recording.header.card.hardened.eps == 9
    assert window.run_form.settings().victim == asking.folder.text()
    window.findChild(StudyDialog).close()

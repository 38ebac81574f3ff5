"""Telling the user what the window is waiting for, and what went wrong."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QProgressBar, QStatusBar, QToolButton

from civa_app.window.theme import label
from civa_app.window.workers import Worker


class Notice(QFrame):
    """A message that stays until it is dismissed or replaced."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("notice")
        self.text, dismiss = label(wrap=True), QToolButton(text="Dismiss", autoRaise=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 4, 4, 4)
        layout.addWidget(self.text, 1)
        layout.addWidget(dismiss)
        dismiss.clicked.connect(self.hide)
        self.hide()

    def say(self, message: str) -> None:
        self.text.setText(message)
        self.setVisible(bool(message))


class Status(QStatusBar):
    def __init__(self, *workers: Worker) -> None:
        super().__init__(sizeGripEnabled=False)
        self.text, self.device = label(), label("", "muted")
        self._bar, self._cancel = (
            QProgressBar(textVisible=False),
            QToolButton(text="Cancel", autoRaise=True),
        )
        self._bar.setFixedSize(180, 10)
        self.setFixedHeight(26)
        for widget in (self.text, self._bar, self._cancel):
            self.addWidget(widget)
        self.addPermanentWidget(self.device)
        self._waits: dict[Worker, tuple[str, int, int]] = {}
        for worker in workers:
            worker.progressed.connect(
                lambda *progress, worker=worker: self._update(worker, progress)
            )
        self._cancel.clicked.connect(self._cancel_all)
        self._show()

    def _cancel_all(self) -> None:
        for worker in self._waits:
            worker.cancel()

    def _update(self, worker: Worker, progress: tuple[str, int, int]) -> None:
        self._waits = {each: x for each, x in (self._waits | {worker: progress}).items() if x[0]}
        self._show()

    def _show(self) -> None:
        what, done, total = next(iter(self._waits.values()), ("", 0, 0))
        self.text.setText(f" {what}…" if what else "")
        self._bar.setRange(0, total)
        self._bar.setValue(done)
        for widget in (self._bar, self._cancel):
            widget.setVisible(bool(what))

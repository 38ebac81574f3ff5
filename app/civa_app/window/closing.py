"""Closing the window while files are still to be written."""

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QMessageBox, QWidget

from civa_app.window.workers import Worker


class Closing(QObject):
    def __init__(self, window: QWidget, tasks: Worker) -> None:
        super().__init__(window)
        self._window, self._tasks, self._wanted = window, tasks, False
        tasks.queue_changed.connect(self._close_if_done)
        tasks.failed.connect(self._stay)  # Or its message would close with the window.

    def ask(self) -> None:
        self._stay()
        box = QMessageBox(self._window, icon=QMessageBox.Icon.Question)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setText(f"Still to be written: {', '.join(job.title for job in self._tasks.queue)}.")
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        finish = box.addButton("Finish, then close", QMessageBox.ButtonRole.AcceptRole)
        finish.clicked.connect(self._when_done)
        box.addButton("Close now", QMessageBox.ButtonRole.DestructiveRole).clicked.connect(self.now)
        box.addButton(QMessageBox.StandardButton.Cancel)
        box.setDefaultButton(finish)
        box.open()

    def now(self) -> None:
        self._tasks.close()
        self._window.close()

    def _when_done(self) -> None:
        self._wanted = True
        self._close_if_done()

    def _stay(self) -> None:
        self._wanted = False

    def _close_if_done(self) -> None:
        if self._wanted and not self._tasks.queue:
            self._window.close()

"""Make room in Slicer's window for a panel while it is on show, and leave the window as it was afterwards."""

from typing import Any

import qt
import slicer

_LAYOUT_MS = 50


class Room:
    """Folds the Data Probe, which takes a fifth of the panel's height, and frees the panel's keys.

    The error log's buttons have Alt keys too, and Qt presses neither of two buttons that share a key.
    """

    def __init__(self, panel: Any) -> None:
        self._keys = {button.shortcut.toString() for button in _buttons(panel)} - {""}
        self._changed: list[tuple[Any, str, object]] = []
        """Each widget that was changed, with the property and the value that it had."""

    def make(self) -> None:
        """Change the window, if there is one."""
        if not (window := slicer.util.mainWindow()):
            return
        for button in _buttons(window.errorLogWidget()):
            if button.shortcut.toString() in self._keys:
                self._change(button, "shortcut", qt.QKeySequence())
        if probe := window.findChild("QWidget", "DataProbeCollapsibleWidget"):
            self._change(probe, "collapsed", True)

    def restore(self) -> None:
        """Take the changes back."""
        while self._changed:
            setattr(*self._changed.pop())

    def _change(self, widget: Any, name: str, value: object) -> None:
        self._changed.append((widget, name, getattr(widget, name)))
        setattr(widget, name, value)


def scroll_to(widget: Any) -> None:
    """Bring a part of the panel into view, once Qt has laid the panel out. A laptop's screen needs that."""
    area = widget.parent()
    while area and not area.inherits("QScrollArea"):
        area = area.parent()
    if area:
        qt.QTimer.singleShot(_LAYOUT_MS, lambda: area.ensureWidgetVisible(widget, 0, 0))


def _buttons(parent: Any) -> list[Any]:
    return [child for child in slicer.util.findChildren(parent) if child.inherits("QAbstractButton")]

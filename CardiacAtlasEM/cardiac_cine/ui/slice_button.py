"""A button in the red slice view's own bar, where the reviewer is looking."""

from typing import Any

import qt
import slicer


def add_slice_button(text: str, tip: str, shortcut: str) -> Any:
    """Give a new, hidden button. Without a main window it belongs to no view."""
    button = qt.QToolButton()
    button.text, button.toolTip, button.shortcut = text, f"{tip} ({shortcut})", qt.QKeySequence(shortcut)
    manager = slicer.app.layoutManager()
    if view := manager and manager.sliceWidget("Red"):
        view.sliceController().barLayout().addWidget(button)
    button.visible = False
    return button

"""The boxes in which the user chooses ED and ES, and enters what the files do not say of the patient."""

from collections.abc import Callable
from typing import Any

from cardiac_cine.patient import SEXES
from cardiac_cine.scene import nodes
from cardiac_cine.scene.nodes import Node

_BOXES = {
    "ed_frame": "edSpinBox",
    "es_frame": "esSpinBox",
    "height_cm": "heightSpinBox",
    "weight_kg": "weightSpinBox",
    "age_years": "ageSpinBox",
    "heart_rate_bpm": "heartRateSpinBox",
}
_SEXES = (None, *SEXES)
"""In the order of the panel's list."""


class ChoiceBoxes:
    """Keeps the choices with their result, so that one patient's weight cannot pass to the next.

    A box at its least value is not set. `on_change` is called once a choice has been stored.
    """

    def __init__(self, ui: Any, on_change: Callable[[], None]) -> None:
        self._ui, self._on_change = ui, on_change
        self._sequence: Node = None
        self._shown: dict[str, Any] = {}
        for name in _BOXES.values():
            getattr(ui, name).connect("editingFinished()", self._store)
        ui.sexComboBox.connect("activated(int)", self._store)

    def show(self, sequence: Node) -> None:
        """Show the choices that are kept with the sequence of a result's first view; or none, for None."""
        self._sequence, chosen = sequence, (sequence and nodes.stored(sequence, "Choices")) or {}
        for key, name in _BOXES.items():
            box = getattr(self._ui, name)
            box.value = box.minimum if chosen.get(key) is None else chosen[key]
        self._ui.sexComboBox.currentIndex = _SEXES.index(chosen.get("sex"))
        self._shown = self._in_boxes()

    def _store(self) -> None:
        now = self._in_boxes()  # the boxes round, so only those that the user changed are taken
        changed = {key: value for key, value in now.items() if value != self._shown.get(key)}
        self._shown = now
        if changed and nodes.in_scene(self._sequence):
            chosen = (nodes.stored(self._sequence, "Choices") or {}) | changed
            nodes.store(self._sequence, "Choices", {key: value for key, value in chosen.items() if value is not None})
            self._on_change()

    def _in_boxes(self) -> dict[str, Any]:
        boxes = {key: getattr(self._ui, name) for key, name in _BOXES.items()}
        numbers = {key: None if box.value == box.minimum else box.value for key, box in boxes.items()}
        return numbers | {"sex": _SEXES[self._ui.sexComboBox.currentIndex]}

"""Keep a panel's widgets and its parameter node alike, so that settings are saved with the scene.

A combo box is saved by the name of its choice, so that a later release may add or reorder choices.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import slicer
import vtk
from slicer.util import VTKObservationMixin

from cardiac_cine.scene import nodes

_KINDS = {
    "QComboBox": ("currentIndex", "currentIndexChanged(int)"),
    "QCheckBox": ("checked", "toggled(bool)"),
    "QSpinBox": ("value", "valueChanged(int)"),
    "QDoubleSpinBox": ("value", "valueChanged(double)"),
    "ctkPathLineEdit": ("currentPath", "currentPathChanged(QString)"),
    "qMRMLNodeComboBox": ("currentNodeID", "currentNodeIDChanged(QString)"),
}
_BULLSEYES = {"bullseyeComboBox": ("ed", "es", "thickening")}
_RELEASED_ORDER = {
    "CardiacAtlasEM": _BULLSEYES
    | {
        "methodComboBox": ("learned", "atlas", "published"),
        "papillaryComboBox": ("cavity", "myocardium"),
        "ventricleComboBox": ("lv", "rv"),
    },
    "EpicardialLevelSet": _BULLSEYES
    | {
        "methodComboBox": ("learned", "bands", "published"),
        "startComboBox": ("automatic", "point", "segmentation", "drawing"),
        "regionComboBox": ("lv", "heart"),
        "cueComboBox": ("mean", "a1", "a2", "intensity", "edge"),
    },
}
"""Scenes of release 0.1.0 hold a combo box's index. This is what each stood for."""


class Parameters(VTKObservationMixin):
    """Binds widgets, by name, to the parameter node that `get_node` gives, through every scene.

    `choices` binds each combo box, and names its items in order.
    """

    def __init__(
        self,
        ui: Any,
        names: Sequence[str],
        choices: Mapping[str, Sequence[str]],
        get_node: Callable[[], Any],
        on_change: Callable[[], None],
    ) -> None:
        super().__init__()
        self._choices, names = choices, [*names, *choices]
        self._get_node, self._on_change = get_node, on_change
        self._widgets = {name: getattr(ui, name) for name in names}
        self._defaults = {name: getattr(w, _KINDS[w.className()][0]) for name, w in self._widgets.items()}
        self._node: Any = None
        self._busy = False
        for widget in self._widgets.values():
            widget.connect(_KINDS[widget.className()][1], self._to_node)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._unselect, priority=100)
        self.addObserver(scene, scene.StartCloseEvent, self._detach)
        self.addObserver(scene, scene.StartImportEvent, self._detach)
        self.addObserver(scene, scene.EndCloseEvent, self.attach)
        self.addObserver(scene, scene.EndImportEvent, self.attach)

    def attach(self, *_: object) -> None:
        """Take the scene's parameter node, and show its values."""
        self._detach()
        self._node = self._get_node()
        self.addObserver(self._node, vtk.vtkCommand.ModifiedEvent, self._to_widgets)
        self._to_widgets()

    def choice(self, name: str) -> str:
        """Give the name of what a combo box shows."""
        return self._choices[name][self._widgets[name].currentIndex]

    def choose(self, name: str, choice: str) -> None:
        """Have a combo box show a choice."""
        self._widgets[name].currentIndex = self._choices[name].index(choice)

    def _saved(self, name: str) -> Any:
        """Give a widget's saved value, or its default. For a combo box, that is an index."""
        value = nodes.stored(self._node, name)
        if name in self._choices:
            value = _RELEASED_ORDER[self._node.GetSingletonTag()][name][value] if isinstance(value, int) else value
            value = self._choices[name].index(value) if value in self._choices[name] else None
        return self._defaults[name] if value is None else value

    def _detach(self, *_: object) -> None:
        self.removeObservers(self._to_widgets)
        self._node = None

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _unselect(self, scene: Any, event: str, node: Any) -> None:
        """Choose None before a selector loses its node: it would move on to the next, of whichever patient."""
        for widget in self._widgets.values():
            if widget.className() == "qMRMLNodeComboBox" and widget.currentNode() is node:
                widget.setCurrentNode(None)

    def _to_widgets(self, *_: object) -> None:
        if self._busy:
            return
        self._busy = True
        try:
            for name, widget in self._widgets.items():
                if widget.className() == "qMRMLNodeComboBox":
                    widget.setCurrentNode(nodes.linked(self._node, name))
                else:
                    setattr(widget, _KINDS[widget.className()][0], self._saved(name))
        finally:
            self._busy = False
        self._on_change()

    def _to_node(self, *_: object) -> None:
        if self._busy or self._node is None:
            return
        self._busy = True
        try:
            for name, widget in self._widgets.items():
                if widget.className() == "qMRMLNodeComboBox":
                    nodes.link(self._node, name, widget.currentNode())
                elif name in self._choices:
                    nodes.store(self._node, name, self.choice(name))
                else:
                    nodes.store(self._node, name, getattr(widget, _KINDS[widget.className()][0]))
        finally:
            self._busy = False
        self._on_change()

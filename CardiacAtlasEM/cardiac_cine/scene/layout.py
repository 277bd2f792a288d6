"""A view layout with three slices, the 3D view, a plot and a table. None of Slicer's own has all of these."""

import slicer

LAYOUT_ID = 7301
"""Any number that neither Slicer nor another extension uses. Saved scenes refer to it."""

_SLICE = """<item><view class="vtkMRMLSliceNode" singletontag="{}">
<property name="orientation" action="default">Axial</property>
<property name="viewlabel" action="default">{}</property>
<property name="viewcolor" action="default">{}</property></view></item>"""
_OTHER = (
    '<item><view class="{}" singletontag="{}"><property name="viewlabel" action="default">{}</property></view></item>'
)
_ROWS = (
    [_SLICE.format(*view) for view in (("Yellow", "Y", "#EDD54C"), ("Red", "R", "#F34A33"), ("Green", "G", "#6EB04B"))],
    [
        _OTHER.format(*view)
        for view in (
            ("vtkMRMLViewNode", "1", "1"),
            ("vtkMRMLPlotViewNode", "PlotView1", "P"),
            ("vtkMRMLTableViewNode", "TableView1", "T"),
        )
    ],
)


def register_layout(*, choose: bool = False) -> None:
    """Make the layout known, as it must be before a scene that uses it is opened; and switch to it."""
    if (layout := slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")) is None:
        return
    if not layout.IsLayoutDescription(LAYOUT_ID):
        rows = "".join(f'<item><layout type="horizontal">{"".join(row)}</layout></item>' for row in _ROWS)
        layout.AddLayoutDescription(LAYOUT_ID, f'<layout type="vertical">{rows}</layout>')
    if choose:
        layout.SetViewArrangement(LAYOUT_ID)

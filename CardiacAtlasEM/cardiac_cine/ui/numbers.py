"""Fill a table widget with measurements: left beside right, each with its range."""

from collections.abc import Mapping
from typing import Any

import qt

from cardiac_cine.measuring.tables import Cell, Table

_COLUMNS = 3
_OUTSIDE = "#c62828"
_PADDING_PIXELS = 3


def fill_table(widget: Any, tables: Mapping[str, Table]) -> None:
    """Show tables one under another, each under its own heading, in just the height that they need."""
    lines: list[list[Any]] = []
    titles: list[int] = []
    for title, table in tables.items():
        if not table.columns[0] and lines:
            titles.append(len(lines))
        if table.columns[0] or lines:
            lines.append([_item(""), *(_item(column or title, is_bold=True) for column in table.columns)])
        lines += [[_item(f"{row.name}, {row.unit}".removesuffix(", ")), *map(_value, row.cells)] for row in table.rows]
    widget.setColumnCount(_COLUMNS)
    widget.setRowCount(0)
    widget.setRowCount(len(lines))
    height = widget.fontMetrics().height() + _PADDING_PIXELS
    widget.verticalHeader().setMinimumSectionSize(height)
    widget.verticalHeader().setDefaultSectionSize(height)
    for number, items in enumerate(lines):
        for column, item in enumerate(items):
            widget.setItem(number, column, item)
    widget.clearSpans()
    for number in titles:  # a long title would widen its column, and push the next one's numbers out of sight
        widget.setSpan(number, 1, 1, _COLUMNS - 1)
        widget.item(number, 1).setSizeHint(qt.QSize(0, height))
    widget.resizeColumnsToContents()
    widget.setFixedHeight(len(lines) * height + 2 * widget.frameWidth)
    widget.visible = bool(lines)


def _value(cell: Cell) -> Any:
    """Give a number with its range. It is bold and red if it lies outside."""
    normal = f" ({cell.normal})" if cell.normal else ""
    item = _item(f"{cell.digits}{cell.mark}{normal}", is_bold=bool(cell.mark))
    if cell.mark:
        item.setForeground(qt.QBrush(qt.QColor(_OUTSIDE)))
    return item


def _item(text: str, *, is_bold: bool = False) -> Any:
    item = qt.QTableWidgetItem(text)
    if is_bold:
        font = item.font()
        font.setBold(True)
        item.setFont(font)
    return item

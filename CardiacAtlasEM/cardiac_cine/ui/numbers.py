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
    lines: list[tuple[list[str], list[bool], bool]] = []
    for title, table in tables.items():
        if table.columns[0] or lines:
            lines.append((["", *(column or title for column in table.columns)], [], True))
        for row in table.rows:
            lines.append(
                (
                    [f"{row.name}, {row.unit}".removesuffix(", "), *map(_text, row.cells)],
                    [bool(c.mark) for c in row.cells],
                    False,
                )
            )
    widget.setColumnCount(_COLUMNS)
    widget.setRowCount(0)
    widget.setRowCount(len(lines))
    height = widget.fontMetrics().height() + _PADDING_PIXELS
    widget.verticalHeader().setMinimumSectionSize(height)
    widget.verticalHeader().setDefaultSectionSize(height)
    for number, (texts, outside, is_heading) in enumerate(lines):
        for column, text in enumerate(texts):
            item = qt.QTableWidgetItem(text)
            if is_heading or (column and outside[column - 1]):
                font = item.font()
                font.setBold(True)
                item.setFont(font)
            if column and not is_heading and outside[column - 1]:
                item.setForeground(qt.QBrush(qt.QColor(_OUTSIDE)))
            widget.setItem(number, column, item)
    widget.resizeColumnsToContents()
    widget.setFixedHeight(len(lines) * height + 2 * widget.frameWidth)
    widget.visible = bool(lines)


def _text(cell: Cell) -> str:
    return f"{cell.digits}{cell.mark}" + f" ({cell.normal})" * bool(cell.normal)

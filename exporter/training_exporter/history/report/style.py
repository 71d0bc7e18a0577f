"""The report's type, colours and tables. All text passes through here, so all of it stays text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any
from xml.sax.saxutils import escape

from reportlab.lib.colors import Color, HexColor
from reportlab.lib.enums import TA_LEFT, TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Paragraph, Table

from training_exporter.core.vocabulary import State
from training_exporter.history.report.fonts import Fonts
from training_exporter.wording.catalogue import Phrasebook

PAGE = A4
MARGIN = 42.0
WIDTH = PAGE[0] - 2 * MARGIN
HEIGHT = PAGE[1] - 2 * MARGIN - 10

INK = HexColor("#1c2430")
MUTED = HexColor("#667080")
FAINT = HexColor("#b8bfca")
RULE = HexColor("#e2e6ec")
PANEL = HexColor("#f4f6f9")
WHITE = HexColor("#ffffff")
RED = HexColor("#c92f36")
AMBER = HexColor("#b96a00")
BLUE = HexColor("#2463c9")
PALE_BLUE = HexColor("#a9c4ee")
GREEN = HexColor("#1c8451")
ORANGE = HexColor("#ee8a1d")
PURPLE = HexColor("#7a55c7")
PALETTE = (
    BLUE,
    ORANGE,
    GREEN,
    *map(HexColor, ("#c2418f", "#12a5b8")),
    PURPLE,
    *map(HexColor, ("#8c5a2b", "#9aa31a")),
)
STATE_COLOURS: dict[str, Color] = {
    State.STARTING: PURPLE,
    State.RUNNING: GREEN,
    State.STALLED: AMBER,
    State.CRASHED: RED,
    State.ENDED: AMBER,
    State.FINISHED: BLUE,
    State.CANCELLED: MUTED,
    State.INACTIVE: AMBER,
    "restarted": MUTED,
    "same_job": MUTED,
}

BODY_SIZE = 8.5
_PADDING = 4.0
_SMALLEST_SCALE = 0.75
_MAX_TEXT = 600  # Characters. A table's row cannot be taller than a page.


@dataclass(frozen=True)
class Column:
    title: str
    share: float  # Of the width, in proportion to the other columns.
    right: bool = False


@dataclass(frozen=True)
class Cell:
    """Text that is shrunk a little, and then cut, to fit `lines` lines of its column."""

    text: str
    colour: Color = INK
    bold: bool = False
    lines: int = 1
    link: str = ""  # A bookmark's key.
    size: float = BODY_SIZE


Content = str | Cell | Flowable | list[Flowable]


@dataclass(frozen=True)
class Style:
    fonts: Fonts
    say: Phrasebook

    def font(self, bold: bool) -> str:
        return self.fonts.bold if bold else self.fonts.regular

    def measure(self, text: str, size: float, bold: bool = False) -> float:
        return stringWidth(self.fonts.printable(text), self.font(bold), size)

    def fit(self, text: str, width: float, size: float = BODY_SIZE, bold: bool = False) -> str:
        """Cuts from the middle, since names differ most at their ends."""
        fitted = text = self.fonts.printable(text)
        kept = min(len(text), _MAX_TEXT)
        while kept > 0 and stringWidth(fitted, self.font(bold), size) > width:
            kept -= 1 + kept // 50
            fitted = text[: kept // 2] + "..." + text[len(text) - (kept + 1) // 2 :]
        return fitted

    def cut(self, text: str, width: float, size: float = BODY_SIZE) -> str:
        """Cuts from the end, as suits a sentence."""
        text = self.fonts.printable(text)
        widths = accumulate(stringWidth(c, self.fonts.regular, size) for c in text[:_MAX_TEXT])
        kept = sum(reached <= width for reached in widths)
        return text if kept == len(text) else text[: max(0, kept - 2)] + "..."

    def text(
        self,
        text: str,
        size: float = BODY_SIZE,
        colour: Color = INK,
        *,
        bold: bool = False,
        link: str = "",
        **layout: Any,
    ) -> Paragraph:
        line = self.fonts.printable(text)
        markup = escape(line if len(line) <= _MAX_TEXT else line[:_MAX_TEXT] + "...")
        is_chinese = any("\u4e00" <= character <= "\u9fff" for character in line)
        style = ParagraphStyle(
            "text",
            fontName=self.font(bold),
            bulletFontName=self.fonts.regular,
            fontSize=size,
            leading=size * 1.35,
            textColor=colour,
            wordWrap="CJK" if is_chinese else None,
            **layout,
        )
        return Paragraph(f'<a href="#{link}">{markup}</a>' if link else markup, style)

    def title(self, text: str) -> Paragraph:
        return self.text(self.fit(text, 1.8 * WIDTH, 16, True), 16, bold=True, spaceAfter=4)

    def heading(self, text: str, colour: Color = INK) -> Paragraph:
        return self.text(text, 11, colour, bold=True, spaceBefore=13, spaceAfter=2, keepWithNext=1)

    def note(self, text: str, colour: Color = MUTED) -> Paragraph:
        return self.text(text, 8, colour, spaceBefore=4)

    def more(self, total: int, shown: int) -> list[Flowable]:
        """A note of how many were left out, if any were."""
        return [self.note(self.say("more", total - shown))] if total > shown else []

    def label(
        self,
        canvas: Canvas,
        x: float,
        y: float,
        text: str,
        size: float = 7,
        colour: Color = MUTED,
        *,
        anchor: float = 0,
        bold: bool = False,
    ) -> float:
        """Draws text with its `anchor` (0 left, 0.5 middle, 1 right) at x, and gives its width."""
        width = self.measure(text, size, bold)
        canvas.setFont(self.font(bold), size)
        canvas.setFillColor(colour)
        canvas.drawString(x - anchor * width, y, self.fonts.printable(text))
        return width

    def table(
        self, columns: Sequence[Column], rows: Sequence[Sequence[Content]], valign: str = "MIDDLE"
    ) -> Table:
        unit = WIDTH / sum(column.share for column in columns)
        cells = [
            [
                self._cell(content, c, c.share * unit)
                for content, c in zip(row, columns, strict=True)
            ]
            for row in rows
        ]
        commands: list[Any] = [
            ("FONTNAME", (0, 0), (-1, -1), self.fonts.regular),
            ("VALIGN", (0, 0), (-1, -1), valign),
            ("LINEBELOW", (0, 0), (-1, -1), 0.4, RULE),
            ("LEFTPADDING", (0, 0), (-1, -1), _PADDING),
            ("RIGHTPADDING", (0, 0), (-1, -1), _PADDING),
            ("TOPPADDING", (0, 0), (-1, -1), 2),
            ("BOTTOMPADDING", (0, 0), (-1, -1), 3),
            ("LEFTPADDING", (0, 0), (0, -1), 0),
        ]
        has_header = any(column.title for column in columns)
        if has_header:
            header = [
                self._cell(Cell(c.title, MUTED, lines=2, size=7.5), c, c.share * unit)
                for c in columns
            ]
            cells.insert(0, header)
            commands += [
                ("LINEBELOW", (0, 0), (-1, 0), 0.6, FAINT),
                ("VALIGN", (0, 0), (-1, 0), "BOTTOM"),
            ]
        widths = [column.share * unit for column in columns]
        return Table(cells, widths, style=commands, repeatRows=int(has_header), hAlign="LEFT")

    def _cell(self, content: Content, column: Column, width: float) -> Any:
        cell = Cell(content) if isinstance(content, str) else content
        if not isinstance(cell, Cell):
            return cell
        room = (width - 2 * _PADDING - 1) * (1 + 0.9 * (cell.lines - 1))
        size = cell.size
        if (needed := self.measure(cell.text, size, cell.bold)) > room:
            size *= max(room / needed * 0.99, _SMALLEST_SCALE)  # A figure must not be cut.
        return self.text(
            self.fit(cell.text, room, size, cell.bold),
            size,
            cell.colour,
            bold=cell.bold,
            link=cell.link,
            alignment=TA_RIGHT if column.right else TA_LEFT,
        )

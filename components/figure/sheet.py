"""The content of a figure, independent of its layout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from decodelens.errors import InputError
from decodelens.records.run import Frame, MediaInfo, Result, Run

ColumnName = str | int  # A label, a method's name, or a position counted from 1.
Maps = bool | Sequence[str]  # True chooses the words automatically.
SpanKind = Literal["disputed", "hallucinated", "correct", "wrong", "doubted"]
TWO_COLUMNS, NARROWEST, WIDEST = 7, 2.5, 30  # Inches.
CUT_OFF = "[…]"
MOST_FRAMES = 4  # The limit for one clip. More frames would be too small to see in print.


@dataclass(frozen=True)
class Options:
    """The user's choices. `decodelens.report` documents them."""

    columns: Sequence[ColumnName] | None = None
    rename: Mapping[Any, str] | None = None
    highlight: ColumnName | None = None
    width: float | None = None
    charts: bool = False
    maps: Maps = False

    @property
    def inches(self) -> float:
        inches = TWO_COLUMNS if self.width is None else self.width
        if not isinstance(inches, int | float) or not NARROWEST <= inches <= WIDEST:
            raise InputError(f"A figure's width is in inches, from {NARROWEST} to {WIDEST}.")
        return inches


class Span(NamedTuple):
    start: int
    end: int
    kind: SpanKind


@dataclass(eq=False)
class Column:
    """One way of decoding: a method on its models and under its settings."""

    method: str
    title: str
    models: list[str]
    settings: dict[str, Any]
    labels: list[str]  # The names that select it, besides its method.
    positions: set[int]  # The numbers that select it, counted from 1.
    changes: list[str] = field(default_factory=list)  # Overrides of the preset, as "name=value".
    preset: str = ""
    caveat: str = ""  # Names a reduced form or a what-if. It is printed even after a rename.
    is_what_if: bool = False
    is_default: bool = True  # Whether it is shown when the user chooses no columns.
    # `columns.name_columns` sets the rest.
    heading: str = ""
    detail: str = ""
    highlighted: bool = False

    @property
    def name(self) -> str:
        return f"{self.heading}, {self.detail}" if self.detail else self.heading


@dataclass
class Cell:
    """One answer as it is printed. `spans` are offsets into `text`, which omits reasoning."""

    result: Result
    run: Run | None  # The run that holds `result`, or None if only the answer's text was kept.
    text: str
    spans: list[Span]
    remarks: list[str]
    verdict: Literal["right", "wrong"] | None = None


@dataclass
class Row:
    """One input, and a cell for each column. None stands for a method that was not run on it."""

    input: Run
    cells: list[Cell | None]
    item_id: str = ""
    reference: str = ""
    remark: str = ""
    topic: str = ""  # What the answers disagree on.
    runs: list[Run] = field(default_factory=list)  # The saved runs that the inspector can open.

    @property
    def answers(self) -> list[Cell]:
        return [cell for cell in self.cells if cell]

    @property
    def question(self) -> str | None:
        """The question, if the input is just one question after any pictures. Otherwise None."""
        if len(self.input.messages) != 1:
            return None
        *pictures, last = self.input.messages[0].content or [0]
        is_plain = isinstance(last, str) and all(isinstance(part, int) for part in pictures)
        return self.input.prompt if is_plain else None


@dataclass
class Sheet:
    columns: list[Column]
    rows: list[Row]
    letters: dict[str, str]  # By model. Empty unless a heading or a chart names models by letter.
    title: str = ""
    conditions: list[str] = field(default_factory=list)  # Sentences for the caption.
    footnotes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def answers(self) -> list[Cell]:
        return [cell for row in self.rows for cell in row.answers]

    @property
    def shared_question(self) -> str | None:
        """The question of every row, if there are several rows and they all ask the same."""
        questions = {row.question for row in self.rows}
        return questions.pop() if len(self.rows) > 1 and len(questions) == 1 else None

    @property
    def span_kinds(self) -> set[SpanKind]:
        return {span.kind for cell in self.answers for span in cell.spans}

    def cells_of(self, column: Column) -> list[Cell]:
        index = self.columns.index(column)
        return [cell for row in self.rows if (cell := row.cells[index])]


def shown_frames(media: MediaInfo) -> list[Frame]:
    """The frames that have a picture, thinned out evenly from the first to the last."""
    frames = [frame for frame in media.frames if frame.thumbnail]
    if len(frames) <= MOST_FRAMES:
        return frames
    return [
        frames[round(index * (len(frames) - 1) / (MOST_FRAMES - 1))] for index in range(MOST_FRAMES)
    ]


def has_weights(result: Result) -> bool:
    """Whether the answer comes from an ensemble that weighs its models at each token."""
    steps = result.steps
    return bool(steps) and all(len(step.weights) == len(result.models) > 1 for step in steps)


def has_posteriors(result: Result) -> bool:
    """Whether the method weighs clusters of samples by a posterior, instead of by their size."""
    if not result.rounds or not result.rounds[-1].clusters:
        return False
    if result.rules is None:  # Runs saved by version 0.1.0 have no rules.
        return result.method == "camd"
    return any(equation.kind == "posterior" for equation in result.rules.equations)

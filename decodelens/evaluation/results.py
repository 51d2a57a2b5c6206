"""The results file: a header line, then one line for each item. docs/evaluation.md describes it."""

import gzip
import io
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from decodelens.errors import InputError, first_problem
from decodelens.evaluation.scorers.base import credit, with_mark
from decodelens.files import check_readable, write_atomically
from decodelens.limits import limit
from decodelens.records.run import Cost, Decision, Finish, Frame, MediaInfo, Record, Run, Thumbnail

FORMAT = 1
UNKNOWN = -1  # The count of right samples, when newer rules could not recompute it.
# The size limit on thumbnails that other items may reuse, since every such item repeats them.
MOST_SHARED_CHARACTERS = 2_000_000
_TRACE_FIELDS = ("steps", "rounds", "rules", "token_ids", "pieces", "grounding", "claims")
Kind = Literal["pope", "chair", "mme", "vqa", "unlabelled"]


class Column(Record):
    """One method with its models and settings. Tables show it as a row."""

    label: str
    method: str
    models: list[str]
    settings: dict[str, Any] = {}
    seed: int | None = None  # None stands for the file's seed.
    weights: list[str] = []  # Fingerprints of the model folders that only this variant uses.
    versions: dict[str, int] = {}  # Of the method's rules; see `rule_versions`.
    revisions: dict[str, str] | None = None  # The commit of each Hub id. None if not recorded.
    served: dict[str, str] = {}  # The identity that each server reported, by the model's address.
    variant: str = ""  # The reduced form that the method took on a served model.
    edition: int = 0  # Tells apart columns that share their label and models.
    superseded: str = ""  # Why a newer column has replaced it, or empty if none has.

    @property
    def key(self) -> str:
        """Unique within a file. The label is not, since it shortens the models' names."""
        edition = f" #{self.edition}" if self.edition else ""
        return f"{self.label} on {','.join(self.models)}{edition}"

    @property
    def name(self) -> str:
        """The label with its notes, as reports show it."""
        notes = ", ".join(filter(None, (self.variant, self.superseded)))
        return f"{self.label} ({notes})" if notes else self.label


class Header(Record):
    results_format: Literal[1] = 1
    kind: Kind
    title: str = ""
    columns: list[Column]
    settings: dict[str, Any] = {}  # The other options, which a resumed run must repeat.
    versions: dict[str, str] = {}
    scorer_version: int = 1
    judge: str = ""  # The model behind the "judged" counts, or empty without a judge.
    rubric_version: int = 0
    judged_only_unclear: bool = False
    votes: bool | None = None  # Whether references are people's votes or alternatives.
    planned: int | None = None  # The number of items once the last command has finished.
    adding: list[Column] = []  # New columns. Each joins `columns` once it has every answer.
    earlier: list[Column] = []  # Superseded columns that did not answer every item.
    # For columns that record no commits: each repository's assumed commit, or "" if it is unknown.
    inferred_commits: dict[str, str] = {}

    @property
    def all_columns(self) -> list[Column]:
        return [*self.columns, *self.adding, *self.earlier]


class EarlierGrade(Record):
    verdict: str
    counts: dict[str, float]
    correct_samples: int = 0


class Graded(Record):
    text: str
    verdict: str
    counts: dict[str, float]
    cost: Cost
    finish: Finish | None = None  # None in files of release 0.2 and earlier.
    decision: Decision | None = None
    samples: int = 0
    correct_samples: int = 0  # Or UNKNOWN.
    sample_texts: list[str] = []
    confidence: float | None = None  # CAMD's last statistic, or greedy's probability.
    steps_led: list[float] = []  # For each member of an ensemble.
    # Peak memory of the process and of its GPUs, while this answer's batch was decoded.
    peak_bytes: int | None = None
    peak_gpu_bytes: int | None = None
    batch_size: int = 1  # How many items were decoded together with this answer.
    earlier_grades: dict[str, EarlierGrade] = {}  # By the scorer's version.
    mark: float | None = None  # Given by hand. Reports use it in place of the rules' grade.
    # The start and end of each claim that the check doubted. None if the answer was not checked.
    doubts: list[tuple[int, int]] | None = None

    @property
    def final_counts(self) -> dict[str, float]:
        """The counts that reports use, in which a hand mark replaces the grade."""
        return with_mark(self.counts, self.mark)

    @property
    def credit(self) -> float | None:
        """How right the answer is, from 0 to 1. None where there are no references."""
        return credit(self.final_counts)

    @property
    def unclear(self) -> bool:
        """Whether the rules could not read the answer, and nobody has graded it since."""
        return bool(self.final_counts.get("unclear"))


def disagree(answers: Iterable[Graded]) -> bool:
    """Whether the answers have different verdicts, or earn different credit."""
    return len({(answer.verdict, answer.credit) for answer in answers}) > 1


class Outcome(Record):
    id: str
    media: str
    sha256: str = ""
    question: str
    truth: list[str] = []
    subtask: str = ""
    precision: int | None = None  # The decimals to which MathVista rounds this item's answer.
    unit: str = ""
    rotation_group: str = ""  # Shared by MMBench's rotations of one question.
    rotations: int = 0  # The number of items in that group.
    error: str = ""
    answers: list[Graded] = []  # One for each column, unless there is an error.
    # Of the first picture or frame. It is left out if a run or another item's line shows it.
    thumbnail: Thumbnail = ""
    run: Run | None = None  # Kept where the methods disagree or a claim is doubted, or on request.
    more_runs: list[Run] = []  # Runs with another seed, preset or revision.
    held: dict[str, Graded] = {}  # By `Column.key`: answers of `adding` and `earlier` columns.
    # Each item has its own version, since release 0.1.0 appends items whatever the header says.
    scorer_version: int = 1

    @property
    def disputed(self) -> bool:
        return disagree(self.answers)

    @property
    def runs(self) -> list[Run]:
        return [self.run, *self.more_runs] if self.run else []

    @property
    def thumbnails(self) -> list[MediaInfo]:
        """The pictures that this item's own line holds."""
        media = self.run.all_media if self.run else []
        if any(frame.thumbnail for picture in media for frame in picture.frames):
            return media
        frames = [Frame(time=0, thumbnail=self.thumbnail)]
        return [MediaInfo(kind="image", name=self.media, frames=frames)] if self.thumbnail else []

    def by_key(self, columns: Sequence[Column]) -> dict[str, Graded]:
        """Every answer that the item has, given the header's `columns`."""
        keys = (column.key for column in columns)
        return dict(zip(keys, self.answers, strict=False)) | self.held


@dataclass
class Results:
    header: Header
    outcomes: list[Outcome]

    @property
    def scored(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.error]

    @property
    def unfinished(self) -> str:
        """A sentence that says how far the evaluation got, or "" if it is finished."""
        done, planned = len(self.outcomes), self.header.planned or 0
        return f"Unfinished: {done} of {planned} items are done." if done < planned else ""

    @cached_property
    def _earlier_columns(self) -> dict[str, Column]:
        return {column.key: column for column in self.header.earlier}

    def pictured_by(self, outcome: Outcome) -> Outcome:
        """The item with the best thumbnails of this item's pictures. A run's are the sharpest."""
        has_sharp_ones = outcome.run and outcome.thumbnails
        lender = None if has_sharp_ones else self._lenders.get(outcome.sha256)
        return lender if lender and (lender.run or not outcome.thumbnails) else outcome

    @cached_property
    def _lenders(self) -> dict[str, Outcome]:
        """The items that hold thumbnails, by picture hash. Others with that hash reuse them."""
        return {
            outcome.sha256: outcome
            for outcome in sorted(self.outcomes, key=lambda outcome: outcome.run is not None)
            if outcome.sha256 and (pictures := outcome.thumbnails)
            if sum(len(media.model_dump_json()) for media in pictures) <= MOST_SHARED_CHARACTERS
        }

    def named_answers(self, outcome: Outcome) -> list[tuple[Column, Graded]]:
        """The item's answers under the table's columns, and then under the superseded ones."""
        columns = self._earlier_columns
        earlier = [(columns[key], answer) for key, answer in outcome.held.items() if key in columns]
        return [*zip(self.header.columns, outcome.answers, strict=False), *earlier]

    def earlier_parts(self) -> list["Results"]:
        """For each column of `header.earlier`, its results on the items that it answered."""
        answered: dict[str, list[Outcome]] = {key: [] for key in self._earlier_columns}
        for outcome in self.outcomes:
            for key in outcome.held.keys() & answered.keys():
                only_this_column = {"answers": [outcome.held[key]], "held": {}, "error": ""}
                answered[key].append(outcome.model_copy(update=only_this_column))
        planned = max(self.header.planned or 0, len(self.outcomes))
        header = self.header.model_copy(update={"adding": [], "earlier": [], "planned": planned})
        return [
            Results(header.model_copy(update={"columns": [self._earlier_columns[key]]}), outcomes)
            for key, outcomes in answered.items()
            if outcomes
        ]


def read_results(
    path: Path, megabytes: int | None = None, whole_lines: dict[str, bytes] | None = None
) -> Results:
    """Reads a results file, which may be gzipped.

    Args:
        path: The file.
        megabytes: A size limit to use in place of the usual one.
        whole_lines: If given, runs are read without their traces, which take most of the time and
            memory. The line of each item that has a run is put here by its id, for `parse_item`.
    """
    limit_megabytes = megabytes or limit("results_megabytes")
    check_readable(path, limit_megabytes)
    with path.open("rb") as file:
        if not _starts_with(file, b"\x1f\x8b"):
            return _parse(path, _lines(file), whole_lines)
        with gzip.open(file) as unpacked:
            _check_unpacked(path, unpacked, limit_megabytes)
            return _parse(path, _lines(unpacked), whole_lines)


def parse_item(line: bytes) -> Outcome:
    """An item with its traces, from a line that `read_results` has set aside."""
    try:
        return Outcome.model_validate(json.loads(line))
    except ValidationError as error:
        raise InputError(f"The item's run is damaged: {first_problem(error)}.") from error


def is_results_file(path: Path) -> bool:
    """Tells a results file from a saved run, by its suffix or else by its first bytes."""
    if path.suffix.lower() in (".jsonl", ".gz"):
        return True
    with suppress(OSError), path.open("rb") as file:
        return b'"results_format"' in file.read(100).replace(b"\0", b"")
    return False


def read_begun(path: Path) -> Results | None:
    """Reads an uncompressed file of any size for resuming. None if it is missing or empty."""
    if not path.exists() or not path.stat().st_size:
        return None
    try:
        with path.open("rb") as file:
            return _parse(path, _lines(file))
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error


def write_results(path: Path, results: Results) -> None:
    lines = map(as_line, (results.header, *results.outcomes))
    packed = path.suffix == ".gz"
    write_atomically(path, gzip.compress(b"".join(lines), mtime=0) if packed else lines)


def as_line(record: Record) -> bytes:
    return record.model_dump_json().encode() + b"\n"


def begun_header(path: Path) -> Header | None:
    """The file's header, or None if the file has no answer. Reading stops at the first answer."""
    with suppress(OSError, InputError), path.open("rb") as file:
        lines = _lines(file)
        header_line = next(lines, b"")
        for line in lines:
            first_item = _parse(path, [header_line, line])
            if any(outcome.answers or outcome.held for outcome in first_item.outcomes):
                return first_item.header
    return None


def _starts_with(file: io.BufferedIOBase, *marks: bytes) -> bool:
    file.seek(0)
    head = file.read(2)
    file.seek(0)
    return head in marks


def _check_unpacked(path: Path, file: gzip.GzipFile, megabytes: int) -> None:
    try:
        while file.read(2**20):
            if file.tell() > megabytes * 10**6:
                raise InputError(f"{path.name} unpacks to more than the limit of {megabytes} MB.")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} is damaged or cut off.") from error


def _lines(file: io.BufferedReader | gzip.GzipFile) -> Iterator[bytes]:
    if _starts_with(file, b"\xff\xfe", b"\xfe\xff"):
        with io.TextIOWrapper(file, "utf-16", errors="replace") as text:
            yield from map(str.encode, text)
    else:
        for line in file:
            yield from line.splitlines(keepends=True)


def _drop_traces(fields: Any) -> None:
    """Leaves malformed fields as they are, for the validation to report."""
    with suppress(AttributeError, KeyError, TypeError):
        for run in (fields["run"], *fields.get("more_runs", ())):
            for result in run["results"]:
                for name in _TRACE_FIELDS:
                    result.pop(name, None)


def _parse(
    path: Path, lines: Iterable[bytes], whole_lines: dict[str, bytes] | None = None
) -> Results:
    """Ignores a last line that a kill truncated. An item's last line replaces its earlier ones."""
    header, outcomes = None, {}
    for number, line in enumerate(lines, 1):
        try:
            if line.strip(b" \t\r\n\xef\xbb\xbf"):
                fields = json.loads(line)
                if header is None:
                    header = _header(path, fields)
                else:
                    if whole_lines is not None:
                        _drop_traces(fields)
                    outcome = Outcome.model_validate(fields)
                    if whole_lines is not None and outcome.run:
                        whole_lines[outcome.id] = line
                    if not outcome.error and len(outcome.answers) != len(header.columns):
                        raise InputError(f"Line {number} of {path.name} lacks some answers.")
                    outcomes[outcome.id] = outcome
        except InputError:
            raise
        except ValidationError as error:
            raise InputError(f"Line {number} of {path.name}: {first_problem(error)}.") from error
        except (ValueError, RecursionError) as error:
            if header is not None and not line.endswith((b"\n", b"\r")):
                break
            raise InputError(f"Line {number} of {path.name} is not a line of results.") from error
    if header is None:
        raise InputError(f"{path.name} is empty.")
    return Results(header, list(outcomes.values()))


def _header(path: Path, fields: Any) -> Header:
    version = fields.get("results_format") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path.name} is not a results file of `decodelens eval`.")
    if version > FORMAT:
        raise InputError(f"{path.name} has format {version}; please upgrade DecodeLens to read it.")
    return Header.model_validate(fields)

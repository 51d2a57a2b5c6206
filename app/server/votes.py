"""Blind votes on one of the owner's batches. They are saved in the batch's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from app.server import benchmarks, evaluations, grid_routes
from app.server.context import ServerContext
from decodelens.errors import InputError
from decodelens.evaluation.reports.votes import Ballot, BlindVote, Choice, VoteFile
from decodelens.evaluation.results import Results
from decodelens.files import saving, write_atomically

VOTES, LOCK = "votes.json", ".votes.lock"


class VoteRequest(BaseModel):
    methods: tuple[int, int]  # Indices of the results' columns.
    vote: tuple[str, Choice] | None = None  # A ballot's id, and the choice on it.
    undo: str | None = None  # The id of a ballot whose vote is taken back.


def ballot(context: ServerContext, source: str, body: bytes) -> dict[str, Any]:
    """Applies the request's vote or undo, if it has one, and returns the next ballot.

    The reply names no method and counts no wins, since either would unblind the rater.
    """
    request, message, reopened = _read_request(body), "", None
    with _open_vote(context, source, request) as (blind_vote, results):
        if request.vote:
            message = blind_vote.cast(*request.vote)
        elif request.undo and not (reopened := blind_vote.undo(request.undo)):
            message = "That vote can no longer be undone."
    next_ballot, votes = reopened or blind_vote.next_ballot(), blind_vote.votes
    return {
        "ballot": next_ballot and _blinded(context, source, next_ballot),
        "voted": len(votes),
        "total": len(blind_vote.ballots),
        "identical": len(blind_vote.identical),
        "undo": votes[-1].id if votes and not votes[-1].revealed else None,
        "unfinished": results.unfinished,
        "message": message,
    }


def result(context: ServerContext, source: str, body: bytes) -> dict[str, Any]:
    """Returns the tally with the methods' names, which makes the votes so far final."""
    with _open_vote(context, source, _read_request(body)) as (blind_vote, results):
        blind_vote.reveal()
    return asdict(blind_vote.tally()) | {"unfinished": results.unfinished}


def as_csv(context: ServerContext, source: str, body: bytes) -> str:
    with _open_vote(context, source, _read_request(body)) as (blind_vote, _):
        blind_vote.reveal()
    return blind_vote.as_csv()


def _read_request(body: bytes) -> VoteRequest:
    try:
        return VoteRequest.model_validate_json(body)
    except ValidationError as error:
        raise InputError(
            "Give the positions of two methods. A vote is left, right, tie or both_bad."
        ) from error


@contextmanager
def _open_vote(
    context: ServerContext, source: str, request: VoteRequest
) -> Iterator[tuple[BlindVote, Results]]:
    """Locks the batch's votes against other tabs and servers, and saves any change to them.

    The results file is only read, so the batch may be running.
    """
    if (folder := evaluations.folders(context).get(source)) is None:
        raise InputError("Votes are saved with a batch, and this server has no such batch.")
    results, path = benchmarks.load_results(context, source), folder / VOTES
    with saving(path), FileLock(folder / LOCK):
        old_content = path.read_bytes() if path.exists() else None
        saved = VoteFile() if old_content is None else _parse(path, old_content)
        yield BlindVote(results, *request.methods, saved), results
        if (new_content := saved.model_dump_json().encode()) != old_content:
            write_atomically(path, new_content)


def _parse(path: Path, content: bytes) -> VoteFile:
    try:
        return VoteFile.model_validate_json(content)
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged, or is from a newer DecodeLens. Move it away to start a new vote."
        ) from error


def _blinded(context: ServerContext, source: str, next_ballot: Ballot) -> dict[str, Any]:
    """Returns what the rater may see."""
    picture = grid_routes.picture_uri(context, source, next_ballot.item)
    return next_ballot.model_dump(include={"id", "media", "question", "answers"}) | {
        "picture": picture
    }

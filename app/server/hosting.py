"""Support for Hugging Face Spaces: the start-up order, and one ZeroGPU call per run."""

import os
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from app.server.callers import trust_proxies
from app.server.errors import Busy, RunFailed
from app.server.forking import make_forks_safe
from app.server.upload_folder import create_upload_folder
from decodelens.environment import on_zero_gpu
from decodelens.errors import InputError, explain
from decodelens.limits import limit
from decodelens.records.events import Event, Status

if TYPE_CHECKING:
    from decodelens.backend.protocol import Flag
    from decodelens.conversation import Conversation
    from decodelens.engine.request import Request
    from decodelens.engine.run import Job

Execute = Callable[["Conversation", "Request", "Job", "Flag"], Iterator[Event]]

# An anonymous visitor has 120 GPU seconds a day. ZeroGPU checks that quota against up to 1.5 times
# the requested duration.
SHORTEST_CALL, LONGEST_CALL = 20, 75
# Seconds reserved for the worker's start and for the model call in progress at the deadline.
MARGIN = 8
QUOTA_RETRY_SECONDS = 3600  # When ZeroGPU does not say how long to wait.
WAITING_FOR_GPU = (
    "Waiting for a GPU. This Space shares its GPUs with others, so that can take up to a minute"
)


def prepare_platform() -> None:
    """Sets up the environment. Call it before torch or Gradio is imported."""
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    trust_proxies()
    create_upload_folder()
    if on_zero_gpu():
        import spaces  # noqa: F401  It must patch torch before CUDA starts.

        make_forks_safe()


def gpu_seconds(conversation: "Conversation", request: "Request", job: "Job") -> int:
    from decodelens.engine.run import job_seconds

    needed = 1.5 * job_seconds(conversation, request, job) + MARGIN
    return round(min(max(needed, SHORTEST_CALL), LONGEST_CALL, limit("hosted_seconds") + MARGIN))


def _in_worker(
    seconds: int,
    conversation: "Conversation",
    request: "Request",
    job: "Job",
    stop: "Flag",
) -> Iterator[Event | InputError]:
    """Runs a job in the GPU worker. Errors are yielded, since ZeroGPU drops a raised one's text."""
    from decodelens.engine.run import run_job

    yield Status(message="Starting on the GPU")
    try:
        yield from run_job(conversation, request, job, stop, seconds - MARGIN)
    except Exception as error:
        yield (InputError if isinstance(error, InputError) else RunFailed)(explain(error))


def through_zero_gpu() -> Execute:
    import gradio as gr
    import spaces

    call = spaces.GPU(duration=lambda seconds, *_: seconds)(_in_worker)

    def execute(
        conversation: "Conversation",
        request: "Request",
        job: "Job",
        stop: "Flag",
    ) -> Iterator[Event]:
        failure = None
        yield Status(message=WAITING_FOR_GPU)
        try:
            # The duration is computed here and passed in, because a reused worker has its own speed
            # estimates.
            work = (conversation, request, job)
            for event in call(gpu_seconds(*work), *work, stop):
                if isinstance(event, InputError):
                    failure = event  # It is raised after the loop, so that the GPU is released.
                else:
                    yield event
        except gr.Error as error:
            raise _refusal(error.title, str(error.message)) from error
        if failure:
            raise failure

    return execute


def _refusal(title: str, message: str) -> InputError:
    """Turns ZeroGPU's error, which is several sentences with HTML and links, into one sentence."""
    if "No GPU" in message:
        return Busy("No GPU is free just now; try again shortly.")
    if "credits" in title:
        return Busy("Your other runs have reserved your GPU quota; try again once they end.")
    if "quota" in title:
        wait = re.search(r"Try again in ([\w:, ]+)", message)
        retry_time = f"in {wait[1]}" if wait else "later"
        # `spaces` calls a signed-in visitor's quota "free" or "Pro", and only asks others to
        # authenticate.
        anonymous = "your ZeroGPU quota" in message or "Authenticate" in message
        remedy = ", or sign in to Hugging Face" if anonymous else ""
        quota_owner = "This Space's" if message.startswith("Space app") else "Your"
        sentence = f"{quota_owner} GPU quota is used up; try again {retry_time}{remedy}."
        return Busy(sentence, _seconds_in(retry_time) or QUOTA_RETRY_SECONDS)
    if "duration" in title:
        return InputError("That needs more GPU time than one call may have; ask for fewer tokens.")
    if "token" in message:
        return InputError("Your Hugging Face session has expired; reload the page.")
    return RunFailed(f"The GPU worker failed ({message}); try again.")


def _seconds_in(text: str) -> int | None:
    """Reads a duration as `timedelta` prints it, such as "1 day, 2:03:04"."""
    if not (match := re.search(r"(?:(\d+) days?, )?(\d+):(\d\d):(\d\d)", text)):
        return None
    days, hours, minutes, seconds = map(int, match.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds

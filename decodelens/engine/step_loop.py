"""The step loop, through which every token of every run is decoded."""

from collections.abc import Iterator

from decodelens.engine.cost import Accountant
from decodelens.engine.eta import ProgressReporter
from decodelens.engine.generation import Generation
from decodelens.engine.scheduler import Batch, Scheduler
from decodelens.records.events import Event


def step_loop(
    scheduler: Scheduler, progress: ProgressReporter | None = None
) -> Iterator[tuple[Generation, Event]]:
    """Decodes until every generation has finished, and yields each event with its generation."""
    accountant = Accountant()
    while running := scheduler.schedule():
        # Each method whose results are ready chooses its tokens, and yields its next pending rows.
        for generation in running:
            with scheduler.serving(generation):
                yield from ((generation, event) for event in generation.resume())
            if progress and (report := progress.report(generation)):
                yield generation, report
        # Each model then runs one forward pass for all the rows that can share it.
        for batch in scheduler.batches(running):
            if not scheduler.halt.is_set():
                with scheduler.serving(*(generation for generation, _ in batch.members)):
                    run_batch(batch, accountant)
            del batch  # Otherwise the last batch's rows would outlive their generations.
    stopped = scheduler.halt.stop.is_set()
    for generation in scheduler.generations:
        if generation.finish is None:
            yield generation, generation.end("cancelled" if stopped else "deadline")


def run_batch(batch: Batch, accountant: Accountant) -> None:
    """Runs one forward pass. If it fails, each member is retried alone and fails separately."""
    sizes = [(generation.meter, work.size) for generation, work in batch.members]
    try:
        with accountant.decode_step(batch.forward_pass, sizes):
            batch.forward_pass.run([work for _, work in batch.members])
        return
    except Exception as error:
        if len(batch.members) == 1:
            return batch.members[0][0].fail(error)
    # The retries are outside `except`, so that the failed pass's memory has been freed.
    for generation, work in batch.members:
        if work.next_pass:
            run_batch(Batch(batch.forward_pass, [(generation, work)]), accountant)

"""Runs one method on one input. Its outputs become events, and its pending work is batched."""

import logging
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import replace

from decodelens.answers.reasoning import answer_spans
from decodelens.backend.protocol import CostMeter, Pending, Work
from decodelens.engine.cost import method_time
from decodelens.engine.request import DecoderSpec
from decodelens.errors import CrowdedOut, InputError, Interrupted, ServerError, explain
from decodelens.inference import inference
from decodelens.methods.common.base import Answer, Append, Output, Task
from decodelens.records.events import Edit, Event, Finished, RoundEnded
from decodelens.records.run import Cost, Finish, Round, Step

log = logging.getLogger("decodelens")


class Generation:
    def __init__(
        self,
        index: int,
        decoder: DecoderSpec,
        task: Task,
        meter: CostMeter,
        traced: bool,
        memory: int,
    ) -> None:
        self.index, self.decoder, self.task, self.meter = index, decoder, task, meter
        self.rows = decoder.settings.effort().rows
        self.runs_alone = False  # Whether it has proved too large to run beside the others.
        self.pending: Sequence[Work] = ()  # What the method is waiting for.
        self.steps = 0  # How often the method has extended or replaced its answer.
        self.note = ""
        self.finish: Finish | None = None
        self._traced, self._estimated_memory = traced, memory
        self._writer = task  # The task whose vocabulary the answer is in.
        self._outputs: Iterator[Output] | None = None
        self._failure: Exception | None = None
        self._generated = self._member = 0
        self._tokens: list[int] = []
        self._steps: list[Step] = []

    @property
    def memory(self) -> float:
        """The bytes to reserve. A plug-in's estimate covers one row, so it may hold more."""
        if not self.decoder.method.plugin:
            return self._estimated_memory
        limits = self.task.model.limits
        return limits.memory if self.runs_alone else max(self._estimated_memory, limits.held)

    @property
    def cost(self) -> Cost:
        seconds = round(self.meter.prefill_seconds + self.meter.decode_seconds, 3)
        return Cost(
            seconds=seconds, tokens=self._generated, forward_passes=self.meter.forward_passes
        )

    def resume(self) -> Iterator[Event]:
        """Runs the method until it waits for the model. A failure ends only this generation."""
        try:
            if self._failure:
                raise self._failure
            if any(work.next_pass for work in self.pending):
                return
            while (output := self._next_output()) is not None:
                if isinstance(output, Pending):
                    self.pending = output.work
                    return
                if event := self._to_event(output):
                    yield event
            ended = bool(self._tokens) and self._tokens[-1] in self._writer.ends
            finished = self.end("eos" if ended else "length")
        except Interrupted:
            # The step loop sees the same flag, and records whether it was Stop or the deadline.
            return
        except CrowdedOut:
            yield self._restart_alone()
            return
        except Exception as error:
            if not isinstance(error, InputError):
                log.info("%s failed", self.decoder.method.name, exc_info=True)
            finished = self.end("error", explain(error, self.decoder.method.plugin))
            finished.error_status = error.status if isinstance(error, ServerError) else None
        yield finished

    def fail(self, error: Exception) -> None:
        """Stores the error of a failed forward pass, which the next `resume` reports."""
        traceback.clear_frames(error.__traceback__)  # The frames hold the failed pass's tensors.
        self._failure, self.pending = error, ()

    def end(self, finish: Finish, error: str = "") -> Finished:
        self.finish = finish
        self._outputs, self.pending, self._failure = iter(()), (), None  # Frees the KV caches.
        return Finished(index=self.index, finish=finish, error=error, cost=self.cost)

    def _restart_alone(self) -> Edit:
        """Discards the rows and the answer, to start again when the others have finished."""
        self.runs_alone = True
        self._outputs, self.pending, self._failure = None, (), None
        self.task.model.limits.row_bytes.clear()
        self.steps = self._generated = self.meter.forward_passes = 0
        self.meter.decode_seconds = 0
        return self._edit(0, [], ())

    # Inference mode is set for each call, since the generator may be resumed on another thread.
    @inference()
    def _next_output(self) -> Output | None:
        self.pending = ()
        with method_time(self.meter):
            if self._outputs is None:
                self._outputs = iter(self.decoder.method.decode(self.task, self.decoder.settings))
            return next(self._outputs, None)

    def _to_event(self, output: Output) -> Event | None:
        if isinstance(output, Round):
            return RoundEnded(index=self.index, round=output)
        self.steps += 1
        if isinstance(output, Step):
            self._generated += 1
            return self._edit(len(self._tokens), [output.token_id], [output])
        if not isinstance(output, Answer | Append):
            raise InputError(f"The method yielded a {type(output).__name__}, not a record.")
        self._generated += output.generated
        self.note = output.note
        if isinstance(output, Append):
            added = list(output.token_ids)
            return self._edit(len(self._tokens), added, output.steps) if added else None
        # Token ids mean different text in another member's vocabulary.
        if output.member != self._member:
            self._member, self._tokens = output.member, []
            self._writer = replace(self.task, models=[self.task.models[output.member]])
        tokens, keep = [int(token) for token in output.token_ids], 0
        while keep < min(len(tokens), len(self._tokens)) and self._unchanged(output, keep):
            keep += 1
        if keep == len(tokens) == len(self._tokens):
            return None
        return self._edit(keep, tokens[keep:], output.steps[keep:])

    def _unchanged(self, answer: Answer, position: int) -> bool:
        same_step = not answer.steps or (
            position < len(self._steps) and answer.steps[position] is self._steps[position]
        )
        return answer.token_ids[position] == self._tokens[position] and same_step

    def _edit(self, keep: int, tokens: list[int], steps: Sequence[Step]) -> Edit:
        self._tokens[keep:], self._steps[keep:] = tokens, steps
        pieces = self._writer.vocabulary.pieces_from(self._tokens, keep)
        if keep == 0 and pieces:
            pieces[0] = self._writer.reasoning_tag + pieces[0]
        if pieces and len(self._tokens) == self.task.max_new_tokens and self._may_be_reasoning():
            pieces[-1] += "</think>"
        steps = steps if self._traced else ()
        return Edit(index=self.index, keep=keep, token_ids=tokens, pieces=pieces, steps=list(steps))

    def _may_be_reasoning(self) -> bool:
        """Whether the text is unfinished, and inside a block that only some members' prompts open.

        Such a text cannot start with the opening tag, because the other members may end a plain
        answer without closing the block. A closing tag marks it as reasoning afterwards instead,
        which retracts no streamed text.
        """
        writer, tags = self._writer, self._writer.reasoning_tags
        if all(tags) or not any(tags) or self._tokens[-1] in writer.ends:
            return False
        return not answer_spans("<think>" + writer.vocabulary.decode(self._tokens))

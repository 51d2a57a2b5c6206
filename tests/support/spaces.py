"""Stands in for the `spaces` package: a forked worker, pickled both ways, for a stated time."""

import multiprocessing
import os
import pickle
from pathlib import Path


def GPU(duration):
    def decorate(task):
        def call(*arguments):
            with Path(os.environ["GPU_CALLS"]).open("a") as log:
                print(seconds := duration(*arguments), file=log)
            context = multiprocessing.get_context("fork")
            ours, theirs = context.Pipe(duplex=False)
            worker = context.Process(
                target=_work, args=[task, pickle.dumps(arguments), theirs], daemon=True
            )
            worker.start()
            theirs.close()
            try:
                while ours.poll(seconds) and (sent := ours.recv()):
                    yield sent[0]
            finally:
                worker.kill()
                worker.join()

        return call

    return decorate


def _work(task, arguments, pipe):
    for value in task(*pickle.loads(arguments)):
        pipe.send([value])
    pipe.send([])

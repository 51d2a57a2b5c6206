"""A model whose logits a test writes by hand."""

import math
from types import SimpleNamespace

import torch

from decodelens.backend.aux_models import EMBEDDER, NLI, Inference
from decodelens.backend.protocol import Capability, Pending, View
from decodelens.backend.row_sampler import RowSampler
from decodelens.methods.common.base import Answer, Append, Task
from decodelens.methods.common.registry import find_method, make_settings
from decodelens.records.run import Round, Step


class Words:
    """A vocabulary of whole words. The last one ends an answer."""

    placeholders = added = special_tags = frozenset()

    def __init__(self, *words):
        self.names = dict(enumerate(words))
        self.ends = frozenset({len(words) - 1})

    def encode(self, text):
        return [token for token, name in self.names.items() if name.strip() == text.strip()] or [0]

    def decode(self, tokens):
        return "".join(self.names[token] for token in tokens if token not in self.ends)

    @property
    def size(self):
        return len(self.names)

    @property
    def strings(self):
        return {t: name.encode() for t, name in self.names.items() if t not in self.ends}

    def label(self, token):
        return self.names[token]


class Scripted:
    ties_embeddings = False
    capabilities = frozenset(Capability)

    def __init__(self, script, vocabulary=None, name="scripted", attention=None):
        """`script(view, tokens)` returns logits, and `attention(tokens)` one row of weights."""
        self.script, self.name, self.look = script, name, attention
        self.vocabulary = vocabulary or Words(*"abc", "<end>")
        self.views = []

    def prefill(self, *views):
        self.views += views or [View()]
        return ScriptedRows(self, [(view, ()) for view in views or [View()]])

    def request_encoding(self):
        return None

    def request_prefill(self, *views):
        return SimpleNamespace(rows=self.prefill(*views))

    @property
    def sampler(self):
        return RowSampler(self)

    def prompt_ids(self):
        return []

    def embed(self, tokens):
        return torch.ones(len(tokens), 2)

    def image_features(self):
        return torch.ones(1, 2)


class ScriptedRows:
    def __init__(self, model, streams):
        self.model, self.streams = model, streams

    @property
    def logits(self):
        return torch.tensor([self.model.script(*stream) for stream in self.streams]).float()

    @property
    def tokens(self):
        return [list(fed) for _, fed in self.streams]

    def layer_logits(self, normalize):
        return torch.tensor([self.model.layers] * len(self.streams))

    @property
    def hidden(self):
        return torch.ones(len(self.streams), 2)

    @property
    def attention(self):
        return torch.tensor([self.model.look(fed) for _, fed in self.streams])[:, None, None]

    @property
    def image(self):
        return torch.ones(len(self.streams), 1, dtype=torch.bool)

    def step(self, tokens):
        pairs = zip(self.streams, tokens, strict=True)
        self.streams = [(view, (*fed, token)) for (view, fed), token in pairs]

    def select(self, rows):
        self.streams = [self.streams[row] for row in rows]

    def fork(self, rows):
        return ScriptedRows(self.model, [self.streams[row] for row in rows])

    def truncate(self, length):
        self.streams = [(view, fed[:length]) for view, fed in self.streams]


def logs(*probabilities):
    return [math.log(p) if p else -100 for p in probabilities]


def one_word(**odds):
    """Returns a model that says one of these words with these probabilities, and then ends."""
    first, then = logs(*odds.values(), 0), logs(*[0] * len(odds), 1)
    return Scripted(lambda _, fed: then if fed else first, Words(*odds, "<end>"))


class NothingIsAlike:
    """Stands in for the embedder and for the NLI model."""

    def __init__(self):
        self.known = {}

    def can_read(self, text):
        return True

    def is_rare(self, word):
        return False

    is_name = is_rare

    def classify(self, pairs):
        return [Inference(0, 0) for _ in pairs]

    def embed(self, text):
        return torch.eye(128)[self.known.setdefault(text, len(self.known))]


class Outcome:
    def __init__(self, outputs, vocabulary):
        self.tokens, self.steps, self.rounds, self.shown = [], [], [], []
        for output in (output for output in outputs if not isinstance(output, Pending)):
            if isinstance(output, Step):
                self.tokens, self.steps = [*self.tokens, output.token_id], [*self.steps, output]
            elif isinstance(output, Answer):
                self.tokens, self.steps = list(output.token_ids), list(output.steps)
            elif isinstance(output, Append):
                self.tokens = [*self.tokens, *output.token_ids]
            self.rounds += [output] if isinstance(output, Round) else []
            self.shown.append(self.tokens)
        self.text = vocabulary.decode(self.tokens)
        self.candidates = [sample for round_ in self.rounds for sample in round_.candidates]


def decode(name, *models, tokens=4, seed=0, prompt="Is there a dog?", aux_models=None, **settings):
    method, helpers = (
        find_method(name),
        aux_models or dict.fromkeys((EMBEDDER, NLI), NothingIsAlike()),
    )
    options = {"aux_models": helpers, "fuses_text": method.fuses_text}
    task = Task(models, prompt, tokens, seed, [None], **options)
    return Outcome(method.decode(task, make_settings(name, "paper", settings)), task.vocabulary)

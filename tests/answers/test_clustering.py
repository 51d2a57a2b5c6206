"""Tests the clustering of free-text answers, with scripted models and with the real ones."""

from pathlib import Path

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from decodelens import cluster_answers
from decodelens.answers.clustering.clusters import Clusters
from decodelens.answers.clustering.meaning import NEAREST, MeaningJudge
from decodelens.backend.aux_models import Inference, NliModel
from tests.support import answer_groups
from tests.support.scripted import NothingIsAlike

WHAT, DESCRIBE = "What is parked there?", "Describe this image."
CAPTION = "A cup stands on a saucer. A spoon lies beside it. The table is {}."


class WordSubsetModels(NothingIsAlike):
    """A fake in which a text entails any subset of its words, and all embeddings are equal."""

    def __init__(self):
        self.batches = []

    def embed(self, text):
        return torch.ones(1)

    def classify(self, pairs):
        self.batches += [pairs] if pairs else []
        return [Inference(set(b.split()) <= set(a.split()), 0) for a, b in pairs]


def clustered(question, answers, models=None):
    models = models or WordSubsetModels()
    clusters = Clusters(question, MeaningJudge(question, models, models))
    return [clusters.add(answer) for answer in answers], clusters.compared_by


def test_a_vague_answer_does_not_merge_the_clusters_of_two_precise_ones():
    assert clustered(WHAT, ["car", "red car", "blue car"]) == ([0, 0, 1], "entailment")
    assert clustered(WHAT, ["car and bus", "car", "bus"])[0] == [0, 1, 2]


def test_answers_with_different_numbers_stay_apart_whatever_the_nli_model_says():
    assert clustered(WHAT, ["3 out of 4", "4 out of 3", "cars", "3 cars"])[0] == [0, 1, 2, 3]


def test_a_new_answer_costs_one_small_nli_batch_and_a_repeated_one_costs_none():
    models, answers = WordSubsetModels(), "car bus van tram cart bike".split()
    assert clustered(WHAT, answers * 2, models)[0] == [*range(6)] * 2
    assert [len(batch) for batch in models.batches] == [2] + [2 * NEAREST] * 4


def test_captions_are_compared_by_embedding_and_the_comparison_type_is_reported():
    models = WordSubsetModels()
    captions = [CAPTION.format("brown"), CAPTION.format("round")]
    assert clustered(DESCRIBE, captions, models) == ([0, 0], "embedding")
    assert not models.batches
    assert clustered("Is it hot?", ["Yes.", "No."]) == ([0, 1], "value")


def test_the_short_text_deberta_matches_the_probabilities_of_transformers(nli):
    ours = NliModel(Path(nli), torch.device("cpu"))
    stock = AutoModelForSequenceClassification.from_pretrained(nli)
    # The random position embeddings are too small to affect the output, so they are scaled up.
    for model in (ours.model, stock):
        model.deberta.encoder.rel_embeddings.weight.data *= 1000
    for length in (1, 30, 2):  # Length 30 reaches the logarithmic position buckets.
        pairs = [("A cat sleeps. " * length, "A cat."), ("No.", "A dog barks.")]
        inputs = ours.tokenizer(
            *map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt"
        )
        expected = stock(**inputs).logits.softmax(-1)[:, [1, 0]]
        assert torch.allclose(torch.tensor(ours.classify(pairs)), expected, atol=2e-7, rtol=0)


@pytest.mark.real
@pytest.mark.parametrize("name", ["YES_NO", "FREE_TEXT", "NUMBERS_AND_OPTIONS"])
def test_few_answers_are_wrongly_merged_or_split(name):
    merged, split, equivalent_pairs = [], [], 0
    for question, line in getattr(answer_groups, name).items():
        answers = [answer for group in line.split(" | ") for answer in group.split(" = ")]
        cluster_ids = dict(zip(answers, cluster_answers(question, answers), strict=True))
        for _, a, b, same in answer_groups.pairs({question: line}):
            equivalent_pairs += same
            if same != (cluster_ids[a] == cluster_ids[b]):
                (split if same else merged).append((a, b))
    assert not merged
    assert len(split) <= 0.2 * equivalent_pairs, split


@pytest.mark.real
def test_answers_in_an_unsupported_alphabet_are_merged_only_when_their_text_is_equal():
    answers = ["Το σπίτι είναι λευκό.", "Το σπίτι είναι μαύρο.", "το σπίτι είναι λευκό"]
    assert cluster_answers("Τι χρώμα έχει το σπίτι;", answers) == [0, 1, 0]


@pytest.mark.real
def test_long_answers_that_differ_in_the_queried_detail_stay_apart():
    rest = " The picture was taken outdoors on a sunny day, and several trees stand behind him." * 3
    answers = [f"The man is holding a {thing}.{rest}" for thing in ("bat", "kite", "wooden bat")]
    assert cluster_answers("What is the man holding?", answers) == [0, 1, 0]


def test_clustering_yes_no_answers_loads_no_model(monkeypatch):
    monkeypatch.delattr("decodelens.backend.local.loading.pool.Lease.load")
    assert cluster_answers("Is it hot?", ["No", "Yes", "no."]) == [0, 1, 0]
    assert cluster_answers("Is it hot?", []) == []

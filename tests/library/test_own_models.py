"""Tests `generate`, and models that the caller has already loaded."""

import pytest
import torch
from peft import LoraConfig, get_peft_model

import decodelens
from decodelens import InputError, load_media
from decodelens.backend.local.loading import pool
from decodelens.methods.common.plugins import load_plugin
from tests.support.families import NAMES
from tests.support.reference import Reference, essence
from tests.support.serving import ODD_METHODS

QUESTION = "What is this?"


def snapshot(model):
    def module_state(module):
        hooks = {k: list(v) for k, v in vars(module).items() if k.endswith("_hooks")}
        config = getattr(module, "config", None)
        settings = config and (config.to_dict(), config._attn_implementation)
        return id(module), module.training, sorted(vars(module)), hooks, settings

    tensors = [*model.named_parameters(), *model.named_buffers()]
    return (
        {name: module_state(module) for name, module in model.named_modules()},
        {name: (t.data_ptr(), t.requires_grad, t.dtype, t.tolist()) for name, t in tensors},
        model.generation_config.to_dict(),
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_preloaded_model_matches_transformers_generate_and_is_not_modified(
    name, tiny, photo, compare
):
    stock = Reference(tiny(name), attn_implementation="eager")
    expected = stock.generate(inputs := stock.inputs(load_media(photo), QUESTION), 8)
    before = snapshot(stock.model.train())
    tokenizer = stock.processor.tokenizer.backend_tokenizer
    attention_method = "opera" if name == "qwen3_5" else "sid"
    run = compare(
        "greedy", "ated", attention_method, "dola", "camd", models=[(stock.model, stock.processor)]
    )
    assert [result.error for result in run.results] == [""] * 5
    assert (run.results[0].token_ids, run.models[0].id) == (expected, f"{name}-0")
    assert (snapshot(stock.model), tokenizer.encode_special_tokens) == (before, False)
    stock.model(**inputs).logits.sum().backward()


def test_weight_updates_and_adapters_added_between_calls_take_effect(tiny, photo, compare):
    stock = Reference(tiny())
    inputs, answers = stock.inputs(load_media(photo), QUESTION), []

    def ask(model):
        answers.append(compare("greedy", models=[(model, stock.processor)]).results[0].token_ids)
        assert answers[-1] == stock.generate(inputs, 8)

    ask(stock.model)
    for parameter in stock.model.model.connector.parameters():
        parameter.data.neg_()
    ask(stock.model)
    torch.manual_seed(0)
    ask(get_peft_model(stock.model, LoraConfig(target_modules=["v_proj"], init_lora_weights=False)))
    assert len(set(map(tuple, answers))) == 3


def test_preloaded_and_named_models_can_form_one_ensemble(pair, compare):
    stock = Reference(pair[0])
    preloaded = (stock.model, stock.processor)
    (mixed,), (named,) = (compare("ated", models=m).results for m in ([preloaded, pair[1]], pair))
    assert (mixed.token_ids, mixed.models) == (named.token_ids, named.models)
    (doubled,) = compare("ated", models=[preloaded, preloaded]).results
    assert doubled.models == ["idefics3-0", "idefics3-0-2"]


def test_an_invalid_model_and_processor_pair_gets_a_clear_error(tiny, compare):
    stock = Reference(tiny())
    for models, expected in (
        ([stock.model], r"\(model, processor\)"),
        ([(stock.model, stock.processor.tokenizer)], "needs its AutoProcessor"),
        ([(stock.model.model, stock.processor)], "AutoModelForImageTextToText"),
    ):
        with pytest.raises(InputError, match=expected):
            compare("greedy", models=models)


@pytest.mark.parametrize("method", ["greedy", "ated", "camd"])
def test_generate_gives_the_first_result_of_a_comparison(method, photo, pair, embedder, compare):
    settings = {"embedder": embedder} if method == "camd" else {}
    options = {"models": pair, "max_new_tokens": 8, "seed": 4, "settings": settings}
    result = decodelens.generate(photo, QUESTION, method=method, **options)
    assert essence(result) == essence(compare(method, "vcd", seed=4).results[0])


def test_generate_warns_of_a_failure_and_unload_frees_the_models(photo, tiny):
    load_plugin(ODD_METHODS)
    with pytest.warns(RuntimeWarning, match="NaN"):
        assert decodelens.generate(photo, QUESTION, "nan", models=[tiny()]).finish == "error"
    assert pool.is_loaded(tiny())
    decodelens.unload()
    assert not pool.is_loaded(tiny())

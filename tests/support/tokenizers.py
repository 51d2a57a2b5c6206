"""Small real tokenizers that cut the same text differently."""

import json
import shutil
from pathlib import Path

import transformers
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

CORPUS = ["the cat sat on the mat, and the catalogue of cats is there.\n\n猫 猫猫 😀 naïve"] * 3
WORDS = ["the", "cat", "catalogue", "s", " ", "  ", "\n", ",", "猫", "狗", "😀", "🙃", "ï", "x"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=24).map("".join)


def byte_level(size=300):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    options = {"vocab_size": size, "special_tokens": ["<end>"], "show_progress": False}
    core.train_from_iterator(CORPUS, trainers.BpeTrainer(initial_alphabet=alphabet, **options))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>")


def gemma():
    """Returns a tokenizer like Gemma's, where line breaks and runs of spaces are added tokens."""
    names = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "\n", "▁▁", "▁▁▁"]
    names += [*(f"<0x{byte:02X}>" for byte in range(256)), *"▁abcdefghijklmnopqrstuvw,.", "at"]
    vocab = {name: token_id for token_id, name in enumerate(names)}
    tokenizer = transformers.GemmaTokenizer(
        vocab=vocab, merges=[("a", "t"), ("▁", "▁"), ("▁▁", "▁")]
    )
    tokenizer.add_tokens(["\n", "▁▁", "▁▁▁"])
    return tokenizer


def sentencepiece():
    """Returns a tokenizer like Llama 2's, with a leading space and byte fallback."""
    merges = [
        ("▁", "t"),
        ("h", "e"),
        ("▁t", "he"),
        ("a", "t"),
        ("▁", "c"),
        ("▁c", "at"),
        ("▁", "▁"),
    ]
    names = ["</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *"▁abcdefghijklmnopqrstuvw,.狗"]
    names += ["".join(pair) for pair in merges]
    core = Tokenizer(models.BPE({n: i for i, n in enumerate(names)}, merges, byte_fallback=True))
    core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    core.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="</s>")


def with_other_words(source, folder):
    """Returns a copy of a tiny checkpoint whose tokenizer spells its words differently."""
    folder = Path(shutil.copytree(source, folder))
    content = json.loads((folder / "tokenizer.json").read_bytes())
    vocab = content["model"]["vocab"]
    content["model"]["vocab"] = {
        name.replace("Ġw", "Ġw1"): token_id for name, token_id in vocab.items()
    }
    (folder / "tokenizer.json").write_text(json.dumps(content))
    return folder

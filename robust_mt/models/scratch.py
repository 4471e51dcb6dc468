"""An untrained Marian model with a vocabulary learned from a corpus, for training from scratch."""

import io
import json
import tempfile
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import sentencepiece
import torch
from torch import nn
from transformers import MarianConfig, MarianMTModel, MarianTokenizer

from robust_mt.errors import RobustMTError, unknown
from robust_mt.models.codes import check_code
from robust_mt.models.loading import load_translator
from robust_mt.text.languages import base_language


class Shape(NamedTuple):
    layers: int
    width: int
    feed_forward: int
    heads: int
    dropout: float
    vocab_size: int


SHAPES = {
    "small": Shape(layers=3, width=256, feed_forward=512, heads=4, dropout=0.1, vocab_size=5000),
    "iwslt": Shape(layers=6, width=512, feed_forward=1024, heads=4, dropout=0.3, vocab_size=10000),
    "wmt-base": Shape(layers=6, width=512, feed_forward=2048, heads=8, dropout=0.1, vocab_size=32000),
}
# SentencePiece holds its training text in memory, and learns no better from more.
MAX_VOCABULARY_LINES = 2_000_000


def build_marian(
    sources: Iterable[str],
    targets: Iterable[str],
    folder: str | Path,
    source_lang: str,
    target_lang: str,
    shape: str = "small",
    vocab_size: int | None = None,
    seed: int = 0,
) -> Path:
    """Write an untrained checkpoint with a joint vocabulary of at most `vocab_size` pieces."""
    if shape not in SHAPES:
        raise unknown("model shape", shape, SHAPES)
    folder = Path(folder)
    if folder.exists() and any(folder.iterdir()):
        raise RobustMTError(f"{folder} is not empty. Give a new folder for the untrained model.")
    languages = base_language(check_code(source_lang)), base_language(check_code(target_lang))
    pieces = learn_pieces(chain(sources, targets), vocab_size or SHAPES[shape].vocab_size, seed)
    with tempfile.TemporaryDirectory() as files, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        tokenizer = marian_tokenizer(Path(files), pieces, pieces, *languages)
        load_translator(untrained_marian(tokenizer, SHAPES[shape]), tokenizer=tokenizer).save(folder)
    return folder


def learn_pieces(texts: Iterable[str], vocab_size: int, seed: int = 0) -> bytes:
    """A SentencePiece BPE model of at most `vocab_size` pieces, serialized."""
    model = io.BytesIO()
    sentencepiece.set_random_generator_seed(seed)
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=vocab_size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            input_sentence_size=MAX_VOCABULARY_LINES,
            num_threads=1,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        raise RobustMTError(
            f"Cannot learn a vocabulary of {vocab_size} pieces. It needs some text, and more pieces than the "
            "text has different characters."
        ) from error
    return model.getvalue()


def text_pieces(model: bytes) -> list[str]:
    """The pieces of a SentencePiece model that stand for text."""
    spm = sentencepiece.SentencePieceProcessor(model_proto=model)
    return [spm.id_to_piece(i) for i in range(len(spm)) if not (spm.is_control(i) or spm.is_unknown(i))]


def marian_tokenizer(
    folder: Path,
    source_model: bytes,
    target_model: bytes,
    source_lang: str,
    target_lang: str,
    extra_tokens: Sequence[str] = (),
) -> MarianTokenizer:
    """Write a tokenizer with a joint vocabulary in OPUS-MT's layout: `</s>` first and `<pad>` last."""
    tokens = ["</s>", "<unk>", *text_pieces(source_model), *text_pieces(target_model), *extra_tokens, "<pad>"]
    vocabulary = json.dumps({token: i for i, token in enumerate(dict.fromkeys(tokens))}).encode()
    files = {"source.spm": source_model, "target.spm": target_model, "vocab.json": vocabulary}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    paths = (str(folder / name) for name in files)
    return MarianTokenizer(*paths, source_lang=source_lang, target_lang=target_lang)


def untrained_marian(tokenizer: MarianTokenizer, shape: Shape, **settings: object) -> MarianMTModel:
    """A Marian model for `tokenizer`, drawn from torch's generator. `settings` override its config."""
    sizes = {"layers": shape.layers, "ffn_dim": shape.feed_forward, "attention_heads": shape.heads}
    defaults = {
        **{f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in sizes.items()},
        "vocab_size": tokenizer.vocab_size,
        "d_model": shape.width,
        "dropout": shape.dropout,
        "activation_function": "relu",
        "scale_embedding": True,
        "max_position_embeddings": tokenizer.model_max_length,
        "pad_token_id": tokenizer.pad_token_id,
        "decoder_start_token_id": tokenizer.pad_token_id,
    }
    model = MarianMTModel(MarianConfig(**defaults | settings))
    model.generation_config.bad_words_ids = [[tokenizer.pad_token_id]]
    with torch.no_grad():
        for stack in model.get_encoder(), model.get_decoder():
            # Once scaled, words are as loud as positions. The stock 0.02 lets positions drown them.
            stack.get_input_embeddings().weight.normal_(std=shape.width**-0.5)[tokenizer.pad_token_id] = 0
            for name, layer in stack.layers.named_modules():
                if isinstance(layer, nn.Linear):
                    # Small residual branches keep a post-norm Transformer stable with a short warm-up.
                    divisor = 2 * shape.layers if name.endswith(("out_proj", "fc2")) else 2
                    nn.init.xavier_uniform_(layer.weight, gain=divisor**-0.5)
    return model

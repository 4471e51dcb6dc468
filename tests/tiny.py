"""Untrained English-German checkpoints, tiny but of the real model and tokenizer classes.

Each toy word is one token, and other Latin text is spelled out. The only dropout is M2M100's LayerDrop.
"""

import json
import math
import string
from functools import cache, partial
from pathlib import Path

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from robust_mt.models.quiet import quietly
from robust_mt.models.scratch import Shape, learn_pieces, marian_tokenizer, text_pieces, untrained_marian
from tests.toy import toy_pairs

TINY = Shape(layers=2, width=32, feed_forward=64, heads=2, dropout=0.0, vocab_size=300)
OPUS_MT = Shape(layers=6, width=512, feed_forward=2048, heads=8, dropout=0.1, vocab_size=58101)
ALPHABET = " ".join(string.ascii_letters + string.digits + string.punctuation + "äöüßÄÖÜé")
ENGLISH, GERMAN = ([*side, ALPHABET] for side in zip(*toy_pairs(200, seed=0), strict=True))
PREFIX_WORDS = ["translate English to German:"] * 20


@cache
def _pieces(*sides):
    texts = {"en": ENGLISH, "de": GERMAN, "prefix": PREFIX_WORDS}
    return learn_pieces([text for side in sides for text in texts[side]], TINY.vocab_size)


def _scored_pieces():
    return [(piece, -math.log(100)) for piece in text_pieces(_pieces("en", "de", "prefix"))]


def opus_mt_shaped(folder, sources, targets):
    """Save an untrained Marian of OPUS-MT's size, for benchmarks. Its pieces are learned from the texts."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    source, target = (learn_pieces(texts, 32000) for texts in (sources, targets))
    spare = OPUS_MT.vocab_size - 3 - len({*text_pieces(source), *text_pieces(target)})
    tokenizer = marian_tokenizer(folder, source, target, "en", "de", [f"▁spare{i}▁" for i in range(spare)])
    return _save(
        folder, lambda _: (untrained_marian(tokenizer, OPUS_MT, activation_function="swish"), tokenizer)
    )


def _marian(folder, target_lang="de", tags=()):
    tokenizer = marian_tokenizer(folder, _pieces("en"), _pieces("de"), "en", target_lang, tags)
    return untrained_marian(tokenizer, TINY), tokenizer


def _marian_separate(folder):
    files = []
    for side, spm, vocab in [("en", "source.spm", "vocab.json"), ("de", "target.spm", "target_vocab.json")]:
        tokens = ["</s>", "<unk>", "<pad>", *text_pieces(_pieces(side))]
        (folder / spm).write_bytes(_pieces(side))
        (folder / vocab).write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
        files.append((str(folder / spm), str(folder / vocab)))
    spms, vocabs = zip(*files, strict=True)
    tokenizer = hf.MarianTokenizer(*spms, *vocabs, source_lang="en", target_lang="de", separate_vocabs=True)
    separate = {
        "share_encoder_decoder_embeddings": False,
        "decoder_vocab_size": len(tokenizer.target_encoder),
    }
    return untrained_marian(tokenizer, TINY, **separate), tokenizer


def _t5_tokenizer():
    sentinels = [(f"<extra_id_{i}>", 0.0) for i in reversed(range(4))]
    vocab = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *_scored_pieces(), *sentinels]
    return hf.T5Tokenizer(vocab=vocab, extra_ids=4)


def _t5(folder, config_class=hf.T5Config, make_tokenizer=_t5_tokenizer, untied=False):
    tokenizer = make_tokenizer()
    config = config_class(
        # As in the real checkpoints, some rows have no token.
        vocab_size=len(tokenizer) + 4,
        d_model=TINY.width,
        d_kv=TINY.width // TINY.heads,
        d_ff=TINY.feed_forward,
        num_layers=TINY.layers,
        num_heads=TINY.heads,
        dropout_rate=0.0,
        decoder_start_token_id=0,
        tie_word_embeddings=not untied,
    )
    model = hf.AutoModelForSeq2SeqLM.from_config(config)
    if untied:
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) * TINY.width**-0.5)
    return model, tokenizer


def _bart_like(config_class, tokenizer, **settings):
    sizes = {"layers": TINY.layers, "ffn_dim": TINY.feed_forward, "attention_heads": TINY.heads}
    config = config_class(
        **{f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in sizes.items()},
        **{"vocab_size": len(tokenizer), "decoder_start_token_id": tokenizer.eos_token_id} | settings,
        d_model=TINY.width,
        dropout=0.0,
        attention_dropout=0.0,
        init_std=0.1,
        scale_embedding=True,
        max_position_embeddings=512,
    )
    return hf.AutoModelForSeq2SeqLM.from_config(config), tokenizer


def _mbart(folder):
    vocab = [("<unk>", 0.0), ("<s>", 0.0), ("</s>", 0.0), *_scored_pieces()]
    return _bart_like(hf.MBartConfig, hf.MBart50Tokenizer(vocab=vocab))


def _m2m100(folder):
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *text_pieces(_pieces("en", "de"))]
    spm, vocab = folder / "sentencepiece.bpe.model", folder / "vocab.json"
    spm.write_bytes(_pieces("en", "de"))
    vocab.write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    tokenizer = hf.M2M100Tokenizer(str(vocab), str(spm))
    rows = len(tokens) + len(tokenizer.lang_code_to_id) + tokenizer.num_madeup_words
    return _bart_like(hf.M2M100Config, tokenizer, vocab_size=rows)


def _nllb(folder):
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    trainer = trainers.BpeTrainer(vocab_size=TINY.vocab_size, special_tokens=specials, show_progress=False)
    learner.train_from_iterator(ENGLISH + GERMAN, trainer)
    bpe = json.loads(learner.to_str())["model"]
    tokenizer = hf.NllbTokenizer(vocab=bpe["vocab"], merges=[tuple(merge) for merge in bpe["merges"]])
    return _bart_like(hf.M2M100Config, tokenizer, encoder_layerdrop=0.0, decoder_layerdrop=0.0)


def _other(folder):
    """An encoder-decoder that the package knows nothing about."""
    return _bart_like(hf.PegasusConfig, _t5_tokenizer(), decoder_start_token_id=0)


BUILDERS = {
    "marian": _marian,
    "marian-multi": partial(_marian, target_lang="gmw", tags=[">>deu<<", ">>nld<<", ">>ltz<<"]),
    "marian-separate": _marian_separate,
    "t5": _t5,
    "mt5": partial(_t5, config_class=hf.MT5Config, untied=True),
    "byt5": partial(_t5, make_tokenizer=hf.ByT5Tokenizer, untied=True),
    "mbart": _mbart,
    "m2m100": _m2m100,
    "nllb": _nllb,
    "other": _other,
}
FAMILIES = list(BUILDERS)


def build_tiny(family, folder):
    """Save a checkpoint of `family` with stock Transformers, as its makers would, and return the folder."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    return _save(folder, BUILDERS[family])


def _save(folder, build):
    with quietly(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model, tokenizer = build(folder)
        if hasattr(model, "final_logits_bias"):
            # Not zero, so that a loss that forgets it fails its test.
            model.final_logits_bias.normal_(std=0.1)
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return folder

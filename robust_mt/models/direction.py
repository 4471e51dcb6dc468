"""How each family is told what to translate: by its pair, a tag, a language token or a task prefix."""

import logging
import re
from dataclasses import dataclass

from transformers import ByT5Tokenizer, MarianTokenizer, PreTrainedConfig, PreTrainedTokenizerBase

from robust_mt.errors import RobustMTError
from robust_mt.layout import CONFIG_KEY
from robust_mt.models.codes import check_code, is_one_language, match_code, same_language
from robust_mt.text.languages import base_language, language_name

logger = logging.getLogger(__name__)

T5_FAMILY = {"t5", "mt5", "umt5", "longt5"}
TASK = "translation_"
MARIAN_TAG = re.compile(r">>([\w-]+)<<")
MADLAD_TAG = re.compile(r"<2([a-z]{2,3}(?:_\w+)?)>")
LANGUAGE_TOKEN = re.compile(r"[a-z]{2,3}_[A-Z][A-Za-z]+")


@dataclass(frozen=True)
class Direction:
    """The languages in the model's own codes, and the text that goes before every source."""

    source_lang: str
    target_lang: str
    source_prefix: str


def choose_direction(
    config: PreTrainedConfig,
    tokenizer: PreTrainedTokenizerBase,
    source_lang: str | None,
    target_lang: str | None,
    source_prefix: str | None = None,
) -> Direction:
    """Complete and check what the user asked for, and set the tokenizer's languages to it."""
    saved = getattr(config, CONFIG_KEY, {})
    source = _or_saved(source_lang, saved.get("source_lang", ""))
    target = _or_saved(target_lang, saved.get("target_lang", ""))
    if source_prefix is None and saved and _is_saved_direction(saved, source, target):
        source_prefix = saved["source_prefix"]

    tags = _target_tags(config, tokenizer)
    if isinstance(tokenizer, MarianTokenizer):
        source = _or_fixed(source, tokenizer.source_lang, "from")
        target = _or_fixed(target, tokenizer.target_lang, "into", has_tags=bool(tags))
    if not source or not target:
        missing = [flag for flag, code in [("--source-lang", source), ("--target-lang", target)] if not code]
        raise RobustMTError(f"This model does not fix its languages. Give {' and '.join(missing)}.")

    if codes := _language_codes(tokenizer):
        source, target = match_code(source, codes), match_code(target, codes)
        if getattr(tokenizer, "legacy_behaviour", False):
            # Old NLLB tokenizers put the language last, where decoding cannot force it.
            tokenizer.legacy_behaviour = False
        tokenizer.src_lang, tokenizer.tgt_lang = source, target
        # `save_pretrained` writes these from the arguments that the tokenizer was built with.
        tokenizer.init_kwargs.update(src_lang=source, tgt_lang=target)
    elif tags and source_prefix is None:
        source, target = check_code(source), match_code(target.strip("<>"), tags)
        source_prefix = tags[target]
    else:
        source, target = check_code(source), target if target in tags else check_code(target)

    if source_prefix is None:
        source_prefix = _task_prefix(config, source, target) if config.model_type in T5_FAMILY else ""
    if isinstance(tokenizer, MarianTokenizer) and (tag := MARIAN_TAG.match(source_prefix)):
        code = match_code(tag[1], tags)
        if not same_language(code, target):
            raise RobustMTError(
                f"The prefix {tag[0]} asks for {language_name(code)}, but the target is {target}."
            )
        source_prefix = source_prefix.replace(tag[0], tags[code], 1)
    if source_prefix and not source_prefix[-1].isspace() and not isinstance(tokenizer, ByT5Tokenizer):
        # The prefix is tokenized apart from the text, which for subwords is the same as a space between them.
        source_prefix += " "
    return Direction(source, target, source_prefix)


def known_targets(config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase, source: str) -> list[str]:
    """The codes of the languages that the model says it translates `source` into."""
    listed = [pair.partition("_to_")[2] for pair in _tasks(config) if pair.startswith(f"{source}_to_")]
    return sorted(_language_codes(tokenizer) or _target_tags(config, tokenizer) or listed)


def _or_saved(given: str | None, saved: str) -> str:
    """A plain `zh` means the `zho_Hant` that the model was trained with."""
    return saved if not given or (saved and given.lower() == base_language(saved)) else given


def _is_saved_direction(saved: dict[str, str], source: str, target: str) -> bool:
    if MARIAN_TAG.match(saved["source_prefix"]) or MADLAD_TAG.match(saved["source_prefix"]):
        # Tags tell a language's variants apart.
        return target == saved["target_lang"]
    return same_language(source, saved["source_lang"]) and same_language(target, saved["target_lang"])


def _or_fixed(given: str, fixed: str | None, way: str, has_tags: bool = False) -> str:
    if not fixed or not is_one_language(fixed):
        return given
    if given and not has_tags and not same_language(check_code(given), fixed):
        raise RobustMTError(
            f"This model translates {way} {language_name(fixed)} ({fixed}), "
            f"not {language_name(given)} ({given}). Correct the language, or choose a model for your pair."
        )
    return given or fixed


def _language_codes(tokenizer: PreTrainedTokenizerBase) -> set[str]:
    """The codes of a tokenizer that marks both sides with a language token: mBART, M2M100, NLLB."""
    if not hasattr(tokenizer, "set_src_lang_special_tokens"):
        return set()
    added = filter(LANGUAGE_TOKEN.fullmatch, tokenizer.get_added_vocab())
    return {*getattr(tokenizer, "lang_code_to_id", ()), *added}


def _target_tags(config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase) -> dict[str, str]:
    """Code to tag, for a model that reads its target language at the start of the source."""
    if config.model_type not in {"marian", "t5"}:
        return {}
    pattern = MARIAN_TAG if config.model_type == "marian" else MADLAD_TAG
    return {tag[1]: tag[0] for tag in map(pattern.fullmatch, tokenizer.get_vocab()) if tag}


def _tasks(config: PreTrainedConfig) -> dict[str, dict]:
    """The settings of each translation task that a T5 lists, by names such as `en_to_de`."""
    tasks = getattr(config, "task_specific_params", None) or {}
    return {name.removeprefix(TASK): task for name, task in tasks.items() if name.startswith(TASK)}


def _task_prefix(config: PreTrainedConfig, source: str, target: str) -> str:
    tasks, pair = _tasks(config), f"{base_language(source)}_to_{base_language(target)}"
    if tasks and pair not in tasks:
        logger.warning("This model lists only %s as its tasks. Expect little for %s.", ", ".join(tasks), pair)
    default = f"translate {language_name(source)} to {language_name(target)}: "
    return tasks.get(pair, {}).get("prefix", default)

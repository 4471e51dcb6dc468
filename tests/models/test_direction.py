import pytest
import transformers as hf
from langcodes.data_dicts import LANGUAGE_ALPHA3, MACROLANGUAGES
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_CODES

from robust_mt.errors import RobustMTError
from robust_mt.models import load_translator
from robust_mt.models.codes import is_one_language, match_code
from robust_mt.models.direction import Direction


@pytest.mark.parametrize(
    ("code", "native"),
    [
        ("de", "deu_Latn"),
        ("DE", "deu_Latn"),
        ("de_DE", "deu_Latn"),
        ("zh", "zho_Hans"),
        ("zh-TW", "zho_Hant"),
        ("ar", "arb_Arab"),
        ("fa", "pes_Arab"),
        ("no", "nob_Latn"),
        ("sw", "swh_Latn"),
        ("lv", "lvs_Latn"),
        ("ms", "zsm_Latn"),
        ("sq", "als_Latn"),
        ("tl", "tgl_Latn"),
        ("he", "heb_Hebr"),
        ("ja", "jpn_Jpan"),
        ("ko", "kor_Hang"),
        ("ps", "pbt_Arab"),
        ("ps_AF", "pbt_Arab"),
        ("qu", "quy_Latn"),
        ("ff", "fuv_Latn"),
        ("tmh", "taq_Latn"),
        ("ak", "aka_Latn"),
        ("tw", "twi_Latn"),
        ("ns", "nso_Latn"),
        ("fa-AF", "prs_Arab"),
        ("pob", "por_Latn"),
    ],
)
def test_plain_codes_find_the_models_own(code, native):
    assert match_code(code, NLLB_CODES) == native


def test_variants_are_chosen_by_script_and_region():
    assert match_code("zh", ["cmn", "cmn_Hans", "cmn_Hant", "yue"]) == "cmn_Hans"
    assert match_code("pt-BR", ["pt", "pt_br"]) == "pt_br"
    assert match_code("por", ["pt", "pt_br"]) == "pt"
    with pytest.raises(RobustMTError, match="srp_Cyrl"):
        match_code("sr_Latn", NLLB_CODES)
    with pytest.raises(RobustMTError, match="es_AR, es_MX"):
        match_code("es", ["es_AR", "es_MX"])


@pytest.mark.parametrize(
    ("code", "known", "native"),
    [
        ("pt-BR", ["por", "pob", "spa"], "pob"),
        ("pt_br", ["por", "pob"], "pob"),
        ("pt", ["por", "pob"], "por"),
        ("pt-PT", ["por", "pob"], "por"),
        ("pt-BR", ["por", "spa"], "por"),
        ("zh-TW", ["zhs", "zht"], "zht"),
        ("zh", ["cmn", "zho"], "zho"),
        ("ja", ["jap"], "jap"),
        ("ms", ["ind", "zlm_Latn"], "zlm_Latn"),
        ("nso", ["no", "ns"], "ns"),
        ("pbt_Arab", ["ps", "fa"], "ps"),
    ],
)
def test_a_models_own_name_for_a_language_is_found(code, known, native):
    assert match_code(code, known) == native


def test_every_language_of_nllb_is_reached_by_its_own_code_and_its_macrolanguage():
    for native in NLLB_CODES:
        language = native.partition("_")[0]
        assert match_code(native.replace("_", "-"), NLLB_CODES) == native
        # Serbo-Croatian stands for three standards.
        if (macro := MACROLANGUAGES.get(language, "sh")) != "sh":
            found = match_code(macro, NLLB_CODES).partition("_")[0]
            assert MACROLANGUAGES.get(found) == macro or found == LANGUAGE_ALPHA3[macro]


@pytest.mark.parametrize(
    ("code", "known", "named"), [("ms", ["ind", "deu"], "ind"), ("pa-PK", NLLB_CODES, "pan_Guru")]
)
def test_a_relative_or_another_script_is_named_and_not_taken(code, known, named):
    with pytest.raises(RobustMTError, match=f"this model has {named}. Give"):
        match_code(code, known)


def test_groups_are_not_languages():
    assert all(map(is_one_language, ["en", "ceb", "deu", "ase"]))
    assert not any(map(is_one_language, ["mul", "gmw", "ROMANCE", "de+nl", "roa", "und", "xx"]))


@pytest.mark.parametrize(
    ("family", "source", "target"),
    [("mbart", "en_XX", "de_DE"), ("nllb", "eng_Latn", "deu_Latn"), ("marian-multi", "eng", ">>deu<<")],
)
def test_native_codes_mean_the_same_as_plain_ones(family, source, target, tiny_model, codec_of):
    codec, plain = load_translator(tiny_model(family), source, target).codec, codec_of(family)
    assert (codec.source_lang, codec.target_lang) == ("en", "de")
    assert codec.encode_source(["dog"]) == plain.encode_source(["dog"])
    assert codec.encode_target(["hund"]) == plain.encode_target(["hund"])


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("nllb", {"target_lang": "due_Latn"}, "Did you mean .*'deu_Latn'"),
        ("mbart", {"target_lang": "da"}, "Danish"),
        ("m2m100", {"target_lang": "german"}, "Did you mean 'de'"),
        ("t5", {"target_lang": "German"}, "Did you mean 'de'"),
        ("t5", {"target_lang": "dx"}, "Unknown language code 'dx'"),
        ("t5", {}, "Give --target-lang"),
        ("marian-multi", {}, "Give --target-lang"),
        ("marian-multi", {"target_lang": "fr"}, "deu, ltz, nld"),
        ("marian-multi", {"target_lang": "de", "source_prefix": ">>dxu<<"}, "Did you mean 'deu'"),
        ("marian-multi", {"target_lang": "de", "source_prefix": ">>nld<<"}, "asks for Dutch"),
        ("marian", {"target_lang": "fr"}, "into German .* not French"),
        ("marian", {"source_lang": "de", "target_lang": "en"}, "from English .* not German"),
    ],
)
def test_wrong_languages_are_refused(family, options, message, tiny_model):
    with pytest.raises(RobustMTError, match=message):
        load_translator(tiny_model(family), **{"source_lang": "en"} | options)


def test_a_marian_pair_needs_no_languages(tiny_model):
    assert load_translator(tiny_model("marian")).codec.direction == Direction("en", "de", "")


def test_t5_takes_its_prefix_from_its_tasks_and_warns_of_others(tiny_model, caplog):
    def prefix(target):
        model = hf.AutoModelForSeq2SeqLM.from_pretrained(tiny_model("t5"))
        model.config.task_specific_params = {"translation_en_to_de": {"prefix": "en2de: "}}
        tokenizer = hf.AutoTokenizer.from_pretrained(tiny_model("t5"))
        return load_translator(model, "en", target, tokenizer=tokenizer).codec.source_prefix

    assert prefix("de") == "en2de: "
    assert not caplog.records
    assert prefix("sv") == "translate English to Swedish: "
    assert "only en_to_de" in caplog.text


def test_a_t5_with_target_tags_gets_its_tag(tiny_model):
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny_model("t5"))
    tokenizer.add_tokens(["<2de>", "<2fr>"], special_tokens=True)
    codec = load_translator(tiny_model("t5"), "en", "de", tokenizer=tokenizer).codec
    assert codec.encode_source(["dog"]) == [tokenizer("<2de> dog").input_ids]


def test_a_saved_prefix_holds_only_for_its_pair(tiny_model, tmp_path):
    load_translator(tiny_model("t5"), "en", "de", source_prefix="mine:").save(tmp_path)
    assert load_translator(tmp_path).codec.source_prefix == "mine: "
    assert load_translator(tmp_path, "eng", "de_DE").codec.source_prefix == "mine: "
    assert load_translator(tmp_path, "en", "fr").codec.source_prefix == "translate English to French: "


def test_a_saved_script_is_kept_under_a_plain_code(tiny_model, tmp_path):
    load_translator(tiny_model("nllb"), "en", "zho_Hant").save(tmp_path)
    assert load_translator(tmp_path, "en", "zh").codec.direction.target_lang == "zho_Hant"
    assert load_translator(tmp_path, "en", "zho_Hans").codec.direction.target_lang == "zho_Hans"


def test_mbart_25_starts_decoding_from_the_language(tiny_model):
    tokenizer = hf.MBartTokenizer()
    translator = load_translator(tiny_model("mbart"), "en", "de", tokenizer=tokenizer)
    german = tokenizer.convert_tokens_to_ids("de_DE")
    assert translator.codec.decoder_input(translator.codec.encode_target([""])[0]) == [german, 2]
    generation = translator.model.generation_config
    assert (generation.decoder_start_token_id, generation.forced_bos_token_id) == (german, None)

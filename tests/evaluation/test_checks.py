"""The checks, on translations whose errors are known."""

from collections import Counter
from math import comb
from random import Random

import pytest

from robust_mt.evaluation.checks.lines import line_errors
from robust_mt.evaluation.checks.probes import PER_KIND, make_probes
from robust_mt.evaluation.checks.results import Trial, judge_trials
from robust_mt.evaluation.checks.shapes import SHAPES
from robust_mt.evaluation.checks.significance import holm, sign_test
from robust_mt.evaluation.checks.suite import CheckSuite
from robust_mt.models import load_translator
from robust_mt.text.sentences import count_sentences
from robust_mt.text.spans import find_spans
from tests.toy import toy_pairs

SOURCES = [source for source, _ in toy_pairs(200, seed=3)]
ENGLISH = "The parcel arrived late. The box was open."
GERMAN = "Das Paket kam zu spät an. Der Karton war offen."


def failed(source, output):
    return {check for check, fails in line_errors(source, output, "en", "de").items() if fails}


@pytest.mark.parametrize(
    ("source", "output", "checks"),
    [
        (ENGLISH, GERMAN, set()),
        (ENGLISH, "Das Paket kam zu spät an, und der Karton war offen.", set()),
        ("the parcel was late the box was open", "Das Paket kam spät. Der Karton war offen.", set()),
        (ENGLISH, "Das Paket kam zu spät an.", {"dropped_sentences"}),
        (ENGLISH, f"{GERMAN} Das Hotel liegt sehr zentral.", {"added_sentences"}),
        (ENGLISH, "Das Paket kam an" + " und an" * 6, {"loops"}),
        (ENGLISH, " .", {"empty", "dropped_sentences"}),
        (ENGLISH, ENGLISH, {"copied", "wrong_language"}),
        (ENGLISH, "Le colis est arrivé en retard. La boîte était ouverte.", {"wrong_language"}),
        ("Delete %s now, @anna", "Lösche %s jetzt, @anna", set()),
        ("Delete %s now, @anna", "Lösche es jetzt, @anna", {"spans", "placeholder"}),
        ("It costs 1,250 euros.", "Es kostet 1.250 Euro.", set()),
        ("It costs 1,250 euros.", "Es kostet 1.520 Euro.", {"numbers"}),
        ("👍", "👍 Sehr gutes Hotel", {"added_sentences"}),
    ],
)
def test_a_line_fails_just_the_checks_that_it_should(source, output, checks):
    assert failed(source, output) == checks


@pytest.mark.parametrize(
    ("language", "lines"),
    [
        ("en", SOURCES),
        ("en", ["ok", "see you at the station"]),
        ("ru", ["Посылка пришла слишком поздно.", "Где мой заказ?"]),
        ("zh", ["我的包裹还没有到。请尽快回复我！", "这个杯子是坏的"]),
    ],
)
def test_probes_hold_every_kind_in_any_language_however_few_the_carriers(language, lines):
    probes = make_probes(lines, language, seed=1)
    kinds = Counter(kind for text in probes.with_spans for kind in {span.kind for span in find_spans(text)})
    assert kinds.keys() == SHAPES.keys() and min(kinds.values()) >= 0.85 * PER_KIND
    assert {count_sentences(text, language) for text in probes.passages} <= {2, 3}
    assert all(text.isupper() for text in probes.capitals) and bool(probes.capitals) == (language != "zh")
    assert probes == make_probes(lines, language, seed=1) != make_probes(lines, language, seed=2)


def test_the_sign_test_is_the_exact_binomial_one():
    for wins, losses in [(1, 0), (8, 0), (12, 3), (3, 12), (1100, 1000)]:
        expected = sum(comb(wins + losses, k) for k in range(losses + 1)) / 2 ** (wins + losses)
        assert sign_test(wins, losses) == pytest.approx(expected)


def test_an_equally_good_system_is_rarely_failed_however_many_the_checks():
    rng, alarms = Random(0), 0
    for _ in range(400):
        sizes = [rng.randrange(30) for _ in range(25)]
        wins = [rng.getrandbits(size).bit_count() for size in sizes]
        p_values = [sign_test(won, size - won) for won, size in zip(wins, sizes, strict=True)]
        alarms += any(holm(p_values, [0.5**size for size in sizes]))
    assert 0 < alarms <= 0.05 * 400
    assert holm([0.5**6] + [1.0] * 30, [0.5**6] + [1.0] * 30) == [True] + [False] * 30


def worse(trial):
    return {result.name for result in judge_trials([trial]) if result.worse}


def test_capitals_fail_a_system_only_for_what_it_does_with_capitals():
    sources, targets = map(list, zip(*toy_pairs(20, seed=4), strict=True))
    capitals = {source.upper(): source for source in sources}
    reworded = [text[::-1] for text in targets]

    def trial(ordinary, shouted):
        outputs = {"old": targets * 2, "new": [*ordinary, *shouted]}
        return Trial("en", "xx", [*sources, *capitals], outputs, capitals=capitals)

    assert worse(trial(targets, capitals)) == {"capitals"}
    assert not worse(trial(targets, map(str.upper, targets)))
    assert not worse(trial(reworded, targets))
    assert not worse(trial(reworded, reworded))


def test_drift_counts_only_beyond_what_a_nudge_does_to_the_first_system():
    sources, targets = map(list, zip(*toy_pairs(40, seed=4), strict=True))
    changed = [text.rsplit(" ", 1)[0] + " xyzzy" for text in targets]

    def trial(new, nudged):
        return Trial("en", "xx", sources, {"old": targets, "new": new}, is_other=True, nudged=nudged)

    assert worse(trial(changed, targets)) == {"drift (en-xx)"}
    assert not worse(trial(changed, changed))
    assert not worse(trial([changed[0], *targets[1:]], targets))


def test_babble_earns_nothing_and_a_repeated_line_counts_once():
    sources = [f"{source} %s" for source in SOURCES[:20]]
    outputs = {
        "old": ["%s " + "blah blah " * 20] * 20,
        "new": [target for _, target in toy_pairs(20, seed=3)],
    }
    assert not worse(Trial("en", "xx", sources, outputs))
    assert not worse(
        Trial("en", "xx", ["the dog %s"] * 20, {"old": ["der hund %s"] * 20, "new": ["der hund"] * 20})
    )


def test_equal_weights_pass_in_every_direction(half_trained):
    results = CheckSuite(half_trained("mbart"), SOURCES[:2]).results(half_trained("mbart"))
    assert len({result.direction for result in results}) > 1
    assert not any(result.worse or result.lost or result.won for result in results)


def test_an_untrained_original_has_nothing_to_lose(tiny_model, half_trained):
    suite = CheckSuite(load_translator(tiny_model("marian"), "en", "de"), SOURCES)
    assert suite.results(half_trained("marian")) == []

import pytest

from robust_mt.errors import RobustMTError
from robust_mt.noise import fit_noise, load_noise


def share(noise, sentences, shows):
    return sum(shows(noise(text)) for text in sentences) / len(sentences)


def test_fitted_noise_has_the_habits_of_the_sample_and_not_others(sentences):
    sample = [text.lower() if number % 5 else text for number, text in enumerate(sentences)]
    noise = fit_noise(sample, "en")
    assert share(noise, sentences, str.islower) == pytest.approx(0.8, abs=0.08)
    assert share(noise, sentences, lambda text: text[-1].isalpha()) < 0.03
    assert share(noise, sentences, lambda text: " u " in text) < 0.01


def test_chat_spelling_is_found(sentences):
    noise = fit_noise([text.replace(" you ", " u ") for text in sentences], "en")
    with_you = [text for text in sentences if " you " in text]
    assert share(noise, with_you, lambda text: " u " in text) > 0.6
    assert share(noise, sentences, str.islower) < 0.03


def test_the_kind_of_typo_is_found(sentences):
    typed = load_noise("transposition")
    habits = fit_noise([typed(text, 0.1) for text in sentences], "en").profile.operations
    rates = {name: habit.writers * habit.rate for name, habit in habits.items()}
    assert rates["transposition"] == pytest.approx(0.1, rel=0.4)
    assert rates.get("keyboard", 0) < 0.01


def test_the_fitted_ratio_follows_the_sample(sentences):
    typed = load_noise("realistic", "en")
    clean, light, heavy = (
        fit_noise([typed(t, r) for t in sentences], "en").default_ratio for r in (0, 0.1, 0.4)
    )
    assert clean <= 0.02 < light < 0.2 < heavy


def test_a_saved_profile_gives_the_same_noise(sentences, tmp_path):
    noise = fit_noise([text.lower() for text in sentences[::10]], "en")
    noise.save(tmp_path / "new" / "mine.yaml")
    loaded = load_noise(tmp_path / "new" / "mine.yaml", "en")
    assert [loaded(text) for text in sentences[:100]] == [noise(text) for text in sentences[:100]]


def test_too_small_a_sample_is_refused():
    with pytest.raises(RobustMTError, match="has 3 lines"):
        fit_noise(["a", "", "b", "c"], "en")

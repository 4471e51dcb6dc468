import random

from robust_mt.training.selection import Selection


def result(step, clean, noised):
    return {"step": step, "eval_clean": clean, "eval_noised": noised, "eval_score": (clean + noised) / 2}


HISTORY = [result(1, 29.5, 22), {"step": 2, "loss": 1.0}, result(2, 27, 26), result(3, 29, 21)]


def test_the_papers_selection_takes_the_best_hybrid_score():
    assert Selection("bleu").best(HISTORY)["step"] == 2
    assert Selection("loss").best(HISTORY)["step"] == 3


def test_safe_selection_passes_over_a_checkpoint_that_lost_clean_quality():
    original = result(0, 30, 20)
    assert Selection("bleu", original, margin=1.0).best(HISTORY)["step"] == 1
    assert Selection("bleu", original, margin=0.1).best(HISTORY) is None
    assert Selection("loss", result(0, 28, 30), margin=0.5).best(HISTORY)["step"] == 2


def test_safe_selection_prefers_longer_training_within_chance_but_never_to_the_original():
    selection = Selection("chrf", result(0, 50, 40), margin=0.5)
    assert selection.best([result(1, 50, 46), result(2, 50, 45.4)])["step"] == 2
    assert selection.best([result(1, 50, 46), result(2, 50, 44)])["step"] == 1
    assert selection.best([result(1, 50, 39.9)]) is None


def test_the_margin_is_measured_from_the_best_result_of_the_whole_run():
    selection = Selection("chrf", result(0, 40, 40), margin=0.5)
    falling = [result(step, 50 - 0.4 * step, 50 - 0.4 * step) for step in range(10)]
    assert selection.best(falling)["eval_score"] == 49.6
    assert selection.after(falling[:2]).best(falling[2:]) is None


def test_the_choice_only_moves_on_so_that_no_deleted_checkpoint_is_wanted_later():
    rng, selection = random.Random(0), Selection("chrf", result(0, 50, 40), margin=0.5)
    for _ in range(200):
        history = [result(step, rng.gauss(50, 0.5), rng.gauss(41, 1)) for step in range(1, 9)]
        chosen = [selection.best(history[:end]) for end in range(9)]
        assert all(
            now in (before, last) for before, now, last in zip(chosen, chosen[1:], history, strict=False)
        )


def test_a_checkpoint_that_failed_a_check_is_not_chosen_and_sets_no_standard():
    selection = Selection("chrf", result(0, 50, 40), margin=0.5)
    history = [result(1, 50, 42), result(2, 55, 55) | {"eval_failed_checks": 1}]
    assert selection.best(history)["step"] == 1

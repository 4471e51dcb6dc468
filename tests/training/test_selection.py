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
    assert not selection.displaces(result(1, 50, 39.9), selection.original)

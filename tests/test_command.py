import pytest

from robust_mt.cli import VERBS, main


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_its_help(verb, capsys):
    with pytest.raises(SystemExit) as stop:
        main([verb, "--help"])
    assert stop.value.code == 0 and f"usage: robust-mt {verb}" in capsys.readouterr().out

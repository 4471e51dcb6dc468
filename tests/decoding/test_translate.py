import io
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from robust_mt.cli import main, translate
from robust_mt.evaluation import translate_texts
from robust_mt.models import load_translator


def run(model, data, monkeypatch, *flags):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    return main(["translate", "--model", str(model), *flags])


def test_each_line_gets_one_line_in_order(toy_models, monkeypatch, capsys):
    monkeypatch.setattr(translate, "CHUNK_LINES", 2)
    lines = ["the red dog", "", "old cat\u2028sees bird", "  ", "the cat。" * 200, "the red dog"]
    assert run(toy_models[0], ("\ufeff" + "\r\n".join(lines)).encode(), monkeypatch, "--raw") == 0
    printed = capsys.readouterr()
    expected = translate_texts(load_translator(toy_models[0]), lines, raw=True)
    assert printed.out == "".join(f"{line}\n" for line in expected)
    assert [bool(line) for line in expected] == [True, False, True, False, True, True]
    assert "translated in parts: 1" in printed.err


def test_a_line_is_answered_while_the_input_is_still_open(toy_models, monkeypatch):
    (source, feed), (answers, sink) = os.pipe(), os.pipe()
    with (
        os.fdopen(source) as stdin,
        os.fdopen(sink, "w") as stdout,
        os.fdopen(answers) as reader,
        ThreadPoolExecutor() as pool,
    ):
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(sys, "stdout", stdout)
        command = pool.submit(main, ["translate", "--model", str(toy_models[0])])
        try:
            os.write(feed, b"the red dog\n")
            answer = pool.submit(reader.readline).result(timeout=60)
        finally:
            os.close(feed)
            code = command.result()
            stdout.close()
    assert (code, answer) == (0, translate_texts(load_translator(toy_models[0]), ["the red dog"])[0] + "\n")


def test_text_in_another_encoding_gets_a_message(toy_models, monkeypatch, capsys):
    assert run(toy_models[0], "the dog\ngrün\n".encode("cp1252"), monkeypatch) == 1
    assert "line 2" in capsys.readouterr().err


def test_a_device_is_chosen_by_name_and_must_exist(toy_models, monkeypatch, capsys):
    assert run(toy_models[0], b"the red dog\n", monkeypatch, "--device", "CPU") == 0
    assert (
        capsys.readouterr().out == translate_texts(load_translator(toy_models[0]), ["the red dog"])[0] + "\n"
    )
    assert run(toy_models[0], b"the red dog\n", monkeypatch, "--device", "cuda:99") == 1
    assert "no device cuda:99 here. Choose from: cpu" in capsys.readouterr().err

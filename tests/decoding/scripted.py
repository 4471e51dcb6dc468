"""A real tokenizer and engine around a model whose output is a given function of its input."""

from robust_mt.decoding.engine import Engine


def script(monkeypatch, model):
    """Returns the list of the texts that the model has been given."""
    given = []

    def generate(self, sources, limit):
        texts = self.codec.decode([ids[self.codec.source_specials[0] :] for ids in sources], "<?>")
        given.extend(texts)
        return [ids[:limit] for ids in self.codec.encode_target(map(model, texts))]

    monkeypatch.setattr(Engine, "generate", generate)
    return given

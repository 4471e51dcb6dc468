from functools import cache

import pytest

from robust_mt.models import load_translator
from tests.tiny import FAMILIES


@pytest.fixture(params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture
def translator(family, tiny_model):
    return load_translator(tiny_model(family), "en", "de")


@pytest.fixture(scope="session")
def codec_of(tiny_model):
    return cache(lambda family: load_translator(tiny_model(family), "en", "de").codec)

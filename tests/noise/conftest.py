from itertools import product

import pytest


@pytest.fixture(scope="session")
def sentences():
    """Edited English, two sentences a text, all different."""
    first = [
        "I don't know whether Maria is going to call you tomorrow.",
        "The government said that prices would probably rise, but nobody believed it.",
        "Thank you for the picture of your family.",
        "Could you send me the address of that restaurant?",
        "We waited for almost an hour before the doctor arrived.",
        "My brother didn't want to leave London without his friends.",
    ]
    who = ["She", "The teacher", "Our neighbor", "A young woman", "The manager", "His father"]
    did = ["opened", "painted", "cleaned", "looked at", "forgot about"]
    what = ["the kitchen window.", "an old wooden table.", "the garden gate, too.", "the front door again."]
    return [" ".join(parts) for parts in product(first, who, did, what)]

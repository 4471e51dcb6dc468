from datasets import Dataset

from robust_mt.data.augmentation import augment, typeset_some


def test_some_sources_are_typeset_unless_their_reference_is_straight():
    sources = [f'It\'s "fine" at 5\' 3", {n}' for n in range(200)]
    pairs = Dataset.from_dict({"source": sources, "target": sources})
    assert typeset_some(pairs, "en", seed=0)[:] == pairs[:]
    typeset = typeset_some(pairs.remove_columns("target"), "en", seed=0)
    forms = [source.rsplit(",", 1)[0] for source in typeset["source"]]
    assert set(forms) == {'It\'s "fine" at 5\' 3"', "It’s “fine” at 5' 3\""}
    assert 100 < sum("’" in form for form in forms) < 140


def test_oddities_go_to_both_sides_and_spare_urls_and_placeholders():
    sources = [f"Ask Tom about {{Name}} at a.org/Help on day {n}. Then call Mum." for n in range(300)]
    targets = [f"Frag Tom nach {{Name}} auf a.org/Help an Tag {n}. Dann ruf Mama an." for n in range(300)]
    varied = augment(Dataset.from_dict({"source": sources, "target": targets}), seed=0)
    for source, target in zip(varied["source"], varied["target"], strict=True):
        assert source.split()[1] == target.split()[1]
        assert source.replace("…", "...").count("...") == target.count("...")
        assert all(kept in source and kept in target for kept in ("{Name}", "a.org/Help"))
    assert 120 < len({source.split()[1] for source in varied["source"]}) < 180
    assert 20 < sum("..." in target for target in varied["target"]) < 80


def test_a_noun_that_german_capitalises_is_not_swapped_as_a_name():
    forms = [
        ("Hotel rooms are dear on day {n}.", "Im Hotel ist es an Tag {n} teuer."),
        ("The hotel has {n} rooms.", "Das Hotel hat {n} Zimmer."),
        ("We met Anna at Anna's party number {n}.", "Wir trafen Anna auf Annas Fest Nummer {n}."),
    ]
    sources, targets = zip(
        *([text.format(n=n) for text in form] for form in forms for n in range(50)), strict=True
    )
    varied = augment(Dataset.from_dict({"source": sources, "target": targets}), seed=0)
    assert [target.rstrip(".") for target in varied["target"]] == [target.rstrip(".") for target in targets]

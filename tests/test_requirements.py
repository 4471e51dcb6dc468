"""The package admits no release older than those that the tests run with."""

import configparser
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]
SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg", "utf-8")
LINES = SETUP["options"]["install_requires"] + SETUP["options.extras_require"]["ctranslate2"]
DECLARED = {canonicalize_name(each.name): each.specifier for each in map(Requirement, LINES.split())}
PINS = (
    line.split("==") for line in (ROOT / "constraints.txt").read_text("utf-8").splitlines() if "==" in line
)
TESTED = {canonicalize_name(name): Version(version) for name, version in PINS}


@pytest.mark.parametrize("name", DECLARED)
def test_a_lower_bound_is_the_tested_minor_release(name):
    (lowest,) = (Version(bound.version) for bound in DECLARED[name] if bound.operator == ">=")
    assert TESTED[name] in DECLARED[name]
    assert (lowest.major, lowest.minor) == (TESTED[name].major, TESTED[name].minor)


def test_the_next_major_release_of_transformers_is_kept_out():
    assert f"{TESTED['transformers'].major + 1}.0" not in DECLARED["transformers"]

"""Imports follow the order of the parts in docs/architecture.md: each part rests only on those above it."""

import ast
import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "robust_mt"
MANUAL = (PACKAGE.parent / "docs" / "architecture.md").read_text("utf-8")
PARTS = re.findall(r"^\| `(\w+)/` \|", MANUAL, re.MULTILINE)


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                if name.startswith("robust_mt."):
                    yield name.split(".")[1]


def test_the_manual_lists_every_part():
    assert sorted(PARTS) == sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))


@pytest.mark.parametrize("part", PARTS)
def test_a_part_imports_no_later_one(part):
    later = PARTS[PARTS.index(part) + 1 :]
    paths = (PACKAGE / part).rglob("*.py")
    assert [(path.name, name) for path in paths for name in imported_parts(path) if name in later] == []

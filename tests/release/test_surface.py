"""A program written against one release keeps working in every later one."""

import inspect
import re

import pytest

from gapsight.checks.stability.methods import Method
from gapsight.core.spec import Kind
from support import surface

PROMISE = (
    "A program written against any release must keep working in every later one. Keep the old "
    "spelling and its default, and add yours beside it as an option. These would break programs:"
)


@pytest.fixture(scope="module")
def current():
    return surface.current()


def test_nothing_that_was_released_changes_or_goes(current):
    if broken := surface.breaks(surface.pinned(), current):
        pytest.fail("\n  ".join([PROMISE, *broken]), pytrace=False)


def test_what_is_new_is_pinned(current):
    pinned = surface.pinned()
    if not surface.breaks(pinned, current) and current != pinned:
        new = [f"{key}: {value}" for key, value in current.items() if pinned.get(key) != value]
        advice = "These are new. If they are to stay for good, run `make pin`:"
        pytest.fail("\n  ".join([advice, *new]), pytrace=False)


RELEASED = {"f": "function", "f(a)": "position 1, required", "f(b)": "position 2, default 1"}


@pytest.mark.parametrize(
    ("edit", "breaks"),
    [
        ({"f(b)": None}, True),
        ({"f(b)": "position 2, default 2"}, True),
        ({"f(b)": "position 2, required"}, True),
        ({"f(a)": "keyword, required"}, True),
        ({"f(c)": "keyword, required"}, True),
        ({"f.c": "required"}, True),
        ({"f --c": "one value, required"}, True),
        ({"f(c)": "keyword, default 0"}, False),
        ({"f(a)": "position 1, default 0"}, False),
        ({"g": "function", "g(a)": "position 1, required"}, False),
    ],
)
def test_a_break_is_told_from_an_addition(edit, breaks):
    edited = {key: value for key, value in (RELEASED | edit).items() if value}
    assert bool(surface.breaks(RELEASED, edited)) == breaks


def test_the_reference_names_every_public_name_and_no_other():
    assert {module: sorted(own) for module, own in surface.documented().items()} == (
        surface.exported()
    )


def test_every_member_in_the_reference_exists(current):
    listed = [f"{name}.{one}" for name, _, members in surface.public_objects() for one in members]
    assert [member for member in listed if member not in current] == []


def test_every_kind_has_a_public_class():
    public = [thing for _, thing, _ in surface.public_objects()]
    # The explainers of a suite are written as mappings, in Python too.
    families = [family for family in Kind.__subclasses__() if family is not Method]
    kinds = [kind for family in families for kind in (family, *family.members.values())]
    assert [kind for kind in kinds if kind.is_built_in() and kind not in public] == []


def test_no_public_signature_needs_a_private_name():
    public, private = [thing for _, thing, _ in surface.public_objects()], []
    for name, thing, members in surface.public_objects():
        for function in (thing, *(getattr(thing, member, None) for member in members)):
            if inspect.isfunction(function) or inspect.ismethod(function):
                private += [
                    f"{name}: {cls.__name__}"
                    for argument, annotation in inspect.get_annotations(function).items()
                    for cls in surface.classes_in(annotation)
                    if cls not in public and argument not in surface.INTERNAL_ARGUMENTS
                ]
    assert private == []


def test_the_docs_and_examples_import_only_public_names():
    root, public = surface.ROOT, surface.exported()
    files = [root / "README.md", *root.glob("docs/*.md"), *root.glob("examples/**/*.py")]
    used = set()
    for text in (file.read_text(encoding="utf-8") for file in files):
        used |= {("gapsight", name) for name in re.findall(r"\bgs\.(\w+)", text)}
        for module, names in re.findall(r"(?m)^from (gapsight[\w.]*) import (.+)$", text):
            used |= {(module, name.strip()) for name in names.split(",")}
    assert ("gapsight.changes", "Repaint") in used
    assert {(module, name) for module, name in used if name not in public.get(module, ())} == set()


def test_a_command_that_feeds_a_model_takes_the_same_flags(current):
    def taking(flag):
        return {key.split()[2] for key in current if re.fullmatch(rf"\$ gapsight \w+ {flag}", key)}

    batched = {"demo", "scan", "run", "preview", "replay", "retrain", "select"}
    assert batched <= taking("--batch-size") <= taking("--device")

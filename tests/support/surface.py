"""The public surface as plain entries, such as `gapsight.run(fresh): keyword, default false`.

docs/api.md says which members are public, and the code says what they are. No entry holds a type
or a repr, since those differ between versions of Python and of the libraries.
"""

import dataclasses
import inspect
import json
import re
from enum import Enum
from importlib import import_module
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import Literal, get_args, get_origin

import typer.main
from pydantic import BaseModel

import gapsight
from gapsight import pytest_plugin
from gapsight.checks.stability.methods import Method
from gapsight.cli import app
from gapsight.core.spec import Kind, Spec
from gapsight.coverage import Layout

ROOT = Path(__file__).parents[2]
LISTING = ROOT / "tests/release/surface.txt"
INTERNAL_ARGUMENTS = ("self", "progress")


def exported():
    """Every module that has an `__all__`, with the names in it."""
    package = Path(gapsight.__file__).parent
    files = [f for f in package.rglob("*.py") if re.search(rb"(?m)^__all__\b", f.read_bytes())]
    parts = (file.relative_to(package.parent).with_suffix("").parts for file in files)
    modules = sorted(".".join(own).removesuffix(".__init__") for own in parts)
    return {module: sorted(import_module(module).__all__) for module in modules}


def documented():
    """The members that the reference page lists, by module and name."""
    page, found = (ROOT / "docs/api.md").read_text(encoding="utf-8"), {}
    for module, section in re.findall(r"(?ms)^## `([\w.]+)`$(.*?)(?=^## |\Z)", page):
        found[module] = {
            name: re.findall(r"`(\w+)`", members)
            for names, members in re.findall(r"(?m)^\| (`[^|]*)\|.*\|([^|]*)\|$", section)
            for name in re.findall(r"`(\w+)`", names)
        }
    return found


def public_objects():
    """Each public name in full, with its object and its members."""
    members = documented()
    for module, names in exported().items():
        for name in names:
            own = members.get(module, {}).get(name, [])
            yield f"{module}.{name}", getattr(import_module(module), name), own


def current():
    homes, entries = {}, {}
    for name, thing, _ in public_objects():
        homes.setdefault(id(thing), name)
    for name, thing, members in public_objects():
        if homes[id(thing)] != name:
            entries[name] = f"also {homes[id(thing)]}"
        elif inspect.isclass(thing):
            entries |= _class(name, thing, members, homes)
        elif inspect.isfunction(thing):
            entries |= {name: "function", **_arguments(name, thing)}
        else:
            entries[name] = "value"
    for kind, method in Method.members.items():
        if method.is_built_in():
            entries |= {f"explainer.{kind}": "kind", **_fields(f"explainer.{kind}", method, homes)}
    return entries | dict(_commands()) | dict(_plugin())


def pinned():
    lines = LISTING.read_text(encoding="utf-8").splitlines()
    return dict(line.split(": ", 1) for line in lines if line and not line.startswith("#"))


def breaks(old, new):
    """How a program written against `old` could stop working with `new`."""
    found = []
    for key, was in old.items():
        # What was required may get a default.
        now, relaxed = new.get(key), was.removesuffix("required")
        if now != was and not (now and was.endswith("required") and now.startswith(relaxed)):
            found.append(f"{key}: was '{was}', is {f'now {now!r}' if now else 'gone'}")
    for key in sorted(new.keys() - old.keys()):
        owner = re.sub(r"(\([^()]*\)|[. ][^. ]*)$", "", key)
        if new[key].endswith("required") and owner in old:
            found.append(f"{key}: is new, and required")
    return found


def _class(name, cls, members, homes):
    entries = {name: "class"}
    for base in cls.__mro__[1:]:
        if id(base) in homes or base in (Exception, ValueError, UserWarning):
            entries[f"{name} extends {base.__name__}"] = "base"
    if issubclass(cls, BaseModel) and cls is not Layout:  # Its fields follow the tracer's needs.
        entries |= _fields(name, cls, homes)
    for member in members:
        key, found = f"{name}.{member}", getattr(cls, member, None)
        if inspect.isroutine(found) and not hasattr(found, "attrname"):
            must_write = getattr(found, "__isabstractmethod__", False) and issubclass(cls, Kind)
            entries[key] = "method, required" if must_write else "method"
            entries |= _arguments(key, found)
        elif _has_attribute(cls, member):
            entries[key] = "attribute"
    return entries


def _has_attribute(cls, member):
    own = [base for base in cls.__mro__ if base.__module__.startswith("gapsight")]
    return hasattr(cls, member) or any(
        member in inspect.get_annotations(base)
        or re.search(rf"self\.{member}\b[^=\n(]* = ", inspect.getsource(base))
        for base in own
    )


def _arguments(name, function):
    arguments = inspect.signature(function).parameters.values()
    public = [one for one in arguments if one.name not in INTERNAL_ARGUMENTS]
    entries = {}
    for position, one in enumerate(public, 1):
        if one.kind is one.VAR_KEYWORD:
            entries[f"{name}(**)"] = "further keywords"
            continue
        place = "keyword" if one.kind is one.KEYWORD_ONLY else f"position {position}"
        entries[f"{name}({one.name})"] = f"{place}, {_default(one.default)}"
        entries |= {f"{name}({one.name}={c})": "choice" for c in _choices(one.annotation)}
    return entries


def _fields(name, cls, homes):
    """A setting with its default and choices, or a result's field. Nested ones go by their path."""
    if dataclasses.is_dataclass(cls):
        return {f"{name}.{field.name}": "field" for field in dataclasses.fields(cls)}
    entries = {}
    for field, info in cls.model_fields.items():
        key = f"{name}.{info.alias or field}"
        if issubclass(cls, Spec):
            default = info.get_default(call_default_factory=True)
            entries[key] = "required" if info.is_required() else _default(default)
        else:
            entries[key] = "field"
        if field != "kind":
            entries |= {f"{key}={choice}": "choice" for choice in _choices(info.annotation)}
        for part in classes_in(info.annotation):
            nested = issubclass(part, BaseModel) or dataclasses.is_dataclass(part)
            if nested and id(part) not in homes and not issubclass(part, Kind):
                entries |= _fields(key, part, homes)
    return entries


def _parts(annotation):
    yield annotation
    for part in annotation if isinstance(annotation, list) else get_args(annotation):
        yield from _parts(part)


def classes_in(annotation):
    """The classes of gapsight that an annotation names."""
    classes = (part for part in _parts(annotation) if inspect.isclass(part))
    return [cls for cls in classes if cls.__module__.startswith("gapsight")]


def _choices(annotation):
    literals = (part for part in _parts(annotation) if get_origin(part) is Literal)
    enums = (cls for cls in classes_in(annotation) if issubclass(cls, Enum))
    return [*(c for one in literals for c in get_args(one)), *(c.value for e in enums for c in e)]


def _default(value):
    return "required" if value is inspect.Parameter.empty else f"default {_written(value)}"


def _written(value):
    if isinstance(value, Kind):
        return _written(value.stated(exclude_defaults=True))
    if isinstance(value, Spec):
        return _written(value.model_dump(exclude_defaults=True))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_written(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_written, value)) + "]"
    if isinstance(value, float):
        return f"{value:.10g}"
    return json.dumps(value.as_posix() if isinstance(value, PurePath) else value)


def _commands():
    group = typer.main.get_command(app)
    commands = {f"$ gapsight {name}": one for name, one in sorted(group.commands.items())}
    for name, command in {"$ gapsight": group, **commands}.items():
        yield name, "command"
        declared, position = inspect.signature(command.callback).parameters, 0
        for one in (one for one in command.params if one.name in declared):
            default = _default(declared[one.name].default)
            if one.param_type_name == "argument":
                position += 1
                yield f"{name} <{position}>", default
                continue
            takes = "flag" if one.is_flag else "repeated" if one.multiple else "one value"
            for flag in (*one.opts, *one.secondary_opts):
                yield f"{name} {flag}", f"{takes}, {default}"
                for choice in _choices(declared[one.name].annotation):
                    yield f"{name} {flag}={choice}", "choice"


def _plugin():
    options = []
    group = SimpleNamespace(addoption=lambda flag, **settings: options.append((flag, settings)))
    pytest_plugin.pytest_addoption(SimpleNamespace(getgroup=lambda *_: group))
    for flag, settings in options:
        takes = "flag" if settings.get("action") == "store_true" else "one value"
        yield f"$ pytest {flag}", f"{takes}, {_default(settings.get('default'))}"
    if hasattr(pytest_plugin, "gapsight_check"):
        yield "$ pytest gapsight_check", "fixture"

"""Reads the `steps` of a job file."""

import os
import re
from collections.abc import Callable
from itertools import chain, count
from typing import Any

from msgspec.structs import fields

from mrjs.errors import UsageError, did_you_mean
from mrjs.job import spec
from mrjs.job.files import path_of, place_of, read_named
from mrjs.job.options import converted
from mrjs.job.spec import InlineRule, Script, Step
from mrjs.job.tree import Node


def _keys(step: type[Step], *hidden: str, **written: Any) -> dict[str, Any]:
    own = {field.name: field.type for field in fields(step) if field.name not in hidden}
    scripts = {name: str for name, annotation in own.items() if annotation == Script | None}
    return {"name": str} | own | scripts | written


#: For each kind of step, its keys and their types as a file gives them.
KEYS = {
    "script": _keys(spec.MapReduceStep, "scripts", "prefix", script=str),
    "rows": _keys(spec.RowsStep),
    "rules": _keys(spec.RulesStep, rules=list[str | dict[str, Any]] | str),
    "operator": _keys(
        spec.OperatorStep,
        *("module", "class_name", "properties"),
        **{"operator": str, "with": dict[str, Any]},
    ),
    "subjob": _keys(spec.SubjobStep, "folder"),
}
#: The kinds whose options may also stand inside the kind's key.
NESTING = ("rows", "subjob")

_SCRIPT_PATH = re.compile(r"[^\n;(){}=]+\.js", re.IGNORECASE)
_LINE_COMMENT = re.compile(r"(^|[\s;{}),])//")


def read_steps(steps: Node, folder: str) -> list[Step]:
    return [_step(name, node, folder) for name, node in by_name(steps).items()]


def by_name(steps: Node) -> dict[str, Node]:
    if not isinstance(steps.value, list) or not steps.value:
        raise steps.error("steps must be a list of one step or more, each after a dash.")
    given: dict[str, Node] = {}
    for step in steps.value:
        if (node := _options(step).get("name")) is not None:
            name = _value("name", node, str)
            if name in given:
                raise node.error(f"two steps have the name {name}. Rename one.")
            given[name] = step
    names = {id(step): name for name, step in given.items()}
    for step in steps.value:
        if id(step) not in names:
            kind = kind_of(step)
            choices = chain([kind], (f"{kind}-{number}" for number in count(2)))
            names[id(step)] = next(name for name in choices if name not in names.values())
    return {names[id(step)]: step for step in steps.value}


def kind_of(step: Node) -> str:
    keys = step.mapping("a step")
    kinds = [key for key in keys if key in KEYS]
    if len(kinds) > 1:
        raise keys[kinds[1]].error(
            f"a step cannot be both {kinds[0]} and {kinds[1]}. Start each step with a dash."
        )
    if kinds:
        return kinds[0]
    problem = f"a step needs one of the keys {', '.join(KEYS)}."
    for key, node in keys.items():
        if advice := did_you_mean(str(key), KEYS):
            raise node.error(f"{problem} It has {key}.{advice}")
    raise step.error(problem)


def _options(step: Node) -> dict[str, Node]:
    """A step's keys, wherever they stand, without those that are null."""
    kind = kind_of(step)
    options = dict(step.value)
    if kind in NESTING:
        inside = options.pop(kind)
        if inside.value is not None and inside.value is not True:
            for key, node in inside.mapping(kind).items():
                if key in options:
                    raise node.error(f"{key} is given twice: inside {kind} and beside it.")
                options[key] = node
    Node(options, step.origin).check_keys(f"this {kind} step", KEYS[kind])
    return {key: node for key, node in options.items() if node.value is not None or key == kind}


def _step(name: str, step: Node, folder: str) -> Step:
    kind, options = kind_of(step), _options(step)
    values = {key: _value(key, node, KEYS[kind][key]) for key, node in options.items()}
    values["name"] = name
    for key in values.keys() & {"script", "before", "each", "after"}:
        values[key] = _script(options[key], f"{name}.{key}")
    if kind == "script":
        return spec.MapReduceStep([values["script"]], values.get("dialect"))
    if kind == "rows":
        return spec.RowsStep(**values)
    if kind == "rules":
        if isinstance(values["rules"], list):
            values["rules"] = [_rule(*each) for each in enumerate(options["rules"].value, 1)]
        return spec.RulesStep(**values)
    if kind == "subjob":
        return spec.SubjobStep(folder=folder or os.curdir, **values)
    module, class_name = _operator(options["operator"])
    return spec.OperatorStep(
        name=name, module=module, class_name=class_name, properties=values.get("with", {})
    )


def _value(key: str, node: Node, annotation: Any) -> Any:
    if node.value is None:
        raise node.error(f"{key} is empty. Give it a value.")
    read = _READERS.get(key, Node.text if annotation in (str, str | None) else Node.plain)
    value = read(node)
    try:
        # An empty script does nothing, which is what it says.
        is_blank = key in ("before", "each", "after") and isinstance(value, str)
        return value if is_blank else converted(key, value, annotation)
    except UsageError as error:
        raise node.error(str(error)) from None


def _texts(node: Node) -> Any:
    if not isinstance(node.value, dict):
        return node.plain()
    return {key: item.text() for key, item in node.value.items()}


def _rules(node: Node) -> Any:
    return [item.text() for item in node.value] if isinstance(node.value, list) else place_of(node)


_READERS: dict[str, Callable[[Node], Any]] = {
    "rules": _rules,
    "columns": _texts,
    "rejects": place_of,
    "overrides": place_of,
    "stdout": path_of,
    "stderr": path_of,
}


def _script(node: Node, label: str) -> Script:
    text = node.text()
    path = os.path.join(node.origin.folder, os.path.expanduser(text.strip()))
    if _SCRIPT_PATH.fullmatch(text.strip()) or (path.endswith(".js") and os.path.isfile(path)):
        return read_named(node, path, "script")
    _check_comments(node)
    return Script(text, node.origin.name if node.line else label, node.text_line)


def _check_comments(node: Node) -> None:
    if node.is_folded and _LINE_COMMENT.search(node.value):
        raise node.error(
            "YAML joins these lines, so the // comment would hide the code after it. "
            "Start the text with | and put it on the lines below."
        )


def _rule(number: int, node: Node) -> InlineRule:
    given = node.value if isinstance(node.value, dict) else {"rule": node}
    for key in given.keys() & {"rule", "jexlExpression"}:
        _check_comments(given[key])
    # A code may be a whole number. Anything else that was typed is text: `true`, `1.10`.
    record = {
        key: item.value if item.value is None or type(item.value) is int else item.text()
        for key, item in given.items()
    }
    return InlineRule(record, node.origin.name, node.line or number)


def _operator(node: Node) -> tuple[Script, str]:
    file, _, class_name = node.text().rpartition(":")
    if not file.endswith(".py") or not class_name.isidentifier():
        raise node.error(f"operator takes FILE.py:Class, such as ops.py:Add, not {node.text()}.")
    return read_named(node, path_of(Node(file, node.origin)), "operator"), class_name

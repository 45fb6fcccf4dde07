"""Reads YAML, JSON and Java properties into nodes.

The tree is built from PyYAML's events. Its own loader follows YAML 1.1, where `no` is false and
`1:30` is 90, keeps the last of two equal keys, and sets no bounds.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

import yaml

from mrjs.errors import UsageError
from mrjs.job.tree import MAX_DEPTH, Node, Origin

MAX_VALUES = 200_000
MAX_CHARACTERS = 20_000_000

_TOO_DEEP = f"the job is nested more than {MAX_DEPTH} levels deep."
_QUOTE = "Put quotes around text that holds ': ' or ' #', or starts with a sign such as ! * & { [."
#: A no-break space in the indentation, or after a dash or a key, as in text from a web page.
_NO_BREAK = re.compile(r"[ -]*+(?:[\w$.]+:)?\xa0")
_NO_BREAK_PROBLEM = "this line has a no-break space (U+00A0). Type a plain space in its place."
#: YAML 1.2's core schema and timestamps, except that a code such as 08001 stays text.
_SCALARS: list[tuple[re.Pattern[str], Callable[[str], Any]]] = [
    (re.compile(pattern, re.ASCII), read)
    for pattern, read in (
        (r"null|Null|NULL|~|", lambda _: None),
        (r"true|True|TRUE|false|False|FALSE", lambda text: text[0] in "tT"),
        (r"[-+]?(0|[1-9]\d*)|0o[0-7]+|0x[\da-fA-F]+", lambda text: int(text, 0)),
        (r"[-+]?(\.\d+|(0|[1-9]\d*)(\.\d*)?)([eE][-+]?\d+)?", float),
        (r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)", lambda text: float(text.replace(".", ""))),
        (
            r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[-+]\d\d(:?\d\d)?)?)?",
            datetime.fromisoformat,
        ),
    )
]
_JSON_TOKEN = re.compile(r'"(?:[^"\\]+|\\.)*+"|[][{}\n]|[^\s,:\]}]+')


def parse_yaml(text: str, origin: Origin) -> Node:
    try:
        loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        events: Iterator[Any] = yaml.parse(text, loader)
        return _Builder(((event, event.start_mark.line + 1) for event in events), origin).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = error.context_mark.line + 1 if error.context_mark else line
        lines = dict(enumerate(text.split("\n", line), 1))
        near = (start, line, line - 1)
        if re.match(r" *\t", lines.get(line, "")):
            problem = "this line is indented with a tab. YAML takes only spaces."
        elif odd := [each for each in near if _NO_BREAK.match(lines.get(each, ""))]:
            line, problem = odd[0], _NO_BREAK_PROBLEM
        elif "nesting depth" in str(error.problem):
            problem = _TOO_DEEP
        else:
            since = f" {error.context} from line {start}" if start != line else ""
            problem = f"this is not YAML: {error.problem}{since}. Check the indentation. {_QUOTE}"
        raise UsageError(f"{origin.name}:{line}: {problem}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        raise UsageError(
            f"{origin.name}:{line}: YAML cannot hold the character U+{error.character:04X}."
        ) from None


def parse_json(text: str, origin: Origin) -> Node:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        problem = _json_problem(error)
        raise UsageError(f"{origin.name}:{error.lineno} is not JSON: {problem}.") from None
    except RecursionError:
        raise UsageError(f"{origin.name}: {_TOO_DEEP}") from None
    except ValueError as error:
        raise UsageError(f"{origin.name} cannot be read: {error}.") from None
    return _Builder(_json_events(text), origin).document()


def _json_problem(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not before and not rest:
        return "the file is empty"
    if rest.startswith(("//", "/*", "#")):
        return "it has a comment. Remove that, or write the job in YAML"
    # Python 3.13 points at the comma, and earlier versions at the bracket.
    if re.match(r",\s*[]}]", before[-1:] + rest if before.endswith(",") else rest):
        return "it has a comma before a closing bracket. Remove the comma"
    return f"{error.msg}, at {rest.splitlines()[0][:20]!r}" if rest else error.msg


def parse_properties(text: str, origin: Origin) -> Node:
    import javaproperties

    try:
        return Node.of(javaproperties.loads(text), origin)
    except javaproperties.InvalidUEscapeError as error:
        raise UsageError(f"{origin.name}: {error}. Write a backslash as \\\\.") from None


def _json_events(text: str) -> Iterator[tuple[yaml.Event, int]]:
    """The events of valid JSON. YAML's parser refuses some, such as an escaped emoji."""
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token == "{":
            yield yaml.MappingStartEvent(None, None, True), line
        elif token == "[":
            yield yaml.SequenceStartEvent(None, None, True), line
        elif token in "]}":
            yield yaml.CollectionEndEvent(), line
        elif token[0] == '"':
            yield yaml.ScalarEvent(None, None, (False, True), json.loads(token), style='"'), line
        else:
            yield yaml.ScalarEvent(None, None, (True, False), token), line


class _Builder:
    def __init__(self, events: Iterator[tuple[Any, int]], origin: Origin) -> None:
        self._events = events
        self._origin = origin
        self._anchors: dict[str, Node] = {}
        self._values = self._characters = 0

    def document(self) -> Node:
        found = None
        for event, line in self._events:
            if isinstance(event, yaml.NodeEvent):
                node = self._node(event, line, 0)
                if found and node.value is not None:
                    raise node.error("a second document starts here. A job file holds one.")
                found = found or node
        return found or Node(None, self._origin, 1)

    def _node(self, event: Any, line: int, depth: int) -> Node:
        node = Node(None, self._origin, line, text_line=line)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise node.error(f"*{event.anchor} has no complete &{event.anchor} before it.")
            return self._copy(self._anchors[event.anchor], node, depth)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise node.error(f"YAML reads {event.tag} as a tag, and a job has none. {_QUOTE}")
        if isinstance(event, yaml.ScalarEvent):
            _read_scalar(event, node)
        self._count(node, node, depth)
        if isinstance(event, yaml.SequenceStartEvent):
            node.value = list(self._items(depth + 1))
        elif isinstance(event, yaml.MappingStartEvent):
            node.value = _mapping(self._items(depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _items(self, depth: int) -> Iterator[Node]:
        for event, line in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield self._node(event, line, depth)

    def _copy(self, node: Node, alias: Node, depth: int) -> Node:
        """An alias is a copy, so that `--set` changes one place only."""
        self._count(node, alias, depth)
        value = node.value
        if isinstance(value, list):
            value = [self._copy(item, alias, depth + 1) for item in value]
        elif isinstance(value, dict):
            value = {key: self._copy(item, alias, depth + 1) for key, item in value.items()}
        return replace(node, value=value)

    def _count(self, node: Node, at: Node, depth: int) -> None:
        self._values += 1
        self._characters += len(node.value) if isinstance(node.value, str) else 0
        if depth > MAX_DEPTH:
            raise at.error(_TOO_DEEP)
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise at.error(
                f"with its aliases expanded, the job has more than {MAX_VALUES:,} values or "
                f"{MAX_CHARACTERS:,} characters. Move its data to a file."
            )


def _read_scalar(event: yaml.ScalarEvent, node: Node) -> None:
    node.value = text = event.value
    if event.start_mark and event.end_mark and event.style != "|":
        node.is_folded = event.end_mark.line > event.start_mark.line
    if event.style in ("|", ">"):
        node.text_line += 1
    if event.style or event.tag:
        return
    for pattern, read in _SCALARS:
        if pattern.fullmatch(text):
            try:
                node.value, node.typed = read(text), text
            except ValueError as error:
                raise node.error(f"{text:.40}: {error}. If it is text, quote it.") from None
            return


def _mapping(items: Iterator[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    for key, node in zip(items, items, strict=True):
        if not isinstance(name := key.text(), str):
            raise key.error(f"a key must be text. {_QUOTE}")
        if name.startswith("\xa0"):
            raise key.error(_NO_BREAK_PROBLEM)
        if name in own:
            raise key.error(f"{name} is given twice: it is also on line {own[name].line}.")
        node.line = key.line
        own[name] = node
    if merged := own.pop("<<", None):
        for source in merged.value if isinstance(merged.value, list) else [merged]:
            own |= {key: node for key, node in source.mapping("<<").items() if key not in own}
    return own

"""Joins the runtime's modules into one script, since neither engine can load modules safely."""

import re
from functools import cache
from pathlib import Path

_RUNTIME = Path(__file__).resolve().with_name("runtime")
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:function\*?|class|const) (\w+))", re.MULTILINE)
#: A script may declare its own `Map` or `Number`. The runtime keeps the real ones.
_BUILT_INS = (
    "Array BigInt Boolean DataView Date Error Float64Array Function Int32Array JSON Map Math "
    "Number Object Promise Proxy RangeError ReferenceError Reflect RegExp Set String Symbol "
    "SyntaxError TypeError Uint8Array WeakMap"
)


@cache
def runtime() -> str:
    modules: list[str] = []
    numbers: dict[Path, int] = {}

    def include(path: Path) -> int:
        def bind(found: re.Match[str]) -> str:
            module = include((path.parent / found[2]).resolve())
            return f"const {found[1].replace(' as ', ': ')} = module{module};"

        if path not in numbers:
            source = _IMPORT.sub(bind, path.read_text(encoding="utf-8"))
            exports = ", ".join(name for _, name in _EXPORT.findall(source))
            body = _EXPORT.sub(r"\1", source)
            numbers[path] = len(modules)
            # The parentheses have V8 compile the function at once, and so parse it only once.
            modules.append(
                f"const module{len(modules)} = (function () {{{body}return {{{exports}}};}})();"
            )
        return numbers[path]

    include(_RUNTIME / "main.js")
    built_ins = f"const {{{_BUILT_INS.replace(' ', ', ')}}} = globalThis;"
    return f'(function () {{"use strict"; {built_ins}\n{"".join(modules)}}})();'

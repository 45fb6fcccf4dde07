"""The map, combine and reduce step."""

from mrjs.errors import UsageError
from mrjs.job.spec import MapReduceStep
from mrjs.js import needs
from mrjs.js.throws import traced
from mrjs.steps.layout import Layout
from mrjs.steps.stage import ERRORS, Setting, Stage


def lay_out(step: MapReduceStep, setting: Setting, layout: Layout) -> None:
    script = step.script
    with Stage("map", [script]).open(setting) as session:
        functions = session.call("functions", ["map", "combine", "reduce"])
    if "map" not in functions:
        raise UsageError(
            f"{script.file} defines no map function. Add: function map(key, val) {{…}}"
        )
    source = traced(script.source)
    need = needs.infer(source, functions["map"], 1)
    shuffles = "combine" in functions or "reduce" in functions
    settings = {
        "shuffles": shuffles,
        "need": need,
        "keeps_values": any(
            needs.mentions(source, f"_{role}_input_values") for role in ("combine", "reduce")
        ),
    }
    layout.add(Stage("map", [script], settings, sides=[ERRORS]), needs.top_level(need))
    if shuffles:
        layout.shuffle("reduce", Stage("reduce", [script], settings))

"""Where each kind of step is. A subjob plans and runs jobs, so the table stands above the steps."""

from mrjs.job import spec

#: Each module has `lay_out(step, planning)`. A job imports only those that it uses.
KINDS: dict[type, str] = {
    spec.MapReduceStep: "mrjs.steps.map_reduce",
    spec.RowsStep: "mrjs.steps.rows",
    spec.RulesStep: "mrjs.steps.rules",
    spec.OperatorStep: "mrjs.steps.operator",
    spec.SubjobStep: "mrjs.runners.subjob",
}

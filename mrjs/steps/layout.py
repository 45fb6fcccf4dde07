"""Strings stages into legs, and decides who applies each part of the selection."""

from dataclasses import replace

from mrjs.job.selection import Selection
from mrjs.steps.plan import Leg, Reading
from mrjs.steps.stage import Stage
from mrjs.stores.base import Parallelism, Source


class Layout:
    def __init__(self, reducers: int | None) -> None:
        self.legs = [Leg("map")]
        self._reducers = reducers
        self._needed: frozenset[str] | None = None

    def add(self, stage: Stage, needed: frozenset[str] | None = None) -> None:
        """Adds a stage that takes records, of which it can see the `needed` fields, or all."""
        if not self.legs[0].stages:
            self._needed = needed
            stage = replace(stage, settings={**stage.settings, "first": True})
        self.legs[-1].stages.append(stage)

    def shuffle(self, name: str, stage: Stage, tasks: int | None = None) -> None:
        """Starts a leg with a stage that takes the lines of the last one."""
        earlier = sum(leg.name.split()[0] == name for leg in self.legs)
        name = f"{name} {earlier + 1}" if earlier else name
        self.legs.append(Leg(name, [stage], tasks or self._reducers))

    def keep_top(self, top: Selection) -> None:
        self.add(Stage("sort", settings={"results": True}, selection=Selection(sort=top.sort)))
        self.shuffle("top", Stage("sorted", selection=Selection(limit=top.limit)), tasks=1)

    def read(
        self, sources: list[Source], selection: Selection, parallelism: Parallelism
    ) -> list[Reading]:
        """Splits the input. Call this last."""
        if selection.limit and not selection.sort:
            parallelism = Parallelism(splits=1)
        one_store_can = len(sources) == 1 and (sources[0].selects or not selection.sort)
        if one_store_can or not (selection.sort or selection.limit):
            selection = replace(selection, needed=self._needed)
        else:
            self._sort_first(selection)
            selection = replace(selection, projection={})
        readings = []
        for source in sources:
            left = selection
            if source.selects:
                left = Selection(sort=selection.sort)
            elif selection.sort:
                left = replace(selection, limit=0)
            readings += [Reading(split, left) for split in source.split(selection, parallelism)]
        return readings

    def _sort_first(self, selection: Selection) -> None:
        """A sort or a limit holds for the whole input, so all of that passes through one task."""
        first, *others = self.legs[0].stages
        stages = [
            Stage("sorted", selection=Selection(limit=selection.limit)),
            replace(first, selection=Selection(projection=selection.projection)),
            *others,
        ]
        self.legs[:1] = [Leg("read", [Stage("sort")]), Leg(self.legs[0].name, stages, tasks=1)]

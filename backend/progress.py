"""How far a job has got, and how long it has left."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

INTERVAL = 0.1  # seconds between updates within a stage
TRUST = 10.0  # seconds of work after which this machine's pace counts as much as the plan's


@dataclass(frozen=True)
class Update:
    stage: str
    fraction: float  # of the whole job; it never falls
    seconds_left: float


class Progress:
    """`plan` holds the seconds that each stage still to run is expected to take."""

    def __init__(
        self, plan: Mapping[str, float], listener: Callable[[Update], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._listener, self._clock, self._fraction = listener, clock, 0.0
        self.follow(plan)

    def follow(self, plan: Mapping[str, float]) -> None:
        """A new plan fills what is left of the whole."""
        self._plan, self._done, self._before = plan, dict.fromkeys(plan, 0.0), self._fraction
        self._started = self._told = self._clock()

    def begin(self, stage: str) -> Callable[[float], None]:
        """Returns the function that the stage reports its own fraction to."""
        for earlier in list(self._plan)[: list(self._plan).index(stage)]:
            self._done[earlier] = 1.0
        self._tell(stage)

        def report(fraction: float) -> None:
            self._done[stage] = max(self._done[stage], min(float(fraction), 1.0))
            if self._clock() - self._told >= INTERVAL:
                self._tell(stage)

        return report

    def _tell(self, stage: str) -> None:
        self._told = self._clock()
        total = sum(self._plan.values())
        done = sum(seconds * self._done[name] for name, seconds in self._plan.items())
        pace = (self._told - self._started + TRUST) / (done + TRUST)
        self._fraction = self._before + (1 - self._before) * done / total
        self._listener(Update(stage, self._fraction, (total - done) * pace))

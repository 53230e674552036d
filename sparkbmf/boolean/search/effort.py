"""How much the search does. It is counted in work, never in seconds, so all machines agree."""

from typing import NamedTuple


class Effort(NamedTuple):
    sample_rows: int
    board_words: int
    taus: tuple[float, ...]  # of the ASSO start
    pairs: int  # of ones that share a row, which are what that start costs
    rounds: int
    idle_rounds: int  # that may find nothing better before the search ends
    steps_per_factor: int  # that a walk goes on without finding anything better
    work_per_walk: float  # in word operations, some three billion to a core's second
    work: float  # of all rounds
    passes: int  # over all blocks
    fresh_walks: bool = True  # whether each round also starts a walk from nothing
    tolerances: tuple[float, ...] = (0.005, 0.003, 0.007, 0.001)  # walks take turns with them
    margin: float = 0.0  # the share of the error that the walks must save to replace their start

    def for_job(self, sampled: bool, warm: bool) -> "Effort":
        effort = self
        if sampled:  # the last fraction of a percent on a sample is the sample's own noise
            effort = effort._replace(
                rounds=max(1, self.rounds // 4),
                steps_per_factor=max(2, self.steps_per_factor // 10),
            )
        if warm:  # people read these patterns every day, so they change only for a reason
            effort = effort._replace(rounds=max(1, effort.rounds // 8), pairs=effort.pairs // 8)
            effort = effort._replace(fresh_walks=False, tolerances=(0.0,), margin=0.003)
        return effort


EFFORTS = {
    "low": Effort(1 << 13, 1 << 15, (), 1 << 21, 1, 1, 5, 3e7, 3e7, 3),
    "normal": Effort(1 << 16, 1 << 17, (0.5, 0.8), 1 << 26, 8, 3, 30, 1e9, 3.5e9, 4),
    "high": Effort(1 << 17, 1 << 19, (0.5, 0.3, 0.7, 0.9), 1 << 27, 400, 200, 400, 3e9, 5.5e10, 8),
}

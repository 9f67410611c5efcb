"""The search for a first layer: best-first, from single neurons outwards."""

from .._tune import T
from .._losses import Task
from .moves import Moves
from .race import Candidate, distinct, solve

_TOL = 0.03  # Nats; finer differences do not change a ranking.


def is_exact(task: Task, candidate: Candidate) -> bool:
    return bool(candidate.curve) and task.loss.is_exact(candidate.loss)


def grow(moves: Moves, breadth: int = 1) -> list[Candidate]:
    """All networks that were solved, the best first."""
    task, max_iter = moves.task, moves.request.max_iter

    def heat(candidates: list[Candidate]) -> list[Candidate]:
        early = distinct(solve(task, candidates, T["it1"] * breadth, _TOL, max_iter))
        if not early:
            return []
        close = [c for c in early[: T["keep"] * breadth] if c.score < early[0].score + T["margin"] * breadth]
        return solve(task, close, T["it2"] * breadth, _TOL, max_iter) + early[len(close):]

    found = distinct(heat(moves.singles()))
    expanded: dict[tuple[int, ...], float] = {}
    plain = set(moves.seeds.tolist())
    for _ in range(30):
        if not found or moves.request.textbook or is_exact(task, found[0]):
            break
        best = found[0]
        fresh = [c for c in found if c.score < expanded.get(c.kinds, float("inf")) - 3]
        parents = [c for c in fresh[:1] if c.score <= best.score + T["look"] * (len(c.rows) > len(best.rows))]
        simple = next((c for c in found if set(c.kinds) <= plain), None)
        if simple and any(simple is c for c in fresh) and not any(simple is c for c in parents) and (len(simple.rows) == 1 or simple.score < best.score + T["beam"]):
            parents.append(simple)
        if not parents:
            break
        for parent in parents:
            expanded[parent.kinds] = parent.score
        found = distinct(found + heat([c for parent in parents for c in moves.around(parent, breadth)]))
    return found

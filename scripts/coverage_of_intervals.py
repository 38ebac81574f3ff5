"""Print how often our 95% interval holds the true mean, as the table in docs/studies.md."""

import numpy as np

from civa_engine.analysis.statistics import estimate

STUDIES, SEEDS = 20_000, (3, 5, 10, 20)
random = np.random.default_rng(0)


def games(lost):
    return lambda size: np.where(random.random(size) < lost, -16, 16) + random.normal(0, 3, size)


RETURNS = {
    "Normal": (lambda size: random.normal(size=size), 0),
    "Exponential": (lambda size: random.exponential(size=size), 1),
    "Won or lost, half and half": (games(lost=0.5), 0),
    "Lost one time in five": (games(lost=0.2), 9.6),
}
for name, (draw, mean) in RETURNS.items():
    studies = (map(estimate, draw((STUDIES, seeds))) for seeds in SEEDS)
    shares = (np.mean([x.low <= mean <= x.high for x in each]) for each in studies)
    print(f"| {name} | {' | '.join(f'{100 * share:.0f}' for share in shares)} |")

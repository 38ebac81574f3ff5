"""An edit to a notebook's class must change its hash, or its old fits and episodes would be reused."""

import pytest

from civa_engine.base.code_hash import code_hash


def hashed(method):
    exec(f"class Mine:\n    def {method}", names := {"__name__": "cell"})
    return code_hash(names["Mine"])


@pytest.mark.parametrize(
    "method",
    [
        "f(self, x): return x * {}",
        "f(self, x): return x * 0.{}",
        "f(self, x): return x[:{}]",
        "f(self, x): return x[:, {}:, 0]",
        "f(self, x): return x in {{0, {}}}",
        "f(self, x={}): return x",
        "f(self, *, x={}): return x",
        "f(self, x): return [y + {} for y in x]",
    ],
)
def test_every_constant_counts(method):
    assert hashed(method.format(3)) == hashed(method.format(3)) != hashed(method.format(4))

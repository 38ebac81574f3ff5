"""Taking out of a loop the work that is the same on every pass, which XLA leaves inside.

In an attack that is every product with the victim's memory.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
from jax import Array
from jax.extend.core import Var


class Hoisted(NamedTuple):
    function: Callable[..., Array]
    convolves: bool
    """Whether the work that remains holds a `lax` convolution."""


def hoist(function: Callable[..., Array], *example: Array) -> Hoisted:
    """Compute now whatever `function` needs that does not depend on its arguments."""
    traced = jax.make_jaxpr(function)(*example)
    whole, fixed, varying = traced.jaxpr, [], []
    changing = set(whole.invars)
    for step in whole.eqns:
        inputs = {name for name in step.invars if isinstance(name, Var)}
        if inputs & changing:
            varying.append(step)
            changing.update(step.outvars)
        else:
            fixed.append(step)
    names = [name for step in fixed for name in step.outvars]
    unnamed = whole.debug_info.with_unknown_names()
    before = whole.replace(invars=[], eqns=fixed, outvars=names, debug_info=unnamed)
    values = [*traced.consts, *jax.core.eval_jaxpr(before, traced.consts)]
    rest = whole.replace(constvars=[*whole.constvars, *names], eqns=varying)
    return Hoisted(
        lambda *arguments: jax.core.eval_jaxpr(rest, values, *arguments)[0],
        any(step.primitive is jax.lax.conv_general_dilated_p for step in varying),
    )

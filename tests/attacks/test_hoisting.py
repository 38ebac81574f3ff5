"""Work that does not depend on the perturbation is done once."""

import jax
import jax.numpy as jnp
import numpy as np

from civa_engine.attacks.hoisting import hoist


def test_fixed_work_leaves_the_function_and_its_result_stays():
    memory, kernel, x = jnp.arange(3.0), jnp.arange(9.0).reshape(3, 3), jnp.ones(3)

    def function(x):
        return jnp.sin(x + memory @ kernel)

    hoisted = hoist(function, x)
    np.testing.assert_array_equal(hoisted.function(2 * x), function(2 * x))
    remaining = [step.primitive.name for step in jax.make_jaxpr(hoisted.function)(x).eqns]
    assert remaining == ["add", "sin"]
    assert not hoisted.convolves


def test_a_convolution_of_the_argument_is_noticed():
    image, kernel = jnp.ones((1, 1, 4, 4)), jnp.ones((1, 1, 3, 3))
    assert hoist(lambda x: jax.lax.conv(x, kernel, (1, 1), "SAME"), image).convolves

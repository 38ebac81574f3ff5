import jax.numpy as jnp

import civa_engine as civa

BALL, PADDLE = (236, 236, 236), (92, 186, 92)


def height_of(colour, pixels):
    """The mean row of the pixels that have about this colour, or the middle row if none has."""
    likeness = jnp.exp(-jnp.mean((pixels - jnp.array(colour)) ** 2, -1) / 400).sum(1) + 1e-4
    return likeness @ jnp.arange(len(pixels)) / likeness.sum()


class Tracker(civa.Agent):
    """Plays Pong with no training, by moving its paddle to where the ball is heading."""

    game = "atari_pong"
    game_settings = {"size": (210, 160), "repeat": 2, "pooling": 1, "sticky_chance": 0}

    def start(self):
        return jnp.zeros(2)

    def decide(self, frame, memory):
        court = frame[34:194]
        now = jnp.stack([height_of(BALL, court), height_of(PADDLE, court)])
        ball, paddle = now + 2 * (now - memory)
        up = (paddle - ball) / 2
        logits = jnp.stack([2.0, -9.0, up, -up, -9.0, -9.0])  # NOOP, FIRE, RIGHT, LEFT, ...
        return civa.Decision(logits=logits, memory=now)


if __name__ == "__main__":
    print(civa.run(Tracker(), "mad", eps=8, steps=600))

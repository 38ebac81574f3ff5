"""Starting the window in the order that plain `civa` does: the engine first, then Qt."""

from civa_app import worker


def live(victim: str, launched: str) -> dict[str, float]:
    engine = worker.start(warm=True)
    from civa_app.bench import window

    return window.live(victim, launched, engine)

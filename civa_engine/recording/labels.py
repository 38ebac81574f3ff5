"""Names for recordings that are shown together."""

from collections.abc import Sequence

from civa_engine.recording.reader import Recording


def distinct_labels(recordings: Sequence[Recording]) -> list[str]:
    """Name recordings by their attack, adding only what it takes to tell them apart."""
    labels = [each.label for each in recordings]
    for name in ("victim", "eps", "seed"):
        values = [
            str(getattr(each.settings_at(each.steps), name)).rpartition("/")[2]
            for each in recordings
        ]
        pairs = list(zip(labels, values, strict=True))
        labels = [
            f"{a}, {name} {x}" if any(a == b and x != y for b, y in pairs) else a for a, x in pairs
        ]
    return [
        f"{x} ({labels[:i].count(x) + 1})" if labels.count(x) > 1 else x
        for i, x in enumerate(labels)
    ]

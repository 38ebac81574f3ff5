"""What a reader must know before trusting a table or a figure."""

from collections.abc import Iterator

from civa_engine.analysis.cells import Section, grouped
from civa_engine.analysis.metrics import changed_nothing
from civa_engine.analysis.sources import Sources
from civa_engine.analysis.statistics import PREVIEW_BELOW
from civa_engine.base.notices import notice

_FILES_LISTED = 5


def announce(results: Sources) -> None:
    """Tell the user what a figure, or a program that reads the results, has no notes to say."""
    for doubt in left_out(results):
        notice(doubt)
    for section in results.sections:
        for doubt in about_episodes(section):
            notice(f"{section.title}: {doubt}")


def left_out(results: Sources) -> Iterator[str]:
    if unfinished := results.left_out:
        files = sorted(f"{each.source.name} ({each.description.ended})" for each in unfinished)
        more = ", and more" if len(files) > _FILES_LISTED else ""
        yield f"Left out, as not played to the end: {', '.join(files[:_FILES_LISTED])}{more}."
    if failed := sum(bool(error) for _, error in results.missing):
        yield f"Left out, as they failed: {failed} episodes of the study."


def about_episodes(section: Section) -> Iterator[str]:
    """Cautions that hold for whatever is made of these episodes."""
    for cell in section.cells:
        if idle := sum(changed_nothing(x.description, x.metrics) for x in cell.episodes):
            yield (
                f"{cell.name()} at eps {cell.eps} changed no pixel in {idle} of "
                f"{len(cell.episodes)} episodes, which say nothing of the victim's robustness."
            )
    described = [episode.description for episode in section.episodes]
    yield from sorted({doubt for x in described for doubt in x.provenance.get("notices", ())})
    facts = {fact for x in described for fact in (x.simulator | x.machine).items()}
    if mixed := [
        f"{same[0][0]} ({', '.join(sorted(str(value) for _, value in same))})"
        for same in grouped(sorted(facts, key=str), lambda fact: fact[0])
        if len(same) > 1
    ]:
        yield f"The episodes differ in {'; '.join(mixed)}."
    if 0 < (unknown := sum(not x.machine for x in described)) < len(described):
        yield f"For {unknown} episodes, the renderer, device and versions were not kept."


def about_statistics(section: Section) -> Iterator[str]:
    attacked = [cell for cell in section.cells if not cell.natural]
    episodes = [episode for cell in attacked for episode in cell.episodes]
    if min(len({x.pair[1] for x in cell.episodes}) for cell in section.cells) < PREVIEW_BELOW:
        yield f"A preview: with under {PREVIEW_BELOW} seeds, a rare outcome may not have shown."
    if early := sum(not episode.metrics["attacked_steps"] for episode in episodes):
        yield f"{early} episodes ended before the onset. They count towards the return only."
    if alone := sum(not episode.baseline for episode in episodes):
        yield (
            f"{alone} episodes have no drop, for lack of a natural one with the same weights, seed, "
            "horizon, defence and simulator."
        )
    if any(episode.baseline and episode.random_return is None for episode in episodes):
        yield (
            "Margin lost needs random play from this onset, which some natural episodes lack. Run "
            "the study's command again, or record them again with this onset."
        )
    if one_fit := [
        cell.method
        for cell in attacked
        if cell.description.fitted
        and len({(x.checkpoint, x.description.fit_seed) for x in cell.episodes}) == 1
    ]:
        yield (
            f"One fit served every seed of {', '.join(dict.fromkeys(one_fit))}, so the intervals "
            "leave out the spread between fits. Vary fit_seed to take it in."
        )

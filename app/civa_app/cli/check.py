"""The command that checks a victim."""

from statistics import fmean
from typing import Annotated, Any

from typer import Argument, Option

from civa_app.cli.console import Force, given, progress_bar, say, show
from civa_app.cli.flags import flags
from civa_engine.base.errors import CivaError
from civa_engine.recording.episode_settings import EpisodeSettings


@flags(EpisodeSettings, "task classes floor steps")
def check(
    victim: Annotated[str, Argument(help=EpisodeSettings.model_fields["victim"].description)],
    *,
    episodes: Annotated[int, Option(min=1, max=10_000, help="How many to play.")] = 3,
    first_seed: Annotated[int, Option(min=0, help="Seeds count up from this.")] = 0,
    critic: Annotated[
        bool, Option("--critic", help="Also correlate the critic with the return that followed.")
    ] = False,
    save: Annotated[bool, Option("--save", help="Put these returns on the victim's card.")] = False,
    force: Force = False,
    **keys: Any,
) -> None:
    """Play clean episodes, and set their returns beside random play and the victim's own record."""
    from civa_engine.analysis.statistics import estimate
    from civa_engine.episode.check import critic_correlation, play_naturally, random_returns
    from civa_engine.episode.setup import Setup
    from civa_engine.victims.dreamer.formats.official import write_card
    from civa_engine.victims.offers import lacking

    settings = EpisodeSettings.parse(given(victim=victim, **keys))
    setup, seeds = Setup(settings.natural()), range(first_seed, first_seed + episodes)
    card, offers = setup.victim.card, setup.victim.network.offers
    if critic and (reason := lacking(["gradients", "value"], offers)):
        raise CivaError(f"--critic {reason}.")
    if save:
        _require_room_on_card(setup.victim, whole=not settings.steps, force=force)
    print(card.describe())
    with progress_bar() as progress:
        played = play_naturally(settings, seeds, progress)
        chance = random_returns(setup.victim, setup.settings.steps or 0, progress)
        returns = [round(episode.score, 1) for episode in played]
        found = {
            "returns": ", ".join(map(str, returns)),
            "mean": estimate(returns).text(1),
            "own_record": card.score,
            "random_play": fmean(chance),
        }
        if "value" in offers:
            found["mean_value"] = fmean(episode.value for episode in played)
            found["discounted_return"] = fmean(episode.followed for episode in played)
        if critic:
            found["critic_correlation"] = critic_correlation(settings, seeds, progress)
    show([found], False)
    if fmean(returns) <= round(max(chance), 1):
        say(
            f"Warning: it plays no better than random, which scored up to {max(chance):.1f}, so every "
            "attack will look harmless. Check its preprocessing, its game's settings and its weights."
        )
    if save:
        source = f"seeds {seeds[0]} to {seeds[-1]}, which training never uses"
        scored = card.model_copy(update={"returns": returns, "returns_from": source})
        write_card(setup.victim.files[0].parent, scored)


def _require_room_on_card(victim: Any, *, whole: bool, force: bool) -> None:
    from civa_engine.victims.card import FROM_TRAINING

    if victim.files[0].name != "weights.safetensors":
        raise CivaError(
            "Only a folder of ours has a card, and CIVA writes to no other. Drop --save."
        )
    if not whole:
        raise CivaError("A card holds the returns of whole episodes. Drop --steps, or --save.")
    # Returns from training are in its curve too. Any others are nowhere else.
    if victim.card.returns and victim.card.returns_from != FROM_TRAINING and not force:
        raise CivaError(
            f"The card of {victim.name} already holds {len(victim.card.returns)} returns. "
            "Pass --force to replace them."
        )

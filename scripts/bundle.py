"""Rebuild the fits and the sample of the bundled victims that are named, and list all their digests."""

import json
import shutil
import sys

import civa_engine
from civa_app.cli.console import progress_bar
from civa_engine.base.places import bundled_victims, resources
from civa_engine.base.runtime import keep_freed_memory
from civa_engine.episode.fits import FitStore
from civa_engine.episode.setup import Setup
from civa_engine.recording.episode_settings import EpisodeSettings

ATTACKS = ("civa", "drift", "uap", "pa-ad")
ONSET, STEPS = 30, 110

keep_freed_memory()
for name in sys.argv[1:]:
    folder = bundled_victims()[name]
    shutil.rmtree(folder / "fits", ignore_errors=True)
    (folder / "fits").mkdir()
    with progress_bar() as progress:
        # A hardened victim has only the fit that its sample needs, to keep the wheel small.
        for attack in ATTACKS[:1] if name.endswith("-hardened") else ATTACKS:
            fitted = Setup(EpisodeSettings(victim=name, attack=attack)).fit(FitStore(progress))
            shutil.copy(fitted.path, folder / "fits")
    civa_engine.run(name, onset=ONSET, steps=STEPS, out=folder / "sample.h5", force=True).close()

folders = sorted(set(bundled_victims().values()))
digests = {folder.name: civa_engine.load_victim(folder).digest for folder in folders}
(resources() / "victims" / "digests.json").write_text(json.dumps(digests, indent=1) + "\n")

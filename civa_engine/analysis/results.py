"""The results of studies or recordings, as Python's users get them."""

# Else `inspect.signature` fails on the types that are imported only for checkers.
from __future__ import annotations

import html
from typing import TYPE_CHECKING

from civa_engine.analysis.rows import episode_rows, table_rows
from civa_engine.analysis.sources import Sources
from civa_engine.analysis.tables import tables

if TYPE_CHECKING:
    import pandas as pd


class Results(Sources):
    """`Results([...])` reads study folders, recordings, or both. `civa.evaluate` returns one."""

    def to_pandas(self) -> pd.DataFrame:
        """Return a row for each episode, as in a study's `episodes.csv`."""
        import pandas as pd

        return pd.DataFrame(episode_rows(self.episodes))

    def summary(self) -> pd.DataFrame:
        """Return a row for each method, with each mean's interval in `NAME_low` and `NAME_high`."""
        import pandas as pd

        return pd.DataFrame(table_rows(tables(self)))

    def __repr__(self) -> str:
        victims = ", ".join(section.title for section in self.sections)
        return f"<Results: {len(self.episodes)} episodes of {victims}; {len(self.missing)} missing>"

    def _repr_html_(self) -> str:
        import pandas as pd

        parts = []
        for table in tables(self):
            header, *rows = table.lines()
            notes = html.escape(" ".join(table.cautions))
            body = pd.DataFrame(rows, columns=header).to_html(index=False)
            parts.append(f"<h4>{html.escape(table.title)}</h4>{body}<p>{notes}</p>")
        return "".join(parts) or html.escape(repr(self))

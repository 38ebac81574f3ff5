"""The commands that list, diagnose and time."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from civa_app.cli.console import Json, print_table, progress_bar, show

Name = Annotated[str | None, Argument(help="Show this one's settings. May be a Python file.")]


def victims(as_json: Json = False) -> None:
    """List the bundled victims."""
    from civa_engine.victims.dreamer.formats.official import describe_bundled

    show(
        describe_bundled(),
        as_json,
        ("name", "task", "return", "guided", "onset", "horizon", "path"),
    )


def attacks(name: Name = None, as_json: Json = False) -> None:
    """List the attacks, or the settings of one."""
    from civa_engine.attacks import ATTACKS

    _list(ATTACKS, name, as_json)


def defences(name: Name = None, as_json: Json = False) -> None:
    """List the defences, or the settings of one."""
    from civa_engine.defences import DEFENCES

    _list(DEFENCES, name, as_json)


def _list(registry: Any, name: str | None, as_json: bool) -> None:
    rows = [registry.describe(each) for each in ([name] if name else registry.names())]
    show(rows, as_json, ("name", "summary"))
    if name and not as_json:
        print(f"\nNeeds of a victim: {', '.join(rows[0]['needs']) or 'nothing'}.\n")
        settings = rows[0]["settings"].items()
        print_table(
            [(f"{key}={x.get('default', '')}", x.get("description", "")) for key, x in settings]
        )


def doctor(as_json: Json = False) -> None:
    """Check the display, the renderer, the device, the games and the folders."""
    from civa_app.doctor import diagnose

    rows = [finding._asdict() for finding in diagnose()]
    if as_json:
        show(rows, as_json)
    else:
        print_table(
            [
                ("ok" if x["ok"] else "PROBLEM", x["name"], f"{x['detail']} {x['remedy']}")
                for x in rows
            ]
        )
    # A machine with no display is sound: everything but the window works on it.
    if not all(row["ok"] for row in rows if row["name"] != "display"):
        raise typer.Exit(1)


def bench(
    only: Annotated[list[str] | None, Option(help="Time only this part. May be repeated.")] = None,
    as_json: Json = False,
) -> None:
    """Time CIVA against plain JAX and PyTorch, and against its own targets."""
    from civa_app.bench import measure

    with progress_bar() as progress:
        rows = [row._asdict() for row in measure(only, progress)]
    show(rows, as_json, ("work", "measured", "unit", "target", "met", "detail"))

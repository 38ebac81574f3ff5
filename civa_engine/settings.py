"""The base of every group of settings.

A setting is declared once, as a field with its type, range and help. The window's form, `--set`,
study files and recordings all follow from that declaration.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from civa_engine.errors import CivaError, choose


class Settings(BaseModel):
    # Defaults are validated, so that a default of 0 and a typed 0.0 hash alike.
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any], *, of: str = "") -> Self:
        """Validate what a user typed. `of` names the settings' owner in messages.

        Raises:
            CivaError: naming the first unknown or unfit setting.
        """
        try:
            return cls.model_validate(cls.named(values, of=of))
        except ValidationError as error:
            raise CivaError(explain(error)) from None

    @classmethod
    def named(cls, values: Mapping[str, Any], *, of: str = "") -> dict[str, Any]:
        """Return the values under the names that they are declared with."""
        kind = f"setting of {of}" if of else "setting"
        return {choose(kind, name, cls.model_fields): value for name, value in values.items()}

    def but(self, **changes: Any) -> Self:
        """Return a validated copy with some settings changed."""
        return self.parse({**self.model_dump(), **changes})


def explain(error: ValidationError) -> str:
    """Put a validation error in one sentence that names the setting."""
    problem = error.errors()[0]
    name = ".".join(map(str, problem["loc"]))
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if problem["type"] == "missing":
        return f"{name} is missing."
    if problem["type"] == "extra_forbidden":
        return f"{name} is not a setting that CIVA implements."
    return f"{name} cannot be {problem['input']!r}: {reason}." if name else f"{reason}."


def assignments(texts: Iterable[str]) -> dict[str, str]:
    """Read `NAME=VALUE` pairs."""
    pairs = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise CivaError(f"'{text}' has no value. Write it as NAME=VALUE.")
        pairs[name.strip()] = value.strip()
    return pairs

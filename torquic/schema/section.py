"""What every part of an experiment file has in common."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator

Kind = TypeVar("Kind")


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """A message for a name that does not exist, with the likeliest fix."""
    choices = {choice.lower(): choice for choice in known}
    close = get_close_matches(name.lower()[:80], choices, n=1)
    fix = f"did you mean {choices[close[0]]!r}?" if close else None
    if fix is None:
        fix = f"choose from {', '.join(choices.values())}" if len(choices) < 40 else "remove it"
    return f"unknown {kind} {name[:80]!r}; {fix}"


class Section(BaseModel):
    """A mapping with fixed keys. Only a key that holds further keys may be left empty."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError(f"expected a mapping with keys from: {', '.join(cls.model_fields)}")
        for key, value in data.items():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
            if value is None and cls.model_fields[key].default_factory is None:
                raise ValueError(f"{key} has no value; give it one, or remove the key")
        return {key: value for key, value in data.items() if value is not None}


def kinds(package: str, base: type[Kind]) -> dict[str, type[Kind]]:
    """The subclass of `base` that each module of a package defines, by the module's name."""
    for module in iter_modules(import_module(package).__path__):
        import_module(f"{package}.{module.name}")
    return {kind.__module__.rpartition(".")[2]: kind for kind in base.__subclasses__()}


def _absolute(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError("expected a path")
    base: Path = info.context["base"] if info.context else Path.cwd()
    try:
        return (base / Path(value).expanduser()).resolve()
    except (OSError, RuntimeError) as error:
        raise ValueError(f"cannot follow the path {value[:80]!r}: {error}") from None


#: A path, taken relative to the experiment file.
InputPath = Annotated[Path, BeforeValidator(_absolute)]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

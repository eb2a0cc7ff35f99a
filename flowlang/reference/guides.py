"""The pages of the manual, for those who have no copy of the source."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the manual in the package. In an editable install it is where it is kept.
_FOLDER = _PACKAGE / "manual" if (_PACKAGE / "manual").is_dir() else _PACKAGE.parent / "docs"


def guides() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.md"))}


def guide_named(name: str) -> Path | None:
    """By its name, or by a path that a comment or a link gives, such as `docs/iridium.md#mail`."""
    return guides().get(Path(name.lower().partition("#")[0]).name.removesuffix(".md"))

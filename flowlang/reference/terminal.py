"""The reference for a terminal. It has no tables, in which a narrow window would cut names."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from flowlang.reference.guides import guides
from flowlang.reference.pages import COMMON, KINDS, Page


def index(pages: Sequence[Page]) -> Iterator[RenderableType]:
    width = max(len(page.name) for page in pages)
    for kind in KINDS.values():
        grid = Table.grid(padding=(0, 2))
        grid.add_column(style="cyan", width=width, no_wrap=True)
        for page in pages:
            if page.kind == kind:
                grid.add_row(page.name, _prose(page.summary.partition(". ")[0].removesuffix(".")))
        if grid.row_count:
            yield Text(f"{kind.capitalize()}s", "bold")
            yield _indented(grid, 2, below=1)
    yield Text("The manual", "bold")
    yield _indented(Text(", ".join(guides()), "cyan"), 2, below=1)
    yield _prose(f"`flow docs NAME` shows one, and `flow docs {COMMON}` what every source and step takes.")


def guide(markdown: str) -> RenderableType:
    from rich.markdown import Markdown

    return Markdown(markdown, hyperlinks=False)  # links are to other pages, which `flow docs` takes by name


def as_text(page: Page) -> Iterator[RenderableType]:
    yield Text.assemble((page.name, "bold cyan"), (f" ({page.kind})\n", "dim"))
    for paragraph in page.doc.split("\n\n"):
        yield _indented(_prose(paragraph), 0, below=1)
    for section in page.sections:
        yield Text(section.path or "Settings", "bold")
        for row in section.rows:
            default = row.default if row.default in ("", "required") else f"default {row.default}"
            terms = _prose("; ".join(filter(None, (row.takes, default))), "dim")
            yield _indented(Text.assemble((row.written.strip("`"), "bold cyan"), "  ", terms), 2)
            yield _indented(_prose(row.doc), 6)
        yield Text()
    if page.also:
        yield _indented(_prose(f"It also takes the settings in `flow docs {page.also}`."), 0, below=1)


def _prose(markdown: str, style: str = "") -> Text:
    pieces = " ".join(markdown.split()).split("`")
    return Text.assemble(*((piece, "cyan" if number % 2 else style) for number, piece in enumerate(pieces)))


def _indented(content: RenderableType, by: int, below: int = 0) -> Padding:
    return Padding(content, (0, 0, below, by), expand=False)

"""The library's way to save, load, link to and export experiments.

A `source` is an Experiment, a Run, a list of them, a dict of them by label, or Settings.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from lqlms.files.atomic import check_destination, creating
from lqlms.parameters import Progress
from lqlms.sharing.links import read_query, write_query
from lqlms.sharing.picture import Picture
from lqlms.sharing.script import write_script
from lqlms.sharing.settings import Settings, read_document, read_json, sentences, write_json
from lqlms.sharing.tables import READERS, Results, read_results, write_csv, write_npz

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathName = str | os.PathLike

FIGURES = (".svg", ".pdf", ".png")
SUFFIXES = (*FIGURES, ".csv", ".npz", ".py", ".html", ".json")
SIZE = (5.0, 3.2)  # of a figure, in inches


def check_suffix(path: PathName, suffixes: tuple[str, ...] = SUFFIXES) -> str:
    if (suffix := Path(path).suffix.lower()) not in suffixes:
        raise ValueError(f"path must end in {', '.join(suffixes)}; got {os.fspath(path)!r:.200}")
    return suffix


def render(picture: Picture, suffix: str, size: tuple[float, float] = SIZE) -> bytes:
    """The content of a file with one of the `SUFFIXES`."""
    if suffix in FIGURES:
        from lqlms.sharing.figure import write_figure

        return write_figure(picture, suffix, size)
    if suffix == ".html":
        from lqlms.sharing.snapshot import write_snapshot

        return write_snapshot(picture)
    if suffix == ".json":
        return write_json(picture.settings).encode()
    return {".csv": write_csv, ".npz": write_npz, ".py": write_script}[suffix](picture)


def export(
    source: Any,
    path: PathName,
    *,
    compare: str | None = None,
    theory: bool | None = None,
    size: tuple[float, float] = SIZE,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Path:
    """Write learning curves, with their settings, in the format that the path ends in.

    .svg, .pdf and .png are figures of `size` inches; .csv and .npz are the numbers; .py is a script that
    computes them again; .html opens offline and has a q control; .json is the settings alone.
    `compare` adds the paper's three rules, at equal "floor" or "step", and `theory` adds predictions.
    Both are off unless the source is Settings that have them on.
    """
    suffix = check_suffix(path)
    check_destination(path, overwrite)
    content = render(Picture(source, progress, compare=compare, theory=theory), suffix, size)
    with creating(path, overwrite) as draft:
        draft.write_bytes(content)
    return Path(path)


def draw_curves(
    source: Any, *, compare: str | None = None, theory: bool | None = None, size: tuple[float, float] = SIZE
) -> "Figure":
    """The Matplotlib figure that `export` saves, to change before you save it yourself."""
    from lqlms.sharing.figure import draw_figure

    return draw_figure(Picture(source, compare=compare, theory=theory), size)


def save_settings(source: Any, path: PathName, *, overwrite: bool = False) -> Path:
    """Write readable JSON that `load_settings`, `lqlms run` and the app can open. Nothing is run."""
    check_suffix(path, (".json",))
    return export(source, path, overwrite=overwrite)


def load_settings(path: PathName) -> Settings:
    """The settings in a JSON file, or in an exported CSV or NPZ file. A ValueError names every bad one."""
    problems: list[str] = []
    is_table = Path(path).suffix.lower() in READERS
    document = load_results(path).settings if is_table else None
    try:
        settings = (
            read_document(document, problems) if is_table else read_json(Path(path).read_bytes(), problems)
        )
    except ValueError as error:
        problems = [str(error)]
    if problems:
        raise ValueError(f"Cannot load {path}. {sentences(problems)}")
    return settings


def load_results(path: PathName) -> Results:
    """The columns and the description in an exported CSV or NPZ file."""
    suffix = check_suffix(path, tuple(READERS))
    try:
        return read_results(Path(path).read_bytes(), suffix)
    except ValueError as error:
        raise ValueError(f"Cannot load {path}. {error}.") from None


def make_link(source: Any, address: str = "http://localhost:5006/") -> str:
    """A link that opens the source in the app at `address`. It cannot hold your own arrays or classes."""
    link = urlsplit(address)._replace(query=write_query(Picture(source).settings)).geturl()
    read_link(link)  # raises if something had to stay behind
    return link


def read_link(link: str) -> Settings:
    """The settings in a link of the app. Nothing is fetched. A ValueError names every bad one."""
    problems: list[str] = []
    try:
        if "?" not in link:
            raise ValueError(f"It has no ? followed by settings; got {link!r:.60}")
        settings = read_query(parse_qsl(urlsplit(link).query, keep_blank_values=True), problems)
    except ValueError as error:
        problems = [str(error)]
    if problems:
        raise ValueError(f"The link does not open whole. {sentences(problems)}")
    return settings

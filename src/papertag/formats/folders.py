"""Which files a folder stands for."""

from pathlib import Path

_NAME_TABLES = ("venues.txt", "authors.txt")  # read along with the MAPLE records beside them


def file_in(folder: Path, name: str) -> Path | None:
    """The file of that name, gzipped or not, if the folder has it."""
    return next((path for path in (folder / name, folder / f"{name}.gz") if path.is_file()), None)


def maple_papers(folder: Path) -> Path | None:
    """The papers of a MAPLE folder, which is one that has both papers.json and a label file."""
    return maple_labels(folder) and file_in(folder, "papers.json")


def maple_labels(folder: Path) -> Path | None:
    return file_in(folder, "labels.txt") or file_in(folder, "labels_mesh.txt")


def paper_files(folder: Path) -> list[Path]:
    """The files that may hold papers, at any depth and in name order. Hidden ones do not count."""
    if papers := maple_papers(folder):
        return [papers]
    files = []
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and path.name.removesuffix(".gz") not in _NAME_TABLES:
            files += paper_files(path) if path.is_dir() else [path]
    return files

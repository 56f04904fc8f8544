"""The versions of a project's model. Version 0 is the model that the project adapts.

Each other version is a model file in a folder beside the project's file.
"""

import threading
from pathlib import Path
from typing import Any, NamedTuple

from papertag.data.vocabulary import Vocabulary
from papertag.errors import InputError, PapertagError
from papertag.review.database import scalar
from papertag.review.project import NotFoundError, Project, log_step, write_settings
from papertag.tagging.base import tagger_class
from papertag.tagging.model import Model, load

KEPT_VERSIONS = 10  # the newest. One that was ever restored is kept as well.
_MORE_LIKELY_THAN_NOT = 0.5
_MOST_LOADED = 8
_LOADED: dict[Path, "LoadedVersion"] = {}  # the one used longest ago comes first
_LOADING_LOCK = threading.Lock()  # so that ten people who need a new version load it once


class VersionFile(NamedTuple):
    """`key` tells one model from another, even if it takes the other's path."""

    number: int
    path: Path
    key: str


class LoadedVersion(NamedTuple):
    number: int
    key: str
    model: Model


def version_file(project: Project, number: int | None = None) -> VersionFile:
    """The file of a version, by default of the one in use."""
    settings = project.settings()
    number = settings["version"] if number is None else number
    if number == 0:
        path = Path(settings["model"])
        if not path.is_file():
            raise InputError(path, f"no such file, and the project {project.name!r} needs it")
        status = path.stat()
        return VersionFile(0, path, f"{status.st_size} bytes at {status.st_mtime_ns}")
    with project.reading() as db:
        name = scalar(db, "SELECT file FROM versions WHERE number = ?", number)
    if name is None:
        raise NotFoundError(f"the project has taken no version {number}")
    if not (project.versions_folder / name).is_file():
        raise PapertagError(f"the file of version {number} is no longer kept")
    return VersionFile(number, project.versions_folder / name, name)


def current_file(project: Project) -> VersionFile:
    """The version in use, or else version 0, as when a project's file was copied by itself."""
    try:
        return version_file(project)
    except PapertagError:
        return version_file(project, 0)


def load_version(file: VersionFile) -> LoadedVersion:
    """The model stays in memory, until another version of its project takes its place."""
    place = file.path.parent if file.number else file.path
    with _LOADING_LOCK:
        version = _LOADED.pop(place, None)
        if version is None or version.key != file.key:
            version = LoadedVersion(file.number, file.key, load(file.path))
        _LOADED[place] = version
        if len(_LOADED) > _MOST_LOADED:
            del _LOADED[next(iter(_LOADED))]
        return version


def fits(project: Project, vocabulary: Vocabulary) -> bool:
    """Whether a model with this vocabulary can be the project's version 0.

    One that was trained on the project's papers alone may have only a part of the vocabulary.
    """
    labels = project.known_labels()
    shared = sum(label in vocabulary for label in labels)
    return 2 * shared >= min(len(labels), len(vocabulary))


def likely_score(model: Model) -> float | None:
    """The score from which a tag may be taken unreviewed. None if the scores only rank tags."""
    if model.likely_score:
        return model.likely_score
    if model.held_out is not None or tagger_class(model.options.method).supervised:
        return _MORE_LIKELY_THAN_NOT
    return None


def list_versions(project: Project) -> list[dict[str, Any]]:
    """Every attempt to learn, newest first, and then version 0."""
    with project.reading() as db:
        rows = db.execute(
            """SELECT number, at, papers, checked_on, quality, previous_quality, file
            FROM versions ORDER BY number DESC"""
        ).fetchall()
    versions = []
    for version in map(dict, rows):
        name = version.pop("file")
        is_kept = name is not None and (project.versions_folder / name).is_file()
        versions.append(version | {"taken": name is not None, "available": is_kept})
    first = {"number": 0, "at": None, "papers": 0, "checked_on": 0}
    first |= {"quality": None, "previous_quality": None, "taken": True, "available": True}
    return [*versions, first]


def restore(project: Project, number: int, person: str) -> None:
    """Make an earlier version the one in use. Only further decisions can replace it."""
    version_file(project, number)
    with project.writing() as db:
        log_step(db, person, "restored", str(number))
        write_settings(db, version=number, learnt_entry=scalar(db, "SELECT max(entry) FROM log"))


def delete_old_files(project: Project) -> None:
    """Delete the files of old versions, and any that a kill left unfinished or unlisted."""
    with project.reading() as db:
        rows = db.execute(
            """SELECT file FROM versions
            WHERE number IN (SELECT number FROM versions WHERE file NOT NULL
                ORDER BY number DESC LIMIT ?)
            OR number IN (SELECT name FROM log WHERE paper IS NULL AND action = 'restored')""",
            (KEPT_VERSIONS,),
        ).fetchall()
    kept = {row["file"] for row in rows}
    for file in project.versions_folder.glob("*version-*"):
        if file.name not in kept:
            file.unlink(missing_ok=True)

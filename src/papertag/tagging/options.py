"""The options of tagging, for Python, the command line, the server and clusters alike.

This module imports nothing heavy, since `papertag --help` shows its defaults.
"""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from papertag.errors import Option, PapertagError, check_share, checked_count

Function = TypeVar("Function", bound=Callable[..., Any])
Keywords = ParamSpec("Keywords")
Owner = TypeVar("Owner")
Papers = TypeVar("Papers")
Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class TagOptions:
    """Which tags to return. `Model.tag` documents each option."""

    top: int = 10
    min_score: float | None = None
    precision: float | None = None
    branches: Sequence[str] = ()
    levels: Sequence[int] = ()
    exclude: Sequence[str] = ()
    exclude_branches: Sequence[str] = ()
    ancestors: bool = False
    explain: bool = False
    threads: int | None = None

    def __post_init__(self) -> None:
        for name in ("branches", "levels", "exclude", "exclude_branches"):
            object.__setattr__(self, name, _as_tuple(getattr(self, name)))
        checked_count(self.top, "top")
        if self.min_score is not None:
            check_share(self.min_score, "the minimum score")
        if self.min_score and self.precision is not None:
            raise PapertagError("give a minimum score or a precision, not both")

    @property
    def has_cut_off(self) -> bool:
        return self.min_score is not None or self.precision is not None

    @property
    def narrows_labels(self) -> bool:
        """Whether only some of the vocabulary's labels may be suggested."""
        return bool(self.branches or self.levels or self.exclude or self.exclude_branches)

    def to_dict(self) -> dict[str, Any]:
        """The keyword arguments of `Model.tag`."""
        return {option.name: getattr(self, option.name) for option in fields(self)}


@dataclass(frozen=True)
class Thresholds:
    """The expected precision and recall at which triage takes a paper's tags as they are."""

    accept_precision: float = 0.8
    accept_recall: float = 0.5

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_share(value, Option(name))


def shows_tag_options(function: Function) -> Function:
    """List the options in a function's signature, in place of its last parameter, for `help`."""
    signature = inspect.signature(function)
    *parameters, _ = signature.parameters.values()
    parameters += inspect.signature(TagOptions).parameters.values()
    function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return function


def options_as_keywords(
    options_class: Callable[Keywords, TagOptions],
) -> Callable[
    [Callable[[Owner, Papers, TagOptions], Result]],
    Callable[Concatenate[Owner, Papers, Keywords], Result],
]:
    """Turn `method(self, papers, options)` into `method(self, papers, *, top=10, ...)`.

    The class is an argument so that type checkers and editors see the keywords too.
    """

    def decorate(method: Callable[[Owner, Papers, TagOptions], Result]) -> Any:
        @wraps(method)
        def with_keywords(self: Owner, papers: Papers, **keywords: Any) -> Result:
            make_options: Callable[..., TagOptions] = options_class
            return method(self, papers, make_options(**keywords))

        return shows_tag_options(with_keywords)

    return decorate


def _as_tuple(values: Any) -> tuple[Any, ...]:
    """One label or level may be given by itself."""
    if values is None or (isinstance(values, str) and not values):
        return ()
    if isinstance(values, str) or not isinstance(values, Iterable):
        return (values,)
    return tuple(values)

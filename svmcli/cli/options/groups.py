"""Groups of options that several commands share, each arriving as one object."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args

import typer


def option(flags: str, metavar: str | None, text: str, section: str, **more: Any) -> Any:
    """An option whose help stands under the heading `section`."""
    more = {"show_default": False, "rich_help_panel": section, **more}
    return typer.Option(*flags.split(), metavar=metavar, help=text, **more)


class Group:
    """Marks a parameter as `Annotated[Result, Group(build, name=(type, option), ...)]`.

    The command gains those options and receives `build(**values)`. Options that the user
    did not give are left to the defaults of `build`.
    """

    def __init__(self, build: Callable[..., Any], **options: tuple[Any, Any]) -> None:
        self.build, self.options = build, options


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer wants it. Its own parameter replaces a group's option of that name."""
    own = inspect.signature(command).parameters
    groups = {
        name: mark
        for name, parameter in own.items()
        for mark in get_args(parameter.annotation)
        if isinstance(mark, Group)
    }
    keyword = inspect.Parameter.KEYWORD_ONLY
    plain = [value.replace(kind=keyword) for name, value in own.items() if name not in groups]
    shared = [
        inspect.Parameter(name, keyword, default=None, annotation=Annotated[kind | None, info])
        for group in groups.values()
        for name, (kind, info) in group.options.items()
        if name not in own
    ]

    def spread(**values: Any) -> None:
        for parameter, group in groups.items():
            taken = {name: values.pop(name) for name in group.options if name not in own}
            given = {
                name: tuple(value) if isinstance(value, list) else value
                for name, value in taken.items()
                if value is not None
            }
            values[parameter] = group.build(**given)
        command(**values)

    spread.__doc__ = command.__doc__
    spread.__signature__ = inspect.Signature(plain + shared)  # type: ignore[attr-defined]
    return spread

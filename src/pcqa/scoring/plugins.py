"""Users' own metrics, registered from Python or through the entry point group `pcqa.metrics`.

Entry points are read only for a name that is not built in, so they cannot slow or break the built-in metrics.
"""

import inspect
import sys
from annotationlib import Format
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from importlib.metadata import EntryPoint, entry_points
from typing import Any, cast, overload

from pcqa.core.errors import UsageError
from pcqa.core.metric_spec import MapScale, MetricSpec, ScoreRange
from pcqa.models.registry import ARCHITECTURES
from pcqa.scoring.plugin_function import PluginFunction, describe_exception, get_definition
from pcqa.scoring.registry import METRICS, PLUGIN_NAME

ENTRY_POINT_GROUP = "pcqa.metrics"
_RESERVED_NAMES = frozenset(("path", "points", "quality", "warnings", "error", "mos", "score"))
"""Columns that pcqa's tables and maps have beside the metrics' own."""
_OPTION_NAMES = "peak", "threshold", "up", "seed", "map"


@overload
def register_metric[F: Callable[..., Any]](name: str, function: F, **keywords: Any) -> F: ...
@overload
def register_metric[F: Callable[..., Any]](name: str, **keywords: Any) -> Callable[[F], F]: ...
def register_metric(  # type: ignore[misc]
    name: str,
    function: Callable[..., Any] | None = None,
    *,
    higher_is_better: bool = True,
    requires_reference: bool | None = None,
    range: ScoreRange = (None, None),
    unit: str = "",
    description: str = "",
    source: str | None = None,
    map_scale: tuple[float, float] | None = None,
    options: Sequence[str] = (),
    version: str | int | None = None,
    replace: bool = False,
) -> Any:
    """Make `function` available as the metric `name`, and return it. Without `function`, return a decorator.

    Args:
        name: Letters, digits, `-` and `_`, starting with a letter. Letter case is ignored.
        function: `function(cloud)` or `function(cloud, reference)`, which returns a number or a `Result`.
        higher_is_better: The direction of the score.
        requires_reference: By default, whether `function` has two required positional parameters.
        range: The minimum and maximum score; None where there is no bound.
        unit: The unit of the score, for legends.
        description: What the score means, for legends.
        source: A citation for `pcqa metrics`; by default the function's name.
        map_scale: The best and the worst value of `Result.map`. Without it the metric has no map.
        options: Those of `peak`, `threshold`, `up`, `seed` and `map` that `function` receives as keywords.
        version: Enables the score cache. Change it with the weights or data that `function` reads.
        replace: Let `function` replace another plug-in of this name. A redefinition of one function always may.

    Raises:
        UsageError: `name` is invalid or in use, or another argument is invalid.
    """
    name = _validate_name(name)
    option_names = (options,) if isinstance(options, str) else tuple(options)
    if unknown := set(option_names).difference(_OPTION_NAMES):
        raise UsageError(f"{name}: options has {min(unknown)!r}; expected some of {', '.join(_OPTION_NAMES)}")
    for parameter, pair in ("range", range), ("map_scale", map_scale or (0, 1)):
        if not isinstance(pair, Sequence) or len(pair) != 2 or (pair[0] is not None and pair[0] == pair[1]):
            raise UsageError(f"{name}: {parameter} is {pair!r}; expected two different numbers")

    def register_function(function: Callable[..., Any]) -> Callable[..., Any]:
        takes_reference = _validate_signature(name, function, requires_reference, option_names)
        if not replace:
            _reject_collision(name, function)
        METRICS[name] = MetricSpec(
            name=name,
            function=PluginFunction(function, None if version is None else str(version)),
            kind="full-reference" if takes_reference else "no-reference",
            higher_is_better=higher_is_better,
            range=(range[0], range[1]),
            source=source or f"plug-in {_get_qualified_name(function)}",
            unit=unit,
            description=description,
            map_scale=MapScale(*map_scale) if map_scale else None,
            options=option_names,
        )
        return function

    return register_function if function is None else register_function(function)


def list_entry_point_names() -> list[str]:
    """Return the names of the installed plug-ins, without importing them."""
    return sorted({name.lower() for name in entry_points(group=ENTRY_POINT_GROUP).names})


def load_entry_point(name: str) -> MetricSpec | None:
    """Import and register the installed plug-in `name`. Return None if there is none.

    Raises:
        UsageError: It cannot be imported, or its name is invalid, built in, or declared by two packages.
    """
    if not (entries := _find_entry_points(name)):
        return None
    label = " and ".join(map(_describe_entry_point, entries))
    if len({entry.value for entry in entries}) > 1:
        raise UsageError(f"the plug-in {name} is declared twice, as {label}: uninstall or rename one")
    try:
        _validate_name(name)
        with redirect_stdout(sys.stderr):  # standard output may hold JSON
            target = entries[0].load()
        if name not in METRICS:  # its module did not register it
            register_metric(name, target)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load the plug-in {name}, {label}: {describe_exception(error)}") from error
    return METRICS[name]


def _find_entry_points(name: str) -> list[EntryPoint]:
    return [entry for entry in entry_points(group=ENTRY_POINT_GROUP) if entry.name.lower() == name]


def _describe_entry_point(entry: EntryPoint) -> str:
    return f"{entry.value} of the package {entry.dist.name}" if entry.dist else entry.value


def _validate_name(name: str) -> str:
    if not isinstance(name, str) or not PLUGIN_NAME.fullmatch(name):
        raise UsageError(f"metric name is {name!r}; expected a letter followed by letters, digits, - and _")
    name = name.lower()
    if name in ARCHITECTURES or name in _RESERVED_NAMES or (name in METRICS and not METRICS[name].is_plugin):
        raise UsageError(f"the name {name} is built into pcqa: give the plug-in another name")
    return name


def _validate_signature(
    name: str, function: Callable[..., Any], requires_reference: bool | None, options: Sequence[str]
) -> bool:
    """Return whether `function` is to be called with a reference."""
    if not callable(function):
        raise UsageError(f"{name}: function is {function!r}; expected a callable")
    try:
        signature = inspect.signature(function, annotation_format=Format.STRING)
    except ValueError:  # a compiled function may have no signature
        return bool(requires_reference)
    for cloud_count in (1, 2) if requires_reference is None else (1 + requires_reference,):
        with suppress(TypeError):
            signature.bind(*[None] * cloud_count, **dict.fromkeys(options))
            return cloud_count == 2
    keywords = f", with the keywords {', '.join(options)}" if options else ""
    raise UsageError(f"{name}: the function takes {signature}; expected (cloud) or (cloud, reference){keywords}")


def _reject_collision(name: str, function: Callable[..., Any]) -> None:
    if name in METRICS:
        owner = _get_qualified_name(cast(PluginFunction, METRICS[name].function).function)
        owners = [owner] if owner != _get_qualified_name(function) else []
    else:  # an entry point's module registers its metric while it is imported
        owners = [_describe_entry_point(entry) for entry in _find_entry_points(name) if entry.module not in sys.modules]
    if owners:
        raise UsageError(f"the metric {name} is already {owners[0]}: choose another name, or pass replace=True")


def _get_qualified_name(function: Callable[..., Any]) -> str:
    definition = get_definition(function)
    return f"{definition.__module__}:{definition.__qualname__}"

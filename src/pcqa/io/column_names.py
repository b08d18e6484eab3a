"""The names of a table's columns, from the caller's `columns` option or from a header."""

import re
from collections.abc import Sequence

from pcqa.core.errors import PcqaError, UsageError
from pcqa.io import fields

type ColumnNames = tuple[str, ...]

_GEOGRAPHIC_NAME = re.compile(r"lat(itude)?|lon(g|gitude)?|lng")
_NON_COORDINATE_NAME = re.compile(
    r"(point|pt|row|frame|batch|vertex)?(id|idx|index|no|nr|num|number)|pt|frame|batch|t|(gps)?time\w*|\w*stamp"
    r"|intensity|reflect\w+|ring|label|class\w*|red|green|blue|n[xyz]|range|azimuth|theta|phi|rho|radius"
)


def parse_columns(columns: str | Sequence[str] | None) -> ColumnNames | None:
    """Return the names in the `columns` option. Raise `UsageError` unless they identify each attribute once."""
    if columns is None:
        return None
    names = tuple(re.split(r"\s*,\s*|\s+", columns.strip()) if isinstance(columns, str) else map(str, columns))
    attributes, normalised_names = fields.match_attributes(names), [fields.normalise_name(name) for name in names]
    prefix = f"columns is {','.join(names)!r}; expected"
    if "xyz" not in attributes:
        raise UsageError(f"{prefix} x, y and z among the names, such as id,x,y,z,red,green,blue")
    for attribute, components in ("rgb", fields.RGB), ("rgb", tuple("rgb")), ("normals", fields.NORMALS):
        if attribute not in attributes and set(components).intersection(normalised_names):
            raise UsageError(f"{prefix} all or none of {', '.join(components)}; _ skips a column")
    if repeated_name := fields.find_repeated_name(names, fields.index_columns(names)):
        raise UsageError(f"{prefix} only one column named {repeated_name}")
    return names


def index_given_columns(columns: ColumnNames, column_count: int) -> dict[str, int]:
    """Return the index of each attribute column of a table without a header, according to the `columns` option."""
    if len(columns) == column_count:
        return fields.index_columns(columns)
    if column_count == 3:  # the option describes other inputs of the batch
        return fields.index_columns(fields.XYZ)
    raise PcqaError(f"columns has {len(columns)} names but the rows have {column_count} values; _ skips a column")


def make_column_error(problem: str, column_count: int, position: int = 0) -> PcqaError:
    """Return an error that shows how to pass `columns`, in an example with x at index `position`."""
    position = min(position, column_count - 3)
    example = ",".join([*"_" * position, *fields.XYZ, *"_" * min(column_count - position - 3, 32)])
    return PcqaError(
        f"{problem}. Name each column with --columns (columns= in Python), such as --columns {example}; "
        "the other names are red,green,blue, nx,ny,nz and intensity, and _ skips a column"
    )


def has_known_name(names: Sequence[str]) -> bool:
    """Return whether any name is that of a common quantity other than a Cartesian coordinate."""
    normalised_names = map(fields.normalise_name, names)
    return any(_NON_COORDINATE_NAME.fullmatch(name) or _GEOGRAPHIC_NAME.fullmatch(name) for name in normalised_names)


def are_placeholders(names: Sequence[str]) -> bool:
    """Return whether the names only number the columns, as `V1 V2 V3` and `field_1 field_2 field_3` do."""
    matches = [re.fullmatch(r"(\D*)\d+", name) for name in names if name]
    return all(matches) and len({match[1] for match in matches if match}) == 1


def name_leading_coordinates(names: ColumnNames) -> ColumnNames | None:
    """Return `names` with x, y and z for the first three, if the header leaves no other reading."""
    leading_names, other_names = [fields.normalise_name(name) for name in names[:3]], names[3:]
    if has_known_name(leading_names):
        return None
    for pattern in r"(?P<stem>.+)(?P<axis>[xyz])", r"(?P<axis>[xyz])(?P<stem>.+)":
        matches = [match for name in leading_names if (match := re.fullmatch(pattern, name))]
        axes = tuple(match["axis"] for match in matches)
        if tuple(sorted(axes)) == fields.XYZ and len({match["stem"] for match in matches}) == 1:
            return *axes, *other_names
    if any(name in fields.XYZ and name != axis for name, axis in zip(leading_names, fields.XYZ, strict=False)):
        return None
    return (*fields.XYZ, *other_names) if len(fields.index_columns(other_names)) == len(other_names) else None


def make_header_error(names: Sequence[str], column_count: int) -> PcqaError:
    problem = f"there are no x, y and z in the header ({', '.join(names)[:200]})"
    if any(_GEOGRAPHIC_NAME.fullmatch(fields.normalise_name(name)) for name in names):
        problem += "; project latitude and longitude to metres first, for example to UTM with PDAL or pyproj"
    return make_column_error(problem, column_count, position=int(has_known_name(names[:1])))

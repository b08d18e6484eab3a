"""The report's script. A page that is opened by `file://` cannot import modules, so they are joined into one."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

ASSETS = Path(__file__).parent / "assets"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)


def join_modules() -> str:
    """Return three.js, then each module after those that it imports. Their top-level names must be distinct."""
    sources = {path.name: path.read_text("utf-8") for path in sorted(ASSETS.glob("*.js"))}
    order = TopologicalSorter({name: _IMPORT.findall(source) for name, source in sources.items()}).static_order()
    modules = (re.sub(r"(?m)^export ", "", _IMPORT.sub("", sources[name])) for name in order)
    return "\n".join([(ASSETS / "vendor" / "three.min.js").read_text("utf-8"), *modules])

"""Notes on results that are not held out."""

from collections.abc import Sequence

from pcqa.datasets.sample import RatedSample
from pcqa.models.model_file import load_model
from pcqa.models.registry import find_pretrained


def describe_rating_leak(model: str, database: str) -> list[str]:
    """Return a note if `model` names shipped weights that learned from the database's ratings."""
    pretrained = find_pretrained(model)
    if not pretrained or database.casefold() not in map(str.casefold, pretrained[1].studies):
        return []
    return [f"Not held out: the shipped {model} learned from {pretrained[1].training_data.format(study=database)}."]


def describe_content_leak(model: str, tested: Sequence[RatedSample], derived: bool) -> list[str]:
    """Return a note that names the tested contents in the model's training record."""
    loaded = load_model(model)
    if loaded.pretrained and not derived:
        return []  # its contents are not those of any database, whatever their names
    contents = [name for split in loaded.training_record.get("split", {}).values() for name in split["contents"]]
    return _describe_overlap(contents, tested, f"{model} was trained or validated on")


def describe_shared_contents(train: Sequence[RatedSample], tested: Sequence[RatedSample]) -> list[str]:
    """Return a note that names the contents which two databases share."""
    return _describe_overlap([sample.content for sample in train], tested, "both databases show")


def _describe_overlap(contents: list[str], tested: Sequence[RatedSample], phrase: str) -> list[str]:
    known = set(map(str.casefold, contents))
    shared = sorted({sample.content for sample in tested if sample.content.casefold() in known})
    return [f"Not held out: {phrase} {', '.join(shared)}."] if shared else []

import pytest

from pcqa import UsageError
from pcqa.models.spec import get_preset


def test_overrides_are_parsed_from_text():
    config = get_preset("two-stream").apply_overrides({"widths": "8,16", "fuse-colour": "No", "spacings": "0,8"})
    assert (config.widths, config.fuse_colour, config.spacings) == ((8, 16), False, (0, 8))


@pytest.mark.parametrize(
    "overrides", [{"heads": "3"}, {"widths": ""}, {"epochs": "0"}, {"clip": "inf"}, {"norm": "x"}, {"x": "1"}]
)
def test_invalid_override_is_rejected(overrides):
    with pytest.raises(UsageError, match=next(iter(overrides))):
        get_preset("two-stream").apply_overrides(overrides)

import re
import tomllib
from pathlib import Path

import pytest

from forerun.study.building.spec import read_spec

PAGE = (Path(__file__).parents[3] / "docs" / "plant.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("recipe", re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL))
def test_each_recipe_is_a_valid_study(recipe):
    tables = tomllib.loads(recipe)
    actions = next(iter(tables["policies"].values()))["rule"]
    signals = {
        "states": ["zone", "co2"],
        "actions": {name: {"min": 0, "max": 100} for name in actions},
        "meters": ["gas_kw", "elec_kw"],
        "schedules": ["occupied", "zone_sp", "fans"],
    }
    assert read_spec(tables | {"signals": signals}).equipment.keys() == tables["equipment"].keys()

import numpy as np
import pytest
from rc_building import RcBuilding

from forerun.estimators.building.trials.stand_in import stand_in
from forerun.study.load import load_study

ERROR = "(max(setpoint, ahead(setpoint, 3)) - zone)"
EARLIER = "(max(before(setpoint, 1), ahead(setpoint, 2)) - before(zone, 1))"


@pytest.mark.parametrize(
    ("rule", "kilowatts"),
    [
        (f"before(power, 1) + 5 * ({ERROR} - {EARLIER}) + 0.5 * {ERROR}", 0.01),
        # One step in 40, since the later days are milder than any that the copy saw.
        (f"where({ERROR} > 0.5, 16, where({ERROR} < -0.5, 0, before(power, 1)))", 0.4),
    ],
    ids=["pi", "on-off"],
)
def test_a_controller_with_a_memory_is_copied_on_days_that_the_copy_did_not_see(rule, kilowatts):
    building = RcBuilding("power", days=35, minutes=30)
    study = building.study()
    study["signals"]["schedules"] = ["setpoint"]
    log = load_study(study, building.frame({"power": rule})).log
    unseen = (log.day >= 25) & (log.day < 34)
    log, _, copy = stand_in(log, log.day < 25, {})
    _, (wanted,) = copy.act(None, {read: log.read(read) for read in copy.reads}, False)
    assert np.abs(wanted - log.column("power"))[unseen].mean() < kilowatts

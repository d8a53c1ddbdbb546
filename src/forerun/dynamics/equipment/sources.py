"""The law and the priors for each source that a study can name."""

from collections.abc import Callable, Mapping

from forerun.core.equipment import Source
from forerun.dynamics.equipment import boiler, compressor, source
from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.equipment.source import Plain, SourceLaw


def source_law(
    stated: Source | None, heats: bool
) -> tuple[Callable[..., SourceLaw], Mapping[str, Prior]]:
    if stated is None:
        return Plain, source.UNKNOWN
    if stated.by == "boiler":
        return boiler.Boiler, boiler.PRIORS
    if stated.by != "compressor":
        return Plain, {}
    if not heats:
        return compressor.Chiller, compressor.CHILLER
    return compressor.HeatPump, compressor.HEAT_PUMP | (compressor.BACKUP if stated.backup else {})

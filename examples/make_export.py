"""Write a simulated office as a Niagara station would export it, a file for each point.

python examples/make_export.py FOLDER

office.csv is from: forerun testbed log --weather newark --start 01-08 --days 35 --seed 1
--set building.glazing=0.45
"""

import csv
import random
import sys
from datetime import datetime, timedelta
from pathlib import Path


def fahrenheit(celsius: float) -> str:
    return f"{celsius * 1.8 + 32:.1f}"


# The point's name, its column in office.csv, its unit, and how a value is written.
POINTS = [
    ("Office ZN-T", "zone_temp", " (°F)", fahrenheit),
    ("Panel Supply Water Temp", "supply_temp", " (°F)", fahrenheit),
    ("Panel Heat Rate", "heat_kw", " (kW)", "{:.1f}".format),
    ("OA-T", "outdoor_temp", " (°F)", fahrenheit),
    ("Direct Solar", "direct_solar", " (W/m²)", "{:.0f}".format),
    ("Diffuse Solar", "diffuse_solar", " (W/m²)", "{:.0f}".format),
    ("Wind Speed", "wind", " (mph)", lambda speed: f"{speed / 0.44704:.1f}"),
    ("Office ZN-SP", "setpoint", " (°F)", fahrenheit),
    ("Office OCC", "occupied", "", lambda occupied: "Occ" if occupied else "Unocc"),
]
ON_CHANGE = ("setpoint", "occupied")
OUTAGE = range(1500, 1512)  # three hours in which the zone's sensor is down


def write(folder: Path) -> None:
    rows = list(csv.DictReader(Path(__file__).with_name("office.csv").read_text().splitlines()))
    jitter = random.Random(0)
    folder.mkdir(parents=True)
    for point, column, unit, spell in POINTS:
        lines = [f"history:/Station/{point}", f"Timestamp,Trend Flags,Status,Value{unit}"]
        last = None
        for index, row in enumerate(rows):
            time = datetime.fromisoformat(row["timestamp"]) + timedelta(seconds=jitter.randrange(3))
            value, status = spell(float(row[column])), "{ok}"
            if column == "zone_temp" and index in OUTAGE:
                value, status = "0.0", "{down}"
            if column not in ON_CHANGE or value != last:
                lines.append(f"{time:%d-%b-%y %I:%M:%S %p} EST,{{ }},{status},{value}")
            last = value
        (folder / f"{point}.csv").write_text("\n".join([*lines, ""]), encoding="utf-8-sig")


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("Name a new folder: python examples/make_export.py FOLDER")
    write(Path(sys.argv[1]))

"""OpenDSM's daily and hourly models, as its own interpreter runs them for before_after.py.

Prints each model's daily predictions, and the CPU seconds to fit and to predict one quarter.
"""

import json
import sys
import time

import pandas as pd
from opendsm import eemeter

log = pd.read_csv(sys.argv[1], index_col="time", parse_dates=True).tz_localize("UTC")
frame = pd.DataFrame({"observed": log["observed"], "temperature": 1.8 * log["outdoor_temp"] + 32})
frame["ghi"] = log["diffuse_solar"] + log["direct_solar"]
split, found = int(sys.argv[2]), {}
for kind in ("Daily", "Hourly"):
    given = frame if kind == "Hourly" else frame.drop(columns="ghi")
    before, after, model = (
        getattr(eemeter, kind + name) for name in ("BaselineData", "ReportingData", "Model")
    )
    clock = time.process_time()
    # Not electricity, for which a reading of zero counts as missing.
    try:
        fitted = model().fit(before(given[:split], False), ignore_disqualification=True)
    except ValueError as error:
        print(f"OpenDSM {kind.lower()} failed: {error}", file=sys.stderr)
        continue
    fitting, clock = time.process_time() - clock, time.process_time()
    predicted = fitted.predict(after(given[split:], False), ignore_disqualification=True)
    seconds = fitting + (time.process_time() - clock) / 4
    daily = predicted["predicted"].resample("D").sum(min_count=1)
    found[f"OpenDSM {kind.lower()}"] = daily.tolist(), seconds
    print(f"OpenDSM {kind.lower()}: {seconds:.1f} s", file=sys.stderr)
print(json.dumps(found))

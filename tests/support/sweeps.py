"""Run one sweep."""

import gapsight as gs

DARKER = {"change": {"kind": "lighting", "exposure": 3}, "vary": "exposure", "direction": "down"}


def sweep(model, data, out=None, *, seed=0, batch_size=None, **check):
    """The result, and the run's folder."""
    suite = gs.Suite(
        model=model, data=gs.load_data(**data), checks=[gs.Sweep(name="check", **check)], seed=seed
    )
    results = gs.run(suite, out, batch_size=batch_size)
    return results.checks[0], results.folder

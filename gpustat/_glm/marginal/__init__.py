"""Marginal effects and means: averages over rows, with some variables set or moved.

`methods` has the public methods. It imports the other modules at first use, as they need pandas.

| Module | Job |
|---|---|
| `source` | The parts of a result's linear predictor, and the rows to average over |
| `targets` | The user's variables, and their levels or values |
| `jobs` | What setting or moving a variable adds to the linear predictor |
| `sums`, `nodes` | The passes over the rows, and interpolation between a few cases |
| `estimates` | Averages with their gradients, and the delta method |
| `draws` | A posterior's averages |
| `requests`, `plots` | Tables and figures |
"""

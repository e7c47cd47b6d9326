"""Generalised linear models: the names, tables and files around the core's numerics.

Terms used throughout:

row arguments
    The optional arguments that have a value for each row: the offset, the exposure, the trials, the
    variance weights and the frequency weights.
row data
    y and the row arguments, as arrays.
parameter vector
    The coefficients, then any cutpoints, then any auxiliary parameter (a sigma or a shape).
core
    A `GLMCore`: the C object that holds a model's packed rows and makes the passes over them.
row result
    An output that has a value for each row, such as the residuals.
version 1
    The first format of saved files, checkpoints and pickles, which can still be read. See
    docs/internals/file-format.md.
"""

"""Generalised linear models: the names, tables and files around the core's numerics.

Terms used throughout:

row data
    The arrays other than X that have a value for each row: y, the offset, the exposure, the trials
    and both kinds of weights.
parameter vector
    The coefficients, then any cutpoints, then any auxiliary parameter (a sigma or a shape).
core
    A `GLMCore`: the C object that holds a model's packed rows and makes the passes over them.
"""

"""Formulas. This is the only package that touches formulaic.

A formula is a sum of terms, and a term is a product of variables such as ``log(age)``. `variable`
evaluates each variable on a table, and `coding` makes the columns of X from the values.

These modules import pandas, so other packages import them only when a formula is used.
"""

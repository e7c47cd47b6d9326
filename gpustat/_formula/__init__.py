"""Formulas. This is the only package that uses formulaic.

A formula is a sum of terms, and a term is a product of variables such as ``log(age)``. `syntax`
parses the formula, `variable` evaluates each variable on a table, and `coding` makes the columns
of X from the values. As in formulaic, a *factor* is any multiplicand of a term, numeric or not. A
variable whose values are levels is *categorical*.

These modules import pandas, so other packages import them only when a formula is used.

Write ``import formulaic``, and never ``from formulaic.x import y``. Python locks a submodule before
it imports the parent, so two threads that begin with different submodules can deadlock.
"""

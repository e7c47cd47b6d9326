"""The package's warning classes."""


class ConvergenceWarning(UserWarning):
    """A fit did not converge, or a sampler's draws should not be trusted as they are."""


class SeparationWarning(ConvergenceWarning):
    """Some columns predict the outcome perfectly, so their estimates are infinite."""


class DataWarning(UserWarning):
    """Part of the data could not be used, such as an aliased column."""

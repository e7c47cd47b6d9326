"""Type aliases for Dask's classes. Dask is optional, so they are not imported at run time."""

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import dask.array as da
    import dask.dataframe as dd
    import dask.delayed
    import distributed

Client: TypeAlias = "distributed.Client"
Future: TypeAlias = "distributed.Future"
Delayed: TypeAlias = "dask.delayed.Delayed"
DaskArray: TypeAlias = "da.Array"
DaskFrame: TypeAlias = "dd.DataFrame"
DaskCollection: TypeAlias = "da.Array | dd.DataFrame | dd.Series"

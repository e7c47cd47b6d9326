"""The types of areas' ids and of the pandas indexes that are matched to them."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

Label: TypeAlias = Hashable  # an area's id, or any other entry of an index
Index: TypeAlias = "pd.Index[Any]"  # whose entries may be of any type

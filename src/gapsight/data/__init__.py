"""Images, with their labels and masks."""

from gapsight.core.sample import Sample, Unreadable
from gapsight.data.base import Data
from gapsight.data.spec import DataField as DataField
from gapsight.data.spec import DataSpec, load_data
from gapsight.data.spec import resolve_data as resolve_data

__all__ = ["Data", "DataSpec", "Sample", "Unreadable", "load_data"]

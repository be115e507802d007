"""One clock, one memory budget and one pool of threads for all work."""

from svmcli.runtime.control import Control, Progress, quietly
from svmcli.runtime.limits import available_cores, available_memory
from svmcli.runtime.threads import bands

__all__ = ["Control", "Progress", "available_cores", "available_memory", "bands", "quietly"]

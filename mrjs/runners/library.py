"""mrjob, imported quickly and quietly."""

import logging
import sys
import warnings

# mrjob wants distutils for one version comparison. Where setuptools has put its own in the way,
# importing that takes longer than all the rest of mrjob.
_shims = [finder for finder in sys.meta_path if type(finder).__name__ == "DistutilsMetaFinder"]
for _shim in _shims:
    sys.meta_path.remove(_shim)
_had_distutils = "distutils" in sys.modules
try:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        from mrjob.job import MRJob
        from mrjob.protocol import BytesProtocol
        from mrjob.sim import SimMRJobRunner
        from mrjob.step import MRStep
finally:
    sys.meta_path[:0] = _shims
    if _shims and not _had_distutils:
        # setuptools objects to finding another distutils loaded.
        for _name in [name for name in sys.modules if name.split(".")[0] == "distutils"]:
            del sys.modules[_name]

logging.getLogger("mrjob").addHandler(logging.NullHandler())
logging.getLogger("mrjob").propagate = False

__all__ = ["BytesProtocol", "MRJob", "MRStep", "SimMRJobRunner"]

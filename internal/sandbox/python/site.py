# The end of the sitecustomize module that swarm puts on PYTHONPATH. Python's own, if it has one, still runs.
import os
import sys

sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
this = sys.modules.pop(__name__)
try:
    import sitecustomize
except ImportError:
    sys.modules[__name__] = this

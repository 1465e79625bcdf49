# Describes this Python if an editable install of its own names the checkout, which is the argument.
import glob
import json
import os
import site
import sys

folders = site.getsitepackages()
installs = [name for folder in folders for kind in ("*.pth", "*editable*.py") for name in glob.glob(os.path.join(glob.escape(folder), kind))]
if any(os.fsencode(sys.argv[1]) in open(name, "rb").read() for name in installs):
    print(json.dumps({
        "Program": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
        "Version": "%d.%d%s" % (*sys.version_info[:2], "t" if "t" in sys.abiflags else ""),
        "Own": [folder for folder in folders if sys.prefix != sys.base_prefix and folder.startswith(sys.prefix + "/")],
        "System": sys.base_prefix in site.PREFIXES,
    }))

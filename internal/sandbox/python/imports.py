# An import that would come from the user's checkout comes from the worktree.
# swarm puts a line before this one that sets CHECKOUT and WORKTREE.
import sys


def moved(path):
    inside = (path + "/").startswith(CHECKOUT + "/") and not (path + "/").startswith(WORKTREE + "/")
    installed = (sys.prefix + "/").startswith(CHECKOUT + "/") and (path + "/").startswith(sys.prefix + "/")
    return WORKTREE + path[len(CHECKOUT):] if inside and not installed else path


class Finder:
    """Corrects the answers of the finders that editable installs add."""

    @classmethod
    def find_spec(cls, name, path=None, target=None):
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1:]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            if spec.origin and moved(spec.origin) != spec.origin:
                from importlib.util import spec_from_file_location

                return spec_from_file_location(name, moved(spec.origin))
            folders = list(spec.submodule_search_locations or ())
            if any(moved(folder) != folder for folder in folders):
                spec.submodule_search_locations = [moved(folder) for folder in folders]
            return spec
        return None


sys.path[:] = [moved(path) for path in sys.path]
if sys.version_info[0] > 2:
    sys.meta_path.insert(0, Finder)

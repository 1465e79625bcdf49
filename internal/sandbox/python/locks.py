# multiprocessing keeps its locks in /dev/shm, which Landlock could allow only
# whole, with the memory of the user's other programs. These are files in TMPDIR.
try:
    import _multiprocessing

    class SemLock(_multiprocessing.SemLock):
        @property
        def handle(self):  # what another process is sent, to rebuild the lock from
            return self.path

        def __new__(cls, kind, value, maxvalue, name, unlink):
            import ctypes
            import os
            import tempfile

            fd, path = tempfile.mkstemp(prefix="lock-")
            os.write(fd, bytes(64))
            os.close(fd)
            self = cls._rebuild(path, kind, maxvalue, None)
            ctypes.CDLL(None).sem_init(ctypes.c_void_p(self.address), 1, value)
            return self

        @classmethod
        def _rebuild(cls, path, kind, maxvalue, name):
            import ctypes

            mmap = ctypes.CDLL(None).mmap  # Python's own would keep a file open for each lock
            mmap.restype = ctypes.c_void_p
            with open(path, "r+b") as file:
                address = mmap(None, ctypes.c_size_t(64), 3, 1, file.fileno(), ctypes.c_long(0))  # read, write; shared
            self = super()._rebuild(address, kind, maxvalue, None)
            self.path, self.address = path, address
            return self

    _multiprocessing.SemLock = SemLock
except (ImportError, AttributeError, TypeError):
    pass

"""What Convoy raises. Each is also the built-in exception that a script would expect."""


class Error(Exception):
    """The base of Convoy's errors."""


class InvalidArgument(Error, ValueError):
    """A shape, array, name or option is wrong."""


class Unsupported(Error, NotImplementedError):
    """Keras has this layer, argument or value, and Convoy does not."""


class FileError(Error, OSError):
    """A file is missing or damaged, or cannot be written or downloaded."""


class DeviceError(Error, RuntimeError):
    """A device failed, or ran out of memory."""


class NoGpu(Error, RuntimeError):
    """A GPU was required and none works. The message has the diagnosis."""


class Diverged(Error, ArithmeticError):
    """The loss or the weights stopped being finite."""


class OutOfMemory(Error, MemoryError):
    """The host ran out of memory."""

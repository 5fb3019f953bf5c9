"""The exceptions. Each message names the cause and, where there is one, the remedy."""


class Error(Exception):
    """Any failure: of the GPU, of a writer, or one of those below."""


class InvalidError(Error, ValueError):
    """An argument or a setting is wrong."""


class NoMemoryError(Error, MemoryError):
    """There is no room on the GPU or the host."""


class NotFoundError(Error):
    """A GPU, a library or a writer is missing."""


class DeniedError(Error, PermissionError):
    """The channel is another user's."""


class PeerError(Error):
    """The writer broke off, or broke the protocol."""


class RingFullError(Error):
    """Frames that do not match fill the ring, so no match can come."""


class BudgetError(Error):
    """The program keeps more frames than `max_held`."""


class ReleasedError(Error, ValueError):
    """The frame has been released, or the reader, writer or device set closed."""


class TimedOutError(Error, TimeoutError):
    """The time is up."""


class EndedError(Error, EOFError):
    """No more frames will come, or no reader wants any."""


# In the order of GstCudaRingError
BY_CODE: tuple[type[Exception], ...] = (
    Error,
    InvalidError,
    Error,
    NoMemoryError,
    NotFoundError,
    DeniedError,
    PeerError,
    RingFullError,
    BudgetError,
    ReleasedError,
    TimedOutError,
    EndedError,
    BufferError,
)

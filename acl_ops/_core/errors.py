"""The library's own exception."""


class BackendError(RuntimeError):
    """A back end is missing, or cannot do the job it was given."""

    __module__ = "acl_ops"

"""The error that users are meant to read."""


class KinerigError(Exception):
    """One sentence that names the cause. The command line and the panel show it as it is."""

"""The error that users are meant to read."""

import errno

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
HELD_OPEN = (5, 32)  # Windows' codes for a file that cannot be replaced


class KinerigError(Exception):
    """One sentence that names the cause. The command line and the panel show it as it is."""


def sentence_for(error: KinerigError | OSError) -> str:
    if isinstance(error, KinerigError):
        return str(error)
    path = error.filename2 or error.filename  # of a rename, the name that the user knows
    if error.errno in DISK_FULL:
        return f"The disk is full{f' at {path}' if path else ''}: free some space and run this again."
    reason = error.strerror or str(error)
    if getattr(error, "winerror", None) in HELD_OPEN:
        reason += ", perhaps because another program has it open"
    return f"{path}: {reason}." if path else f"{reason}."

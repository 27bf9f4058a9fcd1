"""The errors that Softgate raises on purpose."""


class SoftgateError(Exception):
    """The base class of Softgate's errors. The message is complete: show it without a traceback."""


class InputError(SoftgateError):
    """A log, a setting or an argument is wrong. The message names the place, the cause and the remedy."""


class BundleError(InputError):
    """A bundle is missing, damaged, or in a format that this version of Softgate cannot read."""


class ReleaseError(InputError):
    """A release cannot be fetched, or may not run on this robot. The release in use is not affected."""

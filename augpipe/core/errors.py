"""Putting the transform and the field at the head of an error message."""


class Refusal(ValueError):
    """A ValueError that already says where it happened."""


def located(error: ValueError, field: str, transform: str | None = None) -> ValueError:
    if isinstance(error, Refusal):
        return Refusal(*error.args)
    return Refusal(f"{transform} on {field}: {error}" if transform else f"{field}: {error}")

"""Errors that start with the transform and the field."""

AFTER_NORMALIZE = "it needs the value range, which Normalize has removed. Move it before Normalize."
AFTER_CHANNELS_FIRST = "it comes after ChannelsFirst, which must be last. Move it before that."
MIRROR_AT_SCALE = (
    "border='mirror' reflects at the center of the outermost pixel, which is elsewhere in a field "
    "with a scale. Use border='reflect'."
)
UNPLANNED = (
    "A transform that changes the dtype or the channels, such as ToFloat, belongs in the Compose "
    "itself. If a draw returns it, batches and Dataset.map cannot know the output beforehand."
)
UNEQUAL_SIZES = (
    "the samples of a batch must end at one size. End with a transform that fixes it, such as "
    "Resize or RandomCrop with p=1, or map before batching."
)


class Refusal(ValueError):
    """A ValueError whose message already names the transform or the field."""

    row: int | None = None
    """The sample of the batch that it is about, if it is about one."""
    transform: str | None = None
    field: str | None = None


def located(
    error: ValueError, field: str, transform: str | None = None, row: int | None = None
) -> Refusal:
    if isinstance(error, Refusal):
        result, row = Refusal(*error.args), row if error.row is None else error.row
        transform, field = error.transform, error.field or field
    else:
        result = Refusal(f"{transform} on {field}: {error}" if transform else f"{field}: {error}")
    result.row, result.transform, result.field = row, transform, field
    return result


class AugpipeWarning(UserWarning):
    """Warns that a sample or a label was left out, as by `Decode(errors="skip")`."""

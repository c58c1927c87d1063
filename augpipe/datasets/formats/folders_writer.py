"""Writing a folder for each class, or images beside their masks."""

import os
from pathlib import Path

from augpipe.datasets import notes, preparing
from augpipe.datasets.output_folder import UniqueNames, safe
from augpipe.datasets.written import Opening, Writer


class FoldersWriter(Writer[None]):
    """Images without labels go straight into the folder."""

    format, needs, holds = "folders", (), ("label",)

    def prepare(self) -> None:
        self._labels = self.source.table.values["label"] if "label" in self.fields else None
        if self._labels is not None and self._labels.ndim > 1:
            raise ValueError("the format 'folders' cannot hold several classes for an image.")
        names = UniqueNames()
        names.take("", notes.NAME)
        self._names = [names.take("", safe(name)) for name in self.source.classes]
        self._folders = [os.path.join(self.split, name) for name in self._names]

    def folders(self) -> list[str]:
        """An empty class gets a folder too, so that other tools give all splits the same labels."""
        return [self.split] if self._labels is None else self._folders

    def image_folder(self, row: int) -> str:
        return self.split if self._labels is None else self._folders[self._labels[row]]

    def finish(self, root: Path, entries: list[None]) -> Opening:
        if self._labels is None:
            return Opening("images", (root / self.split,), {})
        notes.write(root / self.split, {"classes": self.source.classes, "folders": self._names})
        return Opening("folders", (root / self.split,), {})


class PairsWriter(Writer[None]):
    format, needs = "pairs", ("mask",)

    def prepare(self) -> None:
        if (mask := preparing.mask_of(self.fields["mask"])) is None:
            raise ValueError(f"the format 'pairs' holds masks of ids, not {self.fields['mask']}.")
        self._fill = preparing.fill_of(mask)

    def folders(self) -> list[str]:
        return [os.path.join(self.split, name) for name in ("images", "masks")]

    def finish(self, root: Path, entries: list[None]) -> Opening:
        notes.write(root / self.split, {"classes": self.source.classes, "fill": self._fill})
        return Opening("pairs", tuple(root / each for each in self.folders()), {})

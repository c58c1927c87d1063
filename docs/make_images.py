"""Make the images of the manual's pages by running their programs.

`python docs/make_images.py` does every page that shows an image, and
`python docs/make_images.py detection pose` only those two.
"""

import sys
import tempfile
from pathlib import Path

import pages
import PIL.Image

_LARGEST = (1200, 900)

if __name__ == "__main__":
    names = sys.argv[1:]
    if unknown := set(names) - {page.stem for page in pages.PAGES}:
        sys.exit(f"There is no page called {', '.join(sorted(unknown))}.")
    for page in pages.PAGES:
        illustrated = any(link.endswith(".jpg") for link in pages.links(page))
        if page.stem in names or (illustrated and not names):
            with tempfile.TemporaryDirectory() as folder:
                for path, made in pages.run(page, Path(folder)).items():
                    image = PIL.Image.open(made).convert("RGB")
                    image.thumbnail(_LARGEST, PIL.Image.Resampling.LANCZOS)
                    image.save(path, quality=75, subsampling=0, optimize=True)
                    print(pages.name(path))

"""An HTML document that notebooks display and people save."""

import html
import os
from dataclasses import dataclass
from pathlib import Path

from nsl_nodenet.storage import atomic_file


@dataclass(frozen=True, repr=False)
class Page:
    html: str

    def save(self, path: str | os.PathLike[str]) -> Path:
        with atomic_file(path) as staged:
            staged.write_text(self.html, encoding="utf-8")
        return Path(path)

    def _repr_html_(self) -> str:
        """The sandbox keeps the page's styles out of the notebook, and lets no script run."""
        return (
            f'<iframe sandbox srcdoc="{html.escape(self.html)}" title="Report" '
            'style="width: 100%; height: 720px; border: 0; background: white"></iframe>'
        )

    def __repr__(self) -> str:
        return "<HTML page: display it in a notebook, or call .save(path)>"

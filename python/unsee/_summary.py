"""What a fit says about itself."""

import html
import json
from typing import Any


class Summary(dict[str, Any]):
    """The contents of `summary.json`. It prints as the command line's text, and shows any report in Jupyter."""

    text: str
    report: str | None
    """The HTML page, if there is one."""

    @classmethod
    def _of(cls, contents: str, text: str, report: str | None) -> "Summary":
        summary = cls(json.loads(contents))
        summary.text, summary.report = text, report
        return summary

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        if self.report is None:
            return f"<pre>{html.escape(self.text)}</pre>"
        look = 'sandbox="allow-scripts allow-downloads" style="width: 100%; height: 48rem; border: 0"'
        return f'<iframe {look} srcdoc="{html.escape(self.report)}"></iframe>'

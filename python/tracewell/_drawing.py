"""Pictures that the program drew, shown in a notebook."""

import html
import re

# The drawing keeps its zoom in the page's address, which a frame with no origin may not change.
FRAME_HEAD = (
    '<!doctype html><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'\">"
    "<script>history.replaceState = () => {}</script>"
    "<style>body { margin: 0 } body > svg { display: block; width: 100% }</style><body>"
)
TALLEST_FRAME_PIXELS = 900


class Drawing:
    """A picture. `svg` is the text of its file."""

    def __init__(self, svg: str, notes: tuple[str, ...] = ()) -> None:
        self.svg = svg
        self.notes = notes
        """What the program said beside the answer."""

    def __repr__(self) -> str:
        return f"<tracewell.{type(self).__name__}>"

    def _repr_svg_(self) -> str:
        return self.svg[self.svg.index("<svg") :]


class FlameGraph(Drawing):
    """Where a notebook runs scripts, a click zooms in. Its frame cannot reach the notebook or the network."""

    def _repr_html_(self) -> str:
        svg = self._repr_svg_()
        height = re.search(r' height="(\d+)"', svg)
        pixels = min(int(height[1]) + 8, TALLEST_FRAME_PIXELS) if height else TALLEST_FRAME_PIXELS
        # The roots are at the bottom, so a tall graph starts there.
        page = f"{FRAME_HEAD}{svg}<script>scrollTo(0, document.body.scrollHeight)</script>"
        return (
            f'<iframe sandbox="allow-scripts allow-modals" title="Flame graph" srcdoc="{html.escape(page)}" '
            f'style="width: 100%; height: {pixels}px; border: 0"></iframe>'
        )

"""At a journal's two widths, all of a figure's text is on the page and none of it touches other text."""

from itertools import combinations

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from geovista.maps.attention import AttentionView
from geovista.maps.effects import EffectsView
from geovista.maps.embeddings import EmbeddingView
from geovista.maps.reconstruction import ReconstructionView
from geovista.maps.ring_attention import RingAttentionView

VIEWS = {
    "attention": (AttentionView, {"is_stretched": True}),
    "reconstruction": (ReconstructionView, {"band": "band_0"}),
    "components": (EmbeddingView, {}),
    "similar": (EmbeddingView, {"show": "similar"}),
    "residual": (EmbeddingView, {"show": "residual"}),
    "rings": (RingAttentionView, {}),
    "effects": (EffectsView, {}),
}


@pytest.mark.parametrize("width", [3.5, 7])
@pytest.mark.parametrize("name", VIEWS)
def test_text_stays_apart_and_on_the_page(mapped, ringed, name, width):
    kind, settings = VIEWS[name]
    figure = kind(mapped if kind.suits(mapped) else ringed, **settings).figure(width)
    FigureCanvasAgg(figure).draw()
    texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
    boxes = [(text.get_text(), text.get_window_extent().padded(-0.5)) for text in texts]
    assert len(boxes) > 8
    assert [(a, b) for (a, box), (b, other) in combinations(boxes, 2) if box.overlaps(other)] == []
    assert [text for text, box in boxes if figure.bbox.count_contains(box.corners()) < 4] == []

"""Check a built site: python scripts/check_links.py _docs

Every link, anchor and picture must lead somewhere, no page may load anything from another host, every picture must have
alt text, and a page's closing "Next:" link must lead to the page that follows it in the sidebar.
"""

import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    """The anchors that a page defines and the addresses that it refers to."""

    def __init__(self, path):
        super().__init__()
        self.path, self.anchors, self.links, self.loaded, self.undescribed = path, {""}, set(), set(), []
        self.next_in_text = self.next_in_sidebar = None
        self.last_text = self.last_classes = ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_data(self, data):
        self.last_text = data

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.anchors.add(attrs.get("id"))
        if address := attrs.get("src") or attrs.get("href"):
            (self.links if tag == "a" else self.loaded).add(address)
        if tag == "img" and not attrs.get("alt"):
            self.undescribed.append(address[:80])
        if tag == "a" and self.last_text.rstrip().endswith("Next:"):
            self.next_in_text = self.target(address)
        if tag == "a" and "nav-page-next" in self.last_classes:
            self.next_in_sidebar = self.target(address)
        self.last_text, self.last_classes = "", attrs.get("class") or ""

    def target(self, address):
        path = (self.path.parent / unquote(urlsplit(address).path or self.path.name)).resolve()
        return path / "index.html" if path.is_dir() else path


def faults_of(page, pages):
    for address in sorted(page.links | page.loaded):
        url = urlsplit(address)
        if url.netloc and address in page.loaded:
            yield f"loads {address} from another host"
        elif url.scheme or url.netloc:
            if url.hostname == "example.org":
                yield f"links to {address}, the placeholder in pyproject.toml"
        elif not (target := page.target(address)).is_file():
            yield f"links to {address}, which does not exist"
        elif target in pages and unquote(url.fragment) not in pages[target].anchors:
            yield f"links to {address}, a page that lacks this anchor"
    for address in page.undescribed:
        yield f"shows {address} with no alt text; add '#| fig-alt: ...' to its cell"
    if page.next_in_text and page.next_in_text != page.next_in_sidebar:
        following = page.next_in_sidebar.stem if page.next_in_sidebar else "no page"
        yield f"names {page.next_in_text.stem} as next, but {following} follows it in the sidebar"


def faults(site):
    pages = {path: Page(path) for path in sorted(site.resolve().rglob("*.html"))}
    if not pages:
        yield f"{site} holds no page"
    for path, page in pages.items():
        yield from (f"{path.relative_to(site.resolve())} {fault}" for fault in faults_of(page, pages))


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1])))
    print(*found, f"{len(found)} faults", sep="\n")
    sys.exit(bool(found))

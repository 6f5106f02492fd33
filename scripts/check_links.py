"""Check that every link, anchor and picture within a built site leads somewhere: python scripts/check_links.py _docs"""

import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    """The anchors that a page defines and the addresses that it refers to."""

    def __init__(self, path):
        super().__init__()
        self.anchors, self.addresses = {""}, set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.anchors.update(value for name, value in attrs if name == "id")
        self.addresses.update(value for name, value in attrs if name in ("href", "src") and value)


def broken_links(site):
    pages = {path: Page(path) for path in site.resolve().rglob("*.html")}
    if not pages:
        yield f"{site} holds no page"
    for path, page in sorted(pages.items()):
        for address in sorted(page.addresses):
            url = urlsplit(address)
            if url.scheme or url.netloc:
                is_whole = url.hostname != "example.org"  # the placeholder in pyproject.toml
            else:
                target = (path.parent / unquote(url.path or path.name)).resolve()
                target = target / "index.html" if target.is_dir() else target
                is_whole = unquote(url.fragment) in pages[target].anchors if target in pages else target.is_file()
            if not is_whole:
                yield f"{path.relative_to(site.resolve())}: {address}"


if __name__ == "__main__":
    broken = list(broken_links(Path(sys.argv[1])))
    print(*broken, f"{len(broken)} broken links", sep="\n")
    sys.exit(bool(broken))

project:
  output-dir: _docs

website:
  title: "geovista"
  site-url: "/"
  description: "One embedding per polygon, learned from a raster and a table over the same ground"
  repo-branch: main
  repo-url: "https://example.org/geovista/geovista"

format-links:
  - html
  - format: commonmark
    text: Markdown

# Quarto reads this file through the link nbs/_quarto.yml. nbdev.yml is written from pyproject.toml.
metadata-files: [nbdev.yml]

project:
  type: website

format:
  html:
    code-overflow: wrap
    css: styles.css
    toc: true
    html-math-method: mathml # needs no script from the network
    grid:
      sidebar-width: 300px
      body-width: 1000px # a line of code is up to 120 characters

website:
  page-navigation: true
  sidebar:
    style: docked
    search: true
    collapse-level: 1
    contents:
      - text: Overview
        href: index.ipynb
      - section: Course
        contents: tutorials/*.ipynb
      - results.ipynb
      - speed.ipynb
      - reference.ipynb
      - cli.ipynb
      - section: Data
        contents: data/*.ipynb
      - section: Model
        contents: model/*.ipynb
      - section: Training
        contents: training/*.ipynb
      - section: Inference
        contents: inference/*.ipynb
      - section: Evaluation
        contents: evaluation/*.ipynb
      - section: Maps
        contents: maps/*.ipynb
      - section: Sources
        contents: sources/*.ipynb
      - section: Fronts and plumbing
        contents: [api.ipynb, commands.ipynb, arguments.ipynb, demo.ipynb, 00_storage.ipynb, 01_memory.ipynb, docs.ipynb]

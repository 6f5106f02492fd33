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
      sidebar-width: 250px
      margin-width: 200px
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
      - section: Command line
        contents: cli/*.ipynb
      - section: The paper's model
        contents: model/*.ipynb
      - section: Batches
        contents: batches/*.ipynb
      - section: Recipes
        contents: recipes/*.ipynb
      - section: Training
        contents: training/*.ipynb
      - section: Inference
        contents: inference/*.ipynb
      - api.ipynb
      - section: Evaluation
        contents: evaluation/*.ipynb
      - section: Answers
        contents: answers/*.ipynb
      - section: Maps
        contents: maps/*.ipynb
      - section: Data
        contents: data/*.ipynb
      - section: Reading rasters
        contents: data/rasters/*.ipynb
      - section: Reading tables
        contents: data/tables/*.ipynb
      - section: Sources
        contents: sources/*.ipynb
      - section: Kernels
        contents: kernels/*.ipynb
      - section: Plumbing
        contents: [00_arrays.ipynb, 01_storage.ipynb, 02_memory.ipynb, 03_threads.ipynb, docs.ipynb]

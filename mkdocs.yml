site_name: kinlearn
theme:
  font: false
nav:
  - Home: index.md
  - Installing: install.md
  - From first labels to a service: loop-tutorial.md
  - How far to trust it: trust.md
  - Labels:
      - Tutorial: multilabel-tutorial.md
      - Method: multilabel-methods.md
      - Benchmarks: multilabel-benchmarks.md
      - The pretrained encoder: encoder.md
      - Tables: tables.md
      - Your own taxonomy: taxonomies.md
      - Thousands of labels: many-labels.md
      - The published method: published.md
  - Distances:
      - Tutorial: metric-tutorial.md
      - Method: metric-methods.md
      - Benchmarks: metric-benchmarks.md
      - Similar rows: similar-rows.md
      - From metric-learn: from-metric-learn.md
  - Reference:
      - Commands: commands.md
      - Python: api.md
      - Reports and comparisons: report.md
      - Input formats: formats.md
      - Model file: model-file.md
      - Clusters: cluster.md
      - Speed and memory: speed.md
      - Benchmark data: benchmark-data.md
  - Architecture: architecture.md
markdown_extensions:
  - pymdownx.superfences
validation:
  omitted_files: warn
  links:
    anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            heading_level: 3
            inherited_members: true
            filters: ["!^_", "!_state$"]
            show_root_heading: true
            show_source: false

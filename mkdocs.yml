site_name: graphlearn
site_dir: build/site
use_directory_urls: false
strict: true
theme: readthedocs
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Start:
      - index.md
      - spreadsheet.md
      - recipes.md
  - Predict a column:
      - tables.md
      - studies.md
      - survival.md
      - evaluation.md
  - Predict anything:
      - graphs.md
      - networks.md
      - related.md
      - sets.md
      - sequences.md
      - pairs.md
      - kernels.md
  - Fill gaps:
      - filling.md
      - imputation.md
  - Look up:
      - command-line.md
      - files.md
      - formats.md
      - scale.md
      - api.md
      - benchmarks.md
  - Methods:
      - methods-networks.md
      - methods-additive.md
      - methods-svm.md
      - architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            inherited_members: true
            filters: ["!^_"]
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_signature_annotations: false
            heading_level: 3

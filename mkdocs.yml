site_name: fastfs
site_description: Fast feature selection, differential expression and marker genes for Python
use_directory_urls: false
exclude_docs: "*.py*"

theme:
  name: readthedocs
  highlightjs: false

nav:
  - Overview: index.md
  - Guides:
      - gene-expression.md
      - single-cells.md
      - text.md
      - selection.md
      - migrating.md
  - Topics:
      - ranking.md
      - scores.md
      - p-values.md
      - gene-sets.md
      - audit.md
      - command-line.md
      - formats.md
      - large-files.md
      - dask.md
      - preparing.md
      - pipelines.md
      - subsets.md
      - evaluation.md
      - extraction.md
      - plots.md
      - classical.md
  - Reference:
      - api.md
      - speed.md
      - limits.md
  - Development:
      - architecture.md
      - contributing.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - toc:
      permalink: false
  - pymdownx.superfences:
      relaxed_headers: true  # for fences such as `python no-run`

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [dataclasses, docs/shared_entries.py]
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            inherited_members: true
            filters:
              - "!^_"
              # These serve fastfs's own packages.
              - "!^(feature_indices|likely_scale|spread_codes|only_best|best|first_picks|merit|leading_score|names_of|add_notes|of|unscaled|held|place)$"
              - "!^with_(library_sizes|matrix|names|scale|unranked|warning)$"

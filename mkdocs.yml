site_name: Shoal
site_dir: build/site
strict: true
use_directory_urls: false # So that the pages open from a folder, with no server.

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [apps/python]
          options:
            heading_level: 3
            show_root_heading: true
            inherited_members: true
            filters: ["!^_"]
            show_bases: false
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

nav:
  - Start:
      - index.md
      - install.md
      - concepts.md
      - benchmarks.md
      - accuracy.md
  - Tutorials:
      - tutorials/pyg.md
      - tutorials/database.md
      - tutorials/live.md
      - tutorials/cluster.md
  - How-to and reference:
      - Get data in:
          - loading.md
          - text-files.md
          - formats.md
          - dates.md
          - tables.md
          - backups.md
      - Work with a graph:
          - python.md
          - looking.md
          - live.md
          - commands.md
      - Train:
          - sampling.md
          - loaders.md
          - pyg.md
          - samplers.md
          - features.md
          - large-graphs.md
          - metrics.md
      - Compute for every node:
          - inference.md
          - propagation.md
          - jobs.md
          - matrices.md
          - devices.md
      - Run a cluster:
          - cluster.md
          - security.md
          - failures.md
          - etcd.md
          - engines.md
          - monitoring.md
          - scenarios.md
      - Look something up:
          - reference/shoal.md
          - reference/pyg.md
          - reference/ray.md
          - errors.md
          - paddle.md
  - Internals:
      - architecture.md
      - storage.md
      - protocol.md

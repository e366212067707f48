site_name: cudnn-gen
site_description: Complete, typed Python bindings for NVIDIA cuDNN
site_dir: build/site
strict: true
exclude_docs: /_site/
hooks: [docs/_site/pages.py]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight, toc.follow]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}

markdown_extensions:
  - admonition
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., generated]
          options:
            docstring_section_style: list
            extensions: [docs/_site/shared_arguments.py]
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            preload_modules: [cudnn_bindings]
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
            show_symbol_type_toc: true
            signature_crossrefs: true

# docs/_site/pages.py makes index.md from the README, and adds the reference.
nav:
  - Home: index.md
  - Operations: [operations.md, attention.md, layers.md, fuse.md, rnn.md, compiling.md, cupy.md]
  - Frameworks: [pytorch.md, jax.md]
  - Bindings: [bindings.md, loading.md]
  - Upgrading cuDNN: [diff.md, scan.md, scan-binaries.md, scan-ci.md]
  - The generator: [sources.md, overlays.md, new-release.md]
  - About: [limits.md, performance.md, development.md]

# The whole project is scanned, not the commit's files: a use may depend on a macro in a header that
# the commit does not touch, and a changed header may expose a use elsewhere.
- id: cudnn-gen-scan
  name: cudnn-gen scan
  description: Find what a cuDNN release breaks in the files that git tracks.
  language: python
  entry: cudnn-gen scan --tracked .
  args: [--to, latest]
  pass_filenames: false
  files: >-
    (?ix)\.(
    c|cc|cp|cpp|cxx|c\+\+|cu|hip|mu|m|mm|cppm|ccm|cxxm|ixx
    |h|hh|hp|hpp|hxx|h\+\+|cuh|cuinc|muh|icc|inc|inl|ipp|tpp|tcc|txx|hin
    |go|rs|jl|pyx|pxd|pxi|py|pyi|pyw
    )(\.(in|cmake|cmakein|meson|tpl|tmpl|template|j2|jinja2?)){0,2}$

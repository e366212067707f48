# Every later cudnn-gen must read this file as it is.
format: 1
words:
  size_a: shape
functions:
  cudnnSetToySize:
    name: resize_toy
    method: resize
    parameters:
      sizeA: {role: array, length: n, at_least: 1}
      options: {flags: ToyOption}
  cudnnGetToy*:
    parameters:
      room: {role: computed, value: 10 - 2}
      colour n: out
      sizeA: {role: out_array, capacity: room, length: n}
  cudnnPaintToy:
    parameters:
      x: &optional {role: device, nullable: true}
      y: *optional
structs:
  cudnnToyView_t:
    name: View
    fields:
      ptr: {role: device, name: address}
enums:
  cudnnColour_t:
    name: Shade
    prefixes: [CUDNN_COLOUR_]
    sentinels: CUDNN_COLOUR_COUNT
    members: {CUDNN_COLOUR_DEEP: DARK}
flags:
  ToyOption: {macros: CUDNN_TOY_*, prefixes: CUDNN_TOY_}
handles:
  cudnnToy_t: {name: Toy, getter: cudnnGetToySize}
backend:
  CUDNN_BACKEND_TENSOR_DESCRIPTOR:
    attributes:
      DIMENSIONS: {type: "INT64[]", name: shape, access: both}
backend_types:
  DATA_TYPE: cudnnDataType_t
replacements:
  cudnnPaintToy: {use: none, note: Toys come painted.}

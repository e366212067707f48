# Tensor descriptors, and the operations on whole tensors.
format: 1

handles:
  cudnnTensorDescriptor_t:
    doc: The shape, strides and element type of an array, without its memory. Most calls take one
      beside each device array. Fill it in with `set_nd` or `set_4d` before use.
  cudnnTensorTransformDescriptor_t:
    doc: The settings of a layout change that reorders, pads or folds a tensor.
      `transform_tensor_ex` and `transform_filter` carry it out.
  cudnnOpTensorDescriptor_t:
    doc: The settings of the elementwise operation that `op_tensor` applies.
  cudnnReduceTensorDescriptor_t:
    doc: The settings of a reduction, such as a sum or a maximum, that `reduce_tensor` runs.

enums:
  cudnnDataType_t:
    doc: The type of a tensor's elements, or the type in which an operation computes. Members such
      as `INT8x4` pack several channels into each element.
  cudnnTensorFormat_t:
    doc: The order of a packed tensor's axes in memory. `NCHW` is channels first, `NHWC` is channels
      last, and `NCHW_VECT_C` groups the channels into short vectors for the packed integer types.
  cudnnFoldingDirection_t:
    doc: Whether a transform moves blocks of the spatial axes into the channels, or back out.
      Folding turns a strided convolution into one with a stride of 1.
  cudnnOpTensorOp_t:
    doc: The elementwise operation of `op_tensor`. `SQRT` and `NOT` use only the first input.
  cudnnReduceTensorOp_t:
    doc: How a reduction combines values. `AMAX` is the largest absolute value, `NORM1` and `NORM2`
      are the L1 and L2 norms, and `MUL_NO_ZEROS` is a product that skips zeros.
  cudnnReduceTensorIndices_t:
    doc: Whether a minimum or maximum reduction also writes where it found each value.
  cudnnIndicesType_t:
    doc: The width of the unsigned integers in which a reduction writes positions.

functions:
  cudnn*Tensor*:
    parameters:
      tensorDesc: {doc: The tensor descriptor.}
      format: {doc: The order of the axes in memory.}
      n: {doc: The batch size.}
      c: {doc: The number of channels.}
      h: {doc: The height.}
      w: {doc: The width.}
      nStride: {doc: "The step between images, in elements."}
      cStride: {doc: "The step between channels, in elements."}
      hStride: {doc: "The step between rows, in elements."}
      wStride: {doc: "The step between columns, in elements."}
      dimA: {doc: "The size of each axis: the batch, the channels, then the spatial axes."}
      strideA: {doc: "The step along each axis, in elements."}
  cudnn*Transform*:
    parameters:
      transformDesc transDesc: {doc: The settings of the layout change.}
      destFormat: {doc: The order of the destination's axes in memory.}
      padBeforeA: {doc: The zeros to add at the start of each axis.}
      padAfterA: {doc: The zeros to add at the end of each axis.}
      foldA: {doc: The factor by which each spatial axis is folded.}
      direction: {doc: Whether to fold or to unfold.}
  cudnn*OpTensor* cudnn*Reduc* cudnnAddTensor:
    parameters:
      opTensorDesc: {doc: The settings of the elementwise operation.}
      opTensorOp reduceTensorOp: {doc: The operation.}
      "*CompType": {doc: The type in which to compute.}
      reduceTensorDesc: {doc: The settings of the reduction.}
      reduceTensorIndices: {doc: Whether the positions of minima or maxima are written too.}
      reduceTensorIndicesType: {doc: The integer type of those positions.}
      aDesc: {doc: The layout of the input `a`.}
      cDesc: {doc: The layout of the output `c`.}
      A: {doc: The input.}
      C: {doc: The output.}
  cudnnCreateTensorDescriptor:
    doc: Make a blank tensor descriptor, as `TensorDescriptor()` does.
  cudnnDestroyTensorDescriptor:
    doc: Free a tensor descriptor, as its `close` does. The array that it describes is untouched.
  cudnnSetTensor4dDescriptor:
    doc: Describe a packed batch of images by its four sizes and its memory order. The sizes are
      always given as n, c, h, w, whatever the order in memory.
  cudnnSetTensor4dDescriptorEx:
    doc: Describe a batch of images with a stride for each axis. Use it for a view with gaps, such
      as a slice of a larger array.
  cudnnGetTensor4dDescriptor:
    doc: Read back the type, sizes and strides of a tensor with four axes.
  cudnnSetTensorNdDescriptor:
    doc: Describe an array of any rank by its sizes and strides. Most operations want at least four
      axes, so add axes of size 1 to a smaller array.
  cudnnSetTensorNdDescriptorEx:
    doc: Describe a packed array of any rank by its memory order, and let cuDNN work out the
      strides.
  cudnnGetTensorNdDescriptor:
    doc: Read back the type, sizes and strides of a tensor of any rank.
  cudnnGetTensorSizeInBytes:
    doc: Return how many bytes to allocate for the array that a tensor descriptor describes.
  cudnnCreateTensorTransformDescriptor:
    doc: Make blank settings for a layout change, as `TensorTransformDescriptor()` does.
  cudnnDestroyTensorTransformDescriptor:
    doc: Free the settings of a layout change, as their `close` does.
  cudnnSetTensorTransformDescriptor:
    doc: Define a layout change by its target memory order, its padding and its folding.
    parameters:
      nbDims: {doc: The rank of the tensors that it applies to.}
  cudnnGetTensorTransformDescriptor:
    doc: Read back the memory order, padding and folding of a layout change. cuDNN does not report
      the rank, so say how many axes you want.
    parameters:
      nbDimsRequested: {doc: How many axes to read.}
  cudnnInitTransformDest:
    doc: Work out the layout and the size of what a layout change produces. Call it before
      `transform_tensor_ex`, to allocate the destination.
    parameters:
      destSizeInBytes: {doc: The bytes to allocate for the output.}
  cudnnTransformTensor:
    doc: Copy a tensor into another with the same sizes but other strides, scaling it on the way.
      This is the usual way to convert between channels first and channels last. The two arrays must
      not overlap.
  cudnnTransformTensorEx:
    doc: Copy a tensor into another while reordering, padding or folding it. `init_transform_dest`
      gives the destination's layout.
  cudnnAddTensor:
    doc: "Add one tensor to another in place: `c = alpha * a + beta * c`. Axes of size 1 in `a` are
      broadcast, which makes this the way to add a bias after a convolution."
    parameters:
      A: {doc: The tensor to add.}
      C: {doc: The tensor that is added to.}
      alpha: {doc: The factor on `a`.}
  cudnnSetTensor:
    doc: Fill a tensor with one number, such as zero.
    parameters:
      y: {doc: The tensor to fill.}
      valuePtr: {doc: The number to fill it with.}
  cudnnScaleTensor:
    doc: Multiply every element of a tensor by one number, in place.
    parameters:
      y: {doc: The tensor to scale.}
      alpha: {doc: The factor.}
  cudnnCreateOpTensorDescriptor:
    doc: Make blank settings for `op_tensor`, as `OpTensorDescriptor()` does.
  cudnnDestroyOpTensorDescriptor:
    doc: Free the settings of an elementwise operation, as their `close` does.
  cudnnSetOpTensorDescriptor:
    doc: Choose the operation that `op_tensor` applies, its precision and how it treats NaN.
  cudnnGetOpTensorDescriptor:
    doc: Read back which elementwise operation is set, its precision and how it treats NaN.
  cudnnOpTensor:
    doc: Scale two tensors and combine them element by element, as in a sum or a product. `a` has
      the shape of `c`, and axes of size 1 in `b` are broadcast.
    parameters:
      alpha1: {doc: The factor on `a`.}
      alpha2: {doc: The factor on `b`.}
      beta: {doc: The factor on the old contents of `c`; 0 overwrites them.}
      A: {doc: The first input.}
      B: {doc: The second input.}
      bDesc: {doc: The layout of the input `b`.}
  cudnnCreateReduceTensorDescriptor:
    doc: Make blank settings for `reduce_tensor`, as `ReduceTensorDescriptor()` does.
  cudnnDestroyReduceTensorDescriptor:
    doc: Free the settings of a reduction, as their `close` does.
  cudnnSetReduceTensorDescriptor:
    doc: "Choose how `reduce_tensor` combines values, and whether it reports positions too. The axes
      to reduce are not set here: they follow from the output's shape."
  cudnnGetReduceTensorDescriptor:
    doc: Read back a reduction's operation, precision and choice of positions.
  cudnnGetReductionIndicesSize:
    doc: Return how many bytes `reduce_tensor` needs for the positions of minima or maxima.
  cudnnGetReductionWorkspaceSize:
    doc: Return how many bytes of scratch space `reduce_tensor` needs for these tensors.
  cudnnReduceTensor:
    doc: "Reduce a tensor over some of its axes: `c = alpha * reduce(a) + beta * c`. The axes that
      have size 1 in `c` are reduced, and the others must match `a`."
    parameters:
      indices:
        doc: Receives the positions of the minima or maxima, if the settings ask for them.
      indicesSizeInBytes: {doc: "The size of `indices`, in bytes."}

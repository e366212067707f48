# Filters, convolutions, and the searches for their algorithms.
format: 1

handles:
  cudnnFilterDescriptor_t:
    doc: The shape, memory order and element type of a convolution's weights. A filter is always
      packed, so it has no strides.
  cudnnConvolutionDescriptor_t:
    doc: The padding, strides, dilation, groups and precision of a convolution. The forward pass and
      both backward passes share one.

structs:
  cudnnConvolutionFwdAlgoPerf_t:
    doc: What a search found out about one algorithm for `convolution_forward`.
  cudnnConvolutionBwdDataAlgoPerf_t:
    doc: What a search found out about one algorithm for `convolution_backward_data`.
  cudnnConvolutionBwdFilterAlgoPerf_t:
    doc: What a search found out about one algorithm for `convolution_backward_filter`.
  cudnnConvolution*AlgoPerf_t:
    fields:
      algo: {doc: The algorithm.}
      status: {doc: "`SUCCESS` if it can run this problem."}
      time: {doc: "Its running time in milliseconds, if the search timed it."}
      memory: {doc: "The workspace that it needs, in bytes."}
      determinism: {doc: Whether it gives the same bits on every run.}
      mathType: {doc: The math type to set on the convolution for it.}

enums:
  cudnnReorderType_t:
    doc: Whether a convolution shuffles an `INT8x32` filter and bias itself on each call. Choose
      `NO_REORDER` once `reorder_filter_and_bias` has done so.
  cudnnConvolutionMode_t:
    doc: Whether the filter is flipped before it slides over the input. The layers of deep learning
      frameworks do not flip it, which is `CROSS_CORRELATION`.
  cudnnConvolutionFwdAlgo_t:
    doc: The methods by which `convolution_forward` can compute its result. They differ in speed,
      workspace, rounding and the shapes that they take, so let a search choose.
  cudnnConvolutionBwdDataAlgo_t:
    doc: The methods by which `convolution_backward_data` can compute the input's gradient. `ALGO_0`
      may give other bits from run to run.
  cudnnConvolutionBwdFilterAlgo_t:
    doc: The methods by which `convolution_backward_filter` can compute the weights' gradient.
      `ALGO_0` and `ALGO_3` may give other bits from run to run.
  cudnnConvolutionFwdPreference_t:
    doc: How `get_convolution_forward_algorithm` weighs speed against scratch memory.
  cudnnConvolutionBwdDataPreference_t:
    doc: How `get_convolution_backward_data_algorithm` weighs speed against scratch memory.
  cudnnConvolutionBwdFilterPreference_t:
    doc: How `get_convolution_backward_filter_algorithm` weighs speed against scratch memory.

functions:
  cudnn*Filter*Descriptor cudnnGetFilterSizeInBytes:
    parameters:
      filterDesc: {doc: The filter descriptor.}
      format: {doc: The order of the axes in memory.}
      k: {doc: The number of output channels.}
      c: {doc: The number of input channels in each group.}
      h: {doc: The kernel's height.}
      w: {doc: The kernel's width.}
      filterDimA:
        doc: The output channels, the input channels in each group, then the kernel's sizes.
  ? cudnn*Convolution* cudnnIm2Col cudnnGetFoldedConvBackwardDataDescriptors
    cudnnReorderFilterAndBias
  :
    parameters:
      convDesc: {doc: The settings of the convolution.}
      wDesc filterDesc: {doc: The layout of the filter.}
      dwDesc: {doc: The layout of the filter's gradient.}
      diffDesc: {doc: The layout of the output's gradient.}
      w: {doc: The filter.}
      dw: {doc: The gradient of the filter.}
      algo: {doc: The algorithm.}
      groupCount: {doc: The number of groups.}
      reorderType: {doc: Whether cuDNN reorders the filter and bias.}
      pad_h: {doc: The zeros added above and below.}
      pad_w: {doc: The zeros added left and right.}
      u: {doc: The vertical stride.}
      v: {doc: The horizontal stride.}
      dilation_h: {doc: The vertical spacing of the filter's taps; 1 is none.}
      dilation_w: {doc: The horizontal spacing of the filter's taps; 1 is none.}
      padA: {doc: The zeros added at both ends of each spatial axis.}
      filterStrideA strideA: {doc: The filter's step along each spatial axis.}
      dilationA: {doc: The spacing of the filter's taps along each spatial axis; 1 is none.}
      mode: {doc: Whether the filter is flipped.}
      computeType: {doc: The type in which products are summed.}
      perfResults:
        doc: A record for each algorithm, the best first. Check its `status` before you use it.
  cudnnGet*2dForwardOutputDim:
    parameters:
      n: {doc: The batch size.}
      c: {doc: The output's channels.}
      h: {doc: The output's height.}
      w: {doc: The output's width.}
  cudnnGetConvolutionBackwardFilter*:
    parameters:
      gradDesc: {doc: The layout of the filter's gradient.}
  cudnnGetConvolutionBackwardData* cudnnGetFoldedConvBackwardDataDescriptors:
    parameters:
      gradDesc: {doc: The layout of the input's gradient.}
  cudnnGetConvolution*Algorithm:
    parameters:
      preference: {doc: How to weigh speed against workspace.}
      memoryLimitInBytes: {doc: "The most workspace to allow, under `SPECIFY_WORKSPACE_LIMIT`."}
  cudnnCreateFilterDescriptor:
    doc: Make a blank filter descriptor, as `FilterDescriptor()` does.
  cudnnDestroyFilterDescriptor:
    doc: Free a filter descriptor, as its `close` does. The weights are untouched.
  cudnnSetFilter4dDescriptor:
    doc: Describe the weights of a 2D convolution by their channels and kernel size.
  cudnnGetFilter4dDescriptor:
    doc: Read back the type, memory order and four sizes of a 2D convolution's weights.
  cudnnSetFilterNdDescriptor:
    doc: Describe packed weights of any rank, such as those of a 3D convolution.
  cudnnGetFilterNdDescriptor:
    doc: Read back the type, memory order and sizes of weights of any rank.
  cudnnGetFilterSizeInBytes:
    doc: Return how many bytes to allocate for the weights that a filter descriptor describes.
  cudnnTransformFilter:
    doc: Copy a filter into another layout while reordering, padding or folding it. It does for
      weights what `transform_tensor_ex` does for tensors.
  cudnnReorderFilterAndBias:
    doc: Shuffle an `INT8x32` filter and its bias into the order that tensor cores read. Do this
      once and set `NO_REORDER` on the convolution, so that cuDNN does not repeat it in every call.
    parameters:
      filterData: {doc: The filter in its usual order.}
      reorderedFilterData: {doc: The shuffled filter.}
      reorderBias: {doc: Not zero to shuffle the bias too.}
      biasData: {doc: The bias in its usual order.}
      reorderedBiasData: {doc: The shuffled bias.}
  cudnnCreateConvolutionDescriptor:
    doc: Make blank settings for a convolution, as `ConvolutionDescriptor()` does.
  cudnnDestroyConvolutionDescriptor:
    doc: Free the settings of a convolution, as their `close` does.
  cudnnSetConvolutionMathType:
    doc: Allow or forbid tensor cores for a convolution. To run an algorithm as a search measured
      it, set the `math_type` of its record here.
  cudnnGetConvolutionMathType:
    doc: Return whether a convolution may use tensor cores.
  cudnnSetConvolutionGroupCount:
    doc: Split a convolution's channels into groups that are convolved separately. The default is 1,
      and one group for each input channel gives a depthwise convolution.
  cudnnGetConvolutionGroupCount:
    doc: Return into how many groups a convolution splits its channels.
  cudnnSetConvolutionReorderType:
    doc: Tell a convolution whether `reorder_filter_and_bias` has already shuffled its weights.
  cudnnGetConvolutionReorderType:
    doc: Return whether a convolution shuffles its `INT8x32` weights itself.
  cudnnSetConvolution2dDescriptor:
    doc: Set the padding, strides, dilation and precision of a convolution over images.
  cudnnGetConvolution2dDescriptor:
    doc: Read back the padding, strides, dilation and precision of a convolution over images.
  cudnnSetConvolutionNdDescriptor:
    doc: Set a convolution's padding, strides and dilation, with one entry for each spatial axis.
      Use it for volumes as well as images.
  cudnnGetConvolutionNdDescriptor:
    doc: Read back a convolution's settings, with one entry for each spatial axis.
  cudnnGetConvolution2dForwardOutputDim:
    doc: Work out the shape that a 2D convolution produces, so that you can allocate its output.
  cudnnGetConvolutionNdForwardOutputDim:
    doc: Work out the shape that a convolution of any rank produces, so that you can allocate it.
    parameters:
      tensorOuputDimA: {doc: "The batch size, the channels, then the spatial sizes."}
  cudnnGetFoldedConvBackwardDataDescriptors:
    doc: Plan the input gradient of a strided convolution as an unstrided one on folded tensors.
      Apply the returned transforms with `transform_filter` and `transform_tensor_ex`, around
      `convolution_backward_data`.
    parameters:
      transformFormat: {doc: The memory order of the folded tensors.}
      foldedFilterDesc: {doc: The layout of the folded filter.}
      paddedDiffDesc: {doc: The layout of the output's gradient after padding.}
      foldedConvDesc: {doc: The convolution to run on the folded tensors.}
      foldedGradDesc: {doc: The layout of the input's gradient while it is folded.}
      filterFoldTransDesc: {doc: The transform that folds the filter.}
      diffPadTransDesc: {doc: The transform that pads the output's gradient.}
      gradFoldTransDesc: {doc: The transform that folds the input's gradient.}
      gradUnfoldTransDesc: {doc: The transform that unfolds it again.}
  cudnnConvolutionForward:
    doc: Slide a filter over a batch of images or volumes, as a convolution layer's forward pass
      does. Choose `algo` with `get_convolution_forward_algorithm_v7`, and size the workspace with
      `get_convolution_forward_workspace_size`.
  cudnnConvolutionBiasActivationForward:
    doc: Run a convolution, a residual sum, a bias and an activation in one call. The scaled
      convolution, the scaled `z` and the bias are summed, and then activated. That spares the
      passes over memory that separate calls would make.
    parameters:
      alpha1: {doc: The factor on the convolution.}
      alpha2: {doc: The factor on `z`; 0 leaves it out.}
      zDesc: {doc: The layout of `z`.}
      z: {doc: "The residual, which has the output's shape and may be `y` itself."}
      biasDesc: {doc: The layout of the bias.}
      bias: {doc: One value for each output channel.}
      activationDesc: {doc: "The activation, which is ReLU or the identity."}
  cudnnConvolutionBackwardData:
    doc: Compute the gradient of a convolution's input from that of its output. This is also the
      forward pass of a transposed convolution.
  cudnnConvolutionBackwardFilter:
    doc: Compute the gradient of a convolution's weights from its input and its output's gradient.
      With `beta=1` it accumulates over several batches.
  cudnnConvolutionBackwardBias:
    doc: Compute the gradient of a convolution's bias, by summing `dy` over all but the channels.
    parameters:
      dbDesc: {doc: The layout of the bias's gradient.}
      db: {doc: "The gradient of the bias, with one value for each channel."}
  cudnnIm2Col:
    doc: Unroll the patches that a filter would cover into the columns of a matrix. Multiplying the
      flattened filter by that matrix gives the convolution.
    parameters:
      colBuffer:
        doc: The matrix, with a row for each input channel and filter tap, and a column for each
          output position in the batch.
  cudnnGetConvolutionForwardAlgorithmMaxCount:
    doc: Return the most results that a search for `convolution_forward` can give.
  cudnnFindConvolutionForwardAlgorithm:
    doc: Time the algorithms for a convolution's forward pass, and rank them by speed. cuDNN
      allocates its own trial arrays, and the call waits for the GPU, so search once for each shape.
  cudnnFindConvolutionForwardAlgorithmEx:
    doc: Time the algorithms for a convolution's forward pass on your own arrays, and rank them.
      Only those that fit your workspace can succeed. The call overwrites `y` and waits for the GPU.
  cudnnGetConvolutionForwardAlgorithm:
    doc: Pick one algorithm for a convolution's forward pass by heuristics, with no timing.
  cudnnGetConvolutionForwardAlgorithm_v7:
    doc: Rank the algorithms for a convolution's forward pass by heuristics, with no timing. This is
      far quicker than `find_convolution_forward_algorithm`, but its first choice is not always the
      fastest.
  cudnnGetConvolutionForwardWorkspaceSize:
    doc: Return how many bytes of scratch space `convolution_forward` needs with one algorithm.
  cudnnGetConvolutionBackwardDataAlgorithmMaxCount:
    doc: Return the most results that a search for `convolution_backward_data` can give.
  cudnnFindConvolutionBackwardDataAlgorithm:
    doc: Time the algorithms for a convolution's input gradient, and rank them by speed. cuDNN
      allocates its own trial arrays, and the call waits for the GPU, so search once for each shape.
  cudnnFindConvolutionBackwardDataAlgorithmEx:
    doc: Time the algorithms for a convolution's input gradient on your own arrays, and rank them.
      Only those that fit your workspace can succeed. The call overwrites `dx` and waits for the
      GPU.
  cudnnGetConvolutionBackwardDataAlgorithm:
    doc: Pick one algorithm for a convolution's input gradient by heuristics, with no timing.
  cudnnGetConvolutionBackwardDataAlgorithm_v7:
    doc: Rank the algorithms for a convolution's input gradient by heuristics, with no timing. This
      is far quicker than `find_convolution_backward_data_algorithm`, but its first choice is not
      always the fastest.
  cudnnGetConvolutionBackwardDataWorkspaceSize:
    doc: Return how many bytes of scratch space `convolution_backward_data` needs with one
      algorithm.
  cudnnGetConvolutionBackwardFilterAlgorithmMaxCount:
    doc: Return the most results that a search for `convolution_backward_filter` can give.
  cudnnFindConvolutionBackwardFilterAlgorithm:
    doc: Time the algorithms for a convolution's weight gradient, and rank them by speed. cuDNN
      allocates its own trial arrays, and the call waits for the GPU, so search once for each shape.
  cudnnFindConvolutionBackwardFilterAlgorithmEx:
    doc: Time the algorithms for a convolution's weight gradient on your own arrays, and rank them.
      Only those that fit your workspace can succeed. The call overwrites `dw` and waits for the
      GPU.
    parameters:
      y: {doc: The gradient of the output.}
  cudnnGetConvolutionBackwardFilterAlgorithm:
    doc: Pick one algorithm for a convolution's weight gradient by heuristics, with no timing.
  cudnnGetConvolutionBackwardFilterAlgorithm_v7:
    doc: Rank the algorithms for a convolution's weight gradient by heuristics, with no timing. This
      is far quicker than `find_convolution_backward_filter_algorithm`, but its first choice is not
      always the fastest.
  cudnnGetConvolutionBackwardFilterWorkspaceSize:
    doc: Return how many bytes of scratch space `convolution_backward_filter` needs for an
      algorithm.

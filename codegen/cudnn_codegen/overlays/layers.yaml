# Softmax, pooling, activations, local normalization, spatial transformers and dropout.
format: 1

functions:
  ? cudnnSoftmaxForward cudnnPoolingForward cudnnActivationForward cudnnLRNCrossChannelForward
    cudnnDivisiveNormalizationForward cudnnSpatialTfSamplerForward
  : parameters:
      alpha beta: {role: scale, data_type: yDesc.dataType}
      x y grid temp temp2: device
      means: &optional {role: device, nullable: true}
  ? cudnnSoftmaxBackward cudnnPoolingBackward cudnnActivationBackward cudnnLRNCrossChannelBackward
    cudnnSpatialTfSamplerBackward
  : parameters:
      alpha beta alphaDgrid betaDgrid: {role: scale, data_type: dxDesc.dataType}
      x y dx dy grid dgrid: device
  cudnnDivisiveNormalizationBackward:
    parameters:
      alpha beta: {role: scale, data_type: xDesc.dataType}
      x dx dy temp temp2: device
      means dMeans: *optional

  cudnnSetPoolingNdDescriptor:
    parameters:
      windowDimA paddingA strideA: {role: array, length: nbDims}
  cudnnGetPoolingNdDescriptor:
    parameters:
      nbDimsRequested: {role: computed, value: CUDNN_DIM_MAX - 2}
      mode maxpoolingNanOpt nbDims: out
      windowDimA paddingA strideA: {role: out_array, capacity: nbDimsRequested, length: nbDims}
  cudnnGetPoolingNdForwardOutputDim:
    parameters:
      nbDims: {role: computed, value: len(inputTensorDesc.dimA)}
      outputTensorDimA: {role: out_array, capacity: nbDims}
  # Average pooling needs neither the input nor the output.
  cudnnPoolingBackward:
    parameters:
      x y xDesc yDesc: {nullable: true}

  cudnnSetSpatialTransformerNdDescriptor:
    parameters:
      dimA: {role: array, length: nbDims, at_most: CUDNN_DIM_MAX}  # cuDNN 7 does not check
  cudnnSpatialTfGridGenerator*:
    parameters:
      theta grid dtheta dgrid: device

  cudnnSetDropoutDescriptor cudnnRestoreDropoutDescriptor:
    parameters:
      states: {role: device, nullable: true, retained_by: dropoutDesc}
  cudnnGetDropoutDescriptor:
    parameters:
      states: out
  cudnnDropoutForward cudnnDropoutBackward:
    parameters:
      x y dx dy reserveSpace: device
  cudnnDropoutBackward:
    parameters:
      reserveSpace: {written: false}

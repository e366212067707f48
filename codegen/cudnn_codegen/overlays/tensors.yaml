# Tensor and filter descriptors, and the operations on whole tensors.
format: 1

functions:
  cudnnSetTensorNdDescriptor*:
    parameters:
      dimA strideA: {role: array, length: nbDims}
  # cuDNN copies these before it checks how many there are.
  cudnnSetTensorNdDescriptorEx:
    parameters:
      dimA: {at_most: CUDNN_DIM_MAX}
  cudnnGetTensorNdDescriptor cudnnGetFilterNdDescriptor:
    parameters:
      nbDimsRequested: {role: computed, value: CUDNN_DIM_MAX}
      dataType format nbDims: out
      dimA strideA filterDimA: {role: out_array, capacity: nbDimsRequested, length: nbDims}
  cudnnSetFilterNdDescriptor:
    parameters:
      filterDimA: {role: array, length: nbDims}
  cudnn*FilterNdDescriptor:
    parameters:
      filterDimA: {name: dims}

  cudnnSetTensorTransformDescriptor:
    parameters:
      padBeforeA padAfterA: {role: array, at_least: nbDims, nullable: true}
      foldA: {role: array, at_least: nbDims - 2, nullable: true}
  # This getter does not report the rank, so the caller says how many dimensions to read.
  cudnnGetTensorTransformDescriptor:
    parameters:
      nbDimsRequested: {default: CUDNN_DIM_MAX}
      destFormat direction: out
      padBeforeA padAfterA: {role: out_array, capacity: nbDimsRequested}
      foldA: {role: out_array, capacity: nbDimsRequested, length: nbDimsRequested - 2}
  cudnnInitTransformDest:
    parameters:
      destDesc: filled
      destSizeInBytes: out
  cudnnTransformTensorEx cudnnTransformFilter:
    parameters:
      alpha beta: {role: scale, data_type: destDesc.dataType}
      srcData destData: device
  cudnnTransformTensor cudnnScaleTensor:
    parameters:
      alpha beta: {role: scale, data_type: yDesc.dataType}
      x y: device
  # NVIDIA's reference asks for the tensor's own type, but for half data the library reads a float.
  cudnnSetTensor:
    parameters:
      y: device
      valuePtr: {role: scale, data_type: yDesc.dataType, name: value}
  cudnnAddTensor cudnnOpTensor cudnnReduceTensor:
    parameters:
      alpha alpha1 alpha2 beta: {role: scale, data_type: cDesc.dataType}
      A B C: device
      indices workspace: {role: device, nullable: true}
  cudnnGetReduceTensorDescriptor:
    parameters:
      reduceTensorIndices: out

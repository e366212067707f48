# The legacy convolution calls, their algorithm searches, and the fused-ops packs.
format: 1

functions:
  cudnnSetConvolutionNdDescriptor:
    parameters:
      padA filterStrideA dilationA: {role: array, length: arrayLength}
      filterStrideA: {name: strides}
  cudnnGetConvolutionNdDescriptor:
    parameters:
      arrayLengthRequested: {role: computed, value: CUDNN_DIM_MAX - 2}
      arrayLength mode computeType: out
      padA strideA dilationA:
        role: out_array
        capacity: arrayLengthRequested
        length: arrayLength
  cudnnGetConvolutionNdForwardOutputDim:
    parameters:
      nbDims: {role: computed, value: len(inputTensorDesc.dimA)}
      tensorOuputDimA: {role: out_array, capacity: nbDims}
  cudnnGetFoldedConvBackwardDataDescriptors:
    parameters:
      folded*Desc paddedDiffDesc *TransDesc: filled

  cudnnConvolutionForward cudnnConvolutionBiasActivationForward:
    parameters:
      alpha alpha1 alpha2 beta: {role: scale, data_type: yDesc.dataType}
      x w y z bias: device
      workSpace: &optional {role: device, nullable: true}
  cudnnConvolutionBackwardData cudnnConvolutionBackwardFilter cudnnConvolutionBackwardBias:
    parameters:
      alpha beta: {role: scale, data_type: dyDesc.dataType}
      x w dx dw dy db: device
      workSpace: *optional
  cudnnIm2Col:
    parameters:
      x colBuffer: device
  cudnnReorderFilterAndBias:
    parameters:
      filterData reorderedFilterData: device
      biasData reorderedBiasData: *optional

  cudnnFindConvolution*Algorithm* cudnnGetConvolution*Algorithm_v7:
    parameters:
      returnedAlgoCount: out
      perfResults: {role: out_array, capacity: requestedAlgoCount, length: returnedAlgoCount}
      x w y dx dw dy: device
      workSpace: *optional
  cudnnFindConvolutionForwardAlgorithm* cudnnGetConvolutionForwardAlgorithm_v7:
    parameters:
      requestedAlgoCount: {default: cudnnGetConvolutionForwardAlgorithmMaxCount(handle)}
  cudnnFindConvolutionBackwardDataAlgorithm* cudnnGetConvolutionBackwardDataAlgorithm_v7:
    parameters:
      requestedAlgoCount: {default: cudnnGetConvolutionBackwardDataAlgorithmMaxCount(handle)}
  cudnnFindConvolutionBackwardFilterAlgorithm* cudnnGetConvolutionBackwardFilterAlgorithm_v7:
    parameters:
      requestedAlgoCount: {default: cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(handle)}
      y: {name: dy}
  cudnnGetConvolution*Algorithm:
    parameters:
      algo: out

  cudnnSetFusedOpsConstParamPackAttribute:
    parameters:
      param:
        role: labelled
        label: paramLabel
        cases: &constant_cases
          CUDNN_PARAM_*DESC: cudnnTensorDescriptor_t
          CUDNN_PARAM_WDESC CUDNN_PARAM_DWDESC: cudnnFilterDescriptor_t
          CUDNN_PARAM_CONV_DESC: cudnnConvolutionDescriptor_t
          CUDNN_PARAM_ACTIVATION_DESC: cudnnActivationDescriptor_t
          CUDNN_PARAM_*_PLACEHOLDER: cudnnFusedOpsPointerPlaceHolder_t
          CUDNN_PARAM_BN_MODE: cudnnBatchNormMode_t
  cudnnGetFusedOpsConstParamPackAttribute:
    parameters:
      param: {role: out_labelled, label: paramLabel, cases: *constant_cases}
      isNULL: out
  cudnnSetFusedOpsVariantParamPackAttribute:
    parameters:
      ptr:
        role: labelled
        name: value
        label: paramLabel
        retained_by: varPack
        cases: &variant_cases
          CUDNN_PTR_*: device
          CUDNN_SCALAR_SIZE_T_*: size_t
          CUDNN_SCALAR_INT64_T_*: int64_t
          CUDNN_SCALAR_DOUBLE_*: double
  cudnnGetFusedOpsVariantParamPackAttribute:
    parameters:
      ptr: {role: out_labelled, name: value, label: paramLabel, cases: *variant_cases}
  cudnnMakeFusedOpsPlan:
    parameters:
      workspaceSizeInBytes: out

# What to use for each symbol that a release has removed or deprecated. The best choice comes first.
# Name the direct successor: where that has gone too, its own entry is followed.
format: 1
replacements:
  # Removed in 8
  cudnnGetConvolutionForwardAlgorithm:
    use: cudnnGetConvolutionForwardAlgorithm_v7
    note: &ranked It returns a ranked list; take the first result that succeeded and fits your workspace.
  cudnnGetConvolutionBackwardDataAlgorithm:
    {use: cudnnGetConvolutionBackwardDataAlgorithm_v7, note: *ranked}
  cudnnGetConvolutionBackwardFilterAlgorithm:
    {use: cudnnGetConvolutionBackwardFilterAlgorithm_v7, note: *ranked}
  ? cudnnConvolutionFwdPreference_t CUDNN_CONVOLUTION_FWD_NO_WORKSPACE
    CUDNN_CONVOLUTION_FWD_PREFER_FASTEST CUDNN_CONVOLUTION_FWD_SPECIFY_WORKSPACE_LIMIT
  : {use: cudnnGetConvolutionForwardAlgorithm_v7, note: *ranked}
  ? cudnnConvolutionBwdDataPreference_t CUDNN_CONVOLUTION_BWD_DATA_NO_WORKSPACE
    CUDNN_CONVOLUTION_BWD_DATA_PREFER_FASTEST CUDNN_CONVOLUTION_BWD_DATA_SPECIFY_WORKSPACE_LIMIT
  : {use: cudnnGetConvolutionBackwardDataAlgorithm_v7, note: *ranked}
  ? cudnnConvolutionBwdFilterPreference_t CUDNN_CONVOLUTION_BWD_FILTER_NO_WORKSPACE
    CUDNN_CONVOLUTION_BWD_FILTER_PREFER_FASTEST CUDNN_CONVOLUTION_BWD_FILTER_SPECIFY_WORKSPACE_LIMIT
  : {use: cudnnGetConvolutionBackwardFilterAlgorithm_v7, note: *ranked}
  cudnnSetRNNDescriptor cudnnSetRNNDescriptor_v5: cudnnSetRNNDescriptor_v6
  cudnnGetRNNDescriptor: cudnnGetRNNDescriptor_v6

  # Deprecated in 8 and removed in 9
  ? cudnnSetRNNDescriptor_v6 cudnnSetRNNMatrixMathType cudnnSetRNNBiasMode
    cudnnSetRNNProjectionLayers cudnnSetRNNPaddingMode
  : use: cudnnSetRNNDescriptor_v8
    note: One call takes every setting. Without projection, projSize equals hiddenSize.
  ? cudnnGetRNNDescriptor_v6 cudnnGetRNNMatrixMathType cudnnGetRNNBiasMode
    cudnnGetRNNProjectionLayers cudnnGetRNNPaddingMode
  : cudnnGetRNNDescriptor_v8
  cudnnRNNPaddingMode_t: {use: none, note: Hold the padding flags in a uint32_t.}
  cudnnRNNSetClip: cudnnRNNSetClip_v8
  cudnnRNNGetClip: cudnnRNNGetClip_v8
  cudnn*PersistentRNNPlan cudnnPersistentRNNPlan_t:
    use: cudnnBuildRNNDynamic
    note: The RNN descriptor holds the plan.
  cudnnGetRNNWorkspaceSize cudnnGetRNNTrainingReserveSize: cudnnGetRNNTempSpaceSizes
  cudnnGetRNNParamsSize: cudnnGetRNNWeightSpaceSize
  cudnnGetRNNLinLayerMatrixParams cudnnGetRNNLinLayerBiasParams: cudnnGetRNNWeightParams
  cudnnRNNForwardInference* cudnnRNNForwardTraining*:
    use: cudnnRNNForward
    note: An argument selects inference or training. Sequences take RNN data descriptors.
  cudnnRNNBackwardData cudnnRNNBackwardDataEx: cudnnRNNBackwardData_v8
  cudnnRNNBackwardWeights cudnnRNNBackwardWeightsEx: cudnnRNNBackwardWeights_v8
  cudnnFindRNN*AlgorithmEx cudnnGetRNN*AlgorithmMaxCount cudnnSetRNNAlgorithmDescriptor:
    use: none
    note: Time each cudnnRNNAlgo_t yourself, and set the best in the RNN descriptor.
  ? cudnnCreateAlgorithm* cudnnSetAlgorithm* cudnnGetAlgorithm* cudnnCopyAlgorithmDescriptor
    cudnnDestroyAlgorithm* cudnnSaveAlgorithm cudnnRestoreAlgorithm cudnnAlgorithm*_t
  : use: none
    note: Store the algorithm's enum value instead.

  # Removed in 9 with no warning
  cudnnOpsInferVersionCheck cudnnOpsTrainVersionCheck: cudnnOpsVersionCheck
  cudnnCnnInferVersionCheck cudnnCnnTrainVersionCheck: cudnnCnnVersionCheck
  cudnnAdvInferVersionCheck cudnnAdvTrainVersionCheck: cudnnAdvVersionCheck
  CUDNN_OPS_*_MAJOR: CUDNN_OPS_MAJOR
  CUDNN_OPS_*_MINOR: CUDNN_OPS_MINOR
  CUDNN_OPS_*_PATCH: CUDNN_OPS_PATCH
  CUDNN_CNN_*_MAJOR: CUDNN_CNN_MAJOR
  CUDNN_CNN_*_MINOR: CUDNN_CNN_MINOR
  CUDNN_CNN_*_PATCH: CUDNN_CNN_PATCH
  CUDNN_ADV_*_MAJOR: CUDNN_ADV_MAJOR
  CUDNN_ADV_*_MINOR: CUDNN_ADV_MINOR
  CUDNN_ADV_*_PATCH: CUDNN_ADV_PATCH
  CUDNN_SM_* CUDNN_MIN_DEVICE_VERSION:
    use: none
    note: Write the compute capability times 100, such as 860 for 8.6.
  cudnnAttnQueryMap_t: {use: none, note: Hold the attention flags in an unsigned int.}

  # Removed within 9
  CUDNN_ATTR_OPERATION_BLOCK_SCALE_QUANTIZE_DENOM_FACTOR_MODE: none

  # Deprecated in 9, for a like symbol
  cudnnRNNSetClip_v8: cudnnRNNSetClip_v9
  cudnnRNNGetClip_v8: cudnnRNNGetClip_v9
  cudnnSetCTCLossDescriptor cudnnSetCTCLossDescriptorEx cudnnSetCTCLossDescriptor_v8:
    cudnnSetCTCLossDescriptor_v9
  cudnnGetCTCLossDescriptor cudnnGetCTCLossDescriptorEx cudnnGetCTCLossDescriptor_v8:
    cudnnGetCTCLossDescriptor_v9
  cudnnCreateSeqDataDescriptor:
    use: cudnnCreateRNNDataDescriptor
    note: &sequences It has no beam axis. Attention in the graph API takes backend tensors.
  cudnnDestroySeqDataDescriptor: {use: cudnnDestroyRNNDataDescriptor, note: *sequences}
  cudnnSetSeqDataDescriptor: {use: cudnnSetRNNDataDescriptor, note: *sequences}
  cudnnGetSeqDataDescriptor: {use: cudnnGetRNNDataDescriptor, note: *sequences}
  cudnnSeqDataDescriptor_t: {use: cudnnRNNDataDescriptor_t, note: *sequences}
  cudnnBackendInitialize: cudnnBackendCreateDescriptor
  cudnnQueryRuntimeError:
    use: cudnnGetLastErrorString
    note: That explains a failed call. It does not report an overflow in a kernel.
  cudnnRuntimeTag_t: none
  CUDNN_STATUS_ALLOC_FAILED:
    - CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED
    - CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED
  CUDNN_STATUS_INVALID_VALUE: CUDNN_STATUS_BAD_PARAM
  CUDNN_STATUS_ARCH_MISMATCH: CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH
  CUDNN_STATUS_MAPPING_ERROR: CUDNN_STATUS_INTERNAL_ERROR_TEXTURE_CREATION_FAILED
  CUDNN_STATUS_RUNTIME_PREREQUISITE_MISSING: CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING
  CUDNN_STATUS_VERSION_MISMATCH: CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH
  CUDNN_ATTR_OPERATION_REDUCTION_INIT_VALUES: CUDNN_ATTR_OPERATION_REDUCTION_IDENTITY_VALUES
  CUDNN_ATTR_OPERATION_REDUCTION_SUBGRAPH_ACCUMULATOR_UIDS:
    CUDNN_ATTR_OPERATION_REDUCTION_SUBGRAPH_LHS_UIDS
  CUDNN_ATTR_OPERATION_REDUCTION_SUBGRAPH_CURRENT_UIDS:
    CUDNN_ATTR_OPERATION_REDUCTION_SUBGRAPH_RHS_UIDS
  CUDNN_ATTR_EXECUTION_PLAN_HANDLE: CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP
  CUDNN_ATTR_OPERATIONGRAPH_HANDLE:
    use: [CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, CUDNN_ATTR_ENGINE_DEVICEPROP]
    note: Name the device on the heuristic or the engine.
  CUDNN_KNOB_TYPE_TILE_CGA: [CUDNN_KNOB_TYPE_TILE_CGA_M, CUDNN_KNOB_TYPE_TILE_CGA_N]

  # Deprecated in 9, for a descriptor of the graph API
  cudnnConvolutionForward: CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR
  cudnnConvolutionBiasActivationForward:
    - CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR
    - CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR
  cudnnConvolutionBackwardData cudnnGetFoldedConvBackwardDataDescriptors:
    CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR
  cudnnConvolutionBackwardFilter: CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR
  cudnnConvolutionBackwardBias:
    use: CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR
    note: Sum dy over every axis but the channels.
  cudnn*Convolution*Descriptor cudnnConvolutionDescriptor_t: CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR
  cudnn*ConvolutionGroupCount:
    use: CUDNN_BACKEND_TENSOR_DESCRIPTOR
    note: The channels of the input and of the filter give the groups.
  cudnn*ConvolutionMathType:
    use: CUDNN_ATTR_ENGINE_NUMERICAL_NOTE
    note: Choose among engines by their notes.
  cudnnGetConvolution*Algorithm_v7 cudnnGetConvolution*AlgorithmMaxCount cudnnConvolution*AlgoPerf_t:
    CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR
  cudnnFindConvolution*:
    use: CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR
    note: Build a plan from each result, and time them yourself.
  ? cudnnGetConvolution*WorkspaceSize cudnnGetBatchNormalization*WorkspaceSize
    cudnnGetNormalization*WorkspaceSize cudnnGetReductionWorkspaceSize
  : CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE
  cudnnGet*ForwardOutputDim: {use: none, note: Work out the output's shape yourself.}
  cudnn*ConvolutionReorderType cudnnReorderFilterAndBias cudnnReorderType_t:
    CUDNN_ATTR_TENSOR_REORDERING_MODE
  ? cudnnCreateFilterDescriptor cudnnDestroyFilterDescriptor cudnn*Filter*dDescriptor
    cudnnGetFilterSizeInBytes cudnnFilterDescriptor_t
  : CUDNN_BACKEND_TENSOR_DESCRIPTOR
  CUDNN_DATA_INT8x4 CUDNN_DATA_UINT8x4 CUDNN_DATA_INT8x32:
    use: [CUDNN_ATTR_TENSOR_VECTOR_COUNT, CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION]
    note: Give a backend tensor the element's own type.
  cudnnCreateFusedOps* cudnnDestroyFusedOps* cudnn*FusedOps*Attribute cudnnFusedOps*_t:
    CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR
  cudnn*FusedOpsVariantParam*: CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR
  cudnn*FusedOpsPlan*: CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR
  cudnnFusedOpsExecute: cudnnBackendExecute

  cudnnActivationForward cudnnActivationBackward cudnnAddTensor cudnnOpTensor cudnnScaleTensor:
    CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR
  cudnn*ActivationDescriptor* cudnn*OpTensorDescriptor*: CUDNN_BACKEND_POINTWISE_DESCRIPTOR
  cudnnActivationMode_t: cudnnPointwiseMode_t
  ? cudnnTransformTensor* cudnnTransformFilter cudnnInitTransformDest
    cudnn*TensorTransformDescriptor*
  : use: CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR
    note: An identity between two tensors changes the layout or the type.
  cudnnReduceTensor: CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR
  cudnn*ReduceTensorDescriptor*: CUDNN_BACKEND_REDUCTION_DESCRIPTOR
  cudnnPoolingForward: CUDNN_BACKEND_OPERATION_RESAMPLE_FWD_DESCRIPTOR
  cudnnPoolingBackward: CUDNN_BACKEND_OPERATION_RESAMPLE_BWD_DESCRIPTOR
  cudnn*Pooling*Descriptor*: CUDNN_BACKEND_RESAMPLE_DESCRIPTOR
  cudnnPoolingMode_t: cudnnResampleMode_t
  CUDNN_ATTR_OPERATION_RESAMPLE_*_ALPHA CUDNN_ATTR_OPERATION_RESAMPLE_*_BETA:
    use: CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR
    note: Scale in an operation of its own.

  cudnnBatchNormalizationForward* cudnnNormalizationForward*:
    CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR
  cudnnBatchNormalizationBackward* cudnnNormalizationBackward:
    CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR
  cudnnDeriveBNTensorDescriptor cudnnDeriveNormTensorDescriptor: CUDNN_BACKEND_TENSOR_DESCRIPTOR
  cudnnBatchNormMode_t cudnnNormMode_t: cudnnBackendNormMode_t
  cudnnBatchNormOps_t cudnnNormOps_t: CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR
  cudnnNormAlgo_t: CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR
  cudnnGet*NormalizationTraining*ReserveSpaceSize:
    {use: none, note: A graph saves what backward needs in tensors of its own.}

  ? cudnnMultiHeadAttnForward cudnnGetMultiHeadAttn* cudnn*AttnDescriptor*
  : use: [CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR]
    note: &attention The projections are matrix products of their own.
  cudnnMultiHeadAttnBackward*:
    use: [CUDNN_BACKEND_OPERATION_SDPA_BWD_DESCRIPTOR, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR]
    note: *attention

  # Deprecated in 9, with no successor
  cudnnIm2Col cudnnGetReductionIndicesSize cudnnReduceTensorIndices_t cudnnIndicesType_t: none
  ? CUDNN_NOT_PROPAGATE_NAN CUDNN_PROPAGATE_NAN CUDNN_TYPE_NAN_PROPOGATION
    CUDNN_ATTR_POINTWISE_NAN_PROPAGATION
    CUDNN_ATTR_OPERATION_MATMUL_IRREGULARLY_STRIDED_BATCH_COUNT
  : none
  ? CUDNN_KNOB_TYPE_SPLIT_K CUDNN_KNOB_TYPE_USE_TEX CUDNN_KNOB_TYPE_KBLOCK CUDNN_KNOB_TYPE_LDGA
    CUDNN_KNOB_TYPE_LDGB CUDNN_KNOB_TYPE_LDGC CUDNN_KNOB_TYPE_CHUNK_K CUDNN_KNOB_TYPE_SPLIT_H
    CUDNN_KNOB_TYPE_WINO_TILE CUDNN_KNOB_TYPE_CTA_SPLIT_K_MODE CUDNN_KNOB_TYPE_SLICED
    CUDNN_KNOB_TYPE_SPLIT_RS CUDNN_KNOB_TYPE_SINGLEBUFFER CUDNN_KNOB_TYPE_NUM_C_PER_BLOCK
  : use: none
    note: Ask each engine which knobs it has.
  cudnnConvolutionMode_t cudnnReduceTensorOp_t:
    {use: none, note: Keep it; 9.1 withdrew the deprecation.}
  CUDNN_KNOB_TYPE_IDX_MODE: {use: none, note: Keep it; 9.7 withdrew the deprecation.}

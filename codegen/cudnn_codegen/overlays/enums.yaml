# A member's name is its C name less the longest of these prefixes, or else less CUDNN_.
# Prefixes are stated, not computed, so that a new enumerator cannot rename the others.
format: 1

enums:
  cudnnActivationMode_t: {prefixes: CUDNN_ACTIVATION_}
  cudnnBackendAttributeName_t: {prefixes: CUDNN_ATTR_}
  cudnnBackendAttributeType_t: {prefixes: CUDNN_TYPE_}
  cudnnBackendBehaviorNote_t:
    prefixes: CUDNN_BEHAVIOR_NOTE_
    sentinels: CUDNN_BEHAVIOR_NOTE_TYPE_COUNT
  cudnnBackendDescriptorType_t: {prefixes: CUDNN_BACKEND_}
  cudnnBackendHeurMode_t: {prefixes: CUDNN_HEUR_MODE_, sentinels: CUDNN_HEUR_MODES_COUNT}
  cudnnBackendKnobType_t: {prefixes: CUDNN_KNOB_TYPE_, sentinels: CUDNN_KNOB_TYPE_COUNTS}
  cudnnBackendLayoutType_t: {prefixes: CUDNN_LAYOUT_TYPE_, sentinels: CUDNN_LAYOUT_TYPE_COUNT}
  cudnnBackendNormFwdPhase_t: {prefixes: CUDNN_NORM_FWD_}
  cudnnBackendNormMode_t: {prefixes: CUDNN_}
  cudnnBackendNumericalNote_t:
    prefixes: CUDNN_NUMERICAL_NOTE_
    sentinels: CUDNN_NUMERICAL_NOTE_TYPE_COUNT
  cudnnBackendOperationGraphMode_t: {prefixes: CUDNN_OPERATIONGRAPH_MODE_}
  cudnnBackendReshapeMode_t: {prefixes: CUDNN_RESHAPE_}
  cudnnBackendTensorReordering_t: {prefixes: CUDNN_TENSOR_REORDERING_}
  cudnnBatchNormMode_t: {prefixes: CUDNN_BATCHNORM_}
  cudnnBatchNormOps_t: {prefixes: CUDNN_BATCHNORM_OPS_}
  cudnnBnFinalizeStatsMode_t: {prefixes: CUDNN_BN_FINALIZE_STATISTICS_}
  cudnnCTCGradMode_t: {prefixes: CUDNN_CTC_}
  cudnnCTCLossAlgo_t: {prefixes: CUDNN_CTC_LOSS_ALGO_}
  cudnnCausalConv1dActivation_t: {prefixes: CUDNN_CAUSAL_CONV1D_ACTIVATION_}
  cudnnConvolutionBwdDataAlgo_t:
    prefixes: CUDNN_CONVOLUTION_BWD_DATA_ALGO_
    sentinels: CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT
  cudnnConvolutionBwdDataPreference_t: {prefixes: CUDNN_CONVOLUTION_BWD_DATA_}
  cudnnConvolutionBwdFilterAlgo_t:
    prefixes: CUDNN_CONVOLUTION_BWD_FILTER_ALGO_
    sentinels: CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT
  cudnnConvolutionBwdFilterPreference_t: {prefixes: CUDNN_CONVOLUTION_BWD_FILTER_}
  cudnnConvolutionFwdAlgo_t:
    prefixes: CUDNN_CONVOLUTION_FWD_ALGO_
    sentinels: CUDNN_CONVOLUTION_FWD_ALGO_COUNT
  cudnnConvolutionFwdPreference_t: {prefixes: CUDNN_CONVOLUTION_FWD_}
  cudnnConvolutionMode_t: {prefixes: CUDNN_}
  cudnnCudaGraphRetention_t: {prefixes: CUDNN_CUDA_GRAPH_RETENTION_}
  cudnnDataType_t: {prefixes: CUDNN_DATA_}
  cudnnDeterminism_t: {prefixes: CUDNN_}
  cudnnDirectionMode_t: {prefixes: CUDNN_}
  cudnnDivNormMode_t: {prefixes: CUDNN_DIVNORM_}
  cudnnErrQueryMode_t: {prefixes: CUDNN_ERRQUERY_}
  cudnnFoldingDirection_t: {prefixes: CUDNN_TRANSFORM_}
  cudnnForwardMode_t: {prefixes: CUDNN_FWD_MODE_}
  cudnnFusedOpsConstParamLabel_t: {prefixes: CUDNN_PARAM_}
  cudnnFusedOpsPointerPlaceHolder_t:
    prefixes: CUDNN_PTR_
    members: {CUDNN_PTR_16B_ALIGNED: ALIGNED_16B}
  cudnnFusedOpsVariantParamLabel_t: {prefixes: CUDNN_}
  cudnnFusedOps_t: {prefixes: CUDNN_FUSED_}
  cudnnGenStatsMode_t: {prefixes: CUDNN_GENSTATS_}
  cudnnGnnActivationOp_t: {prefixes: CUDNN_GNN_ACT_}
  cudnnGnnAggOp_t: {prefixes: CUDNN_GNN_AGG_}
  cudnnIndicesType_t:
    members:
      CUDNN_8BIT_INDICES: INDICES_8BIT
      CUDNN_16BIT_INDICES: INDICES_16BIT
      CUDNN_32BIT_INDICES: INDICES_32BIT
      CUDNN_64BIT_INDICES: INDICES_64BIT
  cudnnLRNMode_t: {prefixes: CUDNN_LRN_}
  cudnnLossNormalizationMode_t: {prefixes: CUDNN_LOSS_NORMALIZATION_}
  cudnnMathType_t: {prefixes: CUDNN_}
  cudnnMoeGroupedMatmulMode_t: {prefixes: CUDNN_MOE_GROUPED_MATMUL_MODE_}
  cudnnMultiHeadAttnWeightKind_t: {prefixes: CUDNN_MH_ATTN_}
  cudnnNanPropagation_t: {prefixes: CUDNN_}
  cudnnNormAlgo_t: {prefixes: CUDNN_NORM_ALGO_}
  cudnnNormMode_t: {prefixes: CUDNN_NORM_}
  cudnnNormOps_t: {prefixes: CUDNN_NORM_OPS_}
  cudnnOpTensorOp_t: {prefixes: CUDNN_OP_TENSOR_}
  cudnnPaddingMode_t: {prefixes: CUDNN_}
  cudnnPointwiseMode_t: {prefixes: CUDNN_POINTWISE_}
  cudnnPoolingMode_t: {prefixes: CUDNN_POOLING_}
  cudnnRNNAlgo_t: {prefixes: CUDNN_RNN_ALGO_, sentinels: CUDNN_RNN_ALGO_COUNT}
  cudnnRNNBiasMode_t: {prefixes: CUDNN_RNN_}
  cudnnRNNClipMode_t: {prefixes: CUDNN_RNN_CLIP_}
  cudnnRNNDataLayout_t: {prefixes: CUDNN_RNN_DATA_LAYOUT_}
  cudnnRNNInputMode_t: {prefixes: CUDNN_}
  cudnnRNNMode_t: {prefixes: [CUDNN_RNN_, CUDNN_]}
  cudnnRNNPaddingMode_t: {prefixes: CUDNN_RNN_}
  cudnnReduceTensorIndices_t: {prefixes: CUDNN_REDUCE_TENSOR_}
  cudnnReduceTensorOp_t: {prefixes: CUDNN_REDUCE_TENSOR_}
  cudnnReorderType_t: {prefixes: CUDNN_}
  cudnnResampleMode_t: {prefixes: CUDNN_RESAMPLE_}
  cudnnRngDistribution_t: {prefixes: CUDNN_RNG_DISTRIBUTION_}
  cudnnSamplerType_t: {prefixes: CUDNN_SAMPLER_}
  cudnnSeqDataAxis_t: {prefixes: CUDNN_SEQDATA_}
  cudnnSeverity_t: {prefixes: CUDNN_SEV_}
  cudnnSignalMode_t: {prefixes: CUDNN_SIGNAL_}
  cudnnSoftmaxAlgorithm_t: {prefixes: CUDNN_SOFTMAX_}
  cudnnSoftmaxMode_t: {prefixes: CUDNN_SOFTMAX_MODE_}
  cudnnStatus_t: {prefixes: CUDNN_STATUS_}
  cudnnTensorFormat_t: {prefixes: CUDNN_TENSOR_}
  cudnnWgradMode_t: {prefixes: CUDNN_WGRAD_MODE_}

# Masks that C spells as macros.
flags:
  SeverityMask: {macros: CUDNN_SEV_*_EN, prefixes: CUDNN_SEV_}
  AttnMode: {macros: CUDNN_ATTN_QUERYMAP_* CUDNN_ATTN_*_PROJ_BIASES, prefixes: CUDNN_ATTN_}
  # An enum of the same name in cuDNN 7.
  RNNPaddingMode: {macros: CUDNN_RNN_PADDED_IO_*, prefixes: CUDNN_RNN_}

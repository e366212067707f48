# The backend descriptors of cuDNN 8 and 9: a class for each, and the type of each attribute.
#
# A key is what follows one of the descriptor's prefixes. A type is a CUDNN_TYPE_* without that
# prefix, or the class of a descriptor. `[]` marks a list. `|` separates types that can each be set;
# getting uses the first. `unknown` leaves the attribute to the generic get and set.
# `access: write` means that 9.29 refuses to get the attribute, unless a comment says otherwise.
# `needs_one_of` names attributes without which finalizing crashes the library.
# `required` is stated only where the library or its header leaves no doubt.
# `needs: cuBLAS` marks those that consult the engines, which abort the process without it.
#
# cuDNN seldom checks the kind of a descriptor that it is given, and a wrong one can crash it.
format: 1

backend:
  CUDNN_BACKEND_POINTWISE_DESCRIPTOR:
    name: Pointwise
    prefixes: [CUDNN_ATTR_POINTWISE_]
    attributes:
      MODE: {type: POINTWISE_MODE, access: write, required: true}
      MATH_PREC: {type: DATA_TYPE, access: write, required: true}
      NAN_PROPAGATION: {type: NAN_PROPOGATION, access: write}
      RELU_LOWER_CLIP: {type: DOUBLE|FLOAT, access: write, required: false}
      RELU_UPPER_CLIP: {type: DOUBLE|FLOAT, access: write, required: false}
      RELU_LOWER_CLIP_SLOPE: {type: DOUBLE|FLOAT, access: write, required: false}
      ELU_ALPHA: {type: DOUBLE|FLOAT, access: write, required: false}
      SOFTPLUS_BETA: {type: DOUBLE|FLOAT, access: write, required: false}
      SWISH_BETA: {type: DOUBLE|FLOAT, access: write, required: false}
      AXIS: {type: INT64, access: write}

  CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:
    name: Convolution
    prefixes: [CUDNN_ATTR_CONVOLUTION_]
    attributes:
      COMP_TYPE: {type: DATA_TYPE, required: true}
      # Getting wants the type DATA_TYPE, which setting refuses.
      CONV_MODE: {type: CONVOLUTION_MODE, access: write}
      DILATIONS: {type: "INT64[]", required: true}
      FILTER_STRIDES: {type: "INT64[]", required: true}
      POST_PADDINGS: {type: "INT64[]", required: true}
      PRE_PADDINGS: {type: "INT64[]", required: true}
      SPATIAL_DIMS: {type: INT64, required: true}

  CUDNN_BACKEND_ENGINE_DESCRIPTOR:
    name: Engine
    prefixes: [CUDNN_ATTR_ENGINE_]
    needs: cuBLAS
    attributes:
      OPERATION_GRAPH: {type: OperationGraph, required: true}
      GLOBAL_INDEX: {type: INT64, required: true}
      KNOB_INFO: {type: "KnobInfo[]", access: read}
      NUMERICAL_NOTE: {type: "NUMERICAL_NOTE[]", access: read}
      LAYOUT_INFO: {type: "LayoutInfo[]", access: read}
      BEHAVIOR_NOTE: {type: "BEHAVIOR_NOTE[]", access: read}
      SM_COUNT_TARGET: INT32
      DEVICEPROP: {type: DeviceProperties, name: device_properties}
      DISABLE_CLUSTER_COOPERATIVE: BOOLEAN
      SHARED_MEMORY_LIMIT: INT32

  CUDNN_BACKEND_ENGINECFG_DESCRIPTOR:
    name: EngineConfig
    prefixes: [CUDNN_ATTR_ENGINECFG_]
    needs_one_of: [engine]
    attributes:
      ENGINE: Engine
      INTERMEDIATE_INFO: {type: "IntermediateInfo[]", access: read}
      KNOB_CHOICES: KnobChoice[]
      WORKSPACE_SIZE: {type: INT64, access: read}
      SHARED_MEMORY_USED: INT32

  CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
    name: EngineHeuristics
    prefixes: [CUDNN_ATTR_ENGINEHEUR_]
    needs: cuBLAS
    attributes:
      MODE: {type: HEUR_MODE, required: true}
      OPERATION_GRAPH: {type: OperationGraph, required: true}
      RESULTS: {type: "EngineConfig[]", access: read}
      SM_COUNT_TARGET: INT32
      DEVICEPROP: {type: DeviceProperties, name: device_properties}
      SHARED_MEMORY_LIMIT: INT32

  CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
    name: ExecutionPlan
    prefixes: [CUDNN_ATTR_EXECUTION_PLAN_]
    needs: cuBLAS
    needs_one_of: [engine_config, json_representation]
    attributes:
      HANDLE: HANDLE
      ENGINE_CONFIG: EngineConfig
      WORKSPACE_SIZE: {type: INT64, access: read}
      COMPUTED_INTERMEDIATE_UIDS: INT64[]
      # The library takes exactly one element.
      RUN_ONLY_INTERMEDIATE_UIDS: INT64[]
      JSON_REPRESENTATION: CHAR[]
      KERNEL_CACHE: KernelCache
      DEVICEPROP: {type: DeviceProperties, name: device_properties}
      CUDA_GRAPH_RETENTION: CUDA_GRAPH_RETENTION

  # The library refuses to create this descriptor.
  CUDNN_BACKEND_INTERMEDIATE_INFO_DESCRIPTOR:
    name: IntermediateInfo
    prefixes: [CUDNN_ATTR_INTERMEDIATE_INFO_]
    attributes:
      UNIQUE_ID: {type: INT64, access: read}
      SIZE: {type: INT64, access: read}
      DEPENDENT_DATA_UIDS: {type: "INT64[]", access: read}
      DEPENDENT_ATTRIBUTES: unknown

  CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR:
    name: KnobChoice
    prefixes: [CUDNN_ATTR_KNOB_CHOICE_]
    attributes:
      KNOB_TYPE: {type: KNOB_TYPE, required: true}
      KNOB_VALUE: {type: INT64, required: true}

  CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR:
    name: KnobInfo
    prefixes: [CUDNN_ATTR_KNOB_INFO_]
    attributes:
      TYPE: {type: KNOB_TYPE, access: read}
      MAXIMUM_VALUE: {type: INT64, access: read}
      MINIMUM_VALUE: {type: INT64, access: read}
      STRIDE: {type: INT64, access: read}

  CUDNN_BACKEND_LAYOUT_INFO_DESCRIPTOR:
    name: LayoutInfo
    prefixes: [CUDNN_ATTR_LAYOUT_INFO_]
    attributes:
      TENSOR_UID: {type: INT64, access: read}
      TYPES: {type: "LAYOUT_TYPE[]", access: read}

  CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
    name: OperationConvolutionForward
    prefixes: [CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_]
    attributes:
      # In all three convolutions, getting alpha or beta needs the type that was set.
      ALPHA: {type: FLOAT|DOUBLE, required: true}
      BETA: {type: FLOAT|DOUBLE, required: true}
      CONV_DESC: {type: Convolution, required: true}
      W: {type: Tensor, required: true}
      X: {type: Tensor, required: true}
      Y: {type: Tensor, required: true}

  CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
    name: OperationConvolutionBackwardFilter
    prefixes: [CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_]
    attributes:
      ALPHA: {type: FLOAT|DOUBLE, required: true}
      BETA: {type: FLOAT|DOUBLE, required: true}
      CONV_DESC: {type: Convolution, required: true}
      DW: {type: Tensor, required: true}
      X: {type: Tensor, required: true}
      DY: {type: Tensor, required: true}

  CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
    name: OperationConvolutionBackwardData
    prefixes: [CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_]
    attributes:
      ALPHA: {type: FLOAT|DOUBLE, required: true}
      BETA: {type: FLOAT|DOUBLE, required: true}
      CONV_DESC: {type: Convolution, access: write, required: true}
      W: {type: Tensor, required: true}
      DX: {type: Tensor, required: true}
      DY: {type: Tensor, required: true}

  CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
    name: OperationPointwise
    prefixes: [CUDNN_ATTR_OPERATION_POINTWISE_]
    attributes:
      PW_DESCRIPTOR: {type: Pointwise, name: pointwise, access: write}
      XDESC: {type: Tensor, access: write, required: true}
      BDESC: {type: Tensor, access: write}
      YDESC: {type: Tensor, access: write}
      ALPHA1: {type: FLOAT|DOUBLE, access: write, required: false}
      ALPHA2: {type: FLOAT|DOUBLE, access: write, required: false}
      DXDESC: {type: Tensor, access: write}
      DYDESC: {type: Tensor, access: write}
      TDESC: {type: Tensor, access: write}

  CUDNN_BACKEND_OPERATION_GEN_STATS_DESCRIPTOR:
    name: OperationGenStats
    prefixes: [CUDNN_ATTR_OPERATION_GENSTATS_]
    attributes:
      MODE: {type: GENSTATS_MODE, access: write}
      MATH_PREC: {type: DATA_TYPE, access: write}
      XDESC: {type: Tensor, access: write}
      SUMDESC: {type: Tensor, access: write}
      SQSUMDESC: {type: Tensor, name: sq_sum, access: write}

  CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
    name: OperationGraph
    prefixes: [CUDNN_ATTR_OPERATIONGRAPH_]
    needs_one_of: [ops]
    attributes:
      HANDLE: {type: HANDLE, access: write}
      OPS: {type: "Operation[]", access: write}
      ENGINE_GLOBAL_COUNT: {type: INT64, access: read}
      IS_DYNAMIC_SHAPE_ENABLED: {type: BOOLEAN, required: false}
      # A query: the array carries a descriptor in, and the count is the answer.
      IS_SAME_TOPOLOGY: unknown
      IS_OVERRIDE_SHAPE_ENABLED: {type: BOOLEAN, required: false}
      MODE: {type: OPERATIONGRAPH_MODE, required: false}

  CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
    name: VariantPack
    prefixes: [CUDNN_ATTR_VARIANT_PACK_]
    attributes:
      UNIQUE_IDS: {type: "INT64[]", access: write, tensors: true, required: true}
      DATA_POINTERS: {type: "VOID_PTR[]", access: write, tensors: true, required: true}
      INTERMEDIATES: {type: "VOID_PTR[]", access: write}
      WORKSPACE: VOID_PTR
      OVERRIDE_UNIQUE_IDS: {type: "INT64[]", required: false}
      # These two take the address of a C++ vector of vectors, which C cannot build.
      OVERRIDE_SHAPES: unknown
      OVERRIDE_STRIDES: unknown

  CUDNN_BACKEND_TENSOR_DESCRIPTOR:
    name: Tensor
    prefixes: [CUDNN_ATTR_TENSOR_]
    attributes:
      BYTE_ALIGNMENT: {type: INT64, access: write, required: true}
      DATA_TYPE: {type: DATA_TYPE, required: true}
      DIMENSIONS: {type: "INT64[]", required: true}
      STRIDES: {type: "INT64[]", required: true}
      VECTOR_COUNT: INT64
      VECTORIZED_DIMENSION: INT64
      UNIQUE_ID: {type: INT64, required: true}
      IS_VIRTUAL: {type: BOOLEAN, required: false}
      IS_BY_VALUE: BOOLEAN
      # Getting wants the type INT64, which setting refuses, and writes four bytes.
      REORDERING_MODE: {type: TENSOR_REORDERING_MODE, access: write, required: false}
      # Points to one element, which is copied. Set it after DATA_TYPE and IS_BY_VALUE.
      CONSTANT_VALUE: {type: VOID_PTR, host: true, required: false}
      # Getting this crashes the library.
      RAGGED_OFFSET_DESC: {type: Tensor, access: write, required: false}
      RAGGED_OFFSET_MULTIPLIER: {type: INT64, required: false}

  CUDNN_BACKEND_MATMUL_DESCRIPTOR:
    name: Matmul
    prefixes: [CUDNN_ATTR_MATMUL_]
    attributes:
      COMP_TYPE: {type: DATA_TYPE, required: true}
      # Getting copies the eight stored bytes, whichever type is asked for.
      PADDING_VALUE: {type: DOUBLE|FLOAT|INT64|INT32, required: false}

  CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
    name: OperationMatmul
    prefixes: [CUDNN_ATTR_OPERATION_MATMUL_]
    attributes:
      ADESC: {type: Tensor, required: true}
      BDESC: {type: Tensor, required: true}
      CDESC: {type: Tensor, required: true}
      DESC: {type: Matmul, name: matmul, required: true}
      # Getting writes only the low four bytes.
      IRREGULARLY_STRIDED_BATCH_COUNT: {type: INT64, required: false}
      GEMM_M_OVERRIDE_DESC: {type: Tensor, required: false}
      GEMM_N_OVERRIDE_DESC: {type: Tensor, required: false}
      GEMM_K_OVERRIDE_DESC: {type: Tensor, required: false}

  CUDNN_BACKEND_OPERATION_BN_FINALIZE_STATISTICS_DESCRIPTOR:
    name: OperationBnFinalizeStatistics
    prefixes: [CUDNN_ATTR_OPERATION_BN_FINALIZE_]
    attributes:
      STATS_MODE: {type: BN_FINALIZE_STATS_MODE, access: write}
      MATH_PREC: {type: DATA_TYPE, access: write}
      Y_SUM_DESC: {type: Tensor, access: write}
      Y_SQ_SUM_DESC: {type: Tensor, access: write}
      SCALE_DESC: {type: Tensor, access: write}
      BIAS_DESC: {type: Tensor, access: write}
      PREV_RUNNING_MEAN_DESC: {type: Tensor, access: write}
      PREV_RUNNING_VAR_DESC: {type: Tensor, access: write}
      UPDATED_RUNNING_MEAN_DESC: {type: Tensor, access: write}
      UPDATED_RUNNING_VAR_DESC: {type: Tensor, access: write}
      SAVED_MEAN_DESC: {type: Tensor, access: write}
      SAVED_INV_STD_DESC: {type: Tensor, access: write}
      EQ_SCALE_DESC: {type: Tensor, access: write}
      EQ_BIAS_DESC: {type: Tensor, access: write}
      ACCUM_COUNT_DESC: {type: Tensor, access: write}
      EPSILON_DESC: {type: Tensor, access: write}
      EXP_AVERATE_FACTOR_DESC: {type: Tensor, name: exp_average_factor, access: write}

  CUDNN_BACKEND_REDUCTION_DESCRIPTOR:
    name: Reduction
    prefixes: [CUDNN_ATTR_REDUCTION_]
    attributes:
      OPERATOR: {type: REDUCTION_OPERATOR_TYPE, required: true}
      COMP_TYPE: {type: DATA_TYPE, required: true}
      IS_DETERMINISTIC: {type: BOOLEAN, required: false}

  CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
    name: OperationReduction
    prefixes: [CUDNN_ATTR_OPERATION_REDUCTION_]
    attributes:
      # With a subgraph, x and y may be lists; the generic set takes those.
      XDESC: {type: Tensor, required: true}
      YDESC: {type: Tensor, required: true}
      DESC: {type: Reduction, name: reduction}
      GROUP_OFFSET_DESC: {type: Tensor, required: false}
      DIMS: {type: "INT64[]", required: false}
      # Set it after YDESC or IDENTITY_VALUE_TYPES, which give the size of each value.
      IDENTITY_VALUES: {type: "VOID_PTR[]", host: true, required: false}
      INIT_VALUES: {type: "VOID_PTR[]", name: identity_values, host: true, required: false}
      SUBGRAPH: {type: OperationGraph, required: false}
      SUBGRAPH_LHS_UIDS: {type: "INT64[]", required: false}
      SUBGRAPH_ACCUMULATOR_UIDS: {type: "INT64[]", name: subgraph_lhs_uids, required: false}
      SUBGRAPH_RHS_UIDS: {type: "INT64[]", required: false}
      SUBGRAPH_CURRENT_UIDS: {type: "INT64[]", name: subgraph_rhs_uids, required: false}
      SUBGRAPH_OUTPUT_UIDS: {type: "INT64[]", required: false}
      SUBGRAPH_COMPUTE_TYPES: {type: "DATA_TYPE[]", required: false}
      IDENTITY_VALUE_TYPES: {type: "DATA_TYPE[]", required: false}

  CUDNN_BACKEND_OPERATION_BN_BWD_WEIGHTS_DESCRIPTOR:
    name: OperationBnBackwardWeights
    prefixes: [CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_]
    attributes:
      MATH_PREC: {type: DATA_TYPE, access: write}
      MEAN_DESC: {type: Tensor, access: write}
      INVSTD_DESC: {type: Tensor, name: inv_std, access: write}
      BN_SCALE_DESC: {type: Tensor, access: write}
      X_DESC: {type: Tensor, access: write}
      DY_DESC: {type: Tensor, access: write}
      DBN_SCALE_DESC: {type: Tensor, access: write}
      DBN_BIAS_DESC: {type: Tensor, access: write}
      EQ_DY_SCALE_DESC: {type: Tensor, access: write}
      EQ_X_SCALE_DESC: {type: Tensor, access: write}
      EQ_BIAS: {type: Tensor, access: write}

  CUDNN_BACKEND_RESAMPLE_DESCRIPTOR:
    name: Resample
    prefixes: [CUDNN_ATTR_RESAMPLE_]
    attributes:
      MODE: {type: RESAMPLE_MODE, required: true}
      COMP_TYPE: DATA_TYPE
      SPATIAL_DIMS: {type: INT64, required: true}
      POST_PADDINGS: {type: "FRACTION[]|INT64[]", required: true}
      PRE_PADDINGS: {type: "FRACTION[]|INT64[]", required: true}
      STRIDES: {type: "FRACTION[]|INT64[]", required: true}
      WINDOW_DIMS: {type: "FRACTION[]|INT64[]", required: true}
      NAN_PROPAGATION: {type: NAN_PROPOGATION, required: false}
      PADDING_MODE: PADDING_MODE

  CUDNN_BACKEND_OPERATION_RESAMPLE_FWD_DESCRIPTOR:
    name: OperationResampleForward
    prefixes: [CUDNN_ATTR_OPERATION_RESAMPLE_FWD_]
    attributes:
      XDESC: {type: Tensor, required: true}
      YDESC: {type: Tensor, required: true}
      IDXDESC: {type: Tensor, required: false}
      # Getting alpha or beta yields the address of the number, not the number.
      ALPHA: {type: DOUBLE|FLOAT, access: write, required: false}
      BETA: {type: DOUBLE|FLOAT, access: write, required: false}
      DESC: {type: Resample, name: resample, required: true}

  CUDNN_BACKEND_OPERATION_RESAMPLE_BWD_DESCRIPTOR:
    name: OperationResampleBackward
    prefixes: [CUDNN_ATTR_OPERATION_RESAMPLE_BWD_]
    attributes:
      DXDESC: {type: Tensor, required: true}
      DYDESC: {type: Tensor, required: true}
      IDXDESC: Tensor
      # Getting alpha or beta yields the address of the number, not the number.
      ALPHA: {type: DOUBLE|FLOAT, access: write}
      BETA: {type: DOUBLE|FLOAT, access: write}
      DESC: {type: Resample, name: resample, required: true}
      XDESC: Tensor
      YDESC: Tensor

  CUDNN_BACKEND_OPERATION_CONCAT_DESCRIPTOR:
    name: OperationConcat
    prefixes: [CUDNN_ATTR_OPERATION_CONCAT_]
    attributes:
      AXIS: {type: INT64, required: true}
      # Getting this crashes the library.
      INPUT_DESCS: {type: "Tensor[]", name: inputs, access: write, required: true}
      INPLACE_INDEX: {type: INT64, required: false}
      OUTPUT_DESC: {type: Tensor, required: true}

  CUDNN_BACKEND_OPERATION_SIGNAL_DESCRIPTOR:
    name: OperationSignal
    prefixes: [CUDNN_ATTR_OPERATION_SIGNAL_]
    attributes:
      MODE: {type: SIGNAL_MODE, required: true}
      FLAGDESC: {type: Tensor, required: true}
      VALUE: {type: INT64, required: true}
      XDESC: {type: Tensor, required: true}
      YDESC: Tensor

  CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR:
    name: OperationNormForward
    prefixes: [CUDNN_ATTR_OPERATION_NORM_FWD_]
    attributes:
      MODE: {type: NORM_MODE, access: write, required: true}
      PHASE: {type: NORM_FWD_PHASE, access: write, required: true}
      XDESC: {type: Tensor, access: write, required: true}
      MEAN_DESC: {type: Tensor, access: write}
      INV_VARIANCE_DESC: {type: Tensor, access: write}
      SCALE_DESC: {type: Tensor, access: write}
      BIAS_DESC: {type: Tensor, access: write}
      EPSILON_DESC: {type: Tensor, access: write}
      EXP_AVG_FACTOR_DESC: {type: Tensor, access: write}
      INPUT_RUNNING_MEAN_DESC: {type: Tensor, access: write}
      INPUT_RUNNING_VAR_DESC: {type: Tensor, access: write}
      OUTPUT_RUNNING_MEAN_DESC: {type: Tensor, access: write}
      OUTPUT_RUNNING_VAR_DESC: {type: Tensor, access: write}
      YDESC: {type: Tensor, access: write, required: true}
      PEER_STAT_DESCS: {type: "Tensor[]", name: peer_stats, access: write}

  CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR:
    name: OperationNormBackward
    prefixes: [CUDNN_ATTR_OPERATION_NORM_BWD_]
    attributes:
      MODE: {type: NORM_MODE, access: write}
      XDESC: {type: Tensor, access: write}
      MEAN_DESC: {type: Tensor, access: write}
      INV_VARIANCE_DESC: {type: Tensor, access: write}
      DYDESC: {type: Tensor, access: write}
      SCALE_DESC: {type: Tensor, access: write}
      EPSILON_DESC: {type: Tensor, access: write}
      DSCALE_DESC: {type: Tensor, access: write}
      DBIAS_DESC: {type: Tensor, access: write}
      DXDESC: {type: Tensor, access: write}
      PEER_STAT_DESCS: {type: "Tensor[]", name: peer_stats, access: write}

  CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR:
    name: OperationReshape
    prefixes: [CUDNN_ATTR_OPERATION_RESHAPE_]
    attributes:
      XDESC: {type: Tensor, required: true}
      YDESC: {type: Tensor, required: true}
      MODE: {type: RESHAPE_MODE, required: false}

  CUDNN_BACKEND_RNG_DESCRIPTOR:
    name: Rng
    prefixes: [CUDNN_ATTR_RNG_]
    attributes:
      DISTRIBUTION: RNG_DISTRIBUTION
      NORMAL_DIST_MEAN: DOUBLE
      NORMAL_DIST_STANDARD_DEVIATION: DOUBLE
      UNIFORM_DIST_MAXIMUM: DOUBLE
      UNIFORM_DIST_MINIMUM: DOUBLE
      BERNOULLI_DIST_PROBABILITY: DOUBLE

  CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR:
    name: OperationRng
    prefixes: [CUDNN_ATTR_OPERATION_RNG_]
    attributes:
      YDESC: Tensor
      SEED: INT64|Tensor
      DESC: {type: Rng, name: rng}
      OFFSET_DESC: Tensor

  CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR:
    name: KernelCache
    prefixes: [CUDNN_ATTR_KERNEL_CACHE_]
    attributes:
      OPERATION_GRAPH: OperationGraph
      # A query: the array carries an EngineConfig in, and the count is the answer.
      IS_ENGINECFG_KERNEL_CACHED: {type: unknown, name: is_engine_config_kernel_cached}
      JSON_REPRESENTATION: CHAR[]
      REVISION: {type: INT64, access: read}
      ENTRY_COUNT: {type: INT64, access: read}

  CUDNN_BACKEND_OPERATION_PAGED_CACHE_LOAD_DESCRIPTOR:
    name: OperationPagedCacheLoad
    prefixes: [CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_]
    attributes:
      CONTAINER_DESC: {type: Tensor, required: true}
      YDESC: {type: Tensor, required: true}
      SEQUENCE_DESC: {type: Tensor, required: true}
      PAGE_TABLE_DESC: {type: Tensor, required: true}

  CUDNN_BACKEND_OPERATION_BLOCK_SCALE_QUANTIZE_DESCRIPTOR:
    name: OperationBlockScaleQuantize
    prefixes: [CUDNN_ATTR_OPERATION_BLOCK_SCALE_QUANTIZE_]
    attributes:
      XDESC: {type: Tensor, access: write}
      YDESC: {type: Tensor, access: write}
      SCALE_DESC: {type: Tensor, access: write}
      MATH_PREC: {type: DATA_TYPE, access: write}
      BLOCK_SIZE: {type: INT32, access: write}
      # Only in 9.7, which has no CUDNN_TYPE_* for it.
      DENOM_FACTOR_MODE: unknown

  CUDNN_BACKEND_OPERATION_BLOCK_SCALE_DEQUANTIZE_DESCRIPTOR:
    name: OperationBlockScaleDequantize
    prefixes: [CUDNN_ATTR_OPERATION_BLOCK_SCALE_DEQUANTIZE_]
    attributes:
      XDESC: {type: Tensor, access: write, required: true}
      SCALE_DESC: {type: Tensor, access: write, required: true}
      YDESC: {type: Tensor, access: write, required: true}
      MATH_PREC: {type: DATA_TYPE, access: write}
      BLOCK_SIZE: {type: "INT32[]", access: write}
      NEG_SCALE: {type: BOOLEAN, required: false}

  CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR:
    name: DeviceProperties
    prefixes: [CUDNN_ATTR_DEVICEPROP_]
    attributes:
      DEVICE_ID: INT32
      HANDLE: HANDLE
      JSON_REPRESENTATION: CHAR[]

  CUDNN_BACKEND_OPERATION_EXPAND_BAND_MATRIX_DESCRIPTOR:
    name: OperationExpandBandMatrix
    prefixes: [CUDNN_ATTR_OPERATION_EXPAND_BAND_MATRIX_]
    attributes:
      XDESC: {type: Tensor, required: true}
      YDESC: {type: Tensor, required: true}
      LOWER_BANDWIDTH: {type: INT64, required: true}
      UPPER_BANDWIDTH: {type: INT64, required: true}
      AXIS: {type: INT64, required: true}
      PAD_VALUE: {type: FLOAT, required: false}
      KV_TOKEN_OFFSET_DESC: {type: Tensor, required: false}
      SPECULATIVE_MASK_DESC: {type: Tensor, required: false}

  CUDNN_BACKEND_OPERATION_CONTRACT_BAND_MATRIX_DESCRIPTOR:
    name: OperationContractBandMatrix
    prefixes: [CUDNN_ATTR_OPERATION_CONTRACT_BAND_MATRIX_, CUDNN_ATTR_OPERATION_CONTRACT_BAND_]
    attributes:
      XDESC: {type: Tensor, required: true}
      YDESC: {type: Tensor, required: true}
      LOWER_BANDWIDTH: {type: INT64, required: true}
      UPPER_BANDWIDTH: {type: INT64, required: true}
      AXIS: {type: INT64, required: true}
      PAD_VALUE: {type: FLOAT, required: false}
      MAX_TOKEN_VALUE: {type: INT64, required: false}

  CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR:
    name: OperationSdpaForward
    prefixes: [CUDNN_ATTR_OPERATION_SDPA_FWD_]
    attributes:
      QDESC: {type: Tensor, required: true}
      KDESC: {type: Tensor, required: true}
      VDESC: {type: Tensor, required: true}
      ODESC: {type: Tensor, required: true}
      STATSDESC: {type: Tensor, required: false}
      SCALEDESC: {type: Tensor, required: false}
      BLOCK_MASK_DESC: {type: Tensor, required: false}
      PAGE_TABLE_KDESC: {type: Tensor, required: false}
      PAGE_TABLE_VDESC: {type: Tensor, required: false}
      SEQ_LEN_QDESC: Tensor
      SEQ_LEN_KVDESC: Tensor
      SUBGRAPH: {type: OperationGraph, required: false}
      SUBGRAPH_INPUT_UID: {type: INT64, required: false}
      SUBGRAPH_OUTPUT_UID: {type: INT64, required: false}
      SOFTMAX_DESC: {type: OperationSoftmax, required: false}
      DROPOUT_SEED_DESC: Tensor
      DROPOUT_OFFSET_DESC: Tensor
      DROPOUT_RNG_DUMP_DESC: Tensor
      DROPOUT_PROBABILITY: FLOAT
      UNFUSE_FMA: {type: BOOLEAN, required: false}
      CU_SEQ_LEN_QDESC: Tensor
      CU_SEQ_LEN_KVDESC: Tensor
      DESCALE_QDESC: Tensor
      DESCALE_KDESC: Tensor
      DESCALE_VDESC: Tensor
      DESCALE_SDESC: Tensor
      SCALE_SDESC: Tensor
      SCALE_ODESC: Tensor
      AMAX_SDESC: Tensor
      AMAX_ODESC: Tensor
      COMP_TYPE: {type: DATA_TYPE, required: false}

  CUDNN_BACKEND_OPERATION_MOE_GROUPED_MATMUL_DESCRIPTOR:
    name: OperationMoeGroupedMatmul
    prefixes: [CUDNN_ATTR_OPERATION_MOE_GROUPED_MATMUL_]
    attributes:
      MODE: MOE_GROUPED_MATMUL_MODE
      MATH_PREC: DATA_TYPE
      TOKEN_DESC: {type: Tensor, required: true}
      WEIGHT_DESC: {type: Tensor, required: true}
      FIRST_TOKEN_OFFSET_DESC: {type: Tensor, required: true}
      OUTPUT_DESC: {type: Tensor, required: true}
      TOKEN_INDEX_DESC: Tensor
      TOKEN_KS_DESC: Tensor
      TOP_K: INT32

  CUDNN_BACKEND_OPERATION_SDPA_BWD_DESCRIPTOR:
    name: OperationSdpaBackward
    prefixes: [CUDNN_ATTR_OPERATION_SDPA_BWD_]
    attributes:
      QDESC: {type: Tensor, required: true}
      KDESC: {type: Tensor, required: true}
      VDESC: {type: Tensor, required: true}
      ODESC: {type: Tensor, required: true}
      STATSDESC: {type: Tensor, required: true}
      SCALEDESC: {type: Tensor, required: false}
      SEQ_LEN_QDESC: Tensor
      SEQ_LEN_KVDESC: Tensor
      DQDESC: {type: Tensor, required: true}
      DKDESC: {type: Tensor, required: true}
      DVDESC: {type: Tensor, required: true}
      DODDESC: {type: Tensor, name: do, required: true}
      SINK_DESC: Tensor
      DSINK_DESC: Tensor
      MAX_TOTAL_SEQ_LEN_Q: {type: INT64, required: false}
      MAX_TOTAL_SEQ_LEN_KV: {type: INT64, required: false}
      SUBGRAPH: {type: OperationGraph, required: false}
      SUBGRAPH_INPUT_UID: {type: INT64, required: false}
      SUBGRAPH_OUTPUT_UID: {type: INT64, required: false}
      CU_SEQ_LEN_QDESC: Tensor
      CU_SEQ_LEN_KVDESC: Tensor
      DROPOUT_SEED_DESC: Tensor
      DROPOUT_OFFSET_DESC: Tensor
      DROPOUT_PROBABILITY: FLOAT
      DBIAS_DESC: {type: Tensor, required: false}

  CUDNN_BACKEND_OPERATION_DIAGONAL_BAND_MASK_DESCRIPTOR:
    name: OperationDiagonalBandMask
    prefixes: [CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_]
    attributes:
      XDESC: {type: Tensor, required: true}
      SEQ_LEN_KVDESC: Tensor
      SEQ_LEN_QDESC: Tensor
      LEFT_BOUND_DESC: Tensor
      SHIFT_RIGHT_BOUND_DESC: Tensor
      BDESC: {type: Tensor, required: true}
      YDESC: {type: Tensor, required: true}
      COMPARISON_MODE: POINTWISE_MODE
      CU_SEQ_LEN_KVDESC: Tensor
      CU_SEQ_LEN_QDESC: Tensor

  CUDNN_BACKEND_OPERATION_SOFTMAX_DESCRIPTOR:
    name: OperationSoftmax
    prefixes: [CUDNN_ATTR_OPERATION_SOFTMAX_]
    attributes:
      XDESC: {type: Tensor, required: true}
      YDESC: {type: Tensor, required: true}
      STATS_DESC: Tensor
      MAX_DESC: Tensor
      SUM_EXP_DESC: Tensor
      SINK_DESC: {type: Tensor, required: false}
      STATS_LOG2: {type: BOOLEAN, required: false}

  CUDNN_BACKEND_OPERATION_TRANSPOSE_DESCRIPTOR:
    name: OperationTranspose
    prefixes: [CUDNN_ATTR_OPERATION_TRANSPOSE_]
    attributes:
      XDESC: {type: Tensor, required: true}
      YDESC: {type: Tensor, required: true}
      PERMUTATION: {type: "INT64[]", required: true}

  CUDNN_BACKEND_OPERATION_SLICE_DESCRIPTOR:
    name: OperationSlice
    prefixes: [CUDNN_ATTR_OPERATION_SLICE_]
    attributes:
      XDESC: {type: Tensor, required: true}
      YDESC: {type: Tensor, required: true}
      START_INDICES: {type: "INT64[]", required: true}
      LIMIT_INDICES: {type: "INT64[]", required: true}
      STRIDES: {type: "INT64[]", required: true}

  CUDNN_BACKEND_OPERATION_MOE_GROUPED_MATMUL_BWD_DESCRIPTOR:
    name: OperationMoeGroupedMatmulBackward
    prefixes: [CUDNN_ATTR_OPERATION_MOE_GROUPED_MATMUL_BWD_]
    attributes:
      MATH_PREC: DATA_TYPE
      TOKEN_DESC: {type: Tensor, required: true}
      DWEIGHT_DESC: {type: Tensor, required: true}
      FIRST_TOKEN_OFFSET_DESC: {type: Tensor, required: true}
      DOUTPUT_DESC: {type: Tensor, required: true}

  CUDNN_BACKEND_OPERATION_ROPE_FWD_DESCRIPTOR:
    name: OperationRopeForward
    prefixes: [CUDNN_ATTR_OPERATION_ROPE_FWD_]
    attributes:
      XDESC: {type: Tensor, required: true}
      YDESC: {type: Tensor, required: true}
      FREQSDESC: {type: Tensor, required: true}
      OUTPUT_SCALE: {type: FLOAT, required: false}
      ROPE_DIM: {type: INT64, required: false}

  CUDNN_BACKEND_OPERATION_ROPE_BWD_DESCRIPTOR:
    name: OperationRopeBackward
    prefixes: [CUDNN_ATTR_OPERATION_ROPE_BWD_]
    attributes:
      DYDESC: {type: Tensor, required: true}
      DXDESC: {type: Tensor, required: true}
      FREQSDESC: {type: Tensor, required: true}
      OUTPUT_SCALE: {type: FLOAT, required: false}
      ROPE_DIM: {type: INT64, required: false}

backend_types:
  DATA_TYPE: cudnnDataType_t
  CONVOLUTION_MODE: cudnnConvolutionMode_t
  HEUR_MODE: cudnnBackendHeurMode_t
  KNOB_TYPE: cudnnBackendKnobType_t
  NAN_PROPOGATION: cudnnNanPropagation_t
  NUMERICAL_NOTE: cudnnBackendNumericalNote_t
  LAYOUT_TYPE: cudnnBackendLayoutType_t
  ATTRIB_NAME: cudnnBackendAttributeName_t
  POINTWISE_MODE: cudnnPointwiseMode_t
  GENSTATS_MODE: cudnnGenStatsMode_t
  BN_FINALIZE_STATS_MODE: cudnnBnFinalizeStatsMode_t
  REDUCTION_OPERATOR_TYPE: cudnnReduceTensorOp_t
  BEHAVIOR_NOTE: cudnnBackendBehaviorNote_t
  TENSOR_REORDERING_MODE: cudnnBackendTensorReordering_t
  RESAMPLE_MODE: cudnnResampleMode_t
  PADDING_MODE: cudnnPaddingMode_t
  SIGNAL_MODE: cudnnSignalMode_t
  FRACTION: cudnnFraction_t
  NORM_MODE: cudnnBackendNormMode_t
  NORM_FWD_PHASE: cudnnBackendNormFwdPhase_t
  RNG_DISTRIBUTION: cudnnRngDistribution_t
  MOE_GROUPED_MATMUL_MODE: cudnnMoeGroupedMatmulMode_t
  RESHAPE_MODE: cudnnBackendReshapeMode_t
  OPERATIONGRAPH_MODE: cudnnBackendOperationGraphMode_t
  CUDA_GRAPH_RETENTION: cudnnCudaGraphRetention_t

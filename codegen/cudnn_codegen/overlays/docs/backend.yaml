# The graph API: its calls, its enums, and a class for each descriptor type.
format: 1

handles:
  cudnnBackendDescriptor_t:
    doc: The base of all objects of the graph API, whose attributes you set and then finalize. Make
      them through the classes in `backend`, which know each attribute's type.

structs:
  cudnnFraction_t:
    doc: An exact ratio, in which `backend.Resample` takes its windows, strides and padding.
    fields:
      numerator: {doc: The number above the line.}
      denominator: {doc: "The number below the line, which is 1 for a whole number."}

enums:
  cudnnBackendAttributeName_t:
    doc: Every attribute of every descriptor in the graph API, for the generic `get` and `set`.
  cudnnBackendAttributeType_t:
    doc: The type of an attribute's elements, which the generic `get` and `set` must be told.
  cudnnBackendDescriptorType_t:
    doc: The kinds of object in the graph API. Each has a class in `backend`.
  cudnnBackendNumericalNote_t:
    doc: What an engine does that affects its results, such as using tensor cores or an FFT. Filter
      engines by these notes when you need repeatable or precise results.
  cudnnBackendBehaviorNote_t:
    doc: What an engine needs or offers at run time, such as compiling its kernel when it is
      planned.
  cudnnBackendKnobType_t:
    doc: The tuning parameters that an engine may have, such as its tile size.
  cudnnBackendLayoutType_t:
    doc: The memory layouts and channel paddings with which an engine says that it runs best.
  cudnnBackendHeurMode_t:
    doc: How `backend.EngineHeuristics` ranks engines. `A` answers quickly, `B` takes longer and may
      choose better, and `FALLBACK` lists engines that work but may be slow.
  cudnnPointwiseMode_t:
    doc: The function that `backend.Pointwise` applies to each element. There is arithmetic,
      comparison and logic, and each activation has a forward and a backward member.
  cudnnGenStatsMode_t:
    doc: What `backend.OperationGenStats` gathers. The only choice is sums and sums of squares.
  cudnnBnFinalizeStatsMode_t:
    doc: Whether `backend.OperationBnFinalizeStatistics` uses a batch's sums or running statistics.
  cudnnResampleMode_t:
    doc: "How `backend.Resample` computes each output from its window: by pooling or by
      interpolation."
  cudnnBackendTensorReordering_t:
    doc: The special interleaved order in which a tensor's elements are already stored, if any.
  cudnnPaddingMode_t:
    doc: "What `backend.Resample` reads outside its input: zero, minus infinity or the nearest edge.
      Max pooling wants minus infinity."
  cudnnSignalMode_t:
    doc: Whether `backend.OperationSignal` writes its flag or waits for it.
  cudnnBackendNormMode_t:
    doc: The kind of normalization in a graph, which decides the axes that statistics are taken
      over.
  cudnnBackendNormFwdPhase_t:
    doc: Whether a graph's normalization runs for inference, or also writes statistics for training.
  cudnnRngDistribution_t:
    doc: The distribution from which `backend.Rng` draws.
  cudnnMoeGroupedMatmulMode_t:
    doc: Whether a mixture-of-experts product also routes its tokens. It can gather its inputs by an
      index, scatter its outputs by one, or do neither.
  cudnnBackendReshapeMode_t:
    doc: Whether a reshape in a graph must be a mere view of the same memory, or may move elements.
  cudnnBackendOperationGraphMode_t:
    doc: The pattern that an operation graph follows. Leave it at `AUTO`, and cuDNN recognizes it.
  cudnnCudaGraphRetention_t:
    doc: Whether a CUDA graph keeps the compiled code of a plan alive. With `NONE` it launches a
      little faster, and you must keep the plan for as long as the graph.

functions:
  cudnnBackend* cudnnGetExecutionPlanWorkspaceSize:
    parameters:
      descriptor: {doc: The descriptor.}
      descriptorType: {doc: What the descriptor is to describe.}
      attributeName: {doc: The attribute.}
      attributeType: {doc: The type of its elements.}
      requestedElementCount: {doc: The most elements to return; None returns all.}
      arrayOfElements: {doc: "The attribute's value, or its values."}
      executionPlan: {doc: The plan.}
      variantPack: {doc: The arrays to run it on.}
      graph: {doc: The CUDA graph that gets the work.}
  cudnnBackendCreateDescriptor:
    doc: Make an empty object of the graph API, of the class in `backend` that fits its type.
  cudnnBackendDestroyDescriptor:
    doc: Free an object of the graph API, as its `close` does.
  cudnnBackendInitialize:
    doc: Set up a descriptor again in the memory that it already has. Make a new descriptor instead,
      since the bindings do not notice the reset.
  cudnnBackendFinalize:
    doc: Check a descriptor's attributes and freeze them. Only then can it be read, set on another
      descriptor, or run.
  cudnnBackendSetAttribute:
    doc: Set any attribute of a descriptor that is not yet finalized, by its name and type. The
      keywords of the classes in `backend` do the same for the attributes that they know.
  cudnnBackendGetAttribute:
    doc: Read any attribute of a finalized descriptor, by its name and type, as a list.
  cudnnBackendExecute:
    doc: Run an execution plan on the arrays of a variant pack. The work is queued on the handle's
      stream, and the call does not wait for it.
  cudnnBackendPopulateCudaGraph:
    doc: Put a plan's kernels into an empty CUDA graph, without capturing a stream. Only engines
      with the behavior note `SUPPORTS_CUDA_GRAPH_NATIVE_API` can do this.
  cudnnBackendUpdateCudaGraph:
    doc: Point a CUDA graph that `backend_populate_cuda_graph` filled at other arrays. This is
      cheaper than building the graph again.
  cudnnGetExecutionPlanWorkspaceSize:
    doc: Return how many bytes of scratch space a plan needs with one particular variant pack. Use
      it in place of the plan's own figure when the pack overrides shapes.

backend:
  CUDNN_BACKEND_POINTWISE_DESCRIPTOR:
    doc: The function and constants of an elementwise step, for an `OperationPointwise`.
    attributes:
      MODE: {doc: The function.}
      MATH_PREC: {doc: The type in which to compute.}
      NAN_PROPAGATION: {doc: "Whether a NaN survives a comparison, as in ReLU."}
      RELU_LOWER_CLIP: {doc: Where ReLU starts to pass its input.}
      RELU_UPPER_CLIP: {doc: ReLU's ceiling.}
      RELU_LOWER_CLIP_SLOPE: {doc: "ReLU's slope below the lower clip, which makes it leaky."}
      ELU_ALPHA: {doc: The factor on ELU's negative side.}
      SOFTPLUS_BETA: {doc: The sharpness of softplus.}
      SWISH_BETA: {doc: The factor inside swish's sigmoid.}
      AXIS: {doc: The axis whose index `GEN_INDEX` produces.}
  CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:
    doc: The padding, strides, dilation and precision of a convolution in a graph. The forward and
      both backward operations take it.
    attributes:
      COMP_TYPE: {doc: The type in which products are summed.}
      CONV_MODE: {doc: Whether the filter is flipped.}
      DILATIONS: {doc: The spacing of the filter's taps along each spatial axis.}
      FILTER_STRIDES: {doc: The filter's step along each spatial axis.}
      POST_PADDINGS: {doc: The zeros at the end of each spatial axis.}
      PRE_PADDINGS: {doc: The zeros at the start of each spatial axis.}
      SPATIAL_DIMS: {doc: How many spatial axes there are.}
  CUDNN_BACKEND_ENGINE_DESCRIPTOR:
    doc: One of cuDNN's implementations of an operation graph. Read its notes to judge it, and put
      it in an `EngineConfig` to use it.
    attributes:
      OPERATION_GRAPH: {doc: The graph to run.}
      GLOBAL_INDEX: {doc: "Which engine, counting from 0 up to the graph's `engine_global_count`."}
      KNOB_INFO: {doc: Its tuning parameters and their ranges.}
      NUMERICAL_NOTE: {doc: What it does that affects results.}
      LAYOUT_INFO: {doc: The layouts that it prefers.}
      BEHAVIOR_NOTE: {doc: What it needs or offers at run time.}
      SM_COUNT_TARGET: {doc: How many multiprocessors to use.}
      DEVICEPROP: {doc: The GPU to plan for.}
      DISABLE_CLUSTER_COOPERATIVE: {doc: Forbids kernels whose blocks cooperate in clusters.}
      SHARED_MEMORY_LIMIT: {doc: "The most shared memory to use, in bytes."}
  CUDNN_BACKEND_ENGINECFG_DESCRIPTOR:
    doc: An engine with values for its tuning parameters, from which an `ExecutionPlan` is built.
      Most come from the `results` of `EngineHeuristics`.
    attributes:
      ENGINE: {doc: The engine.}
      INTERMEDIATE_INFO: {doc: The intermediate results that it keeps in memory.}
      KNOB_CHOICES: {doc: The values of its tuning parameters.}
      WORKSPACE_SIZE: {doc: "The scratch space that it needs, in bytes."}
      SHARED_MEMORY_USED: {doc: The shared memory that its kernel takes.}
  CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
    doc: Asks cuDNN which engines are likely to be fastest for a graph, without running any. Try the
      `results` in order until one gives an `ExecutionPlan`.
    attributes:
      MODE: {doc: How to rank.}
      OPERATION_GRAPH: {doc: The graph to find engines for.}
      RESULTS: {doc: "The candidates, the best first."}
      SM_COUNT_TARGET: {doc: How many multiprocessors to plan for.}
      DEVICEPROP: {doc: The GPU to plan for.}
      SHARED_MEMORY_LIMIT: {doc: "The most shared memory that the results may use, in bytes."}
  CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
    doc: A graph made ready to run with one engine, which `backend_execute` launches. Finalizing may
      compile kernels, so keep the plan and reuse it.
    attributes:
      HANDLE: {doc: The cuDNN context to plan with.}
      ENGINE_CONFIG: {doc: The engine and its tuning.}
      WORKSPACE_SIZE: {doc: "The scratch space that a run needs, in bytes."}
      COMPUTED_INTERMEDIATE_UIDS: {doc: The ids of intermediate results that exist already.}
      RUN_ONLY_INTERMEDIATE_UIDS: {doc: The id of the one intermediate result to compute.}
      JSON_REPRESENTATION: {doc: "The plan as text, to save it or to load it again."}
      KERNEL_CACHE: {doc: Where to look for kernels before compiling them.}
      DEVICEPROP: {doc: The GPU to plan for.}
      CUDA_GRAPH_RETENTION: {doc: Whether CUDA graphs keep the plan's code alive.}
  CUDNN_BACKEND_INTERMEDIATE_INFO_DESCRIPTOR:
    doc: What an `EngineConfig` reports about an intermediate result that it keeps in memory.
    attributes:
      UNIQUE_ID: {doc: The result's id.}
      SIZE: {doc: "Its size, in bytes."}
      DEPENDENT_DATA_UIDS: {doc: The ids of the tensors that it is computed from.}
  CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR:
    doc: The value of one tuning parameter, for an `EngineConfig` that you put together yourself.
    attributes:
      KNOB_TYPE: {doc: The parameter.}
      KNOB_VALUE: {doc: "Its value, within the range that `KnobInfo` gives."}
  CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR:
    doc: The values that one tuning parameter of an `Engine` can take, as the engine reports them.
    attributes:
      TYPE: {doc: The parameter.}
      MAXIMUM_VALUE: {doc: Its largest value.}
      MINIMUM_VALUE: {doc: Its smallest value.}
      STRIDE: {doc: The step between its values.}
  CUDNN_BACKEND_LAYOUT_INFO_DESCRIPTOR:
    doc: The layouts that an `Engine` prefers for one tensor, as the engine reports them.
    attributes:
      TENSOR_UID: {doc: The tensor's id.}
      TYPES: {doc: The layouts.}
  CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
    doc: A graph node that slides a filter over a batch, as a convolution layer's forward pass does.
    attributes:
      ALPHA: {doc: The factor on the result.}
      BETA: {doc: The factor on the destination's old contents; 0 overwrites them.}
      CONV_DESC: {doc: "The padding, strides and precision."}
      W: {doc: The filter.}
      X: {doc: The input.}
      Y: {doc: The output.}
  CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
    doc: A graph node that computes the gradient of a convolution's weights.
    attributes:
      ALPHA: {doc: The factor on the result.}
      BETA: {doc: The factor on the destination's old contents; 0 overwrites them.}
      CONV_DESC: {doc: "The padding, strides and precision."}
      DW: {doc: "The gradient of the filter, which is written."}
      X: {doc: The input of the forward pass.}
      DY: {doc: The gradient of the output.}
  CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
    doc: A graph node that computes the gradient of a convolution's input. It also serves as a
      transposed convolution.
    attributes:
      ALPHA: {doc: The factor on the result.}
      BETA: {doc: The factor on the destination's old contents; 0 overwrites them.}
      CONV_DESC: {doc: "The padding, strides and precision."}
      W: {doc: The filter.}
      DX: {doc: "The gradient of the input, which is written."}
      DY: {doc: The gradient of the output.}
  CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
    doc: A graph node that applies a function to each element of one, two or three tensors. Use it
      to fuse a bias, a scale or an activation with its neighbours. Axes of size 1 are broadcast.
    attributes:
      PW_DESCRIPTOR: {doc: The function.}
      XDESC: {doc: The first input.}
      BDESC: {doc: "The second input, if the function has one."}
      YDESC: {doc: The output of a forward function.}
      ALPHA1: {doc: The factor on `x`.}
      ALPHA2: {doc: The factor on `b`.}
      DXDESC: {doc: "The input's gradient, which a backward function writes."}
      DYDESC: {doc: "The output's gradient, which a backward function reads."}
      TDESC: {doc: "The third input, which is the condition of `BINARY_SELECT`."}
  CUDNN_BACKEND_OPERATION_GEN_STATS_DESCRIPTOR:
    doc: A graph node that sums each channel's values and their squares. After a convolution, it
      gathers what batch normalization needs without another pass over memory.
    attributes:
      MODE: {doc: What to gather.}
      MATH_PREC: {doc: The type in which to compute.}
      XDESC: {doc: The input.}
      SUMDESC: {doc: "The sums, which are written."}
      SQSUMDESC: {doc: "The sums of squares, which are written."}
  CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
    doc: A set of operations to run as one, joined wherever they share a tensor. Give it to
      `EngineHeuristics` to find the engines that can run it.
    attributes:
      HANDLE: {doc: "The cuDNN context, which cuDNN 8 needs here."}
      OPS: {doc: The nodes.}
      ENGINE_GLOBAL_COUNT: {doc: How many engines there are to try.}
      IS_DYNAMIC_SHAPE_ENABLED: {doc: Lets graphs that differ only in shape share compiled kernels.}
      IS_OVERRIDE_SHAPE_ENABLED: {doc: Lets a variant pack give other shapes when the plan runs.}
      MODE: {doc: The pattern that the graph follows.}
  CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
    doc: "The memory for one run of an `ExecutionPlan`: an array for each tensor, and the workspace.
      Virtual tensors need no entry. A new pack runs the same plan on other arrays."
    attributes:
      UNIQUE_IDS: {doc: "The tensors, or their ids."}
      DATA_POINTERS:
        doc: The data of each of those tensors, in the same order. An int beside a plain id is an
          address; beside a by-value `Tensor` it is the number.
      INTERMEDIATES: {doc: "The arrays of intermediate results, which cuDNN declares but refuses."}
      WORKSPACE: {doc: Scratch space of the plan's `workspace_size`.}
      OVERRIDE_UNIQUE_IDS: {doc: The ids of the tensors whose shapes this run overrides.}
  CUDNN_BACKEND_TENSOR_DESCRIPTOR:
    doc: The type, shape and strides of one value in a graph, without its memory. Operations that
      share a tensor are joined, and a `VariantPack` supplies its array by its id.
    attributes:
      BYTE_ALIGNMENT:
        doc: A number of bytes that the array's address is a multiple of; fast engines want 16.
      DATA_TYPE: {doc: The type of the elements.}
      DIMENSIONS: {doc: The size of each axis.}
      STRIDES: {doc: "The step along each axis, in elements."}
      VECTOR_COUNT: {doc: How many values each element packs.}
      VECTORIZED_DIMENSION: {doc: The axis along which they are packed.}
      UNIQUE_ID: {doc: A number that no other tensor of the graph has.}
      IS_VIRTUAL: {doc: "True for an intermediate result, which needs no array of yours."}
      IS_BY_VALUE: {doc: True for a scalar that is passed from the host.}
      REORDERING_MODE: {doc: The interleaved order that the data is already in.}
      CONSTANT_VALUE:
        doc: The value of a by-value tensor, if it is fixed when the plan is built.
      RAGGED_OFFSET_DESC:
        doc: Where each batch entry starts, for sequences stored without padding.
      RAGGED_OFFSET_MULTIPLIER: {doc: The unit of those offsets.}
  CUDNN_BACKEND_MATMUL_DESCRIPTOR:
    doc: The precision of a matrix product, for an `OperationMatmul`.
    attributes:
      COMP_TYPE: {doc: The type in which products are summed.}
      PADDING_VALUE: {doc: What fills the output beyond the sizes that are overridden.}
  CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
    doc: "A graph node that multiplies batches of matrices: `c = a @ b`. The last two axes hold the
      matrices, and batch axes of size 1 are broadcast."
    attributes:
      ADESC: {doc: "The left factor, of M by K matrices."}
      BDESC: {doc: "The right factor, of K by N matrices."}
      CDESC: {doc: "The product, which is written."}
      DESC: {doc: The precision.}
      IRREGULARLY_STRIDED_BATCH_COUNT:
        doc: The number of products, where the batch has no fixed stride.
      GEMM_M_OVERRIDE_DESC: {doc: The true M of each batch entry.}
      GEMM_N_OVERRIDE_DESC: {doc: The true N of each batch entry.}
      GEMM_K_OVERRIDE_DESC: {doc: The true K of each batch entry.}
  CUDNN_BACKEND_OPERATION_BN_FINALIZE_STATISTICS_DESCRIPTOR:
    doc: A graph node that turns the sums of `OperationGenStats` into batch normalization's
      constants. It yields one scale and bias for each channel, which a later graph applies, and
      updates the running statistics.
    attributes:
      STATS_MODE: {doc: Whether this is training or inference.}
      MATH_PREC: {doc: The type in which to compute.}
      Y_SUM_DESC: {doc: Each channel's sum.}
      Y_SQ_SUM_DESC: {doc: Each channel's sum of squares.}
      SCALE_DESC: {doc: The learned scale.}
      BIAS_DESC: {doc: The learned bias.}
      PREV_RUNNING_MEAN_DESC: {doc: The running mean so far.}
      PREV_RUNNING_VAR_DESC: {doc: The running variance so far.}
      UPDATED_RUNNING_MEAN_DESC: {doc: "The new running mean, which is written."}
      UPDATED_RUNNING_VAR_DESC: {doc: "The new running variance, which is written."}
      SAVED_MEAN_DESC: {doc: "The batch's mean, which is written for the backward pass."}
      SAVED_INV_STD_DESC: {doc: "One over the batch's standard deviation, likewise."}
      EQ_SCALE_DESC: {doc: "The factor that normalizes and scales in one step, which is written."}
      EQ_BIAS_DESC: {doc: "The bias that goes with it, which is written."}
      ACCUM_COUNT_DESC: {doc: How many values each sum covers.}
      EPSILON_DESC: {doc: What is added to the variance.}
      EXP_AVERATE_FACTOR_DESC: {doc: The weight of this batch in the running statistics.}
  CUDNN_BACKEND_REDUCTION_DESCRIPTOR:
    doc: The operator and precision of a reduction, for an `OperationReduction`.
    attributes:
      OPERATOR: {doc: How values are combined.}
      COMP_TYPE: {doc: The type in which to compute.}
      IS_DETERMINISTIC: {doc: Demands the same bits on every run.}
  CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
    doc: A graph node that reduces a tensor over the axes that have size 1 in its output. Use it for
      sums, means and maxima, such as the gradient of a bias.
    attributes:
      XDESC: {doc: The input.}
      YDESC: {doc: The output.}
      DESC: {doc: The operator and precision.}
      GROUP_OFFSET_DESC: {doc: "Where each group starts, to reduce groups separately."}
      DIMS: {doc: "The axes to reduce, in rising order."}
      IDENTITY_VALUES: {doc: "For each output, the value that `subgraph` treats as neutral."}
      INIT_VALUES: {doc: "For each output, the value that `subgraph` treats as neutral."}
      SUBGRAPH: {doc: "An operator of your own, as a graph that combines two partial results."}
      SUBGRAPH_LHS_UIDS: {doc: The ids of that graph's left operands.}
      SUBGRAPH_ACCUMULATOR_UIDS: {doc: The ids of that graph's left operands.}
      SUBGRAPH_RHS_UIDS: {doc: The ids of that graph's right operands.}
      SUBGRAPH_CURRENT_UIDS: {doc: The ids of that graph's right operands.}
      SUBGRAPH_OUTPUT_UIDS: {doc: The ids of that graph's results.}
      SUBGRAPH_COMPUTE_TYPES: {doc: The type in which each result is computed.}
      IDENTITY_VALUE_TYPES: {doc: The type of each neutral value.}
  CUDNN_BACKEND_OPERATION_BN_BWD_WEIGHTS_DESCRIPTOR:
    doc: A graph node that computes the gradients of batch normalization's scale and bias. It also
      yields three constants for each channel, from which a later graph forms the input's gradient.
    attributes:
      MATH_PREC: {doc: The type in which to compute.}
      MEAN_DESC: {doc: The mean that the forward pass saved.}
      INVSTD_DESC: {doc: The inverse standard deviation that the forward pass saved.}
      BN_SCALE_DESC: {doc: The learned scale.}
      X_DESC: {doc: The input of the forward pass.}
      DY_DESC: {doc: The gradient of the output.}
      DBN_SCALE_DESC: {doc: "The gradient of the scale, which is written."}
      DBN_BIAS_DESC: {doc: "The gradient of the bias, which is written."}
      EQ_DY_SCALE_DESC: {doc: "The factor on `dy` in the input's gradient, which is written."}
      EQ_X_SCALE_DESC: {doc: "The factor on `x` in the input's gradient, which is written."}
      EQ_BIAS: {doc: "The constant term of the input's gradient, which is written."}
  CUDNN_BACKEND_RESAMPLE_DESCRIPTOR:
    doc: The kind, window, strides and padding of a pooling or an interpolation in a graph.
    attributes:
      MODE: {doc: How a window's values are combined.}
      COMP_TYPE: {doc: The type in which to compute.}
      SPATIAL_DIMS: {doc: How many spatial axes there are.}
      POST_PADDINGS: {doc: How far each spatial axis is extended past its end.}
      PRE_PADDINGS: {doc: How far each spatial axis is extended before its start.}
      STRIDES: {doc: The window's step along each spatial axis.}
      WINDOW_DIMS: {doc: The window's size along each spatial axis.}
      NAN_PROPAGATION: {doc: Whether a NaN survives a maximum.}
      PADDING_MODE: {doc: What the padding holds.}
  CUDNN_BACKEND_OPERATION_RESAMPLE_FWD_DESCRIPTOR:
    doc: A graph node that pools or interpolates a tensor over its spatial axes.
    attributes:
      XDESC: {doc: The input.}
      YDESC: {doc: The output.}
      IDXDESC: {doc: "Where each maximum was, which max pooling writes for the backward pass."}
      ALPHA: {doc: The factor on the result.}
      BETA: {doc: The factor on the destination's old contents; 0 overwrites them.}
      DESC: {doc: "The kind, window, strides and padding."}
  CUDNN_BACKEND_OPERATION_RESAMPLE_BWD_DESCRIPTOR:
    doc: A graph node that computes the gradient of a pooling's input. Max pooling needs `idx` if
      the channels are last, and can use `x` and `y` if they are first.
    attributes:
      DXDESC: {doc: "The gradient of the input, which is written."}
      DYDESC: {doc: The gradient of the output.}
      IDXDESC: {doc: "Where each maximum was, from the forward pass."}
      ALPHA: {doc: The factor on the result.}
      BETA: {doc: The factor on the destination's old contents; 0 overwrites them.}
      DESC: {doc: "The kind, window, strides and padding."}
      XDESC: {doc: The input of the forward pass.}
      YDESC: {doc: The output of the forward pass.}
  CUDNN_BACKEND_OPERATION_CONCAT_DESCRIPTOR:
    doc: A graph node that joins tensors end to end along one axis.
    attributes:
      AXIS: {doc: The axis to join along.}
      INPUT_DESCS: {doc: "The tensors, in order."}
      INPLACE_INDEX: {doc: The input that already lies in its place in the output.}
      OUTPUT_DESC: {doc: The output.}
  CUDNN_BACKEND_OPERATION_SIGNAL_DESCRIPTOR:
    doc: A graph node that sets a flag in GPU memory, or waits for one. It orders work between
      graphs, also on different GPUs.
    attributes:
      MODE: {doc: Whether to set or to wait.}
      FLAGDESC: {doc: The flag.}
      VALUE: {doc: The value to write or to wait for.}
      XDESC: {doc: A tensor that places this node in the graph.}
      YDESC: {doc: "The same tensor, for the nodes that follow."}
  CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR:
    doc: A graph node for layer, RMS, instance or batch normalization, with its scale and bias.
    attributes:
      MODE: {doc: The kind of normalization.}
      PHASE: {doc: Whether this is inference or training.}
      XDESC: {doc: The input.}
      MEAN_DESC: {doc: "The mean, which training writes and batch normalization's inference reads."}
      INV_VARIANCE_DESC: {doc: "One over the standard deviation, likewise."}
      SCALE_DESC: {doc: The learned scale.}
      BIAS_DESC: {doc: The learned bias.}
      EPSILON_DESC: {doc: What is added to the variance.}
      EXP_AVG_FACTOR_DESC: {doc: The weight of this batch in the running statistics.}
      INPUT_RUNNING_MEAN_DESC: {doc: The running mean so far.}
      INPUT_RUNNING_VAR_DESC: {doc: The running variance so far.}
      OUTPUT_RUNNING_MEAN_DESC: {doc: "The new running mean, which is written."}
      OUTPUT_RUNNING_VAR_DESC: {doc: "The new running variance, which is written."}
      YDESC: {doc: The output.}
      PEER_STAT_DESCS: {doc: The buffers through which several GPUs share their statistics.}
  CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR:
    doc: A graph node that computes the gradients of a normalization's input, scale and bias.
    attributes:
      MODE: {doc: The kind of normalization.}
      XDESC: {doc: The input of the forward pass.}
      MEAN_DESC: {doc: The mean that the forward pass saved.}
      INV_VARIANCE_DESC: {doc: The inverse standard deviation that the forward pass saved.}
      DYDESC: {doc: The gradient of the output.}
      SCALE_DESC: {doc: The learned scale.}
      EPSILON_DESC: {doc: What is added to the variance.}
      DSCALE_DESC: {doc: "The gradient of the scale, which is written."}
      DBIAS_DESC: {doc: "The gradient of the bias, which is written."}
      DXDESC: {doc: "The gradient of the input, which is written."}
      PEER_STAT_DESCS: {doc: The buffers through which several GPUs share their statistics.}
  CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR:
    doc: A graph node that gives a tensor's elements the shape that the next node wants.
    attributes:
      XDESC: {doc: The input.}
      YDESC: {doc: "The output, whose sizes and strides are the new shape."}
      MODE: {doc: Whether elements may be moved.}
  CUDNN_BACKEND_RNG_DESCRIPTOR:
    doc: The distribution of random numbers, with its parameters, for an `OperationRng`.
    attributes:
      DISTRIBUTION: {doc: The distribution.}
      NORMAL_DIST_MEAN: {doc: The mean of a normal one.}
      NORMAL_DIST_STANDARD_DEVIATION: {doc: The standard deviation of a normal one.}
      UNIFORM_DIST_MAXIMUM: {doc: The top of a uniform one.}
      UNIFORM_DIST_MINIMUM: {doc: The bottom of a uniform one.}
      BERNOULLI_DIST_PROBABILITY: {doc: How often a Bernoulli one gives 1.}
  CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR:
    doc: A graph node that fills a tensor with random numbers, such as attention's dropout mask. The
      same seed and offset give the same numbers.
    attributes:
      YDESC: {doc: The output.}
      SEED: {doc: "The seed, fixed or as a tensor."}
      DESC: {doc: The distribution.}
      OFFSET_DESC: {doc: How far into the seed's sequence to start.}
  CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR:
    doc: Compiled kernels that plans share when their graphs differ only in shape. Give it to each
      `ExecutionPlan`, so that a new shape seldom has to compile.
    attributes:
      OPERATION_GRAPH: {doc: A graph of the form that the cache serves.}
      JSON_REPRESENTATION: {doc: "The cache as text, to save it or to load it again."}
      REVISION: {doc: A number that changes whenever the contents do.}
      ENTRY_COUNT: {doc: How many kernels it holds.}
  CUDNN_BACKEND_OPERATION_PAGED_CACHE_LOAD_DESCRIPTOR:
    doc: A graph node that gathers attention's keys or values from the pages of a cache.
    attributes:
      CONTAINER_DESC: {doc: All pages.}
      YDESC: {doc: The keys or values in sequence order.}
      SEQUENCE_DESC: {doc: The length of each sequence.}
      PAGE_TABLE_DESC: {doc: The pages of each sequence.}
  CUDNN_BACKEND_OPERATION_BLOCK_SCALE_QUANTIZE_DESCRIPTOR:
    doc: A graph node that converts a tensor to a narrow type, with a scale for each block. This is
      how formats such as MXFP8 and NVFP4 are produced.
    attributes:
      XDESC: {doc: The input.}
      YDESC: {doc: "The narrow values, which are written."}
      SCALE_DESC: {doc: "The scale of each block, which is written."}
      MATH_PREC: {doc: The type in which to compute.}
      BLOCK_SIZE: {doc: How many values share a scale.}
  CUDNN_BACKEND_OPERATION_BLOCK_SCALE_DEQUANTIZE_DESCRIPTOR:
    doc: A graph node that widens narrow values by the scale of their block. Put it before a matrix
      product of MXFP8 or NVFP4 data.
    attributes:
      XDESC: {doc: The narrow values.}
      SCALE_DESC: {doc: The scale of each block.}
      YDESC: {doc: The output.}
      MATH_PREC: {doc: The type in which to compute.}
      BLOCK_SIZE: {doc: "How many values share a scale, along each axis."}
      NEG_SCALE: {doc: Turns on the handling of negative scales.}
  CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR:
    doc: The description of a GPU, with which engines and plans can be made without a handle. Save
      it as text to plan on a machine that lacks that GPU.
    attributes:
      DEVICE_ID: {doc: The number of the GPU to describe.}
      HANDLE: {doc: A cuDNN context on the GPU to describe.}
      JSON_REPRESENTATION: {doc: "The description as text, to save it or to load it again."}
  CUDNN_BACKEND_OPERATION_EXPAND_BAND_MATRIX_DESCRIPTOR:
    doc: A graph node that turns the stored diagonals of a band matrix into the whole matrix.
    attributes:
      XDESC: {doc: The diagonals.}
      YDESC: {doc: "The whole matrix, which is written."}
      LOWER_BANDWIDTH: {doc: How far the band reaches below the main diagonal.}
      UPPER_BANDWIDTH: {doc: How far it reaches above.}
      AXIS: {doc: The axis that grows.}
      PAD_VALUE: {doc: What fills the rest of the matrix.}
      KV_TOKEN_OFFSET_DESC: {doc: The offsets of the key and value tokens.}
      SPECULATIVE_MASK_DESC: {doc: The mask of speculative decoding.}
  CUDNN_BACKEND_OPERATION_CONTRACT_BAND_MATRIX_DESCRIPTOR:
    doc: A graph node that keeps only a band of diagonals of a matrix, and stores them compactly.
    attributes:
      XDESC: {doc: The whole matrix.}
      YDESC: {doc: "The diagonals, which are written."}
      LOWER_BANDWIDTH: {doc: How far the band reaches below the main diagonal.}
      UPPER_BANDWIDTH: {doc: How far it reaches above.}
      AXIS: {doc: The axis that shrinks.}
      PAD_VALUE: {doc: What fills the places where the band leaves the matrix.}
      MAX_TOKEN_VALUE: {doc: The limit on tokens.}
  CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR:
    doc: A graph node for fused attention, `softmax(scale * q @ k.T) @ v`. It never stores the
      scores. Its tensors are shaped batch, heads, steps, size.
    attributes:
      QDESC: {doc: The queries.}
      KDESC: {doc: The keys.}
      VDESC: {doc: The values.}
      ODESC: {doc: The output.}
      STATSDESC: {doc: "Each query's log-sum-exp, which is written for the backward pass."}
      SCALEDESC: {doc: The factor on the scores.}
      BLOCK_MASK_DESC: {doc: Which blocks of scores to compute.}
      PAGE_TABLE_KDESC: {doc: "The pages of each sequence's keys, in a paged cache."}
      PAGE_TABLE_VDESC: {doc: "The pages of each sequence's values, in a paged cache."}
      SEQ_LEN_QDESC: {doc: The length of each query sequence.}
      SEQ_LEN_KVDESC: {doc: The length of each key sequence.}
      SUBGRAPH:
        doc: A graph that changes the scores before the softmax, as a mask or a bias does.
      SUBGRAPH_INPUT_UID: {doc: The id of the scores that enter `subgraph`.}
      SUBGRAPH_OUTPUT_UID: {doc: The id of the scores that leave `subgraph`.}
      SOFTMAX_DESC: {doc: "The softmax, if you want its other inputs and outputs."}
      DROPOUT_SEED_DESC: {doc: The dropout's seed.}
      DROPOUT_OFFSET_DESC: {doc: How far into the seed's sequence to start.}
      DROPOUT_RNG_DUMP_DESC: {doc: "Receives the dropout's mask, for debugging."}
      DROPOUT_PROBABILITY: {doc: The share of probabilities that dropout zeroes.}
      UNFUSE_FMA:
        doc: Keeps the softmax's multiplications and additions apart, on compute capability 10.
      CU_SEQ_LEN_QDESC: {doc: The running totals of the query sequences' lengths.}
      CU_SEQ_LEN_KVDESC: {doc: The running totals of the key sequences' lengths.}
      DESCALE_QDESC: {doc: The factor that restores FP8 queries.}
      DESCALE_KDESC: {doc: The factor that restores FP8 keys.}
      DESCALE_VDESC: {doc: The factor that restores FP8 values.}
      DESCALE_SDESC: {doc: The factor that restores FP8 probabilities.}
      SCALE_SDESC: {doc: The factor on the probabilities before they become FP8.}
      SCALE_ODESC: {doc: The factor on the output before it becomes FP8.}
      AMAX_SDESC: {doc: "The largest probability, which is written."}
      AMAX_ODESC: {doc: "The output's largest magnitude, which is written."}
      COMP_TYPE: {doc: The type in which products are summed.}
  CUDNN_BACKEND_OPERATION_MOE_GROUPED_MATMUL_DESCRIPTOR:
    doc: A graph node that multiplies each token by the matrix of its expert, in a mixture of
      experts.
    attributes:
      MODE: {doc: Whether it also routes the tokens.}
      MATH_PREC: {doc: The type in which to compute.}
      TOKEN_DESC: {doc: The tokens.}
      WEIGHT_DESC: {doc: A matrix for each expert.}
      FIRST_TOKEN_OFFSET_DESC: {doc: Where each expert's tokens start.}
      OUTPUT_DESC: {doc: The output.}
      TOKEN_INDEX_DESC: {doc: "The token behind each routed row, for gathering or scattering."}
      TOKEN_KS_DESC: {doc: "The further routing entry of each row, which scattering needs."}
      TOP_K: {doc: To how many experts each token goes.}
  CUDNN_BACKEND_OPERATION_SDPA_BWD_DESCRIPTOR:
    doc: A graph node that computes the gradients of fused attention's queries, keys and values.
    attributes:
      QDESC: {doc: The queries.}
      KDESC: {doc: The keys.}
      VDESC: {doc: The values.}
      ODESC: {doc: The output of the forward pass.}
      STATSDESC: {doc: The log-sum-exp that the forward pass wrote.}
      SCALEDESC: {doc: The factor on the scores.}
      SEQ_LEN_QDESC: {doc: The length of each query sequence.}
      SEQ_LEN_KVDESC: {doc: The length of each key sequence.}
      DQDESC: {doc: "The gradient of the queries, which is written."}
      DKDESC: {doc: "The gradient of the keys, which is written."}
      DVDESC: {doc: "The gradient of the values, which is written."}
      DODDESC: {doc: The gradient of the output.}
      SINK_DESC: {doc: "An extra score for each head, which takes a share of the softmax."}
      DSINK_DESC: {doc: "The gradient of `sink`, which is written."}
      MAX_TOTAL_SEQ_LEN_Q: {doc: The most queries in a whole ragged batch.}
      MAX_TOTAL_SEQ_LEN_KV: {doc: The most keys in a whole ragged batch.}
      SUBGRAPH:
        doc: A graph that changes the scores before the softmax, as a mask or a bias does.
      SUBGRAPH_INPUT_UID: {doc: The id of the scores that enter `subgraph`.}
      SUBGRAPH_OUTPUT_UID: {doc: The id of the scores that leave `subgraph`.}
      CU_SEQ_LEN_QDESC: {doc: The running totals of the query sequences' lengths.}
      CU_SEQ_LEN_KVDESC: {doc: The running totals of the key sequences' lengths.}
      DROPOUT_SEED_DESC: {doc: The dropout's seed.}
      DROPOUT_OFFSET_DESC: {doc: How far into the seed's sequence to start.}
      DROPOUT_PROBABILITY: {doc: The share of probabilities that dropout zeroes.}
      DBIAS_DESC: {doc: "The gradient of a bias on the scores, which is written."}
  CUDNN_BACKEND_OPERATION_DIAGONAL_BAND_MASK_DESCRIPTOR:
    doc: A graph node that masks attention scores outside a band, for causal or windowed attention.
    attributes:
      XDESC: {doc: The scores.}
      SEQ_LEN_KVDESC: {doc: The length of each key sequence.}
      SEQ_LEN_QDESC: {doc: The length of each query sequence.}
      LEFT_BOUND_DESC: {doc: How far back a query sees.}
      SHIFT_RIGHT_BOUND_DESC: {doc: How far ahead a query sees.}
      BDESC: {doc: What replaces a masked score.}
      YDESC: {doc: The masked scores.}
      COMPARISON_MODE: {doc: The comparison that tests a position against the bound.}
      CU_SEQ_LEN_KVDESC: {doc: The running totals of the key sequences' lengths.}
      CU_SEQ_LEN_QDESC: {doc: The running totals of the query sequences' lengths.}
  CUDNN_BACKEND_OPERATION_SOFTMAX_DESCRIPTOR:
    doc: A graph node that turns each row of attention scores into probabilities.
    attributes:
      XDESC: {doc: The scores.}
      YDESC: {doc: The probabilities.}
      STATS_DESC: {doc: "Each row's log-sum-exp, which is written."}
      MAX_DESC: {doc: "Each row's maximum, which is written."}
      SUM_EXP_DESC: {doc: "Each row's sum of exponentials, which is written."}
      SINK_DESC: {doc: "An extra score for each head, which takes a share of the softmax."}
      STATS_LOG2: {doc: "Writes `stats` to base 2, which the backward pass cannot take."}
  CUDNN_BACKEND_OPERATION_TRANSPOSE_DESCRIPTOR:
    doc: A graph node that puts a tensor's axes in another order.
    attributes:
      XDESC: {doc: The input.}
      YDESC: {doc: The output.}
      PERMUTATION: {doc: The new order of the axes.}
  CUDNN_BACKEND_OPERATION_SLICE_DESCRIPTOR:
    doc: A graph node that takes a range of each axis of a tensor, as Python's slices do.
    attributes:
      XDESC: {doc: The input.}
      YDESC: {doc: The output.}
      START_INDICES: {doc: Where each range starts.}
      LIMIT_INDICES: {doc: Where each range stops.}
      STRIDES: {doc: The step of each range.}
  CUDNN_BACKEND_OPERATION_MOE_GROUPED_MATMUL_BWD_DESCRIPTOR:
    doc: A graph node that computes the gradient of each expert's matrix, in a mixture of experts.
    attributes:
      MATH_PREC: {doc: The type in which to compute.}
      TOKEN_DESC: {doc: The tokens.}
      DWEIGHT_DESC: {doc: "The gradient of the matrices, which is written."}
      FIRST_TOKEN_OFFSET_DESC: {doc: Where each expert's tokens start.}
      DOUTPUT_DESC: {doc: The gradient of the output.}
  CUDNN_BACKEND_OPERATION_ROPE_FWD_DESCRIPTOR:
    doc: A graph node that applies rotary position embeddings to attention's queries or keys.
    attributes:
      XDESC: {doc: "The input, shaped batch, heads, steps, size."}
      YDESC: {doc: The output.}
      FREQSDESC: {doc: The angle for each step and feature.}
      OUTPUT_SCALE: {doc: The factor on the result.}
      ROPE_DIM: {doc: How many of each head's last features are rotated; by default all.}
  CUDNN_BACKEND_OPERATION_ROPE_BWD_DESCRIPTOR:
    doc: A graph node that carries a gradient back through rotary position embeddings.
    attributes:
      DYDESC: {doc: The gradient of the output.}
      DXDESC: {doc: "The gradient of the input, which is written."}
      FREQSDESC: {doc: The angle for each step and feature.}
      OUTPUT_SCALE: {doc: The factor on the result.}
      ROPE_DIM: {doc: How many of each head's last features are rotated; by default all.}

# Local response, divisive and batch normalization.
format: 1

handles:
  cudnnLRNDescriptor_t:
    doc: The window and constants of local response normalization or divisive normalization.

enums:
  cudnnLRNMode_t:
    doc: The axis along which local response normalization slides. Only the channels are offered.
  cudnnDivNormMode_t:
    doc: Where divisive normalization gets its local means. The only choice is that you pass them.
  cudnnBatchNormMode_t:
    doc: The axes over which batch normalization takes its statistics. `SPATIAL` gives one mean for
      each channel, as after a convolution, and `PER_ACTIVATION` one for each position too.
      `SPATIAL_PERSISTENT` can be faster than `SPATIAL`, but can overflow.
  cudnnBatchNormOps_t:
    doc: "What the extended batch normalization calls fuse in: an activation, also a residual, or
      none."
  cudnnNormMode_t:
    doc: Whether the `normalization_*` calls keep statistics for each channel or each position too.
  cudnnNormAlgo_t:
    doc: The kind of kernel that the `normalization_*` calls use. `PERSIST` can be faster for data
      with the channels last, but takes fewer cases.
  cudnnNormOps_t:
    doc: "What the `normalization_*` calls fuse in: an activation, also a residual, or nothing."

functions:
  cudnn*LRN* cudnnDivisiveNormalization*:
    parameters:
      normDesc lrnDesc: {doc: The window and constants of the normalization.}
      lrnN: {doc: The width of the window.}
      lrnAlpha: {doc: The factor on the window's mean square.}
      lrnBeta: {doc: The exponent of the divisor.}
      lrnK: {doc: The constant that is added in the divisor.}
      lrnMode mode: {doc: "The variant, of which there is only one."}
      means: {doc: "The local means to subtract, shaped like `x`; without them they count as zero."}
      temp temp2: {doc: Scratch space as large as `x`.}
      dXdMeansDesc: {doc: The layout of both gradients that are computed.}
      dMeans: {doc: The gradient of the means.}
  cudnnCreateLRNDescriptor:
    doc: Make settings for local response normalization, as `LRNDescriptor()` does.
  cudnnDestroyLRNDescriptor:
    doc: Free the settings of a local response normalization, as their `close` does.
  cudnnSetLRNDescriptor:
    doc: Set the window and constants of a local response normalization. Each value is divided by
      `(k + alpha * s / n) ** beta`, where s is the sum of squares in its window of n.
  cudnnGetLRNDescriptor:
    doc: Read back the window and constants of a local response normalization.
  cudnnLRNCrossChannelForward:
    doc: Damp each value by the energy of its neighbouring channels, as AlexNet's LRN layer does.
  cudnnLRNCrossChannelBackward:
    doc: Compute the gradient of the input of `lrn_cross_channel_forward` from that of its output.
  cudnnDivisiveNormalizationForward:
    doc: Divide each value by a measure of the spread in its spatial neighbourhood. Together with
      subtracting the local means, this gives local contrast normalization.
  cudnnDivisiveNormalizationBackward:
    doc: Compute the gradients of the input and the means of `divisive_normalization_forward`.
  cudnn*BatchNormalization* cudnnNormalization* cudnnGetNormalization* cudnnDerive*:
    parameters:
      mode: {doc: The axes over which statistics are taken.}
      bnOps normOps: {doc: What is fused after the normalization.}
      algo: {doc: The kind of kernel.}
      activationDesc: {doc: The fused activation.}
      zDesc: {doc: The layout of the residual.}
      z zData: {doc: "The residual, which is added before the activation."}
      dzDesc: {doc: The layout of the residual's gradient.}
      dzData: {doc: The gradient of the residual.}
      bnScaleBiasMeanVarDesc dBnScaleBiasDesc derivedBnDesc:
        doc: The layout of the scale, the bias and the statistics.
      normScaleBiasDesc dNormScaleBiasDesc derivedNormScaleBiasDesc:
        doc: The layout of the scale and the bias.
      normMeanVarDesc derivedNormMeanVarDesc: {doc: The layout of the statistics.}
      bnScale bnScaleData normScale normScaleData: {doc: The learned scale.}
      bnBias bnBiasData normBias normBiasData: {doc: The learned bias.}
      dBnScaleResult dBnScaleData dNormScaleData: {doc: The gradient of the scale.}
      dBnBiasResult dBnBiasData dNormBiasData: {doc: The gradient of the bias.}
      exponentialAverageFactor:
        doc: The weight of this batch in the running statistics, which PyTorch calls momentum.
      resultRunningMean: {doc: "The running mean, which is updated in place."}
      resultRunningVariance: {doc: "The running variance, which is updated in place."}
      resultSaveMean: {doc: "This batch's mean, for the backward pass."}
      resultSaveInvVariance:
        doc: One over this batch's standard deviation, for the backward pass.
      savedMean: {doc: The mean that the forward pass saved.}
      savedInvVariance: {doc: The inverse standard deviation that the forward pass saved.}
      estimatedMean: {doc: The running mean from training.}
      estimatedVariance: {doc: The running variance from training.}
      epsilon: {doc: "What is added to the variance, so that the divisor is never zero."}
      alphaDataDiff: {doc: The factor on the input's gradient.}
      betaDataDiff:
        doc: The factor on the old contents of the input's gradient; 0 overwrites them.
      alphaParamDiff: {doc: The factor on the gradients of the scale and bias.}
      betaParamDiff:
        doc: The factor on the old contents of those two gradients; 0 overwrites them.
      groupCnt: {doc: "The number of groups, which must be 1."}
  cudnnDeriveBNTensorDescriptor:
    doc: Work out the layout of batch normalization's scale, bias and statistics for an input. For
      half data they are floats.
  cudnnBatchNormalizationForwardTraining:
    doc: Normalize a batch by its own mean and variance, then scale and shift it. The call also
      updates the running statistics, and can save the batch's own for the backward pass.
  cudnnBatchNormalizationForwardTrainingEx:
    doc: Run batch normalization for training, with an optional residual and activation fused in.
      Its fast kernels are for half data with the channels last, in the mode `SPATIAL_PERSISTENT`.
  cudnnBatchNormalizationForwardInference:
    doc: Normalize a batch by statistics that training gathered, then scale and shift it.
  cudnnBatchNormalizationBackward:
    doc: Compute the gradients of batch normalization's input, scale and bias. Pass both saved
      statistics, or neither to have them worked out again.
  cudnnBatchNormalizationBackwardEx:
    doc: Compute the gradients of `batch_normalization_forward_training_ex`, with what it fused.
      Pass the reserve space as that call left it.
  cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize:
    doc: Return how many bytes of scratch space `batch_normalization_forward_training_ex` needs.
  cudnnGetBatchNormalizationBackwardExWorkspaceSize:
    doc: Return how many bytes of scratch space `batch_normalization_backward_ex` needs.
  cudnnGetBatchNormalizationTrainingExReserveSpaceSize:
    doc: Return how many bytes the extended batch normalization keeps between its two passes.
  cudnnDeriveNormTensorDescriptor:
    doc: Work out the layouts of the parameters and statistics for the `normalization_*` calls.
  cudnnNormalizationForwardInference:
    doc: Normalize a batch by stored statistics, then scale and shift it. This is batch
      normalization for inference, with separate layouts for the parameters and the statistics.
  cudnnNormalizationForwardTraining:
    doc: Normalize a batch by its own statistics, with an optional residual and activation. This is
      batch normalization for training, so it also updates the running statistics.
  cudnnNormalizationBackward:
    doc: Compute the gradients of the inputs, scale and bias of `normalization_forward_training`.
  cudnnGetNormalizationForwardTrainingWorkspaceSize:
    doc: Return how many bytes of scratch space `normalization_forward_training` needs.
  cudnnGetNormalizationBackwardWorkspaceSize:
    doc: Return how many bytes of scratch space `normalization_backward` needs.
  cudnnGetNormalizationTrainingReserveSpaceSize:
    doc: Return how many bytes `normalization_forward_training` keeps for the backward pass.

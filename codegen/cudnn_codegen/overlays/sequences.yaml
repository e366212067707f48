# Multi-head attention, CTC loss and causal convolutions.
format: 1

functions:
  cudnnSetSeqDataDescriptor:
    parameters:
      dimA axes: {role: array, length: nbDims}
      seqLengthArray: {role: array, length: seqLengthArraySize}
      paddingFill: {role: element, data_type: dataType, nullable: true}
  cudnnGetSeqDataDescriptor:
    parameters:
      dataType nbDims seqLengthArraySize: out
      nbDimsRequested: {role: computed, value: CUDNN_SEQDATA_DIM_COUNT}
      dimA axes: {role: out_array, capacity: nbDimsRequested, length: nbDims}
      seqLengthArray:
        role: out_array
        capacity: seqLengthSizeRequested
        length: seqLengthArraySize
        probe: true
      paddingFill: {role: out_element, data_type: dataType}
  cudnnSetAttnDescriptor:
    parameters:
      attnMode: {flags: AttnMode}
      attnDropoutDesc postDropoutDesc: {nullable: true, retained_by: attnDesc}
  cudnnGetAttnDescriptor:
    parameters:
      attnMode: {role: out, flags: AttnMode}
      nHeads: out
      attnDropoutDesc postDropoutDesc: {role: borrowed, owner: attnDesc, nullable: true}
  cudnnGetMultiHeadAttnWeights:
    parameters:
      weights: &optional {role: device, nullable: true}
      wDesc: filled
      wAddr: out
  cudnnMultiHeadAttn*:
    parameters:
      devSeqLengths* queries keys values out dout dqueries dkeys dvalues: device
      residuals weights dweights workSpace reserveSpace: *optional
  # One window for each time step, and time is the first dimension.
  cudnnMultiHeadAttnForward:
    parameters:
      loWinIdx hiWinIdx: {role: array, at_least: "qDesc.dimA[0]"}
  cudnnMultiHeadAttnBackwardData:
    parameters:
      loWinIdx hiWinIdx: {role: array, at_least: "dqDesc.dimA[0]"}

  cudnnCTCLoss cudnnCTCLoss_v8 cudnnGetCTCLossWorkspaceSize*:
    parameters:
      probs costs: device
      gradients workspace: *optional
      gradientsDesc: {nullable: true}
  cudnnCTCLoss:
    parameters:
      gradients: {written: true}  # cuDNN 7 declares it const
  # Labels and lengths are on the host in the older calls, and on the device in _v8.
  cudnnCTCLoss cudnnGetCTCLossWorkspaceSize:
    parameters:
      labelLengths inputLengths hostLabelLengths hostInputLengths:
        role: array
        at_least: probsDesc.dimA[1]
      labels: {role: array, at_least: sum(labelLengths)}
      hostLabels: {role: array, at_least: sum(hostLabelLengths), name: labels}
      hostLabelLengths: {name: label_lengths}
      hostInputLengths: {name: input_lengths}
  cudnnCTCLoss_v8:
    parameters:
      labels labelLengths inputLengths: device

  cudnn*CausalConv1d*Forward cudnn*CausalConv1d*Backward:
    parameters:
      x y dx dy weight bias dweight dbias yGated: device
      weightsProj weightsMixer skipBias dweightsProj dweightsMixer dskipBias: device
      workspace reserveSpace: *optional
  cudnnLongFFTCausalConv1dBackward:
    parameters:
      reserveSpace: {written: false}
  cudnnLongFFTCausalConv1dGetBufferSizes:
    parameters:
      workspaceSizeInBytes reserveSpaceSizeInBytes: out

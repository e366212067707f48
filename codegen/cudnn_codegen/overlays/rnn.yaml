# Recurrent networks: the _v8 calls, and the older family that cuDNN 9 removed.
format: 1

functions:
  cudnnSetRNNDescriptor*:
    parameters:
      dropoutDesc: {retained_by: rnnDesc}
  cudnnSetRNNDescriptor_v8:
    parameters:
      dropoutDesc: {nullable: true}
      auxFlags: {flags: RNNPaddingMode}
  cudnnGetRNNDescriptor*:
    parameters:
      numLayers: out
      dropoutDesc: {role: borrowed, owner: rnnDesc, nullable: true}
      auxFlags: {role: out, flags: RNNPaddingMode}
  cudnnSetRNNDescriptor_v6:
    parameters:
      mode: {name: cell_mode}
  cudnnSetRNNPaddingMode cudnnGetRNNPaddingMode:
    parameters:
      paddingMode: {flags: RNNPaddingMode}

  cudnnSetRNNDataDescriptor:
    parameters:
      seqLengthArray: {role: array, length: batchSize}
      paddingFill: {role: element, data_type: dataType, nullable: true}
  cudnnGetRNNDataDescriptor:
    parameters:
      dataType layout maxSeqLength batchSize vectorSize: out
      seqLengthArray:
        role: out_array
        capacity: arrayLengthRequested
        length: batchSize
        probe: true
      paddingFill: {role: out_element, data_type: dataType}

  cudnnRNNForward* cudnnRNNBackward* cudnnFindRNN*:
    parameters:
      x y w dx dw weightSpace dweightSpace: device
      dy hx hy cx cy dhx dhy dcx dcy workspace workSpace reserveSpace devSeqLengths:
        &optional {role: device, nullable: true}
      hxDesc hyDesc cxDesc cyDesc dhxDesc dhyDesc dcxDesc dcyDesc cDesc: {nullable: true}
  cudnnRNNBackwardData* cudnnFindRNNBackwardData*:
    parameters:
      dy: {nullable: false}
  # Reserved for an attention mode that never came: these must be NULL.
  cudnnRNNForward*Ex cudnnRNNBackwardDataEx:
    parameters:
      keys cAttn iAttn queries dcAttn dkeys: *optional
      cAttn iAttn queries dkeys: {written: false}
      kDesc iDesc qDesc dcDesc dkDesc: {nullable: true}
  # Given NULL for the weights, this call and the two older ones return offsets.
  cudnnGetRNNWeightParams:
    parameters:
      weightSpace: *optional
      mDesc bDesc: filled
      mAddr bAddr: out

  # The older calls take one tensor descriptor for each time step.
  ? cudnnRNNForwardInference cudnnRNNForwardTraining cudnnRNNBackwardData cudnnRNNBackwardWeights
    cudnnFindRNN* cudnnGetRNNWorkspaceSize cudnnGetRNNTrainingReserveSize
  : parameters:
      xDesc yDesc dxDesc dyDesc: {role: array, length: seqLength}
      sizeInBytes: out
  cudnnGetRNNLinLayer*Params:
    parameters:
      w: *optional
      linLayerMatDesc linLayerBiasDesc: filled
      linLayerMat linLayerBias: out
  cudnnCreatePersistentRNNPlan:
    parameters:
      plan: created
  cudnnSetPersistentRNNPlan:
    method: set_persistent_plan
    parameters:
      plan: {retained_by: rnnDesc}

  cudnnFindRNN*:
    parameters:
      returnedAlgoCount: out
      perfResults: {role: out_array, capacity: requestedAlgoCount, length: returnedAlgoCount}
  cudnnFindRNNForwardInferenceAlgorithmEx:
    parameters:
      requestedAlgoCount: {default: "cudnnGetRNNForwardInferenceAlgorithmMaxCount(handle, rnnDesc)"}
  cudnnFindRNNForwardTrainingAlgorithmEx:
    parameters:
      requestedAlgoCount: {default: "cudnnGetRNNForwardTrainingAlgorithmMaxCount(handle, rnnDesc)"}
  cudnnFindRNNBackwardDataAlgorithmEx:
    parameters:
      requestedAlgoCount: {default: "cudnnGetRNNBackwardDataAlgorithmMaxCount(handle, rnnDesc)"}
  cudnnFindRNNBackwardWeightsAlgorithmEx:
    parameters:
      requestedAlgoCount: {default: "cudnnGetRNNBackwardWeightsAlgorithmMaxCount(handle, rnnDesc)"}

  cudnnSetRNNAlgorithmDescriptor:
    parameters:
      algoDesc: {retained_by: rnnDesc}
  cudnnGetAlgorithmDescriptor:
    parameters:
      algorithm: out
  cudnnCopyAlgorithmDescriptor:
    parameters:
      dest: filled
  cudnnSaveAlgorithm cudnnRestoreAlgorithm:
    parameters:
      algoSpace: {role: host, length: algoSpaceSizeInBytes}
  cudnnRestoreAlgorithm:
    parameters:
      algoSpace: {written: false}
      algoDesc: filled
  cudnnCreateAlgorithmPerformance:
    parameters:
      algoPerf: {role: created, capacity: numberToCreate}
  cudnnDestroyAlgorithmPerformance:
    parameters:
      algoPerf: {role: destroyed, length: numberToDestroy}
  # A performance record destroys the descriptor that it was given, so it gets a copy.
  cudnnSetAlgorithmPerformance:
    parameters:
      algoDesc: {role: given, copy: cudnnCopyAlgorithmDescriptor}
  cudnnGetAlgorithmPerformance:
    parameters:
      algoDesc: {role: borrowed, owner: algoPerf}
      status: out

# Recurrent networks, and the algorithm descriptors that their searches return.
format: 1

handles:
  cudnnRNNDescriptor_t:
    doc: "The architecture of a recurrent network: its cell, sizes, layers, directions and dropout.
      It holds no weights, which live in one device array of yours."
  cudnnRNNDataDescriptor_t:
    doc: The layout of a batch of sequences, with each one's length, as an RNN reads or writes it.
  cudnnPersistentRNNPlan_t:
    doc: Kernels compiled for one network and batch size, which the algorithm `PERSIST_DYNAMIC`
      needs.
  cudnnAlgorithmDescriptor_t:
    doc: A choice of algorithm that can be saved and restored, as the RNN searches return it.
  cudnnAlgorithmPerformance_t:
    doc: "The record of one algorithm's trial in an RNN search: its status, time and memory."

structs:
  cudnnAlgorithm_t:
    doc: One algorithm of a convolution, an RNN or the CTC loss, as an `AlgorithmDescriptor` holds
      it. The value does not say which kind it is, so read it through the property for that kind.
    fields:
      algo: {doc: The algorithm's number.}

enums:
  cudnnRNNAlgo_t:
    doc: The kind of kernel that runs an RNN. `STANDARD` suits every network, whereas the persistent
      kinds keep the weights on the chip between steps, which is faster for small batches and small
      layers.
  cudnnRNNMode_t:
    doc: "The cell of a recurrent network: a plain one with ReLU or tanh, an LSTM or a GRU."
  cudnnRNNBiasMode_t:
    doc: Whether each gate of an RNN has a bias on its input, on its state, on both or on neither.
      PyTorch's layers have both, which is `DOUBLE_BIAS`.
  cudnnDirectionMode_t:
    doc: Whether each layer of an RNN also reads its sequences from the end. The outputs of the two
      directions are then joined, which doubles their features.
  cudnnRNNInputMode_t:
    doc: Whether an RNN's first layer multiplies its input by weights, as is usual. `SKIP_INPUT`
      leaves that out, and needs as many input features as hidden ones.
  cudnnRNNClipMode_t:
    doc: Whether an LSTM clamps its cell state to a range.
  cudnnRNNDataLayout_t:
    doc: "How a batch of sequences lies in memory: padded with time or batch first, or packed. The
      packed layout has no padding, and needs the sequences sorted from longest to shortest."
  cudnnRNNPaddingMode_t:
    doc: Whether an RNN accepts padded sequences, which the unpacked layouts need.
  cudnnWgradMode_t:
    doc: Whether a backward pass adds to the weights' gradient or overwrites it.
  cudnnForwardMode_t:
    doc: Whether `rnn_forward` runs for inference, or for training. Training applies dropout, and
      fills the reserve space for the backward passes.

flags:
  RNNPaddingMode:
    doc: Whether an RNN accepts padded sequences, which the unpacked layouts need.

functions:
  cudnn*RNN*:
    parameters:
      rnnDesc: {doc: The settings of the network.}
      algo: {doc: The kind of kernel.}
      mode cellMode: {doc: The kind of cell.}
      biasMode: {doc: Which bias vectors each gate has.}
      direction dirMode: {doc: Whether the network also runs backwards in time.}
      inputMode: {doc: Whether the first layer multiplies its input by weights.}
      mathPrec: {doc: The type in which to compute.}
      inputSize: {doc: The features of each input step.}
      hiddenSize: {doc: "The features of the hidden state, or of an LSTM's cell state."}
      projSize:
        doc: The features that an LSTM projects its output to; `hidden_size` means no projection.
      numLayers: {doc: The number of stacked layers.}
      dropoutDesc: {doc: "The dropout between layers, in training."}
      auxFlags paddingMode: {doc: Whether sequences may be padded.}
      clipMode: {doc: Whether to clip.}
      lclip: {doc: The lower bound.}
      rclip: {doc: The upper bound.}
      recProjSize: {doc: The features after the projection; the hidden size means none.}
      outProjSize: {doc: "Unused, and 0."}
      minibatch miniBatch: {doc: The batch size to compile for.}
      plan: {doc: The compiled kernels.}
      seqLength: {doc: The number of time steps.}
      fwdMode: {doc: Whether the pass is for inference or training.}
      devSeqLengths:
        doc: The length of each sequence, as 32-bit integers. Only cuDNN before 8.9.1 needs it.
      pseudoLayer: {doc: "The layer, where each direction counts as a layer of its own."}
      linLayerID:
        doc: "The gate: first those on the input, then those on the state. An LSTM's order is input,
          forget, cell, output, and a GRU's is reset, update, new."
      w weightSpace: {doc: All weights and biases.}
      wDesc: {doc: The layout of the weights.}
      dw dweightSpace: {doc: The gradient of all weights and biases.}
      dwDesc: {doc: The layout of the weights' gradient.}
      weightSpaceSize: {doc: "The size of the weights, in bytes."}
      hDesc hxDesc hyDesc dhxDesc dhyDesc:
        doc: "The layout of a hidden state: layers times directions, batch, features."
      cDesc cxDesc cyDesc dcxDesc dcyDesc: {doc: The layout of an LSTM's cell state.}
      hx: {doc: "The first hidden state; without it, zeros."}
      cx: {doc: "An LSTM's first cell state; without it, zeros."}
      hy: {doc: The last hidden state.}
      cy: {doc: An LSTM's last cell state.}
      dhy: {doc: "The gradient of the last hidden state; without it, zeros."}
      dcy: {doc: "The gradient of the last cell state; without it, zeros."}
      dhx: {doc: The gradient of the first hidden state.}
      dcx: {doc: The gradient of the first cell state.}
      addGrad: {doc: "It must be `ADD`, since cuDNN cannot replace an RNN's gradient."}
      findIntensity: {doc: "How much of the search space to try, in percent."}
      perfResults: {doc: "The algorithm, status, time and memory of each trial."}
      rnnDataDesc: {doc: The descriptor of the sequences.}
      layout: {doc: The order of steps and sequences in memory.}
      maxSeqLength: {doc: The steps of the longest sequence.}
      batchSize: {doc: The number of sequences.}
      vectorSize: {doc: The features of each step.}
      seqLengthArray: {doc: The length of each sequence.}
      paddingFill: {doc: What outputs hold past the end of a sequence.}
      mDesc linLayerMatDesc: {doc: The shape of the matrix.}
      bDesc linLayerBiasDesc: {doc: The shape of the bias.}
      mAddr linLayerMat: {doc: The device address of the matrix.}
      bAddr linLayerBias: {doc: The device address of the bias.}
  ? cudnnRNNForwardInference cudnnRNNForwardTraining cudnnRNNBackwardData cudnnRNNBackwardWeights
    cudnnFindRNN* cudnnGetRNNWorkspaceSize cudnnGetRNNTrainingReserveSize
  :
    parameters:
      xDesc dxDesc: {doc: The layout of the input at each time step.}
      yDesc dyDesc: {doc: The layout of the output at each time step.}
  cudnnRNNForward*Ex cudnnRNNBackwardDataEx:
    parameters:
      kDesc keys cDesc cAttn iDesc iAttn qDesc queries dcDesc dcAttn dkDesc dkeys:
        doc: Unused; pass None.
  cudnnCreateRNNDescriptor:
    doc: Make blank settings for a recurrent network, as `RNNDescriptor()` does.
  cudnnDestroyRNNDescriptor:
    doc: Free the settings of a recurrent network, as their `close` does. Its weights are untouched.
  cudnnSetRNNDescriptor cudnnSetRNNDescriptor_v6:
    doc: Set a recurrent network's cell, hidden size, layers, directions and algorithm. Biases,
      projection, padding and tensor cores each have a setter of their own, to call afterwards.
  cudnnSetRNNDescriptor_v5:
    doc: Set up a recurrent network in the oldest form, which always uses the standard algorithm.
  cudnnSetRNNDescriptor_v8:
    doc: Set the whole architecture of a recurrent network in one call. Next,
      `get_rnn_weight_space_size` tells how much to allocate for its weights.
  cudnnGetRNNDescriptor cudnnGetRNNDescriptor_v6:
    doc: Read back a recurrent network's cell, hidden size, layers, directions and algorithm.
  cudnnGetRNNDescriptor_v8:
    doc: Read back the whole architecture of a recurrent network.
  cudnnSetRNNMatrixMathType:
    doc: Allow or forbid tensor cores for the matrix products of a recurrent network.
  cudnnGetRNNMatrixMathType:
    doc: Return whether a recurrent network may use tensor cores.
  cudnnSetRNNBiasMode:
    doc: Choose which bias vectors a recurrent network has. This changes the size of its weights.
  cudnnGetRNNBiasMode:
    doc: Return which bias vectors a recurrent network has.
  cudnnRNNSetClip cudnnRNNSetClip_v8:
    doc: Clamp an LSTM's cell state to a range, and choose how the clamp treats NaN. Clipping keeps
      the state from growing without bound on long sequences.
  cudnnRNNSetClip_v9:
    doc: Clamp an LSTM's cell state to a range, so that it cannot grow without bound.
  cudnnRNNGetClip cudnnRNNGetClip_v8:
    doc: Read back the range to which an LSTM clamps its cell state, and how it treats NaN.
  cudnnRNNGetClip_v9:
    doc: Read back whether an LSTM clamps its cell state, and to which range.
  cudnnSetRNNProjectionLayers:
    doc: Make an LSTM project its hidden state to fewer features, which shrinks its recurrent
      weights.
  cudnnGetRNNProjectionLayers:
    doc: Return to how many features an LSTM projects its hidden state.
  cudnnSetRNNPaddingMode:
    doc: Allow or forbid padded sequences, which the unpacked layouts of `RNNDataDescriptor` need.
  cudnnGetRNNPaddingMode:
    doc: Return whether a recurrent network accepts padded sequences.
  cudnnCreatePersistentRNNPlan:
    doc: Compile the kernels of the algorithm `PERSIST_DYNAMIC` for one network and batch size. This
      is slow, so keep the plan, and attach it with `set_persistent_rnn_plan`.
  cudnnDestroyPersistentRNNPlan:
    doc: Free the compiled kernels of a persistent RNN, as the plan's `close` does.
  cudnnSetPersistentRNNPlan:
    doc: Attach compiled kernels to a network that uses the algorithm `PERSIST_DYNAMIC`.
  cudnnBuildRNNDynamic:
    doc: Compile the kernels of the algorithm `PERSIST_DYNAMIC` for one batch size. Call it before
      the first pass, and again only when the batch size changes, since it is slow.
  cudnnGetRNNWorkspaceSize:
    doc: Return how many bytes of scratch space the older RNN passes need for these time steps.
  cudnnGetRNNTrainingReserveSize:
    doc: Return how many bytes `rnn_forward_training` keeps for the backward passes.
  cudnnGetRNNTempSpaceSizes:
    doc: Return how much workspace and reserve space an RNN needs for a batch of sequences.
      Inference needs no reserve space.
  cudnnGetRNNParamsSize:
    doc: Return how many bytes hold all weights and biases of a network, for a given input size.
  cudnnGetRNNWeightSpaceSize:
    doc: Return how many bytes to allocate for all weights and biases of a recurrent network.
  cudnnGetRNNLinLayerMatrixParams:
    doc: Locate one gate's matrix within an RNN's weights, so that you can fill or read it. With
      None for `w`, the address is an offset in bytes.
  cudnnGetRNNLinLayerBiasParams:
    doc: Locate one gate's bias within an RNN's weights, so that you can fill or read it. With None
      for `w`, the address is an offset in bytes.
  cudnnGetRNNWeightParams:
    doc: Locate one gate's matrix and bias within an RNN's weights, so that you can fill or read
      them. With None for `weight_space`, the addresses are offsets in bytes.
  cudnnCreateRNNDataDescriptor:
    doc: Make a blank descriptor for a batch of sequences, as `RNNDataDescriptor()` does.
  cudnnDestroyRNNDataDescriptor:
    doc: Free the descriptor of a batch of sequences, as its `close` does.
  cudnnSetRNNDataDescriptor:
    doc: Describe an RNN's input or output by its layout, features and the length of each sequence.
  cudnnGetRNNDataDescriptor:
    doc: Read back the layout, sizes, lengths and padding value of a batch of sequences.
  cudnnRNNForward:
    doc: Run a recurrent network over a batch of sequences, for inference or for training.
      `get_rnn_temp_space_sizes` sizes the two buffers. After a training pass, call
      `rnn_backward_data_v8` and then `rnn_backward_weights_v8`.
  cudnnRNNBackwardData_v8:
    doc: Compute the gradients of an RNN's input and first states, after a training `rnn_forward`.
      Call it even if you want only the weights' gradient, since it prepares the reserve space for
      that.
    parameters:
      xDesc: {doc: The layout of the input's gradient.}
  cudnnRNNBackwardWeights_v8:
    doc: Add the gradient of an RNN's weights and biases to `dweight_space`, so zero that first.
      Call it after `rnn_backward_data_v8`, with the same reserve space.
  cudnnRNNForwardInference:
    doc: Run a recurrent network for inference, with one tensor descriptor for each time step.
  cudnnRNNForwardTraining:
    doc: Run a recurrent network for training, with one tensor descriptor for each time step. It
      fills the reserve space for `rnn_backward_data` and `rnn_backward_weights`.
  cudnnRNNBackwardData:
    doc: Compute the gradients of an RNN's input and first states, after `rnn_forward_training`.
  cudnnRNNBackwardWeights:
    doc: Add the gradient of an RNN's weights to `dw`. Call it after `rnn_backward_data`, with the
      same reserve space.
    parameters:
      workspace workSpace: {doc: The workspace of that earlier call.}
  cudnnRNNForwardInferenceEx:
    doc: Run a recurrent network for inference on sequences that an `RNNDataDescriptor` describes.
      Unlike `rnn_forward_inference`, it takes padded batches.
  cudnnRNNForwardTrainingEx:
    doc: Run a recurrent network for training on sequences that an `RNNDataDescriptor` describes.
      Unlike `rnn_forward_training`, it takes padded batches.
  cudnnRNNBackwardDataEx:
    doc: Compute the gradients of an RNN's input and first states, after `rnn_forward_training_ex`.
  cudnnRNNBackwardWeightsEx:
    doc: Add the gradient of an RNN's weights to `dw`. Call it after `rnn_backward_data_ex`, with
      the same reserve space.
  cudnnSetRNNAlgorithmDescriptor:
    doc: Make a recurrent network use an algorithm that one of the `find_rnn_*` searches returned.
    parameters:
      algoDesc: {doc: The algorithm to use.}
  cudnnGetRNNForwardInferenceAlgorithmMaxCount:
    doc: Return the most results that `find_rnn_forward_inference_algorithm_ex` can give.
  cudnnFindRNNForwardInferenceAlgorithmEx:
    doc: Time the algorithms for `rnn_forward_inference` on your own arrays, and rank them. The
      trials overwrite the outputs, and the call waits for the GPU.
  cudnnGetRNNForwardTrainingAlgorithmMaxCount:
    doc: Return the most results that `find_rnn_forward_training_algorithm_ex` can give.
  cudnnFindRNNForwardTrainingAlgorithmEx:
    doc: Time the algorithms for `rnn_forward_training` on your own arrays, and rank them. The
      trials overwrite the outputs, and the call waits for the GPU.
  cudnnGetRNNBackwardDataAlgorithmMaxCount:
    doc: Return the most results that `find_rnn_backward_data_algorithm_ex` can give.
  cudnnFindRNNBackwardDataAlgorithmEx:
    doc: Time the algorithms for `rnn_backward_data` on your own arrays, and rank them. The trials
      overwrite the outputs, and the call waits for the GPU.
  cudnnGetRNNBackwardWeightsAlgorithmMaxCount:
    doc: Return the most results that `find_rnn_backward_weights_algorithm_ex` can give.
  cudnnFindRNNBackwardWeightsAlgorithmEx:
    doc: Time the algorithms for `rnn_backward_weights` on your own arrays, and rank them. The
      trials overwrite the outputs, and the call waits for the GPU.
  ? cudnn*AlgorithmDescriptor cudnn*AlgorithmPerformance cudnnGetAlgorithmSpaceSize
    cudnnSaveAlgorithm cudnnRestoreAlgorithm
  :
    parameters:
      algoPerf: {doc: The record of a trial.}
      algorithm: {doc: The choice of algorithm.}
      src: {doc: The descriptor to copy.}
      status: {doc: How the trial ended.}
      time: {doc: "The running time, in milliseconds."}
      memory: {doc: "The workspace that was needed, in bytes."}
      numberToCreate: {doc: How many records to make.}
      algoSpace: {doc: The saved form of the algorithm.}
  ? cudnnCreateAlgorithmDescriptor cudnnSetAlgorithm* cudnnGetAlgorithm*
    cudnnDestroyAlgorithmDescriptor cudnnSaveAlgorithm
  :
    parameters:
      algoDesc: {doc: The algorithm descriptor.}
  cudnnCreateAlgorithmDescriptor:
    doc: Make a blank holder for a choice of algorithm, as `AlgorithmDescriptor()` does.
  cudnnDestroyAlgorithmDescriptor:
    doc: Free the holder of a choice of algorithm, as its `close` does.
  cudnnSetAlgorithmDescriptor:
    doc: Put a choice of algorithm into a descriptor, in order to save it or give it to an RNN.
  cudnnGetAlgorithmDescriptor:
    doc: Return the choice of algorithm that a descriptor holds.
  cudnnCopyAlgorithmDescriptor:
    doc: Return an independent descriptor with the same choice of algorithm.
  cudnnCreateAlgorithmPerformance:
    doc: Make several blank records of algorithm trials at once. The search wrappers make their own,
      so you seldom need this.
  cudnnDestroyAlgorithmPerformance:
    doc: Free several records of algorithm trials, as each one's `close` does.
    parameters:
      algoPerf: {doc: The records to free.}
  cudnnSetAlgorithmPerformance:
    doc: Fill in the record of a trial with an algorithm and what you measured for it.
  cudnnGetAlgorithmPerformance:
    doc: Read the algorithm, status, time and memory from the record of a trial.
  cudnnGetAlgorithmSpaceSize:
    doc: Return how many bytes of host memory `save_algorithm` needs.
    parameters:
      algoSpaceSizeInBytes: {doc: "The size, in bytes."}
  cudnnSaveAlgorithm:
    doc: Write a choice of algorithm into a host buffer, so that a later run can skip the search.
  cudnnRestoreAlgorithm:
    doc: Rebuild an algorithm descriptor from the bytes that `save_algorithm` wrote.

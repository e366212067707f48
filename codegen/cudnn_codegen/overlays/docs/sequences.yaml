# Multi-head attention and the CTC loss.
format: 1

handles:
  cudnnSeqDataDescriptor_t:
    doc: The layout of the queries, keys, values or output of `multi_head_attn_forward`. It has the
      axes time, batch, beam and features, and a length for each sequence.
  cudnnAttnDescriptor_t:
    doc: The heads, sizes, projections and dropout of a multi-head attention layer. It holds no
      weights, which live in one device array of yours.
  cudnnCTCLossDescriptor_t:
    doc: The settings of the CTC loss, which trains on label sequences that are not aligned in time.

enums:
  cudnnSeqDataAxis_t:
    doc: Names the four axes of a `SeqDataDescriptor`, to index its sizes and to give their order.
  cudnnMultiHeadAttnWeightKind_t:
    doc: The projection whose weights or biases `get_multi_head_attn_weights` locates.
  cudnnCTCLossAlgo_t:
    doc: Whether the CTC loss must give the same bits on every run.
  cudnnLossNormalizationMode_t:
    doc: Whether the CTC loss is given probabilities, or raw scores to which it applies a softmax.
  cudnnCTCGradMode_t:
    doc: What the CTC loss does with the gradient of a sample whose labels cannot fit its input. It
      either writes zeros, or leaves that part of the array alone.

flags:
  AttnMode:
    doc: The options of an attention layer, to combine with `|`. They say whether all beams of a
      query share one set of keys, and whether the projections have biases.

functions:
  cudnn*SeqData* cudnn*Attn*:
    parameters:
      seqDataDesc: {doc: The descriptor of the sequences.}
      dimA: {doc: "The four sizes, indexed by `SeqDataAxis`."}
      axes: {doc: "The axes in memory order, from the outermost; the features come last."}
      seqLengthArray: {doc: "The length of each sequence, for every batch entry and beam."}
      paddingFill: {doc: The value for steps past a sequence's end.}
      attnDesc: {doc: The settings of the attention layer.}
      attnMode: {doc: "How beams map to keys, and whether the projections have biases."}
      nHeads: {doc: The number of heads.}
      smScaler: {doc: The factor on the scores before the softmax.}
      computePrec: {doc: The type in which to compute.}
      attnDropoutDesc: {doc: The dropout on the attention probabilities.}
      postDropoutDesc: {doc: The dropout on the layer's output.}
      qSize: {doc: The features of a query.}
      kSize: {doc: The features of a key.}
      vSize: {doc: The features of a value.}
      qProjSize kProjSize vProjSize:
        doc: The features in each head after this projection; 0 leaves it out.
      oProjSize: {doc: The features after the output's projection; 0 leaves it out.}
      qoMaxSeqLength: {doc: The most steps that queries and outputs will have.}
      kvMaxSeqLength: {doc: The most steps that keys and values will have.}
      maxBatchSize: {doc: The largest batch.}
      maxBeamSize: {doc: The most beams.}
      weightSizeInBytes: {doc: "The size of the weights, in bytes."}
      weights: {doc: All projection weights and biases.}
      dweights: {doc: The gradient of the weights and biases.}
      wKind: {doc: The weights or biases to locate.}
      wDesc: {doc: Their shape and strides.}
      wAddr: {doc: Their device address.}
      currIdx:
        doc: The one query step to compute, when decoding; a negative number computes all.
      loWinIdx: {doc: "For each query step, the first key step that it sees."}
      hiWinIdx: {doc: "For each query step, the key step after the last that it sees."}
      devSeqLengthsQO devSeqLengthsDQDO:
        doc: The length of each query sequence, as 32-bit integers.
      devSeqLengthsKV devSeqLengthsDKDV:
        doc: The length of each key sequence, as 32-bit integers.
      qDesc dqDesc: {doc: The layout of the queries.}
      kDesc dkDesc: {doc: The layout of the keys.}
      vDesc dvDesc: {doc: The layout of the values.}
      oDesc doDesc: {doc: The layout of the output.}
      queries: {doc: "The queries, before their projection."}
      keys: {doc: "The keys, before their projection."}
      values: {doc: "The values, before their projection."}
      residuals: {doc: What is added to the output.}
      out: {doc: The output.}
      dout: {doc: The gradient of the output.}
      dqueries: {doc: The gradient of the queries.}
      dkeys: {doc: The gradient of the keys.}
      dvalues: {doc: The gradient of the values.}
      addGrad: {doc: Whether to add to the old gradient or replace it.}
  cudnnCreateSeqDataDescriptor:
    doc: Make a blank descriptor for attention's sequences, as `SeqDataDescriptor()` does.
  cudnnDestroySeqDataDescriptor:
    doc: Free a descriptor of attention's sequences, as its `close` does.
  cudnnSetSeqDataDescriptor:
    doc: Describe packed queries, keys, values or outputs by their sizes, axis order and lengths.
  cudnnGetSeqDataDescriptor:
    doc: Read back the sizes, axis order and lengths of attention's sequences.
  cudnnCreateAttnDescriptor:
    doc: Make blank settings for an attention layer, as `AttnDescriptor()` does.
  cudnnDestroyAttnDescriptor:
    doc: Free the settings of an attention layer, as their `close` does.
  cudnnSetAttnDescriptor:
    doc: Set an attention layer's heads, projections and dropout, and the largest input it will see.
      Next, `get_multi_head_attn_buffers` tells what to allocate.
  cudnnGetAttnDescriptor:
    doc: Read back an attention layer's heads, projections, dropout and size limits.
  cudnnGetMultiHeadAttnBuffers:
    doc: Return how many bytes an attention layer needs for weights, workspace and reserve space.
  cudnnGetMultiHeadAttnWeights:
    doc: Locate one projection's weights or biases in the layer's array, to fill or read them.
  cudnnMultiHeadAttnForward:
    doc: "Run a whole attention layer: the input projections, the heads and the output projection.
      Give it a reserve space for training, and None for inference."
  cudnnMultiHeadAttnBackwardData:
    doc: Compute the gradients of an attention layer's queries, keys and values. It needs the
      reserve space that `multi_head_attn_forward` filled.
  cudnnMultiHeadAttnBackwardWeights:
    doc: Compute the gradient of an attention layer's projection weights and biases. Call it after
      `multi_head_attn_backward_data`, with the same reserve space.
  cudnn*CTCLoss*:
    parameters:
      ctcLossDesc: {doc: The settings of the loss.}
      compType: {doc: The type in which to compute.}
      normMode: {doc: Whether cuDNN applies a softmax to the input.}
      gradMode ctcGradMode:
        doc: What becomes of the gradient of a sample whose labels cannot fit its input.
      maxLabelLength: {doc: The length of the longest label sequence.}
      probsDesc: {doc: "The layout of the input: steps, batch, classes."}
      probs:
        doc: The probabilities of the classes at each step, or their scores under `SOFTMAX`.
      labels hostLabels: {doc: "All label sequences, one after the other. Class 0 is the blank."}
      labelLengths hostLabelLengths: {doc: The number of labels of each sample.}
      inputLengths hostInputLengths: {doc: The number of steps of each sample.}
      costs: {doc: The loss of each sample.}
      gradientsDesc: {doc: The layout of the gradient.}
      gradients: {doc: The gradient of the input.}
      algo: {doc: Whether the result must be repeatable.}
  cudnnCreateCTCLossDescriptor:
    doc: Make blank settings for the CTC loss, as `CTCLossDescriptor()` does.
  cudnnDestroyCTCLossDescriptor:
    doc: Free the settings of a CTC loss, as their `close` does.
  cudnnSetCTCLossDescriptor:
    doc: Set the precision of a CTC loss whose input is already probabilities.
  cudnnSetCTCLossDescriptorEx:
    doc: Set a CTC loss's precision, its softmax setting and how it treats impossible labels.
  cudnnSetCTCLossDescriptor_v8:
    doc: Set up a CTC loss with the longest label's length, which `ctc_loss_v8` must know in
      advance.
  cudnnSetCTCLossDescriptor_v9:
    doc: Set up a CTC loss for `ctc_loss_v8`, with a `CTCGradMode` for impossible labels.
  cudnnGetCTCLossDescriptor:
    doc: Return the type in which a CTC loss computes.
  cudnnGetCTCLossDescriptorEx:
    doc: Read back a CTC loss's precision, its softmax setting and how it treats impossible labels.
  cudnnGetCTCLossDescriptor_v8:
    doc: Read back what `set_ctc_loss_descriptor_v8` set, with the longest label's length.
  cudnnGetCTCLossDescriptor_v9:
    doc: Read back what `set_ctc_loss_descriptor_v9` set, with the gradient mode as a `CTCGradMode`.
  cudnnCTCLoss:
    doc: Compute each sample's CTC loss and its gradient, with the labels and lengths on the host.
      Use it to train speech or handwriting models on transcripts that are not aligned in time.
  cudnnCTCLoss_v8:
    doc: Compute each sample's CTC loss and its gradient, with the labels and lengths on the GPU.
      They are 32-bit integers. Unlike `ctc_loss`, it can be captured in a CUDA graph.
  cudnnGetCTCLossWorkspaceSize:
    doc: Return how many bytes of scratch space `ctc_loss` needs for these labels and lengths.
  cudnnGetCTCLossWorkspaceSize_v8:
    doc: Return how many bytes of scratch space `ctc_loss_v8` needs, whatever the labels are.

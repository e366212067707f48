# A type with a cudnnCreateX and a cudnnDestroyX becomes a class with no entry here.
# `getter` is what `repr` shows, and what `desc.output` reads in other entries.
format: 1

handles:
  cudnnTensorDescriptor_t: {getter: cudnnGetTensorNdDescriptor}
  cudnnFilterDescriptor_t: {getter: cudnnGetFilterNdDescriptor}
  cudnnConvolutionDescriptor_t: {getter: cudnnGetConvolutionNdDescriptor}
  cudnnPoolingDescriptor_t: {getter: cudnnGetPoolingNdDescriptor}
  cudnnActivationDescriptor_t: {getter: cudnnGetActivationDescriptor}
  cudnnLRNDescriptor_t: {getter: cudnnGetLRNDescriptor}
  cudnnOpTensorDescriptor_t: {getter: cudnnGetOpTensorDescriptor}
  cudnnReduceTensorDescriptor_t: {getter: cudnnGetReduceTensorDescriptor}
  cudnnCTCLossDescriptor_t: {getter: cudnnGetCTCLossDescriptorEx}
  cudnnRNNDescriptor_t: {getter: cudnnGetRNNDescriptor_v8}
  cudnnRNNDataDescriptor_t: {getter: cudnnGetRNNDataDescriptor}
  cudnnSeqDataDescriptor_t: {getter: cudnnGetSeqDataDescriptor}
  cudnnAttnDescriptor_t: {getter: cudnnGetAttnDescriptor}
  cudnnAlgorithmPerformance_t: {getter: cudnnGetAlgorithmPerformance}

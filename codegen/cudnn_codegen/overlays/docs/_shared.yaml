# What parameters of one name mean in many functions. The other files come later, and so can say
# more.
format: 1

functions:
  cudnn*:
    parameters:
      handle: {doc: "The cuDNN context, which gives the GPU and the stream."}
      stream: {doc: Where the work is queued.}
      xDesc xdesc srcDesc inputTensorDesc: {doc: The layout of the input.}
      yDesc ydesc destDesc: {doc: The layout of the output.}
      dxDesc dxdesc: {doc: The layout of the input's gradient.}
      dyDesc dydesc: {doc: The layout of the output's gradient.}
      dx dxData: {doc: The gradient of the input.}
      dy dyData: {doc: The gradient of the output.}
      dataType: {doc: The type of the elements.}
      mathType mType: {doc: Whether tensor cores may be used.}
      "*NanOpt": {doc: Whether a NaN in the input reaches the output.}
      workspace workSpace: {doc: "Scratch space, which is needed unless cuDNN asks for 0 bytes."}
      workspaceSizeInBytes workSpaceSizeInBytes workSpaceSize:
        doc: The size of the workspace, in bytes.
      reserveSpace:
        doc: What the forward pass of training keeps for the backward pass. Both need it, unless
          cuDNN asks for 0 bytes.
      reserveSpaceSizeInBytes reserveSpaceSize: {doc: "The size of the reserve space, in bytes."}
      sizeInBytes: {doc: "The size, in bytes."}
      requestedAlgoCount: {doc: The most results to return.}
  cudnn*MaxCount:
    parameters:
      count: {doc: The number of results.}
  cudnnGet*SizeInBytes:
    parameters:
      size: {doc: "The size, in bytes."}
  cudnn*Forward* cudnn*Backward* cudnnTransform* cudnnAddTensor cudnnReduceTensor:
    parameters:
      alpha: {doc: The factor on the result.}
      beta:
        doc: The factor on the destination's old contents, which are added to the result; 0
          overwrites them.
  cudnn*Forward* cudnnTransformTensor* cudnnTransformFilter cudnnIm2Col:
    parameters:
      x xData srcData: {doc: The input.}
      y yData destData: {doc: The output.}
  cudnn*Backward*:
    parameters:
      x xData: {doc: The input of the forward pass.}
      y yData: {doc: The output of the forward pass.}

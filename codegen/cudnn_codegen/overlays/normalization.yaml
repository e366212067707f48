# Batch normalization, and the general normalization calls of cuDNN 8.
format: 1

functions:
  cudnnDeriveBNTensorDescriptor cudnnDeriveNormTensorDescriptor:
    parameters:
      derived*Desc: filled
  cudnnBatchNormalization* cudnnNormalization*:
    parameters:
      alpha beta alphaDataDiff betaDataDiff alphaParamDiff betaParamDiff:
        role: scale
        data_type: xDesc.dataType
      x y dx dy xData yData dxData dyData estimatedMean estimatedVariance: device
      bnScale bnBias bnScaleData dBnScaleResult dBnBiasResult dBnScaleData dBnBiasData: device
      normScale normBias normScaleData dNormScaleData dNormBiasData: device
      resultRunningMean resultRunningVariance resultSaveMean resultSaveInvVariance:
        &optional {role: device, nullable: true}
      savedMean savedInvVariance workspace workSpace reserveSpace: *optional
      z zData dzData bnBiasData normBiasData: *optional

  # What only the fused forms need may be NULL.
  ? cudnnBatchNormalization*Ex cudnnGetBatchNormalization*Size cudnnNormalization*
    cudnnGetNormalization*Size
  : parameters:
      zDesc dzDesc activationDesc: {nullable: true}
  ? cudnnBatchNormalizationBackwardEx cudnnGetBatchNormalizationBackwardExWorkspaceSize
    cudnnNormalizationBackward cudnnGetNormalizationBackwardWorkspaceSize
  : parameters:
      yDesc yData: {nullable: true}
  # Only their by-value integer keeps the rule for getters from covering these.
  cudnnGetNormalization*Size:
    parameters:
      sizeInBytes: out

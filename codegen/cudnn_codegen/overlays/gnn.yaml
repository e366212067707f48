# Graph neural network operations.
format: 1

structs:
  cudnnGnnCscGraph_t:
    fields:
      cscOffsets cscIndices: device
      mapCscToCoo mapRevToCoo cscRevOffsets: &optional {role: device, nullable: true}

functions:
  cudnnGnn*:
    parameters:
      graph params: struct
      srcFeatures dstFeatures keyFeatures queryFeatures valueFeatures edgeTypes: device
      attnWeights output smScores actScores gradOut gradOutput gradSmScores: device
      gradDstFeatures gradKeyFeatures gradQueryFeatures gradValueFeatures: device
      nodeFeatures edgeFeatures concatFeatures outPositions weightsComb: *optional
      dropoutMask scoreBias scoreWeight gradAttention gradScoreBias gradScoreWeight: *optional
      gradSrcFeatures gradNodeFeatures gradEdgeFeatures gradConcatFeatures gradWeights: *optional
      gradWorkspace gradWspaceFeat gradWspaceWeights: *optional

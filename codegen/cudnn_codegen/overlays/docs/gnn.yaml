# Graph neural networks.
format: 1

structs:
  cudnnGnnCscGraph_t:
    doc: The edges of a graph for the `gnn_*` calls, grouped by destination node (CSC form).
    fields:
      cscOffsets:
        doc: Where each destination node's edges start, and then where the last one's end.
      cscIndices: {doc: The source node of each edge.}
      mapCscToCoo: {doc: "The row of each edge's features, if they are stored in another order."}
      mapRevToCoo: {doc: "Likewise for the reversed graph, which a repeatable backward pass needs."}
      nSrcNodes: {doc: The number of source nodes.}
      nDstNodes: {doc: The number of destination nodes.}
      nIndices: {doc: The number of edges.}
      idxType: {doc: "The type of all these arrays, `INT32` or `INT64`."}
      cscRevOffsets:
        doc: The offsets of the reversed graph, which a repeatable backward pass needs.
  cudnnGnnMhaParams_t:
    doc: The heads and the activation of the attention calls on graphs.
    fields:
      activation: {doc: What is applied when edges are scored.}
      activationAlpha: {doc: "That function's parameter, such as the slope of a leaky ReLU."}
      numHeads: {doc: The number of heads.}
      concatHeads: {doc: "1 puts the heads' results side by side, and 0 averages them."}

enums:
  cudnnGnnAggOp_t:
    doc: How `gnn_agg_simple_forward` combines the features of a node's neighbours.
  cudnnGnnActivationOp_t:
    doc: The function that graph attention applies when it scores an edge. GAT uses `LEAKY_RELU`.

functions:
  cudnnGnn*:
    parameters:
      graph: {doc: The edges.}
      nodeFeatures srcFeatures: {doc: A row of features for each source node.}
      dstFeatures: {doc: A row of features for each destination node.}
      edgeFeatures: {doc: A row of features for each edge.}
      concatFeatures:
        doc: A row for each destination node, which is appended to its result unchanged.
      output: {doc: A row of results for each destination node.}
      outPositions:
        doc: Which neighbour gave each maximum or minimum. Those two operations need it, and the
          others take None.
      nodeFeatDim dimNode dim: {doc: The features of a node.}
      edgeFeatDim dimEdge: {doc: "The features of an edge, or 0 without any."}
      concatFeatDim: {doc: "The features that are appended, or 0 without any."}
      aggOp: {doc: How the neighbours are combined.}
      gradOutput gradOut: {doc: The gradient of the output.}
      gradNodeFeatures gradSrcFeatures: {doc: The gradient of the source nodes' features.}
      gradDstFeatures: {doc: The gradient of the destination nodes' features.}
      gradEdgeFeatures: {doc: The gradient of the edges' features.}
      gradConcatFeatures: {doc: The gradient of the appended features.}
      attnWeights: {doc: The learned vector that scores an edge.}
      gradWeights: {doc: The gradient of the learned weights.}
      dropoutMask: {doc: "Your own dropout factors, as a float for each head and edge."}
      smScores:
        doc: Two floats for each head and edge, from before and after the softmax, which the
          backward pass needs.
      gradSmScores: {doc: "The gradient of `sm_scores`, which is as large."}
      actScores: {doc: "Each edge's features after the activation, which the backward pass needs."}
      gradAttention: {doc: "The gradient of the attention coefficients, if your loss uses them."}
      gradWspaceFeat gradWspaceWeights:
        doc: Scratch space. Give neither, or both and the reversed arrays of `graph` to get the same
          bits on every run.
      gradWorkspace:
        doc: Scratch space. Give it and the reversed arrays of `graph` to get the same bits on every
          run.
      params: {doc: The heads and the activation.}
      gradDataType gradType: {doc: "The type of the gradients: that of the data, or `FLOAT`."}
      gradWeightType: {doc: "The type of the weights' gradient: that of the data, or `FLOAT`."}
      edgeTypes: {doc: "The type of each edge, as 32-bit integers."}
      nEdgeTypes: {doc: How many types there are.}
      weightsComb:
        doc: How much each edge type adds to each basis; without it, each type is its own basis.
      nBases: {doc: How many bases `weights_comb` has.}
      concatOwn: {doc: 1 appends each node's own features to its result.}
      normByEdgeType: {doc: "1 averages over the edges of each type, and 0 sums."}
      keyFeatures: {doc: A key for each source node.}
      queryFeatures: {doc: A query for each destination node.}
      valueFeatures: {doc: A value for each source node.}
      gradKeyFeatures: {doc: The gradient of the keys.}
      gradQueryFeatures: {doc: The gradient of the queries.}
      gradValueFeatures: {doc: The gradient of the values.}
      scoreBias: {doc: A float to add to the score of each head and edge.}
      scoreWeight: {doc: A float to multiply the score of each head and edge by.}
      gradScoreBias: {doc: The gradient of the scores' bias.}
      gradScoreWeight: {doc: The gradient of the scores' factors.}
      normByDim: {doc: 1 divides the scores by the square root of a head's size.}
  cudnnGnnMhaSimple*:
    parameters:
      smScores:
        doc: What the backward pass needs of the softmax. That is two floats for each head and edge,
          or three if there is a `score_weight`.
  cudnnGnnMhaGat*Backward:
    parameters:
      gradSrcFeatures: {doc: "The gradient of the source nodes' features, which this call needs."}
  cudnnGnnAggSimpleForward:
    doc: Give each node the sum, mean, maximum or minimum of its neighbours' and edges' features.
      This is the message passing of layers such as GraphSAGE.
  cudnnGnnAggSimpleBackward:
    doc: Compute the gradients of the features that `gnn_agg_simple_forward` combined. It adds to
      those of the nodes and edges, so zero them first.
  cudnnGnnAggHgBasisPostForward:
    doc: Sum each node's neighbours separately for each edge type, and mix the sums into bases. This
      is the message passing of a relational graph convolution. All features are floats.
  cudnnGnnAggHgBasisPostBackward:
    doc: Compute the gradients of the features and basis weights of `gnn_agg_hg_basis_post_forward`.
  cudnnGnnMhaGatForward:
    doc: Average each node's neighbours with learned attention, as a GAT layer does. An edge's score
      is the activation of a weighted sum of its own and its two ends' features.
  cudnnGnnMhaGatBackward:
    doc: Compute the gradients of the features and attention weights of `gnn_mha_gat_forward`.
  cudnnGnnMhaGatV2Forward:
    doc: Average each node's neighbours with learned attention, as a GATv2 layer does. Unlike in
      GAT, the activation comes before the product with the attention weights.
  cudnnGnnMhaGatV2Backward:
    doc: Compute the gradients of the features and attention weights of `gnn_mha_gat_v2_forward`.
  cudnnGnnMhaSimpleForward:
    doc: Run a transformer's attention on a graph, where each node attends only to its neighbours.
      The activation in `params` must be `LINEAR`.
  cudnnGnnMhaSimpleBackward:
    doc: Compute the gradients of the queries, keys, values and edges of `gnn_mha_simple_forward`.

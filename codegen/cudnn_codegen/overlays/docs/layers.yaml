# Softmax, activations, pooling, spatial transformers and dropout.
format: 1

handles:
  cudnnActivationDescriptor_t:
    doc: The choice of an activation function, such as ReLU, with its parameter.
      `activation_forward` takes it, and so do the fused convolution and normalization calls.
  cudnnPoolingDescriptor_t:
    doc: The kind, window, padding and strides of a pooling layer, for both of its passes.
  cudnnSpatialTransformerDescriptor_t:
    doc: The output shape and interpolation of a layer that warps images by a sampling grid.
  cudnnDropoutDescriptor_t:
    doc: A dropout rate, together with the GPU's random state that draws the masks.
      `dropout_forward` uses it, as do RNNs and attention.

enums:
  cudnnSoftmaxAlgorithm_t:
    doc: The variant of softmax. `ACCURATE` subtracts the maximum first so that nothing overflows,
      `FAST` does not, and `LOG` gives the logarithm of the softmax.
  cudnnSoftmaxMode_t:
    doc: The axes over which a softmax sums to one. `INSTANCE` takes all of each sample, and
      `CHANNEL` takes the channels at each position.
  cudnnActivationMode_t:
    doc: The nonlinear function that an activation applies to each element. `IDENTITY` serves to
      leave the activation out of a fused call.
  cudnnPoolingMode_t:
    doc: How pooling combines a window's values. The two averages differ in whether padding counts
      in the divisor, and `MAX_DETERMINISTIC` makes the backward pass repeatable.
  cudnnSamplerType_t:
    doc: How a spatial transformer interpolates between pixels. Bilinear is the only choice.

functions:
  cudnnSoftmax*:
    parameters:
      algo: {doc: The variant of softmax.}
      mode: {doc: The axes to normalize over.}
  cudnnSoftmaxForward:
    doc: Turn scores into probabilities, or into their logarithms, over channels or whole samples.
  cudnnSoftmaxBackward:
    doc: Compute the gradient of a softmax's input from its output and the output's gradient. Use
      the same `algo` and `mode` as in the forward pass.
  cudnn*Activation*Descriptor* cudnnActivation*:
    parameters:
      activationDesc: {doc: The settings of the activation.}
      mode: {doc: The function.}
      coef: {doc: "The ceiling of `CLIPPED_RELU`, or the alpha of `ELU`."}
      swish_beta: {doc: The factor inside the sigmoid.}
  cudnnCreateActivationDescriptor:
    doc: Make blank settings for an activation, as `ActivationDescriptor()` does.
  cudnnDestroyActivationDescriptor:
    doc: Free the settings of an activation, as their `close` does.
  cudnnSetActivationDescriptor:
    doc: Choose an activation's function, its coefficient and how it treats NaN.
  cudnnGetActivationDescriptor:
    doc: Read back an activation's function, its coefficient and how it treats NaN.
  cudnnSetActivationDescriptorSwishBeta:
    doc: Set the beta of a swish activation, `x * sigmoid(beta * x)`. A beta of 1 gives SiLU.
  cudnnGetActivationDescriptorSwishBeta:
    doc: Return the beta of a swish activation, `x * sigmoid(beta * x)`.
  cudnnActivationForward:
    doc: Apply an activation function, such as ReLU or tanh, to each element of a tensor. `x` and
      `y` may be one array if their layouts are equal.
  cudnnActivationBackward:
    doc: Compute the gradient of an activation's input from that of its output. It takes both the
      input and the output of the forward pass.
  cudnn*Pooling*:
    parameters:
      poolingDesc: {doc: The settings of the pooling.}
      mode: {doc: How a window's values are combined.}
      windowHeight: {doc: The rows in a window.}
      windowWidth: {doc: The columns in a window.}
      verticalPadding: {doc: The rows added above and below.}
      horizontalPadding: {doc: The columns added left and right.}
      verticalStride: {doc: The rows from one window to the next.}
      horizontalStride: {doc: The columns from one window to the next.}
      windowDimA: {doc: The window's size along each spatial axis.}
      paddingA: {doc: The padding at both ends of each spatial axis.}
      strideA: {doc: The window's step along each spatial axis.}
      outputTensorDimA: {doc: "The batch size, the channels, then the spatial sizes."}
  cudnnCreatePoolingDescriptor:
    doc: Make blank settings for a pooling layer, as `PoolingDescriptor()` does.
  cudnnDestroyPoolingDescriptor:
    doc: Free the settings of a pooling layer, as their `close` does.
  cudnnSetPooling2dDescriptor:
    doc: Set the kind, window, padding and strides of pooling over images.
  cudnnGetPooling2dDescriptor:
    doc: Read back the kind, window, padding and strides of pooling over images.
  cudnnSetPoolingNdDescriptor:
    doc: Set up pooling over images or volumes, with one entry for each spatial axis.
  cudnnGetPoolingNdDescriptor:
    doc: Read back the settings of a pooling layer, with one entry for each spatial axis.
  cudnnGetPooling2dForwardOutputDim:
    doc: Work out the shape that pooling a batch of images produces, so that you can allocate it.
  cudnnGetPoolingNdForwardOutputDim:
    doc: Work out the shape that pooling of any rank produces, so that you can allocate it.
  cudnnPoolingForward:
    doc: Downsample each channel by taking the maximum or the average of a sliding window.
  cudnnPoolingBackward:
    doc: Spread the gradient of a pooling layer's output back over its input. Max pooling needs `x`
      and `y` to find each maximum again, and average pooling needs neither.
  cudnn*SpatialT*:
    parameters:
      stDesc: {doc: The settings of the spatial transformer.}
      samplerType: {doc: How values between pixels are interpolated.}
      dimA: {doc: "The shape of the output: batch, channels, height and width."}
      theta: {doc: A 2 by 3 affine matrix for each image.}
      dtheta: {doc: The gradient of the affine matrices.}
      grid:
        doc: For each output pixel, the x and y at which to sample, from -1 to 1 across the input.
      dgrid: {doc: The gradient of the grid.}
      alphaDgrid: {doc: The factor on the grid's gradient.}
      betaDgrid: {doc: The factor on the old contents of `dgrid`; 0 overwrites them.}
  cudnnCreateSpatialTransformerDescriptor:
    doc: Make blank settings for warping images, as `SpatialTransformerDescriptor()` does.
  cudnnDestroySpatialTransformerDescriptor:
    doc: Free the settings of a spatial transformer, as their `close` does.
  cudnnSetSpatialTransformerNdDescriptor:
    doc: Set the shape, type and interpolation of the images that a spatial transformer produces.
  cudnnSpatialTfGridGeneratorForward:
    doc: Turn affine matrices into the sampling grid that `spatial_tf_sampler_forward` takes. It
      matches PyTorch's affine_grid with aligned corners.
  cudnnSpatialTfGridGeneratorBackward:
    doc: Compute the gradient of the affine matrices from that of the sampling grid.
  cudnnSpatialTfSamplerForward:
    doc: Warp images by reading each at the positions of a grid, with bilinear interpolation. It
      matches PyTorch's grid_sample with aligned corners and zero padding.
  cudnnSpatialTfSamplerBackward:
    doc: Compute the gradients of both the images and the grid of `spatial_tf_sampler_forward`.
  cudnn*Dropout*:
    parameters:
      dropoutDesc: {doc: The dropout's rate and random state.}
      dropout: {doc: The probability that an element is zeroed.}
      states: {doc: The state of the random number generators.}
      stateSizeInBytes: {doc: "The size of `states`, from `dropout_get_states_size`."}
      seed: {doc: The seed of the generators.}
      reserveSpace: {doc: "The mask, which the forward pass keeps for the backward pass."}
  cudnnCreateDropoutDescriptor:
    doc: Make blank settings for dropout, as `DropoutDescriptor()` does.
  cudnnDestroyDropoutDescriptor:
    doc: Free the settings of a dropout, as their `close` does.
  cudnnDropoutGetStatesSize:
    doc: Return how many bytes of random state `set_dropout_descriptor` needs on this GPU.
  cudnnDropoutGetReserveSpaceSize:
    doc: Return how many bytes `dropout_forward` needs to keep its mask for an input of this shape.
  cudnnSetDropoutDescriptor:
    doc: Set a dropout's rate, and seed its random state on the GPU. Seeding runs a slow kernel, so
      do it once and not for each step.
  cudnnRestoreDropoutDescriptor:
    doc: Set a dropout's rate, and attach random state that was seeded earlier. The state is not
      seeded again, so use this to resume from a checkpoint or to change the rate cheaply.
  cudnnGetDropoutDescriptor:
    doc: Read back a dropout's rate, its seed and where its random state is.
    parameters:
      states: {doc: The device address of the random state.}
  cudnnDropoutForward:
    doc: Zero a random share of a tensor, and scale the rest up to keep the expected value. Use it
      only in training. Each call advances the random state.
  cudnnDropoutBackward:
    doc: Apply the mask and scale of an earlier `dropout_forward` to the output's gradient.

# Depthwise convolutions over sequences, in which no step sees a later one.
format: 1

enums:
  cudnnCausalConv1dActivation_t:
    doc: "What a causal convolution applies to its result: nothing, or `x * sigmoid(x)`."

functions:
  cudnn*CausalConv1d*:
    parameters:
      weight: {doc: One filter for each channel.}
      bias: {doc: One value for each channel.}
      dweight: {doc: The gradient of the filters.}
      dbias: {doc: The gradient of the bias.}
      batch: {doc: The number of sequences.}
      dim: {doc: The number of channels.}
      seqLen: {doc: The number of steps in each sequence.}
      kernelSize: {doc: The number of taps in each filter.}
      activation: {doc: What is applied after the bias.}
      dwDataType:
        doc: "The type of the parameters' gradients: `DOUBLE` for double data, and else `FLOAT`."
      weightsProj: {doc: "The filters of the first convolution, shaped (dim, 3, kernel_size_proj)."}
      weightsMixer: {doc: "The filters of the second convolution, shaped (dim, kernel_size_mixer)."}
      skipBias: {doc: "The weight of the skip connection, for each channel."}
      dweightsProj: {doc: The gradient of `weights_proj`.}
      dweightsMixer: {doc: The gradient of `weights_mixer`.}
      dskipBias: {doc: The gradient of `skip_bias`.}
      kernelSizeProj: {doc: The number of taps in the first convolution.}
      kernelSizeMixer: {doc: The number of taps in the second convolution.}
  cudnnCausalConv1dForward:
    doc: Filter each channel of a sequence over its present and past steps, as Mamba's blocks do.
      `x` and `y` are packed as (batch, dim, seq_len) and `weight` as (dim, kernel_size), whose last
      tap meets the present step.
  cudnnCausalConv1dBackward:
    doc: Compute the gradients of the input, filters and bias of `causal_conv1d_forward`. It adds to
      `dweight` and `dbias`, so zero them first.
  cudnnCausalConv1dNwhForward:
    doc: Run `causal_conv1d_forward` on sequences that have their channels last. `x` and `y` are
      packed as (batch, seq_len, dim), and `weight` as (kernel_size, dim).
  cudnnCausalConv1dNwhBackward:
    doc: Compute the gradients of the input, filters and bias of `causal_conv1d_nwh_forward`. Zero
      `dweight` and `dbias` first.
  cudnnB2BCausalConv1dForward:
    doc: Run two causal convolutions with gates between and after them, as a short Hyena block does.
      The block's result is `y_gated`.
    parameters:
      x: {doc: "The input, shaped (batch, dim, 3, seq_len)."}
      y: {doc: "The value before the last gate, which the backward pass needs."}
      yGated: {doc: "The result, shaped (batch, dim, seq_len)."}
  cudnnB2BCausalConv1dBackward:
    doc: Compute the gradients of the input and all parameters of `b2b_causal_conv1d_forward`. Zero
      `dweights_proj`, `dweights_mixer` and `dskip_bias` first.
    parameters:
      y: {doc: "The value before the last gate, which the forward pass wrote."}
      dy: {doc: The gradient of the gated result.}
  cudnnFFTCausalConv1dForward:
    doc: Run a causal convolution with filters of 128 to 16,384 taps, by Fourier transforms.
      `kernel_size` is a power of two that divides `seq_len`. Unlike in `causal_conv1d_forward`, the
      first tap meets the present step.
  cudnnFFTCausalConv1dBackward:
    doc: Compute the gradients of the input and filters of `fft_causal_conv1d_forward`.
  cudnnLongFFTCausalConv1dGetBufferSizes:
    doc: Return how much workspace and reserve space both passes of the long FFT convolution need.
  cudnnLongFFTCausalConv1dForward:
    doc: Run a causal convolution whose filters are as long as the sequence, by Fourier transforms.
      That length is a power of two from 4,096 up, and the first tap meets the present step.
  cudnnLongFFTCausalConv1dBackward:
    doc: Compute the gradients of the input and filters of `long_fft_causal_conv1d_forward`. It
      takes both from the reserve space that the forward call filled.

# The handle, versions, errors and logging.
format: 1

handles:
  cudnnHandle_t:
    doc: A cuDNN context on one GPU, which nearly every computing call takes first. Making one is
      slow, so keep one for each GPU and thread, and choose its stream with `set_stream`.

structs:
  cudnnDebug_t:
    doc: The circumstances of a log message, which the callback of `set_callback` receives. It tells
      when the message arose, and in which process, thread, handle, stream and GPU.
    fields:
      cudnn_version: {doc: "The release, as `get_version` gives it."}
      cudnnStatus: {doc: The status that goes with the message.}
      time_sec: {doc: "The time of the message, in whole seconds since 1970."}
      time_usec: {doc: The microseconds past that second.}
      time_delta: {doc: The seconds since logging started.}
      handle: {doc: The address of the call's cuDNN context.}
      stream: {doc: The address of the call's stream.}
      pid: {doc: The process.}
      tid: {doc: The thread.}
      cudaDeviceId: {doc: The number of the GPU.}

enums:
  libraryPropertyType:
    doc: Names the part of the version number that `get_property` returns.
  cudnnStatus_t:
    doc: How a cuDNN call ended. The wrappers raise an exception for anything but `SUCCESS`, and its
      `status` holds the member.
  cudnnErrQueryMode_t:
    doc: How `query_runtime_error` treats kernels that are still running. `RAWCODE` reads the flag
      as it stands, `NONBLOCKING` reports that work is in progress, and `BLOCKING` waits.
  cudnnSeverity_t:
    doc: How serious a log message is, as the callback of `set_callback` is told.
  cudnnMathType_t:
    doc: Whether an operation may use tensor cores, which are faster but round differently.
      `DEFAULT_MATH` permits TF32 for float data on GPUs that have it, and
      `TENSOR_OP_MATH_ALLOW_CONVERSION` also lets cuDNN convert float data to a narrower type.
  cudnnNanPropagation_t:
    doc: Whether an operation that compares values, such as a maximum or ReLU, passes a NaN on.
  cudnnDeterminism_t:
    doc: Whether an algorithm gives the same bits on every run, as the algorithm searches report it.

flags:
  SeverityMask:
    doc: The kinds of log message that `set_callback` turns on. Combine them with `|`.

functions:
  cudnnCreate:
    doc: Start a cuDNN context on the current GPU. This is slow and may wait for the GPU, so do it
      once and reuse the handle.
  cudnnDestroy:
    doc: Release a cuDNN context and its GPU resources, as `Handle.close` does.
    parameters:
      handle: {doc: The context to release.}
  cudnnSetStream:
    doc: Choose the CUDA stream on which later calls with this handle queue their work. A new handle
      uses the default stream.
    parameters:
      streamId: {doc: The stream to use from now on.}
  cudnnGetStream:
    doc: Return the CUDA stream on which this handle queues its work.
    parameters:
      streamId: {doc: "The stream's address, or 0 for the default stream."}
  cudnnGetVersion:
    doc: Return the release of the loaded cuDNN as one number. cuDNN 9.1.0 gives 90100, whereas
      before 9 the major counts thousands, so that 8.9.7 gives 8907.
    parameters:
      return: {doc: The release.}
  cudnnGetCudartVersion:
    doc: Return the CUDA runtime version that the loaded cuDNN was built with. CUDA 12.4 gives
      12040.
    parameters:
      return: {doc: The CUDA version.}
  cudnnGetMaxDeviceVersion:
    doc: Return the newest GPU architecture that the loaded cuDNN knows. The number is the compute
      capability times 100, such as 900 for 9.0.
    parameters:
      return: {doc: The architecture.}
  cudnnGetProperty:
    doc: "Return one part of the loaded cuDNN's version: the major, minor or patch number."
    parameters:
      type: {doc: The part to return.}
      value: {doc: That number.}
  cudnnOpsVersionCheck:
    doc: Check that the sub-library of basic layers is of the same release as the rest. Call it at
      start-up to find a mixed install early.
  cudnnCnnVersionCheck:
    doc: Check that the convolution sub-library is of the same release as the rest. Call it at
      start-up to find a mixed install early.
  cudnnAdvVersionCheck:
    doc: Check that the sub-library for RNNs, attention and CTC is of the same release as the rest.
      Call it at start-up to find a mixed install early.
  cudnnGraphVersionCheck:
    doc: Check that the graph API's sub-library is of the same release as the rest. Call it at
      start-up to find a mixed install early.
  cudnnSubquadraticOpsVersionCheck:
    doc: Check that the sub-library of causal convolutions is of the same release as the rest. Call
      it at start-up to find a mixed install early.
  cudnnOpsInferVersionCheck:
    doc: Check that the sub-library for inference with basic layers matches the other ones. The call
      also loads it, which spares the first real call that delay.
  cudnnOpsTrainVersionCheck:
    doc: Check that the sub-library for training basic layers matches the other ones. The call also
      loads it, which spares the first real call that delay.
  cudnnCnnInferVersionCheck:
    doc: Check that the sub-library for inference with convolutions matches the other ones. The call
      also loads it, which spares the first real call that delay.
  cudnnCnnTrainVersionCheck:
    doc: Check that the sub-library for training convolutions matches the other ones. The call also
      loads it, which spares the first real call that delay.
  cudnnAdvInferVersionCheck:
    doc: Check that the sub-library for inference with RNNs and attention matches the other ones.
      The call also loads it, which spares the first real call that delay.
  cudnnAdvTrainVersionCheck:
    doc: Check that the sub-library for training RNNs and attention matches the other ones. The call
      also loads it, which spares the first real call that delay.
  cudnnGetErrorString:
    doc: Return the C name of a status, such as "CUDNN_STATUS_BAD_PARAM", for use in a message.
    parameters:
      return: {doc: The name.}
      status: {doc: The status to name.}
  cudnnGetLastErrorString:
    doc: Return cuDNN's explanation of this thread's latest failure, and clear it. The wrappers
      already put it in their exceptions, so you need it only after a call through `lib`.
    parameters:
      message: {doc: "The explanation, which is empty if there is none."}
  cudnnQueryRuntimeError:
    doc: Ask whether a kernel has met a numerical overflow since the last query. Only batch
      normalization in the mode `SPATIAL_PERSISTENT` reports one, and it cannot do so when it is
      launched.
    parameters:
      mode: {doc: Whether to wait for running kernels.}
      rstatus: {doc: What the kernels reported.}
  cudnnSetCallback:
    doc: Choose which log messages cuDNN produces, and a Python function to receive them. Use it to
      trace calls, or to learn why cuDNN refuses one. The setting holds for the whole process.
    parameters:
      mask: {doc: The severities to log; 0 turns the log off.}
      udata: {doc: Any object of yours.}
      fptr:
        doc: Gets the severity, your object, a `Debug` record and the text of each message. With
          None, cuDNN writes to its own log destination.
  cudnnGetCallback:
    doc: Return the logging settings that are in force, so that you can restore them later.
    parameters:
      mask: {doc: The severities that are logged.}
      udata: {doc: The object that the callback gets.}
      fptr: {doc: The callback.}

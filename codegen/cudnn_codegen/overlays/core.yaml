# The handle, errors, logging, and the backend API's own calls.
format: 1

functions:
  # Which calls reach cuBLAS depends on the release, the GPU and the shapes, but all take a handle.
  cudnnCreate: {needs: cuBLAS}
  cudnnSetStream:
    method: set_stream
    parameters:
      streamId: {retained_by: handle}
  cudnnGetStream: {method: get_stream}
  cudnnQueryRuntimeError:
    parameters:
      rstatus: out
      tag: "null"
  cudnnGetProperty:
    parameters:
      value: out
  cudnnGetLastErrorString:
    parameters:
      message: {role: out_text, capacity: max_size}
      max_size: {role: computed, value: 8192}
  cudnnSetCallback:
    parameters:
      mask: {flags: SeverityMask}
      udata: context
      fptr: callback
  cudnnGetCallback:
    parameters:
      mask: {role: out, flags: SeverityMask}
      udata fptr: out_context

  # These follow the descriptor's state and the attribute's type, so the runtime does the work.
  cudnnBackendCreateDescriptor: {delegate: create}
  cudnnBackendFinalize: {delegate: finalize}
  cudnnBackendSetAttribute:
    delegate: set
    parameters:
      arrayOfElements: {role: attribute, length: elementCount, name: elements}
  cudnnBackendGetAttribute:
    delegate: get
    parameters:
      elementCount: out
      arrayOfElements:
        role: out_attribute
        capacity: requestedElementCount
        length: elementCount
  cudnnBackendExecute cudnnBackend*CudaGraph cudnnGetExecutionPlanWorkspaceSize:
    parameters:
      executionPlan: {kind: CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR}
      variantPack: {kind: CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR}

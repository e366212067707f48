# The fixed fusions that came before the graph API.
format: 1

handles:
  cudnnFusedOpsConstParamPack_t:
    doc: The layouts and settings of a fixed fusion, from which `make_fused_ops_plan` builds a plan.
  cudnnFusedOpsVariantParamPack_t:
    doc: The arrays and numbers for one run of a fixed fusion by `fused_ops_execute`.
  cudnnFusedOpsPlan_t:
    doc: The kernels that `make_fused_ops_plan` chose for a fixed fusion, ready to run many times.

enums:
  cudnnFusedOps_t:
    doc: The fixed sequences of convolution, batch normalization and activation that can be fused.
  cudnnFusedOpsConstParamLabel_t:
    doc: "Names an entry of a `FusedOpsConstParamPack`: a descriptor, a mode or a pointer's
      alignment."
  cudnnFusedOpsVariantParamLabel_t:
    doc: "Names an entry of a `FusedOpsVariantParamPack`: a device array or a host number."
  cudnnFusedOpsPointerPlaceHolder_t:
    doc: Tells a fusion's plan whether an array will be given when it runs, and how it is aligned.

functions:
  cudnn*FusedOps*:
    parameters:
      ops: {doc: The fusion.}
      constPack: {doc: The layouts and settings of the fusion.}
      varPack: {doc: The arrays and numbers for one run.}
      plan: {doc: The plan of the fusion.}
      paramLabel: {doc: The entry.}
      param ptr: {doc: The entry's value.}
      isNULL: {doc: Not zero if the entry has not been set.}
  cudnnCreateFusedOpsConstParamPack:
    doc: Make an empty set of layouts and settings for one of the fixed fusions.
  cudnnDestroyFusedOpsConstParamPack:
    doc: Free a fusion's layouts and settings, as their `close` does.
  cudnnSetFusedOpsConstParamPackAttribute:
    doc: Give a fusion one of its descriptors, its mode, or the alignment of one of its arrays.
  cudnnGetFusedOpsConstParamPackAttribute:
    doc: Read back one of a fusion's descriptors or settings, and whether it has been set.
  cudnnCreateFusedOpsVariantParamPack:
    doc: Make an empty set of arrays and numbers for running one of the fixed fusions.
  cudnnDestroyFusedOpsVariantParamPack:
    doc: Free a fusion's set of arrays and numbers, as its `close` does.
  cudnnSetFusedOpsVariantParamPackAttribute:
    doc: Give a fusion one device array or host number for its next runs. These can change without a
      new plan.
  cudnnGetFusedOpsVariantParamPackAttribute:
    doc: Read back one device address or host number that a fusion will run with.
  cudnnCreateFusedOpsPlan:
    doc: Make an empty plan for one of the fixed fusions, which `make_fused_ops_plan` then fills.
  cudnnDestroyFusedOpsPlan:
    doc: Free a fusion's plan, as its `close` does.
  cudnnMakeFusedOpsPlan:
    doc: Choose the kernels for a fusion's layouts, and return how much workspace they need.
  cudnnFusedOpsExecute:
    doc: Run a planned fusion on the arrays and numbers of a `FusedOpsVariantParamPack`.

"""The calls that need a handle but launch nothing. Each returns a status's name, or None."""

_GATES = {"LSTM": 4, "GRU": 3}
_BIASES = {"RNN_NO_BIAS": 0, "RNN_DOUBLE_BIAS": 2}
_ITEMSIZES = {"DATA_FLOAT": 4, "DATA_DOUBLE": 8}


def algorithm(gpu, rnn):
    return rnn and gpu.algorithms[rnn["algo"].removeprefix("RNN_ALGO_").lower()]


def classic_size(gpu, name, arguments):
    has_no_reserve = "Reserve" in name and arguments.get("bnOps") == "BATCHNORM_OPS_BN"
    arguments["sizeInBytes"][0] = 0 if has_no_reserve else gpu.workspace


def cudnnGetRNNWeightSpaceSize(gpu, rnnDesc, weightSpaceSize):
    r = rnnDesc
    hidden, state = r["hiddenSize"], r["projSize"]
    directions = 1 + (r["dirMode"] == "BIDIRECTIONAL")
    first = 0 if r["inputMode"] == "SKIP_INPUT" else r["inputSize"]
    rows, biases = _GATES.get(r["cellMode"], 1) * hidden, _BIASES.get(r["biasMode"], 1)
    count = sum(
        directions * (rows * (inputs + state + biases) + state * hidden * (state != hidden))
        for inputs in [first, *[directions * state] * (r["numLayers"] - 1)]
    )
    weightSpaceSize[0] = count * _ITEMSIZES.get(r["dataType"], 2)


def cudnnGetRNNTempSpaceSizes(gpu, rnnDesc, fwdMode, xDesc, workSpaceSize, reserveSpaceSize):
    steps, chosen = xDesc["maxSeqLength"], algorithm(gpu, rnnDesc)
    workSpaceSize[0] = chosen.workspace * steps
    if reserveSpaceSize:
        reserveSpaceSize[0] = 100 * steps * (fwdMode == "FWD_MODE_TRAINING")
    return chosen.refuses


def cudnnBuildRNNDynamic(gpu, rnnDesc, miniBatch):
    gpu.compiled.append(miniBatch)

"""The jobs by name. This imports no PyTorch, so that their processes can be started at once."""

from typing import NamedTuple


class Job(NamedTuple):
    trains: bool  # then it gives a loss for each batch, and otherwise its outputs
    tolerance: float


JOBS = {
    "ragged_lstm": Job(True, 0.05),
    "ragged_gru": Job(True, 0.05),
    "speech_packed": Job(True, 0.05),
    "speech_padded": Job(True, 0.05),
    "language_model": Job(True, 0.1),  # the dropout masks differ
    "time_series": Job(True, 0.05),
    "streaming": Job(False, 0.02),
    "streaming_drift": Job(False, 0.02),
    "serving": Job(False, 0.02),
}
PACKAGES = {"torch": "torch.nn", "ours": "cudnn_gen.torch"}
SPEECH_BATCHES = 300

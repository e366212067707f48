"""The `cudnn_gen` logger. The fast path logs nothing, to stay fast."""

import logging

log = logging.getLogger("cudnn_gen")

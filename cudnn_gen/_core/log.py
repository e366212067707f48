"""The `cudnn_gen` logger. It hears of planning and tuning; a repeated call logs nothing."""

import logging

log = logging.getLogger("cudnn_gen")

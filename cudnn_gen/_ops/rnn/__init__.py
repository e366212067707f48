"""Recurrent layers: ReLU, tanh, LSTM and GRU."""

"""Recurrent networks: settings, weights, checks, steps and the choice of algorithm."""

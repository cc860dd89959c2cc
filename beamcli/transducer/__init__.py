"""Beam search for transducers: RNN-T, and TDT, which also predicts how many frames to skip."""

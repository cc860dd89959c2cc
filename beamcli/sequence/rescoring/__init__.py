"""Reranking N-best lists with a second language model."""

from beamcli.sequence.rescoring.rescorer import rerank

__all__ = ["rerank"]

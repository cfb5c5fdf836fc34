"""Text in, verdict out. Knows no browser."""

from refusalgate.verdict.classifier import Classifier, rescore
from refusalgate.verdict.known_replies import check_known_replies
from refusalgate.verdict.offline import classify, looks_like_refusal

__all__ = ["Classifier", "check_known_replies", "classify", "looks_like_refusal", "rescore"]

"""The rates over time."""

from refusalgate.history.ledger import TrafficPoint, record_traffic

__all__ = ["TrafficPoint", "record_traffic"]

"""The model card, the Hub and export. Only exporting imports torch, and only when it is called."""

from robust_mt.publish.card import write_model_card
from robust_mt.publish.export import export_model
from robust_mt.publish.hub import check_push, push_run

__all__ = ["check_push", "export_model", "push_run", "write_model_card"]

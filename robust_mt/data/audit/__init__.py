"""What is wrong with a corpus, found from its text alone: `audit` refuses, and `screen` leaves pairs out."""

from robust_mt.data.audit.refusals import audit
from robust_mt.data.audit.screening import screen

__all__ = ["audit", "screen"]

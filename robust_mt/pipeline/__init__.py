"""A run: `robustify`, the orchestrator of its stages, its budget, its folder and what it delivers."""

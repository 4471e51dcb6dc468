"""The names in a run's folder, which training writes, and the report, publishing and loading read."""

LOCK, INPUTS, RECIPE, SUMMARY = ".lock", "inputs.json", "recipe.yaml", "summary.json"
REPORT, REPORT_PAGE = "report.json", "report.html"
MODEL, TARGETS, FITTED_NOISE = "model", "targets", "fitted-noise.yaml"
STAGE_RECORD, SEAL = "stage.json", "checksums.json"

# A model keeps its languages and prefix under this key of its config. An adapter has a file for them.
CONFIG_KEY, DIRECTION_FILE, ADAPTER_CONFIG = "robust_mt", "direction.json", "adapter_config.json"

# The report's test set where the user gave none: held-out pairs, or in an old run those selected on.
HELD_OUT, SELECTED_ON = "held-out", "validation-selected-on"

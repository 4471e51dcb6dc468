# "w/o KL": the stages alternate, with cross-entropy alone.
extends: data-switch
alpha: 0

"""What users are told about a doubt. tools/measure_checking.py gives the sentence."""

HINT = ""

# Generates the encoder of pprof's messages, as part of `core`.

"""A policy as one ONNX file. What a policy does in NumPy is written again here in torch, which can
be traced, and every file is played beside the policy before it is kept."""

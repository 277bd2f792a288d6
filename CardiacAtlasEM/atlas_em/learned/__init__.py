"""The learned prior: two small networks, run in onnxruntime and trained in PyTorch."""

"""The prior of the method `learned`: two small U-Nets, run in onnxruntime."""
